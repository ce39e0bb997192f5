"""A group of windows opened for search: their tables, and scores and bounds read from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..progress import Progress
from ..regions.grid import Box, Ints
from .bounds import Term, Vectors, roots
from .ranking import Scores
from .scan import Scan
from .spaces import LOW, SLOT, intersection, union
from .tables import Doubling, Integral, running_maxima
from .windows import pair

# Rows scored at a time, so that the working arrays stay in the processor's cache.
_CHUNK = 512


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
        self._parts: list[tuple[Term, Integral, Doubling | None]] = []
        if scan.mix.scale:
            self._parts.append((scan.mix, scan.mix_table(corners, shape), None))
        if scan.layout.scale:
            self._parts.append((scan.layout, *scan.layout_tables(corners, shape, needed, progress)))

    @classmethod
    def of_one(cls, scan: Scan, window: int, progress: Progress) -> Group:
        """One whole window."""
        corner, shape = scan.windows.corners[:, [window]], scan.windows.shape
        return cls(scan, corner, shape, [Box(*pair(corner), *shape)], progress)

    def scores(self, singles: Ints) -> Scores:
        """The score of spaces that are one rectangle each."""
        scores = np.zeros(singles.shape[1], dtype=np.float32)
        for term, sums, maxima in self._parts:
            for rows, vectors in _vectors(sums, maxima, singles[LOW], singles[SLOT]):
                scores[rows] += term.score(vectors)
        return scores

    def bounds(self, spaces: Ints) -> Scores:
        """A lower bound on the scores in each space."""
        bounds = np.zeros(spaces.shape[1], dtype=np.float32)
        smallest, largest, slots = intersection(spaces), union(spaces), spaces[SLOT]
        for part in self._parts:
            bounds += bounds_between(*part, smallest, largest, slots)
        return bounds

    def slide(self, width: int, heights: Sequence[int]) -> Scores:
        """Scores (heights, anchors across, anchors up) of all rectangles in a lone window."""
        across, up = self._anchors
        scores = np.zeros((len(heights), across, up), dtype=np.float32)
        step = max(_CHUNK // up, 1)
        for term, sums, maxima in self._parts:
            strips = sums.array[width : width + across, :, 0] - sums.array[:across, :, 0]
            wide = running_maxima(maxima.cells[:, :, 0], width, 0)[:across] if maxima else None
            for start in range(0, across, step):
                lines = slice(start, start + step)
                for plane, height in zip(scores, heights):
                    vectors = roots(strips[lines, height : height + up] - strips[lines, :up])
                    if wide is not None:
                        highest = running_maxima(wide[lines], height, 1)[:, :up]
                        vectors = np.concatenate([highest, vectors], axis=2)
                    plane[lines] += term.score(vectors.reshape(-1, vectors.shape[2])).reshape(
                        -1, up
                    )
        return scores


def bounds_between(
    term: Term, sums: Integral, maxima: Doubling | None, inner: Ints, outer: Ints, slots: Ints
) -> Scores:
    """A term's bound for the rectangles that hold `inner` and lie in `outer`, both (4, n)."""
    pairs = zip(_vectors(sums, maxima, inner, slots), _vectors(sums, maxima, outer, slots))
    return np.concatenate([term.bound(low, high) for (_, low), (_, high) in pairs])


def _vectors(
    sums: Integral, maxima: Doubling | None, rectangles: Ints, slots: Ints
) -> Iterator[tuple[slice, Vectors]]:
    corners = sums.corners(rectangles, slots)
    for start in range(0, len(slots), _CHUNK):
        rows = slice(start, start + _CHUNK)
        vectors = roots(sums.read(corners[:, rows]))
        if maxima:
            vectors = np.hstack([maxima.maxima(rectangles[:, rows], slots[rows]), vectors])
        yield rows, vectors
