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
        """By the whole score that a reader sees, so that a higher one never has a lower grade."""
        shown = map(round, evidence.scores.tolist())
        return ["close" if each >= CLOSE else "fair" if each >= FAIR else "weak" for each in shown]
