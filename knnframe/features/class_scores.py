"""A score for each class, which the scale `nonlinear` adds to a row's coordinates.

The scores are the logits of a small network, corrected by boosted trees. The network reads each
number through ramps between its quantiles (Gorishniy, Rubachev and Babenko, 2022). Both are exact,
so a row's scores never depend on the rows beside it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from knnframe.features import intervals
from knnframe.features.boosting import Trees, train_trees
from knnframe.features.intervals import Interval, Intervals
from knnframe.features.network import Network, on_grid, train_network
from knnframe.features.training import Training
from knnframe.threads import single_threaded_blas, spans, thread_map

#: The rarest of more classes than this share one score.
MOST_CLASSES = 100

#: The effort suits a table of this many rows, and grows with a larger one up to a limit.
_USUAL_ROWS, _STEPS, _TREES, _BINS = 2500, 100, 30, 6
#: From this many rows, several classes repay a network of twice the effort.
_ROWS_FOR_MORE_EFFORT = 400
_MOST_WEIGHT_UPDATES, _MOST_LEAF_UPDATES = 10**8, 6 * 10**7
#: A number's whole ramp reaches this many standard deviations to each side of its mean.
_DEVIATIONS = 4.0
_ROWS_FOR_EACH_WHITENED = 50
#: The network's logits count only this much, which leaves the trees something to confirm.
_NETWORK_SHARE = 0.625
#: Logits that vary less than this say little, and are not magnified.
_LEAST_DEVIATION = 0.5
_ROWS_AT_ONCE, _ROWS_PROBED = 2048, 2048


@dataclass(frozen=True, eq=False)
class ClassScores:
    """The two models, and what each reads of a row."""

    inputs: Intervals
    network: Network
    questions: Intervals
    trees: Trees
    factor: float
    #: (encoded columns,) how far one unit, or a mismatch, typically moves the scores
    reach: np.ndarray

    @property
    def width(self) -> int:
        """Of two classes, one's score tells the other's."""
        n_classes = self.trees.leaves.shape[2]
        return 1 if n_classes == 2 else n_classes

    def of(self, rows: np.ndarray, threads: int | None = 1) -> np.ndarray:
        """Score filled rows, (n, width)."""
        scores = np.empty((len(rows), self.width))

        def score(span: slice) -> None:
            logits = _NETWORK_SHARE * self.network.scores(self.inputs.ramps(rows[span]))
            logits += self.trees.scores(self.questions.contain(rows[span]))
            scores[span] = (logits - logits.mean(axis=1, keepdims=True))[:, : self.width]

        with single_threaded_blas():
            thread_map(score, spans(len(rows), _ROWS_AT_ONCE), threads)
        return scores * self.factor

    def recoded(self, before: np.ndarray, after: np.ndarray) -> Self:
        """The same scores for new codes of the categories, given the training rows under both."""
        inputs, questions = (each.recoded(before, after) for each in (self.inputs, self.questions))
        return replace(self, inputs=inputs, questions=questions)


#: What a stored model needs to know of.
RECORDS = (ClassScores, Intervals, Network, Trees)


def learn_class_scores(
    sample: Training, columns: list[int], cut: list[int], spread: float
) -> ClassScores:
    """Learn from these encoded `columns`, of which the numbers in `cut` may have thresholds.

    The scores of the sample get `spread` as their standard deviation.
    """
    rows, categorical = sample.filled, sample.schema.categorical
    targets, size = _targets(sample.labels), max(len(rows) / _USUAL_ROWS, 1)
    levels = intervals.common_levels(rows, (at for at in columns if categorical[at]))
    whole = _whole_ramps(sample, [at for at in columns if not categorical[at]])
    inputs = Intervals.of(whole + levels + intervals.bins(rows, cut, int(_BINS * size**0.15)))
    network, logits = _network(rows, inputs, len(whole), targets, size)
    start = _NETWORK_SHARE * logits + (1 - _NETWORK_SHARE) * np.log(targets.mean(axis=0))
    questions = Intervals.of(levels + intervals.tails(rows, cut))
    scores = ClassScores(
        inputs, network, *_trees(rows, questions, targets, start, size), 1.0, np.zeros(0)
    )
    deviation = np.sqrt(scores.of(rows[:_ROWS_PROBED]).var(axis=0).sum())
    scores = replace(scores, factor=float(spread / max(deviation, _LEAST_DEVIATION)))
    return replace(scores, reach=_reach(scores, sample, columns))


def _targets(labels: np.ndarray) -> np.ndarray:
    """One-hot classes, the largest first."""
    codes = pd.factorize(labels)[0]
    ranks = np.argsort(-np.bincount(codes), kind="stable").argsort().clip(max=MOST_CLASSES - 1)
    return np.eye(ranks.max() + 1, dtype=np.float32)[ranks[codes]]


def _whole_ramps(sample: Training, numbers: list[int]) -> list[Interval]:
    mean, deviation = sample.moments
    lows, highs = mean - _DEVIATIONS * deviation, mean + _DEVIATIONS * deviation
    return [(at, lows[at], highs[at]) for at in numbers if lows[at] < highs[at]]


def _network(
    rows: np.ndarray, inputs: Intervals, n_whole: int, targets: np.ndarray, size: float
) -> tuple[Network, np.ndarray]:
    """Train on centred inputs, and fold that into the weights. The rows' logits come too."""
    pieces = spans(len(rows), _ROWS_AT_ONCE)
    ramps = np.vstack([inputs.ramps(rows[span]).astype(np.float32, order="C") for span in pieces])
    centre, width = ramps.mean(axis=0, dtype=float), ramps.shape[1]
    gains = np.where(np.arange(width) < n_whole, 2 * _DEVIATIONS, 1)
    ramps -= centre
    ramps *= gains
    whitening = _whitening(ramps[:, :n_whole])
    ramps = np.hstack([ramps, ramps[:, :n_whole] @ whitening])
    effort = size * (2 if targets.shape[1] > 2 and len(rows) >= _ROWS_FOR_MORE_EFFORT else 1)
    n_hidden = min(32 * int(effort), 32 + 16 * targets.shape[1], 128)
    n_weights = (1 + ramps.shape[1]) * (n_hidden + targets.shape[1])
    n_steps = min(int(_STEPS * effort**0.85), _MOST_WEIGHT_UPDATES // n_weights)
    trained = train_network(ramps, targets, n_hidden, n_steps)
    first = trained.first[:width].astype(float)
    first[:n_whole] += whitening @ trained.first[width:]
    first = on_grid(first * gains[:, None])
    network = Network(first, on_grid(trained.bias - centre @ first), on_grid(trained.second))
    return network, np.vstack([trained.scores(ramps[span]) for span in pieces])


def _whitening(numbers: np.ndarray) -> np.ndarray:
    """A map to further inputs, which magnify the small differences between correlated numbers."""
    n, width = numbers.shape
    if not 2 <= width <= min(n // _ROWS_FOR_EACH_WHITENED, intervals.MOST_NUMBERS_CUT):
        return np.zeros((width, 0), np.float32)
    variances, axes = np.linalg.eigh(numbers.T @ numbers / n)
    return (axes * 0.5 / np.sqrt(variances + 1e-3)) @ axes.T


def _trees(
    rows: np.ndarray, questions: Intervals, targets: np.ndarray, start: np.ndarray, size: float
) -> tuple[Intervals, Trees]:
    """The trees, with only those questions that they ask."""
    answers = np.hstack([questions.contain(rows[span]) for span in spans(len(rows), _ROWS_AT_ONCE)])
    n_trees = min(int(_TREES * size**0.6), _MOST_LEAF_UPDATES // targets.size)
    trees = train_trees(
        answers, targets, start, n_trees if len(answers) else 0, 4 if size < 2 else 6
    )
    asked, places = np.unique(trees.questions, return_inverse=True)
    kept = Intervals(questions.columns[asked], questions.lows[asked], questions.highs[asked])
    return kept, replace(trees, questions=places)


def _reach(scores: ClassScores, sample: Training, columns: list[int]) -> np.ndarray:
    """Give some rows another row's value in one column at a time, and see how far they move."""
    rows = sample.filled[: np.clip(_ROWS_PROBED // len(columns), 8, 256)]
    before, others, reach = scores.of(rows), np.roll(rows, 1, axis=0), np.zeros(rows.shape[1])
    gaps = np.where(sample.schema.categorical, rows != others, rows - others)
    for span in spans(len(columns), _ROWS_AT_ONCE // len(rows)):
        some = columns[span]
        is_changed = np.equal.outer(some, np.arange(rows.shape[1]))[:, None]
        after = scores.of(np.where(is_changed, others, rows).reshape(-1, rows.shape[1]))
        reach[some] = np.linalg.norm(after.reshape(len(some), *before.shape) - before, axis=(1, 2))
    lengths = np.hypot.reduce(gaps, axis=0, initial=0.0)
    return reach / np.where(lengths > np.finfo(float).tiny, lengths, np.inf)
