"""The Sites tab: learn from the existing sites where the next ones should go."""

from __future__ import annotations

from qgis.core import QgsMapLayerProxyModel
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ..map.layers import ScratchLayers
from ..state.controller import Controller
from ..state.settings import SITE_ROWS
from ..state.sites import SitesController
from ..state.trial import WhatIf
from .form import Form
from .parts import note, rows
from .prospects import ProspectList


class SitesTab(QWidget):
    """Three choices and a button. The rest has defaults, and is folded away."""

    def __init__(
        self,
        controller: Controller,
        sites: SitesController,
        what_if: WhatIf,
        form: Form,
        layers: ScratchLayers,
    ) -> None:
        super().__init__()
        self._store, self._sites, self._form = controller.store, sites, form
        choices = rows()
        for name in ("sites", "performance_field", "candidates"):
            form.add(choices, SITE_ROWS[name])
        self._note = note()
        self._note.setObjectName("sites_note")
        self.prospects = ProspectList(controller, sites, what_if, layers)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.setSpacing(4)
        layout.addLayout(choices)
        layout.addWidget(self._more(form))
        layout.addLayout(self._run_row())
        layout.addWidget(self._note)
        layout.addWidget(self.prospects, 100)
        layout.addStretch(1)
        # A list of sites is often a plain table with longitudes and latitudes.
        for name in ("sites", "candidates", "competitors"):
            form.widgets[name].setFilters(QgsMapLayerProxyModel.Filter.VectorLayer)
        self._proposing = [form.widgets[name] for name in ("site_count", "sites_in_view")]
        self._store.changed.connect(self._follow)
        self._store.changed.connect(self._forget_field)
        controller.watcher.changed.connect(self._forget_field)
        sites.status_changed.connect(self._follow)
        self._what_if = what_if
        what_if.changed.connect(self._follow)
        sites.result_changed.connect(self._follow)
        self._follow()

    def _more(self, form: Form) -> QWidget:
        group = QgsCollapsibleGroupBoxBasic(self.tr("Radius, spacing and more"))
        group.setObjectName("sites_more")
        layout = rows(group)
        for name in ("site_radius", "spacing", "site_count", "competitors", "untested"):
            form.add(layout, SITE_ROWS[name])
        box = QCheckBox(self.tr("Propose only in the map view"))
        tip = self.tr("The polygons and the features to keep away from, under Where, apply too.")
        form.bind(box, "sites_in_view", tip, box.toggled, box.isChecked, box.setChecked)
        layout.addRow(box)
        group.setScrollOnExpand(False)
        group.setCollapsed(True)
        return group

    def _run_row(self) -> QHBoxLayout:
        self._run = QPushButton(objectName="run_sites")
        self._run.clicked.connect(self._toggle)
        self._bar = QProgressBar()
        self._bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._sites.runner.progressed.connect(lambda percent: self._bar.setValue(round(percent)))
        row = QHBoxLayout()
        row.addWidget(self._bar, 2)
        row.addWidget(self._run, 1)
        return row

    def _toggle(self) -> None:
        if self._sites.runner.title:
            self._sites.runner.cancel()
        else:
            self._bar.setValue(0)
            self._sites.run()

    def _forget_field(self, names: frozenset[str]) -> None:
        """A field of the former sites means nothing for the new ones."""
        layer, settings = self._store.layer("sites"), self._store.settings
        if "sites" in names:
            if not (layer and settings.performance_field in layer.fields().names()):
                self._store.set(settings.having(performance_field=""))
            self._form.list_fields()

    def _follow(self) -> None:
        settings, sites, busy = self._store.settings, self._sites, bool(self._sites.runner.title)
        verb = self.tr("Score the candidates") if settings.candidates else self.tr("Propose places")
        self._run.setText(self.tr("Cancel") if busy else verb)
        self._run.setEnabled(bool(settings.sites and settings.has_source))
        self._bar.setVisible(busy)
        for widget in self._proposing:
            widget.setEnabled(not settings.candidates)
        if sites.problem or busy or (sites.result and sites.current):
            text = sites.problem
        elif sites.result:
            text = self.tr("The settings or the data have changed. These are earlier results.")
        else:
            text = self._what_if.problem or self.tr(
                "Where should the next site open? Choose your existing sites and a field such as "
                "their sales. Without a field, it learns where your sites tend to be."
            )
        self._note.setText(text)
        self._note.setVisible(bool(text))
