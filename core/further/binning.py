"""A further layer's pieces summed by cell, in the user's units.

Planes are arrays (..., bands, channels + 4), and all of them add up from cells to regions.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..attributes.labels import label_key
from .source import Floats, LayerReading, LayerSource, Mesh, Pieces

# After the channels: the sum of size times value; the size of what has a value, and of what has
# none; and the area that the layer does not cover.
TOTAL, KNOWN, NULL, OUTSIDE = range(-4, 0)
CHANNELS = slice(TOTAL)
# With data for less of a region than this, it has no figures, and cannot be a query.
ENOUGH_DATA = 0.25

_BINS, _STEPS = 5, 64
# A rank's share in each bin. The bins overlap so widely that two ranks differ the more, the
# further apart they are: the overlap of their roots is cos⁴(π/2 · difference).
_RISING = np.sin(np.linspace(0, np.pi / 2, _STEPS))[:, None] ** 2
_SOFT_BINS = np.array([math.comb(_BINS - 1, each) for each in range(_BINS)]) * (
    _RISING ** np.arange(_BINS) * (1 - _RISING) ** np.arange(_BINS)[::-1]
)


@dataclass(frozen=True, eq=False)
class Binning:
    """How values become channels.

    An amount has one for gains and one for losses. Each of `classes` has one, and all others share
    the last. A level is ranked by its band's `quantiles` (2, n), values and ranks, and then spread
    over a soft histogram. A gap in a `surface` is no data.
    """

    reading: LayerReading
    surface: bool
    classes: tuple[str, ...] = ()
    quantiles: tuple[Floats, ...] = ()

    @property
    def width(self) -> int:
        """The number of channels of a band."""
        if self.reading is LayerReading.CATEGORY:
            return len(self.classes) + 1
        return 2 if self.reading is LayerReading.AMOUNT else _BINS

    def planes(self, source: LayerSource, mesh: Mesh, pieces: Pieces | None = None) -> Floats:
        """The planes of each cell of a mesh, from the source or from its `pieces` there."""
        cells, sizes, values, *_ = pieces or source.pieces(mesh, self.surface)
        planes, area = np.zeros((mesh.cells, len(source.labels), self.width + 4)), mesh.size**2
        if source.dimension == 2 and self.reading is not LayerReading.AMOUNT:
            # No ground counts twice, though the amounts of overlapping polygons do add up.
            covered = np.bincount(cells, sizes, mesh.cells)
            if covered.max(initial=0) > area * (1 + 1e-9):
                sizes = sizes * (area / np.maximum(covered, area))[cells]
        for band, column in enumerate(values.T):
            plane, null = planes[:, band], np.isnan(column)
            known: Any = slice(None)
            if null.any():
                known = np.flatnonzero(~null)
                if not self.surface:
                    plane[:, NULL] = np.bincount(cells[null], sizes[null], mesh.cells)
            self._fill(plane, band, source, cells[known], sizes[known], column[known])
        if self.surface:
            bare = area - planes[..., KNOWN]
            planes[..., OUTSIDE] = np.where(bare > 1e-6 * area, bare, 0)
        else:
            planes[~source.footprint.holds(mesh.centres(), mesh.size), :, OUTSIDE] = area
        return planes

    def figures(self, planes: Floats, area: float | Floats) -> Floats:
        """What regions of an `area` hold, in the user's units, and NaN where they lack data.

        That is each band's total or mean, or else each class's number, length or area. The other
        classes and the unlabelled features follow those.
        """
        enough = known_area(planes, area) >= (ENOUGH_DATA - 1e-4) * area
        found = planes[..., TOTAL]
        if self.reading is LayerReading.CATEGORY:
            found = np.concatenate([planes[..., 0, CHANNELS], planes[..., NULL]], axis=-1)
        elif self.reading is LayerReading.LEVEL:
            found = found / np.where(planes[..., KNOWN] > 0, planes[..., KNOWN], np.nan)
        return np.where(enough, found, np.nan)

    def _fill(
        self,
        plane: Floats,
        band: int,
        source: LayerSource,
        cells: NDArray[np.int64],
        sizes: Floats,
        values: Floats,
    ) -> None:
        def summed(columns: NDArray[np.int64], width: int, amounts: Floats) -> Floats:
            sums = np.bincount(cells * width + columns, amounts, len(plane) * width)
            return np.asarray(sums, np.float64).reshape(-1, width)

        plane[:, KNOWN] = np.bincount(cells, sizes, len(plane))
        if self.reading is LayerReading.CATEGORY:
            codes = np.unique(values)
            keys = (label_key(source.label(code)) for code in codes.tolist())
            own = np.array([self._channels.get(key, len(self.classes)) for key in keys], np.int64)
            plane[:, CHANNELS] = summed(own[codes.searchsorted(values)], self.width, sizes)
            return
        amounts = sizes * values
        plane[:, TOTAL] = np.bincount(cells, amounts, len(plane))
        if self.reading is LayerReading.AMOUNT:
            plane[:, CHANNELS] = summed((values < 0).astype(np.int64), 2, np.abs(amounts))
            return
        knots, own_ranks = self.quantiles[band]
        ranks = np.interp(values, knots, own_ranks, left=0, right=1)
        steps = np.rint(ranks * (_STEPS - 1)).astype(np.int64)
        plane[:, CHANNELS] = summed(steps, _STEPS, sizes) @ _SOFT_BINS

    @cached_property
    def _channels(self) -> dict[str, int]:
        return {label_key(label): channel for channel, label in enumerate(self.classes)}


def known_area(planes: Floats, area: float | Floats) -> Floats:
    """How much of a region's `area` has data, in each band.

    Features without a value take away the same share of it as they have of all features.
    """
    features = planes[..., KNOWN] + planes[..., NULL]
    valued = np.where(features > 0, planes[..., KNOWN] / np.where(features > 0, features, 1), 1)
    return np.asarray(np.maximum(area - planes[..., OUTSIDE], 0) * valued)
