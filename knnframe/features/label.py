"""Find the label column, and read its classes."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, counted, listed, option, quoted
from knnframe.features.column import Column
from knnframe.features.encoders import NumberEncoder
from knnframe.features.frames import name_of
from knnframe.features.levels import Levels, factorize
from knnframe.features.names import names_an_id
from knnframe.features.roles import EMPTY, named_columns, reason_to_leave_out
from knnframe.limits import MOST_CLASSES
from knnframe.loaders import has_header
from knnframe.loaders.markers import LABEL_NAMES, names_a_label
from knnframe.loaders.text import folded
from knnframe.settings import Settings

#: Set in a frame's `attrs` by a caller whose labels are all classes, even `?` and the empty string.
DECLARED_CLASSES = "knnframe_declared_classes"

_FEW_NUMBERS = 30
_MOST_FRACTIONS = 100
_FEW_TEXTS = 300
_BLANK_SPELLINGS = 8


def guess_label(frame: pd.DataFrame, names: Sequence[Hashable]) -> tuple[Hashable, str]:
    """Pick the label among `names`, and say why; refuse where that is not clear."""
    for pattern in LABEL_NAMES:
        named = [name for name in names if pattern.fullmatch(folded(name))]
        named = [name for name in named if _looks_like_classes(Column(frame, name), named_so=True)]
        if len(named) == 1:
            return named[0], "its name says so"
    for name in names:
        if names_a_label(name) and reason_to_leave_out(Column(frame, name)) == EMPTY:
            return name, "its name says so"
    candidates = [
        name
        for name in names
        if _looks_like_classes(Column(frame, name)) and not reason_to_leave_out(Column(frame, name))
    ]
    texts = [name for name in candidates if _as_numbers(Column(frame, name)) is None]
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


def _looks_like_classes(column: Column, *, named_so: bool = False) -> bool:
    """Few values that repeat. A column named as a label may have many, if they are not numbers."""
    cells, is_sure = column.cells, named_so and folded(column.name) != "y"
    if cells.dtype.kind in "Mm" or column.is_nested:
        return False
    few = len(cells) if is_sure else _FEW_NUMBERS if column.is_numeric else _FEW_TEXTS
    if len(cells) > 4 * few and len(factorize(cells.iloc[: 4 * few])[1]) > few + _BLANK_SPELLINGS:
        return False
    levels, codes = Levels.of(cells)
    n_values, n_rows = len(levels), int(np.count_nonzero(codes >= 0))
    numbers = _as_numbers(column)
    if numbers is None:
        repeated = n_values * 2 <= n_rows + 2 and 2 <= n_values <= few
        return n_values > 0 if is_sure or (named_so and n_rows < 12) else repeated
    if np.any(numbers % 1):
        return named_so and n_values * 2 <= n_rows and n_values <= _FEW_NUMBERS
    if named_so and (n_rows < 12 or (is_sure and n_values <= _FEW_NUMBERS)):
        return n_values > 0
    most = n_rows // 2 if is_sure else min(n_rows // 3, _FEW_NUMBERS)
    return 2 <= n_values <= most


def _as_numbers(column: Column) -> np.ndarray | None:
    """The distinct values, if they are all numbers, stored as such or as text."""
    if column.is_categorical or column.numbers.is_word.any():
        return None
    return column.numbers.values[np.isfinite(column.numbers.values)]


def refuse_measurement(
    frame: pd.DataFrame, label: Hashable, classes: Levels, sizes: np.ndarray, settings: Settings
) -> None:
    """Refuse a label whose many numbers are amounts, and not the codes of classes."""
    is_declared = label in named_columns(frame, settings.categorical)
    if is_declared or DECLARED_CLASSES in frame.attrs or len(classes) <= _FEW_NUMBERS:
        return
    values = Column(classes.values.to_series().to_frame(label), label)
    if NumberEncoder.claims(values) and _is_measurement(values, sizes):
        raise KnnframeError(
            f"The label column {quoted(label)} of {name_of(frame)} holds measurements, not "
            f"classes: {len(classes):,} different numbers in {counted(sizes.sum(), 'row')}. "
            "Cut it into bands, as pandas.qcut does. "
            f"If each number is a class, say so with {option('categorical', [label])}."
        )


def _is_measurement(values: Column, sizes: np.ndarray) -> bool:
    numbers, n_single = _as_numbers(values), int((sizes == 1).sum())
    if numbers is None or len(numbers) == 0:
        return False
    if np.any(numbers % 1):
        return len(numbers) > _MOST_FRACTIONS or 10 * n_single >= len(numbers)
    # Whole numbers are classes if they repeat, or are numbered through with few gaps.
    has_gaps = len(numbers) < 0.8 * float(np.ptp(numbers) + 1)
    are_single = 3 * n_single >= len(numbers) and 20 * n_single >= int(sizes.sum())
    return has_gaps and are_single and not names_an_id(values.name)


def read_classes(frame: pd.DataFrame, label: Hashable) -> tuple[Levels, np.ndarray]:
    """The classes, and each row's class code; an empty label has a code below 0."""
    column = f"The label column {quoted(label)} of {name_of(frame)}"
    remedy = f"Name the column that holds the classes with {option('label')}."
    if (values := Column(frame, label)).is_nested:
        raise KnnframeError(f"{column} holds lists, not single values. {remedy}")
    classes, codes = Levels.of(values.cells, keep_blanks=DECLARED_CLASSES in frame.attrs)
    if len(classes) == 0:
        raise KnnframeError(f"{column} is empty, so there is nothing to learn from. {remedy}")
    if len(classes) == 1:
        raise KnnframeError(
            f"{column} has only one class, {quoted(classes.values[0])}. "
            "Add rows of another class: classifying needs at least two."
        )
    if len(classes) > MOST_CLASSES:
        bands = " If it holds measurements, cut it into bands." * (
            classes.values.dtype.kind in "fiu"
        )
        raise KnnframeError(
            f"{column} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
            f"{remedy}{bands}"
        )
    return classes, codes
