"""Each of the model's methods, from encoded queries to a table."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from knnframe.classifier import tables
from knnframe.classifier.answers import Answers, answer
from knnframe.classifier.batches import QueryBatch, announced_batches, announced_queries
from knnframe.classifier.explaining import explain
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.neighbor_list import list_neighbors
from knnframe.features import Queries, Training
from knnframe.limits import require_memory
from knnframe.search import Neighborhoods


@dataclass(frozen=True)
class Call:
    """A method of the model with its options, so that a cluster can apply it to each partition."""

    method: str
    columns: Sequence[Hashable] = ()
    all_ties: bool = False
    with_probabilities: bool = False
    with_novelty: bool = False
    with_rows: bool = False  # whether the table needs positions to tell rows apart

    @classmethod
    def neighbors(cls, training: Training, columns: Any, all_ties: bool) -> Self:
        """The call for a neighbour table with these columns of the training rows."""
        wanted = columns if pd.api.types.is_list_like(columns) else [columns]
        names = dict.fromkeys(training.carried_column(each) for each in wanted if each is not None)
        return cls("neighbors", list(names), all_ties)

    @property
    def keeps_index(self) -> bool:
        """Whether the table has a row for each query."""
        return self.method not in ("neighbors", "explain")

    def for_ids(self, training: Training, queries_are_unique: bool) -> Self:
        """The same call, with positions if ids repeat."""
        rows_are_unique = self.method != "neighbors" or training.ids_are_unique
        needs_rows = not (self.keeps_index or (queries_are_unique and rows_are_unique))
        return replace(self, with_rows=True) if needs_rows else self

    def for_queries(self, training: Training, queries: Queries) -> Self:
        return self if self.keeps_index else self.for_ids(training, queries.ids.is_unique)

    def on(self, fitted: Fitted, data: Any) -> Any:
        """The result for queries in any accepted form; for an iterator of tables, one for each."""
        if isinstance(data, Iterator):
            return (self.on_batch(fitted, batch) for batch in announced_batches(data, fitted))
        queries = announced_queries(data, fitted)
        return self.for_queries(fitted.training, queries).table(fitted, queries)

    def on_own_rows(self, fitted: Fitted) -> Any:
        """The result for each training row, among the others."""
        return self.on_batch(fitted, QueryBatch.of_own_rows(fitted.training))

    def on_batch(self, fitted: Fitted, batch: QueryBatch) -> Any:
        call = self.for_ids(fitted.training, not batch.ids_may_repeat)
        return call.table(fitted, batch.queries, first_row=batch.first_row)

    def table(
        self,
        fitted: Fitted,
        queries: Queries,
        found: Neighborhoods | None = None,
        first_row: int = 0,
    ) -> Any:
        """The result. Neighbours that were `found` elsewhere take the place of a search."""
        if self.method == "neighbors":
            return self._neighbors(fitted, queries, found, first_row)
        if self.method == "explain":
            return self._explain(fitted, queries, first_row)
        if self.method == "novelty":
            return pd.Series(fitted.novelty.of(queries), queries.index, name="novelty")
        with_shares = self.method == "probabilities" or self.with_probabilities
        if found is None:
            answers = answer(fitted, queries, with_shares=with_shares)
        else:
            votes = fitted.rule.decide(found, fitted.training.labels, with_shares=with_shares)
            answers = Answers(fitted, queries, votes, found)
        table = tables.BY_QUERY[self.method](answers)
        if self.with_probabilities:
            shares = tables.probability_table(answers)
            table = pd.concat([table, shares.rename(columns="p_{}".format)], axis="columns")
        return table.assign(novelty=fitted.novelty.of(queries)) if self.with_novelty else table

    def _neighbors(
        self, fitted: Fitted, queries: Queries, found: Neighborhoods | None, first_row: int
    ) -> pd.DataFrame:
        training, k = fitted.training, fitted.choice.k
        tables.require_room_for_neighbors(len(queries) * k)
        found = found or fitted.finder.search(queries, k)
        if self.all_ties:
            tables.require_room_for_neighbors(found.rows.size + int(found.extra_count.sum()))
            if (found.extra_count > 1).any():
                found = fitted.finder.search(queries, k, by_row=True)
        listed = list_neighbors(found, training.labels, fitted.rule, with_extras=self.all_ties)
        return tables.neighbor_table(
            listed.in_frames(queries, training),
            training,
            queries.ids,
            with_rows=self.with_rows,
            columns=self.columns,
            first_query_row=first_row,
        )

    def _explain(self, fitted: Fitted, queries: Queries, first_row: int) -> pd.DataFrame:
        schema = fitted.training.schema
        size = len(queries) * len(schema.origins) * tables.BYTES_A_ROW
        require_memory(size, "The explanation", "Explain fewer queries at a time.")
        table = tables.explanation_table(schema, queries, explain(fitted, queries))
        if self.with_rows:
            table["query_row"] = first_row + queries.positions.repeat(len(schema.names))
        return table
