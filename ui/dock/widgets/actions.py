"""The row above the results: heat map, show all, keep and export."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qgis.PyQt.QtWidgets import QHBoxLayout, QMenu, QToolButton, QWidget

from ....core.errors import SimilarRegionsError
from ..export.geopackage import export_geopackage
from ..export.report import write_report
from ..map.layers import ScratchLayers
from ..state.controller import Controller
from ..state.request import DockAnswer
from .buttons import button, icon
from .form import Form
from .parts import save_dialog


class Actions(QWidget):
    def __init__(self, controller: Controller, form: Form, layers: ScratchLayers) -> None:
        super().__init__()
        self._controller, self._layers = controller, layers
        tip = self.tr("Shade the map by how like the query each spot's surroundings are.")
        heat = button("heatmap", "heatmap", self.tr("Heat map"), tip)
        heat.setCheckable(True)
        form.bind(heat, "heatmap", tip, heat.toggled, heat.isChecked, heat.setChecked)
        tip = self.tr("Zoom to all the results.")
        show = button("show_all", "/mActionZoomToLayer", self.tr("All"), tip, self.show_all)
        tip = self.tr("Keep this layer of results. Otherwise the next search replaces it.")
        self._keep = button("keep", "/mActionDuplicateLayer", self.tr("Keep"), tip, layers.keep)
        tip = self.tr("Save the results as a GeoPackage or a report.")
        export = button("export", "/mActionFileSave", self.tr("Export"), tip)
        menu = QMenu(export)
        menu.addAction(icon("/mGeoPackage"), self.tr("GeoPackage…"), self._export_geopackage)
        menu.addAction(icon("/mActionNewReport"), self.tr("HTML Report…"), self._export_report)
        export.setMenu(menu)
        export.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        row.addWidget(heat)
        row.addWidget(show)
        row.addStretch()
        row.addWidget(self._keep)
        row.addWidget(export)
        layers.changed.connect(self._follow)

    def show_all(self) -> None:
        found = self._controller.found
        if found:
            query = found.settings.query
            here = [self._controller.editor.region(query)] if query else []
            shapes = found.places + ([] if "REFERENCE" in found.described else here)
            self._controller.view.go_to(shapes, 1.15)

    def _follow(self) -> None:
        self._keep.setEnabled(self._layers.scratch() is not None)

    def _export_geopackage(self) -> None:
        def write(found: DockAnswer, path: Path) -> str:
            table = export_geopackage(found, path, self._controller.store.project)
            return self.tr("Saved as the layer “{}” in").format(table)

        # An existing GeoPackage only gains layers, so there is nothing to confirm.
        self._export(self.tr("GeoPackage (*.gpkg)"), ".gpkg", write, confirm=False)

    def _export_report(self) -> None:
        def write(found: DockAnswer, path: Path) -> str:
            write_report(found, path, self._controller.store.project)
            return self.tr("Saved the report as")

        self._export(self.tr("Web page (*.html)"), ".html", write, confirm=True)

    def _export(
        self, kind: str, suffix: str, write: Callable[[DockAnswer, Path], str], confirm: bool
    ) -> None:
        found, messages = self._controller.found, self._controller.messages
        path = save_dialog(
            self, self.tr("Export the Results"), kind, f"similar_places{suffix}", confirm
        )
        if found and path:
            if suffix == ".gpkg" and path.suffix.lower() != suffix:
                path = path.with_name(path.name + suffix)
            try:
                messages.saved(write(found, path), path)
            except SimilarRegionsError as error:
                messages.error(str(error))
