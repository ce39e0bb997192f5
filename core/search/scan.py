"""One pass over a layer, for one range of sizes: its query's terms, and its windows.

The inhabited land is cut into windows. A window owns the rectangles whose south-west corner lies in
its first `anchors` cells, and is wide enough to hold them whole. So each rectangle has one window,
and windows are independent.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..embedding.features import FeatureMap
from ..embedding.middle import MiddleTerm
from ..embedding.part import SummedTerm
from ..embedding.target import Target
from ..regions.grid import CellIndex, Ints, cell_keys, distinct, unrepeated
from .bounds import Scorer
from .spaces import Sizes

# Sides of a block of anchors. Each divides a tile, so that tiles can be pooled by blocks.
_BLOCKS = np.array([1, 2, 3, 4, 6, 9, 12, 18, 36])
# So many blocks each way make one of the first, coarse look at all windows.
_COARSE = 3
_EITHER = (0, 0), (0, 1), (1, 0), (1, 1)


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows with south-west `corners` (2, n), for rectangles of some `sizes`.

    If they are `ranked`, the most promising come first.
    """

    corners: Ints
    anchors: Ints
    sizes: Sizes
    ranked: bool = False

    @classmethod
    def over(cls, index: CellIndex, cells: Ints, sizes: Sizes) -> Windows:
        """The windows of every rectangle that holds one of some cells."""
        greatest = sizes.columns()[1]
        coarse = _COARSE * _block(sizes)
        anchors = -(-np.clip(3 * greatest, 32, np.maximum(greatest, 64)) // coarse) * coarse
        # A cell lies in one or two windows each way. The sum of their numbers tells both.
        axes = zip((index.cols, index.rows), anchors[:, 0].tolist(), sizes.greatest)
        sums = [
            (own := places.take(cells)) // step + (own - (side - 1)) // step
            for places, step, side in axes
        ]
        pairs = CellIndex(distinct(unrepeated(cell_keys(*sums))))
        keys = [cell_keys((pairs.cols + a) // 2, (pairs.rows + b) // 2) for a, b in _EITHER]
        held = CellIndex(distinct(np.concatenate(keys)))
        return cls(np.stack([held.cols, held.rows]) * anchors, anchors, sizes)

    @classmethod
    def at(cls, corners: Ints, side: int, sizes: Sizes) -> Windows:
        """Ranked windows, with at least `side` anchors each way. They may overlap."""
        return cls(corners, _whole_blocks(np.full((2, 1), side), sizes), sizes, ranked=True)

    def __len__(self) -> int:
        return int(self.corners.shape[1])

    @cached_property
    def block(self) -> Ints:
        """The anchors (2, 1) that one first search space spans."""
        return _block(self.sizes)

    @property
    def coarse(self) -> Ints:
        """Some blocks together, if those divide a window's anchors."""
        return self.block if (self.anchors % (_COARSE * self.block)).any() else _COARSE * self.block

    @property
    def shape(self) -> tuple[int, int]:
        """A window's width and height in cells."""
        return pair(self.anchors + _whole_blocks(self.sizes.columns()[1] - 1, self.sizes))


def pair(column: Ints) -> tuple[int, int]:
    """A (2, 1) array as plain numbers."""
    return int(column[0, 0]), int(column[1, 0])


def _block(sizes: Sizes) -> Ints:
    side = np.maximum(sizes.columns()[0], 0.8 * sizes.usual)
    block: Ints = _BLOCKS[np.abs(_BLOCKS - side / 3).argmin(axis=1)][:, None]
    return block


def _whole_blocks(cells: Ints, sizes: Sizes) -> Ints:
    block = _block(sizes)
    return -(-cells // block) * block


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
        # Scores add up in one order: the terms of the middle together, and then the others, of
        # which those that tell most for their cost come first.
        self.middle = [term for term in terms if isinstance(term, MiddleTerm)]
        scorers = (Scorer(term, least_similar) for term in terms if isinstance(term, SummedTerm))
        self.scorers = sorted(scorers, key=lambda scorer: scorer.expense)
        # A term of the least similar is negative, so none can be left out of a bound.
        self.main = [each for each in self.scorers if least_similar or not each.term.minor]
        self.main = self.main or self.scorers
        # A doubling table has about six levels, and that of the middles nine.
        widths = [
            term.queries.shape[1] + 5 * term.part.n_max
            for term in target.terms
            if not isinstance(term, MiddleTerm)
        ]
        self.bytes_per_cell = 4 * (sum(widths) + 9 * bool(self.middle))
