"""A QGIS raster's stored values, and the raster as a further layer that is read by windows."""

from __future__ import annotations

import os
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsPalettedRasterRenderer,
    QgsProviderRegistry,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRectangle,
)

from ...arrays import NDArray
from ...attributes.labels import label_key, label_text
from ...attributes.nodata import NoDataCodes
from ...cache import shared_cache
from ...errors import InputError
from ...further.resampling import CONTROLS, pixels_in_cells, resampled
from ...further.source import (
    SAMPLES,
    Content,
    Floats,
    LayerReading,
    LayerSource,
    Mesh,
    Pieces,
    usable,
)
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.metric import Coordinates, MetricFrame, near
from ..projection import keep_reference_systems, to_degrees, transformed, wgs84
from .placing import Placement

# A window of more pixels is shrunk as it is read, so many at a time.
_MAX_PIXELS = 2**21

Ints = NDArray[np.int64]

_TILE = 1024
# GDAL's numbers for what a band holds, which QGIS names differently from version to version.
_PALETTE, _ALPHA = 2, 6
_NUMBERS = {
    getattr(Qgis.DataType, name): np.dtype(name.lower().replace("byte", "uint8"))
    for name in ("Byte", "Int8", "UInt16", "Int16", "UInt32", "Int32", "Float32", "Float64")
    if hasattr(Qgis.DataType, name)
}
_ROUGHLY = 2e-7
# Codes for no data are looked for in so many windows along each side, of so many pixels.
_SAMPLED_WINDOWS, _SAMPLED_SIDE = 6, 256

# The name of each class, by its band and the `label_key` of its value.
Legend = Mapping[tuple[int, str], str]


@dataclass(frozen=True, eq=False)
class RasterSnapshot:
    """A raster as a worker thread may use it. Take it with `of`, on the main thread."""

    name: str
    crs: QgsCoordinateReferenceSystem
    context: QgsCoordinateTransformContext
    _provider: QgsRasterDataProvider
    legend: Legend
    stamp: Hashable
    # Whether codes for no data count as values, unless the file or the layer declares them.
    as_stored: bool = False

    @classmethod
    def of(
        cls, layer: QgsRasterLayer, context: QgsCoordinateTransformContext, as_stored: bool = False
    ) -> RasterSnapshot:
        if not layer.isValid() or not layer.width():
            raise InputError(
                tr(
                    "The raster “{}” has no values that can be read. Choose a raster file, not "
                    "a web map."
                ).format(layer.name())
            )
        keep_reference_systems()
        context = QgsCoordinateTransformContext(context)
        legend = _legend(layer)
        stamp = _stamp(layer, legend)
        stamp = stamp and (stamp, as_stored)
        return cls(layer.name(), layer.crs(), context, _provider(layer), legend, stamp, as_stored)

    @property
    def bands(self) -> dict[int, str]:
        """The name of each band by its number, but for those that only say what is transparent."""
        numbers = range(1, self._provider.bandCount() + 1)
        return {n: self._provider.generateBandName(n) for n in numbers if self._role(n) != _ALPHA}

    def has_palette(self, band: int) -> bool:
        """Whether a band's values are the numbers of colours, and so of classes."""
        return self._role(band) == _PALETTE

    def title(self, band: int) -> str:
        """What a band holds, in the user's words: its own name, or else the layer's."""
        own = self._provider.generateBandName(band)
        if len(self.bands) == 1:
            return self.name
        return str(own.partition(": ")[2] or own)

    @property
    def extent(self) -> QgsRectangle:
        return self._provider.extent()

    @property
    def size(self) -> NDArray[np.int64]:
        """The number of columns and of rows."""
        return np.array([self._provider.xSize(), self._provider.ySize()], dtype=np.int64)

    def in_pixels(self, xy: Coordinates) -> Coordinates:
        """Positions (..., 2) in its CRS as columns and rows from its north-west corner."""
        if self.crs.isGeographic():
            middles = xy[..., 0] if xy.ndim == 2 else xy[..., 0].mean()
            xy = xy.copy()
            xy[..., 0] += near(middles, self.extent.center().x()) - middles
        origin, pixel = self._grid
        return (xy - origin) / pixel

    def window(
        self, band: int, first: NDArray[np.int64], end: NDArray[np.int64], shape: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        """The pixels from `first` to before `end` as an image of a `shape`, with NaN for no data.

        All three are a column and a row.
        """
        values = self._block(band, first, end, shape)
        for alpha in set(range(1, self._provider.bandCount() + 1)) - set(self.bands):
            values[self._block(alpha, first, end, shape) == 0] = np.nan
        return values

    def values(self, lonlat: Coordinates, progress: Progress = SILENT) -> NDArray[np.float64]:
        """Each of `bands` at each position (n, bands), with NaN for no data and beyond the edge."""
        to_degrees(self.crs, self.context, self.name)  # refuses a raster without a usable CRS
        xy = transformed(lonlat, QgsCoordinateTransform(wgs84(), self.crs, self.context))
        places, bands = np.nan_to_num(self.in_pixels(xy), nan=-1), self.bands
        inside = np.flatnonzero(((places >= 0) & (places < self.size)).all(axis=1))
        pixels = places[inside].astype(np.int64)
        tiles = pixels[:, 1] // _TILE * self.size[0] + pixels[:, 0] // _TILE
        order = np.argsort(tiles, kind="stable")
        groups = np.split(order, 1 + np.flatnonzero(np.diff(tiles[order]))) if len(order) else []
        values = np.full((len(lonlat), len(bands)), np.nan)
        for done, group in enumerate(groups):
            first, end = pixels[group].min(axis=0), pixels[group].max(axis=0) + 1
            cols, rows = (pixels[group] - first).T
            for at, band in enumerate(bands):
                progress.step((done + at / len(bands)) / len(groups))
                values[inside[group], at] = self.window(band, first, end, end - first)[rows, cols]
        return values

    def no_data(self, band: int, reading: LayerReading, progress: Progress) -> NoDataCodes:
        """A band's undeclared codes for no data, from a sample of its pixels. Warns of any."""
        if self.as_stored:
            return NoDataCodes()

        def sampled() -> NoDataCodes:
            # Overviews have averaged the codes away, so windows are read at full resolution.
            side = np.minimum(self.size, _SAMPLED_SIDE)
            counts = np.minimum(-(-self.size // side), _SAMPLED_WINDOWS)
            starts = (
                np.linspace(0, *each, dtype=np.int64) for each in zip(self.size - side, counts)
            )
            windows = []
            for first in map(np.array, product(*starts)):
                progress.check()
                windows.append(self.window(band, first, first + side, side))
            return NoDataCodes.of(np.ravel(windows), self.title(band))

        key = self.stamp, band, self.name
        found = shared_cache.get(key, sampled, NoDataCodes) if self.stamp else sampled()
        found = found.among_classes() if reading is LayerReading.CATEGORY else found
        found.tell(self.title(band), progress)
        return found

    @property
    def _grid(self) -> tuple[Coordinates, Coordinates]:
        """The north-west corner, and the step from one pixel to the next."""
        extent = self.extent
        pixel = np.array([extent.width(), -extent.height()]) / self.size
        return np.array([extent.xMinimum(), extent.yMaximum()]), pixel

    def _block(
        self, band: int, first: NDArray[np.int64], end: NDArray[np.int64], shape: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        origin, pixel = self._grid
        window = QgsRectangle(*(origin + first * pixel), *(origin + end * pixel))
        block = self._provider.block(band, window, *shape.tolist())
        if not block.isValid() or block.dataType() not in _NUMBERS:
            raise InputError(
                tr("The raster “{}” cannot be read. Repair its data source.").format(self.name)
            )
        stored = np.frombuffer(bytes(block.data()), _NUMBERS[block.dataType()])
        values = stored.reshape(shape[::-1]).astype(np.float64)
        if block.hasNoDataValue():
            # The mark is a double, which 32-bit pixels hold only roughly.
            values[
                np.isclose(values, block.noDataValue(), _ROUGHLY * (stored.dtype.kind == "f"), 0)
            ] = np.nan
        for ignored in self._provider.userNoDataValues(band):
            values[~((values < ignored.min()) | (values > ignored.max()))] = np.nan
        return values

    def _role(self, band: int) -> int:
        return int(self._provider.colorInterpretation(band))


def _provider(layer: QgsRasterLayer) -> QgsRasterDataProvider:
    """A provider of the worker's own, which gives the stored values whatever the layer's style."""
    own = provider = layer.dataProvider()
    if layer.providerType() == "gdal" and _has_half_floats(layer.source()):
        # QGIS 3.44 takes the bytes of 16-bit floats for 32-bit ones.
        source = f"vrt://{layer.source()}?ot=Float32"
        provider = QgsProviderRegistry.instance().createProvider("gdal", source)
        for band in range(1, layer.bandCount() + 1):
            provider.setUseSourceNoDataValue(band, own.useSourceNoDataValue(band))
            provider.setUserNoDataValue(band, own.userNoDataValues(band))
    provider = provider.clone()
    provider.enableProviderResampling(False)
    return provider


def _has_half_floats(source: str) -> bool:
    half = getattr(gdal, "GDT_Float16", None)  # from GDAL 3.11
    with suppress(RuntimeError):  # Some sources are QGIS's own spelling, and not GDAL's.
        if half and (dataset := gdal.OpenEx(source, gdal.OF_RASTER)):
            bands = map(dataset.GetRasterBand, range(1, dataset.RasterCount + 1))
            return any(band.DataType == half for band in bands)
    return False


def _stamp(layer: QgsRasterLayer, legend: Legend) -> Hashable:
    """Equal while a raster's file and its marks for no data are. None if it is not one file."""
    path, provider = layer.source(), layer.dataProvider()
    path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), path).get("path") or ""
    if not os.path.isfile(path) or path.lower().endswith(".vrt"):
        return None
    stats = [os.stat(each) for each in (path, f"{path}-wal") if os.path.isfile(each)]
    files = tuple((each.st_mtime_ns, each.st_size, each.st_ino) for each in stats if each.st_size)
    marks = [
        (
            provider.useSourceNoDataValue(band) and provider.sourceNoDataValue(band),
            [(each.min(), each.max()) for each in provider.userNoDataValues(band)],
        )
        for band in range(1, layer.bandCount() + 1)
    ]
    return layer.source(), files, repr(marks), layer.extent().toString(), frozenset(legend.items())


def _legend(layer: QgsRasterLayer) -> Legend:
    renderer = layer.renderer()
    if not isinstance(renderer, QgsPalettedRasterRenderer):
        return {}
    band = renderer.usesBands()[0]
    return {(band, label_key(each.value)): each.label for each in renderer.classes()}


class RasterSource(LayerSource):
    """Some `bands` of a raster, by their numbers."""

    dimension = 2

    def __init__(
        self,
        raster: RasterSnapshot,
        bands: Sequence[int],
        reading: LayerReading,
        frame: MetricFrame,
        progress: Progress,
    ) -> None:
        self._raster, self._bands, self.reading = raster, bands, reading
        self._placement = placement = Placement(raster.name, raster.crs, raster.context, frame)
        self.labels = tuple(map(raster.title, bands))
        self.footprint = placement.footprint(raster.extent)
        self._no_data = {band: raster.no_data(band, reading, progress) for band in bands}
        self._lock = threading.Lock()
        key = raster.stamp, tuple(bands), reading, placement.key
        self.content = shared_cache.get(key, Content, RasterSource) if raster.stamp else Content()

    def label(self, code: float) -> str:
        return self._raster.legend.get((self._bands[0], label_key(code))) or label_text(code)

    def pieces(self, mesh: Mesh, surface: bool) -> Pieces:
        with self._lock:
            controls = self._raster.in_pixels(self._placement.lattice(mesh.bounds, CONTROLS))
            first = end = np.zeros(2, np.int64)
            if not np.isnan(controls).any():
                ends = controls.min(axis=(0, 1)) - 1, controls.max(axis=(0, 1)) + 2
                first, end = np.clip(ends, 0, self._raster.size).astype(np.int64)
            if (end <= first).any():
                return Pieces(np.empty(0, np.int64), np.empty(0), np.empty((0, len(self._bands))))
            step = int(np.ceil(np.sqrt((end - first).prod() * len(self._bands) / _MAX_PIXELS)))
            if self.reading is LayerReading.AMOUNT:
                return self._amounts(mesh, controls, first, end, step)
            return self._samples(mesh, controls, first, end, step)

    def _samples(self, mesh: Mesh, controls: Floats, first: Ints, end: Ints, step: int) -> Pieces:
        shape = -((first - end) // step)
        coded = any(each.codes for each in self._no_data.values())
        if self.reading is LayerReading.LEVEL and not coded:
            images = [self._window(band, first, end, shape) for band in self._bands]
            controls = (controls - first) * shape / (end - first)
        else:  # A raster's overviews may have averaged its codes, of classes or for no data.
            strips = (self._strips(band, first, end, step) for band in self._bands)
            images = [np.vstack([each[::step, ::step] for each in band]) for band in strips]
            controls = (controls - first) / step
        values = resampled(np.stack(images), np.nan, controls, mesh.finer(), False)
        return Pieces.sampled(mesh, np.moveaxis(values, 0, 2))

    def _amounts(self, mesh: Mesh, controls: Floats, first: Ints, end: Ints, step: int) -> Pieces:
        strips = []
        for strip in self._strips(self._bands[0], first, end, step):
            amounts = np.nan_to_num(strip)
            sums = np.stack([amounts.clip(0, None), amounts.clip(None, 0), np.isfinite(strip)])
            for axis in (1, 2) if step > 1 else ():
                sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], step), axis)
            strips.append(sums / step**2)
        means = resampled(np.hstack(strips), 0, (controls - first) / step, mesh.finer(), True)
        means = means.reshape(3, mesh.width, SAMPLES, mesh.height, SAMPLES).mean(axis=(2, 4))
        totals = (means[:2] * pixels_in_cells(controls, mesh)).reshape(2, -1)
        return Pieces.spread(mesh, totals, means[2].ravel() * mesh.size**2)

    def _strips(self, band: int, first: Ints, end: Ints, step: int) -> Iterator[Floats]:
        """A window at its full resolution, in strips whose heights are multiples of `step`."""
        height = max(_MAX_PIXELS // int(end[0] - first[0]) // step, 1) * step
        for top in range(int(first[1]), int(end[1]), height):
            start, stop = np.array([[first[0], top], [end[0], min(top + height, end[1])]])
            yield self._window(band, start, stop, stop - start)

    def _window(self, band: int, first: Ints, end: Ints, shape: Ints) -> Floats:
        return self._no_data[band].cleared(usable(self._raster.window(band, first, end, shape)))
