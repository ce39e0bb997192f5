"""Search spaces in batches.

A batch is an integer array (9, n). Rows 0 to 3 hold the least west, south, east and north edge
of a space's rectangles, in cells; rows 4 to 7 the greatest; row 8 the slot of its window.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..arrays import NDArray
from ..regions.grid import Box, Ints

LOW, HIGH, SLOT = slice(0, 4), slice(4, 8), 8


class Sizes(NamedTuple):
    """The least and the greatest (width, height) of a result, in cells.

    Among ties, the best has the query's `own` size, and its occupied cells are as far `off_centre`
    as the query's are.
    """

    least: tuple[int, int]
    greatest: tuple[int, int]
    own: tuple[int, int]
    off_centre: tuple[float, float] = (0, 0)

    @classmethod
    def around(cls, sides: tuple[float, float], cells: tuple[int, int], ratio: float) -> Sizes:
        """Sides within `ratio` of the query's true `sides`, or else the `cells` it spans."""
        if ratio == 1:
            return cls(cells, cells, cells)
        spans = []
        for side, own in zip(sides, cells):
            low, high = max(math.ceil(side / ratio - 1e-3), 1), math.floor(side * ratio + 1e-3)
            spans.append((low, high) if low <= high else (own, own))
        return cls((spans[0][0], spans[1][0]), (spans[0][1], spans[1][1]), cells)

    def swapped(self) -> Sizes:
        """The sizes of the query turned by a quarter."""
        return Sizes(self.least[::-1], self.greatest[::-1], self.own[::-1], self.off_centre[::-1])

    @property
    def usual(self) -> Ints:
        """The allowed size (2, 1) that is nearest to the query's own."""
        usual: Ints = np.clip(np.array(self.own, np.int64)[:, None], *self.columns())
        return usual

    def columns(self) -> tuple[Ints, Ints]:
        """Both limits as (2, 1) arrays, to set against a batch."""
        return np.array(self.least)[:, None], np.array(self.greatest)[:, None]


def anchored(corners: Ints, block: Ints, sizes: Sizes, slots: Ints) -> Ints:
    """Spaces of all rectangles whose south-west corner is in a `block` (2, 1) at `corners`."""
    least, greatest = sizes.columns()
    last = corners + block - 1
    return np.concatenate([corners, corners + least, last, last + greatest, slots[None]])


def singletons(rectangles: Ints, slots: Ints) -> Ints:
    """Spaces of one rectangle each."""
    return np.concatenate([rectangles, rectangles, slots[None]])


def union(spaces: Ints) -> Ints:
    """The rectangle (4, n) that holds every member."""
    return np.concatenate([spaces[0:2], spaces[6:8]])


def intersection(spaces: Ints) -> Ints:
    """The rectangle (4, n) that every member holds; where there is none, one without area."""
    return grown(innermost(spaces), 0)


def innermost(spaces: Ints) -> Ints:
    """The innermost position (4, n) of each edge. They may cross."""
    return np.concatenate([spaces[4:6], spaces[2:4]])


def grown(rectangles: Ints, margin: int, block: Ints | None = None, inward: bool = False) -> Ints:
    """Rectangles with their edges moved out, and without area where those then cross.

    With a `block` (2, 1), the blocks that they touch, or `inward` those that they hold whole.
    """
    low, high = rectangles[:2] - margin, rectangles[2:] + margin
    if block is not None:
        low, high = (
            (-(-low // block), high // block) if inward else (low // block, -(-high // block))
        )
    return np.concatenate([low, np.maximum(high, low)])


def hulls(rectangles: Ints, slots: Ints) -> tuple[Ints, tuple[int, int], list[Box], Ints]:
    """Windows cropped to some rectangles (4, n), whose `slots` come in runs.

    Gives the windows' corners, one shape that suits them all, the box round the rectangles of
    each, and the rectangles' new slots.
    """
    starts = np.diff(slots, prepend=-1) != 0
    firsts = np.flatnonzero(starts)
    corners = np.minimum.reduceat(rectangles[:2], firsts, axis=1)
    sides = np.maximum.reduceat(rectangles[2:], firsts, axis=1) - corners
    boxes = [Box(*box) for box in np.concatenate([corners, sides]).T.tolist()]
    return corners, (int(sides[0].max()), int(sides[1].max())), boxes, np.cumsum(starts) - 1


def is_single(spaces: Ints) -> NDArray[np.bool_]:
    """Whether each space is one rectangle."""
    single: NDArray[np.bool_] = (spaces[LOW] == spaces[HIGH]).all(axis=0)
    return single


def largest_area(spaces: Ints, sizes: Sizes) -> Ints:
    """No member has a greater area than this."""
    sides = np.minimum(spaces[6:8] - spaces[0:2], sizes.columns()[1])
    area: Ints = sides[0] * sides[1]
    return area


def middles(spaces: Ints, sizes: Sizes, usual: bool = False) -> Ints:
    """A typical member of each space, as a space. With `usual`, one of about the query's size."""
    least, greatest = sizes.columns()
    edges = (spaces[LOW] + spaces[HIGH]) // 2
    if usual:
        edges[2:] = np.clip(edges[:2] + sizes.usual, spaces[2:4], spaces[6:8])
    edges[2:] = np.clip(edges[2:], edges[:2] + least, edges[:2] + greatest)
    return singletons(edges, spaces[SLOT])


def split(spaces: Ints, sizes: Sizes) -> Ints:
    """Halve the interval of each space that leaves most ground in doubt, if it has any."""
    count, widths = spaces.shape[1], spaces[HIGH] - spaces[LOW]
    lengths = 4 * (spaces[7:5:-1] - spaces[1::-1])
    # That ground and its side in one number, as argmax is slow across rows.
    ranked = (widths * np.concatenate([lengths, lengths]) + np.arange(4)[:, None]).max(axis=0)
    parents = np.flatnonzero(ranked >= 4)
    side = ranked[parents] & 3
    width = widths.take(side * count + parents)
    halves = np.concatenate([spaces, spaces.take(parents, axis=1)], axis=1)
    flat, stride = halves.reshape(-1), halves.shape[1]
    place = side * stride
    middle = flat[place + parents] + (width >> 1)
    flat[place + parents + 4 * stride] = middle
    flat[place + np.arange(count, stride)] = middle + 1
    least, greatest = sizes.columns()
    np.maximum(halves[2:4], halves[0:2] + least, out=halves[2:4])
    np.minimum(halves[6:8], halves[4:6] + greatest, out=halves[6:8])
    np.maximum(halves[0:2], halves[2:4] - greatest, out=halves[0:2])
    np.minimum(halves[4:6], halves[6:8] - least, out=halves[4:6])
    return halves
