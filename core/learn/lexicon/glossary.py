"""The names that the lexicon knows, from the lists beside this file and the published ones."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...attributes.labels import label_key
from ...attributes.lexicon import NO_KIND, KindTree, Lexicon
from ...attributes.lexicon.spelling import plain_words
from ...dataset import read_columns

FAMILIES = (
    *("dining", "fast food", "cafes", "nightlife", "groceries", "food shops", "clothing"),
    *("home goods", "electronics", "specialist shops", "general shops", "personal care"),
    *("services", "finance", "offices", "industry", "vehicles", "transport", "lodging", "housing"),
    *("schools", "higher education", "health", "government", "community", "worship", "culture"),
    *("sights", "entertainment", "sports", "parks", "street furniture"),
)
_LINE = re.compile(r"( *)([^*\[:]+?)(\*?)(?: \[(.+)\])?(?::([^;]*);?(.*))?")
# Their names, such as "Bread" and "Box", mean something else when they stand alone.
_ELLIPTIC = ("amenity/vending_machine/", "leisure/fitness_station/", "amenity/recycling/")


@dataclass(frozen=True)
class Listing:
    """A name, preset or code that is listed for a kind."""

    entry: str
    kind: int
    is_synonym: bool


def read_hierarchy() -> tuple[KindTree, list[Listing]]:
    names: list[str] = []
    parents: list[int] = []
    broad: list[bool] = []
    family_of: list[int] = []
    listings = []
    above: list[int] = []
    for kind, line in enumerate(_lines("kinds.txt")):
        match = _LINE.fullmatch(line)
        if not match:
            raise ValueError(f"kinds.txt has a line that cannot be read: {line}")
        indent, name, star, family, synonyms, narrower = match.groups("")
        above = above[: len(indent) // 2]
        names.append(name)
        parents.append(above[-1] if above else NO_KIND)
        broad.append(bool(star))
        family_of.append(FAMILIES.index(family) if family else family_of[above[-1]])
        above.append(kind)
        listings += [Listing(entry, kind, True) for entry in [name, *_entries(synonyms)]]
        listings += [Listing(entry, kind, False) for entry in _entries(narrower)]
    tree = KindTree(tuple(names), tuple(parents), tuple(broad), FAMILIES, tuple(family_of))
    return tree, listings


def read_everyday_names() -> list[tuple[str, str]]:
    """Names in other languages than English, each with the name of its kind."""
    lines = [line.partition(":") for line in _lines("everyday.txt")]
    return [(entry, kind) for kind, _, entries in lines for entry in _entries(entries)]


def read_not_places() -> list[str]:
    return [entry for line in _lines("not_places.txt") for entry in _entries(line)]


def read_synonyms() -> list[list[str]]:
    return [_entries(line) for line in _lines("synonyms.txt")]


def _lines(name: str) -> list[str]:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def _entries(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry.strip()]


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


def strict_synonyms(data: Path, lexicon: Lexicon) -> list[list[str]]:
    """The sets of `synonyms.txt`, and each preset's tag with its main name in each language.

    `lexicon` has no synonyms yet. A translation is left out if it also names another preset, or
    if some other language uses it more loosely: an oficina is an office in Spanish, and a garage
    in Portuguese.
    """
    columns = ["preset", "language", "name", "aliases", "terms"]
    rows = list(zip(*read_columns(data / "words" / "osm_presets.csv.gz", columns)))
    key = cache(lexicon.synonym_key)
    english = {preset: name for preset, language, name, *_ in rows if language == "en"}
    kinds = {preset: lexicon.known_kind(name) for preset, name in english.items()}
    # For each name, the languages in which it is each preset's main name, and all that use it.
    main: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    users: dict[str, set[str]] = defaultdict(set)
    for preset, locale, name, aliases, terms in rows:
        kind, language = kinds.get(preset, NO_KIND), locale.partition("-")[0]
        if kind == NO_KIND or preset.startswith(_ELLIPTIC):
            continue
        tag = preset.partition("/")[2] if locale == "en" and preset.count("/") == 1 else ""
        for text in (name, tag):
            if lexicon.known_kind(text) == kind:
                main[key(text)][preset].add(language)
        for text in (name, *aliases.split("|"), *terms.split("|")):
            users[key(text)].add(language)

    sets = [list(dict.fromkeys(map(key, line))) for line in read_synonyms()]
    listed = {name: names for names in sets for name in names}
    free = dict(listed)
    homes: dict[str, list[str]] = {}
    for preset, name in sorted(english.items()):
        own = [each for each in (key(preset.partition("/")[2]), key(name)) if preset in main[each]]
        # A line takes one preset's translations. Those of two would be two words of one language.
        homes[preset] = next((free[each] for each in own if each in free), [])
        for each in homes[preset]:
            del free[each]
    for name, presets in sorted(main.items()):
        if len(presets) == 1 and name not in listed:
            ((preset, languages),) = presets.items()
            if "en" in languages or users[name] <= languages:
                homes[preset].append(name)
    found = {tuple(sorted(names)) for names in (*sets, *homes.values()) if len(names) > 1}
    return sorted(map(list, found))
