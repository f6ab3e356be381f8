"""The answers of a run whose search takes place on the cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from knnframe.classifier import answers
from knnframe.classifier.answers import Answers, Progress
from knnframe.classifier.explaining import Explanation, explain
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.vote import Votes
from knnframe.dask import searching
from knnframe.dask.tasks import compute, later
from knnframe.dask.training import Partitioned
from knnframe.features import Queries
from knnframe.search import Neighborhoods, stack


@dataclass(frozen=True, eq=False)
class ShardedAnswers(Answers):
    """Of the training rows, `fitted` has only the voters. `source` can reach the others."""

    source: Fitted

    def classifier(self) -> Fitted:
        return self.source

    def explanation(self, rows: np.ndarray) -> Explanation:
        queries = self.queries.take(rows)
        sent = searching.bare(queries, slice(None))
        return explain(searching.explaining_rows(self.source, sent).compute(), queries)

    def _find_copies(self) -> np.ndarray:
        return self.source.training.has_copy_of(self.queries.values)


def answer(
    fitted: Fitted, queries: Queries, *, progress: Progress | None = None, **options: Any
) -> Answers:
    """`classifier.answers.answer`, with the queries shared out among the workers."""
    is_sharded = isinstance(fitted.training, Partitioned)
    if queries.leave_out is not None and len(queries) == 1:
        # One row is answered sooner than the training rows are sent.
        return answers.answer(fitted, queries, progress=progress, **options)
    sent = [searching.bare(queries, cut) for cut in searching.blocks(len(queries), fitted.choice.k)]
    if is_sharded:
        found = later(stack, [searching.nearest(fitted, block) for block in sent])
        local, kept = searching.voters(fitted, found, ()).compute()
        with_shares = options.get("with_shares", False)
        votes = local.rule.decide(kept, local.training.labels, with_shares=with_shares)
        result: Answers = ShardedAnswers(local, queries, votes, kept, fitted)
    else:
        model = searching.on_workers(fitted).model
        parts = compute([later(_answer, model, block, **options) for block in sent])
        by_block, kept = zip(*parts, strict=True)
        votes = Votes(*map(np.concatenate, zip(*by_block, strict=True)))
        result = Answers(fitted, queries, votes, stack(kept) if all(kept) else None)
    if progress:
        progress(len(queries))
    return result


def _answer(fitted: Fitted, queries: Queries, **options: Any) -> tuple[Votes, Neighborhoods | None]:
    answered = answers.answer(fitted, queries, **options)
    return answered.votes, answered.kept
