"""A group of windows opened for search: their tables, and scores and bounds read from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Optional

import numpy as np

from ..embedding.grid import Box, Ints
from ..embedding.threads import in_parallel
from ..progress import Progress
from .bounds import Term, Vectors, roots
from .ranking import Scores
from .scan import Scan
from .spaces import LOW, SLOT, intersection, union
from .tables import Doubling, Integral, running_maxima
from .windows import pair

# Rows scored at a time, so that the working arrays stay in the processor's cache.
_CHUNK = 1024
# Mix and layout get a thread each for more rectangles than this.
_THREADED = 5000

_Part = tuple[Term, Integral, Optional[Doubling]]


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

        def tables(term: Term) -> _Part:
            if term is scan.mix:
                return term, scan.mix_table(corners, shape), None
            return (term, *scan.layout_tables(corners, shape, needed, progress))

        terms = [term for term in (scan.mix, scan.layout) if term.share]
        self._parts = in_parallel(tables, terms, worthwhile=len(needed) > 1)

    @classmethod
    def of_one(cls, scan: Scan, window: int, progress: Progress) -> Group:
        """One whole window."""
        corner, shape = scan.windows.corners[:, [window]], scan.windows.shape
        return cls(scan, corner, shape, [Box(*pair(corner), *shape)], progress)

    def scores(self, singles: Ints) -> Scores:
        """The score of spaces that are one rectangle each."""

        def term_scores(part: _Part) -> Scores:
            term, sums, maxima = part
            chunks = _vectors(sums, maxima, singles[LOW], singles[SLOT])
            return np.concatenate([term.score(vectors) for vectors in chunks])

        return self._total(term_scores, singles.shape[1])

    def bounds(self, spaces: Ints) -> Scores:
        """A lower bound on the scores in each space."""
        inner, outer, slots = intersection(spaces), union(spaces), spaces[SLOT]
        return self._total(lambda part: bounds_between(*part, inner, outer, slots), len(slots))

    def _total(self, term: Callable[[_Part], Scores], count: int) -> Scores:
        terms = in_parallel(term, self._parts, worthwhile=count > _THREADED)
        return sum(terms, np.zeros(count, dtype=np.float32))

    def slide(self, width: int, heights: Sequence[int]) -> Scores:
        """Scores (heights, anchors across, anchors up) of all rectangles in a lone window."""
        across, up = self._anchors
        step = max(_CHUNK // up, 1)

        def term_scores(part: _Part) -> Scores:
            term, sums, maxima = part
            scores = np.empty((len(heights), across, up), dtype=np.float32)
            strips = sums.array[width : width + across, :, 0] - sums.array[:across, :, 0]
            wide = running_maxima(maxima.cells[:, :, 0], width, 0)[:across] if maxima else None
            for start in range(0, across, step):
                lines = slice(start, start + step)
                for plane, height in zip(scores, heights):
                    vectors = roots(strips[lines, height : height + up] - strips[lines, :up])
                    if wide is not None:
                        highest = running_maxima(wide[lines], height, 1)[:, :up]
                        vectors = np.concatenate([highest, vectors], axis=2)
                    plane[lines] = term.score(vectors.reshape(-1, vectors.shape[2])).reshape(-1, up)
            return scores.ravel()

        return self._total(term_scores, len(heights) * across * up).reshape(-1, across, up)


def bounds_between(
    term: Term, sums: Integral, maxima: Doubling | None, inner: Ints, outer: Ints, slots: Ints
) -> Scores:
    """A term's bound for the rectangles that hold `inner` and lie in `outer`, both (4, n)."""
    pairs = zip(_vectors(sums, maxima, inner, slots), _vectors(sums, maxima, outer, slots))
    return np.concatenate([term.bound(low, high) for low, high in pairs])


def _vectors(
    sums: Integral, maxima: Doubling | None, rectangles: Ints, slots: Ints
) -> Iterator[Vectors]:
    corners = sums.corners(rectangles, slots)
    for start in range(0, len(slots), _CHUNK):
        rows = slice(start, start + _CHUNK)
        vectors = roots(sums.read(corners[:, rows]))
        if maxima:
            vectors = np.hstack([maxima.maxima(rectangles[:, rows], slots[rows]), vectors])
        yield vectors
