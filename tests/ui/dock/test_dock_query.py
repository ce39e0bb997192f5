"""Drawing, selecting and moving the query, with real mouse and key events."""

import math

import pytest
from qgis.core import QgsDistanceArea, QgsGeometry, QgsPointXY, QgsRectangle
from qgis.gui import QgsMapToolPan
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

from desk import DEGREES, RIGHT, make_layer, town, town_layer

WEST, SOUTH, EAST, NORTH = town().query
MIDDLE = ((WEST + EAST) / 2, (SOUTH + NORTH) / 2)
BOX = QgsGeometry.fromRect(QgsRectangle(WEST, SOUTH, EAST, NORTH))


def outline(desk):
    return desk.degrees(desk.panel.overlay.query.geometry)


def overlap(a, b):
    return a.intersection(b).area() / a.combine(b).area()


def square_metres(desk, degrees):
    earth = QgsDistanceArea()
    earth.setSourceCrs(DEGREES, desk.project.transformContext())
    earth.setEllipsoid("EPSG:7030")
    return earth.measureArea(degrees)


def test_a_dragged_rectangle_stays_on_the_map_and_holds_the_query_s_points(searched):
    assert overlap(outline(searched), BOX) > 0.85
    inside = sum(outline(searched).contains(f.geometry()) for f in searched.points.getFeatures())
    assert len(searched.controller.found.result.answer.query.points) == pytest.approx(inside, abs=1)


def test_a_click_without_a_drag_draws_no_rectangle(desk):
    desk.click(*MIDDLE)
    assert desk.store.settings.query is None


def test_a_polygon_is_clicked_corner_by_corner_and_backspace_undoes_one(desk):
    desk.press("polygon")
    for corner in ((WEST, SOUTH), (EAST, SOUTH), (EAST + 0.01, NORTH)):
        desk.click(*corner)
    QTest.keyClick(desk.canvas, Qt.Key.Key_Backspace)
    desk.click(MIDDLE[0], NORTH + 0.002)
    desk.click(*MIDDLE, RIGHT)
    desk.settle()
    corners = [(WEST, SOUTH), (EAST, SOUTH), (MIDDLE[0], NORTH + 0.002)]
    triangle = QgsGeometry.fromPolygonXY([[QgsPointXY(*corner) for corner in corners]])
    assert overlap(outline(desk), triangle) > 0.85
    assert len(desk.matches) == 10


def test_escape_abandons_a_polygon(desk):
    desk.press("polygon")
    for corner in ((WEST, SOUTH), (EAST, SOUTH), (EAST, NORTH)):
        desk.click(*corner)
    QTest.keyClick(desk.canvas, Qt.Key.Key_Escape)
    desk.click(*MIDDLE, RIGHT)
    assert desk.store.settings.query is None


def test_a_click_gets_a_radius_in_true_metres_and_follows_the_spin_box(desk):
    desk.press("circle")
    desk.click(*MIDDLE)
    for radius in (500, 300):
        desk.widget("radius").setValue(radius)
        desk.settle()
        area = pytest.approx(math.pi * radius**2, rel=0.01)
        assert square_metres(desk, outline(desk)) == area
        assert desk.controller.found.result.answer.query.shape.area == area


def test_dragging_the_query_moves_it_and_searches_again(searched):
    before, found = outline(searched), searched.controller.found
    searched.drag(*MIDDLE, MIDDLE[0] + 0.003, MIDDLE[1])
    before.translate(0.003, 0)
    assert overlap(outline(searched), before) > 0.9
    assert searched.controller.found is not found
    assert overlap(searched.controller.found.result.query, before) > 0.9


def test_shift_draws_inside_the_query_instead_of_moving_it(searched):
    searched.drag(*MIDDLE, EAST, NORTH, Qt.KeyboardModifier.ShiftModifier)
    assert overlap(outline(searched), BOX) == pytest.approx(0.25, abs=0.08)


def test_selected_polygons_that_touch_are_one_query(desk):
    halves = [(WEST, SOUTH, MIDDLE[0], NORTH), (MIDDLE[0], SOUTH, EAST, NORTH)]
    rows = [(QgsRectangle(*half).asWktPolygon(), []) for half in halves]
    desk.active = desk.add(make_layer("Polygon?crs=EPSG:4326", rows), zoom=False)
    desk.active.selectAll()
    desk.press("selection")
    assert overlap(outline(desk), BOX) > 0.99
    assert desk.matches and not desk.store.settings.like


def test_selected_points_get_the_radius_and_further_ones_are_examples(desk):
    desk.points.selectByIds([1, desk.points.featureCount()])
    desk.press("selection")
    assert square_metres(desk, outline(desk)) == pytest.approx(math.pi * 500**2, rel=0.01)
    assert outline(desk).contains(desk.points.getFeature(1).geometry())
    assert len(desk.controller.found.parameters["LIKE"].geometries) == 1


def test_without_a_selection_it_says_what_to_select(desk):
    desk.press("selection")
    assert "Select features" in desk.message


def test_an_empty_query_gets_a_message_and_no_earlier_results(searched):
    extent = searched.points.extent()
    x, y = extent.xMaximum() + 0.02, extent.center().y()
    searched.zoom(extent.scaled(2.5))
    searched.drag(x, y, x + 0.006, y + 0.006)
    searched.settle()
    assert "no points" in searched.message
    assert not searched.matches and searched.panel.layers.scratch() is None


def test_a_query_in_one_town_searches_another(searched):
    other = searched.add(town_layer("Other", seed=1, east=3), zoom=False)
    searched.widget("layer").setLayer(other)
    searched.settle()
    assert searched.widget("reference").currentLayer() is searched.points
    assert len(searched.places) == 10
    assert all(other.extent().scaled(1.2).contains(p.boundingBox()) for p in searched.places)
    assert searched.controller.view.shows(searched.controller.found.places)

    west, south, east, north = town(1).query
    searched.drag(west + 3, south, east + 3, north)
    assert searched.widget("reference").currentLayer() is None and searched.matches


def test_hiding_the_dock_hides_the_query_and_gives_back_the_map_tool(searched):
    pan = QgsMapToolPan(searched.canvas)
    searched.canvas.setMapTool(pan)
    assert not searched.widget("rectangle").isChecked()
    searched.press("circle")
    searched.panel.hide()
    assert searched.canvas.mapTool() is pan and searched.panel.overlay.query.geometry.isEmpty()
    searched.panel.show()
    assert overlap(outline(searched), BOX) > 0.85


def test_clear_removes_the_query_and_its_results(searched):
    searched.press("clear")
    assert searched.panel.overlay.query.geometry.isEmpty()
    assert not searched.matches and list(searched.project.mapLayers().values()) == [searched.points]
