"""Results -> tables, Markdown, HTML and the terminal.

`classification`, `tuning` and `auditing` each describe a result once, as a `document.Report`.
`pages` and `terminal` render it, `tables` streams frames to files, and `writing` puts it all in
a `folder`.
"""

from knnframe.report.tables import to_csv, to_markdown, to_parquet, write_table

__all__ = ["to_csv", "to_markdown", "to_parquet", "write_table"]
