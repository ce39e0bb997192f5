"""The CNN's features of a layer in lazy tiles, and the one way to embed a region."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ..model.network import Model
from .cache import Cache, shared_cache
from .counts import ONE, Counts, Unit
from .grid import Box, cell_keys, cells_of
from .points import Points
from .shapes import holds_centres

TILE = 32

# Tiles are kept apart, or a large search would push out the very map that they belong to.
_tiles = Cache(384 * 2**20)

# A shape over more cells than this is pooled in the inhabited tiles only.
_LARGE_BOX = 2**17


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
        self._tiled = tiled

    @property
    def nbytes(self) -> int:
        """The memory held, apart from the tiles."""
        return self.counts.nbytes + self.cell_masses.nbytes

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

    def features(self, box: Box) -> Iterator[tuple[Box, NDArray[Any]]]:
        """Parts of a box with their fixed-point features (width, height, channels).

        Parts that no point reaches are left out: their features are 0.
        """
        if not self._tiled:
            features = self._convolve(box)
            if features is not None:
                yield box, features
            return
        for col in range(box.col // TILE, (box.col + box.width - 1) // TILE + 1):
            for row in range(box.row // TILE, (box.row + box.height - 1) // TILE + 1):
                tile = Box(col * TILE, row * TILE, TILE, TILE)
                features = self._tile(tile)
                if features is not None:
                    part = box.clipped(tile)
                    yield part, features[part.within(tile)]

    def _tile(self, tile: Box) -> NDArray[Any] | None:
        return _tiles.get(tile, lambda: self._convolve(tile), self)

    def _convolve(self, box: Box) -> NDArray[Any] | None:
        rows = self.counts.rows_in(box.grown(self.model.reach))
        if not len(rows):
            return None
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
        largest = features.max()
        if largest < 1:
            return None
        # Rounding down keeps the features within the mass that the search bounds them by.
        return features.astype(np.int32 if largest < 2**31 else np.int64)

    def _select(self, shape: BaseGeometry) -> list[tuple[Box, NDArray[np.bool_]]]:
        """Boxes, and the cells of each that stand for a shape."""
        size, index = self.cell_size, self.counts.index
        box = Box.around(shape.bounds, size)
        large = box.width * box.height > _LARGE_BOX
        parts = index.inhabited(box, TILE, self.model.reach) if large else [box]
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
