"""Decide which columns are features, and why the others are left out."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import lru_cache
from itertools import compress

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, listed, option, quoted
from knnframe.features.column import Column
from knnframe.features.encoders import (
    CategoryEncoder,
    Encoder,
    NumberEncoder,
    PlaceEncoder,
    kind_of,
)
from knnframe.features.encoders.categories import ID_BY_VALUES
from knnframe.features.encoders.numbers import COUNTER, MOST_REPEATS
from knnframe.features.frames import holds_numbers, name_of, numbers_at, require_column
from knnframe.features.names import is_id_by_name, may_name_an_id, may_name_people, names_a_date
from knnframe.loaders.markers import MISSING_NUMBER
from knnframe.settings import Settings, refused

ID_BY_NAME = "an id, by its name"
EMPTY = "empty"
#: The reasons that mark an id, the surest first.
ID_REASONS = (ID_BY_NAME, COUNTER, ID_BY_VALUES)

_FIRST_ROWS = 256
_DIGITS = re.compile(r"\d+")

#: The features' encoders, and the columns left out with the reasons.
type Roles = tuple[tuple[Encoder, ...], dict[Hashable, str]]


def choose_features(frame: pd.DataFrame, label: Hashable, settings: Settings) -> Roles:
    """Give each column that may be a feature its encoder, or the reason to leave it out."""
    place = _place(frame, label, settings)
    names, are_named = _candidates(frame, label, settings), settings.features is not None
    categorical = set(named_columns(frame, settings.categorical))
    known = _plain_numbers(frame, names, are_named)
    if place:
        # It stands where the first of its columns does.
        names.insert(min(map(names.index, place.sources)), place.name)
        names = [name for name in names if name not in place.sources]
        known[place.name] = place
    encoders: list[Encoder] = []
    left_out = {}
    for name in names:
        column = Column(frame, name, is_named=are_named)
        if name in categorical:
            encoders.append(CategoryEncoder.unordered(column))
        elif name in known:
            encoders.append(known[name])
        elif not are_named and (reason := reason_to_leave_out(column)):
            left_out[name] = reason
        else:
            encoders.append(kind_of(column).learn(column))
    return (tuple(encoders), left_out) if encoders else _last_resorts(frame, left_out)


def reason_to_leave_out(column: Column) -> str | None:
    """Why a column says nothing about the class, or says it falsely; None if it is a feature."""
    if _is_empty(column):
        return EMPTY
    if is_id_by_name(column.cells):
        return ID_BY_NAME
    return kind_of(column).reason_to_leave_out(column)


def with_reasons(left_out: dict[Hashable, str]) -> str:
    """List the columns that are left out, by reason."""
    by_reason = defaultdict(list)
    for name, reason in left_out.items():
        by_reason[reason].append(name)
    return "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())


def named_columns(frame: pd.DataFrame, names: Iterable[Hashable | None] | None) -> list[Hashable]:
    """The frame's columns for the names in a setting."""
    found = (require_column(frame, name) for name in names or () if name is not None)
    return list(dict.fromkeys(found))


def named_features(frame: pd.DataFrame, settings: Settings) -> list[Hashable]:
    """The columns that the user named as features. A place's are, and `place` stands for them."""
    place = settings.place or ()
    is_free = bool(place) and "place" not in frame.columns
    stands_for: dict[Hashable, tuple[Hashable, ...]] = {"place": place} if is_free else {}
    names = [each for name in settings.features or () for each in stands_for.get(name, [name])]
    return named_columns(frame, [*names, *place])


def _candidates(frame: pd.DataFrame, label: Hashable, settings: Settings) -> list[Hashable]:
    if settings.features is None:
        spoken_for = [label, *settings.non_features]
        taken = set(named_columns(frame, spoken_for)) - set(named_features(frame, settings))
        return [name for name in frame.columns.tolist() if name not in taken]
    names = named_features(frame, settings)
    if label in names:
        raise KnnframeError(
            f"{quoted(label)} is the label, so as a feature it would give the answer away. "
            f"Take it out of {option('features')}."
        )
    return names


def _place(frame: pd.DataFrame, label: Hashable, settings: Settings) -> Encoder | None:
    if settings.place is None:
        return None
    names = named_columns(frame, settings.place)
    if len(names) != 2 or label in names:
        wanted = "two columns other than the label: the latitude, then the longitude"
        raise refused("place", list(settings.place), wanted)
    if settings.metric not in ("euclidean", "auto"):
        raise refused("metric", settings.metric, "euclidean, which puts places in their true order")
    return PlaceEncoder.of(*(Column(frame, name) for name in names))


def _last_resorts(frame: pd.DataFrame, left_out: dict[Hashable, str]) -> Roles:
    """Use text where there is nothing else; text that may be an id, only if no other is there."""
    names = [name for name, why in left_out.items() if why not in (ID_BY_NAME, EMPTY)]
    names = [name for name in names if kind_of(Column(frame, name)).is_last_resort]
    names = [name for name in names if left_out[name] not in ID_REASONS] or names
    if not names:
        why = f" once {with_reasons(left_out)} is left out" if left_out else ""
        raise KnnframeError(
            f"No feature column remains in {name_of(frame)}{why}. "
            f"Name the columns to measure distance on with {option('features')}."
        )
    encoders = tuple(kind_of(column := Column(frame, name)).learn(column) for name in names)
    return encoders, {name: why for name, why in left_out.items() if name not in names}


def _is_empty(column: Column) -> bool:
    if (is_missing := column.cells.count() == 0) or column.is_numeric or column.is_nested:
        return bool(is_missing)
    if column.cells.dtype.kind in "Mm" or column.some_cells.nunique() > len(MISSING_NUMBER):
        return False
    return bool(np.isnan(column.numbers.values).all() and not column.numbers.is_word.any())


def _plain_numbers(
    frame: pd.DataFrame, names: list[Hashable], are_named: bool
) -> dict[Hashable, Encoder]:
    """Clear most numbers by their first rows, so that a wide table is not read column by column."""
    places = {name: at for at, name in enumerate(frame.columns.tolist())}
    dtypes = dict(zip(places, frame.dtypes.to_numpy(), strict=True))
    names = [name for name in names if holds_numbers(dtypes[name])]
    names = [name for name in names if not _may_tell(_DIGITS.sub("0", str(name)))]
    if not are_named:
        head = numbers_at(frame.iloc[:_FIRST_ROWS], [places[name] for name in names])
        names = list(compress(names, _are_no_counters(np.asarray(head, np.float64))))
    return {name: NumberEncoder(name, dtypes[name].kind == "b") for name in names}


def _are_no_counters(head: np.ndarray) -> np.ndarray:
    """Which columns have fractions, or too many repeats."""
    is_clear = (head > np.floor(head)).any(axis=0)
    if not is_clear.all():
        head = np.sort(head, axis=0)
        is_clear |= (head[1:] == head[:-1]).sum(axis=0) > 2 * MOST_REPEATS * len(head)
    return is_clear


@lru_cache(maxsize=1)
def _may_tell(name: str) -> bool:
    """Whether a name may say what its column is. With numbers as 0, a wide table has few names."""
    return may_name_an_id(name) or may_name_people(name) or names_a_date(name)
