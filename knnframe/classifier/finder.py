"""Find the training rows that lie nearest to some queries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from knnframe.features import Geometry, Queries, Training
from knnframe.search import Index, Neighborhoods
from knnframe.search.index import Visit


@dataclass(frozen=True, eq=False)
class Finder:
    """Training rows under one distance.

    Rows that are tied with the k-th and have the same tag may be reported as one, with a count.
    """

    training: Training
    geometry: Geometry
    tags: np.ndarray  # (n,)
    threads: int | None

    @cached_property
    def index(self) -> Index:
        rows = self.geometry.coordinates(self.training.filled, self.threads)
        return Index(rows, self.geometry.distance, self.tags)

    @cached_property
    def _index_by_row(self) -> Index:
        return Index(self.index.rows, self.index.distance, np.arange(len(self.tags), dtype="i4"))

    def filled(self, queries: Queries) -> np.ndarray:
        return queries.values if queries.is_complete else self.training.fill(queries.values)

    def coordinates(self, queries: Queries) -> np.ndarray:
        if queries.values is self.training.values:
            return self.index.rows
        return self.geometry.coordinates(self.filled(queries), self.threads)

    def search(self, queries: Queries, k: int, *, by_row: bool = False) -> Neighborhoods:
        """Each query's neighbours, nearest first. `by_row` lists tied rows one by one."""
        index = self._index_by_row if by_row else self.index
        points = self.coordinates(queries)
        return index.search(points, k, leave_out=queries.leave_out, threads=self.threads)

    def scan(self, queries: Queries, k: int, visit: Visit, **options: Any) -> None:
        """`Index.scan`, for these queries."""
        points, ignored = self.coordinates(queries), queries.leave_out
        self.index.scan(points, k, visit, leave_out=ignored, threads=self.threads, **options)


def renumbered(found: Neighborhoods, number: Callable[[np.ndarray], np.ndarray]) -> Neighborhoods:
    """The same neighbourhoods, with their rows numbered another way."""
    return found._replace(rows=number(found.rows), extra_row=number(found.extra_row))
