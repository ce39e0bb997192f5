"""Cells read as numbers, also where a spreadsheet or a CSV file left them as text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..errors import InputError
from ..language import tr
from .columns import factorise
from .labels import means_nothing

# In a field of numbers, these are no value in any letter case.
_MISSING = {"", "na", "none", "."}
_NUMBER = {
    ".": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?(e[+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[+-]?\d+)?"),
}
_WORDS = {"true": "1", "false": "0"}
_REMEDY = "Correct it, or make a numeric field with the field calculator."


def read_numbers(cells: Sequence[Any], name: str) -> NDArray[np.float64]:
    """A column as numbers, with NaN for NULL, blanks and words such as "n/a".

    Text may hold a decimal point or comma, thousands separators, and a currency or per cent sign.
    The whole column decides which mark is the decimal one; `name` is for the error if it cannot.
    """
    if all(issubclass(kind, (int, float, np.number, type(None))) for kind in set(map(type, cells))):
        return np.array(cells, dtype=np.float64)
    distinct, codes = factorise(cells)
    values = np.full(len(distinct), np.nan)
    readings: dict[int, dict[str, float]] = {}
    for index, cell in enumerate(distinct):
        if isinstance(cell, (int, float)):
            values[index] = cell
        elif cell is not None and (text := _bare(str(cell))) not in _MISSING:
            if means_nothing(str(cell).strip()) or means_nothing(text):
                continue
            readings[index] = _readings(text)
            if not readings[index]:
                raise InputError(
                    tr("The field “{}” holds “{}”, not a number. {}").format(
                        name, cell, tr(_REMEDY)
                    )
                )
    mark = _decimal_mark({distinct[index]: found for index, found in readings.items()}, name)
    values[list(readings)] = [found[mark] for found in readings.values()]
    return values[codes]


def _bare(text: str) -> str:
    """The text without spaces and signs of units."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-")
    text = "".join(
        letter
        for letter in text
        if letter not in "%'’\t\r\n" and unicodedata.category(letter) not in ("Sc", "Zs", "Cf")
    )
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        return f"-{text[1:-1]}"
    return _WORDS.get(text, text)


def _readings(text: str) -> dict[str, float]:
    """The text's value under each decimal mark with which it is a number."""
    if text.lstrip("+-") in ("nan", "inf", "infinity") and text[1] not in "+-":
        return dict.fromkeys(".,", float(text))
    if not re.match(r"[+-]?[.,]?\d", text):
        return {}
    return {
        mark: float(text.replace(other, "").replace(mark, "."))
        for mark, other in (".,", ",.")
        if _NUMBER[mark].fullmatch(text)
    }


def _decimal_mark(readings: dict[str, dict[str, float]], name: str) -> str:
    proofs = {next(iter(found)): text for text, found in readings.items() if len(found) == 1}
    if len(proofs) == 2:
        raise InputError(
            tr("The field “{}” mixes decimal points (“{}”) and decimal commas (“{}”). {}").format(
                name, proofs["."], proofs[","], tr(_REMEDY)
            )
        )
    if proofs:
        return next(iter(proofs))
    unclear = [text for text, found in readings.items() if abs(found["."] - found[","]) > 0]
    # A point and three digits in every cell is how programs print decimals.
    if unclear and not all("." in text for text in readings):
        raise InputError(
            tr(
                "The field “{}” holds “{}”, which may have three decimals or a thousands "
                "separator. {}"
            ).format(name, unclear[0], tr(_REMEDY))
        )
    return "."
