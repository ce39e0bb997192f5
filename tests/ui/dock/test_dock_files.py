"""Files as they are published read right in the dock, and in the run that it records."""

import pytest
from qgis.core import (
    QgsDateTimeRange,
    QgsRectangle,
    QgsVectorLayer,
    QgsVectorLayerTemporalProperties,
)
from qgis.PyQt.QtCore import QDateTime, Qt

from awkward import KINDS, MADE, SHARED, made, opened
from desk import last_run, town
from layers import make_layer, run
from similar_regions.ui.dock.widgets.layerchoices import usable_layers

QUERY = (10.0, 50.0, 10.012, 50.01)


def added(desk, layer):
    desk.add(layer, zoom=False)
    desk.zoom(QgsRectangle(9.99, 49.99, 10.06, 50.04))
    return layer


def check(desk, layer, fields, categories):
    added(desk, layer)
    assert desk.store.settings.category_fields == fields
    report = desk.controller.source.reading.report
    assert (report.categories, report.warnings) == (categories, ())
    # The toolbox has no proposed separator to go by.
    query = make_layer([(10.002, 50.002)], crs="EPSG:4326")
    log = run("find", INPUT=layer, CATEGORY_FIELDS=list(fields), QUERY=query, COUNT=1).log
    assert any(report.summary() in note for note in log.notes)


@pytest.mark.parametrize(("name", "fields", "categories"), MADE)
def test_a_published_file_gives_its_kinds(empty_desk, tmp_path, name, fields, categories):
    check(empty_desk, made(tmp_path, name), fields, categories)
    labels = empty_desk.controller.source.reading.labels
    assert sorted(label.removeprefix("all;") for label in labels) == list(KINDS)


@pytest.mark.parametrize(("name", "fields", "categories"), SHARED)
def test_a_shared_file_gives_its_kinds(empty_desk, shared_data, name, fields, categories):
    check(empty_desk, opened(shared_data / "awkward" / "small" / name), fields, categories)


def test_members_are_ticked_in_a_line_that_only_nested_fields_have(empty_desk, tmp_path):
    desk, members = empty_desk, empty_desk.widget("members")
    added(desk, made(tmp_path, "tags.osm"))
    assert (members.isVisible(), members.checkedItems()) == (True, ["amenity"])
    members.setItemCheckState(members.findText("cuisine"), Qt.CheckState.Checked)
    members.checkedItemsChanged.emit(members.checkedItems())
    desk.drag(*QUERY)
    assert sorted(desk.controller.source.reading.labels) == sorted([*KINDS, "c0", "c1", "c2"])
    assert list(last_run())[1]["MEMBERS"] == "amenity, cuisine"
    desk.controller.choose_layer(added(desk, made(tmp_path, "list_bare.csv")))
    desk.settle()
    assert (members.isVisible(), desk.store.settings.members) == (False, "")


def show_year(desk, year):
    start, end = (QDateTime(each, 1, 1, 0, 0) for each in (year, year + 1))
    desk.canvas.setTemporalRange(QgsDateTimeRange(start, end))
    desk.settle()


def timed(layer):
    time = layer.temporalProperties()
    time.setMode(QgsVectorLayerTemporalProperties.ModeFeatureDateTimeInstantFromField)
    time.setStartField("day")
    time.setIsActive(True)
    return layer


def test_the_search_and_its_history_follow_the_map_s_time_range(empty_desk, tmp_path):
    desk = empty_desk
    added(desk, timed(made(tmp_path, "two_years.csv")))
    desk.drag(10.0, 50.0, 10.015, 50.012)
    for year, points in (2021, 90), (2020, 30):
        show_year(desk, year)
        assert desk.controller.source.reading.report.points == points
    assert "time range" in desk.widget("remarks").text()
    _, parameters = last_run()
    again = run("find", **parameters)
    assert any("30 points" in note for note in again.log.notes)
    assert again.column("similarity") == pytest.approx([m.similarity for m in desk.matches], 1e-3)
    desk.canvas.setTemporalRange(QgsDateTimeRange(QDateTime(), QDateTime()))
    desk.settle()
    assert desk.controller.source.reading.report.points == 120
    assert "FILTER" not in list(last_run())[1]


def test_the_layer_under_the_query_follows_the_time_range_too(empty_desk, tmp_path):
    desk = empty_desk
    added(desk, made(tmp_path, "two_years.csv"))
    other = added(desk, timed(opened(tmp_path / "two_years.csv")))
    desk.store.edit(reference=other.id())
    desk.drag(10.0, 50.0, 10.03, 50.02)
    before = desk.controller.found.result.answer.query.points
    show_year(desk, 2020)
    assert 0 < len(desk.controller.found.result.answer.query.points) < len(before) / 2
    notes = run("find", **list(last_run())[1]).log.notes
    assert [sum(f": {n} points" in note for note in notes) for n in (120, 30)] == [1, 1]


def test_the_shared_file_of_two_years_gives_one(empty_desk, shared_data):
    added(empty_desk, timed(opened(shared_data / "awkward" / "small" / "two_years.csv")))
    show_year(empty_desk, 2020)
    assert empty_desk.controller.source.reading.report.points == 100


def test_an_atlas_says_that_the_time_range_does_not_limit_it(empty_desk, tmp_path):
    desk, path = empty_desk, str(tmp_path / "years.atlas")
    layer = added(desk, timed(made(tmp_path, "two_years.csv")))
    fields = desk.store.settings.category_fields
    run("buildatlas", INPUT=layer, CATEGORY_FIELDS=[*fields], OUTPUT=path)
    layer.setName("Only a backdrop")
    desk.store.edit(atlas=path)
    desk.drag(*QUERY)
    assert desk.matches and "time range" not in desk.message
    show_year(desk, 2020)
    assert "time range does not limit a search in an atlas" in desk.message


def test_a_table_with_coordinates_serves_as_points_as_query_and_as_further_layer(desk, tmp_path):
    desk.drag(*town().query)
    expected = [match.distance for match in desk.matches]
    desk.press("clear")
    rows = zip(*(town().columns[name].tolist() for name in ("lon", "lat", "category")))
    path = tmp_path / "town.csv"
    path.write_text("\n".join(["lon,lat,category", *(f"{x},{y},{kind}" for x, y, kind in rows)]))
    table, view = desk.add(QgsVectorLayer(str(path), "Table"), zoom=False), desk.canvas.extent()
    desk.zoom(QgsRectangle(100, 50, 101, 51))
    desk.widget("layer").setLayer(table)
    desk.settle()
    assert desk.store.layer() is table and view.contains(desk.canvas.center())
    desk.canvas.setExtent(view)
    desk.drag(*town().query)
    assert [match.distance for match in desk.matches] == pytest.approx(expected, abs=1e-4)
    table.selectByIds([1])
    desk.active = table
    desk.press("selection")
    assert desk.store.settings.query.wkt.startswith("Point") and desk.matches
    assert table in usable_layers(desk.store)
