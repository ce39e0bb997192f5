"""Further layers in the dock: adding them, their reasons, and what keeps them."""

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsRasterLayer, QgsVectorLayer

from desk import last_run, make_layer, town, town_layer
from similar_regions.core.gis.jobs.sample import sample_layers
from similar_regions.core.gis.proposal import propose_field, propose_reading
from similar_regions.ui.dock.export import write_layers


def add_layer(desk, name):
    menu = desk.widget("add_layer").menu()
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text() == name).trigger()
    desk.settle()
    return desk.panel.refine.further.rows[-1]


def pick(desk, combo, value):
    combo.setCurrentIndex(combo.findData(value))
    combo.activated.emit(combo.currentIndex())
    desk.settle()


def chosen(desk):
    return [(each.field, each.reading, each.weight) for each in desk.store.settings.further]


def test_the_sample_towns_layers_are_proposed_weighed_explained_and_removed(empty_desk):
    desk = empty_desk
    desk.press("sample")
    alone = [match.distance for match in desk.matches]
    for name in ("Population (synthetic)", "Population (synthetic)", "Streets (synthetic)"):
        row = add_layer(desk, name)
    offered = [action.text() for action in desk.widget("add_layer").menu().actions()]
    assert "Similar places" not in offered
    assert chosen(desk) == [
        ("residents", "amount", 1),
        ("median_income", "level", 1),
        ("", "category", 1),
    ]
    desk.choose(0)
    lines = desk.panel.results.why.layers.text().split("\n")
    for line, words in zip(lines, (" residents against ", "Median income ", " km of Streets")):
        assert words in line and line.endswith("% of the difference.")
    before = desk.matches[0].layers[2].share
    row.weight.setValue(8)
    desk.settle()
    assert desk.matches[0].layers[2].share != before and chosen(desk)[2][2] == 8
    pick(desk, desk.panel.refine.further.rows[0].field, "median_income")
    assert chosen(desk)[0] == ("median_income", "level", 1)
    desk.project.removeMapLayer(desk.store.settings.further[0].layer)
    assert chosen(desk) == [("", "category", 8)]
    desk.panel.refine.further.rows[0].remove.click()
    desk.settle()
    assert [match.distance for match in desk.matches] == alone


def test_the_project_the_history_and_an_atlas_keep_them(empty_desk, tmp_path):
    import processing

    desk, sample = empty_desk, sample_layers()
    sample.population.setName("People")
    write_layers([town_layer(), sample.population], tmp_path / "town.gpkg", desk.project)
    people, _ = (
        desk.add(QgsVectorLayer(f"{tmp_path / 'town.gpkg'}|layername={name}", name))
        for name in ("People", "Town")
    )
    path = str(tmp_path / "height.tif")
    image = gdal.GetDriverByName("GTiff").Create(path, 30, 20, 1, gdal.GDT_Float32)
    image.SetGeoTransform((-30.06, 0.004, 0, 2.04, 0, -0.004))
    image.SetProjection(people.crs().toWkt())
    image.GetRasterBand(1).WriteArray(np.random.default_rng(0).random((20, 30)))
    del image
    desk.add(QgsRasterLayer(path, "height"), zoom=False)
    desk.drag(*town().query)
    for name in ("People", "height"):
        add_layer(desk, name).weight.setValue(2)
    desk.settle()
    distances = [match.distance for match in desk.matches]
    algorithm, parameters = last_run()
    repeated = processing.run(algorithm, parameters)["OUTPUT"]
    assert [row["distance"] for row in repeated.getFeatures()] == [round(d, 6) for d in distances]

    assert desk.project.write(str(tmp_path / "town.qgz"))
    desk.project.clear()
    assert not desk.panel.refine.further.rows
    assert desk.project.read(str(tmp_path / "town.qgz"))
    desk.settle()
    assert chosen(desk) == [("residents", "amount", 2), ("1", "level", 2)]
    assert [match.distance for match in desk.matches] == distances

    desk.answer_dialog(tmp_path / "town.atlas")
    desk.widget("build").click()
    desk.settle()
    assert desk.controller.source.atlas.layers == ("People", "height")
    assert desk.matches[0].distance == pytest.approx(distances[0], rel=0.02)


def test_an_edit_searches_again_and_another_city_has_its_own_layer(searched):
    desk, people = searched, sample_layers().population
    desk.add(people, zoom=False)
    row = add_layer(desk, people.name())
    asked = desk.matches[0].layers[0].gaps[0].query
    people.startEditing()
    for feature in people.getFeatures():
        people.changeAttributeValue(feature.id(), 0, 2 * feature["residents"])
    desk.settle()
    assert desk.matches[0].layers[0].gaps[0].query == pytest.approx(2 * asked, rel=1e-4)
    assert row.reference.isHidden()
    other, theirs = desk.add(town_layer("Other"), zoom=False), sample_layers().population
    desk.add(theirs, zoom=False)
    desk.store.edit(reference=other.id())
    assert not row.reference.isHidden()
    pick(desk, row.reference, theirs.id())
    assert desk.matches[0].layers[0].gaps[0].query == pytest.approx(asked, rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "fields", "expected"),
    [
        ("Polygon", "tract:integer km2:double pop_density:double TotPop:integer", "TotPop amount"),
        ("Polygon", "OBJECTID:integer Shape_Area:double medHHinc:double", "medHHinc level"),
        ("Polygon", "fid:integer landuse:string", "landuse category"),
        ("Polygon", "id:integer B19013_001:double", "B19013_001 level"),
        ("LineString", "osm_id:integer lanes:integer class:string", "class category"),
        ("Point", "id:integer", " category"),
    ],
)
def test_a_field_and_a_reading_are_proposed(kind, fields, expected):
    declared = "".join(f"&field={field}" for field in fields.split())
    words = ["park", "farm", "park"]
    rows = [
        ("", [words[at % 3] if "string" in field else at for field in fields.split()])
        for at in range(30)
    ]
    layer = make_layer(f"{kind}?crs=EPSG:4326{declared}", rows)
    field = propose_field(layer)
    assert f"{field} {propose_reading(layer, field).value}" == expected
