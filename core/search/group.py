"""A group of windows opened for search: their tables, and scores and bounds read from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..progress import Progress
from ..regions.grid import Box, Ints
from .bounds import Term, Vectors, peaks, roots
from .ranking import Scores
from .spaces import LOW, SLOT, intersection, union
from .tables import Doubling, Integral, running_maxima
from .windows import Windows

# Rows scored at a time, so that the working arrays stay in the processor's cache.
_CHUNK = 512


class Group:
    """Tables of the `chosen` windows. The CNN runs only on the box that each has in `needed`."""

    def __init__(
        self, windows: Windows, chosen: Ints, needed: Sequence[Box], progress: Progress
    ) -> None:
        self._windows = windows
        self._parts: list[tuple[Term, Integral, Doubling | None]] = []
        if windows.mix.scale:
            self._parts.append((windows.mix, windows.mix_table(chosen), None))
        if windows.layout.scale:
            self._parts.append((windows.layout, *self._layout_tables(chosen, needed, progress)))

    @classmethod
    def of_one(cls, windows: Windows, window: int, progress: Progress) -> Group:
        """One whole window."""
        col, row = windows.corners[:, window].tolist()
        return cls(windows, np.array([window]), [Box(col, row, *windows.shape)], progress)

    def _layout_tables(
        self, chosen: Ints, needed: Sequence[Box], progress: Progress
    ) -> tuple[Integral, Doubling | None]:
        windows, model = self._windows, self._windows.features.model
        corners, shape = windows.corners[:, chosen], windows.shape
        sums = Integral(corners, shape, model.n_sum, windows.layout_type(chosen))
        maxima = Doubling(corners, shape, model.n_max, windows.sizes.least) if model.n_max else None
        for slot, (col, row) in enumerate(corners.T.tolist()):
            progress.check()
            window = Box(col, row, shape[0], shape[1])
            for part, features in windows.features.features(needed[slot]):
                place = (*part.within(window), slot)
                sums.cells[place] = features[..., model.n_max :]
                if maxima:
                    maxima.cells[place] = peaks(features[..., : model.n_max])
        return sums.seal(), maxima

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
        for term, sums, maxima in self._parts:
            inners = _vectors(sums, maxima, smallest, slots)
            outers = _vectors(sums, maxima, largest, slots)
            for (rows, inner), (_, outer) in zip(inners, outers):
                bounds[rows] += term.bound(inner, outer)
        return bounds

    def slide(self, width: int, heights: Sequence[int]) -> Scores:
        """Scores (heights, anchors across, anchors up) of all rectangles in a lone window."""
        across, up = self._windows.anchors[:, 0].tolist()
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
