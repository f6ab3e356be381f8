"""Files to frames. Nothing here knows of nearest neighbours.

A text file or a worksheet is a `Grid` of text cells. From its first rows alone, `dialect` chooses
how to split it and `layout` finds where its table lies; `grid` tells its data from its other rows;
`columns` gives each column its type, and `reader` makes the frames. Parquet and Feather files state
their own types and go through `columnar`. `queries` reads either kind as a training frame was read.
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
