"""The examples that the network learns from: names, search terms, the teacher's words and noise."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from ...arrays import NDArray
from ...attributes.lexicon import NO_KIND
from ...attributes.lexicon.spelling import plain_words
from .fitting import Lesson
from .glossary import Glossary
from .teacher import Teacher

# The teacher weighs the search terms of these. The others' count as they are.
_TAUGHT_LANGUAGES = {
    *("en", "en-GB", "de", "fr", "es", "pt", "pt-BR", "it", "nl", "pl", "ru", "uk", "sv", "cs"),
    *("tr", "ar", "id", "vi", "th", "ja", "ko", "zh-CN", "zh-TW"),
}
_COMMON_WORDS = 40_000
# Cosines of the teacher's vectors: above the first two texts mean the same, and below the second
# they do not.
_SAME, _UNLIKE = 0.85, 0.75
_TEMPERATURE = 0.05
# Unit vectors have small numbers, on which a regression learns slowly.
_STRETCH = 8
# Words that add nothing to the name of a place.
_EMPTY_HEADS = (
    *("place", "spot", "joint", "house", "venue"),
    *("facility", "building", "area", "center"),
)
_EMPTY_WORDS = ("other", "general", "miscellaneous", "local", "small", "private", "public", "new")


class Tutor:
    """Judges texts by the English names that lie nearest to them among the teacher's vectors."""

    def __init__(self, teacher: Teacher, glossary: Glossary) -> None:
        self._teacher = teacher
        self._tree = glossary.tree
        count = len(self._tree.names) + 1
        names = sorted(
            (glossary.senses[words].kind % count, text) for words, text in glossary.english.items()
        )
        self._vectors = teacher.vectors([text for _, text in names])
        self._kinds = torch.tensor([kind for kind, _ in names])
        self._starts = np.searchsorted([kind for kind, _ in names], np.arange(count))

    def likeness(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(texts, kinds + 1): the cosine with each kind's nearest name, and with no place's."""
        vectors = self._teacher.vectors(texts)
        batches = np.array_split(vectors, len(texts) // 4096 + 1)
        return np.concatenate(
            [np.maximum.reduceat(batch @ self._vectors.T, self._starts, 1) for batch in batches]
        )

    def chances(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(texts, kinds + 1), by a logistic regression on the English names' vectors."""
        torch.manual_seed(0)
        names, asked = (
            _STRETCH * torch.from_numpy(each)
            for each in (self._vectors, self._teacher.vectors(texts))
        )
        regression = torch.nn.Linear(names.shape[1], len(self._starts))
        optimiser = torch.optim.AdamW(regression.parameters(), 0.01, weight_decay=0.05)
        for _ in range(200):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(regression(names), self._kinds).backward()
            optimiser.step()
        return regression(asked).softmax(1).detach().numpy()

    def refine(self, texts: list[str], kinds: list[int]) -> list[int]:
        """For each text of a broad kind, the sort of it that is much like the text, if any."""
        likeness = self.likeness(texts)[:, :-1] * self._tree.within.T[kinds]
        return [
            int(row.argmax()) if self._tree.broad[kind] and row.max() > _UNLIKE else kind
            for row, kind in zip(likeness, kinds)
        ]


def gather_lessons(
    glossary: Glossary, teacher: Teacher, not_places: Sequence[str], seed: int
) -> list[Lesson]:
    tutor = Tutor(teacher, glossary)
    usual = glossary.english.keys() | glossary.everyday
    lessons = {
        words: Lesson(words, {sense.kind: 1.0}, 3.0 if words in usual else 1.0)
        for words, sense in glossary.senses.items()
        if not words.isdecimal()
    }
    common = teacher.common_words(_COMMON_WORDS)
    generator = np.random.default_rng(seed)
    for lesson in [
        *_terms(glossary, tutor),
        *_common_words(common, tutor),
        *(Lesson(plain_words(text), {NO_KIND: 1.0}, 1.0) for text in not_places),
        *compounds(glossary, common, generator),
        *modified(glossary, common, generator),
        *pairs(glossary, generator),
        *noise(common, generator),
        *_phrases(phrases(glossary, np.random.default_rng(seed)), tutor),
    ]:
        if lesson.words:
            lessons.setdefault(lesson.words, lesson)
    return list(lessons.values())


def _terms(glossary: Glossary, tutor: Tutor) -> Iterator[Lesson]:
    """Search terms are loose: "tea" is given for a cafe, a tea shop and a vending machine."""
    taught = [term for term, (spoken, _) in glossary.terms.items() if spoken & _TAUGHT_LANGUAGES]
    likeness = dict(zip(taught, tutor.likeness(taught)))
    for term, (_, votes) in glossary.terms.items():
        odds, weight = np.array(list(votes.values()), np.float64), 0.3
        if term in likeness:
            cosines = likeness[term][list(votes)]
            odds *= np.exp((cosines - cosines.max()) / (2 * _TEMPERATURE))
            weight = 1.0 if cosines.max() > _UNLIKE else 0.4
        yield Lesson(plain_words(term), dict(zip(votes, odds / odds.sum())), weight)


def _common_words(words: list[str], tutor: Tutor) -> Iterator[Lesson]:
    for word, cosines in zip(words, tutor.likeness(words)):
        best = int(cosines[:-1].argmax())
        if cosines[best] < max(_UNLIKE, cosines[-1]):
            yield Lesson(plain_words(word), {NO_KIND: 1.0}, 0.5)
        elif cosines[best] > max(_SAME, cosines[-1] + 0.1):
            yield Lesson(plain_words(word), {best: 1.0}, 0.5)


def _phrases(texts: list[str], tutor: Tutor) -> Iterator[Lesson]:
    for text, chances in zip(texts, tutor.chances(texts)):
        likeliest = np.argsort(-chances)[:6].tolist()
        kinds = [NO_KIND if kind == len(chances) - 1 else kind for kind in likeliest]
        yield Lesson(plain_words(text), dict(zip(kinds, chances[likeliest].tolist())), 1.0)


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
