"""Random square blocks of a layer with the points round them, many at once."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from ...arrays import NDArray
from ...attributes.vectors import spans
from ...model.inputs import category_codes
from ...regions.grid import cell_keys, cells_of
from ...regions.points import Points

# A fuller block is sampled down to fewer, heavier points, for speed.
_MOST_POINTS = 6000
# A block with fewer points seldom holds a region worth asking about.
_WELL_FILLED = 150


@dataclass(frozen=True)
class SmallMaps:
    """Points of many small maps: each one's `view`, its `row` in the layer, and `xy` in cells."""

    view: NDArray[np.int64]
    row: NDArray[np.int64]
    xy: NDArray[np.float64]
    weights: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.view)

    def take(self, indices: NDArray[np.int64]) -> SmallMaps:
        """The given points, in that order."""
        return SmallMaps(*(getattr(self, part.name).take(indices, axis=0) for part in fields(self)))

    def where(self, keep: NDArray[np.bool_]) -> SmallMaps:
        """The points that `keep` marks."""
        return self.take(np.flatnonzero(keep))

    def join(self, other: SmallMaps, first_view: int) -> SmallMaps:
        """These views and the `other`'s, numbered from `first_view`."""
        other = replace(other, view=other.view + first_view)
        names = [part.name for part in fields(self)]
        return SmallMaps(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))

    def inside(self, sizes: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which points lie in their view's frame, which runs from the origin to its size."""
        within = (self.xy >= 0) & (self.xy < sizes[self.view])
        return np.asarray(within[:, 0] & within[:, 1])


class Sampler:
    """A layer, sorted into strips so that the points of many blocks come in one call."""

    def __init__(self, points: Points, region_size: float) -> None:
        self._strip = region_size / 8
        self._west = points.xy[:, 0].min()
        self._span = np.ptp(points.xy[:, 0]) + 1
        keys = self._key(np.floor(points.xy[:, 1] / self._strip), points.xy[:, 0])
        order = np.argsort(keys, kind="stable")
        self._keys = keys[order]
        self.points = replace(
            points.take(order), weights=points.weights[order] / np.median(points.weights)
        )
        self.codes = category_codes(points.attributes.keys)
        # A category of each point; one past the last for a point without any.
        attributes = self.points.attributes
        self.leading = np.full(len(points), len(attributes.keys))
        self.leading[attributes.owners()] = attributes.categories

    def corners(self, count: int, side: float, rng: np.random.Generator) -> NDArray[np.float64]:
        """The south-west corners of up to `count` inhabited squares that do not overlap."""
        origin = rng.uniform(0, side, 2)
        xy = self.points.xy
        share = min(20_000 / len(xy), 1)
        stride = round(1 / share)
        cells = cells_of(xy[rng.integers(stride) :: stride] - origin, side)
        _, first, counts = np.unique(cell_keys(*cells), return_index=True, return_counts=True)
        crowd = counts / share / _WELL_FILLED
        odds = np.minimum(crowd, 1) ** 3 * crowd**0.3
        # The largest of these keys are a weighted sample without replacement.
        chosen = first[np.argsort(-np.log(odds) - rng.gumbel(size=len(odds)))[:count]]
        return np.asarray(np.column_stack(cells)[chosen] * side + origin)

    def views(
        self,
        corners: NDArray[np.float64],
        side: int,
        margin: int,
        cell: float,
        rng: np.random.Generator,
    ) -> SmallMaps:
        """The points within `margin` cells of squares of `side` cells, in cells from `corners`."""
        starts, ends = self._ranges(corners - margin * cell, corners + (side + margin) * cell)
        counts = (ends - starts).sum(axis=1)
        row, view = spans(starts.ravel(), ends.ravel()), np.repeat(np.arange(len(counts)), counts)
        share = np.minimum(_MOST_POINTS / counts[view], 1)
        xy = (self.points.xy.take(row, axis=0) - corners.take(view, axis=0)) / cell
        views = SmallMaps(view, row, xy, self.points.weights[row] / share)
        return views.where(rng.random(len(row)) < share)

    def _ranges(
        self, low: NDArray[np.float64], high: NDArray[np.float64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The start and end, (boxes, strips), of each box's rows in each strip that it touches."""
        first, last = np.floor(low[:, 1:] / self._strip), np.floor(high[:, 1:] / self._strip)
        strips = first + np.arange((last - first).max() + 1)
        starts = np.searchsorted(self._keys, self._key(strips, low[:, :1]))
        ends = np.searchsorted(self._keys, self._key(strips, high[:, :1]))
        return starts, np.where(strips <= last, ends, starts)

    def _key(self, strip: NDArray[np.float64], x: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(strip * self._span + np.clip(x - self._west, 0, self._span - 0.5))
