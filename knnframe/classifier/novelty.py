"""How unlike the training rows a query is, by a distance that never saw the label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knnframe.features import SCALES, Geometry, Queries, Training, learn_scaling
from knnframe.features import fingerprints as hashing
from knnframe.search import TIE, Index
from knnframe.settings import Settings

_K = 5
_MOST_COMPARED = 10_000
#: Distances that agree in this many bits are equal.
_BITS = 30


@dataclass(frozen=True, eq=False)
class Novelty:
    """Ranks a query's isolation among the training rows' own.

    A row's isolation is its mean distance to the nearest few distinct rows. Its own copies do not
    count, or a table that was pasted twice would make every new row look novel. Equal distances,
    which categories make common, are told apart by the number of copies, and then by how many rows
    lie as near as the last of those few.
    """

    training: Training
    settings: Settings

    def of(self, queries: Queries) -> np.ndarray:
        """The share of training rows that are less isolated; NaN for a query without values."""
        if len(queries) == 0:
            return np.empty(0)
        shares = np.searchsorted(self._usual, self._isolation(queries.values)) / len(self._usual)
        return np.where(queries.is_empty, np.nan, shares)

    @cached_property
    def _geometry(self) -> Geometry:
        """The scale and metric that the user named, unless the label has a say in them."""
        scale, metric = self.settings.scale, self.settings.metric
        scale = "standard" if scale == "auto" or SCALES[scale].reads_labels else scale
        scaling = learn_scaling(scale, self.training, self.settings.feature_weights)
        return Geometry(self.training.schema, scaling, "euclidean" if metric == "auto" else metric)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct rows' hashes, ascending; a row that has each; and how many rows do."""
        hashes, rows, sizes = np.unique(self.training.points, return_index=True, return_counts=True)
        # A table that was pasted whole, however often, counts once.
        return hashes, rows, sizes // np.gcd.reduce(sizes)

    @cached_property
    def _index(self) -> Index:
        rows = self.training.filled.take(self._distinct[1], axis=0)
        return Index(self._geometry.coordinates(rows), self._geometry.distance)

    @cached_property
    def _many_copies(self) -> float:
        """So many that they are neighbours at distance 0, and no accident of pasting."""
        return _K * float(np.median(self._distinct[2]))

    @cached_property
    def _usual(self) -> np.ndarray:
        rows = hashing.lowest(hashing.told_apart(self.training.points), _MOST_COMPARED)
        return np.sort(self._isolation(self.training.values.take(rows, axis=0), own_rows=1))

    def _isolation(self, values: np.ndarray, own_rows: int = 0) -> np.ndarray:
        """Distance and rarity as complex numbers, which NumPy orders by one and then the other."""
        hashes, _, sizes = self._distinct
        wanted = hashing.fingerprints(values, self.training.column_order)
        at = np.searchsorted(hashes, wanted).clip(max=len(hashes) - 1)
        has_copy = hashes[at] == wanted
        if len(hashes) == 1:
            return ~has_copy + 0j
        n_copies = np.where(has_copy, sizes[at] - own_rows, 0)
        points = self._geometry.coordinates(self.training.fill(values))
        found = self._index.search(points, min(_K + 1, len(hashes)), threads=self.settings.threads)
        distances = np.sort(found.distances, axis=1)
        others = np.where(has_copy[:, None], distances[:, 1:], distances[:, :-1])
        kth = others.max(axis=1) * (1 + TIE)
        n_extra = np.bincount(found.extra_query, found.extra_count, len(kth))
        n_within = np.where(
            found.kth <= kth, distances.shape[1] + n_extra, others.shape[1] + has_copy
        )
        crowding = n_copies + (n_within - has_copy) / (len(hashes) + 1)
        digits, exponents = np.frexp((others / _K).sum(axis=1) * (n_copies < self._many_copies))
        return np.ldexp(np.rint(np.ldexp(digits, _BITS)), exponents - _BITS) - 1j * crowding
