"""Reading a vocabulary: names that are known, guesses for the rest, and doubt of the whole."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ...arrays import NDArray
from ...errors import FileError
from ...language import tr
from ...storage import load_arrays, save_arrays
from ..labels import label_key, label_text
from .meanings import NO_KIND, KindTree, Meaning, Meanings
from .spelling import hashed_pieces, may_be_list, path_levels, plain_words, spelling, without_codes

# Each lexicon's file is named by its fingerprint, and stays here for as long as the plugin lives:
# a model or an atlas reads labels with the lexicon that it was made with.
FOLDER = Path(__file__).parents[3] / "resources" / "lexicon"
# The lexicon of files that name none, and the lexicon of new models.
FIRST_LEXICON = NEWEST_LEXICON = "50bebe5f2449dbe3"  # pragma: allowlist secret
_FILE_KIND, _FILE_VERSION = "lexicon", 2

# A guess with a lower chance gives no meaning.
SURE = 0.75
# In a vocabulary with a smaller share of places, "battery" and "lime" are no shops.
PLACE_SHARE = 0.4
_NAICS_SHARE = 0.75
# So many labels tell what a vocabulary is about, and so many are guessed at a time.
_SAMPLE = 2000
_PARTS = 3


@dataclass(frozen=True, eq=False)
class Guesser:
    """Sums the vectors of a label's pieces, and passes the sum through one hidden layer."""

    pieces: NDArray[np.int8]  # (buckets, width)
    hidden: NDArray[np.float32]  # (width, units)
    hidden_bias: NDArray[np.float32]
    output: NDArray[np.float32]  # (units, kinds + 1); the last column stands for "no place"
    output_bias: NDArray[np.float32]

    def chances(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(texts, kinds) for plain words. What a row lacks to 1 is the chance of no place."""
        hashes = [hashed_pieces(text) for text in texts]
        sizes = np.array([len(numbers) for numbers in hashes], np.int64)
        rows = np.array([number for numbers in hashes for number in numbers], np.int64)
        vectors = self.pieces[rows % len(self.pieces)]
        sums = np.add.reduceat(vectors, np.cumsum(sizes) - sizes, dtype=np.int32)
        inputs = (sums / np.sqrt(sizes)[:, None]).astype(np.float32)
        scores = np.maximum(inputs @ self.hidden + self.hidden_bias, 0) @ self.output
        scores += self.output_bias
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds[:, :-1] / odds.sum(axis=1, keepdims=True)


class Lexicon:
    """Gives labels their meanings as kinds of place.

    `senses` lists the things known by name, each with its kind and its names as plain words. A
    name of digits is a NAICS code. The sense of a kind itself has that kind's name. A sense is
    loose enough to bridge two vocabularies. `synonyms` are the strict sets: the `spelling`s of
    names that nobody would use for different things.
    """

    def __init__(
        self,
        tree: KindTree,
        senses: Mapping[str, tuple[int, Sequence[str]]],
        guesser: Guesser,
        synonyms: Sequence[Sequence[str]] = (),
    ) -> None:
        self.tree = tree
        self.kinds = tree.names
        self.families = tree.families
        self._senses = senses
        self._guesser = guesser
        self._synonyms = synonyms
        self._synonym_of = {name: names[0] for names in synonyms for name in names}
        self._known: dict[str, Meaning] = {}
        for sense, (kind, names) in senses.items():
            meaning = Meaning() if kind == NO_KIND else Meaning(kind, 1.0, sense, ((kind, 1.0),))
            self._known.update(dict.fromkeys(names, meaning))
        self._read_few = lru_cache(maxsize=16)(self._read_each)

    @cached_property
    def fingerprint(self) -> str:
        """Differs between two lexicons that may read a label differently."""
        digest = hashlib.sha256()
        for array in self._arrays().values():
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def knows(self, label: str) -> bool:
        """Whether a label is known by name, so that it needs no guess."""
        return self._spelled(label) in self._known

    def known_kind(self, label: str) -> int:
        """The kind of a label that is known by name, or else `NO_KIND`."""
        return self._known.get(self._spelled(label), Meaning()).kind

    def synonym_key(self, label: str) -> str:
        """A text that only the spellings and the strict synonyms of a label share with it."""
        key = label_key(label)
        # The few names whose accents change their meaning are known with those accents.
        accented = key in self._known and key != plain_words(label) and not key.isascii()
        name = key if accented else spelling(label)
        return self._synonym_of.get(name, name)

    def read(self, labels: Iterable[object], points: Sequence[float] | None = None) -> Meanings:
        """The meanings of all the labels of one layer, which may come with their numbers of points.

        The labels are evidence about each other. If few of them name places, none gets a meaning.
        """
        texts = tuple(map(label_text, labels))
        weights = np.ones(len(texts)) if points is None else np.sqrt(np.maximum(points, 0))
        rows = sorted((row for row, text in enumerate(texts) if text), key=texts.__getitem__)
        if len(rows) > _SAMPLE:
            # At even steps of the weight, which each sampled label then stands for.
            reached = np.cumsum(weights[rows])
            steps = np.searchsorted(reached, (np.arange(_SAMPLE) + 0.5) / _SAMPLE * reached[-1])
            rows, weights = [rows[step] for step in steps], np.ones(len(texts))
        sample = tuple(texts[row] for row in rows)
        coded = self._are_naics(sample)
        sampled = self._read_few(sample, coded)
        places = weights[rows] @ np.array([one.kind != NO_KIND for one in sampled], np.float64)
        if places < PLACE_SHARE * weights[rows].sum():
            return Meanings(self.tree, (Meaning(),) * len(texts))
        found = dict(zip(sample, sampled))
        rest = tuple(sorted(set(texts) - set(found)))
        found.update(zip(rest, self._read_each(rest, coded)))
        return Meanings(self.tree, tuple(found[text] for text in texts))

    def family_shares(self, labels: Iterable[object]) -> NDArray[np.float32]:
        """(labels, families) for all the labels of one layer. An unsure label's row is all 0."""
        return self.read(labels).family_shares

    def guess(self, texts: Sequence[str]) -> list[Meaning]:
        """What the network alone makes of plain words."""
        meanings = []
        for start in range(0, len(texts), _SAMPLE):
            chances = self._guesser.chances(texts[start : start + _SAMPLE])
            kinds, confidence = self.tree.finest(chances, SURE)
            chances *= self.tree.within.T[kinds]
            best = np.argpartition(-chances, _PARTS, axis=1)[:, :_PARTS]
            shares = np.take_along_axis(chances, best, axis=1)
            shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-30)
            for kind, sure, *parts in zip(*(a.tolist() for a in (kinds, confidence, best, shares))):
                meanings.append(Meaning(kind, sure, "", () if kind < 0 else tuple(zip(*parts))))
        return meanings

    def _are_naics(self, labels: Sequence[str]) -> bool:
        """Short codes are no evidence: many schemes have an 11 or a 311."""
        long = [key for key in map(label_key, labels) if key.isdecimal() and 4 <= len(key) <= 6]
        # Other editions than ours differ in the last digits.
        valid = sum(code[:4] in self._known for code in set(long))
        return valid >= max(3, _NAICS_SHARE * len(set(long))) and 2 * len(long) > len(labels)

    def _read_each(self, labels: tuple[str, ...], coded: bool) -> list[Meaning]:
        paths = [self._path(label, coded) for label in labels]
        unknown = {level for path in paths for level in path if level not in self._known}
        worded = {level: without_codes(level) for level in unknown}
        texts = sorted(set(worded.values()) - {""})
        guesses = dict(zip(texts, self.guess(texts)))
        guessed = {level: guesses[words] for level, words in worded.items() if words}
        return [self._read_path(label, path, guessed) for label, path in zip(labels, paths)]

    def _path(self, label: str, coded: bool) -> list[str]:
        """A label's levels, spelled as the known names are."""
        code = label_key(label) if coded else ""
        if code.isdecimal():
            return [code[:size] for size in range(2, len(code) + 1)] if len(code) <= 6 else []
        whole, levels = self._spelled(label), path_levels(label)
        path = [whole] if whole in self._known or len(levels) == 1 else map(self._spelled, levels)
        return [level for level in path if level and not level.isdecimal()]

    def _spelled(self, text: str) -> str:
        """Plain words, but for the few names whose accents change their meaning."""
        key = "" if text.isascii() else label_key(text)
        return key if key in self._known else plain_words(text)

    def _read_path(self, label: str, path: list[str], guessed: dict[str, Meaning]) -> Meaning:
        """The meaning of the last level that has one."""
        found, above = Meaning(), ""
        for level in path:
            # "restaurant > fish" is a fish restaurant.
            meaning = self._known.get(f"{level} {above}") or self._known.get(level)
            if meaning is None:
                meaning = guessed.get(level, Meaning())
                # A guess may make a known level finer, but not contradict it.
                if found.sense and self._top(meaning.kind) != self._top(found.kind):
                    meaning = Meaning()
            unsure = meaning.kind == NO_KIND and found.kind != NO_KIND
            found, above = found._replace(sense="") if unsure else meaning, level
        return found._replace(sense="") if len(path) > 1 and may_be_list(label) else found

    def _top(self, kind: int) -> list[int]:
        return self.tree.lineage(kind)[-1:]

    def _arrays(self) -> dict[str, NDArray]:
        words = json.dumps([asdict(self.tree), self._senses, self._synonyms], ensure_ascii=False)
        return {"words": np.frombuffer(words.encode(), np.uint8), **vars(self._guesser)}

    def save(self, path: str | Path) -> None:
        save_arrays(path, _FILE_KIND, _FILE_VERSION, {}, self._arrays())

    @classmethod
    def load(cls, path: str | Path) -> Lexicon:
        with load_arrays(path, _FILE_KIND, _FILE_VERSION) as (_, arrays):
            tree, senses, *synonyms = json.loads(arrays.pop("words").tobytes())
            kinds = KindTree(**{name: tuple(values) for name, values in tree.items()})
            return cls(kinds, senses, Guesser(**arrays), *synonyms)


@lru_cache(maxsize=4)
def load_lexicon(name: str) -> Lexicon:
    """The lexicon of this fingerprint, among those that come with the plugin."""
    paths = [path for path in FOLDER.glob("*.npz") if path.stem == name]
    lexicon = Lexicon.load(paths[0]) if paths else None
    if lexicon is None or lexicon.fingerprint != name:
        raise FileError(
            tr(
                "The model or atlas reads labels with the lexicon {}, which this copy of Similar "
                "Regions lacks. Update or reinstall the plugin."
            ).format(name)
        )
    return lexicon


def bundled_lexicon() -> Lexicon:
    """The lexicon for new models. A model that exists reads labels with its own."""
    return load_lexicon(NEWEST_LEXICON)
