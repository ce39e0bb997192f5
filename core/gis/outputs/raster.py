"""Similarity surfaces as a GeoTIFF in the searched layer's CRS."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal, osr
from qgis.core import QgsCoordinateReferenceSystem
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ...errors import InputError, LimitError
from ...explain.scale import Scale
from ...finder import Surface
from ...language import tr
from ...limits import MAX_SURFACE_CELLS
from ...progress import Progress
from ...regions.metric import MetricFrame
from ...storage import atomic_path
from ..projection import metres_per_unit, to_degrees, to_geometry, transformed
from ..sources.snapshot import Snapshot
from .failures import gdal_failures, made

_TILE = 256
# In the metadata of a band of similarities.
_SCALE_KEYS = ("SIMILARITY_AT_SCORE_0", "SIMILARITY_AT_SCORE_100")
_LAYOUT = ["TILED=YES", "INTERLEAVE=BAND", "BIGTIFF=IF_SAFER"]


def write_surfaces(
    bands: Sequence[tuple[Any, Surface | None]],
    frame: MetricFrame,
    area: BaseGeometry,
    layer: Snapshot,
    path: str | Path,
    progress: Progress,
) -> None:
    """A band for each named surface, with pixels as large as the finest one's cells.

    A pixel takes the value of the cell that its centre lies in. A missing surface has no data.
    """
    check_raster_name(path)
    surfaces = [surface for _, surface in bands if surface]
    crs, bounds, size = _grid(area, min(each.cell_size for each in surfaces), frame, layer)
    if size[0] * size[1] * len(bands) > MAX_SURFACE_CELLS:
        raise LimitError(
            tr(
                "The heat map would have {:,} cells in its bands, and the limit is {:,}. Set a "
                "smaller EXTENT or a larger CELL_SIZE."
            ).format(size[0] * size[1] * len(bands), MAX_SURFACE_CELLS)
        )
    with atomic_path(path) as draft, tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder) / f"{number}.tif") for number in range(len(bands))]
        with gdal_failures(tr("the heat map's temporary files in {}").format(Path(folder).parent)):
            for file, (_, surface) in zip(files, bands):
                _write_cells(surface or surfaces[0], frame, file, empty=surface is None)
        with gdal_failures(path, progress):
            _warp(files, bands, crs, bounds, size, str(draft), progress)
        with gdal_failures(path, progress):
            _read_back(str(draft), progress)


def stored_scale(path: str) -> Scale | None:
    """That of a heat map's first band, or None if it holds the scores themselves."""
    raster = gdal.Open(path)
    texts = raster.GetRasterBand(1).GetMetadata() if raster else {}
    if not all(key in texts for key in _SCALE_KEYS):
        return None
    return Scale(*(1 / float(texts[key]) - 1 for key in _SCALE_KEYS))


def check_raster_name(path: str | Path) -> None:
    """Refuse a name that promises another format than GeoTIFF."""
    if Path(path).suffix.lower() not in (".tif", ".tiff"):
        raise InputError(
            tr("A raster is saved as a GeoTIFF. Give {} a name that ends in .tif.").format(
                Path(path).name
            )
        )


def _grid(
    area: BaseGeometry, cell_size: float, frame: MetricFrame, layer: Snapshot
) -> tuple[str, list[float], tuple[int, int]]:
    """The CRS's WKT, bounds and size in pixels. An area across its seam stays in the frame."""
    outline = to_geometry(
        area if area.geom_type == "Polygon" else box(*area.bounds), frame, layer.crs, layer.context
    )
    if outline.isMultipart():
        wkt, (west, south, east, north), pixel = (
            _frame_wkt(frame),
            area.bounds,
            np.full(2, cell_size),
        )
    else:
        crs, found = layer.crs, outline.boundingBox()
        wkt = crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED_GDAL)
        west, south, east, north = (
            found.xMinimum(),
            found.yMinimum(),
            found.xMaximum(),
            found.yMaximum(),
        )
        step = cell_size / metres_per_unit(crs)
        corner = np.array([west + east, south + north]) / 2 + step * np.eye(3, 2, -1)
        xy = frame.project(transformed(corner, to_degrees(crs, layer.context, layer.name)))
        scale = np.hypot(*(xy[1:] - xy[0]).T) / cell_size
        pixel = step / (np.ones(2) if np.abs(scale - 1).max() < 0.01 else scale)
    width, height = math.ceil((east - west) / pixel[0]), math.ceil((north - south) / pixel[1])
    return wkt, [west, south, west + width * pixel[0], south + height * pixel[1]], (width, height)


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
    raster.SetProjection(_frame_wkt(frame))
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
    crs: str,
    bounds: list[float],
    size: tuple[int, int],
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
        dstSRS=crs,
        outputBounds=bounds,
        width=size[0],
        height=size[1],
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
            for key, score in zip(_SCALE_KEYS, (0, 100)):
                band.SetMetadataItem(key, repr(surface.scale.similarity(score)))
    raster.FlushCache()


def _read_back(path: str, progress: Progress) -> None:
    raster = made(gdal.Open(path))
    for top in range(0, raster.RasterYSize, _TILE):
        progress.check()
        made(raster.ReadRaster(0, top, raster.RasterXSize, min(_TILE, raster.RasterYSize - top)))


def _frame_wkt(frame: MetricFrame) -> str:
    system = osr.SpatialReference()
    system.ImportFromProj4(frame.definition)
    return system.ExportToWkt()
