"""Surroundings: log counts of a few groups of categories, in a region and in rings round it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import NDArray
from ...embedding.blocks import IndexedPart
from ...embedding.cells import RegionCells
from ...embedding.counts import ONE
from ...embedding.distance import batch_gaps
from ...embedding.estimates import BlockRectangles
from ...embedding.features import FeatureMap
from ...embedding.part import Emphasis, Frames, SummedTerm, Term
from ...embedding.profile import LayerProfile
from ...embedding.tables import ROOT_ONE, Integral, Repeated, Vectors, narrowest
from ...embedding.tiles import Patch
from ...embedding.vectors import RegionVectors
from ...model.fabric import log_of_more
from ...model.groups import GROUPS
from ...progress import Progress
from ...regions.grid import Box
from ...regions.shapes import reduced

# A ring with less than this squared length, about half a point, is not magnified any further.
_LEAST_NORM = 0.15


@dataclass(frozen=True, eq=False)
class Surroundings(IndexedPart):
    """Each of the `rings` is the region grown by a margin in cells, and has a weight."""

    rings: tuple[tuple[int, float], ...]

    name = source = "surroundings"

    @property
    def margins(self) -> tuple[int, ...]:
        return tuple(margin for margin, _ in self.rings)

    def pool(self, cells: RegionCells) -> NDArray[np.float64]:
        running = cells.features.running_group_sums
        sums = np.zeros((len(self.rings), len(cells), GROUPS), np.int64)
        for ring, margin in zip(sums, self.margins):
            owners, starts, ends = cells.occupied(margin)
            reduced(np.add, ring, owners, running.take(ends, 0) - running.take(starts, 0))
        return np.hstack(list(sums)) / ONE

    def follow(self, cells: RegionCells, pooled: NDArray[np.float64]) -> NDArray[np.float64]:
        features = cells.features
        rings = (map(features.counts.entries_inside, cells.grown(each)) for each in self.margins)
        sums = [[features.group_amounts(own).sum(axis=0) for own in ring] for ring in rings]
        return np.hstack(sums) / ONE

    def curve(self, sums: NDArray[Any]) -> NDArray[Any]:
        return np.log1p(sums)

    def uncurve(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.expm1(values)

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return SurroundingsTerm(self, queries, emphasis.known_margin)

    def batch(self, queries: Any, others: Any) -> Any:
        return self.share * batch_gaps(queries, others, self.weights(queries))

    def weights(self, values: NDArray[Any]) -> NDArray[Any]:
        """The channels' weights for some queries (n, channels), so that each ring has its say."""
        rings = values.reshape(len(values), len(self.rings), GROUPS)
        shares = np.array([weight for _, weight in self.rings], values.dtype)
        norms = np.square(rings).sum(axis=2).clip(_LEAST_NORM)
        # Scaled by a typical norm, which leaves the gap as it is but keeps it off its floor.
        return np.repeat(shares / shares.sum() / norms * GROUPS, GROUPS, axis=1)

    def block_width(self, profile: LayerProfile) -> int:
        return GROUPS

    def pool_blocks(self, features: FeatureMap, boxes: Sequence[Box], side: int) -> Patch:
        blocks, entries, owners = features.counts.by_block(boxes, side)
        sums = [
            np.bincount(owners, each, len(blocks)) for each in features.group_amounts(entries).T
        ]
        return Patch(blocks.cols, blocks.rows, np.column_stack(sums) / ONE)

    def hash_width(self) -> int:
        return GROUPS * len(self.rings)

    def hash_input(self, sums: Vectors, profile: LayerProfile) -> tuple[Vectors, Vectors]:
        values = self.curve(sums)
        shares = self.weights(values) / GROUPS
        lengths = np.log(np.square(values).sum(axis=1, keepdims=True) + np.float32(1e-2)) / 2
        return values * np.sqrt(shares), lengths


class SurroundingsTerm(SummedTerm):
    """Rings beyond `known_margin` are left out: land without data need not be empty."""

    rooted = monotone = False
    ready = True

    def __init__(self, part: Surroundings, queries: RegionVectors, known_margin: float) -> None:
        super().__init__(part)
        margins, shares = np.transpose(part.rings)
        known = margins <= known_margin
        self._known_share = float(shares[known].sum() / shares.sum())
        weights = part.weights(part.curve(queries.sums[part.source][:1]))[0]
        self._scales = np.sqrt(weights * np.repeat(known, GROUPS)).astype(np.float32)
        self._factors = Repeated(self._scales * ROOT_ONE)
        self._sums = queries.sums[part.source][0].astype(np.float64)
        self.queries = self.project(queries.take(slice(1)))

    @property
    def weight(self) -> float:
        return self.part.share * self._known_share

    def project(self, vectors: RegionVectors) -> Vectors:
        return self.curve(vectors.sums[self.part.source] * ONE) / ROOT_ONE

    def curve(self, sums: NDArray[Any]) -> Vectors:
        vectors: Vectors = sums.astype(np.float32)
        vectors *= np.float32(1 / ONE)
        vectors += 1
        np.log(vectors, out=vectors)
        vectors *= self._factors.rows(len(vectors))
        return vectors

    @property
    def aim(self) -> NDArray[np.float64]:
        return self._sums * ONE

    def tables(
        self, features: FeatureMap, frames: Frames, progress: Progress
    ) -> tuple[Integral, None]:
        # Sums over the grid's own blocks serve every query. An atlas's boxes lie off those.
        step = (
            frames.block if not (frames.corners % frames.block).any() else np.ones((2, 1), np.int64)
        )
        sides, (across, up) = step[:, 0].tolist(), (frames.block // step)[:, 0].tolist()
        blocks, shape = features.group_blocks(*sides), (frames.shape // step[:, 0]).tolist()
        ranks = blocks.index.ranks(frames.corners // step, *shape)[:, ::up]
        totals = (blocks.totals[ranks[:, -1]] - blocks.totals[ranks[:, 0]]).sum(axis=0)
        running = features.group_blocks(*sides, dtype=narrowest(totals.max(initial=0))).running
        return Integral.of_running(frames.corners // frames.block, ranks, running, across), None

    def ceilings(self, features: FeatureMap, frames: Frames) -> NDArray[Any]:
        # Rounding at most doubles an entry's share of a group.
        most = 2 * float(features.groups.max(initial=0))
        return features.counts.amounts_in(frames.corners, frames.shape) * most

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        values, squares = rectangles.wide_values(self.part.source), []
        rings = zip(self.part.margins, self._scales[::GROUPS], self.queries[0].reshape(-1, GROUPS))
        for margin, scale, query in rings:
            if scale and margin <= rectangles.margin:
                squares.append(
                    rectangles.squares(values, log_of_more, query / scale, margin) * scale**2
                )
        return np.sum(squares or [0 * rectangles.totals(values[:, 0])], axis=0, dtype=np.float32)
