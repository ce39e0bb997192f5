"""A lenient form of the rules of `Where`, so that a shortlist is not spent on forbidden places."""

from __future__ import annotations

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..finder import Where
from ..regions.grid import Box, CellIndex, Ints, cell_keys
from ..regions.points import Bounds
from ..regions.shapes import Cover
from .shards import grown, meeting

# Blocks along the side of the squares on which shapes are drawn.
_DRAWN = 64
# The exact search may move a rectangle's edge by about this many cells.
_PLAY = 2


class Allowed:
    """Rules on a grid of cells and of blocks. The exact search applies them strictly."""

    def __init__(
        self,
        where: Where,
        footprint: BaseGeometry | None,
        max_overlap: float,
        cell_size: float,
        block_size: float,
    ) -> None:
        extent = [] if where.extent is None else [where.extent]
        # Each cover of blocks, and whether a centre must touch it or must not.
        self._covers = [(Cover(part, block_size), True) for part in (extent, where.within) if part]
        self._extent = Cover(extent, cell_size) if extent else None
        self._exclude = None
        if len(where.exclude):
            self._exclude = Cover(where.exclude, cell_size, where.exclude_distance)
            self._covers.append((Cover(where.exclude, block_size, where.exclude_distance), False))
        self._footprint = None if footprint is None else Cover([footprint], cell_size)
        self._max_overlap, self._block_size = max_overlap, block_size
        self._bounds = [[shape.bounds for shape in part] for part in (extent, where.within) if part]

    def reaches(self, bounds: Bounds) -> bool:
        """Whether a result may have its centre in a rectangle."""
        return all(meeting(part, grown(bounds, self._block_size)).any() for part in self._bounds)

    def centres(self, blocks: Ints) -> NDArray[np.bool_]:
        """Whether a result may have its centre in each of some blocks (2, n)."""
        allowed = np.ones(blocks.shape[1], dtype=bool)
        for cover, wanted in self._covers:
            allowed[allowed] = _touched(cover, blocks[:, allowed]) == wanted
        return allowed

    def rectangle(self, box: Box) -> bool:
        """Whether a result may lie near a rectangle of cells."""
        core = box.grown(-min(_PLAY, (min(box.width, box.height) - 1) // 2))
        return not (
            (self._extent and not self._extent.covered(core).all())
            or (self._exclude and self._exclude.touched(core).any())
            or (self._footprint and self._footprint.touched(core).mean() > self._max_overlap)
        )


def _touched(cover: Cover, cells: Ints) -> NDArray[np.bool_]:
    keys = cell_keys(*cells // _DRAWN)
    order = np.argsort(keys)
    distinct, firsts = np.unique(keys[order], return_index=True)
    squares, touched = CellIndex(distinct), np.zeros(len(keys), dtype=bool)
    for col, row, members in zip(squares.cols, squares.rows, np.split(order, firsts[1:])):
        box = Box(int(col) * _DRAWN, int(row) * _DRAWN, _DRAWN, _DRAWN)
        touched[members] = cover.touched(box)[tuple(cells[:, members] % _DRAWN)]
    return touched
