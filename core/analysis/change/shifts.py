"""What an area gained and lost, in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...language import tr
from ..wording import figure_text
from .chance import Gaps
from .dates import Ints

# So many gains, and so many losses, are kept for each area.
NAMED = 5
# A category is not named if its surprise is under this share of the area's largest.
_BESIDE_FIRST = 0.05
# With this surprise, growth that lags behind the layer's is a loss, and the other way round.
_CLEAR = 3.0


class Shift(NamedTuple):
    """A `subject` at both dates. `expected` is what the whole layer's trend makes of `before`."""

    subject: str
    before: float
    after: float
    expected: float
    unit: str = ""

    def __str__(self) -> str:
        before, after = (figure_text(each) + self.unit for each in (self.before, self.after))
        text = f"{self.subject} {before} → {after}"
        if abs(self.expected - self.before) <= max(0.1 * abs(self.before), 1e-9):
            return text
        expected = round(self.expected) if abs(self.expected) > 2 else round(self.expected, 1)
        return tr("{} ({} expected)").format(text, figure_text(expected))


def shifts_of(
    gaps: Gaps, dispersion: float, names: Sequence[str], count: int, side: int
) -> list[list[Shift]]:
    """Each area's gains if `side` is 1, or its losses if -1, the most surprising first."""
    tally, strength = gaps.tally, gaps.surprise(dispersion)
    direction = np.where(strength >= _CLEAR, gaps.gap, (tally.after - tally.before).round(9))
    strength = strength * (direction * gaps.gap > 0)
    first = gaps.most(strength, count)[tally.area]
    worth = (strength >= _BESIDE_FIRST * first) | (first < _CLEAR)
    rows: Ints = np.flatnonzero((side * direction > 0) & worth)
    rows = rows[np.lexsort((-np.abs(direction[rows]), -strength[rows].round(9)))]
    expected = tally.before * gaps.later / (1 - gaps.later)
    columns = tally.area, tally.subject, tally.before, tally.after, expected
    found: list[list[Shift]] = [[] for _ in range(count)]
    for area, subject, *amounts in zip(*(each[rows].tolist() for each in columns)):
        if len(found[area]) < NAMED:
            found[area].append(Shift(names[subject], *amounts))
    return found
