"""The same content gives the same points, and every change is noticed, for each kind of layer."""

import gc
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsExpressionContextUtils,
    QgsFeature,
    QgsGeometry,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)

from layers import make_layer, read, saved, totals
from similar_regions.core.errors import InputError
from similar_regions.core.gis.outputs.features import make_field
from similar_regions.core.gis.sources import reading
from similar_regions.core.gis.sources.reading import AttributeFields, forget_layers, read_layer
from similar_regions.core.gis.sources.snapshot import snapshot

SPOTS = [(16.30, 48.2), (16.31, 48.2), (16.32, 48.21)]
KIND = AttributeFields(["kind"])


def three(labels=("bar", "bar", "pub")):
    return make_layer(SPOTS, list(labels), "kind:string", "EPSG:4326")


@pytest.fixture(autouse=True)
def empty_cache():
    forget_layers()


@pytest.fixture(params=["memory", "gpkg", "shp", "geojson"])
def layer(request, tmp_path):
    return three() if request.param == "memory" else saved(three(), tmp_path / f"a.{request.param}")


def first_id(layer):
    return next(layer.getFeatures()).id()


def test_an_unchanged_layer_keeps_its_points_and_a_file_is_not_read_again(layer, monkeypatch):
    points = read(layer, "kind").points
    monkeypatch.delattr(reading, "_interpret" if layer.providerType() == "memory" else "read_table")
    assert read(layer, "kind").points is points


def test_a_file_opened_again_gives_the_same_points(tmp_path):
    points = read(saved(three(), tmp_path / "a.gpkg"), "kind").points
    assert read(QgsVectorLayer(str(tmp_path / "a.gpkg")), "kind").points is points


def test_unsaved_edits_count_until_they_are_rolled_back(layer):
    before = read(layer, "kind")
    layer.startEditing()
    layer.changeAttributeValue(first_id(layer), layer.fields().indexOf("kind"), "inn")
    assert totals(read(layer, "kind")) == {"inn": 1, "bar": 1, "pub": 1}
    layer.deleteFeature(first_id(layer))
    assert totals(read(layer, "kind")) == {"bar": 1, "pub": 1}
    layer.rollBack()
    assert totals(read(layer, "kind")) == totals(before)


def test_changes_made_straight_on_the_provider_are_noticed(layer):
    provider, before = layer.dataProvider(), read(layer, "kind")
    provider.changeAttributeValues({first_id(layer): {layer.fields().indexOf("kind"): "inn"}})
    assert totals(read(layer, "kind")) == {"inn": 1, "bar": 1, "pub": 1}
    provider.changeGeometryValues({first_id(layer): QgsGeometry.fromWkt("Point(16.29 48.2)")})
    assert read(layer, "kind").points.xy[0, 0] < before.points.xy[0, 0] - 700
    feature = QgsFeature(layer.fields())
    feature.setGeometry(QgsGeometry.fromWkt("Point(16.33 48.2)"))
    provider.addFeatures([feature])
    assert read(layer, "kind").report.points == 4
    provider.deleteFeatures([max(layer.allFeatureIds())])
    assert read(layer, "kind").report.points == 3


def test_a_filter_a_selection_and_a_new_crs_are_noticed(layer):
    whole = read(layer, "kind")
    layer.selectByIds([first_id(layer)])
    assert totals(read_layer(snapshot(layer, selected=True), KIND)) == {"bar": 1}
    layer.removeSelection()
    layer.setSubsetString("kind = 'pub'")
    assert totals(read(layer, "kind")) == {"pub": 1}
    layer.setSubsetString("")
    assert read(layer, "kind").points is whole.points
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    with pytest.raises(InputError, match="look like degrees"):
        read(layer, "kind")


def test_an_expression_and_a_limit_choose_features(layer):
    assert totals(read_layer(snapshot(layer, expression="kind = 'pub'"), KIND)) == {"pub": 1}
    assert totals(read_layer(snapshot(layer, limit=2), KIND)) == {"bar": 2}


@pytest.mark.parametrize("suffix", ["shp", "geojson"])
def test_a_file_replaced_by_another_program_is_noticed(tmp_path, suffix):
    layer = saved(three(), tmp_path / f"a.{suffix}")
    read(layer, "kind")
    (tmp_path / "new").mkdir()
    saved(three(["inn", "inn", "pub"]), tmp_path / "new" / f"a.{suffix}")
    for file in (tmp_path / "new").iterdir():
        file.replace(tmp_path / file.name)
    assert totals(read(layer, "kind")) == {"inn": 2, "pub": 1}


def test_a_text_file_that_has_grown_is_noticed(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y,kind\n16.3,48.2,bar\n")
    layer = QgsVectorLayer(f"{path.as_uri()}?xField=x&yField=y&crs=EPSG:4326", "a", "delimitedtext")
    assert totals(read(layer, "kind")) == {"bar": 1}
    path.write_text("x,y,kind\n16.3,48.2,inn\n16.4,48.2,inn\n")
    assert totals(read(layer, "kind")) == {"inn": 2}


def test_a_commit_that_is_still_in_sqlite_s_log_is_noticed(tmp_path):
    layer = saved(three(), tmp_path / "a.gpkg")
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        read(layer, "kind")
        database.execute("DELETE FROM a WHERE kind = 'bar'")
        database.commit()
        assert totals(read(layer, "kind")) == {"pub": 1}


def test_a_change_in_a_joined_table_is_noticed(layer):
    table = make_layer([None], [("bar", "drink")], "kind:string group:string", kind="None")
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(table)
    join.setJoinFieldName("kind")
    join.setTargetFieldName("kind")
    join.setPrefix("")
    layer.addJoin(join)
    assert totals(read(layer, "group")) == {"drink": 2, "": 1}
    table.dataProvider().changeAttributeValues({1: {1: "night"}})
    assert totals(read(layer, "group")) == {"night": 2, "": 1}


def test_a_virtual_field_follows_what_it_depends_on(layer):
    layer.addExpressionField("@season", make_field("season", str))
    for season in ("winter", "summer"):
        QgsExpressionContextUtils.setLayerVariable(layer, "season", season)
        assert totals(read(layer, "season")) == {season: 3}


def test_a_virtual_layer_follows_its_source(qgis_new_project):
    source = QgsProject.instance().addMapLayer(three())
    view = QgsVectorLayer("?query=select * from shops", "view", "virtual")
    view.setCrs(source.crs())
    points = read(view, "kind").points
    assert read(view, "kind").points is points
    source.dataProvider().changeAttributeValues({1: {0: "inn"}})
    assert totals(read(view, "kind")) == {"inn": 1, "bar": 1, "pub": 1}


def test_a_change_in_a_field_that_is_not_read_keeps_the_points():
    layer = make_layer(SPOTS, [("bar", "a")] * 3, "kind:string note:string", "EPSG:4326")
    points = read(layer, "kind").points
    layer.dataProvider().changeAttributeValues({1: {1: "b"}})
    assert read(layer, "kind").points is points


@pytest.mark.parametrize("suffix", ["", "gpkg", "shp"])
def test_a_worker_reads_a_snapshot_after_the_project_is_cleared(tmp_path, suffix):
    layer = saved(three(), tmp_path / f"a.{suffix}") if suffix else three()
    taken = snapshot(QgsProject.instance().addMapLayer(layer))
    del layer
    QgsProject.instance().clear()
    gc.collect()
    found = []
    worker = threading.Thread(target=lambda: found.append(read_layer(taken, KIND)))
    worker.start()
    worker.join()
    assert totals(found[0]) == {"bar": 2, "pub": 1}


def test_workers_that_want_one_layer_at_once_share_one_reading():
    layer = make_layer(SPOTS * 3000, ["bar"] * 9000, "kind:string", "EPSG:4326")
    with ThreadPoolExecutor(3) as pool:
        readings = list(pool.map(read_layer, [snapshot(layer) for _ in range(3)], [KIND] * 3))
    assert len(set(readings)) == 1


def test_the_cache_lets_old_readings_go():
    layers = [three([f"kind {number}"] * 3) for number in range(12)]
    points = [read(layer, "kind").points for layer in layers]
    assert read(layers[-1], "kind").points is points[-1]
    assert read(layers[0], "kind").points is not points[0]
