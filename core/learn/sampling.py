"""Random regions of a layer with the points round them, many at once."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from ..attributes.vectors import spans
from ..model.inputs import category_codes
from ..regions.points import Points
from .recipe import Recipe

_LEAST_POINTS = 50


@dataclass(frozen=True)
class Views:
    """Points of many small maps: each one's `view`, its `row` in the layer, and `xy` in cells."""

    view: NDArray[np.int64]
    row: NDArray[np.int64]
    xy: NDArray[np.float64]
    weights: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.view)

    def where(self, keep: NDArray[np.bool_]) -> Views:
        """The points that `keep` marks."""
        kept = np.flatnonzero(keep)
        return Views(*(getattr(self, part.name).take(kept, axis=0) for part in fields(self)))

    def join(self, other: Views, first_view: int) -> Views:
        """These views and the `other`'s, numbered from `first_view`."""
        other = replace(other, view=other.view + first_view)
        names = [part.name for part in fields(self)]
        return Views(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))

    def inside(self, sizes: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which points lie in their view's frame, which runs from the origin to its size."""
        x, y = self.xy.T
        return (x >= 0) & (y >= 0) & (x < sizes[self.view, 0]) & (y < sizes[self.view, 1])


class Sampler:
    """A layer, sorted into strips so that the points of many boxes come in one call."""

    def __init__(self, points: Points, recipe: Recipe) -> None:
        region_size, self._most_points = recipe.region_size, recipe.most_points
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
        # Between drawing by area and drawing by point, so suburbs and centres both come up.
        blocks = np.floor(self.points.xy / region_size)
        _, block, counts = np.unique(
            blocks[:, 0] + 1j * blocks[:, 1], return_inverse=True, return_counts=True
        )
        crowd = counts[block]
        self._odds = np.cumsum(np.minimum(crowd / _LEAST_POINTS, 1) ** 2 / crowd**recipe.by_area)

    def corners(
        self, count: int, sides: NDArray[np.float64], rng: np.random.Generator
    ) -> NDArray[np.float64]:
        """The south-west corners of inhabited rectangles, preferring those with enough points."""
        picks = np.searchsorted(self._odds, rng.uniform(0, self._odds[-1], 4 * count))
        corners = self.points.xy[picks] - rng.uniform(0.1, 0.9, (len(picks), 2)) * sides
        order = np.argsort(-np.minimum(self._counts(corners, sides), _LEAST_POINTS), kind="stable")
        return corners[order[:count]]

    def views(
        self,
        corners: NDArray[np.float64],
        size: NDArray[np.int64],
        margin: float,
        cell: float,
        rng: np.random.Generator,
    ) -> Views:
        """The points within `margin` cells of frames of `size` cells, in cells from `corners`."""
        starts, ends = self._ranges(corners - margin * cell, corners + (size + margin) * cell)
        row = spans(starts.ravel(), ends.ravel())
        view = np.repeat(np.arange(len(corners)), (ends - starts).sum(axis=1))
        share = self._most_points / np.maximum(self._counts(corners, size.astype(float) * cell), 1)
        kept = np.flatnonzero(rng.random(len(row)) < share[view])
        row, view = row[kept], view[kept]
        xy = (self.points.xy.take(row, axis=0) - corners.take(view, axis=0)) / cell
        return Views(view, row, xy, self.points.weights[row] / np.minimum(share, 1)[view])

    def _counts(
        self, corners: NDArray[np.float64], sides: NDArray[np.float64]
    ) -> NDArray[np.int64]:
        """The points in each rectangle, to the nearest strip."""
        half = np.array([0, self._strip / 2])
        starts, ends = self._ranges(corners + half, corners + sides - half)
        return np.asarray((ends - starts).sum(axis=1))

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
