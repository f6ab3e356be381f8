"""Ways to score a table on itself. No row is ever answered by something that learned from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, starmap, zip_longest
from math import ceil
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from knnframe.classifier import folds as splitting
from knnframe.classifier.answers import Answerer, Answers
from knnframe.classifier.choosing import Choice, choose, require_voters
from knnframe.classifier.fitted import Fitted
from knnframe.errors import KnnframeError, counted, option, quoted
from knnframe.evaluation.fold import FoldAnswers
from knnframe.features import SCALES, Queries, Training
from knnframe.settings import DEFAULT_FOLDS, Settings, is_count, refused
from knnframe.threads import available_cores, thread_map

_MANY_ROWS = 10_000
_NARROW = 8
_MOST_CELLS_REFITTED = 1 << 24
_MOST_ROWS_REFITTED = 1000
#: With fewer rows NumPy's calls are so short that threads only wait for each other.
_FEWEST_SIDE_BY_SIDE = 3000
#: Folds that learn side by side hold no more than this many bytes of rows between them.
_BYTES_AT_ONCE = 1 << 29


class Fold(NamedTuple):
    """Rows that are scored together, and the rows that their choices, scale and fills never see."""

    held: np.ndarray
    unseen: np.ndarray


@dataclass(frozen=True, eq=False)
class Protocol:
    """The folds, and who votes in them."""

    name: str
    folds: list[Fold]
    #: In leave-one-out all but a row, or a group, vote on it, whether they were seen or not.
    leaves_out: str | None = None

    @property
    def n_rows(self) -> int:
        """How many rows are scored."""
        return sum(len(fold.held) for fold in self.folds)

    @property
    def is_cross_validation(self) -> bool:
        """Whether the scored rows vote on one another."""
        return len(self.folds) > 1 or self.leaves_out is not None

    def in_learned_groups(self, training: Training) -> np.ndarray:
        """Which rows are scored by a fold that learned from their group."""
        assert training.groups is not None
        groups, is_shared = training.groups, np.zeros(len(training), bool)
        for held, unseen in self.folds:
            is_shared[held] = np.isin(groups[held], groups[training.others(unseen)])
        return is_shared

    def learn(self, training: Training, settings: Settings, *, with_whole: bool) -> list[Choice]:
        """Where it takes time, choose for each fold and then for all the rows, side by side."""
        if not learns(settings) or len(training) < _FEWEST_SIDE_BY_SIDE:
            return []
        folds = [*self.folds, None] if with_whole else [*self.folds]
        cores = settings.threads or available_cores()
        at_once = max(1, min(cores, len(folds), _BYTES_AT_ONCE // training.values.nbytes))
        shared = replace(settings, threads=cores // at_once)

        def choose_for(fold: Fold | None) -> Choice:
            if fold is None:
                return choose(training, shared, len(training))
            return self._choose(_seen(training, fold), training, shared)

        return thread_map(choose_for, folds, at_once)

    def answers(
        self,
        training: Training,
        settings: Settings,
        answer: Answerer,
        learned: Sequence[Choice] = (),
        *,
        is_listed: bool = False,
    ) -> list[Answers]:
        """Answer each fold, keeping neither its search engine nor its copy of the rows.

        Unless the neighbours are sure to be listed, they are let go where one quick search of a
        narrow table finds them again.
        """
        is_all = len(self.folds[0].held) == len(training)
        keep = is_listed or not is_all or training.values.shape[1] > _NARROW

        def answer_fold(fold: Fold, choice: Choice | None) -> list[Answers]:
            seen = training if is_all else _seen(training, fold)
            choice = choice or self._choose(seen, training, settings)
            if self.leaves_out == "group":
                return _each_group_by_the_others(Fitted(training, settings, choice), answer, fold)
            queries = Queries.from_training(training, None if is_all else fold.held)
            if self.leaves_out is None:
                answers = answer(Fitted(seen, settings, choice), queries)
                return [FoldAnswers.of(answers, training, *fold)]
            fitted = Fitted(training.filled_as(seen), settings, choice)
            answers = answer(fitted, replace(queries, leave_out=fold.held), keep_neighbors=keep)
            return [replace(answers, fitted=replace(fitted, training=training.filled_as(seen)))]

        return [*chain(*starmap(answer_fold, zip_longest(self.folds, learned)))]

    def _choose(self, seen: Training, training: Training, settings: Settings) -> Choice:
        return choose(seen, settings, len(training) - 1 if self.leaves_out == "row" else len(seen))


def _seen(training: Training, fold: Fold) -> Training:
    return training.take(training.others(fold.unseen))


def _each_group_by_the_others(fitted: Fitted, answer: Answerer, fold: Fold) -> list[Answers]:
    training, parts = fitted.training, list[Answers]()
    assert training.groups is not None
    for group in np.unique(training.groups[fold.held]):
        rows = fold.held[training.groups[fold.held] == group]
        others = replace(fitted, training=training.take(training.others(rows)))
        answers = answer(others, Queries.from_training(training, rows))
        parts.append(FoldAnswers.of(answers, training, rows, rows))
    return parts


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
    if folds == "loo":
        return _leave_one_out(training, settings, int(seed))
    by_time, schema = training.times is not None, training.schema
    n_units = len(training) if by_time else _count_units(training)
    unit = "row" if by_time or training.units is None else "group"
    if test_size is None:
        splits = splitting.splits(training, _count_folds(folds, n_units, unit), int(seed))
        name = counted(len(splits), "period") if by_time else f"{len(splits)}-fold cross-validation"
    else:
        if unit == "group" and settings.group is None and is_count(test_size):
            # The user knows of no groups, and so counts rows.
            share = _count_held(test_size, len(training), "row") / len(training)
            test_size = min(max(round(share * n_units), 1), n_units - 1)
        splits = splitting.hold_out(training, _count_held(test_size, n_units, unit), int(seed))
        rows = counted(sum(int(each.held.sum()) for each in splits), "row")
        name = f"a hold-out of the latest {rows}" if by_time else f"a hold-out of {rows}"
    if not splits:
        raise KnnframeError(
            f"No rows come early enough in {quoted(schema.time)} to learn from. "
            f"Name another column with {option('time')}."
        )
    name += _how_split(training)
    require_voters(settings.k, min(int(each.learned.sum()) for each in splits), name)
    return Protocol(name, [_fold(each) for each in splits])


def learns(settings: Settings) -> bool:
    """Whether a choice, the kernel or the scale rests on the labels."""
    asked = (settings.k, settings.scale, settings.metric, settings.weights)
    return "auto" in asked or "kernel" in asked or SCALES[settings.scale].reads_labels


def _fold(split: splitting.Split) -> Fold:
    return Fold(np.flatnonzero(split.held), np.flatnonzero(~split.learned))


def _how_split(training: Training) -> str:
    schema = training.schema
    said = f", grouped by {quoted(schema.group)}" if schema.holds_out_groups else ""
    if training.times is not None:
        return f", past to future by {quoted(schema.time)}{said}"
    return said + ("" if training.copies is None else ", with copies kept together")


def _count_units(training: Training) -> int:
    if (n_units := splitting.count_units(training)) < 2:
        raise KnnframeError(
            f"All rows have the same {quoted(training.schema.group)}, so no group can be held "
            f"out. Name another column with {option('group')}."
        )
    return n_units


def _leave_one_out(training: Training, settings: Settings, seed: int) -> Protocol:
    """Each row, or group, is answered by all the others.

    What has to be learned is learned without it: anew each time where that is cheap, and
    otherwise once for each tenth of the rows, or each fifth of many.
    """
    if training.times is not None:
        raise KnnframeError(
            f"Leave-one-out lets the future vote on the past. Give either {option('time')} "
            f"or {option('folds', 'loo')}, not both."
        )
    n, rows = len(training), np.arange(len(training))
    needs_labels = learns(settings)
    n_folds = 10 if n <= _MANY_ROWS else 5
    if training.groups is not None:
        by_group = replace(training, finds_copies=False)
        name, n_groups = f"leave-one-group-out{_how_split(by_group)}", _count_units(by_group)
        splits = splitting.splits(by_group, n_folds if needs_labels else n_groups, seed)
        require_voters(settings.k, min(int(each.learned.sum()) for each in splits), name)
        return Protocol(name, [_fold(each) for each in splits], "group" if needs_labels else None)
    require_voters(settings.k, n - 1, "leave-one-out")
    is_small = n <= _MOST_ROWS_REFITTED and n * training.values.size <= _MOST_CELLS_REFITTED
    if settings.scale == "none" and training.is_complete and not needs_labels:
        folds = [Fold(rows, rows)]
    elif is_small and not needs_labels:
        folds = [Fold(row, row) for row in np.split(rows, n)]
    else:
        folds = [_fold(each) for each in splitting.splits(training, n_folds, seed)]
    return Protocol("leave-one-out", folds, "row")


def _count_folds(folds: int, n_units: int, unit: str) -> int:
    if folds > n_units and folds != DEFAULT_FOLDS:
        raise refused("folds", folds, f"{n_units:,} or fewer: there are {counted(n_units, unit)}")
    return int(folds)


def _count_held(test_size: Any, n_units: int, unit: str) -> int:
    is_share = isinstance(test_size, Real) and 0 < float(test_size) < 1
    count = ceil(round(test_size * n_units, 6)) if is_share else test_size
    if not is_count(count) or count >= n_units:
        wanted = f"a share between 0 and 1, or a number of {unit}s, that leaves some of the"
        raise refused("test_size", test_size, f"{wanted} {n_units:,} to learn from")
    return int(count)
