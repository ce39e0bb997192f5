"""Many polygons at once as runs of cells: those of one column whose centres a polygon holds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import spans
from .grid import CellIndex, Ints, cell_keys
from .rings import Rings

# A position counts as this many metres further north-east, so that it lies on no edge. Like a
# cell, a rectangle then has its west and south edges and lacks the other two.
NUDGE = 1e-4
_FARTHEST = 2**30


class Runs(NamedTuple):
    """Each run's polygon, its column, its first row, and the row after its last."""

    owners: Ints
    cols: Ints
    souths: Ints
    norths: Ints

    @classmethod
    def of(cls, outlines: Rings, cell_size: float, columns: Ints) -> Runs:
        """Those in some sorted `columns`, in the order of the shapes."""
        xy, rings, owners = outlines
        x, y = ((xy - NUDGE) / cell_size - 0.5).T
        # How many of the columns have their centres west of each vertex.
        passed = columns.searchsorted(np.ceil(x).clip(-_FARTHEST, _FARTHEST).astype(np.int64))
        edges = np.flatnonzero((rings[1:] == rings[:-1]) & (passed[1:] != passed[:-1]))
        firsts, lasts = np.sort([passed[edges], passed[edges + 1]], axis=0)
        slopes = (y[edges + 1] - y[edges]) / (x[edges + 1] - x[edges])
        slopes = np.repeat(slopes, lasts - firsts)
        edges, cols = np.repeat(edges, lasts - firsts), columns[spans(firsts, lasts)]
        heights = y[edges] + (cols - x[edges]) * slopes
        rows = np.ceil(heights).clip(-_FARTHEST, _FARTHEST).astype(np.int64)
        # Going north, a column's line enters and leaves a polygon in turn.
        order = np.lexsort((cell_keys(cols, rows), owners[edges]))
        enter, leave = order[::2], order[1::2]
        runs = cls(owners[edges[enter]], cols[enter], rows[enter], rows[leave])
        return runs.take(runs.norths > runs.souths)

    def take(self, which: Any) -> Runs:
        return Runs(*(each[which] for each in self))

    def within(self, keys: Ints) -> tuple[Ints, Ints]:
        """Where each run starts and ends among the sorted keys of some cells."""
        starts = keys.searchsorted(cell_keys(self.cols, self.souths))
        return starts, keys.searchsorted(cell_keys(self.cols, self.norths))

    def by_square(self, squares: CellIndex, side: int) -> Iterator[tuple[int, Runs]]:
        """Each of some squares of `side` cells that any run passes through, and those runs."""
        north = (self.norths - 1) // side + 1
        coarse = Runs(self.owners, self.cols // side, self.souths // side, north)
        starts, ends = coarse.within(squares.keys)
        met = spans(starts, ends)
        order = met.argsort(kind="stable")
        met, runs = met[order], np.repeat(np.arange(len(starts)), ends - starts)[order]
        firsts = np.flatnonzero(np.diff(met, prepend=-1))
        for square, some in zip(met[firsts].tolist(), np.split(runs, firsts[1:])):
            yield square, self.take(some)


def reduced(how: np.ufunc, totals: NDArray[Any], owners: Ints, values: NDArray[Any]) -> None:
    """Fold rows of `values` into the `totals` of their sorted `owners`."""
    if len(owners):
        firsts = np.flatnonzero(np.concatenate([[True], owners[1:] != owners[:-1]]))
        own = owners[firsts]
        totals[own] = how(totals[own], how.reduceat(values, firsts, dtype=values.dtype))
