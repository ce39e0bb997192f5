"""The inhabited land cut into windows, with bounds that need counts alone.

A window owns the rectangles whose south-west corner lies in its first `anchors` cells, and is
wide enough to hold them whole. So each rectangle has one window, and windows are independent.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..regions.counts import ONE
from ..regions.features import FeatureMap
from ..regions.grid import CellIndex, Ints, cell_keys
from ..regions.target import Target
from .bounds import Term, roots
from .ranking import Scores
from .spaces import Sizes
from .tables import Integral


class Windows:
    """The windows of one search, for one range of sizes.

    `floors` holds a lower bound on the scores in each. It starts from the window's totals, and
    `screen` raises it with a coarse grid of counts; neither runs the CNN.
    """

    def __init__(
        self,
        features: FeatureMap,
        target: Target,
        sizes: Sizes,
        anchors: Ints,
        corners: Ints,
        turns: slice = slice(None),
        least_similar: bool = False,
    ) -> None:
        self.features, self.sizes, self.anchors, self.corners = features, sizes, anchors, corners
        self.mix, self.layout = Term.pair(target, turns, least_similar)
        self._channels, weights = target.channels(features.keys)
        self._weights = weights if (weights != 1).any() else None
        self.block, self.shape = _block(sizes), _shape(sizes, anchors)
        amounts, self._masses = self._totals()
        none = np.zeros(len(amounts))
        amounts *= math.ceil(weights.max(initial=1))
        self.floors = self.mix.bound_by_totals(none, amounts)
        self.floors += self._layout_bound(none, self._masses)

    @classmethod
    def over(
        cls,
        cells: Ints,
        features: FeatureMap,
        target: Target,
        sizes: Sizes,
        turns: slice = slice(None),
        least_similar: bool = False,
    ) -> Windows:
        """The windows of every rectangle that holds one of some occupied cells."""
        block, greatest, index = _block(sizes), sizes.columns()[1], features.counts.index
        anchors = -(-np.clip(3 * greatest, 32, np.maximum(greatest, 64)) // block) * block
        places = np.stack([index.cols[cells], index.rows[cells]])
        ends = places // anchors, (places - greatest + 1) // anchors
        keys = [_distinct(cell_keys(across[0], up[1])) for across in ends for up in ends]
        held = CellIndex(np.unique(np.concatenate(keys)))
        corners = np.stack([held.cols, held.rows]) * anchors
        return cls(features, target, sizes, anchors, corners, turns, least_similar)

    def __len__(self) -> int:
        return self.corners.shape[1]

    def _totals(self) -> NDArray[np.float64]:
        """The most that mix's sums, and layout's, add up to in each window."""
        counts, spread = self.features.counts, self.features.model.spread
        values = np.stack([counts.cell_amounts, self.features.cell_masses * ONE])
        width, height = self.shape[0] + 2 * spread, self.shape[1] + 2 * spread
        return counts.index.totals(values, self.corners - spread, width, height)

    def screen(self, chosen: Ints) -> Scores:
        """Bounds (windows, blocks across, blocks up) for the rectangles anchored in each block."""
        least, greatest = self.sizes.columns()
        blocks = _pair(self.anchors // self.block)
        bounds = self._layout_bound(*self._mass_ranges(chosen))
        if self.mix.scale:
            table = self.mix_table(chosen, self.block)
            start = np.minimum(self.block - 1, 1)
            inner = table.slide(_pair(start), _pair(np.maximum(least // self.block, start)), blocks)
            outer = table.slide(
                (0, 0), _pair(-(-(greatest + self.block - 1) // self.block)), blocks
            )
            channels = inner.shape[-1]
            for line, low, high in zip(bounds, inner, outer):
                low, high = roots(low.reshape(-1, channels)), roots(high.reshape(-1, channels))
                line += self.mix.bound(low, high).reshape(line.shape)
        self.floors[chosen] = np.maximum(self.floors[chosen], bounds.min(axis=(0, 1)))
        return bounds.transpose(2, 0, 1)

    def _mass_ranges(self, chosen: Ints) -> tuple[NDArray[Any], NDArray[Any]]:
        """The least and most that layout's sums add up to, (blocks across, blocks up, windows)."""
        index, spread = self.features.counts.index, self.features.model.spread
        corners = self.corners[:, chosen] - spread
        shape = self.shape[0] + 2 * spread, self.shape[1] + 2 * spread
        slots, cells = index.in_boxes(corners, *shape)
        table = Integral(corners, shape, 1, np.int64)
        cols, rows = index.cols[cells] - corners[0, slots], index.rows[cells] - corners[1, slots]
        table.cells[cols, rows, slots, 0] = self.features.cell_masses[cells] * ONE
        table.seal()
        least, greatest = self.sizes.columns()
        start = self.block - 1 + 2 * spread
        blocks, step = _pair(self.anchors // self.block), _pair(self.block)
        outer = table.slide((0, 0), _pair(start + greatest), blocks, step)[..., 0]
        inner = np.zeros_like(outer)
        if (least > start).all():
            inner = table.slide(_pair(start), _pair(least), blocks, step)[..., 0]
        # Masses and features are both rounded down, by less than one unit for each value.
        area = math.prod(_pair(start + greatest))
        return np.maximum(inner - area * self.features.model.n_sum, 0), outer + area

    def _layout_bound(self, least: NDArray[Any], most: NDArray[Any]) -> Scores:
        if not self.layout.scale:
            return np.zeros(most.shape, dtype=np.float32)
        return self.layout.bound_by_totals(least, most, self.features.model.n_max)

    def mix_table(self, chosen: Ints, block: Ints | None = None) -> Integral:
        """The integral image of mix's sums in some windows, by cells or by blocks of them."""
        counts, corners = self.features.counts, self.corners[:, chosen]
        slots, cells = counts.index.in_boxes(corners, *self.shape)
        places = np.stack([counts.index.cols[cells], counts.index.rows[cells]]) - corners[:, slots]
        shape = self.shape
        if block is not None:
            places, shape = places // block, _pair(np.array(shape)[:, None] // block)
        entries, lengths = counts.entries(cells)
        categories, amounts = counts.points.attributes.categories[entries], counts.amounts[entries]
        if self._weights is not None:
            amounts = np.rint(amounts * self._weights[categories]).astype(np.int64)
        dtype = _holding(np.bincount(np.repeat(slots, lengths), amounts).max(initial=0))
        table = Integral(corners, shape, self.mix.queries.shape[1], dtype)
        cols, rows = np.repeat(places, lengths, axis=1)
        table.add(cols, rows, np.repeat(slots, lengths), self._channels[categories], amounts)
        return table.seal()

    def layout_type(self, chosen: Ints) -> Any:
        """The narrowest integers that hold layout's sums in some windows."""
        return _holding(self._masses[chosen].max())


def _block(sizes: Sizes) -> Ints:
    """The anchors (2, 1) that one first search space spans."""
    return np.maximum(np.rint(sizes.columns()[0] / 3), 1).astype(np.int64)


def _shape(sizes: Sizes, anchors: Ints) -> tuple[int, int]:
    block = _block(sizes)
    return _pair(anchors - (1 - sizes.columns()[1]) // block * block)


def _distinct(keys: Ints) -> Ints:
    """Fewer repeats, cheaply: neighbouring cells mostly share a window."""
    return keys[np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))]


def _holding(total: float) -> Any:
    return np.int32 if total < 0.99 * 2**31 else np.int64


def _pair(column: Ints) -> tuple[int, int]:
    return int(column[0, 0]), int(column[1, 0])
