"""Sheets of small maps, each of a rectangle with the points in and round it."""

import numpy as np
from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QFont, QImage, QPainter, QPen

from similar_regions.core.attributes.lexicon import bundled_lexicon

MAP, CAPTION, HEADING, MARGIN = 210, 58, 22, 6
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00")
OTHERS = "#b8c0c8"
# A map is so many times as wide as the query.
ZOOM = 1.8


def write_pictures(path, points, query, rows):
    """A PNG file. `rows` holds lists of (caption, rectangle), all drawn at the query's scale.

    Colours are for the families of categories that stand out most in the query.
    """
    lexicon = bundled_lexicon()
    families = lexicon.family_shares(points.attributes.keys)
    own, usual = points.inside(query.bounds).sums() @ families, points.sums() @ families
    leading = np.argsort(-own * np.log((own + 1) / (usual / usual.sum() * own.sum() + 1)))
    leading = leading[: len(COLOURS)].tolist()
    ranks = np.array(
        [leading.index(row.argmax()) if row[leading].sum() > 0.5 else -1 for row in families]
    )

    step = np.array([MAP + MARGIN, MAP + CAPTION])
    size = step * (max(map(len, rows)), len(rows)) + (MARGIN, HEADING)
    image = QImage(*size.tolist(), QImage.Format.Format_RGB32)
    image.fill(QColor("white"))
    painter, font = QPainter(image), QFont()
    font.setPixelSize(11)
    painter.setFont(font)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for at, (family, colour) in enumerate(zip(leading, COLOURS)):
        painter.setPen(QColor(colour))
        painter.drawText(MARGIN + 130 * at, 15, f"● {lexicon.families[family]}")
    for row, places in enumerate(rows):
        for column, (caption, rectangle) in enumerate(places):
            painter.save()
            painter.translate(*(step * (column, row) + (MARGIN, HEADING)).tolist())
            _draw(painter, points, ranks, rectangle, ZOOM * query.area**0.5, caption)
            painter.restore()
    painter.end()
    if not image.save(str(path)):
        raise OSError(f"Cannot write {path}.")


def _draw(painter, points, ranks, rectangle, span, caption):
    middle = np.array(rectangle.centroid.coords[0])

    def pixels(xy):
        return ((xy - middle) * (1, -1) / span + 0.5) * MAP

    near = points.inside((*(middle - span / 2), *(middle + span / 2)))
    shown = ranks[near.attributes.categories]
    for rank, colour in [(-1, OTHERS), *reversed(list(enumerate(COLOURS)))]:
        painter.setPen(QPen(QColor(colour), 3 + (rank >= 0), cap=Qt.PenCapStyle.RoundCap))
        for x, y in pixels(near.xy[shown == rank]).tolist():
            painter.drawPoint(QPointF(x, y))
    painter.setPen(QColor(OTHERS))
    painter.drawRect(0, 0, MAP, MAP)
    painter.setPen(QColor("black"))
    corners = pixels(np.reshape(rectangle.bounds, (2, 2))).tolist()
    painter.drawRect(QRectF(*(QPointF(*corner) for corner in corners)).normalized())
    painter.drawText(QRectF(0, MAP + 1, MAP, CAPTION - 2), Qt.TextFlag.TextWordWrap, caption)
