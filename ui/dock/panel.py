"""The dock itself: its parts put together, and taken apart on unload."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import QgsProject
from qgis.gui import QgsDockWidget, QgsMapCanvas, QgsMessageBar
from qgis.PyQt.QtCore import QEvent, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QStackedWidget, QTabWidget, QVBoxLayout, QWidget

from ..parameters.queries import LIKE_ANY
from .map.layers import ScratchLayers
from .map.overlay import Overlay
from .map.provisional import ProvisionalMap
from .state.cities import CityLoader
from .state.controller import Controller
from .state.live import LiveResults
from .state.parameters import enabled
from .state.settings import Shape
from .state.sites import SitesController
from .state.source import likely_layer, with_layer, with_names
from .state.trial import WhatIf
from .widgets.form import Form, OptionsTab
from .widgets.header import Header
from .widgets.labels import LabelsDialog
from .widgets.parts import scrolling
from .widgets.refine import RefineTab
from .widgets.results import Actions, ResultsTab
from .widgets.sites import SitesTab
from .widgets.start import StartPage
from .widgets.status import StatusRow
from .widgets.where import AtlasBuilder, AtlasOffer, WhereTab


class Panel(QgsDockWidget):
    """The Similar Regions dock. Call `remove` before deleting it."""

    layout_made = pyqtSignal(object)

    def __init__(
        self,
        project: QgsProject,
        canvas: QgsMapCanvas,
        bar: QgsMessageBar,
        active_layer: Callable[[], Any],
        parent: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        self.setObjectName("SimilarRegionsDock")
        self.setWindowTitle(self.tr("Similar Regions"))
        self._active_layer = active_layer
        self._asked: Shape | None = None  # the query of the last results
        self.controller = controller = Controller(project, canvas, bar, self)
        self._store = store = controller.store
        self._form = form = Form(store, self)
        self.overlay = Overlay(canvas, store, controller.editor, self)
        self.layers = ScratchLayers(controller)
        builder = AtlasBuilder(controller, self)
        self.header = Header(controller, form, self.overlay, active_layer)
        self.live = live = LiveResults(controller)
        self.provisional = ProvisionalMap(controller, live, self.layers)
        for tool in self.header.tools.values():
            tool.dragged.connect(live.move)
            tool.dropped.connect(live.stop)
        live.changed.connect(self._show_provisional)
        self._actions = Actions(controller, form, self.layers)
        self.results = ResultsTab(
            controller, live, self.overlay, self._actions, form.widget(LIKE_ANY)
        )
        self.refine = RefineTab(store, form)
        self.labels = LabelsDialog(controller, form, self)
        self.refine.show_labels.clicked.connect(self.labels.present)
        # Without scroll arrows, the dock is always wide enough for its last tab.
        self.tabs = QTabWidget(usesScrollButtons=False)
        self.tabs.addTab(self.results, self.tr("Results"))
        self.tabs.addTab(scrolling(self.refine), self.tr("Refine"))
        self.tabs.addTab(scrolling(WhereTab(controller, form, builder)), self.tr("Where"))
        self.tabs.addTab(scrolling(OptionsTab(form)), self.tr("Options"))
        self.sites = SitesController(controller)
        self.what_if = WhatIf(controller, self.sites)
        self.sites_tab = SitesTab(controller, self.sites, self.what_if, form, self.layers)
        self.tabs.currentChanged.connect(self._follow_tab)
        self.tabs.addTab(scrolling(self.sites_tab), self.tr("Sites"))
        body = QWidget()
        layout = QVBoxLayout(body)
        layout.setContentsMargins(4, 4, 4, 2)
        layout.setSpacing(4)
        layout.addWidget(self.header)
        layout.addWidget(AtlasOffer(controller, builder))
        layout.addWidget(self.tabs, 1)
        layout.addWidget(StatusRow(controller, live))
        self.cities = CityLoader(controller)
        self.start_page = StartPage(controller, self.cities, form)
        self._pages = QStackedWidget()
        self._pages.addWidget(scrolling(self.start_page))
        self._pages.addWidget(body)
        self.setWidget(self._pages)

        # Deferred, so that a layer is in the layer tree and a project has finished loading.
        self._proposal = QTimer(self, singleShot=True, interval=0)
        self._proposal.timeout.connect(self._propose)
        self._propose_names = QTimer(self, singleShot=True, interval=0)
        self._propose_names.timeout.connect(self._find_names)
        project.layersAdded.connect(self._propose_soon)
        project.layersRemoved.connect(self._propose_soon)
        self.controller.layout_made.connect(self.layout_made)
        project.cleared.connect(self._turn_page)
        self.header.get_city.clicked.connect(self._show_start)
        self.start_page.dismissed.connect(self._show_search)
        self.cities.arrived.connect(self._show_search)
        self.cities.failed.connect(self._show_start)
        store.changed.connect(self._follow)
        controller.layer_edited.connect(form.list_fields)
        controller.status_changed.connect(self.refine.further.refresh)
        controller.source_changed.connect(self._list_categories)
        controller.found_changed.connect(self._reveal)
        controller.load()
        self._turn_page()
        self._enable()

    def start(self) -> None:
        """Get ready for the one drag that a search needs."""
        self._propose()
        if self._store.settings.has_source:
            self.header.arm()
        else:
            self.start_page.name.setFocus()

    def remove(self) -> None:
        """Stop all work, and leave nothing on the canvas. The matches stay in the project."""
        self.live.stop()
        self.live.runner.close()
        self.provisional.remove()
        self.layers.remove_heatmap()
        self.sites.runner.close()
        self.sites.mapper.close()
        self.layers.show_white_space("")
        self.what_if.remove()
        self.cities.runner.close()
        self.controller.close()
        self.labels.close()
        self.labels.runner.close()
        self.header.disarm()
        self.overlay.remove()
        for tool in self.header.tools.values():
            tool.remove()

    def showEvent(self, event: QEvent) -> None:
        super().showEvent(event)
        self._opened(True)

    def hideEvent(self, event: QEvent) -> None:
        super().hideEvent(event)
        if not event.spontaneous():  # as it is when QGIS is minimised
            self._opened(False)

    def _opened(self, opened: bool) -> None:
        self.overlay.set_visible(opened)
        self.controller.set_active(opened)
        self.what_if.set_shown(opened and self._on_sites())
        if opened:
            self._propose_soon()
        else:
            self.header.disarm()
            self.labels.close()

    def _on_sites(self) -> bool:
        return bool(self.tabs.currentWidget().isAncestorOf(self.sites_tab))

    def _follow_tab(self) -> None:
        self.what_if.set_shown(self.isVisible() and self._on_sites())

    def _propose_soon(self) -> None:
        self._proposal.start()

    def _propose(self) -> None:
        if self.isVisible() and not self._store.settings.has_source:
            layer = likely_layer(self._store, self._active_layer())
            if layer:
                self._store.set(with_layer(self._store.settings, layer))
                self.header.arm()
        self._find_names()

    def _find_names(self) -> None:
        if self.isVisible():
            self._store.set(with_names(self._store, self.controller.view))

    def _turn_page(self) -> None:
        self._pages.setCurrentIndex(int(self._store.settings.has_source))

    def _show_start(self) -> None:
        self._pages.setCurrentIndex(0)
        self.start_page.name.selectAll()
        self.start_page.name.setFocus()

    def _show_search(self) -> None:
        self._pages.setCurrentIndex(1)
        if self._store.settings.has_source and self.isVisible():
            self.header.arm()

    def _follow(self, names: frozenset[str]) -> None:
        if "query" in names:
            self.tabs.setCurrentWidget(self.results)
        if names & {"layer", "atlas"}:
            self._turn_page()
        if "layer" in names:
            self._propose_names.start()
        self._enable()

    def _show_provisional(self) -> None:
        self.overlay.query.fade(self.live.dragging)
        if self.live.dragging:
            self.tabs.setCurrentWidget(self.results)
            self.overlay.point_at(None)

    def _enable(self) -> None:
        """Grey out the controls that would have no effect."""
        settings = self._store.settings
        # The header knows best when the radius matters.
        states = enabled(settings) | {"heatmap": not settings.atlas}
        for name in states.keys() & self._form.widgets.keys() - {"radius"}:
            self._form.widgets[name].setEnabled(states[name])
        self.refine.setEnabled(not settings.atlas)

    def _list_categories(self) -> None:
        source = self.controller.source
        self.refine.categories.set_points(source.points if source else None)

    def _reveal(self) -> None:
        """Bring results into view if they are all out of sight, or the search was widened."""
        found = self.controller.found
        self.refine.categories.set_query(found.query_counts if found else {})
        if not (found and found.places):
            return
        asked, self._asked = self._asked, found.settings.query
        view = found.settings.view if found.settings.area == "view" else None
        widened = view and asked != self._asked and self.controller.editor.cramps(view)
        if widened or not self.controller.view.shows(found.places):
            self._actions.show_all()
