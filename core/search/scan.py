"""One pass over a layer, for one range of sizes: its windows, its query and its tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..embedding.counts import ONE
from ..embedding.features import FeatureMap
from ..embedding.grid import Box, Ints
from ..embedding.target import Target
from ..progress import Progress
from .bounds import Term, peaks
from .tables import Doubling, Integral
from .windows import Windows, pair

_CELL = np.ones((2, 1), dtype=np.int64)


class Scan:
    """Builds the tables of any equal boxes, given by their `corners` (2, n) and `shape`.

    With a `block` (2, 1), a table's entries are blocks of cells, and so are its coordinates.
    """

    def __init__(
        self,
        windows: Windows,
        features: FeatureMap,
        target: Target,
        turns: slice = slice(None),
        least_similar: bool = False,
    ) -> None:
        self.windows, self.sizes, self.features = windows, windows.sizes, features
        self.mix, self.layout = Term.pair(target, turns, least_similar)
        self._channels, self.weights = target.channels(features.keys)

    def mix_table(self, corners: Ints, shape: tuple[int, int], block: Ints = _CELL) -> Integral:
        """Mix's sums."""
        counts = self.features.counts
        slots, cells, places = counts.index.in_boxes(corners, *shape)
        entries, lengths = counts.entries(cells)
        categories = counts.points.attributes.categories[entries]
        amounts = np.rint(counts.amounts[entries] * self.weights[categories]).astype(np.int64)
        slots = np.repeat(slots, lengths)
        dtype = _holding(np.bincount(slots, amounts).max(initial=0))
        table = Integral(corners // block, _blocks(shape, block), self.mix.queries.shape[1], dtype)
        cols, rows = np.repeat(places // block, lengths, axis=1)
        table.add(cols, rows, slots, self._channels[categories], amounts)
        return table.seal()

    def layout_tables(
        self,
        corners: Ints,
        shape: tuple[int, int],
        needed: Sequence[Box],
        progress: Progress,
        block: Ints = _CELL,
    ) -> tuple[Integral, Doubling | None]:
        """Layout's sums and, by cells, its maxima. The CNN runs on each box's `needed` part."""
        features, n_max = self.features, self.features.model.n_max
        dtype = _holding(features.masses_near(corners, *shape).max() * ONE)
        origins, sides = corners // block, _blocks(shape, block)
        sums = Integral(origins, sides, features.model.n_sum, dtype)
        maxima = None
        if n_max and block is _CELL:
            maxima = Doubling(corners, shape, n_max, self.sizes.least)
        for slot, (cols, rows, values) in features.tiles.patches(needed, pair(block), progress):
            sums.put(cols, rows, slot, values[:, n_max:])
            if maxima:
                maxima.put(cols, rows, slot, peaks(values[:, :n_max]))
        return sums.seal(), maxima


def _blocks(shape: tuple[int, int], block: Ints) -> tuple[int, int]:
    return pair(np.array(shape)[:, None] // block)


def _holding(total: float) -> Any:
    """The narrowest integers that hold a window's total."""
    return np.int32 if total < 0.99 * 2**31 else np.int64
