"""Files to frames. Nothing here knows of nearest neighbours.

A text file or a worksheet is a `Grid` of cells: `dialect` and `survey` choose how to split it and
where its table lies, from the first rows alone; Arrow parses; `reader` and `columns` give each
column its type. Parquet and Feather files state their own types and go through `columnar`.
"""

from knnframe.loaders.classes import load_classes, stem
from knnframe.loaders.folders import is_table
from knnframe.loaders.options import Options
from knnframe.loaders.provenance import describe, has_header, place, source_name
from knnframe.loaders.queries import count_rows, load_queries
from knnframe.loaders.tables import load

__all__ = [
    "Options",
    "count_rows",
    "describe",
    "has_header",
    "is_table",
    "load",
    "load_classes",
    "load_queries",
    "place",
    "source_name",
    "stem",
]
