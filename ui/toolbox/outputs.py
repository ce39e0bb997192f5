"""The outputs of one run: checked before the work, put in place together, and loaded in QGIS."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingParameterDefinition,
    QgsProcessingUtils,
    QgsWkbTypes,
)

from ...core.drafts import Draft, FileDraft, deliver, discarding, kind_by_name
from ...core.errors import FileError
from ...core.gis.outputs.databases import QGIS_TABLES, DatabaseFile
from ...core.gis.outputs.datasets import layer_names
from ...core.gis.outputs.features import Output, joined_fields, make_field
from ...core.gis.outputs.layerfiles import LayerFile
from ...core.gis.outputs.locations import Location, OpenLayers, sources
from ...core.gis.outputs.postgis import PostgisTables
from ...core.gis.outputs.styles import describe
from ...core.gis.projection import wgs84
from ...core.language import tr
from ...core.progress import SILENT, Progress
from ..parameters.kinds import Parameter
from .destinations import WORKBOOKS, Destination, ProcessingSink, destination

Style = Callable[[QgsMapLayer], object]

_SHAPES = {
    QgsProcessing.SourceType.TypeVectorPolygon: QgsWkbTypes.Type.Polygon,
    QgsProcessing.SourceType.TypeVector: QgsWkbTypes.Type.NoGeometry,
}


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


class Outputs:
    """Made, and finally styled, on the main thread. An algorithm only ever sees drafts."""

    def __init__(self, context: QgsProcessingContext, rows: Mapping[str, Parameter]) -> None:
        self._project, self._rows = context.project(), rows
        self._open = OpenLayers(self._project)
        self._progress = SILENT
        self._inputs: dict[Location, str] = {}
        self._definitions: dict[str, QgsProcessingParameterDefinition] = {}
        self._places: dict[str, Destination] = {}
        self._drafts: dict[str, Draft] = {}
        self._results: dict[str, str] = {}
        self._styles: dict[str, Style | None] = {}

    def protect(self, layer: QgsMapLayer) -> None:
        """Let no output replace this input, or anything that it reads."""
        self._inputs.update(sources(layer, self._project))

    def protect_file(self, path: str) -> None:
        """Let no output replace this model or other input file."""
        self._inputs[Location(os.path.realpath(path))] = Path(path).name

    @contextmanager
    def drafting(
        self,
        definitions: Iterable[QgsProcessingParameterDefinition],
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        progress: Progress,
    ) -> Iterator[None]:
        """Refuse unusable destinations, run the block, and then deliver what it has written."""
        self._progress = progress
        self._definitions = {each.name(): each for each in definitions if each.isDestination()}
        for name, definition in self._definitions.items():
            if place := destination(definition, parameters, context):
                self._places[name] = self._claim(name, place)
                self._drafts[name] = self._draft(name, context)
        drafts = list(dict.fromkeys(self._drafts.values()))
        try:
            with discarding(drafts):
                for draft in drafts:
                    draft.check()
                yield
                self._deliver(context)
        except BaseException as error:
            self._results.clear()
            for draft in drafts:
                if isinstance(draft, FileDraft):
                    draft.reword(error)
            raise

    def path(self, name: str, style: Style | None) -> str:
        """Where to write a file or a raster, or "" if this optional output is not wanted."""
        draft = self._drafts.get(name)
        if draft is None:
            return ""
        if type(draft) is not FileDraft:
            raise TypeError(f"{name} is a layer, which is written with `write`.")
        self._results[name], self._styles[name] = self._places[name].path, style
        return str(draft.start())

    def database(self, name: str) -> DatabaseFile:
        """The draft of a GeoPackage that gets several layers."""
        draft = self._drafts[name]
        if not isinstance(draft, DatabaseFile):
            raise TypeError(f"{name} has no `tables`.")
        self._results[name], self._styles[name] = self._places[name].path, None
        return draft

    def write(self, name: str, output: Output, style: Style | None) -> str | None:
        """Write a layer's draft. Returns its name, or None if it is not wanted."""
        if name not in self._drafts:
            return None
        draft, place, result = self._drafts[name], self._places[name], ""
        if isinstance(draft, LayerFile):
            column = place.uri.geometryColumn() if place.database else ""
            options = (f"GEOMETRY_NAME={column}",) if column else ()
            draft.write(output, place.table, self._progress, options)
            result = self._layer_source(place, output)
        elif isinstance(draft, PostgisTables):
            draft.write(output, place.uri, self._progress)
            result = f"postgres://{place.uri.uri(False)}"
        elif isinstance(draft, ProcessingSink):
            draft.write(output, self._progress)
        else:
            raise TypeError(f"{name} is a file, which is written to its `path`.")
        self._results[name], self._styles[name] = result, style
        return name

    def results(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        """An algorithm's answer, in which only what was delivered stands for a destination."""
        rest = {name: value for name, value in answer.items() if name not in self._definitions}
        return {**self._results, **{n: value for n, value in rest.items() if value is not None}}

    def finish(self, context: QgsProcessingContext, title: str, record: Mapping[str, str]) -> None:
        """Style the outputs, and reload the project's layers that they have replaced."""
        for name, result in self._results.items():
            Styler(self._styles[name], title, record).attend(result, context)
        self._open.reload([self._places[name].location for name in self._results])

    def _claim(self, name: str, place: Destination) -> Destination:
        """The destination with its table, unless it would replace an input or another output."""
        for held, layer in self._inputs.items():
            if place.location.replaces(held):
                where = place.path or tr("its database")
                raise FileError(
                    tr(
                        "The output would replace the input “{}” in {}. Choose another file, "
                        "or a new layer name in the GeoPackage or database."
                    ).format(layer, where)
                )
        earlier = {other: each.location for other, each in self._places.items()}
        if place.database and not place.table:
            shared = any(map(place.location.replaces, earlier.values()))
            place = place.named(Path(place.path).stem + (f"_{name.lower()}" if shared else ""))
        for other, held in earlier.items():
            if place.location.replaces(held):
                where = (
                    tr("the layer “{}”").format(place.location.table) if held.table else place.path
                )
                raise FileError(
                    tr(
                        "{} and {} would both be written to {}. Give each its own file or "
                        "layer name."
                    ).format(other, name, where)
                )
        self._open.check(place.location)
        return place

    def _draft(self, name: str, context: QgsProcessingContext) -> Draft:
        """Outputs that go to one database share a draft, and so a transaction."""
        place, transforms = self._places[name], context.transformContext()
        if tables := getattr(self._rows[name], "tables", ()):
            if not place.path.lower().endswith(".gpkg"):
                raise FileError(tr("{} must be a GeoPackage, ending in .gpkg.").format(name))
            package = DatabaseFile(place.path, "GPKG", transforms)
            package.tables += tables
            return package
        if not place.driver and place.path:
            usual = kind_by_name(f"file.{self._definitions[name].defaultFileExtension()}")
            if usual == "web page" and kind_by_name(place.path) == "PDF":
                usual = "PDF"
            return FileDraft(place.path, getattr(self._rows[name], "holds", "") or usual)
        direct = place.details.useRemapping() or place.path.startswith("/vsi")
        if direct or place.provider not in ("ogr", "postgres"):
            return ProcessingSink(self._definitions[name], place, context)
        shared = (d for other, d in self._drafts.items() if _together(self._places[other], place))
        draft = next(shared, None)
        if place.provider == "postgres":
            server = draft if isinstance(draft, PostgisTables) else PostgisTables(place.uri)
            server.tables.append(place.uri)
            return server
        if place.database:
            if not isinstance(draft, DatabaseFile):
                draft = DatabaseFile(place.path, place.driver, transforms)
            draft.tables.append(place.table)
            return draft
        encoding = place.details.createOptions.get("fileEncoding") or context.defaultEncoding()
        updating = place.driver in WORKBOOKS and bool(place.table)
        file = LayerFile(place.path, place.driver, transforms, encoding or "UTF-8", updating)
        shapes = _SHAPES.get(self._definitions[name].dataType(), QgsWkbTypes.Type.Point)
        file.rehearse(Output(joined_fields([make_field("rank", int)]), shapes, wgs84(), ()))
        return file

    def _layer_source(self, place: Destination, output: Output) -> str:
        """What QGIS opens: the bare file, unless it holds other layers or one was named."""
        if place.database:
            ours = [each.table for each in self._places.values() if _together(each, place)]
            held = {name.lower() for name in (*layer_names(place.path), *ours)}
            held -= {*QGIS_TABLES} if output.shaped else set()  # layers with shapes come first
            if len(held) > 1 or not place.path.startswith(place.text):
                return f"{place.path}|layername={place.table}"
        elif place.table and place.driver in WORKBOOKS:
            return f"{place.path}|layername={place.table}"
        elif not output.shaped and place.path.endswith(".shp"):
            return f"{place.path[:-4]}.dbf"  # a shapefile without shapes is only its table
        return place.path

    def _deliver(self, context: QgsProcessingContext) -> None:
        drafts = list(dict.fromkeys(self._drafts[name] for name in self._results))
        files = [d for d in drafts if isinstance(d, FileDraft) and not isinstance(d, DatabaseFile)]
        with self._open.closed([str(draft.target) for draft in files]):
            deliver(drafts, self._progress)
        for name in self._results:
            if isinstance(draft := self._drafts[name], ProcessingSink):
                self._results[name] = draft.result
            load_later(self._results[name], self._definitions[name], self._places[name], context)


def _together(first: Destination, second: Destination) -> bool:
    """Whether two destinations are in one file, or in one database on a server."""
    if first.path or second.path:
        return Location(first.location.path).replaces(second.location)
    return first.uri.connectionInfo(False) == second.uri.connectionInfo(False)
