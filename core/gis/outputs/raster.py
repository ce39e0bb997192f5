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
    QgsGeometry,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRasterTransparency,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtGui import QColor
from shapely.affinity import translate
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ...errors import LimitError
from ...language import tr
from ...limits import MAX_SURFACE_CELLS
from ...measures.measure import CLOSE, FAIR
from ...progress import Progress
from ...regions.metric import MetricFrame
from ...regions.zones import Frame, own_frame
from ..projection import metres_per_unit, to_degrees, to_geometry, transformed
from ..sources.snapshot import Snapshot
from .geotiff import PixelGrid, Sheet, check_raster_name, frame_wkt, stored_scale, write_geotiff
from .styles import RANK_COLOURS

_EMPTY_LAND = 0.5


def write_surfaces(
    names: Sequence[Any],
    sheets: Sequence[Sheet],
    frame: Frame,
    layer: Snapshot,
    path: str | Path,
    progress: Progress,
) -> None:
    """A band for each name, with pixels as large as the finest surface's cells."""
    check_raster_name(path)
    cell_size = min(each.cell_size for each in sheets[0].surfaces if each)
    grid = _grid([sheet.area for sheet in sheets], cell_size, frame, layer)
    pixels = math.prod(grid.size) * len(names)
    if pixels > MAX_SURFACE_CELLS:
        raise LimitError(
            tr(
                "The heat map would have {:,} cells in its bands, and the limit is {:,}. Set a "
                "smaller EXTENT or a larger CELL_SIZE."
            ).format(pixels, MAX_SURFACE_CELLS)
        )
    write_geotiff(names, sheets, frame, grid, path, progress)


def _grid(
    areas: Sequence[BaseGeometry], cell_size: float, frame: Frame, layer: Snapshot
) -> PixelGrid:
    """The pixels in the layer's CRS. One area across the seam of that CRS stays in its frame."""
    shapes = (area if area.geom_type == "Polygon" else box(*area.bounds) for area in areas)
    outlines = [to_geometry(shape, frame, layer.crs, layer.context) for shape in shapes]
    if len(areas) == 1 and outlines[0].isMultipart():
        own, shift = own_frame(frame, areas[0].centroid.x)
        wkt, pixel = frame_wkt(own), np.full(2, cell_size)
        west, south, east, north = translate(areas[0], -shift).bounds
    else:
        crs, found = layer.crs, QgsGeometry.collectGeometry(outlines).boundingBox()
        wkt = crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED_GDAL)
        west, south, east, north = (
            found.xMinimum(),
            found.yMinimum(),
            found.xMaximum(),
            found.yMaximum(),
        )
        step = cell_size / metres_per_unit(crs)
        corner = np.array([west + east, south + north]) / 2 + step * np.eye(3, 2, -1)
        lonlat = transformed(corner, to_degrees(crs, layer.context, layer.name))
        own = frame if isinstance(frame, MetricFrame) else MetricFrame.around(*lonlat.T)
        xy = own.project(lonlat)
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
