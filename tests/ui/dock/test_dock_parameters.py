"""The dock follows the parameter table, and agrees with the toolbox."""

import json
from pathlib import Path

import pytest
from qgis.core import QgsProcessingException

from desk import make_layer, town
from similar_regions.ui.dock.state.settings import ROWS

FIXTURES = Path(__file__).parents[2] / "fixtures"


def open_project(desk, saved):
    desk.project.writeEntry("SimilarRegions", "dock", json.dumps(saved))
    desk.controller.load()
    desk.settle()


def distances(desk):
    return [match.distance for match in desk.matches]


def test_every_row_has_a_widget_with_its_default_and_its_range(empty_desk):
    for name in ROWS.keys() - {"category_weights"}:
        assert empty_desk.widget(name).toolTip()
    assert "combined with “Vector” or “Weight”" in empty_desk.widget("text_fields").toolTip()
    spins = {
        name: (spin.minimum(), spin.value(), spin.maximum())
        for name in ("count", "size_ratio", "radius", "shortlist")
        for spin in [empty_desk.widget(name)]
    }
    assert spins == {
        "count": (1, 10, 1000),
        "size_ratio": (1, 1.25, 4),
        "radius": (0, 500, 1_000_000),
        "shortlist": (1, 80, 20_480),
    }


@pytest.mark.parametrize(
    ("change", "name", "enabled"),
    [
        ({"method": 1}, "queue_size", True),
        ({"weight_field": "price"}, "text_fields", False),
        ({"number_fields": ("price",)}, "weight_field", False),
        ({"atlas": "town.atlas"}, "shortlist", True),
        ({"atlas": "town.atlas"}, "model", False),
    ],
)
def test_a_rule_of_the_table_greys_out_a_widget(empty_desk, change, name, enabled):
    empty_desk.panel.hide()
    assert empty_desk.widget(name).isEnabled() != enabled
    empty_desk.store.edit(**change)
    assert empty_desk.widget(name).isEnabled() == enabled


def test_text_beside_a_weight_field_gets_the_toolbox_s_message(desk):
    import processing

    given = {"INPUT": desk.points, "QUERY": desk.points, "OUTPUT": "memory:"}
    with pytest.raises(QgsProcessingException, match="do not combine") as refusal:
        processing.run(
            "similarregions:find", given | {"TEXT_FIELDS": ["name"], "WEIGHT_FIELD": "price"}
        )
    desk.store.edit(text_fields=("name",), weight_field="price")
    desk.settle()
    assert str(refusal.value) in desk.message
    assert desk.widget("text_fields").isEnabled() and desk.widget("weight_field").isEnabled()


def test_a_project_of_version_1_with_both_searches_as_it_did_without_the_weight(empty_desk):
    desk = empty_desk
    rows = [
        (
            f"Point({10 + i % 20 / 500} {50 + i // 20 / 500})",
            [("sunny villa", "bunk")[i % 7 > 2], i],
        )
        for i in range(200)
    ]
    layer = desk.add(make_layer("Point?crs=EPSG:4326&field=title:string&field=beds:int", rows))
    wkt = "Polygon((10.001 50.001, 10.007 50.001, 10.007 50.007, 10.001 50.007, 10.001 50.001))"
    saved = {"version": 1, "layer": layer.id(), "area": "layer", "text_fields": ["title"]}
    saved |= {"query": {"wkt": wkt, "crs": "EPSG:4326"}, "count": 2}
    open_project(desk, saved | {"weight_field": "beds"})
    with_both = distances(desk)
    open_project(desk, {"version": 1})
    open_project(desk, saved)
    assert len(with_both) == 2 and with_both == distances(desk)


def test_settings_of_format_2_open_whole(desk):
    text = (FIXTURES / "dock_settings_v2.json").read_text(encoding="utf-8")
    saved = json.loads(text.replace("LAYER", desk.points.id()))
    desk.panel.hide()
    open_project(desk, saved)
    desk.store.edit(heatmap=True)
    again = json.loads(desk.project.readEntry("SimilarRegions", "dock")[0])
    assert {name: again[name] for name in saved} == saved | {"heatmap": True}


def test_the_spike_of_a_selected_polygon_does_not_become_an_example(desk):
    west, south, east, north = town().query

    def found(spike):
        ring = f"{west} {south}, {east} {south}, {spike}{east} {north}, {west} {north}"
        halves = [(f"Polygon(({ring}, {west} {south}))", [])] * 2
        desk.active = desk.add(make_layer("Polygon?crs=EPSG:4326", halves), zoom=False)
        desk.active.selectAll()
        desk.press("selection")
        assert not desk.store.settings.like
        return distances(desk)

    spiked = found(f"{east + 0.05} {south}, {east} {south}, ")
    assert len(spiked) == 10 and spiked == found("")
