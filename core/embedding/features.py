"""A layer on a grid, with the CNN's features."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..cache import shared_cache
from ..model.network import Network
from ..regions.grid import CellIndex, Ints, cell_keys, distinct
from ..regions.points import Points
from .counts import ONE, Counts, check_points
from .profile import LayerProfile
from .tiles import Patch, Tiles

_CELLS_AT_ONCE = 2**14


@dataclass(frozen=True, eq=False)
class GroupBlocks:
    """Running totals, from 0, along some blocks of cells: for each group, and for all of them."""

    index: CellIndex
    running: NDArray[Any]
    totals: Ints

    @property
    def nbytes(self) -> int:
        return self.running.nbytes + 4 * self.totals.nbytes


class FeatureMap:
    """A layer on one grid, as one model sees it.

    A copy of part of a layer takes that layer's `profile`. One that is pooled only once is quicker
    with `tiled` off, which runs the CNN on the very cells asked for and keeps nothing.
    """

    def __init__(
        self,
        points: Points,
        cell_size: float,
        model: Network,
        profile: LayerProfile | None = None,
        tiled: bool = True,
    ) -> None:
        check_points(points)
        self.profile = profile or LayerProfile.of(points)
        self.counts = Counts(points, cell_size, self.profile.unit)
        self.cell_size, self.model, self.unit = cell_size, model, self.profile.unit
        self.keys = points.attributes.keys
        self.groups = self.profile.groups_of(self.keys)
        self.cell_masses = np.asarray(model.mass(self.counts.cell_weights), dtype=np.float64)
        self._running_masses = np.append(0, np.cumsum(self.cell_masses))
        self.tiles = Tiles(self.counts, model, tiled)

    @property
    def nbytes(self) -> int:
        """The memory held, apart from the tiles."""
        return self.counts.nbytes + (2 + self.groups.shape[1]) * self.cell_masses.nbytes

    @cached_property
    def columns(self) -> Ints:
        """The columns of the grid that have points or features, in order."""
        cols, spread = self.counts.index.cols, self.model.spread
        held = cols[np.flatnonzero(np.diff(cols, prepend=cols[:1] - 1))]
        return distinct(held[:, None] + np.arange(-spread, spread + 1))

    def group_amounts(self, entries: Ints) -> Ints:
        """What some attribute entries add to each of the profile's groups, in fixed point."""
        shares = self.groups.take(self.counts.categories[entries], axis=0)
        shares *= self.counts.amounts[entries, None].astype(np.float64)
        return np.rint(shares, out=shares).astype(np.int64)

    @cached_property
    def running_group_sums(self) -> Ints:
        """The groups' running totals, from 0, along the occupied cells."""
        count = len(self.counts.index)
        sums = np.zeros((count + 1, self.groups.shape[1]), np.int64)
        for start in range(0, count, _CELLS_AT_ONCE):
            cells = np.arange(start, min(start + _CELLS_AT_ONCE, count))
            entries, lengths = self.counts.entries(cells)
            firsts = (np.cumsum(lengths) - lengths)[lengths > 0]
            sums[cells[lengths > 0] + 1] = np.add.reduceat(self.group_amounts(entries), firsts)
        return np.cumsum(sums, axis=0, out=sums)

    def group_blocks(self, across: int, up: int, *, dtype: Any = np.int32) -> GroupBlocks:
        """The groups' running totals along the occupied blocks. They wrap round in `dtype`."""

        def strips() -> Iterator[Patch]:
            """Whole columns of blocks, a few at a time, to spare a copy of the whole layer."""
            cols, rows = self.counts.index.cols, self.counts.index.rows
            wests = cols[::_CELLS_AT_ONCE] // across * across
            starts = distinct(np.append(0, cols.searchsorted(wests))).tolist()
            for start, end in zip(starts, [*starts[1:], len(cols)]):
                sums = np.diff(self.running_group_sums[start : end + 1], axis=0)
                yield Patch(cols[start:end], rows[start:end], sums)

        def build() -> GroupBlocks:
            index, running = self.counts.index, self.running_group_sums
            if across * up > 1:
                cols, rows, sums = zip(*(each.pooled((across, up)) for each in strips()))
                index = CellIndex(cell_keys(np.concatenate(cols), np.concatenate(rows)))
                running = np.concatenate([running[:1], *sums])
                np.cumsum(running, axis=0, out=running)
            return GroupBlocks(index, running.astype(dtype), running.sum(axis=1))

        return shared_cache.get(("groups", across, up, dtype), build, self)

    def copy_with(self, points: Points, tiled: bool = False) -> FeatureMap:
        """An altered copy of part of the layer, seen in the same way."""
        return FeatureMap(points, self.cell_size, self.model, self.profile, tiled)

    def most_mass(self, corners: Ints, width: int, height: int) -> float:
        """A quick ceiling on all `masses_near`, which is tight where sums may need 64 bits."""
        spread, cols = self.model.spread, self.counts.index.cols
        strips = self._running_masses[cols.searchsorted(corners[0] + [[-spread], [width + spread]])]
        most = float((strips[1] - strips[0]).max(initial=0))
        return most if most * ONE < 2**30 else float(self.masses_near(corners, width, height).max())

    def masses_near(self, corners: Ints, width: int, height: int) -> NDArray[np.float64]:
        """The most that the sum-pooled features add up to in boxes with `corners` (2, n)."""
        spread = self.model.spread
        sides = width + 2 * spread, height + 2 * spread
        return self.counts.index.totals(self._running_masses, corners - spread, *sides)
