"""Distinct places: result i is the best rectangle that overlaps no better result too much."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..arrays import NDArray
from ..progress import SILENT, Progress
from ..regions.grid import Ints
from .meeting import FirstMet, meeting
from .spaces import Sizes, grown, innermost, largest_area
from .windows import Windows

Scores = NDArray[np.float32]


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
        self._first_met: FirstMet | None = None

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
        self.results, self._first_met = self.results[:kept] + tail, None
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
        """The same for a few results that may not overlap at all."""
        chosen: list[int] = []
        free = np.ones(rectangles.shape[1], dtype=bool)
        free[meeting(grown(standing[:4], self.gap), rectangles[:4])[1]] = False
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
        return meeting(results[:4] + np.concatenate([depth, -depth])[:, None], inner[:4])

    def holds(self, spaces: Ints) -> NDArray[np.bool_]:
        """Whether each space is just one of the results."""
        held, edges = np.zeros(spaces.shape[1], dtype=bool), self._rectangles[:4]
        result, space = meeting(edges, spaces[:4])
        same = (np.tile(edges[:, result], (2, 1)) == spaces[:8, space]).all(axis=0)
        held[space[same]] = True
        return held

    def caps(self, spaces: Ints, sizes: Sizes) -> Scores:
        """The score to beat or tie with in each space: the limit, or a blocking result's."""
        if not self.max_overlap:
            self._first_met = self._first_met or FirstMet(grown(self._rectangles[:4], self.gap))
            return np.append(self._scores, self.limit).take(self._first_met.of(innermost(spaces)))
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
