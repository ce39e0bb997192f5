"""The top of the dock: the layer, its categories, what was read, and the query's tools."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.core import QgsGeometry, QgsMapLayerProxyModel, QgsVectorLayer
from qgis.gui import QgsCheckableComboBox
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtWidgets import (
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from ....core.errors import SimilarRegionsError
from ....core.gis.sources.reading import Report
from ... import wording
from ...parameters.attributes import CATEGORY_FIELDS, MEMBERS
from ...parameters.kinds import tr
from ...parameters.queries import RADIUS
from ...parameters.request import read_attributes
from ..map.overlay import CircleTool, Overlay, PolygonTool, QueryTool, RectangleTool
from ..state.controller import Controller
from .form import Form
from .layerchoices import CityLayersRow
from .parts import button, note, rows, tick

# OpenStreetMap has thousands of keys, and the commonest come first.
_MAX_OFFERED = 200


class Header(QWidget):
    """All that a first search needs."""

    def __init__(
        self, controller: Controller, form: Form, overlay: Overlay, active_layer: Callable[[], Any]
    ) -> None:
        super().__init__()
        self._controller, self._store = controller, controller.store
        self._active_layer = active_layer
        self._canvas = canvas = controller.view.canvas
        self._former_tool: Any = None
        editor = controller.editor

        def outline() -> QgsGeometry:
            return overlay.query.geometry

        self.tools: dict[str, QueryTool] = {
            "rectangle": RectangleTool(canvas, outline),
            "polygon": PolygonTool(canvas, outline),
            "circle": CircleTool(canvas, outline, editor.around),
        }
        for tool in self.tools.values():
            tool.drawn.connect(editor.draw)
            tool.moved.connect(editor.move)

        self._layers = form.layers(QgsMapLayerProxyModel.Filter.HasGeometry, self.tr("None"))
        self._layers.setObjectName("layer")
        self._layers.setToolTip(
            self.tr("<p>The layer to search. A polygon or line counts by a point on it.</p>")
        )
        categories = form.widget(CATEGORY_FIELDS)
        self._summary, self._remarks = QLabel(objectName="summary"), note()
        self._summary.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._remarks.setObjectName("remarks")
        layout = rows(self)
        layout.setContentsMargins(0, 0, 0, 0)
        tip = self.tr("Get the places of another city from OpenStreetMap or Overture.")
        self.get_city = button("another_city", "getplaces", self.tr("Get places"), tip, None, False)
        points = QHBoxLayout()
        points.setSpacing(2)
        points.addWidget(self._layers, 1)
        points.addWidget(self.get_city)
        layout.addRow(self.tr("Points"), points)
        layout.addRow(self.tr("Categories"), categories)
        MembersRow(controller, form, layout)
        layout.addRow("", self._summary)
        layout.addRow(self._remarks)
        CityLayersRow(self._store, layout)
        layout.addRow(self.tr("Query"), self._query_row(form))

        self._layers.layerChanged.connect(self._layer_picked)
        self._store.changed.connect(self._follow)
        controller.source_changed.connect(self._describe)
        controller.source_changed.connect(self._show_table)
        controller.status_changed.connect(self._describe)
        canvas.mapToolSet.connect(self._follow)
        self._follow()

    def arm(self, name: str = "rectangle") -> None:
        """Make one of our tools the canvas's."""
        if not self._armed():
            self._former_tool = self._canvas.mapTool()
        self._canvas.setMapTool(self.tools[name])

    def disarm(self) -> None:
        """Give the canvas back the tool that it had before ours."""
        if self._armed():
            self._canvas.unsetMapTool(self._canvas.mapTool())
            if self._former_tool is not None and not sip.isdeleted(self._former_tool):
                self._canvas.setMapTool(self._former_tool)

    def _armed(self) -> bool:
        return any(self._canvas.mapTool() is tool for tool in self.tools.values())

    def _query_row(self, form: Form) -> QHBoxLayout:
        texts = {
            "rectangle": (self.tr("Rectangle"), self.tr("Drag a rectangle on the map.")),
            "polygon": (
                self.tr("Polygon"),
                self.tr("Click a polygon's corners, then right-click."),
            ),
            "circle": (self.tr("Circle"), self.tr("Click the centre of a circle of this radius.")),
        }
        moving = self.tr("Drag the query to move it, or hold Shift to draw inside it.")
        self._buttons: dict[str, QToolButton] = {}
        for name, (text, tip) in texts.items():
            toggle = partial(self._toggle, name)
            self._buttons[name] = button(name, name, text, f"{tip} {moving}", toggle, False)
            self._buttons[name].setCheckable(True)
        tip = self.tr(
            "Use the selected features as the query. Points get the radius. Of several separate "
            "places, the search looks for what is like them all."
        )
        selection = button(
            "selection", "selection", self.tr("Selection"), tip, self._use_selection, False
        )
        self._radius = radius = form.widget(RADIUS)
        radius.setAccessibleName(self.tr("Radius"))
        text, tip = self.tr("Clear"), self.tr("Remove the query, the wishes and the results.")
        clear = self._controller.editor.clear
        self._clear = button("clear", "/mActionDeleteSelected", text, tip, clear, False)
        row = QHBoxLayout()
        row.setSpacing(2)
        for widget in (*self._buttons.values(), selection, radius, self._clear):
            row.addWidget(widget)
        return row

    def _toggle(self, name: str) -> None:
        if self._buttons[name].isChecked():
            self.arm(name)
        else:
            self.disarm()
        self._follow()

    def _use_selection(self) -> None:
        candidates = [self._active_layer(), *self._store.project.mapLayers().values()]
        layers = [
            layer
            for layer in candidates
            if isinstance(layer, QgsVectorLayer) and layer.selectedFeatureCount()
        ]
        if not layers or (layers[0] is not candidates[0] and len(layers) > 1):
            self._controller.messages.inform(
                self.tr("Select features of the active layer, such as your best store, and retry.")
            )
            return
        try:
            self._controller.editor.use_selection(layers[0])
        except SimilarRegionsError as error:
            self._controller.messages.error(str(error))

    def _layer_picked(self, layer: Any) -> None:
        if layer is not self._store.layer():
            self._controller.choose_layer(layer)

    def _show_table(self) -> None:
        source, layer = self._controller.source, self._store.layer()
        table = layer is not None and not layer.isSpatial()
        if table and source and source.reading and not self._store.settings.query:
            self._controller.view.show_table(source.reading.lonlat)

    def _follow(self) -> None:
        blocked = self._layers.blockSignals(True)
        self._layers.setLayer(self._store.layer())
        self._layers.blockSignals(blocked)
        settings = self._store.settings
        self._clear.setEnabled(settings.has_question)
        shapes = filter(None, (settings.query, *settings.like))
        circling = self._canvas.mapTool() is self.tools["circle"]
        self._radius.setEnabled(circling or not all(shape.is_polygon for shape in shapes))
        for name, tool in self.tools.items():
            self._buttons[name].setEnabled(settings.has_source)
            self._buttons[name].setChecked(self._canvas.mapTool() is tool)

    def _describe(self) -> None:
        source, lines = self._controller.source, []
        if source and source.atlas:
            self._summary.setText(
                self.tr("Atlas of {}").format(wording.points(source.atlas.points))
            )
            text = self.tr("“{name}”, for queries of {least} to {most}")
            least, most = map(wording.length, source.atlas.sizes)
            lines = [text.format(name=source.name, least=least, most=most)]
            if source.timed:
                lines.append(self.tr("The atlas holds all points, whatever the map's time range."))
        elif source and source.reading:
            report = source.reading.report
            self._summary.setText(self._counts(report))
            self._summary.setToolTip(wording.tooltip(report.notes))
            text = self.tr("Skipped {count} with {reason}.")
            lines = [
                text.format(count=wording.amount(count), reason=reason)
                for reason, count in report.skipped.items()
            ]
            if source.timed:
                lines.insert(0, self.tr("Only the points in the map's time range count."))
            lines += report.warnings
        else:
            busy = self._store.settings.has_source and self._controller.busy
            self._summary.setText(self.tr("Reading…") if busy else self.tr("Nothing read"))
            self._summary.setToolTip("")
        self._remarks.setText(" ".join(lines))
        self._remarks.setVisible(bool(lines))

    def _counts(self, report: Report) -> str:
        points, count = wording.points(report.points), wording.amount(report.categories)
        if self._store.settings.learns_topics:
            return self.tr("{}, {} topics").format(points, count)
        if report.categories == 1:
            return self.tr("{}, 1 category").format(points)
        return self.tr("{}, {} categories").format(points, count) if report.categories else points


class MembersRow(QObject):
    """A line of a form that is there only while the category fields have members."""

    def __init__(self, controller: Controller, form: Form, layout: QFormLayout) -> None:
        super().__init__(layout)
        self._controller = controller
        self._label, self._combo = QLabel(self.tr("Members")), form.narrow(QgsCheckableComboBox())
        layout.addRow(self._label, self._combo)
        ticked = self._combo.checkedItemsChanged
        form.bind(self._combo, "members", tr(MEMBERS.help), ticked, self._ticked, self._show)
        controller.source_changed.connect(self._show)

    def _ticked(self) -> str:
        return ", ".join(self._combo.checkedItems())

    def _show(self, _setting: str = "") -> None:
        settings, source = self._controller.store.settings, self._controller.source
        combo = self._combo
        names = [combo.itemText(row) for row in range(combo.count())]
        chosen = list(read_attributes(settings.arguments()).members)
        # While the layer is read again, the list stays, since the user may be ticking more.
        offered = names if settings.layer else []
        if source:
            offered = list(source.reading.report.offered[:_MAX_OFFERED]) if source.reading else []
            chosen = chosen or list(source.reading.report.members if source.reading else ())
        offered = list(dict.fromkeys([*offered, *chosen]))
        tick(combo, offered, chosen, "")
        for widget in (self._label, combo):
            widget.setVisible(bool(offered))
