"""Signature: does a campus find campuses?"""

from __future__ import annotations

import numpy as np

from ..arrays import NDArray
from .contender import Pool
from .lattice import LOOKALIKES, NONE, nearest_distinct
from .rectangles import Boxes

_LEAST_COUNT = 8
_LEAST_RATIO = 5


class Signatures:
    """The category that stands out most in each query, where one does and can be found again.

    `far` (queries, regions) marks the regions far enough from each query. The queries are the
    first of the pool's regions.
    """

    def __init__(self, pool: Pool, far: NDArray[np.bool_], overlapping: NDArray[np.bool_]) -> None:
        self._layer = pool.layer
        points = pool.layer.points
        # A typical point counts as one, so that the unit of a weight field does not matter.
        self._unit = float(np.median(points.weights))
        counts = self._counts(pool.boxes)
        own, totals = counts[: len(far)], points.sums()
        expected = own.sum(axis=1, keepdims=True) * totals / totals.sum()
        ratio = np.divide(own, expected, out=np.ones_like(own), where=own > expected)
        keyness = np.where(own > expected, own * np.log(ratio) - own + expected, 0)
        self.categories = keyness.argmax(axis=1)
        chosen = np.arange(len(own)), self.categories
        self._wanted = own[chosen] / 2
        held = counts[:, self.categories].T
        self._holds = held >= self._wanted[:, None]
        fullest = nearest_distinct(-held, far & self._holds, overlapping)
        stands_out = (own[chosen] >= _LEAST_COUNT) & (ratio[chosen] >= _LEAST_RATIO)
        self.asked = stands_out & (fullest != NONE).all(axis=1)

    def shares(self, lookalikes: NDArray[np.int64]) -> NDArray[np.float64]:
        """The share of each query's look-alikes that hold half as much of its signature."""
        holds = np.take_along_axis(self._holds, lookalikes, axis=1) & (lookalikes != NONE)
        return holds.sum(axis=1) / LOOKALIKES

    def share_of(self, query: int, results: Boxes) -> float:
        """The same for one query's results, which may be any rectangles."""
        held = self._counts(results)[:, self.categories[query]]
        return float((held >= self._wanted[query]).sum() / LOOKALIKES)

    def _counts(self, boxes: Boxes) -> NDArray[np.float64]:
        return self._layer.counts(boxes) / self._unit
