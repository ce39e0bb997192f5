"""Named groups of a layer's categories, any of which may drive a site's performance."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...attributes.labels import label_key
from ...attributes.lexicon import bundled_lexicon
from ...finder.matches import short_label
from ...model.groups import layer_groups
from ...regions.points import Points
from .nearby import Floats

_COMMONEST = 40
# A theme needs this many points, and a group must be more than its largest category.
_FEWEST, _MIXED = 5, 0.9
# With a smaller share of the points in families, groups are learned from the layer too.
_UNDERSTOOD = 0.7


@dataclass(frozen=True, eq=False)
class Themes:
    """`shares` (categories, themes) say how much of each category counts for each theme.

    A theme is `broad` if it is a family or a group, and else one category. `emphasis` is the
    user's weight for it.
    """

    names: tuple[str, ...]
    shares: Floats
    broad: tuple[bool, ...]
    emphasis: tuple[float, ...]

    @classmethod
    def of(cls, points: Points, worded: bool, weights: Mapping[str, float]) -> Themes:
        """The lexicon's families if labels are `worded`, else learned groups; then categories."""
        labels, keys, totals = points.attributes.labels, points.attributes.keys, points.sums()
        enough = _FEWEST * float(np.median(points.weights))
        themes: list[tuple[str, Floats, bool, float]] = []
        covered = np.zeros(len(keys), dtype=bool)
        for name, shares in _groups(points, totals, worded) if totals.any() else ():
            amounts = shares * totals
            if amounts.sum() < enough:
                continue
            if amounts.max() > _MIXED * amounts.sum():
                largest = int(amounts.argmax())
                if covered[largest]:
                    continue
                covered[largest] = True
                name, shares = quoted(labels[largest]), np.arange(len(keys)) == largest
            themes.append((name, shares * 1.0, True, 1.0))
        emphasis = {label_key(label): weight for label, weight in weights.items()}
        ranked = np.argsort(-totals.round(6), kind="stable").tolist()
        asked = [row for row in ranked if emphasis.get(keys[row], 1) > 1][:_COMMONEST]
        for row in dict.fromkeys([*asked, *ranked[:_COMMONEST]]):
            common = enough <= totals[row] < totals.sum() and not covered[row]
            if row in asked or common:
                alone = (np.arange(len(keys)) == row) * 1.0
                themes.append((quoted(labels[row]), alone, False, emphasis.get(keys[row], 1.0)))
        if not themes or len(keys) < 2:
            return cls((), np.zeros((len(keys), 0)), (), ())
        names, columns, broad, emphases = zip(*themes)
        return cls(names, np.column_stack(columns), broad, emphases)


def _groups(points: Points, totals: Floats, worded: bool) -> list[tuple[str, Floats]]:
    attributes, groups, understood = points.attributes, [], 0.0
    if worded:
        lexicon = bundled_lexicon()
        families = lexicon.read(attributes.labels, totals.tolist()).family_shares.astype(np.float64)
        groups = [(f"places for {name}", each) for name, each in zip(lexicon.families, families.T)]
        understood = float(totals @ families.sum(axis=1) / totals.sum())
    if understood < _UNDERSTOOD:
        xy, amounts = points.xy[attributes.owners()], points.amounts() / np.median(points.weights)
        for shares in layer_groups(xy, attributes.categories, amounts, attributes.keys).T:
            first, *others = np.argsort(-shares * totals, kind="stable")[:2]
            named = ", ".join(quoted(attributes.labels[row]) for row in (first, *others))
            groups.append((f"{named} and the like", shares))
    return groups


def quoted(label: str) -> str:
    """A category's name as it stands in a sentence."""
    return f"“{short_label(label)}”"
