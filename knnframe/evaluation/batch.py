"""The answers for the rows of one frame, in its order, from one classifier or one a fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier import tables
from knnframe.classifier.answers import Answers
from knnframe.classifier.neighbor_list import NeighborList, in_query_order
from knnframe.classifier.tables import Outcomes
from knnframe.classifier.vote import Votes
from knnframe.features import Queries
from knnframe.limits import require_memory
from knnframe.threads import spans

_NEIGHBORS_AT_ONCE, _SHARES_AT_ONCE = 1 << 16, 1 << 21


@dataclass(frozen=True, eq=False)
class Batch:
    """Each part answers some rows of the same frame, in ascending order."""

    parts: list[Answers]
    labels: pd.Series | None  # the frame's label column, if it has one
    with_rows: bool  # whether ids repeat
    first_row: int = 0  # how many queries came in earlier batches
    groups: np.ndarray | None = None  # a code for each row of the frame, if some err together
    in_learned_groups: np.ndarray | None = None  # which rows' groups have training rows too

    @property
    def _queries(self) -> Queries:
        return self.parts[0].queries

    @property
    def frame(self) -> pd.DataFrame:
        """The frame whose rows are answered."""
        return self._queries.frame

    @cached_property
    def _order(self) -> np.ndarray:
        """Turns the parts' results, end to end, into frame order."""
        positions = np.concatenate([part.queries.positions for part in self.parts])
        return np.argsort(positions, kind="stable")

    def gather(self, results: Sequence[np.ndarray]) -> np.ndarray:
        """Put one result for each query of each part in frame order."""
        return results[0] if len(results) == 1 else np.concatenate(results).take(self._order, 0)

    @cached_property
    def votes(self) -> Votes:
        return Votes(*map(self.gather, zip(*(part.votes for part in self.parts), strict=True)))

    @cached_property
    def positions(self) -> np.ndarray:
        """The answered rows' places in the frame."""
        return self.gather([part.queries.positions for part in self.parts])

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(*map(self.gather, zip(*map(Outcomes.of, self.parts), strict=True)))

    @property
    def ids(self) -> pd.Index:
        """The `query_id` of each row of `predictions`."""
        return self.answered(self._queries.ids)

    @cached_property
    def actual(self) -> pd.Series | None:
        return self.answered(self.labels)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """`actual` if the frame has labels, then the columns of `Model.classify`."""
        index = self.answered(self.frame.index)
        table = tables.classify_table(self.parts[0].fitted, self.outcomes, index)
        if self.actual is not None:
            table.insert(0, "actual", self.actual)
        return table

    def shares(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The class shares of some rows of `predictions` at a time, at least once."""
        n_classes = len(self.parts[0].rule.class_sizes)
        for span in spans(len(self.positions), _SHARES_AT_ONCE // n_classes) or [slice(0, 0)]:
            is_kept = self._kept_shares.shape[1] > 0
            shares = self._kept_shares[span].copy() if is_kept else self._shares_at(span, n_classes)
            shares[np.isnan(self.outcomes.vote_share[span])] = np.nan
            yield span, shares

    @cached_property
    def _kept_shares(self) -> np.ndarray:
        return self.gather([part.votes.shares for part in self.parts])

    def _shares_at(self, span: slice, n_classes: int) -> np.ndarray:
        positions = self.positions[span]
        shares = np.empty((len(positions), n_classes))
        for part, rows in self.locate(positions):
            shares[positions.searchsorted(part.queries.positions[rows])] = part.shares(rows)
        return shares

    @property
    def probabilities(self) -> pd.DataFrame:
        """As `Model.probabilities`, on the index of `predictions`."""
        classes = tables.class_index(self.parts[0].fitted.training.schema.classes.values)
        size = 16 * len(self.positions) * len(classes)
        require_memory(size, "The table of probabilities", "The report has each row's top few.")
        shares = np.concatenate([shares for _, shares in self.shares()])
        return pd.DataFrame(shares, self.answered(self.frame.index), classes, copy=False)

    def likeliest_classes(self, most: int) -> Iterator[pd.DataFrame]:
        """In pieces, each row's top classes: `query_id, class_rank, label, probability`."""
        classes = self.parts[0].fitted.training.schema.classes
        for span, shares in self.shares():
            queries, top = np.arange(len(shares)), []
            for _ in range(most):
                top.append((codes := shares.argmax(axis=1), shares[queries, codes]))
                shares[queries, codes] = 0
            codes, values = (np.column_stack(each) for each in zip(*top, strict=True))
            row, rank = np.nonzero(values > 0)
            table = {"class_rank": rank + 1, "label": classes.series(codes[row, rank])}
            ids = pd.Series(self.ids[span][row])
            yield pd.DataFrame({"query_id": ids, **table, "probability": values[row, rank]})

    @property
    def n_neighbors(self) -> int:
        return sum(len(part.queries) * part.fitted.choice.k for part in self.parts)

    def neighbor_tables(self, for_printing: bool) -> Iterator[pd.DataFrame]:
        """The neighbour table in pieces of bounded size, at least one."""
        step = max(1, _NEIGHBORS_AT_ONCE // max(part.fitted.choice.k for part in self.parts))
        for start in range(0, max(1, len(self.positions)), step):
            yield self._table(self._listed(self.positions[start : start + step]), for_printing)

    def neighbors_of(self, positions: np.ndarray) -> pd.DataFrame:
        """The neighbour table for these rows of the frame, given in ascending order."""
        return self._table(self._listed(positions))

    def neighbors_of_each(self, positions: np.ndarray) -> list[pd.DataFrame]:
        """The same, cut into a table for each row."""
        neighbors = self._listed(positions)
        table = self._table(neighbors)
        edges = neighbors.query.searchsorted([positions, positions + 1])
        return [table.iloc[start:stop] for start, stop in edges.T.tolist()]

    def _listed(self, positions: np.ndarray) -> NeighborList:
        found = [part.neighbors(rows) for part, rows in self.locate(positions)]
        return in_query_order(found or [self.parts[0].neighbors(positions)])

    def _table(self, neighbors: NeighborList, for_printing: bool = False) -> pd.DataFrame:
        return tables.neighbor_table(
            neighbors,
            self.parts[0].fitted.training,
            self._queries.ids,
            with_rows=self.with_rows,
            first_query_row=self.first_row,
            for_printing=for_printing,
        )

    def locate(self, positions: np.ndarray) -> Iterator[tuple[Answers, np.ndarray]]:
        """The parts that answered these ascending rows of the frame, with their numbers there."""
        if len(positions) == 0:
            return
        first, last = positions[0], positions[-1]
        wanted = np.zeros(last - first + 1, bool)
        wanted[positions - first] = True
        for part in self.parts:
            own = part.queries.positions
            start, stop = own.searchsorted([first, last + 1])
            if len(rows := np.flatnonzero(wanted[own[start:stop] - first])):
                yield part, start + rows

    def answered(self, values: Any) -> Any:
        """Of a value for each row of the frame, if there are any, those of the answered rows."""
        is_whole = values is None or len(values) == len(self.positions)
        return values if is_whole else values.take(self.positions)
