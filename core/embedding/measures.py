"""The measures: which parts each has, and their weights. Nothing else names a part."""

from __future__ import annotations

import numpy as np

from ..model.network import Model
from .parts.layout import Layout
from .parts.mix import Mix
from .parts.part import Parts

_SURPLUS_DISCOUNT = 0.75


def parts_of(model: Model, layout: float = 0.5) -> Parts:
    """The parts of the measure that a model brings. `layout` is the user's `LAYOUT`."""
    return parts_sharing(model, network_share(model, layout))


def network_share(model: Model, layout: float) -> float:
    """The CNN's share of the squared distance: 0, the model's own and 1 at 0, 0.5 and 1."""
    return float(np.interp(layout, (0, 0.5, 1), (0, model.layout_weight, 1)))


def parts_sharing(model: Model, share: float) -> Parts:
    """The parts of a model's measure when its CNN has this `share`."""
    # Layout has counted a point of a category that the query lacks already. In full it would
    # favour emptier places, the more so the finer the categories are.
    surplus = 1 - _SURPLUS_DISCOUNT * share
    # Layout's share in the Euclidean distance that is most like the eased one among neighbours.
    hashed = 2 * share / (1 + share)
    return Mix(1 - share, 1 - hashed, surplus), Layout(share, hashed, model)
