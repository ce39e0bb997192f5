"""Which labels count as one category, in the searched layer and in that of the query."""

from __future__ import annotations

from collections.abc import Mapping

from ..attributes.labels import label_key
from ..attributes.lexicon import match_labels
from .categories import CategoryEdits, LabelCounts


class Vocabulary:
    """The labels of one layer or two, in groups.

    The lexicon's groups only say which counts to add up, so a layer's features are the same
    whatever it is compared with. What the `crosswalk` corrects is renamed in the layers themselves.
    """

    def __init__(
        self,
        searched: LabelCounts,
        reference: LabelCounts | None,
        crosswalk: Mapping[str, str],
        use_lexicon: bool,
    ) -> None:
        layers = [searched] if reference is None else [searched, reference]
        self._keys = [frozenset(map(label_key, layer.points)) for layer in layers]
        self.known = frozenset().union(*self._keys)
        use_lexicon = use_lexicon and all(layer.worded for layer in layers)
        counts = searched.points, None if reference is None else reference.points
        # The name of each key's group, where that is not the label itself.
        self.names: dict[str, str] = {}
        if use_lexicon:
            self.names = _names(match_labels(*counts, {}, True).groups)
        self._renamed: dict[str, str] = {}
        if crosswalk:
            guessed = {key: label_key(name) for key, name in self.names.items()}
            self.names = _names(match_labels(*counts, crosswalk, use_lexicon).groups)
            self._renamed = {
                key: name
                for key, name in self.names.items()
                if label_key(name) != guessed.get(key, key)
            }
        self.groups = {key: label_key(name) for key, name in self.names.items()}
        held = [frozenset(map(self.group_of, keys)) for keys in self._keys]
        # The groups that both layers have, or None if there is one layer.
        self.shared = held[0] & held[1] if len(held) > 1 else None

    @property
    def nbytes(self) -> int:
        """The memory held, near enough."""
        return 400 * len(self.known)

    def group_of(self, key: str) -> str:
        """The key of a category's group."""
        return self.groups.get(key, key)

    def weights(self, by_label: Mapping[str, float]) -> dict[str, float]:
        """The user's weights by group. A group takes the largest that any of its labels has."""
        pairs = [(self.group_of(label_key(label)), weight) for label, weight in by_label.items()]
        return {group: weight for group, weight in sorted(pairs) if weight}

    def edits(self, weights: Mapping[str, float]) -> tuple[CategoryEdits, CategoryEdits]:
        """What to do to the searched layer, and to the query's, under the user's `weights`.

        A group that is ignored whole in the searched layer is ignored in the other too.
        """
        if all(weights.values()) and not self._renamed:
            return CategoryEdits(), CategoryEdits()
        ignored = {label_key(label) for label, weight in weights.items() if not weight}
        named = ignored - self.known
        ignored |= {key for key, group in self.groups.items() if group in named}
        emptied = set(map(self.group_of, ignored & self._keys[0]))
        if emptied:
            emptied -= set(map(self.group_of, self._keys[0] - ignored))
            ignored |= {key for key, group in self.groups.items() if group in emptied}
        searched, reference = (
            CategoryEdits(
                frozenset(ignored & keys if self.shared is not None else ignored),
                tuple(sorted(row for row in self._renamed.items() if row[0] in keys)),
            )
            for keys in (self._keys[0], self._keys[-1])
        )
        return searched, reference


def _names(groups: Mapping[str, str]) -> dict[str, str]:
    """Without the labels that are alone under their own name."""
    keys = {key: label_key(name) for key, name in groups.items()}
    joined = {group for key, group in keys.items() if group != key}
    return {key: name for key, name in groups.items() if keys[key] in joined}
