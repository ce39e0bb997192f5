"""A layer's categories: which labels count as one, and the edits that join or remove them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import NDArray
from ..attributes.labels import UNLABELLED, label_key
from ..attributes.lexicon import LabelGroups, Lexicon, match_labels
from ..attributes.placeholders import placeholders
from ..attributes.vectors import Attributes, offsets
from ..attributes.wording import quoted
from ..cache import shared_cache
from ..embedding.counts import check_points
from ..explain.places import Place
from ..language import tr
from ..progress import Progress
from ..regions.points import Points

# The most labels that a message names together, and the most groups that the log lists.
_NAMED, _LISTED = 3, 30


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """How many points have each label of a layer. Topics are not `worded`: a name means nothing."""

    points: Mapping[str, float]
    worded: bool

    @classmethod
    def of(cls, points: Points) -> LabelCounts:
        check_points(points)
        attributes = points.attributes
        counts = np.bincount(attributes.categories, attributes.values, len(attributes.keys))
        held = {label: count for label, count in zip(attributes.labels, counts.tolist()) if count}
        return cls(held, bool((attributes.values == 1).any()))


@dataclass(frozen=True)
class CategoryEdits:
    """The keys whose points are `dropped`, and new labels for some keys."""

    dropped: frozenset[str] = frozenset()
    renamed: tuple[tuple[str, str], ...] = ()

    def apply(self, points: Points) -> Points:
        """The edited layer. Points that lose all their categories are gone."""
        if self.dropped:
            points = _without(points, self.dropped)
        if self.renamed:
            # An atlas edits one excerpt after another, all with the same categories.
            attributes, key = points.attributes, (points.attributes.keys, points.attributes.labels)
            relabelling = partial(Relabelling, attributes, dict(self.renamed))
            points = shared_cache.get((self.renamed, key), relabelling, Relabelling).apply(points)
        return points


class Relabelling:
    """New labels for the keys of some attributes. Categories that get one label become one."""

    def __init__(self, attributes: Attributes, labels: Mapping[str, str]) -> None:
        pairs = [
            (label_key(labels[key]), labels[key]) if key in labels else (key, label)
            for key, label in zip(attributes.keys, attributes.labels)
        ]
        names = dict(sorted(pairs, reverse=True))
        self._keys = tuple(sorted(names))
        self._labels = tuple(names[key] for key in self._keys)
        column = {key: index for index, key in enumerate(self._keys)}
        self._columns = np.array([column[key] for key, _ in pairs], dtype=np.int32)

    @property
    def nbytes(self) -> int:
        return 300 * len(self._columns)

    def apply(self, points: Points) -> Points:
        """Points over those attributes' categories, relabelled."""
        old = points.attributes
        new = replace(
            old, keys=self._keys, labels=self._labels, categories=self._columns[old.categories]
        )
        merges = len(self._keys) < len(old.keys) and (np.diff(old.starts) > 1).any()
        return replace(points, attributes=_once_each(new) if merges else new)


def _once_each(attributes: Attributes) -> Attributes:
    """A point that had two labels of one group has the group once. Topics' values add up."""
    (labels,) = (attributes.values == 1).nonzero()
    pairs = attributes.owners()[labels] * len(attributes.keys) + attributes.categories[labels]
    kept = attributes.values != 1
    kept[labels[np.unique(pairs, return_index=True)[1]]] = True
    return _entries(attributes, kept)


def _entries(attributes: Attributes, kept: NDArray[np.bool_]) -> Attributes:
    return replace(
        attributes,
        starts=offsets(np.bincount(attributes.owners()[kept], minlength=len(attributes))),
        categories=attributes.categories[kept],
        values=attributes.values[kept],
    )


def _without(points: Points, dropped: frozenset[str]) -> Points:
    attributes = points.attributes
    kept = np.array([key not in dropped for key in attributes.keys])[attributes.categories]
    remaining = _entries(attributes, kept)
    rows = np.flatnonzero((np.diff(remaining.starts) > 0) | (np.diff(attributes.starts) == 0))
    return replace(points, attributes=remaining).take(rows)


class Vocabulary:
    """The labels of one layer or two, in groups. Without a `lexicon`, only a crosswalk joins them.

    `edits` gives all the labels of a group one name in the layers themselves, so that no part of a
    measure or an analysis can tell them apart. Two dates of one layer are joined `synonyms_only`,
    or a restaurant that became a pizzeria would be no change.
    """

    def __init__(
        self,
        searched: LabelCounts,
        reference: LabelCounts | None,
        crosswalk: Mapping[str, str],
        lexicon: Lexicon | None,
        synonyms_only: bool = False,
    ) -> None:
        self._layers = layers = [searched] if reference is None else [searched, reference]
        self._keys = [frozenset(map(label_key, layer.points)) for layer in layers]
        self.known = frozenset().union(*self._keys)
        lexicon = lexicon if all(layer.worded for layer in layers) else None
        counts = searched.points, None if reference is None else reference.points
        # The name of each key's group, and the label that its points get, unless it is alone.
        self.names: dict[str, str] = {}
        self.renamed: dict[str, str] = {}
        self._joined: list[list[str]] = []
        self._synonyms: Mapping[str, str] = {}
        corrected: set[str] = set()
        if lexicon or crosswalk:
            matched = guessed = match_labels(*counts, {}, bool(lexicon), lexicon, synonyms_only)
            if crosswalk:
                matched = match_labels(*counts, crosswalk, bool(lexicon), lexicon, synonyms_only)
                corrected = {
                    key
                    for key, name in matched.groups.items()
                    if label_key(name) != label_key(guessed.groups[key])
                }
            self._join(matched, corrected)
        self.groups = {key: label_key(name) for key, name in self.names.items()}
        held = [frozenset(map(self.group_of, keys)) for keys in self._keys]
        # The groups that both layers have, or None if there is one layer.
        self.shared = held[0] & held[1] if len(held) > 1 else None
        blank = {key for layer in layers if layer.worded for key in placeholders(layer.points)}
        # The groups that say nothing about a place, such as `yes` and `other`.
        self.placeholders = frozenset(map(self.group_of, blank))
        if blank:
            self.placeholders -= set(map(self.group_of, (self.known - blank) | corrected))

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

        A weight of 0 removes a label with its synonyms, and a group's name removes the group. A
        group that is removed whole from the searched layer is removed from the other too.
        """
        ignored = {label_key(label) for label, weight in weights.items() if not weight}
        if ignored:
            named = ignored - self.known
            ignored |= {key for key, group in self.groups.items() if group in named}
            ignored |= self._synonyms_of(ignored)
            emptied = set(map(self.group_of, ignored & self._keys[0]))
            emptied -= set(map(self.group_of, self._keys[0] - ignored))
            ignored |= {key for key, group in self.groups.items() if group in emptied}
        searched, reference = (
            CategoryEdits(
                frozenset(ignored & keys if self.shared is not None else ignored),
                tuple(sorted(row for row in self.renamed.items() if row[0] in keys)),
            )
            for keys in (self._keys[0], self._keys[-1])
        )
        return searched, reference

    def tell(self, weights: Mapping[str, float], progress: Progress) -> None:
        """Log which labels are joined and which are placeholders. Warn of weights without use."""
        joined = [_some(list(map(quoted, each)), _NAMED, " = ") for each in self._joined]
        if joined:
            text = tr("Labels that count as one: {}. Match categories shows and corrects this.")
            # Two vocabularies have scores of groups, which only a table can show.
            most = _LISTED if self.shared is None else 2 * _NAMED
            progress.info(text.format(_some(joined, most, "; ")))
        blank = self.placeholders - self.weights(weights).keys() - {UNLABELLED}
        if blank:
            text = tr(
                "These labels name no category, so no place stands out for them: {}. To make one "
                "of them count, give it a weight in CATEGORY_WEIGHTS."
            )
            progress.info(text.format(_some(list(map(quoted, sorted(blank))), _LISTED)))
        for label in weights:
            key = label_key(label)
            if key not in self.known and key not in self.groups.values():
                progress.warn(tr("CATEGORY_WEIGHTS names “{}”, which no point has.").format(label))

    def warn_of_unmatched(self, query: Place, progress: Progress) -> None:
        """Tell of the labels that only one of two layers has."""
        sentences = [] if self.shared is None else list(self._unmatched_sentences(query))
        if sentences:
            remedy = tr(
                "To correct the matches, use “How labels are matched…” in the dock, or the "
                "algorithm Match categories."
            )
            progress.warn(" ".join([*sentences, remedy]))

    def _join(self, matched: LabelGroups, corrected: set[str]) -> None:
        """Choose the label that the points of each group get.

        The searched layer keeps its own word where it has only one, so that a model or embeddings
        that were trained on it still know that word.
        """
        members = defaultdict(list)
        for key in matched.spellings:
            members[matched.groups[key]].append(key)
        points = {label_key(label): count for label, count in self._layers[0].points.items()}
        self._synonyms = matched.synonyms
        for name, keys in members.items():
            if keys == [label_key(name)]:
                continue
            own = sorted(
                (key for key in keys if key in points), key=lambda key: (-points[key], key)
            )
            label = name
            if len({matched.synonyms[key] for key in own}) == 1 and corrected.isdisjoint(own):
                label = matched.spellings[own[0]]
            elif label_key(name) in self.known and label_key(name) not in keys:
                # The crosswalk has moved the label of this name to another group.
                label = matched.spellings[[*own, *keys][0]]
            self.names.update(dict.fromkeys([*keys, label_key(label)], name))
            self.renamed.update({key: label for key in keys if key != label_key(label)})
            if len(keys) > 1:
                self._joined.append([matched.spellings[key] for key in keys])

    def _synonyms_of(self, keys: set[str]) -> set[str]:
        """The labels in one group with one of `keys` that differ from it only in wording."""
        sets = {key: (self._synonyms[key], self.groups[key]) for key in self.known & {*self.groups}}
        wanted = {sets[key] for key in keys if key in sets}
        return {key for key, own in sets.items() if own in wanted}

    def _unmatched_sentences(self, query: Place) -> Iterator[str]:
        asked = dict(zip(query.points.attributes.labels, query.points.sums().tolist()))
        share, examples = self._unmatched(asked, {})
        if share > 0.5:
            yield tr("The two layers have few categories in common.")
        if share:
            text = tr(
                "{} of the query's points have labels with no match in the searched layer: {}."
            )
            yield text.format(_percent(share), examples)
        share, examples = self._unmatched(self._layers[0].points, self.groups)
        # Under one in two hundred rounds to nothing, and every real layer has a few odd labels.
        if share >= 0.005:
            text = tr(
                "{} of the searched layer's points have labels with no match in the query's "
                "layer: {}."
            )
            yield text.format(_percent(share), examples)

    def _unmatched(
        self, counts: Mapping[str, float], groups: Mapping[str, str]
    ) -> tuple[float, str]:
        """The share of some points whose groups the other layer lacks, and the commonest labels."""
        fine = self.placeholders | (self.shared or frozenset())
        keys = {label: label_key(label) for label, count in counts.items() if count}
        alone = [label for label, key in keys.items() if groups.get(key, key) not in fine]
        alone.sort(key=lambda label: (-counts[label], label))
        share = sum(counts[label] for label in alone) / (sum(counts.values()) or 1)
        return share, _some(list(map(quoted, alone)), _NAMED)


def _some(texts: list[str], most: int, mark: str = ", ") -> str:
    first = mark.join(texts[:most])
    return tr("{} and {:,} more").format(first, len(texts) - most) if len(texts) > most else first


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.005 else tr("Under 1%")
