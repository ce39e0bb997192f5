"""The Results tab: a row of actions, the list of matches, and why the chosen one matches."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QMenu,
    QPushButton,
    QSplitter,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ....core.atlas.search import MAX_SHORTLIST
from ....core.errors import SimilarRegionsError
from ....core.finder import Wish
from ... import wording
from ..export import export_geopackage
from ..map.layers import ScratchLayers
from ..map.overlay import Overlay
from ..state.controller import Controller
from ..state.live import LiveResults
from ..state.settings import Shape
from .form import Form
from .matchlist import Marking, MatchList
from .parts import button, icon, note, save_dialog, scrolling
from .reports import Reportable, ReportActions
from .why import WhyPanel
from .wishes import WishBar

# A visit shows this many times the place's width.
_SURROUNDINGS = 3.5
# The most dots in a provisional thumbnail, which is drawn again many times a second.
_DOTS = 200


class ResultsTab(QWidget):
    """Without results, says what to do next."""

    def __init__(
        self,
        controller: Controller,
        live: LiveResults,
        overlay: Overlay,
        actions: QWidget,
        like_any: QCheckBox,
    ) -> None:
        super().__init__()
        self._like_any, self._marking = like_any, Marking(controller)
        self._controller, self._overlay, self._actions = controller, overlay, actions
        self._places: list[Shape] = []
        self.list, self.why = self._marking.list, WhyPanel()
        self._lower = self._explanation()
        self._splitter = QSplitter(Qt.Orientation.Vertical)
        self._splitter.addWidget(self.list)
        self._splitter.addWidget(self._lower)
        self._splitter.setCollapsible(0, False)
        self._splitter.setSizes([3700, 6300])
        self._pages = QStackedWidget()
        self._pages.addWidget(self._placeholder())
        self._pages.addWidget(self._splitter)
        self._live, self.provisional = live, ProvisionalList(live)
        self._pages.addWidget(self.provisional)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 2, 2, 2)
        layout.setSpacing(2)
        self._widen = QPushButton(self.tr("Search everywhere instead"), objectName="widen")
        self._widen.clicked.connect(lambda: controller.store.edit(area="layer"))
        self._longer = QPushButton(
            self.tr("Look harder, with a longer shortlist"), objectName="longer"
        )
        self._longer.clicked.connect(self._lengthen)
        above = WishBar(controller), actions, self._examples_row()
        for widget in (*above, self._pages, self._widen, self._longer):
            layout.addWidget(widget)

        self.why.bars.wished.connect(self._wish)
        self.list.hovered.connect(self._highlight)
        self.list.chosen.connect(self._visit)
        self.list.selectionModel().selectionChanged.connect(self._explain)
        self.list.selectionModel().currentChanged.connect(self._explain)
        controller.found_changed.connect(self._fill)
        controller.status_changed.connect(self._follow)
        live.changed.connect(self._follow)
        self._fill()

    def _placeholder(self) -> QWidget:
        self._hint = note()
        self._hint.setObjectName("hint")
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.setContentsMargins(16, 0, 16, 0)
        layout.addStretch(2)
        layout.addWidget(self._hint)
        layout.addStretch(3)
        return scrolling(page)

    def _explanation(self) -> QWidget:
        row = QHBoxLayout()
        row.setSpacing(0)
        more = self.tr("Search again for places like the query and the chosen results too.")
        less = self.tr("Search again, steering away from the chosen results.")
        for name, text, tip in (
            ("like", self.tr("More like this"), more),
            ("unlike", self.tr("Less like this"), less),
        ):
            row.addWidget(button(name, name, text, tip, partial(self._guide, name == "like")))
        text, tip = (
            self.tr("Use as the query"),
            self.tr("Search for places like the chosen result."),
        )
        row.addWidget(button("adopt", "rectangle", text, tip, self._adopt, labelled=False))
        row.addStretch()
        for each in self._marking.buttons:
            row.addWidget(each)
        close = QToolButton(objectName="close_why", autoRaise=True, text="×")
        close.setToolTip(self.tr("Close the explanation"))
        close.clicked.connect(self.list.clearSelection)
        row.addWidget(close)
        lower = QWidget()
        layout = QVBoxLayout(lower)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(row)
        layout.addWidget(scrolling(self.why))
        layout.addWidget(self._marking.note)
        return lower

    def _examples_row(self) -> QWidget:
        self._examples, self._guided = QWidget(), note()
        self._guided.setObjectName("examples")
        forget = partial(self._controller.store.edit, like=(), unlike=())
        text, tip = self.tr("Forget"), self.tr("Search for the query alone again.")
        row = QHBoxLayout(self._examples)
        row.setContentsMargins(4, 0, 0, 0)
        row.addWidget(self._guided, 1)
        row.addWidget(self._like_any)
        row.addWidget(button("forget", "/mActionUndo", text, tip, forget, labelled=False))
        return self._examples

    def _fill(self) -> None:
        found = self._controller.found
        self._places = found.places if found else []
        self.list.model().set_result(found.result if found else None)
        self.list.scrollToTop()
        self._explain()
        self._follow()

    def _follow(self) -> None:
        settings = self._controller.store.settings
        self._pages.setCurrentIndex(2 if self._live.listing else 1 if self._places else 0)
        self._actions.setVisible(bool(self._places))
        self.why.bars.offers_wishes = not settings.atlas
        self._hint.setText(self._advice())
        self._widen.setVisible(self._cramped() and not self._live.listing)
        self._longer.setVisible(bool(self._places and settings.atlas and not self._cramped()))
        self._longer.setEnabled(settings.shortlist < MAX_SHORTLIST)
        self._examples.setVisible(bool(settings.like or settings.unlike))
        self._like_any.setVisible(bool(settings.like))
        text = self.tr("Examples: {} liked, {} disliked")
        self._guided.setText(
            text.format(*map(wording.amount, map(len, (settings.like, settings.unlike))))
        )

    def _cramped(self) -> bool:
        """Whether the searched view may be why the results are few or weak."""
        found = self._controller.found
        if found is None or not found.in_view:
            return False
        return found.all_weak or len(found.places) < found.settings.count

    def _lengthen(self) -> None:
        store = self._controller.store
        store.edit(shortlist=min(4 * store.settings.shortlist, MAX_SHORTLIST))

    def _advice(self) -> str:
        controller = self._controller
        if not controller.store.settings.has_source:
            return self.tr(
                "Add a layer of points to the project, such as shops, trees or listings. Or choose "
                "an atlas on the Where tab."
            )
        if controller.problem:
            return controller.problem
        if not controller.store.settings.has_question:
            return self.tr(
                "Drag a rectangle on the map round a place that you want more of.\n\n"
                "The Query buttons also draw a polygon or a circle, or take selected features. "
                "Or type a wish above, such as “nightlife”."
            )
        if controller.busy:
            return self.tr("Looking for similar places…")
        return self.tr("Press Search to find places like the query.")

    def _explain(self) -> None:
        row, found = self.list.chosen_row(), self._controller.found
        if found and row >= 0:
            self.why.explain(self.list.model(), row)
        else:
            self._lower.hide()
        self._highlight(-1)

    def _highlight(self, hovered: int) -> None:
        row = hovered if hovered >= 0 else self.list.chosen_row()
        self._overlay.point_at(self._places[row] if row >= 0 else None)

    def _visit(self, row: int) -> None:
        # Opened only now: a list that shrank while the button was down would select more rows.
        self._lower.setVisible(self.list.chosen_row() >= 0)
        self._splitter.refresh()
        self.list.scrollTo(self.list.model().index(row))
        self._controller.view.go_to([self._places[row]], _SURROUNDINGS)

    def _adopt(self) -> None:
        if (row := self.list.chosen_row()) >= 0:
            self._controller.editor.adopt(self._places[row])

    def _wish(self, label: str, kind: str) -> None:
        try:
            self._controller.editor.wish(Wish(label, kind))
        except SimilarRegionsError as error:
            self._controller.messages.error(str(error))

    def _guide(self, liked: bool) -> None:
        places = [self._places[row] for row in self.list.selected_rows()]
        self._controller.editor.add_examples(places, liked)


class ProvisionalList(QWidget):
    """Stands in for the results while the query is dragged. No row can be chosen or marked."""

    def __init__(self, live: LiveResults) -> None:
        super().__init__()
        self._live = live
        self.banner, self.list = note(), MatchList()
        self.banner.setObjectName("provisional")
        self.banner.setStyleSheet("background: #ffe9a8; color: black; padding: 4px")
        self.list.setObjectName("provisional_matches")
        self.list.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.list.model().max_dots = _DOTS
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.banner)
        layout.addWidget(self.list, 1)
        live.changed.connect(self._fill)
        live.runner.progressed.connect(self._progress)

    def _fill(self) -> None:
        live = self._live
        self.list.model().set_result(
            live.provisional.result if live.provisional and live.listing else None
        )
        self._progress(0)

    def _progress(self, percent: float) -> None:
        live = self._live
        if not live.dragging:
            text = self.tr("Provisional. The exact places are coming…")
        elif live.provisional:
            text = self.tr("Provisional. Let go for the exact places.")
        else:
            text = live.problem or self.tr("Getting ready to follow the query… {:.0f}%").format(
                percent
            )
        self.banner.setText(text)


class Actions(QWidget):
    def __init__(self, controller: Controller, form: Form, layers: ScratchLayers) -> None:
        super().__init__()
        self._controller, self._layers = controller, layers
        tip = self.tr("Shade the map by how like the query each spot's surroundings are.")
        heat = button("heatmap", "heatmap", self.tr("Heat map"), tip)
        heat.setCheckable(True)
        form.bind(heat, "heatmap", tip, heat.toggled, heat.isChecked, heat.setChecked)
        tip = self.tr("Zoom to all the results.")
        show = button("show_all", "/mActionZoomToLayer", self.tr("All"), tip, self.show_all)
        tip = self.tr("Keep these results as layers. Otherwise the next search replaces them.")
        self._keep = button("keep", "/mActionDuplicateLayer", self.tr("Keep"), tip, layers.keep)
        tip = self.tr("Save the results as a GeoPackage, a web page, a PDF or a print layout.")
        export = button("export", "/mActionFileSave", self.tr("Export"), tip)
        menu = QMenu(export)
        menu.addAction(icon("/mGeoPackage"), self.tr("GeoPackage…"), self._export_geopackage)
        ReportActions(self, controller, self._reportable, "similar_places", True).add_to(menu)
        export.setMenu(menu)
        export.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        row.addWidget(heat)
        row.addWidget(show)
        row.addStretch()
        row.addWidget(self._keep)
        row.addWidget(export)
        layers.changed.connect(self._follow)

    def show_all(self) -> None:
        found = self._controller.found
        if found:
            query = found.settings.query
            here = [self._controller.editor.region(query)] if query else []
            shapes = found.places + ([] if "REFERENCE" in found.described else here)
            self._controller.view.go_to(shapes, 1.15)

    def _follow(self) -> None:
        self._keep.setEnabled(self._layers.scratch() is not None)

    def _export_geopackage(self) -> None:
        found, messages = self._controller.found, self._controller.messages
        # An existing GeoPackage only gains layers, so there is nothing to confirm.
        path = self._ask(self.tr("GeoPackage (*.gpkg)"), ".gpkg", confirm=False)
        if found and path:
            if path.suffix.lower() != ".gpkg":
                path = path.with_name(f"{path.name}.gpkg")
            try:
                table = export_geopackage(found, path, self._controller.store.project)
                messages.saved(self.tr("Saved as the layer “{}” in").format(table), path)
            except SimilarRegionsError as error:
                messages.error(str(error))

    def _reportable(self) -> Reportable | None:
        found = self._controller.found
        if found is None:
            return None
        story, results = found.story, [found.result]
        return Reportable(
            lambda name: story.document(results, query_name=name), found.settings, found.period
        )

    def _ask(self, kind: str, suffix: str, confirm: bool) -> Path | None:
        title = self.tr("Export the Results")
        return save_dialog(self, title, kind, f"similar_places{suffix}", confirm)
