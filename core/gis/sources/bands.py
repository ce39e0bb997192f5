"""A raster's values at given positions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRectangle,
)

from ...arrays import NDArray
from ...errors import InputError
from ...progress import SILENT, Progress
from ..projection.frame import (
    Coordinates,
    keep_reference_systems,
    near,
    to_degrees,
    transformed,
    wgs84,
)

_TILE = 1024
# GDAL's numbers for what a band holds, which QGIS names differently from version to version.
_PALETTE, _ALPHA = 2, 6


@dataclass(frozen=True, eq=False)
class RasterSnapshot:
    """A raster as a worker thread may use it. Take it with `of`, on the main thread."""

    name: str
    crs: QgsCoordinateReferenceSystem
    context: QgsCoordinateTransformContext
    _provider: QgsRasterDataProvider

    @classmethod
    def of(cls, layer: QgsRasterLayer, context: QgsCoordinateTransformContext) -> RasterSnapshot:
        if not layer.isValid() or not layer.width():
            raise InputError(
                f"The raster “{layer.name()}” has no values that can be read. Choose a raster "
                "file, not a web map."
            )
        keep_reference_systems()
        context = QgsCoordinateTransformContext(context)
        return cls(layer.name(), layer.crs(), context, layer.dataProvider().clone())

    @property
    def bands(self) -> dict[int, str]:
        """The name of each band by its number, but for those that only say what is transparent."""
        numbers = range(1, self._provider.bandCount() + 1)
        return {n: self._provider.generateBandName(n) for n in numbers if self._role(n) != _ALPHA}

    def has_palette(self, band: int) -> bool:
        """Whether a band's values are the numbers of colours, and so of classes."""
        return self._role(band) == _PALETTE

    def values(self, lonlat: Coordinates, progress: Progress = SILENT) -> NDArray[np.float64]:
        """Each of `bands` at each position (n, bands), with NaN for no data and beyond the edge."""
        provider, extent = self._provider, self._provider.extent()
        to_degrees(self.crs, self.context, self.name)  # refuses a raster without a usable CRS
        x, y = transformed(lonlat, QgsCoordinateTransform(wgs84(), self.crs, self.context)).T
        if self.crs.isGeographic():
            x = near(x, extent.center().x())
        size = np.array([provider.xSize(), provider.ySize()], dtype=np.int64)
        pixel = np.array([extent.width(), -extent.height()]) / size
        origin = np.array([extent.xMinimum(), extent.yMaximum()])
        places = np.nan_to_num((np.column_stack([x, y]) - origin) / pixel, nan=-1)
        inside = np.flatnonzero(((places >= 0) & (places < size)).all(axis=1))
        cols, rows = places[inside].astype(np.int64).T
        keys, key_of = np.unique(rows * size[0] + cols, return_inverse=True)
        rows, cols = np.divmod(keys, size[0])
        tiles = rows // _TILE * size[0] + cols // _TILE
        found = np.full((len(keys), provider.bandCount()), np.nan)
        order = np.argsort(tiles, kind="stable")
        groups = np.split(order, 1 + np.flatnonzero(np.diff(tiles[order]))) if len(keys) else []
        for done, group in enumerate(groups):
            cells = np.column_stack([cols[group], rows[group]])
            first, end = cells.min(axis=0), cells.max(axis=0) + 1
            window = QgsRectangle(*(origin + first * pixel), *(origin + end * pixel))
            for band in range(provider.bandCount()):
                progress.step((done + band / provider.bandCount()) / len(groups))
                found[group, band] = self._read(band + 1, window, cells - first)
        bands = [number - 1 for number in self.bands]
        found[(np.delete(found, bands, axis=1) == 0).any(axis=1)] = np.nan
        values = np.full((len(lonlat), len(bands)), np.nan)
        values[inside] = found[:, bands][key_of]
        return values

    def _read(self, band: int, window: QgsRectangle, cells: NDArray[np.int64]) -> list[float]:
        block = self._provider.block(band, window, *(cells.max(axis=0) + 1).tolist())
        if not block.isValid():
            raise InputError(f"The raster “{self.name}” cannot be read. Repair its data source.")
        # The block alone knows every kind of no data: the file's own, and the user's.
        pixels = cells[:, ::-1].tolist()
        return [np.nan if block.isNoData(*pixel) else block.value(*pixel) for pixel in pixels]

    def _role(self, band: int) -> int:
        return int(self._provider.colorInterpretation(band))
