"""Provisional results that follow the query while it is dragged."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from qgis.core import QgsCoordinateReferenceSystem, QgsGeometry
from qgis.PyQt.QtCore import QObject, pyqtBoundSignal, pyqtSignal

from ....core.errors import InputError, SimilarRegionsError
from ....core.gis.jobs.search import LiveSearch, MappedProvisional
from ....core.progress import Progress
from ..map.view import CanvasView
from .controller import Controller
from .job import DockJob
from .parameters import Drawing
from .settings import Store
from .source import Source
from .tasks import Runner

# Seconds for which the worker waits for the mouse, before it looks whether it should stop.
_WAIT = 0.03


class _Drag(DockJob):
    """One drag. The main thread posts each of the query's `positions`, and a worker `follow`s."""

    def __init__(self, controller: Controller, source: Source, tell: pyqtBoundSignal) -> None:
        super().__init__(controller.store, controller.view, controller.editor, source)
        self._tell = tell
        self.positions: SimpleQueue[tuple[QgsGeometry, QgsCoordinateReferenceSystem]] = (
            SimpleQueue()
        )

    def follow(self, progress: Progress) -> None:
        """Answer the newest position, again and again, until cancelled."""
        search = LiveSearch(self._request(progress), progress)
        while True:
            progress.check()
            with suppress(Empty):
                position = self.positions.get(timeout=_WAIT)
                while not self.positions.empty():
                    position = self.positions.get()
                try:
                    self._tell.emit(self, search.at(*position))
                    progress.report(1)
                except InputError as error:
                    self._tell.emit(self, str(error))

    def _searched_view(self, store: Store, view: CanvasView) -> Drawing | None:
        self._settings = self._settings.having(view=view.to_search())
        return super()._searched_view(store, view)


class LiveResults(QObject):
    """What to show from the start of a drag until the exact results replace it.

    `provisional` is the newest provisional answer, or else `problem` may say why there is none. The
    list is `listing` them, and the map is `heating` with their scores if the heat map is on.
    """

    changed = pyqtSignal()
    _told = pyqtSignal(object, object)

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller, self.runner = controller, Runner(self)
        self._drag: _Drag | None = None
        self._interrupted = self.listing = self.heating = False
        self.provisional: MappedProvisional | None = None
        self.problem = ""
        self._told.connect(self._show)
        controller.found_changed.connect(partial(self._give_way, "listing"))
        controller.heatmap_made.connect(lambda _path: self._give_way("heating"))
        controller.status_changed.connect(self._follow)
        # The worker must not outlive the layers and settings that it was started on.
        controller.store.changed.connect(self.stop)

    @property
    def dragging(self) -> bool:
        return self._drag is not None

    def move(self, dx: float, dy: float) -> None:
        """The query has been dragged this far, in the canvas's units."""
        controller = self._controller
        settings, view = controller.store.settings, controller.view
        if not (settings.query and controller.source) or settings.atlas:
            return
        if self._drag is None:
            try:
                self._drag = _Drag(controller, controller.source, self._told)
            except SimilarRegionsError:  # The search on release says what is wrong.
                return
            self._interrupted, self.problem = controller.busy, ""
            controller.cancel()
            self.runner.start(
                self.tr("Following the query"), self._drag.follow, _ignore, self._fail
            )
            self.listing, self.heating = True, settings.heatmap
            self.changed.emit()
        geometry = view.geometry(settings.query)
        geometry.translate(dx, dy)
        self._drag.positions.put((geometry, view.crs()))

    def stop(self) -> None:
        """The drag is over, whether it has moved the query or was abandoned."""
        if self._drag is not None:
            self._drag = None
            self.runner.cancel()
            if self._interrupted:
                self._controller.resume()
            self.changed.emit()
            self._follow()

    def _show(self, drag: _Drag, outcome: MappedProvisional | str) -> None:
        if drag is self._drag:
            self.provisional, self.problem = (
                (None, outcome) if isinstance(outcome, str) else (outcome, "")
            )
            self.changed.emit()

    def _fail(self, text: str) -> None:
        if self._drag:
            self._show(self._drag, text)

    def _follow(self) -> None:
        if not self._controller.busy:
            self._give_way("listing", "heating")

    def _give_way(self, *parts: str) -> None:
        if not self.dragging and any(getattr(self, part) for part in parts):
            for part in parts:
                setattr(self, part, False)
            if not (self.listing or self.heating):
                self.provisional = None
            self.changed.emit()


def _ignore(*_: object) -> None:
    """A drag's work ends only by being cancelled, or by failing."""
