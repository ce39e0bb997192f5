"""The baselines that compare a table of totals, as other GIS tools do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import NDArray
from .contender import Contender, Pool, Probe
from .copies import Copy
from .rectangles import Boxes, Layer, bounds_of, sides_of

Matrix = NDArray[np.float64]
# From the table of all regions, the function that turns rows of such a table into vectors.
Fit = Callable[[Matrix], Callable[[Matrix], Matrix]]

_VARIANCE_KEPT = 0.9


@dataclass(frozen=True, eq=False)
class Totals(Contender):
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


def _z_scores(table: Matrix) -> Callable[[Matrix], Matrix]:
    mean, spread = table.mean(axis=0), table.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9 * mean)
    return lambda rows: (rows - mean) * scale


def _principal_components(table: Matrix) -> Callable[[Matrix], Matrix]:
    standardised = _z_scores(table)
    _, spreads, axes = np.linalg.svd(standardised(table), full_matrices=False)
    explained = np.cumsum(spreads**2)
    kept = axes[: 1 + explained.searchsorted(_VARIANCE_KEPT * explained[-1])].T
    return lambda rows: standardised(rows) @ kept


def _roots(_: Matrix) -> Callable[[Matrix], Matrix]:
    return np.sqrt


def _directions_from_average(table: Matrix) -> Callable[[Matrix], Matrix]:
    """Vectors of length 1, so that their distance orders regions as their cosine does."""
    average = np.sqrt(table).mean(axis=0)

    def embed(rows: Matrix) -> Matrix:
        offsets = np.sqrt(rows) - average
        return offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-12)

    return embed


TOTALS = {
    "z-scores": Totals("Z-scores (ArcGIS)", _z_scores),
    "components": Totals("Principal components (CARTO)", _principal_components),
}
# For polygons of unequal size, whose totals tell little but their area.
DENSITIES = (
    Totals("Z-scores of densities", _z_scores, densities=True),
    Totals("Root densities", _roots, densities=True),
    Totals("Root densities less the average, cosine", _directions_from_average, densities=True),
)
