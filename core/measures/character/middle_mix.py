"""Middle mix: the categories' keyed shares in the soft window round a region's middle."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ...arrays import NDArray
from ...embedding.counts import ONE
from ...embedding.features import FeatureMap
from ...embedding.middle import SOFT_WINDOW, MiddlePart, MiddleTerm, soft_sums, window_area
from ...embedding.part import Emphasis, Frames, Term
from ...embedding.tables import ROOT_ONE, Integral, Vectors
from ...embedding.vectors import CATEGORIES, MIDDLE_CATEGORIES, RegionVectors
from ...embedding.windows import BlockRectangles
from ...model.mixing import Mixing
from ...progress import Progress
from ...regions.grid import Ints
from .keyed_mix import batch_shares, keyed_term

# The search reads each channel at every middle. The categories that weigh least share some.
_CHANNELS = 23
# About how often the soft window counts a point in it.
_COUNTED = 2.0
# Shares are taken of one point more than there is, so that a nearly empty window is near to none.
_PRIOR = _COUNTED


@dataclass(frozen=True, eq=False)
class MiddleMix(MiddlePart):
    """A place with twice the shops, or one that is mapped half as well, has the same shares."""

    mixing: Mixing

    name, source = "middle", MIDDLE_CATEGORIES

    def at(
        self, features: FeatureMap, corners: Ints, shape: tuple[int, int], progress: Progress
    ) -> NDArray[np.float64]:
        counts, count = features.counts, corners.shape[1]
        sums = np.zeros((*shape, count, len(features.keys)))
        for step, radius in product(np.ndindex(*shape), SOFT_WINDOW):
            low = corners + np.array(step)[:, None] - radius
            starts, ends = counts.index.columns(low, 2 * radius, 2 * radius)
            owners = np.repeat(np.arange(count, dtype=np.int64), 2 * radius)
            sums[step] += counts.category_sums(owners, starts.ravel(), ends.ravel(), count)
        return sums / ONE

    def rough(self, sums: Mapping[str, NDArray[Any]], cells: float) -> NDArray[Any]:
        return sums[CATEGORIES] * (window_area(SOFT_WINDOW) / cells)

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return MiddleMixTerm(self, queries, emphasis)

    def batch(self, queries: Any, others: Any) -> Any:
        counts = queries**2 / _COUNTED
        weights = self.mixing.mix_weights(counts, batch_shares(others))
        own, totals = (weights * queries**2).sum(axis=1, keepdims=True), weights @ others.T**2
        norms = own / (own + _PRIOR)
        shared = (weights * queries) @ others.T / np.sqrt((own + _PRIOR) * (totals + _PRIOR))
        squares = norms + totals / (totals + _PRIOR) - 2 * shared
        return self.share * squares.clip(0) / norms.clip(1e-6)


class MiddleMixTerm(MiddleTerm):
    """The channels and weights are those of a keyed mix of the query's own window."""

    query_free = False

    def __init__(self, part: MiddleMix, queries: RegionVectors, emphasis: Emphasis) -> None:
        super().__init__(part, emphasis)
        own = queries.take(slice(1))
        self.mix = keyed_term(part, _as_counts(own), emphasis, part.mixing, _CHANNELS)
        self.queries = self.project(own)

    def project(self, vectors: RegionVectors) -> Vectors:
        roots = self.mix.root_counts(_as_counts(vectors))
        return self.curve(np.square(roots) * (_COUNTED * ONE)) / ROOT_ONE

    def curve(self, sums: NDArray[Any]) -> Vectors:
        shares: Vectors = sums.astype(np.float32)
        totals = np.einsum("ij->i", shares) + np.float32(_PRIOR * ONE)
        shares *= (np.float32(ONE) / totals)[:, None]
        return np.sqrt(shares, out=shares)

    def gather(self, table: Integral) -> NDArray[Any]:
        return soft_sums(table, SOFT_WINDOW, self.part.radius)

    def tables(
        self, features: FeatureMap, frames: Frames, progress: Progress
    ) -> tuple[Integral, None]:
        return self.mix.tables(features, frames, progress)

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        values, used, _, weights = self.mix.by_channel(rectangles)
        lacking = rectangles.amounts(CATEGORIES, weights).astype(np.float32)
        sums = rectangles.middle_sums(np.column_stack([values, lacking]), SOFT_WINDOW)
        totals = sums.sum(axis=2)
        shared = np.sqrt(sums[..., :-1]) @ self.queries[0, used] / np.sqrt(totals + _PRIOR)
        return np.asarray(self.norm + totals / (totals + _PRIOR) - 2 * shared, np.float32)


def _as_counts(vectors: RegionVectors) -> RegionVectors:
    """The windows as numbers of points, by which it is judged how unusual a category is."""
    return RegionVectors(vectors.keys, {CATEGORIES: vectors.sums[MIDDLE_CATEGORIES] / _COUNTED})
