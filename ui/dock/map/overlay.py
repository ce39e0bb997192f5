"""What the dock draws on the map, and the map tools that draw and move the query."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from qgis.core import QgsGeometry, QgsPointXY, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QPoint, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent
from qgis.PyQt.QtWidgets import QApplication

from ....core.explain.document import LIKE_COLOUR, UNLIKE_COLOUR
from ....core.report.maps import QUERY_COLOUR
from ..state.query import QueryEditor
from ..state.settings import Shape, Store

_HIGHLIGHT_COLOUR = "#ffc400"


class Band:
    """An outline on the canvas, with a fill of opacity `fill` out of 255."""

    def __init__(
        self,
        canvas: QgsMapCanvas,
        colour: str,
        fill: int = 0,
        width: int = 2,
        style: Qt.PenStyle = Qt.PenStyle.SolidLine,
    ) -> None:
        self._band = QgsRubberBand(canvas, QgsWkbTypes.GeometryType.PolygonGeometry)
        inside = QColor(colour)
        inside.setAlpha(fill)
        self._band.setStrokeColor(QColor(colour))
        self._band.setFillColor(inside)
        self._band.setWidth(width)
        self._band.setLineStyle(style)
        self.geometry = QgsGeometry()

    def draw(self, geometry: QgsGeometry) -> None:
        """Show a geometry in the canvas's CRS. An empty one shows nothing."""
        if sip.isdeleted(self._band):  # The dock still gets events while it is taken apart.
            return
        self.geometry = geometry
        self._band.reset(QgsWkbTypes.GeometryType.PolygonGeometry)
        if not geometry.isEmpty():
            self._band.setToGeometry(geometry, None)

    def fade(self, faded: bool) -> None:
        self._band.setOpacity(0.25 if faded else 1)

    def remove(self) -> None:
        sip.delete(self._band)


class Overlay(QObject):
    """Follows the settings and the canvas's CRS."""

    def __init__(
        self, canvas: QgsMapCanvas, store: Store, query: QueryEditor, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._store, self._query = store, query
        self._visible = False
        dashes, dots = Qt.PenStyle.DashLine, Qt.PenStyle.DotLine
        self.view = Band(canvas, "#888888", width=1, style=dashes)
        self.like = Band(canvas, LIKE_COLOUR, width=3, style=dashes)
        self.unlike = Band(canvas, UNLIKE_COLOUR, fill=70, width=3, style=dots)
        self.query = Band(canvas, QUERY_COLOUR, fill=25, width=3)
        self.highlight = Band(canvas, _HIGHLIGHT_COLOUR, width=4)
        store.changed.connect(self._draw)
        canvas.destinationCrsChanged.connect(self._draw)

    def set_visible(self, visible: bool) -> None:
        self._visible = visible
        self._draw()

    def point_at(self, place: Shape | None) -> None:
        """Highlight a place, or none."""
        self.highlight.draw(self._outlines([place]))

    def remove(self) -> None:
        """Leave nothing on the canvas."""
        for band in (self.view, self.like, self.unlike, self.query, self.highlight):
            band.remove()

    def _draw(self) -> None:
        settings = self._store.settings
        searched = settings.view if settings.area == "view" and settings.has_question else None
        self.view.draw(
            self._outlines([] if searched and self._query.cramps(searched) else [searched])
        )
        self.like.draw(self._outlines(settings.like))
        self.unlike.draw(self._outlines(settings.unlike))
        self.query.draw(self._outlines([settings.query]))
        self.highlight.draw(QgsGeometry())

    def _outlines(self, shapes: Iterable[Shape | None]) -> QgsGeometry:
        outlines = [self._query.outline(shape) for shape in shapes if shape and self._visible]
        return QgsGeometry.collectGeometry([shape for shape in outlines if not shape.isEmpty()])


class QueryTool(QgsMapTool):
    """What the tools share: a sketch, Escape, and dragging the query that `outline` gives.

    All geometry is in the canvas's CRS.
    """

    drawn = pyqtSignal(QgsGeometry)
    # How far the query has been dragged: so far, and when it is let go. `dropped` follows any end.
    dragged = pyqtSignal(float, float)
    moved = pyqtSignal(float, float)
    dropped = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas, outline: Callable[[], QgsGeometry]) -> None:
        super().__init__(canvas)
        self._outline = outline
        self._sketch = Band(canvas, QUERY_COLOUR, fill=30, style=Qt.PenStyle.DashLine)
        self._pressed: QgsPointXY | None = None
        self._moving = False
        self.setCursor(Qt.CursorShape.CrossCursor)

    def remove(self) -> None:
        """Leave nothing on the canvas."""
        self.canvas().unsetMapTool(self)
        self._sketch.remove()
        self.deleteLater()

    def deactivate(self) -> None:
        self._reset()
        super().deactivate()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed = event.mapPoint()
            self._moving = self._can_move(event)

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._pressed is not None and self._moving:
            shift = event.mapPoint() - self._pressed
            outline = QgsGeometry(self._outline())
            outline.translate(shift.x(), shift.y())
            self._sketch.draw(outline)
            if self._is_drag(event):
                self.dragged.emit(shift.x(), shift.y())
            return
        over = self._pressed is None and self._can_move(event)
        self.setCursor(Qt.CursorShape.SizeAllCursor if over else Qt.CursorShape.CrossCursor)
        self._sketch.draw(QgsGeometry() if over else self._preview(event))

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            self._finish()
        elif event.button() == Qt.MouseButton.LeftButton and self._pressed is not None:
            if self._moving and self._is_drag(event):
                shift = event.mapPoint() - self._pressed
                self.moved.emit(shift.x(), shift.y())
                self._reset()
            else:
                self._release(event)
            self._pressed = None
            self.dropped.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._reset()

    def _can_move(self, event: QgsMapMouseEvent) -> bool:
        # Shift lets the user draw a new query inside the old one.
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            return False
        return bool(self._outline().intersects(QgsGeometry.fromPointXY(event.mapPoint())))

    def _is_drag(self, event: QgsMapMouseEvent) -> bool:
        step = event.pixelPoint() - self.toCanvasCoordinates(self._pressed)
        return bool(step.manhattanLength() >= QApplication.startDragDistance())

    def _emit(self, geometry: QgsGeometry) -> None:
        self._reset()
        if not geometry.isEmpty():
            self.drawn.emit(geometry)

    def _reset(self) -> None:
        self._pressed = None
        self._sketch.draw(QgsGeometry())
        self.dropped.emit()

    def _finish(self) -> None:
        """A right click."""
        self._reset()

    def _preview(self, event: QgsMapMouseEvent) -> QgsGeometry:
        """What would be drawn if the mouse stopped here."""
        raise NotImplementedError

    def _release(self, event: QgsMapMouseEvent) -> None:
        """The end of a click or drag that did not move the query."""
        raise NotImplementedError


class RectangleTool(QueryTool):
    """Drag a rectangle. Its sides follow the screen, on a rotated canvas too."""

    def _preview(self, event: QgsMapMouseEvent) -> QgsGeometry:
        if self._pressed is None or not self._is_drag(event):
            return QgsGeometry()
        a, b = self.toCanvasCoordinates(self._pressed), event.pixelPoint()
        if a.x() == b.x() or a.y() == b.y():
            return QgsGeometry()
        corners = [a, QPoint(b.x(), a.y()), b, QPoint(a.x(), b.y())]
        return QgsGeometry.fromPolygonXY([[self.toMapCoordinates(pixel) for pixel in corners]])

    def _release(self, event: QgsMapMouseEvent) -> None:
        self._emit(self._preview(event))


class CircleTool(QueryTool):
    """Click a point. `around` gives the circle that the query will then be."""

    def __init__(
        self,
        canvas: QgsMapCanvas,
        outline: Callable[[], QgsGeometry],
        around: Callable[[QgsGeometry], QgsGeometry],
    ) -> None:
        super().__init__(canvas, outline)
        self._around = around

    def _preview(self, event: QgsMapMouseEvent) -> QgsGeometry:
        return self._around(QgsGeometry.fromPointXY(event.mapPoint()))

    def _release(self, event: QgsMapMouseEvent) -> None:
        self._emit(QgsGeometry.fromPointXY(event.mapPoint()))


class PolygonTool(QueryTool):
    """Click the corners; a right click, a double click or Enter ends, and Backspace undoes."""

    def __init__(self, canvas: QgsMapCanvas, outline: Callable[[], QgsGeometry]) -> None:
        super().__init__(canvas, outline)
        self._corners: list[QgsPointXY] = []

    def canvasDoubleClickEvent(self, event: QgsMapMouseEvent) -> None:
        if len(self._corners) >= 3:
            self._finish()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._finish()
        elif event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete):
            self._corners = self._corners[:-1]
            self._sketch.draw(_ring(self._corners))
            # QGIS deletes the selected features if a tool does not "ignore" these keys.
            event.ignore()
        else:
            super().keyPressEvent(event)

    def _can_move(self, event: QgsMapMouseEvent) -> bool:
        return not self._corners and super()._can_move(event)

    def _preview(self, event: QgsMapMouseEvent) -> QgsGeometry:
        return _ring([*self._corners, event.mapPoint()])

    def _release(self, event: QgsMapMouseEvent) -> None:
        self._corners.append(event.mapPoint())

    def _finish(self) -> None:
        polygon = _ring(self._corners).makeValid()
        self._emit(polygon if polygon.area() > 0 else QgsGeometry())

    def _reset(self) -> None:
        self._corners = []
        super()._reset()


def _ring(corners: list[QgsPointXY]) -> QgsGeometry:
    if len(corners) < 2:
        return QgsGeometry()
    return QgsGeometry.fromPolygonXY([[*corners, corners[0]]])
