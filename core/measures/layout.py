"""Layout: the CNN's features, summed over a region and rooted, or at their maxima."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..arrays import NDArray
from ..embedding.blocks import IndexedPart
from ..embedding.cells import RegionCells
from ..embedding.counts import ONE
from ..embedding.distance import batch_gaps, eased
from ..embedding.estimates import BlockRectangles
from ..embedding.features import FeatureMap
from ..embedding.part import Emphasis, Frames, SummedTerm, Term
from ..embedding.profile import LayerProfile
from ..embedding.tables import Doubling, Integral, Vectors, peaks
from ..embedding.tiles import Patch
from ..embedding.vectors import NETWORK, RegionVectors
from ..model.network import Network
from ..progress import Progress
from ..regions.grid import Box
from ..regions.shapes import reduced


@dataclass(frozen=True, eq=False)
class Layout(IndexedPart):
    """The arrangement of the points, as Same pattern's network sees it."""

    model: Network

    name, source = "layout", NETWORK
    max_slack = 0.1
    easing: ClassVar[bool] = True

    @property
    def reach(self) -> int:
        return self.model.reach

    @property
    def n_max(self) -> int:
        return self.model.n_max

    @property
    def summed(self) -> slice:
        """The network's sum-pooled channels that it compares."""
        return slice(self.n_max, None)

    def pool(self, cells: RegionCells) -> NDArray[np.float64]:
        n_max, pooled = self.n_max, np.zeros((len(cells), self.hash_width()), dtype=np.int64)
        for owners, values in cells.cell_features():
            if n_max:
                reduced(np.maximum, pooled[:, :n_max], owners, values[:, :n_max])
            reduced(np.add, pooled[:, n_max:], owners, values[:, n_max:])
        return pooled / ONE

    def follow(self, cells: RegionCells, pooled: NDArray[np.float64]) -> NDArray[np.float64]:
        sums = np.zeros((len(cells), self.model.n_sum))
        for owner, shares, values in cells.covered_features():
            sums[owner] += shares @ values[:, self.n_max :]
        return np.hstack([pooled[:, : self.n_max], sums / ONE])

    def curve(self, sums: NDArray[Any]) -> Vectors:
        values = sums.astype(np.float32)
        values[..., self.n_max :] = np.sqrt(values[..., self.n_max :])
        return values

    def uncurve(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([values[..., : self.n_max], values[..., self.n_max :] ** 2], axis=-1)

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return LayoutTerm(self, queries)

    def batch(self, queries: Any, others: Any) -> Any:
        gaps = batch_gaps(queries, others)
        return self.share * (eased(gaps) if self.easing else gaps)

    def block_width(self, profile: LayerProfile) -> int:
        return self.hash_width()

    def pool_blocks(self, features: FeatureMap, boxes: Sequence[Box], side: int) -> Patch:
        patches = [
            patch.pooled((side, side), self.n_max) for _, patch in features.tiles.patches(boxes)
        ]
        empty = np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, self.hash_width()))
        cols, rows, values = map(np.concatenate, zip(empty, *patches))
        return Patch(cols, rows, values / ONE)

    def hash_width(self) -> int:
        return self.model.n_max + self.model.n_sum


class LayoutTerm(SummedTerm):
    """A region is compared with the nearest of the query's turns."""

    costly = True
    part: Layout

    def __init__(self, part: Layout, queries: RegionVectors) -> None:
        super().__init__(part)
        self.easing, self.queries = part.easing, self.project(queries)

    def project(self, vectors: RegionVectors) -> Vectors:
        return self.part.curve(vectors.sums[self.part.source])

    def tables(
        self, features: FeatureMap, frames: Frames, progress: Progress
    ) -> tuple[Integral, Doubling | None]:
        n_max, cells = self.part.n_max, (frames.block == 1).all()
        maxima = Doubling(frames.corners, frames.shape, n_max) if n_max and cells else None
        return feature_sums(features, frames, self.part.summed, progress, maxima), maxima

    def ceilings(self, features: FeatureMap, frames: Frames) -> NDArray[np.float64]:
        return features.masses_near(frames.corners, *frames.shape) * ONE

    def masses(self, features: FeatureMap) -> tuple[NDArray[np.float64], int]:
        return features.cell_masses, features.model.spread

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        values, n_max, query = rectangles.values(self.part.source), self.part.n_max, self.queries[0]
        squares = rectangles.squares(values[:, n_max:], np.sqrt, query[n_max:])
        if n_max:
            gaps = rectangles.maxima(values[:, :n_max]) - query[:n_max]
            squares += np.square(gaps).sum(axis=1, keepdims=True)
        return squares


def feature_sums(
    features: FeatureMap,
    frames: Frames,
    channels: slice,
    progress: Progress,
    maxima: Doubling | None = None,
) -> Integral:
    """A table of some of the network's channels. It fills `maxima` with the max-pooled ones."""
    model, (across, up) = features.model, frames.block[:, 0].tolist()
    most = features.most_mass(frames.corners, *frames.shape) * ONE
    sums = frames.integral(len(range(model.n_max + model.n_sum)[channels]), most)
    if across * up > 1:
        corners = (frames.corners // frames.block).T.tolist()
        for slot, part, values in features.tiles.blocks(frames.needed, (across, up), progress):
            box = Box(corners[slot][0], corners[slot][1], 0, 0)
            sums.cells[(*part.within(box), slot)] = values[..., channels]
        return sums.seal()
    for slot, (cols, rows, values) in features.tiles.patches(frames.needed, progress):
        sums.put(cols, rows, slot, values[:, channels])
        if maxima:
            maxima.put(cols, rows, slot, peaks(values[:, : model.n_max]))
    return sums.seal()
