"""Ways to score a table on itself. No row is ever answered by something that learned from it."""

from dataclasses import dataclass, replace
from math import ceil
from numbers import Real
from typing import Any

import numpy as np

from knnframe.classifier import folds as splitting
from knnframe.classifier.answers import Answerer, Answers
from knnframe.classifier.choosing import choose, require_voters
from knnframe.classifier.fitted import Fitted
from knnframe.errors import KnnframeError, counted, option, quoted
from knnframe.evaluation.fold import FoldAnswers
from knnframe.features import SCALES, Queries, Training
from knnframe.settings import DEFAULT_FOLDS, Settings, is_count, refused

_MANY_ROWS = 10_000
_NARROW = 8
_MOST_CELLS_REFITTED = 1 << 24
_MOST_ROWS_REFITTED = 1000


@dataclass(frozen=True, eq=False)
class Protocol:
    """Which rows are scored together, and whether the others of their block may vote."""

    name: str
    blocks: list[np.ndarray]
    leave_one_out: bool = False

    @property
    def n_rows(self) -> int:
        """How many rows are scored."""
        return sum(map(len, self.blocks))

    def answers(
        self, training: Training, settings: Settings, answer: Answerer, is_listed: bool
    ) -> list[Answers]:
        """Answer each block by a classifier whose choices, scale and fills never saw it.

        Neither its search engine nor its copy of the rows is kept. Unless the neighbours are sure
        to be listed, they are let go where one quick search of a narrow table finds them again.
        """
        is_all = len(self.blocks[0]) == len(training)
        keep = is_listed or not is_all or training.values.shape[1] > _NARROW

        def answer_block(block: np.ndarray) -> Answers:
            others = training if is_all else training.take(training.others(block))
            queries = Queries.from_training(training, None if is_all else block)
            if not self.leave_one_out:
                answers = answer(Fitted.of(others, settings), queries, keep_neighbors=keep)
                return FoldAnswers.of(answers, training, block)
            choice = choose(others, settings, len(training) - 1)
            fitted = Fitted(training.filled_as(others), settings, choice)
            answers = answer(fitted, replace(queries, leave_out=block), keep_neighbors=keep)
            return replace(answers, fitted=replace(fitted, training=training.filled_as(others)))

        return [answer_block(block) for block in self.blocks]


def check_request(folds: Any, test_size: Any, seed: Any) -> None:
    """Refuse what no table could be split by."""
    if not is_count(seed, 0):
        raise refused("seed", seed, "a whole number from 0 up")
    if folds != "loo" and not is_count(folds, 2):
        raise refused("folds", folds, 'a whole number from 2 up, or "loo" for leave-one-out')
    if test_size is not None and folds != DEFAULT_FOLDS:
        raise KnnframeError(f"Give either {option('folds')} or {option('test_size')}, not both.")


def plan(training: Training, settings: Settings, folds: Any, test_size: Any, seed: Any) -> Protocol:
    """Check the request, and split the rows."""
    check_request(folds, test_size, seed)
    n_units, unit = splitting.count_units(training), "row" if training.groups is None else "group"
    by_group = "" if training.groups is None else f", grouped by {quoted(training.schema.group)}"
    if n_units < 2:
        raise KnnframeError(
            f"All rows have the same {quoted(training.schema.group)}, so no group can be held "
            f"out. Name another column with {option('group')}."
        )
    if test_size is not None:
        held = splitting.hold_out(training, count_held(test_size, n_units, unit), int(seed))
        name, masks = f"a hold-out of {counted(int(held.sum()), 'row')}{by_group}", [held]
    elif folds == "loo" and training.groups is None:
        return leave_one_out(training, settings, int(seed))
    else:
        n_folds = n_units if folds == "loo" else count_folds(folds, n_units, unit)
        name = "leave-one-group-out" if folds == "loo" else f"{n_folds}-fold cross-validation"
        name, masks = name + by_group, splitting.split(training, n_folds, int(seed))
    blocks = [np.flatnonzero(mask) for mask in masks]
    require_voters(settings.k, len(training) - max(map(len, blocks)), name)
    return Protocol(name, blocks)


def leave_one_out(training: Training, settings: Settings, seed: int = 0) -> Protocol:
    """Each row is answered by all the others.

    What has to be learned is learned without the row: anew for each row where that is cheap, and
    otherwise once for each tenth of the rows, or each fifth of many.
    """
    n, rows = len(training), np.arange(len(training))
    require_voters(settings.k, n - 1, "leave-one-out")
    asked = (settings.k, settings.scale, settings.metric, settings.weights)
    needs_labels = "auto" in asked or SCALES[settings.scale].reads_labels
    if settings.scale == "none" and training.is_complete and not needs_labels:
        blocks = [rows]
    elif (
        not needs_labels
        and n <= _MOST_ROWS_REFITTED
        and n * training.values.size <= _MOST_CELLS_REFITTED
    ):
        blocks = np.split(rows, n)
    else:
        masks = splitting.split(training, min(n, 10 if n <= _MANY_ROWS else 5), seed)
        blocks = [np.flatnonzero(mask) for mask in masks]
    return Protocol("leave-one-out", blocks, leave_one_out=True)


def count_folds(folds: int, n_units: int, unit: str) -> int:
    if folds > n_units and folds != DEFAULT_FOLDS:
        raise refused("folds", folds, f"{n_units:,} or fewer: there are {counted(n_units, unit)}")
    return min(int(folds), n_units)


def count_held(test_size: Any, n_units: int, unit: str) -> int:
    is_share = isinstance(test_size, Real) and 0 < float(test_size) < 1
    count = ceil(round(test_size * n_units, 6)) if is_share else test_size
    if not is_count(count) or count >= n_units:
        wanted = f"a share between 0 and 1, or a number of {unit}s, that leaves some of the"
        raise refused("test_size", test_size, f"{wanted} {n_units:,} to learn from")
    return int(count)
