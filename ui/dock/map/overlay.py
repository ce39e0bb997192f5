"""What the dock draws on the map: the query, its examples, the searched view, a highlight."""

from __future__ import annotations

from collections.abc import Iterable

from qgis.core import QgsGeometry, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, Qt
from qgis.PyQt.QtGui import QColor

from ....core.gis.outputs.examples import LIKE_COLOUR, QUERY_COLOUR, UNLIKE_COLOUR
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
        self.highlight = Band(canvas, _HIGHLIGHT_COLOUR, fill=35, width=4)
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
        searched = settings.view if settings.area == "view" and settings.query else None
        self.view.draw(self._outlines([searched]))
        self.like.draw(self._outlines(settings.like))
        self.unlike.draw(self._outlines(settings.unlike))
        self.query.draw(self._outlines([settings.query]))
        self.highlight.draw(QgsGeometry())

    def _outlines(self, shapes: Iterable[Shape | None]) -> QgsGeometry:
        outlines = [self._query.outline(shape) for shape in shapes if shape and self._visible]
        return QgsGeometry.collectGeometry([shape for shape in outlines if not shape.isEmpty()])
