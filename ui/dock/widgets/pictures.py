"""Small pictures of a place's points, in colours that every view of one answer shares."""

from __future__ import annotations

import numpy as np
from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPainterPath, QPalette, QPen, QPolygonF, QTransform

from ....core.arrays import NDArray
from ....core.attributes.labels import label_key
from ....core.finder import Place

# Mid tones, which show on light and dark backgrounds.
COLOURS = ("#3d8bd4", "#f28e2b", "#43a555", "#e1484d", "#a873cf", "#1fb8b0", "#d4b106", "#ee7fb4")
OTHER_COLOUR = "#949494"
_PALETTE = (OTHER_COLOUR, *COLOURS)
MAX_DOTS = 3000


class Colours:
    """A colour for each of the query's commonest categories, and grey for the others."""

    def __init__(self, query: Place, max_dots: int = MAX_DOTS) -> None:
        self.query_points, self.max_dots = query.size, max_dots
        commonest = sorted(query.totals.values(), key=lambda total: -total.amount)[: len(COLOURS)]
        # A colour is a position in `_PALETTE`.
        self._by_key = {label_key(total.label): n for n, total in enumerate(commonest, 1)}
        self._by_label: dict[str, int] = {}

    def of(self, label: str) -> str:
        """The colour of a category, however it is spelled."""
        return _PALETTE[self._number(label)]

    def dots(self, place: Place) -> dict[str, NDArray[np.float64]]:
        """The positions of a place's points by the colour of their leading category, grey first.

        A crowded place gives an even sample.
        """
        count = len(place.points)
        points = place.points.take(np.arange(0, count, count // self.max_dots + 1))
        attributes = points.attributes
        present, position = np.unique(attributes.categories, return_inverse=True)
        numbers = np.array([self._number(attributes.labels[i]) for i in present], int)[position]
        coloured = np.flatnonzero(numbers)
        largest_first = coloured[np.argsort(-attributes.values[coloured], kind="stable")]
        owners, leading = np.unique(attributes.owners()[largest_first], return_index=True)
        colours = np.zeros(len(points), int)
        colours[owners] = numbers[largest_first[leading]]
        return {_PALETTE[number]: points.xy[colours == number] for number in np.unique(colours)}

    def _number(self, label: str) -> int:
        if label not in self._by_label:
            self._by_label[label] = self._by_key.get(label_key(label), 0)
        return self._by_label[label]


class Picture:
    """A place's outline and points as vectors, so that it is sharp at any size and pixel ratio."""

    def __init__(self, place: Place, colours: Colours) -> None:
        west, south, east, north = place.shape.bounds
        middle = np.array([west + east, south + north]) / 2

        def centred(xy: NDArray[np.float64]) -> QPolygonF:
            return QPolygonF(list(map(QPointF, *((xy - middle) * (1, -1)).T.tolist())))

        self._outline = QPainterPath()
        for polygon in getattr(place.shape, "geoms", [place.shape]):
            for ring in (polygon.exterior, *polygon.interiors):
                self._outline.addPolygon(centred(np.array(ring.coords)[:, :2]))
        self._dots = {colour: centred(xy) for colour, xy in colours.dots(place).items()}
        # Dots are sized partly for the query, so that a place with fewer points looks emptier.
        self._crowd = min(np.sqrt(colours.query_points * len(place.points)), colours.max_dots)

    def paint(self, painter: QPainter, square: QRectF, metres: float, palette: QPalette) -> None:
        """Draw the place in the middle of `square`, whose side stands for `metres`."""
        scale = (square.width() - 4) / metres
        to_pixels = QTransform(scale, 0, 0, scale, square.center().x(), square.center().y())
        edge = palette.color(QPalette.ColorRole.Text)
        edge.setAlpha(110)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(edge, 1))
        painter.setBrush(palette.color(QPalette.ColorRole.Base))
        painter.drawPath(to_pixels.map(self._outline))
        size = float(np.clip(0.45 * square.width() / np.sqrt(self._crowd + 1), 1.6, 5))
        for colour, dots in self._dots.items():
            painter.setPen(QPen(QColor(colour), size, cap=Qt.PenCapStyle.RoundCap))
            painter.drawPoints(to_pixels.map(dots))
        painter.restore()
