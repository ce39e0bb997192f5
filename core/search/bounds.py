"""Bounds on the distance from the query to any rectangle of a search space.

Every feature is monotone, so a member's vector lies between those of the space's intersection
and union (Liu, Zhao and Cong, KDD 2018). A score is the squared distance, negated when the
least similar places are sought, so that less is always better.

Each step below is monotone in float32 too, and adds a row's terms in one order wherever the row
stands. Where a step is not, the bound gives way by more than its rounding. So a bound never exceeds
a member's score, and all methods agree to the last bit.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.counts import ONE
from ..embedding.part import SummedTerm
from ..embedding.tables import ROOT_ONE, Repeated, Vectors

Scores = NDArray[np.float32]

# Far more than the relative error of a vector in single precision.
_ROUNDING = 2e-5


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

    def __init__(self, term: SummedTerm, least_similar: bool) -> None:
        self.term, cost = term, term.cost
        self.queries = term.queries * ROOT_ONE
        self._share = -cost.share if least_similar else cost.share
        self._cost = cost._replace(share=self._share, norm=cost.norm * ONE, slack=cost.slack * ONE)
        self._bound = upper_bound if least_similar else lower_bound
        self._repeated = Repeated(self.queries)
        self._leeway = _ROUNDING * float(np.linalg.norm(self.queries[0]) + ROOT_ONE)
        self._aims: dict[Any, Repeated] = {}
        aim = None if least_similar else term.aim
        self._aim = None if aim is None or aim.max() >= 2**31 - 1 else np.rint(aim)[None]
        if self._aim is not None:
            self._leeway += 1.001 * float(np.linalg.norm(term.curve(self._aim) - self.queries))

    @property
    def expense(self) -> float:
        """The term's channels for each unit of its share."""
        return float(self.queries.shape[1] / abs(self._share))

    def score(self, vectors: Vectors) -> Scores:
        """The term for each of some vectors (n, channels)."""
        return self._nearest(
            [_squared_norms(vectors - q) for q in self._repeated.rows(len(vectors))]
        )

    def bound(self, inner: Vectors, outer: Vectors) -> Scores:
        """The least that the term can be for a vector between `inner` and `outer`."""
        squared = [self._bound(inner, outer, q) for q in self._repeated.rows(len(inner))]
        return self._nearest(squared if self.term.monotone else list(map(self._eased, squared)))

    def bound_by_sums(self, inner: NDArray[Any], outer: NDArray[Any]) -> Scores:
        """A `bound` from the tables' sums, which it overwrites. Only the nearest are curved."""
        if self._aim is None:
            return self.bound(self.term.curve(inner), self.term.curve(outer))
        if inner.dtype not in self._aims:
            self._aims[inner.dtype] = Repeated(self._aim[0].astype(inner.dtype))
        np.maximum(inner, self._aims[inner.dtype].rows(len(inner)), out=inner)
        gaps = self.term.curve(np.minimum(inner, outer, out=inner))
        gaps -= self._repeated.rows(len(gaps))[0]
        return self._nearest([self._eased(_squared_norms(gaps))])

    def bound_by_totals(self, least: NDArray[Any], most: NDArray[Any]) -> Scores:
        """A `bound` that knows only that the sum-pooled channels add up to `least` to `most`."""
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

    def _eased(self, squared: Scores) -> Scores:
        """A bound on squared differences, moved to the safe side of any rounding."""
        sign = 1 if self._share < 0 else -1
        lengths = np.sqrt(squared) * np.float32(1 + sign * _ROUNDING)
        eased: Scores = np.square(np.maximum(lengths + np.float32(sign * self._leeway), 0))
        return eased

    def _nearest(self, squared: list[Scores]) -> Scores:
        nearest = squared[0] if len(squared) == 1 else np.min(squared, axis=0)
        scores: Scores = self._cost.of(nearest)
        return scores
