"""The dock's scratch layers in the project: the matches, the query and the heat map."""

from __future__ import annotations

from itertools import count
from typing import Any

from qgis.core import QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QFile, QObject, QTimer, pyqtSignal

from ....core.gis.outputs.raster import style_heatmap
from ....core.gis.outputs.sites import style_predictions
from ....core.gis.outputs.styles import examples_layer
from ...scratch import give_role, has_role, take_role
from ..export import matches_layer
from ..state.controller import Controller
from ..state.settings import LAYERS

# Milliseconds without a key, after which the layer takes the names and notes.
_TYPING = 300
_RASTERS = ("heatmap", "white space")
_BLANK_RASTER = (
    '<VRTDataset rasterXSize="1" rasterYSize="1"><GeoTransform>{x},1,0,{y},0,-1</GeoTransform>'
    '<VRTRasterBand dataType="Float32"><NoDataValue>0</NoDataValue></VRTRasterBand></VRTDataset>'
)


class ScratchLayers(QObject):
    """Follows the controller, and lets the user keep what it shows."""

    changed = pyqtSignal()

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller, self._project = controller, controller.store.project
        self._later = QTimer(self, singleShot=True, interval=0)
        self._later.timeout.connect(self._show_matches)
        self._project.cleared.connect(self._later.stop)
        self._project.writeMapLayer.connect(self._save_blank)
        controller.found_changed.connect(self._found_changed)
        self._marked = QTimer(self, singleShot=True, interval=_TYPING)
        self._marked.timeout.connect(self._show_marks)
        self._project.cleared.connect(self._marked.stop)
        controller.marks_changed.connect(self._marked.start)
        controller.heatmap_made.connect(self._show_heatmap)
        controller.store.changed.connect(self._follow)
        self._project.layersRemoved.connect(self._removed)
        self._heatmap_id = self._heatmap_path = ""

    def scratch(self, role: str = "matches") -> Any:
        """The layer that the next search replaces, or None."""
        layers = self._project.mapLayers().values()
        return next((layer for layer in layers if has_role(layer, role)), None)

    def keep(self) -> None:
        """Leave the matches and their query in the project, as layers of their own."""
        if self._marked.isActive():
            self._show_marks()
        layers = self._results()
        names = {other.name() for other in self._project.mapLayers().values()}
        number = next(n for n in count(1) if not names & {f"{each.name()} {n}" for each in layers})
        for layer in layers:
            layer.setName(f"{layer.name()} {number}")
            take_role(layer)
        self.changed.emit()

    def show_sites(self, layer: QgsVectorLayer) -> None:
        """Put a study's places in the project, in place of the last ones unless they are in use."""
        old = self.scratch("sites")
        if old and (old.isEditable() or old in map(self._controller.store.layer, LAYERS)):
            take_role(old)
        self._replace("sites", layer)

    def show_white_space(self, path: str) -> None:
        """Put a study's map of net gain under the points, or with no path take it away."""
        layer = QgsRasterLayer(path, self.tr("White space"), "gdal") if path else None
        if layer:
            style_predictions(layer)
        self._replace("white space", layer)

    def remove_heatmap(self) -> None:
        self._replace("heatmap", None)

    def _found_changed(self) -> None:
        if self._controller.found:
            self._show_matches()
        else:
            # The project may be removing layers right now, and crashes if we remove more.
            self._later.start()

    def _show_matches(self) -> None:
        self._later.stop()
        self._show_marks()
        self.remove_heatmap()

    def _show_marks(self) -> None:
        self._marked.stop()
        found = self._controller.found
        if any(old.isEditable() for old in self._results()):
            self.keep()
        least = found and found.least_similar
        name = self.tr("Least similar places") if least else self.tr("Similar places")
        self._replace("matches", matches_layer(found, name) if found else None)
        self._replace("query", examples_layer(found.result, self.tr("Query")) if found else None)

    def _results(self) -> list[Any]:
        return list(filter(None, map(self.scratch, ("matches", "query"))))

    def _save_blank(self, layer: Any, element: Any, _document: Any) -> None:
        """A raster's file is temporary, and a project that named it would open broken."""
        if any(has_role(layer, role) for role in _RASTERS):
            centre = layer.extent().center()
            source = element.firstChildElement("datasource").firstChild()
            source.setNodeValue(_BLANK_RASTER.format(x=centre.x(), y=centre.y()))

    def _show_heatmap(self, path: str) -> None:
        layer = QgsRasterLayer(path, self.tr("Score"), "gdal")
        style_heatmap(layer)
        self._replace("heatmap", layer)
        self._heatmap_id, self._heatmap_path = layer.id(), path

    def _follow(self, names: frozenset[str]) -> None:
        # Results that the next search reads, to keep away from them say, must outlast it.
        if any(each in self._results() for each in map(self._controller.store.layer, LAYERS)):
            self.keep()
        if (
            "heatmap" in names
            and self._controller.found
            and not self._controller.store.settings.heatmap
        ):
            self.remove_heatmap()

    def _removed(self, ids: list[str]) -> None:
        if self._heatmap_id in ids and self._controller.found:
            self._controller.store.edit(heatmap=False)
        self.changed.emit()

    def _replace(self, role: str, layer: Any) -> None:
        """Adds without making the layer active, which would disturb the user's selecting."""
        old, root = self.scratch(role), self._project.layerTreeRoot()
        # Only a file that this session wrote, and never one that a project merely names.
        made = old is not None and old.source() == self._heatmap_path
        if role == "heatmap":
            self._heatmap_id = ""
        if layer:
            give_role(layer, role)
            self._project.addMapLayer(layer, False)
            # The heat map goes under the points, and the matches where the user put the last ones.
            above = self._controller.store.layer() if role in _RASTERS else old
            node = root.findLayer(above) if above else None
            group = node.parent() if node else root
            added = group.insertLayer(group.children().index(node) + 1 if node else 0, layer)
            added.setExpanded(bool(old and node and node.isExpanded()))
        if old:
            self._project.removeMapLayer(old.id())
            # The canvas forgets a deleted layer, but does not paint over it.
            self._controller.view.canvas.refresh()
            if made:
                QFile.remove(self._heatmap_path)
        self.changed.emit()
