"""A name for each type. No two types get the same one.

Where the labels are kinds of place, a type is named as a planner would: by its leading land use, or
else by how dense and how central it is. Other labels, such as tree genera, speak for themselves.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ...language import tr, tr_later
from ..wording import listed
from .profiles import PER_CENT, AreaType, Trait


class _Use(NamedTuple):
    """A land use: the lexicon's `families` that show it, and the `share` of points that it needs.

    It has a second name for a type that is sparse, or whose points are clustered.
    """

    families: tuple[str, ...]
    share: float
    name: str
    sparse: str = ""
    clustered: str = ""


_SHOPS = ("clothing", "general shops", "electronics", "specialist shops", "home goods")
_BUSINESS = _Use(("offices", "finance", "government"), 0.15, tr_later("Office district"))
_USES = (
    _BUSINESS,
    _Use(
        _SHOPS,
        0.2,
        tr_later("Shopping district"),
        tr_later("Retail park"),
        tr_later("Shopping centre"),
    ),
    _Use(("dining", "cafes", "nightlife"), 0.35, tr_later("Restaurant and nightlife quarter")),
    _Use(
        ("lodging", "sights", "culture", "entertainment"),
        0.2,
        tr_later("Tourist quarter"),
        tr_later("Open space and attractions"),
    ),
    _Use(("higher education",), 0.15, tr_later("University campus")),
    _Use(("health",), 0.25, tr_later("Medical district")),
    _Use(("industry", "vehicles"), 0.12, tr_later("Industry and trade")),
    _Use(("transport",), 0.35, tr_later("Transport hub")),
    _Use(("parks", "sports"), 0.5, tr_later("Parks and sports grounds")),
)
_RESIDENTIAL = tr_later("Residential area")
# The classes of maps of land use, and what a planner calls a district that they lead.
_GROUNDS = (
    ("residential|housing", _RESIDENTIAL),
    ("industr(y|ial)", tr_later("Industrial estate")),
    ("commercial", tr_later("Commercial district")),
    ("retail", tr_later("Shopping district")),
    ("military", tr_later("Military land")),
    ("university|college", tr_later("University campus")),
    ("hospital", tr_later("Medical district")),
    ("airport|aerodrome", tr_later("Airport")),
    ("forest|woods?|woodland", tr_later("Woodland")),
    ("farmland|agricultur(e|al)", tr_later("Farmland")),
)
# Streets and unmapped ground take so much that the largest class leads from this many per cent.
_LEADING = 20
# What marks a place where people live.
_HOMES = ("housing", "schools", "worship", "community", "groceries", "health", "parks", "sports")
# A layer shows land uses only if it has this many families, as one of bars alone does not.
_VARIED = 8
# A use names a type only if its families together are this strong.
_MARKED = 0.04
# Densities as multiples of the usual one.
_SPARSE, _DENSE, _VERY_DENSE = 0.6, 1.8, 4
# The areas of a city centre lie this much closer together than all areas do.
_CENTRAL = 0.4
# The first category is named if it is this strong, and the second if it is this share of that.
_WEAKEST, _BESIDE_FIRST = 0.002, 0.2
# A further layer is named if it is this strong, and a class if it covers so many per cent.
_CLEAR, _MOSTLY = 0.55, 50
# Two types differ in a median if it is so many times as large in one.
_APART = 1.4
_ROUNDS = 2


def named(types: Sequence[AreaType]) -> tuple[AreaType, ...]:
    """The types with their names."""
    shares = [family.usual for family in types[0].families]
    places = sum(shares) > 0.5 and sum(share > 0.01 for share in shares) >= _VARIED
    if places:
        names = [[_land_use(each), _further(each, bool(_ground(each)))] for each in types]
        for group in _namesakes(names):
            for at, family in zip(group, _own_families([types[at] for at in group])):
                if family and names[at][0] and family not in names[at][0].lower():
                    names[at][0] = tr("{} with {}").format(names[at][0], family)
    else:
        # Where the mix tells no types apart, as with one category, it is not worth a word.
        usual = tr("the usual mix") if any(map(_leading, types)) else ""
        names = [
            [listed(_leading(each)) or usual, _further(each), _density(each), _form(each)]
            if each.density.value
            else ["", _further(each)]
            for each in types
        ]
    for _ in range(_ROUNDS):
        # "Oak and elm" is no other name than "Elm and oak".
        keys = [[*sorted(_leading(it)), *name[1:]] for it, name in zip(types, names)]
        for group in _namesakes(names if places else keys):
            words = _told_apart([types[at] for at in group], names[group[0]][:])
            for at, word in zip(group, words):
                names[at].append(word)
    texts = [
        ", ".join(filter(None, name))
        or (tr("usual density") if it.density.value else tr("no points"))
        for it, name in zip(types, names)
    ]
    texts = [text[0].upper() + text[1:] for text in texts]
    return tuple(
        replace(each, name=f"{text} ({each.number})" if texts.count(text) > 1 else text)
        for each, text in zip(types, texts)
    )


def _namesakes(names: Sequence[Sequence[str]]) -> list[list[int]]:
    """The groups of positions that share a name."""
    alike = defaultdict(list)
    for at, name in enumerate(names):
        alike[tuple(filter(None, name))].append(at)
    return [group for group in alike.values() if len(group) > 1]


def _land_use(kind: AreaType) -> str:
    ground = _ground(kind)
    if not kind.density.value:
        return ground and tr(ground)
    density = kind.density.value / max(kind.density.usual, 1e-9)
    central = kind.scatter.value < _CENTRAL * kind.scatter.usual
    if density >= _VERY_DENSE and _summed(kind, _BUSINESS.families).strength > _MARKED / 2:
        return tr("Central business district") if central else tr("Business district")
    if density >= _VERY_DENSE and central:
        return tr("City centre")
    # A map of land use knows better than a few points do, but homes surround many other uses.
    if ground and (ground != _RESIDENTIAL or density < 1):
        return tr(ground)
    held = [(_summed(kind, use.families), use) for use in _USES]
    marked = [(it.strength, use) for it, use in held if it.value >= use.share]
    strength, use = max(marked, default=(0, _BUSINESS))
    if strength >= _MARKED:
        special = use.clustered if _form(kind) else use.sparse if density < 0.9 else ""
        return tr(special or use.name)
    homes = _summed(kind, _HOMES).strength
    lived_in = bool(ground) or homes >= sum(family.strength for family in kind.families) / 2
    if density >= _DENSE and kind.clustering.strength > 0.6:
        return tr("Local centre")
    if density >= _DENSE:
        return tr("Dense residential area") if lived_in else tr("Dense mixed-use area")
    if _cover(kind) and not ground:
        return ""
    if density < _SPARSE:
        return tr("Quiet residential area") if lived_in else tr("Urban fringe")
    return tr(_RESIDENTIAL) if lived_in else tr("Mixed-use area")


def _ground(kind: AreaType) -> str:
    """The untranslated name of the land use that leads in a further layer, if one does."""
    classes = [trait for trait in kind.further if trait.unit == PER_CENT and _is_class(trait)]
    largest = max(classes, key=lambda trait: trait.value, default=None)
    if largest is None or largest.value < _LEADING or largest.value <= largest.usual:
        return ""
    label = largest.subject.partition(" (")[0].lower()
    return next((name for words, name in _GROUNDS if re.match(rf"({words})\b", label)), "")


def _summed(kind: AreaType, families: Sequence[str]) -> Trait:
    own = [family for family in kind.families if family.subject in families]
    return Trait("", sum(it.value for it in own), 0, sum(it.strength for it in own))


def _own_families(types: Sequence[AreaType]) -> list[str]:
    """For each type, the strongest family of which it has more than the others have."""
    found = []
    for kind in types:
        own = [
            family
            for at, family in enumerate(kind.families)
            if all(family.value > other.families[at].value for other in types if other is not kind)
        ]
        best = max(own, key=lambda family: family.strength, default=None)
        found.append(best.subject if best and best.strength >= _WEAKEST else "")
    return found


def _leading(kind: AreaType) -> list[str]:
    if not kind.more or kind.more[0].strength < _WEAKEST:
        return []
    bar = _BESIDE_FIRST * kind.more[0].strength
    return [trait.subject for trait in kind.more[:2] if trait.strength >= bar]


def _cover(kind: AreaType) -> str:
    """The class of a further layer that covers most of a type's ground, if any does."""
    subjects = (each.subject for each in _covering(kind) if _is_class(each))
    return next(subjects, "").partition(" (")[0]


def _covering(kind: AreaType) -> list[Trait]:
    shares = (trait for trait in kind.further if trait.unit == PER_CENT)
    return [trait for trait in shares if trait.value >= _MOSTLY and trait.value > trait.usual]


def _is_class(trait: Trait) -> bool:
    """As "forest (Land use)" is. A layer that is read without a field has only its own name."""
    return trait.subject.endswith(")")


def _further(kind: AreaType, ground_told: bool = False) -> str:
    """The ground that covers most of a type, or else its clearest amount or level."""
    if _cover(kind) and not ground_told:
        return tr("mostly {}").format(_cover(kind))
    if _covering(kind) and not ground_told:
        return tr("mostly within “{}”").format(_covering(kind)[0].subject)
    clear = [it for it in kind.further if abs(it.strength) >= _CLEAR and it.unit != PER_CENT]
    # What a type has says more than what it lacks, and that it lacks one class says nothing.
    for trait in sorted(clear, key=lambda it: it.strength < 0):
        if trait.strength > 0:
            return tr("high {}").format(trait.subject)
        if not _is_class(trait):
            return tr("low {}").format(trait.subject)
    return ""


def _density(kind: AreaType) -> str:
    value, usual = kind.density.value, kind.density.usual
    if value > _DENSE * usual:
        return tr("very dense") if value > _VERY_DENSE * usual else tr("dense")
    return tr("sparse") if value < _SPARSE * usual else ""


def _form(kind: AreaType) -> str:
    trait = kind.clustering
    return tr("clustered") if trait.strength > 0.6 and trait.value > 2 * trait.usual else ""


def _told_apart(types: Sequence[AreaType], said: Sequence[str]) -> list[str]:
    """Words for the two ends of whatever differs most, or else a further category for each."""
    scales = [
        ([each.surroundings.value for each in types], tr("quiet area"), tr("busy area")),
        ([each.density.value for each in types], tr("fewer points"), tr("more points")),
        ([each.clustering.value for each in types], tr("spread out"), tr("clustered")),
    ]
    scales = [scale for scale in scales if not set(scale[1:]) & set(said)]
    values, low, high = max(scales, key=_span, default=([1.0], "", ""))
    if _span((values, low, high)) > _APART:
        ends = {min(values): low, max(values): high}
        return [ends.get(value, "") for value in values]
    thirds = [each.more[len(_leading(each)) :] for each in types]
    words = [tr("with {}").format(rest[0].subject) if rest else "" for rest in thirds]
    return [word if words.count(word) == 1 else "" for word in words]


def _span(scale: tuple[list[float], str, str]) -> float:
    return max(scale[0]) / max(min(scale[0]), 1e-9)
