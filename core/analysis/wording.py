"""Numbers, lists and areas as they stand in a sentence."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from shapely.geometry.base import BaseGeometry

from ..language import tr

# Gives the names of some rows of the areas.
Namer = Callable[[Sequence[BaseGeometry], Sequence[int]], Sequence[str]]


def numbered(areas: Sequence[BaseGeometry], rows: Sequence[int]) -> list[str]:
    """The `Namer` for areas of which nothing is known."""
    return [tr("area {:,}").format(row + 1) for row in rows]


def figure_text(value: float) -> str:
    """A whole number in full, and any other with three digits or more."""
    whole = abs(value) >= 100 or abs(value - round(value)) < 1e-9
    return f"{round(value):,}" if whole and abs(value) < 1e15 else f"{value:.3g}"


def listed(words: Sequence[str]) -> str:
    """Such as "bars, cafés and hotels"."""
    if len(words) < 2:
        return "".join(words)
    return tr("{} and {}").format(", ".join(words[:-1]), words[-1])
