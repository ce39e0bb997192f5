"""The Where tab: the searched area, what to keep away from, and where the query is read."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QGroupBox, QPushButton, QWidget

from ...parameters.atlas import ATLAS, SHORTLIST
from ...parameters.queries import REFERENCE
from ...parameters.similarity import BALANCE
from ...parameters.where import EXCLUDE, EXCLUDE_DISTANCE, EXCLUDE_QUERY, WITHIN
from ..state.controller import Controller
from .atlas import AtlasBuilder
from .form import Form
from .parts import note, rows


class WhereTab(QWidget):
    def __init__(self, controller: Controller, form: Form, builder: AtlasBuilder) -> None:
        super().__init__()
        self._store = controller.store
        areas = {
            "view": self.tr("The map view"),
            "layer": self.tr("Everywhere"),
            "within": self.tr("Inside polygons"),
        }
        tip = self.tr(
            "The map view is the one in which you drew the query or last pressed Search. It has a "
            "dashed outline, and visiting results does not change it."
        )
        self._rows = rows(self)
        self._rows.addRow(self.tr("Search"), form.choice("area", areas, tip))
        self._within = form.add(self._rows, WITHIN)
        for row in (EXCLUDE, EXCLUDE_DISTANCE, REFERENCE, BALANCE, EXCLUDE_QUERY):
            form.add(self._rows, row)
        self._atlas_rows(form, builder)
        self._store.changed.connect(self._follow)
        self._follow()

    def _atlas_rows(self, form: Form, builder: AtlasBuilder) -> None:
        group = QGroupBox(self.tr("Atlas"))
        layout = rows(group)
        layout.addRow(note(self.tr("A saved index of a large layer, which is searched at once.")))
        form.add(layout, ATLAS)
        form.add(layout, SHORTLIST)
        self._build = QPushButton(self.tr("Build one of this layer…"), objectName="build")
        self._build.clicked.connect(builder.ask)
        layout.addRow(self._build)
        self._rows.addRow(group)

    def _follow(self) -> None:
        settings = self._store.settings
        self._build.setEnabled(bool(settings.layer))
        for widget in (self._within, self._rows.labelForField(self._within)):
            widget.setVisible(settings.area == "within")
