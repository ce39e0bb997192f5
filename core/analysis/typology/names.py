"""A name for each type, from what sets it apart. No two types get the same one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...language import tr
from ..wording import listed
from .profiles import AreaType

# The first category is named if it is this strong, and the second if it is this share of that.
_WEAKEST, _BESIDE_FIRST = 0.002, 0.2
# A further layer is named if it is this strong.
_CLEAR = 0.55
# Two types differ in a median if it is so many times as large in one.
_APART = 1.4
_ROUNDS = 2


def named(types: Sequence[AreaType]) -> tuple[AreaType, ...]:
    """The same types with their names."""
    names = [[_subjects(each), _further(each), _density(each), _form(each)] for each in types]
    if not any(map(_leading, types)):
        # Where the mix tells no types apart, as with one category, it is not worth a word.
        names = [["", *name[1:]] for name in names]
    for _ in range(_ROUNDS):
        # "Bars and cafés" is no other name than "Cafés and bars".
        alike = defaultdict(list)
        for at, each in enumerate(types):
            alike[(frozenset(_leading(each)), *filter(None, names[at][1:]))].append(at)
        for group in (group for group in alike.values() if len(group) > 1):
            for at, word in zip(
                group, _told_apart([types[at] for at in group], names[group[0]][:])
            ):
                names[at].append(word)
    texts = [", ".join(filter(None, name)) or tr("usual density") for name in names]
    texts = [text[0].upper() + text[1:] for text in texts]
    return tuple(
        replace(each, name=f"{text} ({each.number})" if texts.count(text) > 1 else text)
        for each, text in zip(types, texts)
    )


def _leading(kind: AreaType) -> list[str]:
    if not kind.more or kind.more[0].strength < _WEAKEST:
        return []
    bar = _BESIDE_FIRST * kind.more[0].strength
    return [trait.subject for trait in kind.more[:2] if trait.strength >= bar]


def _subjects(kind: AreaType) -> str:
    return listed(_leading(kind)) or tr("the usual mix")


def _further(kind: AreaType) -> str:
    if not kind.further or abs(kind.further[0].strength) < _CLEAR:
        return ""
    # What a type has says more than what it lacks.
    trait = next((each for each in kind.further if each.strength >= _CLEAR), kind.further[0])
    return (tr("high in {}") if trait.strength > 0 else tr("low in {}")).format(trait.subject)


def _density(kind: AreaType) -> str:
    value, usual = kind.density.value, kind.density.usual
    if value > 1.8 * usual:
        return tr("very dense") if value > 5 * usual else tr("dense")
    return tr("sparse") if value < 0.6 * usual else ""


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
