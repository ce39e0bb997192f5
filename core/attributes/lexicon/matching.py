"""Labels put in groups that count as one category, within a layer and between two layers."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ..labels import UNLABELLED, label_key, label_text
from .lexicon import Lexicon, bundled_lexicon
from .meanings import NO_KIND, KindTree, Meaning

# A layer does not really use a kind if its share of it is this much smaller than the other layer's.
_RARE = 0.1

Group = tuple[str, list[str]]


@dataclass(frozen=True)
class LabelGroups:
    """A partition of labels. Each mapping is by `label_key`.

    `synonyms` has the key of the commonest label that is the same in all but its wording.
    """

    spellings: Mapping[str, str]
    groups: Mapping[str, str]
    confidences: Mapping[str, float]
    synonyms: Mapping[str, str]

    def group_of(self, label: object) -> str:
        """The name of a label's group. A label that is alone in it gives its own name."""
        return self.groups.get(label_key(label), label_text(label))

    def confidence_of(self, label: object) -> float:
        """How sure the label's meaning is, from 0 to 1. The crosswalk's corrections are sure."""
        return self.confidences.get(label_key(label), 0.0)

    def members_of(self, group: str) -> list[str]:
        """The labels in a group, the commonest first."""
        return list(self._members.get(label_key(group), ()))

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        members = defaultdict(list)
        for key, label in self.spellings.items():
            members[label_key(self.groups[key])].append(label)
        return members


def match_labels(
    searched: Mapping[str, float],
    reference: Mapping[str, float] | None,
    crosswalk: Mapping[str, str],
    use_lexicon: bool,
    lexicon: Lexicon | None = None,
    synonyms_only: bool = False,
) -> LabelGroups:
    """Group the labels of one layer or two, which come with their numbers of points.

    Within a layer, and with `synonyms_only`, only spellings and strict synonyms join. Between
    layers, labels join at the finest kind that both have. The crosswalk, from label to group, has
    the last word.
    """
    layers = [_Layer(layer) for layer in (searched, reference) if layer is not None]
    spellings = _commonest_spellings(layers)
    groups = dict(spellings)
    meanings: dict[str, Meaning] = {}
    synonyms = {key: key for key in spellings}
    if use_lexicon:
        lexicon = lexicon or bundled_lexicon()
        meanings = _read(lexicon, layers, spellings)
        sets = _synonym_sets(lexicon, spellings, meanings)
        synonyms.update({key: keys[0] for keys, _ in sets for key in keys})
        joiner = _Joiner(lexicon.tree, layers, sets)
        for name, keys in joiner.sets if synonyms_only or len(layers) == 1 else joiner.groups():
            if len(keys) > 1:
                groups.update(dict.fromkeys(keys, name or spellings[keys[0]]))
    confidences = {key: meaning.confidence for key, meaning in meanings.items()}
    for key, group in _corrections(crosswalk, groups).items():
        if label_key(group) != label_key(groups[key]):
            confidences[key] = 1.0
        groups[key] = group
    # Groups, like labels, are equal whatever their case.
    names = {label_key(group): group for group in sorted(set(groups.values()), reverse=True)}
    spelled = {group: names[label_key(group)] for group in set(groups.values())}
    groups = {key: spelled[name] for key, name in groups.items()}
    return LabelGroups(spellings, groups, confidences, synonyms)


class _Layer:
    """A layer's labels by their keys, in an order that does not depend on the layer's."""

    def __init__(self, points_of: Mapping[str, float]) -> None:
        self.spelled = sorted(
            (label_key(label), label_text(label), float(points))
            for label, points in points_of.items()
        )
        self.points: dict[str, float] = defaultdict(float)
        for key, _, points in self.spelled:
            self.points[key] += points
        self.total = math.fsum(self.points.values()) or 1.0

    def has(self, keys: list[str]) -> bool:
        return any(key in self.points for key in keys)

    def share(self, keys: list[str]) -> float:
        return math.fsum(self.points.get(key, 0.0) for key in keys) / self.total


def _commonest_spellings(layers: list[_Layer]) -> dict[str, str]:
    ranked = sorted(
        (-points / layer.total, text, key)
        for layer in layers
        for key, text, points in layer.spelled
    )
    spellings: dict[str, str] = {}
    for _, text, key in ranked:
        spellings.setdefault(key, text)
    return spellings


def _read(lexicon: Lexicon, layers: list[_Layer], spellings: dict[str, str]) -> dict[str, Meaning]:
    """Each layer is read alone. Equal labels share the surer of their two meanings."""
    meanings = dict.fromkeys(spellings, Meaning())
    for layer in layers:
        read = lexicon.read([spellings[key] for key in layer.points], list(layer.points.values()))
        for key, meaning in zip(layer.points, read.each):
            if meaning.confidence > meanings[key].confidence:
                meanings[key] = meaning
    return meanings


def _synonym_sets(
    lexicon: Lexicon, spellings: dict[str, str], meanings: dict[str, Meaning]
) -> list[tuple[list[str], Meaning]]:
    """The keys of each set of synonyms, the commonest first, with the surest of their meanings."""
    sets = defaultdict(list)
    # Where no label names a place, the labels may be codes, in which every letter counts.
    if any(meaning.kind != NO_KIND for meaning in meanings.values()):
        for key, label in spellings.items():
            sets[lexicon.synonym_key(label)].append(key)
    return [
        (keys, max(map(meanings.__getitem__, keys), key=lambda meaning: meaning.confidence))
        for keys in sets.values()
    ]


class _Joiner:
    """Walks from the finest kinds to the broadest, and passes up what has found no partner.

    A group is a name and some keys. One without a name takes that of its first label.
    """

    def __init__(
        self, tree: KindTree, layers: list[_Layer], sets: list[tuple[list[str], Meaning]]
    ) -> None:
        self._tree = tree
        self._layers = layers
        # The sets of synonyms as groups. The one that holds a kind's own name has that name.
        self.sets: list[Group] = []
        # For each kind, the sets that name it, and by their sense the sets for narrower things.
        self._named: dict[int, list[Group]] = defaultdict(list)
        self._narrower: dict[int, dict[str, list[Group]]] = defaultdict(lambda: defaultdict(list))
        for keys, meaning in sets:
            if meaning.kind == NO_KIND:
                self.sets.append(("", keys))
            elif meaning.sense == tree.names[meaning.kind]:
                own = label_key(meaning.sense) in keys
                self.sets.append((meaning.sense if own else "", keys))
                self._named[meaning.kind].append(self.sets[-1])
            else:
                self.sets.append(("", keys))
                self._narrower[meaning.kind][meaning.sense or f"?{keys[0]}"].append(self.sets[-1])

    def groups(self) -> Iterator[Group]:
        """The groups of two layers. A later one replaces the sets that it is made of."""
        yield from self.sets
        waiting: dict[int, list[Group]] = defaultdict(list)
        for kind in reversed(range(len(self._tree.names))):
            name, parent = self._tree.names[kind], self._tree.parents[kind]
            pool = waiting.pop(kind, [])
            for sets in self._narrower[kind].values():
                sets = self._unpaired(sets, kind)
                if self._meet(_keys(sets), kind):
                    yield "", _keys(sets)
                else:
                    pool += sets
            named = self._unpaired(self._named[kind], parent)
            joined = _keys(named + pool)
            if self._tree.broad[kind]:
                # Only a layer's own broad label, such as "shop", takes in the other's sorts of it.
                if self._covers(_keys(named), joined):
                    yield name, joined
                elif self._meet(_keys(named), parent):
                    yield name, _keys(named)
            elif self._meet(joined, parent):
                yield name, joined
            else:
                waiting[parent] += named + pool

    def _unpaired(self, sets: list[Group], above: int) -> list[Group]:
        """Some sets of one sense, less those that both layers tell apart from the main one.

        Where each layer has both `pharmacy` and `chemist`, those stay two groups.
        """
        paired = [group for group in sets if self._meet(group[1], above)]
        # The main set is the one with the kind's name, or else the commonest.
        apart = sorted(paired, key=lambda group: not group[0])[1:]
        return [group for group in sets if group not in apart]

    def _meet(self, keys: list[str], above: int) -> bool:
        """Whether both layers use these labels, which are sorts of the kind `above`.

        One stray `pizza` among thousands of `restaurant` is no partner for all the Pizza Places.
        """
        if not all(layer.has(keys) for layer in self._layers):
            return False
        thin, thick = sorted(self._layers, key=lambda layer: layer.share(keys))
        if thin.share(keys) >= _RARE * thick.share(keys):
            return True
        lineage = [kind for kind in self._tree.lineage(above) if not self._tree.broad[kind]]
        general = [key for kind in lineage for key in _keys(self._named[kind])]
        return thin.share(general) - thick.share(general) < thick.share(keys) / 2

    def _covers(self, named: list[str], joined: list[str]) -> bool:
        """Whether one layer puts under the broad name much of what the other has left over."""
        return any(
            one.share(named) > one.share(joined) / 2
            and one.share(named) >= _RARE * other.share(joined) > 0
            for one, other in (self._layers, self._layers[::-1])
        )


def _keys(groups: list[Group]) -> list[str]:
    return [key for _, keys in groups for key in keys]


def _corrections(crosswalk: Mapping[str, str], groups: dict[str, str]) -> dict[str, str]:
    """The crosswalk's groups by key. A group that is another label means that label's group."""
    rows = sorted((label_key(label), label_text(group)) for label, group in crosswalk.items())
    wanted = {key: group for key, group in rows if key in groups and group != UNLABELLED}
    return {
        key: group if label_key(group) in wanted else groups.get(label_key(group), group)
        for key, group in wanted.items()
    }
