"""The table of labels and their groups, in which the user types corrections."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from qgis.PyQt.QtGui import QFont
from qgis.PyQt.QtWidgets import QCompleter, QLineEdit, QStyledItemDelegate, QWidget

from ....core.attributes.labels import label_key
from ....core.gis.jobs.labels import LabelRow, LabelTable
from ... import wording
from ..state.corrections import corrected
from ..state.settings import Store

LABEL, GROUP, CONFIDENCE, SEARCHED, REFERENCE = range(5)


class LabelModel(QAbstractTableModel):
    """The rows that pass a filter. A row keeps its place when its group is corrected."""

    def __init__(self, store: Store, parent: QObject) -> None:
        super().__init__(parent)
        self._store = store
        self.table = LabelTable((), [])
        self._shown: list[LabelRow] = []
        self._corrected: set[str] = set()
        self._text, self._only_unmatched = "", False

    def set_table(self, table: LabelTable) -> None:
        rows = {row.label: row for row in table.rows}
        same = table.layers == self.table.layers and rows.keys() == {
            row.label for row in self.table.rows
        }
        self._corrected = {label_key(label) for label, _ in self._store.settings.corrections}
        if same and self._shown:
            self.table, self._shown = table, [rows[row.label] for row in self._shown]
            last = self.index(self.rowCount() - 1, self.columnCount() - 1)
            self.dataChanged.emit(self.index(0, 0), last)
        else:
            self._show(table)

    def set_filter(self, text: str, only_unmatched: bool) -> None:
        self._text, self._only_unmatched = text.casefold().strip(), only_unmatched
        self._show(self.table)

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self._shown)

    def columnCount(self, _parent: QModelIndex | None = None) -> int:
        return REFERENCE + (len(self.table.layers) > 1)

    def headerData(self, section: int, _orientation: Any, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            points = self.tr("Searched") if len(self.table.layers) > 1 else self.tr("Points")
            names = self.tr("Label"), self.tr("Counts as"), self.tr("Confidence")
            return (*names, points, self.tr("Query's layer"))[section]
        if role == Qt.ItemDataRole.ToolTipRole and 0 <= section - SEARCHED < len(self.table.layers):
            text = self.tr("The points of “{}” with this label")
            return wording.tooltip([text.format(self.table.layers[section - SEARCHED])])
        return None

    def flags(self, index: QModelIndex) -> Any:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() == GROUP else flags

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row, column = self._shown[index.row()], index.column()
        if role == Qt.ItemDataRole.DisplayRole:
            alone = len(self.table.layers) > 1 and not row.matched
            group = self.tr("{} (no match)").format(row.group) if alone else row.group
            points = (wording.amount(n) if n else "" for n in (row.in_input, row.in_ref))
            return (row.label, group, f"{row.confidence:.0%}", *points)[column]
        if role == Qt.ItemDataRole.EditRole:
            return row.group
        if role == Qt.ItemDataRole.FontRole and label_key(row.label) in self._corrected:
            font = QFont()
            font.setBold(True)
            return font
        if role == Qt.ItemDataRole.TextAlignmentRole and column > GROUP:
            return Qt.AlignmentFlag.AlignCenter
        return None

    def setData(self, index: QModelIndex, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        row = self._shown[index.row()]
        if value != row.group:
            rows = corrected(self._store.settings.corrections, {row.label: value})
            self._store.edit(corrections=rows)
        return True

    def _show(self, table: LabelTable) -> None:
        self.beginResetModel()
        self.table = table
        self._shown = [
            row
            for row in table.rows
            if self._text in f"{row.label}\n{row.group}".casefold()
            and not (self._only_unmatched and row.matched)
        ]
        self.endResetModel()


class GroupEditor(QStyledItemDelegate):
    """A line of text that offers the groups in use."""

    def createEditor(self, parent: QWidget, _option: Any, index: QModelIndex) -> QWidget:
        line = QLineEdit(parent)
        groups = dict.fromkeys(row.group for row in index.model().table.rows)
        completer = QCompleter(list(groups), line)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        line.setCompleter(completer)
        return line
