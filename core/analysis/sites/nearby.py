"""Sums of what lies near many places, at a cost that follows the places and not the extent."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ...arrays import NDArray
from ...attributes.vectors import offsets, spans
from ...embedding.counts import Counts
from ...regions.grid import Box, Ints, cell_keys, cells_of
from ...regions.index import PointIndex
from ...regions.points import Bounds, Points

Floats = NDArray[np.float64]
# Gives the positions (n, 2) and the values (n, columns) of at least all that lies in some bounds.
Contents = Callable[[Bounds], tuple[Floats, Floats]]

# A soft circle counts in full up to half its reach, by half at its reach, and not beyond this.
FADED = 1.5
_PAIRS_AT_ONCE = 2**21
_POOLED_SIDES, _POOLED_PLACES = 4, 250


def closeness(distances: Floats, reach: float, soft: bool = True) -> Floats:
    """How much something counts at these distances from a place."""
    return np.clip(FADED - distances / reach, 0, 1) if soft else (distances <= reach).astype(float)


def distances_between(these: Floats, those: Floats) -> Floats:
    """The distances (these, those) between positions."""
    east, north = these[:, :1] - those[:, 0], these[:, 1:] - those[:, 1]
    east *= east
    east += np.square(north, out=north)
    return np.asarray(np.sqrt(east, out=east))


def clusters(xy: Floats, side: float, margin: float) -> Iterator[tuple[Ints, Bounds]]:
    """The rows of the positions in each square of this side, and their bounds with a margin."""
    keys = cell_keys(*cells_of(xy, side))
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(xy) else ():
        (west, south), (east, north) = xy[rows].min(axis=0) - margin, xy[rows].max(axis=0) + margin
        yield rows, (west, south, east, north)


def sums_near(
    xy: Floats,
    contents: Contents,
    width: int,
    reach: float,
    side: float,
    soft: bool = True,
    sparse: bool = True,
) -> Floats:
    """The sums (places, width) within `reach`. Places in one square of this `side` go together.

    If the contents are `sparse` where the places are, so do the few places of a larger square.
    """
    sums = np.zeros((len(xy), width))
    for rows, bounds in _pooled(xy, side, reach * (FADED if soft else 1), sparse):
        positions, values = contents(bounds)
        step = max(_PAIRS_AT_ONCE // max(len(positions), 1), 1)
        for start in range(0, len(rows) if len(positions) else 0, step):
            part = rows[start : start + step]
            sums[part] = closeness(distances_between(xy[part], positions), reach, soft) @ values
    return sums


def _pooled(xy: Floats, side: float, margin: float, sparse: bool) -> Iterator[tuple[Ints, Bounds]]:
    for rows, bounds in clusters(xy, _POOLED_SIDES * side if sparse else side, margin):
        if len(rows) <= _POOLED_PLACES or not sparse:
            yield rows, bounds
        else:
            yield from ((rows[part], box) for part, box in clusters(xy[rows], side, margin))


class Scatter:
    """Bare positions, sorted into cells so that those near a place are found at once."""

    def __init__(self, xy: Floats, cell_size: float) -> None:
        self.xy, self._cell_size, self._sorted = xy, cell_size, PointIndex(xy, cell_size)

    def rows_in(self, bounds: Bounds) -> Ints:
        """The rows in the cells that reach into some bounds."""
        return self._sorted.order[self._sorted.rows_in(Box.around(bounds, self._cell_size))]

    def count_near(self, xy: Floats, reach: float, soft: bool = True) -> Floats:
        """How many lie within `reach` of each place."""

        def contents(bounds: Bounds) -> tuple[Floats, Floats]:
            rows = self.rows_in(bounds)
            return self.xy[rows], np.ones((len(rows), 1))

        return sums_near(xy, contents, 1, reach, max(2 * reach, self._cell_size), soft)[:, 0]

    def pairs(self, xy: Floats, reach: float) -> tuple[Ints, Ints, Floats]:
        """Each place with each position within a short `reach`, and their distance.

        The pairs are in the order of the places, and for each place the nearest comes first.
        """
        places, rows, gaps = self.unsorted_pairs(xy, reach)
        order = np.lexsort((gaps, places))
        return places[order], rows[order], gaps[order]

    def unsorted_pairs(self, xy: Floats, reach: float) -> tuple[Ints, Ints, Floats]:
        """The `pairs` in any order, which is quicker."""
        size, index = self._cell_size, self._sorted
        corners, side = np.array(cells_of(xy - reach, size)), int(np.ceil(2 * reach / size)) + 1
        starts, ends = (index.starts[each] for each in index.index.columns(corners, side, side))
        counts, rows = (ends - starts).sum(axis=1), spans(starts.ravel(), ends.ravel())
        steps = index.xy.take(rows, axis=0) - xy.repeat(counts, axis=0)
        squares = np.square(steps[:, 0]) + np.square(steps[:, 1])
        (near,) = np.nonzero(squares <= reach**2)
        places = np.arange(len(xy), dtype=np.int64).repeat(counts)
        return places[near], index.order[rows[near]], np.sqrt(squares[near])


def theme_values(points: Points, shares: Floats) -> Floats:
    """Each point's weight, then its amount of each theme, from the categories' `shares`."""
    attributes = points.attributes
    values = np.zeros((len(points), 1 + shares.shape[1]))
    values[:, 0], filled = points.weights, np.diff(attributes.starts) > 0
    entries = shares[attributes.categories] * points.amounts()[:, None]
    if len(entries) == len(points) and filled.all():
        values[:, 1:] = entries
    elif filled.any():
        values[filled, 1:] = np.add.reduceat(entries, attributes.starts[:-1][filled])
    return values


def point_contents(counts: Counts, shares: Floats, merged: bool) -> Contents:
    """A layer's `theme_values`. If `merged`, the points of each cell act as one, at their mean."""

    def contents(bounds: Bounds) -> tuple[Floats, Floats]:
        rows, lengths = counts.rows(counts.index.in_box(Box.around(bounds, counts.cell_size)))
        points = counts.points.take(rows)
        values = theme_values(points, shares)
        if not merged or not len(rows):
            return points.xy, values
        firsts = offsets(lengths)[:-1]
        means = np.add.reduceat(points.xy, firsts) / lengths[:, None]
        return means, np.add.reduceat(values, firsts)

    return contents
