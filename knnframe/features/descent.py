"""Adjust column weights, and a linear map, until rows find their own class among their neighbours.

This is neighbourhood components analysis (Goldberger, Roweis, Hinton and Salakhutdinov, 2004) on
small batches. A row picks a neighbour with odds exp(-distance squared), and the goal is the log of
its chance to pick its own class. A pull back to the start keeps few rows from teaching too much.
"""

from dataclasses import dataclass

import numpy as np

from knnframe.threads import heed_interrupt

_STEPS, _ANCHORS, _REFERENCES = 30, 128, 1024
_WEIGHT_RATE, _MAP_RATE, _SHARPNESS_RATE = 0.24, 0.04, 0.1
#: The pull back to the start, in rows' worth of evidence.
_PULL = 3.0
#: Added to a row's chance, so that a hopeless row, such as a mislabelled one, teaches nothing.
_HOPELESS = 0.02
_LEAST_LOG_ODDS = -25.0


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled points. The numbers come first; a category is a coordinate for each value."""

    points: np.ndarray  # (n, coordinates) float32
    origins: np.ndarray  # (coordinates,) the column that each belongs to
    labels: np.ndarray  # (n,)
    columns: np.ndarray  # (columns,) where each stands among the encoded ones
    ties: np.ndarray  # (columns,) equal for those that share one weight
    weights: np.ndarray  # (columns,) to start from


class _Adam:
    """Adam, with a floor under its divisor so that entries with little gradient move little."""

    def __init__(self, start: np.ndarray, rate: float, pull: float) -> None:
        self.value = self._start = start.astype(np.float32)
        self._rate, self._pull = rate, pull
        self._mean = self._square = np.zeros_like(self.value)

    def step(self, gradient: np.ndarray, at: int) -> None:
        gradient = gradient.astype(np.float32) - self._pull * (self.value - self._start)
        self._mean = 0.7 * self._mean + 0.3 * gradient
        self._square = 0.9 * self._square + 0.1 * gradient * gradient
        size = np.sqrt(self._square / (1 - 0.9 ** (at + 1)))
        rate = self._rate * min(1, 2 * (1 - at / _STEPS)) / (1 - 0.7 ** (at + 1))
        self.value = self.value + rate * self._mean / (size + size.mean() + 1e-12)


def improve(examples: Examples, mixing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Improve the columns' weights, and the map of the weighted numbers, which may be 0 × 0."""
    points, origins, labels = examples.points, examples.origins, examples.labels
    if not labels.any():
        return examples.weights, mixing
    n, width = len(points), len(mixing)
    logs = _Adam(np.log(examples.weights), _WEIGHT_RATE, _PULL / n)
    map_rate = _MAP_RATE * min(1, 4 / max(width, 1) ** 0.5)
    matrix = _Adam(mixing, map_rate, _PULL * width / n)
    first = _mapped(points[:_REFERENCES] * np.exp(logs.value)[origins], matrix.value)
    sharpness = _Adam(np.array([_first_sharpness(first)]), _SHARPNESS_RATE, 0)
    for step in range(_STEPS):
        heed_interrupt()
        batch = (step * _ANCHORS + np.arange(min(n, _REFERENCES))) % n
        weighted = points.take(batch, axis=0)
        weighted *= np.exp(logs.value + sharpness.value)[origins]
        gradient = _gradient(_mapped(weighted, matrix.value), labels[batch])
        by_weight = np.einsum("ij,ij->j", _mapped(gradient, matrix.value.T), weighted)
        if width:
            matrix.step(weighted[:, :width].T @ gradient[:, :width], step)
        logs.step(np.bincount(examples.ties[origins], by_weight)[examples.ties], step)
        sharpness.step(by_weight.sum(keepdims=True), step)
    return np.exp(logs.value, dtype=float), matrix.value.astype(float)


def _mapped(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    width = len(matrix)
    if width == points.shape[1]:
        return points @ matrix
    return np.hstack([points[:, :width] @ matrix, points[:, width:]]) if width else points


def _log_odds(points: np.ndarray) -> np.ndarray:
    """Each anchor's log odds of picking each point, up to a constant: 0 for the nearest."""
    odds = (2 * points[:_ANCHORS]) @ points.T
    odds -= np.einsum("ij,ij->i", points, points)
    np.fill_diagonal(odds, -np.inf)
    odds -= odds.max(axis=1, keepdims=True)
    return odds


def _first_sharpness(points: np.ndarray) -> float:
    """The log of the stretch that makes a typical fifth neighbour e² less likely than the first."""
    gaps = np.sort(-_log_odds(points), axis=1)[:, :-1]
    for rank in (4, 32, gaps.shape[1]):
        # Among many copies the fifth neighbour is no farther than the first.
        gap = np.median(gaps[:, min(rank, gaps.shape[1] - 1)])
        if gap > 1e-4:
            return 0.5 * float(np.log(2 / gap))
    return 0.0


def _gradient(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The direction in which to move each point to raise the anchors' chances."""
    odds = _log_odds(points)
    np.exp(np.maximum(odds, _LEAST_LOG_ODDS, out=odds), out=odds)
    pulls = (labels[:_ANCHORS, None] == labels).astype(np.float32)
    total = odds @ np.ones(len(points), np.float32)
    chance = np.einsum("ij,ij->i", odds, pulls) / total
    pulls -= chance[:, None]
    pulls *= odds
    shares = (2 / len(odds) / (total * (chance + _HOPELESS)))[:, None]
    gradient = pulls.T @ (points[:_ANCHORS] * shares) - (pulls.T @ shares) * points
    gradient[:_ANCHORS] += (pulls @ points) * shares
    return gradient
