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
    QgsVectorLayer,
)

from ...core.errors import FileError
from ...core.gis.outputs.features import Output
from ...core.gis.outputs.styles import describe
from .destinations import Location, destination, location, tables

Style = Callable[[QgsMapLayer], object]

# What a spreadsheet that opens a CSV file would run. A signed number is no formula.
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.,]*$))")


class Outputs:
    """The outputs of one run. Made, and finally styled, on the main thread."""

    def __init__(self, context: QgsProcessingContext) -> None:
        project = context.project()
        layers = project.mapLayers().values() if project else ()
        self._open = {layer.id(): location(layer).path for layer in layers}
        self._inputs: dict[Location, str] = {}
        self._claimed: list[Location] = []
        self._files: set[str] = set()
        self._styles: dict[str, Style | None] = {}

    def protect(self, layer: QgsVectorLayer) -> None:
        """Let no output replace this input, or a table that is joined to it."""
        for each in filter(None, [layer, *(join.joinLayer() for join in layer.vectorJoins())]):
            self._inputs[location(each)] = each.name()

    def protect_file(self, path: str) -> None:
        """Let no output replace this model or other input file."""
        self._inputs[Location(os.path.realpath(path))] = Path(path).name

    def check(
        self,
        definition: QgsProcessingParameterDefinition,
        value: Any,
        context: QgsProcessingContext,
    ) -> None:
        """Refuse, before any work, a destination that is unusable or would replace other data."""
        place = destination(definition, value, context)
        path, folder = place.path, os.path.dirname(place.path)
        # GDAL's virtual file systems have no folders to test.
        if path and "/vsi" not in path and not os.path.isdir(folder):
            raise FileError(f"Cannot write {path}: there is no such folder. Choose another.")
        shared = place.geopackage and not place.table
        if not shared and any(map(place.replaces, self._claimed)):
            raise FileError(f"Two outputs would be written to {path}. Give each its own file.")
        if not shared:
            self._claimed.append(place)
        for held, name in self._inputs.items():
            if place.replaces(held):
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
        place = destination(definition, parameters.get(name), context)
        path, table = place
        if place.geopackage and not table:
            table = self._table_for(path, name)
        if table:
            parameters = {name: _in_geopackage(parameters[name], path, str(table), output)}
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
        if written.lower().endswith(".shp") and not output.crs.isValid():
            written = _renamed(written, f"{written[:-4]}.dbf", context)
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

    def _table_for(self, path: str, name: str) -> str:
        """Without one, Processing deletes the file: with its other layers, under its readers."""
        if not os.path.isfile(path):
            return ""
        table = f"{Path(path).stem}_{name.lower()}" if path in self._files else Path(path).stem
        others = set(tables(path).values()) - {table}
        return table if others or path in self._open.values() else ""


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


def _in_geopackage(value: Any, path: str, table: str, output: Output) -> Any:
    """A destination's value, pointed at one table."""
    if isinstance(value, str) and value.startswith("ogr:") and "table=" in value:
        return value
    uri = QgsDataSourceUri()
    uri.setDatabase(path)
    uri.setDataSource("", table, "geom" if output.crs.isValid() else "")
    if not isinstance(value, QgsProcessingOutputLayerDefinition):
        return f"ogr:{uri.uri()}"
    moved = QgsProcessingOutputLayerDefinition(value)
    moved.sink = QgsProperty.fromValue(
        _in_geopackage(value.sink.staticValue(), path, table, output)
    )
    return moved


def _renamed(written: str, actual: str, context: QgsProcessingContext) -> str:
    """A shapefile without shapes is only its table, so that is what to load."""
    loading = context.layersToLoadOnCompletion()
    if written in loading:
        loading[actual] = loading.pop(written)
        context.setLayersToLoadOnCompletion(loading)
    return actual


def _inert(feature: QgsFeature) -> QgsFeature:
    """The feature with an apostrophe, a spreadsheet's mark of text, before each formula."""
    feature.setAttributes(
        [
            f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
            for cell in feature.attributes()
        ]
    )
    return feature
