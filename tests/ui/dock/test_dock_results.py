"""The list of matches, their layer, the heat map, and why a place matches."""

from collections import Counter
from pathlib import Path

import pytest
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication

from desk import send
from similar_regions.core.finder import Measure
from similar_regions.ui.dock.widgets.pictures import COLOURS


def highlighted(desk):
    return desk.degrees(desk.panel.overlay.highlight.geometry)


def same_place(a, b):
    return a.symDifference(b).area() < 1e-3 * b.area()


def test_hovering_highlights_a_place_without_moving_the_map(searched):
    viewport, extent = searched.panel.results.list.viewport(), searched.canvas.extent()
    send(viewport, QEvent.Type.MouseMove, searched.row(2))
    assert same_place(highlighted(searched), searched.places[2])
    assert searched.canvas.extent() == extent
    QApplication.sendEvent(viewport, QEvent(QEvent.Type.Leave))
    assert searched.panel.overlay.highlight.geometry.isEmpty()


def test_a_click_and_the_arrow_keys_go_to_a_place(searched):
    def visiting(row):
        centre = searched.pixel(*searched.places[row].centroid().asPoint())
        off = (centre - searched.canvas.viewport().rect().center()).manhattanLength()
        return off < 8 and same_place(highlighted(searched), searched.places[row])

    searched.choose(1)
    assert visiting(1)
    QTest.keyClick(searched.panel.results.list, Qt.Key.Key_Down)
    assert visiting(2)


def test_a_row_shows_the_place_s_points_in_the_query_s_colours(searched):
    searched.choose(0)
    image = searched.panel.results.why.places.grab().toImage()
    half = image.width() // 2
    for columns in (range(half), range(half, image.width())):
        seen = {image.pixel(x, y) for x in columns for y in range(image.height())}
        assert QColor(COLOURS[0]).rgb() in seen


def test_the_layer_is_styled_labelled_aliased_and_records_its_parameters(searched):
    layer = searched.panel.layers.scratch()
    assert layer.crs() == searched.points.crs() and layer.labelsEnabled()
    assert layer.renderer().type() != "singleSymbol"
    assert layer.attributeAlias(layer.fields().indexOf("similarity"))
    recorded = layer.metadata().history()
    assert {"INPUT: Town", "COUNT: 10", "LAYOUT: 0.5"} <= set(recorded)


def test_searching_again_replaces_the_layer_unless_it_was_kept(searched):
    def counts():
        layers = searched.project.mapLayers().values()
        return {each.name(): each.featureCount() for each in layers if each is not searched.points}

    searched.widget("count").setValue(4)
    searched.settle()
    assert counts() == {"Similar places": 4, "Query": 1}
    searched.press("keep")
    searched.widget("count").setValue(3)
    searched.settle()
    assert counts() == {"Similar places 1": 4, "Similar places": 3, "Query 1": 1, "Query": 1}


def test_a_duplicate_of_the_layer_is_not_replaced(searched):
    copy = searched.project.addMapLayer(searched.panel.layers.scratch().clone())
    searched.project.removeMapLayer(searched.panel.layers.scratch().id())
    copy_id = copy.id()
    searched.press("search")
    assert searched.project.mapLayer(copy_id) and len(searched.project.mapLayers()) == 4


def test_one_switch_shows_the_heat_map_which_peaks_at_the_query(searched):
    found = searched.controller.found
    searched.press("heatmap")
    assert searched.controller.found is found, "the switch does not search again"
    heat = searched.panel.layers.scratch("heatmap")
    centre = type(searched.store.settings.query).of(found.result.query.centroid(), found.result.crs)
    spot = centre.geometry(heat.crs(), searched.project).asPoint()
    assert heat.dataProvider().sample(spot, 1)[0] >= searched.matches[0].score > 50
    path = Path(heat.source())
    searched.press("heatmap")
    assert searched.panel.layers.scratch("heatmap") is None and not path.exists()

    searched.press("heatmap")
    searched.project.removeMapLayer(searched.panel.layers.scratch("heatmap").id())
    assert not searched.widget("heatmap").isChecked()


def test_why_counts_the_categories_of_the_query_and_the_chosen_place(searched):
    def tally(shape):
        features = searched.points.getFeatures()
        return Counter(f["category"] for f in features if shape.contains(f.geometry()))

    # Which counts each label by itself.
    searched.widget("measure").setCurrentIndex(Measure.PATTERN)
    searched.settle()
    why = searched.panel.results.why
    assert not why.isVisible()
    searched.choose(4)
    query, place = tally(searched.controller.found.result.query), tally(searched.places[4])
    assert why.isVisible() and len(why.bars.gaps) == 10
    for gap in why.bars.gaps:
        assert (gap.query, gap.count) == pytest.approx((query[gap.label], place[gap.label]), abs=1)
    assert why.text.text() == "\n".join(searched.matches[4].explanation.sentences)
