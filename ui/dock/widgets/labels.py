"""The window that shows how labels were matched, and takes corrections."""

from __future__ import annotations

from functools import partial

from qgis.core import QgsVectorLayer
from qgis.gui import QgsFilterLineEdit
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QHeaderView,
    QMenu,
    QPushButton,
    QTreeView,
    QVBoxLayout,
    QWidget,
)

from ....core.errors import SimilarRegionsError
from ....core.gis.jobs.labels import LabelTable, match_categories
from ....core.gis.sources.crosswalk import read_crosswalk
from ....core.gis.sources.snapshot import Snapshot, snapshot
from ....core.progress import Progress
from ...parameters.request import read_similarity
from ...parameters.similarity import MATCH_LABELS
from ..state.controller import Controller
from ..state.corrections import corrected
from ..state.tasks import Runner
from .form import Form
from .labeltable import GROUP, LABEL, GroupEditor, LabelModel
from .parts import note

_MATCH_NAMES = {"CROSSWALK", "MATCH_LABELS", "MEASURE", "MODEL"}
_MATCH_SETTINGS = {"reference", "corrections", *map(str.lower, _MATCH_NAMES)}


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
        return snapshot(self._store.layer(setting), context, expression=expression)

    def _show(self, table: LabelTable, _warnings: list[str]) -> None:
        self.model.set_table(table)
        self.summary.setText(table.summary())

    def _fail(self, text: str) -> None:
        self.model.set_table(LabelTable((), []))
        self.summary.setText(text)
