"""Surfaces as the bands of a GeoTIFF."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from osgeo import gdal, osr
from shapely.geometry.base import BaseGeometry

from ...errors import InputError
from ...explain.scale import Scale
from ...finder import Surface
from ...language import tr
from ...progress import Progress
from ...regions.metric import MetricFrame, mapped
from ...regions.zones import Frame, own_frame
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


class Sheet(NamedTuple):
    """A surface for each band over one `area`, in one zone. A missing surface has no data."""

    area: BaseGeometry
    surfaces: Sequence[Surface | None]


def write_geotiff(
    names: Sequence[Any],
    sheets: Sequence[Sheet],
    frame: Frame,
    grid: PixelGrid,
    path: str | Path,
    progress: Progress,
) -> None:
    """A band for each name. A pixel takes the value of the cell under its centre."""
    with atomic_path(path) as draft, tempfile.TemporaryDirectory() as folder:
        with gdal_failures(tr("the heat map's temporary files in {}").format(Path(folder).parent)):
            stacks = [_stack(each, frame, Path(folder) / str(at)) for at, each in enumerate(sheets)]
        with gdal_failures(path, progress):
            _warp(stacks, sheets, frame, names, grid, str(draft), progress)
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


def _stack(sheet: Sheet, frame: Frame, stem: Path) -> list[str]:
    """A file for each band of a sheet."""
    files = [f"{stem}_{number}.tif" for number in range(len(sheet.surfaces))]
    first = next(filter(None, sheet.surfaces))
    for file, surface in zip(files, sheet.surfaces):
        _write_cells(surface or first, frame, file, empty=surface is None)
    return files


def _write_cells(surface: Surface, frame: Frame, file: str, empty: bool) -> None:
    """The surface as it is, in a sparse file whose unwritten cells read as its no-data value."""
    west, south, east, north = surface.bounds
    cell = surface.cell_size
    width, height = round((east - west) / cell), round((north - south) / cell)
    options = [*_LAYOUT, "SPARSE_OK=YES", "BLOCKXSIZE=64", "BLOCKYSIZE=64"]
    raster = made(
        gdal.GetDriverByName("GTiff").Create(file, width, height, 1, gdal.GDT_Float32, options)
    )
    own, shift = own_frame(frame, (west + east) / 2)
    raster.SetGeoTransform([west - shift, cell, 0, north, 0, -cell])
    raster.SetProjection(frame_wkt(own))
    band = raster.GetRasterBand(1)
    band.SetNoDataValue(math.nan if empty else surface.background)
    for left, bottom, values in () if empty else surface.blocks:
        rows = np.ascontiguousarray(values.T[::-1], dtype=np.float32)
        col, row = round((left - west) / cell), round((north - bottom) / cell) - len(rows)
        made(band.WriteRaster(col, row, rows.shape[1], len(rows), rows.tobytes()) == gdal.CE_None)
    raster.FlushCache()


def _warp(
    stacks: list[list[str]],
    sheets: Sequence[Sheet],
    frame: Frame,
    names: Sequence[Any],
    grid: PixelGrid,
    path: str,
    progress: Progress,
) -> None:
    def warped(at: int, target: Any, **options: Any) -> Any:
        stack = made(gdal.BuildVRT("", stacks[at], separate=True, resolution="highest"))
        if len(sheets) > 1:
            options["warpOptions"] = [_cutline(sheets[at].area, stack, frame)]
        report = partial(_report, progress.part(at / len(sheets), (at + 1) / len(sheets)))
        outcome = gdal.Warp(target, stack, srcNodata="None", callback=report, **options)
        progress.check()
        return outcome

    raster = made(
        warped(
            0,
            path,
            format="GTiff",
            dstSRS=grid.crs,
            outputBounds=grid.bounds,
            width=grid.size[0],
            height=grid.size[1],
            dstNodata=math.nan,
            creationOptions=[*_LAYOUT, "COMPRESS=DEFLATE", "ZLEVEL=1"],
        )
    )
    for at in range(1, len(sheets)):
        made(bool(warped(at, raster)))
    for number, (name, surface) in enumerate(zip(names, sheets[0].surfaces), 1):
        band = raster.GetRasterBand(number)
        band.SetDescription(str(name))
        if surface and surface.scale:
            for score, distance in surface.scale.marks:
                band.SetMetadataItem(f"{_SCALE_KEY}{score}", repr(1 / (1 + distance)))
    raster.FlushCache()


def _report(progress: Progress, share: float, *_: object) -> int:
    progress.report(share)
    return int(not progress.cancelled())


def _cutline(area: BaseGeometry, stack: Any, frame: Frame) -> str:
    """Keeps a sheet from covering the next zone. GDAL takes the outline in the sheet's pixels."""
    west, cell, _, north, _, _ = stack.GetGeoTransform()
    west += own_frame(frame, area.centroid.x)[1]
    outline = mapped(area, lambda xy: (xy - (west, north)) / (cell, -cell))
    return f"CUTLINE={outline.buffer(1, 1).simplify(0.25).wkt}"


def _read_back(path: str, progress: Progress) -> None:
    raster = made(gdal.Open(path))
    for top in range(0, raster.RasterYSize, _TILE):
        progress.check()
        made(raster.ReadRaster(0, top, raster.RasterXSize, min(_TILE, raster.RasterYSize - top)))


def frame_wkt(frame: MetricFrame) -> str:
    system = osr.SpatialReference()
    system.ImportFromProj4(frame.definition)
    return system.ExportToWkt()
