"""Checks that keep a good-looking score from being believed too soon."""

from dataclasses import replace
from functools import partial

import numpy as np

from knnframe.classifier.answers import answer
from knnframe.classifier.fitted import Fitted
from knnframe.errors import KnnframeError, listed, option, quoted
from knnframe.evaluation.protocols import plan
from knnframe.evaluation.scores import Scores
from knnframe.features import Training
from knnframe.features.column import Column
from knnframe.features.grouping import read_times
from knnframe.features.names import DATES
from knnframe.settings import DEFAULT_FOLDS

_SAMPLE_CELLS = 1 << 18
_FEWEST_DATED, _MOST_DATED = 200, 10_000


def sample_of(training: Training) -> Training:
    """The rows on which the columns are judged."""
    most = max(1000, _SAMPLE_CELLS // (8 + training.values.shape[1]))
    sample = training.take(training.sample(most))
    if sample.units is None:
        return sample
    # A patient's rows that share one label are one piece of evidence, and so are copies.
    _, first, unit = np.unique(sample.units, return_index=True, return_inverse=True)
    is_mixed = np.bincount(unit, sample.labels != sample.labels[first][unit]) > 0
    return sample.take(np.union1d(first, np.flatnonzero(is_mixed[unit])))


def score_notices(scores: Scores, training: Training) -> list[str]:
    """Say when a class is hardly ever found, and when the model is no better than a guess."""
    said, table, sizes = [], scores.per_class, training.class_sizes
    # A class that training lacks has a notice of its own, and no weight would help it.
    codes = training.schema.classes.codes_of(table.index)
    is_missed = (codes >= 0) & (table["recall"] <= 0.2).to_numpy() & (table["n"] >= 2).to_numpy()
    missed = table[is_missed].sort_values("n", ascending=False)
    if len(missed):
        first, n, recall = missed.index[0], missed["n"].iloc[0], missed["recall"].iloc[0]
        others = f" The same goes for {listed(missed.index[1:])}." if len(missed) > 1 else ""
        may_help = scores.costs is None and sizes[codes[is_missed]].min() < 0.8 * sizes.max()
        remedy = f" {option('class_weights', 'balanced')} favours rare classes."
        said.append(
            f"Class {quoted(first)} is hardly ever found: {round(recall * n):,} of its {n:,} rows."
            f"{others}{remedy if may_help else ''}"
        )
    judged = scores.as_asked
    if scores.n_evaluated >= 20 and judged.error_rate >= judged.baseline_error_rate > 0:
        said.append(f"The model does no better than always answering {quoted(judged.guess)}.")
    return said


def drift_notices(fitted: Fitted, scores: Scores) -> list[str]:
    """Say so if, by a date that was left out, the past foretells the future clearly worse."""
    training = fitted.training
    dated = [name for name, reason in training.schema.left_out.items() if reason == DATES]
    if not dated or training.times is not None or len(training) < _FEWEST_DATED:
        return []
    sample = training.take(training.sample(_MOST_DATED))
    try:
        name = min(dated, key=lambda name: (training.frame[name].hasnans, str(name)))
        times = read_times(Column(training.frame.iloc[sample.positions], name))
        error_rate, margin = _error_by_time(fitted, sample, times)
        if error_rate - margin <= scores.error_interval[1]:
            return []
        # Early periods have few rows to learn from, which is no drift.
        control, other_margin = _error_by_time(fitted, sample, np.sort(times))
    except KnnframeError:
        return []
    if error_rate - control <= np.hypot(margin, other_margin):
        return []
    return [
        f"From past to future by {quoted(name)}, these settings err on {error_rate:.1%}, against "
        f"{scores.error_rate:.1%} on rows drawn at random. If the model is to predict later rows, "
        f"score it with {option('time', name)}."
    ]


def _error_by_time(fitted: Fitted, sample: Training, times: np.ndarray) -> tuple[float, float]:
    """The error rate over the periods, and about three standard errors."""
    choice, sample = fitted.choice, replace(sample, times=times, groups=None)
    k = min(choice.k, len(sample) // (4 * DEFAULT_FOLDS))
    chosen = {"scale": choice.scaling.name, "metric": choice.metric, "weights": choice.weights}
    settings = replace(fitted.settings, k=k, **chosen)  # type: ignore[arg-type]
    protocol = plan(sample, settings, DEFAULT_FOLDS, None, 0)
    parts = protocol.answers(sample, settings, partial(answer, keep_neighbors=False))
    held = (sample.labels[fold.held] for fold in protocol.folds)
    wrong = np.concatenate([part.predicted != own for part, own in zip(parts, held, strict=True)])
    return float(wrong.mean()), 3 * float(wrong.std()) / len(wrong) ** 0.5
