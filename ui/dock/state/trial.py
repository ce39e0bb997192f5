"""What if a site opened here, or that one closed: answers that follow the mouse."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
from qgis.core import QgsCoordinateTransform, QgsGeometry, QgsPointXY
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ....core.analysis.sites import Closure, Prospect, Trial
from ....core.analysis.sites.drivers import change_text
from ....core.gis.jobs.sites import SitesAnswer
from ....core.gis.outputs.sites import add_trial, trials_layer
from ....core.gis.projection import moved, to_geometry, wgs84
from ....core.progress import Progress
from ....core.regions.zones import reaches
from ..map.overlay import QueryTool
from ..map.trial import Flow, Scene, TrialItem, TrialTool
from .controller import Controller
from .sites import SitesController
from .tasks import Runner

# Seconds for which the worker waits for the mouse to move on.
_WAIT = 0.25
# A click within this many pixels of a site means that site.
_ON_A_SITE = 8
_DRAWN_FLOWS, _DRAWN_COMPETITORS = 8, 400
_KEPT = "similar_regions/trials"


class WhatIf(QObject):
    """The `outcome` of the last click, drag or choice, or else the `problem` with it.

    The outcome is `listed` if it is that of one of the study's own places.
    """

    changed = pyqtSignal()
    _answered = pyqtSignal(int, object)

    def __init__(self, controller: Controller, sites: SitesController) -> None:
        super().__init__(controller)
        self._controller, self._sites, self.runner = controller, sites, Runner(self)
        self._canvas = canvas = controller.view.canvas
        self.tool, self.item = TrialTool(canvas), TrialItem(canvas)
        self.outcome: Trial | Closure | None = None
        self.problem, self.listed, self._shown = "", False, False
        self._questions: SimpleQueue[tuple[int, Callable[[], object]]] = SimpleQueue()
        # Answers to questions from before the last `clear` are dropped.
        self._round = 0
        self._former_tool: Any = None
        self._watched: Any = None
        self.tool.pressed.connect(self._press)
        self.tool.dragged.connect(self.try_at)
        self.tool.cleared.connect(self.clear)
        self._answered.connect(self._take)
        sites.result_changed.connect(self._restart)
        canvas.destinationCrsChanged.connect(self._draw)

    def set_shown(self, shown: bool) -> None:
        """While the Sites tab shows, a click on the map must not begin a search."""
        self._shown, tool = shown, self._canvas.mapTool()
        if shown and (isinstance(tool, QueryTool) or self._sites.result):
            self.arm(True)
        elif not shown:
            self.arm(False)
        self._draw()

    def arm(self, armed: bool) -> None:
        """Make our tool the canvas's, or give the canvas back the one that it had."""
        if armed and self._canvas.mapTool() is not self.tool:
            self._former_tool = self._canvas.mapTool()
            self._canvas.setMapTool(self.tool)
        elif not armed and self._canvas.mapTool() is self.tool:
            self._canvas.unsetMapTool(self.tool)
            if self._former_tool is not None and not sip.isdeleted(self._former_tool):
                self._canvas.setMapTool(self._former_tool)

    def try_at(self, point: QgsPointXY) -> None:
        """Put the trial site at a position in the canvas's CRS."""
        answer = self._answer()
        if answer is None:
            self._fail(self.tr("Learn from your sites first, with the button above."))
        elif (xy := self._metres(answer, point)) is None:
            self._fail(self.tr("That place is too far from your sites."))
        else:
            self._ask(partial(answer.study.try_site, xy), False)

    def show_place(self, place: Prospect) -> None:
        """Show one of the study's own places."""
        if answer := self._answer():
            self._ask(partial(answer.study.trial_of, place), True)

    def keep(self) -> None:
        """Add the trial site to a layer of our own. A user's layer is never changed."""
        answer, store = self._answer(), self._controller.store
        if not (answer and isinstance(self.outcome, Trial)):
            return
        layers = store.project.mapLayers().values()
        layer = next((each for each in layers if each.customProperty(_KEPT)), None)
        if layer is None:
            layer = trials_layer(self.tr("Trial sites"))
            layer.setCustomProperty(_KEPT, True)
            store.project.addMapLayer(layer, False)
            store.project.layerTreeRoot().insertLayer(0, layer)
        add_trial(layer, self.outcome.place, answer.frame)
        if not store.settings.candidates:
            store.edit(candidates=layer.id())

    def clear(self) -> None:
        self._round += 1
        self.outcome, self.problem = None, ""
        self._draw()
        self.changed.emit()

    def remove(self) -> None:
        """Stop, and leave nothing on the canvas."""
        self.set_shown(False)
        self.runner.close()
        self._watch(None)
        self.tool.deleteLater()
        sip.delete(self.item)

    def _answer(self) -> SitesAnswer | None:
        return self._sites.result.answer if self._sites.result else None

    def _restart(self) -> None:
        self.clear()
        self._watch(self._controller.store.layer("sites") if self._sites.result else None)
        if self._shown and self._sites.result:
            self.arm(True)

    def _watch(self, layer: Any) -> None:
        if self._watched is not None and not sip.isdeleted(self._watched):
            self._watched.selectionChanged.disconnect(self._follow_selection)
        self._watched = layer
        if layer is not None:
            layer.selectionChanged.connect(self._follow_selection)

    def _follow_selection(self) -> None:
        answer = self._answer()
        if answer and self._shown and self._watched.selectedFeatureCount() == 1:
            (selected,), sites = self._watched.selectedFeatureIds(), answer.sites
            ids = [sites.features[row].id() for row in sites.rows]
            if selected in ids:
                self._ask(partial(answer.study.close_site, ids.index(selected)), False)

    def _press(self, point: QgsPointXY) -> None:
        answer = self._answer()
        xy = self._metres(answer, point) if answer else None
        if answer and xy and answer.study.interaction:
            row = int(np.hypot(*(answer.study.sites.xy - xy).T).argmin())
            (site,) = self._on_canvas(answer, answer.study.sites.xy[row : row + 1])
            if site.distance(point) <= _ON_A_SITE * self._canvas.mapUnitsPerPixel():
                self._ask(partial(answer.study.close_site, row), False)
                return
        self.try_at(point)

    def _ask(self, question: Callable[[], object], listed: bool) -> None:
        if listed != self.listed:
            self.listed, self._round = listed, self._round + 1
        self._questions.put((self._round, question))
        self._resume()

    def _resume(self, *_: object) -> None:
        if not (self.runner.title or self._questions.empty()):
            self.runner.start(self.tr("Trying a site"), self._serve, self._resume, self._fail)

    def _serve(self, progress: Progress) -> None:
        """On a worker: answer the newest question, again and again, until none comes."""
        while True:
            progress.check()
            try:
                number, question = self._questions.get(timeout=_WAIT)
            except Empty:
                return
            if self._questions.empty():
                self._answered.emit(number, question())

    def _take(self, number: int, outcome: Trial | Closure) -> None:
        if number == self._round:
            self.outcome, self.problem = outcome, ""
            self._draw()
            self.changed.emit()

    def _fail(self, text: str) -> None:
        self.clear()
        self.problem = text
        self.changed.emit()

    def _draw(self) -> None:
        answer, outcome = self._answer(), self.outcome
        if not sip.isdeleted(self.item):
            self.item.show_scene(
                self._scene(answer, outcome) if self._shown and answer and outcome else None
            )

    def _scene(self, answer: SitesAnswer, outcome: Trial | Closure) -> Scene:
        sites = answer.study.sites.xy
        if isinstance(outcome, Closure):
            xy, net, amounts, sign = sites[outcome.row], -outcome.lost, outcome.gains, 1
        else:
            xy, net, amounts, sign = outcome.place.xy, outcome.place.net, outcome.place.losses, -1
        rows, largest = list(amounts)[:_DRAWN_FLOWS], max(amounts.values(), default=0) or 1
        rows = [row for row in rows if amounts[row] >= largest / 50]
        flows = [
            Flow(site, amounts[row] / largest, change_text(sign * amounts[row], False))
            for row, site in zip(rows, self._on_canvas(answer, sites[rows]))
        ]
        context = self._controller.store.project.transformContext()
        if isinstance(outcome, Trial) and not (outcome.place.tested or self.listed):
            net = np.nan
        return Scene(
            self._on_canvas(answer, np.array([xy]))[0],
            "" if np.isnan(net) else self.tr("Net {}").format(change_text(net, False)),
            sign > 0,
            to_geometry(outcome.trade_area, answer.frame, self._controller.view.crs(), context),
            flows,
            self._on_canvas(answer, outcome.competitors[:_DRAWN_COMPETITORS]),
        )

    def _metres(self, answer: SitesAnswer, point: QgsPointXY) -> tuple[float, float] | None:
        crs, project = self._controller.view.crs(), self._controller.store.project
        found = moved(QgsGeometry.fromPointXY(point), QgsCoordinateTransform(crs, wgs84(), project))
        if found.isEmpty():
            return None
        lonlat = np.array([[found.asPoint().x(), found.asPoint().y()]])
        if abs(lonlat[0, 1]) > 90 or not reaches(answer.frame, lonlat)[0]:
            return None
        x, y = answer.frame.project(lonlat)[0].tolist()
        return x, y

    def _on_canvas(self, answer: SitesAnswer, xy: Any) -> list[QgsPointXY]:
        crs, project = self._controller.view.crs(), self._controller.store.project
        back = QgsCoordinateTransform(wgs84(), crs, project)
        lonlat = answer.frame.unproject(xy).tolist() if len(xy) else []
        points = (moved(QgsGeometry.fromPointXY(QgsPointXY(*each)), back) for each in lonlat)
        return [QgsPointXY() if each.isEmpty() else each.asPoint() for each in points]
