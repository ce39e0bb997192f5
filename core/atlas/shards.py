"""A layer's land cut into shards: rectangles of about equal work, each indexed by itself.

A shard's points are stored by square, so that those of a few places can be read alone.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import Attributes, offsets, spans
from ..regions.grid import Box, CellIndex, Ints, cell_keys, cells_of
from ..regions.points import Bounds, Points
from ..regions.zones import zones_at
from .pages import PageReader, PageWriter

# The work of a shard, in points. Thinly settled land costs more, so each plot counts as some too.
SHARD_WORK = 200_000
_PLOT_WORK = 20
_PLOT, _LEAST_PLOT = 8, 4000


def plot_side(region_size: float) -> float:
    """The metres along a plot: one of the squares that shards are made of."""
    return region_size * max(_PLOT, math.ceil(_LEAST_PLOT / region_size))


class Plots(NamedTuple):
    """The inhabited plots, as sorted `keys`, and the points in each."""

    side: float
    keys: Ints
    counts: Ints

    @classmethod
    def of(cls, xy: NDArray[np.float64], region_size: float) -> Plots:
        side = plot_side(region_size)
        return cls(side, *np.unique(cell_keys(*cells_of(xy, side)), return_counts=True))

    @classmethod
    def joined(cls, pieces: Sequence[Plots]) -> Plots:
        """The plots of several pieces of a layer."""
        sides, keys, counts = zip(*pieces)
        distinct, rows = np.unique(np.concatenate(keys), return_inverse=True)
        return cls(sides[0], distinct, np.bincount(rows, np.concatenate(counts)).astype(np.int64))

    def shards(self, work: float) -> list[Bounds]:
        """Rectangles that cover the plots and a plot's width round them, and do not overlap."""
        index = CellIndex(self.keys)
        places, costs = np.stack([index.cols, index.rows]), self.counts + _PLOT_WORK
        edges = [*(places.min(axis=1) - 1).tolist(), *(places.max(axis=1) + 2).tolist()]
        found = np.array(_split(places, costs, edges, work), np.int64) * self.side
        return [(west, south, east, north) for west, south, east, north in found.tolist()]

    def zone_hulls(self) -> list[list[float]]:
        """On the world's plane, the bounds of the plots of each zone that has any."""
        index = CellIndex(self.keys)
        corners = np.column_stack([index.cols, index.rows]) * self.side
        zones = zones_at(corners[:, 0] + self.side / 2)
        held = (corners[zones == zone] for zone in np.unique(zones))
        return [
            [*each.min(axis=0).tolist(), *(each.max(axis=0) + self.side).tolist()] for each in held
        ]


def touching(rectangles: Any, bounds: Any) -> NDArray[np.bool_]:
    """Whether each of some rectangles (n, 4) touches the `bounds`."""
    west, south, east, north = np.reshape(rectangles, (-1, 4)).T
    return np.asarray(
        (west <= bounds[2]) & (east >= bounds[0]) & (south <= bounds[3]) & (north >= bounds[1])
    )


def _split(places: Ints, costs: Ints, edges: list[int], work: float) -> list[list[int]]:
    count = math.ceil(costs.sum() / work)
    if count < 2 or len(costs) < 2:
        return [edges]
    axis = int(np.argmax(np.ptp(places, axis=1)))
    lines, rows = np.unique(places[axis], return_inverse=True)
    before = np.cumsum(np.bincount(rows, costs))
    cut = int(lines[1 + np.abs(before[:-1] - before[-1] * (count // 2) / count).argmin()])
    first, second, low = list(edges), list(edges), places[axis] < cut
    first[axis + 2] = second[axis] = cut
    return [
        *_split(places[:, low], costs[low], first, work),
        *_split(places[:, ~low], costs[~low], second, work),
    ]


def by_square(points: Points, side: float) -> Points:
    """The points in the order of their squares."""
    return points.take(np.argsort(cell_keys(*cells_of(points.xy, side)), kind="stable"))


def write_points(pages: PageWriter, points: Points, side: float) -> None:
    """Store points that are in the order of `by_square`."""
    squares, counts = np.unique(cell_keys(*cells_of(points.xy, side)), return_counts=True)
    attributes, firsts = points.attributes, offsets(counts)
    pages.add("squares", squares, whole=True)
    pages.add("starts", np.column_stack([firsts, attributes.starts[firsts]]))
    # Positions hardly pack at all, and are read three times as fast without.
    pages.add("xy", points.xy, compress=False)
    arrays: dict[str, NDArray[Any]] = {
        "weights": points.weights,
        "lengths": np.diff(attributes.starts).astype(np.int32),
        "categories": attributes.categories,
        "values": attributes.values,
    }
    for name, array in arrays.items():
        pages.add(name, array)


class StoredPoints:
    """What `write_points` has stored. `keys` and `labels` are those of the layer's categories."""

    def __init__(
        self, pages: PageReader, side: float, keys: tuple[str, ...], labels: tuple[str, ...]
    ) -> None:
        self._column, self._side, self._names = pages.column, side, (keys, labels)

    @cached_property
    def squares(self) -> CellIndex:
        return CellIndex(self._column("squares", "i").read())

    def counts(self) -> Ints:
        """The points in each square."""
        return np.diff(self._column("starts", "i", 2).read()[:, 0])

    def touched(self, areas: Any) -> Ints:
        """The squares that reach into some rectangles."""
        found = [self.squares.in_box(Box.around(bounds, self._side)) for bounds in areas]
        return np.unique(np.concatenate([np.empty(0, np.int64), *found]))

    def read(self, squares: Ints) -> Points:
        """The points in some squares."""
        column, xy = self._column, self._column("xy", "f", 2)
        starts, ends = np.split(column("starts", "i", 2)[np.append(squares, squares + 1)], 2)
        totals = len(xy), len(column("values", "f"))
        if (ends < starts).any() or ((ends - starts).sum(axis=0) > totals).any():
            raise ValueError("its points are out of order")
        rows, entries = spans(starts[:, 0], ends[:, 0]), spans(starts[:, 1], ends[:, 1])
        lengths, weights = column("lengths", "i")[rows], column("weights", "f")[rows]
        categories, values = column("categories", "i")[entries], column("values", "f")[entries]
        if (
            lengths.sum() != len(entries)
            or any((array < 0).any() for array in (lengths, weights, categories, values))
            or (categories >= len(self._names[0])).any()
        ):
            raise ValueError("its points are out of range")
        return Points(
            xy[rows], Attributes(*self._names, offsets(lengths), categories, values), weights
        )
