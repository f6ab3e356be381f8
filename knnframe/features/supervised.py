"""What the labels teach about the columns: the scales `relevance` and `learned`.

Rows and columns are put in an order that rests on their content, so the result is the same, bit
for bit, however the table is ordered.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from knnframe.features.descent import Examples, improve
from knnframe.features.information import information, quantile_bins
from knnframe.features.training import Training
from knnframe.threads import single_threaded_blas

#: A scale is learned from `Training.sample` of this many rows.
_LEARNING_ROWS = 4000
#: A map of more numbers than this has too many entries to adjust one by one.
MOST_NUMBERS_ADJUSTED = 128

_FARTHEST_DEVIATIONS = 30.0
_MOST_LEVELS, _MOST_COORDINATES = 32, 1024
#: What is learned is rounded, because its last digits vary with the CPU's matrix products.
_STEPS = 128


def relevance(training: Training, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The centre, and factors that weigh each column by what it says about the label."""
    return LabelledSample.of(training, weights > 0).relevance()


def linear_map(training: Training, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The centre, the factors, and a symmetric map of the scaled numbers."""
    return LabelledSample.of(training, weights > 0).linear_map()


def suits_a_map(training: Training) -> bool:
    """Whether there are numbers to mix, and enough rows for each."""
    n_numbers = int(np.count_nonzero(~training.schema.categorical))
    return 2 <= n_numbers <= max(MOST_NUMBERS_ADJUSTED, min(len(training), _LEARNING_ROWS) // 4)


@dataclass(frozen=True, eq=False)
class LabelledSample:
    """A sample of the training rows, standardised, with a first weight for each feature in use."""

    examples: Examples
    features: np.ndarray  # the positions of the features in use, numbers first
    categorical: np.ndarray  # (all features,)
    centre: np.ndarray  # (all features,)
    units: np.ndarray  # (all features,) what a standard deviation, or a mismatch, measures
    weights: np.ndarray  # (features in use,)

    @classmethod
    def of(cls, training: Training, used: np.ndarray) -> Self:
        """Prepare to learn about the features that `used` marks."""
        sample = training.take(training.sample(_LEARNING_ROWS))
        schema, categorical = training.schema, training.schema.categorical
        order = training.column_order[used[training.column_order]]
        numbers, categories = order[~categorical[order]], order[categorical[order]]
        centre, units = _standard(sample, training)
        labels = pd.factorize(sample.labels)[0].astype(np.int16)
        scaled = (sample.filled[:, numbers] - centre[numbers]) / units[numbers]
        scaled = scaled.clip(-_FARTHEST_DEVIATIONS, _FARTHEST_DEVIATIONS).astype(np.float32)
        levels = _few_levels(sample.filled[:, categories])
        codes = np.hstack([quantile_bins(scaled, int(labels.max()) + 1), levels])
        features = np.concatenate([numbers, categories])
        ties = pd.factorize(
            np.where(schema.rigid, schema.starts[schema.origins], -1 - np.arange(len(used)))[
                features
            ]
        )[0]
        told = pd.Series(information(codes, labels)).groupby(ties).transform("max").to_numpy()
        return cls(
            _examples(scaled, levels, labels, ties),
            features,
            categorical,
            centre,
            units,
            (told / told.max()) ** 0.25,
        )

    def relevance(self) -> tuple[np.ndarray, ...]:
        with single_threaded_blas():
            weights = improve(self.examples, self.weights, np.eye(0))[0]
        return self.centre, self._factors(weights / weights.max())

    def linear_map(self) -> tuple[np.ndarray, ...]:
        width = int(np.count_nonzero(~self.categorical[self.features]))
        if width < 2:
            return self.relevance()
        with single_threaded_blas():
            weighted = self.examples.points[:, :width] * self.weights[:width]
            weights, mixing = self.weights, _discriminant(weighted, self.examples.labels)
            if width <= MOST_NUMBERS_ADJUSTED:
                weights, mixing = improve(self.examples, self.weights, mixing)
            mixing = _power(mixing @ mixing.T, 0.5)
        reach = weights.copy()
        reach[:width] *= np.linalg.norm(mixing, axis=1)
        whole = np.eye(int(np.count_nonzero(~self.categorical)))
        places = (np.cumsum(~self.categorical) - 1)[self.features[:width]]
        whole[np.ix_(places, places)] = np.rint(mixing * 4 * _STEPS) / (4 * _STEPS)
        return self.centre, self._factors(weights / reach.max()), whole

    def _factors(self, weights: np.ndarray) -> np.ndarray:
        factors = np.zeros(len(self.units))
        rounded = np.exp2(np.rint(np.log2(weights) * _STEPS) / _STEPS)
        factors[self.features] = rounded / self.units[self.features]
        return factors


def _standard(sample: Training, training: Training) -> tuple[np.ndarray, np.ndarray]:
    """Each number's centre and unit. One that is constant in the sample takes its range."""
    mean, deviation = sample.moments
    low, high = training.extremes
    units, schema = np.where(deviation > 0, deviation, high - low), sample.schema
    units = np.where(schema.rigid, np.hypot.reduceat(units, schema.starts)[schema.origins], units)
    return mean, np.where((units > np.finfo(float).tiny) & ~sample.schema.categorical, units, 1.0)


def _few_levels(codes: np.ndarray) -> np.ndarray:
    """Number each column's categories by frequency, and let the rare ones share numbers."""
    most = int(np.clip(_MOST_COORDINATES // max(codes.shape[1], 1), 4, _MOST_LEVELS))
    levels = np.empty(codes.shape, np.int8)
    for at, column in enumerate(codes.T):
        seen = pd.factorize(column)[0]
        ranks = np.argsort(-np.bincount(seen), kind="stable").argsort()[seen]
        levels[:, at] = np.where(ranks < most, ranks, most // 2 + ranks % (most - most // 2))
    return levels


def _examples(
    scaled: np.ndarray, levels: np.ndarray, labels: np.ndarray, ties: np.ndarray
) -> Examples:
    """Spread the categories over coordinates at which a mismatch measures 1."""
    blocks = [(column[:, None] == np.arange(column.max() + 1)) * 0.5**0.5 for column in levels.T]
    widths = [1] * scaled.shape[1] + [block.shape[1] for block in blocks]
    points = np.ascontiguousarray(np.hstack([scaled, *blocks], dtype=np.float32))
    return Examples(points, np.repeat(np.arange(len(widths)), widths), labels, ties)


def _discriminant(numbers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A map that makes the classes round, and stretches the directions between them."""
    n, width = numbers.shape
    sizes = np.bincount(labels)
    by_class = numbers[np.argsort(labels, kind="stable")]
    means = np.add.reduceat(by_class, np.cumsum(sizes) - sizes) / sizes[:, None]
    spread = numbers - means[labels]
    within, total = spread.T @ spread / n, np.einsum("ij,ij->", numbers, numbers) / n
    if total == 0:
        return np.eye(width)
    # The fewer the rows for each column, the less their correlations are believed.
    doubt = min(1.0, 0.05 + 2 * width / n)
    typical = max(np.trace(within), 1e-6 * total) / width
    rounding = _power((1 - doubt) * within + doubt * typical * np.eye(width), -0.5)
    between = (means - numbers.mean(axis=0)) * np.sqrt(sizes / n)[:, None] @ rounding
    _, lengths, directions = np.linalg.svd(between, full_matrices=False)
    stretch = np.sqrt(5 * (lengths / max(lengths[0], 1e-12)) ** 2 + 1) - 1
    mixing = rounding + (rounding @ directions.T * stretch) @ directions
    return mixing * np.sqrt(total / np.square(numbers @ mixing).sum(axis=1).mean())


def _power(symmetric: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * np.maximum(values, 1e-12 * values[-1]) ** exponent) @ vectors.T
