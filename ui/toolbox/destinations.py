"""Where Processing would really write, and where layers really lie."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsDataSourceUri,
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)

# Such as memory: and postgres:. A Windows drive has one letter.
_PROVIDER = re.compile(r"[a-z]{3,}:")
_DATABASES = (".gpkg", ".sqlite")


class Location(NamedTuple):
    """A file, and a layer in it by name or number. "" is the whole file, or no file."""

    path: str = ""
    table: str | int = ""

    @property
    def geopackage(self) -> bool:
        return self.path.lower().endswith(".gpkg")

    def replaces(self, other: Location) -> bool:
        """Whether writing here would destroy what is at `other`."""
        if not (self.path and other.path and _same_file(self.path, other.path)):
            return False
        if self.table == "" or other.table == "":
            return True
        names = tables(other.path) if isinstance(other.table, int) else {}
        return str(self.table).lower() == str(names.get(other.table, other.table)).lower()


def location(layer: QgsMapLayer) -> Location:
    """Where a layer's data is, if in a file."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    if not parts.get("path"):
        return Location()
    return Location(
        os.path.realpath(parts["path"]), parts.get("layerName") or parts.get("layerId") or 0
    )


def destination(
    definition: QgsProcessingParameterDefinition, value: Any, context: QgsProcessingContext
) -> Location:
    """The file that an output goes to, with the suffix that Processing would add to its name."""
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    if isinstance(value, QgsProperty):
        value = value.valueAsString(context.expressionContext())[0]
    if not isinstance(value, str) or value in ("", QgsProcessing.TEMPORARY_OUTPUT):
        return Location()
    if value.startswith("ogr:"):
        uri = QgsDataSourceUri(value.removeprefix("ogr:"))
        path, table = uri.database() or value.removeprefix("ogr:"), uri.table()
    elif _PROVIDER.match(value):
        return Location()
    else:
        path, _, table = value.partition("|layername=")
        if definition.type() != "sink":
            path += "" if Path(path).suffix else f".{definition.defaultFileExtension()}"
        elif not QgsVectorFileWriter.driverForExtension(Path(path).suffix):
            path += ".gpkg"
    return Location(os.path.realpath(path), table if path.lower().endswith(_DATABASES) else "")


def tables(path: str) -> dict[str | int, str]:
    """The names of the vector and raster layers in a file. Vector layers go by their numbers."""
    layers = QgsProviderRegistry.instance().querySublayers(path)
    return {
        layer.layerNumber() if layer.providerKey() == "ogr" else layer.uri(): layer.name()
        for layer in layers
    }


def _same_file(first: str, second: str) -> bool:
    """A shapefile owns the table of its name, and a file system may ignore letter case."""
    first, second = (re.sub(r"(?i)\.shp$", ".dbf", path) for path in (first, second))
    both = os.path.exists(first) and os.path.exists(second)
    return first == second or (both and os.path.samefile(first, second))
