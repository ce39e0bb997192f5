"""The project's layers that show what a job is about to replace."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from qgis.core import QgsDataProvider, QgsMapLayerStyle, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QCoreApplication, QObject, pyqtSignal, pyqtSlot

from ...drafts import dataset_files
from ...errors import FileError
from ...language import tr
from .locations import Location, location

# How long to wait for the main thread, and then for the map's drawing to let go of a file.
_PATIENCE_S = 5.0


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
