"""A raster as a further layer: each mesh reads only its own window, which GDAL resamples."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence

import numpy as np
from osgeo import gdal

from ...arrays import NDArray
from ...attributes.labels import label_key, label_text
from ...cache import shared_cache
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
from ...progress import Progress
from ...regions.metric import MetricFrame
from ..sources.bands import RasterSnapshot
from .placing import Placement
from .rasterise import mesh_dataset

# Control points along each side of a mesh. They come from QGIS, so its datum shifts apply.
_CONTROLS = 5
# A window of more pixels is shrunk as it is read, so many at a time.
_MAX_PIXELS = 2**21

Ints = NDArray[np.int64]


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
            controls = self._raster.in_pixels(self._placement.lattice(mesh.bounds, _CONTROLS))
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
        values = _resampled(np.stack(images), np.nan, controls, mesh.finer(), False)
        return Pieces.sampled(mesh, np.moveaxis(values, 0, 2))

    def _amounts(self, mesh: Mesh, controls: Floats, first: Ints, end: Ints, step: int) -> Pieces:
        strips = []
        for strip in self._strips(self._bands[0], first, end, step):
            amounts = np.nan_to_num(strip)
            sums = np.stack([amounts.clip(0, None), amounts.clip(None, 0), np.isfinite(strip)])
            for axis in (1, 2) if step > 1 else ():
                sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], step), axis)
            strips.append(sums / step**2)
        means = _resampled(np.hstack(strips), 0, (controls - first) / step, mesh.finer(), True)
        means = means.reshape(3, mesh.width, SAMPLES, mesh.height, SAMPLES).mean(axis=(2, 4))
        totals = (means[:2] * _pixels_in_cells(controls, mesh)).reshape(2, -1)
        return Pieces.spread(mesh, totals, means[2].ravel() * mesh.size**2)

    def _strips(self, band: int, first: Ints, end: Ints, step: int) -> Iterator[Floats]:
        """A window at its full resolution, in strips whose heights are multiples of `step`."""
        height = max(_MAX_PIXELS // int(end[0] - first[0]) // step, 1) * step
        for top in range(int(first[1]), int(end[1]), height):
            start, stop = np.array([[first[0], top], [end[0], min(top + height, end[1])]])
            yield self._window(band, start, stop, stop - start)

    def _window(self, band: int, first: Ints, end: Ints, shape: Ints) -> Floats:
        return self._no_data[band].cleared(usable(self._raster.window(band, first, end, shape)))


def _resampled(
    images: Floats, beyond: float, controls: Floats, mesh: Mesh, averaged: bool
) -> Floats:
    """Images (bands, rows, columns) as (bands, column, row) of a mesh, whose `controls` are there.

    What lies outside them gets the value `beyond`.
    """
    images = np.pad(images, ((0, 0), (1, 1), (1, 1)), constant_values=beyond)
    bands, height, width = images.shape
    source = gdal.GetDriverByName("MEM").Create("", width, height, bands, gdal.GDT_Float64)
    source.WriteRaster(0, 0, width, height, images.tobytes())
    cells = np.indices(controls.shape[:2]).reshape(2, -1).T / (_CONTROLS - 1) * mesh[3:]
    pairs = zip(cells.tolist(), (controls + 1).reshape(-1, 2).tolist())
    source.SetGCPs([gdal.GCP(*cell, 0, *pixel) for cell, pixel in pairs], "")
    target = mesh_dataset(mesh, bands, gdal.GDT_Float64)
    for band in range(bands):
        target.GetRasterBand(band + 1).Fill(beyond)
    method = gdal.GRA_Average if averaged else gdal.GRA_NearestNeighbour
    # Its error may be a thousandth of a pixel, which spares it the polynomial at each sample.
    gdal.ReprojectImage(source, target, None, None, method, 0, 1e-3)
    values = np.frombuffer(target.ReadRaster(), np.float64).reshape(bands, mesh.height, -1)
    return values[:, ::-1].swapaxes(1, 2)


def _pixels_in_cells(controls: Floats, mesh: Mesh) -> Floats:
    """How many pixels each cell [column, row] holds. In degrees, that grows towards the poles."""
    across, up = (np.asarray(np.gradient(controls, axis=at, edge_order=2)) for at in (0, 1))
    counts = np.abs(across[..., 0] * up[..., 1] - across[..., 1] * up[..., 0])
    middles = ((np.arange(side) + 0.5) / side * (_CONTROLS - 1) for side in mesh[3:])
    cols, rows = ((1 - np.abs(each[:, None] - np.arange(_CONTROLS))).clip(0) for each in middles)
    return np.asarray(cols @ counts @ rows.T * (_CONTROLS - 1) ** 2 / mesh.cells)
