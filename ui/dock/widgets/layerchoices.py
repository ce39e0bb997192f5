"""The controls of further layers: the Refine tab's rows, and boxes for a city's own layers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from qgis.core import QgsMapLayer, QgsMapLayerModel, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsDoubleSpinBox
from qgis.PyQt.QtCore import QObject, Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QMenu,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ....core.further import LayerReading
from ....core.gis.proposal import choices, propose_field, propose_reading
from ....core.gis.sources.snapshot import has_positions
from ....core.limits import MAX_FURTHER_LAYERS, MAX_LAYER_WEIGHT
from ... import wording
from ...parameters.kinds import tr
from ...parameters.similarity import LAYERS
from ...scratch import is_scratch
from ..state.settings import LayerChoice, Store
from .form import Form
from .parts import button


class FurtherLayers(QWidget):
    """With no further layer it is one line."""

    def __init__(self, store: Store, form: Form) -> None:
        super().__init__()
        self._store, self._form = store, form
        self.rows: list[LayerRow] = []
        self._add = button("add_layer", "/mActionAdd", self.tr("Add layer"), tr(LAYERS.help))
        self._add.setMenu(QMenu(self._add))
        self._add.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._add.menu().aboutToShow.connect(self._offer)
        hint = QLabel(self.tr("Further layers"))
        hint.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        top = QHBoxLayout()
        top.addWidget(hint, 1)
        top.addWidget(self._add)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(4)
        self._layout.addLayout(top)
        store.changed.connect(self.refresh)
        self.refresh()

    def _offer(self) -> None:
        menu, store = self._add.menu(), self._store
        menu.clear()
        # The searched layer comes last: it is of use again only for another of its fields.
        for layer in sorted(usable_layers(store), key=lambda each: each is store.layer()):
            name = layer.name().replace("&", "&&")
            action = menu.addAction(QgsMapLayerModel.iconForLayer(layer), name)
            action.triggered.connect(partial(self._append, layer.id()))
        if menu.isEmpty():
            menu.addAction(self.tr("Add a layer to the project first")).setEnabled(False)

    def _append(self, layer_id: str, _checked: bool = False) -> None:
        layer, settings = self._store.project.mapLayer(layer_id), self._store.settings
        taken = [each.field for each in settings.further if each.layer == layer_id]
        if layer_id == settings.layer:
            taken += settings.category_fields
        field = propose_field(layer, taken)
        choice = LayerChoice(layer_id, field, propose_reading(layer, field).value)
        self._store.edit(further=(*settings.further, choice))

    def refresh(self) -> None:
        """Follow the settings, and the names and fields of their layers."""
        chosen = self._store.settings.further
        while len(self.rows) > len(chosen):
            row = self.rows.pop()
            row.hide()
            row.deleteLater()
        while len(self.rows) < len(chosen):
            self.rows.append(LayerRow(self._store, self._form, len(self.rows)))
            self._layout.addWidget(self.rows[-1])
        for row in self.rows:
            row.refresh()
        self._add.setEnabled(len(chosen) < MAX_FURTHER_LAYERS)


class LayerRow(QWidget):
    """The choice at one `position`. Only the user's own changes of its widgets edit the store."""

    def __init__(self, store: Store, form: Form, position: int) -> None:
        super().__init__()
        self._store, self._position = store, position
        self.title = QLabel(textFormat=Qt.TextFormat.PlainText)
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.title.setStyleSheet("font-weight: bold")
        self.field, self.reading, self.reference = (form.narrow(QComboBox()) for _ in range(3))
        self.weight = form.narrow(QgsDoubleSpinBox(prefix="× ", decimals=1, singleStep=0.5))
        self.weight.setRange(0, MAX_LAYER_WEIGHT)
        self.weight.setShowClearButton(False)
        self.weight.setKeyboardTracking(False)
        text = self.tr("Remove this further layer")
        self.remove = button("remove_layer", "/mActionRemove", text, text, self._remove, False)
        self._describe()
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 2)
        grid.setSpacing(2)
        grid.addWidget(self.title, 0, 0)
        grid.addWidget(self.weight, 0, 1)
        grid.addWidget(self.remove, 0, 2)
        grid.addWidget(self.field, 1, 0)
        grid.addWidget(self.reading, 1, 1, 1, 2)
        grid.addWidget(self.reference, 2, 0, 1, 3)
        grid.setColumnStretch(0, 2)
        grid.setColumnStretch(1, 1)
        self.field.activated.connect(self._field_picked)
        self.reading.activated.connect(partial(self._picked, "reading"))
        self.reference.activated.connect(partial(self._picked, "reference"))
        self.weight.valueChanged.connect(lambda weight: self._change(weight=weight))
        for signal in (store.project.layersAdded, store.project.layersRemoved):
            signal.connect(self.refresh)

    def refresh(self) -> None:
        """Show the choice, and the fields that its layer has now."""
        chosen = self._store.settings.further[self._position : self._position + 1]
        layer = self._store.project.mapLayer(chosen[0].layer) if chosen else None
        if layer is None:
            return
        (choice,), raster = chosen, isinstance(layer, QgsRasterLayer)
        self.title.setText(layer.name())
        self.title.setToolTip(wording.tooltip([layer.name()]))
        fields = {"": self._whole(layer)} if not raster or layer.bandCount() > 1 else {}
        _fill(self.field, {**fields, **choices(layer)}, choice.field)
        self.reading.setCurrentIndex(self.reading.findData(choice.reading))
        self.reading.setEnabled(bool(choice.field))
        if self.weight.value() != round(choice.weight, 1):
            self.weight.blockSignals(True)
            self.weight.setValue(choice.weight)
            self.weight.blockSignals(False)
        text = self.tr("Query from: {}")
        others = {each.id(): text.format(each.name()) for each in usable_layers(self._store)}
        others = {"": text.format(self.tr("the same layer")), **others}
        _fill(self.reference, others, choice.reference)
        self.reference.setVisible(self._store.settings.has_reference)

    def _describe(self) -> None:
        readings = (
            (LayerReading.CATEGORY, self.tr("Category"), self.tr("classes, such as land uses")),
            (LayerReading.AMOUNT, self.tr("Amount"), self.tr("a total, such as population")),
            (LayerReading.LEVEL, self.tr("Level"), self.tr("a value, such as income or height")),
        )
        for reading, name, _ in readings:
            self.reading.addItem(name, reading.value)
        self.reading.setToolTip(wording.tooltip(f"{name}: {use}." for _, name, use in readings))
        for widget, name, tip in (
            (self.field, self.tr("Field"), self.tr("The field or the band to compare.")),
            (
                self.weight,
                self.tr("Weight"),
                self.tr("At 1, it counts as much as the points. At 0, only wishes use it."),
            ),
            (self.reference, self.tr("Query from"), self.tr("The same data under the query.")),
        ):
            widget.setAccessibleName(name)
            widget.setToolTip(wording.tooltip([tip]))

    def _whole(self, layer: QgsMapLayer) -> str:
        if isinstance(layer, QgsRasterLayer):
            return self.tr("All bands")
        names = self.tr("Number of points"), self.tr("Length of lines"), self.tr("Area of polygons")
        kind = int(layer.geometryType()) if layer.isSpatial() else 0
        return names[kind] if kind < len(names) else self.tr("No field")

    def _field_picked(self) -> None:
        choice, field = self._store.settings.further[self._position], self.field.currentData()
        if field != choice.field:
            reading = propose_reading(self._store.project.mapLayer(choice.layer), field)
            self._change(field=field, reading=reading.value)

    def _picked(self, name: str) -> None:
        self._change(**{name: getattr(self, name).currentData()})

    def _change(self, **changes: Any) -> None:
        chosen = list(self._store.settings.further)
        chosen[self._position] = replace(chosen[self._position], **changes)
        self._store.edit(further=tuple(chosen))

    def _remove(self) -> None:
        chosen, at = self._store.settings.further, self._position
        self._store.edit(further=chosen[:at] + chosen[at + 1 :])


class CityLayersRow(QObject):
    """A line of a form with a box for the streets and the land use that came with a city."""

    def __init__(self, store: Store, layout: QFormLayout) -> None:
        super().__init__(layout)
        self._store, self._label, self._row = store, QLabel(self.tr("Compare")), QWidget()
        self._boxes: dict[str, QCheckBox] = {}
        line = QHBoxLayout(self._row)
        line.setContentsMargins(0, 0, 0, 0)
        for table, text in (("streets", self.tr("Streets")), ("land_use", self.tr("Land use"))):
            self._boxes[table] = box = QCheckBox(text, objectName=f"use_{table}")
            box.setToolTip(self.tr("<p>Compare places on this layer as well as on the points.</p>"))
            box.clicked.connect(partial(self._use, table))
            line.addWidget(box)
        line.addStretch()
        layout.addRow(self._label, self._row)
        for signal in (store.changed, store.project.layersAdded, store.project.layersRemoved):
            signal.connect(self._follow)
        self._follow()

    def _offered(self) -> dict[str, LayerChoice]:
        """A query from another city is compared only on what both cities have."""
        store = self._store
        own, under = (store.city_layers(store.layer(name)) for name in ("layer", "reference"))
        shared = own.keys() & (under if store.settings.has_reference else own) & self._boxes.keys()
        return {
            table: LayerChoice(own[table], "category", reference=under.get(table, ""))
            for table in shared
            if store.project.mapLayer(own[table]).featureCount() and not store.settings.atlas
        }

    def _use(self, table: str, wanted: bool) -> None:
        choice = self._offered()[table]
        others = [each for each in self._store.settings.further if each.layer != choice.layer]
        self._store.edit(further=(*others, *[choice] * wanted))

    def _follow(self) -> None:
        offered, used = self._offered(), [each.layer for each in self._store.settings.further]
        for table, box in self._boxes.items():
            box.setVisible(table in offered)
            box.setChecked(table in offered and offered[table].layer in used)
        for widget in (self._label, self._row):
            widget.setVisible(bool(offered))


def usable_layers(store: Store) -> list[QgsMapLayer]:
    """The project's layers that have geometries or pixel values, as the Layers panel lists them."""
    found = [node.layer() for node in store.project.layerTreeRoot().findLayers()]
    return [
        layer
        for layer in dict.fromkeys(filter(None, found))
        if layer.isValid()
        and not is_scratch(layer)
        and (
            (isinstance(layer, QgsVectorLayer) and has_positions(layer))
            or (isinstance(layer, QgsRasterLayer) and layer.width())
        )
    ]


def _fill(combo: QComboBox, texts: dict[str, str], chosen: str) -> None:
    """What is chosen stays listed after its layer loses it, so that the error can be understood."""
    texts = {**texts, chosen: texts.get(chosen, chosen)}
    if [(combo.itemData(at), combo.itemText(at)) for at in range(combo.count())] != [
        *texts.items()
    ]:
        combo.clear()
        for value, text in texts.items():
            combo.addItem(text, value)
    combo.setCurrentIndex(combo.findData(chosen))
