"""The list and the heat map follow the query while it is dragged."""

import numpy as np
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtTest import QTest

from desk import LEFT, send, town, wait_until

MIDDLE = np.reshape(town().query, (2, 2)).mean(axis=0).tolist()


def middle_of(kind):
    bounds = next(each.bounds for each in town().districts if each.kind == kind)
    return np.reshape(bounds, (2, 2)).mean(axis=0).tolist()


def carry(desk, spot):
    """Drag the query to a spot, keep the button down, and wait for what the dock makes of it."""
    live, map_ = desk.panel.live, desk.canvas.viewport()
    before = live.provisional, live.problem
    if not live.dragging:
        QTest.mousePress(map_, LEFT, pos=desk.pixel(*MIDDLE))
    send(map_, QEvent.Type.MouseMove, desk.pixel(*spot), held=LEFT)
    wait_until(lambda: live.provisional is not before[0] or live.problem != before[1])
    return desk.panel.results.provisional.list.model().matches


def ticked(desk, role):
    layer = desk.panel.layers.scratch(role)
    return desk.project.layerTreeRoot().findLayer(layer).itemVisibilityChecked()


def test_provisional_places_follow_the_drag_and_exact_ones_the_release(searched):
    searched.store.edit(heatmap=True)
    searched.settle()
    found, drawing = searched.controller.found, searched.panel.provisional.drawing
    for kind in ("industrial estate", "campus"):
        provisional = carry(searched, middle_of(kind))
        others = [each.bounds for each in town().districts if each.kind == kind]
        spot = searched.degrees(drawing.places[0]).centroid().asPoint()
        assert any(w < spot.x() < e and s < spot.y() < n for w, s, e, n in others), kind
    assert len(provisional) == 10 and len(drawing.corners) == 4
    assert searched.widget("provisional").isVisible()
    assert "Provisional" in searched.widget("provisional").text()
    assert searched.controller.found is found
    assert not ticked(searched, "matches") and not ticked(searched, "heatmap")

    QTest.mouseRelease(searched.canvas.viewport(), LEFT, pos=searched.pixel(*middle_of(kind)))
    searched.settle()
    assert not searched.widget("provisional").isVisible() and not drawing.isVisible()
    assert ticked(searched, "matches") and ticked(searched, "heatmap")
    assert provisional[0].score - 1 <= searched.matches[0].score < provisional[0].score + 15


def test_provisional_places_keep_the_wishes(searched):
    searched.store.edit(wishes=(("hotel", "none", ""), ("cafe", "more", "")))
    searched.settle()
    provisional = carry(searched, middle_of("old town"))
    assert provisional and not any("hotel" in each.place.totals for each in provisional)
    QTest.keyClick(searched.canvas, Qt.Key.Key_Escape)


def test_empty_land_is_said_and_escape_brings_the_results_back(searched):
    found, extent = searched.controller.found, searched.points.extent()
    assert not carry(searched, (extent.xMinimum() - 0.05, MIDDLE[1]))
    assert "holds no points" in searched.widget("provisional").text()
    assert carry(searched, middle_of("campus"))
    QTest.keyClick(searched.canvas, Qt.Key.Key_Escape)
    QTest.mouseRelease(searched.canvas.viewport(), LEFT, pos=searched.pixel(*MIDDLE))
    searched.settle()
    assert searched.controller.found is found and searched.controller.current
    assert searched.widget("matches").isVisible() and ticked(searched, "matches")


def test_the_layer_may_go_in_the_middle_of_a_drag(searched):
    carry(searched, middle_of("campus"))
    searched.project.removeMapLayer(searched.points.id())
    searched.settle()
    assert not searched.panel.live.listing and not searched.panel.provisional.drawing.isVisible()
