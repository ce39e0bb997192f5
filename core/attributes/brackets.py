"""Lists and records as Python, NumPy, pandas, R, DuckDB, Spark and PostgreSQL print them.

These notations are near to JSON, but no library reads them all. Python's own parser refuses bare
words, and silently joins the items of NumPy's `['bar' 'cafe']` into one.
"""

from __future__ import annotations

import re
from typing import Any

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
