"""The scales: how much a difference in each column counts."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, option
from knnframe.features import nonlinear, supervised
from knnframe.features.frames import require_column
from knnframe.features.geometry import Scaling
from knnframe.features.training import Training


class Scale(NamedTuple):
    """A way to put the columns on one scale."""

    #: From the training rows and the user's weight for each encoded column: the centre, the
    #: factors, and any further fields of `Scaling`. Rows on a cluster have no `values` here, so it
    #: reads their statistics, or those of `training.take(training.sample(n))`.
    learn: Callable[[Training, np.ndarray], tuple[Any, ...]]
    #: One that reads the labels must never be scored on the rows that it learned from.
    reads_labels: bool = False
    #: Whether `auto` should try it on these rows.
    suits: Callable[[Training], bool] = lambda training: True
    #: Whether its centre is a mean, and so is rounded.
    centres_on_mean: bool = True


def _as_they_are(training: Training, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(len(weights)), np.ones(len(weights))


def _standard(training: Training, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, deviation = training.moments
    return mean, _per_unit(deviation, training)


def _minmax(training: Training, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = training.extremes
    return low, _per_unit(high - low, training)


def _has_numbers(training: Training) -> bool:
    return not training.schema.categorical.all()


#: The plainest come first. `settings.SCALES` has the names, for callers that cannot wait for NumPy.
SCALES = {
    "none": Scale(_as_they_are, centres_on_mean=False),
    "standard": Scale(_standard, suits=_has_numbers),
    "minmax": Scale(_minmax, suits=_has_numbers, centres_on_mean=False),
    "relevance": Scale(supervised.relevance, reads_labels=True),
    "learned": Scale(supervised.linear_map, reads_labels=True, suits=supervised.suits_a_map),
    "nonlinear": Scale(nonlinear.nonlinear_map, reads_labels=True, suits=nonlinear.has_enough_rows),
}


def learn_scaling(
    name: str, training: Training, feature_weights: Mapping[Hashable, float] | None = None
) -> Scaling:
    """Learn a scale from these training rows alone."""
    scale, weights = SCALES[name], _weight_of_each(feature_weights, training)
    centre, factors, *more = scale.learn(training, weights)
    weights *= scale.reads_labels | ~training.schema.optional
    return Scaling(name, scale.centres_on_mean, centre, weights * factors, *more)


def _per_unit(spread: np.ndarray, training: Training) -> np.ndarray:
    """A block of columns is scaled as a whole. Constants keep their units; a mismatch counts 1."""
    schema = training.schema
    spread = np.hypot.reduceat(spread * ~schema.optional, schema.starts)[schema.origins]
    return 1.0 / np.where((spread > np.finfo(float).tiny) & ~schema.categorical, spread, 1.0)


def _weight_of_each(given: Mapping[Hashable, float] | None, training: Training) -> np.ndarray:
    names = training.schema.names
    weights = np.ones(len(names))
    if given:
        features = pd.DataFrame(columns=pd.Index(names, dtype=object))
        for name, weight in given.items():
            weights[names.index(require_column(features, name, "the features"))] = weight
    if not weights.any():
        raise KnnframeError(f"{option('feature_weights')} are all 0. Give one column a weight.")
    return weights[training.schema.origins]
