"""The map view: the part of it that is searched, and visits to results."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDateTimeRange,
    QgsGeometry,
    QgsPointXY,
    QgsRectangle,
)
from qgis.gui import QgsMapCanvas

from ....core.gis.projection import wgs84
from ....core.gis.sources.snapshot import time_filter
from ....core.regions.metric import Coordinates
from ..state.settings import Shape, Store


class CanvasView:
    """Tells the views that the user chose from those that the dock went to."""

    def __init__(self, canvas: QgsMapCanvas, store: Store) -> None:
        self.canvas, self._store = canvas, store
        self._visited: QgsPointXY | None = None

    def crs(self) -> QgsCoordinateReferenceSystem:
        """A project without a CRS shows each layer in its own."""
        crs, layer = self.canvas.mapSettings().destinationCrs(), self._store.layer()
        if crs.isValid() or layer is None:
            return crs
        return layer.crs() if layer.isSpatial() else wgs84()

    def geometry(self, shape: Shape) -> QgsGeometry:
        return shape.geometry(self.crs(), self._store.project)

    def visible(self) -> Shape:
        """What the canvas shows, which is a turned rectangle if the canvas is rotated."""
        polygon = QgsGeometry.fromQPolygonF(self.canvas.mapSettings().visiblePolygon())
        if polygon.area() <= 0:  # An open ring is read as a line.
            polygon = QgsGeometry.fromPolygonXY([polygon.asPolyline()])
        return Shape.of(polygon, self.crs())

    def time_filters(self) -> dict[str, str]:
        """The map's time range as `FILTER` and `REFERENCE_FILTER`, where it limits their layers."""
        layers = {"FILTER": self._store.layer()}
        if self._store.settings.has_reference:
            layers["REFERENCE_FILTER"] = self._store.layer("reference")
        shown = self.canvas.mapSettings()
        filters = {name: time_filter(layer, shown) for name, layer in layers.items()}
        return {name: expression for name, expression in filters.items() if expression}

    def period(self) -> QgsDateTimeRange | None:
        """The map's time range, if it has one."""
        shown = self.canvas.mapSettings()
        return QgsDateTimeRange(shown.temporalRange()) if shown.isTemporal() else None

    def to_search(self) -> Shape:
        """The view for a new query. A visit to a result must not shrink the searched area."""
        searched = self._store.settings.view
        visiting = self._visited is not None and self.canvas.center().compare(
            self._visited, self.canvas.mapUnitsPerPixel()
        )
        visible = self.visible()
        if searched and visiting and self.geometry(searched).area() > self.geometry(visible).area():
            return searched
        return visible

    def shows(self, shapes: Iterable[Shape]) -> bool:
        """Whether any of the shapes is in view."""
        visible = self.geometry(self.visible())
        return any(visible.intersects(self.geometry(shape)) for shape in shapes)

    def go_to(self, shapes: Iterable[Shape], margin: float) -> None:
        """Zoom to the shapes' extent, `margin` times as wide."""
        geometries = [g for g in map(self.geometry, shapes) if not g.isEmpty()]
        if geometries:
            extent = geometries[0].boundingBox()
            for geometry in geometries:
                extent.combineExtentWith(geometry.boundingBox())
            self.canvas.setExtent(extent.scaled(margin))
            self.canvas.refresh()
            self._visited = self.canvas.center()

    def show_table(self, lonlat: Coordinates) -> None:
        """Go to the points of a table unless they are in view, since QGIS cannot zoom to those."""
        bounds = np.quantile(lonlat, [0.01, 0.99], axis=0).ravel().tolist()
        area = [Shape.of(QgsGeometry.fromRect(QgsRectangle(*bounds)), wgs84())]
        if not self.shows(area):
            self.go_to(area, 1.1)

    def misses(self, shape: Shape, layer: Any) -> bool:
        """Whether a shape lies clear of a layer's extent. In doubt it does not."""
        extent, geometry = layer.extent(), shape.geometry(layer.crs(), self._store.project)
        if geometry.isEmpty() or extent.isEmpty() or not extent.isFinite():
            return False
        return not geometry.boundingBox().intersects(extent)

    def covers(self, shape: Shape, layer: Any) -> bool:
        """Whether a shape holds all of a layer's extent."""
        extent = QgsGeometry.fromRect(layer.extent()) if layer else None
        return bool(extent and shape.geometry(layer.crs(), self._store.project).contains(extent))
