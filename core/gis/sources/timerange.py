"""The features of a layer that a map with a time range shows."""

from __future__ import annotations

from qgis.core import QgsMapSettings, QgsVectorLayer, QgsVectorLayerTemporalContext


def time_filter(layer: QgsVectorLayer | None, settings: QgsMapSettings) -> str:
    """The expression by which QGIS draws the layer, or "" if time does not limit its features."""
    if layer is None or not settings.isTemporal() or not layer.temporalProperties().isActive():
        return ""
    context = QgsVectorLayerTemporalContext()
    context.setLayer(layer)
    return str(layer.temporalProperties().createFilterString(context, settings.temporalRange()))
