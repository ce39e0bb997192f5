"""A window with a real canvas, message bar and dock, worked with real mouse and key events."""

from __future__ import annotations

import ast
import time
from functools import cache

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.gui import QgsGui, QgsLayerTreeMapCanvasBridge, QgsMapCanvas, QgsMessageBar
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, QPointF, Qt, QTimer
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import (
    QApplication,
    QFileDialog,
    QLineEdit,
    QMainWindow,
    QVBoxLayout,
    QWidget,
)

from similar_regions.core.sample import sample_town
from similar_regions.ui.dock.panel import Panel

LEFT, RIGHT, NO_BUTTON = (
    Qt.MouseButton.LeftButton,
    Qt.MouseButton.RightButton,
    Qt.MouseButton.NoButton,
)
NO_KEY = Qt.KeyboardModifier.NoModifier
DEGREES = QgsCoordinateReferenceSystem("EPSG:4326")
MERCATOR = QgsCoordinateReferenceSystem("EPSG:3857")

_TOWN = "Point?crs=EPSG:4326&field=name:string&field=category:string&field=price:double"

town = cache(sample_town)


def town_layer(name="Town", seed=0, east=0.0):
    """The sample town's points as a scratch layer, moved `east` degrees."""
    layer = QgsVectorLayer(_TOWN, name, "memory")
    layer.dataProvider().addFeatures(_town_features(seed, east))
    layer.updateExtents()
    return layer


@cache
def _town_features(seed, east):
    columns = {name: values.tolist() for name, values in town(seed).columns.items()}
    rows = zip(*(columns[name] for name in ("lon", "lat", "name", "category", "price")))
    rows = [(f"Point({lon + east} {lat})", values) for lon, lat, *values in rows]
    layer = make_layer(_TOWN, rows)
    return list(layer.getFeatures())


def make_layer(uri, rows, name="Layer"):
    """A scratch layer of (WKT, attributes) rows."""
    layer = QgsVectorLayer(uri, name, "memory")
    features = []
    for wkt, values in rows:
        features.append(QgsFeature(layer.fields()))
        features[-1].setGeometry(QgsGeometry.fromWkt(wkt))
        features[-1].setAttributes(list(values))
    layer.dataProvider().addFeatures(features)
    layer.updateExtents()
    return layer


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    QApplication.processEvents()
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
        QApplication.processEvents()


def send(widget, kind, pixel, button=NO_BUTTON, held=NO_BUTTON, keys=NO_KEY):
    """QTest.mouseMove moves the system's pointer, which an offscreen window does not have."""
    event = QMouseEvent(
        kind, QPointF(pixel), QPointF(widget.mapToGlobal(pixel)), button, held, keys
    )
    QApplication.sendEvent(widget, event)


def last_run():
    """The algorithm and the parameters of the newest entry in Processing's history."""
    if Qgis.QGIS_VERSION_INT >= 32400:
        entries = QgsGui.historyProviderRegistry().queryEntries(providerId="processing")
        command = entries[-1].entry["python_command"]
    else:
        from processing.core.ProcessingLog import ProcessingLog

        command = ProcessingLog.getLogEntries()[-1].text
    return map(ast.literal_eval, ast.parse(command, mode="eval").body.args)


class Desk:
    """Positions on the map are longitudes and latitudes; the canvas is in Web Mercator."""

    def __init__(self, render=False):
        self.project = QgsProject.instance()
        self.project.clear()
        self.window, self.canvas, self.bar = QMainWindow(), QgsMapCanvas(), QgsMessageBar()
        self.canvas.setDestinationCrs(MERCATOR)
        self.canvas.setRenderFlag(render)
        self.bridge = QgsLayerTreeMapCanvasBridge(self.project.layerTreeRoot(), self.canvas)
        self.bridge.setAutoSetupOnFirstLayer(False)
        self.window.setCentralWidget(QWidget())
        layout = QVBoxLayout(self.window.centralWidget())
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.canvas)
        # As in QGIS, messages lie over the map and do not resize it.
        self.bar.setParent(self.window.centralWidget())
        self.bar.resize(800, 40)
        self.active = None
        self.panel = Panel(self.project, self.canvas, self.bar, lambda: self.active)
        self.controller, self.store = self.panel.controller, self.panel.controller.store
        self.window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)
        self.window.resize(1200, 620)
        self.window.show()
        self.settle()

    def close(self):
        if not sip.isdeleted(self.panel):
            self.panel.remove()
            sip.delete(self.panel)
        wait_until(lambda: QgsApplication.taskManager().countActiveTasks() == 0)
        self.canvas.stopRendering()
        self.project.clear()
        sip.delete(self.bridge)
        sip.delete(self.window)

    def add(self, layer, zoom=True):
        self.project.addMapLayer(layer)
        if zoom:
            self.zoom(layer.extent().scaled(1.05))
        self.settle()
        return layer

    def zoom(self, degrees):
        transform = QgsCoordinateTransform(DEGREES, MERCATOR, self.project)
        self.canvas.setExtent(transform.transformBoundingBox(QgsRectangle(degrees)))
        self.canvas.refresh()

    def settle(self):
        """Wait until the dock has nothing left to do."""
        controller = self.controller
        QApplication.processEvents()
        wait_until(
            lambda: (
                not (
                    self.panel.cities.busy
                    or controller.busy
                    or controller.builder.title
                    or controller.exporter.title
                )
            )
        )

    def widget(self, name):
        widget = self.panel.findChild(QWidget, name)
        assert widget is not None, name
        return widget

    def press(self, name):
        QTest.mouseClick(self.widget(name), LEFT)
        self.settle()

    def answer_dialog(self, path):
        """Type a path into the file dialog that opens next."""

        def answer():
            dialog = next(d for d in self.panel.findChildren(QFileDialog) if d.isVisible())
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
            dialog.accept()

        QTimer.singleShot(0, answer)

    def pixel(self, lon, lat):
        crs = self.canvas.mapSettings().destinationCrs()
        point = QgsCoordinateTransform(DEGREES, crs, self.project).transform(QgsPointXY(lon, lat))
        return self.canvas.getCoordinateTransform().transform(point).toQPointF().toPoint()

    def click(self, lon, lat, button=LEFT):
        send(self.canvas.viewport(), QEvent.Type.MouseMove, self.pixel(lon, lat))
        QTest.mouseClick(self.canvas.viewport(), button, pos=self.pixel(lon, lat))

    def drag(self, lon0, lat0, lon1, lat1, keys=NO_KEY, settle=True):
        start, end, map_ = self.pixel(lon0, lat0), self.pixel(lon1, lat1), self.canvas.viewport()
        QTest.mousePress(map_, LEFT, keys, start)
        for pixel in ((start + end) / 2, end):
            send(map_, QEvent.Type.MouseMove, pixel, held=LEFT, keys=keys)
        QTest.mouseRelease(map_, LEFT, keys, end)
        if settle:
            self.settle()

    def row(self, row):
        """The middle of a row of the list of matches."""
        matches = self.panel.results.list
        matches.scrollTo(matches.model().index(row))
        return matches.visualRect(matches.model().index(row)).center()

    def choose(self, row, keys=NO_KEY):
        QTest.mouseClick(self.panel.results.list.viewport(), LEFT, keys, self.row(row))
        self.settle()

    @property
    def matches(self):
        return self.panel.results.list.model().matches

    @property
    def places(self):
        """The outlines in the project's scratch layer, by rank."""
        features = sorted(self.panel.layers.scratch().getFeatures(), key=lambda f: f["rank"])
        return [feature.geometry() for feature in features]

    @property
    def message(self):
        item = self.bar.currentItem()
        return item.text() if item else ""

    def degrees(self, geometry):
        """A geometry of the canvas in degrees."""
        geometry = QgsGeometry(geometry)
        crs = self.canvas.mapSettings().destinationCrs()
        geometry.transform(QgsCoordinateTransform(crs, DEGREES, self.project))
        return geometry
