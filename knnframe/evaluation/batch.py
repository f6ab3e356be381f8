"""The answers for the rows of one frame, in its order, from one classifier or one a fold."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from knnframe.classifier import tables
from knnframe.classifier.fitted import Answers
from knnframe.classifier.tables import Outcomes
from knnframe.classifier.witnesses import Witnesses, in_query_order, placed, witnesses_of
from knnframe.features import Queries

_NEIGHBORS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Batch:
    """Each part answers some rows of the same frame, in ascending order."""

    parts: list[Answers]
    labels: pd.Series | None  # the frame's label column, if it has one
    with_rows: bool  # whether ids repeat
    first_row: int = 0  # how many queries came in earlier batches

    @property
    def _queries(self) -> Queries:
        return self.parts[0].asked.queries

    @cached_property
    def _order(self) -> np.ndarray | slice:
        """Turns the parts' results, end to end, into frame order."""
        if len(self.parts) == 1:
            return slice(None)
        positions = np.concatenate([part.asked.queries.positions for part in self.parts])
        return np.argsort(positions, kind="stable")

    def gather(self, results: list[np.ndarray]) -> np.ndarray:
        """Put one result for each query of each part in frame order."""
        return np.concatenate(results)[self._order]

    @cached_property
    def positions(self) -> np.ndarray:
        """The answered rows' places in the frame."""
        return self.gather([part.asked.queries.positions for part in self.parts])

    @cached_property
    def outcomes(self) -> Outcomes:
        fields = zip(*map(Outcomes.of, self.parts), strict=True)
        return Outcomes(*(self.gather(list(field)) for field in fields))

    @property
    def ids(self) -> pd.Index:
        """The `query_id` of each row of `predictions`."""
        return self._answered(self._queries.ids)

    @cached_property
    def actual(self) -> pd.Series | None:
        return None if self.labels is None else self._answered(self.labels)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """`actual` if the frame has labels, then the columns of `Model.classify`."""
        index = self._answered(self._queries.frame.index)
        table = tables.classify_table(self.parts[0].fitted, self.outcomes, index)
        if self.actual is not None:
            table.insert(0, "actual", self.actual)
        return table

    @property
    def n_neighbors(self) -> int:
        return sum(len(part.asked.queries) * part.fitted.choice.k for part in self.parts)

    def neighbor_tables(self, for_printing: bool) -> Iterator[pd.DataFrame]:
        """The neighbour table in pieces of bounded size, at least one."""
        step = max(1, _NEIGHBORS_AT_ONCE // max(part.fitted.choice.k for part in self.parts))
        for start in range(0, max(1, len(self.positions)), step):
            yield self._table(self._witnesses(self.positions[start : start + step]), for_printing)

    def neighbors_of(self, positions: np.ndarray) -> pd.DataFrame:
        """The neighbour table for these rows of the frame, given in ascending order."""
        return self._table(self._witnesses(positions))

    def neighbors_of_each(self, positions: np.ndarray) -> list[pd.DataFrame]:
        """The same, cut into a table for each row."""
        witnesses = self._witnesses(positions)
        table = self._table(witnesses)
        edges = witnesses.query.searchsorted([positions, positions + 1])
        return [table.iloc[start:stop] for start, stop in edges.T.tolist()]

    def _witnesses(self, positions: np.ndarray) -> Witnesses:
        found = [_witnesses_in(part, rows) for part, rows in self.locate(positions)]
        return in_query_order(found or [_witnesses_in(self.parts[0], positions)])

    def _table(self, witnesses: Witnesses, for_printing: bool = False) -> pd.DataFrame:
        return tables.neighbor_table(
            witnesses,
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
            own = part.asked.queries.positions
            start, stop = own.searchsorted([first, last + 1])
            if len(rows := np.flatnonzero(wanted[own[start:stop] - first])):
                yield part, start + rows

    def _answered(self, values: pd.Index | pd.Series) -> pd.Index | pd.Series:
        return values if len(values) == len(self.positions) else values.take(self.positions)


def _witnesses_in(part: Answers, rows: np.ndarray) -> Witnesses:
    asked = part.asked.take(rows)
    witnesses = witnesses_of(part.fitted, part.neighborhoods(rows), asked.leave_out)
    return placed(witnesses, part.fitted, asked)
