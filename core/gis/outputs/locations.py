"""Where a layer's data really lies, and which of the project's layers an output would replace."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsDataProvider,
    QgsDataSourceUri,
    QgsMapLayer,
    QgsMapLayerStyle,
    QgsProject,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVirtualLayerDefinition,
)
from qgis.PyQt.QtCore import QCoreApplication, QDir, QObject, QUrl, pyqtSignal, pyqtSlot

from ...drafts import dataset_files
from ...errors import FileError
from ...language import tr
from .datasets import gdal_failures, layer_names, made, schema

# How long to wait for the main thread, and then for the map's drawing to let go of a file.
_PATIENCE_S = 5.0


class Location(NamedTuple):
    """A table in a file or on a server. In a file, "" is all of it and a number counts its layers.

    `sql` is a query or a filter, which may read further tables.
    """

    path: str = ""
    table: str | int = ""
    provider: str = ""
    database: str = ""
    schema: str = ""
    sql: str = ""

    def replaces(self, other: Location) -> bool:
        """Whether writing here would destroy what `other` reads."""
        if self.path and other.path:
            if not _share_a_file(self.path, other.path):
                return False
            return "" in (self.table, other.table) or other._reads(str(self.table))
        # One server has many addresses, so the address is not compared.
        if not self.provider or self.provider != other.provider:
            return False
        if _differ(self.database, other.database):
            return False
        if _differ(self.schema, other.schema):
            return _mentions(other.sql, str(self.table))
        return other._reads(str(self.table))

    def _reads(self, table: str) -> bool:
        own = self.table
        if isinstance(own, int):
            own = dict(enumerate(layer_names(self.path))).get(own, table)
        sql, views = self.sql, schema(self.path) if self.path else {}
        sql += " " + views.pop(own.lower(), "")
        while used := [name for name, text in views.items() if text and _mentions(sql, name)]:
            sql += " ".join(["", *map(views.pop, used)])
        return table.lower() == own.lower() or _mentions(sql, table)


def on_server(provider: str, uri: QgsDataSourceUri) -> Location:
    """A table, or a query in brackets, in a database that is not a file."""
    query = uri.table() if uri.table().startswith("(") else ""
    sql = f"{query} {_subquery(uri.sql())}"
    return Location("", uri.table(), provider, uri.database(), uri.schema(), sql)


def location(provider: str, source: str) -> Location:
    """What a data source names directly."""
    if provider == "ogr" and source.upper().startswith("PG:"):
        address, _, options = source[3:].partition("|")
        uri = QgsDataSourceUri(address)
        names = re.findall(r"(?:layername|tables)=([^|(]+)", source)
        sql = " ".join([*names, _subquery(options)])
        return Location("", "", "postgres", uri.database(), sql=sql)
    parts = QgsProviderRegistry.instance().decodeUri(provider, source)
    if not parts.get("path"):
        uri = QgsDataSourceUri(source if "table=" in source else "")
        return on_server(provider, uri) if uri.table() else Location()
    path, table = parts["path"], parts.get("layerName") or parts.get("layerId") or 0
    if os.path.isfile(shapefile := os.path.join(path, f"{table}.shp")):  # a folder of them
        path = shapefile
    if provider == "gdal":
        table = parts.get("layerName") or ""
    sql = _subquery(parts.get("subset") or "")
    if provider == "spatialite":
        sql = on_server(provider, QgsDataSourceUri(source)).sql
    return Location(os.path.realpath(path), table, sql=sql)


def sources(layer: QgsMapLayer, project: QgsProject | None) -> Iterator[tuple[Location, str]]:
    """Each place that a layer reads, with a layer's name: joins and virtual layers' sources too."""
    waiting, seen = [layer], set()
    while waiting:
        layer = waiting.pop()
        if layer is None or layer.id() in seen:
            continue
        seen.add(layer.id())
        places = [location(layer.providerType(), layer.source())]
        needed = [dependency.layerId() for dependency in layer.dependencies()]
        if isinstance(layer, QgsVectorLayer):
            waiting += [join.joinLayer() for join in layer.vectorJoins()]
        if layer.providerType() == "virtual":
            url = QUrl.fromEncoded(layer.source().encode())
            for part in QgsVirtualLayerDefinition.fromUrl(url).sourceLayers():
                needed.append(part.reference())
                places.append(location(part.provider(), part.source()))
        waiting += map(project.mapLayer, needed) if project else ()
        for place in places:
            yield place, layer.name()
            for file in _pointed_at(place.path):
                yield Location(os.path.realpath(file)), layer.name()


def _pointed_at(path: str) -> list[str]:
    if path.lower().endswith((".vrt", ".ovf")):
        with suppress(FileError), gdal_failures(path):
            return made(gdal.OpenEx(path)).GetFileList() or []
    return []


def _subquery(text: str) -> str:
    """A plain filter names fields and values, which may be spelled like a table."""
    return text if _mentions(text, "select") else ""


def _mentions(sql: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE))


def _differ(first: str, second: str) -> bool:
    """A name that is left out may stand for any."""
    return bool(first and second) and first.lower() != second.lower()


def _share_a_file(first: str, second: str) -> bool:
    """A shapefile owns the table of its name, and a file system may ignore letter case."""
    return any(
        os.path.normcase(one) == os.path.normcase(other)
        or (os.path.exists(one) and os.path.exists(other) and one.samefile(other))
        for one, other in product(dataset_files(first), dataset_files(second))
    )


def profile_folder(name: str) -> Path:
    """A folder of ours in the user's QGIS profile. If it cannot be made, writing there says so."""
    folder = Path(QgsApplication.qgisSettingsDirPath(), "similar_regions", name)
    QDir().mkpath(str(folder))
    return folder


class OpenLayers(QObject):
    """Notes the layers when it is made. After that, any thread may use it."""

    _called = pyqtSignal(object)

    def __init__(self, project: QgsProject | None) -> None:
        super().__init__()
        self._project = project
        layers = project.mapLayers() if project else {}
        self._places = {key: location(it.providerType(), it.source()) for key, it in layers.items()}
        self._edited = {
            key: layer.name()
            for key, layer in layers.items()
            if isinstance(layer, QgsVectorLayer) and layer.isEditable()
        }
        self._closed: dict[str, tuple[str, QgsMapLayerStyle]] = {}
        self.moveToThread(QCoreApplication.instance().thread())  # a model may make us on a worker
        self._called.connect(self._call)

    def showing(self, place: Location) -> list[str]:
        """The ids of the layers that writing there would change."""
        return [key for key, held in self._places.items() if place.replaces(held)]

    def check(self, place: Location) -> None:
        """Edits that were saved later would land on the rows of the new result."""
        for key, name in self._edited.items():
            if place.replaces(self._places[key]):
                raise FileError(
                    tr(
                        "The output would replace the layer “{}”, which is being edited. Stop "
                        "editing it, or choose another destination."
                    ).format(name)
                )

    @contextmanager
    def closed(self, files: Sequence[str]) -> Iterator[None]:
        """Where an open file cannot be replaced, as on Windows, its layers let go meanwhile."""
        locked = [file for file in files if self.showing(Location(file)) and _locked(file)]
        keys = [key for file in locked for key in self.showing(Location(file))]
        if not keys:
            yield
            return
        try:
            self._on_main_thread(partial(self._close, keys))
            end = time.monotonic() + _PATIENCE_S
            while any(map(_locked, locked)) and time.monotonic() < end:
                time.sleep(0.05)
            yield
        finally:
            self._on_main_thread(self._reopen)

    def reload(self, places: Sequence[Location]) -> None:
        """Show the new content."""
        if keys := {key for place in places for key in self.showing(place)}:
            self._on_main_thread(partial(self._reload, keys))

    def _reload(self, keys: set[str]) -> None:
        for key in keys:
            if (layer := self._layer(key)) is not None:
                layer.reload()
                if isinstance(layer, QgsVectorLayer):
                    layer.updateFields()
                    layer.updateExtents()
                layer.triggerRepaint()

    def _layer(self, key: str) -> Any:
        return self._project.mapLayer(key) if self._project else None

    def _close(self, keys: list[str]) -> None:
        for key in dict.fromkeys(keys):
            layer = self._layer(key)
            if layer is not None and not layer.isEditable():
                style = QgsMapLayerStyle()
                style.readFromLayer(layer)
                self._closed[key] = layer.source(), style
                _point(layer, "")

    def _reopen(self) -> None:
        while self._closed:
            key, (source, style) = self._closed.popitem()
            if (layer := self._layer(key)) is not None:
                _point(layer, source)
                style.writeToLayer(layer)

    def _on_main_thread(self, action: Callable[[], None]) -> None:
        """Waits only so long: a script may have made the main thread wait for this job."""
        done = threading.Event()
        self._called.emit((action, done))
        done.wait(_PATIENCE_S)

    @pyqtSlot(object)
    def _call(self, call: tuple[Callable[[], None], threading.Event]) -> None:
        action, done = call
        try:
            action()
        finally:
            done.set()


def _point(layer: Any, source: str) -> None:
    crs = layer.crs()
    options = QgsDataProvider.ProviderOptions()
    layer.setDataSource(source, layer.name(), layer.providerType(), options)
    if not layer.crs().isValid():
        layer.setCrs(crs)


def _locked(path: str) -> bool:
    """Giving a file its own name changes nothing, but Windows refuses it for an open file."""
    try:
        for file in filter(os.path.exists, dataset_files(path)):
            os.rename(file, file)
    except OSError:
        return True
    return False
