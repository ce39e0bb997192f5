"""The Where tab: the searched area, what to keep away from, and where the query is read."""

from __future__ import annotations

from qgis.core import QgsMapLayerProxyModel
from qgis.PyQt.QtWidgets import QWidget

from .controller import Controller
from .form import Form, rows

_FILTERS = QgsMapLayerProxyModel.Filter


class WhereTab(QWidget):
    def __init__(self, controller: Controller, form: Form) -> None:
        super().__init__()
        self._store = controller.store
        none = self.tr("None")
        areas = {
            "view": self.tr("The map view"),
            "layer": self.tr("The whole layer"),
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
        self._distance = form.number("exclude_distance", (0, 1_000_000), tip, 100, self.tr(" m"))
        self._rows.addRow(self.tr("By at least"), self._distance)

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
        self._balance = form.flag("balance", self.tr("Balance the two layers' densities"), tip)
        self._rows.addRow(self._balance)
        tip = self.tr("Otherwise the first result is the query's own place.")
        self._own = form.flag("exclude_query", self.tr("Leave out the query's own place"), tip)
        self._rows.addRow(self._own)
        self._store.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        settings = self._store.settings
        for widget in (self._within, self._rows.labelForField(self._within)):
            widget.setVisible(settings.area == "within")
        self._distance.setEnabled(bool(settings.exclude))
        self._balance.setEnabled(bool(settings.reference))
        self._own.setEnabled(settings.reference in ("", settings.layer))
