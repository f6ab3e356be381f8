"""Settings and learned values as JSON. Reading makes only the types that are listed here.

Text, whole and finite numbers, truth values, None and lists are JSON's own. Any other value is an
object with one key, which names its type.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from compression import zstd
from dataclasses import fields, is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from math import isfinite
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from knnframe.classifier.choosing import Choice
from knnframe.classifier.kernel import Kernel
from knnframe.features import Levels, Scaling, Schema, class_scores
from knnframe.features.encoders import ENCODERS
from knnframe.settings import Settings

#: Their names and their fields' names are part of the file format. A new field needs a default,
#: which is what older files get.
RECORDS: tuple[type, ...] = (
    Settings,
    Schema,
    Levels,
    Choice,
    Kernel,
    Scaling,
    *class_scores.RECORDS,
    *ENCODERS,
)


class UnknownType(Exception):
    """A value's type, or a field of it, that this release does not store."""


class _Codec(NamedTuple):
    kind: Any  # as `isinstance` takes it
    parts: Callable[[Any], Any]
    whole: Callable[[Any], Any]


def to_json(value: Any) -> str:
    """Write a value of the listed types."""
    return json.dumps(_plain(value), separators=(",", ":"))


def from_json(text: str | bytes) -> Any:
    """Read what `to_json` wrote."""
    return _DECODER.decode(text if isinstance(text, str) else text.decode())


def _plain(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and isfinite(value)):
        return value
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if kind in RECORDS:
        return {kind.__name__: [[name, _plain(getattr(value, name))] for name in _fields(kind)]}
    for name, codec in _CODECS.items():
        if isinstance(value, codec.kind):
            return {name: _plain(codec.parts(value))}
    raise UnknownType(kind.__name__)


def _revived(tagged: dict[str, Any]) -> Any:
    [(name, parts)] = tagged.items()
    if name in _CODECS:
        return _CODECS[name].whole(parts)
    if name not in _RECORDS_BY_NAME:
        raise UnknownType(name)
    record, given = _RECORDS_BY_NAME[name], dict(parts)
    for unknown in given.keys() - set(_fields(record)):
        raise UnknownType(f"{name}.{unknown}")
    return record(**given)


def _fields(record: Any) -> list[str]:
    return [each.name for each in fields(record)] if is_dataclass(record) else record._fields


def _array_parts(array: np.ndarray) -> list[Any]:
    cells = array.ravel().tolist() if array.dtype == object else zstd.compress(array.tobytes())
    return [array.dtype.str, list(array.shape), cells]


def _array(parts: list[Any]) -> np.ndarray:
    dtype, shape, cells = parts
    if isinstance(cells, list):
        return np.fromiter(cells, object, len(cells)).reshape(shape)
    return np.frombuffer(zstd.decompress(cells), dtype).reshape(shape).copy()


def _index(parts: list[Any]) -> pd.Index:
    dtype, name, values = parts
    if isinstance(dtype, pd.CategoricalDtype):
        values = pd.Index(values, dtype.categories.dtype, tupleize_cols=False)
    return pd.Index(values, dtype, name=name, tupleize_cols=False)


def _zone(moment: datetime) -> str | None:
    """A time zone's usual name. Its own text may be the path of the file that defines it."""
    return pa.scalar(moment).type.tz


def _timestamp_parts(moment: datetime) -> list[Any]:
    return [pd.Timestamp(moment).asm8, _zone(moment)]


def _timestamp(parts: list[Any]) -> pd.Timestamp:
    moment, zone = pd.Timestamp(parts[0]), parts[1]
    return moment.tz_localize("UTC").tz_convert(zone) if zone else moment


_CODECS = {
    "tuple": _Codec(tuple, list, tuple),
    "frozenset": _Codec(frozenset, lambda each: sorted(each, key=repr), frozenset),
    "dict": _Codec((dict, frozendict), lambda each: list(map(list, each.items())), dict),
    "array": _Codec(np.ndarray, _array_parts, _array),
    "scalar": _Codec(np.generic, np.asarray, lambda array: array[()]),
    "float": _Codec(float, repr, float),
    "bytes": _Codec(bytes, lambda each: b64encode(each).decode(), b64decode),
    "decimal": _Codec(Decimal, str, Decimal),
    "uuid": _Codec(UUID, str, UUID),
    "na": _Codec(type(pd.NA), lambda _: None, lambda _: pd.NA),
    "nat": _Codec(type(pd.NaT), lambda _: None, lambda _: pd.NaT),
    "timestamp": _Codec(pd.Timestamp, _timestamp_parts, _timestamp),
    "datetime": _Codec(datetime, _timestamp_parts, lambda parts: _timestamp(parts).to_pydatetime()),
    "date": _Codec(date, date.isoformat, date.fromisoformat),
    "time": _Codec(time, time.isoformat, time.fromisoformat),
    "duration": _Codec(pd.Timedelta, lambda each: each.asm8, pd.Timedelta),
    "timedelta": _Codec(
        timedelta,
        lambda each: [each.days, each.seconds, each.microseconds],
        lambda p: timedelta(*p),
    ),
    "period": _Codec(
        pd.Period,
        lambda each: [each.ordinal, each.freqstr],
        lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
    ),
    "interval": _Codec(
        pd.Interval, lambda each: [each.left, each.right, each.closed], lambda p: pd.Interval(*p)
    ),
    "range_index": _Codec(
        pd.RangeIndex,
        lambda each: [each.start, each.stop, each.step, each.name],
        lambda parts: pd.RangeIndex(*parts[:3], name=parts[3]),
    ),
    "index": _Codec(pd.Index, lambda each: [each.dtype, each.name, each.tolist()], _index),
    "category_dtype": _Codec(
        pd.CategoricalDtype,
        lambda each: [each.categories, each.ordered],
        lambda parts: pd.CategoricalDtype(*parts),
    ),
    "string_dtype": _Codec(
        pd.StringDtype,
        lambda each: [each.storage, each.na_value],
        lambda parts: pd.StringDtype(*parts),
    ),
    "zoned_dtype": _Codec(
        pd.DatetimeTZDtype,
        lambda each: [each.unit, _zone(pd.Timestamp(0, tz=each.tz))],
        lambda parts: pd.DatetimeTZDtype(*parts),
    ),
    "arrow_dtype": _Codec(
        pd.ArrowDtype,
        lambda each: pa.schema({"": each.pyarrow_dtype}).serialize().to_pybytes(),
        lambda stored: pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(stored)).types[0]),
    ),
    "dtype": _Codec((np.dtype, pd.api.extensions.ExtensionDtype), str, pd.api.types.pandas_dtype),
}
_RECORDS_BY_NAME = {record.__name__: record for record in RECORDS}
_DECODER = json.JSONDecoder(object_hook=_revived)
