"""The numbers behind the figures and the worked cases. Each comes from a sample of bounded size."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knnframe.classifier import Model
from knnframe.classifier.answers import answer
from knnframe.classifier.explaining import explain
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.trials import Trials
from knnframe.evaluation.batch import Batch
from knnframe.features import Queries, Training
from knnframe.features.fingerprints import fingerprints
from knnframe.features.levels import MISSING
from knnframe.search import widest_directions

_MOST_VOTERS = 20_000
_MOST_VOTER_CELLS = 1 << 20
_MOST_QUERIES = 2000
_MOST_K = 200
_MOST_POINTS = 1500
_MOST_MARKS = 100
_MOST_LEVELS = 12
_MOST_AXES = 256
_GRID = 120


class Curve(NamedTuple):
    """Error rates, by k, of `n_queries` rows among `n_voters`."""

    error_rate: pd.Series
    method: str
    n_queries: int
    n_voters: int
    is_sample: bool


class Regions(NamedTuple):
    """The winning class on a grid."""

    winner: np.ndarray  # (rows, columns), the lowest row first
    extent: tuple[float, float, float, float]  # left, right, bottom, top
    n_voters: int


class Map(NamedTuple):
    """Rows as points, (n, 2)."""

    points: np.ndarray
    labels: np.ndarray  # the points' class codes
    mistakes: np.ndarray
    unlabelled: np.ndarray
    axes: tuple[str, str]
    kept_variance: float | None  # None where the axes are the user's own columns
    regions: Regions | None
    totals: tuple[int, ...]  # how many labelled rows, mistakes and rows without a label there are


class Marks:
    """Keeps a few of a run's mistakes and of its rows without a label, chosen by their content."""

    def __init__(self) -> None:
        self.counts = [0, 0]
        self.values: list[np.ndarray] = []  # (n, encoded columns) for each of the two kinds

    def record(self, batch: Batch) -> None:
        training = batch.parts[0].fitted.training
        codes = None if batch.labels is None else training.schema.classes.codes(batch.labels)
        self.values = self.values or [training.values[:0]] * 2
        for part in batch.parts:
            queries = part.queries
            actual = np.full(len(queries), MISSING) if codes is None else codes[queries.positions]
            wrong = (actual != MISSING) & ((actual < 0) | (actual != part.predicted))
            for kind, is_marked in enumerate((wrong, actual == MISSING)):
                more = queries.values[is_marked & ~queries.is_empty]
                values = np.vstack([self.values[kind], more])
                self.values[kind] = values[_marked(fingerprints(values, training.column_order))]
                self.counts[kind] += len(more)


def _marked(keys: np.ndarray) -> np.ndarray:
    """Every point gets a mark before any gets a second, which would hide behind the first."""
    copy_number = pd.Series(keys).groupby(keys, sort=False).cumcount()
    return np.lexsort((keys, copy_number))[:_MOST_MARKS]


def values_of(
    training: Training, neighbors: pd.DataFrame, names: list[Hashable], role: str = "neighbor"
) -> list[list[Any]] | None:
    """The own cells of the rows in a neighbour table; None if the rows are held elsewhere."""
    if len(training.frame) < len(training):
        return None
    if f"{role}_row" in neighbors:
        rows = neighbors[f"{role}_row"].to_numpy()
    else:
        rows = training.ids.get_indexer(neighbors[f"{role}_id"].tolist())
    schema, frame = training.schema, training.frame.iloc[rows]
    columns = (schema.written(frame, schema.names.index(name)).tolist() for name in names)
    return [list(row) for row in zip(*columns, strict=True)]


def telling_columns(model: Model, most: int) -> list[Hashable]:
    """All the features if there are at most `most`, else the ones with the most evidence."""
    if len(model.features) <= most:
        return model.features
    fitted, sample = model._fitted, _voters(model._fitted.training, _MOST_POINTS)
    choice = replace(fitted.choice, k=min(fitted.choice.k, 25, len(sample) - 1))
    small, rows = (
        Fitted(sample, replace(fitted.settings, ties="fair"), choice),
        sample.sample(_MOST_K),
    )
    evidence = explain(small, Queries.leaving_out(sample).take(rows)).evidence
    return [model.features[at] for at in np.argsort(-evidence.mean(axis=0), kind="stable")[:most]]


def error_by_k(fitted: Fitted) -> Curve:
    """Score many values of k from one search, under the model's other settings."""
    voters, choice = _voters(fitted.training, _MOST_VOTERS), fitted.choice
    trials = Trials(voters, fitted.settings, _MOST_QUERIES)
    largest = min(max(25, 2 * choice.k), _MOST_K, trials.n_voters)
    ks = sorted(
        {*np.geomspace(1, largest, 40).round().astype(int).tolist(), min(choice.k, largest)}
    )
    wrong = trials.score(choice.scaling.name, choice.metric, choice.weights, ks).wrong
    rates, n_queries = pd.Series(wrong.mean(axis=1), pd.Index(ks, name="k")), wrong.shape[1]
    return Curve(rates, trials.method, n_queries, len(voters), n_queries < len(fitted.training))


def map_of(fitted: Fitted, marks: Marks) -> Map:
    """Lay a sample of the labelled rows, and the marks, on a plane."""
    training, schema = fitted.training, fitted.training.schema
    sample = training.take(training.sample(_MOST_POINTS))
    groups = [training.fill(values) for values in (sample.values, *marks.values)]
    if len(schema.columns) == 2 and all(each.is_plain for each in schema.columns):
        axes, kept = (str(schema.names[0]), str(schema.names[1])), None
        regions = _regions(fitted, np.vstack(groups))
    else:
        axes, regions = ("first principal component", "second principal component"), None
        plane, kept = _principal_plane(_spread_out(fitted, np.vstack(groups)), len(sample))
        groups = np.split(plane, np.cumsum([len(group) for group in groups[:-1]]))
    totals = (len(training), *marks.counts)
    return Map(groups[0], sample.labels, groups[1], groups[2], axes, kept, regions, totals)


def _voters(training: Training, most: int) -> Training:
    most = min(most, max(_MOST_K + 1, _MOST_VOTER_CELLS // len(training.schema.origins)))
    return training.take(np.sort(training.sample(most)))


def _regions(fitted: Fitted, points: np.ndarray) -> Regions:
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.where(high > low, high - low, np.maximum(1, np.abs(low))) * 0.06
    low, high = low - margin, high + margin
    steps = low + (np.arange(_GRID)[:, None] + 0.5) / _GRID * (high - low)
    grid = np.stack(np.meshgrid(*steps.T), axis=-1).reshape(-1, 2)
    # A large k is cut in step with the sample, which keeps the reach of the vote.
    training, k = fitted.training, fitted.choice.k
    voters = _voters(training, min(_MOST_VOTERS, len(training) * _MOST_K // k))
    small = Fitted(voters, fitted.settings, replace(fitted.choice, k=min(k, _MOST_K, len(voters))))
    positions = np.arange(len(grid))
    queries = Queries(pd.DataFrame(index=positions), positions, grid, True, None)
    winner = answer(small, queries).votes.winner.reshape(_GRID, _GRID)
    return Regions(winner, (low[0], high[0], low[1], high[1]), len(voters))


def _spread_out(fitted: Fitted, filled: np.ndarray) -> np.ndarray:
    """Coordinates whose plain distances resemble the model's: scaled, with categories one-hot."""
    placed, distance = fitted.geometry.coordinates(filled), fitted.geometry.distance
    if distance.definition.is_angular:
        return distance.directions(placed)
    columns = [(placed * distance.factors)[:, ~distance.categorical]]
    for at in np.flatnonzero(distance.categorical):
        levels, sizes = np.unique(placed[:, at], return_counts=True)
        commonest = levels[np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]]
        columns.append((placed[:, [at]] == commonest) * distance.factors[at] / np.sqrt(2))
    return np.hstack(columns)


def _principal_plane(spread: np.ndarray, n_learned_from: int) -> tuple[np.ndarray, float]:
    """Project on the first rows' two widest directions; also give the variance that they keep."""
    centred = np.pad(spread - spread[:n_learned_from].mean(axis=0), ((0, 0), (0, 1)))
    centred /= (unit := np.abs(centred[:n_learned_from]).max() or 1.0)
    rows = centred[:n_learned_from]
    total = np.square(rows).sum()
    if centred.shape[1] > _MOST_AXES:
        centred = centred @ widest_directions(rows, 32)
        rows = centred[:n_learned_from]
    variances, directions = np.linalg.eigh(rows.T @ rows)
    plane = centred @ directions[:, :-3:-1]
    # A direction's sign is arbitrary, so the farthest row goes to the right and to the top.
    plane *= np.copysign(unit, plane[np.abs(plane[:n_learned_from]).argmax(axis=0), [0, 1]])
    return plane, float(min(1, variances[-2:].sum() / total)) if total else 1.0
