"""Bounds on the distance from the query to any rectangle of a search space.

Every feature is monotone, so a member's vector lies between those of the space's intersection
and union (Liu, Zhao and Cong, KDD 2018). A score is the squared distance, negated when the
least similar places are sought, so that less is always better.

Each step below is monotone in float32 too, and adds a row's terms in one order wherever the row
stands. So a bound never exceeds a member's score, and all methods agree to the last bit.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.counts import ONE
from ..embedding.distance import Part
from ..embedding.target import Target
from .ranking import Scores

Vectors = NDArray[np.float32]

# Vectors are kept in the scale of the roots of fixed-point sums. It is a power of two.
_ROOT_ONE = np.float32(math.sqrt(ONE))


def roots(sums: NDArray[Any]) -> Vectors:
    """The vector of sum-pooled features."""
    vectors = sums.astype(np.float32)
    return np.sqrt(vectors, out=vectors)


def peaks(maxima: NDArray[Any]) -> Vectors:
    """The vector of max-pooled features."""
    return maxima.astype(np.float32) / _ROOT_ONE


def lower_bound(inner: Vectors, outer: Vectors, query: Vectors) -> Scores:
    """Σ max(inner − query, 0)² + max(query − outer, 0)², for each row."""
    nearest = np.maximum(inner, query)
    np.minimum(nearest, outer, out=nearest)
    nearest -= query
    return _squared_norms(nearest)


def upper_bound(inner: Vectors, outer: Vectors, query: Vectors) -> Scores:
    """Σ max(|query − inner|, |query − outer|)², for each row."""
    return _squared_norms(np.maximum(query - inner, outer - query))


def _squared_norms(gaps: Vectors) -> Scores:
    norms: Scores = np.einsum("ij,ij->i", gaps, gaps)
    return norms


class Term:
    """Mix's or layout's term of the score, against the best of some `queries` (n, channels)."""

    def __init__(self, queries: Vectors, part: Part, least_similar: bool) -> None:
        self.queries = queries * _ROOT_ONE
        self.share = -part.share if least_similar else part.share
        self._part = part._replace(share=self.share, norm=part.norm * ONE, slack=part.slack * ONE)
        self._bound = upper_bound if least_similar else lower_bound
        self._repeated = self.queries[:, None]

    @classmethod
    def pair(cls, target: Target, turns: slice, least_similar: bool) -> tuple[Term, Term]:
        """The terms of mix and of layout, for some of the target's turns."""
        return (
            cls(target.mix[None], target.mix_part, least_similar),
            cls(target.layouts[turns], target.layout_part, least_similar),
        )

    def score(self, vectors: Vectors) -> Scores:
        """The term for each of some vectors (n, channels)."""
        return self._nearest([_squared_norms(vectors - q) for q in self._rows(len(vectors))])

    def bound(self, inner: Vectors, outer: Vectors) -> Scores:
        """The least that the term can be for a vector between `inner` and `outer`."""
        return self._nearest([self._bound(inner, outer, q) for q in self._rows(len(inner))])

    def bound_by_totals(self, least: NDArray[Any], most: NDArray[Any], n_max: int = 0) -> Scores:
        """The same, knowing only that the sum-pooled channels add up to `least` to `most`."""
        norms = np.sqrt(np.square(self.queries[:, n_max:], dtype=np.float64).sum(axis=1))
        # The margins cover the rounding of the scores that these bounds are set against.
        if self.share >= 0:
            gap = np.maximum(np.sqrt(least) - norms.max(), norms.min() - np.sqrt(most))
            squared = np.maximum(gap - 1e-3 * norms.max(), 0) ** 2 * 0.999
        elif n_max:
            squared = np.full(np.shape(most), np.inf)
        else:
            squared = (most + norms.min() ** 2) * 1.001
        return self._nearest([squared.astype(np.float32)])

    def _rows(self, count: int) -> Vectors:
        """The queries, repeated: NumPy is slow to broadcast short rows."""
        if self._repeated.shape[1] < count:
            self._repeated = np.repeat(self.queries[:, None], count, axis=1)
        return self._repeated[:, :count]

    def _nearest(self, squared: list[Scores]) -> Scores:
        nearest = squared[0] if len(squared) == 1 else np.min(squared, axis=0)
        scores: Scores = self._part.term(nearest)
        return scores
