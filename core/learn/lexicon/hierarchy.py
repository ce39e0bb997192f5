"""Reading the lists beside this file: the tree of kinds, and the names given for each."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from ...attributes.lexicon.kinds import NO_KIND, KindTree

FAMILIES = (
    *("dining", "fast food", "cafes", "nightlife", "groceries", "food shops", "clothing"),
    *("home goods", "electronics", "specialist shops", "general shops", "personal care"),
    *("services", "finance", "offices", "industry", "vehicles", "transport", "lodging", "housing"),
    *("schools", "higher education", "health", "government", "community", "worship", "culture"),
    *("sights", "entertainment", "sports", "parks", "street furniture"),
)
_LINE = re.compile(r"( *)([^*\[:]+?)(\*?)(?: \[(.+)\])?(?::([^;]*);?(.*))?")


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


def _lines(name: str) -> list[str]:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def _entries(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry.strip()]
