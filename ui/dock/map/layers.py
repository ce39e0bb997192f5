"""The dock's scratch layers in the project: the matches and the heat map."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QFile, QObject, QTimer, pyqtSignal

from ....core.gis.outputs.heatmap_style import style_heatmap
from ....core.gis.outputs.results import matches_output
from ....core.gis.outputs.styles import describe, style_matches
from ..state.controller import Controller
from ..state.request import DockAnswer
from ..state.settings import LAYERS

# A layer that has this property is replaced by the next search, after the project is reopened too.
_ROLE = "similarregions/scratch"
# QGIS warns that temporary layers will be lost, unless they have this one.
_NO_WARNING = "skipMemoryLayersCheck"
# Milliseconds without a key, after which the layer takes the names and notes.
_TYPING = 300
_BLANK_RASTER = (
    '<VRTDataset rasterXSize="1" rasterYSize="1"><GeoTransform>{x},1,0,{y},0,-1</GeoTransform>'
    '<VRTRasterBand dataType="Float32"><NoDataValue>0</NoDataValue></VRTRasterBand></VRTDataset>'
)


def matches_layer(found: DockAnswer, name: str) -> QgsVectorLayer:
    """The matches, styled and labelled, with the search's parameters as metadata."""
    layer = matches_output([found.result.kept()]).to_layer(name)
    style_matches(layer)
    describe(layer, name, found.described)
    return layer


def is_scratch(layer: Any) -> bool:
    """Whether the next search replaces a layer."""
    return _has_role(layer, "matches") or _has_role(layer, "heatmap")


def _has_role(layer: Any, role: str) -> bool:
    """Not so for a duplicate of our layer, nor for one that the user has made permanent."""
    ours = layer.customProperty(_ROLE) == f"{role} {layer.id()}"
    return bool(ours and layer.providerType() != "ogr")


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
        return next((layer for layer in layers if _has_role(layer, role)), None)

    def keep(self) -> None:
        """Leave the matches in the project as a layer of their own."""
        if self._marked.isActive():
            self._show_marks()
        layer = self.scratch()
        if layer:
            names = {other.name() for other in self._project.mapLayers().values()}
            numbered = (f"{layer.name()} {number}" for number in range(1, len(names) + 2))
            layer.setName(next(name for name in numbered if name not in names))
            layer.removeCustomProperty(_ROLE)
            layer.removeCustomProperty(_NO_WARNING)
            self.changed.emit()

    def show_sites(self, layer: QgsVectorLayer) -> None:
        """Put a study's places in the project, in place of the last ones unless they are in use."""
        old = self.scratch("sites")
        if old and (old.isEditable() or old in map(self._controller.store.layer, LAYERS)):
            old.removeCustomProperty(_ROLE)
            old.removeCustomProperty(_NO_WARNING)
        self._replace("sites", layer)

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
        found, old = self._controller.found, self.scratch()
        if old and old.isEditable():
            self.keep()
        least = found and found.least_similar
        name = self.tr("Least similar places") if least else self.tr("Similar places")
        self._replace("matches", matches_layer(found, name) if found else None)

    def _save_blank(self, layer: Any, element: Any, _document: Any) -> None:
        """The heat map's file is temporary, and a project that named it would open broken."""
        if _has_role(layer, "heatmap"):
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
        if self.scratch() in filter(None, map(self._controller.store.layer, LAYERS)):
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
            layer.setCustomProperty(_ROLE, f"{role} {layer.id()}")
            layer.setCustomProperty(_NO_WARNING, 1)
            self._project.addMapLayer(layer, False)
            # The heat map goes under the points, and the matches where the user put the last ones.
            above = self._controller.store.layer() if role == "heatmap" else old
            node = root.findLayer(above) if above else None
            group = node.parent() if node else root
            added = group.insertLayer(group.children().index(node) + 1 if node else 0, layer)
            added.setExpanded(bool(old and node and node.isExpanded()))
        if old:
            self._project.removeMapLayer(old.id())
            if made:
                QFile.remove(self._heatmap_path)
        self.changed.emit()
