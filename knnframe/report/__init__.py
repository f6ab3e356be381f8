"""Frames -> CSV, Markdown, Parquet and HTML. Nothing is computed here.

`run_report` and `side_reports` describe a report once, as the blocks of `document`; `markdown` and
`page` render it. `tables` streams frames to files, and `folder` replaces a report whole.
"""

from knnframe.report.tables import to_csv, to_markdown, to_parquet, write_table

__all__ = ["to_csv", "to_markdown", "to_parquet", "write_table"]
