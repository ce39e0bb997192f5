"""A group of windows opened for search: their tables, and scores and bounds read from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Union

import numpy as np

from ..embedding.threads import in_parallel
from ..progress import Progress
from ..regions.grid import Box, Ints
from .bounds import Scorer, total
from .middles import MiddleTables
from .ranking import Scores
from .scan import CELL, Scan, TermTables, padded
from .spaces import LOW, SLOT, innermost, union
from .windows import pair

# The terms share out the threads for more rectangles than this.
_THREADED = 5000

Tables = Union[MiddleTables, TermTables]


class Group:
    """The tables of equal boxes, filled within the `needed` part of each."""

    def __init__(
        self,
        scan: Scan,
        corners: Ints,
        shape: tuple[int, int],
        needed: Sequence[Box],
        progress: Progress,
    ) -> None:
        self._anchors, self._negative = pair(scan.windows.anchors), scan.least_similar

        def tables(scorer: Scorer) -> TermTables:
            return TermTables(scan, scorer, padded(scorer, corners, shape, CELL, needed), progress)

        self._terms: list[Tables] = [*in_parallel(tables, scan.scorers, len(needed) > 1)]
        if scan.middle:
            boxes = corners, shape, needed
            self._terms.insert(
                0, MiddleTables(scan.features, scan.middle, scan.sizes, boxes, progress)
            )

    @classmethod
    def of_one(cls, scan: Scan, window: int, progress: Progress) -> Group:
        """One whole window."""
        corner, shape = scan.windows.corners[:, [window]], scan.windows.shape
        return cls(scan, corner, shape, [Box(*pair(corner), *shape)], progress)

    def unknown(self, count: int) -> Scores:
        """Floors (terms, count) that hold for any space."""
        return np.full((len(self._terms), count), -np.inf if self._negative else 0, np.float32)

    def scores(
        self, singles: Ints, caps: Scores | None = None, floors: Scores | None = None
    ) -> Scores:
        """The score of spaces that are one rectangle each, or a bound where that passes its cap.

        `floors` (terms, n) are known bounds on each term, and are raised in place.
        """
        return self._capped(
            lambda term, own: term.scores(own[LOW], own[SLOT]), singles, caps, floors
        )

    def promising(self, singles: Ints, count: int) -> tuple[Ints, Scores]:
        """About `count` single rectangles and their scores. After each term, the worst drop out."""
        scores = np.zeros(singles.shape[1], np.float32)
        for term in self._terms if len(scores) else ():
            scores += term.scores(singles[LOW], singles[SLOT])
            kept = max(len(scores) // 2, count)
            if kept < len(scores):
                best = np.sort(scores.argpartition(kept)[:kept])
                singles, scores = singles.take(best, axis=1), scores[best]
        return singles, scores

    def bounds(
        self, spaces: Ints, caps: Scores | None = None, floors: Scores | None = None
    ) -> Scores:
        """A lower bound on the scores in each space. Past its cap, it may be left loose."""
        return self._capped(
            lambda term, own: term.bounds(innermost(own), union(own), own[SLOT]),
            spaces,
            caps,
            floors,
        )

    def slide(self, width: int, heights: Sequence[int]) -> Scores:
        """Scores (heights, anchors across, anchors up) of all rectangles in a lone window."""
        count = len(heights) * self._anchors[0] * self._anchors[1]
        planes = in_parallel(
            lambda term: term.slide(width, heights, self._anchors), self._terms, count > _THREADED
        )
        return total(planes)

    def _capped(
        self,
        read: Callable[[Tables, Ints], Scores],
        spaces: Ints,
        caps: Scores | None,
        floors: Scores | None,
    ) -> Scores:
        """Each term takes the place of its floor, only where the cap is not passed yet."""
        floors = self.unknown(spaces.shape[1]) if floors is None else floors
        for number, (term, floor) in enumerate(zip(self._terms, floors)):
            left = None if caps is None or not number else np.flatnonzero(total(floors) <= caps)
            if left is None or len(left) == len(floor):
                floor[:] = read(term, spaces)
            elif len(left):
                floor[left] = read(term, spaces.take(left, axis=1))
        return total(floors)
