"""A place and what it holds, alone or as the mean of several examples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..language import tr
from ..regions.points import Points

_LONGEST_LABEL = 40


class Total(NamedTuple):
    """A category's weighted count, and the sum of its points' squares, which is its variance."""

    label: str
    amount: float
    variance: float


NOTHING = Total("", 0.0, 0.0)


class Gap(NamedTuple):
    """A category's weighted count in the query and in a match."""

    label: str
    query: float
    count: float  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Place:
    """A polygon in metres, and the points inside it. `around` gives the ground round it.

    A place with `members` stands for their mean. Only its `shape` and `points` are the first's.
    """

    shape: BaseGeometry
    points: Points
    around: Callable[[], Place] | None = None
    members: Sequence[Place] = ()

    @classmethod
    def mean(cls, places: Sequence[Place]) -> Place:
        first = places[0]
        if len(places) == 1:
            return first

        def around() -> Place:
            return cls.mean([each.around() for each in places if each.around])

        return cls(first.shape, first.points, around if first.around else None, tuple(places))

    @property
    def size(self) -> float:
        """Its number of points."""
        return float(np.mean([len(each.points) for each in self.members or [self]]))

    @property
    def area(self) -> float:
        return float(np.mean([each.shape.area for each in self.members or [self]]))

    @cached_property
    def totals(self) -> dict[str, Total]:
        """Each category held, by its key."""
        if self.members:
            return _mean_totals(self.members)
        attributes, amounts = self.points.attributes, self.points.amounts()
        held, which = np.unique(attributes.categories, return_inverse=True)
        sums, squares = (np.bincount(which, each).tolist() for each in (amounts, amounts**2))
        return {
            attributes.keys[index]: Total(attributes.labels[index], _steady(total), _steady(square))
            for index, total, square in zip(held.tolist(), sums, squares)
        }


def short_label(label: str) -> str:
    """A label that fits a sentence."""
    label = label or tr("unlabelled")
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def short_amount(value: float) -> str:
    return f"{value:.0f}" if 100 <= value < 1e9 else f"{value:.3g}"


def _mean_totals(places: Sequence[Place]) -> dict[str, Total]:
    totals: dict[str, Total] = {}
    for place in places:
        for key, (label, amount, variance) in place.totals.items():
            before = totals.get(key, NOTHING)
            totals[key] = Total(label, before.amount + amount, before.variance + variance)
    return {
        key: Total(label, _steady(amount / len(places)), variance / len(places) ** 2)
        for key, (label, amount, variance) in totals.items()
    }


def _steady(total: float) -> float:
    """Rounded, so that the order in which a layer's rows add up cannot settle a tie."""
    return total if total.is_integer() else float(f"{total:.12g}")
