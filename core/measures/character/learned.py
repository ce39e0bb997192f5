"""The parts that compare the network's features.

Fabric is the kinds of neighbourhood in the whole region. Grounds is how likely its middle is to lie
on a campus, a hospital, a retail area and so on.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import NDArray, product
from ...embedding.counts import ONE
from ...embedding.estimates import BlockRectangles
from ...embedding.features import FeatureMap
from ...embedding.middle import MiddlePart, Middles, MiddleTerm, soft_sums, window_area
from ...embedding.part import Emphasis, Term
from ...embedding.tables import ROOT_ONE, Vectors
from ...embedding.vectors import NETWORK, RegionVectors
from ...model.fabric import FULL_COVER, POOLING_GAIN, Fabric, log_of_more
from ...progress import Progress
from ..layout import Layout, LayoutTerm, feature_sums

# Nested squares round the middle, by half of their sides in cells. The largest is a query's core:
# a ground is often smaller than the query, and a wider window would find its neighbours too.
GROUND_WINDOW = (1, 2, 3)
# The sum of a channel where the whole window is sure to lie on its kind of ground.
_FULL = window_area(GROUND_WINDOW) * FULL_COVER
_LEAST_NORM = 1e-6
# The part starts to count, and counts in full, once these shares of the query's window lie on one
# kind of ground. Small shares are mostly the network's doubt, and are not worth matching.
_HARDLY_ON, _CLEARLY_ON = 0.04, 0.175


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
    """Fabric as one query sees it. Without the CNN, counts tell only the most of each channel."""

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
        return rectangles.squares(values, log_of_more, self.queries[0])


@dataclass(frozen=True, eq=False)
class Grounds(MiddlePart):
    """The root of the share of the window that the network puts on each kind of ground."""

    model: Fabric

    name = source = "grounds"
    radius = max(GROUND_WINDOW)

    @property
    def reach(self) -> int:
        return super().reach + self.model.reach

    @property
    def channels(self) -> slice:
        return slice(self.model.n_fabric, None)

    @cached_property
    def factors(self) -> Vectors:
        """What turns each channel's sum into its weighted share of the window."""
        weights = self.model.mixing.ground_weights or (1,) * self.model.n_grounds
        return np.array(weights, np.float32) / np.float32(_FULL)

    def at(self, features: FeatureMap, middles: Middles, progress: Progress) -> NDArray[Any]:
        table = feature_sums(features, middles.frames(self.radius), self.channels, progress)
        return np.asarray(soft_sums(table, GROUND_WINDOW, self.radius) / ONE)

    def rough(self, sums: Mapping[str, NDArray[Any]], cells: float) -> NDArray[Any]:
        return sums[NETWORK][:, self.channels] * (window_area(GROUND_WINDOW) / cells)

    def curve(self, sums: Any) -> Any:
        factors = self.factors if isinstance(sums, np.ndarray) else sums.new_tensor(self.factors)
        return (sums * factors) ** 0.5

    def uncurve(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.square(values) / self.factors

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return GroundsTerm(self, queries, emphasis)

    def batch(self, queries: Any, others: Any) -> Any:
        lengths = (queries**2).sum(-1)[..., None] + (others**2).sum(-1)[..., None, :]
        squares = (lengths - 2 * product(queries, others.swapaxes(-1, -2))).clip(0)
        return self.share * _strength(queries)[..., None] * squares


class GroundsTerm(MiddleTerm):
    """Grounds as one query sees them. The gap is not relative: most of a city is on no ground.

    So a query on a campus asks strongly for one, and a query in housing asks for nothing.
    """

    costly = True
    part: Grounds

    def __init__(self, part: Grounds, queries: RegionVectors, emphasis: Emphasis) -> None:
        super().__init__(part, emphasis)
        self.queries = self.project(queries.take(slice(1)))

    @property
    def norm(self) -> float:
        return max(super().norm, _LEAST_NORM)

    @property
    def weight(self) -> float:
        return super().weight * self.norm * float(_strength(self.queries[0]))

    def values(self, sums: Vectors) -> Vectors:
        return np.sqrt(sums * self.part.factors[:, None])

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        sums = rectangles.middle_sums(rectangles.values(NETWORK, self.part.channels), GROUND_WINDOW)
        squares: Vectors = np.square(self.part.curve(sums) - self.queries[0]).sum(axis=2)
        return squares


def _strength(values: Any) -> Any:
    """How clearly some queries lie on a ground, from 0 to 1. For arrays or tensors."""
    highest = values.max(-1) if isinstance(values, np.ndarray) else values.detach().amax(-1)
    return ((highest**2 - _HARDLY_ON) / (_CLEARLY_ON - _HARDLY_ON)).clip(0, 1)
