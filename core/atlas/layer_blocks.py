"""Further layers in an atlas's index. No hash code knows them, so their sums are kept as bytes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.blocks import SPAN
from ..embedding.counts import ONE
from ..embedding.estimates import BlockRectangles, Rows, chunks, from_levels, to_levels
from ..embedding.further_grid import SIDE, LayerGrid
from ..embedding.part import Parts, Term
from ..embedding.profile import LayerProfile
from ..embedding.tables import Vectors
from ..embedding.tiles import CELL
from ..measures.further_layer import INDEXED_UNIT, FurtherPart
from ..progress import Progress
from ..regions.grid import Box, CellIndex, Ints, cell_keys
from .pages import Column, PageReader, PageWriter
from .stored_blocks import StoredBlocks

# Rectangles are tried round a window's neighbours too, and reach this many blocks from its middle.
_REACH = 4


@dataclass(frozen=True, eq=False)
class LayerBlocks:
    """The layers' `levels` in the blocks round the windows, and those of the `windows` in order."""

    side: int
    profile: LayerProfile
    columns: dict[str, slice]
    index: CellIndex
    levels: Rows
    windows: Column | None = None

    @classmethod
    def read(
        cls, pages: PageReader, number: int, blocks: StoredBlocks, parts: Parts
    ) -> LayerBlocks:
        """Those of the grid of this `number`, for the further ones among some `parts`."""
        columns, width = {}, 0
        for part in parts:
            if isinstance(part, FurtherPart):
                start, width = width, width + part.grid.scale.width
                columns[part.source] = slice(start, width)
        index = CellIndex(pages.column(f"layer_blocks_{number}", "i").read())
        levels, windows = (
            pages.column(f"layer_{name}_{number}", "u", width) for name in ("levels", "windows")
        )
        return cls(blocks.side, blocks.profile, columns, index, levels, windows)

    def window_costs(self, terms: Sequence[Term], area: float) -> Vectors:
        """The terms' part of each window's squared distance, had it the query's `area` in cells."""
        costs, factor = [], np.float32(INDEXED_UNIT * area / (SPAN * self.side) ** 2)
        for page in self.windows.pages() if self.windows else ():
            roots, total = np.sqrt(from_levels(page) * factor), np.zeros(len(page), np.float32)
            for term in terms:
                gaps = roots[:, self.columns[term.part.source]] - term.queries[0]
                total += term.cost.of(np.einsum("ij,ij->i", gaps, gaps))
            costs.append(total)
        return np.concatenate(costs)


def write_blocks(
    pages: PageWriter,
    number: int,
    grids: Sequence[LayerGrid],
    side: int,
    profile: LayerProfile,
    corners: Ints,
    progress: Progress,
) -> None:
    """The layers round the windows with these south-west `corners`, on the grid of a `number`."""
    keys = cell_keys(*corners + SPAN // 2)
    for step in (cell_keys(*np.eye(2, dtype=np.int64))).tolist():
        keys = np.unique(keys[:, None] + np.arange(-_REACH, _REACH + 1, dtype=np.int64) * step)
    index = CellIndex(keys)
    boxes = index.inhabited(index.hull(np.arange(len(index))), max(SIDE // side, 1), 0)
    levels = np.empty((len(index), sum(grid.scale.width for grid in grids)), np.uint8)
    for done, box in enumerate(boxes):
        progress.step(done / len(boxes))
        sums, held = np.dstack([_block_sums(grid, box, side) for grid in grids]), index.in_box(box)
        sums = sums[index.cols[held] - box.col, index.rows[held] - box.row]
        levels[held] = to_levels(sums / (ONE * INDEXED_UNIT))
    every = LayerBlocks(side, profile, {"": slice(None)}, index, levels)
    ends, windows = np.array([[-0.5, 0.5]]) * SPAN * side, []
    for rows in chunks(corners.shape[1], 2**14):
        squares = BlockRectangles(every, corners[:, rows] + SPAN // 2, (ends, ends))
        windows.append(to_levels(squares.sums(squares.values(""))[:, 0]))
    pages.add(f"layer_blocks_{number}", index.keys, whole=True)
    pages.add(f"layer_levels_{number}", levels)
    pages.add(f"layer_windows_{number}", np.concatenate(windows), whole=True)


def _block_sums(grid: LayerGrid, blocks: Box, side: int) -> NDArray[Any]:
    box = Box(*(each * side for each in blocks))
    cells = np.zeros((box.width, box.height, grid.scale.width))
    for _, part, tile, whole in grid.patches([box], CELL):
        cells[part.within(box)] = tile.values[part.within(whole)]
    return np.asarray(cells.reshape(blocks.width, side, blocks.height, side, -1).sum(axis=(1, 3)))
