"""The names that the lexicon knows, gathered from the published lists of categories."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...attributes.labels import label_key
from ...attributes.lexicon.kinds import NO_KIND
from ...attributes.lexicon.spelling import plain_words
from ...dataset import read_columns
from .hierarchy import read_everyday_names, read_hierarchy, read_not_places

# Their names, such as "Bread" and "Box", mean something else when they stand alone.
_ELLIPTIC = ("amenity/vending_machine/", "leisure/fitness_station/", "amenity/recycling/")


class Sense(NamedTuple):
    """One thing that has names, such as a cardiologist, and its kind."""

    name: str
    kind: int


NO_PLACE = Sense("", NO_KIND)


def spoken(text: str) -> str:
    """A name as the teacher reads it best."""
    return " ".join(text.replace("_", " ").lower().split())


class Glossary:
    """Names as plain words, with their senses. The first source to give a name keeps it."""

    def __init__(self, data: Path) -> None:
        self.tree, listings = read_hierarchy()
        self.senses: dict[str, Sense] = {}
        # The names in English, as they were written.
        self.english: dict[str, str] = {}
        # For each search term of a preset, its languages and the kinds that it is given for.
        self.terms: dict[str, tuple[set[str], Counter[int]]] = defaultdict(
            lambda: (set(), Counter())
        )
        self.everyday: set[str] = set()
        # The names that the presets have in each language.
        self.translated: dict[str, set[str]] = defaultdict(set)
        self._data = data
        self._presets = {}
        self._prefixes = {}
        for listing in sorted(listings, key=lambda listing: not listing.is_synonym):
            name = self.tree.names[listing.kind] if listing.is_synonym else listing.entry
            if listing.entry.isdecimal():
                self._prefixes[listing.entry] = listing.kind
            elif "/" in listing.entry:
                self._presets[listing.entry] = Sense(name, listing.kind)
            else:
                self._add(listing.entry, Sense(name, listing.kind))
        for text in read_not_places():
            self._add(text, NO_PLACE)

    def gather(self, refine: Callable[[list[str], list[int]], list[int]]) -> None:
        """Add the published lists. `refine` may find finer kinds for names than those given."""
        self._add_overture(refine)
        self._add_presets()
        self._add_naics()

    def by_sense(self) -> dict[str, tuple[int, list[str]]]:
        listed: dict[str, tuple[int, list[str]]] = {}
        for words, sense in sorted(self.senses.items()):
            listed.setdefault(sense.name, (sense.kind, []))[1].append(words)
        return dict(sorted(listed.items()))

    def _add(self, text: str, sense: Sense) -> Sense:
        self.english.setdefault(plain_words(text), spoken(text))
        return self.senses.setdefault(plain_words(text), sense)

    def _add_overture(self, refine: Callable[[list[str], list[int]], list[int]]) -> None:
        (paths,) = read_columns(self._data / "words" / "overture.csv.gz", ["path"])
        unlisted = {}
        for path in paths:
            levels = [plain_words(level) for level in path.split(">")]
            if levels[-1] not in self.senses:
                listed = [self.senses[level].kind for level in levels if level in self.senses]
                unlisted[spoken(path.split(">")[-1])] = listed[-1]
        for text, kind in zip(unlisted, refine(list(unlisted), list(unlisted.values()))):
            self._add(text, Sense(text, kind))

    def _add_presets(self) -> None:
        columns = ["preset", "language", "name", "aliases", "terms"]
        rows = list(zip(*read_columns(self._data / "words" / "osm_presets.csv.gz", columns)))
        points = Counter(
            label
            for path in sorted((self._data / "train").glob("osm_*.csv.gz"))
            for label in read_columns(path, ["category"])[0]
        )
        senses: dict[str, Sense] = {}
        for preset, name in sorted((row[0], row[2]) for row in rows if row[1] == "en"):
            sense = self._preset_sense(preset, name, senses)
            if sense.kind != NO_KIND and not preset.startswith(_ELLIPTIC):
                senses[preset] = sense
                self._add(name, sense)
                if preset.count("/") == 1 or "/pitch/" in preset:
                    self._add(preset.split("/")[-1], sense)
        # A name that translators gave to several presets goes to the commonest by far, or to none.
        votes: dict[str, dict[Sense, float]] = defaultdict(lambda: defaultdict(float))
        for preset, language, name, aliases, terms in rows:
            if preset not in senses:
                continue
            weight = 1 + math.log1p(points[preset.partition("/")[2]])
            for words in map(plain_words, [name, *aliases.split("|")]):
                votes[words][senses[preset]] += weight
                self.translated[language].add(words)
            for term in filter(plain_words, terms.split("|")):
                languages, kinds = self.terms[spoken(term)]
                languages.add(language)
                kinds[senses[preset].kind] += 1
        self._add_everyday_names()
        for words, vote in votes.items():
            if len(words) > 1 and not words.isdecimal():
                self.senses.setdefault(words, self._elect(words, vote))
        self.senses = {words: sense for words, sense in self.senses.items() if sense.name != "?"}

    def _add_everyday_names(self) -> None:
        for text, name in read_everyday_names():
            sense = Sense(name, self.tree.names.index(name))
            self.everyday.add(plain_words(text))
            if self.senses.setdefault(plain_words(text), sense) != sense:
                # A cafetería is no cafeteria, so this name keeps its accents.
                self.senses.setdefault(label_key(text), sense)

    def _preset_sense(self, preset: str, name: str, senses: dict[str, Sense]) -> Sense:
        key, _, rest = preset.partition("/")
        candidates = [self._presets.get(preset), self._presets.get(rest)]
        candidates.append(self.senses.get(plain_words(name)))
        if "/" not in rest:
            candidates.append(self.senses.get(plain_words(rest)))
        for sense in candidates:
            if sense and sense.kind != NO_KIND:
                return sense
        broader = preset.rpartition("/")[0]
        while broader and broader not in senses:
            broader = broader.rpartition("/")[0]
        # Anything is an amenity, but all the presets of these keys are of their key's kind.
        if broader and (broader != key or key in ("shop", "office", "healthcare", "historic")):
            return Sense(spoken(name), senses[broader].kind)
        return (
            Sense(spoken(name), self.tree.names.index("Contractor")) if key == "craft" else NO_PLACE
        )

    def _elect(self, words: str, vote: dict[Sense, float]) -> Sense:
        winner = max(vote, key=vote.__getitem__)
        if vote[winner] > 0.55 * sum(vote.values()):
            return winner
        for kind in self.tree.lineage(winner.kind):
            if not self.tree.broad[kind] and all(self.tree.within[one.kind, kind] for one in vote):
                return Sense(words, kind)
        return Sense("?", NO_KIND)

    def _add_naics(self) -> None:
        codes, titles = read_columns(self._data / "words" / "naics.csv.gz", ["code", "title"])
        for code, title in sorted(zip(codes, titles), key=lambda row: -len(row[0])):
            code = code.partition("-")[0]
            prefix = max((prefix for prefix in self._prefixes if code.startswith(prefix)), key=len)
            self.senses[code] = self._add(title, Sense(title, self._prefixes[prefix]))
        for code, kind in self._prefixes.items():
            self.senses.setdefault(code, Sense(code, kind))
            # A group of the edition before, so that its codes count as valid.
            self.senses.setdefault(code[:4], Sense(code[:4], self.tree.lineage(kind)[-1]))
