"""A layer's land cut into shards: rectangles of about equal work, each indexed by itself."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import NDArray
from ..regions.grid import CellIndex, Ints, cell_keys, cells_of
from ..regions.points import Bounds
from ..regions.zones import zones_at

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
        """Those of several pieces of a layer together."""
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


def grown(bounds: Bounds, margin: float) -> Bounds:
    """A rectangle with each edge moved out."""
    west, south, east, north = bounds
    return west - margin, south - margin, east + margin, north + margin


def meeting(rectangles: Any, bounds: Any) -> NDArray[np.bool_]:
    """Whether each of some rectangles (n, 4) touches one more."""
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
