"""An array in memory as a further layer."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from ..attributes.nodata import NoDataCodes
from ..errors import InputError
from ..language import tr
from ..progress import Progress
from ..regions.points import Bounds
from .source import (
    Content,
    Floats,
    Footprint,
    FurtherLayer,
    LayerReading,
    LayerSource,
    Mesh,
    Pieces,
    usable,
)


def raster_layer(
    name: str,
    values: Any,
    bounds: Bounds,
    reading: str | LayerReading = "level",
    weight: float = 1,
    as_stored: bool = False,
) -> FurtherLayer:
    """An image (rows, columns), north at the top, that fills `bounds` in metres.

    NaN and masked pixels are no data, and so are codes such as -9999 unless `as_stored`. An amount
    is each pixel's total.
    """
    image = np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan)
    west, south, east, north = bounds
    if image.ndim != 2 or not (image.size and west < east and south < north):
        raise InputError(
            tr(
                "“{}” needs an array of rows and columns, and bounds as west, south, east, north."
            ).format(name)
        )
    reading = LayerReading.named(reading)
    no_data = NoDataCodes() if as_stored else NoDataCodes.of(image, name)
    no_data = no_data.among_classes() if reading is LayerReading.CATEGORY else no_data
    no_data.tell(name, Progress(warn=warnings.warn))
    source = ArraySource(name, no_data.cleared(usable(image[::-1].T)), bounds, reading)
    return FurtherLayer(name, source, weight)


class ArraySource(LayerSource):
    """Pixels [column, row] from the south-west."""

    dimension = 2

    def __init__(self, name: str, pixels: Floats, bounds: Bounds, reading: LayerReading) -> None:
        self.reading, self.labels, self.content = reading, (name,), Content()
        self._pixels = np.pad(pixels, 1, constant_values=np.nan)
        corners = np.reshape(bounds, (2, 2)).astype(np.float64)
        self._origin, self._step = corners[0], (corners[1] - corners[0]) / pixels.shape
        self.footprint = Footprint.around(np.array(np.meshgrid(*corners.T)).reshape(2, 4).T)

    def pieces(self, mesh: Mesh, surface: bool) -> Pieces:
        if self.reading is not LayerReading.AMOUNT:
            middles = ((lines[1:] + lines[:-1]) / 2 for lines in self._lines(mesh.finer()))
            cols, rows = (np.floor(each).astype(np.int64) for each in middles)
            return Pieces.sampled(mesh, self._pixels[np.ix_(cols, rows)][..., None])
        (wide, across), (high, up) = map(_shares, self._lines(mesh))
        pixels = self._pixels[wide, high]
        amounts, area = np.nan_to_num(pixels), np.isfinite(pixels) * self._step.prod()
        planes = np.stack([amounts.clip(0, None), amounts.clip(None, 0), area])
        sums = (across @ planes @ up.T).reshape(3, -1)
        return Pieces.spread(mesh, sums[:2], sums[2])

    def _lines(self, mesh: Mesh) -> list[Floats]:
        """A mesh's lines along each axis, in pixels. Those beyond the image fall on its rim."""
        lines = []
        for axis, length in enumerate(self._pixels.shape):
            metres = mesh[axis] + np.arange(mesh[3 + axis] + 1.0) * mesh.size - self._origin[axis]
            lines.append(np.clip(metres / self._step[axis] + 1, 1e-9, length - 1e-9))
        return lines


def _shares(lines: Floats) -> tuple[slice, Floats]:
    """The pixels between some lines, and the share (cells, pixels) of each in each cell."""
    first, end = int(lines[0]), int(lines[-1]) + 1
    return slice(first, end), np.diff(np.clip(lines[:, None] - np.arange(first, end), 0, 1), axis=0)
