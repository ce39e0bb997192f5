"""Framing: if the query is centred on something, a result must be too."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import NDArray
from ...embedding.counts import ONE
from ...embedding.estimates import BlockRectangles
from ...embedding.features import FeatureMap
from ...embedding.middle import MiddlePart, Middles, MiddleTerm, soft_sums, window_area
from ...embedding.part import Emphasis, Term
from ...embedding.tables import Integral, Vectors, running_maxima
from ...embedding.vectors import CATEGORIES, RegionVectors
from ...progress import Progress

# Nested squares, by half of their sides in cells. The first smooth the density, and the others
# stand for a query's core and for the query with a rim.
_SMOOTHING, _CORE, _WHOLE = (1, 2, 3, 4), (2, 3, 4), (6, 8)
# A middle is compared with the densest spot within this many cells: half of a query's side.
_NEAR = 6
# The query asks for framing in full once its core is so many times as dense as the whole.
_CLEARLY_CENTRED = 1.5
# An atlas's blocks are as wide as a core, and show about this share of its excess density.
_SEEN_BY_BLOCKS = 0.7


@dataclass(frozen=True, eq=False)
class Framing(MiddlePart):
    """Two numbers that do not depend on the categories.

    The *peak* is the smoothed density at the middle over the highest one nearby. The
    *concentration* is the density of the core over that of the whole. A result pays only for
    having less of either than the query has.
    """

    name = source = "framing"
    radius = _NEAR + max(_SMOOTHING)

    def at(self, features: FeatureMap, middles: Middles, progress: Progress) -> NDArray[Any]:
        counts, (corners, shape, *_) = features.counts, middles.frames(self.radius)
        ranks = counts.index.ranks(corners, *shape)
        table = Integral.of_running(corners, ranks, counts.running_amounts[:, None])
        density = soft_sums(table, _SMOOTHING, max(_SMOOTHING)).astype(np.float32)
        highest = density
        for axis in (0, 1):
            highest = running_maxima(highest, 2 * _NEAR + 1, axis)
        own, highest = density[_NEAR:-_NEAR, _NEAR:-_NEAR], highest[: -2 * _NEAR, : -2 * _NEAR]
        core, whole = (
            soft_sums(table, each, self.radius).astype(np.float32) for each in (_CORE, _WHOLE)
        )
        both = own / np.maximum(highest, 1), _concentration(core, whole, ONE)
        return np.concatenate(both, axis=3)

    def rough(self, sums: Mapping[str, NDArray[Any]], cells: float) -> NDArray[Any]:
        return np.ones((len(sums[CATEGORIES]), 2), np.float32)

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return FramingTerm(self, queries, emphasis)

    def batch(self, queries: Any, others: Any) -> Any:
        wanted, found = queries[:, None] ** 2, others[None] ** 2
        return self.share * _strength(wanted) * _shortage(found, wanted).sum(axis=2)


class FramingTerm(MiddleTerm):
    """A query in even housing, or on the slope of a busier place, asks for next to nothing."""

    def __init__(self, part: Framing, queries: RegionVectors, emphasis: Emphasis) -> None:
        super().__init__(part, emphasis)
        self._wanted = queries.sums[part.source][0].astype(np.float32)
        self.queries = np.zeros((1, 2), np.float32)

    @property
    def norm(self) -> float:
        return 1.0

    @property
    def weight(self) -> float:
        return super().weight * float(_strength(self._wanted))

    def values(self, sums: Vectors) -> Vectors:
        vectors: Vectors = np.sqrt(_shortage(sums, self._wanted[:, None]))
        return vectors

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        totals = rectangles.amounts(CATEGORIES).astype(np.float32)[:, None]
        if not rectangles.margin:  # The whole has a rim, which has not been read.
            return 0 * rectangles.totals(totals[:, 0])
        core, whole = (rectangles.middle_sums(totals, each)[..., 0] for each in (_CORE, _WHOLE))
        wanted = 1 + _SEEN_BY_BLOCKS * (self._wanted[1] - 1)
        # The blocks are too coarse to tell the peak, so the concentration counts for both.
        squares: Vectors = 2 * _shortage(_concentration(core, whole, 1), wanted)
        return squares


def _concentration(core: Vectors, whole: Vectors, point: float) -> Vectors:
    # One more point in each square of the whole, so that a lone point is no hub.
    ratio = np.float32(window_area(_WHOLE) / window_area(_CORE))
    return core * ratio / (whole + np.float32(len(_WHOLE) * point))


def _shortage(found: Any, wanted: Any) -> Any:
    """Half of the share that is missing of each number, so that empty land's two add up to 1.

    It is not squared: near a peak, a square is too flat to keep a result from sliding off.
    """
    return (wanted - found).clip(0) / np.maximum(2 * wanted, np.float32(1e-6))


def _strength(wanted: Any) -> Any:
    peak, concentration = wanted[..., 0], wanted[..., 1]
    return peak * ((concentration - 1) / (_CLEARLY_CENTRED - 1)).clip(0, 1)
