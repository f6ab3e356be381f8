"""The confusion matrix in each form that is shown or written, from its cells that are not zero."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from knnframe.evaluation import Scores
from knnframe.report.document import Block, Paragraph, Table
from knnframe.report.tables import with_first
from knnframe.report.wording import counts, shown

MOST_CLASSES_IN_A_GRID = 1000
MOST_CLASSES_SHOWN = 12

_MOST_CLASSES_WITH_ZEROS = 100
_LONGEST_HEADER = 90
_OTHERS = "(others)"


def excerpt(scores: Scores, most: int) -> pd.DataFrame:
    """The matrix with text for labels, cut to the `most` classes confused most.

    The other classes are summed in a last row and column, so the totals stay true.
    """
    actual, predicted, n = scores.actual, scores.predicted, scores.n
    is_answered = predicted < len(scores.classes)
    # Both classes of a confused pair are kept, so that their mistakes show as a cell.
    wrong = np.flatnonzero((actual != predicted) & is_answered)
    worst = wrong[np.argsort(-n[wrong], kind="stable")]
    largest = np.argsort(-scores.per_class["n"].to_numpy(), kind="stable")
    kept = np.sort(pd.unique(np.append(np.c_[actual[worst], predicted[worst]], largest))[:most])
    names = [*map(shown, scores.classes[kept]), *[_OTHERS] * (len(kept) < len(scores.classes))]
    place = np.full(len(scores.classes) + 1, len(kept))
    place[kept], place[-1] = range(len(kept)), len(names)
    columns = names if is_answered.all() else [*names, scores.unanswered]
    matrix = np.zeros((len(names), len(columns)), np.int64)
    np.add.at(matrix, (place[actual], place[predicted]), n)
    return pd.DataFrame(matrix, names, columns)


def with_totals(scores: Scores, place: str) -> Iterator[Block]:
    """The matrix for a page. `place` is where the whole of it is."""
    matrix, n_shown = excerpt(scores, MOST_CLASSES_SHOWN), MOST_CLASSES_SHOWN
    if sum(map(len, matrix.columns)) > _LONGEST_HEADER:
        matrix = _numbered(matrix)
    matrix = pd.concat([matrix, matrix.sum(axis=1).rename("total")], axis=1)
    matrix = pd.concat([matrix, pd.DataFrame([matrix.sum().to_numpy()], ["total"], matrix.columns)])
    right = frozenset((at, at + 1) for at in range(min(n_shown, len(scores.classes))))
    yield _table(matrix, "actual ↓ predicted →")._replace(strong=right)
    if (n_others := len(scores.classes) - n_shown) > 0:
        yield Paragraph(
            f"These are the {n_shown} classes that are confused most; {_OTHERS} sums the other "
            f"{n_others:,}. All are in {place}."
        )


def for_screen(scores: Scores, most: int) -> Iterator[Block]:
    """Where the classes' names are too long to head the columns, numbers stand for them."""
    most += len(scores.classes) == most + 1  # one other class takes no more room than its sum
    if most < len(scores.classes):
        yield Paragraph(f"The {most} classes confused most, of {len(scores.classes):,}:")
    matrix, corner = excerpt(scores, most), "actual \\ predicted"
    yield _table(matrix, corner)._replace(narrower=_table(_numbered(matrix), corner))


def for_file(scores: Scores) -> pd.DataFrame:
    """The whole matrix; with very many classes, a row for each of its cells that is not zero."""
    if len(scores.classes) > MOST_CLASSES_IN_A_GRID:
        return scores.pairs
    matrix = scores.confusion
    return with_first(matrix, "actual", matrix.index)


def for_json(scores: Scores) -> dict[Any, dict[Any, int]]:
    """With many classes the zeros are left out, which would grow as their square."""
    if len(scores.classes) <= _MOST_CLASSES_WITH_ZEROS:
        return scores.confusion.to_dict("index")
    rows: dict[Any, dict[Any, int]] = {name: {} for name in scores.classes}
    for actual, predicted, n in scores.pairs.itertuples(index=False):
        rows[actual][predicted] = n
    return rows


def _numbered(matrix: pd.DataFrame) -> pd.DataFrame:
    keys = [f"#{at}" for at in range(1, len(matrix) + 1)]
    names = [f"{key} {name}" for key, name in zip(keys, matrix.index, strict=True)]
    return pd.DataFrame(matrix.to_numpy(), names, [*keys, *matrix.columns[len(keys) :]])


def _table(matrix: pd.DataFrame, corner: str) -> Table:
    rows = [[name, *counts(row)] for name, *row in matrix.itertuples(name=None)]
    is_number = [False] + [True] * matrix.shape[1]
    return Table([corner, *matrix.columns], rows, is_number)
