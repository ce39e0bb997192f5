"""The lexicon's families in nine broad ones, few enough to tell apart as colours on a map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..attributes.lexicon import bundled_lexicon
from ..language import tr_later


class BroadFamily(NamedTuple):
    """Show `name` through `tr`. `members` are families of the lexicon."""

    name: str
    colour: str
    members: tuple[str, ...] = ()


_SHOPS = ("groceries", "food shops", "clothing", "home goods", "electronics")
# Muted, so that the query's pink and the results' deep blue stay in front.
BROAD_FAMILIES = (
    BroadFamily(
        tr_later("Food and drink"), "#e8893a", ("dining", "fast food", "cafes", "nightlife")
    ),
    BroadFamily(tr_later("Shops"), "#9a6fc0", (*_SHOPS, "specialist shops", "general shops")),
    BroadFamily(tr_later("Services"), "#5b9bd0", ("personal care", "services", "finance")),
    BroadFamily(tr_later("Offices and industry"), "#5f7484", ("offices", "industry")),
    BroadFamily(tr_later("Health"), "#cf5f5a", ("health",)),
    BroadFamily(
        tr_later("Education and community"),
        "#cdb130",
        ("schools", "higher education", "government", "community", "worship"),
    ),
    BroadFamily(
        tr_later("Culture and lodging"),
        "#35a79c",
        ("culture", "sights", "entertainment", "lodging"),
    ),
    BroadFamily(tr_later("Sports and parks"), "#74ac56", ("sports", "parks")),
    BroadFamily(tr_later("Transport"), "#9c7b5d", ("vehicles", "transport")),
)
OTHER = BroadFamily(tr_later("Other"), "#a9afb5")


def broad_families(labels: Sequence[str], points: Sequence[float]) -> list[BroadFamily]:
    """The family of each of one layer's labels, which come with their numbers of points.

    In a layer that is not about places, such as one of trees, every label is `OTHER`.
    """
    lexicon = bundled_lexicon()
    members = [[name in broad.members for broad in BROAD_FAMILIES] for name in lexicon.families]
    shares = lexicon.read(labels, points).family_shares @ np.array(members, np.float32)
    return [BROAD_FAMILIES[row.argmax()] if row.max() >= 0.5 else OTHER for row in shares]
