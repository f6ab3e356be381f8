"""Frame -> arrays: which column plays which role, how it is encoded, and how it is scaled."""

from knnframe.features.frames import as_frame, find_column
from knnframe.features.geometry import Geometry, Scaling
from knnframe.features.levels import Levels
from knnframe.features.queries import Oddities, Queries, read_queries
from knnframe.features.scaling import SCALES, learn_scaling
from knnframe.features.schema import Schema
from knnframe.features.training import Training, read_training

__all__ = [
    "SCALES",
    "Geometry",
    "Levels",
    "Oddities",
    "Queries",
    "Scaling",
    "Schema",
    "Training",
    "as_frame",
    "find_column",
    "learn_scaling",
    "read_queries",
    "read_training",
]
