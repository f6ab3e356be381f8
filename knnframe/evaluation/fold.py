"""What is kept of a fold once it is answered. Its own rows would multiply the memory."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from knnframe.classifier.answers import Answers
from knnframe.classifier.explaining import Explanation
from knnframe.classifier.finder import renumbered
from knnframe.classifier.neighbor_list import NeighborList, list_neighbors
from knnframe.classifier.vote import VoteRule
from knnframe.features import Training


@dataclass(frozen=True, eq=False)
class FoldAnswers(Answers):
    """Answers for the rows `block` by all the others. `fitted` and `kept` count all the rows."""

    block: np.ndarray
    rule: VoteRule

    @classmethod
    def of(cls, answers: Answers, whole: Training, block: np.ndarray) -> Self:
        fitted = replace(answers.fitted, training=whole)
        kept = answers.kept and renumbered(answers.kept, whole.others(block).take)
        return cls(fitted, answers.queries, answers.votes, kept, block, answers.fitted.rule)

    def neighbors(self, rows: np.ndarray) -> NeighborList:
        if self.kept is None:
            return self._searcher.neighbors(rows)
        whole = self.fitted.training
        listed = list_neighbors(self.kept.take(rows), whole.labels, self.rule)
        return listed.in_frames(self.queries.take(rows), whole)

    def explanation(self, rows: np.ndarray) -> Explanation:
        kept = self.kept and renumbered(self.kept.take(rows), self._among_voters)
        some = replace(self._original(), queries=self.queries.take(rows), kept=kept)
        return some.explanation(np.arange(len(rows)))

    def _find_copies(self) -> np.ndarray:
        return self.fitted.training.has_copy_outside(self.block)

    def _among_voters(self, rows: np.ndarray) -> np.ndarray:
        return rows - self.block.searchsorted(rows)

    def _original(self) -> Answers:
        whole = self.fitted.training
        fitted = replace(self.fitted, training=whole.take(whole.others(self.block)))
        return Answers(fitted, self.queries, self.votes, None)

    @cached_property
    def _searcher(self) -> Answers:
        return self._original()
