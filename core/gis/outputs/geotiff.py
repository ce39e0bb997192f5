"""Surfaces as the bands of a GeoTIFF."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from osgeo import gdal, osr

from ...errors import InputError
from ...explain.scale import Scale
from ...finder import Surface
from ...language import tr
from ...progress import Progress
from ...regions.metric import MetricFrame
from ...storage import atomic_path
from .datasets import gdal_failures, made

_TILE = 256
# A band of similarities has this in its metadata for each mark of the scale, before the score.
_SCALE_KEY = "SIMILARITY_AT_SCORE_"
_LAYOUT = ["TILED=YES", "INTERLEAVE=BAND", "BIGTIFF=IF_SAFER"]


class PixelGrid(NamedTuple):
    """A raster's CRS as WKT, its bounds in that CRS, and its width and height in pixels."""

    crs: str
    bounds: list[float]
    size: tuple[int, int]


def write_geotiff(
    bands: Sequence[tuple[Any, Surface | None]],
    frame: MetricFrame,
    grid: PixelGrid,
    path: str | Path,
    progress: Progress,
) -> None:
    """A pixel takes the value of the cell under its centre. A missing surface has no data."""
    surfaces = [surface for _, surface in bands if surface]
    with atomic_path(path) as draft, tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder) / f"{number}.tif") for number in range(len(bands))]
        with gdal_failures(tr("the heat map's temporary files in {}").format(Path(folder).parent)):
            for file, (_, surface) in zip(files, bands):
                _write_cells(surface or surfaces[0], frame, file, empty=surface is None)
        with gdal_failures(path, progress):
            _warp(files, bands, grid, str(draft), progress)
        with gdal_failures(path, progress):
            _read_back(str(draft), progress)


def stored_scale(path: str) -> Scale | None:
    """The scale of a heat map's first band, or None if it holds the scores themselves."""
    raster = gdal.Open(path)
    texts = raster.GetRasterBand(1).GetMetadata() if raster else {}
    marks = sorted(
        (float(key.removeprefix(_SCALE_KEY)), 1 / float(text) - 1)
        for key, text in texts.items()
        if key.startswith(_SCALE_KEY)
    )
    return Scale(tuple(marks)) if marks else None


def check_raster_name(path: str | Path) -> None:
    """Refuse a name that promises another format than GeoTIFF."""
    if Path(path).suffix.lower() not in (".tif", ".tiff"):
        raise InputError(
            tr("A raster is saved as a GeoTIFF. Give {} a name that ends in .tif.").format(
                Path(path).name
            )
        )


def _write_cells(surface: Surface, frame: MetricFrame, file: str, empty: bool) -> None:
    """The surface as it is, in a sparse file whose unwritten cells read as its no-data value."""
    west, south, east, north = surface.bounds
    cell = surface.cell_size
    width, height = round((east - west) / cell), round((north - south) / cell)
    options = [*_LAYOUT, "SPARSE_OK=YES", "BLOCKXSIZE=64", "BLOCKYSIZE=64"]
    raster = made(
        gdal.GetDriverByName("GTiff").Create(file, width, height, 1, gdal.GDT_Float32, options)
    )
    raster.SetGeoTransform([west, cell, 0, north, 0, -cell])
    raster.SetProjection(frame_wkt(frame))
    band = raster.GetRasterBand(1)
    band.SetNoDataValue(math.nan if empty else surface.background)
    for left, bottom, values in () if empty else surface.blocks:
        rows = np.ascontiguousarray(values.T[::-1], dtype=np.float32)
        col, row = round((left - west) / cell), round((north - bottom) / cell) - len(rows)
        made(band.WriteRaster(col, row, rows.shape[1], len(rows), rows.tobytes()) == gdal.CE_None)
    raster.FlushCache()


def _warp(
    files: list[str],
    bands: Sequence[tuple[Any, Surface | None]],
    grid: PixelGrid,
    path: str,
    progress: Progress,
) -> None:
    def report(share: float, *_: object) -> int:
        progress.report(share)
        return int(not progress.cancelled())

    stack = made(gdal.BuildVRT("", files, separate=True, resolution="highest"))
    raster = gdal.Warp(
        path,
        stack,
        format="GTiff",
        dstSRS=grid.crs,
        outputBounds=grid.bounds,
        width=grid.size[0],
        height=grid.size[1],
        srcNodata="None",
        dstNodata=math.nan,
        creationOptions=[*_LAYOUT, "COMPRESS=DEFLATE", "ZLEVEL=1"],
        callback=report,
    )
    progress.check()
    made(raster)
    for number, (name, surface) in enumerate(bands, 1):
        band = raster.GetRasterBand(number)
        band.SetDescription(str(name))
        if surface and surface.scale:
            for score, distance in surface.scale.marks:
                band.SetMetadataItem(f"{_SCALE_KEY}{score}", repr(1 / (1 + distance)))
    raster.FlushCache()


def _read_back(path: str, progress: Progress) -> None:
    raster = made(gdal.Open(path))
    for top in range(0, raster.RasterYSize, _TILE):
        progress.check()
        made(raster.ReadRaster(0, top, raster.RasterXSize, min(_TILE, raster.RasterYSize - top)))


def frame_wkt(frame: MetricFrame) -> str:
    system = osr.SpatialReference()
    system.ImportFromProj4(frame.definition)
    return system.ExportToWkt()
