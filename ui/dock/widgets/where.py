"""The Where tab: the searched area, what to keep away from, and where the query is read."""

from __future__ import annotations

from qgis.core import QgsMapLayerProxyModel
from qgis.PyQt.QtWidgets import QGroupBox, QPushButton, QWidget

from ....core.gis.jobs.atlas import MAX_SHORTLIST
from ..state.controller import Controller
from .atlas import AtlasBuilder
from .form import Form, note, rows

_FILTERS = QgsMapLayerProxyModel.Filter


class WhereTab(QWidget):
    def __init__(self, controller: Controller, form: Form, builder: AtlasBuilder) -> None:
        super().__init__()
        self._store = controller.store
        none = self.tr("None")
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
        tip = self.tr("The centre of each result lies in one of these polygons.")
        self._within = form.layer("within", _FILTERS.PolygonLayer, none, tip)
        self._rows.addRow(self.tr("Polygons"), self._within)

        tip = self.tr("Features that results keep away from, such as your existing stores.")
        self._rows.addRow(
            self.tr("Away from"), form.layer("exclude", _FILTERS.HasGeometry, none, tip)
        )
        tip = self.tr("No part of a result comes this near to those features.")
        distance = form.number("exclude_distance", (0, 1_000_000), tip, 100, self.tr(" m"))
        self._rows.addRow(self.tr("By at least"), distance)

        tip = self.tr(
            "To search one city for a place in another, choose the other city's points here. "
            "They need the same field names."
        )
        reference = form.layer("reference", _FILTERS.HasGeometry, self.tr("The same layer"), tip)
        self._rows.addRow(self.tr("Query from"), reference)
        tip = self.tr(
            "Scales the density of the query's layer to that of the searched layer, for cities "
            "that are mapped unequally well."
        )
        balance = form.flag("balance", self.tr("Balance the two layers' densities"), tip)
        self._rows.addRow(balance)
        tip = self.tr("Otherwise the first result is the query's own place.")
        own = form.flag("exclude_query", self.tr("Leave out the query's own place"), tip)
        self._rows.addRow(own)
        self._atlas_rows(form, builder)
        self._store.changed.connect(self._follow)
        self._follow()

    def _atlas_rows(self, form: Form, builder: AtlasBuilder) -> None:
        group = QGroupBox(self.tr("Atlas"))
        layout = rows(group)
        layout.addRow(note(self.tr("A saved index of a large layer, which is searched at once.")))
        tip = self.tr("The atlas to search in place of the layer, which then need not be open.")
        chooser = form.file("atlas", self.tr("Atlases (*.atlas)"), self.tr("None"), tip)
        layout.addRow(self.tr("File"), chooser)
        tip = self.tr("How many likely spots are searched. More is slower, and misses less.")
        layout.addRow(self.tr("Shortlist"), form.number("shortlist", (1, MAX_SHORTLIST), tip, 100))
        self._build = QPushButton(self.tr("Build one of this layer…"), objectName="build")
        self._build.clicked.connect(builder.ask)
        layout.addRow(self._build)
        self._rows.addRow(group)

    def _follow(self) -> None:
        settings = self._store.settings
        self._build.setEnabled(bool(settings.layer))
        for widget in (self._within, self._rows.labelForField(self._within)):
            widget.setVisible(settings.area == "within")
