"""Outputs written without harm to what is there, and styled when they arrive."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsDataSourceUri,
    QgsFeature,
    QgsFeatureSink,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProcessingParameters,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from ...core.errors import FileError
from ...core.gis.output import Output
from ...core.gis.styles import describe

Style = Callable[[QgsMapLayer], object]
# A file, and the name of a layer in it or "".
Location = tuple[str, str]

# What a spreadsheet that opens a CSV file would run. A signed number is no formula.
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.,]*$))")


class Outputs:
    """The outputs of one run. Made, and finally styled, on the main thread."""

    def __init__(self, context: QgsProcessingContext) -> None:
        project = context.project()
        layers = project.mapLayers().values() if project else ()
        self._open = {layer.id(): _location(layer)[0] for layer in layers}
        self._inputs: dict[Location, str] = {}
        self._claimed: set[Location] = set()
        self._files: set[str] = set()
        self._styles: dict[str, Style | None] = {}

    def protect(self, layer: QgsVectorLayer) -> None:
        """Let no output replace this input."""
        self._inputs[_location(layer)] = layer.name()

    def check(self, value: Any, context: QgsProcessingContext) -> None:
        """Refuse a destination that would replace an input or another output, before any work."""
        path, table = _destination(value, context)
        if path and (path, table) in self._claimed and (table or not _is_geopackage(path)):
            raise FileError(f"Two outputs would be written to {path}. Give each its own file.")
        self._claimed.add((path, table))
        for (file, held), name in self._inputs.items():
            if path and path == file and (not table or table.lower() == held.lower()):
                raise FileError(
                    f"The output would replace the input “{name}” in {path}. Choose another file, "
                    "or “Save to GeoPackage” with a new layer name."
                )

    def write(
        self,
        definition: QgsProcessingParameterDefinition,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        output: Output,
        style: Style | None,
    ) -> str | None:
        """Fill a sink and return its id, or None if this optional output is not wanted."""
        name = definition.name()
        path, table = _destination(parameters.get(name), context)
        if _is_geopackage(path) and not table and os.path.isfile(path):
            parameters = {name: self._in_geopackage(parameters[name], path, name, output)}
        sink, written = QgsProcessingParameters.parameterAsSink(
            definition, parameters, output.fields, output.geometry_type, output.crs, context
        )
        if sink is None:
            return None
        features = output.features
        for feature in map(_inert, features) if path.lower().endswith(".csv") else features:
            if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                raise FileError(f"Cannot write to {written}: {sink.lastError()}")
        sink.flushBuffer()
        self.arrived(written, style, path)
        return written

    def arrived(self, written: str, style: Style | None, path: str) -> None:
        """Note an output to style. `path` is its file, if it has one."""
        self._styles[written] = style
        self._files.add(os.path.realpath(path) if path else "")

    def finish(self, context: QgsProcessingContext, title: str, record: Mapping[str, str]) -> None:
        """Style scratch layers now and files when they are loaded; reload replaced ones."""
        for written, style in self._styles.items():
            styler = _Styler(style, title, record)
            if context.willLoadLayerOnCompletion(written):
                _waiting.add(styler)
                context.layerToLoadOnCompletionDetails(written).setPostProcessor(styler)
            elif (scratch := context.temporaryLayerStore().mapLayer(written)) is not None:
                styler.apply(scratch)
        for layer_id, path in self._open.items():
            if path and path in self._files and (layer := context.getMapLayer(layer_id)):
                layer.reload()

    def _in_geopackage(self, value: Any, path: str, name: str, output: Output) -> Any:
        """Processing would delete the file, with its other layers and under those who read it."""
        table = f"{Path(path).stem}_{name.lower()}" if path in self._files else Path(path).stem
        others = set(_tables(path)) - {table}
        if not others and path not in self._open.values():
            return value
        uri = QgsDataSourceUri()
        uri.setDatabase(path)
        uri.setDataSource("", table, "geom" if output.crs.isValid() else "")
        if not isinstance(value, QgsProcessingOutputLayerDefinition):
            return f"ogr:{uri.uri()}"
        moved = QgsProcessingOutputLayerDefinition(value)
        moved.sink = QgsProperty.fromValue(f"ogr:{uri.uri()}")
        return moved


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: Style | None, title: str, record: Mapping[str, str]) -> None:
        super().__init__()
        self._style, self._title, self._record = style, title, record

    def apply(self, layer: QgsMapLayer) -> None:
        if self._style:
            self._style(layer)
        describe(layer, self._title, self._record)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self.apply(layer)
        _waiting.discard(self)


# QGIS does not keep a post-processor's Python half alive.
_waiting: set[_Styler] = set()


def _location(layer: QgsMapLayer) -> Location:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    if not parts.get("path"):
        return "", ""
    path = os.path.realpath(parts["path"])
    return path, parts.get("layerName") or Path(path).stem


def _destination(value: Any, context: QgsProcessingContext) -> Location:
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    if isinstance(value, QgsProperty):
        value = value.valueAsString(context.expressionContext())[0]
    if not isinstance(value, str):
        return "", ""
    if value.startswith("ogr:"):
        uri = QgsDataSourceUri(value.removeprefix("ogr:"))
        return os.path.realpath(uri.database()), uri.table()
    return (os.path.realpath(value) if Path(value).suffix else ""), ""


def _is_geopackage(path: str) -> bool:
    return path.lower().endswith(".gpkg")


def _tables(path: str) -> list[str]:
    """The vector and raster layers in a file."""
    return [layer.name() for layer in QgsProviderRegistry.instance().querySublayers(path)]


def _inert(feature: QgsFeature) -> QgsFeature:
    """The feature with an apostrophe, a spreadsheet's mark of text, before each formula."""
    feature.setAttributes(
        [
            f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
            for cell in feature.attributes()
        ]
    )
    return feature
