"""Where an output is to go, however Processing names it, and Processing's own sinks."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsDataSourceUri,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProcessingParameters,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)

from ...core.drafts import Draft
from ...core.errors import FileError
from ...core.gis.outputs.databases import DATABASE_DRIVERS
from ...core.gis.outputs.features import Output, fill
from ...core.gis.outputs.geotiff import check_raster_name
from ...core.gis.outputs.locations import Location, on_server
from ...core.language import tr
from ...core.progress import SILENT, Progress

# Such as ogr: and postgres://. A Windows drive has one letter.
_PROVIDER = re.compile(r"(\w{3,}):(?://)?(.*)", re.DOTALL)
WORKBOOKS = ("XLSX", "ODS")


@dataclass(frozen=True, eq=False)
class Destination:
    """`text` names it as Processing does. A file has `path`, and a layer's file `driver` too."""

    text: str
    provider: str = ""
    path: str = ""
    driver: str = ""
    table: str = ""
    uri: QgsDataSourceUri = field(default_factory=QgsDataSourceUri)
    # What the dialog or a script adds to the name: whether to load it, and how to encode it.
    details: QgsProcessingOutputLayerDefinition = field(
        default_factory=QgsProcessingOutputLayerDefinition
    )

    @property
    def database(self) -> bool:
        """Whether it is a file that holds other things too."""
        return self.driver in DATABASE_DRIVERS

    @property
    def location(self) -> Location:
        if self.path:
            return Location(os.path.realpath(self.path), self.table if self.database else "")
        return Location() if self.provider == "memory" else on_server(self.provider, self.uri)

    def named(self, table: str) -> Destination:
        """With its table, spelled as GDAL will store it."""
        if self.driver == "SQLite":
            table = re.sub("['#-]", "_", table.encode().lower().decode())
        elif self.driver == "OpenFileGDB":
            table = re.sub(r"^(?=\d)|\W", "_", table)
        return replace(self, table=table)


def destination(
    definition: QgsProcessingParameterDefinition,
    parameters: dict[str, Any],
    context: QgsProcessingContext,
) -> Destination | None:
    """None for an optional output that is not wanted."""
    name, details = definition.name(), QgsProcessingOutputLayerDefinition()
    value = parameters.get(name)
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        details, value = value, value.sink
    if isinstance(value, QgsProperty):
        value = value.valueAsString(context.expressionContext())[0]
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    text = value if value and isinstance(value, str) else definition.defaultValue()
    if not text:
        if definition.checkValueIsAcceptable(None):
            return None
        raise FileError(tr("Choose where to save {}.").format(name))
    if definition.type() == "sink":
        return replace(_sink(text, details), details=details)
    if definition.type() not in ("fileDestination", "rasterDestination"):
        raise TypeError(f"{name} is a kind of output that has no safe way to be written.")
    raster = definition.type() == "rasterDestination"
    if raster and text == QgsProcessing.TEMPORARY_OUTPUT:
        text = QgsProcessingUtils.generateTempFilename(f"{name}.tif")
    path = QgsProcessingParameters.parameterAsFileOutput(definition, {name: text}, context)
    if raster:
        path += "" if Path(path).suffix else ".tif"
        check_raster_name(path)
    return Destination(path, "gdal" if raster else "", path, details=details)


def _sink(text: str, details: QgsProcessingOutputLayerDefinition) -> Destination:
    if text == QgsProcessing.TEMPORARY_OUTPUT or text.startswith("memory:"):
        return Destination(text, "memory")
    prefixed = _PROVIDER.fullmatch(text)
    provider, rest = prefixed.groups() if prefixed else ("ogr", text)
    provider = "postgres" if provider.lower() == "postgis" else provider.lower()
    uri = QgsDataSourceUri(rest if prefixed and "=" in rest.partition("|")[0] else "")
    if provider not in ("ogr", "spatialite"):
        if provider not in QgsProviderRegistry.instance().providerList() or not uri.table():
            raise FileError(
                tr("Cannot write to “{}:”. Choose a file, or a table in a database.").format(
                    provider
                )
            )
        return Destination(text, provider, uri=uri)
    path, *options = rest.split("|")
    named = dict(option.partition("=")[::2] for option in options)
    path, table = uri.database() or path, uri.table() or named.get("layername", "")
    driver = QgsVectorFileWriter.driverForExtension(Path(path).suffix)
    if provider == "spatialite" and driver != "GPKG":
        driver = "SpatiaLite"
    elif not driver:
        path, driver = (path, "SQLite") if uri.database() else (f"{path}.gpkg", "GPKG")
    elif path.lower().endswith(".mif"):
        driver = "MapInfo MIF"
    if driver not in DATABASE_DRIVERS:
        path = _with_suffix(path, driver)
    table = table or details.createOptions.get("layerName", "")
    return Destination(text, "ogr", path, driver, uri=uri).named(table)


def _with_suffix(path: str, driver: str) -> str:
    """The name that QGIS's writer would really give the file."""
    about = QgsVectorFileWriter.MetaData()
    QgsVectorFileWriter.driverMetadata(driver, about)
    stem, suffix = os.path.splitext(path)
    suffixes = [f".{each}" for each in about.ext.split()] or [suffix.lower()]
    if suffix.lower() not in suffixes:
        return path + suffixes[0]
    return stem + ".shp" if suffix.lower() == ".shp" else path


class ProcessingSink(Draft):
    """A scratch layer, which is filled at once, or a destination that allows no draft.

    Those are other databases than PostGIS, GDAL's virtual files, and layers to append to. They
    are written last, when all other outputs are complete.
    """

    def __init__(
        self,
        definition: QgsProcessingParameterDefinition,
        place: Destination,
        context: QgsProcessingContext,
    ) -> None:
        self.name, self.result = definition.name(), ""
        self.reversible = place.provider == "memory"
        self._definition, self._place, self._context = definition, place, context
        self._published = False

    def write(self, output: Output, progress: Progress) -> None:
        self._output = output.without_formulas(self._place.path)
        if self.reversible:
            self._fill(progress)
        else:
            self._output = replace(self._output, features=list(self._output.features))

    def publish(self) -> None:
        if not self.reversible:
            self._fill(SILENT)
        self._published = True

    def undo(self) -> None:
        self._published = False

    def discard(self) -> None:
        if self.result and not self._published:
            self._context.temporaryLayerStore().removeMapLayer(self.result)

    def _fill(self, progress: Progress) -> None:
        place, output = self._place, self._output
        value, text = QgsProcessingOutputLayerDefinition(place.details), place.text
        # Without a table's name Processing deletes the whole file, unless it is to append.
        if place.database and not (text == place.path and value.useRemapping()):
            uri = QgsDataSourceUri()
            uri.setDatabase(place.path)
            uri.setDataSource("", place.table, "geom" if output.crs.isValid() else "")
            text = f"ogr:{uri.uri()}"
        value.sink, value.destinationProject = QgsProperty.fromValue(text), None
        layer = output.fields, output.geometry_type, output.crs
        try:
            sink, self.result = QgsProcessingParameters.parameterAsSink(
                self._definition, {self.name: value}, *layer, self._context
            )
        except QgsProcessingException as error:
            raise FileError(QgsDataSourceUri.removePassword(str(error))) from None
        fill(sink, output.features, self.name, progress)
