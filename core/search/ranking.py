"""Distinct places: result i is the best rectangle that overlaps no better result too much."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..regions.grid import Ints
from .spaces import Sizes, largest_area
from .windows import Windows

Scores = NDArray[np.float32]


class Result(NamedTuple):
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


_UNFILLED = Result(math.inf, 0, 0, 0, 0, 0)


class Ranking:
    """The results among the rectangles offered so far.

    They are provisional: one better rectangle can knock out several, and make the last result
    worse. So what they rule out is only set aside, under a `Proviso`.
    """

    def __init__(self, count: int, max_overlap: float) -> None:
        self.count, self.max_overlap = count, max_overlap
        self.results: list[Result] = []
        self._rectangles = np.empty((5, 0), dtype=np.int64)
        self._scores = np.empty(0, dtype=np.float32)
        # Rectangles that were once results; they return if what knocked them out goes.
        self._former = self._rectangles, self._scores

    @property
    def last(self) -> Result:
        """The result to beat."""
        return self.results[-1] if len(self.results) == self.count else _UNFILLED

    @property
    def limit(self) -> np.float32:
        """The score to beat, or to tie with."""
        return np.float32(self.last.score)

    def offer(self, rectangles: Ints, scores: Scores) -> bool:
        """Consider rectangles (5, n), edges and then misfit. Say if the results changed."""
        hopeful = np.flatnonzero(scores <= self.limit)
        if not len(hopeful):
            return False
        # Results that beat all the newcomers stand.
        kept = int(np.searchsorted(self._scores, scores[hopeful].min()))
        rectangles = np.hstack(
            [self._former[0], self._rectangles[:, kept:], rectangles[:, hopeful]]
        )
        scores = np.concatenate([self._former[1], self._scores[kept:], scores[hopeful]])
        order = np.lexsort((*rectangles[3::-1], rectangles[4], scores))
        rectangles, scores = rectangles.take(order, axis=1), scores[order]
        free = np.ones(len(scores), dtype=bool)
        for standing in self._rectangles[:, :kept].T[self._meeting(rectangles)[:kept]]:
            free &= ~self._clashes(standing, rectangles)
        chosen: list[int] = []
        while kept + len(chosen) < self.count and free[best := int(free.argmax())]:
            chosen.append(best)
            free[best:] &= ~self._clashes(rectangles[:, best], rectangles[:, best:])
        tail = [
            Result(float(scores[best]), *rectangles[[4, 0, 1, 2, 3], best].tolist())
            for best in chosen
        ]
        if tail == self.results[kept:]:
            return False
        staying = set(tail)
        gone = [kept + i for i, result in enumerate(self.results[kept:]) if result not in staying]
        self._former = (
            np.hstack([self._former[0], self._rectangles[:, gone]]),
            np.concatenate([self._former[1], self._scores[gone]]),
        )
        self.results = self.results[:kept] + tail
        self._rectangles = np.hstack([self._rectangles[:, :kept], rectangles[:, chosen]])
        self._scores = np.concatenate([self._scores[:kept], scores[chosen]])
        return True

    def blocks(self, spaces: Ints, bounds: Scores, sizes: Sizes) -> NDArray[np.bool_]:
        """Whether every member of each space overlaps a better result too much."""
        blocked = np.zeros(len(bounds), dtype=bool)
        if not len(bounds):
            return blocked
        near = np.flatnonzero(self._meeting(spaces[[0, 1, 6, 7]]))
        west, south, east, north = self._rectangles[:4, near, None]
        meet = (spaces[4] < east) & (spaces[2] > west) & (spaces[5] < north) & (spaces[3] > south)
        result, space = np.divmod(np.flatnonzero(meet), len(bounds))
        sure = self._scores[near[result]] < bounds[space]
        if self.max_overlap:
            others, own = self._rectangles[:4, near[result]], spaces[:, space]
            sides = others[2:] - others[:2]
            narrowest = np.maximum(own[2:4] - own[4:6], sizes.columns()[0])
            shared = np.minimum.reduce(
                [own[2:4] - others[:2], others[2:] - own[4:6], narrowest, sides]
            )
            smaller = np.minimum(largest_area(own, sizes), sides[0] * sides[1])
            sure &= shared[0] * shared[1] > self.max_overlap * smaller
        blocked[space[sure]] = True
        return blocked

    def _meeting(self, rectangles: Ints) -> NDArray[np.bool_]:
        """Which results meet the bounding box of some rectangles."""
        low, high = rectangles[:2].min(axis=1)[:, None], rectangles[2:4].max(axis=1)[:, None]
        meets: NDArray[np.bool_] = (
            (self._rectangles[:2] < high) & (self._rectangles[2:4] > low)
        ).all(axis=0)
        return meets

    def _clashes(self, result: Ints, rectangles: Ints) -> NDArray[np.bool_]:
        edges, rectangles = result[:4, None], rectangles[:4]
        shared = np.minimum(rectangles[2:], edges[2:]) - np.maximum(rectangles[:2], edges[:2])
        clashes: NDArray[np.bool_] = np.minimum(shared[0], shared[1]) > 0
        if self.max_overlap:
            sides = rectangles[2:] - rectangles[:2]
            smaller = np.minimum(sides[0] * sides[1], (edges[2] - edges[0]) * (edges[3] - edges[1]))
            clashes &= shared[0] * shared[1] > self.max_overlap * smaller
            clashes |= (rectangles == edges).all(axis=0)
        return clashes


class Proviso(NamedTuple):
    """What was assumed when part of some windows was dropped.

    It was all worse than `last`, or overlapped one of the `blockers` and was worse than that.
    """

    windows: Ints
    last: Result
    blockers: list[Result]

    def broken(self, ranking: Ranking, windows: Windows) -> Ints:
        """The windows to search again."""
        if ranking.last > self.last:
            return self.windows
        current = set(ranking.results)
        gone = [old.edges for old in self.blockers if old < ranking.last and old not in current]
        edges = np.array(gone, dtype=np.int64).reshape(-1, 4, 1)
        low = windows.corners[:, self.windows]
        meets = (edges[:, :2] < low + np.array(windows.shape)[:, None]) & (edges[:, 2:] > low)
        return self.windows[meets.all(axis=1).any(axis=0)]
