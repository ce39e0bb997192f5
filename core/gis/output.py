"""Features ready to be written, whether to a Processing sink or to a scratch layer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsMemoryProviderUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QMetaType, QVariant

# A shapefile cuts names to this length.
_SHORT_NAME = 10
# GeoPackage and SQLite take these as a row's key or shape, and drop rows that repeat a key.
_RESERVED = ("fid", "ogc_fid", "geom", "geometry")


@dataclass(frozen=True, eq=False)
class Output:
    """The contents of a layer. `geometry_type` is a WKB type."""

    fields: QgsFields
    geometry_type: Any
    crs: QgsCoordinateReferenceSystem
    features: Iterable[QgsFeature]

    def to_layer(self, name: str) -> QgsVectorLayer:
        """A scratch layer. Call this on the main thread."""
        layer = QgsMemoryProviderUtils.createMemoryLayer(
            name, self.fields, self.geometry_type, self.crs
        )
        layer.dataProvider().addFeatures(list(self.features))
        layer.updateExtents()
        return layer


def make_field(name: str, kind: type) -> QgsField:
    """A field for `int`, `float` or `str` values."""
    if Qgis.QGIS_VERSION_INT >= 33800:
        meta = QMetaType.Type
        return QgsField(name, {int: meta.LongLong, float: meta.Double, str: meta.QString}[kind])
    old = QVariant.Type
    return QgsField(name, {int: old.LongLong, float: old.Double, str: old.String}[kind])


def make_feature(
    fields: QgsFields, values: Sequence[Any], geometry: QgsGeometry | None = None
) -> QgsFeature:
    """A feature. QGIS cannot store NumPy's scalars, so they become Python's."""
    feature = QgsFeature(fields)
    feature.setAttributes(
        [each.item() if isinstance(each, np.generic) else each for each in values]
    )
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
        # A new field, without the constraints of the old: a copied key may repeat.
        copy = QgsField(name, field.type(), field.typeName(), field.length(), field.precision())
        copy.setSubType(field.subType())
        fields.append(copy)
    return fields
