"""A layer's points sorted into the cells of one grid, with sparse per-category amounts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..errors import InputError, LimitError
from ..language import tr
from ..limits import MAX_TOTAL_WEIGHT
from ..regions.grid import Box, CellIndex, Ints, cell_keys
from ..regions.index import PointIndex
from ..regions.points import Points

# Sums are whole multiples of 1 / ONE, so they come out the same in any order.
ONE = 2**14
_ENTRIES_AT_ONCE = 2**18


class Unit(NamedTuple):
    """A typical point's weight and the total of its attribute vector. Each counts as 1."""

    weight: float
    vector: float

    @classmethod
    def of(cls, points: Points) -> Unit:
        """The medians of a layer."""
        totals = np.bincount(points.attributes.owners(), points.attributes.values)
        weight, vector = (
            float(np.median(values)) if len(values) else 1.0
            for values in (points.weights, totals[totals > 0])
        )
        return cls(weight, vector)


class Counts(PointIndex):
    """A layer on a grid. Arrays named `cell_...` follow `index`. `points` are sorted by cell."""

    def __init__(self, points: Points, cell_size: float, unit: Unit | None = None) -> None:
        check_points(points)
        super().__init__(points.xy, cell_size)
        self.unit = unit or Unit.of(points)
        self.points = points.take(self.order)
        self.xy = self.points.xy  # one copy serves both
        self.categories = self.points.attributes.categories
        self._entry_starts = self.points.attributes.starts[self.starts]
        self.cell_weights = (
            np.add.reduceat(self.points.weights, self.starts[:-1]) / self.unit.weight
        )
        amounts = self.points.amounts() / (self.unit.weight * self.unit.vector)
        if not max(amounts.sum(), self.cell_weights.sum()) <= MAX_TOTAL_WEIGHT:
            raise LimitError(
                tr(
                    "The weights or topic values add up to more than {:.0e} times those of a "
                    "typical point. Correct the extreme values, or use their logarithm as "
                    "WEIGHT_FIELD."
                ).format(MAX_TOTAL_WEIGHT)
            )
        self.amounts = np.maximum(np.rint(amounts * ONE), amounts > 0).astype(np.int64)
        self.running_amounts = np.append(0, np.cumsum(self.amounts))[self._entry_starts]

    @property
    def nbytes(self) -> int:
        """The memory held, near enough."""
        return 40 * len(self.points) + 24 * len(self.amounts) + 72 * len(self.index)

    def entries(self, cells: Ints) -> tuple[Ints, Ints]:
        """The attribute entries of some cells, and how many each cell has."""
        starts, ends = self._entry_starts[cells], self._entry_starts[cells + 1]
        return spans(starts, ends), ends - starts

    def entries_in(self, corners: Ints, shape: tuple[int, int]) -> tuple[Ints, Ints]:
        """The entries in equal boxes at `corners` (2, n), and their count (n, width) by column."""
        starts, ends = map(self._entry_starts.take, self.index.columns(corners, *shape))
        return spans(starts.ravel(), ends.ravel()), ends - starts

    @cached_property
    def entry_rows(self) -> NDArray[np.int32]:
        """The row of each entry's cell."""
        return self.index.rows.astype(np.int32).repeat(np.diff(self._entry_starts))

    def category_sums(self, owners: Ints, starts: Ints, ends: Ints, count: int) -> NDArray[Any]:
        """The amounts (count, categories) in ranges of cells, each of which has an owner."""
        width = len(self.points.attributes.keys)
        starts, ends = self._entry_starts[starts], self._entry_starts[ends]
        sums = np.zeros(count * width)
        batches = np.cumsum(ends - starts) // _ENTRIES_AT_ONCE
        for some in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(batches)) + 1):
            entries = spans(starts[some], ends[some])
            places = np.repeat(owners[some] * width, (ends - starts)[some])
            places += self.categories[entries]
            sums += np.bincount(places, self.amounts[entries], count * width)
        return sums.reshape(count, width)

    def amounts_in(self, corners: Ints, shape: tuple[int, int]) -> Ints:
        """The total of all categories in equal boxes with south-west `corners` (2, n)."""
        return self.index.totals(self.running_amounts, corners, *shape)

    def by_block(self, boxes: Sequence[Box], side: int) -> tuple[CellIndex, Ints, Ints]:
        """The square blocks of some boxes that hold points, their entries, and each one's block."""
        cells = np.concatenate([self.index.in_box(box) for box in boxes])
        keys = cell_keys(self.index.cols[cells] // side, self.index.rows[cells] // side)
        blocks, owners = np.unique(keys, return_inverse=True)
        entries, lengths = self.entries(cells)
        return CellIndex(blocks), entries, np.repeat(owners, lengths)

    def inside(self, shape: BaseGeometry) -> Points:
        """The points inside a polygon."""
        return self.points.take(self.rows_inside(shape))

    def entries_inside(self, shape: BaseGeometry) -> Ints:
        """The attribute entries of the points inside a polygon."""
        rows, starts = self.rows_inside(shape), self.points.attributes.starts
        return spans(starts[rows], starts[rows + 1])


def check_points(points: Points) -> None:
    """Refuse arrays that do not fit together, or that no grid can hold."""
    count = len(points.attributes)
    if points.xy.shape != (count, 2) or points.weights.shape != (count,):
        raise InputError(
            tr("{:,} attribute vectors need as many positions (n, 2) and weights.").format(count)
        )
    if not (np.isfinite(points.xy).all() and (points.weights > 0).all()):
        raise InputError(
            tr("Every point needs a finite position and a positive weight. Drop the rest.")
        )
