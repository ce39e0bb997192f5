"""The ranked list of matches, each with a thumbnail of its points."""

from __future__ import annotations

import html
from typing import Any

from qgis.PyQt.QtCore import (
    QAbstractListModel,
    QEvent,
    QModelIndex,
    QObject,
    QRect,
    QRectF,
    QSize,
    Qt,
    pyqtSignal,
)
from qgis.PyQt.QtGui import QColor, QFont, QFontMetrics, QPainter, QPalette
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from ....core.finder import Answer, Match
from .. import wording
from .pictures import Colours, Picture, span

# Dark enough for white text.
_BADGES = {"close": "#23803f", "fair": "#a96500", "weak": "#6e6e6e"}
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class MatchModel(QAbstractListModel):
    """A row for each match. Its picture and text are made when a row is first shown."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.matches: list[Match] = []

    def set_answer(self, answer: Answer | None) -> None:
        self.beginResetModel()
        self.matches = answer.matches if answer else []
        self._pictures: dict[int, Picture] = {}
        self._details: dict[int, str] = {}
        if answer:
            self.colours = Colours(answer.query)
            self.query = Picture(answer.query, self.colours)
        self.endResetModel()

    def picture(self, row: int) -> Picture:
        if row not in self._pictures:
            self._pictures[row] = Picture(self.matches[row].place, self.colours)
        return self._pictures[row]

    def details(self, row: int) -> str:
        if row not in self._details:
            match = self.matches[row]
            parts = (wording.points(len(match.place.points)), match.shared)
            self._details[row] = " · ".join(filter(None, parts))
        return self._details[row]

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self.matches)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        match = self.matches[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return self.tr("{rank}. Similarity {similarity}, {quality}").format(
                rank=match.rank, similarity=wording.score(match), quality=wording.quality(match)
            )
        if role == Qt.ItemDataRole.ToolTipRole:
            text = self.tr("<p><b>Shares:</b> {}</p><p><b>Differs:</b> {}</p>")
            return text.format(html.escape(match.shared), html.escape(match.differs))
        return None


class _Row(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        line = option.fontMetrics.height()
        return QSize(8 * line, 3 * line + 4)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        model = index.model()
        match = model.matches[index.row()]
        option.widget.style().drawPrimitive(
            QStyle.PrimitiveElement.PE_PanelItemViewItem, option, painter, option.widget
        )
        inner = option.rect.adjusted(4, 2, -6, -2)
        square = QRectF(inner.left(), inner.top(), inner.height(), inner.height())
        model.picture(index.row()).paint(painter, square, span([match.place]), option.palette)

        selected = option.state & QStyle.StateFlag.State_Selected
        roles = QPalette.ColorRole
        ink = option.palette.color(roles.HighlightedText if selected else roles.Text)
        line = option.fontMetrics.height()
        left = inner.left() + inner.height() + line // 2
        first = QRect(left, inner.center().y() - line - 1, inner.right() - left, line + 2)
        bold = QFont(option.font)
        bold.setBold(True)
        title = self.tr("{rank}.  Similarity {similarity}").format(
            rank=match.rank, similarity=wording.score(match)
        )
        details = model.details(index.row())

        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(bold)
        painter.setPen(ink)
        painter.drawText(first, _LEFT, title)
        painter.setFont(option.font)
        ink.setAlpha(190)
        painter.setPen(ink)
        details = option.fontMetrics.elidedText(details, Qt.TextElideMode.ElideRight, first.width())
        painter.drawText(first.translated(0, line + 3), _LEFT, details)
        _paint_badge(painter, first, match, option.fontMetrics)
        painter.restore()


def _paint_badge(painter: QPainter, line: QRect, match: Match, metrics: QFontMetrics) -> None:
    word = wording.quality(match)
    badge = QRectF(line)
    badge.setLeft(badge.right() - max(metrics.horizontalAdvance(word), 2 * line.height()) - 12)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(_BADGES[match.quality]))
    painter.drawRoundedRect(badge, badge.height() / 2, badge.height() / 2)
    painter.setPen(QColor("white"))
    painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, word)


class MatchList(QListView):
    """Says which row the mouse is over (-1 for none), and which the user chose."""

    hovered = pyqtSignal(int)
    chosen = pyqtSignal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("matches")
        self.setAccessibleName(self.tr("Similar places"))
        self.setModel(MatchModel(self))
        self.setItemDelegate(_Row(self))
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.clicked.connect(self._choose)
        self.activated.connect(self._choose)

    def selected_rows(self) -> list[int]:
        return sorted(index.row() for index in self.selectedIndexes())

    def keyPressEvent(self, event: Any) -> None:
        before = (self.currentIndex().row(), self.selected_rows())
        super().keyPressEvent(event)
        if (self.currentIndex().row(), self.selected_rows()) != before:
            self._choose(self.currentIndex())

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.MouseMove:
            self.hovered.emit(self.indexAt(event.pos()).row())
        elif event.type() == QEvent.Type.Leave:
            self.hovered.emit(-1)
        return bool(super().viewportEvent(event))

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid():
            self.chosen.emit(index.row())
