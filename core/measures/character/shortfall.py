"""Shortfall: a look-alike should have the few things that set the query apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import NDArray
from ...embedding.part import Emphasis, Part, Term
from ...embedding.tables import ROOT_ONE, Repeated, Vectors, roots
from ...embedding.vectors import RegionVectors
from ...embedding.windows import BlockRectangles
from ...model.mixing import Demands, Mixing
from ..mix import Mix, MixTerm
from .keyed_mix import batch_shares


@dataclass(frozen=True, eq=False)
class Shortfall(Mix):
    """Its `share` is that of demands whose strengths add up to 1. Having more costs nothing."""

    mixing: Mixing

    name = "shortfall"

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        groups, counts, usual = emphasis.against_usual(queries)
        weights = np.array([emphasis.weights.get(group, 1.0) for group in groups])
        demands = self.mixing.demands(counts, usual, weights)
        return ShortfallTerm(
            self, queries, emphasis, [groups[at] for at in demands.categories], demands
        )

    def batch(self, queries: Any, others: Any) -> Any:
        usual, terms = batch_shares(others), []
        for query in queries:
            demands = self.mixing.demands(query**2, usual)
            terms.append(_unmet(others[:, demands.categories], *demands[1:]).sum(axis=1))
        return self.share * np.array(terms)


class ShortfallTerm(MixTerm):
    """A channel's value rises to 0 as its demand is met, and the query's is 0."""

    rooted, particular = False, True

    def __init__(
        self,
        part: Part,
        queries: RegionVectors,
        emphasis: Emphasis,
        groups: list[str],
        demands: Demands,
    ) -> None:
        super().__init__(part, queries, emphasis, dict.fromkeys(groups, 1.0), lambda _: 0.0)
        # Channel 0 holds nothing, and has no strength.
        self.demands = np.repeat(np.array([[0], [1], [0]], np.float32), len(groups) + 1, axis=1)
        self.demands[:, [self._channels[group] for group in groups]] = demands[1:]
        self._repeated = Repeated(self.demands)
        self.queries = np.zeros_like(self._roots)

    @property
    def norm(self) -> float:
        return float(np.square(self._values(self.queries), dtype=np.float64).sum())

    @property
    def weight(self) -> float:
        return self.part.share * self.norm

    def project(self, vectors: RegionVectors) -> Vectors:
        return self._values(self.root_counts(vectors))

    def curve(self, sums: NDArray[Any]) -> Vectors:
        demands = self._repeated.rows(len(sums))
        return -np.sqrt(_unmet(roots(sums) / ROOT_ONE, *demands)) * ROOT_ONE

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        values, used, _, _ = self.by_channel(rectangles)
        squares: Vectors = _unmet(np.sqrt(rectangles.sums(values)), *self.demands[:, used]).sum(2)
        return squares

    def _values(self, root_counts: Vectors) -> Vectors:
        return -np.sqrt(_unmet(root_counts, *self.demands))


def _unmet(root_counts: Any, enough: Any, width: Any, strength: Any) -> Vectors:
    penalties: Vectors = ((enough - root_counts) / width).clip(0, 1) * strength
    return penalties
