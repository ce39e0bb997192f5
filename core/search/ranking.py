"""Distinct places: result i is the best rectangle that keeps clear of all better results."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..progress import SILENT, Progress
from ..regions.grid import Ints, cell_keys
from .bounds import Scores
from .scan import Windows
from .spaces import Sizes, grown, innermost, largest_area

# Up to this many rectangles, trying every pair is quicker than looking them up.
_FEW = 64
_WORD, _TABULATED = 62, 2**13
# With these signs, all four edges must be less than the opposite edge of what they meet.
_SIGNS = np.array([[1], [1], [-1], [-1]], np.int64)


class ScoredRectangle(NamedTuple):
    """A rectangle of cells and its score. Less is better; this order also settles ties."""

    score: float
    misfit: int
    west: int
    south: int
    east: int
    north: int

    @property
    def edges(self) -> tuple[int, int, int, int]:
        return self.west, self.south, self.east, self.north


# Bounds on the pairs compared at a time, which keep a large COUNT within memory.
_PAIRS, _RIVALS = 2**22, 128
# Up to so many results are chosen one at a time.
_ONE_BY_ONE = 128
_UNFILLED = ScoredRectangle(math.inf, 0, 0, 0, 0, 0)


class Ranking:
    """The results among the rectangles offered so far.

    They are provisional: one better rectangle can knock out several, and make the last result
    worse. So what they rule out is only set aside, under a `Proviso`.
    """

    def __init__(
        self, count: int, max_overlap: float, gap: int = 0, progress: Progress = SILENT
    ) -> None:
        """Results that may not overlap at all can also be asked to keep a `gap` of some cells."""
        self._progress = progress
        self.count, self.max_overlap, self.gap = count, max_overlap, gap
        self.results: list[ScoredRectangle] = []
        self._rectangles = np.empty((5, 0), dtype=np.int64)
        self._scores = np.empty(0, dtype=np.float32)
        self._first_overlap: FirstOverlap | None = None

    @property
    def last(self) -> ScoredRectangle:
        """The result to beat."""
        return self.results[-1] if len(self.results) == self.count else _UNFILLED

    @property
    def limit(self) -> np.float32:
        """The score to beat, or to tie with."""
        return np.float32(self.last.score)

    def offer(self, rectangles: Ints, scores: Scores) -> None:
        """Consider rectangles (5, n): their edges, and then their misfit."""
        hopeful = np.flatnonzero(scores <= self.limit)
        if not len(hopeful):
            return
        # Results that beat all the newcomers stand.
        kept = int(np.searchsorted(self._scores, scores[hopeful].min()))
        rectangles = np.hstack([self._rectangles[:, kept:], rectangles[:, hopeful]])
        scores = np.concatenate([self._scores[kept:], scores[hopeful]])
        order = np.lexsort((*rectangles[3::-1], rectangles[4], scores))
        rectangles, scores = rectangles.take(order, axis=1), scores[order]
        chosen = self._choose(rectangles, self._rectangles[:, :kept])
        edges = rectangles[:, chosen][[4, 0, 1, 2, 3]].tolist()
        tail = list(map(ScoredRectangle, scores[chosen].tolist(), *edges))
        if tail == self.results[kept:]:
            return
        self.results, self._first_overlap = self.results[:kept] + tail, None
        self._rectangles = np.hstack([self._rectangles[:, :kept], rectangles[:, chosen]])
        self._scores = np.concatenate([self._scores[:kept], scores[chosen]])

    def _choose(self, rectangles: Ints, standing: Ints) -> list[int]:
        """The rectangles, given the best first, that follow the `standing` results."""
        chosen: list[int] = []
        room, start, step = self.count - standing.shape[1], 0, 64
        if room <= _ONE_BY_ONE and not self.max_overlap:
            return self._apart(rectangles, standing, room)
        while start < rectangles.shape[1] and len(chosen) < room:
            self._progress.check()
            first, batch = start, rectangles[:, start : start + step]
            free = np.ones(batch.shape[1], dtype=bool)
            free[self._clashes(standing, batch)[1]] = False
            (left,) = free.nonzero()
            # Pairs among the rest are costly, so many of them are taken in several turns.
            start, step = start + (step if len(left) <= _RIVALS else int(left[_RIVALS])), 4096
            left = left[:_RIVALS]
            taken = self._greedy(batch[:, left])[: room - len(chosen)]
            standing = np.hstack([standing, batch[:, left[taken]]])
            chosen += (left[taken] + first).tolist()
        return chosen

    def _apart(self, rectangles: Ints, standing: Ints, room: int) -> list[int]:
        """A quicker `_choose`, for a few results that may not overlap at all."""
        chosen: list[int] = []
        free = np.ones(rectangles.shape[1], dtype=bool)
        free[overlapping_pairs(grown(standing[:4], self.gap), rectangles[:4])[1]] = False
        west, south, east, north = rectangles[:4]
        while len(chosen) < room and free[(at := int(free.argmax()))]:
            chosen.append(at)
            free &= (
                (west >= east[at] + self.gap)
                | (east <= west[at] - self.gap)
                | (south >= north[at] + self.gap)
                | (north <= south[at] - self.gap)
            )
        return chosen

    def _greedy(self, rectangles: Ints) -> list[int]:
        count = rectangles.shape[1]
        compatible = np.ones((count, count), dtype=bool)
        compatible[self._clashes(rectangles, rectangles)] = False
        free, taken = np.ones(count, dtype=bool), []
        while free.any():
            taken.append(int(free.argmax()))
            free &= compatible[taken[-1]]
        return taken

    def _clashes(self, results: Ints, rectangles: Ints) -> tuple[Ints, Ints]:
        """The pairs of a result and a rectangle that overlap too much, or are the same."""
        least = np.minimum(
            *((each[2:4] - each[:2]).min(axis=1, initial=2**20) for each in (results, rectangles))
        )
        one, other = self._deep(results, rectangles, least)
        if not self.max_overlap:
            return one, other
        a, b = results[:4, one], rectangles[:4, other]
        shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).prod(axis=0)
        smaller = np.minimum((a[2:] - a[:2]).prod(axis=0), (b[2:] - b[:2]).prod(axis=0))
        clash = (shared > self.max_overlap * smaller) | (a == b).all(axis=0)
        return one[clash], other[clash]

    def _deep(self, results: Ints, inner: Ints, least: Ints) -> tuple[Ints, Ints]:
        """The pairs of a result and a rectangle that reach far enough into each other to clash."""
        depth = np.minimum(self.max_overlap * least - 1e-9, least - 1).clip(0).astype(np.int64)
        depth -= self.gap
        return overlapping_pairs(results[:4] + np.concatenate([depth, -depth])[:, None], inner[:4])

    def holds(self, spaces: Ints) -> NDArray[np.bool_]:
        """Whether each space is just one of the results."""
        held, edges = np.zeros(spaces.shape[1], dtype=bool), self._rectangles[:4]
        result, space = overlapping_pairs(edges, spaces[:4])
        same = (np.tile(edges[:, result], (2, 1)) == spaces[:8, space]).all(axis=0)
        held[space[same]] = True
        return held

    def caps(self, spaces: Ints, sizes: Sizes) -> Scores:
        """The score to beat or tie with in each space: the limit, or a blocking result's."""
        if not self.max_overlap:
            self._first_overlap = self._first_overlap or FirstOverlap(
                grown(self._rectangles[:4], self.gap)
            )
            return np.append(self._scores, self.limit).take(
                self._first_overlap.of(innermost(spaces))
            )
        caps, least = np.full(spaces.shape[1], self.limit), sizes.columns()[0]
        step = _PAIRS // max(len(self.results), 1)
        for start in range(0, len(caps) if self.results else 0, step):
            self._progress.check()
            batch = spaces[:, start : start + step]
            result, space = self._deep(self._rectangles, innermost(batch), least[:, 0])
            others, own = self._rectangles[:4, result], batch[:, space]
            sides = others[2:] - others[:2]
            shared = np.minimum(own[2:4] - others[:2], others[2:] - own[4:6])
            shared = np.minimum(shared, np.minimum(np.maximum(own[2:4] - own[4:6], least), sides))
            smaller = np.minimum(largest_area(own, sizes), sides[0] * sides[1])
            sure = shared[0] * shared[1] > self.max_overlap * smaller
            result, space = result[sure], space[sure]
            np.minimum.at(caps, start + space, self._scores[result])
        return caps


class Proviso(NamedTuple):
    """What was assumed when part of some windows was dropped.

    It was all worse than `last`, or overlapped one of the `blockers` and was worse than that.
    """

    windows: Ints
    last: ScoredRectangle
    blockers: list[ScoredRectangle]

    def broken(self, ranking: Ranking, windows: Windows) -> Ints:
        """The windows to search again."""
        if ranking.last > self.last:
            return self.windows
        current = set(ranking.results)
        gone = [old.edges for old in self.blockers if old < ranking.last and old not in current]
        edges = np.array(gone, dtype=np.int64).reshape(-1, 4, 1)
        edges += ranking.gap * np.array([[-1], [-1], [1], [1]])
        low = windows.corners[:, self.windows]
        meets = (edges[:, :2] < low + np.array(windows.shape)[:, None]) & (edges[:, 2:] > low)
        return self.windows[meets.all(axis=1).any(axis=0)]


def overlapping_pairs(ones: Ints, others: Ints) -> tuple[Ints, Ints]:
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


class FirstOverlap:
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
        """The index of the first that each of `others` overlaps, or else their number."""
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
