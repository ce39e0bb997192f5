"""Surfaces as a raster in the searched layer's CRS, and how a heat map looks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsColorRampShader,
    QgsCoordinateReferenceSystem,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRasterTransparency,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtGui import QColor
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ...errors import LimitError
from ...finder import Surface
from ...language import tr
from ...limits import MAX_SURFACE_CELLS
from ...measures.measure import CLOSE, FAIR
from ...progress import Progress
from ...regions.metric import MetricFrame
from ..projection import metres_per_unit, to_degrees, to_geometry, transformed
from ..sources.snapshot import Snapshot
from .geotiff import PixelGrid, check_raster_name, frame_wkt, stored_scale, write_geotiff
from .styles import RANK_COLOURS

_EMPTY_LAND = 0.5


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


def score_classes() -> list[tuple[float, str, QColor]]:
    """The highest score of each class, its label and its colour."""
    halfway = 20
    classes = (
        (0, tr("Below a typical place"), "#8c8c8c", 70),
        (halfway, tr("{} to {}").format(0, halfway), RANK_COLOURS[4], 130),
        (FAIR, tr("{} to {}").format(halfway, FAIR), RANK_COLOURS[3], 160),
        (CLOSE, tr("{} to {}: alike").format(FAIR, CLOSE), RANK_COLOURS[1], 180),
        (100, tr("{} to {}: most alike").format(CLOSE, 100), RANK_COLOURS[0], 210),
    )
    return [
        (score, label, QColor(*QColor(name).getRgb()[:3], opacity))
        for score, label, name, opacity in classes
    ]


def style_heatmap(layer: QgsRasterLayer) -> None:
    """Classes of the score, whether the band holds scores or similarities. Empty land is clear."""
    scale, items = stored_scale(layer.source()), []
    for score, label, colour in score_classes():
        end = score if scale is None else 1.0 if score == 100 else scale.similarity(score)
        items.append(QgsColorRampShader.ColorRampItem(end, colour, label))
    least, most = (-100, 100) if scale is None else (0, 1)
    ramp = QgsColorRampShader(least, most, None, QgsColorRampShader.Type.Discrete)
    ramp.setColorRampItemList(items)
    shader = QgsRasterShader()
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setClassificationMin(least)
    renderer.setClassificationMax(most)
    if scale is not None:
        empty = QgsRasterTransparency.TransparentSingleValuePixel()
        empty.min, empty.max = _EMPTY_LAND - 1e-5, _EMPTY_LAND + 1e-5
        if Qgis.QGIS_VERSION_INT >= 33800:
            empty.opacity = 0
        else:
            empty.percentTransparent = 100
        transparency = QgsRasterTransparency()
        transparency.setTransparentSingleValuePixelList([empty])
        renderer.setRasterTransparency(transparency)
    layer.setRenderer(renderer)
    layer.triggerRepaint()
