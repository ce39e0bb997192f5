"""Named groups of a layer's categories, any of which may drive a site's performance."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...attributes.lexicon import bundled_lexicon
from ...explain.places import short_label
from ...language import tr
from ...model.groups import layer_groups
from ...regions.points import Points
from .nearby import Floats

_COMMONEST = 40
# A theme needs this many points, and a group must be more than its largest category.
_FEWEST, _MIXED = 5, 0.9
# With a smaller share of the points in families, groups are learned from the layer too.
_UNDERSTOOD = 0.7


class Theme(NamedTuple):
    """A family or a group if it is `broad`, and else one category, mostly of that `family`.

    `emphasis` is the user's weight for it.
    """

    name: str
    broad: bool = True
    emphasis: float = 1
    family: str = ""


@dataclass(frozen=True, eq=False)
class Themes:
    """`shares` (categories, themes) say how much of each category counts for `each` theme."""

    each: tuple[Theme, ...]
    shares: Floats

    @classmethod
    def of(cls, points: Points, worded: bool, weights: Mapping[str, float]) -> Themes:
        """The lexicon's families if labels are `worded`, else learned groups; then categories."""
        labels, keys, totals = points.attributes.labels, points.attributes.keys, points.sums()
        if np.count_nonzero(totals) < 2:
            return cls((), np.zeros((len(keys), 0)))
        enough, rows = _FEWEST * float(np.median(points.weights)), np.arange(len(keys))
        themes: dict[Theme, Floats] = {}
        for name, shares in _groups(points, totals, worded):
            amounts = shares * totals
            if amounts.sum() >= enough and amounts.max() > _MIXED * amounts.sum():
                themes[Theme(quoted(labels[amounts.argmax()]))] = np.where(
                    rows == amounts.argmax(), 1.0, 0.0
                )
            elif amounts.sum() >= enough:
                themes[Theme(name)] = shares
        groups = dict(themes)
        emphasis = np.array([weights.get(key, 1.0) for key in keys])
        ranked = np.argsort(-totals.round(6), kind="stable")
        asked = ranked[emphasis[ranked] > 1][:_COMMONEST].tolist()
        for row in dict.fromkeys([*asked, *ranked[:_COMMONEST].tolist()]):
            name = quoted(labels[row])
            if row in asked or (totals[row] >= enough and Theme(name) not in groups):
                family = next((each.name for each in groups if groups[each][row] > 0.5), "")
                themes[Theme(name, False, emphasis[row], family)] = np.where(rows == row, 1.0, 0.0)
        return cls(tuple(themes), np.reshape(list(themes.values()), (-1, len(keys))).T.copy())


def _groups(points: Points, totals: Floats, worded: bool) -> list[tuple[str, Floats]]:
    attributes, groups, understood = points.attributes, [], 0.0
    if worded:
        lexicon = bundled_lexicon()
        families = lexicon.read(attributes.labels, totals.tolist()).family_shares.astype(np.float64)
        groups = list(zip(lexicon.families, families.T))
        understood = float(totals @ families.sum(axis=1) / totals.sum())
    if understood < _UNDERSTOOD:
        xy, amounts = points.xy[attributes.owners()], points.amounts() / np.median(points.weights)
        for shares in layer_groups(xy, attributes.categories, amounts, attributes.keys).T:
            first, *others = np.argsort(-shares * totals, kind="stable")[:2]
            named = ", ".join(quoted(attributes.labels[row]) for row in (first, *others))
            groups.append((tr("{} and the like").format(named), shares))
    return groups


def quoted(label: str) -> str:
    """A category's name as it stands in a sentence."""
    return f"“{short_label(label)}”"
