"""Windows and rectangles made of blocks of cells, whose channels take a byte each."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..regions.grid import CellIndex, Ints, cell_keys
from .profile import LayerProfile
from .tables import Vectors

# A byte's value: its root rises in even steps up to about one point, and by 6% a step from there.
_KNEE, _STEPS = 1.28, 16
_VALUES = ((_KNEE * np.sinh(np.arange(256) / _STEPS)) ** 2).astype(np.float32)
_SCORED_AT_ONCE = 128
# The cells round a middle that `middle_sums` may be asked for.
_MIDDLE_REACH = 8


def to_levels(sums: NDArray[np.floating]) -> NDArray[np.uint8]:
    """The nearest bytes."""
    # Most blocks lack most categories.
    levels, held = np.zeros(sums.shape, np.uint8), np.flatnonzero(sums != 0)
    roots = np.sqrt(sums.take(held), dtype=np.float32)
    levels.put(held, np.minimum(np.rint(_STEPS * np.arcsinh(roots / _KNEE)), 255).astype(np.uint8))
    return levels


def from_levels(levels: NDArray[np.uint8]) -> Vectors:
    """What some bytes stand for."""
    return _VALUES.take(levels)


def level_totals(levels: NDArray[np.uint8], weights: NDArray[Any] | None = None) -> NDArray[Any]:
    """What each row of bytes, of which few are above 0, adds up to. Columns may have `weights`."""
    return _totals(*_entries(levels), weights, len(levels))


def _entries(levels: NDArray[np.uint8]) -> tuple[Ints, Ints, Vectors]:
    rows, columns = np.divmod(np.flatnonzero(levels > 0), levels.shape[1])
    return rows, columns, from_levels(levels[rows, columns])


def _totals(rows: Ints, columns: Ints, values: Vectors, weights: Any, count: int) -> NDArray[Any]:
    return np.bincount(rows, values if weights is None else values * weights[columns], count)


def _after_empty_land(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.concatenate([np.zeros((1, levels.shape[1]), np.uint8), levels])


def chunks(count: int, size: int) -> list[Ints]:
    """The numbers below `count`, at most `size` at a time."""
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


class Rows(Protocol):
    """An array, or one in a file of which some rows can be read."""

    def __getitem__(self, rows: Any) -> NDArray[np.uint8]: ...


class BlockGrid(Protocol):
    """The inhabited blocks of a grid. Each source has some `columns` of their `levels`."""

    @property
    def side(self) -> int: ...
    @property
    def profile(self) -> LayerProfile: ...
    @property
    def columns(self) -> Mapping[str, slice]: ...
    @property
    def index(self) -> CellIndex: ...
    @property
    def levels(self) -> Rows: ...


class BlockRectangles:
    """One small set of rectangles, laid round each of some `middles` (2, n) among the blocks.

    A rectangle is one of the intervals `across` (k, 2) with one of those `up`, in cells from the
    centre of its middle block. It holds a share of each block that it covers in part. The
    blocks are read out to `margin` cells beyond the rectangles.
    """

    def __init__(
        self,
        blocks: BlockGrid,
        middles: Ints,
        intervals: Sequence[NDArray[np.float64]],
        margin: int = 0,
    ) -> None:
        self.profile, self._blocks, self._intervals = blocks.profile, blocks, intervals
        self.margin, self._cut = margin, dict[tuple[int, ...], Ints]()
        across, up = (self._radius(ends, margin) for ends in intervals)
        # The blocks of a column follow one another, so one bisection finds them all.
        known, height = blocks.index.keys, 2 * up + 1
        steps = np.arange(-across, across + 1, dtype=np.int64)
        feet = cell_keys(middles[0][:, None] + steps, middles[1][:, None] - up).ravel()
        starts, ends = known.searchsorted(feet), known.searchsorted(feet + height)
        found = spans(starts, ends)
        columns = np.repeat(np.arange(len(feet), dtype=np.int64) * height - feet, ends - starts)
        places = np.full((middles.shape[1], len(steps), height), -1, np.int64)
        places.reshape(-1)[columns + known[found]] = found
        # Each block is read once. Row 0 is empty land, and those of the margin come last.
        inner_x, inner_y = (
            slice(max(whole - own, 0), whole + own + 1)
            for whole, own in zip((across, up), map(self._inner_radius, intervals))
        )
        inner, outer = np.zeros((2, len(known) + 1), bool)
        inner[places[:, inner_x, inner_y]], outer[found] = True, True
        near, far = np.flatnonzero(inner[:-1]), np.flatnonzero(outer & ~inner)
        self._rows, numbers = np.concatenate([near, far]), np.zeros(len(known) + 1, np.int64)
        numbers[self._rows] = np.arange(1, len(self._rows) + 1)
        self._places = numbers.take(places)
        self._levels = _after_empty_land(blocks.levels[near])
        self._sparse: dict[str, tuple[Ints, Ints, Vectors]] = {}

    def values(self, source: str, columns: Any = slice(None)) -> Vectors:
        """Some channels of a source in each block under the rectangles, or round their middles."""
        return from_levels(self._levels[:, self._blocks.columns[source]][:, columns])

    def wide_values(self, source: str) -> Vectors:
        """A source's channels in those blocks, and then in the blocks of the margin."""
        levels = self._blocks.levels[:, self._blocks.columns[source]]
        return from_levels(_after_empty_land(levels[self._rows]))

    def amounts(self, source: str, weights: NDArray[Any] | None = None) -> NDArray[np.floating]:
        """The weighted total of a sparse source's channels in each block of `values`."""
        if source not in self._sparse:
            self._sparse[source] = _entries(self._levels[:, self._blocks.columns[source]])
        return _totals(*self._sparse[source], weights, len(self._levels))

    def totals(self, values: NDArray[np.floating]) -> Vectors:
        """The sums (middles, rectangles) of one value for each block."""
        places, shares = self._covering(0)
        return np.asarray(values[places] @ shares.T, np.float32)

    def sums(self, values: Vectors, margin: int = 0) -> Vectors:
        """The sums (middles, rectangles, channels) over the rectangles grown by `margin` cells."""
        places, shares = self._covering(margin)
        return np.concatenate([shares @ values.take(places[rows], 0) for rows in self._chunks()])

    def middle_sums(self, values: Vectors, radii: Sequence[int]) -> Vectors:
        """The sums (middles, rectangles, channels) of nested squares round each one's middle."""
        # Rectangles of several sizes share a middle.
        (across, one), (up, other) = (
            np.unique(ends.mean(axis=1).round(6), return_inverse=True) for ends in self._intervals
        )
        spots = [np.column_stack([each, each]) for each in (across, up)]
        places, _ = self._covering(max(radii), spots)
        shares = sum(self._covering(each, spots, max(radii))[1] for each in radii)
        sums = np.concatenate([shares @ values.take(places[rows], 0) for rows in self._chunks()])
        return sums.take((one[:, None] * len(up) + other).ravel(), axis=1)

    def squares(
        self,
        values: Vectors,
        curve: Callable[[Vectors], Vectors],
        query: NDArray[np.floating],
        margin: int = 0,
    ) -> Vectors:
        """The squared differences (middles, rectangles) of those sums, curved, from a query."""
        (places, shares), squares = self._covering(margin), []
        for rows in self._chunks():
            gaps = curve(shares @ values.take(places[rows], 0))
            gaps -= query.astype(np.float32)
            squares.append(np.einsum("ijk,ijk->ij", gaps, gaps))
        return np.concatenate(squares)

    def maxima(self, values: Vectors) -> Vectors:
        """The maxima (middles, channels) over the blocks that most rectangles cover."""
        places, shares = self._covering(0)
        covered = shares.mean(axis=0)
        return np.asarray(values[places[:, covered > 0.3 * covered.max()]].max(axis=1))

    def _chunks(self) -> list[Ints]:
        return chunks(len(self._places), _SCORED_AT_ONCE)

    def _inner_radius(self, ends: NDArray[np.float64]) -> int:
        return max(self._radius(ends, 0), self._radius(ends.mean(axis=1), _MIDDLE_REACH))

    def _radius(self, ends: NDArray[np.float64], margin: int) -> int:
        # The last fifth of a block is not worth another ring of them.
        return max(math.ceil((ends.max() + margin) / self._blocks.side - 0.7), 0)

    def _covering(
        self, margin: int, intervals: Sequence[NDArray[np.float64]] = (), reach: int | None = None
    ) -> tuple[Ints, Vectors]:
        """The rows (middles, k) of the blocks under the rectangles, and their shares (n, k).

        Other `intervals` may stand for the rectangles, with the blocks of a wider `reach`.
        """
        side, shares, cut, radii = self._blocks.side, [], [], []
        for axis, ends in enumerate(intervals or self._intervals, 1):
            middle = int(self._places.shape[axis]) // 2
            radius = min(self._radius(ends, margin if reach is None else reach), middle)
            lines = (np.arange(-radius, radius + 2) - 0.5) * side
            low, high = ends[:, :1] - margin, ends[:, 1:] + margin
            shares.append(np.diff(np.clip(lines, low, np.maximum(low, high)), axis=1) / side)
            cut.append(slice(middle - radius, middle + radius + 1))
            radii.append(radius)
        width = shares[0].shape[1] * shares[1].shape[1]
        if (key := tuple(radii)) not in self._cut:
            self._cut[key] = self._places[:, cut[0], cut[1]].reshape(len(self._places), width)
        places = self._cut[key]
        both = shares[0][:, None, :, None] * shares[1][:, None]
        return places, both.reshape(-1, places.shape[1]).astype(np.float32)
