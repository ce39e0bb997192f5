"""The simpler methods that the engine must beat.

`Counting` compares sparse counts, whole or in a grid or a spatial pyramid, and searches by steepest
descent. `Totals` compares a table of totals, as other GIS tools do, and cannot search.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..finder import Search
from ..regions.points import Points
from .rankers import Copy, Pool, Probe, Ranker
from .rectangles import Boxes, Layer, bounds_of, centres_of, iou, sides_of

_POINTS_AT_ONCE = 100_000

_STARTS = 10
# About as fine as the grid of the engine's own search.
_STEPS_ACROSS = 12
# Move one side, or the whole rectangle, by a step.
_STRIDES = np.vstack([np.eye(4), [[1, 0, 1, 0], [0, 1, 0, 1]]])
_MOVES = np.vstack([_STRIDES, -_STRIDES])

Matrix = NDArray[np.float64]
# From the table of all regions, the function that turns rows of such a table into vectors.
Fit = Callable[[Matrix], Callable[[Matrix], Matrix]]

_VARIANCE_KEPT = 0.9


@dataclass(frozen=True)
class Histograms:
    """The non-zero entries of a matrix with a row for each of `count` regions."""

    count: int
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    values: NDArray[np.float64]

    def sums(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The total of each row, were these its values."""
        return np.bincount(self.rows, values, self.count).astype(np.float64)


def bins_of(levels: Mapping[int, float]) -> int:
    """The columns that each category takes."""
    return sum(side**2 for side in levels)


def histograms(
    points: Points,
    members: Sequence[NDArray[np.int64]],
    boxes: Boxes,
    levels: Mapping[int, float],
) -> Histograms:
    """The counts of each box's `members`, in grids of as many bins across as the `levels`' keys.

    A level's counts are multiplied by its value. A point is shared among the four nearest bins,
    which withstands shifts and re-drawn frames far better than hard edges do.
    """
    held = points.take(np.concatenate(members))
    owners = held.attributes.owners()
    region = np.repeat(np.arange(len(boxes), dtype=np.int64), list(map(len, members)))[owners]
    x, y = ((held.xy[owners] - boxes[region, :2]) / sides_of(boxes)[region]).T
    categories, bins, amounts = len(held.attributes.keys), bins_of(levels), held.amounts()
    pairs, pair = np.unique(region * categories + held.attributes.categories, return_inverse=True)
    counts = np.zeros(len(pairs) * bins)
    start = pair * bins
    for side, weight in levels.items():
        for column, across in _nearest_bins(x, side):
            for row, up in _nearest_bins(y, side):
                shares = amounts * across * up * weight
                counts += np.bincount(start + column * side + row, shares, len(counts))
        start += side**2
    filled = np.flatnonzero(counts)
    rows, columns = np.divmod(pairs[filled // bins] * bins + filled % bins, categories * bins)
    return Histograms(len(boxes), rows, columns, counts[filled])


def stacked(parts: Sequence[Histograms]) -> Histograms:
    """Several sets of regions as one, with the entries in the order of their columns."""
    firsts = np.cumsum([0, *(part.count for part in parts)])
    rows = np.concatenate([part.rows + first for part, first in zip(parts, firsts)])
    columns = np.concatenate([part.columns for part in parts])
    values = np.concatenate([part.values for part in parts])
    order = np.argsort(columns, kind="stable")
    return Histograms(int(firsts[-1]), rows[order], columns[order], values[order])


def _nearest_bins(
    position: NDArray[np.float64], side: int
) -> list[tuple[NDArray[np.int64] | int, NDArray[np.float64] | float]]:
    """The bins on either side of positions from 0 to 1, and the share that each gets."""
    if side == 1:
        return [(0, 1.0)]
    place = np.clip(position * side - 0.5, 0, side - 1)
    lower = np.minimum(place.astype(np.int64), side - 2)
    return [(lower, 1 - (place - lower)), (lower + 1, place - lower)]


class _Metric(Enum):
    COSINE = auto()
    ROOT = auto()  # Euclidean distance of the square roots
    OVERLAP = auto()  # histogram intersection, over the union


@dataclass(frozen=True, eq=False)
class Counting(Ranker):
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
        return local_search(lambda boxes: probe.to_boxes(pool.layer, boxes), query, starts)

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


def local_search(
    distances: Callable[[Boxes], NDArray[np.float64]], query: Boxes, starts: Boxes
) -> Boxes:
    """The nearest rectangle on a grid that steepest descent finds, of about the query's size.

    It sets out from the first few separate `starts`, and also from the query's own place. So it
    may miss a rival but hardly the true place, and errs in the measure's favour.
    """
    sides = sides_of(query)
    step = np.sqrt(sides.prod()) / _STEPS_ACROSS
    chosen = [query]
    while len(chosen) <= _STARTS and len(starts := starts[iou(starts, chosen[-1]) < 0.2]):
        chosen.append(starts[0])
    # The query comes last, so that a tie counts against the measure.
    corners = np.round((centres_of(np.array(chosen[::-1])) - sides / 2) / step)
    boxes = np.hstack([corners, corners + np.round(sides / step)])
    best = distances(boxes * step)
    moving = np.arange(len(boxes))
    while len(moving):
        near = boxes[moving, None] + _MOVES
        ratios = sides_of(near) * step / sides
        allowed = (np.maximum(ratios, 1 / ratios) <= Search.size_ratio).all(axis=-1)
        scores = np.full(allowed.shape, np.inf)
        scores[allowed] = distances(near[allowed] * step)
        better = scores.min(axis=1) < best[moving] - 1e-12
        moving, move = moving[better], scores.argmin(axis=1)[better]
        boxes[moving] += _MOVES[move]
        best[moving] = scores[better, move]
    return boxes[np.argmin(best.round(9))] * step


@dataclass(frozen=True, eq=False)
class Totals(Ranker):
    """The Euclidean distance of vectors made from each region's counts, or from its densities."""

    name: str
    fit: Fit
    densities: bool = False
    searches: bool = False

    def probe(self, pool: Pool, query: Boxes) -> Probe:
        return _TotalsProbe(self, pool, pool.layer, query)

    def best_match(self, pool: Pool, reference: Layer, query: Boxes) -> Boxes:
        """These tools only rank the polygons that they are given."""
        return pool.boxes[_TotalsProbe(self, pool, reference, query).to_pool().argmin()]

    def table(self, layer: Layer, boxes: Boxes) -> Matrix:
        """A row for each region and a column for each category."""
        return layer.counts(boxes) / (layer.areas(boxes)[:, None] / 1e6 if self.densities else 1)


class _TotalsProbe(Probe):
    def __init__(self, measure: Totals, pool: Pool, layer: Layer, query: Boxes) -> None:
        if measure not in pool.memo:
            table = measure.table(pool.layer, pool.boxes)
            embed = measure.fit(table)
            vectors = embed(table)
            pool.memo[measure] = embed, vectors, (vectors**2).sum(axis=1)
        self.frame, self._densities = query, measure.densities
        self._embed, self._vectors, self._squares = pool.memo[measure]
        self._own = self._embed(measure.table(layer, query[None]))[0]

    def to_pool(self) -> NDArray[np.float64]:
        return self._squares - 2 * (self._vectors @ self._own) + self._own @ self._own

    def to_copies(self, copies: Sequence[Copy]) -> NDArray[np.float64]:
        table = np.array([copy.points.inside(bounds_of(copy.box)).sums() for copy in copies])
        if self._densities:
            table /= np.array([[sides_of(copy.box).prod() / 1e6] for copy in copies])
        return ((self._embed(table) - self._own) ** 2).sum(axis=1)


def z_scores(table: Matrix) -> Callable[[Matrix], Matrix]:
    mean, spread = table.mean(axis=0), table.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9 * mean)
    return lambda rows: (rows - mean) * scale


def _principal_components(table: Matrix) -> Callable[[Matrix], Matrix]:
    standardised = z_scores(table)
    _, spreads, axes = np.linalg.svd(standardised(table), full_matrices=False)
    explained = np.cumsum(spreads**2)
    kept = axes[: 1 + explained.searchsorted(_VARIANCE_KEPT * explained[-1])].T
    return lambda rows: standardised(rows) @ kept


TOTALS = {
    "z-scores": Totals("Z-scores (ArcGIS)", z_scores),
    "components": Totals("Principal components (CARTO)", _principal_components),
}
