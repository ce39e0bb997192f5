"""The fields and readings that the dock starts with. Quick enough for the main thread."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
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

from ..arrays import NDArray
from ..attributes.columns import FieldCells, LabelColumn, LabelRules, read_labels
from ..attributes.numbers import holds_numbers, read_numbers
from ..attributes.roles import OSM_KEYS, each_in_one_place, kind_score, name_score
from ..errors import InputError
from ..further import LayerReading
from .further.rasters import RasterSnapshot
from .sources.cells import legends, plain
from .sources.files import file_state
from .sources.providers import garbled_fields

_MAX_ROWS = 4_000
_MAX_CELLS = 40_000
# These fetch a row by its id at once, so the sample can be spread over the whole layer.
_INDEXED = ("GPKG", "SQLite", "ESRI Shapefile", "OpenFileGDB", "Memory storage")
# Any other file up to this size is searched for values that its first rows lack.
_MAX_SCANNED_BYTES = 100 * 2**20
_MAX_SCANS = 3
_ENOUGH_VALUES = 12
_BINARY = ("binary", "bytea", "blob")
_SERVICES = OSM_KEYS[:6]

# The start of a word in a name. The words of a level win, as in population_density.
_LEVELS = re.compile(
    r"\b(med\b|median|mean|av[eg]|rate|ratio|pct|perc|prop\b|share|per\b|index|score|age\b|income|"
    r"einkommen|revenu\b|renta|price|rent|height|elev|size|year|temp|anteil|taux|tasa)|"
    r"(?<!gar)dens|\bden\b|(pop|res|hh|jobs?|emp|hu)de?n(?![a-z])|dicht|густот|плотн|密度|밀도|(pct|perc|rate|psm|ppkm)\b|%|"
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


@dataclass(frozen=True)
class Proposal:
    """The category fields and the separator to start with."""

    fields: tuple[str, ...] = ()
    separator: str = ""


def propose_categories(layer: QgsVectorLayer) -> Proposal:
    """The best field by its name and a sample of its values. No field, if none holds kinds.

    Only fields that can win are read: GDAL crashes on some nested columns of Overture's files.
    """
    coded = legends(layer)
    telling, others = [], []
    for index, field in enumerate(layer.fields()):
        score = name_score(field.name())
        if field.isDateOrTime() or score < 0 or field.typeName().lower() in _BINARY:
            continue
        if score > 0 or index in coded:
            telling.append(index)
        elif not field.isNumeric() and not _nested_in_parquet(layer, index):
            others.append(index)
    constant: tuple[str, ...] = ()
    for indices in filter(None, (telling, others)):
        cells, xy, whole = _sample(layer, indices, positions=indices is others)
        scores, columns, scans = {}, {}, 0
        for index, values in zip(indices, cells):
            name = layer.fields().at(index).name()
            if not whole and len(set(values)) == 1 and scans < _MAX_SCANS and _small(layer):
                # The first rows of a sorted file are all alike.
                values += map(plain, layer.uniqueValues(index, _ENOUGH_VALUES))
                scans += 1
            legend = coded[index]() if index in coded else {}
            column = read_labels(FieldCells(values, legend), LabelRules())
            scores[name], columns[name] = _score(name, column, bool(legend), xy), column
        best = max(scores, key=scores.__getitem__)
        # GDAL takes the tags that it gives a field of their own out of other_tags.
        services = [
            own for key in _SERVICES for own in layer.fields().names() if own.lower() == key
        ]
        if any(scores.get(name) for name in services if name == best or columns[best].offered):
            # OpenStreetMap spreads its kinds over several sparse fields, with values like bar;cafe.
            return Proposal(tuple(services), ";")
        if scores[best] > 0:
            return Proposal((best,), columns[best].mark)
        if indices is telling:
            constant = tuple(name for name, column in columns.items() if len(column.keys) == 1)
    # One kind for all points tells no places apart, but it does say what they are.
    return Proposal(constant[:1])


def _score(name: str, column: LabelColumn, coded: bool, xy: NDArray[np.float64]) -> float:
    if not len(column.codes) or column.undecided:
        return 0
    if column.mark in (";", ","):  # judge the items, not their combinations
        column = read_labels(
            [column.labels[code] for code in column.codes.tolist()], LabelRules(column.mark)
        )
    if len(xy) == len(column.codes) and each_in_one_place(column.first_labels(), xy):
        return 0
    labels: Counter[str] = Counter()
    for text, count in column.counts().items():
        labels[column.keys[text]] += count
    return kind_score(name, labels, float(column.filled().mean()), coded)


def _sample(
    layer: QgsVectorLayer, indices: Sequence[int], positions: bool
) -> tuple[list[list[object]], NDArray[np.float64], bool]:
    """Cells of these fields, positions if all rows have one, and whether they span the layer."""
    size = min(_MAX_ROWS, max(_MAX_CELLS // len(indices), 200))
    request = QgsFeatureRequest().setSubsetOfAttributes(list(indices))
    if not positions:
        request.setFlags(request.flags() | QgsFeatureRequest.Flag.NoGeometry)
    features = list(layer.getFeatures(QgsFeatureRequest(request).setLimit(size)))
    whole = len(features) < size
    if not whole and layer.storageType() in _INDEXED and not layer.subsetString():
        # Runs of rows, not single ones, so that the points of one street stay together.
        starts = np.linspace(0, max(layer.featureCount() - 20, 0), size // 20).astype(np.int64)
        ids = np.unique(starts[:, None] + np.arange(20) + features[0].id())
        spread = list(layer.getFeatures(request.setFilterFids(ids.tolist())))
        whole = 2 * len(spread) > len(ids)  # which fails where the ids are not row numbers
        features = spread if whole else features
    placed = [feature for feature in features if feature.hasGeometry()] if positions else []
    features = placed or features
    middles = [feature.geometry().boundingBox().center() for feature in placed]
    xy = np.array([(middle.x(), middle.y()) for middle in middles]).reshape(-1, 2)
    return [[plain(feature[index]) for feature in features] for index in indices], xy, whole


def _nested_in_parquet(layer: QgsVectorLayer, index: int) -> bool:
    field = layer.fields().at(index)
    nested = "." in field.name() or field.typeName() not in ("String", "StringList")
    return nested and layer.storageType() in ("Parquet", "Arrow")


def _small(layer: QgsVectorLayer) -> bool:
    return 0 < sum(size for _, size, _ in file_state(layer)) <= _MAX_SCANNED_BYTES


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
    if reading is LayerReading.AMOUNT and _is_density(layer, field):
        return LayerReading.LEVEL
    return reading


def _numbers(layer: QgsVectorLayer, names: Sequence[str] = ()) -> dict[str, NDArray[np.float64]]:
    """The first values of the fields that hold numbers, also as text, but not codes in text."""
    garbled = garbled_fields(layer, file_state(layer))()
    fields = [
        field
        for index, field in enumerate(layer.fields())
        if (field.name() in names or not names) and field.name() not in garbled
        if field.isNumeric()
        or (field.type() == QVariant.String and not _nested_in_parquet(layer, index))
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
        divided = (own[known] % 1).any() and not (other[known] % 1).any()
        if high < 1.05 * low and (uneven or divided):
            return True
    return False


def _by_name(name: str) -> LayerReading | None:
    readings = LayerReading.CATEGORY, LayerReading.LEVEL, LayerReading.AMOUNT
    words = zip((_CLASSES, _LEVELS, _AMOUNTS), readings)
    return next((reading for pattern, reading in words if pattern.search(_words(name))), None)


def _words(name: str) -> str:
    return re.sub(r"[^\w%]+|_+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
