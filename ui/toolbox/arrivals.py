"""Finished outputs as QGIS loads them: styled, and with the run in their metadata."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingParameterDefinition,
    QgsProcessingUtils,
)

from ...core.gis.outputs.styles import describe
from .destinations import Destination

Style = Callable[[QgsMapLayer], object]


def load_later(
    result: str,
    definition: QgsProcessingParameterDefinition,
    place: Destination,
    context: QgsProcessingContext,
) -> None:
    """Have Processing load an output after the run, if the user asked for that."""
    project = place.details.destinationProject
    if project is None or not place.provider:
        return
    hints = QgsProcessingUtils.LayerHint
    hint = hints.Raster if place.provider == "gdal" else hints.Vector
    name = place.details.destinationName or definition.description()
    details = QgsProcessingContext.LayerDetails(name, project, definition.name(), hint)
    context.addLayerToLoadOnCompletion(result, details)


class Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: Style | None, title: str, record: Mapping[str, str]) -> None:
        super().__init__()
        self._style, self._title, self._record = style, title, record

    def attend(self, result: str, context: QgsProcessingContext) -> None:
        """Style a scratch layer now, and a file when it is loaded."""
        if context.willLoadLayerOnCompletion(result):
            _waiting.add(self)
            context.layerToLoadOnCompletionDetails(result).setPostProcessor(self)
        elif (scratch := context.temporaryLayerStore().mapLayer(result)) is not None:
            self._apply(scratch)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self._apply(layer)
        _waiting.discard(self)

    def _apply(self, layer: QgsMapLayer) -> None:
        if self._style:
            self._style(layer)
        describe(layer, self._title, self._record)


# QGIS does not keep a post-processor's Python half alive.
_waiting: set[Styler] = set()
