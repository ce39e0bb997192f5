"""How near to a query the best rectangle of a layer would come by chance alone.

A search takes the best of millions of rectangles, so even points that lie at random give it near
matches. To learn how near, some squares of random points are measured like any other places.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from shapely.geometry import box

from ..arrays import NDArray
from ..attributes.vectors import Attributes
from ..cache import shared_cache
from ..embedding.features import FeatureMap
from ..embedding.part import Emphasis, Parts
from ..embedding.pooling import embed, resized
from ..embedding.profile import LayerProfile
from ..embedding.target import Target, difference
from ..embedding.vectors import RegionVectors
from ..regions.points import Points

# The squares overlap, in so many rows and columns. So many of them also serve as queries.
_ACROSS, _QUERIES = 8, 5
# The ground is this many squares wide. It is less, down to two, if it would pass the other limits.
_WIDEST, _CELLS, _POINTS = 6, 120, 30_000
# Beyond this many points, each stands for several.
_MOST_POINTS = 200_000
# A point has this many random categories in a layer of topics, whose points each have many.
_TOPICS = 8
# For each square of its own size, a search tries about this many positions and sizes.
_TRIES = 300


@dataclass(frozen=True, eq=False)
class RandomPlaces:
    """Squares of `side` cells whose points lie at random, with a layer's density and categories.

    `count` is how many such squares the layer's points would fill.
    """

    vectors: RegionVectors
    side: int
    count: float

    @classmethod
    def of(
        cls, features: FeatureMap, parts: Parts, side: int, density: float, worded: bool
    ) -> RandomPlaces:
        """`density` is the weight in a cell. No query is involved, so all of them share these."""

        def build() -> RandomPlaces:
            total = float(profile.totals.sum())
            held = max(min(density / profile.unit.weight * side**2, total), 1)
            width = side * max(min(_WIDEST, _CELLS / side, math.sqrt(_POINTS / held)), 2)
            points = _random_points(profile, held * (width / side) ** 2, width * size, worded)
            edges = np.rint(np.linspace(0, width - side, _ACROSS)) * size
            squares = [box(x, y, x + side * size, y + side * size) for x in edges for y in edges]
            vectors = embed(features.copy_with(points, tiled=True), parts, squares)
            return cls(vectors, side, total / held)

        profile, size = features.profile, features.cell_size
        sources = tuple(part.source for part in parts)
        key = "random places", features.model.fingerprint, sources, size, side, density
        return shared_cache.get(key, build, profile)

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes

    def distances(self, target: Target, side: float) -> NDArray[np.float64]:
        """Their distances from a query of this `side` in cells, without any further layers."""
        terms = [term for term in target.terms if not term.part.further]
        sides = np.full((2, len(self.vectors)), [[self.side], [side]], dtype=np.float64)
        vectors = resized([term.part for term in terms], self.vectors, *sides)
        costs = [term.cost.of(difference(term, vectors)) for term in terms]
        return np.asarray(np.sqrt(np.sum(costs, axis=0)), np.float64)

    def luck(self, distances: NDArray[np.float64]) -> float:
        """The least of such `distances` that a search of the layer would find, over their median.

        Their logarithms are taken to fall off below the median as a normal distribution does.
        """
        logs = np.log(np.maximum(distances, 1e-6))
        spread = math.sqrt(2 * np.square(np.minimum(logs - np.median(logs), 0)).mean())
        return math.exp(spread * NormalDist().inv_cdf(1 / (2 + _TRIES * self.count)))

    def usual_distance(self, parts: Parts, emphasis: Emphasis, cell_size: float) -> float:
        """The median distance between two of them."""

        def measure() -> float:
            rows = np.linspace(0, len(self.vectors) - 1, _QUERIES + 2).astype(np.int64)[1:-1]
            queries = (self.vectors.take([row]) for row in rows)
            targets = [Target(parts, each, whole, (), cell_size) for each in queries]
            return float(np.median([each.distances(self.vectors) for each in targets]))

        # Both ends of this distance are in the searched layer, whatever layer the query is from.
        whole = replace(emphasis, shared=None, known_margin=math.inf)
        key = "usual", tuple(part.share for part in parts), tuple(emphasis.weights.items())
        return shared_cache.get(key, measure, self)


def _random_points(profile: LayerProfile, expected: float, width: float, worded: bool) -> Points:
    rng, unit = np.random.default_rng(0), profile.unit
    count = min(round(expected), _MOST_POINTS)
    each = min(max(round(unit.vector), 1), _TOPICS) if worded else _TOPICS
    # By their totals and not by their names, so that a layer in other words gets the same points.
    order = np.argsort(-profile.totals.round(6), kind="stable")
    reached = np.cumsum(profile.totals[order])
    categories = order[np.searchsorted(reached, rng.random(count * each) * reached[-1])]
    starts, values = (
        np.arange(count + 1, dtype=np.int64) * each,
        np.full(count * each, unit.vector / each),
    )
    attributes = Attributes(profile.keys, profile.keys, starts, categories.astype(np.int32), values)
    weights = np.full(count, unit.weight * max(expected / _MOST_POINTS, 1))
    return Points(rng.uniform(0, width, (count, 2)), attributes, weights)
