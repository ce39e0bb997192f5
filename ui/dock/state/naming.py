"""Which of the project's layers to propose for the results' names."""

from __future__ import annotations

import re
from typing import Any

from qgis.core import QgsGeometry, QgsVectorLayer, QgsWkbTypes

from ....core.gis.jobs.names import likely_name_field
from ..map.view import CanvasView
from .settings import Settings, Shape, Store

_DISTRICTS = re.compile(
    "district|neighbou?rhood|suburb|subzone|ward|borough|admin|boundar|localit|quarter|quartier|"
    "barrio|bezirk|stadtteil|gazetteer|geonames|planning|place|name",
    re.IGNORECASE,
)
# More polygons than this are buildings or parcels, unless the layer says otherwise.
_MOST_DISTRICTS = 5000


def with_names(store: Store, view: CanvasView) -> Settings:
    """The settings with the likeliest layer of names. One that the user took out stays out."""
    settings, searched = store.settings, store.layer()
    if searched is None or settings.names != settings.proposed_names:
        return settings
    layers = [node.layer() for node in store.project.layerTreeRoot().findLayers()]
    others = [layer for layer in layers if layer not in (searched, store.layer("reference"))]
    likely = [layer for layer in others if _holds_names(layer, searched, view)]
    best = max(likely, key=_merit, default=None)
    chosen = best.id() if best else ""
    if chosen == settings.names:
        return settings
    return settings.having(names=chosen, proposed_names=chosen, name_field="")


def _holds_names(layer: Any, searched: Any, view: CanvasView) -> bool:
    if not (isinstance(layer, QgsVectorLayer) and layer.isValid() and layer.isSpatial()):
        return False
    # Our own results have names too.
    if not likely_name_field(layer.fields()) or layer.fields().lookupField("similarity") >= 0:
        return False
    said, polygons, count = _merit(layer)
    if polygons:
        plausible = said or 1 < count <= _MOST_DISTRICTS
    else:
        points = layer.geometryType() == QgsWkbTypes.GeometryType.PointGeometry
        plausible = points and said and count < searched.featureCount()
    return plausible and not view.misses(
        Shape.of(QgsGeometry.fromRect(layer.extent()), layer.crs()), searched
    )


def _merit(layer: Any) -> tuple[bool, bool, int]:
    """Whether it says that it holds place names, whether it has districts, and how finely."""
    field = likely_name_field(layer.fields())
    said = _DISTRICTS.search(f"{layer.name()} {field.lower().replace('name', '')}")
    polygons = layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry
    return bool(said), polygons, layer.featureCount()
