"""The terms that depend only on a rectangle's middle, scored once for every middle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np

from ..embedding.features import FeatureMap
from ..embedding.middle import MiddleTerm
from ..progress import Progress
from ..regions.grid import Box, Ints
from .bounds import Scorer, total
from .ranking import Scores
from .spaces import Sizes
from .windows import pair

# Middles scored at a time, so that the working arrays stay in the processor's cache.
_MIDDLES = 12_000


def middle_scores(
    features: FeatureMap,
    scorers: Sequence[Scorer],
    corners: Ints,
    shape: tuple[int, int],
    needed: Sequence[Box],
    progress: Progress,
) -> Scores:
    """The total (*shape, boxes) of some terms at the middles in boxes with `corners` (2, n)."""
    scores = np.empty((*shape, corners.shape[1]), np.float32)
    step = max(_MIDDLES // (shape[0] * shape[1]), 1)
    for start in range(0, corners.shape[1], step):
        progress.check()
        some, planes = slice(start, start + step), []
        for scorer in scorers:
            term = cast(MiddleTerm, scorer.term)
            frames = term.part.frames(corners[:, some], shape, needed[some])
            sums = term.gather(term.tables(features, frames, progress)[0])
            planes.append(scorer.score(term.curve(sums.reshape(-1, sums.shape[3]))))
        scores[:, :, some] = total(planes).reshape(*shape, -1)
    return scores


class MiddleTables:
    """Those scores for all rectangles of some `sizes` in equal boxes, read as `TermTables` are.

    A space's bound is the least score among its members' middles, so it is always reached.
    """

    def __init__(
        self,
        features: FeatureMap,
        scorers: Sequence[Scorer],
        sizes: Sizes,
        boxes: tuple[Ints, tuple[int, int], Sequence[Box]],
        progress: Progress,
    ) -> None:
        (corners, shape, needed), (least, _) = boxes, sizes.columns()
        self._first = least // 2
        self._corners = corners + self._first

        def middles_in(sides: Sequence[int]) -> tuple[int, int]:
            return pair(np.array(sides)[:, None] - least + 1)

        wanted = [
            Box(*map(int, np.add(box[:2], self._first[:, 0])), *middles_in(box[2:]))
            for box in needed
        ]
        scores = middle_scores(
            features, scorers, self._corners, middles_in(shape), wanted, progress
        )
        # Level (a, b) holds the least score among 2^a by 2^b middles, from each one on.
        self._levels = scores[None, None]

    def scores(self, rectangles: Ints, slots: Ints) -> Scores:
        """The terms' total for rectangles (4, n)."""
        across, up = (rectangles[:2] + rectangles[2:]) // 2 - self._corners.take(slots, axis=1)
        scores: Scores = self._levels[0, 0][across, up, slots]
        return scores

    def bounds(self, inner: Ints, outer: Ints, slots: Ints) -> Scores:
        """Its bound for the rectangles whose edges lie between `inner` and `outer`, both (4, n)."""
        corners = self._corners.take(slots, axis=1)
        low, high = (outer[:2] + inner[2:]) // 2 - corners, (inner[:2] + outer[2:]) // 2 - corners
        levels = np.frexp((high - low + 1).astype(np.float32))[1].astype(np.int64) - 1
        self._deepen(*levels.max(axis=1, initial=0).tolist())
        # Four blocks of one level cover any range, two along each axis.
        steps = np.array(self._levels.strides, np.int64)[:, None] // self._levels.itemsize
        base = levels[0] * steps[0] + levels[1] * steps[1] + slots
        (west, south), (east, north) = low * steps[2:4], (high + 1 - (1 << levels)) * steps[2:4]
        west, east, flat = west + base, east + base, self._levels.reshape(-1)
        bounds: Scores = np.minimum(
            np.minimum(flat.take(west + south), flat.take(west + north)),
            np.minimum(flat.take(east + south), flat.take(east + north)),
        )
        return bounds

    def slide(self, width: int, heights: Sequence[int], anchors: tuple[int, int]) -> Scores:
        """The total (heights, *anchors) for all rectangles of some sizes in a lone box."""
        (west, south), scores = pair(self._first), self._levels[0, 0, :, :, 0]
        strip = scores[width // 2 - west :][: anchors[0]]
        return np.stack([strip[:, height // 2 - south :][:, : anchors[1]] for height in heights])

    def _deepen(self, across: int, up: int) -> None:
        known = self._levels.shape[:2]
        if across < known[0] and up < known[1]:
            return
        counts = max(across + 1, known[0]), max(up + 1, known[1])
        levels = np.empty((*counts, *self._levels.shape[2:]), np.float32)
        levels[0, 0] = self._levels[0, 0]
        for level in range(1, counts[0]):
            step, before, own = 2 ** (level - 1), levels[level - 1, 0], levels[level, 0]
            np.minimum(before[:-step], before[step:], out=own[:-step])
            own[-step:] = before[-step:]
        for level in range(1, counts[1]):
            step, before, own = 2 ** (level - 1), levels[:, level - 1], levels[:, level]
            np.minimum(before[:, :, :-step], before[:, :, step:], out=own[:, :, :-step])
            own[:, :, -step:] = before[:, :, -step:]
        self._levels = levels
