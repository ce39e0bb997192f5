"""The dock's study of sites: its settings as the parameters of `sites`, and the running of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from qgis.PyQt.QtCore import QObject, pyqtSignal

from ....core.errors import SimilarRegionsError
from ....core.gis.jobs.sites import SitesAnswer, study_sites
from ....core.progress import Progress
from ...parameters.request import read_sites_request
from ...parameters.sites import SITE_SELECTION
from ..map.view import CanvasView
from .controller import Controller
from .job import DockJob
from .parameters import Drawing
from .query import QueryEditor
from .settings import LAYERS, ROWS, SITE_ROWS, SITE_SETTINGS, Store
from .tasks import Runner

_TAKEN = {row.name for row in SITE_SELECTION} - {"EXCLUDE_QUERY", "COUNT", "RADIUS"}
# A change to one of these leaves the results out of date.
_FOLLOWED = {*SITE_SETTINGS, "area", "corrections", "further"} | {
    name for name, row in ROWS.items() if row.name in _TAKEN
}


@dataclass(frozen=True, eq=False)
class SitesResult:
    """An answer, and what was asked. `described` is `parameters` for people."""

    answer: SitesAnswer
    parameters: dict[str, Any]
    described: dict[str, Any]
    warnings: Sequence[str] = ()


class SitesJob(DockJob):
    """The search's points, similarity and rules, with the settings of the Sites tab."""

    def study(self, progress: Progress) -> SitesResult:
        request = read_sites_request(self._arguments, Progress(cancelled=progress.cancelled))
        return SitesResult(study_sites(request, progress), self._parameters, self._described)

    def _chosen(self, store: Store, editor: QueryEditor, view: Drawing | None) -> dict[str, Any]:
        shared = super()._chosen(store, editor, view)
        parameters = {name: value for name, value in shared.items() if name in _TAKEN}
        for name, row in SITE_ROWS.items():
            value = store.layer(name) if name in LAYERS else getattr(store.settings, name)
            if value is not None and value != "":
                parameters[row.name] = value
        return parameters

    def _searched_view(self, store: Store, view: CanvasView) -> Drawing | None:
        wanted = self._settings.sites_in_view and not self._settings.candidates
        return Drawing.of([view.visible()], store.project) if wanted else None


class SitesController(QObject):
    """Runs only when asked to, since a study takes longer than a search."""

    result_changed = pyqtSignal()
    status_changed = pyqtSignal()
    # The path of the map of net gain, or "" when there is none.
    white_space_made = pyqtSignal(str)

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller, self._store = controller, controller.store
        self.runner, self.mapper = Runner(self), Runner(self)
        self.wants_white_space = False
        self.result_changed.connect(self._map)
        self.result: SitesResult | None = None
        self.current, self.problem = False, ""
        self.runner.busy_changed.connect(self.status_changed)
        self._store.changed.connect(self._outdate)
        controller.watcher.changed.connect(self._outdate)
        self._store.project.cleared.connect(self._forget)

    def run(self) -> None:
        """Start a study with the present settings."""
        controller, self.problem = self._controller, ""
        if self._store.settings.atlas:
            self._fail(self.tr("An atlas cannot score sites. Under Where, remove the atlas."))
        elif controller.source is None:
            self._fail(controller.problem or self.tr("The points are still being read. Try again."))
        else:
            try:
                job = SitesJob(self._store, controller.view, controller.editor, controller.source)
                self.runner.start(self.tr("Learning"), job.study, self._done, self._fail)
            except SimilarRegionsError as error:
                self._fail(str(error))

    def set_white_space(self, wanted: bool) -> None:
        """Show the net gain of every spot for this study and the next ones, or stop."""
        self.wants_white_space = wanted
        self._map()

    def _map(self) -> None:
        self.mapper.cancel()
        self.white_space_made.emit("")
        if self.wants_white_space and self.result:
            answer, path = self.result.answer, self._controller.temporary_raster()
            self.mapper.start(
                self.tr("Mapping the white space"),
                partial(answer.write_surface, path, answer.study.interaction is not None),
                lambda *_: self.white_space_made.emit(path),
                self._controller.messages.error,
            )

    def _done(self, result: SitesResult, warnings: list[str]) -> None:
        self.result = replace(result, warnings=[*self._controller.read_warnings, *warnings])
        self.current = True
        self._controller.messages.warn_once(warnings)
        self._controller.history.record("similarregions:sites", result.parameters)
        self.result_changed.emit()

    def _fail(self, text: str) -> None:
        self.problem, self.result = text, None
        self.result_changed.emit()
        self.status_changed.emit()

    def _outdate(self, names: frozenset[str]) -> None:
        if names & _FOLLOWED:
            self.current, self.problem = False, ""
            self.runner.cancel()
            self.status_changed.emit()

    def _forget(self) -> None:
        self.runner.cancel()
        self.result = None
        self.result_changed.emit()
