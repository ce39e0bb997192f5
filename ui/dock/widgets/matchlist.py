"""The ranked list of matches, each with a thumbnail, and the user's names, notes and strikes."""

from __future__ import annotations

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
from qgis.PyQt.QtGui import QColor, QFont, QKeySequence, QPainter, QPalette
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QAction,
    QLineEdit,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from ....core.explain.places import span
from ....core.finder import Match, Place
from ....core.gis.outputs.results import MappedAnswer
from ... import wording
from ..state.controller import Controller
from .parts import button, write
from .pictures import MAX_DOTS, Colours, Picture

# Dark enough for white text.
_BADGES = {"close": "#23803f", "fair": "#a96500", "weak": "#6e6e6e"}
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class MatchModel(QAbstractListModel):
    """A row for each match. Its picture and text are made when a row is first shown."""

    renamed = pyqtSignal(int, str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.matches: list[Match] = []
        self.max_dots = MAX_DOTS

    def set_result(self, result: MappedAnswer | None) -> None:
        self.beginResetModel()
        self.matches = result.answer.matches if result else []
        self._pictures: dict[Place, Picture] = {}
        if result:
            self.result, self.colours = (
                result,
                Colours(Place.mean(result.answer.examples), self.max_dots),
            )
        self.endResetModel()

    def set_marks(self, result: MappedAnswer) -> None:
        """Show other names, notes or strikes for the present matches."""
        self.result = result
        self.dataChanged.emit(self.index(0), self.index(self.rowCount() - 1))

    def picture(self, place: Place) -> Picture:
        if place not in self._pictures:
            self._pictures[place] = Picture(place, self.colours)
        return self._pictures[place]

    def heading(self, row: int) -> str:
        name, rank = self.result.names[row], self.matches[row].rank
        return f"{rank}. {name}" if name else self.result.title(row)

    def details(self, row: int) -> str:
        """The user's note, or else what the place stands out for."""
        match, result = self.matches[row], self.result
        like = wording.like(result, match)
        about = match.caption.distinct or wording.points(len(match.place.points))
        return " · ".join(filter(None, (like, result.notes[row] or about)))

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self.matches)

    def flags(self, index: QModelIndex) -> Any:
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row, match = index.row(), self.matches[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            text = self.tr("{name}, score {score}, {quality}")
            quality = self.tr("struck out") if row in self.result.struck else wording.quality(match)
            return text.format(name=self.heading(row), score=wording.score(match), quality=quality)
        if role == Qt.ItemDataRole.EditRole:
            return self.result.names[row]
        if role == Qt.ItemDataRole.ToolTipRole:
            texts = (self.data(index), self.result.notes[row], *match.explanation.sentences)
            return wording.tooltip(filter(None, texts))
        return None

    def setData(self, index: QModelIndex, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if value.strip() != self.result.names[index.row()]:
            self.renamed.emit(index.row(), value.strip())
        return True


class _Row(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        line = option.fontMetrics.height()
        return QSize(8 * line, 3 * line + 4)

    def updateEditorGeometry(
        self, editor: QLineEdit, option: QStyleOptionViewItem, index: QModelIndex
    ) -> None:
        box = option.rect.adjusted(option.rect.height() + 4, 2, -4, 0)
        box.setHeight(option.rect.height() // 2)
        editor.setGeometry(box)

    def createEditor(self, parent: QWidget, _option: Any, _index: QModelIndex) -> QWidget:
        return QLineEdit(parent, objectName="new_name")

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        model, row = index.model(), index.row()
        match, struck = model.matches[row], row in model.result.struck
        option.widget.style().drawPrimitive(
            QStyle.PrimitiveElement.PE_PanelItemViewItem, option, painter, option.widget
        )
        painter.save()
        painter.setOpacity(0.45 if struck else 1)
        inner = option.rect.adjusted(4, 2, -6, -2)
        square = QRectF(inner.left(), inner.top(), inner.height(), inner.height())
        model.picture(match.place).paint(painter, square, span([match.place]), option.palette)

        selected = option.state & QStyle.StateFlag.State_Selected
        roles = QPalette.ColorRole
        ink = option.palette.color(roles.HighlightedText if selected else roles.Text)
        line = option.fontMetrics.height()
        left = inner.left() + inner.height() + line // 2
        first = QRect(left, inner.center().y() - line - 1, inner.right() - left, line + 2)
        bold = QFont(option.font)
        bold.setBold(True)
        bold.setStrikeOut(struck)

        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(option.font)
        taken = _paint_badge(painter, first, match)
        painter.setFont(bold)
        painter.setPen(ink)
        write(painter, first.adjusted(0, 0, -taken - 4, 0), _LEFT, model.heading(row))
        painter.setFont(option.font)
        ink.setAlpha(190)
        painter.setPen(ink)
        write(painter, first.translated(0, line + 3), _LEFT, model.details(row))
        painter.restore()


def _paint_badge(painter: QPainter, line: QRect, match: Match) -> int:
    """The score and its word, at the right of a line. Returns their width."""
    text = f"{wording.score(match)} {wording.quality(match)}"
    width = painter.fontMetrics().horizontalAdvance(text) + 12
    badge = QRectF(line)
    badge.setLeft(badge.right() - width)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(_BADGES[match.quality]))
    painter.drawRoundedRect(badge, badge.height() / 2, badge.height() / 2)
    painter.setPen(QColor("white"))
    painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, text)
    return int(width)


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
        triggers = QAbstractItemView.EditTrigger
        self.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.clicked.connect(self._choose)
        self.activated.connect(self._choose)

    def selected_rows(self) -> list[int]:
        return sorted(index.row() for index in self.selectedIndexes())

    def chosen_row(self) -> int:
        """The one row to explain, or -1."""
        rows, current = self.selected_rows(), self.currentIndex().row()
        return current if current in rows else rows[0] if rows else -1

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


class Marking(QObject):
    """The `list` of matches, with `buttons` and a `note` that mark them. A tab lays these out."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller, self.list = controller, MatchList()
        self.note = QLineEdit(objectName="note", placeholderText=self.tr("Your note on this place"))
        self.note.setAccessibleName(self.tr("Note"))
        rename, strike = self.tr("Rename"), self.tr("Strike out")
        tip = self.tr("Give this place a name of your own. An empty name brings the old one back.")
        self._rename = button("rename", "/mActionToggleEditing", rename, tip, self._edit, False)
        tip = self.tr(
            "Strike the chosen places out of the map and the exports, or bring them back."
        )
        self._strike = button("strike", "/mActionDeleteSelected", strike, tip, self._toggle, False)
        self._strike.setCheckable(True)
        self.buttons = self._rename, self._strike
        for each, slot in zip(self.buttons, (self._edit, self._toggle)):
            action = QAction(each.icon(), each.text(), self.list)
            action.triggered.connect(slot)
            self.list.addAction(action)
        action.setShortcut(QKeySequence.StandardKey.Delete)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)

        self.list.model().renamed.connect(self._name)
        self.list.selectionModel().selectionChanged.connect(self._follow)
        self.list.selectionModel().currentChanged.connect(self._follow)
        self.note.textEdited.connect(self._save_note)
        controller.marks_changed.connect(self._show_marks)

    def _edit(self) -> None:
        if self.list.chosen_row() >= 0:
            self.list.edit(self.list.model().index(self.list.chosen_row()))

    def _name(self, row: int, name: str) -> None:
        self._controller.mark([row], name=name)

    def _toggle(self) -> None:
        self._controller.mark(self.list.selected_rows(), struck=not self._all_struck())

    def _all_struck(self) -> bool:
        rows = set(self.list.selected_rows())
        return bool(rows) and rows <= self.list.model().result.struck

    def _save_note(self, text: str) -> None:
        """At each key, so that neither a new search nor saving the project loses any of it."""
        if self.list.chosen_row() >= 0:
            self._controller.mark([self.list.chosen_row()], note=text.strip())

    def _show_marks(self) -> None:
        if self._controller.found:
            self.list.model().set_marks(self._controller.found.result)
            self._strike.setChecked(self._all_struck())

    def _follow(self) -> None:
        row = self.list.chosen_row()
        self.note.setText(self.list.model().result.notes[row] if row >= 0 else "")
        self._strike.setChecked(self._all_struck())
