"""Keyed mix: root counts, with more weight on what is unusually common in the query."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...embedding.distance import batch_gaps
from ...embedding.part import Emphasis, Part, Term
from ...embedding.profile import LayerProfile
from ...embedding.tables import Vectors
from ...embedding.vectors import RegionVectors
from ...model.mixing import Mixing
from ..mix import MAX_CHANNELS, Mix, MixTerm


@dataclass(frozen=True, eq=False)
class KeyedMix(Mix):
    """A campus then asks for campuses, and cafés, which are everywhere, count less.

    A category that only one of two layers has tells nothing about any place, and is left out.
    """

    mixing: Mixing

    least_slack = 1e-8

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return keyed_term(self, queries, emphasis, self.mixing)

    def batch(self, queries: Any, others: Any) -> Any:
        weights = self.mixing.mix_weights(queries**2, batch_shares(others))
        return self.share * batch_gaps(queries, others, weights.astype(np.float32))

    def hash_input(self, sums: Vectors, profile: LayerProfile) -> tuple[Vectors, Vectors]:
        # Each window is keyed by itself, so those with one signature point the same way.
        usual = np.bincount(profile.slots, profile.totals) / profile.totals.sum()
        keyed = sums * self.mixing.mix_weights(sums.astype(np.float64), usual).astype(np.float32)
        return super().hash_input(keyed, profile)[0], super().hash_input(sums, profile)[1]


def keyed_term(
    part: Part, queries: RegionVectors, emphasis: Emphasis, mixing: Mixing, most: int = MAX_CHANNELS
) -> MixTerm:
    """The mix of some categories, each weighted by how unusual it is in the query."""
    groups, counts, usual = emphasis.against_usual(queries)
    keyed = zip(groups, mixing.mix_weights(counts, usual).tolist())
    weights = {group: weight * emphasis.weights.get(group, 1.0) for group, weight in keyed}

    def lacking(group: str) -> float:
        return emphasis.weights.get(group, 1.0) * mixing.surplus * emphasis.compares(group)

    return MixTerm(part, queries, emphasis, weights, lacking, most)


def batch_shares(roots: Any) -> Any:
    """Each category's share of a batch of regions, which stands in for its share of their layer."""
    totals = np.square(roots).sum(axis=0)
    return totals / totals.sum()
