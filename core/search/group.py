"""A group of windows opened for search: their tables, and scores and bounds read from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..embedding.grid import Box, Ints
from ..embedding.threads import in_parallel
from ..progress import Progress
from .bounds import Scorer, total
from .ranking import Scores
from .scan import CELL, Scan, TermTables, padded
from .spaces import LOW, SLOT, innermost, union
from .windows import pair

# The terms share out the threads for more rectangles than this.
_THREADED = 5000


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
        self._anchors = pair(scan.windows.anchors)

        def tables(scorer: Scorer) -> TermTables:
            return TermTables(scan, scorer, padded(scorer, corners, shape, CELL, needed), progress)

        self._terms = in_parallel(tables, scan.scorers, worthwhile=len(needed) > 1)

    @classmethod
    def of_one(cls, scan: Scan, window: int, progress: Progress) -> Group:
        """One whole window."""
        corner, shape = scan.windows.corners[:, [window]], scan.windows.shape
        return cls(scan, corner, shape, [Box(*pair(corner), *shape)], progress)

    def scores(self, singles: Ints) -> Scores:
        """The score of spaces that are one rectangle each."""
        return self._total(lambda term: term.scores(singles[LOW], singles[SLOT]), singles.shape[1])

    def bounds(self, spaces: Ints) -> Scores:
        """A lower bound on the scores in each space."""
        inner, outer, slots = innermost(spaces), union(spaces), spaces[SLOT]
        return self._total(lambda term: term.bounds(inner, outer, slots), len(slots))

    def slide(self, width: int, heights: Sequence[int]) -> Scores:
        """Scores (heights, anchors across, anchors up) of all rectangles in a lone window."""
        count = len(heights) * self._anchors[0] * self._anchors[1]
        return self._total(lambda term: term.slide(width, heights, self._anchors), count)

    def _total(self, read: Callable[[TermTables], Scores], count: int) -> Scores:
        return total(in_parallel(read, self._terms, worthwhile=count > _THREADED))
