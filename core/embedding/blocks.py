"""A layer pooled over small square blocks of cells, and what an atlas asks of a part for that.

An atlas hashes windows of these blocks, and puts a shortlist in order by rectangles of them.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..arrays import NDArray
from ..model.network import Network
from ..progress import SILENT, Progress
from ..regions.grid import Box, CellIndex, Ints, cell_keys, distinct
from .estimates import Rows, chunks, from_levels, level_totals, to_levels
from .features import FeatureMap
from .part import Part, Parts, margin_of, one_for_each_source
from .profile import LayerProfile
from .tables import Vectors
from .tiles import Patch
from .vectors import CATEGORIES

# Blocks along a window's side. A window starts at every block, so neighbours overlap.
SPAN = 3
# Blocks along the side of a tile that the CNN runs on.
_TILE = 9
_TILES_AT_ONCE = 256
# With more points to a tile, larger tiles pay: fewer points are read again as a margin.
_CROWDED = 150
# Blocks along the side of a square whose windows are summed together.
_DISTRICT = 40
# A block without points is dropped if less than this spills into it.
_SPILL = 0.1
# Of the windows with fewer points than this, only those centred on a point are kept.
_FEW = 2.5

# The sums (windows, channels) of each source, with the categories by slot.
WindowSums = Mapping[str, Vectors]


@dataclass(frozen=True, eq=False)
class IndexedPart(Part):
    """A part whose sums an atlas stores by blocks of cells, and hashes with a `hash_share`."""

    hash_share: float

    @abstractmethod
    def block_width(self, profile: LayerProfile) -> int:
        """How many channels an atlas keeps of each block."""

    @abstractmethod
    def pool_blocks(self, features: FeatureMap, boxes: Sequence[Box], side: int) -> Patch:
        """The sums of the kept channels over the square blocks in some boxes."""

    @abstractmethod
    def hash_width(self) -> int:
        """The length of the part's input to a hash head, for any layer."""

    def hash_input(self, sums: Vectors, profile: LayerProfile) -> tuple[Vectors, Vectors]:
        """A hash head's input for some windows: their direction, and the log of their length."""
        values = self.curve(sums)
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values))[:, None] + np.float32(1e-2)
        return values / lengths, np.log(lengths)


def indexed(parts: Parts) -> list[IndexedPart]:
    """The parts whose sums an atlas stores, one for each source."""
    return [part for part in one_for_each_source(parts) if isinstance(part, IndexedPart)]


def block_side(model: Network) -> int:
    """Cells along a block's side, such that a window is about as large as a query."""
    return max(round(model.cells_across / SPAN), 1)


def block_columns(parts: Parts, profile: LayerProfile) -> dict[str, slice]:
    """Where each source's channels lie in a block's row."""
    readers = indexed(parts)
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
        corners = distinct(keys[:, None] - steps)
        totals = np.zeros(len(corners))
        for step in steps:
            centred = step == steps[len(steps) // 2]
            totals[np.searchsorted(corners, keys - step)] += _FEW if centred else amounts
        kept = CellIndex(corners[totals >= _FEW])
        return np.stack([kept.cols, kept.rows])

    def sums(self, corners: Ints) -> WindowSums:
        """What some windows hold, as `embed` would give it but for the slots and the rounding."""
        readers, count = indexed(self.parts), corners.shape[1]
        sums = {}
        for part in readers:
            width = part.block_width(self.profile)
            sums[part.source] = np.zeros((count, width * len(part.margins)), np.float32)
        rings = _rings(margin_of(readers), self.side)
        for rows in by_district(corners):
            west, south = corners[:, rows].min(axis=1).tolist()
            cols, ups = corners[:, rows] - np.array([[west], [south]])
            box = Box(west, south, int(cols.max()) + SPAN, int(ups.max()) + SPAN).grown(rings)
            held = self.index.in_box(box)
            # Row 0 is empty land.
            values = np.zeros((len(held) + 1, self.columns[readers[-1].source].stop), np.float32)
            values[1:] = from_levels(self.levels[held])
            places = np.zeros((box.width, box.height), np.int64)
            spots = self.index.cols[held] - box.col, self.index.rows[held] - box.row
            places[spots] = np.arange(1, len(values))
            steps = np.stack(Box(rings, rings, SPAN, SPAN).cells()).reshape(2, -1, 1)
            inside = places[steps[0] + cols, steps[1] + ups]
            for part in readers:
                own, found = np.ascontiguousarray(values[:, self.columns[part.source]]), []
                for margin in part.margins:
                    if margin:
                        across, up = (_shares(n, rings, margin / self.side) for n in places.shape)
                        strips = across @ own.take(places, axis=0).reshape(box.width, -1)
                        found.append((up @ strips.reshape(len(across), box.height, -1))[cols, ups])
                    else:
                        under = own.take(inside, axis=0)
                        found.append(under.sum(axis=0))
                        found[-1][:, : part.n_max] = under[..., : part.n_max].max(axis=0)
                sums[part.source][rows] = np.hstack(found)
        return sums


def by_district(corners: Ints) -> list[Ints]:
    """The numbers of some windows, in groups that lie close together."""
    keys = cell_keys(*corners // _DISTRICT)
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def _rings(margin: int, side: int) -> int:
    # As for rectangles, the last fifth of a block is not worth another ring of them.
    return max(math.ceil(margin / side - 0.2), 0)


@lru_cache(maxsize=512)
def _shares(length: int, rings: int, margin: float) -> Vectors:
    """Along one axis, each block's share in each window that is grown by `margin` blocks."""
    starts = np.arange(rings, length - rings - SPAN + 1)[:, None]
    lines = np.clip(np.arange(length + 1), starts - margin, starts + SPAN + margin)
    return np.diff(lines, axis=1).astype(np.float32)


def summarise(features: FeatureMap, parts: Parts, progress: Progress = SILENT) -> Blocks:
    """Run the CNN over a whole layer, a tile at a time, and keep only the blocks."""
    model, index, side = features.model, features.counts.index, block_side(features.model)
    everywhere = index.hull(np.arange(len(index))).grown(_TILE * side + model.spread)
    tiles, step = index.inhabited(everywhere, _TILE * side, model.spread), _TILES_AT_ONCE
    if len(features.counts.points) > _CROWDED * len(tiles):
        tiles, step = index.inhabited(everywhere, 2 * _TILE * side, model.spread), step // 4
    pieces = []
    for start in range(0, len(tiles), step):
        progress.step(start / len(tiles))
        pieces.append(_pooled(features, parts, tiles[start : start + step], side))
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
    patches = [part.pool_blocks(features, tiles, side) for part in indexed(parts)]
    keys = [cell_keys(patch.cols, patch.rows) for patch in patches]
    blocks = distinct(np.concatenate(keys))
    sums = np.zeros((len(blocks), max(span.stop for span in columns.values())), np.float32)
    for span, own, patch in zip(columns.values(), keys, patches):
        sums[np.searchsorted(blocks, own), span] = patch.values
    kept = sums[:, columns[CATEGORIES]].any(axis=1) | (sums.sum(axis=1) > _SPILL)
    levels = to_levels(sums[kept])
    # However light a point is, its block must count as inhabited.
    counted = levels[:, columns[CATEGORIES]]
    np.maximum(counted, sums[kept, columns[CATEGORIES]] > 0, out=counted)
    return blocks[kept], levels
