"""A search as a print layout, which the user can edit and save as a PDF."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from itertools import count
from typing import Any

from qgis.core import (
    QgsExpressionContextUtils,
    QgsLayoutItemLabel,
    QgsLayoutItemMap,
    QgsLayoutItemPage,
    QgsLayoutItemPicture,
    QgsLayoutItemScaleBar,
    QgsLayoutMeasurement,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsPrintLayout,
    QgsProject,
    QgsTextFormat,
    QgsUnitTypes,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor, QFontMetricsF

from ...core.errors import LimitError
from ...core.gis.outputs.results import MappedAnswer
from ...core.gis.projection import crs_of
from ...core.language import tr
from .. import wording
from .backdrop import SHOWN_RANK, Backdrop, overlay
from .story import (
    Story,
    counts_plot,
    example_title,
    explanation,
    heading,
    map_key,
    scale_note,
    verdict,
)
from .views import MapView, MapViews, round_length

MAX_PAGES = 100

# An upright A4 page, in millimetres.
_LEFT, _TOP, _WIDTH, _FOOT = 18, 16, 174, 281
_TITLE, _HEADING, _BODY, _SMALL = 20, 15, 10, 7
# A point of type and the height of its line, and the pixels to a millimetre in measuring text.
_POINT, _LINE, _PIXELS = 25.4 / 72, 0.44, 20
_PLOT_PIXELS = 620


def make_layout(
    story: Story, result: MappedAnswer, backdrop: Backdrop, project: QgsProject
) -> QgsPrintLayout:
    """Add a layout to the project, with layers of its own for the places and the query."""
    result = result.kept()
    if len(result.places) > MAX_PAGES:
        text = tr("A layout has a page for each place, and at most {:,}. Search for fewer places.")
        raise LimitError(text.format(MAX_PAGES))
    title, manager = story.title(result), project.layoutManager()
    names = (title if number == 1 else f"{title} ({number})" for number in count(1))
    name = next(each for each in names if not manager.layoutByName(each))
    own = overlay(result)
    # Hidden on the map, where the dock's own layers show the same.
    group = project.layerTreeRoot().addGroup(name)
    group.setItemVisibilityChecked(False)
    group.setExpanded(False)
    for layer in project.addMapLayers(own, False):
        group.addLayer(layer)

    layout = QgsPrintLayout(project)
    layout.setName(name)
    pages = _Pages(layout, own, backdrop)
    views = MapViews(result, project.transformContext())
    _summary(pages, story, result, views)
    for row, match in enumerate(result.answer.matches):
        pages.turn()
        pages.write(heading(result, row), _HEADING, bold=True)
        pages.write(verdict(match), bold=True)
        pages.write("\n".join(f"• {text}" for text in explanation(result, match)))
        pages.write(result.notes[row] and tr("Note: {}").format(result.notes[row]))
        examples = result.answer.examples
        number = examples.index(match.pictured) if len(examples) > 1 else 0
        query = views.example(number), example_title(result, number)
        pages.maps([query, (views.place(row), result.title(row))], 90)
        pages.plot(counts_plot(match, _PLOT_PIXELS))
    pages.turn()
    pages.write(tr("Appendix: how the places were found"), _HEADING, bold=True)
    pages.write(story.method())
    pages.write("\n".join(f"{label}: {value}" for label, value in story.settings))
    manager.addLayout(layout)
    return layout


def _summary(pages: _Pages, story: Story, result: MappedAnswer, views: MapViews) -> None:
    pages.turn()
    pages.write(story.title(result), _TITLE, bold=True)
    pages.write(story.question(result))
    pages.maps([(views.overview(not story.reference), "")], 115, map_key(result, story))
    line = tr("{place}: score {score}, {quality}")
    lines = [
        line.format(
            place=heading(result, row), score=wording.score(match), quality=wording.quality(match)
        )
        for row, match in enumerate(result.answer.matches)
    ]
    pages.write("\n".join(lines))
    pages.write(scale_note())
    cautions = story.cautions([result])
    if cautions:
        pages.write(tr("Keep in mind"), bold=True)
        pages.write("\n".join(f"• {text}" for text in cautions))


class _Pages:
    """Puts items one under another, and goes on to a new page when one is full."""

    def __init__(self, layout: QgsPrintLayout, own: list[Any], backdrop: Backdrop) -> None:
        self._layout, self._layers, self._backdrop = layout, [*own, *backdrop.layers], backdrop
        self._page, self._y = -1, 0.0

    def turn(self) -> None:
        page = QgsLayoutItemPage(self._layout)
        page.setPageSize("A4", QgsLayoutItemPage.Orientation.Portrait)
        self._layout.pageCollection().addPage(page)
        self._page, self._y = self._page + 1, _TOP

    def write(self, text: str, size: float = _BODY, bold: bool = False) -> None:
        """Text, in as many labels as the pages that it runs over."""
        metrics, line = _metrics(size, bold), _LINE * size
        rows = [
            (piece, number == 0)
            for paragraph in text.splitlines()
            for number, piece in enumerate(_wrapped(paragraph, metrics))
        ]
        while rows:
            self._make_room(line * min(len(rows), 3))
            fitting = int((_FOOT - self._y) / line + 1e-6)
            now, rows = rows[:fitting], rows[fitting:]
            # The label wraps its own lines, so that it stays easy to edit.
            joined = "".join(("\n" if first else "") + piece for piece, first in now).strip()
            self._label(joined, size, bold, _LEFT, _WIDTH, line * len(now) + 1)
            self._y += line * len(now) + 2.5

    def maps(self, views: Sequence[tuple[MapView, str]], height: float, key: str = "") -> None:
        """Maps side by side, each with a caption and a scale, above the credits."""
        self._make_room(height + 12)
        width = (_WIDTH + 4) / len(views) - 4
        for number, (_, caption) in enumerate(views):
            if caption:
                room, end = (width - 1) * _PIXELS, Qt.TextElideMode.ElideRight
                shown = _metrics(_BODY, False).elidedText(caption, end, room)
                self._label(shown, _BODY, False, _LEFT + number * (width + 4), width, 6)
        self._y += 6 * any(caption for _, caption in views)
        for number, (view, _) in enumerate(views):
            self._map(view, _LEFT + number * (width + 4), width, height)
        self._y += height + 1.5
        self.write(" ".join([key, self._backdrop.credits]).strip(), _SMALL)
        self._y += 2

    def plot(self, svg: str) -> None:
        """A chart in the room that is left."""
        if svg:
            self._make_room(50)
            picture = QgsLayoutItemPicture(self._layout)
            source = "base64:" + base64.b64encode(svg.encode()).decode()
            picture.setPicturePath(source, QgsLayoutItemPicture.Format.FormatSVG)
            self._place(picture, _LEFT, self._y, _WIDTH, min(_FOOT - self._y, 110))

    def _map(self, view: MapView, left: float, width: float, height: float) -> None:
        item, extent = QgsLayoutItemMap(self._layout), view.extent(width / height)
        self._place(item, left, self._y, width, height)
        item.setCrs(crs_of(view.frame))
        item.setLayers(self._layers)
        item.setKeepLayerSet(True)
        self._backdrop.keep_time(item)
        if view.rank is not None:
            QgsExpressionContextUtils.setLayoutItemVariable(item, SHOWN_RANK, view.rank)
        item.zoomToExtent(extent)
        item.setFrameEnabled(True)
        item.setFrameStrokeColor(QColor("#9aa5b1"))
        item.setFrameStrokeWidth(QgsLayoutMeasurement(0.2))
        bar, length = QgsLayoutItemScaleBar(self._layout), round_length(extent.width() / 4)
        bar.setLinkedMap(item)
        bar.setStyle("Line Ticks Up")
        bar.setUnits(QgsUnitTypes.DistanceUnit.DistanceMeters)
        bar.setMapUnitsPerScaleBarUnit(1000 if length >= 1000 else 1)
        bar.setUnitLabel(tr("km") if length >= 1000 else tr("m"))
        bar.setNumberOfSegmentsLeft(0)
        bar.setNumberOfSegments(1)
        bar.setUnitsPerSegment(length)
        bar.setHeight(1.2)
        bar.setLabelBarSpace(0.6)
        bar.setTextFormat(_format(_SMALL, False))
        bar.setBackgroundEnabled(True)
        self._place(bar, left + 1.5, self._y + height - 8.5, 1, 1)

    def _label(
        self, text: str, size: float, bold: bool, left: float, width: float, height: float
    ) -> None:
        label = QgsLayoutItemLabel(self._layout)
        label.setText(_literal(text))
        if hasattr(label, "setTextFormat"):  # from QGIS 3.24
            label.setTextFormat(_format(size, bold))
        else:
            label.setFont(_format(size, bold).toQFont())
        self._place(label, left, self._y, width, height)

    def _place(self, item: Any, left: float, top: float, width: float, height: float) -> None:
        self._layout.addLayoutItem(item)
        item.attemptResize(QgsLayoutSize(width, height))
        item.attemptMove(QgsLayoutPoint(left, top), page=self._page)

    def _make_room(self, height: float) -> None:
        if self._y + height > _FOOT:
            self.turn()


def _metrics(size: float, bold: bool) -> QFontMetricsF:
    font = _format(size, bold).font()
    font.setPixelSize(round(size * _POINT * _PIXELS))
    return QFontMetricsF(font)


def _wrapped(paragraph: str, metrics: QFontMetricsF) -> list[str]:
    """Lines that add up to the paragraph, a little shorter than a label's own."""
    lines = [""]
    for word in re.findall(r"\S{1,30}\s*|\s+", paragraph):
        if lines[-1] and metrics.horizontalAdvance(lines[-1] + word) > 0.98 * _WIDTH * _PIXELS:
            lines.append("")
        lines[-1] += word
    return lines


def _format(size: float, bold: bool) -> QgsTextFormat:
    text = QgsTextFormat()
    font = text.font()
    font.setBold(bold)
    text.setFont(font)
    text.setSize(size)
    return text


def _literal(text: str) -> str:
    """A label would work out what stands between [% and %], and replace $CURRENT_DATE."""
    text = text.replace("[%", "[% '[' %]%")
    return text.replace("$CURRENT_DATE", "[% '$' %]CURRENT_DATE")
