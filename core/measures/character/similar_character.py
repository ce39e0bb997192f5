"""Similar character: its parts, their weights, and its grades."""

from __future__ import annotations

from functools import partial

from ...attributes.lexicon import load_lexicon
from ...embedding.part import Parts
from ...embedding.profile import LayerProfile
from ...model.fabric import Fabric, bundled_fabric
from ...model.groups import layer_groups
from ...regions.points import Points
from ..measure import CLOSE, FAIR, Evidence, SimilarityMeasure
from .framing import Framing
from .keyed_mix import KeyedMix, MiddleMix, Shortfall
from .learned import Grounds, UrbanFabric
from .surroundings import Surroundings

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

    @property
    def gap(self) -> float:
        return self.network.mixing.gap

    def parts_sharing(self, share: float) -> Parts:
        network, mixing = self.network, self.network.mixing
        rings = sum(weight for _, weight in mixing.rings)
        # The parts that count categories have what the network leaves, by their weights.
        counted = (1 - share) / (mixing.mix + mixing.middle_mix + rings)
        hashed = _HASHED_MIX * (1 - share)
        of_middle = (
            Framing(mixing.framing),
            MiddleMix(counted * mixing.middle_mix, mixing),
            Grounds(mixing.grounds * share / network.layout_weight, network),
        )
        return (
            KeyedMix(counted * mixing.mix, hashed, mixing.surplus, mixing),
            Shortfall(counted, 0, 0, mixing),
            Surroundings(counted * rings, 1 - share - hashed, mixing.rings),
            UrbanFabric(share, share, network),
            *(part for part in of_middle if part.share),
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
