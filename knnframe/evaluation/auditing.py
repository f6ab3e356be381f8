"""Find the rows whose label their neighbours contradict. Nothing is ever relabelled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier import Model, folds
from knnframe.classifier.answers import Progress, answer
from knnframe.classifier.choosing import choose
from knnframe.classifier.fitted import Fitted
from knnframe.errors import option
from knnframe.evaluation.batch import Batch
from knnframe.features import SCALES, Queries, Training, learn_scaling
from knnframe.settings import Settings

#: A row is suspect when its own label gets no more than this share of its neighbours' vote...
MOST_AGREEMENT = 0.2
#: ...and one other class gets more than this share.
LEAST_SUPPORT = 0.5

_LEAST_VOTERS = 10


@dataclass(frozen=True, eq=False)
class Audit:
    """Every labelled row, judged by all the others."""

    training: Training
    settings: Settings
    progress: Progress | None = None

    @property
    def in_force(self) -> Settings:
        """The settings without those that cut a prediction, as an audit reads the votes itself."""
        return replace(self.settings, min_vote_share=None, positive=None, threshold=None)

    def notices(self) -> list[str]:
        """Which of the user's settings have no effect."""
        used = self.in_force.changed()
        return [
            f"{option(name, value)} has no effect on an audit, which reads the votes themselves."
            for name, value in self.settings.changed().items()
            if name not in used
        ]

    @cached_property
    def model(self) -> Model:
        return Model(self._fitted)

    @cached_property
    def suspects(self) -> pd.DataFrame:
        rows, classes = self._ranked, self.training.schema.classes
        index = self.training.frame.index[self.training.positions[rows]]
        table = pd.DataFrame(
            {
                "actual": classes.series(self.training.labels[rows]),
                "suggested": classes.series(self.batch.votes.winner[rows]),
                "agreement": self.batch.votes.own_share[rows],
            }
        )
        return table.set_axis(index)

    @property
    def ids(self) -> pd.Index:
        """What the rows of `suspects` are called."""
        return self.training.ids[self.training.positions[self._ranked]]

    @cached_property
    def neighbors(self) -> pd.DataFrame:
        """The suspects' neighbours, k each, in the order of `suspects`."""
        training, k = self.training, self._fitted.choice.k
        positions = training.positions[self._ranked]
        table = self.batch.neighbors_of(np.sort(positions))
        order = positions.argsort().argsort()[:, None] * k + np.arange(k)
        return table.take(order.ravel()).reset_index(drop=True)

    @cached_property
    def witnesses(self) -> list[list[Any]]:
        """For each suspect, the ids of the listed neighbours that have the suggested label."""
        shape = (len(self._ranked), self._fitted.choice.k)
        ids = self.neighbors["neighbor_id"].to_numpy(object).reshape(shape)
        labels = self.training.schema.classes.codes(self.neighbors["neighbor_label"]).reshape(shape)
        backing = labels == self.batch.votes.winner[self._ranked, None]
        return [row[backs].tolist() for row, backs in zip(ids, backing, strict=True)]

    @cached_property
    def _fitted(self) -> Fitted:
        # Equal votes keep the witnesses few, and each worth reading.
        weights = self.settings.weights or "uniform"
        training, settings = self.training, replace(self.in_force, weights=weights)
        choice = choose(training, settings, len(training) - 1)
        if settings.k == "auto":
            # The best k for predicting may be 1, but one voter is no ground for doubt.
            typical_class = int(np.median(training.class_sizes))
            k = max(choice.k, min(_LEAST_VOTERS, typical_class - 1))
            choice = replace(choice, k=k, evidence=choice.evidence if k == choice.k else None)
        return Fitted(training, settings, choice)

    @cached_property
    def batch(self) -> Batch:
        """The answers for all the rows, each without its own vote."""
        parts = [
            answer(fitted, queries, keep_neighbors=True, progress=self.progress)
            for fitted, queries in self._judges()
        ]
        return Batch(parts, None, with_rows=not self.training.ids.is_unique)

    def _judges(self) -> Iterator[tuple[Fitted, Queries]]:
        """The rows, with a classifier whose scale did not learn from them.

        A scale that has seen a wrong label moves its row among that class, where none doubts it.
        """
        training, fitted, choice = self.training, self._fitted, self._fitted.choice
        everyone = Queries.leaving_out(training)
        if not SCALES[choice.scaling.name].reads_labels:
            yield fitted, everyone
            return
        for learned, held in folds.halves(training):
            others = training.take(np.flatnonzero(learned))
            scaling = learn_scaling(choice.scaling.name, others, self.settings.feature_weights)
            judge = replace(fitted, choice=replace(choice, scaling=scaling))
            yield judge, everyone.take(np.flatnonzero(held))

    @cached_property
    def _ranked(self) -> np.ndarray:
        votes, training = self.batch.votes, self.training
        # A class of fewer than k rows is measured by the votes that it could have had.
        possible = np.minimum((training.class_sizes - 1) / self._fitted.choice.k, 1)
        rows = np.flatnonzero(
            (votes.own_share <= MOST_AGREEMENT * possible[training.labels] + 1e-9)
            & (votes.share > LEAST_SUPPORT + 1e-9)
            & ~Queries.from_training(training).is_empty
        )
        own, support = votes.own_share[rows].round(9), votes.share[rows].round(9)
        return rows[np.lexsort((training.keys[rows], -support, own))]
