"""The encoders under the names that other packages still import."""

from knnframe.features.encoders import CategoryEncoder as CategoryColumn
from knnframe.features.encoders import NumberEncoder as NumberColumn
from knnframe.features.encoders.base import brief

__all__ = ["CategoryColumn", "NumberColumn", "brief"]
