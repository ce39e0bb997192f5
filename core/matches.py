"""What a search gives back, and the reasons for each match."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from .regions.points import Bounds, Points

_NAMED = 3
_LONGEST_LABEL = 40


@dataclass(frozen=True, eq=False)
class Place:
    """A polygon in metres, and the points inside it."""

    shape: BaseGeometry
    points: Points

    @cached_property
    def _totals(self) -> dict[str, tuple[str, float]]:
        attributes, sums = self.points.attributes, self.points.sums()
        return {
            attributes.keys[index]: (attributes.labels[index], float(sums[index]))
            for index in np.flatnonzero(sums).tolist()
        }


class Gap(NamedTuple):
    """A category's weighted count in the query and in a match."""

    label: str
    query: float
    count: float  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Match:
    """A ranked place.

    `quality` is close, fair or weak. `mix_share` is mix's part of the squared distance, the rest
    being layout's. `candidate` is the place's index among the candidates of `Finder.rank`.
    """

    rank: int
    place: Place
    query: Place
    distance: float
    quality: str
    mix_share: float
    candidate: int | None = None

    @property
    def similarity(self) -> float:
        """1 for a copy of the query and 0.5 for empty land."""
        return 1 / (1 + self.distance)

    @cached_property
    def gaps(self) -> list[Gap]:
        """Each category of either place, the commonest first."""
        wanted, found = self.query._totals, self.place._totals
        gaps = [
            Gap(label, wanted.get(key, (label, 0.0))[1], found.get(key, (label, 0.0))[1])
            for key, (label, _) in sorted({**wanted, **found}.items())
        ]
        return sorted(gaps, key=lambda gap: -round(gap.query + gap.count, 9))

    @property
    def shared(self) -> str:
        """The categories of which both places have the most."""
        both = [gap for gap in self.gaps if gap.query and gap.count]
        both.sort(key=lambda gap: -round(min(gap.query, gap.count), 9))
        return ", ".join(_name(gap) for gap in both[:_NAMED])

    @property
    def differs(self) -> str:
        """The categories that add most to the distance, with the count here and in the query."""
        unequal = [gap for gap in self.gaps if not math.isclose(gap.query, gap.count)]
        unequal.sort(key=lambda gap: -round(abs(math.sqrt(gap.query) - math.sqrt(gap.count)), 9))
        return ", ".join(
            f"{'more' if gap.count > gap.query else 'less'} {_name(gap)} "
            f"({_amount(gap.count)} vs {_amount(gap.query)})"
            for gap in unequal[:_NAMED]
        )


@dataclass(frozen=True, eq=False)
class Answer:
    """The matches of one query, the best first, and the size in metres of the cells compared."""

    query: Place
    matches: list[Match]
    cell_size: float


@dataclass(frozen=True, eq=False)
class Surface:
    """The similarity of the query-sized window round each cell within `bounds`.

    `blocks` yields the west and south edge and the values [column, row] of each inhabited part,
    row 0 being the southmost, and computes them as it goes. All other cells are `background`.
    """

    cell_size: float
    bounds: Bounds
    blocks: Iterator[tuple[float, float, NDArray[np.float32]]]
    background: float = 0.5


def _name(gap: Gap) -> str:
    label = gap.label or "unlabelled"
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def _amount(value: float) -> str:
    return f"{value:.0f}" if 100 <= value < 1e9 else f"{value:.3g}"
