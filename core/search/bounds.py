"""Bounds on the distance from the query to any rectangle of a search space.

Every feature is monotone, so a member's vector lies between those of the space's intersection
and union (Liu, Zhao and Cong, KDD 2018). A score is the squared distance, negated when the
least similar places are sought, so that less is always better.

Each step below is monotone in float32 too, and adds a row's terms in one order wherever the row
stands. So a bound never exceeds a member's score, and all methods agree to the last bit.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.counts import ONE
from ..embedding.parts.part import Term
from ..embedding.tables import ROOT_ONE, Vectors
from .ranking import Scores


def lower_bound(inner: Vectors, outer: Vectors, query: Vectors) -> Scores:
    """Σ max(inner − query, 0)² + max(query − outer, 0)², for each row."""
    nearest = np.maximum(inner, query)
    np.minimum(nearest, outer, out=nearest)
    nearest -= query
    return _squared_norms(nearest)


def upper_bound(inner: Vectors, outer: Vectors, query: Vectors) -> Scores:
    """Σ max(|query − inner|, |query − outer|)², for each row."""
    return _squared_norms(np.maximum(query - inner, outer - query))


def total(terms: Iterable[Scores]) -> Scores:
    """Terms added one after another, as bounds and scores must both be."""
    return reduce(np.add, terms)


def _squared_norms(gaps: Vectors) -> Scores:
    norms: Scores = np.einsum("ij,ij->i", gaps, gaps)
    return norms


class Scorer:
    """One term of the score, against the nearest of its query's turns."""

    def __init__(self, term: Term, least_similar: bool) -> None:
        self.term, cost = term, term.cost
        self.queries = term.queries * ROOT_ONE
        self._share = -cost.share if least_similar else cost.share
        self._cost = cost._replace(share=self._share, norm=cost.norm * ONE, slack=cost.slack * ONE)
        self._bound = upper_bound if least_similar else lower_bound
        self._repeated = self.queries[:, None]

    @property
    def expense(self) -> float:
        """The channels that screening tabulates for it, for each unit of its share."""
        return (1 if self.term.costly else self.queries.shape[1]) / abs(self._share)

    def score(self, vectors: Vectors) -> Scores:
        """The term for each of some vectors (n, channels)."""
        return self._nearest([_squared_norms(vectors - q) for q in self._rows(len(vectors))])

    def bound(self, inner: Vectors, outer: Vectors) -> Scores:
        """The least that the term can be for a vector between `inner` and `outer`."""
        return self._nearest([self._bound(inner, outer, q) for q in self._rows(len(inner))])

    def bound_by_totals(self, least: NDArray[Any], most: NDArray[Any]) -> Scores:
        """The same, knowing only that the sum-pooled channels add up to `least` to `most`."""
        if not self.term.rooted:
            outer = self.term.curve(np.repeat(most.reshape(-1, 1), self.queries.shape[1], axis=1))
            return self.bound(np.zeros_like(outer), outer).reshape(most.shape)
        n_max = self.term.part.n_max
        norms = np.sqrt(np.square(self.queries[:, n_max:], dtype=np.float64).sum(axis=1))
        # The margins cover the rounding of the scores that these bounds are set against.
        if self._share >= 0:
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
        scores: Scores = self._cost.of(nearest)
        return scores
