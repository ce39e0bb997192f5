"""What outlasts a search: exports, the project's settings and the Processing history."""

import json
from dataclasses import fields, replace
from pathlib import Path

import pytest
from qgis.core import QgsRectangle, QgsVectorLayer

from desk import last_run, make_layer, town
from similar_regions.ui.dock.export import write_layers
from similar_regions.ui.dock.state.settings import Settings

FIXTURE = Path(__file__).parents[2] / "fixtures" / "dock_settings_v1.json"


def export(desk, entry, path):
    desk.answer_dialog(path)
    desk.widget("export").menu().actions()[entry].trigger()
    desk.settle()


def from_file(desk, tmp_path):
    """Search the town as a GeoPackage, which a saved project can open again."""
    write_layers([desk.points], tmp_path / "town.gpkg", desk.project)
    desk.project.clear()
    desk.points = desk.add(QgsVectorLayer(str(tmp_path / "town.gpkg"), "Town"))
    desk.drag(*town().query)


def test_a_geopackage_gets_the_styled_matches_the_query_and_the_gaps(searched, tmp_path):
    export(searched, 0, tmp_path / "sites")
    places, query, gaps = (
        QgsVectorLayer(f"{tmp_path / 'sites.gpkg'}|layername={name}")
        for name in ("similar_places", "query", "gaps")
    )
    assert [f["similarity"] for f in places.getFeatures()] == pytest.approx(
        [match.similarity for match in searched.matches], abs=1e-3
    )
    assert places.labelsEnabled() and "COUNT: 10" in places.metadata().history()
    assert query.featureCount() == 1 and query.renderer().classAttribute() == "role"
    assert gaps.featureCount() == sum(len(match.gaps) for match in searched.matches)
    assert "sites.gpkg" in searched.message


def test_exporting_into_the_searched_geopackage_loses_nothing(desk, tmp_path):
    from_file(desk, tmp_path)
    path, count = tmp_path / "town.gpkg", desk.points.featureCount()
    for _ in range(2):
        export(desk, 0, path)
    for name, expected in (("Town", count), ("similar_places", 10), ("similar_places_2", 10)):
        assert QgsVectorLayer(f"{path}|layername={name}").featureCount() == expected


def test_exporting_over_a_file_of_another_kind_leaves_it_whole(searched, tmp_path):
    (tmp_path / "notes.gpkg").write_text("my notes")
    export(searched, 0, tmp_path / "notes.gpkg")
    assert "Cannot write" in searched.message
    assert (tmp_path / "notes.gpkg").read_text() == "my notes"


@pytest.mark.parametrize(("rotation", "saved"), [(0, True), (30, False)])
def test_the_history_s_entry_repeats_the_search(desk, tmp_path, rotation, saved):
    import processing

    if saved:
        from_file(desk, tmp_path)
    else:
        desk.drag(*town().query)
    desk.choose(2)
    desk.press("like")
    desk.zoom(desk.points.extent().scaled(0.6, QgsRectangle(*town().query).center()))
    desk.canvas.setRotation(rotation)
    weights = ((desk.matches[0].gaps[0].label, 3.0),)
    desk.store.edit(layout=0.3, size_ratio=1.5, count=6, category_weights=weights)
    desk.press("search")
    repeated = processing.run(*last_run())["OUTPUT"]
    own = desk.panel.layers.scratch()
    assert [f["distance"] for f in repeated.getFeatures()] == [
        f["distance"] for f in own.getFeatures()
    ]
    assert repeated.extent() == own.extent()


def test_a_reopened_project_has_the_settings_the_query_and_its_results_once(desk, tmp_path):
    from_file(desk, tmp_path)
    desk.choose(1)
    desk.press("unlike")
    desk.widget("count").setValue(5)
    desk.press("heatmap")
    heat = Path(desk.panel.layers.scratch("heatmap").source())
    settings, places = desk.store.settings, [place.asWkt() for place in desk.places]
    desk.project.write(str(tmp_path / "sites.qgz"))
    desk.project.clear()
    assert desk.store.settings == Settings() and not desk.project.mapLayers()
    heat.unlink()  # as QGIS does when it quits
    desk.project.read(str(tmp_path / "sites.qgz"))
    assert all(layer.isValid() for layer in desk.project.mapLayers().values())
    desk.settle()
    assert desk.store.settings == settings and desk.widget("count").value() == 5
    assert [place.asWkt() for place in desk.places] == places
    assert len(desk.project.mapLayers()) == 4, "the points, the places, the query and the heat map"


def test_files_beside_the_project_move_with_it(empty_desk, tmp_path):
    (tmp_path / "here").mkdir()
    (tmp_path / "here" / "model.npz").touch()
    empty_desk.widget("model").setFilePath(str(tmp_path / "here" / "model.npz"))
    empty_desk.project.write(str(tmp_path / "here" / "sites.qgs"))
    empty_desk.project.clear()
    (tmp_path / "here").rename(tmp_path / "there")
    empty_desk.project.read(str(tmp_path / "there" / "sites.qgs"))
    assert Path(empty_desk.widget("model").filePath()) == tmp_path / "there" / "model.npz"


def test_settings_of_format_1_still_open(desk):
    text = FIXTURE.read_text(encoding="utf-8").replace("LAYER", desk.points.id())
    desk.panel.hide()
    desk.project.writeEntry("SimilarRegions", "dock", text)
    desk.controller.load()
    settings = desk.store.settings
    assert (settings.layer, settings.category_fields) == (desk.points.id(), ("category",))
    assert (settings.layout, settings.count, settings.turn) == (0.25, 7, True)
    assert settings.category_weights == (("café", 2.5), ("parking", 0))
    assert settings.query.crs == "EPSG:3857" and len(settings.like) == 1
    assert settings.exclude == "", "its layer is not in this project"
    assert set(json.loads(text)) - {"version"} <= {field.name for field in fields(Settings)}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('{"version": 99}', "Update the plugin"),
        ('{"version": 1, "count": "many"}', "damaged"),
        ('{"version": 1, "query": {"wkt": "nonsense", "crs": ""}}', "damaged"),
        ("[", "damaged"),
    ],
)
def test_unreadable_settings_draw_a_warning_and_are_not_overwritten(empty_desk, text, advice):
    empty_desk.project.writeEntry("SimilarRegions", "dock", text)
    empty_desk.controller.load()
    assert advice in empty_desk.message
    empty_desk.add(make_layer("Point?crs=EPSG:4326", [("Point(1 1)", [])]))
    assert replace(empty_desk.store.settings, layer="") == Settings()
    assert empty_desk.project.readEntry("SimilarRegions", "dock")[0] == text
