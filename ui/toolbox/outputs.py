"""Outputs written without harm to what is there, and styled when they arrive."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from qgis.core import (
    QgsFeatureSink,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProcessingParameters,
)

from ...core.errors import FileError
from ...core.gis.output import Output
from ...core.gis.styles import describe

Style = Callable[[QgsMapLayer], object]


def check_destination(value: Any, context: QgsProcessingContext, inputs: Mapping[str, str]) -> None:
    """Refuse a path that would replace an input. `inputs` are layer names by their source."""
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink.valueAsString(context.expressionContext())[0]
    if not isinstance(value, str) or not os.path.isfile(value):
        return
    for source, name in inputs.items():
        path = source.split("|")[0]
        if os.path.isfile(path) and os.path.samefile(path, value):
            raise FileError(
                f"The output would replace {value}, which holds the input “{name}”. Choose another "
                "file, or “Save to GeoPackage” to add a layer to this one."
            )


def write_features(
    definition: QgsProcessingParameterDefinition,
    parameters: dict[str, Any],
    context: QgsProcessingContext,
    output: Output,
) -> str | None:
    """Fill a sink and return its id, or None if this optional output is not wanted."""
    sink, written = QgsProcessingParameters.parameterAsSink(
        definition, parameters, output.fields, output.geometry_type, output.crs, context
    )
    if sink is None:
        return None
    for feature in output.features:
        if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
            raise FileError(f"Cannot write to {written}: {sink.lastError()}")
    sink.flushBuffer()
    return written


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, finish: Style) -> None:
        super().__init__()
        self._finish = finish

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self._finish(layer)
        _waiting.discard(self)


# QGIS does not keep a post-processor's Python half alive.
_waiting: set[_Styler] = set()


def style_on_arrival(
    written: str,
    context: QgsProcessingContext,
    style: Style | None,
    title: str,
    record: Mapping[str, str],
) -> None:
    """Style a scratch layer now, and a file when Processing loads it."""

    def finish(layer: QgsMapLayer) -> None:
        if style:
            style(layer)
        describe(layer, title, record)

    if context.willLoadLayerOnCompletion(written):
        styler = _Styler(finish)
        _waiting.add(styler)
        context.layerToLoadOnCompletionDetails(written).setPostProcessor(styler)
    elif (scratch := context.temporaryLayerStore().mapLayer(written)) is not None:
        finish(scratch)
