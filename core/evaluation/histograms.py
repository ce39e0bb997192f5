"""Sparse counts of categories in regions, whole or in the bins of a spatial pyramid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import NDArray
from ..regions.points import Points
from .rectangles import Boxes, sides_of


@dataclass(frozen=True)
class Histograms:
    """The non-zero entries of a matrix with a row for each of `count` regions."""

    count: int
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    values: NDArray[np.float64]

    def sums(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The total of each row, were these its values."""
        return np.bincount(self.rows, values, self.count).astype(np.float64)


def bins_of(levels: Mapping[int, float]) -> int:
    """The columns that each category takes."""
    return sum(side**2 for side in levels)


def histograms(
    points: Points,
    members: Sequence[NDArray[np.int64]],
    boxes: Boxes,
    levels: Mapping[int, float],
) -> Histograms:
    """The counts of each box's `members`, in grids of as many bins across as the `levels`' keys.

    A level's counts are multiplied by its value. A point is shared among the four nearest bins,
    which withstands shifts and re-drawn frames far better than hard edges do.
    """
    held = points.take(np.concatenate(members))
    owners = held.attributes.owners()
    region = np.repeat(np.arange(len(boxes), dtype=np.int64), list(map(len, members)))[owners]
    x, y = ((held.xy[owners] - boxes[region, :2]) / sides_of(boxes)[region]).T
    categories, bins, amounts = len(held.attributes.keys), bins_of(levels), held.amounts()
    pairs, pair = np.unique(region * categories + held.attributes.categories, return_inverse=True)
    counts = np.zeros(len(pairs) * bins)
    start = pair * bins
    for side, weight in levels.items():
        for column, across in _nearest_bins(x, side):
            for row, up in _nearest_bins(y, side):
                shares = amounts * across * up * weight
                counts += np.bincount(start + column * side + row, shares, len(counts))
        start += side**2
    filled = np.flatnonzero(counts)
    rows, columns = np.divmod(pairs[filled // bins] * bins + filled % bins, categories * bins)
    return Histograms(len(boxes), rows, columns, counts[filled])


def stacked(parts: Sequence[Histograms]) -> Histograms:
    """Several sets of regions as one, with the entries in the order of their columns."""
    firsts = np.cumsum([0, *(part.count for part in parts)])
    rows = np.concatenate([part.rows + first for part, first in zip(parts, firsts)])
    columns = np.concatenate([part.columns for part in parts])
    values = np.concatenate([part.values for part in parts])
    order = np.argsort(columns, kind="stable")
    return Histograms(int(firsts[-1]), rows[order], columns[order], values[order])


def _nearest_bins(
    position: NDArray[np.float64], side: int
) -> list[tuple[NDArray[np.int64] | int, NDArray[np.float64] | float]]:
    """The bins on either side of positions from 0 to 1, and the share that each gets."""
    if side == 1:
        return [(0, 1.0)]
    place = np.clip(position * side - 0.5, 0, side - 1)
    lower = np.minimum(place.astype(np.int64), side - 2)
    return [(lower, 1 - (place - lower)), (lower + 1, place - lower)]
