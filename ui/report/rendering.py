"""Maps drawn by QGIS, for a report that a worker writes.

Only the main thread may touch a layer. So it starts each drawing, as it does for the map canvas,
and the worker waits for the picture.
"""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass, field
from typing import Any

from qgis.core import (
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsMapRendererParallelJob,
    QgsMapSettings,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QBuffer, QIODevice, QObject, QRectF, QSize, Qt, QThread, pyqtSignal
from qgis.PyQt.QtGui import QColor, QImage, QPainter

from ...core.errors import FileError
from ...core.gis.outputs.results import MappedAnswer
from ...core.gis.projection import crs_of
from ...core.language import tr
from ...core.progress import Progress
from .. import wording
from .backdrop import SHOWN_RANK, Backdrop, overlay
from .views import MapView, round_length

# Pixels of the picture for each of the page, so that it prints well.
_SHARPNESS = 1.5
# Seconds to wait for the main thread, which a script may be holding.
_PATIENCE = 60


@dataclass(eq=False)
class _Order:
    """One map that a worker waits for."""

    result: MappedAnswer
    view: MapView
    size: tuple[int, int]
    image: QImage | None = None
    errors: list[str] = field(default_factory=list)
    started: bool = False
    done: threading.Event = field(default_factory=threading.Event)


class MapRenderer(QObject):
    """Draws one map at a time. Make it on the main thread, and `close` it from any."""

    _ordered, _closed = pyqtSignal(object), pyqtSignal()

    def __init__(self, backdrop: Backdrop) -> None:
        super().__init__()
        self.context, self.credits = backdrop.context, backdrop.credits
        # Why layers are missing from the maps so far.
        self.errors: list[str] = []
        self._backdrop = backdrop
        # Python must hold a job and its layers until it has ended.
        self._job: Any = None
        self._order: _Order | None = None
        self._overlay: list[Any] = []
        self._ordered.connect(self._start)
        self._closed.connect(self._release)

    def png(
        self, result: MappedAnswer, view: MapView, size: tuple[int, int], progress: Progress
    ) -> bytes:
        """A map for `size` pixels of a page, with its scale. Call this on any thread."""
        order, asked = _Order(result, view, size), time.monotonic()
        self._ordered.emit(order)
        if QThread.currentThread() == self.thread():
            self._job.waitForFinished()
            self._finish()
        while not order.done.wait(0.02):
            progress.check()
            if not order.started and time.monotonic() > asked + _PATIENCE:
                break
        if order.image is None:
            raise FileError(tr("QGIS was too busy to draw the report's maps. Try again."))
        self.errors += order.errors
        _paint_scale(order.image, view.extent(size[0] / size[1]).width())
        buffer = QBuffer()
        buffer.open(QIODevice.OpenModeFlag.WriteOnly)
        order.image.convertToFormat(QImage.Format.Format_RGB32).save(buffer, "PNG")
        return bytes(buffer.data())

    def close(self) -> None:
        """Have the main thread stop drawing, and let go of the layers that it made."""
        self._closed.emit()

    def _start(self, order: _Order) -> None:
        self._job = None
        if self._order is None or self._order.result is not order.result:
            self._overlay = overlay(order.result)
        self._order, order.started = order, True
        self._job = QgsMapRendererParallelJob(self._settings(order))
        self._job.finished.connect(self._finish)
        self._job.start()

    def _settings(self, order: _Order) -> QgsMapSettings:
        settings, (width, height), backdrop = QgsMapSettings(), order.size, self._backdrop
        living = [layer for layer in backdrop.layers if not sip.isdeleted(layer)]
        settings.setLayers([*self._overlay, *living])
        settings.setDestinationCrs(crs_of(order.view.frame))
        settings.setTransformContext(self.context)
        settings.setOutputSize(QSize(round(width * _SHARPNESS), round(height * _SHARPNESS)))
        settings.setOutputDpi(96 * _SHARPNESS)
        settings.setExtent(order.view.extent(width / height))
        backdrop.keep_time(settings)
        context, project = QgsExpressionContext(), backdrop.project
        context.appendScope(QgsExpressionContextUtils.globalScope())
        if project is not None and not sip.isdeleted(project):
            settings.setBackgroundColor(project.backgroundColor())
            settings.setPathResolver(project.pathResolver())
            settings.setLabelingEngineSettings(project.labelingEngineSettings())
            context.appendScope(QgsExpressionContextUtils.projectScope(project))
        context.appendScope(QgsExpressionContextUtils.mapSettingsScope(settings))
        if order.view.rank is not None:
            context.lastScope().setVariable(SHOWN_RANK, order.view.rank)
        settings.setExpressionContext(context)
        return settings

    def _finish(self) -> None:
        order = self._order
        if order and self._job and not (order.done.is_set() or self._job.isActive()):
            order.image = self._job.renderedImage()
            order.errors = [error.message for error in self._job.errors()]
            order.done.set()

    def _release(self) -> None:
        job, self._job, self._order = self._job, None, None
        if job:
            job.cancel()
        self._overlay = []
        self._backdrop.layers.clear()


def _paint_scale(image: QImage, metres: float) -> None:
    """A bar of a round length, at the foot of a map that is so many metres wide."""
    length = round_length(metres / 4)
    painter = QPainter(image)
    painter.scale(_SHARPNESS, _SHARPNESS)
    font = painter.font()
    font.setPixelSize(11)
    painter.setFont(font)
    width, foot = image.width() / _SHARPNESS * length / metres, image.height() / _SHARPNESS
    painter.fillRect(QRectF(4, foot - 30, width + 12, 26), QColor(255, 255, 255, 215))
    painter.fillRect(QRectF(10, foot - 11, width, 3), QColor("#1f2933"))
    painter.setPen(QColor("#1f2933"))
    text = QRectF(4, foot - 29, width + 12, 17)
    painter.drawText(text, Qt.AlignmentFlag.AlignCenter, wording.length(length))
    painter.end()
