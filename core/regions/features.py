"""The CNN's features of a layer in lazy tiles, and the one way to embed a region."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ..model.network import Model
from .cache import Cache, shared_cache
from .counts import ONE, Counts, Unit
from .grid import Box, Ints, cell_keys, cells_of
from .points import Points
from .shapes import holds, holds_centres

TILE = 36

# Tiles are kept apart, or a large search would push out the very map that they belong to.
_tiles = Cache(384 * 2**20)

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


class _Patch(NamedTuple):
    box: Box
    values: NDArray[Any]

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def pooled(self, block: tuple[int, int]) -> _Patch:
        """Sums over the blocks of the grid that the patch reaches into."""
        values, corner = self.values, []
        for start, side in zip(self.box, block):
            first, offset = divmod(start, side)
            sums = np.zeros((-(-(offset + len(values)) // side), *values.shape[1:]), values.dtype)
            for line in range(min(side, len(values))):
                lines = values[line::side]
                sums[(offset + line) // side :][: len(lines)] += lines
            values = sums.swapaxes(0, 1)
            corner.append(first)
        return _Patch(Box(corner[0], corner[1], values.shape[0], values.shape[1]), values)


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
        self.tiled = tiled

    @property
    def nbytes(self) -> int:
        """The memory held, apart from the tiles."""
        return self.counts.nbytes + 2 * self.cell_masses.nbytes

    def pool(self, shape: BaseGeometry) -> RegionVector:
        """The vector of the cells whose centres a polygon holds."""
        n_max, index = self.model.n_max, self.counts.index
        maxima, layout_sums = np.zeros(n_max), np.zeros(self.model.n_sum, dtype=np.int64)
        sums = np.zeros(len(self.keys))
        for box, mask in self._select(shape):
            cells = index.in_box(box)
            cells = cells[mask[index.cols[cells] - box.col, index.rows[cells] - box.row]]
            entries, _ = self.counts.entries(cells)
            categories = self.counts.points.attributes.categories[entries]
            sums += np.bincount(categories, self.counts.amounts[entries], len(sums))
            for part, features in self.features(box):
                chosen = features[mask[part.within(box)]]
                if n_max:
                    maxima = np.maximum(maxima, chosen[:, :n_max].max(axis=0, initial=0))
                layout_sums += chosen[:, n_max:].sum(axis=0, dtype=np.int64)
        roots = np.sqrt(layout_sums.astype(np.float32) / np.float32(ONE))
        layout = np.concatenate([(maxima / ONE).astype(np.float32), roots])
        return RegionVector(self.keys, sums / ONE, layout)

    def covered_roots(self, shape: BaseGeometry) -> NDArray[np.float32]:
        """Layout's sum-pooled part, with each cell counted by the share that a polygon covers."""
        sums, steps = np.zeros(self.model.n_sum), (np.arange(_SAMPLES) + 0.5) / _SAMPLES
        for part, features in self.features(Box.around(shape.bounds, self.cell_size)):
            cols, rows = part.cells()
            x, y = np.broadcast_arrays(
                cols + steps[:, None, None, None], rows + steps[:, None, None]
            )
            shares = holds(shape, x * self.cell_size, y * self.cell_size).mean(axis=(0, 1))
            sums += np.tensordot(shares, features[..., self.model.n_max :], 2)
        return np.sqrt(sums.astype(np.float32) / np.float32(ONE))

    def masses_near(self, corners: Ints, width: int, height: int) -> NDArray[np.float64]:
        """The most that the sum-pooled features add up to in boxes with `corners` (2, n)."""
        spread = self.model.spread
        sides = width + 2 * spread, height + 2 * spread
        return self.counts.index.totals(self._running_masses, corners - spread, *sides)

    def features(
        self, box: Box, block: tuple[int, int] = (1, 1)
    ) -> Iterator[tuple[Box, NDArray[Any]]]:
        """Parts of a box with their fixed-point features (width, height, channels).

        Parts with no features are left out. With a `block` that divides a tile, features are
        summed over blocks of cells, and boxes count in blocks.
        """
        if not self.tiled:
            patch = self._convolve(box)
            if patch:
                yield patch
            return
        across, up = TILE // block[0], TILE // block[1]
        for col in range(box.col // across, (box.col + box.width - 1) // across + 1):
            for row in range(box.row // up, (box.row + box.height - 1) // up + 1):
                patch = self._tile(col, row, block)
                if patch:
                    part = box.clipped(patch.box)
                    if part.width and part.height:
                        yield part, patch.values[part.within(patch.box)]

    def _tile(self, col: int, row: int, block: tuple[int, int]) -> _Patch | None:
        def build() -> _Patch | None:
            if block == (1, 1):
                return self._convolve(Box(col * TILE, row * TILE, TILE, TILE))
            patch = self._tile(col, row, (1, 1))
            return patch and patch.pooled(block)

        return _tiles.get((col, row, block), build, self)

    def _convolve(self, box: Box) -> _Patch | None:
        """The features of the part of a box that has any."""
        index = self.counts.index
        near = index.in_box(box.grown(self.model.spread))
        if not len(near):
            return None
        box = index.hull(near).grown(self.model.spread).clipped(box)
        rows = self.counts.rows_in(box.grown(self.model.reach))
        points = self.counts.points.take(rows)
        attributes = points.attributes
        # Owned by the model, so that every copy of a layer shares the codes of its vocabulary.
        codes = shared_cache.get(self.keys, lambda: self.model.codes(self.keys), self.model)
        amounts = (points.amounts() / (self.unit.weight * self.unit.vector)).astype(np.float32)
        vectors = codes[attributes.categories] * amounts[:, None]
        filled = np.diff(attributes.starts) > 0
        if len(vectors) != len(points) or not filled.all():
            summed = np.zeros((len(points), codes.shape[1]), dtype=np.float32)
            summed[filled] = np.add.reduceat(vectors, attributes.starts[:-1][filled])
            vectors = summed
        weights = points.weights / self.unit.weight
        features = self.model.features(points.xy / self.cell_size, weights, vectors, box) * ONE
        # Rounding down keeps the features within the mass that the search bounds them by.
        fits = max(self.cell_masses[near].sum() * ONE, features.max()) < 0.99 * 2**31
        return _Patch(box, features.astype(np.int32 if fits else np.int64))

    def _select(self, shape: BaseGeometry) -> list[tuple[Box, NDArray[np.bool_]]]:
        """Boxes, and the cells of each that stand for a shape."""
        size, index = self.cell_size, self.counts.index
        box = Box.around(shape.bounds, size)
        large = box.width * box.height > _LARGE_BOX
        parts = index.inhabited(box, TILE, self.model.spread) if large else [box]
        selection = [(part, holds_centres(shape, *part.cells(), size)) for part in parts]
        occupied = index.in_box(box)
        if holds_centres(shape, index.cols[occupied], index.rows[occupied], size).any():
            return selection
        # A sliver has the cells of its points, and a shape between centres has one cell.
        xy = self.counts.inside(shape).xy
        if not len(xy) and not any(mask.any() for _, mask in selection):
            xy = np.array(shape.representative_point().coords)[:, :2]
        cols, rows = cells_of(xy, size)
        for part, mask in selection:
            mask |= np.isin(cell_keys(*part.cells()), cell_keys(cols, rows))
        return selection
