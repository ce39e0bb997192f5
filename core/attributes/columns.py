"""One column's cells as labels: through lists, members, separators, codes and words for nothing."""

from __future__ import annotations

import heapq
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..errors import LimitError
from ..language import tr
from ..progress import SILENT, Progress
from .labels import cell_labels, label_key, label_text, means_nothing
from .roles import ANSWERS, OSM_KEYS, kind_members
from .structure import before_the_cut, frozen, members_of, unpacked

# Members are chosen from this many distinct cells.
_SAMPLE = 5_000
_CHECK_EVERY = 2_000
# R and pandas name classes of numbers so. Their first, [0, 10], is then not a list.
_INTERVAL = re.compile(r"\([-\d.e+Iinf]+, ?[-\d.e+Iinf]+\]|\[[-\d.e+Iinf]+, ?[-\d.e+Iinf]+\)")

_MARKS = ("|", ";", ",")


class FieldCells(list):  # of cells
    """A column with what else is known of it.

    The `legend` gives the name for each code's `label_key`. With `as_stored`, all numbers count.
    """

    def __init__(
        self, cells: Iterable[Any], legend: Mapping[str, str] | None = None, as_stored: bool = False
    ) -> None:
        super().__init__(cells)
        self.legend, self.as_stored = legend or {}, as_stored


def is_as_stored(cells: Iterable[Any]) -> bool:
    """Whether a column says that all its numbers count, also codes such as -9999."""
    return isinstance(cells, FieldCells) and cells.as_stored


@dataclass(frozen=True)
class LabelRules:
    """How cells are read. No `members` means those that hold kinds.

    With `raw`, a cell is a label just as it is stored, split only at the one `separator`.
    """

    separator: str = ""
    members: Sequence[str] = ()
    raw: bool = False


@dataclass(eq=False)
class LabelColumn:
    """The `labels` of each distinct cell, each row's index among those, and how they were read."""

    codes: NDArray[np.int64]
    labels: list[list[str]] = field(default_factory=list)
    # The `label_key` of each of those labels.
    keys: dict[str, str] = field(default_factory=dict)
    # The members that the cells have, the commonest first, and those that gave labels.
    offered: tuple[str, ...] = ()
    members: tuple[str, ...] = ()
    # Whether all members were read, because none seems to hold kinds.
    undecided: bool = False
    # A cell that begins like the column's other lists or records, but cannot be read as one.
    broken: str = ""
    # The rows of each word that means no value.
    missing: Counter[str] = field(default_factory=Counter)
    # The mark that seems to stand between labels, if no separator was given.
    mark: str = ""
    # Whether texts were read as lists, and codes as their names.
    lists: bool = False
    coded: bool = False

    def counts(self) -> Counter[str]:
        """The rows of each spelling."""
        spellings: Counter[str] = Counter()
        for texts, count in zip(self.labels, np.bincount(self.codes).tolist()):
            for text in texts:
                spellings[text] += count
        return spellings

    def first_labels(self) -> NDArray[np.int64]:
        """A number for each row's first label, or -1 for none."""
        numbers = {key: number for number, key in enumerate(sorted(set(self.keys.values())))}
        firsts = [numbers[self.keys[texts[0]]] if texts else -1 for texts in self.labels]
        return np.array(firsts, dtype=np.int64)[self.codes]

    def filled(self) -> NDArray[np.bool_]:
        """Whether each row has a label."""
        return np.array(list(map(bool, self.labels)), dtype=bool)[self.codes]


def factorise(cells: Sequence[Any]) -> tuple[list[Any], NDArray[np.int64]]:
    """The distinct cells, and each row's index among them, so that each is parsed only once."""
    try:
        index = dict.fromkeys(cells, 0)
    except TypeError:
        cells = list(map(frozen, cells))
        index = dict.fromkeys(cells, 0)
    index = {cell: number for number, cell in enumerate(index)}
    return list(index), np.fromiter(map(index.__getitem__, cells), np.int64, len(cells))


def read_labels(
    cells: Sequence[Any], rules: LabelRules, limit: float = np.inf, progress: Progress = SILENT
) -> LabelColumn:
    """Stops with a `LimitError` past `limit` labels, since millions of names would take minutes."""
    distinct, codes = factorise(cells.tolist() if hasattr(cells, "tolist") else cells)
    column, counts = LabelColumn(codes), np.bincount(codes).tolist()
    legend = cells.legend if isinstance(cells, FieldCells) else {}
    reader = None if rules.raw else _CellReader(column, distinct, counts, rules, legend)
    keys: set[str] = set()
    for number, (cell, count) in enumerate(zip(distinct, counts)):
        if not number % _CHECK_EVERY:
            progress.check()
        labels = reader.labels(cell, count) if reader else cell_labels(cell, rules.separator)
        column.labels.append(labels)
        for text in labels:
            if text not in column.keys:
                keys.add(column.keys.setdefault(text, label_key(text)))
        if len(keys) > limit:
            raise LimitError(
                tr("A field holds more than {:,} labels, which is the limit.").format(limit)
            )
    return column


class _CellReader:
    """Decides from a whole column how to read its cells, and notes in `column` what it did."""

    def __init__(
        self,
        column: LabelColumn,
        cells: list[Any],
        counts: list[int],
        rules: LabelRules,
        legend: Mapping[str, str],
    ) -> None:
        self._column, self._legend = column, legend
        column.coded = bool(legend)
        texts = {cell for cell in cells if isinstance(cell, str)}
        self._unpack: Callable[[Any], Any] = unpacked
        if any(map(_INTERVAL.fullmatch, texts)):
            self._unpack = lambda cell: cell
        # By a checksum, so that the order of the rows changes nothing.
        rows = heapq.nsmallest(_SAMPLE, zip(cells, counts), key=_checksum)
        sample = [(cell, self._unpack(cell), count) for cell, count in rows]
        column.lists = any(isinstance(value, list) for cell, value, _ in sample if cell in texts)
        openings = {cell[0] for cell, value, _ in sample if cell in texts and value is not cell}
        self._openings = tuple(openings & set('[{("'))
        if not rules.separator and all(value is cell for cell, value, _ in sample):
            column.mark = likely_separator(texts)
        # Only the bar is sure enough: semicolons and commas also stand inside one label.
        self._split = splitter(rules.separator or ("|" if column.mark == "|" else ""), texts)
        self._wanted = self._choose([(value, count) for _, value, count in sample], rules.members)
        self._taken: dict[str, bool] = {"": True}

    def labels(self, cell: Any, rows: int) -> list[str]:
        if self._legend and label_key(cell) in self._legend:
            return list(filter(None, [self._legend[label_key(cell)]]))
        found, value = [], self._unpack(cell)
        if isinstance(value, str) and value.startswith(self._openings):
            self._column.broken, value = value, before_the_cut(value)
        for member, values in members_of(value).items():
            if member not in self._taken:
                self._taken[member] = not self._wanted or _among(member, self._wanted)
                self._column.members += (member,) * self._taken[member]
            for text in self._texts(member, values) if self._taken[member] else ():
                if self._legend and label_key(text) in self._legend:
                    found.append(self._legend[label_key(text)])
                elif means_nothing(text):
                    self._column.missing[text] += rows
                else:
                    found.append(text)
        return list(filter(None, found))

    def _texts(self, member: str, values: list[Any]) -> Iterable[str]:
        for value in values:
            if isinstance(value, str) and member in OSM_KEYS:
                parts = [part for tag in value.split(";") for part in self._split(tag)]
            else:
                # The parts of N/A would be labels.
                whole = not isinstance(value, str) or means_nothing(value.strip())
                parts = [value] if whole else self._split(value)
            for text in filter(None, map(label_text, parts)):
                # In shop=yes, the member's name is all that says what the point is.
                if not member or text.lower() not in ANSWERS:
                    yield text
                elif ANSWERS[text.lower()]:
                    yield member.rpartition(".")[2]

    def _choose(self, sample: list[tuple[Any, int]], asked: Sequence[str]) -> set[str]:
        """The members to read, in lower case. None at all means every one."""
        labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
        filled: Counter[str] = Counter()
        for value, count in sample:
            for member, values in members_of(value).items():
                if member:
                    texts = [text for text in map(label_text, values) if not means_nothing(text)]
                    labels[member].update(dict.fromkeys(filter(None, texts), count))
                    filled[member] += count * any(texts)
        self._column.offered = tuple(sorted(filled, key=lambda name: (-filled[name], name)))
        total = sum(count for _, count in sample)
        shares = {member: rows / total for member, rows in filled.items()}
        wanted = {member.casefold() for member in asked or kind_members(labels, shares)}
        self._column.undecided = bool(filled) and not wanted
        return wanted


def _among(member: str, wanted: set[str]) -> bool:
    """`categories.primary` is chosen by its whole name, by `categories`, or by `primary`."""
    name = member.casefold()
    return any(f".{each}." in f".{name}." for each in wanted)


def _checksum(row: tuple[Any, int]) -> int:
    return zlib.crc32(str(row[0]).encode(errors="replace"))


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
