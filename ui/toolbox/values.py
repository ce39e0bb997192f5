"""The values that one run of an algorithm was given, and the writing of its outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qgis.core import (
    QgsGeometry,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameters,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QVariant

from ...core.errors import InputError, SimilarRegionsError
from ...core.gis.further.chosen import FurtherSnapshot, further_snapshot
from ...core.gis.further.rasters import RasterSnapshot
from ...core.gis.outputs.databases import DatabaseFile
from ...core.gis.outputs.features import Output
from ...core.gis.sources.snapshot import Snapshot, all_of, drawn, snapshot
from ...core.gis.sources.table import plain
from ...core.language import tr
from ...core.progress import Progress
from ...core.report.document import Document
from ..parameters import kinds
from ..report.backdrop import Backdrop
from ..report.reporter import Cover, Reporter
from .outputs import Outputs, Style


class Values:
    """Made on the main thread, where it takes a snapshot of each layer. Then safe on a worker.

    A parameter that the algorithm does not have reads as empty.
    """

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
    ) -> None:
        self._definitions = {each.name(): each for each in algorithm.parameterDefinitions()}
        self._rows = {row.name: row for row in algorithm.PARAMETERS}
        self._tables = algorithm.TAKES_TABLES
        self._warnings: list[str] = []
        # Every warning of the run so far, for a report.
        self.warned: list[str] = []
        self._opened: list[tuple[str, Any]] = []
        self._title = algorithm.displayName()
        self._id = algorithm.id()
        self._parameters = parameters
        self._context = context
        self._layers: dict[str, Snapshot] = {}
        self._rasters: dict[str, RasterSnapshot] = {}
        self._lists: dict[str, tuple[FurtherSnapshot, ...]] = {}
        self._outputs = Outputs(context, self._rows)
        self._record: dict[str, str] = {}
        self._reporter: Reporter | None = None
        self._layout: Document | None = None
        self._error: SimilarRegionsError | None = None
        try:
            for name, definition in self._definitions.items():
                if self.given(name) and not definition.isDestination():
                    self._take(name, definition.type())
            self._prepare_report()
        except SimilarRegionsError as error:
            # Raised here, it would reach a script only as "there were errors".
            self._error = error

    @contextmanager
    def running(self, context: QgsProcessingContext, progress: Progress) -> Iterator[None]:
        """The run itself, with the worker's own context. Its outputs arrive if it ends well."""
        self._context = context
        try:
            if self._error:
                raise self._error
            for warning in self._warnings:
                progress.warn(warning)
            definitions = self._definitions.values()
            with self._outputs.drafting(definitions, self._parameters, context, progress):
                yield
        except BaseException:
            self._layout = None
            raise
        finally:
            if self._reporter:
                self._reporter.close()
            self._opened.clear()
            self._layers.clear()
            self._lists.clear()
            self._rasters.clear()

    def given(self, name: str) -> bool:
        """Whether the user gave this parameter a value."""
        value = self._parameters.get(name) if name in self._definitions else None
        if isinstance(value, (QVariant, str, list)):
            return plain(value) not in (None, "", ())
        return value is not None

    def arguments(self) -> dict[str, Any]:
        """The value of every input, by its name."""
        readers: dict[type, Callable[[str], Any]] = {
            kinds.ChoiceParameter: self.choice,
            kinds.ExtentParameter: self.layer,
            kinds.FieldParameter: self.text,
            kinds.FieldsParameter: self.names,
            kinds.FileParameter: self.file,
            kinds.FilterParameter: self.text,
            kinds.FlagParameter: self.flag,
            kinds.LayerParameter: self.layer,
            kinds.LayersParameter: lambda name: self._lists.get(name, ()),
            kinds.MatrixParameter: self.cells,
            kinds.RasterParameter: self._rasters.get,
            kinds.TextParameter: self.text,
        }

        def read(row: kinds.Parameter) -> Any:
            if isinstance(row, kinds.NumberParameter):
                if row.default is None and not self.given(row.name):
                    return None
                return self.integer(row.name) if row.whole else self.number(row.name)
            if isinstance(row, kinds.FlagParameter) and row.unset and not self.given(row.name):
                return None
            return readers[type(row)](row.name)

        return {row.name: read(row) for row in self._rows.values() if not row.OUTPUT}

    def layer(self, name: str) -> Snapshot | None:
        """A layer, or an extent as a layer of one rectangle."""
        return self._layers.get(name)

    def map_layers(self, *names: str) -> list[Any]:
        """On the main thread: the layers of these parameters, or else of all."""
        layers = (layer for name, layer in self._opened if not names or name in names)
        return list(dict.fromkeys(layers))

    def source(self, name: str = "INPUT") -> Snapshot:
        """A layer that the job cannot do without."""
        if name not in self._layers:
            raise InputError(tr("Choose a layer for {}.").format(name))
        return self._layers[name]

    def integer(self, name: str) -> int:
        return self._read(QgsProcessingParameters.parameterAsInt, name, 0)

    def number(self, name: str) -> float:
        return self._read(QgsProcessingParameters.parameterAsDouble, name, 0.0)

    def flag(self, name: str) -> bool:
        return self._read(QgsProcessingParameters.parameterAsBoolean, name, False)

    def text(self, name: str) -> str:
        return self._read(QgsProcessingParameters.parameterAsString, name, "")

    def choice(self, name: str) -> int:
        return self._read(QgsProcessingParameters.parameterAsEnum, name, 0)

    def names(self, name: str) -> tuple[str, ...]:
        """The chosen fields."""
        read = getattr(QgsProcessingParameters, "parameterAsStrings", None)  # from QGIS 3.32
        found = self._read(read or QgsProcessingParameters.parameterAsFields, name, [])
        return tuple(filter(None, found))

    def cells(self, name: str) -> list[Any]:
        """A table's cells, row after row."""
        return list(map(plain, self._read(QgsProcessingParameters.parameterAsMatrix, name, [])))

    def file(self, name: str) -> str:
        """The path of an input file, or ""."""
        return self._read(QgsProcessingParameters.parameterAsFile, name, "")

    def destination(self, name: str, style: Style | None = None) -> str:
        """Where to write the draft of a file or raster, or "" if that output is not wanted."""
        return self._outputs.path(name, style)

    def database(self, name: str) -> DatabaseFile:
        """The draft of a GeoPackage that gets several layers."""
        return self._outputs.database(name)

    def write(self, name: str, output: Output, style: Style | None = None) -> str | None:
        """Write the draft of a layer. Returns None if that output is not wanted."""
        return self._outputs.write(name, output, style)

    @property
    def wants_report(self) -> bool:
        return self._reporter is not None

    def report(self, document: Document, progress: Progress) -> None:
        """Write the report's draft, with the run's warnings, and keep it for any print layout."""
        document = document.warned(self.warned)
        if self._reporter and (path := self.destination(self._report_name)):
            self._reporter.write(document, path, progress)
        self._layout = document if self.flag("PRINT_LAYOUT") else None

    def results(self, answer: dict[str, Any]) -> dict[str, Any]:
        """What `execute` returned, with the true place of each output that has arrived."""
        return self._outputs.results(answer)

    def style_outputs(self, context: QgsProcessingContext) -> None:
        """On the main thread: have each output styled, and record the run in its metadata."""
        self._outputs.finish(context, self._title, {"algorithm": self._id, **self._record})
        if self._reporter and self._layout:
            self._reporter.add_layout(self._layout)
        self._reporter = self._layout = None

    @property
    def _report_name(self) -> str:
        return "REPORT" if "REPORT" in self._definitions else "OUTPUT"

    def _prepare_report(self) -> None:
        """Only the main thread can look at the layers that the report's maps will show."""
        layout = self.flag("PRINT_LAYOUT")
        if "TITLE" not in self._definitions or not (layout or self.given(self._report_name)):
            return
        project, opened = self._context.project(), dict(self._opened)
        if layout and project is None:
            raise InputError(tr("PRINT_LAYOUT needs a project. Open one, or write a PDF instead."))
        points, inputs = (opened.get("INPUT"), opened.get("REFERENCE")), self.map_layers()
        backdrop = Backdrop.of(project, self._context.transformContext(), points, inputs)
        cover = Cover(self.text("TITLE"), self.file("LOGO"), self.text("CREDIT"))
        self._reporter = Reporter(cover, backdrop)

    def _read(self, reader: Callable[..., Any], name: str, empty: Any) -> Any:
        if name not in self._definitions:
            return empty
        if self._definitions[name].isDestination():
            raise TypeError(f"{name} is an output. Use `destination` or `write`.")
        return reader(self._definitions[name], self._parameters, self._context)

    def _take(self, name: str, kind: str) -> None:
        value = self._parameters[name]
        if kind in ("source", "vector"):
            self._layers[name] = self._snapshot(name, value)
            self._record[name] = self._layers[name].name
            return
        if kind == "multilayer":
            self._lists[name] = tuple(self._listed(name, value))
            self._record[name] = ", ".join(each.name for each in self._lists[name])
            return
        if kind == "extent":
            self._take_extent(name, value)
        elif kind == "raster":
            self._take_raster(name)
        elif kind == "file":
            self._outputs.protect_file(self.file(name))
        self._record[name] = self._definitions[name].valueAsPythonString(value, self._context)

    def _open(self, name: str, layer: Any) -> None:
        self._outputs.protect(layer)
        self._opened.append((name, layer))

    def _snapshot(self, name: str, value: Any) -> Snapshot:
        part = value if isinstance(value, QgsProcessingFeatureSourceDefinition) else None
        layer = QgsProcessingParameters.parameterAsVectorLayer(
            self._definitions[name], {name: part.source if part else value}, self._context
        )
        if not isinstance(layer, QgsVectorLayer):
            raise InputError(QgsProcessingAlgorithm.invalidSourceError(self._parameters, name))
        self._open(name, layer)
        context = self._context.transformContext()
        filters = [row for row in self._rows.values() if isinstance(row, kinds.FilterParameter)]
        rules = [self.text(row.name).strip() for row in filters if row.parent == name]
        rules.append(getattr(part, "filterExpression", ""))  # from QGIS 3.32
        selected = part is not None and part.selectedFeaturesOnly
        limit = -1 if part is None else part.featureLimit
        if selected and not layer.selectedFeatureCount() and self._rows[name].dispensable:
            self._warnings.append(
                tr("No feature of the layer “{}” is selected, so {} has no effect.").format(
                    layer.name(), name
                )
            )
            selected, limit = False, 0
        taken = snapshot(layer, context, selected, all_of(rules), limit, self.flag("AS_STORED"))
        if not (taken.spatial or self._tables or self._rows[name].geometry == kinds.TABLE):
            raise InputError(
                tr(
                    "“{}” is a table without geometries, so it cannot be {}. Name two of its "
                    "columns “longitude” and “latitude”, or run Create Points Layer from Table. "
                    "Its columns are: {}"
                ).format(layer.name(), name, taken.listed_fields())
            )
        return taken

    def _listed(self, name: str, value: Any) -> Iterator[FurtherSnapshot]:
        """One at a time: Processing leaves out what it cannot open, and the rest would move up."""
        for entry in value if isinstance(value, (list, tuple)) else [value]:
            if isinstance(entry, (list, tuple)):  # as a model gives several inputs
                yield from self._listed(name, entry)
                continue
            read = QgsProcessingParameters.parameterAsLayerList
            layers = read(self._definitions[name], {name: entry}, self._context)
            if not layers:
                raise InputError(
                    tr("A layer of {} cannot be opened. Check its path or its name.").format(name)
                )
            for layer in layers:
                self._open(name, layer)
                context = self._context.transformContext()
                yield further_snapshot(layer, context, self.flag("AS_STORED"))

    def _take_raster(self, name: str) -> None:
        layer = self._read(QgsProcessingParameters.parameterAsRasterLayer, name, None)
        if layer is None:
            raise InputError(QgsProcessingAlgorithm.invalidRasterError(self._parameters, name))
        self._open(name, layer)
        context = self._context.transformContext()
        self._rasters[name] = RasterSnapshot.of(layer, context, self.flag("AS_STORED"))

    def _take_extent(self, name: str, value: Any) -> None:
        rectangle = self._read(QgsProcessingParameters.parameterAsExtent, name, None)
        bare = type(value) in (QgsRectangle, QgsGeometry)
        bare |= isinstance(value, str) and value.count(",") == 3 and "[" not in value
        searched = self._layers.get("INPUT") or self._layers.get("QUERY")
        if searched and bare:
            crs = searched.crs
        else:
            crs = self._read(QgsProcessingParameters.parameterAsExtentCrs, name, None)
        if rectangle.isEmpty() or not rectangle.isFinite():
            raise InputError(tr("{} has no area. Draw it again, or leave it empty.").format(name))
        geometry = QgsGeometry.fromRect(rectangle)
        self._layers[name] = drawn([geometry], crs, self._context.transformContext(), name)
