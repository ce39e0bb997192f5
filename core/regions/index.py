"""Which points lie in a rectangle or a polygon, and which squares of a grid hold points."""

from __future__ import annotations

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.vectors import spans
from .grid import Box, CellIndex, Ints, cell_keys, cells_of
from .points import Bounds
from .shapes import holds


class PointIndex:
    """Positions sorted by their cell, so that a look-up costs about as much as it finds.

    Every method gives rows of the sorted positions, `xy`. `order[rows]` are their rows as they were
    given. `index` holds the occupied cells, and `starts` the first row of each, then the end.
    """

    def __init__(self, xy: NDArray[np.float64], cell_size: float) -> None:
        keys = cell_keys(*cells_of(xy, cell_size))
        self.cell_size, self.order = cell_size, np.argsort(keys, kind="stable").astype(np.int64)
        self.xy, keys = xy.take(self.order, axis=0), keys[self.order]
        firsts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1)).astype(np.int64)
        self.index, self.starts = CellIndex(keys[firsts]), np.append(firsts, len(xy))

    def rows(self, cells: Ints) -> tuple[Ints, Ints]:
        """The rows in some occupied cells, and how many each cell has."""
        starts, ends = self.starts[cells], self.starts[cells + 1]
        return spans(starts, ends), ends - starts

    def rows_in(self, box: Box) -> Ints:
        """The rows in a box of cells."""
        return self.rows(self.index.in_box(box))[0]

    def rows_within(self, bounds: Bounds) -> Ints:
        """The rows in a rectangle, which has its west and south edges and lacks the other two."""
        rows = self.rows_in(Box.around(bounds, self.cell_size))
        (x, y), (west, south, east, north) = self.xy.take(rows, axis=0).T, bounds
        return rows[(x >= west) & (x < east) & (y >= south) & (y < north)]

    def rows_inside(self, shape: BaseGeometry) -> Ints:
        """The rows inside a polygon."""
        if shape.is_empty:
            return np.empty(0, np.int64)
        rows = self.rows_in(Box.around(shape.bounds, self.cell_size).grown(1))
        return rows[holds(shape, *self.xy.take(rows, axis=0).T)]


def occupied_squares(xy: NDArray[np.float64], size: float) -> tuple[NDArray[np.complex128], Ints]:
    """The squares of this side that hold positions, as column + row * 1j, and how many each has."""
    cells = np.floor(xy / size)
    return np.unique(cells[:, 0] + 1j * cells[:, 1], return_counts=True)
