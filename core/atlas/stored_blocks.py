"""The blocks of one grid, read from whichever shards hold them."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..attributes.vectors import spans
from ..embedding.blocks import Blocks, block_columns, block_side
from ..embedding.grid import CellIndex, Ints, cell_keys
from ..embedding.measures import parts_of
from ..regions.points import Bounds
from .pages import Column, PageReader
from .settings import AtlasSettings
from .shards import meeting


class StoredBlocks:
    """Those of the grid of a `number`. `part` opens the file of a shard."""

    def __init__(
        self, settings: AtlasSettings, number: int, part: Callable[[int], PageReader]
    ) -> None:
        self.side, self.profile = block_side(settings.model), settings.summary.profile
        self.size = self.side * settings.cell_sizes[number]
        self._parts = parts_of(settings.model, settings.layout)
        self._width = max(span.stop for span in block_columns(self._parts, self.profile).values())
        self._shards = np.array([self.covering(bounds) for bounds in settings.shards], np.int64)
        self._number, self._open = number, part
        self._columns: dict[int, tuple[Column, Column]] = {}

    def covering(self, bounds: Bounds) -> Ints:
        """The first and last column and row of the blocks that reach into a rectangle in metres."""
        return np.floor(np.clip(np.divide(bounds, self.size), -(2**30), 2**30)).astype(np.int64)

    def round(self, middles: Ints, across: float, up: float) -> Blocks:
        """Those that reach within so many cells of the centres of some blocks (2, n)."""
        radii = np.array([max(math.ceil(cells / self.side - 0.5), 0) for cells in (across, up)])
        return self.read(np.hstack([middles.T - radii, middles.T + radii]))

    def read(self, boxes: Ints) -> Blocks:
        """Those in some boxes (n, 4), each given by its first and last column and row."""
        keys, levels = [np.empty(0, np.int64)], [np.empty((0, self._width), np.uint8)]
        for shard, edges in enumerate(self._shards):
            west, south, east, north = boxes[meeting(boxes, edges)].T
            if not len(west):
                continue
            west, east = np.maximum(west, edges[0]), np.minimum(east, edges[2]) + 1
            cols = spans(west, east)
            lows, highs = (
                cell_keys(cols, np.repeat(row, east - west)) for row in (south, north + 1)
            )
            stored_keys, stored_levels = self._stored(shard)
            rows, found = stored_keys.between(lows, highs)
            keys.append(found)
            levels.append(stored_levels[rows])
        joined = np.concatenate(keys)
        order = np.argsort(joined, kind="stable")
        table = np.concatenate(levels).take(order, axis=0)
        return Blocks(self.side, self._parts, self.profile, CellIndex(joined[order]), table)

    def _stored(self, shard: int) -> tuple[Column, Column]:
        if shard not in self._columns:
            column, number = self._open(shard).column, self._number
            self._columns[shard] = (
                column(f"blocks_{number}", "i"),
                column(f"levels_{number}", "u", self._width),
            )
        return self._columns[shard]
