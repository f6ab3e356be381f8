"""Where the search takes place: rows as coordinates, and the distance between them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knnframe.errors import KnnframeError, option, quoted
from knnframe.features.class_scores import ClassScores
from knnframe.features.schema import Schema
from knnframe.limits import require_memory
from knnframe.search import METRICS, Distance

MOST_COSINE_CATEGORIES = 256

_CELLS_AT_ONCE = 1 << 16
_MIXING_BITS = 14
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Scaling:
    """A number `x` stands at `(x - centre) * factor`; a category's mismatch counts its factor."""

    name: str
    is_centred_on_mean: bool
    centre: np.ndarray  # (encoded columns,)
    factors: np.ndarray  # (encoded columns,)
    mixing: np.ndarray | None = None  # (numbers, numbers), applied to the scaled numbers
    scores: ClassScores | None = None  # further coordinates, after the columns' own


@dataclass(frozen=True, eq=False)
class Geometry:
    """A scaling with a metric.

    Most geometries leave the values as they are and hand the factors to the search, which subtracts
    before it scales, so that equal gaps between integers stay exactly tied.
    """

    schema: Schema
    scaling: Scaling
    metric: str

    def __post_init__(self) -> None:
        if self.is_angular and (sizes := self.schema.n_categories).max() > MOST_COSINE_CATEGORIES:
            name = self.schema.names[self.schema.origins[sizes.argmax()]]
            raise KnnframeError(
                f"Column {quoted(name)} has {sizes.max():,} categories, and cosine distance takes "
                f"at most {MOST_COSINE_CATEGORIES} a column. Use another metric, or leave it out "
                f"with {option('exclude', [name])}."
            )

    @property
    def is_angular(self) -> bool:
        return METRICS[self.metric].is_angular

    @cached_property
    def distance(self) -> Distance:
        """The distance between coordinates."""
        if self.scaling.mixing is None:
            distance = self._unmixed
        else:
            factors = np.where(self.schema.categorical, self.scaling.factors, 1.0)
            distance = Distance(self.metric, factors, self.schema.categorical)
        if self.scaling.scores is None and not self.is_angular:
            return distance
        fields = distance.factors, distance.categorical, distance.centre, distance.negligible
        factors, categorical, *centring = (
            np.pad(field, (0, self._n_scores), constant_values=value)[self._origins]
            for field, value in zip(np.broadcast_arrays(*fields), (1, 0, 0, 0), strict=True)
        )
        return Distance(self.metric, factors, categorical & (not self.is_angular), *centring)

    @cached_property
    def _unmixed(self) -> Distance:
        scaling, categorical = self.scaling, self.schema.categorical
        # A row at the mean is a zero vector, and not the direction of the mean's rounding.
        has_rounding = self.is_angular and scaling.is_centred_on_mean
        negligible = _ROUNDING * has_rounding * ~categorical
        centre = np.where(categorical, 0.0, scaling.centre)
        return Distance(self.metric, scaling.factors, categorical, centre, negligible)

    def coordinates(self, filled: np.ndarray, threads: int | None = 1) -> np.ndarray:
        """Place filled rows, (n, features). A row's place never depends on the other rows."""
        placed, numbers = filled, ~self.schema.categorical
        if self.scaling.mixing is not None:
            placed, step = filled.copy(), max(64, _CELLS_AT_ONCE // filled.shape[1])
            for piece in np.split(placed, range(step, len(placed), step)):
                scaled = self._unmixed.centred(piece) * self.scaling.factors
                piece[:, numbers] = self._mixed(scaled[:, numbers])
        if self.scaling.scores is not None:
            placed = np.hstack([placed, self.scaling.scores.of(filled, threads)])
        return placed if not self.is_angular or numbers.all() else self._one_hot(placed)

    def parts(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each feature's share of the distance between pairs of filled rows, (pairs, features).

        Under a learned map a feature's share is what its own difference would make alone.
        """
        if self.scaling.mixing is None and self.scaling.scores is None:
            gaps = self.distance.gaps(self.coordinates(queries), self.coordinates(rows))
        else:
            gaps = Distance("euclidean", self.reach, self.schema.categorical).gaps(queries, rows)
        shares = self.distance.definition.parts(gaps)
        if shares.shape[1] > queries.shape[1]:
            starts = np.searchsorted(self._origins, np.arange(queries.shape[1]))
            shares = np.add.reduceat(shares, starts, axis=1)
        return self.by_feature(np.add, shares)

    def by_feature(self, combine: np.ufunc, table: np.ndarray) -> np.ndarray:
        """Turn a last axis of encoded columns into one of features."""
        if table.shape[-1] == len(self.schema.names):
            return table
        return combine.reduceat(table, self.schema.starts, axis=-1)

    @cached_property
    def reach(self) -> np.ndarray:
        """The distance that one unit of each encoded column, or a mismatch, makes on its own."""
        reach = self.scaling.factors.copy()
        if self.scaling.mixing is not None:
            reach[~self.schema.categorical] *= np.linalg.norm(self.mixing, axis=1)
        return reach if self.scaling.scores is None else np.hypot(reach, self.scaling.scores.reach)

    @property
    def mixing(self) -> np.ndarray:
        """The learned map as it is applied, rounded to a few digits."""
        return np.ldexp(*self._whole_map)

    def _mixed(self, scaled: np.ndarray) -> np.ndarray:
        """Apply the map with products that are exact, so that no BLAS rounds a copy differently.

        The map and each half of a row's digits are whole numbers, small enough that every partial
        sum fits a float64.
        """
        whole_map, map_exponent = self._whole_map
        bits = 52 - _MIXING_BITS - len(whole_map).bit_length()
        exponents = np.frexp(np.abs(scaled).max(axis=1, keepdims=True))[1] - bits
        digits = np.ldexp(scaled, -exponents)
        leading = np.rint(digits)
        trailing = np.rint((digits - leading) * 2.0**bits)
        mixed = leading @ whole_map + (trailing @ whole_map) * 2.0**-bits
        return np.ldexp(mixed, exponents + map_exponent)

    @cached_property
    def _whole_map(self) -> tuple[np.ndarray, int]:
        mixing = np.asarray(self.scaling.mixing)
        exponent = int(np.frexp(np.abs(mixing).max())[1]) - _MIXING_BITS
        return np.rint(np.ldexp(mixing, -exponent)), exponent

    @property
    def _n_scores(self) -> int:
        return 0 if self.scaling.scores is None else self.scaling.scores.width

    @cached_property
    def _origins(self) -> np.ndarray:
        """Each coordinate's column or score. Under cosine a category has a coordinate for each
        value, for a missing one and for an unseen one."""
        widths = np.where(
            self.schema.categorical & self.is_angular, self.schema.n_categories + 2, 1
        )
        widths = np.pad(widths, (0, self._n_scores), constant_values=1)
        return np.repeat(np.arange(len(widths)), widths)

    def _one_hot(self, placed: np.ndarray) -> np.ndarray:
        origins = self._origins
        what = f"Cosine distance on {len(origins):,} coordinates"
        require_memory(10 * len(placed) * len(origins), what, "Use another metric.")
        codes = np.arange(len(origins)) - np.searchsorted(origins, origins) - 1
        spread = placed.take(origins, axis=1)
        is_level = np.pad(self.schema.categorical, (0, self._n_scores))[origins]
        np.copyto(spread, spread == codes, where=is_level)
        return spread
