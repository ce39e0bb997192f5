"""Rectangles of one size on a coarse lattice, scored roughly for one query after another.

Their sums come from whole blocks of cells, scaled to the true area. What does not depend on the
query is summed once, which leaves so little to do that the scores can follow a moving query.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.features import FeatureMap
from ..embedding.middle import Middles, MiddleTerm, planes
from ..embedding.part import Frames, SummedTerm
from ..embedding.target import Target
from ..errors import LimitError
from ..language import tr
from ..progress import Progress
from ..regions.grid import Box, CellIndex, Ints, cell_keys, distinct
from .bounds import Scorer, Scores, total
from .rules import Rules, RuleTables
from .scoring import nearest_span, rough_sums
from .spaces import Sizes, singletons

# Sides of a block in cells. Each divides a tile.
_BLOCKS = (2, 3, 4, 6, 9, 12, 18)
# Rectangles along the side of a window, and the most that all windows may have room for.
_ANCHORS, _ROOM = 12, 40_000
_WINDOWS_AT_ONCE = 32
# The longest side of a picture of the scores.
_PICTURE = 1500


class Lattice:
    """The `rectangles` (4, n) of `sides` cells that hold points, one for each `block` of cells.

    Some are `allowed` by the rules.
    """

    def __init__(
        self, features: FeatureMap, rules: Rules, sides: tuple[int, int], progress: Progress
    ) -> None:
        self._features, self._sides = features, np.array(sides, np.int64)[:, None]
        index = features.counts.index
        cells = rules.cells_in_reach(index)
        for self.block in _BLOCKS:
            self._span = nearest_span(self._sides, self.block)
            anchors = _anchors(index, cells, self.block, self._span)
            windows = distinct(cell_keys(*anchors // _ANCHORS))
            if len(windows) * _ANCHORS**2 <= _ROOM:
                break
        if not 0 < len(windows) * _ANCHORS**2 <= _ROOM or self.block > 2 * max(sides):
            raise LimitError(tr("Let go of the query to search this area."))
        slots = windows.searchsorted(cell_keys(*anchors // _ANCHORS))
        order, held = slots.argsort(kind="stable"), CellIndex(windows)
        self._anchors, self._slots = anchors[:, order], slots[order]
        self._corners = np.stack([held.cols, held.rows]) * _ANCHORS
        low = self._anchors * self.block + (self._span * self.block - self._sides) // 2
        self.rectangles = np.concatenate([low, low + self._sides])
        self.allowed = self._allowed(rules, progress)
        self._kept: dict[str, NDArray[np.float32]] = {}

    def scores(self, target: Target, least_similar: bool, progress: Progress) -> Scores:
        """Each rectangle's rough score, without the terms that are dear to sum for each query."""
        scores = []
        for term in target.terms:
            if not term.cost.share:
                continue
            if isinstance(term, MiddleTerm) and term.query_free:
                costs = term.cost.of(term.squares(self._at_middles(term, progress)))
                scores.append(-costs if least_similar else costs)
            if not isinstance(term, SummedTerm) or term.minor:
                continue
            sums = self._kept.get(term.part.source)
            if sums is None:
                sums = self._sums(term, progress)
            if term.query_free:
                self._kept[term.part.source] = sums
            scorer, vectors = Scorer(term, least_similar), term.curve(sums)
            if term.part.n_max:  # Blocks keep no maxima, so those count as equal.
                same = np.repeat(scorer.queries[:1, : term.part.n_max], len(vectors), axis=0)
                vectors = np.hstack([same, vectors])
            scores.append(scorer.score(vectors))
        return total(scores)

    def picture(self, values: NDArray[Any]) -> tuple[Box, NDArray[np.float32]]:
        """A box of cells, and its blocks [column, row] with the value of the rectangle round each.

        Other blocks are NaN. A few far points do not make it vast.
        """
        middle = np.median(self._anchors, axis=1, keepdims=True)
        near = (np.abs(self._anchors - middle) <= _PICTURE // 2).all(axis=0)
        anchors = self._anchors[:, near] if near.any() else self._anchors[:, :1]
        low = anchors.min(axis=1, keepdims=True)
        picture = np.full(np.ptp(anchors, axis=1) + 1, np.nan, np.float32)
        picture[tuple(anchors - low)] = values[near] if near.any() else values[:1]
        col, row = (low * self.block + (self._span - 1) * self.block // 2)[:, 0].tolist()
        return Box(col, row, *(side * self.block for side in picture.shape)), picture

    def _sums(self, term: SummedTerm, progress: Progress) -> NDArray[np.float32]:
        block, margins = self.block, term.part.margins
        pad, column = max(round(max(margins) / block), 0), np.full((2, 1), block, np.int64)
        width, height = (_ANCHORS - 1 + self._span[:, 0] + 2 * pad).tolist()
        pieces = []
        step = _WINDOWS_AT_ONCE * (1 if term.query_free else 4)
        for first, rows in self._batches(step):
            if term.costly:
                progress.report(first / self._corners.shape[1])
            progress.check()
            corners = self._corners[:, first : first + step] - pad
            boxes = [Box(col, row, width, height) for col, row in corners.T.tolist()]
            shape = width * block, height * block
            frames = Frames(corners * block, shape, column, boxes)
            table, slots = term.tables(self._features, frames, progress)[0], self._slots[rows]
            anchors = self._anchors[:, rows]
            pieces.append(rough_sums(table, margins, column, anchors, self._sides, slots - first))
        return np.concatenate(pieces)

    def _at_middles(self, term: MiddleTerm, progress: Progress) -> NDArray[np.float32]:
        """The very sums (channels, rectangles) of a term of the middle."""
        if term.part.source in self._kept:
            return self._kept[term.part.source]
        middles, pieces = (self.rectangles[:2] + self.rectangles[2:]) // 2, []
        offset = middles[:, :1] - self._anchors[:, :1] * self.block
        side = (_ANCHORS - 1) * self.block + 1
        for first, rows in self._batches(max(_WINDOWS_AT_ONCE * 9 // self.block**2, 1)):
            progress.check()
            slots = self._slots[rows] - first
            corners = self._corners[:, first : first + slots[-1] + 1] * self.block + offset
            sums = term.part.at(self._features, Middles(corners, (side, side)), progress)
            pieces.append(sums[(*(middles[:, rows] - corners[:, slots]), slots)])
        return self._kept.setdefault(term.part.source, planes(np.concatenate(pieces)))

    def _allowed(self, rules: Rules, progress: Progress) -> NDArray[np.bool_]:
        allowed, index = [], self._features.counts.index
        width, height = self._sides[:, 0].tolist()
        sizes = Sizes((width, height), (width, height), (width, height))
        shape = _ANCHORS * self.block + width, _ANCHORS * self.block + height
        offset = self.rectangles[:2, :1] - self._anchors[:, :1] * self.block
        for first, rows in self._batches(_WINDOWS_AT_ONCE):
            progress.check()
            corners = self._corners[:, first : first + _WINDOWS_AT_ONCE] * self.block + offset
            singles = singletons(self.rectangles[:, rows], self._slots[rows] - first)
            allowed.append(RuleTables(rules, index, sizes, corners, shape).allow(singles))
        return np.concatenate(allowed)

    def _batches(self, step: int) -> list[tuple[int, slice]]:
        """The first of each so many windows, and their rectangles."""
        firsts = range(0, self._corners.shape[1], step)
        ends = [*self._slots.searchsorted(list(firsts)).tolist(), len(self._slots)]
        return list(zip(firsts, map(slice, ends, ends[1:])))


def _anchors(index: CellIndex, cells: Ints, block: int, span: Ints) -> Ints:
    """The south-west blocks (2, n) of the rectangles of `span` blocks that hold one of `cells`."""
    keys = distinct(cell_keys(index.cols[cells] // block, index.rows[cells] // block))
    across, up = span[:, 0].tolist()
    keys = distinct(keys[:, None] - np.arange(up))
    steps = np.arange(across, dtype=np.int64)
    held = CellIndex(distinct(keys[:, None] - cell_keys(steps, 0 * steps)))
    return np.stack([held.cols, held.rows])
