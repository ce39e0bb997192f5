"""Made-up lessons: known names with a word more, and labels that mean nothing."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...attributes.lexicon.kinds import NO_KIND
from ...attributes.lexicon.spelling import plain_words
from .glossary import Glossary

# Words that add nothing to the name of a place.
_EMPTY_HEADS = (
    "place",
    "spot",
    "joint",
    "house",
    "venue",
    "facility",
    "building",
    "area",
    "center",
)
_EMPTY_WORDS = ("other", "general", "miscellaneous", "local", "small", "private", "public", "new")


class Lesson(NamedTuple):
    """Plain words with the chances of their kinds. `NO_KIND` stands for no place."""

    words: str
    chances: dict[int, float]
    weight: float


def compounds(
    glossary: Glossary, common: list[str], generator: np.random.Generator
) -> Iterator[Lesson]:
    """English names with a word more, which teach that the last noun names the place."""
    tree = glossary.tree
    latin = [word for word in common if word.isascii()]
    names = [words for words in glossary.english if glossary.senses[words].kind != NO_KIND]
    modifiers = [words.split()[0] for words in names]
    for words in names:
        sense = glossary.senses[words]
        top = tree.names[tree.lineage(sense.kind)[-1]]
        is_synonym = sense.name == tree.names[sense.kind]
        texts = [f"{_pick(generator, _EMPTY_WORDS)} {words}"]
        if len(words.split()) < 3:
            texts += [f"{words} {_pick(generator, _EMPTY_HEADS)}" for _ in range(1 + is_synonym)]
        stem, _, head = words.rpartition(" ")
        if top == "Shop":
            texts += [
                f"{stem if head == 'store' else words} {noun}" for noun in ("store", "retailer")
            ]
        if stem and head in ("restaurant", "store", "service"):
            texts += [stem, f"{stem} {_pick(generator, _EMPTY_HEADS[:4])}"][: 1 + (head[0] == "r")]
        if is_synonym and not tree.broad[sense.kind]:
            texts += [f"{_pick(generator, latin)} {words}" for _ in range(4)]
            if words == plain_words(sense.name):
                texts += [f"{_pick(generator, modifiers)} {words}" for _ in range(6)]
        yield from (Lesson(plain_words(text), {sense.kind: 1.0}, 0.7) for text in texts)


def modified(
    glossary: Glossary, common: list[str], generator: np.random.Generator
) -> Iterator[Lesson]:
    """Everyday names beside another word of their script, as in "large supermarket"."""
    words_in: dict[str, list[str]] = {}
    for word in common:
        words_in.setdefault(_script(word), []).append(word)
    for words in sorted(glossary.everyday & glossary.senses.keys()):
        script, kind = _script(words), glossary.senses[words].kind
        if script not in words_in or kind == NO_KIND or glossary.tree.broad[kind]:
            continue
        for _ in range(5):
            other = _pick(generator, words_in[script])
            # Chinese, Japanese and Korean put the noun last, and mostly without a space.
            if script in ("CJK", "HIRAGANA", "KATAKANA", "HANGUL"):
                text = other + _pick(generator, ("", "", " ")) + words
            else:
                text = _pick(generator, (f"{other} {words}", f"{words} {other}"))
            yield Lesson(plain_words(text), {kind: 1.0}, 0.7)


def _script(word: str) -> str:
    return unicodedata.name(word[0], "?").split()[0]


def pairs(glossary: Glossary, generator: np.random.Generator) -> Iterator[Lesson]:
    """Two names of one thing in a row, as in "gym and fitness center". The finer one counts."""
    tree = glossary.tree
    names: dict[int, list[str]] = {}
    for words in glossary.english:
        sense = glossary.senses[words]
        if sense.kind != NO_KIND and sense.name == tree.names[sense.kind] and words.count(" ") < 2:
            names.setdefault(sense.kind, []).append(words)
    for kind, own in names.items():
        relatives = [name for other in tree.lineage(kind)[:2] for name in names.get(other, ())]
        for words in own:
            other = _pick(generator, relatives)
            for text in (f"{words} {other}", f"{other} {words}"):
                yield Lesson(text, {kind: 1.0}, 0.7)


def phrases(glossary: Glossary, generator: np.random.Generator) -> list[str]:
    """English words of names and search terms, alone and in new pairs, for the teacher to judge."""
    named = [(text, glossary.senses[words].kind) for words, text in glossary.english.items()]
    named += [
        (term, next(iter(votes)))
        for term, (spoken, votes) in glossary.terms.items()
        if "en" in spoken
    ]
    related: dict[int, list[str]] = {}
    for text, kind in named:
        if kind != NO_KIND:
            words = (word for word in text.split() if word.isalpha() and len(word) > 3)
            related.setdefault(glossary.tree.lineage(kind)[-1], []).extend(words)
    texts = {word for words in related.values() for word in words}
    texts |= {
        f"{word} {head}" for word in sorted(texts) for head in generator.choice(_EMPTY_HEADS, 2)
    }
    for pool in related.values():
        texts |= {f"{a} {b}" for a, b in generator.choice(pool, (len(pool), 2)) if a != b}
    return sorted(texts)


def noise(common: list[str], generator: np.random.Generator) -> Iterator[Lesson]:
    """Codes, made-up words and words at random, none of which is a place."""
    syllables = [first + vowel for first in ["", *"bcdfghklmnprstvxz"] for vowel in "aeiouy"]
    latin = [word for word in common if word.isascii()]
    for _ in range(3000):
        code = "".join(
            generator.choice(list("abcdefghijklmnopqrstuvwxyz"), generator.integers(1, 5))
        )
        word = "".join(generator.choice(syllables, generator.integers(2, 5)))
        for text in (
            f"{code}{_pick(generator, ('', '', ' '))}{generator.integers(200)}",
            code,
            word + _pick(generator, ("", "us", "um", "is", "n")),
            f"{_pick(generator, latin)} {_pick(generator, latin)}",
        ):
            yield Lesson(plain_words(text), {NO_KIND: 1.0}, 0.5)


def _pick(generator: np.random.Generator, options: Sequence[str]) -> str:
    return options[int(generator.integers(len(options)))]
