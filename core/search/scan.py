"""One pass over a layer, for one range of sizes: its windows, its query and its tables."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.features import FeatureMap
from ..embedding.middle import MiddleTerm
from ..embedding.part import Frames
from ..embedding.tables import Integral, Vectors, running_maxima
from ..embedding.target import Target
from ..progress import Progress
from ..regions.grid import Box, Ints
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
        scorers = [Scorer(term, least_similar) for term in terms]
        # Scores add up in one order: the terms of the middle together, and then the others, of
        # which those that tell most for their cost come first.
        self.middle = [each for each in scorers if isinstance(each.term, MiddleTerm)]
        others = (each for each in scorers if each not in self.middle)
        self.scorers = sorted(others, key=lambda scorer: scorer.expense)
        # A term of the least similar is negative, so none can be left out of a bound.
        self.main = [each for each in self.scorers if least_similar or not each.term.slight]
        self.main = self.main or self.scorers
        # A doubling table has about six levels, and that of the middles nine.
        widths = [
            term.queries.shape[1] + 5 * term.part.n_max
            for term in target.terms
            if not isinstance(term, MiddleTerm)
        ]
        self.bytes_per_cell = 4 * (sum(widths) + 9 * bool(self.middle))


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
        self._block, self._usual = None if frames.block is CELL else frames.block, scan.sizes.usual
        self._sums, self._maxima = scorer.term.tables(scan.features, frames, progress)

    def scores(self, rectangles: Ints, slots: Ints) -> Scores:
        """The term for rectangles (4, n)."""
        return np.concatenate([*map(self._scorer.score, self._vectors(rectangles, slots, False))])

    def bounds(self, inner: Ints, outer: Ints, slots: Ints) -> Scores:
        """Its bound for the rectangles whose edges lie between `inner` and `outer`, both (4, n)."""
        read, bound = (
            (self._vectors, self._scorer.bound)
            if self._maxima
            else (self._read, self._scorer.bound_by_sums)
        )
        return np.concatenate([*map(bound, read(inner, slots, True), read(outer, slots, False))])

    def estimates(self, anchors: Ints, slots: Ints) -> Scores:
        """Roughly the term for rectangles of the usual size at blocks' corners (2, n)."""
        block = CELL if self._block is None else self._block
        sums = rough_sums(self._sums, self._margins, block, anchors // block, self._usual, slots)
        chunks = (sums[at : at + _CHUNK] for at in range(0, len(sums), _CHUNK))
        return np.concatenate([self._scorer.score(self._curve(each)) for each in chunks])

    def bounds_by_step(self, inner: Ints, outer: Ints, steps: tuple[int, int]) -> Scores:
        """The bounds (*steps, boxes) of one such space (4, 1), moved block by block in each box.

        Its edges count from the south-west corner of a box.
        """

        def slid(edges: Ints, inward: bool) -> list[np.ndarray]:
            rings = (grown(edges, margin, self._block, inward) for margin in self._margins)
            return [self._sums.slide(pair(ring[:2]), pair(ring[2:]), steps) for ring in rings]

        low, high = (_joined(slid(*each)) for each in ((inner, True), (outer, False)))
        starts = range(0, len(low), _CHUNK)
        bounds = [
            self._scorer.bound_by_sums(low[at : at + _CHUNK], high[at : at + _CHUNK])
            for at in starts
        ]
        return np.concatenate(bounds).reshape(*steps, -1)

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
                vectors = self._curve(_joined(sums))
                if wide is not None:
                    highest = running_maxima(wide[lines], height, 1)[:, :up]
                    vectors = np.hstack([highest.reshape(len(vectors), -1), vectors])
                plane[lines] = self._scorer.score(vectors).reshape(-1, up)
        return scores

    def _vectors(self, rectangles: Ints, slots: Ints, inward: bool) -> Iterator[Vectors]:
        for number, sums in enumerate(self._read(rectangles, slots, inward)):
            vectors = self._curve(sums)
            if self._maxima:
                rows = slice(number * _CHUNK, (number + 1) * _CHUNK)
                own = grown(rectangles[:, rows], self._margins[0])
                vectors = np.hstack([self._maxima.maxima(own, slots[rows], self._least), vectors])
            yield vectors

    def _read(self, rectangles: Ints, slots: Ints, inward: bool) -> Iterator[NDArray[Any]]:
        """The sums of all rings side by side, a chunk at a time."""
        table, margins = self._sums, self._margins
        if self._block is None and min(margins) >= 0 and (rectangles[2:] >= rectangles[:2]).all():
            plain = margins == (0,)
            corners = (
                table.corners(rectangles, slots)
                if plain
                else table.rings(rectangles, slots, margins)
            )
        else:
            grew = (grown(rectangles, margin, self._block, inward) for margin in margins)
            corners = np.stack([table.corners(ring, slots) for ring in grew], axis=2)
        for start in range(0, len(slots), _CHUNK):
            sums = table.read(corners[:, start : start + _CHUNK])
            yield sums.reshape(len(sums), -1)


def rough_sums(
    table: Integral, margins: Sequence[int], block: Ints, anchors: Ints, sides: Ints, slots: Ints
) -> Vectors:
    """What the rings of rectangles of `sides` (2, 1) cells hold, from the nearest whole blocks.

    The table and the `anchors` (2, n) count in blocks.
    """
    span, rings = nearest_span(sides, block), []
    for margin in margins:
        more = np.rint(margin / block).astype(np.int64)
        blocks = np.maximum(span + 2 * more, 0)
        sums = table.read(
            table.corners(np.vstack([anchors - more, anchors - more + blocks]), slots)
        )
        scale = np.maximum(sides + 2 * margin, 0).prod() / max((blocks * block).prod(), 1)
        rings.append(sums.astype(np.float32) * np.float32(scale))
    return _joined(rings)


def nearest_span(sides: Ints, block: Ints | int) -> Ints:
    """The whole blocks (2, 1) that stand for some sides."""
    span: Ints = np.maximum(np.rint(sides / block), 1).astype(np.int64)
    return span


def _joined(rings: Sequence[NDArray[Any]]) -> NDArray[Any]:
    sums = rings[0] if len(rings) == 1 else np.concatenate(rings, axis=-1)
    return sums.reshape(math.prod(sums.shape[:-1]), sums.shape[-1])
