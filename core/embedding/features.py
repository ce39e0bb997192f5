"""A layer on a grid with its features, and the one way to embed a region."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..model.network import Model
from ..regions.points import Points
from .counts import ONE, Counts, Unit
from .grid import Box, Ints, cell_keys, cells_of
from .shapes import holds, holds_centres
from .tiles import TILE, Tiles

# A shape over more cells than this is pooled in the inhabited tiles only.
_LARGE_BOX = 2**17
# Positions tried along each side of a cell, to see how much of it a shape covers.
_SAMPLES = 4


@dataclass(frozen=True, eq=False)
class RegionVector:
    """A region's sum of each category in `keys`, whose roots are its mix, and its layout.

    The arrays may have a leading axis, for several regions of one layer.
    """

    keys: tuple[str, ...]
    sums: NDArray[np.float64]
    layout: NDArray[np.float32]


class FeatureMap:
    """A layer on one grid, as one model sees it.

    A copy of part of a layer takes that layer's `unit`. One that is pooled only once is quicker
    with `tiled` off, which runs the CNN on the very cells asked for and keeps nothing.
    """

    def __init__(
        self,
        points: Points,
        cell_size: float,
        model: Model,
        unit: Unit | None = None,
        tiled: bool = True,
    ) -> None:
        self.counts = Counts(points, cell_size, unit)
        self.cell_size, self.model, self.unit = cell_size, model, self.counts.unit
        self.keys = points.attributes.keys
        self.cell_masses = np.asarray(model.mass(self.counts.cell_weights), dtype=np.float64)
        self._running_masses = np.append(0, np.cumsum(self.cell_masses))
        self.tiles = Tiles(self.counts, model, tiled)

    @property
    def nbytes(self) -> int:
        """The memory held, apart from the tiles."""
        return self.counts.nbytes + 2 * self.cell_masses.nbytes

    def pool(self, shape: BaseGeometry) -> RegionVector:
        """The vector of the cells whose centres a polygon holds."""
        n_max, index = self.model.n_max, self.counts.index
        maxima, layout_sums = np.zeros(n_max), np.zeros(self.model.n_sum, dtype=np.int64)
        sums = np.zeros(len(self.keys))
        boxes, masks = self._select(shape)
        for box, mask in zip(boxes, masks):
            cells = index.in_box(box)
            cells = cells[mask[index.cols[cells] - box.col, index.rows[cells] - box.row]]
            entries, _ = self.counts.entries(cells)
            categories = self.counts.points.attributes.categories[entries]
            sums += np.bincount(categories, self.counts.amounts[entries], len(sums))
        for number, (cols, rows, values) in self.tiles.patches(boxes):
            chosen = values[masks[number][cols - boxes[number].col, rows - boxes[number].row]]
            if n_max:
                maxima = np.maximum(maxima, chosen[:, :n_max].max(axis=0, initial=0))
            layout_sums += chosen[:, n_max:].sum(axis=0, dtype=np.int64)
        roots = np.sqrt(layout_sums.astype(np.float32) / np.float32(ONE))
        layout = np.concatenate([(maxima / ONE).astype(np.float32), roots])
        return RegionVector(self.keys, sums / ONE, layout)

    def covered_sums(self, shape: BaseGeometry) -> NDArray[np.float64]:
        """The sum of each category over the very points that a polygon holds."""
        rows, attributes = self.counts.rows_inside(shape), self.counts.points.attributes
        entries = spans(attributes.starts[rows], attributes.starts[rows + 1])
        amounts = self.counts.amounts[entries]
        return np.bincount(attributes.categories[entries], amounts, len(self.keys)) / ONE

    def covered_roots(self, shape: BaseGeometry) -> NDArray[np.float32]:
        """Layout's sum-pooled part, with each cell counted by the share that a polygon covers."""
        sums, steps = np.zeros(self.model.n_sum), (np.arange(_SAMPLES) + 0.5) / _SAMPLES
        for _, (cols, rows, values) in self.tiles.patches(
            [Box.around(shape.bounds, self.cell_size)]
        ):
            x, y = np.broadcast_arrays(cols + steps[:, None, None], rows + steps[:, None])
            shares = holds(shape, x * self.cell_size, y * self.cell_size).mean(axis=(0, 1))
            sums += shares @ values[:, self.model.n_max :]
        return np.sqrt(sums.astype(np.float32) / np.float32(ONE))

    def masses_near(self, corners: Ints, width: int, height: int) -> NDArray[np.float64]:
        """The most that the sum-pooled features add up to in boxes with `corners` (2, n)."""
        spread = self.model.spread
        sides = width + 2 * spread, height + 2 * spread
        return self.counts.index.totals(self._running_masses, corners - spread, *sides)

    def _select(self, shape: BaseGeometry) -> tuple[list[Box], list[NDArray[np.bool_]]]:
        """Boxes, and the cells of each that stand for a shape."""
        size, index = self.cell_size, self.counts.index
        box = Box.around(shape.bounds, size)
        large = box.width * box.height > _LARGE_BOX
        parts = index.inhabited(box, TILE, self.model.spread) if large else [box]
        masks = [holds_centres(shape, *part.cells(), size) for part in parts]
        occupied = index.in_box(box)
        if holds_centres(shape, index.cols[occupied], index.rows[occupied], size).any():
            return parts, masks
        # A sliver has the cells of its points, and a shape between centres has one cell.
        xy = self.counts.inside(shape).xy
        if not len(xy) and not any(mask.any() for mask in masks):
            xy = np.array(shape.representative_point().coords)[:, :2]
        cols, rows = cells_of(xy, size)
        for part, mask in zip(parts, masks):
            mask |= np.isin(cell_keys(*part.cells()), cell_keys(cols, rows))
        return parts, masks
