"""The Refine tab: what "similar" means."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from qgis.gui import QgsFilterLineEdit
from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QDoubleSpinBox,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QPushButton,
    QSlider,
    QStyledItemDelegate,
    QToolButton,
    QTreeView,
    QVBoxLayout,
    QWidget,
)

from ....core.attributes.labels import label_key
from ....core.regions.points import Points
from ... import wording
from ...parameters.kinds import tr
from ...parameters.search import LEAST_SIMILAR
from ...parameters.similarity import LAYOUT, MEASURE, MEASURE_USES
from ..state.settings import Store
from .form import Form
from .layerchoices import FurtherLayers
from .parts import note

_NAME, _QUERY, _AMOUNT, _WEIGHT = range(4)
_STEPS = 20


class CategoryModel(QAbstractTableModel):
    """The layer's categories that match a filter, the query's commonest first, with weights."""

    def __init__(self, store: Store, parent: QObject) -> None:
        super().__init__(parent)
        self._store = store
        self._all: list[tuple[str, float]] = []
        self._shown = self._all
        self._filter = ""
        self._query: Mapping[str, float] = {}
        self._weights: dict[str, float] = {}
        store.changed.connect(self._follow)

    def set_points(self, points: Points | None) -> None:
        self._all = []
        if points is not None:
            sums = points.sums()
            order = np.argsort(-sums, kind="stable")
            self._all = [(points.attributes.labels[i], float(sums[i])) for i in order]
        self.set_filter(self._filter)

    def set_query(self, counts: Mapping[str, float]) -> None:
        """A change of weights leaves the counts as they are, and so a weight's editor open."""
        if counts != self._query:
            self._query = counts
            self.set_filter(self._filter)

    def set_filter(self, text: str) -> None:
        self._filter = label_key(text)
        self.beginResetModel()
        self._shown = [row for row in self._all if not text or self._matches(row[0])]
        self._shown.sort(key=lambda row: -self._query.get(label_key(row[0]), 0))
        self.endResetModel()

    def weigh_shown(self, weight: float) -> None:
        self._weigh([label for label, _ in self._shown], weight)

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self._shown)

    def columnCount(self, _parent: QModelIndex | None = None) -> int:
        return 4

    def headerData(self, section: int, _orientation: Any, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return (self.tr("Category"), self.tr("Query"), self.tr("Layer"), self.tr("Weight"))[
                section
            ]
        return None

    def flags(self, index: QModelIndex) -> Any:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        if index.column() == _NAME:
            return flags | Qt.ItemFlag.ItemIsUserCheckable
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() == _WEIGHT else flags

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        (label, total), column = self._shown[index.row()], index.column()
        weight = self._weights.get(label_key(label), 1.0)
        if role == Qt.ItemDataRole.DisplayRole:
            shown = f"× {weight:g}" if weight else self.tr("ignored")
            asked = wording.amount(self._query.get(label_key(label), 0)) if self._query else ""
            return (wording.category(label), asked, wording.amount(total), shown)[column]
        if role == Qt.ItemDataRole.EditRole:
            return weight
        if role == Qt.ItemDataRole.CheckStateRole and column == _NAME:
            return Qt.CheckState.Checked if weight else Qt.CheckState.Unchecked
        if role == Qt.ItemDataRole.TextAlignmentRole and column != _NAME:
            return Qt.AlignmentFlag.AlignCenter
        return None

    def setData(self, index: QModelIndex, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if role == Qt.ItemDataRole.CheckStateRole:
            value = Qt.CheckState(value) == Qt.CheckState.Checked
        self._weigh([self._shown[index.row()][0]], float(value))
        return True

    def _matches(self, label: str) -> bool:
        """A label is found as it is stored, such as fast_food, and as it is shown."""
        return any(self._filter in label_key(each) for each in (label, wording.category(label)))

    def _weigh(self, labels: list[str], weight: float) -> None:
        keys = set(map(label_key, labels))
        others = [
            row for row in self._store.settings.category_weights if label_key(row[0]) not in keys
        ]
        changed = [(label, weight) for label in labels if weight != 1]
        self._store.edit(category_weights=tuple(sorted(others + changed)))

    def _follow(self, names: frozenset[str]) -> None:
        if "category_weights" in names:
            weights = self._store.settings.category_weights
            self._weights = {label_key(label): weight for label, weight in weights}
            self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, _WEIGHT))


class _WeightEditor(QStyledItemDelegate):
    def createEditor(self, parent: QWidget, _option: Any, _index: QModelIndex) -> QWidget:
        spin = QDoubleSpinBox(parent)
        spin.setRange(0, 100)
        spin.setDecimals(1)
        spin.setSingleStep(0.5)
        spin.setKeyboardTracking(False)
        spin.valueChanged.connect(self._commit)
        return spin

    def _commit(self) -> None:
        self.commitData.emit(self.sender())


class RefineTab(QWidget):
    """The measure, further layers, the weights of layout and categories, and the least similar."""

    def __init__(self, store: Store, form: Form) -> None:
        super().__init__()
        self.categories = CategoryModel(store, self)
        self.further = FurtherLayers(store, form)
        self.show_labels = QPushButton(self.tr("How labels are matched…"), objectName="show_labels")
        self.show_labels.setToolTip(self.tr("See which labels count as one, and correct them"))
        self._store, self._ignoring = store, note()
        self._ignoring.setObjectName("ignoring")
        self._ignoring.setText(
            self.tr(
                "Ignored points are not compared, so a result may still have many. To avoid them, "
                "add a wish such as “no hotels” on the Results tab."
            )
        )
        layout = QVBoxLayout(self)
        layout.setSpacing(4)
        layout.setContentsMargins(6, 6, 6, 4)
        self._measures(form, layout)
        layout.addLayout(self._slider(form))
        layout.addWidget(self.further)
        layout.addLayout(self._filter())
        layout.addWidget(self._table())
        layout.addWidget(self._ignoring)
        layout.addWidget(self.show_labels)
        layout.addWidget(form.widget(LEAST_SIMILAR))
        store.changed.connect(self._follow)
        self._follow()

    def _measures(self, form: Form, layout: QVBoxLayout) -> None:
        choice, use = form.widget(MEASURE), note()

        def explain() -> None:
            use.setText(tr(MEASURE_USES[choice.currentIndex()]))

        choice.currentIndexChanged.connect(explain)
        explain()
        layout.addWidget(choice)
        layout.addWidget(use)

    def _slider(self, form: Form) -> QHBoxLayout:
        slider = QSlider(Qt.Orientation.Horizontal)
        slider.setRange(0, _STEPS)
        slider.setPageStep(_STEPS // 4)
        slider.setTickInterval(_STEPS // 4)
        slider.setTickPosition(QSlider.TickPosition.TicksBelow)
        slider.setTracking(False)
        form.bind(
            slider,
            "layout",
            tr(LAYOUT.help),
            slider.valueChanged,
            lambda: slider.value() / _STEPS,
            lambda share: slider.setValue(round(share * _STEPS)),
        )
        value = QLabel(objectName="layout_value")
        value.setMinimumWidth(self.fontMetrics().horizontalAdvance("100 %"))

        def show(step: int) -> None:
            value.setText(self.tr("{}%").format(round(100 * step / _STEPS)))

        slider.sliderMoved.connect(show)
        slider.valueChanged.connect(show)
        show(slider.value())
        row = QHBoxLayout()
        for widget in (QLabel(self.tr("Mix")), slider, QLabel(self.tr("Layout")), value):
            row.addWidget(widget)
        return row

    def _filter(self) -> QHBoxLayout:
        line = QgsFilterLineEdit()
        line.setObjectName("category_filter")
        line.setShowSearchIcon(True)
        line.setPlaceholderText(self.tr("Find a category"))
        line.textChanged.connect(self.categories.set_filter)
        row = QHBoxLayout()
        row.addWidget(line)
        for name, text, tip, weight in (
            ("use_all", self.tr("All"), self.tr("Give the listed categories a weight of 1"), 1.0),
            ("use_none", self.tr("None"), self.tr("Ignore the listed categories"), 0.0),
        ):
            button = QToolButton(objectName=name, text=text, toolTip=tip)
            button.clicked.connect(lambda _=False, w=weight: self.categories.weigh_shown(w))
            row.addWidget(button)
        return row

    def _follow(self, _names: frozenset[str] = frozenset()) -> None:
        """Users expect the results to lack what they untick, so say what it does."""
        weights = self._store.settings.category_weights
        self._ignoring.setHidden(all(weight for _, weight in weights))

    def _table(self) -> QTreeView:
        table = QTreeView()
        table.setObjectName("categories")
        table.setToolTip(self.tr("Untick a category to ignore it. Click a weight to change it."))
        table.setModel(self.categories)
        table.setRootIsDecorated(False)
        table.setUniformRowHeights(True)
        table.setEditTriggers(QAbstractItemView.EditTrigger.AllEditTriggers)
        table.setItemDelegateForColumn(_WEIGHT, _WeightEditor(table))
        header = table.header()
        header.setStretchLastSection(False)
        header.setDefaultSectionSize(self.fontMetrics().horizontalAdvance("0") * 7)
        header.setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        return table
