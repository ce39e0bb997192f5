"""The synthetic sample town as styled scratch layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsCoordinateReferenceSystem,
    QgsFillSymbol,
    QgsGeometry,
    QgsGraduatedSymbolRenderer,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsPointXY,
    QgsRectangle,
    QgsRendererCategory,
    QgsRendererRange,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ...sample import TITLE, Town, sample_town
from ..outputs.features import Output, joined_fields, make_feature, make_field

_FIELDS = {"category": str, "district": str, "name": str, "price": float}
_TRACT_FIELDS = {"residents": int, "median_income": float}
_DISTRICT_COLOURS = {
    "high street": "#d1342f",
    "mall": "#e69f00",
    "old town": "#8e5bb5",
    "office quarter": "#1f6fb4",
    "campus": "#1b9e77",
    "industrial estate": "#7a5c44",
    "housing": "#aab1b8",
}
# Pale, so that the points and the results stay in front.
_RESIDENTS = ((1, 200, "#fdfbf6"), (200, 400, "#faf3e4"), (400, 2000, "#f5e9d0"))


class SampleLayers(NamedTuple):
    """The points to search, a high street to search for, two further layers and a river."""

    points: QgsVectorLayer
    query: QgsVectorLayer
    streets: QgsVectorLayer
    river: QgsVectorLayer
    population: QgsVectorLayer


def sample_layers(seed: int = 0) -> SampleLayers:
    """New layers, in no project yet. Call this on the main thread."""
    town = sample_town(seed)
    query = _layer(
        "Query: a high street",
        QgsWkbTypes.Type.Polygon,
        [QgsGeometry.fromRect(QgsRectangle(*town.query))],
    )
    outline = {"style": "no", "outline_color": "#222222", "outline_width": "0.7"}
    query.renderer().setSymbol(QgsFillSymbol.createSimple({**outline, "outline_style": "dash"}))
    streets = _lines("Streets (synthetic)", town.streets.tolist(), "#d9d6d0", width=12)
    river = _lines("River (synthetic)", [town.river.tolist()], "#b5d5ea", width=110)
    return SampleLayers(_points(town), query, streets, river, _population(town))


def _population(town: Town) -> QgsVectorLayer:
    tracts = town.tracts
    rings = ([QgsPointXY(*corner) for corner in ring] for ring in tracts.corners.tolist())
    layer = _layer(
        "Population (synthetic)",
        QgsWkbTypes.Type.Polygon,
        [QgsGeometry.fromPolygonXY([ring]) for ring in rings],
        residents=tracts.residents.tolist(),
        median_income=[None if math.isnan(each) else each for each in tracts.income.tolist()],
    )
    ranges = [
        QgsRendererRange(
            low,
            high,
            QgsFillSymbol.createSimple({"color": colour, "outline_style": "no"}),
            f"{low} to {high}",
        )
        for low, high, colour in _RESIDENTS
    ]
    layer.setRenderer(QgsGraduatedSymbolRenderer("residents", ranges))
    return layer


def _points(town: Town) -> QgsVectorLayer:
    positions = zip(town.columns["lon"].tolist(), town.columns["lat"].tolist())
    geometries = [QgsGeometry.fromPointXY(QgsPointXY(lon, lat)) for lon, lat in positions]
    columns = {name: town.columns[name].tolist() for name in _FIELDS}
    layer = _layer(TITLE, QgsWkbTypes.Type.Point, geometries, **columns)
    dot = {"size": "0.9", "outline_style": "no"}
    classes = [
        QgsRendererCategory(kind, QgsMarkerSymbol.createSimple({**dot, "color": colour}), kind)
        for kind, colour in _DISTRICT_COLOURS.items()
    ]
    layer.setRenderer(QgsCategorizedSymbolRenderer("district", classes))
    return layer


def _lines(name: str, lines: Sequence[Any], colour: str, width: float) -> QgsVectorLayer:
    """One feature of all the lines, drawn `width` metres wide."""
    geometry = QgsGeometry.fromMultiPolylineXY([[QgsPointXY(*p) for p in line] for line in lines])
    layer = _layer(name, QgsWkbTypes.Type.MultiLineString, [geometry])
    pen = {"line_color": colour, "line_width": str(width), "capstyle": "round"}
    symbol = QgsLineSymbol.createSimple({**pen, "line_width_unit": "RenderMetersInMapUnits"})
    layer.renderer().setSymbol(symbol)
    return layer


def _layer(
    title: str, geometry_type: Any, geometries: Sequence[QgsGeometry], **columns: Sequence[Any]
) -> QgsVectorLayer:
    fields = joined_fields(make_field(name, (_FIELDS | _TRACT_FIELDS)[name]) for name in columns)
    features = (
        make_feature(fields, values, geometry)
        for geometry, *values in zip(geometries, *columns.values())
    )
    crs = QgsCoordinateReferenceSystem("EPSG:4326")
    return Output(fields, geometry_type, crs, features).to_layer(title)
