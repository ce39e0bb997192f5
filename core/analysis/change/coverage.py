"""The ground that only one of two dates covers, as when an extract was cut at another border.

A layer of points does not say where it ends. A date is taken not to cover a wide stretch in which
it has no point at all, although the other date has many. One new mall on empty land, or one square
that lost everything, is too small for that, and counts as a change.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...arrays import NDArray
from ...further.source import Footprint
from ...regions.grid import Ints, cell_keys, cells_of, distinct
from ..areas import Floats, square_size

# A stretch spans this many of the layer's squares, and should have held this many points.
_WIDE, _MISSED = 5, 30
# Stretches are sought on cells of half a square, and then on cells so many times twice as large,
# which join scattered villages.
_DOUBLINGS = 4
# The other date's points are out of reach so many squares beyond the outline of a date's own.
_FAR = 2
_NEIGHBOURS = cell_keys(*(np.indices((3, 3), dtype=np.int64) - 1)).ravel()


class OneDateGround:
    """The cells in which either date's positions (n, 2) lie beyond the other's ground."""

    def __init__(self, earlier: Floats, later: Floats) -> None:
        size = square_size(np.vstack([earlier, later]))
        self._cell_size = size / 2
        found = [_uncovered(*pair, size) for pair in ((earlier, later), (later, earlier))]
        # The border itself runs through the cells next to those.
        self._keys = _with_neighbours(np.concatenate(found))

    def holds(self, xy: Floats) -> NDArray[np.bool_]:
        """Whether each position lies on such ground."""
        return np.asarray(np.isin(cell_keys(*cells_of(xy, self._cell_size)), self._keys))


def _uncovered(own: Floats, other: Floats, size: float) -> Ints:
    """The keys of the cells of half a square that hold `other` points and lie beyond `own`."""
    (own_cells, _), (cells, counts) = (_occupied(xy, size / 2) for xy in (own, other))
    missed = counts * min(len(own) / len(other), 1)
    found = ~Footprint.around(own).holds((cells.T + 0.5) * size / 2, _FAR * size)
    squares = cell_keys(*cells >> 1)
    for doublings in range(_DOUBLINGS + 1):
        keys, which = np.unique(cell_keys(*cells >> doublings), return_inverse=True)
        near = _with_neighbours(distinct(cell_keys(*own_cells >> doublings)))
        # A cell is bare if it is part of any block of 3 × 3 cells that has none of `own`.
        bare = ~np.isin(keys[:, None] + _NEIGHBOURS, near).all(axis=1)
        stretch = np.zeros(len(keys), np.int64)
        for number, members in enumerate(_connected(keys[bare]), 1):
            stretch[keys.searchsorted(members)] = number
        stretch = stretch[which]
        spans = np.bincount(np.unique([stretch, squares], axis=1)[0])
        wide = (spans >= _WIDE) & (np.bincount(stretch, missed) >= _MISSED)
        found |= wide[stretch] & (stretch > 0)
    return cell_keys(*cells[:, found])


def _occupied(xy: Floats, cell_size: float) -> tuple[Ints, Ints]:
    """The column and row (2, n) of each cell that holds positions, and how many it holds."""
    cells = np.array(cells_of(xy, cell_size))
    _, firsts, counts = np.unique(cell_keys(*cells), return_index=True, return_counts=True)
    return cells[:, firsts], counts


def _with_neighbours(keys: Ints) -> Ints:
    return distinct(keys[:, None] + _NEIGHBOURS)


def _connected(keys: Ints) -> Iterator[list[int]]:
    """The sets of cells that touch each other, at a side or a corner."""
    left, steps = set(keys.tolist()), _NEIGHBOURS.tolist()
    while left:
        members = [left.pop()]
        for key in members:  # which grows meanwhile
            touching = left.intersection(key + step for step in steps)
            left -= touching
            members += touching
        yield members
