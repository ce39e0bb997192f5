"""A place and what it holds, alone or as the mean of several examples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..regions.points import Points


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


class Tally(NamedTuple):
    """A place's `count` of points, and the `categories` that it holds among a layer's `keys`.

    `sums` (2, categories) are their amounts and their variances, as in `Total`.
    """

    count: int  # type: ignore[assignment]
    keys: tuple[str, ...]
    labels: tuple[str, ...]
    categories: NDArray[np.int32]
    sums: NDArray[np.float64]

    @classmethod
    def of(cls, points: Points) -> Tally:
        attributes, amounts = points.attributes, points.amounts()
        (held,) = np.bincount(attributes.categories).nonzero()
        sums = [np.bincount(attributes.categories, each)[held] for each in (amounts, amounts**2)]
        names = attributes.keys, attributes.labels
        return cls(len(points), *names, held.astype(np.int32), _steady(np.array(sums, np.float64)))

    def totals(self) -> dict[str, Total]:
        rows = zip(self.categories.tolist(), *self.sums.tolist())
        return {self.keys[at]: Total(self.labels[at], *sums) for at, *sums in rows}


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
        """The number of points in it, or the mean of its members'."""
        return float(np.mean([each.tally.count for each in self.members or [self]]))

    @cached_property
    def area(self) -> float:
        return float(np.mean([each.shape.area for each in self.members or [self]]))

    @cached_property
    def tally(self) -> Tally:
        return _mean_tally(self.members) if self.members else Tally.of(self.points)

    @cached_property
    def totals(self) -> dict[str, Total]:
        """Each category held, by its key."""
        return self.tally.totals()


class CountedPlace(Place):
    """A place that keeps only its counts, and has its points and surroundings looked up again."""

    def __init__(
        self,
        shape: BaseGeometry,
        area: float,
        tally: Tally,
        inside: Callable[[BaseGeometry], Points],
        around: Callable[[BaseGeometry], Place],
    ) -> None:
        vars(self).update(shape=shape, area=area, tally=tally, _inside=inside, _around=around)

    if not TYPE_CHECKING:  # which knows them as those of any place
        points = property(lambda self: self._inside(self.shape))
        around = property(lambda self: partial(self._around, self.shape))
        totals = property(lambda self: self.tally.totals())


def _mean_tally(places: Sequence[Place]) -> Tally:
    totals: dict[str, Total] = {}
    for place in places:
        for key, (label, amount, variance) in place.totals.items():
            before = totals.get(key, NOTHING)
            totals[key] = Total(label, before.amount + amount, before.variance + variance)
    sums = np.reshape([total[1:] for total in totals.values()], (-1, 2)).T / len(places)
    sums = np.stack([_steady(sums[0]), sums[1] / len(places)])
    names = tuple(totals), tuple(total.label for total in totals.values())
    return Tally(places[0].tally.count, *names, np.arange(len(totals), dtype=np.int32), sums)


def _steady(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rounded, so that the order in which a layer's rows add up cannot settle a tie."""
    broken = totals != np.floor(totals)
    if broken.any():
        totals[broken] = [float(f"{total:.12g}") for total in totals[broken].tolist()]
    return totals


def span(places: Sequence[Place]) -> float:
    """The side, in metres, of a square that can hold any of the places."""
    bounds = np.array([place.shape.bounds for place in places])
    return float((bounds[:, 2:] - bounds[:, :2]).max())
