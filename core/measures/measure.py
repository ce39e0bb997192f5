"""The measures: which parts each has, and their weights. Nothing else names a part."""

from __future__ import annotations

import numpy as np

from ..embedding.part import Parts
from ..model.fabric import Fabric
from ..model.network import Model, Network
from .character.keyed_mix import KeyedMix
from .character.shortfall import Shortfall
from .character.surroundings import Surroundings
from .character.urban_fabric import UrbanFabric
from .layout import Layout
from .mix import Mix

_SURPLUS_DISCOUNT = 0.75
_HASHED_MIX = 0.15


def parts_of(model: Network, layout: float = 0.5) -> Parts:
    """The parts of the measure that a model brings. `layout` is the user's `LAYOUT`."""
    return parts_sharing(model, network_share(model, layout))


def network_share(model: Network, layout: float) -> float:
    """The CNN's share of the squared distance: 0, the model's own and 1 at 0, 0.5 and 1."""
    return float(np.interp(layout, (0, 0.5, 1), (0, model.layout_weight, 1)))


def parts_sharing(model: Network, share: float) -> Parts:
    """The parts of a model's measure when its CNN has this `share`."""
    return _character(model, share) if isinstance(model, Fabric) else _pattern(model, share)


def _character(model: Fabric, share: float) -> Parts:
    mixing = model.mixing
    shares = mixing.shares(share, np.zeros(0))
    around = float(shares.rings.sum())
    # A hash has no demands, so the keyed mix stands in for them.
    hashed = _HASHED_MIX * (1 - share)
    return (
        KeyedMix(shares.mix, hashed, mixing.surplus, mixing),
        Shortfall(shares.mix / mixing.mix, 0, 0, mixing),
        Surroundings(around, 1 - share - hashed, mixing.rings),
        UrbanFabric(share, share, model),
    )


def _pattern(model: Model, share: float) -> Parts:
    # Layout has counted a point of a category that the query lacks already. In full it would
    # favour emptier places, the more so the finer the categories are.
    surplus = 1 - _SURPLUS_DISCOUNT * share
    # Layout's share in the Euclidean distance that is most like the eased one among neighbours.
    hashed = 2 * share / (1 + share)
    return Mix(1 - share, 1 - hashed, surplus), Layout(share, hashed, model)
