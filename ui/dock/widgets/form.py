"""QGIS's widgets, each tied to one of the settings, and the Options tab that is made of them."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from qgis.core import QgsField, QgsMapLayerProxyModel, QgsVectorLayer
from qgis.gui import (
    QgsCheckableComboBox,
    QgsCollapsibleGroupBoxBasic,
    QgsDoubleSpinBox,
    QgsFileWidget,
    QgsMapLayerComboBox,
    QgsSpinBox,
)
from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ....core.gis.sources.snapshot import has_positions
from ...parameters.kinds import (
    ANY_GEOMETRY,
    POLYGONS,
    TABLE,
    ChoiceParameter,
    Control,
    FieldParameter,
    FieldsParameter,
    FileParameter,
    FlagParameter,
    LayerParameter,
    NumberParameter,
    Parameter,
    TextParameter,
    tr,
)
from ..state.parameters import tooltip
from ..state.settings import ROWS, Store, setting_of
from .parts import rows, tick

_LAYER_FILTERS = {
    ANY_GEOMETRY: QgsMapLayerProxyModel.Filter.HasGeometry,
    POLYGONS: QgsMapLayerProxyModel.Filter.PolygonLayer,
    TABLE: QgsMapLayerProxyModel.Filter.VectorLayer,
}
# A check box does not wrap its text, and would be cut off in a narrow dock.
_LINE = 38
# A spin box must end somewhere.
_UNLIMITED = 1_000_000


class Form(QObject):
    """Makes widgets that edit the store and follow it. Each is named after its setting."""

    def __init__(self, store: Store, parent: QObject) -> None:
        super().__init__(parent)
        self._store = store
        self.widgets: dict[str, QWidget] = {}
        self._shows: dict[str, Callable[[Any], object]] = {}
        self._field_lists: list[Callable[[], None]] = []
        self._table_lists: list[QgsMapLayerComboBox] = []
        self._showing = False
        store.project.layersAdded.connect(self._hide_plain_tables)
        store.changed.connect(self._follow)

    def bind(
        self,
        widget: Any,
        name: str,
        tip: str,
        signal: Any,
        read: Callable[[], Any],
        show: Callable[[Any], object],
    ) -> Any:
        """Save `read()` when `signal` fires, and call `show` when the setting changes."""

        def edited(*_: object) -> None:
            if not self._showing:
                self._store.edit(**{name: read()})

        widget.setObjectName(name)
        widget.setToolTip(f"<p>{tip}</p>")
        self.widgets[name], self._shows[name] = widget, show
        self._follow(frozenset({name}))
        signal.connect(edited)
        return widget

    def add(self, layout: QFormLayout, row: Parameter) -> Any:
        """A parameter's widget, with its label, as the next line of a form."""
        widget = self.widget(row)
        if isinstance(row, FlagParameter):
            layout.addRow(widget)
        else:
            layout.addRow(tr(_control(row).label), widget)
        return widget

    def widget(self, row: Parameter) -> Any:
        """The widget for a row of the parameter table, with the row's range and help."""
        name, tip = setting_of(row), tooltip(row)
        empty = tr(row.unset).capitalize() or self.tr("None")
        if isinstance(row, FlagParameter):
            box = QCheckBox(textwrap.fill(tr(_control(row).label), _LINE))
            return self.bind(box, name, tip, box.toggled, box.isChecked, box.setChecked)
        if isinstance(row, NumberParameter):
            spin = self._spin_box(row)
            if row.default is None:
                return self._optional(spin, name, tip)
            return self.bind(spin, name, tip, spin.valueChanged, spin.value, spin.setValue)
        if isinstance(row, ChoiceParameter):
            return self.choice(name, dict(enumerate(map(tr, row.options))), tip)
        if isinstance(row, FieldParameter):
            accepts = _holds_words if row.words else lambda _: True
            owner = "layer" if row.parent == "INPUT" else row.parent.lower()
            make = self.fields if isinstance(row, FieldsParameter) else self.field
            return make(name, accepts, empty, tip, owner)
        if isinstance(row, LayerParameter):
            return self.layer(name, _LAYER_FILTERS[row.geometry], empty, tip)
        if isinstance(row, FileParameter):
            file = self.narrow(QgsFileWidget())
            file.setFilter(tr(row.patterns))
            file.lineEdit().setPlaceholderText(empty)
            return self.bind(file, name, tip, file.fileChanged, file.filePath, file.setFilePath)
        if isinstance(row, TextParameter):
            line = self.narrow(QLineEdit())
            line.setPlaceholderText(empty)
            return self.bind(line, name, tip, line.editingFinished, line.text, line.setText)
        raise TypeError(f"{row.name} needs a widget of its own")

    def choice(self, name: str, texts: Mapping[Any, str], tip: str) -> QComboBox:
        combo = self.narrow(QComboBox())
        for value, text in texts.items():
            combo.addItem(text, value)

        def show(value: Any) -> None:
            combo.setCurrentIndex(combo.findData(value))

        return self.bind(combo, name, tip, combo.currentIndexChanged, combo.currentData, show)

    def layers(self, filters: Any, empty: str) -> QgsMapLayerComboBox:
        """A list of layers that is not yet tied to a setting."""
        combo = self.narrow(QgsMapLayerComboBox())
        combo.setFilters(filters)
        combo.setAllowEmptyLayer(True, empty)
        if filters == _LAYER_FILTERS[ANY_GEOMETRY]:  # A table with coordinates serves as points.
            combo.setFilters(QgsMapLayerProxyModel.Filter.VectorLayer)
            self._table_lists.append(combo)
            self._hide_plain_tables()
        return combo

    def layer(self, name: str, filters: Any, empty: str, tip: str) -> QgsMapLayerComboBox:
        combo = self.layers(filters, empty)

        def read() -> str:
            return combo.currentLayer().id() if combo.currentLayer() else ""

        def show(layer_id: str) -> None:
            combo.setLayer(self._store.project.mapLayer(layer_id))

        return self.bind(combo, name, tip, combo.layerChanged, read, show)

    def fields(
        self, name: str, accepts: Callable[[QgsField], bool], empty: str, tip: str, owner: str
    ) -> QgsCheckableComboBox:
        """Any number of the fields of the layer that the setting `owner` names."""
        combo = self.narrow(QgsCheckableComboBox())
        combo.setDefaultText(empty)

        def show(chosen: tuple[str, ...]) -> None:
            tick(combo, self._field_names(accepts, chosen, owner), chosen, empty)

        def read() -> tuple[str, ...]:
            return tuple(combo.checkedItems())

        self._field_lists.append(lambda: self._follow(frozenset({name})))
        return self.bind(combo, name, tip, combo.checkedItemsChanged, read, show)

    def field(
        self,
        name: str,
        accepts: Callable[[QgsField], bool],
        empty: str,
        tip: str,
        owner: str = "layer",
    ) -> QComboBox:
        """One of the fields of the layer that the setting `owner` names, or none."""
        combo = self.narrow(QComboBox())

        def show(chosen: str) -> None:
            combo.clear()
            combo.addItem(empty, "")
            for field in self._field_names(accepts, (chosen,) if chosen else (), owner):
                combo.addItem(field, field)
            combo.setCurrentIndex(combo.findData(chosen))

        self._field_lists.append(lambda: self._follow(frozenset({name})))
        return self.bind(combo, name, tip, combo.currentIndexChanged, combo.currentData, show)

    def list_fields(self) -> None:
        """List the layer's fields again."""
        for refresh in self._field_lists:
            refresh()

    def eventFilter(self, widget: QObject, event: QEvent) -> bool:
        # Scrolling down a page must not change the settings that pass under the mouse.
        if event.type() == QEvent.Type.Wheel and not widget.hasFocus():
            event.ignore()
            return True
        return False

    def _hide_plain_tables(self) -> None:
        plain = [
            layer
            for layer in self._store.project.mapLayers().values()
            if isinstance(layer, QgsVectorLayer) and not has_positions(layer)
        ]
        for combo in self._table_lists:
            combo.setExceptedLayerList(plain)

    def _optional(self, spin: Any, name: str, tip: str) -> Any:
        """A step below the range stands for no value."""
        unset = spin.minimum() - 1
        spin.setMinimum(unset)
        spin.setClearValue(unset)

        def read() -> Any:
            return None if spin.value() == unset else spin.value()

        def show(value: Any) -> None:
            spin.setValue(unset if value is None else value)

        return self.bind(spin, name, tip, spin.valueChanged, read, show)

    def _spin_box(self, row: NumberParameter) -> Any:
        """With decimals if its step has them."""
        step = _control(row).step
        spin = self.narrow(QgsSpinBox() if row.whole else QgsDoubleSpinBox())
        if not row.whole:
            spin.setDecimals(row.decimals if step < 1 else 0)
        spin.setRange(row.low, _UNLIMITED if row.most is None else row.most)
        spin.setSingleStep(step)
        spin.setSuffix(row.unit and f" {tr(row.unit)}")
        if row.unset:
            spin.setSpecialValueText(tr(row.unset).capitalize())
        spin.setClearValue(row.default or 0)
        spin.setKeyboardTracking(False)
        return spin

    def _field_names(
        self, accepts: Callable[[QgsField], bool], chosen: tuple[str, ...], owner: str = "layer"
    ) -> list[str]:
        """A chosen field stays listed after the layer loses it, so that it can be unticked."""
        layer = self._store.layer(owner)
        names = [field.name() for field in layer.fields() if accepts(field)] if layer else []
        return names + [name for name in chosen if name not in names]

    def _follow(self, names: frozenset[str]) -> None:
        showing, self._showing = self._showing, True
        for name in names & self._shows.keys():
            self._shows[name](getattr(self._store.settings, name))
        if names & {"layer", "reference", "names"}:
            self.list_fields()
        self._showing = showing

    def narrow(self, widget: Any) -> Any:
        """Long names and wide ranges must not widen the dock."""
        widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        widget.setMinimumWidth(8 * widget.fontMetrics().averageCharWidth())
        if isinstance(widget, QComboBox):
            policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            widget.setSizeAdjustPolicy(policy)
        widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        widget.installEventFilter(self)
        return widget


def _control(row: Parameter) -> Control:
    return row.control or Control(row.label)


def _holds_words(field: QgsField) -> bool:
    return not (field.isNumeric() or field.isDateOrTime())


class OptionsTab(QWidget):
    def __init__(self, form: Form) -> None:
        super().__init__()
        layout = QVBoxLayout(self)
        flags_last = sorted(ROWS.values(), key=lambda row: isinstance(row, FlagParameter))
        for title in ("Results", "Attributes", "Advanced"):
            box = QgsCollapsibleGroupBoxBasic(tr(title))
            lines = rows(box)
            for row in flags_last:
                if row.control and row.control.box == title:
                    form.add(lines, row)
            box.setCollapsed(title == "Advanced")
            layout.addWidget(box)
        layout.addStretch()
