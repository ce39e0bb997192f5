"""A layer's mix and layout pooled over small square blocks of cells, at a byte for each channel.

The hashed windows are made of blocks, and so are the rectangles that put a shortlist in order.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import NDArray
from ..embedding.counts import ONE, Counts
from ..embedding.features import FeatureMap
from ..embedding.grid import Box, CellIndex, Ints, cell_keys
from ..embedding.tiles import Patch
from ..model.network import Model
from ..progress import SILENT, Progress
from ..regions.points import Points
from .pages import Column

Floats = NDArray[np.float32]

# Blocks along a window's side. A window starts at every block, so neighbours overlap.
SPAN = 3
# Mix has a slot for each of the layer's commonest categories; the others share the last slots.
SLOTS = 128
_SHARED_SLOTS = 32
# Blocks along the side of a tile that the CNN runs on.
_TILE = 9
_TILES_AT_ONCE = 96
# A block without points is dropped if less mass than this spills into it.
_SPILL = 0.1
# Of the windows with fewer points than this, only those centred on a point are kept.
_FEW = 2.5
# A byte's value: its root rises in even steps up to about one point, and by 6% a step from there.
_KNEE, _STEPS = 1.28, 16
_VALUES = ((_KNEE * np.sinh(np.arange(256) / _STEPS)) ** 2).astype(np.float32)


class Channels(NamedTuple):
    """How many channels a block has: mix's slots, then layout's maxima, then its sums."""

    slots: int
    n_max: int
    n_sum: int

    @classmethod
    def of(cls, categories: int, model: Model) -> Channels:
        return cls(min(categories, SLOTS), model.n_max, model.n_sum)

    @property
    def maxima(self) -> slice:
        return slice(self.slots, self.slots + self.n_max)

    def amounts(self, levels: NDArray[np.uint8]) -> NDArray[np.floating]:
        """The total of mix's slots, of which few are filled, in each of some blocks."""
        rows, slots = np.divmod(np.flatnonzero(levels[:, : self.slots] > 0), self.slots)
        return np.asarray(np.bincount(rows, values(levels[rows, slots]), len(levels)))

    def vectors(self, pooled: Floats) -> tuple[Floats, Floats]:
        """The mix and the layout of some rows of pooled channels."""
        roots = np.sqrt(pooled)
        roots[..., self.maxima] = pooled[..., self.maxima]
        return roots[..., : self.slots], roots[..., self.slots :]


def mix_slots(points: Points) -> Ints:
    """Each category's slot. It follows the category's frequency, so no vocabulary matters."""
    ranks = np.argsort(np.argsort(-points.sums(), kind="stable"))
    own = SLOTS - _SHARED_SLOTS
    return np.where(ranks < own, ranks, own + (ranks - own) % _SHARED_SLOTS)


def block_side(model: Model) -> int:
    """Cells along a block's side, such that a window is about as large as a query."""
    return max(round(model.cells_across / SPAN), 1)


@dataclass(frozen=True, eq=False)
class Blocks:
    """The inhabited blocks of one grid, each `side` cells wide, with their `levels` in bytes."""

    side: int
    channels: Channels
    index: CellIndex
    levels: NDArray[np.uint8] | Column

    def patches(self, corners: Ints, width: int, height: int) -> tuple[NDArray[np.uint8], Ints]:
        """The levels of the blocks in boxes with south-west `corners` (2, n), each block once.

        Also the row (n, width × height) of each block of each box. Row 0 is empty land.
        """
        cols, rows = Box(0, 0, width, height).cells()
        keys = cell_keys(corners[0], corners[1])[:, None] + cell_keys(cols, rows).ravel()
        found = np.minimum(np.searchsorted(self.index.keys, keys), len(self.index) - 1)
        held = self.index.keys[found] == keys
        blocks, inverse = np.unique(found[held], return_inverse=True)
        places = np.zeros(keys.shape, np.int64)
        places[held] = inverse + 1
        return np.pad(self.levels[blocks], ((1, 0), (0, 0))), places

    def windows(self) -> Ints:
        """The south-west corners (2, n) of the windows worth indexing, by column and then row."""
        levels = (self.levels[rows] for rows in chunks(len(self.index), 2**16))
        amounts = np.concatenate([self.channels.amounts(part) for part in levels])
        keys, amounts = self.index.keys[amounts > 0], amounts[amounts > 0]
        steps = cell_keys(*Box(0, 0, SPAN, SPAN).cells()).ravel()
        corners = np.unique(keys[:, None] - steps)
        totals = np.zeros(len(corners))
        for step in steps:
            centred = step == steps[len(steps) // 2]
            totals[np.searchsorted(corners, keys - step)] += _FEW if centred else amounts
        kept = CellIndex(corners[totals >= _FEW])
        return np.stack([kept.cols, kept.rows])

    def vectors(self, corners: Ints) -> tuple[Floats, Floats]:
        """The mix and the layout of some windows."""
        levels, places = self.patches(corners, SPAN, SPAN)
        blocks, maxima = values(levels), self.channels.maxima
        pooled = blocks[places[:, 0]]
        for rows in places.T[1:]:
            pooled += blocks[rows]
        pooled[:, maxima] = blocks[:, maxima][places].max(axis=1)
        return self.channels.vectors(pooled)


def values(levels: NDArray[np.uint8]) -> Floats:
    """What some bytes stand for."""
    return _VALUES.take(levels)


def chunks(count: int, size: int) -> list[Ints]:
    """The numbers below `count`, at most `size` at a time."""
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


def summarise(features: FeatureMap, slots: Ints, progress: Progress = SILENT) -> Blocks:
    """Run the CNN over a whole layer, a tile at a time, and keep only the blocks."""
    model, index = features.model, features.counts.index
    side, channels = block_side(model), Channels.of(len(slots), model)
    everywhere = index.hull(np.arange(len(index))).grown(_TILE * side + model.spread)
    tiles = index.inhabited(everywhere, _TILE * side, model.spread)
    keys, levels = [], []
    for start in range(0, len(tiles), _TILES_AT_ONCE):
        progress.step(start / len(tiles))
        batch = tiles[start : start + _TILES_AT_ONCE]
        cells = np.concatenate([index.in_box(tile) for tile in batch])
        patches = [patch for _, patch in features.tiles.patches(batch)]
        places = [(index.cols[cells], index.rows[cells]), *(patch[:2] for patch in patches)]
        blocks = np.unique(cell_keys(*np.hstack(places) // side))
        layout = _layout(patches, blocks, side, model)
        mix = _mix(features.counts, cells, slots, blocks, side, channels.slots)
        kept = mix.any(axis=1) | (layout.sum(axis=1) > _SPILL)
        keys.append(blocks[kept])
        # However light a point is, its block must count as inhabited.
        inhabited = np.maximum(_levels(mix[kept]), mix[kept] > 0)
        levels.append(np.hstack([inhabited, _levels(layout[kept])]))
    ordered = np.sort(np.concatenate(keys))
    table = np.empty((len(ordered), sum(channels)), np.uint8)
    for own_keys, own_levels in zip(keys, levels):
        table[np.searchsorted(ordered, own_keys)] = own_levels
    return Blocks(side, channels, CellIndex(ordered), table)


def _mix(
    counts: Counts, cells: Ints, slots: Ints, blocks: Ints, side: int, size: int
) -> NDArray[np.float64]:
    """The sum of each slot (blocks, size) over some occupied cells."""
    entries, lengths = counts.entries(cells)
    keys = cell_keys(counts.index.cols[cells] // side, counts.index.rows[cells] // side)
    places = np.repeat(np.searchsorted(blocks, keys), lengths) * size
    places += slots[counts.points.attributes.categories[entries]]
    return np.bincount(places, counts.amounts[entries], len(blocks) * size).reshape(-1, size) / ONE


def _layout(patches: list[Patch], blocks: Ints, side: int, model: Model) -> NDArray[np.float64]:
    """The features of some cells, pooled over each block (blocks, channels)."""
    pooled = np.zeros((len(blocks), model.n_max + model.n_sum))
    for patch in patches:
        cols, rows, sums = patch.pooled((side, side))
        own = np.searchsorted(blocks, cell_keys(cols, rows))
        pooled[own, model.n_max :] = sums[:, model.n_max :]
        if model.n_max:
            own = np.searchsorted(blocks, cell_keys(patch.cols // side, patch.rows // side))
            np.maximum.at(pooled[:, : model.n_max], own, patch.values[:, : model.n_max])
    return pooled / ONE


def _levels(pooled: NDArray[np.floating]) -> NDArray[np.uint8]:
    levels = np.rint(_STEPS * np.arcsinh(np.sqrt(pooled, dtype=np.float32) / _KNEE))
    return np.asarray(np.minimum(levels, 255), np.uint8)
