"""Fabric: the logarithms of the CNN's features, summed over a region."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import NDArray
from ...embedding.counts import ONE
from ...embedding.part import Emphasis, Term
from ...embedding.tables import ROOT_ONE, Vectors
from ...embedding.vectors import RegionVectors
from ...embedding.windows import BlockRectangles
from ...model.fabric import POOLING_GAIN, Fabric
from ..layout import Layout, LayoutTerm


@dataclass(frozen=True, eq=False)
class UrbanFabric(Layout):
    """Kinds of neighbourhood. By logarithms, a kind that covers little of a region counts too."""

    model: Fabric

    name, easing = "fabric", False

    @property
    def summed(self) -> slice:
        return slice(self.model.n_fabric)

    def batch(self, queries: Any, others: Any) -> Any:
        return super().batch(queries[..., self.summed], others[..., self.summed])

    def curve(self, sums: NDArray[Any]) -> Vectors:
        vectors: Vectors = np.log1p(sums * POOLING_GAIN).astype(np.float32, copy=False)
        return vectors

    def uncurve(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.expm1(values) / POOLING_GAIN

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return FabricTerm(self, queries)


class FabricTerm(LayoutTerm):
    """Counts tell only the most that each of its channels can be."""

    rooted = monotone = False

    def project(self, vectors: RegionVectors) -> Vectors:
        return self.curve(vectors.sums[self.part.source][:, self.part.summed] * ONE) / ROOT_ONE

    def curve(self, sums: NDArray[Any]) -> Vectors:
        vectors: Vectors = sums.astype(np.float32)
        vectors *= np.float32(POOLING_GAIN / ONE)
        vectors += 1
        np.log(vectors, out=vectors)
        vectors *= ROOT_ONE
        return vectors

    @property
    def aim(self) -> NDArray[np.float64] | None:
        if len(self.queries) > 1:
            return None
        return self.part.uncurve(self.queries[0].astype(np.float64)) * ONE

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        values = rectangles.values(self.part.source, self.part.summed) * np.float32(POOLING_GAIN)
        return rectangles.squares(values, np.log1p, self.queries[0])
