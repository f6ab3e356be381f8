"""Find the label column, and read its classes."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, counted, listed, option, quoted
from knnframe.features.columns import holds_numbers, parse_numbers
from knnframe.features.frames import name_of
from knnframe.features.levels import Levels, factorize
from knnframe.features.roles import EMPTY, is_nested, reason_to_leave_out
from knnframe.limits import MOST_CLASSES
from knnframe.loaders import has_header
from knnframe.loaders.markers import LABEL_NAMES, names_a_label
from knnframe.loaders.spelling import folded

_FEW_NUMBERS = 30
_FEW_TEXTS = 300
_BLANK_SPELLINGS = 8


def guess_label(frame: pd.DataFrame, names: Sequence[Hashable]) -> tuple[Hashable, str]:
    """Pick the label among `names`, and say why; refuse where that is not clear."""
    for pattern in LABEL_NAMES:
        named = [name for name in names if pattern.fullmatch(folded(name))]
        named = [name for name in named if _looks_like_classes(frame[name], named_so=True)]
        if len(named) == 1:
            return named[0], "its name says so"
    for name in names:
        if names_a_label(name) and reason_to_leave_out(frame[name]) == EMPTY:
            return name, "its name says so"
    candidates = [
        name
        for name in names
        if _looks_like_classes(frame[name]) and not reason_to_leave_out(frame[name])
    ]
    texts = [name for name in candidates if _is_text(frame[name])]
    if len(candidates) == 1:
        return candidates[0], "it is the only column that looks like classes"
    if len(texts) == 1:
        return texts[0], "it is the only text column that looks like classes"
    if not has_header(frame) and frame.columns[-1] in candidates:
        return frame.columns[-1], "it is the last column"
    if len(candidates) > 20:
        # The list is cut short, and a table's many flags must not hide its last column or its text.
        candidates.sort(key=lambda name: name not in texts and name != frame.columns[-1])
    found = (
        f"Several columns of {name_of(frame)} could be the label: {listed(candidates, 20)}."
        if candidates
        else f"No column of {name_of(frame)} looks like a label, with few values that repeat. "
        f"The columns are {listed(frame.columns, 20)}."
    )
    raise KnnframeError(f"{found} Name it with {option('label')}.")


def _looks_like_classes(cells: pd.Series, *, named_so: bool = False) -> bool:
    """Few values that repeat. A column named as a label may have many, if they are not numbers."""
    is_sure = named_so and folded(cells.name) != "y"
    if cells.dtype.kind in "Mm" or is_nested(cells):
        return False
    few = len(cells) if is_sure else _FEW_NUMBERS if holds_numbers(cells.dtype) else _FEW_TEXTS
    if len(cells) > 4 * few and len(factorize(cells.iloc[: 4 * few])[1]) > few + _BLANK_SPELLINGS:
        return False
    levels, codes = Levels.of(cells)
    n_values, n_rows = len(levels), int(np.count_nonzero(codes >= 0))
    numbers = _as_numbers(levels, cells)
    if numbers is None:
        repeated = n_values * 2 <= n_rows + 2 and 2 <= n_values <= few
        return n_values > 0 if is_sure or (named_so and n_rows < 12) else repeated
    if np.any(numbers % 1):
        return named_so and n_values * 2 <= n_rows and n_values <= _FEW_NUMBERS
    if named_so and (n_rows < 12 or (is_sure and n_values <= _FEW_NUMBERS)):
        return n_values > 0
    most = n_rows // 2 if is_sure else min(n_rows // 3, _FEW_NUMBERS)
    return 2 <= n_values <= most


def _as_numbers(levels: Levels, cells: pd.Series) -> np.ndarray | None:
    """The values, if they are all numbers, stored as such or as text."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return None
    numbers, is_word = parse_numbers(levels.values)
    return None if is_word.any() else numbers[np.isfinite(numbers)]


def _is_text(cells: pd.Series) -> bool:
    return _as_numbers(Levels.of(cells)[0], cells) is None


def _has_fractions(values: pd.Index) -> bool:
    return values.dtype.kind == "f" and bool(np.any(values.to_numpy(np.float64) % 1))


def read_classes(frame: pd.DataFrame, label: Hashable) -> tuple[Levels, np.ndarray]:
    """The classes, and each row's class code; an empty label has a code below 0."""
    column = f"The label column {quoted(label)} of {name_of(frame)}"
    remedy = f"Name the column that holds the classes with {option('label')}."
    if is_nested(cells := frame[label]):
        raise KnnframeError(f"{column} holds lists, not single values. {remedy}")
    classes, codes = Levels.of(cells)
    if len(classes) == 0:
        raise KnnframeError(f"{column} is empty, so there is nothing to learn from. {remedy}")
    if len(classes) == 1:
        raise KnnframeError(
            f"{column} has only one class, {quoted(classes.values[0])}. "
            "Add rows of another class: classifying needs at least two."
        )
    if len(classes) > MOST_CLASSES:
        raise KnnframeError(
            f"{column} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. {remedy}"
        )
    if len(classes) > max(_FEW_NUMBERS, len(frame) // 2) and _has_fractions(classes.values):
        raise KnnframeError(
            f"{column} holds measurements, not classes: {len(classes):,} different numbers in "
            f"{counted(len(frame), 'row')}. {remedy} Or cut the numbers into bands first."
        )
    return classes, codes
