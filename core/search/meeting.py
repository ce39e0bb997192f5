"""Which rectangles of two sets meet."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..regions.grid import Ints, cell_keys

# Up to this many rectangles, trying every pair is quicker than looking them up.
_FEW = 64
_WORD, _TABULATED = 62, 2**13
# With these signs, all four edges must be less than the opposite edge of what they meet.
_SIGNS = np.array([[1], [1], [-1], [-1]], np.int64)


def meeting(ones: Ints, others: Ints) -> tuple[Ints, Ints]:
    """The pairs of indices for which each rectangle starts before the other ends, on both axes."""
    if min(ones.shape[1], others.shape[1]) <= _FEW:
        met = _meet(ones[:, :, None].astype(np.int32), others.astype(np.int32))
        one, other = np.divmod(np.flatnonzero(met), max(others.shape[1], 1))
        return one, other
    one, other = _nearby(ones, others)
    met = _meet(ones.take(one, axis=1), others.take(other, axis=1))
    return one[met], other[met]


def _meet(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.bool_]:
    return (b[0] < a[2]) & (b[2] > a[0]) & (b[1] < a[3]) & (b[3] > a[1])


def _nearby(ones: Ints, others: Ints) -> tuple[Ints, Ints]:
    """The pairs that may meet, found by sorting `ones` into strips."""
    width, height = (ones[2:] - ones[:2]).max(axis=1).tolist()
    pitch = max(width, (others[2] - others[0]).max(), 1)
    keys = cell_keys(ones[0] // pitch, ones[1])
    order = keys.argsort()
    strips = (others[0] - width + 1) // pitch + np.arange(3)[:, None]
    starts = keys[order].searchsorted(cell_keys(strips, others[1] - height + 1))
    ends = np.maximum(keys[order].searchsorted(cell_keys(strips, others[3])), starts)
    other = np.repeat(np.tile(np.arange(others.shape[1]), 3), (ends - starts).ravel())
    return order[spans(starts.ravel(), ends.ravel())], other


class FirstMet:
    """Finds the first of some fixed rectangles that each of many others meets.

    For each edge, a table gives the set of the rectangles that lie beyond it, as bits.
    """

    def __init__(self, rectangles: Ints) -> None:
        self._count = count = rectangles.shape[1]
        bits = np.zeros((-(-count // _WORD), count), np.int64)
        numbers = np.arange(count, dtype=np.int64)
        bits[numbers // _WORD, numbers] = 1 << numbers % _WORD
        edges = rectangles * _SIGNS
        orders = edges.argsort(axis=1)
        self._edges = np.take_along_axis(edges, orders, axis=1)
        self._sets = np.zeros((len(bits), 4, count + 1), np.int64)
        np.cumsum(bits[:, orders], axis=2, out=self._sets[:, :, 1:])
        # Where the edges lie close together, a table is far quicker than bisection.
        self._places = None
        if count and (self._edges[:, -1] - self._edges[:, 0]).max() < _TABULATED:
            gaps = np.ones((4, count + 1), np.int64)
            gaps[:, 1:-1] = self._edges[:, 1:] - self._edges[:, :-1]
            self._places = list(map(np.arange(count + 1, dtype=np.int64).repeat, gaps))

    def of(self, others: Ints) -> Ints:
        """Its index for each of `others`, as in `meeting`, or else the number of rectangles."""
        opposite = np.concatenate([others[2:4], -others[:2]])
        if self._places is None:
            places = [edges.searchsorted(own) for edges, own in zip(self._edges, opposite)]
        else:
            opposite -= self._edges[:, :1]
            places = [table.take(own, mode="clip") for table, own in zip(self._places, opposite)]
        first = np.full(others.shape[1], self._count, np.int64)
        for word in reversed(range(len(self._sets))):
            west, south, east, north = map(np.take, self._sets[word], places)
            met = west & south & east & north
            (found,) = met.nonzero()
            lowest = met[found] & -met[found]
            first[found] = np.frexp(lowest)[1] + (word * _WORD - 1)
        return first
