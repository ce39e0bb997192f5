"""One pass over a layer, for one range of sizes: its windows, its query and its tables."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..embedding.features import FeatureMap
from ..embedding.grid import Box, Ints
from ..embedding.parts.part import Frames
from ..embedding.tables import Vectors, running_maxima
from ..embedding.target import Target
from ..progress import Progress
from .bounds import Scorer
from .ranking import Scores
from .spaces import grown
from .windows import Windows, pair

CELL = np.ones((2, 1), dtype=np.int64)
# Rows scored at a time, so that the working arrays stay in the processor's cache.
_CHUNK = 1024


class Scan:
    """A target's terms that have a share in the score, and the windows to search."""

    def __init__(
        self,
        windows: Windows,
        features: FeatureMap,
        target: Target,
        least_similar: bool = False,
    ) -> None:
        self.windows, self.sizes, self.features = windows, windows.sizes, features
        self.least_similar = least_similar
        terms = [term for term in target.terms if term.cost.share]
        self.scorers = [Scorer(term, least_similar) for term in terms]
        # A doubling table has about six levels.
        widths = [term.queries.shape[1] + 5 * term.part.n_max for term in target.terms]
        self.bytes_per_cell = 4 * sum(widths)


def padded(
    scorer: Scorer, corners: Ints, shape: tuple[int, int], block: Ints, needed: Sequence[Box] = ()
) -> Frames:
    """Equal boxes of cells, grown by whole blocks to hold a term's margins."""
    blocks = -(-max(map(abs, scorer.term.part.margins)) // block)
    shape = pair(np.array(shape)[:, None] + 2 * blocks * block)
    needed = [box.grown(int(blocks.max())) for box in needed] if blocks.any() else needed
    return Frames(corners - blocks * block, shape, block, needed)


class TermTables:
    """One term's tables over some boxes, by cells or by blocks, and the scores read from them."""

    def __init__(self, scan: Scan, scorer: Scorer, frames: Frames, progress: Progress) -> None:
        self._scorer, self._margins = scorer, scorer.term.part.margins
        self._curve, self._least = scorer.term.curve, scan.sizes.columns()[0]
        self._block = None if frames.block is CELL else frames.block
        self._sums, self._maxima = scorer.term.tables(scan.features, frames, progress)

    def scores(self, rectangles: Ints, slots: Ints) -> Scores:
        """The term for rectangles (4, n)."""
        return np.concatenate([*map(self._scorer.score, self._vectors(rectangles, slots, False))])

    def bounds(self, inner: Ints, outer: Ints, slots: Ints) -> Scores:
        """Its bound for the rectangles whose edges lie between `inner` and `outer`, both (4, n)."""
        ends = self._vectors(inner, slots, True), self._vectors(outer, slots, False)
        return np.concatenate([*map(self._scorer.bound, *ends)])

    def bounds_by_step(self, inner: Ints, outer: Ints, steps: tuple[int, int]) -> Scores:
        """The bounds (*steps, boxes) of one such space (4, 1), moved block by block in each box.

        Its edges count from the south-west corner of a box.
        """

        def slid(edges: Ints, inward: bool) -> list[np.ndarray]:
            rings = (grown(edges, margin, self._block, inward) for margin in self._margins)
            return [self._sums.slide(pair(ring[:2]), pair(ring[2:]), steps) for ring in rings]

        lines = [
            self._scorer.bound(self._joined(low), self._joined(high))
            for low, high in zip(zip(*slid(inner, True)), zip(*slid(outer, False)))
        ]
        return np.reshape(lines, (*steps, -1))

    def slide(self, width: int, heights: Sequence[int], anchors: tuple[int, int]) -> Scores:
        """The term (heights, *anchors) for all rectangles of some sizes in a lone box."""
        (across, up), pad = anchors, max(map(abs, self._margins))
        table, step = self._sums.array[:, :, 0], max(_CHUNK // up, 1)

        def between(sums: np.ndarray, length: int, margin: int, count: int) -> np.ndarray:
            start = pad - margin
            end = max(pad + length + margin, start)
            return np.asarray(sums[end : end + count] - sums[start : start + count])

        strips = [between(table, width, margin, across).swapaxes(0, 1) for margin in self._margins]
        maxima = self._maxima
        wide = running_maxima(maxima.cells[:, :, 0], width, 0)[:across] if maxima else None
        scores = np.empty((len(heights), across, up), dtype=np.float32)
        for start in range(0, across, step):
            lines = slice(start, start + step)
            for plane, height in zip(scores, heights):
                rings = zip(strips, self._margins)
                sums = [
                    between(strip[:, lines], height, m, up).swapaxes(0, 1) for strip, m in rings
                ]
                vectors = self._joined(sums)
                if wide is not None:
                    highest = running_maxima(wide[lines], height, 1)[:, :up]
                    vectors = np.hstack([highest.reshape(len(vectors), -1), vectors])
                plane[lines] = self._scorer.score(vectors).reshape(-1, up)
        return scores

    def _joined(self, rings: Sequence[np.ndarray]) -> Vectors:
        sums = rings[0] if len(rings) == 1 else np.concatenate(rings, axis=-1)
        return self._curve(sums.reshape(math.prod(sums.shape[:-1]), sums.shape[-1]))

    def _vectors(self, rectangles: Ints, slots: Ints, inward: bool) -> Iterator[Vectors]:
        rings = [grown(rectangles, margin, self._block, inward) for margin in self._margins]
        corners = [self._sums.corners(ring, slots) for ring in rings]
        for start in range(0, len(slots), _CHUNK):
            rows = slice(start, start + _CHUNK)
            vectors = self._joined([self._sums.read(each[:, rows]) for each in corners])
            if self._maxima:
                maxima = self._maxima.maxima(rings[0][:, rows], slots[rows], self._least)
                vectors = np.hstack([maxima, vectors])
            yield vectors
