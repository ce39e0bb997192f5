"""Features ready to be written, whether to a Processing sink or to a scratch layer."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsMemoryProviderUtils,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QMetaType, QVariant

from ...errors import FileError
from ...language import tr
from ...progress import Progress
from ..sources.table import plain

# A shapefile cuts names to this length.
_SHORT_NAME = 10
# A shapefile's wider integers are read back as decimals.
_DIGITS = 18
# GeoPackage and SQLite take these as a row's key or shape, and drop rows that repeat a key.
_RESERVED = ("fid", "ogc_fid", "geom", "geometry")
_PLAIN = frozenset({int, float, str, type(None)})
# What a spreadsheet would run, by the ending of the file. A signed number is no formula.
_FORMULAS = {".csv": re.compile(r"\s*([=@]|[+-](?![\d.,]*$))"), ".ods": re.compile("of:=")}


@dataclass(frozen=True, eq=False)
class Output:
    """The contents of a layer. `geometry_type` is a WKB type."""

    fields: QgsFields
    geometry_type: Any
    crs: QgsCoordinateReferenceSystem
    features: Iterable[QgsFeature]

    @property
    def shaped(self) -> bool:
        return bool(self.geometry_type != QgsWkbTypes.Type.NoGeometry)

    def to_layer(self, name: str) -> QgsVectorLayer:
        """A scratch layer. Call this on the main thread."""
        layer = QgsMemoryProviderUtils.createMemoryLayer(
            name, self.fields, self.geometry_type, self.crs
        )
        layer.dataProvider().addFeatures(list(self.features))
        layer.updateExtents()
        return layer

    def without_formulas(self, path: str) -> Output:
        """For a spreadsheet's file, each formula gets an apostrophe, which marks it as text."""
        formula = _FORMULAS.get(os.path.splitext(path)[1].lower())
        if formula is None:
            return self

        def text(cell: Any) -> Any:
            return f"'{cell}" if isinstance(cell, str) and formula.match(cell) else cell

        def features() -> Iterator[QgsFeature]:
            for feature in self.features:
                feature.setAttributes(list(map(text, feature.attributes())))
                yield feature

        fields = QgsFields()
        for field in map(QgsField, self.fields):
            field.setName(text(field.name()))
            fields.append(field)
        return replace(self, fields=fields, features=features())

    def save(
        self,
        path: str,
        driver: str,
        table: str,
        options: Sequence[str],
        context: QgsCoordinateTransformContext,
        encoding: str,
        progress: Progress,
    ) -> int:
        """Add the layer to the file of a draft, and return its number of features."""
        settings = QgsVectorFileWriter.SaveVectorOptions()
        settings.driverName, settings.layerName, settings.fileEncoding = driver, table, encoding
        settings.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(driver)
        # An empty SRID, which older QGIS passes, leaves an SQLite table without its CRS.
        usual = [o for o in QgsVectorFileWriter.defaultLayerOptions(driver) if o[-1] != "="]
        settings.layerOptions = list({o.split("=")[0]: o for o in (*usual, *options)}.values())
        if gdal.VSIStatL(path):
            actions = QgsVectorFileWriter.ActionOnExistingFile
            settings.actionOnExistingFile = actions.CreateOrOverwriteLayer
        safe = self.without_formulas(path)
        writer = QgsVectorFileWriter.create(
            path, safe.fields, self.geometry_type, self.crs, context, settings
        )
        if writer.hasError():
            raise FileError(
                tr("Cannot write {}: {} Choose another format.").format(path, writer.errorMessage())
            )
        return fill(writer, safe.features, path, progress)


def fill(sink: QgsFeatureSink, features: Iterable[QgsFeature], name: str, job: Progress) -> int:
    """Add features to a sink, and return their number."""
    count = 0
    for feature in features:
        job.check()
        if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
            raise FileError(tr("Cannot write {}: {}").format(name, sink.lastError()))
        count += 1
    if not sink.flushBuffer():
        raise FileError(tr("Cannot write {}: {}").format(name, sink.lastError()))
    return count


def make_field(name: str, kind: type) -> QgsField:
    """A field for `int`, `float`, `bool` or `str` values."""
    field = QgsField(name, _type(kind))
    if kind is int:
        field.setLength(_DIGITS)
    return field


def make_feature(
    fields: QgsFields, values: Sequence[Any], geometry: QgsGeometry | None = None
) -> QgsFeature:
    """A feature, from values that may be NumPy's scalars or, for a text field, JSON."""
    feature = QgsFeature(fields)
    if _PLAIN.issuperset(map(type, values)):
        feature.setAttributes(list(values))
    else:
        feature.setAttributes([_storable(value, fields, at) for at, value in enumerate(values)])
    if geometry is not None:
        feature.setGeometry(geometry)
    return feature


def joined_fields(own: Iterable[QgsField], users: Iterable[QgsField] = ()) -> QgsFields:
    """Our fields, then a user's. One of theirs that clashes, or is `fid`, gets a suffix."""
    fields = QgsFields()
    for field in own:
        fields.append(field)
    users = list(users)
    ours = {*_RESERVED, *(name.lower() for name in fields.names())}
    taken = ours | {field.name().lower() for field in users}
    for field in users:
        name = field.name()
        if name.lower() in ours:
            suffixes = (f"_{number}" for number in count(2))
            names = (field.name()[: _SHORT_NAME - len(suffix)] + suffix for suffix in suffixes)
            name = next(each for each in names if each.lower() not in taken)
        ours.add(name.lower())
        taken.add(name.lower())
        if field.type() == _type(dict):  # JSON, which few formats can write
            fields.append(make_field(name, str))
            continue
        # A new field, without the constraints of the old: a copied key may repeat.
        copy = QgsField(name, field.type(), field.typeName(), field.length(), field.precision())
        copy.setSubType(field.subType())
        fields.append(copy)
    return fields


def common_type(geometries: Iterable[QgsGeometry]) -> Any:
    """The WKB type that holds all of some geometries, once each is `typed_as` it."""
    types = {each.wkbType() for each in geometries if not each.isNull()}
    if len(types) > 1:
        types = set(map(QgsWkbTypes.multiType, types))
    return types.pop() if len(types) == 1 else QgsWkbTypes.Type.Unknown


def typed_as(geometry: QgsGeometry, kind: Any) -> QgsGeometry:
    """The geometry, made one of several parts if the WKB type is."""
    if QgsWkbTypes.isMultiType(kind):
        geometry.convertToMultiType()
    return geometry


def _type(kind: type) -> Any:
    if Qgis.QGIS_VERSION_INT >= 33800:
        new = QMetaType.Type
        types = new.LongLong, new.Double, new.Bool, new.QString, new.QVariantMap
    else:
        old = QVariant.Type
        types = old.LongLong, old.Double, old.Bool, old.String, old.Map
    return types[(int, float, bool, str, dict).index(kind)]


def _storable(value: Any, fields: QgsFields, index: int) -> Any:
    if isinstance(value, (dict, list)) and fields.at(index).type() == _type(str):
        return json.dumps(value, ensure_ascii=False, default=plain)
    return value.item() if isinstance(value, np.generic) else value
