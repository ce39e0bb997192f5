"""The fixed grid: cells counted from the frame's origin, and a sparse index of them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..limits import MIN_CELL_SIZE
from .points import Bounds

Ints = NDArray[np.int64]

_COLUMN = 2**32
_FARTHEST = 2**30
_REMEMBERED = 2**16


class Box(NamedTuple):
    """A rectangle of cells."""

    col: int
    row: int
    width: int
    height: int

    @classmethod
    def around(cls, bounds: Bounds, cell_size: float) -> Box:
        """The cells that reach into `bounds`."""
        west, south, east, north = (math.floor(edge / cell_size) for edge in bounds)
        return cls(west, south, east - west + 1, north - south + 1)

    def grown(self, margin: int) -> Box:
        """This box with `margin` more cells on every side."""
        width, height = self.width + 2 * margin, self.height + 2 * margin
        return Box(self.col - margin, self.row - margin, width, height)

    def clipped(self, other: Box) -> Box:
        """The cells that both boxes hold, perhaps none."""
        col, row = max(self.col, other.col), max(self.row, other.row)
        east = min(self.col + self.width, other.col + other.width)
        north = min(self.row + self.height, other.row + other.height)
        return Box(col, row, max(east - col, 0), max(north - row, 0))

    def within(self, outer: Box) -> tuple[slice, slice]:
        """This box's place in an array over `outer`."""
        col, row = self.col - outer.col, self.row - outer.row
        return slice(col, col + self.width), slice(row, row + self.height)

    def cells(self) -> tuple[Ints, Ints]:
        """The column and row of every cell, each (width, height)."""
        cols, rows = np.indices((self.width, self.height), dtype=np.int64)
        return cols + self.col, rows + self.row

    def bounds(self, cell_size: float) -> Bounds:
        """The edges in metres."""
        east, north = self.col + self.width, self.row + self.height
        return self.col * cell_size, self.row * cell_size, east * cell_size, north * cell_size


def cell_size_for(shape: BaseGeometry, cells_across: float) -> float:
    """The rung of the ladder ... 50, 70, 100, 140, 200 ... that suits a query's size."""
    west, south, east, north = shape.bounds
    # A strip is measured by its length too, or it would span very many cells.
    side = max(math.sqrt(shape.area), max(east - west, north - south) / 4)
    wanted = max(side / cells_across, 2 * MIN_CELL_SIZE)
    octave, half = divmod(round(2 * math.log2(wanted / 100)), 2)
    return (140 if half else 100) * 2.0**octave


def cells_of(xy: NDArray[np.float64], cell_size: float) -> tuple[Ints, Ints]:
    """The column and row of each position."""
    cells = xy.T / cell_size
    cols, rows = np.floor(cells, out=cells).clip(-_FARTHEST, _FARTHEST, out=cells).astype(np.int64)
    return cols, rows


def cell_keys(cols: Ints, rows: Ints) -> Ints:
    """One number for each cell, which sorts by column and then by row."""
    return cols * _COLUMN + rows


def unrepeated(keys: Ints) -> Ints:
    """Drops runs of one key, which spares most of a sort: neighbouring cells share a square."""
    return keys[np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))]


def distinct(keys: Ints) -> Ints:
    """Sorted and without repeats. NumPy 2's `unique` hashes them first, which is far slower."""
    return unrepeated(np.sort(keys, axis=None))


def cell_numbers(xy: NDArray[np.float64], cell_size: float) -> Ints:
    """For each position, the number of its cell among those that hold any, in key order."""
    keys = cell_keys(*cells_of(xy, cell_size))
    return distinct(keys).searchsorted(keys)


class CellIndex:
    """A set of cells, sorted so that those in any box are found by bisection."""

    def __init__(self, sorted_keys: Ints) -> None:
        self.keys = sorted_keys
        self.cols = (sorted_keys + _COLUMN // 2) // _COLUMN
        self.rows = sorted_keys - self.cols * _COLUMN
        self._last_columns: tuple[Any, tuple[Ints, Ints]] | None = None

    def __len__(self) -> int:
        return len(self.keys)

    def in_box(self, box: Box) -> Ints:
        """The indices of the cells in a box of any size."""
        first, last = self.cols.searchsorted((box.col, box.col + box.width))
        if last - first > 100 * int(box.width):
            starts, ends = self.columns(np.array([[box.col], [box.row]]), box.width, box.height)
            return spans(starts[0], ends[0])
        rows = self.rows[first:last]
        return first + np.flatnonzero((rows >= box.row) & (rows < box.row + box.height))

    def hull(self, cells: Ints) -> Box:
        """The box round some cells, given in order."""
        west, east, rows = int(self.cols[cells[0]]), int(self.cols[cells[-1]]), self.rows[cells]
        south = int(rows.min())
        return Box(west, south, east - west + 1, int(rows.max()) - south + 1)

    def squares(self, cells: Ints | slice, side: int, margin: int) -> CellIndex:
        """The squares of this side that any of some cells is within `margin` of."""
        cols, rows = self.cols[cells], self.rows[cells]
        steps = [*range(-margin, margin, side), margin]
        keys = [
            unrepeated(cell_keys((cols + across) // side, (rows + up) // side))
            for across in steps
            for up in steps
        ]
        return CellIndex(distinct(np.concatenate(keys)))

    def inhabited(self, box: Box, side: int, margin: int) -> list[Box]:
        """The parts of a box in the squares of this side that a cell is within `margin` of."""
        squares = self.squares(self.in_box(box.grown(margin)), side, margin)
        parts = (
            Box(col * side, row * side, side, side).clipped(box)
            for col, row in zip(squares.cols.tolist(), squares.rows.tolist())
        )
        return [part for part in parts if part.width and part.height]

    def in_boxes(self, corners: Ints, width: int, height: int) -> tuple[Ints, Ints, Ints]:
        """The cells in equal boxes with south-west `corners` (2, n).

        Gives the box, the index and the place (2, m) within that box of each.
        """
        starts, ends = self.columns(corners, width, height)
        boxes = np.repeat(np.arange(len(starts)), (ends - starts).sum(axis=1))
        cells = spans(starts.ravel(), ends.ravel())
        places = np.stack([self.cols[cells], self.rows[cells]]) - corners.take(boxes, axis=1)
        return boxes, cells, places

    def totals(self, running: NDArray[Any], corners: Ints, width: int, height: int) -> NDArray[Any]:
        """The sum in each such box of values whose `running` total, from 0, follows the cells."""
        totals = np.zeros(corners.shape[1], dtype=running.dtype)
        for first in range(0, len(totals), 4096):
            starts, ends = self.columns(corners[:, first : first + 4096], width, height)
            totals[first : first + 4096] = (running[ends] - running[starts]).sum(axis=1)
        return totals

    def ranks(self, corners: Ints, width: int, height: int) -> Ints:
        """How many cells sort before each place (width, height + 1, n) of such boxes."""
        starts, ends = (each.ravel() for each in self.columns(corners, width, height))
        steps = np.zeros((len(starts), height + 1), np.int64)
        steps[:, 0] = starts
        steps[1:, 0] -= ends[:-1]
        feet = np.arange(1, steps.size, height + 1, dtype=np.int64) - corners[1].repeat(width)
        flat = steps.reshape(-1)
        flat[self.rows.take(spans(starts, ends)) + feet.repeat(ends - starts)] = 1
        return flat.cumsum(out=flat).reshape(-1, width, height + 1).transpose(1, 2, 0)

    @cached_property
    def running_places(self) -> NDArray[np.int32]:
        """Running totals, from 0 and wrapping round, of 1, the column and the row of each cell."""
        # The fourth channel is spare: NumPy copies rows of 16 bytes faster than rows of 12.
        running = np.zeros((len(self) + 1, 4), np.int32)
        running[:, 0] = np.arange(len(running))
        running[1:, 1], running[1:, 2] = self.cols.cumsum(), self.rows.cumsum()
        return running

    def columns(self, corners: Ints, width: int, height: int) -> tuple[Ints, Ints]:
        """Where the cells of each column (n, width) of such boxes start and end."""
        # The tables of one group of windows ask this one after another.
        asked, known = (corners.tobytes(), width, height), self._last_columns
        if known is not None and known[0] == asked:
            return known[1]
        # Each end is sought right after its start, along much the same path.
        keys = np.empty((corners.shape[1], width, 2), np.int64)
        keys[..., 0] = cell_keys(corners[0, :, None] + np.arange(width), corners[1, :, None])
        keys[..., 1] = keys[..., 0] + height
        found = self.keys.searchsorted(keys)
        found.flags.writeable = False
        if found.size <= _REMEMBERED:
            self._last_columns = asked, (found[..., 0], found[..., 1])
        return found[..., 0], found[..., 1]


def overlaid(box: Box, across: int, up: int) -> Iterator[tuple[tuple[int, int], Box, Box]]:
    """The tiles of this size that a box meets: each one's place, the part in it, and its box."""
    for col in range(box.col // across, (box.col + box.width - 1) // across + 1):
        for row in range(box.row // up, (box.row + box.height - 1) // up + 1):
            whole = Box(col * across, row * up, across, up)
            yield (col, row), whole.clipped(box), whole
