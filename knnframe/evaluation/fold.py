"""What is kept of a fold once it is answered. Its own rows would multiply the memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from knnframe.classifier.explaining import Explanation, explain
from knnframe.classifier.fitted import Answers, Asked, Fitted
from knnframe.classifier.vote import Rule
from knnframe.features import Queries, Training
from knnframe.search import Index, Neighborhoods


@dataclass(frozen=True, eq=False)
class Fold(Fitted):
    """Stands for a classifier of all the `training` rows but `block`, and numbers them as all."""

    block: np.ndarray
    own_rule: Rule

    @property
    def rule(self) -> Rule:
        return self.own_rule

    @property
    def voters(self) -> np.ndarray:
        return self.training.others(self.block)

    def refitted(self) -> Fitted:
        """The classifier itself."""
        return Fitted(self.training.take(self.voters), self.settings, self.choice)

    @cached_property
    def _searcher(self) -> tuple[Fitted, np.ndarray]:
        return self.refitted(), self.voters

    def search(self, asked: Asked, index: Index | None = None) -> Neighborhoods:
        fitted, voters = self._searcher
        return _renumbered(fitted.search(asked), voters.take)

    def filled(self, queries: Queries) -> np.ndarray:
        is_complete = queries.is_complete or not queries.n_missing.any()
        return queries.values if is_complete else self.refitted().filled(queries)

    def has_copy(self, asked: Asked) -> np.ndarray:
        return self.training.has_copy_outside(self.block)


def as_fold(answers: Answers, whole: Training, block: np.ndarray) -> Answers:
    """Let go of the training rows of a classifier that answered `block`."""
    fitted = answers.fitted
    fold = Fold(whole, fitted.settings, fitted.choice, block, fitted.rule)
    kept = answers.kept and _renumbered(answers.kept, fold.voters.take)
    return replace(answers, fitted=fold, kept=kept)


def _renumbered(hoods: Neighborhoods, number: Callable[[np.ndarray], np.ndarray]) -> Neighborhoods:
    return hoods._replace(rows=number(hoods.rows), extra_row=number(hoods.extra_row))


@explain.register
def _explain_fold(fold: Fold, asked: Asked, found: Neighborhoods | None = None) -> Explanation:
    own = found and _renumbered(found, lambda rows: rows - fold.block.searchsorted(rows))
    return explain(fold.refitted(), asked, own)
