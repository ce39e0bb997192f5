"""What a search gives back, and the reasons for each match."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..regions.points import Bounds, Points
from .reasons import LayerReason

_NAMED = 3
_LONGEST_LABEL = 40


@dataclass(frozen=True, eq=False)
class Place:
    """A polygon in metres, and the points inside it."""

    shape: BaseGeometry
    points: Points

    @cached_property
    def _totals(self) -> dict[str, tuple[str, float]]:
        """The label and weighted count of each category held, by its key."""
        attributes = self.points.attributes
        held, which = np.unique(attributes.categories, return_inverse=True)
        sums = np.bincount(which, self.points.amounts()).tolist()
        # Rounded, so that the order in which a layer's rows add up cannot settle a tie.
        return {
            attributes.keys[index]: (
                attributes.labels[index],
                total if total.is_integer() else float(f"{total:.12g}"),
            )
            for index, total in zip(held.tolist(), sums)
        }


class Gap(NamedTuple):
    """A category's weighted count in the query and in a match."""

    label: str
    query: float
    count: float  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Match:
    """A ranked place.

    `quality` is close, fair or weak. `shares` has each part's share of the squared distance, and
    `mix_share` that of the parts that count categories. `candidate` is the place's index among the
    candidates of `Finder.rank`. Each further layer has its share and its figures in `layers`.
    """

    rank: int
    place: Place
    query: Place
    distance: float
    quality: str
    mix_share: float
    candidate: int | None = None
    shares: Mapping[str, float] = field(default_factory=dict)
    layers: tuple[LayerReason, ...] = ()

    @property
    def similarity(self) -> float:
        """1 for the query itself and 0.5 for empty land."""
        return 1 / (1 + self.distance)

    @property
    def gaps(self) -> list[Gap]:
        """Each category of either place, the commonest first."""
        return sorted(map(Gap._make, self._counts), key=lambda gap: -gap.query - gap.count)

    @property
    def shared(self) -> str:
        """The categories of which both places have the most."""
        both = [row for row in self._counts if row[1] and row[2]]
        most = heapq.nlargest(_NAMED, both, key=lambda row: min(row[1:]))
        return ", ".join(short_label(label) for label, _, _ in most)

    @property
    def differs(self) -> str:
        """The categories that add most to the distance, with the count here and in the query.

        A further layer comes first if it adds more than the points do, or if it has no data here.
        """
        least = 1 - sum(each.share for each in self.layers)
        layers = [each.text for each in self.layers if each.share > least or not each.coverage]
        unequal = [row for row in self._counts if row[1] != row[2]]
        most = heapq.nlargest(_NAMED, unequal, key=lambda row: abs(row[1] ** 0.5 - row[2] ** 0.5))
        categories = ", ".join(
            f"{'more' if found > wanted else 'fewer'} {short_label(label)} "
            f"({_amount(found)} vs {_amount(wanted)})"
            for label, wanted, found in most
        )
        return "; ".join(filter(None, [*layers, categories]))

    @property
    def _counts(self) -> list[tuple[str, float, float]]:
        wanted, found, none = self.query._totals, self.place._totals, ("", 0.0)
        return [
            (label, wanted.get(key, none)[1], found.get(key, none)[1])
            for key, (label, _) in sorted({**wanted, **found}.items())
        ]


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


def short_label(label: str) -> str:
    """A label that fits a sentence."""
    label = label or "unlabelled"
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def _amount(value: float) -> str:
    return f"{value:.0f}" if 100 <= value < 1e9 else f"{value:.3g}"
