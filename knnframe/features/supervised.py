"""What the labels teach about the columns: the scales `relevance` and `learned`.

Rows and columns are put in an order that rests on their content, so the result is the same, bit
for bit, however the table is ordered.
"""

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
    examples, centre, units = _examples(training, weights > 0)
    with single_threaded_blas():
        learned = improve(examples, np.eye(0))[0]
    return centre, _factors(learned / learned.max(), examples.columns, units)


def linear_map(training: Training, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The centre, the factors, and a symmetric map of the scaled numbers."""
    is_number = ~training.schema.categorical
    if (width := int(np.count_nonzero(is_number & (weights > 0)))) < 2:
        return relevance(training, weights)
    examples, centre, units = _examples(training, weights > 0)
    with single_threaded_blas():
        learned = examples.weights
        mixing = _discriminant(examples.points[:, :width] * learned[:width], examples.labels)
        if width <= MOST_NUMBERS_ADJUSTED:
            learned, mixing = improve(examples, mixing)
        mixing = _power(mixing @ mixing.T, 0.5)
    reach = learned.copy()
    reach[:width] *= np.linalg.norm(mixing, axis=1)
    whole, places = np.eye(is_number.sum()), (is_number.cumsum() - 1)[examples.columns[:width]]
    whole[np.ix_(places, places)] = np.rint(mixing * 4 * _STEPS) / (4 * _STEPS)
    return centre, _factors(learned / reach.max(), examples.columns, units), whole


def suits_a_map(training: Training) -> bool:
    """Whether there are numbers to mix, and enough rows for each."""
    n_numbers = int(np.count_nonzero(~training.schema.categorical))
    return 2 <= n_numbers <= max(MOST_NUMBERS_ADJUSTED, min(len(training), _LEARNING_ROWS) // 4)


def _examples(training: Training, used: np.ndarray) -> tuple[Examples, np.ndarray, np.ndarray]:
    """A standardised sample of the columns that `used` marks, and all columns' centre and unit."""
    sample, schema = training.take(training.sample(_LEARNING_ROWS)), training.schema
    order = training.column_order[used[training.column_order]]
    numbers, categories = order[~schema.categorical[order]], order[schema.categorical[order]]
    columns, (centre, units) = np.append(numbers, categories), _standard(sample, training)
    labels = pd.factorize(sample.labels)[0].astype(np.int16)
    scaled = (sample.filled[:, numbers] - centre[numbers]) / units[numbers]
    scaled = scaled.clip(-_FARTHEST_DEVIATIONS, _FARTHEST_DEVIATIONS).astype(np.float32)
    levels = _few_levels(sample.filled[:, categories])
    # The columns of a rigid feature share the weight of its first.
    firsts = np.where(schema.rigid, schema.starts[schema.origins], np.arange(len(used)))
    ties = pd.factorize(firsts[columns])[0]
    told = information(np.hstack([quantile_bins(scaled, int(labels.max()) + 1), levels]), labels)
    told = pd.Series(told).groupby(ties).transform("max").to_numpy()
    examples = Examples(
        *_points(scaled, levels), labels, columns, ties, (told / told.max()) ** 0.25
    )
    return examples, centre, units


def _factors(weights: np.ndarray, columns: np.ndarray, units: np.ndarray) -> np.ndarray:
    factors = np.zeros(len(units))
    factors[columns] = np.exp2(np.rint(np.log2(weights) * _STEPS) / _STEPS)
    return factors / units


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


def _points(scaled: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Spread the categories over coordinates at which a mismatch measures 1. Give their origins."""
    blocks = [(column[:, None] == np.arange(column.max() + 1)) * 0.5**0.5 for column in levels.T]
    widths = [1] * scaled.shape[1] + [block.shape[1] for block in blocks]
    points = np.ascontiguousarray(np.hstack([scaled, *blocks], dtype=np.float32))
    return points, np.repeat(np.arange(len(widths)), widths)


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
