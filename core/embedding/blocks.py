"""A layer pooled over small square blocks of cells, and the vectors of windows of those.

An index hashes the windows, and puts a shortlist in order by rectangles of the same blocks.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import NDArray
from ..model.network import Network
from ..progress import SILENT, Progress
from .features import FeatureMap
from .grid import Box, CellIndex, Ints, cell_keys
from .parts.part import Parts, margin_of, one_for_each_source
from .profile import LayerProfile
from .tables import Vectors
from .vectors import CATEGORIES
from .windows import BlockRectangles, Rows, chunks, level_totals, to_levels

# Blocks along a window's side. A window starts at every block, so neighbours overlap.
SPAN = 3
# Blocks along the side of a tile that the CNN runs on.
_TILE = 9
_TILES_AT_ONCE = 96
# A block without points is dropped if less than this spills into it.
_SPILL = 0.1
# Of the windows with fewer points than this, only those centred on a point are kept.
_FEW = 2.5

# The sums (windows, channels) of each source, with the categories by slot.
WindowSums = Mapping[str, Vectors]


def block_side(model: Network) -> int:
    """Cells along a block's side, such that a window is about as large as a query."""
    return max(round(model.cells_across / SPAN), 1)


def block_columns(parts: Parts, profile: LayerProfile) -> dict[str, slice]:
    """Where each source's channels lie in a block's row."""
    readers = one_for_each_source(parts)
    ends = np.cumsum([0, *(part.block_width(profile) for part in readers)]).tolist()
    return {part.source: slice(*span) for part, span in zip(readers, zip(ends, ends[1:]))}


@dataclass(frozen=True, eq=False)
class Blocks:
    """The inhabited blocks of one grid, each `side` cells wide, with their `levels` in bytes."""

    side: int
    parts: Parts
    profile: LayerProfile
    index: CellIndex
    levels: Rows

    @cached_property
    def columns(self) -> dict[str, slice]:
        return block_columns(self.parts, self.profile)

    def windows(self) -> Ints:
        """The south-west corners (2, n) of the windows worth indexing, by column and then row."""
        levels = (self.levels[rows] for rows in chunks(len(self.index), 2**16))
        amounts = np.concatenate(
            [level_totals(part[:, self.columns[CATEGORIES]]) for part in levels]
        )
        keys, amounts = self.index.keys[amounts > 0], amounts[amounts > 0]
        steps = cell_keys(*Box(0, 0, SPAN, SPAN).cells()).ravel()
        corners = np.unique(keys[:, None] - steps)
        totals = np.zeros(len(corners))
        for step in steps:
            centred = step == steps[len(steps) // 2]
            totals[np.searchsorted(corners, keys - step)] += _FEW if centred else amounts
        kept = CellIndex(corners[totals >= _FEW])
        return np.stack([kept.cols, kept.rows])

    def sums(self, corners: Ints) -> WindowSums:
        """What some windows hold, as `embed` would give it but for the slots and the rounding."""
        ends = np.array([[-0.5, 0.5]]) * SPAN * self.side
        windows = BlockRectangles(self, corners + SPAN // 2, (ends, ends), margin_of(self.parts))
        sums = {}
        for part in one_for_each_source(self.parts):
            values, n_max = windows.values(part.source), part.n_max
            rings = [windows.sums(values[:, n_max:], margin)[:, 0] for margin in part.margins]
            sums[part.source] = np.hstack([windows.maxima(values[:, :n_max]), *rings])
        return sums


def summarise(features: FeatureMap, parts: Parts, progress: Progress = SILENT) -> Blocks:
    """Run the CNN over a whole layer, a tile at a time, and keep only the blocks."""
    model, index, side = features.model, features.counts.index, block_side(features.model)
    everywhere = index.hull(np.arange(len(index))).grown(_TILE * side + model.spread)
    tiles = index.inhabited(everywhere, _TILE * side, model.spread)
    pieces = []
    for start in range(0, len(tiles), _TILES_AT_ONCE):
        progress.step(start / len(tiles))
        pieces.append(_pooled(features, parts, tiles[start : start + _TILES_AT_ONCE], side))
    ordered = np.sort(np.concatenate([keys for keys, _ in pieces]))
    table = np.empty((len(ordered), pieces[0][1].shape[1]), np.uint8)
    for keys, levels in pieces:
        table[np.searchsorted(ordered, keys)] = levels
    return Blocks(side, parts, features.profile, CellIndex(ordered), table)


def _pooled(
    features: FeatureMap, parts: Parts, tiles: list[Box], side: int
) -> tuple[Ints, NDArray[np.uint8]]:
    """The keys and the levels of the blocks in some tiles."""
    columns = block_columns(parts, features.profile)
    patches = [part.pool_blocks(features, tiles, side) for part in one_for_each_source(parts)]
    keys = [cell_keys(patch.cols, patch.rows) for patch in patches]
    blocks = np.unique(np.concatenate(keys))
    sums = np.zeros((len(blocks), max(span.stop for span in columns.values())))
    for span, own, patch in zip(columns.values(), keys, patches):
        sums[np.searchsorted(blocks, own), span] = patch.values
    kept = sums[:, columns[CATEGORIES]].any(axis=1) | (sums.sum(axis=1) > _SPILL)
    levels = to_levels(sums[kept])
    # However light a point is, its block must count as inhabited.
    counted = levels[:, columns[CATEGORIES]]
    np.maximum(counted, sums[kept, columns[CATEGORIES]] > 0, out=counted)
    return blocks[kept], levels
