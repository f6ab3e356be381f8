"""Files to frames. Nothing here knows of nearest neighbours.

A text file (`delimited`) or a worksheet (`workbook`) is a `Grid`: every cell as text, and every row
with its line, which is how each message gives a place. From the first rows alone, `dialect` chooses
how to split the text and `layout` finds where the table lies; `grid` tells data from other rows.
Only `columns` gives a column its type, and `reader` makes the frames, whole for `tables` and
`classes` and in batches for `queries`. Parquet and Feather files state their own types and go
through `columnar`.
"""

from knnframe.loaders.classes import load_classes, stem
from knnframe.loaders.columnar import Columnar, ParquetPart
from knnframe.loaders.folders import is_table
from knnframe.loaders.options import Options
from knnframe.loaders.provenance import describe, has_header, notices, place, source_name
from knnframe.loaders.queries import load_queries, stream_queries
from knnframe.loaders.tables import count_rows, load, open_parquet

__all__ = [
    "Columnar",
    "Options",
    "ParquetPart",
    "count_rows",
    "describe",
    "has_header",
    "is_table",
    "load",
    "load_classes",
    "load_queries",
    "notices",
    "open_parquet",
    "place",
    "source_name",
    "stem",
    "stream_queries",
]
