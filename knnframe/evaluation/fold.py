"""What is kept of a fold once it is answered. Its own rows would multiply the memory."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from knnframe.classifier.answers import Answers
from knnframe.classifier.explaining import Explanation, explain
from knnframe.classifier.finder import renumbered
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.vote import VoteRule
from knnframe.features import Training
from knnframe.search import Neighborhoods


@dataclass(frozen=True, eq=False)
class FoldAnswers(Answers):
    """Answers for the rows `held` by all but `absent`. `fitted` and `kept` count all the rows."""

    held: np.ndarray
    absent: np.ndarray
    own_rule: VoteRule

    @classmethod
    def of(cls, answers: Answers, whole: Training, held: np.ndarray, absent: np.ndarray) -> Self:
        fitted = replace(answers.fitted, training=whole)
        kept = answers.kept and renumbered(answers.kept, whole.others(absent).take)
        return cls(fitted, answers.queries, answers.votes, kept, held, absent, answers.rule)

    @property
    def rule(self) -> VoteRule:
        return self.own_rule

    def classifier(self) -> Fitted:
        whole = self.fitted.training
        return replace(self.fitted, training=whole.take(whole.others(self.absent)))

    def explanation(self, rows: np.ndarray) -> Explanation:
        kept = self.kept and renumbered(self.kept.take(rows), self._among_voters)
        return explain(self.classifier(), self.queries.take(rows), kept)

    def _search_again(self, rows: np.ndarray) -> Neighborhoods:
        fitted, voters = self._searcher
        return renumbered(
            fitted.finder.search(self.queries.take(rows), fitted.choice.k), voters.take
        )

    def _find_copies(self) -> np.ndarray:
        is_copy = self.fitted.training.has_copy_outside(self.absent)
        return is_copy[self.absent.searchsorted(self.held)]

    def _among_voters(self, rows: np.ndarray) -> np.ndarray:
        return rows - self.absent.searchsorted(rows)

    @cached_property
    def _searcher(self) -> tuple[Fitted, np.ndarray]:
        return self.classifier(), self.fitted.training.others(self.absent)
