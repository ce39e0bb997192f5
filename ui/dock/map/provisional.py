"""Provisional places and scores, drawn over the map so that no layer has to be rendered again."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import QgsGeometry, QgsPointXY
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QTransform
from qgis.PyQt.QtWidgets import QGraphicsItem

from ....core.gis.jobs.search import MappedProvisional
from ....core.gis.outputs.raster import score_classes
from ....core.gis.outputs.styles import RANK_COLOURS
from ....core.gis.projection import wgs84
from ..state.controller import Controller
from ..state.live import LiveResults
from ..state.settings import Shape
from .layers import ScratchLayers

# The real heat map lies under the points, and this one over them.
_OPACITY = 0.75


class _Drawing(QgsMapCanvasItem):
    """Numbered dashed `places`, over an `image` with these `corners`, all in the canvas's CRS."""

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self.places: list[QgsGeometry] = []
        self.corners: list[QgsPointXY] = []
        self.image = QImage()
        self.setZValue(-1)  # under the query
        # Or each move of the mouse would paint it again.
        self.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)

    def boundingRect(self) -> QRectF:
        return QRectF(self._canvas.rect())

    def updatePosition(self) -> None:
        self.prepareGeometryChange()
        self.update()

    def paint(self, painter: QPainter, *_: Any) -> None:
        to_pixels = self._canvas.getCoordinateTransform()
        if len(self.corners) == 4:
            # Row 0 is the southmost, so the image's corners run the same way as the map's.
            own, placing = QPolygonF(QRectF(self.image.rect())), QTransform()
            own.remove(4)
            shown = QPolygonF([to_pixels.transform(each).toQPointF() for each in self.corners])
            if QTransform.quadToQuad(own, shown, placing):
                painter.save()
                painter.setOpacity(_OPACITY)
                painter.setTransform(placing, True)
                painter.drawImage(0, 0, self.image)
                painter.restore()
        font = painter.font()
        font.setBold(True)
        painter.setFont(font)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(QColor(255, 255, 255, 110))
        painter.setPen(QPen(QColor(RANK_COLOURS[0]), 2, Qt.PenStyle.DashLine))
        for rank, place in enumerate(map(QgsGeometry, self.places), 1):
            place.mapToPixel(to_pixels)
            outline = place.asQPolygonF()
            painter.drawPolygon(outline)
            room = outline.boundingRect().adjusted(-20, -20, 20, 20)
            painter.drawText(room, Qt.AlignmentFlag.AlignCenter, str(rank))


class ProvisionalMap(QObject):
    """Shows what `live` has, and hides the layers of the earlier results meanwhile."""

    def __init__(self, controller: Controller, live: LiveResults, layers: ScratchLayers) -> None:
        super().__init__(controller)
        self._view, self._project = controller.view, controller.store.project
        self._live, self._layers = live, layers
        self.drawing = _Drawing(controller.view.canvas)
        self.drawing.hide()
        self._hidden: dict[str, str] = {}
        live.changed.connect(self._draw)

    def remove(self) -> None:
        """Leave nothing on the canvas, and no layer hidden."""
        self._live.changed.disconnect(self._draw)
        for role in list(self._hidden):
            self._cover(role, False)
        sip.delete(self.drawing)

    def _draw(self) -> None:
        live, drawing = self._live, self.drawing
        provisional, drawing.places, drawing.corners = live.provisional, [], []
        if provisional and live.listing:
            places = (
                Shape.of(place, provisional.result.crs) for place in provisional.result.places
            )
            drawing.places = list(map(self._view.geometry, places))
        if provisional and live.heating:
            line = QgsGeometry.fromPolylineXY(
                [QgsPointXY(*xy) for xy in provisional.corners.tolist()]
            )
            placed = self._view.geometry(Shape.of(line, wgs84()))
            drawing.corners = [QgsPointXY(vertex) for vertex in placed.vertices()]
            drawing.image = _image(provisional)
        self._cover("matches", live.listing)
        self._cover("heatmap", live.heating)
        drawing.setVisible(bool(provisional))
        drawing.update()

    def _cover(self, role: str, covered: bool) -> None:
        """Untick a layer in the legend, or tick it again if it is still there."""
        root = self._project.layerTreeRoot()
        if covered and role not in self._hidden:
            layer = self._layers.scratch(role)
            node = root.findLayer(layer) if layer else None
            ticked = node is not None and node.itemVisibilityChecked()
            self._hidden[role] = layer.id() if ticked else ""
        elif covered or role not in self._hidden:
            return
        node = root.findLayer(self._hidden[role] if covered else self._hidden.pop(role))
        if node is not None:
            node.setItemVisibilityChecked(not covered)


def _image(provisional: MappedProvisional) -> QImage:
    ends, _, colours = zip(*score_classes())
    # NaN sorts last, and so gets the clear colour.
    palette = np.array([*(colour.rgba() for colour in colours), 0], np.uint32)
    pixels = np.ascontiguousarray(palette[np.searchsorted(ends, provisional.scores.T)])
    height, width = pixels.shape
    return QImage(pixels.tobytes(), width, height, 4 * width, QImage.Format.Format_ARGB32).copy()
