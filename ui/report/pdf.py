"""A document as a PDF, with real text and with charts as vectors. Safe on a worker."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qgis.PyQt.QtCore import QBuffer, QIODevice, QMarginsF, QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QFontMetricsF, QImage, QPageSize, QPainter, QPdfWriter
from qgis.PyQt.QtSvg import QSvgRenderer

from ...core.progress import Progress
from ...core.report.document import Document
from ...core.report.drawing import RULE
from ...core.report.maps import Map
from ...core.storage import atomic_path
from .pages import (
    CELL_MARGIN,
    FINE,
    HEADER_FILL,
    NUMBER_MARGIN,
    PAGE_WIDTH,
    Cells,
    Fill,
    Item,
    Picture,
    Words,
    svg_picture,
    typeset,
)

MapPainter = Callable[[Map, float], QImage]


def write_pdf(path: str | Path, document: Document, maps: MapPainter, progress: Progress) -> None:
    """Qt writes into memory, since it does not tell of a full disk."""
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF())
    writer.setTitle(document.title)
    writer.setCreator("Similar Regions")
    pages, painter = typeset(document), QPainter(writer)
    try:
        painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
        painter.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        painter.scale(writer.width() / PAGE_WIDTH, writer.width() / PAGE_WIDTH)
        for number, page in enumerate(pages):
            progress.check()
            if number:
                writer.newPage()
            for item in page:
                _paint(painter, item, maps)
    finally:
        painter.end()
    with atomic_path(path, "PDF") as draft:
        draft.write_bytes(bytes(buffer.data()))


def _paint(painter: QPainter, item: Item, maps: MapPainter) -> None:
    content, rectangle = item.content, item.rectangle
    if isinstance(content, Words):
        _paint_words(painter, content, rectangle)
    elif isinstance(content, Fill):
        painter.fillRect(rectangle, QColor(content.colour))
    elif isinstance(content, Cells):
        _paint_cells(painter, content, rectangle)
    elif isinstance(content, Picture):
        _paint_picture(painter, content, rectangle)
    else:
        painter.drawImage(rectangle, maps(content, item.width))
        _paint_picture(painter, svg_picture(content.lettering(item.width)), rectangle)


def _paint_picture(painter: QPainter, picture: Picture, rectangle: QRectF) -> None:
    if picture.data.startswith(b"<svg"):
        QSvgRenderer(picture.data).render(painter, rectangle)
    else:
        painter.drawImage(rectangle, QImage.fromData(picture.data))


def _paint_words(painter: QPainter, words: Words, rectangle: QRectF) -> None:
    style, metrics = words.style, QFontMetricsF(words.style.font())
    painter.save()
    painter.translate(rectangle.topLeft())
    painter.scale(1 / FINE, 1 / FINE)
    painter.setFont(style.font())
    painter.setPen(QColor(style.colour))
    for number, line in enumerate(map(str.rstrip, words.lines)):
        left = FINE * rectangle.width() - metrics.horizontalAdvance(line) if words.right else 0
        painter.drawText(QPointF(left, FINE * (style.line * number + 1.07 * style.size)), line)
    painter.restore()


def _paint_cells(painter: QPainter, row: Cells, rectangle: QRectF) -> None:
    left, top, height = rectangle.left(), rectangle.top(), rectangle.height()
    if row.header:
        painter.fillRect(rectangle, QColor(HEADER_FILL))
    painter.fillRect(QRectF(left, top + height - 0.8, rectangle.width(), 0.8), QColor(RULE))
    for column, (cell, width) in enumerate(zip(row.cells, row.widths)):
        inner = QRectF(left, top, width, height) - QMarginsF(*[CELL_MARGIN] * 4)
        inner.translate(-NUMBER_MARGIN * cell.right, 0)
        if row.badge and not column:
            disc = QRectF(left + 2, inner.top() + cell.style.line / 2 - 11, width - 4, 22)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(row.badge))
            painter.drawRoundedRect(disc, 11, 11)
            text = QFontMetricsF(cell.style.font()).horizontalAdvance(cell.lines[0]) / FINE
            inner.moveLeft(disc.center().x() - text / 2)
        _paint_words(painter, cell, inner)
        left += width
