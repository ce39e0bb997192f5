"""The cells that stand for a shape."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from .features import FeatureMap
from .grid import Box, Ints, cell_keys, cells_of
from .shapes import holds, holds_centres
from .tiles import TILE

# A shape over more cells than this is pooled in the inhabited tiles only.
_LARGE_BOX = 2**17
# Positions tried along each side of a cell, to see how much of it a shape covers.
_SAMPLES = 4
_MITRED, _LONGEST_MITRE = 2, 1.5


class RegionCells:
    """A polygon on a layer's grid. It stands for the cells whose centres it holds."""

    def __init__(self, features: FeatureMap, shape: BaseGeometry) -> None:
        self.features, self.shape = features, shape

    @cached_property
    def occupied(self) -> Ints:
        """Those of its cells that hold points."""
        index, found = self.features.counts.index, [np.empty(0, np.int64)]
        for box, mask in zip(*self._masks):
            cells = index.in_box(box)
            found.append(cells[mask[index.cols[cells] - box.col, index.rows[cells] - box.row]])
        return np.concatenate(found)

    def grown(self, margin: int) -> BaseGeometry:
        """The polygon with its edges moved out by a number of cells. A rectangle stays one."""
        if not margin:
            return self.shape
        distance = margin * self.features.cell_size
        return self._trimmed.buffer(distance, join_style=_MITRED, mitre_limit=_LONGEST_MITRE)

    def occupied_within(self, margin: int) -> Ints:
        """The cells that hold points, among those of the grown polygon."""
        if not margin:
            return self.occupied
        shape, size, index = self.grown(margin), self.features.cell_size, self.features.counts.index
        if shape.is_empty:
            return np.empty(0, np.int64)
        cells = index.in_box(Box.around(shape.bounds, size))
        return cells[holds_centres(shape, index.cols[cells], index.rows[cells], size)]

    def cell_features(self) -> Iterator[NDArray[Any]]:
        """The CNN's features (n, channels) of its cells, in pieces."""
        boxes, masks = self._masks
        for number, (cols, rows, values) in self.features.tiles.patches(boxes):
            yield values[masks[number][cols - boxes[number].col, rows - boxes[number].row]]

    def covered_features(self) -> Iterator[tuple[NDArray[np.float64], NDArray[Any]]]:
        """The share that it covers of each cell near it, and the features of those, in pieces."""
        size, steps = self.features.cell_size, (np.arange(_SAMPLES) + 0.5) / _SAMPLES
        near = Box.around(self.shape.bounds, size)
        for _, (cols, rows, values) in self.features.tiles.patches([near]):
            x, y = np.broadcast_arrays(cols + steps[:, None, None], rows + steps[:, None])
            yield holds(self.shape, x * size, y * size).mean(axis=(0, 1)), values

    @cached_property
    def _trimmed(self) -> BaseGeometry:
        # Detail far below a cell would only make each buffer slow.
        return self.shape.simplify(self.features.cell_size / 20)

    @cached_property
    def _masks(self) -> tuple[list[Box], list[NDArray[np.bool_]]]:
        """Boxes, and the cells of each that stand for the shape."""
        features, shape = self.features, self.shape
        size, index = features.cell_size, features.counts.index
        box = Box.around(shape.bounds, size)
        large = box.width * box.height > _LARGE_BOX
        parts = index.inhabited(box, TILE, features.model.spread) if large else [box]
        masks = [holds_centres(shape, *part.cells(), size) for part in parts]
        occupied = index.in_box(box)
        if holds_centres(shape, index.cols[occupied], index.rows[occupied], size).any():
            return parts, masks
        # A sliver has the cells of its points, and a shape between centres has one cell.
        xy = features.counts.inside(shape).xy
        if not len(xy) and not any(mask.any() for mask in masks):
            xy = np.array(shape.representative_point().coords)[:, :2]
        cols, rows = cells_of(xy, size)
        for part, mask in zip(parts, masks):
            mask |= np.isin(cell_keys(*part.cells()), cell_keys(cols, rows))
        return parts, masks
