"""Mix: the root of each category's count."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.blocks import IndexedPart
from ..embedding.cells import RegionCells
from ..embedding.counts import ONE
from ..embedding.distance import batch_gaps
from ..embedding.estimates import BlockRectangles
from ..embedding.features import FeatureMap
from ..embedding.part import Emphasis, Frames, Part, SummedTerm, Term
from ..embedding.profile import SLOTS, LayerProfile
from ..embedding.tables import Integral, Vectors
from ..embedding.tiles import Patch
from ..embedding.vectors import CATEGORIES, RegionVectors
from ..progress import Progress
from ..regions.grid import Box, Ints

# Mix has one channel for what the query lacks and at most this many for what it has.
MAX_CHANNELS = 63
# If the query has more categories, those that weigh least share this many of the channels.
_SHARED_CHANNELS = 7


@dataclass(frozen=True, eq=False)
class Mix(IndexedPart):
    """`surplus` is what a point of a category that the query lacks counts for."""

    surplus: float

    name, source = "mix", CATEGORIES

    def pool(self, cells: RegionCells) -> NDArray[np.float64]:
        return cells.features.counts.category_sums(*cells.occupied(), len(cells)) / ONE

    def follow(self, cells: RegionCells, pooled: NDArray[np.float64]) -> NDArray[np.float64]:
        counts, width = cells.features.counts, len(cells.features.keys)
        inside = map(counts.entries_inside, cells.shapes)
        sums = [np.bincount(counts.categories[own], counts.amounts[own], width) for own in inside]
        return np.array(sums) / ONE

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        counts = emphasis.by_group(queries.keys, queries.sums[CATEGORIES][0])
        weights = {group: emphasis.weights.get(group, 1.0) for group in counts}

        def lacking(group: str) -> float:
            return emphasis.weights.get(group, 1.0) * self.surplus

        return MixTerm(self, queries, emphasis, weights, lacking)

    def batch(self, queries: Any, others: Any) -> Any:
        weights = queries * 0 + self.surplus
        weights[queries > 0] = 1
        return self.share * batch_gaps(queries, others, weights)

    def block_width(self, profile: LayerProfile) -> int:
        return profile.slot_count

    def pool_blocks(self, features: FeatureMap, boxes: Sequence[Box], side: int) -> Patch:
        counts, width = features.counts, features.profile.slot_count
        blocks, entries, owners = counts.by_block(boxes, side)
        places = owners * width + features.profile.slots[counts.categories[entries]]
        sums = np.bincount(places, counts.amounts[entries], len(blocks) * width)
        return Patch(blocks.cols, blocks.rows, sums.reshape(-1, width) / ONE)

    def hash_width(self) -> int:
        return SLOTS


class MixTerm(SummedTerm):
    """A channel for each of the query's categories, and channel 0 for all that it lacks.

    That is exact, since (√0 − √x)² = x. `weights` are those of the query's groups, and `lacking`
    gives that of any other.
    """

    query_free = False

    def __init__(
        self,
        part: Part,
        queries: RegionVectors,
        emphasis: Emphasis,
        weights: Mapping[str, float],
        lacking: Callable[[str], float],
    ) -> None:
        super().__init__(part)
        self._groups, self._weights, self._lacking = emphasis.groups, weights, lacking
        counts = emphasis.by_group(queries.keys, queries.sums[CATEGORIES][0])
        held = [(-counts[group] * weight, group) for group, weight in weights.items()]
        own = MAX_CHANNELS if len(held) <= MAX_CHANNELS else MAX_CHANNELS - _SHARED_CHANNELS
        self._channels = {
            key: 1 + (rank if rank < own else own + rank % _SHARED_CHANNELS)
            for rank, (_, key) in enumerate(sorted(held))
        }
        self._size = 1 + min(len(held), MAX_CHANNELS)
        self._mapped: tuple[tuple[str, ...], Ints, NDArray[np.float64]] | None = None
        self._slotted: tuple[LayerProfile, Any] | None = None
        self.queries = self._roots = self.root_counts(queries.take(slice(1)))

    def channels(self, keys: tuple[str, ...]) -> tuple[Ints, NDArray[np.float64]]:
        """The channel and the weight of each category of a layer."""
        mapped = self._mapped
        if mapped is None or (mapped[0] is not keys and mapped[0] != keys):
            groups = [self._groups.get(key, key) for key in keys] if self._groups else keys
            own, lacking = self._weights, self._lacking
            channels = np.array([self._channels.get(each, 0) for each in groups], dtype=np.int64)
            weights = np.array(
                [own[each] if each in own else lacking(each) for each in groups], float
            )
            mapped = self._mapped = keys, channels, weights
        return mapped[1:]

    def project(self, vectors: RegionVectors) -> Vectors:
        return self.root_counts(vectors)

    def root_counts(self, vectors: RegionVectors) -> Vectors:
        """The root of each channel's weighted count in some regions."""
        (channels, weights), sums = self.channels(vectors.keys), vectors.sums[CATEGORIES]
        own = np.flatnonzero(channels)
        merged = (sums[:, own] * weights[own]) @ np.eye(self._size)[channels[own]]
        merged[:, 0] = sums @ (weights * (channels == 0))
        return np.sqrt(merged.astype(np.float32))

    def tables(
        self, features: FeatureMap, frames: Frames, progress: Progress
    ) -> tuple[Integral, None]:
        counts, (channels, weights) = features.counts, self.channels(features.keys)
        entries, lengths = counts.entries_in(frames.corners, frames.shape)
        categories = counts.categories.take(entries).astype(np.int64)
        slots, cols = np.indices(lengths.shape, np.int64).reshape(2, -1)
        (across, up), lengths = frames.block[:, 0].tolist(), lengths.ravel()
        if not weights.all():
            (kept,) = (weights > 0).take(categories).nonzero()
            entries, categories = entries[kept], categories[kept]
            lengths = np.diff(kept.searchsorted(lengths.cumsum()), prepend=0)
        rows = counts.entry_rows.take(entries) - frames.corners[1, slots].repeat(lengths)
        slots, cols = slots.repeat(lengths), (cols // across).repeat(lengths)
        amounts = np.rint(counts.amounts.take(entries) * weights.take(categories))
        table = frames.integral(self._size, np.bincount(slots, amounts).max(initial=0))
        table.add(cols, rows // up if up > 1 else rows, slots, channels.take(categories), amounts)
        return table.seal(), None

    def ceilings(self, features: FeatureMap, frames: Frames) -> NDArray[Any]:
        heaviest = math.ceil(self.channels(features.keys)[1].max(initial=1))
        return features.counts.amounts_in(frames.corners, frames.shape) * float(heaviest)

    def window(self, sums: RegionVectors, profile: LayerProfile) -> Vectors:
        return np.bincount(profile.slots, self._in_layer(profile))[None].astype(np.float32)

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        values, _, wanted, weights = self.by_channel(rectangles)
        lacking = rectangles.totals(rectangles.amounts(CATEGORIES, weights))
        squares = rectangles.squares(values, np.sqrt, np.sqrt(wanted))
        return squares + lacking + np.float32(self.norm - wanted.sum())

    def by_channel(self, rectangles: BlockRectangles) -> tuple[Vectors, Ints, Vectors, Vectors]:
        """The blocks' weighted counts in the channels that their layer has, and those channels.

        Also the query's counts in them, and the weight of each slot that the query lacks.
        """
        held, merging, *others = self._by_slot(rectangles.profile)
        return (rectangles.values(CATEGORIES, held) @ merging, *others)

    def _by_slot(self, profile: LayerProfile) -> Any:
        if self._slotted is None or self._slotted[0] is not profile:
            self._slotted = profile, self._slots_of(profile)
        return self._slotted[1]

    def _slots_of(self, profile: LayerProfile) -> tuple[Ints, Vectors, Ints, Vectors, Vectors]:
        (channels, weights), counts = self.channels(profile.keys), self._in_layer(profile)
        # A slot stands for the member of which the query has most, or else for its commonest.
        order = np.lexsort((profile.totals, counts, profile.slots))
        leading = order[np.flatnonzero(np.diff(profile.slots[order], append=-1))]
        channels, weights, counts = (
            channels[leading],
            weights[leading],
            np.bincount(profile.slots, counts),
        )
        held = np.flatnonzero(counts)
        used, column = np.unique(channels[held], return_inverse=True)
        merging = (np.eye(len(used))[column] * weights[held, None]).astype(np.float32)
        return held, merging, used, counts[held] @ merging, weights * (counts == 0)

    def _in_layer(self, profile: LayerProfile) -> NDArray[Any]:
        """The query's count of each of a layer's categories, which share a channel as there."""
        channels, weights = self.channels(profile.keys)
        shares = profile.totals / np.bincount(channels, profile.totals).clip(1e-30)[channels]
        counts: NDArray[np.float64] = np.square(self._roots[0, channels]) * shares
        return counts / np.where(weights > 0, weights, 1)
