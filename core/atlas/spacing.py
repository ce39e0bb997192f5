"""The rules between results that the world's plane cannot tell: on seams, and on each area."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..regions.grid import Ints
from ..regions.zones import WorldFrame
from .cities import AREA

# The share by which places in two zones may overlap, since their grids do not agree.
_SLIVER = 1e-3


class Areas:
    """Takes places, the best first, while none has more than `most` within `AREA` of it.

    That counts the place itself. A `most` of 0 is no limit. `spots` (n, 3) are from `in_space`.
    """

    def __init__(self, spots: NDArray[np.float64], most: int) -> None:
        self._spots, self._most = spots, most
        self._company = np.zeros(len(spots), np.int64)
        self.taken: list[int] = []

    def rivals(self, row: int) -> list[int]:
        """The places that keep one out, or none if it has room."""
        if not (self._most and self.taken):
            return []
        near = self._near(row)
        full = len(near) >= self._most or (self._company[near] + 1 >= self._most).any()
        return list(near.tolist()) if full else []

    def take(self, row: int) -> None:
        if self._most:
            near = self._near(row)
            self._company[near] += 1
            self._company[row] = len(near)
        self.taken.append(row)

    def _near(self, row: int) -> Ints:
        taken = np.array(self.taken, np.int64)
        return taken[np.square(self._spots[taken] - self._spots[row]).sum(axis=1) <= AREA**2]


def hopeful(spots: NDArray[np.float64], scores: NDArray[Any], most: int, doubt: float) -> Ints:
    """Of some places in order, those that may find room if their scores are so much too high."""
    areas, rows = Areas(spots, most), []
    for row, score in enumerate(scores.tolist()):
        rivals = areas.rivals(row)
        if not rivals:
            areas.take(row)
        if not rivals or score <= (1 + doubt) * scores[rivals[-1]]:
            rows.append(row)
    return np.array(rows, np.int64)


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
