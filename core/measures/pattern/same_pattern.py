"""Same pattern: the mix of categories and their layout, graded by worn copies of the query."""

from __future__ import annotations

import numpy as np

from ...embedding.examples import points_near
from ...embedding.part import Parts
from ...embedding.perturb import shifted, thinned
from ...embedding.pooling import embed
from ...embedding.vectors import RegionVectors
from ...model.pattern import PatternNetwork, bundled_pattern
from ..layout import Layout
from ..measure import Evidence, OwnQuery, SimilarityMeasure
from ..mix import Mix

_SURPLUS_DISCOUNT = 0.75
# The share of the points lost and the shift in cells that still make a close and a fair copy.
_CLOSE_COPY, _FAIR_COPY = (0.5, 1.0), (0.7, 2.0)
# The limits of close and fair for a query without points, of which no copies can be made.
_LIMITS_WITHOUT_POINTS = 0.35, 0.55


class SamePattern(SimilarityMeasure[PatternNetwork]):
    """Recognises one arrangement of points again."""

    title, network_type = "Same pattern", PatternNetwork
    joins_labels, seeks_kind, directional = False, False, True

    @classmethod
    def bundled(cls) -> SamePattern:
        return cls(bundled_pattern())

    def parts_sharing(self, share: float) -> Parts:
        # Layout has already counted a point of a category that the query lacks. To count it in
        # full again would favour emptier places, the more so the finer the categories are.
        surplus = 1 - _SURPLUS_DISCOUNT * share
        # An atlas hashes Euclidean distances. With this share, they follow the eased distance best.
        hashed = 2 * share / (1 + share)
        return Mix(1 - share, 1 - hashed, surplus), Layout(share, hashed, self.network)

    def grades(self, evidence: Evidence) -> list[str]:
        query = evidence.query()
        close, fair = _worn_copies(query) if query else _LIMITS_WITHOUT_POINTS
        return [
            "close" if each <= close else "fair" if each <= fair else "weak"
            for each in evidence.distances
        ]


def _worn_copies(query: OwnQuery) -> tuple[float, float]:
    """The distances up to which a match is close and fair: those of worn copies of the query."""
    features, shape, own = query
    points, rng = points_near(features, own.parts, shape), np.random.default_rng(0)
    # One copy of many points is steady enough.
    repeats = 1 if len(points) > 200 else 2
    copies = [
        features.copy_with(shifted(thinned(points, loss, rng), shift * features.cell_size, rng))
        for loss, shift in (_CLOSE_COPY,) * repeats + (_FAIR_COPY,) * repeats
    ]
    vectors = RegionVectors.stack([embed(copy, own.parts, [shape]) for copy in copies])
    close, fair = own.distances(vectors).reshape(2, repeats).mean(axis=1)
    # A tiny query's copies may be empty, and nothing as far off as empty land is a match.
    return min(float(close), 0.65), min(float(max(close, fair)), 0.8)
