"""The blocks of one grid, read from whichever shards hold them."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..embedding.blocks import Blocks, block_columns, block_side
from ..measures.catalogue import measure_of
from ..regions.grid import Box, CellIndex, Ints, cell_keys
from ..regions.points import Bounds
from .pages import Column, PageReader
from .settings import AtlasSettings
from .shards import grown, meeting


class StoredBlocks:
    """Those of the grid of a `number`. `part` opens the file of a shard."""

    def __init__(
        self, settings: AtlasSettings, number: int, part: Callable[[int], PageReader]
    ) -> None:
        self.side, self.profile = block_side(settings.model), settings.summary.profile
        self.size = self.side * settings.cell_sizes[number]
        self._parts = measure_of(settings.model).parts(settings.layout)
        self._width = max(span.stop for span in block_columns(self._parts, self.profile).values())
        # In blocks. One on an edge belongs to either side.
        self._shards = np.divide([grown(each, self.size) for each in settings.shards], self.size)
        self._number, self._open = number, part
        self._columns: dict[int, tuple[Column, Column]] = {}

    def within(self, bounds: Bounds) -> Blocks:
        """Those that reach into a rectangle in metres."""
        box, pieces = Box.around(bounds, self.size), []
        for shard in np.flatnonzero(meeting(self._shards, np.divide(bounds, self.size))).tolist():
            keys, levels = self._stored(shard)
            index = CellIndex(keys.read())
            rows = index.in_box(box)
            pieces.append((index.keys[rows], levels[rows]))
        return self._joined(pieces)

    def round(self, middles: Ints, across: float, up: float) -> Blocks:
        """Those that reach within so many cells of the centres of some blocks (2, n)."""
        radii = np.array([max(math.ceil(cells / self.side - 0.5), 0) for cells in (across, up)])
        boxes, pieces = np.hstack([middles.T - radii, middles.T + radii + 1]), []
        for shard, edges in enumerate(self._shards):
            west, south, east, north = boxes[meeting(boxes, edges)].T
            if len(west):
                cols, (keys, levels) = spans(west, east), self._stored(shard)
                ends = (cell_keys(cols, np.repeat(row, east - west)) for row in (south, north))
                rows, found = keys.between(*ends)
                pieces.append((found, levels[rows]))
        return self._joined(pieces)

    def _joined(self, pieces: list[tuple[Ints, NDArray[np.uint8]]]) -> Blocks:
        nothing = np.empty(0, np.int64), np.empty((0, self._width), np.uint8)
        keys, levels = map(np.concatenate, zip(nothing, *pieces))
        order = np.argsort(keys, kind="stable")
        index = CellIndex(keys[order])
        return Blocks(self.side, self._parts, self.profile, index, levels.take(order, axis=0))

    def _stored(self, shard: int) -> tuple[Column, Column]:
        if shard not in self._columns:
            column, number = self._open(shard).column, self._number
            self._columns[shard] = (
                column(f"blocks_{number}", "i"),
                column(f"levels_{number}", "u", self._width),
            )
        return self._columns[shard]
