"""The rules between an atlas's results: on areas and seams, and what they mean for a shortlist."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..regions.grid import Ints
from ..regions.zones import WorldFrame
from .cities import AREA

# The share by which places in two zones may overlap, since their grids do not agree.
_SLIVER = 1e-3
# Estimates of one place err alike, so a second rectangle there must beat this share of the first.
_SAME_PLACE = 0.9
_TINY = 1e-6


class Areas:
    """Takes places, the best first, while none has more than `most` within `AREA` of it.

    That counts the place itself. A `most` of 0 is no limit. `spots` (n, 3) are from `in_space`.
    """

    def __init__(self, spots: NDArray[np.float64], most: int) -> None:
        self._spots, self._most = spots, most
        self._company = np.zeros(len(spots), np.int64)
        self.taken: list[int] = []

    def has_room(self, row: int) -> bool:
        if not (self._most and self.taken):
            return True
        near = self._near(row)
        return bool(len(near) < self._most and (self._company[near] + 1 < self._most).all())

    def take(self, row: int) -> None:
        if self._most:
            near = self._near(row)
            self._company[near] += 1
            self._company[row] = len(near)
        self.taken.append(row)

    def _near(self, row: int) -> Ints:
        taken = np.array(self.taken, np.int64)
        return taken[np.square(self._spots[taken] - self._spots[row]).sum(axis=1) <= AREA**2]


def usual_per_area(count: int, cities: int) -> int:
    """Twice the results that each of some cities would have with equal shares, and at least 2."""
    return max(math.ceil(2 * count / max(cities, 1)), 2)


class Rivalry(NamedTuple):
    """How results keep each other out: so many `in_all` and `per_area`, and a `gap` in cells.

    The gap is None if they may overlap.
    """

    in_all: int
    per_area: int
    gap: int | None

    def order(
        self,
        edges: NDArray[np.float64],
        scores: NDArray[Any],
        spots: NDArray[np.float64],
        allowed: Callable[[int], bool],
    ) -> Ints:
        """Rectangles (n, 4) that are in the order of their estimated `scores`, by their prospects.

        The estimates choose the results. Each other rectangle is set against the one that it would
        have to beat: the last of all, the last of its area, or one that covers much the same place.
        """
        bars, free = np.full(len(scores), np.inf), np.ones(len(scores), bool)
        company = np.zeros(len(scores), np.int64)
        taken: list[int] = []
        while free.any() and len(taken) < self.in_all:
            row = int(free.argmax())
            free[row] = False
            if not allowed(row):
                continue
            taken.append(row)
            own, bar = edges[row], scores[row] + _TINY
            if self.gap is not None:
                shared = np.minimum(edges[:, 2:], own[2:]) - np.maximum(edges[:, :2], own[:2])
                free &= (shared <= -self.gap).any(axis=1)
                same = (shared > (own[2:] - own[:2]) / 3).all(axis=1)
                bars[same] = np.minimum(bars[same], _SAME_PLACE * bar)
            if self.per_area:
                company += np.square(spots - spots[row]).sum(axis=1) <= AREA**2
                full = company >= self.per_area
                bars[full], free = np.minimum(bars[full], bar), free & ~full
        odds = scores / np.minimum(bars, scores[taken].max(initial=0) + _TINY)
        odds[taken] = -1
        return np.argsort(odds, kind="stable").astype(np.int64)


class Seams:
    """The ground of some places in the other zones, which a result keeps a `gap` from."""

    def __init__(self, world: WorldFrame | None, gap: float, max_overlap: float) -> None:
        self._world, self._gap, self._max_overlap = world, gap, max_overlap
        self._taken: list[BaseGeometry] = []

    def copies(self, shapes: Sequence[BaseGeometry]) -> list[BaseGeometry]:
        """Some places again, in each zone across a seam that lies near."""
        world, held = self._world, (shape for shape in shapes if not shape.is_empty)
        return [copy for shape in held for copy in world.copies(shape, self._gap)] if world else []

    def take(self, shape: BaseGeometry) -> None:
        self._taken += [
            copy.buffer(self._gap, join_style=2) if self._gap else copy
            for copy in self.copies([shape])
        ]

    def clashes(self, shape: BaseGeometry) -> list[BaseGeometry]:
        """The ground that is taken, and that a place reaches too far into."""
        share = self._max_overlap + _SLIVER * (not self._gap)
        return [
            each
            for each in self._taken
            if each.intersection(shape).area > share * min(each.area, shape.area)
        ]
