"""Layers in files that other programs may change."""

from __future__ import annotations

import os
import time
from pathlib import Path

from qgis.core import QgsDataProvider, QgsProviderRegistry, QgsVectorLayer
from qgis.PyQt.QtCore import QThread

from ...errors import InputError
from ...language import tr

_FILE_PROVIDERS = ("ogr", "delimitedtext", "spatialite", "gpx")
# These files only point at their data, so their own dates say nothing about it.
_POINTERS = (".vrt", ".ovf")
_SIDE_FILES = (".dbf", ".shx", ".cpg", ".csvt", ".dat", ".map", ".mid", ".gfs")
_FOLDERS = ("OpenFileGDB", "FileGDB", "ESRI Shapefile", "MapInfo File")

_LOADED_NS = time.time_ns()
FileState = tuple[tuple[int, int, int], ...]
# By layer, since each of two layers of one file must be reloaded.
_last_state: dict[tuple[str, str], FileState] = {}


def file_state(layer: QgsVectorLayer) -> FileState:
    """The date, size and inode of each file that holds the layer's data, if it is in files."""
    return tuple((stat.st_mtime_ns, stat.st_size, stat.st_ino) for stat in _stats(layer))


def follow_file(layer: QgsVectorLayer, state: FileState) -> bool:
    """Whether a layer shows its files as they are, after a reload if they have changed.

    Providers keep old handles, indexes and copies, and only a layer's own thread may reload it.
    """
    # Processing has only just opened a layer of its own, but perhaps with another one's handle.
    passing = layer.project() is None and layer.parent() is not None
    key = ("" if passing else layer.id(), _path(layer))
    known = _last_state.get(key)
    if known:
        changed = state != known
    else:  # A file that is moved into place keeps its date, but not that of its status.
        changed = any(max(s.st_mtime_ns, s.st_ctime_ns) > _LOADED_NS for s in _stats(layer))
    if changed and (layer.isEditable() or layer.thread() != QThread.currentThread()):
        if layer.providerType() == "delimitedtext" and _columns(_anew(layer)) != _columns(layer):
            raise InputError(
                tr(
                    "The columns of the file of “{}” have changed since QGIS opened it. Remove "
                    "the layer and add it again."
                ).format(layer.name())
            )
        return False
    # Noted first, since whoever hears of the reload may take a snapshot in turn.
    _last_state[key] = state
    if changed:
        layer.reload()
        if known or not passing:
            _reopen(layer)
    return not layer.isEditable()


def _reopen(layer: QgsVectorLayer) -> None:
    """A reload alone keeps the old list of fields, and for some files the old count of rows."""
    fresh = _anew(layer)
    if not fresh.isValid() or (
        _columns(fresh) == _columns(layer) and fresh.featureCount() == layer.featureCount()
    ):
        return
    crs, subset, encoding = layer.crs(), layer.subsetString(), layer.dataProvider().encoding()
    options = QgsDataProvider.ProviderOptions()
    options.transformContext = layer.transformContext()
    layer.setDataSource(layer.source(), layer.name(), layer.providerType(), options)
    if layer.isValid():
        layer.setCrs(crs)
        layer.setProviderEncoding(encoding)
        layer.setSubsetString(subset)


def _anew(layer: QgsVectorLayer) -> QgsVectorLayer:
    options = QgsVectorLayer.LayerOptions(layer.transformContext(), False)
    options.skipCrsValidation = True
    fresh = QgsVectorLayer(layer.source(), layer.name(), layer.providerType(), options)
    if fresh.isValid():
        fresh.setProviderEncoding(layer.dataProvider().encoding())
        fresh.setSubsetString(layer.subsetString())
    return fresh


def _columns(layer: QgsVectorLayer) -> list[tuple[str, str]]:
    return [(field.name(), field.typeName()) for field in layer.dataProvider().fields()]


def _path(layer: QgsVectorLayer) -> str:
    if layer.providerType() not in _FILE_PROVIDERS:
        return ""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return str(parts.get("path") or "")


def _stats(layer: QgsVectorLayer) -> list[os.stat_result]:
    name = _path(layer)
    path = Path(name)
    if not name or path.suffix.lower() in _POINTERS:
        return []
    if os.path.isdir(path) and layer.storageType() in _FOLDERS:
        files = sorted(file for file in path.iterdir() if file.suffix != ".lock")
    elif os.path.isfile(path):
        sides = [path.with_suffix(case) for side in _SIDE_FILES for case in (side, side.upper())]
        # SQLite commits to a write-ahead log first, and leaves an empty one while it is open.
        files = [path, Path(f"{path}-wal"), *sides]
    else:
        return []
    found = [os.stat(file) for file in files if os.path.isfile(file)]
    return [stat for stat in found if stat.st_size]
