"""The kinds of feature. A new kind is one file here, and one entry in `ENCODERS`."""

from knnframe.features.column import Column
from knnframe.features.encoders.base import Encoder
from knnframe.features.encoders.categories import CategoryEncoder
from knnframe.features.encoders.dates import DateEncoder
from knnframe.features.encoders.durations import DurationEncoder
from knnframe.features.encoders.numbers import NumberEncoder
from knnframe.features.encoders.places import PlaceEncoder
from knnframe.features.encoders.text import TextEncoder
from knnframe.features.encoders.times import TimeEncoder
from knnframe.features.encoders.vectors import VectorEncoder

#: The first that claims a column has it. The last claims any.
ENCODERS: tuple[type[Encoder], ...] = (
    PlaceEncoder,
    VectorEncoder,
    DurationEncoder,
    TimeEncoder,
    DateEncoder,
    NumberEncoder,
    TextEncoder,
    CategoryEncoder,
)


def kind_of(column: Column) -> type[Encoder]:
    """The kind of encoder that a training column gets."""
    return next(kind for kind in ENCODERS if kind.claims(column))
