"""Where a result may lie."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..embedding.tables import Integral
from ..progress import SILENT, Progress
from ..regions.grid import Box, CellIndex, Ints
from ..regions.shapes import Cover
from .spaces import LOW, SLOT, Sizes, anchored, intersection, largest_area, union


class LeastSum(NamedTuple):
    """A result's cells must add up to `least` or more. `draw` gives those of a box, of any sign."""

    draw: Callable[[Box], Ints]
    least: int


class Rules:
    """Results lie in `extent`, have their centre `within` polygons, and keep away from others.

    Each of `footprints` counts as a better result, which they overlap by `max_overlap` at most.
    They also keep each of `sums`.
    """

    def __init__(
        self,
        cell_size: float,
        extent: BaseGeometry | None = None,
        within: Sequence[BaseGeometry] = (),
        exclude: Sequence[BaseGeometry] = (),
        exclude_distance: float = 0,
        footprints: Sequence[BaseGeometry] = (),
        max_overlap: float = 0,
        progress: Progress = SILENT,
        sums: Sequence[LeastSum] = (),
    ) -> None:
        self.sums = sums
        self._extent_box = None if extent is None else Box.around(extent.bounds, cell_size)
        self.extent = None if extent is None else Cover([extent], cell_size)
        # A rectangle's centre lies on a corner of the grid of half cells.
        self.within = Cover(within, cell_size / 2, 0, progress) if len(within) else None
        self.exclude = (
            Cover(exclude, cell_size, exclude_distance, progress) if len(exclude) else None
        )
        self.max_overlap = max_overlap
        self.footprints = [
            (Cover([shape], cell_size), shape.area / cell_size**2)
            for shape in (footprints if max_overlap < 1 else ())
        ]

    @property
    def narrow(self) -> bool:
        """Whether the rules may bar much of the layer."""
        return bool(self.extent or self.within or self.exclude or self.sums)

    def allow(self, index: CellIndex, corners: Ints, sides: tuple[int, int]) -> NDArray[np.bool_]:
        """Whether rectangles of one size, at south-west `corners` (2, n), keep the rules."""
        sizes = Sizes.around(sides, sides, 1)
        singles = anchored(corners, np.ones((2, 1), np.int64), sizes, np.arange(corners.shape[1]))
        return RuleTables(self, index, sizes, corners, sides).allow(singles)

    def sums_round(self, part: Box, sides: tuple[int, int]) -> NDArray[np.bool_]:
        """Whether the window of these `sides` round each cell [column, row] keeps the `sums`."""
        width, height = sides
        box = Box(
            part.col - width // 2, part.row - height // 2, part.width + width, part.height + height
        )
        kept = np.ones((part.width, part.height), bool)
        for draw, least in self.sums:
            table = np.pad(draw(box), ((1, 0), (1, 0))).cumsum(axis=0).cumsum(axis=1)
            across = table[width:-1] - table[: part.width]
            kept &= across[:, height:-1] - across[:, : part.height] >= least
        return kept

    def cells_in_reach(self, index: CellIndex) -> Ints:
        """The occupied cells that a result might hold."""
        if self._extent_box is None:
            return np.arange(len(index))
        return index.in_box(self._extent_box)

    def forbidden(self, box: Box) -> NDArray[np.bool_]:
        """The cells that no result may hold."""
        mask = np.zeros((box.width, box.height), dtype=bool)
        if self.extent:
            mask |= ~self.extent.covered(box)
        if self.exclude:
            mask |= self.exclude.touched(box)
        return mask


class RuleTables:
    """The rules drawn over a group of windows."""

    def __init__(
        self, rules: Rules, index: CellIndex, sizes: Sizes, corners: Ints, shape: tuple[int, int]
    ) -> None:
        self._rules, self._sizes = rules, sizes
        ranks = index.ranks(corners, *shape)
        self._occupied = Integral.of_running(corners, ranks, index.running_places)
        self._corners = corners
        self._forbidden = self._centres = None
        if rules.extent or rules.exclude:
            self._forbidden = _drawn(rules.forbidden, corners, shape)
        self._footprints = [
            (table, area)
            for cover, area in rules.footprints
            if (table := _drawn(cover.touched, corners, shape, cover))
        ]
        self._sums = [(_signed(draw, corners, shape), least) for draw, least in rules.sums]
        self._within = rules.within is not None
        if rules.within:
            self._centres = _drawn(
                rules.within.held, 2 * corners, (2 * shape[0], 2 * shape[1]), rules.within
            )

    def allow(self, spaces: Ints) -> NDArray[np.bool_]:
        """False where no member of a space keeps the rules; exact for a single rectangle."""
        if self._within and self._centres is None:
            return np.zeros(spaces.shape[1], dtype=bool)
        slots = spaces[SLOT]
        allowed: NDArray[np.bool_] = self._occupied.totals(union(spaces), slots) > 0
        if self._forbidden:
            allowed &= self._forbidden.totals(intersection(spaces), slots) == 0
        for footprint, area in self._footprints:
            smaller = np.minimum(largest_area(spaces, self._sizes), area)
            shared = footprint.totals(intersection(spaces), slots)
            allowed &= shared <= self._rules.max_overlap * smaller
        for (gains, losses), least in self._sums:
            # No member gains more than the union does, or loses less than the intersection.
            most = gains.totals(union(spaces), slots) if gains else 0
            allowed &= most - (losses.totals(intersection(spaces), slots) if losses else 0) >= least
        if self._centres:
            centres = np.concatenate([spaces[0:2] + spaces[2:4], spaces[4:6] + spaces[6:8] + 1])
            allowed &= self._centres.totals(centres, slots) > 0
        return allowed

    def entrants(self, singles: Ints) -> Ints:
        """Allowed rectangles as the ranking takes them, (5, n): the edges, then the misfit.

        The misfit settles ties, which are common round a lone cluster, as `Sizes` describes.
        """
        edges, slots, sizes = singles[LOW], singles[SLOT], self._sizes
        sums = self._occupied.read(self._occupied.corners(edges, slots)).T.astype(np.int64)
        corners = self._corners.take(slots, axis=1)
        # The sums have wrapped round, but counted from a window's corner they are small.
        places = (sums[1:3] - sums[0] * corners).astype(np.int32).astype(np.int64)
        doubled_centres = edges[:2] + edges[2:] - 2 * corners
        offsets = (2 * places + sums[0] * (1 - doubled_centres)) / (2 * sums[0])
        shift = np.abs(offsets.T - sizes.off_centre).sum(axis=1)
        resizing = np.abs((edges[2:] - edges[:2]).T - sizes.own).sum(axis=1)
        return np.vstack([edges, resizing * 2**32 + np.rint(shift * 2**12).astype(np.int64)])


def _signed(
    draw: Callable[[Box], Ints], corners: Ints, shape: tuple[int, int]
) -> list[Integral | None]:
    """Tables of the cells' positive values and of their negative ones, if there are any."""
    values = np.stack([draw(Box(col, row, *shape)) for col, row in corners.T.tolist()], axis=2)
    tables: list[Integral | None] = []
    for sign, most in ((1, values.max()), (-1, -values.min())):
        table = Integral(corners, shape, 1, np.int64) if most > 0 else None
        if table:
            np.maximum(sign * values, 0, out=table.cells[..., 0])
        tables.append(table and table.seal())
    return tables


def _drawn(
    draw: Callable[[Box], NDArray[np.bool_]],
    corners: Ints,
    shape: tuple[int, int],
    only_near: Cover | None = None,
) -> Integral | None:
    """A table of the cells that `draw` marks, or None if there are none."""
    table, marked = Integral(corners, shape, 1, np.int32), False
    slots = range(corners.shape[1]) if only_near is None else only_near.meeting(corners, shape)
    for slot in slots:
        mask = draw(Box(int(corners[0, slot]), int(corners[1, slot]), *shape))
        table.cells[:, :, slot, 0] = mask
        marked |= bool(mask.any())
    return table.seal() if marked else None
