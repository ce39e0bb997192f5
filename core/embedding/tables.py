"""Sums and maxima over any rectangle in constant time, for a group of equal windows.

Tables are arrays (width + 1, height + 1, windows, channels). A rectangle is its west, south,
east and north edge in cells, and a slot says which window holds it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..regions.grid import Ints
from .counts import ONE

Vectors = NDArray[np.float32]

# Vectors read from tables are in the scale of the roots of fixed-point sums: a power of two.
ROOT_ONE = np.float32(math.sqrt(ONE))
# Runs of more values than this are best added where they lie.
_LONG_RUN, _NO_BUFFER = 256, 128
_MOST_REPEATS = 1024


def roots(sums: NDArray[Any]) -> Vectors:
    """The vector of sum-pooled features."""
    vectors = sums.astype(np.float32)
    return np.sqrt(vectors, out=vectors)


def peaks(maxima: NDArray[Any]) -> Vectors:
    """The vector of max-pooled features."""
    return maxima.astype(np.float32) / ROOT_ONE


def narrowest(total: float) -> Any:
    """The type of a table whose boxes hold up to this `total`."""
    return np.int32 if total < 0.99 * 2**31 else np.int64


class Repeated:
    """Some `values` (..., channels), repeated as rows: NumPy is slow to broadcast short rows."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._rows = self._one = values[..., None, :]

    def rows(self, count: int) -> NDArray[Any]:
        """An array that broadcasts as (..., count, channels). Very many rows are not worth it."""
        rows = self._rows
        if count > _MOST_REPEATS:
            return self._one
        if rows.shape[-2] < count:
            rows = self._rows = self._one.repeat(min(2 * count, _MOST_REPEATS), axis=-2)
        return rows[..., :count, :]


class CellTable:
    """Values on the cells of windows with south-west `corners` (2, n)."""

    def __init__(
        self, corners: Ints, shape: tuple[int, int], channels: int, dtype: Any, make: Any = np.zeros
    ) -> None:
        count = corners.shape[1]
        self.array = make((shape[0] + 1, shape[1] + 1, count, channels), dtype)
        self.cells = self.array[1:, 1:]
        self._rows = self.array.reshape(math.prod(self.array.shape[:3]), channels)
        self._steps = np.array([(shape[1] + 1) * count, count] * 2)[:, None]
        self._origins = np.arange(count) - (corners * self._steps[:2]).sum(axis=0)

    @cached_property
    def _items(self) -> NDArray[Any]:
        """Each row as one item, which NumPy copies twice as fast."""
        return self._rows.view(np.dtype((np.void, self._rows.strides[0])))

    def put(self, cols: Ints, rows: Ints, slot: int, values: NDArray[Any]) -> None:
        """Set the values (n, channels) of some cells of the grid in one window."""
        across, up = self._steps[:2, 0].tolist()
        if not values.size:
            return
        places = cols * across + rows * up + (self._origins[slot] + across + up)
        items = np.ascontiguousarray(values, self._rows.dtype).view(self._items.dtype)
        self._items.put(places, items)

    def _edges(self, rectangles: Ints, slots: Ints) -> Ints:
        """Offsets of the four edges, such that a west or east plus a south or north is a row."""
        edges = rectangles * self._steps
        edges[::2] += self._origins.take(slots)
        return edges


class Integral(CellTable):
    """An integral image: fill `cells`, then `seal`. A window's total must fit the type."""

    @classmethod
    def of_running(
        cls, corners: Ints, ranks: Ints, running: NDArray[Any], step: int = 1
    ) -> Integral:
        """A sealed table from the `running` totals of sorted cells, read at their `ranks`.

        Those are totals up each column already, but for a constant that no rectangle's sum holds.
        They may wrap round. Each `step` columns make one.
        """
        shape = len(ranks) // step, ranks.shape[1] - 1
        table = cls(corners, shape, running.shape[1], running.dtype, np.empty)
        lines = table.array
        lines[0] = 0
        running.take(ranks[::step], axis=0, out=lines[1:], mode="clip")
        for column in range(1, step):
            lines[1:] += running.take(ranks[column::step], axis=0)
        _accumulate(lines)
        return table

    def add(self, cols: Ints, rows: Ints, slots: Ints, channels: Any, values: Any) -> None:
        """Add values to cells, given by their column and row within their window."""
        row = (cols + 1) * self._steps[0] + (rows + 1) * self._steps[1] + slots
        flat = self.array.reshape(-1)
        places = row * self.array.shape[3] + channels
        np.add.at(flat, places.ravel(), np.asarray(values, flat.dtype).ravel())

    def seal(self) -> Integral:
        """Turn the cells' values into running totals."""
        # One addition for each line of cells is several times faster than cumsum.
        _accumulate(self.array)
        # NumPy would copy each line, which has gaps, through its buffer and back.
        usual = np.setbufsize(_NO_BUFFER if self.array[0, 0].size > _LONG_RUN else np.getbufsize())
        try:
            _accumulate(self.array.swapaxes(0, 1))
        finally:
            np.setbufsize(usual)
        return self

    def corners(self, rectangles: Ints, slots: Ints) -> Ints:
        """The rows (4, n) that `read` needs for some rectangles."""
        edges, corners = self._edges(rectangles, slots), np.empty((4, len(slots)), np.int64)
        np.add(edges[::2], edges[1::2], out=corners[:2])
        np.add(edges[::2], edges[3::-2], out=corners[2:])
        return corners

    def rings(self, rectangles: Ints, slots: Ints, margins: Sequence[int]) -> Ints:
        """The rows (4, n, margins) that `read` needs for rectangles grown by each margin."""
        own, (across, up) = self.corners(rectangles, slots), self._steps[:2, 0].tolist()
        growth = np.array([[-across - up], [across + up], [up - across], [across - up]], np.int64)
        rings = np.empty((*own.shape, len(margins)), np.int64)
        for number, margin in enumerate(margins):
            np.add(own, margin * growth, out=rings[:, :, number])
        return rings

    def read(self, corners: Ints) -> NDArray[Any]:
        """Sums (n, channels)."""
        values = self._rows.take(corners, axis=0, mode="clip")
        sums: NDArray[Any] = values[0]
        sums += values[1]
        sums -= values[2]
        sums -= values[3]
        return sums

    def totals(self, rectangles: Ints, slots: Ints) -> NDArray[Any]:
        """The sum (n,) of the first channel over each rectangle."""
        return self.read(self.corners(rectangles, slots))[:, 0]

    def slide(
        self,
        start: tuple[int, int],
        end: tuple[int, int],
        count: tuple[int, int],
        step: tuple[int, int] = (1, 1),
    ) -> NDArray[Any]:
        """Sums (*count, windows, channels) over one rectangle of a window, moved step by step."""
        west, south, east, north = (
            slice(edge, edge + steps * stride, stride)
            for edge, steps, stride in zip((*start, *end), count * 2, step * 2)
        )
        strips = self.array[east] - self.array[west]
        sums: NDArray[Any] = strips[:, north] - strips[:, south]
        return sums


def _accumulate(lines: NDArray[Any]) -> None:
    for before, line in zip(lines[1:], lines[2:]):
        line += before


def running_maxima(values: NDArray[Any], length: int, axis: int) -> NDArray[Any]:
    """The maximum over `length` cells from each cell on, by doubling. Cut short at the end."""
    result = values.swapaxes(0, axis).copy(order="K")
    done = 1
    while done < length:
        step = min(done, length - done)
        result[:-step] = np.maximum(result[:-step], result[step:])
        done += step
    return result.swapaxes(0, axis)


class Doubling(CellTable):
    """Maxima over blocks whose sides double from a least size up; four cover a rectangle."""

    def __init__(self, corners: Ints, shape: tuple[int, int], channels: int) -> None:
        super().__init__(corners, shape, channels, np.float32)
        self._levels: dict[tuple[int, int], NDArray[Any]] = {}

    def maxima(self, rectangles: Ints, slots: Ints, least: Ints) -> NDArray[Any]:
        """Maxima (n, channels); 0, a lower bound, over a rectangle below `least` (2, 1)."""
        multiples = (rectangles[2:] - rectangles[:2]) // least
        levels = np.frexp(multiples)[1].astype(np.int64) - 1
        maxima = np.zeros((len(slots), self.array.shape[3]), self.array.dtype)
        names = np.where(levels.min(axis=0) < 0, -1, levels[0] * 64 + levels[1])
        for name in np.unique(names[names >= 0]).tolist():
            chosen = np.flatnonzero(names == name)
            across, up = divmod(name, 64)
            block = least << np.array([[across], [up]])
            starts = rectangles[:, chosen] + 1
            starts[2:] -= block
            edges = self._edges(starts, slots[chosen])
            rows = self._level(*block[:, 0].tolist()).reshape(self._rows.shape)
            maxima[chosen] = rows.take(edges[[0, 2, 0, 2]] + edges[[1, 3, 3, 1]], 0).max(axis=0)
        return maxima

    def _level(self, width: int, height: int) -> NDArray[Any]:
        if (width, height) not in self._levels:
            wide = running_maxima(self.array, width, 0)
            self._levels[width, height] = running_maxima(wide, height, 1)
        return self._levels[width, height]
