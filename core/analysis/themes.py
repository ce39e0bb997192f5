"""A layer's categories as every analysis counts them, in groups of one meaning and in families."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from ..arrays import NDArray
from ..attributes.wording import label_words, short_label
from ..finder.layers import PreparedLayers
from ..regions.points import Points

NO_FAMILY = -1


@dataclass(frozen=True, eq=False)
class CategoryTree:
    """The groups of a layer's categories, the commonest first.

    `group_of` has the group of each category. Every other array has a row for each group: its name
    in plain words, its label as the layer spells it, its shares of the lexicon's `families`, the
    user's weight for it, and whether it is a placeholder such as `yes`, which names nothing.
    """

    names: tuple[str, ...]
    labels: tuple[str, ...]
    group_of: NDArray[np.int64]
    families: tuple[str, ...]
    family_shares: NDArray[np.float64]
    emphasis: NDArray[np.float64]
    placeholder: NDArray[np.bool_]

    @classmethod
    def of(cls, layers: PreparedLayers, points: Points) -> CategoryTree:
        """The tree of some `points` of the searched layer, as `layers.seen` gives them."""
        vocabulary, similarity, attributes = layers.vocabulary, layers.similarity, points.attributes
        # Rounded, so that the order in which a layer's rows add up cannot settle a tie.
        shares = (points.sums() / points.sums().sum()).round(12)
        keys = [vocabulary.group_of(key) for key in attributes.keys]
        totals: Counter[str] = Counter()
        label_of: dict[str, str] = {}
        for at in np.argsort(-shares, kind="stable").tolist():
            totals[keys[at]] += shares[at]
            label_of.setdefault(keys[at], attributes.labels[at])
        groups = sorted(totals, key=lambda group: (-totals[group], group))
        labels, place = [label_of[each] for each in groups], dict(zip(groups, count()))
        families: tuple[str, ...] = ()
        of_families: NDArray[np.floating] = np.zeros((len(groups), 0))
        if similarity.match_labels and layers.labels.worded:
            meanings = layers.lexicon.read(labels, [totals[group] for group in groups])
            families, of_families = tuple(layers.lexicon.families), meanings.family_shares
        weights = vocabulary.weights(similarity.category_weights)
        return cls(
            tuple(map(label_words, labels)),
            tuple(map(short_label, labels)),
            np.array([place[key] for key in keys], np.int64),
            families,
            np.asarray(of_families, np.float64),
            np.array([weights.get(group, 1.0) for group in groups]),
            np.array([it in vocabulary.placeholders and it not in weights for it in groups]),
        )

    @cached_property
    def family_of(self) -> NDArray[np.int64]:
        """The family with over half of each group, by its place in `families`, or `NO_FAMILY`."""
        shares = np.insert(self.family_shares, 0, 0.5, axis=1)
        return np.asarray(shares.argmax(axis=1) + NO_FAMILY, np.int64)
