"""A trial site on the map: the tool that places it, and the drawing of what it would do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from qgis.core import QgsGeometry, QgsPointXY
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem, QgsMapMouseEvent, QgsMapTool
from qgis.PyQt.QtCore import QPointF, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QFont, QKeyEvent, QPainter, QPainterPath, QPen, QPolygonF

_TRIAL, _LOSS, _GAIN, _RIVAL = "#0b6e99", "#c2410c", "#00875a", "#333333"


class TrialTool(QgsMapTool):
    """Tells where the map is `pressed` and `dragged`, in the canvas's CRS."""

    pressed = pyqtSignal(QgsPointXY)
    dragged = pyqtSignal(QgsPointXY)
    cleared = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._start: Any = None

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._start = event.pixelPoint()
            self.pressed.emit(event.mapPoint())
        elif event.button() == Qt.MouseButton.RightButton:
            self.cleared.emit()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        # A hand that shakes during a click must not turn a closure into a trial.
        held = event.buttons() & Qt.MouseButton.LeftButton
        if held and (
            self._start is None or (event.pixelPoint() - self._start).manhattanLength() > 3
        ):
            self._start = None
            self.dragged.emit(event.mapPoint())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.cleared.emit()


class Flow(NamedTuple):
    """What an existing site loses or gains, as a `share` of the largest flow and as `text`."""

    site: QgsPointXY
    share: float
    text: str


class Scene(NamedTuple):
    """A site that opens or is `closing`, in the canvas's CRS."""

    site: QgsPointXY
    text: str
    closing: bool
    trade_area: QgsGeometry
    flows: Sequence[Flow]
    competitors: Sequence[QgsPointXY]


class TrialItem(QgsMapCanvasItem):
    """Paints a `scene` over the map, so that no layer is rendered again during a drag."""

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self.shown: Scene | None = None
        self.setZValue(50)

    def show_scene(self, scene: Scene | None) -> None:
        self.shown = scene
        self.updatePosition()

    def boundingRect(self) -> QRectF:
        return QRectF(self._canvas.rect())

    def updatePosition(self) -> None:
        self.prepareGeometryChange()
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        scene = self.shown
        if scene is None:
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        unit, middle = (
            self._canvas.fontMetrics().height() / 16,
            self.toCanvasCoordinates(scene.site),
        )
        own, flow = (
            QColor(_LOSS if scene.closing else _TRIAL),
            QColor(_GAIN if scene.closing else _LOSS),
        )
        painter.setPen(QPen(own, 2 * unit))
        painter.setBrush(QColor(own.red(), own.green(), own.blue(), 40))
        for part in scene.trade_area.asGeometryCollection():
            corners = [self.toCanvasCoordinates(QgsPointXY(each)) for each in part.vertices()]
            painter.drawPolygon(QPolygonF(corners))
        painter.setPen(QPen(QColor("white"), unit))
        painter.setBrush(QColor(_RIVAL))
        for spot in map(self.toCanvasCoordinates, scene.competitors):
            corners = [spot + QPointF(x, y) * unit for x, y in ((0, -7), (6, 5), (-6, 5))]
            painter.drawPolygon(QPolygonF(corners))
        for each in scene.flows:
            end = self.toCanvasCoordinates(each.site)
            painter.setPen(QPen(flow, (1 + 4 * each.share) * unit, cap=Qt.PenCapStyle.RoundCap))
            painter.drawLine(middle, end)
        painter.setPen(QPen(QColor("white"), 2 * unit))
        painter.setBrush(own)
        painter.drawEllipse(middle, 7 * unit, 7 * unit)
        taken = [self._label(painter, middle - QPointF(0, 13 * unit), scene.text, own, [])]
        for each in scene.flows:
            foot = self.toCanvasCoordinates(each.site) + QPointF(0, 24 * unit)
            taken.append(self._label(painter, foot, each.text, flow, taken))

    def _label(
        self, painter: QPainter, foot: QPointF, text: str, colour: QColor, taken: list[QRectF]
    ) -> QRectF:
        """Draws a text with a white halo, unless its room is `taken`, and gives that room."""
        font, path = QFont(self._canvas.font()), QPainterPath()
        font.setBold(True)
        path.addText(foot, font, text)
        path.translate(-path.boundingRect().width() / 2, 0)
        if any(path.boundingRect().intersects(each) for each in taken):
            return QRectF()
        painter.strokePath(path, QPen(QColor("white"), 4, join=Qt.PenJoinStyle.RoundJoin))
        painter.fillPath(path, colour)
        return path.boundingRect().adjusted(-3, -3, 3, 3)
