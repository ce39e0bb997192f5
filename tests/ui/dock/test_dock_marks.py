"""Results fit for a client: names, notes, strikes, examples, and messages that can be read."""

from pathlib import Path

import pytest
from qgis.core import QgsGeometry, QgsRectangle
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QTextBrowser

from desk import DEGREES, make_layer, town, wait_until
from similar_regions.core.finder import Answer
from similar_regions.core.gis.outputs.results import MappedAnswer
from similar_regions.ui import wording

HOSTILE = '<b>Bob\'s</b> & "Co" {0} %1'


def districts(desk, name="Districts"):
    extent = desk.points.extent().scaled(1.2)
    west, east = QgsRectangle(extent), QgsRectangle(extent)
    west.setXMaximum(extent.center().x())
    east.setXMinimum(extent.center().x())
    rows = [(west.asWktPolygon(), [1, "Westend"]), (east.asWktPolygon(), [2, "Eastend"])]
    return make_layer("Polygon?crs=EPSG:4326&field=id:int&field=NTAName:string", rows, name)


def rows_on_map(desk, count):
    wait_until(lambda: desk.panel.layers.scratch().featureCount() == count, 20)
    return {feature["rank"]: feature for feature in desk.panel.layers.scratch().getFeatures()}


def test_a_layer_of_districts_is_proposed_until_the_user_takes_it_out(searched):
    stores = [("Point({} {})".format(*town().query[:2]), ["Store 1"])]
    searched.add(make_layer("Point?crs=EPSG:4326&field=name:string", stores, "Stores"), zoom=False)
    assert searched.store.layer("names") is None
    layer = searched.add(districts(searched), zoom=False)
    searched.settle()
    names = searched.controller.found.result.names
    assert searched.widget("names").currentLayer() is layer
    assert len(set(names)) == 10 and all(name[:7] in ("Westend", "Eastend") for name in names)
    assert [row["name"] for row in rows_on_map(searched, 10).values()] == names
    assert searched.widget("name_field").findData("NTAName") > 0
    searched.widget("names").setLayer(None)
    searched.add(districts(searched, "More districts"), zoom=False)
    searched.settle()
    names = searched.controller.found.result.names
    assert not any(name[:7] in ("Westend", "Eastend") for name in names)
    assert names[0].endswith("of the query")


def test_names_notes_and_strikes_reach_the_map_and_outlast_a_search_and_the_project(
    searched, tmp_path
):
    matches = searched.panel.results.list
    searched.choose(0)
    searched.press("rename")
    searched.widget("new_name").setText(HOSTILE)
    QTest.keyClick(searched.widget("new_name"), Qt.Key.Key_Return)
    searched.settle()
    QTest.keyClicks(searched.widget("note"), "Near the station")
    searched.choose(1)
    assert searched.widget("note").text() == ""
    searched.press("strike")
    rows = rows_on_map(searched, 9)
    assert (rows[1]["name"], rows[1]["note"]) == (HOSTILE, "Near the station") and 2 not in rows
    assert "&lt;b&gt;Bob" in matches.model().index(0).data(Qt.ItemDataRole.ToolTipRole)

    searched.store.edit(count=5)
    searched.settle()
    assert searched.controller.found.result.struck == {1}
    assert searched.project.write(str(tmp_path / "job.qgs"))
    before = searched.controller.found.result
    searched.project.clear()
    assert not searched.controller.marks.applied(before).kept().struck
    assert len(searched.controller.marks.applied(before).kept().places) == 5
    assert searched.project.read(str(tmp_path / "job.qgs"))
    after = searched.controller.marks.applied(before)
    assert (after.names[0], after.notes[0], after.struck) == (HOSTILE, "Near the station", {1})


@pytest.mark.parametrize("text", [None, "{", '{"version": 2}', '{"version": 1, "marks": [3]}'])
def test_saved_marks_open_or_get_a_warning(empty_desk, text):
    saved = (Path(__file__).parents[2] / "fixtures" / "dock_marks_v1.json").read_text()
    empty_desk.project.writeEntry("SimilarRegions", "marks", text or saved)
    assert bool(empty_desk.controller.marks.load()) == bool(text)
    places = [QgsGeometry.fromRect(QgsRectangle(x, 50, x + 0.01, 50.01)) for x in (10.008, 10.001)]
    result = MappedAnswer(1, Answer(None, [], 1), DEGREES, places[0], places)
    assert empty_desk.controller.marks.applied(result).names == ["", "" if text else "Old market"]


def test_examples_are_shown_as_their_mean_or_one_by_one(searched):
    searched.choose(5)
    searched.press("like")
    searched.choose(0)
    why, result = searched.panel.results.why, searched.controller.found.result
    assert len(result.examples) == 2 and why.bars.heading == "Mean of 2"
    assert why.text.text().startswith("The query is the mean of 2 examples.")
    searched.widget("like_any").click()
    searched.settle()
    searched.choose(0)
    number = searched.matches[0].example + 1
    assert why.text.text().startswith(f"It is most like example {number}")
    assert searched.panel.results.list.model().details(0).startswith(f"Like example {number}")
    assert rows_on_map(searched, 10)[1]["like"] == number - 1


def test_refine_lists_the_query_s_counts_and_the_slider_s_value(searched):
    model, query = searched.panel.refine.categories, searched.controller.found.result.query
    listed = [(model.index(row, 0).data(), int(model.index(row, 1).data())) for row in range(3)]
    inside = [f["category"] for f in searched.points.getFeatures() if query.contains(f.geometry())]
    inside = list(map(wording.category, inside))
    assert [count for _, count in listed] == sorted(map(inside.count, set(inside)))[:-4:-1]
    assert all(inside.count(label) == count for label, count in listed)
    searched.widget("layout").setValue(15)
    assert searched.widget("layout_value").text() == "75%"


def test_a_long_warning_is_shown_whole(empty_desk):
    empty_desk.controller.messages.warn("Some labels have no match in the other layer. " * 9)
    empty_desk.bar.adjustSize()
    empty_desk.bar.resize(800, empty_desk.bar.sizeHint().height())
    empty_desk.settle()
    text = empty_desk.bar.currentItem().findChild(QTextBrowser)
    assert text.viewport().height() >= text.document().size().height() - 1
    assert text.height() > 3 * text.fontMetrics().height()
