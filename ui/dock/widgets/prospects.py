"""The verdict of a study of sites, its ranked places, and the reasons for the chosen one."""

from __future__ import annotations

import html
from pathlib import Path

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QMenu,
    QToolButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ....core.analysis.sites import Prospect
from ....core.analysis.sites.drivers import number_text
from ....core.errors import SimilarRegionsError
from ....core.gis.outputs.sites import backtest_output, prospects_output, style_prospects
from ....core.gis.outputs.styles import describe
from ....core.gis.projection import to_geometry
from ..export import write_layers
from ..map.layers import ScratchLayers
from ..state.controller import Controller
from ..state.settings import Shape
from ..state.sites import SitesController, SitesResult
from .parts import button, note, save_dialog
from .reports import Reportable, ReportActions

# The layer has them all.
_LISTED = 200


class _ShortList(QTreeWidget):
    """Asks for a few rows only, so that the tab need not scroll on a small screen."""

    def sizeHint(self) -> QSize:
        return QSize(0, 6 * self.fontMetrics().height())


class ProspectList(QWidget):
    def __init__(
        self, controller: Controller, sites: SitesController, layers: ScratchLayers
    ) -> None:
        super().__init__()
        self._controller, self._sites, self._layers = controller, sites, layers
        self._places: list[Prospect] = []
        self.verdict, self.why = note(), note()
        font = self.verdict.font()
        font.setBold(True)
        self.verdict.setFont(font)
        self.list = _ShortList(objectName="prospects", rootIsDecorated=False)
        self.list.setHeaderLabels(
            ["#", self.tr("Place"), self.tr("Predicted"), self.tr("80% range")]
        )
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.list.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addWidget(self.verdict)
        layout.addWidget(self.list, 1)
        layout.addWidget(self.why)
        layout.addLayout(self._buttons())
        self.list.currentItemChanged.connect(self._choose)
        sites.result_changed.connect(self._show)
        self.hide()

    def _buttons(self) -> QHBoxLayout:
        row = QHBoxLayout()
        row.setSpacing(0)
        tip = self.tr("Zoom to the listed places.")
        row.addWidget(button("all_sites", "/mActionZoomToLayer", self.tr("All"), tip, self._go))
        row.addStretch()
        tip = self.tr("Save the places and the back-test of each existing site as a GeoPackage.")
        row.addWidget(button("save_sites", "/mGeoPackage", self.tr("Save…"), tip, self._save))
        tip = self.tr("Save a report with the verdict, a map, the drivers and the back-test.")
        text = self.tr("Report…")
        reports = ReportActions(self, self._controller, self._reportable, "sites")
        report = button("sites_report", "/mActionNewReport", text, tip, reports.save_page)
        report.setMenu(QMenu(report))
        report.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        reports.add_to(report.menu())
        row.addWidget(report)
        return row

    def _show(self) -> None:
        result, self._places = self._sites.result, []
        self.list.clear()
        self.setVisible(result is not None)
        if result is None:
            return
        answer, verdict = result.answer, result.answer.study.verdict
        best = sorted(zip(answer.prospects, answer.names), key=lambda pair: pair[0].rank)[:_LISTED]
        self._places = [place for place, _ in best]
        for place, name in best:
            ends = self.tr("{} to {}").format(number_text(place.low), number_text(place.high))
            item = QTreeWidgetItem([str(place.rank), name, number_text(place.predicted), ends])
            for column in (0, 2, 3):
                right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                item.setData(column, Qt.ItemDataRole.TextAlignmentRole, int(right))
            self.list.addTopLevelItem(item)
        self.verdict.setText(verdict.headline)
        self.verdict.setToolTip(f"<p>{html.escape(verdict.evidence)}</p>")
        self.why.setText(f"{verdict.evidence} {verdict.advice}")
        self._layers.show_sites(_prospects_layer(result, self.tr("Ranked sites")))
        if not self._controller.view.shows(map(self._ground, self._places)):
            self._go()

    def _choose(self, item: QTreeWidgetItem | None) -> None:
        if item is None or self._sites.result is None or not self._places:
            return
        place = self._places[self.list.indexOfTopLevelItem(item)]
        names = self._sites.result.answer.study.sites.names
        stable = self.tr("It stays near the top with another radius.")
        unstable = self.tr("With another radius it may rank only {}.").format(place.worst_rank)
        lines = [f"• {reason}" for reason in place.drivers.split("; ")]
        like = self.tr("Most like: {}.").format(", ".join(names[row] for row in place.like))
        lines.append(f"{like} {stable if place.stable else unstable}")
        if not place.allowed:
            lines.append(self.tr("It is too near a site, or breaks a rule under Where."))
        self.why.setText("\n".join(lines))
        self._controller.view.go_to([self._ground(place)], 3)

    def _ground(self, place: Prospect) -> Shape:
        answer = self._sites.result.answer  # type: ignore[union-attr]
        layer, circle = answer.request.layer, place.circle(answer.request.radius)
        return Shape.of(to_geometry(circle, answer.frame, layer.crs, layer.context), layer.crs)

    def _go(self) -> None:
        self._controller.view.go_to(map(self._ground, self._places), 1.15)

    def _reportable(self) -> Reportable | None:
        result, settings = self._sites.result, self._controller.store.settings
        if result is None:
            return None
        answer, warnings = result.answer, result.warnings
        return Reportable(lambda _: answer.document().warned(warnings), settings)

    def _save(self) -> None:
        result, messages = self._sites.result, self._controller.messages
        # An existing GeoPackage only gains layers, so there is nothing to confirm.
        kind = self.tr("GeoPackage (*.gpkg)")
        path = save_dialog(self, self.tr("Save the Sites"), kind, "sites.gpkg", False)
        if not (result and path):
            return
        try:
            path = path if path.suffix.lower() == ".gpkg" else Path(f"{path}.gpkg")
            tested = backtest_output(result.answer).to_layer("backtest")
            layers = [_prospects_layer(result, "ranked_sites"), tested]
            write_layers(layers, path, self._controller.store.project)
            messages.saved(self.tr("Saved as"), path)
        except SimilarRegionsError as error:
            messages.error(str(error))


def _prospects_layer(result: SitesResult, name: str) -> QgsVectorLayer:
    layer = prospects_output(result.answer).to_layer(name)
    style_prospects(layer)
    describe(layer, name, result.described)
    return layer
