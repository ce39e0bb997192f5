"""Many small maps of a layer at once: drawing them, rectangles on them, and altering them.

The rectangles overlap, and so share the network's work.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from ...arrays import NDArray
from ...attributes.vectors import spans
from ...model.pattern import category_codes
from ...regions.grid import Ints, cell_keys, cells_of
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


class TrainingRegions(NamedTuple):
    """Each window's `view`, first cell `low` (n, 2), and the cell `high` past its last."""

    view: Ints
    low: Ints
    high: Ints

    def take(self, indices: Ints) -> TrainingRegions:
        """The given windows, in that order."""
        return TrainingRegions(*(part[indices] for part in self))

    def join(self, other: TrainingRegions, first_view: int) -> TrainingRegions:
        """These windows, then the `other`'s, whose views are numbered from `first_view`."""
        other = other._replace(view=other.view + first_view)
        return TrainingRegions(*map(np.concatenate, zip(self, other)))

    def covered(self, shape: tuple[int, int, int]) -> NDArray[np.bool_]:
        """The cells (view, column, row) that lie in any window."""
        steps = np.zeros((shape[0], shape[1] + 1, shape[2] + 1), np.int32)
        for x, x_sign in ((self.low, 1), (self.high, -1)):
            for y, y_sign in ((self.low, 1), (self.high, -1)):
                np.add.at(steps, (self.view, x[:, 0], y[:, 1]), x_sign * y_sign)
        return steps.cumsum(axis=1).cumsum(axis=2)[:, :-1, :-1] > 0

    def members(self, cells: Ints, shape: tuple[int, int, int]) -> tuple[Ints, Ints]:
        """Which of some sorted flat `cells` each window holds, one after another, and how many."""
        starts, ends = self._columns(cells, shape)
        return spans(starts.ravel(), ends.ravel()), (ends - starts).sum(axis=1)

    def counts(self, views: SmallMaps, shape: tuple[int, int, int]) -> Ints:
        """How many points each window holds."""
        starts, ends = self._columns(flat_cells(views, shape)[1], shape)
        return np.asarray((ends - starts).sum(axis=1))

    def gaps(self, others: TrainingRegions) -> NDArray[np.int16]:
        """The cells between each window and each of the `others`: negative where they overlap."""
        low, high, other_low, other_high = (
            part.T.astype(np.int16, order="C") for part in (*self[1:], *others[1:])
        )
        apart = np.maximum(
            low[..., None] - other_high[:, None], other_low[:, None] - high[..., None]
        )
        return np.where(self.view[:, None] == others.view, apart.max(axis=0), np.int16(2**14))

    def _columns(self, cells: Ints, shape: tuple[int, int, int]) -> tuple[Ints, Ints]:
        before = np.append(0, np.bincount(cells, minlength=math.prod(shape)).cumsum())
        columns = self.low[:, :1] + np.arange((self.high - self.low)[:, 0].max(initial=0))
        views = self.view[:, None].astype(np.int64)
        first = (views * shape[1] + np.minimum(columns, shape[1] - 1)) * shape[2]
        starts, ends = before[first + self.low[:, 1:]], before[first + self.high[:, 1:]]
        return starts, np.where(columns < self.high[:, :1], ends, starts)


def flat_cells(views: SmallMaps, shape: tuple[int, int, int]) -> tuple[Ints, Ints]:
    """The points that lie on the maps, in the order of their flat cells, and those cells."""
    x, y = np.floor(views.xy.T).astype(np.int64)
    on = np.flatnonzero((x >= 0) & (y >= 0) & (x < shape[1]) & (y < shape[2]))
    cells = (views.view[on] * shape[1] + x[on]) * shape[2] + y[on]
    order = np.argsort(cells)
    return on[order], cells[order]


def turned(views: SmallMaps, side: int, rng: np.random.Generator) -> SmallMaps:
    """The square maps under one of their eight symmetries."""
    xy = views.xy[:, rng.permutation(2)]
    return replace(views, xy=np.where(rng.random(2) < 0.5, side - xy, xy))


def stacked(views: SmallMaps, rng: np.random.Generator) -> SmallMaps:
    """Points gathered on shared spots, as geocoded addresses and the shops of a mall are."""
    pitch = rng.uniform(0.5, 3)
    x, y = np.floor(views.xy.T / pitch).astype(np.int64) % 128
    spots = (views.view.astype(np.int64) * 128 + x) * 128 + y
    _, first, spot = np.unique(spots, return_index=True, return_inverse=True)
    gathered = rng.random((len(views), 1)) < rng.uniform(0.4, 1)
    return replace(views, xy=np.where(gathered, views.xy[first[spot]], views.xy))


def swapped(
    views: SmallMaps,
    noise: NDArray[np.float64],
    rows: NDArray[np.int64],
    reach: float,
    rng: np.random.Generator,
) -> SmallMaps:
    """A share `noise` of each map's points gives way to any of `rows`, up to `reach` cells off."""
    chosen = np.flatnonzero(rng.random(len(views)) < noise[views.view])
    row, xy = views.row.copy(), views.xy.copy()
    row[chosen] = rng.choice(rows, len(chosen))
    xy[chosen] += rng.uniform(-reach, reach, (len(chosen), 2))
    return replace(views, row=row, xy=xy)


def shifted(views: SmallMaps, limits: NDArray[np.float64], rng: np.random.Generator) -> SmallMaps:
    """Each point moved by up to its map's limit, in cells."""
    length, angle = rng.random((2, len(views)), np.float32)
    angle *= 2 * np.pi
    step = length * limits[views.view] * np.array([np.cos(angle), np.sin(angle)])
    return replace(views, xy=views.xy + step.T)


def scattered(views: SmallMaps, sizes: NDArray[np.int64], rng: np.random.Generator) -> SmallMaps:
    """The points between the origin and each map's size, at random places there."""
    anywhere = rng.random((len(views), 2)) * sizes[views.view]
    return replace(views, xy=np.where(views.inside(sizes)[:, None], anywhere, views.xy))
