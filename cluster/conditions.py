"""The row filter `--where`: comparisons of a column with values, joined by `and`."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import NDArray
from ..core.attributes.labels import label_key
from ..core.attributes.numbers import read_numbers
from ..core.errors import InputError

_VALUE = r"""'(?:[^']|'')*'|"[^"]*"|[^\s,()'"<>=!]+"""
_CONDITION = re.compile(
    rf"""\s*(?P<name>"[^"]+"|[^\s<>=!"]+)\s*(?:
        (?P<test>[<>!=]=|<>|[<>=])\s*(?P<value>{_VALUE})
        | \s(?P<listed>(?:not\s+)?in)\s*\((?P<values>(?:\s*(?:{_VALUE})\s*,?)+)\)
        | \sis\s+(?P<filled>not\s+)?null
    )(?:\s*$|\s+and\s+(?=\S))""",
    re.IGNORECASE | re.VERBOSE,
)
_ORDERS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


class Condition(NamedTuple):
    """The column or member `name` is one of `values` or, with an `order`, compares so with one."""

    name: str
    values: tuple[str, ...]
    order: str = ""
    negated: bool = False

    @classmethod
    def parsed(cls, text: str) -> list[Condition]:
        """The conditions in a text.

        >>> Condition.parsed("confidence >= 0.7")
        [Condition(name='confidence', values=('0.7',), order='>=', negated=False)]
        """
        found, at = [], 0
        while at < len(text):
            part = _CONDITION.match(text, at)
            if not part:
                raise InputError(
                    f"Cannot understand --where “{text}”. Write, for example, “confidence >= 0.7 "
                    "and country in (DE, AT)”. Put a value that has spaces in single quotes."
                )
            test, at = part["test"] or "", part.end()
            values = re.findall(_VALUE, part["value"] or part["values"] or "''")
            values = [v[1:-1].replace("''", "'") if v[0] in "'\"" else v for v in values]
            negated = test in ("!=", "<>") or part["filled"] or len(part["listed"] or "") > 2
            order = test if test in _ORDERS else ""
            found.append(cls(part["name"].strip('"'), tuple(values), order, bool(negated)))
        return found

    def holds(self, column: pa.Array, members: list[str]) -> NDArray[np.bool_]:
        """For each row. A list keeps the condition if any item does, and `negated` if none does."""
        count, members = len(column), list(members)
        rows = np.arange(count)
        while members or is_list(column.type):
            if is_list(column.type):
                lengths = pc.list_value_length(column).fill_null(0)
                rows, column = np.repeat(rows, lengths), pc.list_flatten(column)
            else:
                column = pc.struct_field(column, members.pop(0))
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        held = np.zeros(count, bool)
        held[rows[self._tested(column)]] = True
        if "" in self.values:  # An empty list has no value.
            held |= np.bincount(rows, minlength=count) == 0
        return held != self.negated

    def _tested(self, column: pa.Array) -> NDArray[np.bool_]:
        encoded = column.dictionary_encode(null_encoding="encode")
        cells, rows = encoded.dictionary.to_pylist(), np.asarray(encoded.indices.fill_null(0))
        if not self.order:
            wanted = set(map(label_key, self.values))
            return np.array([label_key(cell) in wanted for cell in cells or [None]], bool)[rows]
        compare, (value,) = _ORDERS[self.order], self.values
        if re.fullmatch(r"\d{4}-\d\d(-.*)?", value):  # Dates in this form compare as text.
            texts = np.array([str(cell or "")[: len(value)] for cell in cells or [None]])
            return np.asarray(compare(texts, value) & (texts != ""))[rows]
        limit = read_numbers([value], f"--where {self.name}", as_stored=True)[0]
        # A number stored with 32 bits is a little off, and would miss its own limit.
        limit = float(np.float32(limit)) if column.type == pa.float32() else limit
        numbers = read_numbers(cells or [None], self.name, as_stored=True)
        return np.asarray(compare(numbers, limit))[rows]


def is_list(kind: pa.DataType) -> bool:
    """Whether a type is one of Arrow's lists."""
    return isinstance(kind, (pa.ListType, pa.LargeListType, pa.FixedSizeListType))
