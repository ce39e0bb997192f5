"""Mix: the root of each category's count."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import NDArray
from ...attributes.vectors import spans
from ...progress import Progress
from ..cells import RegionCells
from ..counts import ONE
from ..distance import batch_gaps
from ..features import FeatureMap
from ..grid import Box, Ints
from ..profile import SLOTS, LayerProfile
from ..tables import Integral, Vectors
from ..tiles import Patch
from ..vectors import CATEGORIES, RegionVectors
from ..windows import BlockRectangles
from .part import Emphasis, Frames, Part, Term

# Mix has one channel for what the query lacks and at most this many for what it has.
MAX_CHANNELS = 63
_SHARED_CHANNELS = 7


@dataclass(frozen=True, eq=False)
class Mix(Part):
    """`surplus` is what a point of a category that the query lacks counts for."""

    surplus: float

    name, source = "mix", CATEGORIES

    def pool(self, cells: RegionCells) -> NDArray[np.float64]:
        return _category_sums(cells.features, cells.features.counts.entries(cells.occupied)[0])

    def follow(self, cells: RegionCells, pooled: NDArray[np.float64]) -> NDArray[np.float64]:
        counts = cells.features.counts
        rows, starts = counts.rows_inside(cells.shape), counts.points.attributes.starts
        return _category_sums(cells.features, spans(starts[rows], starts[rows + 1]))

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return MixTerm(self, queries, emphasis.weights, self.surplus)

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


def _category_sums(features: FeatureMap, entries: Ints) -> NDArray[np.float64]:
    counts = features.counts
    return (
        np.bincount(counts.categories[entries], counts.amounts[entries], len(features.keys)) / ONE
    )


class MixTerm(Term):
    """A channel for each of the query's categories, and channel 0 for all that it lacks.

    That is exact, since (√0 − √x)² = x. Categories without one of `weights` weigh 1.
    """

    def __init__(
        self, part: Part, queries: RegionVectors, weights: Mapping[str, float], surplus: float
    ) -> None:
        super().__init__(part)
        self._weights, self._surplus = weights, surplus
        sums, keys = queries.sums[CATEGORIES][0], queries.keys
        held = [(-sums[at] * weights.get(keys[at], 1), keys[at]) for at in np.flatnonzero(sums)]
        own = MAX_CHANNELS if len(held) <= MAX_CHANNELS else MAX_CHANNELS - _SHARED_CHANNELS
        self._channels = {
            key: 1 + (rank if rank < own else own + rank % _SHARED_CHANNELS)
            for rank, (_, key) in enumerate(sorted(held))
        }
        self._size = 1 + min(len(held), MAX_CHANNELS)
        self._mapped: tuple[tuple[str, ...], Ints, NDArray[np.float64]] | None = None
        self.queries = self.project(queries.take(slice(1)))

    def channels(self, keys: tuple[str, ...]) -> tuple[Ints, NDArray[np.float64]]:
        """The channel and the weight of each category of a layer."""
        mapped = self._mapped
        if mapped is None or mapped[0] is not keys:
            channels = np.array([self._channels.get(key, 0) for key in keys], dtype=np.int64)
            weights = np.array([self._weights.get(key, 1.0) for key in keys], dtype=np.float64)
            weights[channels == 0] *= self._surplus
            mapped = self._mapped = keys, channels, weights
        return mapped[1:]

    def project(self, vectors: RegionVectors) -> Vectors:
        (channels, weights), sums = self.channels(vectors.keys), vectors.sums[CATEGORIES]
        own = np.flatnonzero(channels)
        merged = (sums[:, own] * weights[own]) @ np.eye(self._size)[channels[own]]
        merged[:, 0] = sums @ (weights * (channels == 0))
        return np.sqrt(merged.astype(np.float32))

    def tables(
        self, features: FeatureMap, frames: Frames, progress: Progress
    ) -> tuple[Integral, None]:
        counts, (channels, weights) = features.counts, self.channels(features.keys)
        slots, cells, places = counts.index.in_boxes(frames.corners, *frames.shape)
        entries, lengths = counts.entries(cells)
        categories = counts.categories[entries]
        amounts = np.rint(counts.amounts[entries] * weights[categories]).astype(np.int64)
        slots = np.repeat(slots, lengths)
        table = frames.integral(self._size, np.bincount(slots, amounts).max(initial=0))
        cols, rows = np.repeat(places // frames.block, lengths, axis=1)
        table.add(cols, rows, slots, channels[categories], amounts)
        return table.seal(), None

    def ceilings(self, features: FeatureMap, frames: Frames) -> NDArray[Any]:
        heaviest = math.ceil(self.channels(features.keys)[1].max(initial=1))
        return features.counts.amounts_in(frames.corners, frames.shape) * float(heaviest)

    def by_slot(self, profile: LayerProfile) -> NDArray[Any]:
        """The query's count in each slot. Categories that the layer lacks are left out."""
        channels, weights = self.channels(profile.keys)
        sums = np.square(self.queries[0, channels]) / np.bincount(channels)[channels]
        return np.bincount(profile.slots, sums / np.where(weights > 0, weights, 1))

    def window(self, sums: RegionVectors, profile: LayerProfile) -> Vectors:
        return self.by_slot(profile)[None].astype(np.float32)

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        counts = self.by_slot(rectangles.profile)
        held, query = np.flatnonzero(counts), self.queries[0]
        values = rectangles.values(CATEGORIES, held)
        others = rectangles.totals(rectangles.amounts(CATEGORIES) - values.sum(axis=1))
        squares = rectangles.squares(values, np.sqrt, np.sqrt(counts[held]))
        return squares + self._surplus * others + np.float32(query @ query - counts.sum())
