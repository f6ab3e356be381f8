"""The compiled engines: which precision and sizes to use, and the calls into the kernels."""

from functools import cache as once
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from knnframe.search.approximation import fit_approximation
from knnframe.search.brute import Dense
from knnframe.search.compiled import jit
from knnframe.search.compiled.barring import Barring, prepare_barring
from knnframe.search.compiled.duplicates import LAST, collapse
from knnframe.search.compiled.packing import Tree, build_tree, pack
from knnframe.search.compiled.projection import fit_projection
from knnframe.search.compiled.quantization import count_words, fit_quantizer
from knnframe.search.compiled.refine import flatten, measure_all, refine
from knnframe.search.compiled.rescore import rescore
from knnframe.search.compiled.target import WIDTH, check_array_layout
from knnframe.search.compiled.tiles import CAPPED, HAS_INT8, INT8, INT16, MINIMA, SUMS_IN_INT16
from knnframe.search.compiled.tree import sort_by_leaf
from knnframe.search.compiled.walk import new_guide, new_walk, walk
from knnframe.search.distance import Distance, Space
from knnframe.search.metrics import SQUARES, SUM
from knnframe.search.neighborhoods import ORDERED, UNORDERED, Ignored, Neighborhoods

#: Limits on a batch: its queries, the neighbours that it returns, the candidates that it may
#: hold, and the column comparisons that it may need, which bound the wait after Ctrl-C.
MOST_QUERIES, MOST_NEIGHBORS, MOST_CANDIDATES, MOST_WORK = 4096, 2**16, 2**18, 10**9 * WIDTH
#: The queries in the smallest batch, and the least work in one.
_FEWEST, _BATCH_NANOSECONDS = 16, 1_200_000
_FEWEST_FOR_INTEGERS, _PROBES, _HARDLY_PRUNED = 12, 16, 0.95
#: Without VNNI, int8 tiles repay the rescoring of a neighbour from about this many cells.
_CELLS_FOR_INT8 = 40_000


class CompiledDense(Dense):
    """Measures every row, with a kernel."""

    def __init__(self, space: Space, tags: np.ndarray) -> None:
        super().__init__(space, tags)
        self.flat = flatten(space)

    def _table(self, queries: np.ndarray) -> np.ndarray:
        table = np.empty((len(queries), len(self.space.points)))
        measure_all(self.flat, jit.c_array(queries), table)
        return table


class Effort(NamedTuple):
    """The pairs of a query and a row that a search swept with tiles, rescored and measured."""

    swept: int
    rescored: int
    measured: int


class Tiled:
    """The tree and its tiles. `kind` forces a kind of tile, in place of the quickest."""

    def __init__(
        self, space: Space, tags: np.ndarray, k: int, threads: int, kind: int | None = None
    ) -> None:
        self.space, self.flat = space, flatten(space)
        d, self._spare, self._barring = space.shape[1], 8, Barring()
        kinds = self.kinds(space) if kind is None else [kind]
        if SUMS_IN_INT16 and kind is None and space.points.size < _CELLS_FOR_INT8 * k:
            kinds = [each for each in kinds if each != INT8]
        bare = self._build(kinds, tags, 256 if d <= 16 and k <= 40 else 512, threads)
        self.stand_ins = bare.chains[:, LAST]
        for kind, finer in zip_longest(kinds, kinds[1:]):
            self.tree = pack(self.flat.points, bare, kind, threads)
            #: The words that a query is expected to be compared with.
            self._work = len(bare.order) * self.tree.quantizer.words
            if finer is None and self._work * MOST_QUERIES <= MOST_WORK:
                break
            if self._passes_trial(finer, k):
                break
            self.tree = bare

    def _build(self, kinds: list[int], tags: np.ndarray, leaf_size: int, threads: int) -> Tree:
        """Give the tree without its panels. Where rows are projected, it splits the projections."""
        points = self.flat.points
        tags = jit.c_array(tags, np.int32)
        fitted = fit_approximation(self.space)
        quantizer = fit_quantizer(points, fitted, self.flat.norm, max(kinds) >= INT16)
        collapsed = collapse(points, tags)
        self._projection = fit_projection(points, fitted) if kinds[0] in (INT8, INT16) else None
        self._projected: Tree | None = None
        if self._projection is None:
            return build_tree(points, tags, collapsed, quantizer, leaf_size, threads)
        points = self._projection.apply(points, threads)
        own = fit_quantizer(points, self._projection.approximation, SQUARES, True)
        bare = build_tree(points, tags, collapsed, own, leaf_size, threads)
        self._projected = pack(points, bare, INT8 if HAS_INT8 else INT16, threads)
        return bare._replace(quantizer=quantizer)

    @property
    def _guide(self) -> Tree:
        return self._projected or self.tree

    def _for_guide(self, points: np.ndarray) -> np.ndarray:
        return self._projection.apply(points) if self._projection else points

    @staticmethod
    def kinds(space: Space, fewest_columns: int = _FEWEST_FOR_INTEGERS) -> list[int]:
        """List the kinds of tile that could serve, coarsest first."""
        assert space.metric.norm is not None
        floating = space.metric.norm + CAPPED * space.mixed
        integers = {SQUARES: [*[INT8] * HAS_INT8, INT16], SUM: [MINIMA]}.get(floating, [])
        return [*integers * (space.shape[1] >= fewest_columns), floating]

    def _passes_trial(self, finer: int | None, k: int) -> bool:
        """Try some rows as queries: do these tiles save more than their stray candidates cost?

        The trial also shows how much the boxes and the projections rule out.
        """
        n, d = self.space.shape
        probes, k = self.space.points[:: -(-n // _PROBES)], min(k + 1, n)
        effort = self.effort(probes, k)
        share = effort.swept / (len(probes) * len(self.tree.order))
        words, guide = self.tree.quantizer.words, self._projected
        if guide and guide.quantizer.words > (1 - share) * words:
            self._projected = guide._replace(panels=jit.aligned(0, 0, 0))
        if not guide and share > _HARDLY_PRUNED:
            # Boxes without columns are within every radius, and cost nothing to try.
            self.tree = self.tree._replace(boxes=jit.aligned(len(self.tree.nodes), 2, 0))
        self._work = min(self._work, 4 * effort.swept * words // len(probes))
        if finer is None:
            return True
        # In nanoseconds. A float32 word takes two operations.
        spared = count_words(d, finer) * (1 + (finer < INT16)) - words
        saved, wanted = effort.swept * spared * 0.15 / WIDTH, len(probes) * k
        rescoring = max(effort.rescored - wanted, 0) * (25 + 0.08 * d)
        return saved > rescoring + (effort.measured - wanted) * (30 + 0.4 * d)

    def effort(self, queries: np.ndarray, k: int) -> Effort:
        """Count the work that a search takes."""
        found = self._search(jit.c_array(queries), k, Ignored(), UNORDERED)
        if found is not None:
            return found[1]
        halves = (self.effort(half, k) for half in np.array_split(queries, 2))
        return Effort(*map(sum, zip(*halves, strict=True)))

    def batches(self, queries: np.ndarray, k: int, threads: int) -> list[np.ndarray]:
        """Share out the positions of the queries, so that a batch lies in one part of the tree."""
        m, work = len(queries), self._work
        most = min(MOST_QUERIES, max(MOST_NEIGHBORS // k, 64), max(MOST_WORK // work, _FEWEST))
        # A batch must repay waking a thread. Longer jobs get up to four each, to even out the load.
        cost = 700 + 40 * k + work // 50
        worthy = max(m // max(_BATCH_NANOSECONDS // cost, min(m // threads, 128), _FEWEST), 1)
        count = min(worthy, threads) * min(max(worthy // (2 * threads), 1), 4)
        size = min(most, -(-m // count))
        if m <= size:
            return [np.arange(m)] if m else []
        order, _ = sort_by_leaf(
            self.tree.nodes,
            m,
            lambda span: self._for_guide(self.space.locate(queries[span])),
            queries.shape[1],
            threads,
        )
        return np.split(order.astype(np.intp), range(size, m, size))

    def search(
        self, queries: np.ndarray, k: int, ignored: Ignored, detail: int
    ) -> Neighborhoods | None:
        """Search for one batch of points, or give None if it has too many ties or too much work."""
        found = self._search(jit.c_array(queries), k, ignored, detail)
        return found and found[0]

    def _search(
        self, queries: np.ndarray, k: int, ignored: Ignored, detail: int
    ) -> tuple[Neighborhoods, Effort] | None:
        m, wanted = len(queries), k + (ignored.row is not None)
        left_out = np.full(m, -1) if ignored.row is None else ignored.row.astype(np.int64)
        barred = np.asarray(() if ignored.tag is None else ignored.tag, np.int32)
        if len(barred) and not len(self._barring.placed):
            self._barring = prepare_barring(self._for_guide(self.flat.points), self._guide)
        # Queries unlike the rows may escape the boxes that the trial went by.
        most_swept = max(2 * MOST_WORK // self.tree.quantizer.words, _FEWEST * len(self.tree.order))
        guide = new_guide(self._guide, self._for_guide(queries), bool(self._projection))
        while True:
            spare = self._spare
            capacity = max(m * min(2 * wanted + spare, len(self.tree.order)), MOST_CANDIDATES // 16)
            # A large table affords a longer log, which lets more queries share each leaf.
            room = MOST_CANDIDATES * min(1 + self.space.points.size // 2**22, 4)
            if capacity > room and m > 1:
                return None
            state = new_walk(self.tree, guide, wanted, barred, self._barring, capacity)
            logged, swept = walk(state, queries, most_swept)
            if swept > most_swept:
                return None
            if logged >= 0:
                self._spare = max(self._spare * 7 // 8, 2 * logged // m - wanted, 8)
                rescored = 0
                if self.tree.quantizer.kind == INT8:
                    logged, rescored = rescore(state, logged)
                hoods, measured = refine(
                    self.flat, self.tree, state.log[:logged], queries, left_out, k, detail
                )
                return hoods, Effort(swept, rescored, measured)
            self._spare = 4 * (spare + wanted)


@once
def load() -> None:
    """Make the kernels ready, by using each of them."""
    check_array_layout()
    rows = np.arange(600.0)[:, None]
    space = Space(rows, Distance("euclidean", np.ones(1), np.zeros(1, dtype=bool)))
    tags = np.zeros(len(rows), dtype=np.int32)
    tiled = Tiled(space, tags, 1, 1, Tiled.kinds(space, 0)[0])
    tiled.batches(rows, 1, threads=1)
    for engine in (tiled, CompiledDense(space, tags)):
        engine.search(rows[:1], 1, Ignored(tag=np.ones(1)), ORDERED)
    jit.mark_complete()
