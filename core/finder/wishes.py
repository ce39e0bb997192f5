"""A wish such as "more bars" or "near a university", from a row of cells or from a line of text."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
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
MAX_WISHES, MAX_AMOUNT = 20, 1e12

_OTHER_WORDS = {
    "less": FEWER,
    "no": NONE,
    "without": NONE,
    "atleast": AT_LEAST,
    "atmost": AT_MOST,
    "min": AT_LEAST,
    "max": AT_MOST,
}
_METRES_IN = {
    "m|met(?:re|er)s?": 1.0,
    "km|kilomet(?:re|er)s?": 1000.0,
    "mi|miles?": 1609.344,
    "ft|feet": 0.3048,
}
_NUMBER = r"-?\.?\d(?:[\d,.']*\d)?(?: \d{3})*k?"
_LENGTH = rf"{_NUMBER} ?(?:{'|'.join(_METRES_IN)})"
_ARTICLE = r"(?:(?:an?|the) )?"
_LINES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<kind>at least|at most) (?P<amount>{_NUMBER}) (?P<subject>.+)",
        rf"(?P<subject>.+) (?P<kind>at least|at most) (?P<amount>{_NUMBER})",
        rf"(?P<kind>)within (?P<amount>{_LENGTH}) of {_ARTICLE}(?P<subject>.+)",
        rf"(?P<kind>near) (?:to )?{_ARTICLE}(?P<subject>.+?)"
        rf"(?:,? (?:within )?(?P<amount>{_LENGTH}))?",
        r"(?P<kind>more|fewer|less|no|none|without|at least|at most) (?P<subject>.+)",
    )
]
_FIRST_WORDS = rf"(?:more|fewer|less|no|without|at (?:least|most) \S+|near|within {_LENGTH} of) "
_START = re.compile(_FIRST_WORDS + _ARTICLE, re.IGNORECASE)
# A label may hold a comma or an "and", so only the first words of a wish start another.
_JOINT = re.compile(
    rf"(?:[,;] ?(?:and |but )?| (?:and|but|with) )(?={_FIRST_WORDS})"
    rf"| (?=near |without |within {_LENGTH} of )",
    re.IGNORECASE,
)
_COMPARISON = re.compile(r"\b(more|fewer|less) than ", re.IGNORECASE)
# A thousand and more in one country, and a fraction in another.
_UNCLEAR = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class Wish:
    """`subject` is a category, a family of them, or a further layer or one of its classes.

    `more` and `fewer` move what is looked for, and the other kinds are rules. `amount` is the count
    of `at least` and `at most`, or the distance in metres of `near`.
    """

    subject: str
    kind: str = MORE
    amount: float = math.nan

    def __post_init__(self) -> None:
        kind, subject = _kind(self.kind), " ".join(label_text(self.subject).split())
        if not kind:
            raise InputError(
                tr(
                    "“{}” is not a kind of wish. Write more, fewer, none, at least, at most or "
                    "near after each category in WISHES, as in bar,more,,hotel,at most,3."
                ).format(label_text(self.kind))
            )
        if not subject:
            raise InputError(tr("A wish in WISHES names no category. Say what it is about."))
        amount = _amount(self.amount, kind == NEAR)
        if kind in (AT_LEAST, AT_MOST) and not abs(amount) <= MAX_AMOUNT:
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
            cells: list[Any] = [*given, None, None]
            return cls(cells[0], label_text(cells[1]) or MORE, cells[2])
        text = " ".join(given.split())
        if _COMPARISON.search(text):
            problem = tr("In “{}”, write “at least” or “at most” before the number.")
            raise InputError(problem.format(text))
        for line in _LINES:
            if found := line.fullmatch(text):
                amount: Any = found.groupdict().get("amount")
                return cls(found["subject"], found["kind"] or NEAR, amount)
        return cls(text)

    @property
    def row(self) -> tuple[str, str, str]:
        """The cells of a row of `WISHES`."""
        counted = self.kind in (AT_LEAST, AT_MOST, NEAR)
        return self.subject, self.kind, _figure(self.amount, "") if counted else ""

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
            NEAR: tr("near {subject}")
            if self.amount == DEFAULT_NEAR
            else tr("within {amount} m of {subject}"),
        }
        subject = self.subject.replace("_", " ")
        return texts[self.kind].format(subject=subject, amount=_figure(self.amount, ","))


def read_wishes(given: Any) -> tuple[Wish, ...]:
    """The distinct wishes in a text, or in a list of texts, of rows, or of the rows' cells.

    >>> [wish.text for wish in read_wishes("nightlife near a university, but no hotels")]
    ['more nightlife', 'near university', 'no hotels']
    """
    if isinstance(given, Mapping):
        given = [(subject, *_listed(rest)) for subject, rest in given.items()]
    rows = list(_rows(_listed(given)))
    wishes = tuple(dict.fromkeys(map(Wish.of, rows)))
    if len(wishes) > MAX_WISHES:
        text = tr("WISHES has {} rows, and the limit is {}. Keep those that matter most.")
        raise LimitError(text.format(len(wishes), MAX_WISHES))
    return wishes


def split_subject(text: str) -> tuple[str, str]:
    """A line that is being typed: all before the subject of its last wish, and that subject."""
    joint = max((each.end() for each in _JOINT.finditer(text)), default=0)
    start = _START.match(text, joint)
    at = start.end() if start else joint
    return text[:at], text[at:]


def _is_row(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)


def _listed(given: Any) -> list[Any]:
    return list(given) if _is_row(given) else [given]


def _rows(items: list[Any]) -> Iterator[Any]:
    """What `Wish.of` reads. A dialog gives a table's cells in one list, and some may be blank."""
    every = [item for item in items if any(map(label_text, _listed(item)))]
    cells = every.copy()
    while cells:
        first, second, third, fourth = (*cells[:4], None, None, None)[:4]
        taken = 1
        if isinstance(first, Wish) or _is_row(first):
            yield first
        elif _kind(second):
            counted = _kind(second) in (AT_LEAST, AT_MOST) or not _kind(fourth)
            taken = 3 if counted and _is_number(third) else 2
            yield cells[:taken]
        elif _is_number(first) and len(cells) < len(every):  # as in 8,000
            text = tr(
                "WISHES has “{}” where a category should be. A comma separates its cells, so "
                "write numbers without one, as in residents,at least,8000."
            )
            raise InputError(text.format(label_text(first)))
        elif _is_word(first) and (_is_number(second) or (_is_word(second) and not _kind(third))):
            yield Wish.of([first, second])  # which refuses it, with a list of the kinds
        else:
            yield from _JOINT.split(" ".join(label_text(first).split()))
        del cells[:taken]


def _kind(cell: Any) -> str:
    """Blank if a cell names none."""
    word = re.sub("[-_]", " ", label_key(cell))
    return word if word in KINDS else _OTHER_WORDS.get(word, "")


def _is_number(cell: Any) -> bool:
    return bool(re.match(_NUMBER, label_key(cell)))


def _is_word(cell: Any) -> bool:
    """Whether a cell is a text, but not that of a whole wish."""
    return isinstance(cell, str) and not any(line.fullmatch(label_key(cell)) for line in _LINES)


def _amount(cell: Any, is_length: bool) -> float:
    """NaN for a blank. A length is in metres, unless it names its unit."""
    if isinstance(cell, (int, float)):
        return float(cell)
    text, factor = label_key(cell), 1.0
    for names, metres in _METRES_IN.items() if is_length else ():
        if found := re.fullmatch(rf"(.*\d) ?(?:{names})", text):
            text, factor = found[1], metres
    if not text:
        return math.nan
    if not re.fullmatch(rf"{_NUMBER}(e[+-]?\d+)?", text):
        problem = tr("A wish has “{}” for its number. Write a count, or a distance such as 500 m.")
        raise InputError(problem.format(label_text(cell)))
    if _UNCLEAR.fullmatch(text):
        problem = tr("In a wish, “{}” could mean two numbers. Write {} or {}0.")
        raise InputError(problem.format(text, text.replace(".", ""), text))
    if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):  # as `Wish.text` writes it
        text = text.replace(",", "")
    return float(read_numbers([text], "WISHES", as_stored=True)[0]) * factor


def _figure(amount: float, thousands: str) -> str:
    """A number that `_amount` reads back."""
    text = f"{amount:{thousands}.13g}"
    return f"{text}0" if _UNCLEAR.fullmatch(text) else text
