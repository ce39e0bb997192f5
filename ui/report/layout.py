"""A document as a print layout, which the user can edit. For the main thread."""

from __future__ import annotations

import base64
import json
import unicodedata
from collections.abc import Sequence
from itertools import count, groupby
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsExpressionContextUtils,
    QgsFillSymbol,
    QgsLayoutFrame,
    QgsLayoutItemLabel,
    QgsLayoutItemManualTable,
    QgsLayoutItemMap,
    QgsLayoutItemPage,
    QgsLayoutItemPicture,
    QgsLayoutItemScaleBar,
    QgsLayoutItemShape,
    QgsLayoutMeasurement,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLayoutTable,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsPrintLayout,
    QgsProject,
    QgsRectangle,
    QgsRuleBasedLabeling,
    QgsRuleBasedRenderer,
    QgsTableCell,
    QgsTextFormat,
    QgsUnitTypes,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from shapely.geometry import mapping

from ...core.gis.projection import crs_of
from ...core.language import tr
from ...core.regions.metric import MetricFrame, mapped
from ...core.report.document import Document
from ...core.report.drawing import RULE, ink_on
from ...core.report.maps import BADGE_RADIUS, LAND, PATCH_OPACITY, Map, round_length
from ...core.storage import atomic_path
from .backdrop import Backdrop
from .pages import (
    CELL_MARGIN,
    HEADER_FILL,
    MILLIMETRES,
    Cells,
    Fill,
    Item,
    Picture,
    Style,
    Words,
    svg_picture,
    typeset,
)

# The variable of a map that holds its number. It shows only the features of that number.
_MAP = "report_map"
_POINTS = MILLIMETRES * 72 / 25.4


def add_layout(document: Document, backdrop: Backdrop, project: QgsProject) -> QgsPrintLayout:
    """Add a layout to the project, with layers of its own for what the report draws on its maps."""
    manager, title = project.layoutManager(), document.title
    names = (title if number == 1 else f"{title} ({number})" for number in count(1))
    name = next(each for each in names if not manager.layoutByName(each))
    pages = typeset(document.with_maps(backdrop.over))
    drawing = _Drawing([item for page in pages for item in page if _is_map(item)])
    layers = drawing.layers(project)
    # Hidden on the canvas, where they would show nothing.
    group = project.layerTreeRoot().addGroup(name)
    group.setItemVisibilityChecked(False)
    group.setExpanded(False)
    for layer in project.addMapLayers(layers, False):
        group.addLayer(layer)

    layout = QgsPrintLayout(project)
    layout.setName(name)
    layout.undoStack().blockCommands(True)
    setter = _Setter(layout, [*layers, *(it for it in backdrop.layers if it.project())], backdrop)
    for page in pages:
        setter.add_page(page)
    layout.undoStack().blockCommands(False)
    manager.addLayout(layout)
    return layout


def _is_map(item: Item) -> bool:
    return isinstance(item.content, Map) and item.content.frame is not None


class _Setter:
    """Turns the items of pages into those of a layout."""

    def __init__(self, layout: QgsPrintLayout, layers: list[Any], backdrop: Backdrop) -> None:
        self._layout, self._layers, self._backdrop = layout, layers, backdrop
        self._page, self._maps = -1, count(1)

    def add_page(self, items: Sequence[Item]) -> None:
        page = QgsLayoutItemPage(self._layout)
        page.setPageSize("A4", QgsLayoutItemPage.Orientation.Portrait)
        self._layout.pageCollection().addPage(page)
        self._page += 1
        # Rows of one table share their list of widths.
        for _, run in groupby(items, lambda it: id(getattr(it.content, "widths", it))):
            item, *more = run
            content = item.content
            if isinstance(content, Cells):
                self._table([item, *more])
            elif isinstance(content, Words):
                self._label(content, item)
            elif isinstance(content, Fill):
                shape = QgsLayoutItemShape(self._layout)
                paint = {"color": content.colour, "outline_style": "no"}
                shape.setSymbol(QgsFillSymbol.createSimple(paint))
                self._place(shape, item)
            elif isinstance(content, Picture):
                self._picture(content, item)
            elif content.frame:
                self._map(content, content.frame, item)
            else:
                self._picture(svg_picture(content.picture(item.width)), item)

    def _label(self, words: Words, item: Item) -> None:
        label = QgsLayoutItemLabel(self._layout)
        # The label wraps its own lines at spaces, so that it stays easy to edit.
        lines = (line if line[-1:].isspace() else f"{line}\n" for line in words.lines)
        label.setText(_literal(_from_the_left("".join(lines).rstrip())))
        if hasattr(label, "setTextFormat"):  # from QGIS 3.24
            label.setTextFormat(_format(words.style))
        else:
            label.setFont(_format(words.style).toQFont())
            label.setFontColor(QColor(words.style.colour))
        label.setHAlign(Qt.AlignmentFlag.AlignRight if words.right else Qt.AlignmentFlag.AlignLeft)
        self._place(label, item._replace(height=item.height + 4))

    def _picture(self, content: Picture, item: Item) -> None:
        picture, formats = QgsLayoutItemPicture(self._layout), QgsLayoutItemPicture.Format
        kind = formats.FormatSVG if content.data.startswith(b"<svg") else formats.FormatRaster
        picture.setPicturePath("base64:" + base64.b64encode(content.data).decode(), kind)
        self._place(picture, item)

    def _table(self, items: Sequence[Item]) -> None:
        rows = [item.content for item in items if isinstance(item.content, Cells)]
        table, rule = QgsLayoutItemManualTable.create(self._layout), 0.15
        self._layout.addMultiFrame(table)
        table.setHeaderMode(QgsLayoutTable.HeaderMode.NoHeaders)
        table.setTableContents([[_cell(row, at) for at in range(len(row.cells))] for row in rows])
        table.setCellMargin(CELL_MARGIN * MILLIMETRES)
        table.setColumnWidths([(it - 2 * CELL_MARGIN) * MILLIMETRES for it in rows[0].widths])
        table.setRowHeights([(it.height - 2 * CELL_MARGIN) * MILLIMETRES - rule for it in items])
        table.setVerticalGrid(False)
        table.setGridColor(QColor(RULE))
        table.setGridStrokeWidth(rule)
        frame = QgsLayoutFrame(self._layout, table)
        table.addFrame(frame)
        # A frame drops the rows that do not fit, so it has a little to spare.
        self._move(frame, items[0]._replace(height=sum(item.height for item in items) + 8))

    def _map(self, figure: Map, frame: MetricFrame, item: Item) -> None:
        drawn, extent = QgsLayoutItemMap(self._layout), QgsRectangle(*figure.extent)
        self._place(drawn, item)
        drawn.setCrs(crs_of(frame))
        drawn.setLayers(self._layers)
        drawn.setKeepLayerSet(True)
        drawn.setLayerStyleOverrides(self._backdrop.styles)
        drawn.setKeepLayerStyles(bool(self._backdrop.styles))
        self._backdrop.keep_time(drawn)
        QgsExpressionContextUtils.setLayoutItemVariable(drawn, _MAP, next(self._maps))
        drawn.zoomToExtent(extent)
        drawn.setBackgroundColor(QColor(LAND))
        drawn.setFrameEnabled(True)
        drawn.setFrameStrokeColor(QColor("#c3cad3"))
        drawn.setFrameStrokeWidth(QgsLayoutMeasurement(0.2))
        bar, length = QgsLayoutItemScaleBar(self._layout), round_length(extent.width() / 5)
        bar.setLinkedMap(drawn)
        bar.setStyle("Line Ticks Up")
        bar.setUnits(QgsUnitTypes.DistanceUnit.DistanceMeters)
        bar.setMapUnitsPerScaleBarUnit(1000 if length >= 1000 else 1)
        bar.setUnitLabel(tr("km") if length >= 1000 else tr("m"))
        bar.setNumberOfSegmentsLeft(0)
        bar.setNumberOfSegments(1)
        bar.setUnitsPerSegment(length)
        bar.setHeight(1)
        bar.setLabelBarSpace(0.5)
        bar.setTextFormat(_format(Style(10)))
        bar.setBackgroundEnabled(True)
        self._place(
            bar,
            item._replace(left=item.left + 4, top=item.top + item.height - 32, width=4, height=4),
        )

    def _place(self, made: Any, item: Item) -> None:
        self._layout.addLayoutItem(made)
        self._move(made, item)

    def _move(self, made: Any, item: Item) -> None:
        left, top, width, height = (MILLIMETRES * length for length in item[1:])
        made.attemptResize(QgsLayoutSize(width, height))
        made.attemptMove(QgsLayoutPoint(left, top), page=self._page)


class _Drawing:
    """What a report draws on its maps, as three layers with a rule for each symbol."""

    def __init__(self, maps: Sequence[Item]) -> None:
        self._features: dict[str, list[dict[str, Any]]] = {"labels": [], "dots": [], "areas": []}
        self._symbols: dict[str, dict[tuple[str, str], int]] = {name: {} for name in self._features}
        for number, item in enumerate(maps, 1):
            if isinstance(item.content, Map) and item.content.frame:
                self._number, self._frame = number, item.content.frame
                self._add_map(item.content, item.width)

    def layers(self, project: QgsProject) -> list[QgsVectorLayer]:
        """The topmost first. Their files are attached to the project, and so are saved with it."""
        titles = {"labels": tr("Labels"), "dots": tr("Points"), "areas": tr("Areas")}
        layers = []
        for name, features in self._features.items():
            if features:
                path = project.createAttachedFile(f"{name}.geojson")
                with atomic_path(path) as draft:
                    draft.write_text(
                        json.dumps({"type": "FeatureCollection", "features": features})
                    )
                layers.append(QgsVectorLayer(path, titles[name], "ogr"))
                self._style(layers[-1], name)
        return layers

    def _add_map(self, figure: Map, width: float) -> None:
        for fill, shapes in figure.patches.items():
            colour = f"#{round(255 * PATCH_OPACITY):02x}{fill[1:]}"
            symbol = {"color": colour, "outline_color": "#fff", "outline_width": 0.07}
            for shape in shapes:
                self._add("areas", self._polygons(shape), symbol)
        for shape, colour, dashed in figure.outlines:
            symbol = {"style": "no", "outline_color": colour, "outline_width": 2 * MILLIMETRES}
            symbol["outline_style"] = "dash" if dashed else "solid"
            self._add("areas", self._polygons(shape), symbol)
        for xy, fill, size, name, opacity in figure.all_dots(width):
            symbol = {"color": f"#{round(255 * opacity):02x}{fill[1:]}", "outline_style": "no"}
            points = {"type": "MultiPoint", "coordinates": self._degrees(xy).tolist()}
            self._add("dots", points, {**symbol, "size": round(size * MILLIMETRES, 1)}, name)
        for spot, text, badge, fill in figure.spread_labels(width):
            size = (2 * BADGE_RADIUS if badge else 3.2) * MILLIMETRES
            point = {"type": "Point", "coordinates": self._degrees(np.array([spot]))[0].tolist()}
            symbol = {"color": fill, "outline_color": "#fff", "size": size}
            self._add("labels", point, symbol, name=text, badge=badge, ink=ink_on(fill))

    def _add(
        self, layer: str, geometry: Any, symbol: dict[str, Any], title: str = "", **cells: str
    ) -> None:
        known = self._symbols[layer]
        number = known.setdefault((json.dumps(symbol), title), len(known))
        properties = {"map": self._number, "symbol": number, **cells}
        self._features[layer].append(
            {"type": "Feature", "geometry": geometry, "properties": properties}
        )

    def _degrees(self, xy: Any) -> Any:
        return self._frame.unproject(np.reshape(xy, (-1, 2))).round(7)

    def _polygons(self, shape: Any) -> dict[str, Any]:
        parts = [mapping(mapped(part, self._degrees)) for part in getattr(shape, "geoms", [shape])]
        rings = [part["coordinates"] for part in parts if part["type"] == "Polygon"]
        return {"type": "MultiPolygon", "coordinates": rings}

    def _style(self, layer: QgsVectorLayer, name: str) -> None:
        root, kind = (
            QgsRuleBasedRenderer.Rule(None),
            QgsFillSymbol if name == "areas" else QgsMarkerSymbol,
        )
        for (symbol, title), number in self._symbols[name].items():
            made = kind.createSimple({key: str(it) for key, it in json.loads(symbol).items()})
            rule = f'"map" = @{_MAP} AND "symbol" = {number}'
            root.appendChild(QgsRuleBasedRenderer.Rule(made, 0, 0, rule, title))
        layer.setRenderer(QgsRuleBasedRenderer(root))
        if name == "labels":
            layer.setLabeling(_labelling({it["properties"]["ink"] for it in self._features[name]}))
            layer.setLabelsEnabled(True)


def _labelling(inks: set[str]) -> QgsRuleBasedLabeling:
    """A badge's number on its disc, and a name beside its position."""
    placements = (
        Qgis.LabelPlacement if Qgis.QGIS_VERSION_INT >= 32600 else QgsPalLayerSettings.Placement
    )
    root = QgsRuleBasedLabeling.Rule(None)

    def add(field: str, style: Style, rule: str, distance: float = 0) -> None:
        settings, text = QgsPalLayerSettings(), _format(style)
        halo = text.buffer()
        halo.setEnabled(bool(distance))
        halo.setSize(0.4)
        text.setBuffer(halo)
        settings.fieldName, settings.dist, settings.displayAll = field, distance, not distance
        settings.placement = placements.AroundPoint if distance else placements.OverPoint
        settings.setFormat(text)
        root.appendChild(QgsRuleBasedLabeling.Rule(settings, 0, 0, f'"map" = @{_MAP} AND {rule}'))

    for ink in sorted(inks):
        add("badge", Style(11, True, ink), f"\"ink\" = '{ink}'")
    add("name", Style(11, True), "\"badge\" <> ''", (BADGE_RADIUS + 3) * MILLIMETRES)
    add("name", Style(10), "\"badge\" = ''", 4 * MILLIMETRES)
    return QgsRuleBasedLabeling(root)


def _cell(row: Cells, column: int) -> QgsTableCell:
    words, marked = row.cells[column], bool(row.badge) and not column
    cell = QgsTableCell("\n".join(_from_the_left(line.rstrip()) for line in words.lines))
    cell.setTextFormat(_format(words.style))
    sides = Qt.AlignmentFlag
    side = sides.AlignHCenter if marked else sides.AlignRight if words.right else sides.AlignLeft
    cell.setHorizontalAlignment(side)
    if marked or row.header:
        cell.setBackgroundColor(QColor(row.badge if marked else HEADER_FILL))
    return cell


def _format(style: Style) -> QgsTextFormat:
    text = QgsTextFormat()
    text.setFont(style.font())
    text.setSize(style.size * _POINTS)
    text.setColor(QColor(style.colour))
    return text


def _from_the_left(text: str) -> str:
    """QGIS would set a whole line from the right if it began with an Arabic or Hebrew name."""
    mixed = {"L"} < {"L", "R", "AL"} & set(map(unicodedata.bidirectional, text))
    return f"\u200e{text}" if mixed else text


def _literal(text: str) -> str:
    """A label would work out what stands between [% and %], and replace $CURRENT_DATE."""
    text = text.replace("[%", "[% '[' %]%")
    return text.replace("$CURRENT_DATE", "[% '$' %]CURRENT_DATE")
