"""QGIS's widgets, each tied to one of the settings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from qgis.core import QgsField, QgsSettings
from qgis.gui import (
    QgsCheckableComboBox,
    QgsDoubleSpinBox,
    QgsFileWidget,
    QgsMapLayerComboBox,
    QgsSpinBox,
)
from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QFrame,
    QLabel,
    QLineEdit,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from ..state.settings import Settings, Store

_FOLDER = "SimilarRegions/lastFolder"


def note(text: str = "") -> QLabel:
    """A label that wraps, and shows users' text as it is."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def save_dialog(parent: QWidget, title: str, kind: str, name: str, confirm: bool) -> Path | None:
    """Ask where to save a file like `name`. `confirm` asks before an existing one is chosen."""
    suffix = Path(name).suffix
    dialog = QFileDialog(parent, title, QgsSettings().value(_FOLDER, str(Path.home())), kind)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not confirm)
    dialog.setDefaultSuffix(suffix)
    dialog.selectFile(name)
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        return None
    path = Path(dialog.selectedFiles()[0])
    QgsSettings().setValue(_FOLDER, str(path.parent))
    return path


def scrolling(content: QWidget) -> QScrollArea:
    """`content` at the dock's width, scrolling where the screen is too low for it."""
    area = QScrollArea()
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    return area


def rows(parent: QWidget | None = None) -> QFormLayout:
    """A form whose fields fill the width on every platform."""
    layout = QFormLayout(parent)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    layout.setVerticalSpacing(4)
    return layout


class Form(QObject):
    """Makes widgets that edit the store and follow it. Each is named after its setting."""

    def __init__(self, store: Store, parent: QObject) -> None:
        super().__init__(parent)
        self._store = store
        self.widgets: dict[str, QWidget] = {}
        self._shows: dict[str, Callable[[Any], object]] = {}
        self._field_lists: list[Callable[[], None]] = []
        self._showing = False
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

    def flag(self, name: str, text: str, tip: str) -> QCheckBox:
        box = QCheckBox(text)
        return self.bind(box, name, tip, box.toggled, box.isChecked, box.setChecked)

    def text(self, name: str, placeholder: str, tip: str) -> QLineEdit:
        line = self._narrow(QLineEdit())
        line.setPlaceholderText(placeholder)
        return self.bind(line, name, tip, line.editingFinished, line.text, line.setText)

    def number(
        self,
        name: str,
        span: tuple[float, float],
        tip: str,
        step: float = 1,
        suffix: str = "",
    ) -> Any:
        """A spin box, with decimals if `step` has them."""
        default = getattr(Settings, name)
        spin = self._narrow(QgsSpinBox() if isinstance(default, int) else QgsDoubleSpinBox())
        if isinstance(default, float):
            spin.setDecimals(2 if step < 1 else 0)
        spin.setRange(*span)
        spin.setSingleStep(step)
        spin.setSuffix(suffix)
        spin.setClearValue(default)
        spin.setKeyboardTracking(False)
        return self.bind(spin, name, tip, spin.valueChanged, spin.value, spin.setValue)

    def choice(self, name: str, texts: Mapping[Any, str], tip: str) -> QComboBox:
        combo = self._narrow(QComboBox())
        for value, text in texts.items():
            combo.addItem(text, value)

        def show(value: Any) -> None:
            combo.setCurrentIndex(combo.findData(value))

        return self.bind(combo, name, tip, combo.currentIndexChanged, combo.currentData, show)

    def file(self, name: str, patterns: str, placeholder: str, tip: str) -> QgsFileWidget:
        widget = self._narrow(QgsFileWidget())
        widget.setFilter(patterns)
        widget.lineEdit().setPlaceholderText(placeholder)
        return self.bind(widget, name, tip, widget.fileChanged, widget.filePath, widget.setFilePath)

    def layers(self, filters: Any, empty: str) -> QgsMapLayerComboBox:
        """A list of layers that is not yet tied to a setting."""
        combo = self._narrow(QgsMapLayerComboBox())
        combo.setFilters(filters)
        combo.setAllowEmptyLayer(True, empty)
        return combo

    def layer(self, name: str, filters: Any, empty: str, tip: str) -> QgsMapLayerComboBox:
        combo = self.layers(filters, empty)

        def read() -> str:
            return combo.currentLayer().id() if combo.currentLayer() else ""

        def show(layer_id: str) -> None:
            combo.setLayer(self._store.project.mapLayer(layer_id))

        return self.bind(combo, name, tip, combo.layerChanged, read, show)

    def fields(
        self, name: str, accepts: Callable[[QgsField], bool], empty: str, tip: str
    ) -> QgsCheckableComboBox:
        """Any number of the layer's fields."""
        combo = self._narrow(QgsCheckableComboBox())
        combo.setDefaultText(empty)

        def show(chosen: tuple[str, ...]) -> None:
            names = self._field_names(accepts, chosen)
            if names != [combo.itemText(i) for i in range(combo.count())]:
                combo.clear()
                combo.addItems(names)
            for i, field in enumerate(names):
                state = Qt.CheckState.Checked if field in chosen else Qt.CheckState.Unchecked
                combo.setItemCheckState(i, state)
            combo.setEditText(", ".join(chosen) or empty)

        def read() -> tuple[str, ...]:
            return tuple(combo.checkedItems())

        self._field_lists.append(lambda: self._follow(frozenset({name})))
        return self.bind(combo, name, tip, combo.checkedItemsChanged, read, show)

    def field(
        self, name: str, accepts: Callable[[QgsField], bool], empty: str, tip: str
    ) -> QComboBox:
        """One of the layer's fields, or none."""
        combo = self._narrow(QComboBox())

        def show(chosen: str) -> None:
            combo.clear()
            combo.addItem(empty, "")
            for field in self._field_names(accepts, (chosen,) if chosen else ()):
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

    def _field_names(
        self, accepts: Callable[[QgsField], bool], chosen: tuple[str, ...]
    ) -> list[str]:
        """A chosen field stays listed after the layer loses it, so that it can be unticked."""
        layer = self._store.layer()
        names = [field.name() for field in layer.fields() if accepts(field)] if layer else []
        return names + [name for name in chosen if name not in names]

    def _follow(self, names: frozenset[str]) -> None:
        showing, self._showing = self._showing, True
        for name in names & self._shows.keys():
            self._shows[name](getattr(self._store.settings, name))
        if "layer" in names:
            self.list_fields()
        self._showing = showing

    def _narrow(self, widget: Any) -> Any:
        """Long names and wide ranges must not widen the dock."""
        widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        widget.setMinimumWidth(8 * widget.fontMetrics().averageCharWidth())
        if isinstance(widget, QComboBox):
            policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            widget.setSizeAdjustPolicy(policy)
        widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        widget.installEventFilter(self)
        return widget
