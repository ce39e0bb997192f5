"""Parts that describe the spot at a region's middle, whatever the region's size.

The search takes the best of millions of rectangles. If a measure saw only what they hold, the
winner would often be a slice of a busier place, cut to hold the right counts. These parts look
through a fixed window round the middle, so slicing gains nothing.

A region's middle is the corner of the grid that is nearest to its centre. Such a part need not grow
with the region: its bound for a search space is its least value at any of the members' middles.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..progress import Progress
from ..regions.grid import Box, Ints
from .cells import RegionCells
from .counts import ONE
from .features import FeatureMap
from .part import Emphasis, Frames, Part, Term
from .tables import ROOT_ONE, Integral, Vectors
from .vectors import RegionVectors

# The soft window is the sum of these nested squares, each given by half of its side in cells. The
# largest is about as large as a query, and the very middle counts three times.
SOFT_WINDOW = (2, 4, 6)
# A compact query shares at least this much of their common ground with the largest square.
_FULL_FIT = 0.6
_CELL = np.ones((2, 1), np.int64)


@dataclass(frozen=True, eq=False)
class MiddlePart(Part):
    """A part that looks up to `radius` cells from a region's middle."""

    radius: ClassVar[int] = max(SOFT_WINDOW)
    least_slack = 1e-7

    @property
    def reach(self) -> int:
        return self.radius + 1

    @abstractmethod
    def at(
        self, features: FeatureMap, corners: Ints, shape: tuple[int, int], progress: Progress
    ) -> NDArray[np.float64]:
        """The sums (*shape, boxes, channels) at the middles in boxes with `corners` (2, n)."""

    def frames(self, corners: Ints, shape: tuple[int, int], needed: Sequence[Box] = ()) -> Frames:
        """The cells to tabulate for those middles, or only for the `needed` box of each."""
        pad = self.radius
        boxes = needed or [Box(col, row, *shape) for col, row in corners.T.tolist()]
        cells = [
            Box(col, row, width - 1, height - 1).grown(pad) for col, row, width, height in boxes
        ]
        return Frames(corners - pad, (shape[0] - 1 + 2 * pad, shape[1] - 1 + 2 * pad), _CELL, cells)

    def pool(self, cells: RegionCells) -> NDArray[np.float64]:
        # A centre halfway between two corners goes west and south, as in the search.
        corners = np.floor(cells.centres + 0.4999).astype(np.int64)
        sums: NDArray[np.float64] = self.at(cells.features, corners, (1, 1), cells.progress)[0, 0]
        return sums

    def follow(self, cells: RegionCells, pooled: NDArray[np.float64]) -> NDArray[np.float64]:
        corners = np.floor(cells.centres)
        across, up = (np.stack([1 - part, part]) for part in cells.centres - corners)
        sums = self.at(cells.features, corners.astype(np.int64), (2, 2), cells.progress)
        return np.asarray(np.einsum("an,un,aunc->nc", across, up, sums))

    @abstractmethod
    def rough(self, sums: Mapping[str, NDArray[Any]], cells: float) -> NDArray[Any]:
        """The part's sums for regions of so many `cells`, if their `sums` were spread evenly."""

    def resized(
        self, sums: NDArray[Any], sides: NDArray[Any], wanted: NDArray[Any]
    ) -> NDArray[Any]:
        return sums


class MiddleTerm(Term):
    """A part of the middle as one query sees it. No vector is longer than 1."""

    rooted = False
    part: MiddlePart

    def __init__(self, part: MiddlePart, emphasis: Emphasis) -> None:
        super().__init__(part)
        self._fit = emphasis.window_fit

    @property
    def weight(self) -> float:
        return self.part.share * self._fit

    @property
    def most(self) -> float:
        """A limit on its term of the squared distance."""
        return 1.001 * float(self.cost.of(np.float64(self.norm + 1)))

    @abstractmethod
    def gather(self, table: Integral) -> NDArray[Any]:
        """The fixed-point sums (across, up, boxes, channels) at the middles in its `table`."""

    def project(self, vectors: RegionVectors) -> Vectors:
        return self.curve(vectors.sums[self.part.source] * ONE) / ROOT_ONE


def window_fit(shape: BaseGeometry, cell_size: float) -> float:
    """How well the soft window stands for a query, from 0 to 1.

    It says little of a long street, or of a query that has far more or fewer cells than usual.
    """
    reach, (x, y) = max(SOFT_WINDOW) * cell_size, shape.centroid.coords[0][:2]
    window = box(x - reach, y - reach, x + reach, y + reach)
    shared = window.intersection(shape.buffer(0)).area
    return min(float(shared / max(window.area, shape.area)) / _FULL_FIT, 1.0)


def soft_sums(table: Integral, radii: Sequence[int], pad: int) -> NDArray[Any]:
    """The sums of nested squares round each corner that is `pad` cells inside a table's boxes."""
    running = table.array
    if running.dtype != np.int64 and int(running[-1, -1].max(initial=0)) * len(radii) >= 2**31:
        running = running.astype(np.int64)
    across, up = (side - 2 * pad for side in running.shape[:2])
    sums = np.zeros((across, up, *running.shape[2:]), running.dtype)
    for radius in radii:
        low, high = pad - radius, pad + radius
        rows = running[:, low : high + up]
        strips = rows[high : high + across] - rows[low : low + across]
        sums += strips[:, 2 * radius :]
        sums -= strips[:, :up]
    return sums


def window_area(radii: Sequence[int]) -> int:
    """The cells of some nested squares, each counted as often as it is covered."""
    return sum(4 * radius**2 for radius in radii)
