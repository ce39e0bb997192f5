"""The project's layers under a report's maps.

Only the main thread may touch a layer. So it starts each drawing, as it does for the map canvas,
and the worker that writes the report waits for the picture.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsCoordinateTransformContext,
    QgsDateTimeRange,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsFillSymbol,
    QgsLineSymbol,
    QgsMapLayerStyle,
    QgsMapRendererParallelJob,
    QgsMapSettings,
    QgsMarkerSymbol,
    QgsProject,
    QgsRectangle,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QSize, QThread, pyqtSignal
from qgis.PyQt.QtGui import QColor, QImage, QPainter
from qgis.PyQt.QtSvg import QSvgRenderer

from ...core.errors import FileError
from ...core.gis.projection import crs_of
from ...core.language import tr
from ...core.progress import Progress
from ...core.report.maps import LAND, Map
from ..scratch import has_role

# Seconds to wait for the main thread, which a script may be holding.
_PATIENCE = 60
_GEOMETRY = QgsWkbTypes.GeometryType


@dataclass(frozen=True, eq=False)
class Backdrop:
    """What lies under a report's own drawing: `layers`, the topmost first. For the main thread.

    Layers that the user has not styled get quiet `styles`, by their ids. Where the searched layer
    or the reference is `styled` and visible, it stands in for the report's own dots.
    """

    layers: list[Any]
    styles: dict[str, str]
    styled: tuple[bool, bool]
    credits: str
    project: QgsProject | None
    context: QgsCoordinateTransformContext
    period: QgsDateTimeRange | None

    @classmethod
    def of(
        cls,
        project: QgsProject | None,
        context: QgsCoordinateTransformContext,
        points: tuple[Any, Any],
        inputs: Sequence[Any] = (),
        period: QgsDateTimeRange | None = None,
    ) -> Backdrop:
        """The visible layers, and any streets among the `inputs` that the project does not hold.

        `points` are the searched layer and the reference, either of which may be None.
        """
        shown = _visible(project)
        own = [each for each in (*points, *inputs) if each is not None]
        outside = [each for each in own if not (project and project.mapLayer(each.id()))]
        streets = [each.clone() for each in outside if _has(each, _GEOMETRY.LineGeometry)]
        # The report draws the points of its own inputs itself, or only their names.
        drawn = [each for each in own if _has(each, _GEOMETRY.PointGeometry) or each in points]
        layers = [*streets, *(it for it in shown if not (it in drawn and _unstyled(it)))]
        styles = {each.id(): _quiet_style(each) for each in layers if _unstyled(each)}
        styled = points[0] in layers, (points[1] or points[0]) in layers
        return cls(
            layers, styles, styled, _credits([*own, *shown], project), project, context, period
        )

    def over(self, figure: Map) -> Map:
        """A map without the points that these layers show already."""
        shown = figure.frame and self.styled[figure.on_reference]
        return replace(figure, scenery=None) if shown else figure

    def keep_time(self, drawing: Any) -> None:
        """Have a map show the time range that was searched."""
        if self.period is not None:
            drawing.setIsTemporal(True)
            drawing.setTemporalRange(self.period)


@dataclass(eq=False)
class _Order:
    """One backdrop that a worker waits for."""

    figure: Map
    size: QSize
    sharpness: float
    image: QImage | None = None
    errors: list[str] = field(default_factory=list)
    started: bool = False
    done: threading.Event = field(default_factory=threading.Event)


class MapRenderer(QObject):
    """Draws one map at a time. Make it on the main thread, and `close` it from any."""

    _ordered, _closed = pyqtSignal(object), pyqtSignal()

    def __init__(self, backdrop: Backdrop) -> None:
        super().__init__()
        # Why layers are missing from the maps so far.
        self.errors: list[str] = []
        self._backdrop, self._layers = backdrop, list(backdrop.layers)
        # Python must hold a job and its layers until it has ended.
        self._job: Any = None
        self._order: _Order | None = None
        self._ordered.connect(self._start)
        self._closed.connect(self._release)

    def image(self, figure: Map, width: float, sharpness: float, progress: Progress) -> QImage:
        """A map's ground over the backdrop, with `sharpness` pixels for each of the page's."""
        size = QSize(round(width * sharpness), round(figure.height(width) * sharpness))
        if self._layers and figure.frame:
            image = self._drawn(_Order(figure, size, sharpness), progress)
        else:
            image = QImage(size, QImage.Format.Format_RGB32)
            image.fill(QColor(LAND))
        painter = QPainter(image)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        QSvgRenderer(figure.ground(width, "none").encode()).render(painter)
        painter.end()
        return image

    def close(self) -> None:
        """Have the main thread stop drawing, and let go of the layers."""
        self._closed.emit()

    def _drawn(self, order: _Order, progress: Progress) -> QImage:
        asked = time.monotonic()
        self._ordered.emit(order)
        if QThread.currentThread() == self.thread():
            self._job.waitForFinished()
            self._finish()
        while not order.done.wait(0.02):
            progress.check()
            if not order.started and time.monotonic() > asked + _PATIENCE:
                break
        if order.image is None:
            raise FileError(tr("QGIS was too busy to draw the report's maps. Try again."))
        self.errors += order.errors
        return order.image.convertToFormat(QImage.Format.Format_RGB32)

    def _start(self, order: _Order) -> None:
        self._order, order.started = order, True
        self._job = QgsMapRendererParallelJob(self._settings(order))
        self._job.finished.connect(self._finish)
        self._job.start()

    def _settings(self, order: _Order) -> QgsMapSettings:
        settings, backdrop = QgsMapSettings(), self._backdrop
        settings.setLayers([layer for layer in self._layers if not sip.isdeleted(layer)])
        settings.setLayerStyleOverrides(backdrop.styles)
        if order.figure.frame:
            settings.setDestinationCrs(crs_of(order.figure.frame))
        settings.setTransformContext(backdrop.context)
        settings.setOutputSize(order.size)
        settings.setOutputDpi(96 * order.sharpness)
        settings.setExtent(QgsRectangle(*order.figure.extent))
        settings.setBackgroundColor(QColor(LAND))
        backdrop.keep_time(settings)
        context, project = QgsExpressionContext(), backdrop.project
        context.appendScope(QgsExpressionContextUtils.globalScope())
        if project is not None and not sip.isdeleted(project):
            if project.backgroundColor() != QColor("white"):
                settings.setBackgroundColor(project.backgroundColor())
            settings.setPathResolver(project.pathResolver())
            settings.setLabelingEngineSettings(project.labelingEngineSettings())
            context.appendScope(QgsExpressionContextUtils.projectScope(project))
        context.appendScope(QgsExpressionContextUtils.mapSettingsScope(settings))
        settings.setExpressionContext(context)
        return settings

    def _finish(self) -> None:
        order = self._order
        if order and self._job and not (order.done.is_set() or self._job.isActive()):
            order.image = self._job.renderedImage()
            order.errors = [error.message for error in self._job.errors()]
            order.done.set()

    def _release(self) -> None:
        job, self._job, self._order = self._job, None, None
        if job:
            job.cancel()
        self._layers = []
        # Copies of layers must end on this thread. The project's own may yet go into a layout.
        living = (layer for layer in self._backdrop.layers if not sip.isdeleted(layer))
        self._backdrop.layers[:] = [layer for layer in living if layer.project()]


def _visible(project: QgsProject | None) -> list[Any]:
    if project is None:
        return []
    root = project.layerTreeRoot()
    checked = root.checkedLayers()
    shown = [layer for layer in root.layerOrder() if layer in checked and layer.isValid()]
    return [it for it in shown if it.isSpatial() and not has_role(it, "matches", "query", "sites")]


def _has(layer: Any, geometry: Any) -> bool:
    return isinstance(layer, QgsVectorLayer) and layer.geometryType() == geometry


def _unstyled(layer: Any) -> bool:
    """Whether a layer looks as QGIS first shows it: the default symbol, in a random colour."""
    renderer = layer.renderer() if isinstance(layer, QgsVectorLayer) else None
    if not isinstance(renderer, QgsSingleSymbolRenderer) or layer.labelsEnabled():
        return False
    symbol, default = renderer.symbol(), QgsSymbol.defaultSymbol(layer.geometryType())
    if default is None or symbol.symbolLayerCount() != 1 or symbol.hasDataDefinedProperties():
        return False
    default.setColor(symbol.color())
    scheme = QgsApplication.colorSchemeRegistry().randomStyleColorScheme()
    random = [colour.name() for colour, _ in scheme.fetchColors()] if scheme else []
    same = symbol.symbolLayer(0).properties() == default.symbolLayer(0).properties()
    return bool(same and (not random or symbol.color().name() in random))


def _quiet_style(layer: QgsVectorLayer) -> str:
    """Thin grey lines or small grey dots, as a style for a map to use in place of the layer's."""
    if _has(layer, _GEOMETRY.PointGeometry):
        dot = {"size": "0.6", "color": "#a9afb5", "outline_style": "no"}
        symbol = QgsMarkerSymbol.createSimple(dot)
    elif _has(layer, _GEOMETRY.LineGeometry):
        symbol = QgsLineSymbol.createSimple({"width": "0.12", "color": "#c3c8ce"})
    else:
        edge = {"style": "no", "outline_width": "0.15", "outline_color": "#c3c8ce"}
        symbol = QgsFillSymbol.createSimple(edge)
    stand_in = QgsVectorLayer(
        QgsWkbTypes.displayString(layer.wkbType()) + "?crs=EPSG:4326", "", "memory"
    )
    stand_in.setRenderer(QgsSingleSymbolRenderer(symbol))
    style = QgsMapLayerStyle()
    style.readFromLayer(stand_in)
    return str(style.xmlData())


def _credits(layers: Iterable[Any], project: QgsProject | None) -> str:
    """The rights, licences and attributions of some layers, which a map must pass on."""
    texts = []
    for layer in layers:
        record, server = layer.metadata(), layer.serverProperties()
        # QuickMapServices stores a basemap's credit as the attribution, which moved in QGIS 3.38.
        attribution = (server if hasattr(server, "attribution") else layer).attribution()
        own = [*record.rights(), *record.licenses(), attribution]
        if not any(own) and "tile.openstreetmap." in layer.source():
            own = ["© OpenStreetMap contributors"]
        texts += own
    if project and project.readBoolEntry("CopyrightLabel", "/Enabled")[0]:
        texts.append(project.readEntry("CopyrightLabel", "/Label")[0])
    return "; ".join(dict.fromkeys(filter(None, (" ".join(text.split()) for text in texts))))
