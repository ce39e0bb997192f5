"""The foot of the dock: what it is doing or has found, and Search or Cancel."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QSizePolicy, QWidget

from ... import wording
from ..state.controller import Controller
from ..state.job import DockAnswer
from ..state.live import LiveResults
from ..state.tasks import Runner
from .parts import note


class StatusRow(QWidget):
    def __init__(self, controller: Controller, live: LiveResults) -> None:
        super().__init__()
        self._controller, self._live = controller, live
        self._text = note()
        self._text.setObjectName("status")
        self._bar = QProgressBar(objectName="progress")
        self._bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._search = QPushButton(self.tr("Search"), objectName="search")
        self._search.setToolTip(self.tr("Search again, taking the map view as it is now"))
        self._cancel = QPushButton(self.tr("Cancel"), objectName="cancel")
        row = QHBoxLayout(self)
        row.setContentsMargins(2, 0, 0, 0)
        row.addWidget(self._text, 1)
        row.addWidget(self._bar, 1)
        row.addWidget(self._search)
        row.addWidget(self._cancel)
        self._search.clicked.connect(controller.search)
        self._cancel.clicked.connect(self._stop)
        self._runners = (controller.runner, controller.exporter, controller.builder)
        for runner in self._runners:
            runner.progressed.connect(self._progress)
        controller.status_changed.connect(self._follow)
        controller.found_changed.connect(self._follow)
        live.changed.connect(self._follow)
        self._follow()

    def _progress(self, percent: float) -> None:
        if self.sender() is self._shown():
            self._bar.setValue(round(percent))

    def _shown(self) -> Runner:
        """A search goes before a report, and that before an atlas that is being built."""
        return next((each for each in self._runners if each.title), self._runners[-1])

    def _stop(self) -> None:
        if self._shown() is self._controller.runner:
            self._controller.cancel()
        else:
            self._shown().cancel()

    def _follow(self) -> None:
        controller, title = self._controller, self._shown().title
        if self._bar.format() != title:
            self._bar.setFormat(title)
            self._bar.setValue(0)
        # Hidden first, or the dock would widen to hold all four.
        idle, busy = (self._text, self._search), (self._bar, self._cancel)
        for widget in idle if title else busy:
            widget.hide()
        for widget in busy if title else idle:
            widget.show()
        self._search.setEnabled(controller.store.settings.has_source)
        found = controller.found
        if self._live.dragging:
            self._text.setText(self.tr("Following the query"))
        elif found and not (controller.current or controller.busy):
            self._text.setText(self.tr("Stopped. These are earlier results."))
        else:
            self._text.setText(self._verdict(found) if found else "")

    def _verdict(self, found: DockAnswer) -> str:
        matches = found.result.answer.matches
        if caution := found.result.answer.caution:
            # The message bar has given the reasons, and this line stays.
            return f"{caution.partition('. ')[0]}."
        if found.all_weak:
            return self.tr("Nothing here is really like the query.")
        count = wording.amount(len(matches))
        places = self.tr("1 place") if len(matches) == 1 else self.tr("{} places").format(count)
        if found.source.atlas:
            return self.tr("{}, approximate").format(places)
        if found.in_view:
            return self.tr("{} in the map view").format(places)
        if "WITHIN" in found.described:
            return self.tr("{} inside the polygons").format(places)
        return self.tr("{} in the whole layer").format(places)
