"""A fitted classifier on arrays: the training rows, how to find the nearest, and how they vote."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from knnframe.classifier.choosing import Choice, choose
from knnframe.classifier.finder import Finder
from knnframe.classifier.novelty import Novelty
from knnframe.classifier.vote import VoteRule
from knnframe.features import Geometry, Queries, Training
from knnframe.settings import Settings


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that `Model` knows is in these three fields. Evaluation makes one for each fold."""

    training: Training
    settings: Settings
    choice: Choice

    @classmethod
    def of(cls, training: Training, settings: Settings) -> Self:
        """Make every automatic choice from these rows."""
        return cls(training, settings, choose(training, settings, len(training)))

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.training.schema, self.choice.scaling, self.choice.metric)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.training, self.geometry, self.training.labels, self.settings.threads)

    @cached_property
    def rule(self) -> VoteRule:
        return VoteRule.of(self.training, self.settings, self.choice.weights, self.choice.kernel)

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty(self.training, self.settings)

    def own_classes(self, queries: Queries) -> np.ndarray | None:
        """In leave-one-out, the class of the row that each query is."""
        return None if queries.leave_out is None else self.training.labels[queries.leave_out]
