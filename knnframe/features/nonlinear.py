"""The scale `nonlinear`: the learned linear map, and beside it a score for each class.

The two spread the rows equally far. The scores bring together the rows that have like chances, and
the linear map keeps neighbours alike in their columns, which also tempers scores that fit the
training rows too well.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from knnframe.features import fingerprints, supervised
from knnframe.features.class_scores import learn_class_scores
from knnframe.features.geometry import Geometry, Scaling
from knnframe.features.intervals import MOST_NUMBERS_CUT
from knnframe.features.training import Training
from knnframe.threads import single_threaded_blas

_MOST_ROWS, _MOST_CELLS, _MOST_COLUMNS = 50_000, 1 << 23, 1024
_FEWEST_ROWS, _ROWS_MEASURED = 100, 2048
#: The columns of a wider feature, such as a text's, mean too little alone to have thresholds.
_WIDEST_CUT = 16


def nonlinear_map(training: Training, weights: np.ndarray) -> tuple[Any, ...]:
    """The centre, the factors, a map of the numbers unless they are many, and the scores."""
    sample = _steady_sample(training, min(_MOST_ROWS, _MOST_CELLS // len(weights) + 1))
    is_narrow = np.count_nonzero(~sample.schema.categorical) <= supervised.MOST_NUMBERS_ADJUSTED
    learn = supervised.linear_map if is_narrow else supervised.relevance
    centre, factors, *rest = learn(sample, weights)
    mixing = rest[0] if rest else None
    linear = Scaling("nonlinear", True, centre, factors, mixing)
    geometry, schema = Geometry(sample.schema, linear, "euclidean"), sample.schema
    # The scores cannot heed a column a little, so one that the user turned well down is left out.
    usual_weight = float(np.median(weights[weights > 0]))
    order = sample.column_order[weights[sample.column_order] >= usual_weight / 2]
    worth = geometry.reach * np.where(schema.categorical, 1, sample.moments[1])
    columns = _best(order, worth, _MOST_COLUMNS)
    may_be_cut = ~schema.categorical & (np.bincount(schema.origins) <= _WIDEST_CUT)[schema.origins]
    cut = _best(columns[may_be_cut[columns]], worth, MOST_NUMBERS_CUT)
    with single_threaded_blas():
        spread = usual_weight * _spread(geometry, sample.filled[:_ROWS_MEASURED], order)
        scores = learn_class_scores(sample, columns.tolist(), cut.tolist(), spread)
    return centre, factors, mixing, scores


def has_enough_rows(training: Training) -> bool:
    return len(training) >= _FEWEST_ROWS


def _steady_sample(training: Training, most: int) -> Training:
    """Some rows, with orders of rows and columns that one row more or less hardly changes.

    The table's own orders rest on hashes of all its rows. Steady ones keep nearly the same batches
    and first weights, and so nearly the same scale.
    """
    sample = training.take(training.sample(most))
    order = sample.column_order[np.argsort(sample.moments[0][sample.column_order], kind="stable")]
    keys = fingerprints.told_apart(fingerprints.fingerprints(sample.values, order))
    sample = replace(sample, known={"column_order": order, "keys": keys})
    return sample.take(sample.sample(most))


def _best(columns: np.ndarray, worth: np.ndarray, most: int) -> np.ndarray:
    """The `most` worthy columns, in the order given."""
    return columns[np.sort(np.argsort(-worth[columns], kind="stable")[:most])]


def _spread(geometry: Geometry, rows: np.ndarray, order: np.ndarray) -> float:
    """The rows' standard deviation, from the gaps between each and the next."""
    placed = geometry.coordinates(rows)
    gaps = geometry.distance.gaps(placed, np.roll(placed, 1, axis=0))
    return float(np.sqrt(np.square(gaps[:, order]).sum() / (2 * len(rows))))
