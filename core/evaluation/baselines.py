"""The baselines that count: cosine, root counts, a grid and spatial pyramids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..regions.points import Points
from .climb import climb
from .contender import Contender, Pool, Probe
from .copies import Copy
from .histograms import Histograms, bins_of, histograms, stacked
from .rectangles import Boxes, Layer, bounds_of

_POINTS_AT_ONCE = 100_000


class _Metric(Enum):
    COSINE = auto()
    ROOT = auto()  # Euclidean distance of the square roots
    OVERLAP = auto()  # histogram intersection, over the union


@dataclass(frozen=True, eq=False)
class Counting(Contender):
    """A measure on the counts within the exact rectangle, in the grids of `levels`."""

    name: str
    levels: Mapping[int, float]
    metric: _Metric
    idf: bool = False

    def probe(self, pool: Pool, query: Boxes) -> Probe:
        return _CountingProbe(self._index(pool), pool.layer, query)

    def best_match(self, pool: Pool, reference: Layer, query: Boxes) -> Boxes:
        probe = _CountingProbe(self._index(pool), reference, query)
        starts = pool.boxes[np.argsort(probe.to_pool(), kind="stable")]
        return climb(lambda boxes: probe.to_boxes(pool.layer, boxes), query, starts)

    def _index(self, pool: Pool) -> _Postings:
        if self not in pool.memo:
            pool.memo[self] = _Postings(self, pool)
        return pool.memo[self]


class _Postings:
    """The pool's vectors by column, so that a query visits only the columns that it has."""

    def __init__(self, measure: Counting, pool: Pool) -> None:
        self.measure = measure
        self.product = np.minimum if measure.metric is _Metric.OVERLAP else np.multiply
        self.width = len(pool.layer.points.attributes.keys) * bins_of(measure.levels)
        self._idf = np.ones(self.width)
        vectors = stacked(self.of_boxes(pool.layer, pool.boxes, pool))
        holders = np.bincount(vectors.columns, minlength=self.width)
        if measure.idf:
            self._idf = np.log((1 + vectors.count) / (1 + holders)) + 0.01
            vectors = replace(vectors, values=vectors.values * self._idf[vectors.columns])
        self.vectors, self.totals = vectors, self.totals_of(vectors)
        self.starts = np.concatenate([[0], np.cumsum(holders)])

    def of_boxes(self, layer: Layer, boxes: Boxes, pool: Pool | None = None) -> list[Histograms]:
        """The vectors of rectangles of a layer, in batches of bounded size."""
        parts, members, held = [], [], 0
        for end, box in enumerate(boxes, 1):
            members.append(layer.rows(box))
            held += len(members[-1])
            if held > _POINTS_AT_ONCE or end == len(boxes):
                parts.append(self.of_points(layer.points, members, boxes[end - len(members) : end]))
                members, held = [], 0
                if pool:
                    pool.progress.check()
        return parts

    def of_points(
        self, points: Points, members: Sequence[NDArray[np.int64]], boxes: Boxes
    ) -> Histograms:
        counts = histograms(points, members, boxes, self.measure.levels)
        if self.measure.metric is _Metric.ROOT:
            return replace(counts, values=np.sqrt(counts.values))
        return replace(counts, values=counts.values * self._idf[counts.columns])

    def totals_of(self, vectors: Histograms) -> NDArray[np.float64]:
        """What each vector shares with itself."""
        return vectors.sums(self.product(vectors.values, vectors.values))


class _CountingProbe(Probe):
    def __init__(self, index: _Postings, layer: Layer, query: Boxes) -> None:
        self.frame = query
        self._index = index
        (own,) = index.of_boxes(layer, query[None])
        self._columns = own.columns
        self._total = index.totals_of(own)[0]
        self._vector = np.zeros(index.width)
        self._vector[own.columns] = own.values

    def to_pool(self) -> NDArray[np.float64]:
        index, vectors = self._index, self._index.vectors
        starts, ends = index.starts[self._columns], index.starts[self._columns + 1]
        entries = spans(starts, ends)
        own = np.repeat(self._vector[self._columns], ends - starts)
        shared = index.product(own, vectors.values[entries])
        return self._distance(
            np.bincount(vectors.rows[entries], shared, vectors.count), index.totals
        )

    def to_copies(self, copies: Sequence[Copy]) -> NDArray[np.float64]:
        parts = []
        for copy in copies:
            points = copy.points.inside(bounds_of(copy.box))
            parts.append(self._index.of_points(points, [np.arange(len(points))], copy.box[None]))
        return self._to_vectors(parts)

    def to_boxes(self, layer: Layer, boxes: Boxes) -> NDArray[np.float64]:
        return self._to_vectors(self._index.of_boxes(layer, boxes))

    def _to_vectors(self, parts: Sequence[Histograms]) -> NDArray[np.float64]:
        index = self._index
        shared = [p.sums(index.product(self._vector[p.columns], p.values)) for p in parts]
        totals = [index.totals_of(part) for part in parts]
        return self._distance(np.concatenate(shared), np.concatenate(totals))

    def _distance(
        self, shared: NDArray[np.number], totals: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        metric, tiny = self._index.measure.metric, np.finfo(np.float64).tiny
        if metric is _Metric.ROOT:
            return (self._total + totals - 2 * shared) / (self._total or 1)
        if metric is _Metric.COSINE:
            return 1 - shared / np.maximum(np.sqrt(self._total * totals), tiny)
        return 1 - shared / np.maximum(self._total + totals - shared, tiny)


_WHOLE = {1: 1.0}
_GRID = {4: 1.0}
# On training cities these weights did better than the usual ones, which favour the finest level.
_PYRAMID = {1: 0.5, 2: 0.25, 4: 0.25}

COUNTING = {
    "cosine": Counting("Cosine of counts", _WHOLE, _Metric.COSINE),
    "idf": Counting("Cosine with IDF (SVSM)", _WHOLE, _Metric.COSINE, idf=True),
    "root": Counting("Root counts", _WHOLE, _Metric.ROOT),
    "grid": Counting("Grid, roots", _GRID, _Metric.ROOT),
    "grid-overlap": Counting("Grid, overlap", _GRID, _Metric.OVERLAP),
    "pyramid": Counting("Pyramid, roots (SPM)", _PYRAMID, _Metric.ROOT),
    "pyramid-overlap": Counting("Pyramid, overlap (SPM)", _PYRAMID, _Metric.OVERLAP),
}
