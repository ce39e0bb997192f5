"""A layer's categories as an analysis counts them: in groups of one meaning, and in families."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import NDArray
from ..attributes.labels import label_key
from ..attributes.wording import short_label
from ..finder.layers import PreparedLayers
from ..regions.points import Points

NO_FAMILY = -1
# A second label is shown if it has this share of the points of the first.
_SECOND = 0.15


@dataclass(frozen=True, eq=False)
class CategoryTree:
    """The groups of one layer's categories or two, the commonest first.

    A group's name is its commonest label in plain words, and `labels` are as the layer has them.
    `group_of` has, for each layer, the group of each category. For each group, `family_of` is its
    place in `families` or `NO_FAMILY`, and `emphasis` is the user's weight.
    """

    names: tuple[str, ...]
    labels: tuple[str, ...]
    group_of: tuple[NDArray[np.int64], ...]
    families: tuple[str, ...]
    family_of: NDArray[np.int64]
    emphasis: NDArray[np.float64]

    @classmethod
    def of(cls, prepared: PreparedLayers, layers: Sequence[Points]) -> CategoryTree:
        """`layers` are the prepared ones, as the measure sees them."""
        vocabulary, similarity = prepared.vocabulary, prepared.similarity
        members: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for points in layers:
            attributes, sums = points.attributes, points.sums()
            for key, label, share in zip(attributes.keys, attributes.labels, sums / sums.sum()):
                members[vocabulary.group_of(key)][label] += share
        totals = {group: sum(each.values()) for group, each in members.items()}
        # Rounded, so that the order in which a layer's rows add up cannot settle a tie.
        groups = sorted(totals, key=lambda group: (-round(totals[group], 12), group))
        place = {group: number for number, group in enumerate(groups)}
        group_of = tuple(
            np.array([place[vocabulary.group_of(key)] for key in each.attributes.keys], np.int64)
            for each in layers
        )
        leading = [_leading(members[group]) for group in groups]
        labels = [each[0] for each in leading]
        families: tuple[str, ...] = ()
        family_of = np.full(len(groups), NO_FAMILY, np.int64)
        if similarity.match_labels and prepared.labels.worded:
            lexicon = prepared.lexicon
            shares = lexicon.read(labels, [totals[group] for group in groups]).family_shares
            families = tuple(lexicon.families)
            family_of = np.where(shares.max(axis=1) > 0.5, shares.argmax(axis=1), family_of)
        weights = vocabulary.weights(similarity.category_weights)
        emphasis = np.array([weights.get(label_key(group), 1.0) for group in groups])
        names = tuple(short_label(label.replace("_", " ")) for label in labels)
        joined = tuple("/".join(map(short_label, each)) for each in leading)
        return cls(names, joined, group_of, families, family_of, emphasis)


def _leading(shares: dict[str, float]) -> list[str]:
    """The commonest label of a group, and the second unless it is rare or the same word."""
    first, *rest = sorted(shares, key=lambda label: (-round(shares[label], 12), label))
    rest = [label for label in rest if label_key(label) != label_key(first)]
    return [first, *(label for label in rest[:1] if shares[label] > _SECOND * shares[first])]
