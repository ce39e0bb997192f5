"""The scale that turns distances into scores, and the typical places that set its zero."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from shapely.affinity import translate
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..cache import shared_cache
from ..embedding.examples import points_near
from ..embedding.features import FeatureMap
from ..embedding.part import Parts, Term, reach_of
from ..embedding.perturb import joined, shifted
from ..embedding.pooling import embed, embed_cached, resized
from ..embedding.target import Target, difference
from ..embedding.vectors import RegionVectors
from ..measures.measure import CLOSE, FAIR
from ..progress import Progress
from ..regions.grid import Box, CellIndex, Ints, cell_keys

_SAMPLED, _SAMPLED_BY_CNN = 64, 16
# Sampled squares have 12 cells a side, or that times a power of this, so that queries share them.
_SIDE, _STEP = 12, 1.6
# Where a typical place is nearly as near as a second survey, the scale is no steeper than this.
_LEAST_SPAN = 0.1
# The most that a fair and a close match may have of a typical place's distance.
_FAIR_SHARE, _CLOSE_SHARE = 0.68, 0.48
# Both must also beat chance by these distances. That rules out layers whose places are all alike.
_FAIR_LEAD, _CLOSE_LEAD = 0.03, 0.1
# What an exact copy scores where chance makes copies too: if it cannot be close, or even fair.
_AT_MOST_FAIR, _AT_MOST_WEAK = 60, 45


class Scale(NamedTuple):
    """Straight lines between `marks`, each a score and its distance, from the lowest score up.

    `caution` says why the query's scores tell little, if they do.
    """

    marks: tuple[tuple[float, float], ...]
    caution: str = ""

    @classmethod
    def to_survey(cls, typical: float, survey: float) -> Scale:
        """For a copy of the query: a `typical` place scores 0, and a second `survey` 100."""
        typical = max(typical, _LEAST_SPAN)
        span = max(typical - survey, _LEAST_SPAN)
        return cls(((-100, typical + span), (0, typical), (100, typical - span)))

    @classmethod
    def beyond_chance(cls, typical: float, luck: float, few: bool) -> Scale:
        """For a kind of place: a `typical` one scores 0, and an exact copy 100.

        By `luck` alone, the best rectangle has that share of the typical distance. A fair match is
        nearer than that. A query of `few` points has no close match.
        """
        typical = max(typical, 1e-3)
        fair = min(_FAIR_SHARE * typical, luck * typical - _FAIR_LEAD)
        close = min(_CLOSE_SHARE * typical, luck * typical - _CLOSE_LEAD)
        marks: list[tuple[float, float]] = [(-100, 2 * typical), (0, typical)]
        if fair <= 0:
            return cls((*marks, (_AT_MOST_WEAK, 0)))
        if few or close <= 0:
            return cls((*marks, (FAIR, fair), (_AT_MOST_FAIR, 0)))
        # The last stretch is flatter, so that a copy loses little by lying otherwise on the grid.
        return cls((*marks, (FAIR, fair), (CLOSE, close), (95, close / 3), (100, 0)))

    def scores(self, distances: Any) -> NDArray[np.float64]:
        """From -100 to 100."""
        scores, marked = zip(*self.marks[::-1])
        return np.asarray(np.interp(distances, marked, scores))

    def similarity(self, score: float) -> float:
        """The similarity of a place with this score."""
        scores, marked = zip(*self.marks)
        return 1 / (1 + float(np.interp(score, scores, marked)))


def shared_side(side: float) -> int:
    """The side in cells of the squares that are sampled for a query, and for all near its size."""
    return max(round(_SIDE * _STEP ** round(math.log(side / _SIDE, _STEP))), 1)


def sampled_distances(
    features: FeatureMap,
    target: Target,
    sampled_side: float,
    side: float,
    progress: Progress,
    squares: Sequence[BaseGeometry] = (),
) -> NDArray[np.float64]:
    """The distances of a sample of the inhabited squares, scaled to a query's `side` in cells.

    An excerpt is no fair sample, so it comes with the `squares` of its whole layer.
    """
    own, counts = shared_side(sampled_side), features.counts

    def sample() -> list[BaseGeometry]:
        keys = typical_squares(counts.index, counts.cell_weights, own)
        return square_shapes(keys, own * features.cell_size)

    squares = squares or shared_cache.get(("typical", own), sample, features)

    def costs(
        terms: list[Term], parts: Parts, shapes: Sequence[BaseGeometry]
    ) -> NDArray[np.float64]:
        totals = []
        for vectors in embed_cached(features, parts, shapes, progress):
            sides = np.full((2, len(vectors)), [[own], [side]], dtype=np.float64)
            scaled = resized(parts, vectors, *sides)
            each = (term.cost.of(difference(term, scaled)) for term in terms)
            totals.append(sum(each, np.zeros(len(vectors))))
        return np.concatenate(totals)

    cheap, costly = (
        [term for term in target.terms if term.costly == each] for each in (False, True)
    )
    # The CNN's term follows a square's weight closely, so a few squares tell it for all.
    rows = _evenly(len(squares), _SAMPLED_BY_CNN)
    known = costs(costly, target.parts, [squares[row] for row in rows])
    squared = costs(cheap, [term.part for term in cheap], squares)
    distances: NDArray[np.float64] = np.sqrt(squared + np.interp(range(len(squares)), rows, known))
    return distances


def survey_distance(features: FeatureMap, shape: BaseGeometry, own: Target) -> float:
    """The distance of a second survey: the query's points drawn again, and each moved a little."""

    def surveys() -> RegionVectors:
        points, rng = points_near(features, own.parts, shape), np.random.default_rng(0)
        # Many points vary less from one survey to the next.
        rows = rng.integers(len(points), size=(2 if len(points) > 1000 else 4, len(points)))
        copies = [shifted(points.take(each), features.cell_size, rng) for each in rows]
        # Side by side on one map, whole cells apart and out of each other's sight.
        cells = Box.around(shape.bounds, features.cell_size).width + 2 * reach_of(own.parts) + 8
        offsets = [at * cells * features.cell_size for at in range(len(copies))]
        row = [replace(each, xy=each.xy + np.array([x, 0])) for each, x in zip(copies, offsets)]
        shapes = [translate(shape, x) for x in offsets]
        return embed(features.copy_with(joined(*row)), own.parts, shapes)

    key = "surveys", shape.wkb, tuple(part.source for part in own.parts)
    return float(own.distances(shared_cache.get(key, surveys, features)).mean())


def _evenly(count: int, most: int) -> Ints:
    """The middle one of each of at most so many equal runs of the numbers below `count`."""
    runs = min(most, count)
    return (2 * np.arange(runs, dtype=np.int64) + 1) * count // (2 * runs)


def typical_squares(cells: CellIndex, weights: NDArray[np.float64], side: int) -> Ints:
    """Inhabited squares of cells, evenly spaced in order of their weight to steady their median."""
    keys, square = np.unique(cell_keys(cells.cols // side, cells.rows // side), return_inverse=True)
    order = np.argsort(np.bincount(square, weights).round(6), kind="stable")
    return np.asarray(keys[order[_evenly(len(keys), _SAMPLED)]])


def square_shapes(keys: Ints, size: float) -> list[BaseGeometry]:
    """Some squares of a grid of `size` metres."""
    squares = CellIndex(keys)
    corners = zip(squares.cols.tolist(), squares.rows.tolist())
    return [box(col * size, row * size, (col + 1) * size, (row + 1) * size) for col, row in corners]
