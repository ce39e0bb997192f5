"""Shapes as cells: which cells and positions a shape holds, and which cells it touches.

Many polygons are handled at once as runs: the cells of one column whose centres a polygon holds.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..progress import SILENT, Progress
from .grid import Box, CellIndex, Ints, cell_keys, distinct
from .rings import Rings

# A position counts as this many metres further north-east, so that it lies on no edge. Like a
# cell, a rectangle then has its west and south edges and lacks the other two.
NUDGE = 1e-4
_FARTHEST = 2**30

_SHAPELY_2 = hasattr(shapely, "contains_xy")
_contains = (
    shapely.contains_xy if _SHAPELY_2 else importlib.import_module("shapely.vectorized").contains
)

# An edge within this share of a cell from a grid line is on it. A result that comes back as a
# query, by way of another CRS, then still covers its own cells and no others.
_SLACK = 1e-3
# More positions than this are first sorted out on a grid with so many cells across the shape.
_MANY, _FINE = 5000, 96


class Runs(NamedTuple):
    """Each run's polygon, its column, its first row, and the row after its last."""

    owners: Ints
    cols: Ints
    souths: Ints
    norths: Ints

    @classmethod
    def of(cls, outlines: Rings, cell_size: float, columns: Ints) -> Runs:
        """The runs of some rings in sorted `columns` of the grid, in the order of the shapes."""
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


def holds(shape: BaseGeometry, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each position lies inside a polygon.

    Like a cell, a rectangle has its west and south edges and lacks the other two.
    """
    if not x.size:
        return np.zeros(x.shape, dtype=bool)
    if x.size > _MANY and x.shape == y.shape and shape.area > 100:
        return _holds_many(shape, x, y)
    return _holds_each(shape, x, y)


def _holds_each(shape: BaseGeometry, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
    if _SHAPELY_2:
        shapely.prepare(shape)
    inside: NDArray[np.bool_] = _contains(shape, x + NUDGE, y + NUDGE)
    return inside


def _holds_many(shape: BaseGeometry, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
    """Off the outline, a position is inside if the centre of its cell of a fine grid is."""
    west, south, east, north = shape.bounds
    size = max(east - west, north - south) / _FINE
    box = Box.around(shape.bounds, size).grown(1)
    # Along each column, 1 where a run starts and -1 after it, to be added up.
    states = np.zeros((box.width, box.height), np.int8)
    runs = Runs.of(Rings.of([shape]), size, np.arange(box.col, box.col + box.width, dtype=np.int64))
    states[runs.cols - box.col, runs.souths - box.row] = 1
    states[runs.cols - box.col, runs.norths - box.row] -= 1
    states = states.cumsum(axis=1, dtype=np.int8)
    edge = outline(shape, size)
    states[edge.cols - box.col, edge.rows - box.row] = 2
    cols = ((x + NUDGE) / size - box.col).clip(0, box.width - 1).astype(np.int64)
    rows = ((y + NUDGE) / size - box.row).clip(0, box.height - 1).astype(np.int64)
    found = states.take(cols * box.height + rows)
    inside, unsure = found == 1, found == 2
    if unsure.any():
        inside[unsure] = _holds_each(shape, x[unsure], y[unsure])
    return inside


def holds_centres(shape: BaseGeometry, cols: Ints, rows: Ints, size: float) -> NDArray[np.bool_]:
    """Whether a polygon holds the centre of each cell."""
    return holds(shape, (cols + 0.5) * size, (rows + 0.5) * size)


def outline(shape: BaseGeometry, cell_size: float) -> CellIndex:
    """The cells that a shape's points, lines and polygon edges pass through."""
    keys = [np.empty(0, dtype=np.int64)]
    for path in _paths(shape):
        vertices = np.asarray(path.coords)[:, :2] / cell_size
        cols, rows = np.floor(np.concatenate([vertices, _crossings(vertices)]).T).astype(np.int64)
        keys.append(cell_keys(cols, rows))
    return CellIndex(distinct(np.concatenate(keys)))


def _paths(shape: BaseGeometry) -> Iterator[BaseGeometry]:
    if shape.is_empty:
        return
    if hasattr(shape, "geoms"):
        for part in shape.geoms:
            yield from _paths(part)
    elif shape.geom_type == "Polygon":
        yield from (shape.exterior, *shape.interiors)
    else:
        yield shape


def _crossings(vertices: NDArray[np.float64]) -> NDArray[np.float64]:
    """A position on either side of each grid line that a path crosses."""
    start, step = vertices[:-1], np.diff(vertices, axis=0)
    cells = np.floor(vertices).astype(np.int64)
    positions = []
    for axis in (0, 1):
        first = np.minimum(cells[:-1, axis], cells[1:, axis]) + 1
        last = np.maximum(cells[:-1, axis], cells[1:, axis]) + 1
        segment, lines = np.repeat(np.arange(len(start)), last - first), spans(first, last)
        along = (lines - start[segment, axis]) / step[segment, axis]
        for side in (-0.5, 0.5):
            position = start[segment] + along[:, None] * step[segment]
            position[:, axis] = lines + side
            positions.append(position)
    return np.concatenate(positions)


class Cover:
    """Many shapes, each with a margin, drawn on the grid where and when they are needed."""

    def __init__(
        self,
        shapes: Sequence[BaseGeometry],
        cell_size: float,
        margin: float = 0,
        progress: Progress = SILENT,
    ) -> None:
        self._progress = progress
        self._shapes = [shape for shape in shapes if not shape.is_empty]
        self._cell_size = cell_size
        self._margin = margin
        bounds = np.array([shape.bounds for shape in self._shapes]).reshape(-1, 4)
        self._bounds = (bounds + 1.01 * margin * np.array([-1, -1, 1, 1])).T / cell_size
        self._drawn: dict[tuple[int, float], tuple[BaseGeometry, CellIndex]] = {}

    def _near(self, box: Box) -> Iterator[int]:
        """The shapes whose bounds meet a box."""
        west, south, east, north = self._bounds
        across = (west <= box.col + box.width) & (east >= box.col)
        for index in np.flatnonzero(across & (south <= box.row + box.height) & (north >= box.row)):
            self._progress.check()
            yield int(index)

    def meeting(self, corners: Ints, shape: tuple[int, int]) -> list[int]:
        """Which of some equal boxes, with `corners` (2, n), meet the bounds of all the shapes."""
        low, high = (
            self._bounds[:2].min(axis=1, initial=np.inf),
            self._bounds[2:].max(axis=1, initial=-np.inf),
        )
        meets = ((high >= corners.T) & (corners.T + shape >= low)).all(axis=1)
        return list(map(int, np.flatnonzero(meets)))

    def touched(self, box: Box) -> NDArray[np.bool_]:
        """The cells of a box that any shape reaches into."""
        mask = np.zeros((box.width, box.height), dtype=bool)
        for index in self._near(box):
            part = Box.around(self._bounds[:, index], 1).clipped(box)
            if mask[part.within(box)].all():
                continue
            shape, edge = self._draw(index, -_SLACK)
            if shape.area > 0:
                mask[part.within(box)] |= holds_centres(shape, *part.cells(), self._cell_size)
            cells = edge.in_box(box)
            mask[edge.cols[cells] - box.col, edge.rows[cells] - box.row] = True
        return mask

    def covered(self, box: Box) -> NDArray[np.bool_]:
        """The cells of a box that lie wholly inside one of the polygons."""
        mask = np.zeros((box.width, box.height), dtype=bool)
        for index in self._near(box):
            shape, edge = self._draw(index, _SLACK)
            inside = holds_centres(shape, *box.cells(), self._cell_size)
            cells = edge.in_box(box)
            inside[edge.cols[cells] - box.col, edge.rows[cells] - box.row] = False
            mask |= inside
        return mask

    def held(self, box: Box) -> NDArray[np.bool_]:
        """The cells of a box whose south-west corner lies inside one of the polygons."""
        mask = np.zeros((box.width, box.height), dtype=bool)
        for index in self._near(box):
            shape = self._shapes[index]
            part = Box.around(shape.bounds, self._cell_size).clipped(box)
            cols, rows = part.cells()
            mask[part.within(box)] |= holds(shape, cols * self._cell_size, rows * self._cell_size)
        return mask

    def _draw(self, index: int, slack: float) -> tuple[BaseGeometry, CellIndex]:
        if (index, slack) not in self._drawn:
            shape = self._shapes[index]
            if self._margin:
                # A buffer's chords cut inside the true arc, by 0.12% at this resolution.
                shape = shape.buffer(self._margin * 1.0013, 16)
            elif shape.area > 0:
                eased = shape.buffer(slack * self._cell_size, join_style=2)
                shape = shape if eased.is_empty else eased
            self._drawn[index, slack] = shape, outline(shape, self._cell_size)
        return self._drawn[index, slack]
