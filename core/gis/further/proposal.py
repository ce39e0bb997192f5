"""How a user most likely wants a further layer read. Quick enough for the main thread."""

from __future__ import annotations

import re
from collections.abc import Collection

from qgis.core import (
    QgsCoordinateTransformContext,
    QgsMapLayer,
    QgsRasterLayer,
    QgsWkbTypes,
)

from ...further import LayerReading
from ..sources.bands import RasterSnapshot
from ..sources.guess import propose_categories

# The start of a word in a name. The words of a level win, as in population_density.
_LEVELS = re.compile(
    r"\b(med\b|median|mean|av[eg]|rate|ratio|pct|perc|share|dens|per\b|index|score|age\b|income|"
    r"einkommen|revenu\b|renta|price|rent|height|elev|size|year|temp)"
)
_AMOUNTS = re.compile(
    r"pop|\b(resid[ei]nts|people|persons|inhab|habitant|einwohner|inwoner|household|dwelling|"
    r"housing units|jobs|employees|workers|visit|footfall|passengers|riders|sales|total|count\b|"
    r"sum\b|num\b|number)"
)
_CLASSES = re.compile(r"\b(class|type|kind|categ|code|zon|use\b|land ?(use|cover)|lulc|clc)")
_IDS = re.compile(r"id\b|\b(cat|shape|area|length|perimeter|km2|lon|lat|[xyz])\b")


def choices(layer: QgsMapLayer) -> dict[str, str]:
    """The fields or bands to offer: what a rule calls each, and what a user does."""
    if isinstance(layer, QgsRasterLayer):
        bands = range(1, layer.bandCount() + 1)
        return {str(band): layer.bandName(band) for band in bands}
    fields = layer.fields()
    return {field.name(): field.displayName() for field in fields if not field.isDateOrTime()}


def propose_field(layer: QgsMapLayer, taken: Collection[str] = ()) -> str:
    """The most telling field that is not `taken`. Blank is one class, or every band."""
    if isinstance(layer, QgsRasterLayer):
        return "1" if layer.bandCount() == 1 else ""
    free = [each.name() for each in layer.fields() if each.isNumeric() and each.name() not in taken]
    levels = [name for name in free if _LEVELS.search(_words(name))]
    found = [name for name in free if _AMOUNTS.search(_words(name)) and name not in levels]
    zones = layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry
    found += levels * zones or [n for n in propose_categories(layer).fields[:1] if n not in taken]
    found += levels + [name for name in free if zones and not _IDS.search(_words(name))]
    return found[0] if found else ""


def propose_reading(layer: QgsMapLayer, field: str) -> LayerReading:
    """By the name and the type of a field, or the name and the style of a raster."""
    if isinstance(layer, QgsRasterLayer):
        if not field and layer.bandCount() > 1:
            return LayerReading.LEVEL
        band = int(field or 1)
        raster = RasterSnapshot.of(layer, QgsCoordinateTransformContext())
        if raster.has_palette(band) or raster.legend:
            return LayerReading.CATEGORY
        return _by_name(raster.title(band)) or LayerReading.LEVEL
    index = layer.fields().lookupField(field)
    if index < 0 or layer.editorWidgetSetup(index).type() == "ValueMap":
        return LayerReading.CATEGORY
    if layer.fields().at(index).isNumeric():
        return _by_name(field) or LayerReading.LEVEL
    numbers = all(
        re.match(r"\W{0,2}\d", str(each)) for each in layer.uniqueValues(index, 5) if each
    )
    return (numbers and _by_name(field)) or LayerReading.CATEGORY


def _by_name(name: str) -> LayerReading | None:
    readings = LayerReading.CATEGORY, LayerReading.LEVEL, LayerReading.AMOUNT
    words = zip((_CLASSES, _LEVELS, _AMOUNTS), readings)
    return next((reading for pattern, reading in words if pattern.search(_words(name))), None)


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
