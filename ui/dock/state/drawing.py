"""Shapes of the dock as the inputs that jobs and Processing take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsProject,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ....core.gis.outputs.features import Output, joined_fields, make_feature, make_field
from .settings import Shape


@dataclass(frozen=True, eq=False)
class Drawing:
    """Geometries of one kind, in one CRS."""

    geometries: Sequence[QgsGeometry]
    crs: QgsCoordinateReferenceSystem

    @classmethod
    def of(cls, shapes: Sequence[Shape], project: QgsProject) -> Drawing:
        crs = shapes[0].own_crs
        return cls([shape.geometry(crs, project) for shape in shapes], crs)

    def to_layer(self, name: str) -> QgsVectorLayer:
        fields = joined_fields([make_field("id", int)])
        features = []
        for number, geometry in enumerate(map(QgsGeometry, self.geometries), 1):
            geometry.convertToStraightSegment()
            geometry.get().dropZValue()
            geometry.get().dropMValue()
            geometry.convertToMultiType()
            features.append(make_feature(fields, [number], geometry))
        kind = QgsWkbTypes.multiType(features[0].geometry().wkbType())
        return Output(fields, kind, self.crs, features).to_layer(name)

    def describe(self) -> str:
        digits = 6 if self.crs.isGeographic() else 1
        shapes = "; ".join(geometry.asWkt(digits) for geometry in self.geometries)
        return f"{shapes} [{self.crs.userFriendlyIdentifier()}]"
