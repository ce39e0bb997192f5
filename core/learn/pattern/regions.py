"""Rectangles of cells on a batch's small maps. They overlap, and so share the network's work."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...arrays import NDArray
from ...attributes.vectors import spans
from ...regions.grid import Ints
from .sampling import SmallMaps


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
