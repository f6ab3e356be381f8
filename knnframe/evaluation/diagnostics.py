"""Checks that keep a good-looking score from being believed too soon."""

from dataclasses import replace

import numpy as np
import pandas as pd

from knnframe.classifier.explaining import explain
from knnframe.classifier.fitted import Fitted
from knnframe.errors import listed, option, quoted
from knnframe.evaluation.scores import Scores
from knnframe.features import Queries, Training

_SAMPLE_CELLS = 1 << 18
_SAMPLE_QUERIES = 200


def sample_of(training: Training) -> Training:
    """The rows on which the columns are judged."""
    most = max(1000, _SAMPLE_CELLS // (8 + training.values.shape[1]))
    return training.take(training.sample(most))


def importance(fitted: Fitted, sample: Training) -> pd.DataFrame:
    """Each feature's mean evidence and distance share, by leave-one-out on the sample."""
    choice = replace(fitted.choice, k=min(fitted.choice.k, 25, len(sample) - 1))
    small = Fitted(sample, replace(fitted.settings, ties="fair"), choice)
    rows = np.arange(min(len(sample), _SAMPLE_QUERIES))
    explanation = explain(small, replace(Queries.from_training(sample, rows), leave_out=rows))
    table = pd.DataFrame(
        {
            "evidence": explanation.evidence.mean(axis=0),
            "distance_share": np.nan_to_num(explanation.distance_share).mean(axis=0),
        },
        pd.Index(sample.schema.names, name="feature", tupleize_cols=False),
    )
    return table.sort_values("evidence", ascending=False, kind="stable")


def giveaway_notices(sample: Training) -> list[str]:
    """Name the columns in whose order the label all but never changes."""
    n, n_classes = len(sample), np.count_nonzero(sample.class_sizes)
    by_chance = 1 - np.sum((sample.class_sizes / n) ** 2)
    if (n - n_classes) * by_chance < 10 or len(sample.schema.names) == 1:
        return []
    columns = np.ascontiguousarray(sample.filled.T)
    order = np.argsort(columns, axis=1)
    is_step = np.diff(np.sort(columns, axis=1), axis=1) != 0
    # Equal values take the sample's shuffled order. Two quick sorts beat one stable one.
    order[:, 1:] += is_step.cumsum(axis=1) << 32
    changes = np.diff(sample.labels.take(np.sort(order, axis=1) & 0xFFFFFFFF), axis=1) != 0
    # Categories have no order, so only rows of one category are compared; numbers must change
    # class once for each further class.
    skipped = is_step & sample.schema.categorical[:, None]
    n_pairs = n - 1 - skipped.sum(axis=1)
    n_changes = (changes & ~skipped).sum(axis=1)
    n_changes -= np.minimum((changes & is_step & ~skipped).sum(axis=1), n_classes - 1)
    telling = (n_changes <= 0.04 * by_chance * n_pairs) & (2 * n_pairs >= n)
    names = [sample.schema.names[at] for at in np.unique(sample.schema.origins[telling])]
    if not names:
        return []
    subject = f"Column {listed(names)}" if len(names) == 1 else f"Each of {listed(names)}"
    return [
        f"{subject} alone gives the label away. If it is known only once the class is, the "
        f"score is too good: leave it out with {option('exclude', names[:8])}."
    ]


def score_notices(scores: Scores, is_weighted: bool) -> list[str]:
    """Say when a class is hardly ever found, and when the model is no better than a guess."""
    said, table = [], scores.per_class
    missed = table[(table["recall"] <= 0.2) & (table["n"] >= 2)].sort_values("n", ascending=False)
    if len(missed):
        first, n, recall = missed.index[0], missed["n"].iloc[0], missed["recall"].iloc[0]
        others = f" The same goes for {listed(missed.index[1:])}." if len(missed) > 1 else ""
        may_help = not is_weighted and missed["n"].min() < 0.8 * table["n"].max()
        remedy = f" {option('class_weights', 'balanced')} favours rare classes."
        said.append(
            f"Class {quoted(first)} is hardly ever found: {round(recall * n):,} of its {n:,} rows."
            f"{others}{remedy if may_help else ''}"
        )
    if scores.n_evaluated >= 20 and scores.error_rate >= scores.baseline_error_rate > 0:
        said.append(
            f"The model does no better than always answering {quoted(scores.majority_class)}."
        )
    return said
