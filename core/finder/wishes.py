"""A wish such as "more bars" or "near a university", from a row of cells or from a line of text."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..attributes.labels import label_key, label_text
from ..attributes.numbers import read_numbers
from ..errors import InputError, LimitError
from ..language import tr

MORE, FEWER, NONE, AT_LEAST, AT_MOST, NEAR = KINDS = (
    *("more", "fewer", "none", "at least", "at most", "near"),
)
# In metres.
DEFAULT_NEAR, MAX_NEAR = 500.0, 20_000.0
MAX_WISHES = 20

_OTHER_WORDS = {"less": FEWER, "no": NONE, "without": NONE, "min": AT_LEAST, "max": AT_MOST}
_NUMBER = r"-?\d[\d,.]*"
_LENGTH = rf"{_NUMBER} ?k?m"
_ARTICLE = r"(?:(?:an?|the) )?"
_LINES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<kind>at least|at most) (?P<amount>{_NUMBER}) (?P<subject>.+)",
        rf"(?P<subject>.+) (?P<kind>at least|at most) (?P<amount>{_NUMBER})",
        rf"(?P<kind>)within (?P<amount>{_LENGTH}) of {_ARTICLE}(?P<subject>.+)",
        rf"(?P<kind>near) {_ARTICLE}(?P<subject>.+?)(?:,? (?:within )?(?P<amount>{_LENGTH}))?",
        r"(?P<kind>more|fewer|less|no|none|without|at least|at most) (?P<subject>.+)",
    )
]
_START = re.compile(
    rf"(more|fewer|less|no|without|at (least|most) {_NUMBER}|near|within {_LENGTH} of) {_ARTICLE}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Wish:
    """`subject` is a category, a family of them, or a further layer or one of its classes.

    `more` and `fewer` move what is looked for, and the other kinds are rules. `amount` is the count
    of `at least` and `at most`, or the distance in metres of `near`.
    """

    subject: str
    kind: str = MORE
    amount: float = 0

    def __post_init__(self) -> None:
        word = label_key(self.kind).replace("_", " ")
        kind, subject = _OTHER_WORDS.get(word, word), label_text(self.subject)
        if kind not in KINDS:
            raise InputError(
                tr(
                    "“{}” is not a kind of wish. Write more, fewer, none, at least, at most or "
                    "near after each category in WISHES, as in bar,more,,hotel,at most,3."
                ).format(self.kind)
            )
        if not subject:
            raise InputError(tr("A wish in WISHES names no category. Say what it is about."))
        amount = _amount(self.amount, kind == NEAR)
        if kind in (AT_LEAST, AT_MOST) and not math.isfinite(amount):
            text = tr("The wish “{} {}” needs a number, as in “at least 5 bars”.")
            raise InputError(text.format(kind, subject))
        if kind == NEAR:
            amount = DEFAULT_NEAR if math.isnan(amount) else amount
            if not 0 <= amount <= MAX_NEAR:
                text = tr("The distance from “{}” must be from 0 to {:,.0f} metres, not {:,g}.")
                raise LimitError(text.format(subject, MAX_NEAR, amount))
        amount = amount if kind in (AT_LEAST, AT_MOST, NEAR) else 0.0
        vars(self).update(subject=subject, kind=kind, amount=amount)

    @classmethod
    def of(cls, given: Any) -> Wish:
        """From a wish, a row of two or three cells, or a text. A bare word asks for more of it.

        >>> Wish.of("at least 8,000 residents"), Wish.of("near a railway").amount
        (Wish(subject='residents', kind='at least', amount=8000.0), 500.0)
        """
        if isinstance(given, cls):
            return given
        if not isinstance(given, str):
            subject, kind, amount = (*given, None, None)[:3]
            return cls(subject, kind, amount)
        text = " ".join(given.split())
        for line in _LINES:
            if found := line.fullmatch(text):
                amount = found.groupdict().get("amount")
                return cls(found["subject"], found["kind"] or NEAR, amount)
        return cls(text)

    @property
    def row(self) -> tuple[str, str, str]:
        """The cells of a row of `WISHES`."""
        counted = self.kind in (AT_LEAST, AT_MOST, NEAR)
        return self.subject, self.kind, f"{self.amount:.10g}" if counted else ""

    @property
    def is_rule(self) -> bool:
        return self.kind not in (MORE, FEWER)

    @property
    def text(self) -> str:
        """The wish as a user would say it."""
        texts = {
            MORE: tr("more {subject}"),
            FEWER: tr("fewer {subject}"),
            NONE: tr("no {subject}"),
            AT_LEAST: tr("at least {amount} {subject}"),
            AT_MOST: tr("at most {amount} {subject}"),
            NEAR: tr("within {amount} m of {subject}"),
        }
        subject = self.subject.replace("_", " ")
        return texts[self.kind].format(subject=subject, amount=f"{self.amount:,.10g}")


def read_wishes(given: Iterable[Any] | str) -> tuple[Wish, ...]:
    """The distinct wishes among some that `Wish.of` can read."""
    wishes = tuple(dict.fromkeys(map(Wish.of, [given] if isinstance(given, str) else given)))
    if len(wishes) > MAX_WISHES:
        text = tr("WISHES has {} rows, and the limit is {}. Keep those that matter most.")
        raise LimitError(text.format(len(wishes), MAX_WISHES))
    return wishes


def split_subject(text: str) -> tuple[str, str]:
    """The words with which a typed wish starts, and the rest, which is its subject so far."""
    start = _START.match(text)
    return (text[: start.end()], text[start.end() :]) if start else ("", text)


def wish_rows(cells: Sequence[Any]) -> list[Sequence[Any]]:
    """The rows of a table, flat as a dialog gives them or nested as a script may.

    A row starts with the cell before each kind, so an empty third cell may be left out.
    """
    flat = [cell for row in cells for cell in (row if isinstance(row, (tuple, list)) else [row])]
    flat = [cell for cell in flat if label_text(cell)]
    words = [label_key(cell).replace("_", " ") for cell in flat]
    rows, at = [], 0
    while at < len(flat):
        ends = at + 2 >= len(flat) or (
            at + 3 < len(flat) and _OTHER_WORDS.get(words[at + 3], words[at + 3]) in KINDS
        )
        rows.append(flat[at : at + 3 - ends])
        at += 3 - ends
    return rows


def _amount(cell: Any, is_length: bool) -> float:
    """NaN for a blank. A length may end in m or km."""
    if isinstance(cell, (int, float)):
        return float(cell)
    text, factor = label_key(cell), 1
    if is_length and text.endswith("m"):
        text, factor = text.rstrip("km "), 1000 if text.endswith("km") else 1
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):  # as `Wish.text` writes it
        text = text.replace(",", "")
    return float(read_numbers([text or None], "WISHES", as_stored=True)[0]) * factor
