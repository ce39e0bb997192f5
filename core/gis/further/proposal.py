"""How a user most likely wants a further layer read. Quick enough for the main thread."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeatureRequest,
    QgsMapLayer,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QVariant

from ...arrays import NDArray
from ...attributes.numbers import holds_numbers, read_numbers
from ...attributes.roles import name_score
from ...errors import InputError
from ...further import LayerReading
from ..sources.bands import RasterSnapshot
from ..sources.cells import plain
from ..sources.guess import propose_categories

# The start of a word in a name. The words of a level win, as in population_density.
_LEVELS = re.compile(
    r"\b(med\b|median|mean|av[eg]|rate|ratio|pct|perc|prop\b|share|per\b|index|score|age\b|income|"
    r"einkommen|revenu\b|renta|price|rent|height|elev|size|year|temp|anteil|taux|tasa)|"
    r"dens|pop ?de?n|den\b|dicht|густот|плотн|密度|밀도|(pct|perc|rate|psm|ppkm)\b|%|"
    r"(pop|res|hh|hab|ew|einw|inw|jobs|people|persons?|pers)[a-z]* ?(sq|km|qkm|ha\b|mi\b|acre)"
)
_AMOUNTS = re.compile(
    r"pop|usual ?res|人口|인구|\b(resid[ei]nts|people|persons|inhab|habitant|einwohner|inwoner|"
    r"bev(ö|oe|o)lk|poblaci|household|dwelling|housing units|jobs|employees|workers|visit|"
    r"footfall|passengers|riders|sales|total|count\b|sum\b|num\b|number)"
)
_CLASSES = re.compile(r"\b(class|type|kind|categ|code|zon|use\b|land ?(use|cover)|lulc|clc)")
_IDS = re.compile(r"id\b|\b(cat|shape|area|length|perimeter|km2|lon|lat|[xyz])\b")
_SAMPLED = 200
# No more different whole numbers than this, stored as text, are more likely codes than figures.
_FEW_CODES = 20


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
    free = [name for name in _numbers(layer) if name not in taken]
    levels = [name for name in free if _LEVELS.search(_words(name))]
    found = [name for name in free if _AMOUNTS.search(_words(name)) and name not in levels]
    found = sorted(found[:3], key=lambda name: _is_density(layer, name))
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
    field = layer.fields().at(index).name()
    if not layer.fields().at(index).isNumeric() and field not in _numbers(layer, [field]):
        return LayerReading.CATEGORY
    reading = _by_name(field) or LayerReading.LEVEL
    return (
        LayerReading.LEVEL
        if reading is LayerReading.AMOUNT and _is_density(layer, field)
        else reading
    )


def _numbers(layer: QgsVectorLayer, names: Sequence[str] = ()) -> dict[str, NDArray[np.float64]]:
    """The first values of the fields that hold numbers, also as text, but not codes in text."""
    fields = [
        each
        for each in layer.fields()
        if (each.isNumeric() or each.type() == QVariant.String)
        and (each.name() in names if names else "." not in each.name())
    ]
    request = QgsFeatureRequest().setLimit(_SAMPLED).setFlags(QgsFeatureRequest.Flag.NoGeometry)
    request.setSubsetOfAttributes([each.name() for each in fields], layer.fields())
    features, found = list(layer.getFeatures(request)), {}
    for field in fields:
        name = field.name()
        cells = [plain(feature[name]) for feature in features]
        if field.isNumeric() or (holds_numbers(cells) and not _are_codes(name, cells)):
            try:
                found[name] = read_numbers(cells, name, as_stored=True)
            except InputError:  # The search will name the cell.
                found[name] = np.full(len(cells), np.nan)
    return found


def _are_codes(name: str, cells: list[Any]) -> bool:
    """Whether a text field's digits are those of postcodes, tracts or classes."""
    if _by_name(name):
        return _by_name(name) is LayerReading.CATEGORY
    digits = {cell for cell in cells if cell and any(map(str.isdigit, cell))}
    if not all(map(str.isdigit, digits)):
        return False
    repeated = len(digits) <= min(_FEW_CODES, len(cells) / 2)
    padded = any(len(cell) > 1 and cell[0] == "0" for cell in digits)
    return repeated or padded or name_score(name) != 0 or bool(_IDS.search(_words(name)))


def _is_density(layer: QgsVectorLayer, name: str) -> bool:
    """Whether a field of polygons is another one divided by their area, whatever it is called."""
    if layer.geometryType() != QgsWkbTypes.GeometryType.PolygonGeometry:
        return False
    columns = _numbers(layer)
    request = QgsFeatureRequest().setLimit(_SAMPLED).setNoAttributes()
    areas = np.array([each.geometry().area() for each in layer.getFeatures(request)])
    own = columns.pop(name, areas[:0])
    for other in columns.values() if len(own) == len(areas) else ():
        known = (own > 0) & (other > 0) & (areas > 0)
        if len(np.unique(own[known])) < 5:
            continue
        low, high = np.quantile(own[known] * areas[known] / other[known], [0.2, 0.8])
        # On an even grid each field is in proportion to the other, and the count is the whole one.
        uneven = np.ptp(np.quantile(areas[known], [0.2, 0.8])) > 0.2 * np.median(areas[known])
        if high < 1.05 * low and (
            uneven or ((own[known] % 1).any() and not (other[known] % 1).any())
        ):
            return True
    return False


def _by_name(name: str) -> LayerReading | None:
    readings = LayerReading.CATEGORY, LayerReading.LEVEL, LayerReading.AMOUNT
    words = zip((_CLASSES, _LEVELS, _AMOUNTS), readings)
    return next((reading for pattern, reading in words if pattern.search(_words(name))), None)


def _words(name: str) -> str:
    return re.sub(r"[^\w%]+|_+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
