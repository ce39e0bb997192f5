"""Similarity surfaces as a GeoTIFF in the searched layer's CRS."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ...errors import LimitError
from ...finder import Surface
from ...language import tr
from ...limits import MAX_SURFACE_CELLS
from ...progress import Progress
from ...regions.metric import MetricFrame
from ..projection import metres_per_unit, to_degrees, to_geometry, transformed
from ..sources.snapshot import Snapshot
from .geotiff import PixelGrid, check_raster_name, frame_wkt, write_geotiff


def write_surfaces(
    bands: Sequence[tuple[Any, Surface | None]],
    frame: MetricFrame,
    area: BaseGeometry,
    layer: Snapshot,
    path: str | Path,
    progress: Progress,
) -> None:
    """A band for each named surface, with pixels as large as the finest one's cells."""
    check_raster_name(path)
    surfaces = [surface for _, surface in bands if surface]
    grid = _grid(area, min(each.cell_size for each in surfaces), frame, layer)
    pixels = math.prod(grid.size) * len(bands)
    if pixels > MAX_SURFACE_CELLS:
        raise LimitError(
            tr(
                "The heat map would have {:,} cells in its bands, and the limit is {:,}. Set a "
                "smaller EXTENT or a larger CELL_SIZE."
            ).format(pixels, MAX_SURFACE_CELLS)
        )
    write_geotiff(bands, frame, grid, path, progress)


def _grid(area: BaseGeometry, cell_size: float, frame: MetricFrame, layer: Snapshot) -> PixelGrid:
    """The pixels in the layer's CRS. An area across the seam of that CRS stays in the frame."""
    outline = to_geometry(
        area if area.geom_type == "Polygon" else box(*area.bounds), frame, layer.crs, layer.context
    )
    if outline.isMultipart():
        wkt, (west, south, east, north), pixel = (
            frame_wkt(frame),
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
    bounds = [west, south, west + width * pixel[0], south + height * pixel[1]]
    return PixelGrid(wkt, bounds, (width, height))
