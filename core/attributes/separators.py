"""The marks that stand between several labels in one text."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

_MARKS = ("|", ";", ",")


def splitter(separator: str, texts: Collection[str]) -> Callable[[str], list[str]]:
    """What splits a column's texts. `; |` and `;|` are two separators, unless a text holds that.

    >>> splitter("; |", [])("a;b|c"), splitter(", ", [])("a b, c,d")
    (['a', 'b', 'c'], ['a b', 'c,d'])
    """
    marks = separator.split()
    if len(marks) == 1 and len(set(marks[0])) == len(marks[0]) and set(marks[0]) <= {*_MARKS, "/"}:
        marks = list(marks[0])
    if len(marks) < 2 or any(separator in text for text in texts):
        marks = [separator]
    if not separator:
        return lambda text: [text]
    return re.compile("|".join(map(re.escape, sorted(marks, key=len, reverse=True)))).split


def likely_separator(texts: Collection[str]) -> str:
    """The mark at which distinct texts split into fewer distinct parts, or "".

    Lists do, since their items come again. Paths of levels and labels with a comma do not.
    """
    for mark in _MARKS:
        joined = [text for text in texts if mark in text]
        parts = {part.strip() for text in joined for part in text.split(mark)} - {""}
        if joined and sum(part not in texts for part in parts) < len(joined):
            return mark
    return ""
