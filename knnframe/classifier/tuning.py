"""Compare settings side by side."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier.choosing import (
    SEARCHED,
    candidates,
    default_weights,
    require_voters,
    resolve_k,
)
from knnframe.classifier.contest import automatic_ks
from knnframe.classifier.decision import costs_of, mistake_costs
from knnframe.classifier.trials import TrialFold, Trials
from knnframe.errors import notify
from knnframe.features import Oddities, Schema, Training, read_queries
from knnframe.search import TIE
from knnframe.settings import COLUMN_LISTS, Settings, refused

_MOST_SCORED = 50_000


@dataclass(frozen=True, eq=False)
class Tuning:
    """A comparison on one table's rows, still to be made."""

    training: Training
    settings: Mapping[str, Any]

    @staticmethod
    def fixed(settings: Mapping[str, Any]) -> Settings:
        """The settings that are not compared."""
        return Settings.of({name: settings[name] for name in settings.keys() - {"k", *SEARCHED}})

    def compare(self) -> pd.DataFrame:
        return compare_settings(lambda _: self.training, self.settings)


def compare_settings(
    read: Callable[[Settings], Training],
    settings: Mapping[str, Any],
    read_test: Callable[[Schema], pd.DataFrame] | None = None,
) -> pd.DataFrame:
    """Score each combination of settings, of which any may be a list, on the rows of `read`.

    `read_test` gives, for a schema, other rows to score instead. Where the settings make some
    mistakes dearer, `weighted_error_rate` is the last column, and ranks the rows.
    """
    lists = {name: _values(name, value) for name, value in settings.items()}
    asked = {name: _checked(name, lists.pop(name, [None])) for name in ("k", *SEARCHED)}
    varied = [name for name, values in lists.items() if len(values) > 1]
    rows = []
    for values in product(*lists.values()):
        others = dict(zip(lists, values, strict=True))
        checked = Settings.of(others)
        trials = Trials(read(checked), checked, _MOST_SCORED)
        test = read_test and _encoded(read_test(trials.training.schema), trials)
        shown = [others[name] for name in varied]
        # All rows are judged by one measure, so a setting that varies has no say in it.
        common = Settings.of({name: others[name] for name in others.keys() - varied})
        costs = mistake_costs(trials.training, common)
        for row, rates, rank in _compared(trials, asked, test, costs):
            rows.append((rank, [*row, *shown, *rates]))
    rows.sort(key=lambda each: each[0])
    scores = ["error_rate"] if costs is None else ["error_rate", "weighted_error_rate"]
    return pd.DataFrame([row for _, row in rows], columns=["k", *SEARCHED, *varied, *scores])


def _encoded(test: pd.DataFrame, trials: Trials) -> TrialFold:
    training, schema, oddities = trials.training, trials.training.schema, Oddities()
    queries = read_queries(test, training, oddities, trials.settings.threads)
    notify(*oddities.notices())
    labels = schema.classes.codes(schema.column(test, schema.label).cells)
    return TrialFold(np.arange(len(test)), queries, labels, training, training)


def _values(name: str, given: Any) -> list[Any]:
    """The values to try. A list of columns is one value; a list of such lists is several."""
    is_list = pd.api.types.is_list_like(given) and not hasattr(given, "items")
    values = list(given) if is_list or (name == "k" and isinstance(given, pd.Series)) else [given]
    if name in COLUMN_LISTS and is_list and not any(isinstance(each, list) for each in values):
        return [values]
    if not values:
        raise refused(name, values, "at least one value")
    return values


def _checked(name: str, values: list[Any]) -> list[Any]:
    return [getattr(Settings.of({name: value}), name) for value in values]


def _compared(
    trials: Trials,
    asked: Mapping[str, list[Any]],
    test: TrialFold | None,
    costs: np.ndarray | None,
) -> Iterator[tuple[list[Any], list[float], tuple[float, float]]]:
    """Each combination with its error rates and its rank. Equals go by their Brier score."""
    training, least_share = trials.training, trials.settings.min_vote_share or 0
    if None in asked["weights"]:
        defaults = [
            each for k in asked["k"] for each in default_weights(k, training, trials.settings)
        ]
        asked = {**asked, "weights": [*filter(None, asked["weights"]), *defaults]}
    options = [
        dict.fromkeys(each for value in asked[name] for each in candidates(name, value, training))
        for name in SEARCHED
    ]
    is_empty = np.isnan(test.queries.values if test else training.values[trials.scored]).all(axis=1)
    worth = _worth(test.labels if test else training.labels[trials.scored], costs)
    for scale, metric, weights in product(*options):
        ks = list(
            dict.fromkeys(k for given in asked["k"] for k in _ks(given, trials, weights, test))
        )
        wrong, brier, share, *_ = trials.score(scale, metric, weights, ks, test)
        wrong = wrong | is_empty | (share < least_share * (1 - TIE))
        for k, errors, squared_errors in zip(ks, wrong, brier, strict=True):
            rates = [errors.mean()] if costs is None else [errors.mean(), errors @ worth]
            rank = rates[-1].round(12), (squared_errors @ worth).round(9)
            yield [k, scale, metric, weights], rates, rank


def _worth(labels: np.ndarray, costs: np.ndarray | None) -> np.ndarray:
    """Each row's share of the score."""
    worth = np.ones(len(labels)) if costs is None else costs_of(labels, costs)
    return worth / (worth.sum() or 1.0)


def _ks(given: int | str, trials: Trials, weights: str, test: TrialFold | None) -> list[int]:
    if given == "auto":
        return automatic_ks(trials.n_voters, weights)
    k = resolve_k(given, len(trials.training))
    if test is None:
        require_voters(k, trials.n_voters, trials.method)
    return [k]
