"""Background work of which only the newest counts."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from typing import Any

from qgis.core import Qgis, QgsApplication, QgsMessageLog, QgsTask
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ....core.errors import Cancelled, SimilarRegionsError
from ....core.progress import Progress

Work = Callable[[Progress], Any]


class _Task(QgsTask):
    """Runs `work` in a worker thread, and keeps its result or its error."""

    ended = pyqtSignal()
    informed = pyqtSignal(str)

    def __init__(self, title: str, work: Work) -> None:
        flags = QgsTask.Flag.CanCancel | QgsTask.Flag.CancelWithoutPrompt
        if Qgis.QGIS_VERSION_INT >= 32600:
            flags |= QgsTask.Flag.Silent
        super().__init__(title, flags)
        self.work: Work | None = work
        self.result: Any = None
        self.error = ""
        self.warnings: list[str] = []

    def run(self) -> bool:
        progress = Progress(
            report=lambda share: self.setProgress(100 * share),
            info=self.informed.emit,
            warn=self.warnings.append,
            cancelled=self.isCanceled,
        )
        try:
            self.result = self.work(progress) if self.work else None
        except Cancelled:
            self.cancel()
        except SimilarRegionsError as error:
            self.error = str(error)
        except Exception as error:  # PyQt cannot show an exception from a worker thread.
            log = traceback.format_exc()
            QgsMessageLog.logMessage(log, "Similar Regions", Qgis.MessageLevel.Critical, False)
            text = self.tr("Unexpected error: {}. The Log Messages panel has the details.")
            self.error = text.format(repr(error))
        return not self.error

    def finished(self, _succeeded: bool) -> None:
        # The work holds feature sources, which belong to the main thread.
        self.work = None
        self.ended.emit()


class Runner(QObject):
    """Runs one job at a time. A newer job cancels the older, whose outcome is never delivered."""

    progressed = pyqtSignal(float)  # from 0 to 100
    informed = pyqtSignal(str)  # of the step that the job has reached
    busy_changed = pyqtSignal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._newest: _Task | None = None
        # Python must hold each task until it ends, a cancelled one too.
        self._alive: set[_Task] = set()

    @property
    def title(self) -> str:
        """What the runner is doing, or nothing."""
        return self._newest.description() if self._newest else ""

    def start(
        self,
        title: str,
        work: Work,
        succeeded: Callable[[Any, list[str]], object],
        failed: Callable[[str], object],
    ) -> None:
        """Run `work` in place of whatever is running.

        Back on the main thread, `succeeded` gets its result and warnings, or `failed` its error.
        """
        older, task = self._newest, _Task(title, work)
        self._succeeded, self._failed = succeeded, failed
        self._newest = task
        self._alive.add(task)
        task.ended.connect(self._deliver)
        task.progressChanged.connect(self._report)
        task.informed.connect(self._inform)
        if older:
            older.cancel()
        QgsApplication.taskManager().addTask(task)
        self.busy_changed.emit()

    def cancel(self) -> None:
        """Ask the job to stop, without waiting for it."""
        task, self._newest = self._newest, None
        if task:
            task.cancel()
            self.busy_changed.emit()

    def close(self) -> None:
        """Stop, and wait until no worker runs our code."""
        self.cancel()
        for task in list(self._alive):
            task.waitForFinished()

    def _report(self, percent: float) -> None:
        if self.sender() is self._newest:
            self.progressed.emit(percent)

    def _inform(self, text: str) -> None:
        if self.sender() is self._newest:
            self.informed.emit(text)

    def _deliver(self) -> None:
        task = self.sender()
        self._alive.discard(task)
        if self._newest is None or task is not self._newest:
            return
        self._newest = None
        if not task.isCanceled():
            if task.error:
                self._failed(task.error)
            else:
                self._succeeded(task.result, task.warnings)
        self.busy_changed.emit()
