"""The cells that stand for some shapes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..progress import SILENT, Progress
from ..regions.grid import Box, CellIndex, Ints, cell_keys, cells_of
from ..regions.rings import Rings, grown
from ..regions.shapes import Runs, holds, holds_centres
from .features import FeatureMap
from .tiles import TILE, Patch

# A shape over more cells than this is looked at in the inhabited tiles only.
_LARGE_BOX = 2**17
# Positions tried along each side of a cell, to see how much of it a shape covers.
_SAMPLES = 4
# A grown shape loses the detail below this share of a cell.
_DETAIL = 1 / 20
_TILES_AT_ONCE = 48


class RegionCells:
    """Polygons on a layer's grid. Each stands for the cells whose centres it holds."""

    def __init__(
        self, features: FeatureMap, shapes: Sequence[BaseGeometry], progress: Progress = SILENT
    ) -> None:
        self.features, self.shapes, self.progress = features, shapes, progress
        self._size, self._detail = features.cell_size, features.cell_size * _DETAIL

    def __len__(self) -> int:
        return len(self.shapes)

    @cached_property
    def centres(self) -> NDArray[np.float64]:
        """Their centroids (2, n) in cells. Where one lies outside its polygon, a spot inside."""
        spots = [_centre(shape) for shape in self.shapes]
        return np.reshape(spots, (-1, 2)).T / self._size

    def grown(self, margin: int) -> Sequence[BaseGeometry]:
        """The polygons with their edges moved out by a number of cells. A rectangle stays one."""
        if not margin:
            return self.shapes
        return [grown(shape, margin * self._size, self._detail) for shape in self.shapes]

    def occupied(self, margin: int = 0) -> tuple[Ints, Ints, Ints]:
        """Ranges of the layer's occupied cells in the grown polygons: owners, starts and ends."""
        if margin:
            runs = self._runs_of(self._rings.grown(self.shapes, margin * self._size, self._detail))
        else:
            runs = self._runs
        return (runs.owners, *runs.within(self.features.counts.index.keys))

    def cell_features(self) -> Iterator[tuple[Ints, NDArray[Any]]]:
        """The CNN's features (n, channels) of their cells, in pieces, with the sorted owners."""
        for runs, patch in self._tiled() if self.features.tiles.cached else self._untiled():
            starts, ends = runs.within(cell_keys(patch.cols, patch.rows))
            yield np.repeat(runs.owners, ends - starts), patch.values.take(spans(starts, ends), 0)

    def covered_features(self) -> Iterator[tuple[int, NDArray[np.float64], NDArray[Any]]]:
        """In pieces: a polygon, the share that it covers of each cell near it, and the features."""
        size, steps = self.features.cell_size, (np.arange(_SAMPLES) + 0.5) / _SAMPLES
        near = [Box.around(shape.bounds, size) for shape in self.shapes]
        for owner, (cols, rows, values) in self.features.tiles.patches(near):
            x, y = np.broadcast_arrays(cols + steps[:, None, None], rows + steps[:, None])
            yield owner, holds(self.shapes[owner], x * size, y * size).mean(axis=(0, 1)), values

    def _tiled(self) -> Iterator[tuple[Runs, Patch]]:
        tiles = self.features.tiles
        met = list(self._runs.by_square(tiles.inhabited, TILE))
        for start in range(0, len(met), _TILES_AT_ONCE):
            numbers, runs = zip(*met[start : start + _TILES_AT_ONCE])
            yield from zip(runs, tiles.whole(numbers, self.progress))

    def _untiled(self) -> Iterator[tuple[Runs, Patch]]:
        features, runs = self.features, self._runs
        ends = runs.owners.searchsorted(np.arange(len(self) + 1)).tolist()
        pieces = []
        for own in (runs.take(slice(*span)) for span in zip(ends, ends[1:]) if span[0] < span[1]):
            west, south = int(own.cols.min()), int(own.souths.min())
            box = Box(west, south, int(own.cols.max()) + 1 - west, int(own.norths.max()) - south)
            pieces += [(own, part) for part in self._parts(box)]
        for start in range(0, len(pieces), _TILES_AT_ONCE):
            owned, boxes = zip(*pieces[start : start + _TILES_AT_ONCE])
            for number, patch in features.tiles.patches(boxes, progress=self.progress):
                yield owned[number], patch

    def _parts(self, box: Box) -> list[Box]:
        if box.width * box.height <= _LARGE_BOX:
            return [box]
        return self.features.counts.index.inhabited(box, TILE, self.features.model.spread)

    @cached_property
    def _rings(self) -> Rings:
        return Rings.of(self.shapes)

    def _runs_of(self, rings: Rings) -> Runs:
        return Runs.of(rings, self._size, self.features.columns)

    @cached_property
    def _runs(self) -> Runs:
        """With the cells that stand in where a shape holds the centre of no occupied one."""
        runs = self._runs_of(self._rings)
        starts, ends = runs.within(self.features.counts.index.keys)
        bare = np.flatnonzero(np.bincount(runs.owners, ends - starts, len(self)) == 0)
        if not len(bare):
            return runs
        firsts, lasts = runs.owners.searchsorted([bare, bare + 1])
        more = [
            self._stand_ins(owner, has_runs)
            for owner, has_runs in zip(bare.tolist(), (firsts < lasts).tolist())
        ]
        runs = Runs(*map(np.concatenate, zip(runs, *filter(None, more))))
        return runs.take(runs.owners.argsort(kind="stable"))

    def _stand_ins(self, owner: int, has_runs: bool) -> Runs | None:
        """A sliver has the cells of its points, and a shape between centres has one cell."""
        shape, size, counts = self.shapes[owner], self.features.cell_size, self.features.counts
        xy = counts.points.xy[counts.rows_inside(shape)]
        if not len(xy):
            if has_runs or shape.is_empty:
                return None
            parts = self._parts(Box.around(shape.bounds, size))
            if any(holds_centres(shape, *part.cells(), size).any() for part in parts):
                return None
            xy = np.array(shape.representative_point().coords)[:, :2]
        cells = CellIndex(np.unique(cell_keys(*cells_of(xy, size))))
        return Runs(np.full(len(cells), owner, np.int64), cells.cols, cells.rows, cells.rows + 1)


def _centre(shape: BaseGeometry) -> tuple[float, float]:
    if shape.is_empty:
        return 0, 0
    spot = shape.centroid
    if shape.is_valid and not shape.contains(spot):
        spot = shape.representative_point()
    return spot.x, spot.y
