"""Similar character: its parts, their weights, and its grades."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...attributes.lexicon import load_lexicon
from ...embedding.part import Parts
from ...embedding.profile import LayerProfile
from ...model.fabric import Fabric, bundled_fabric
from ...model.groups import layer_groups
from ...regions.points import Points
from ..measure import CLOSE, FAIR, Evidence, SimilarityMeasure
from .keyed_mix import KeyedMix
from .shortfall import Shortfall
from .surroundings import Surroundings
from .urban_fabric import UrbanFabric

# The most that the counts of categories may differ in such a match, where empty land has 1.
_MIX_GAP = 0.95
# An atlas's hash cannot hold the shortfall, which differs from query to query. The keyed mix asks
# for the same categories, so it gets this share of what the network leaves, more than its own.
_HASHED_MIX = 0.15


class SimilarCharacter(SimilarityMeasure[Fabric]):
    """Finds other places of the same kind."""

    title, network_type = "Similar character", Fabric
    joins_labels, seeks_kind, directional = True, True, False

    @classmethod
    def bundled(cls) -> SimilarCharacter:
        return cls(bundled_fabric())

    def parts_sharing(self, share: float) -> Parts:
        mixing = self.network.mixing
        shares = mixing.shares(share, np.zeros(0))
        hashed = _HASHED_MIX * (1 - share)
        return (
            KeyedMix(shares.mix, hashed, mixing.surplus, mixing),
            Shortfall(shares.mix / mixing.mix, 0, 0, mixing),
            Surroundings(float(shares.rings.sum()), 1 - share - hashed, mixing.rings),
            UrbanFabric(share, share, self.network),
        )

    def profile(self, points: Points) -> LayerProfile:
        lexicon = load_lexicon(self.network.lexicon_name)
        return LayerProfile.of(points, partial(layer_groups, lexicon=lexicon))

    def grades(self, evidence: Evidence) -> list[str]:
        return list(map(grade, evidence.scores.tolist(), evidence.mix_gaps.tolist()))


def grade(score: float, mix_gap: float) -> str:
    """Close, fair or weak. Like surroundings cannot make up for holding other things."""
    if mix_gap > _MIX_GAP or round(score) < FAIR:
        return "weak"
    return "close" if round(score) >= CLOSE else "fair"
