"""The row above the results: heat map, show all, keep and export."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtWidgets import QHBoxLayout, QMenu, QToolButton, QWidget

from ....core.errors import SimilarRegionsError
from ..export import export_geopackage
from ..map.layers import ScratchLayers
from ..state.controller import Controller
from .form import Form
from .parts import button, icon, save_dialog
from .reports import Reportable, ReportActions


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
        tip = self.tr("Keep these results as layers. Otherwise the next search replaces them.")
        self._keep = button("keep", "/mActionDuplicateLayer", self.tr("Keep"), tip, layers.keep)
        tip = self.tr("Save the results as a GeoPackage, a web page, a PDF or a print layout.")
        export = button("export", "/mActionFileSave", self.tr("Export"), tip)
        menu = QMenu(export)
        menu.addAction(icon("/mGeoPackage"), self.tr("GeoPackage…"), self._export_geopackage)
        ReportActions(self, controller, self._reportable, "similar_places", True).add_to(menu)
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
        found, messages = self._controller.found, self._controller.messages
        # An existing GeoPackage only gains layers, so there is nothing to confirm.
        path = self._ask(self.tr("GeoPackage (*.gpkg)"), ".gpkg", confirm=False)
        if found and path:
            if path.suffix.lower() != ".gpkg":
                path = path.with_name(f"{path.name}.gpkg")
            try:
                table = export_geopackage(found, path, self._controller.store.project)
                messages.saved(self.tr("Saved as the layer “{}” in").format(table), path)
            except SimilarRegionsError as error:
                messages.error(str(error))

    def _reportable(self) -> Reportable | None:
        found = self._controller.found
        if found is None:
            return None
        story, results = found.story, [found.result]
        return Reportable(
            lambda name: story.document(results, query_name=name), found.settings, found.period
        )

    def _ask(self, kind: str, suffix: str, confirm: bool) -> Path | None:
        title = self.tr("Export the Results")
        return save_dialog(self, title, kind, f"similar_places{suffix}", confirm)
