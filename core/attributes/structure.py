"""Lists and records inside one cell, in the forms in which common tools save them as text.

The notations of Python, NumPy, R, DuckDB, Spark and PostgreSQL are near to JSON, but no library
reads them all. Python's own parser refuses bare words, and joins NumPy's `['bar' 'cafe']` into one.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from html.parser import HTMLParser
from typing import Any

import numpy as np

from .roles import OSM_KEYS

_IN_QUOTES = r'"(?:[^"\\]|\\.)*"'
_TAG = re.compile(rf"\s*({_IN_QUOTES})\s*=>\s*({_IN_QUOTES}|NULL)\s*(?:,|$)", re.DOTALL)
_OGR_LIST = re.compile(r"\((\d+):(.*)\)", re.DOTALL)
_BRACKETED = re.compile(r"[\[{]|\(['\"]|(c|list|array|set|character)\(")
_TABLE = re.compile(r"<t[dh][\s>]", re.IGNORECASE)
# Texts that may hold structure at all. Most do not, and cost no more than this test.
_SUSPECT = re.compile(r"\s*[\[{(\"]|\s*[a-z]+\(|[^<]*<[\w!?]")

_CLOSING = {"[": "]", "{": "}", "(": ")"}
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.|'')*'"""
_SPACE = re.compile(r"\s*")
_OPENING = re.compile(r"[\[{]|\((?=['\"])|(?:c|list|array|set|character|np\.\w+)\(")
_STRING = re.compile(rf"u?({_QUOTED})(?=\s|[,\]}})]|$)", re.DOTALL)
_KEY = re.compile(rf"(?:({_QUOTED})\s*(?::|=>?)|([\w.:-]+)\s*=(?!>))\s*")
# A bare word may hold spaces and parentheses of its own: Bar (hotel).
_BARE = re.compile(r"(?:[^,\[\]{}()]|\([^()]*\))*")
# NumPy puts only spaces between the items of an array, and these have no quotes.
_NUMBER = r"None|nan|[+-]?\d+\.?\d*(?:e[+-]?\d+)?"
_UNQUOTED_ITEM = re.compile(rf"({_NUMBER})(?=\s+(?:['\"]|(?:{_NUMBER})[\s\]]))")
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_LETTERS = {"n": "\n", "t": "\t", "r": "\r"}


class Record(tuple):
    """A cell with named `members`. It hashes, compares and prints as its `key=value` texts."""

    members: dict[str, Any]

    @classmethod
    def of(cls, members: Mapping[Any, Any]) -> Record:
        """From members whose values are hashable already."""
        named = {str(key): members[key] for key in sorted(members, key=str)}
        record = cls(f"{key}={value}" for key, value in named.items() if value is not None)
        record.members = named
        return record


def frozen(cell: Any) -> Any:
    """A cell that can be hashed: a tuple for a list or an array, and a `Record` for a mapping."""
    if isinstance(cell, Mapping):
        return Record.of({key: frozen(value) for key, value in cell.items()})
    if isinstance(cell, np.ndarray):
        return frozen(cell.tolist())
    if isinstance(cell, (list, tuple, set, frozenset)) and not isinstance(cell, Record):
        return tuple(map(frozen, cell))
    return cell


def unpacked(cell: Any) -> Any:
    """A list or a dict for a cell that holds one, also as text. Any other cell is returned.

    >>> unpacked("['bar' 'cafe']"), unpacked('"shop"=>"tea"'), unpacked("(vacant)")
    (['bar', 'cafe'], {'shop': 'tea'}, '(vacant)')
    """
    if isinstance(cell, str):
        if not _SUSPECT.match(cell):
            return cell
        try:
            found = _from_text(cell.strip())
        except (ValueError, RecursionError):
            return cell
        return cell if isinstance(found, str) else _pairs_as_members(found)
    if isinstance(cell, Record):
        return {key: unpacked(value) for key, value in cell.members.items()}
    if isinstance(cell, tuple):
        return _pairs_as_members([unpacked(item) for item in cell])
    return cell


def before_the_cut(text: str) -> Any:
    """The whole items of a list or a record whose end is cut off, or else the text itself.

    >>> before_the_cut('{"primary": "bar", "alternate": ["pub", "inn, ta')
    {'primary': 'bar', 'alternate': ['pub']}
    """
    # The last few commas may lie inside the item that was cut.
    for end in [found.start() for found in re.finditer(",", text)][:-9:-1]:
        closing, outside = "", re.sub(_QUOTED, "", text[:end])
        if re.search(r"""[\[{(,:]\s*["']""", outside):
            continue
        for mark in re.findall(r"[][{}()]", outside):
            closing = _CLOSING[mark] + closing if mark in _CLOSING else closing[1:]
        found = unpacked(text[:end] + closing)
        if closing and not isinstance(found, str):
            return found
    return text


def members_of(value: Any, path: str = "") -> dict[str, list[Any]]:
    """The plain values in an unpacked cell by member, such as `categories.primary`.

    Those that belong to no member, as a list's items, are under "".
    """
    if isinstance(value, dict):
        parts = [(f"{path}.{key}" if path else key, item) for key, item in value.items()]
    else:
        parts = [(path, item) for item in (value if isinstance(value, list) else [value])]
    found: dict[str, list[Any]] = {}
    for name, item in parts:
        if isinstance(item, (dict, list)):
            for inner, values in members_of(item, name).items():
                found.setdefault(inner, []).extend(values)
        else:
            found.setdefault(name, []).append(item)
    return found


def _from_text(text: str) -> Any:
    if text.startswith('"') and "=>" in text:
        return _tags(text)
    if listed := _OGR_LIST.fullmatch(text):
        return _rejoined(listed[2].split(",")) if listed[2] else []
    if _BRACKETED.match(text):
        try:
            return json.loads(text)
        except ValueError:
            found = read_brackets(text)
            return _rejoined(found) if isinstance(found, list) else found
    return _TableReader.members(text) or text if _TABLE.search(text) else text


def _tags(text: str) -> dict[str, str | None]:
    """PostgreSQL's hstore, in which GDAL gives OpenStreetMap's `other_tags`.

    A shapefile cuts the text after 254 letters, so a broken last tag is left out.
    """
    tags, position = {}, 0
    while tag := _TAG.match(text, position):
        tags[unquoted(tag[1])] = None if tag[2] == "NULL" else unquoted(tag[2])
        position = tag.end()
    if not tags:
        raise ValueError("not an hstore")
    return tags


def _rejoined(items: list[Any]) -> list[Any]:
    """Without quotes, “Dining > Cafe, Coffee, and Tea House” falls apart at its own commas."""
    whole: list[Any] = []
    for item in items:
        start = len(whole)
        if isinstance(item, str) and item.lstrip().startswith(("and ", "or ", "& ")):
            paths = [at for at, text in enumerate(whole) if " > " in str(text)]
            start = paths[-1] if paths else max(start - 1, 0)
            item = ", ".join(str(part).strip() for part in (*whole[start:], item))
        whole[start:] = [item]
    return whole


def _pairs_as_members(value: Any) -> Any:
    """Arrow gives a map, such as the tags of OpenStreetMap, as a list of keys with values."""
    if not isinstance(value, list) or not value:
        return value
    if all(isinstance(item, dict) and item.keys() == {"key", "value"} for item in value):
        return {str(item["key"]): item["value"] for item in value}
    if all(isinstance(item, list) and len(item) == 2 for item in value):
        keys = [item[0] for item in value]
        if all(isinstance(key, str) for key in keys) and set(keys) & {*OSM_KEYS, "name"}:
            return dict(value)
    return value


class _TableReader(HTMLParser):
    """The rows of a name and a value in an HTML table, as in the description of a KML file."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[list[str]] = [[]]
        self._inside = False

    @classmethod
    def members(cls, text: str) -> dict[str, str]:
        reader = cls()
        reader.feed(text)
        rows = [[cell.strip() for cell in row] for row in reader._rows if row]
        if len(rows) == 2 and len(rows[0]) == len(rows[1]) > 2:  # the names stand above
            return dict(zip(*rows))
        return {row[0].rstrip(":"): row[1] for row in rows if len(row) == 2 and row[0]}

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "tr":
            self._rows.append([])
            self._inside = False
        elif tag in ("td", "th"):
            self._rows[-1].append("")
            self._inside = True

    def handle_endtag(self, tag: str) -> None:
        self._inside &= tag not in ("td", "th")

    def handle_data(self, data: str) -> None:
        if self._inside:
            self._rows[-1][-1] += data


def read_brackets(text: str) -> Any:
    """Lists and dicts of texts. Raises `ValueError` if the text is not one whole such value.

    >>> read_brackets('list(primary = "bar", alternate = c("pub", "inn"))')
    {'primary': 'bar', 'alternate': ['pub', 'inn']}
    """
    value, end = _value(text, 0)
    if end < len(text):
        raise ValueError("text follows the closing bracket")
    return value


def unquoted(text: str) -> str:
    """A text without its quotes and escapes."""
    inside = text[1:-1].replace("''", "'") if text[0] == "'" else text[1:-1]
    return _ESCAPE.sub(_unescaped, inside) if "\\" in inside else inside


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _LETTERS.get(code, code)


def _value(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and where it ends."""
    if opening := _OPENING.match(text, start):
        return _collection(text, opening[0], opening.end())
    if string := _STRING.match(text, start):
        return unquoted(string[1]), string.end()
    bare = _UNQUOTED_ITEM.match(text, start) or _BARE.match(text, start)
    return (bare[0].strip(), bare.end()) if bare else ("", start)


def _collection(text: str, opening: str, position: int) -> tuple[Any, int]:
    items: list[Any] = []
    members: dict[str, Any] = {}
    while not text.startswith(_CLOSING[opening[-1]], position := _after_space(text, position)):
        key = None if opening == "[" else _KEY.match(text, position)
        value, end = _value(text, key.end() if key else position)
        if key:
            members[unquoted(key[1]) if key[1] else key[2]] = value
        else:
            items.append(value)
        end = _after_space(text, end)
        end += text.startswith(",", end)
        if end == position:
            raise ValueError("a bracket is not closed")
        position = end
    if opening.startswith(("array", "np.")) and items:
        return items[0], position + 1  # without its dtype
    if members and items:
        raise ValueError("only some items have names")
    return ([] if opening == "character(" else members or items), position + 1


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
