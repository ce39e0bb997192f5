"""Parts that describe the spot at a region's middle, whatever the region's size.

The search takes the best of millions of rectangles. If a measure saw only what they hold, the
winner would often be a slice of a busier place, cut to hold the right counts. These parts look
through a fixed window round the middle, so slicing gains nothing.

A region's middle is the corner of the grid that is nearest to its centre. Such a part need not grow
with the region: its bound for a search space is its least value at any of the members' middles.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..cache import shared_cache
from ..progress import Progress
from ..regions.grid import Box, Ints
from .cells import RegionCells
from .features import FeatureMap
from .part import Emphasis, Frames, Part, Term
from .tables import Integral, Vectors
from .vectors import RegionVectors

# The soft window is the sum of these nested squares, each given by half of its side in cells. The
# largest is about as large as a query, and the very middle counts three times.
SOFT_WINDOW = (2, 4, 6)
# A compact query shares at least this much of their common ground with the largest square.
_FULL_FIT = 0.6
T = TypeVar("T")
_CELL = np.ones((2, 1), np.int64)


class Middles(NamedTuple):
    """The middles in equal boxes with south-west `corners` (2, n).

    If there are `needed` boxes, only the middles in those have to be right.
    """

    corners: Ints
    shape: tuple[int, int]
    needed: Sequence[Box] = ()

    @classmethod
    def of(cls, *boxes: Box) -> Middles:
        """All the middles in some equal boxes."""
        corners = np.array([[box.col for box in boxes], [box.row for box in boxes]], np.int64)
        return cls(corners, (boxes[0].width, boxes[0].height))

    @property
    def boxes(self) -> Sequence[Box]:
        return self.needed or [Box(col, row, *self.shape) for col, row in self.corners.T.tolist()]

    def frames(self, radius: int) -> Frames:
        """The cells that lie within a radius of the middles."""
        cells = [Box(*box[:2], box.width - 1, box.height - 1).grown(radius) for box in self.boxes]
        across, up = (side - 1 + 2 * radius for side in self.shape)
        return Frames(self.corners - radius, (across, up), _CELL, cells)


@dataclass(frozen=True, eq=False)
class MiddlePart(Part):
    """A part that looks up to `radius` cells from a region's middle."""

    radius: ClassVar[int] = max(SOFT_WINDOW)
    least_slack = 2e-6

    @property
    def reach(self) -> int:
        return self.radius + 1

    @abstractmethod
    def at(self, features: FeatureMap, middles: Middles, progress: Progress) -> NDArray[Any]:
        """The sums (across, up, boxes, channels) at some middles."""

    def pool(self, cells: RegionCells) -> NDArray[np.float64]:
        # A centre halfway between two corners goes west and south, as in the search.
        corners = np.floor(cells.centres + 0.4999).astype(np.int64)
        sums = self.at(cells.features, Middles(corners, (1, 1)), cells.progress)
        return np.asarray(sums[0, 0], np.float64)

    def follow(self, cells: RegionCells, pooled: NDArray[np.float64]) -> NDArray[np.float64]:
        corners = np.floor(cells.centres)
        across, up = (np.stack([1 - part, part]) for part in cells.centres - corners)
        sums = self.at(cells.features, Middles(corners.astype(np.int64), (2, 2)), cells.progress)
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
    def values(self, sums: Vectors) -> Vectors:
        """The term's vectors for some sums. Both are arrays (channels, n)."""

    def project(self, vectors: RegionVectors) -> Vectors:
        return self.values(vectors.sums[self.part.source].T.astype(np.float32)).T

    def squares(self, sums: Vectors) -> Vectors:
        """The squared difference from the query for each of some sums (channels, n)."""
        gaps = self.values(sums) - self.queries.T
        squares: Vectors = np.square(gaps, out=gaps).sum(axis=0)
        return squares

    def squares_at(self, features: FeatureMap, middles: Middles, progress: Progress) -> Vectors:
        """The squared differences (across, up, boxes), flat, at the middles of many small boxes."""
        return self.squares(planes(self.part.at(features, middles, progress)))

    def squares_in(self, features: FeatureMap, tiles: Sequence[Box], progress: Progress) -> Vectors:
        """The squared differences (tiles, across, up), flat, at the middles of whole tiles."""

        def build(missing: Sequence[Box]) -> list[Vectors]:
            sums = self.part.at(features, Middles.of(*missing), progress)
            return [planes(sums[:, :, number]) for number in range(len(missing))]

        return self.squares(np.hstack(kept(features, self.part, tiles, build)))


def planes(sums: NDArray[Any]) -> Vectors:
    """Sums (..., channels) as an array (channels, n), whose long rows NumPy is quick with."""
    return np.ascontiguousarray(sums.reshape(-1, sums.shape[-1]).T, np.float32)


def kept(
    features: FeatureMap,
    part: Part,
    tiles: Sequence[Box],
    build: Callable[[Sequence[Box]], Iterable[T]],
) -> list[T]:
    """What a part holds in each tile, for any query. `build` makes it for those that are new."""
    owner = features.tiles
    held = {tile: shared_cache.find((part.source, tile), owner) for tile in tiles}
    missing = [tile for tile, sums in held.items() if sums is None]
    for tile, sums in zip(missing, build(missing) if missing else ()):
        held[tile] = shared_cache.add((part.source, tile), sums, owner)
    return list(held.values())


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
