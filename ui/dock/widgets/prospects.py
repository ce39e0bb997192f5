"""The verdict of a study of sites, its ranked places, and the outlook of the chosen one."""

from __future__ import annotations

import html
from pathlib import Path

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QSize, Qt, QTimer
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

from ....core.analysis.sites import Closure, Interaction, Prospect, SiteStudy, Trial
from ....core.analysis.sites.drivers import distance_text, gain_text, number_text, shares_text
from ....core.errors import SimilarRegionsError
from ....core.gis.outputs.sites import (
    backtest_output,
    impact_output,
    prospects_output,
    style_prospects,
)
from ....core.gis.outputs.styles import describe
from ....core.gis.projection import to_geometry
from ..export import write_layers
from ..map.layers import ScratchLayers
from ..state.controller import Controller
from ..state.settings import Shape
from ..state.sites import SitesController, SitesResult
from ..state.trial import WhatIf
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
        self, controller: Controller, sites: SitesController, what_if: WhatIf, layers: ScratchLayers
    ) -> None:
        super().__init__()
        self._controller, self._sites, self._layers = controller, sites, layers
        self._what_if, self._had_white = what_if, False
        self._places: list[Prospect] = []
        self.verdict, self.why = note(), note()
        font = self.verdict.font()
        font.setBold(True)
        self.verdict.setFont(font)
        self.list = _ShortList(objectName="prospects", rootIsDecorated=False)
        self.list.setColumnCount(4)
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.list.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addWidget(self.verdict)
        layout.addWidget(self.list, 1)
        layout.addLayout(self._map_buttons())
        layout.addWidget(self.why)
        layout.addLayout(self._buttons())
        self.list.currentItemChanged.connect(self._choose)
        sites.result_changed.connect(self._show)
        what_if.changed.connect(self._explain)
        sites.white_space_made.connect(layers.show_white_space)
        layers.changed.connect(self._follow_layers)
        self.hide()

    def _map_buttons(self) -> QHBoxLayout:
        what_if, row = self._what_if, QHBoxLayout()
        tip = self.tr(
            "Click or drag on the map to try a new site. Click one of your sites to see what its "
            "closure would lose."
        )
        trying = button("try_site", "/mActionAddMarker", self.tr("What if"), tip)
        trying.setCheckable(True)
        trying.clicked.connect(what_if.arm)
        what_if.tool.setButton(trying)
        tip = self.tr("Keep the trial site as a candidate, in the layer “Trial sites”.")
        self._keep = button("keep_site", "/mActionAdd", self.tr("Keep"), tip, self._keep_trial)
        tip = self.tr("Show on the map what one more site would gain at every spot.")
        self._white = button("white_space", "/mIconRaster", self.tr("White space"), tip)
        self._white.setCheckable(True)
        self._white.toggled.connect(self._sites.set_white_space)
        row.setSpacing(0)
        row.addWidget(trying)
        row.addWidget(self._keep)
        row.addStretch()
        row.addWidget(self._white)
        return row

    def _keep_trial(self) -> None:
        self._what_if.keep()
        self._keep.setEnabled(False)

    def _follow_layers(self) -> None:
        """A user who removes the white space from the project has turned it off."""
        present, self._had_white = self._had_white, self._layers.scratch("white space") is not None
        if present and not self._had_white:
            QTimer.singleShot(0, self._untick)

    def _untick(self) -> None:
        if not (self._sites.mapper.title or self._layers.scratch("white space")):
            self._white.setChecked(False)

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
        by_net = answer.study.interaction is not None
        figure = self.tr("Net gain") if by_net else self.tr("Predicted")
        self.list.setHeaderLabels(["#", self.tr("Place"), figure, self.tr("80% range")])
        for place, name in best:
            numbers = (
                (place.net, place.net_low, place.net_high)
                if by_net
                else (place.predicted, place.low, place.high)
            )
            value, *ends = map(number_text, numbers)
            item = QTreeWidgetItem(
                [str(place.rank), name, value, self.tr("{} to {}").format(*ends)]
            )
            for column in (0, 2, 3):
                right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                item.setData(column, Qt.ItemDataRole.TextAlignmentRole, int(right))
            self.list.addTopLevelItem(item)
        self.verdict.setText(verdict.headline)
        self.verdict.setToolTip(f"<p>{html.escape(answer.study.summary)}</p>")
        self._explain()
        self._layers.show_sites(_prospects_layer(result, self.tr("Ranked sites")))
        if not self._controller.view.shows(map(self._ground, self._places)):
            self._go()

    def _choose(self, item: QTreeWidgetItem | None) -> None:
        if item is None or self._sites.result is None or not self._places:
            return
        place = self._places[self.list.indexOfTopLevelItem(item)]
        self._what_if.show_place(place)
        self._controller.view.go_to([self._ground(place)], 3)

    def _explain(self) -> None:
        what_if, result = self._what_if, self._sites.result
        if result is None:
            return
        outcome, study = what_if.outcome, result.answer.study
        self._keep.setEnabled(isinstance(outcome, Trial))
        if outcome is None or not what_if.listed:
            self.list.setCurrentItem(None)
        if isinstance(outcome, Trial):
            lines = self._opening(study, outcome, what_if.listed)
        elif outcome:
            lines = self._closing(study, outcome)
        else:
            hint = self.tr("Click or drag on the map to try a site.")
            lines = [what_if.problem or f"{study.summary.partition('. ')[2]} {hint}"]
        self.why.setText("\n".join(lines))

    def _opening(self, study: SiteStudy, trial: Trial, listed: bool) -> list[str]:
        place, names = trial.place, study.sites.names
        lines = [gain_text(place) if listed else self.tr("Trial site. {}").format(gain_text(place))]
        if not place.tested:
            lines = [self.tr("Nothing was tested so far from your sites or from the points.")]
            lines += [gain_text(place)] * listed
        if place.losses:
            lines.append(self.tr("Losses: {}.").format(shares_text(place.losses, names, -1)))
        if len(trial.competitors):
            text = self.tr("▲ Competitors within {}: {:,}.")
            lines.append(text.format(distance_text(2 * study.reach), len(trial.competitors)))
        for title, reasons in (
            (self.tr("For it:"), place.drivers),
            (self.tr("Against it:"), place.against),
        ):
            if reasons and (listed or place.tested):
                lines += [title, *(f"• {reason}" for reason in reasons.split("; "))]
        if listed:
            stable = self.tr("It stays near the top with another radius.")
            unstable = self.tr("With another radius it may rank only {}.").format(place.worst_rank)
            like = self.tr("Most like: {}.").format(", ".join(names[row] for row in place.like))
            lines.append(f"{like} {stable if place.stable else unstable}")
        if place.tested and not place.allowed:
            lines.append(self.tr("It is too near a site, or breaks a rule under Where."))
        return lines

    def _closing(self, study: SiteStudy, closure: Closure) -> list[str]:
        names, lost, whole = (
            study.sites.names,
            number_text(closure.lost),
            number_text(closure.performance),
        )
        lines = [
            self.tr("If {} closed, you would lose {} of its {}.").format(
                names[closure.row], lost, whole
            )
        ]
        if study.interaction is not Interaction.COMPETE:
            return [*lines, self.tr("The data does not show that your other sites would gain.")]
        if closure.gains:
            lines.append(
                self.tr("Your sites gain: {}.").format(shares_text(closure.gains, names, 1, 5))
            )
        if closure.to_competitors:
            lines.append(
                self.tr("▲ Competitors gain {}.").format(number_text(closure.to_competitors))
            )
        elsewhere = number_text(max(closure.lost - closure.to_competitors, 0))
        return [*lines, self.tr("{} is spent elsewhere.").format(elsewhere)]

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
            if any(place.losses for place in result.answer.prospects):
                layers.append(impact_output(result.answer).to_layer("impact"))
            write_layers(layers, path, self._controller.store.project)
            messages.saved(self.tr("Saved as"), path)
        except SimilarRegionsError as error:
            messages.error(str(error))


def _prospects_layer(result: SitesResult, name: str) -> QgsVectorLayer:
    layer = prospects_output(result.answer).to_layer(name)
    style_prospects(layer)
    describe(layer, name, result.described)
    return layer
