"""The window that shows how labels were matched, and takes corrections."""

from __future__ import annotations

from functools import partial
from typing import Any

from qgis.core import QgsVectorLayer
from qgis.gui import QgsFilterLineEdit
from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from qgis.PyQt.QtGui import QFont
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QCheckBox,
    QCompleter,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QMenu,
    QPushButton,
    QStyledItemDelegate,
    QTreeView,
    QVBoxLayout,
    QWidget,
)

from ....core.attributes.labels import label_key
from ....core.errors import SimilarRegionsError
from ....core.gis.jobs.labels import LabelRow, LabelTable, match_categories
from ....core.gis.sources.snapshot import Snapshot, snapshot
from ....core.gis.sources.table import read_crosswalk
from ....core.progress import Progress
from ... import wording
from ...parameters.request import read_similarity
from ...parameters.similarity import MATCH_LABELS
from ..state.controller import Controller
from ..state.parameters import corrected
from ..state.settings import Store
from ..state.tasks import Runner
from .form import Form
from .parts import note

LABEL, GROUP, CONFIDENCE, SEARCHED, REFERENCE = range(5)
_MATCH_NAMES = {"CROSSWALK", "MATCH_LABELS", "MEASURE", "MODEL"}
_MATCH_SETTINGS = {"reference", "corrections", *map(str.lower, _MATCH_NAMES)}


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


class LabelsDialog(QDialog):
    """Stays open beside the map, and follows the settings. Call `runner.close` before deleting."""

    def __init__(self, controller: Controller, form: Form, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(self.tr("How labels are matched"))
        self._controller, self._store = controller, controller.store
        self.runner = Runner(self)
        self.model = LabelModel(self._store, self)
        self.summary = note()
        layout = QVBoxLayout(self)
        layout.addWidget(
            note(
                self.tr(
                    "Labels with the same text under “Counts as” are one category. To correct a "
                    "label, double-click that text and type another. Clear it to take the "
                    "correction back. The project saves your corrections."
                )
            )
        )
        layout.addWidget(form.widget(MATCH_LABELS))
        layout.addLayout(self._filters())
        layout.addWidget(self._table(), 1)
        layout.addWidget(self.summary)
        layout.addWidget(self._buttons())
        letter = self.fontMetrics().averageCharWidth()
        self.resize(105 * letter, 75 * letter)
        self._store.changed.connect(self._follow)
        controller.source_changed.connect(self._refresh)
        controller.found_changed.connect(self._refresh)

    def present(self) -> None:
        self.show()
        self.raise_()
        self._refresh()

    def _filters(self) -> QHBoxLayout:
        line = QgsFilterLineEdit()
        line.setObjectName("label_filter")
        line.setShowSearchIcon(True)
        line.setPlaceholderText(self.tr("Find a label"))
        box = QCheckBox(self.tr("Only labels with no match"), objectName="only_unmatched")
        for signal in (line.textChanged, box.toggled):
            signal.connect(lambda _: self.model.set_filter(line.text(), box.isChecked()))
        row = QHBoxLayout()
        row.addWidget(line, 1)
        row.addWidget(box)
        return row

    def _table(self) -> QTreeView:
        table = QTreeView(objectName="labels", rootIsDecorated=False, uniformRowHeights=True)
        table.setModel(self.model)
        table.setAlternatingRowColors(True)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectItems)
        table.setItemDelegateForColumn(GROUP, GroupEditor(table))
        header = table.header()
        header.setStretchLastSection(False)
        header.setDefaultSectionSize(self.fontMetrics().horizontalAdvance("0") * 13)
        for column in (LABEL, GROUP):
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)
        return table

    def _buttons(self) -> QDialogButtonBox:
        box = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        box.rejected.connect(self.reject)
        take = QPushButton(self.tr("Use a table"), objectName="use_crosswalk")
        take.setToolTip(self.tr("Take corrections from a table with the fields label and group"))
        take.setMenu(QMenu(take))
        take.menu().aboutToShow.connect(partial(self._list_tables, take.menu()))
        add = QPushButton(self.tr("Add as a table"), objectName="add_crosswalk")
        add.setToolTip(self.tr("Add these rows to the project, to save them or use them elsewhere"))
        add.clicked.connect(self._add_table)
        reset = QPushButton(self.tr("Remove corrections"), objectName="reset_crosswalk")
        reset.clicked.connect(lambda: self._store.edit(corrections=()))
        for button in (take, add, reset):
            box.addButton(button, QDialogButtonBox.ButtonRole.ResetRole)
        # Enter ends the editing of a cell, and must not also press a button.
        for button in box.buttons():
            button.setAutoDefault(False)
        return box

    def _list_tables(self, menu: QMenu) -> None:
        menu.clear()
        for layer in self._store.project.mapLayers().values():
            if isinstance(layer, QgsVectorLayer) and not layer.isSpatial():
                action = menu.addAction(layer.name().replace("&", "&&"))
                action.triggered.connect(partial(self._take_table, layer.id()))
        if menu.isEmpty():
            menu.addAction(self.tr("First add the table to the project")).setEnabled(False)

    def _take_table(self, layer_id: str, _checked: bool = False) -> None:
        try:
            changes = read_crosswalk(snapshot(self._store.project.mapLayer(layer_id)))
        except SimilarRegionsError as error:
            self.summary.setText(str(error))
        else:
            self._store.edit(corrections=corrected(self._store.settings.corrections, changes))

    def _add_table(self) -> None:
        if self.model.table.rows:
            layer = self.model.table.output().to_layer(self.tr("Matched labels"))
            self._store.project.addMapLayer(layer)

    def _follow(self, names: frozenset[str]) -> None:
        if names & _MATCH_SETTINGS:
            self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        source, settings = self._controller.source, self._store.settings
        if source is None or source.atlas:
            self.runner.cancel()
            self._fail(self.tr("The labels are shown when a layer has been read."))
            return
        try:
            layer = self._snapshot("layer", "FILTER")
            reference = (
                self._snapshot("reference", "REFERENCE_FILTER") if settings.has_reference else None
            )
        except SimilarRegionsError as error:
            self._fail(str(error))
            return
        fields = source.fields

        def work(progress: Progress) -> LabelTable:
            # A model, which is read here, brings its own measure.
            given = {**settings.arguments(), "CROSSWALK": dict(settings.corrections)}
            similarity = read_similarity({name: given[name] for name in _MATCH_NAMES & set(given)})
            return match_categories(layer, reference, fields, similarity, progress)

        self.runner.start(self.tr("Matching labels"), work, self._show, self._fail)

    def _snapshot(self, setting: str, filter_name: str) -> Snapshot:
        expression = self._controller.view.time_filters().get(filter_name, "")
        context = self._store.project.transformContext()
        layer, as_stored = self._store.layer(setting), self._store.settings.as_stored
        return snapshot(layer, context, expression=expression, as_stored=as_stored)

    def _show(self, table: LabelTable, _warnings: list[str]) -> None:
        self.model.set_table(table)
        self.summary.setText(table.summary())

    def _fail(self, text: str) -> None:
        self.model.set_table(LabelTable((), []))
        self.summary.setText(text)
