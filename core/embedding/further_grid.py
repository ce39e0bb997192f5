"""A further layer on one grid: read tile by tile when first needed, and cached."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..cache import shared_cache
from ..further.binning import known_area
from ..further.outlines import Outlines, covered_shares, flat_wkb
from ..further.scale import LayerScale
from ..further.source import Floats, LayerSource, Mesh, Pieces
from ..progress import SILENT, Progress
from ..regions.grid import Box, overlaid
from ..regions.shapes import holds, holds_centres
from .counts import ONE
from .tiles import CELL, TILE

# Each read has a fixed cost, so these tiles are larger than the network's.
SIDE = 2 * TILE
# The channels of a typical cell add up to this, in whole numbers.
_TYPICAL_CELL = 1024
_MOST = 2**40
# A shape over more cells than this is read on a coarser mesh of its own.
_LARGE_BOX = 2**18
# Cells along the longer side of a shape's own mesh. A surface is sampled several times in each.
_CLOSE, _CLOSE_SURFACE = 64, 40

Place = tuple[int, int]


class Tile(NamedTuple):
    """The channels [column, row] of cells or blocks, in the narrowest integers, and their sum."""

    values: NDArray[Any]
    total: int

    @classmethod
    def of(cls, values: NDArray[np.int64]) -> Tile:
        most = int(values.max())
        kind = np.uint16 if most < 2**16 else np.int32 if most < 2**31 else np.int64
        return cls(values.astype(kind), int(values.sum()))

    @property
    def nbytes(self) -> int:
        return self.values.nbytes


@dataclass(frozen=True, eq=False)
class LayerGrid:
    """A source at one scale and cell size. It holds nothing itself, and is cheap to make."""

    source: LayerSource
    scale: LayerScale
    cell_size: float

    def planes(self, place: Place) -> NDArray[np.float32]:
        """The planes [column, row] of a tile."""
        return shared_cache.get((self.scale, place), lambda: self.read(place), self.source.content)

    def read(self, place: Place) -> NDArray[np.float32]:
        """A tile's planes, read from the source without the cache."""
        mesh = self._mesh(Box(place[0] * SIDE, place[1] * SIDE, SIDE, SIDE))
        planes = self.scale.binning.planes(self.source, mesh).clip(-1e38, 1e38)
        return planes.astype(np.float32).reshape(SIDE, SIDE, *planes.shape[1:])

    def tile(self, place: Place, block: tuple[int, int] = CELL) -> Tile:
        """A tile's channels, summed over blocks of cells that divide it."""

        def build() -> Tile:
            if block != CELL:
                values = self.tile(place).values
                strips = values.reshape(-1, block[0], *values.shape[1:]).sum(1, dtype=np.int64)
                return Tile.of(strips.reshape(len(strips), -1, block[1], values.shape[2]).sum(2))
            planes = self.planes(place).astype(np.float64)
            channels = self.scale.channels(planes.reshape(-1, *planes.shape[2:]))
            whole = np.rint(channels * (_TYPICAL_CELL / self.cell_size**2)).clip(0, _MOST)
            return Tile.of(whole.astype(np.int64).reshape(SIDE, SIDE, -1))

        return shared_cache.get((self.scale, place, block), build, self.source.content)

    def patches(
        self, boxes: Sequence[Box], block: tuple[int, int], progress: Progress = SILENT
    ) -> Iterator[tuple[int, Box, Tile, Box]]:
        """For boxes that count in blocks: each one's number, a part of it, its tile and its box."""
        tiles: dict[Place, Tile] = {}
        for number, box in enumerate(boxes):
            for place, part, whole in overlaid(box, SIDE // block[0], SIDE // block[1]):
                if place not in tiles:
                    progress.check()
                    tiles[place] = self.tile(place, block)
                yield number, part, tiles[place], whole

    def sums(self, shape: BaseGeometry) -> Floats:
        """A polygon's channels, then what typical ground of its area would hold in all.

        Each cell counts by the share of it that the polygon covers.
        """
        box = Box.around(shape.bounds, self.cell_size)
        if box.width * box.height <= _LARGE_BOX:
            return self._summed(box, self._shares(shape, box))
        sums = np.append(self.scale.channels(self.measure(shape)[None])[0], shape.area)
        return np.asarray(sums * (_TYPICAL_CELL / ONE) / self.cell_size**2)

    def cell_sums(self, shape: BaseGeometry) -> Floats:
        """What a shape holds, by the cells whose centres are in it if those are most of it."""
        box = Box.around(shape.bounds, self.cell_size)
        if box.width * box.height <= _LARGE_BOX:
            held = holds_centres(shape, *box.cells(), self.cell_size)
            if 0.7 < np.count_nonzero(held) * self.cell_size**2 / shape.area < 1.4:
                return self._summed(box, held.astype(np.float64))
        return self.sums(shape)

    def measure(self, shape: BaseGeometry) -> Floats:
        """The planes (bands, n) of a polygon. Unless it is whole cells, it is read closely."""
        edges = np.divide(shape.bounds, self.cell_size)
        cells = np.prod(np.rint(edges[2:] - edges[:2]))
        on_grid = np.abs(edges - np.rint(edges)).max() < 1e-4
        if on_grid and abs(shape.area / self.cell_size**2 - cells) < 1e-3 and cells < _LARGE_BOX:
            return self.measure_by_cells(shape)
        return self._measure_closely(shape)

    def measure_by_cells(self, shape: BaseGeometry) -> Floats:
        """What a shape holds, if each cell's contents are spread evenly over the cell."""
        box = Box.around(shape.bounds, self.cell_size)
        shares = self._shares(shape, box)
        sums = np.zeros((len(self.source.labels), self.scale.binning.width + 4))
        for place, part, whole in self._covered(box, shares):
            sums += np.tensordot(shares[part.within(box)], self.planes(place)[part.within(whole)])
        return sums

    def coverage(self, planes: Floats, shape: BaseGeometry) -> Floats:
        """The share of a polygon with these planes that has data, in each band."""
        return np.round(known_area(planes, shape.area) / shape.area, 4)

    def _measure_closely(self, shape: BaseGeometry) -> Floats:
        binning = self.scale.binning
        mesh = Mesh.over(shape.bounds, _CLOSE_SURFACE if binning.surface else _CLOSE)
        pieces = self.source.pieces(mesh, binning.surface)
        shares = covered_shares(Outlines.read([flat_wkb(shape)], 2), mesh)
        if pieces.xy is not None:
            # A point is in or out. Its cell's share, which is applied below, must not thin it.
            inside = holds(shape, *pieces.xy.T) & (shares[pieces.cells] > 0)
            cells = pieces.cells[inside]
            pieces = Pieces(cells, 1 / shares[cells], pieces.values[inside])
        return np.asarray(np.tensordot(shares, binning.planes(self.source, mesh, pieces), 1))

    def _summed(self, box: Box, shares: Floats) -> Floats:
        sums = np.zeros(self.scale.width)
        for place, part, whole in self._covered(box, shares):
            values = self.tile(place).values[part.within(whole)]
            sums += np.tensordot(shares[part.within(box)], values)
        return np.append(sums, shares.sum() * _TYPICAL_CELL) / ONE

    def _mesh(self, box: Box) -> Mesh:
        return Mesh(*box.bounds(self.cell_size)[:2], self.cell_size, box.width, box.height)

    def _shares(self, shape: BaseGeometry, box: Box) -> Floats:
        mesh, (west, south, east, north) = self._mesh(box), shape.bounds
        if shape.area > (1 - 1e-9) * (east - west) * (north - south):  # as every result is
            ends = mesh.in_cells(np.reshape(shape.bounds, (2, 2))).T
            sides = (np.arange(n + 1.0).clip(*each) for n, each in zip(mesh[3:], ends))
            shares = np.outer(*map(np.diff, sides))
        else:
            shares = covered_shares(Outlines.read([flat_wkb(shape)], 2), mesh)
        # A result that comes back as a query is its own cells, though it is a millimetre off.
        snapped = np.where(np.abs(shares - np.rint(shares)) < 1e-4, np.rint(shares), shares)
        return np.asarray((snapped if snapped.any() else shares).reshape(box.width, box.height))

    def _covered(self, box: Box, shares: NDArray[Any]) -> Iterator[tuple[Place, Box, Box]]:
        return (each for each in overlaid(box, SIDE, SIDE) if shares[each[1].within(box)].any())
