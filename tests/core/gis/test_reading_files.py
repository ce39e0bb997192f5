"""Files that change on disk are read as they now are, and only damaged ones are called so."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsVectorLayer

from layers import make_layer, read, saved, totals
from similar_regions.core.errors import InputError
from similar_regions.core.gis.sources import table
from similar_regions.core.gis.sources.snapshot import snapshot

SPOTS = [(500_000 + 10 * step, 5_330_000 + step) for step in range(30)]
HEAD, ROW = "x,y,kind\n", "16.3,48.2,bar\n"


def text_layer(path, provider="delimitedtext"):
    uri = f"{path.as_uri()}?type=csv&xField=x&yField=y"
    if provider == "ogr":
        uri = f"{path}|option:X_POSSIBLE_NAMES=x|option:Y_POSSIBLE_NAMES=y"
    layer = QgsVectorLayer(uri, "shops", provider)
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    return layer


@pytest.mark.parametrize("read_before", [True, False])
@pytest.mark.parametrize("provider", ["delimitedtext", "ogr"])
def test_a_text_file_that_gains_a_column_is_read_by_name(provider, read_before, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(HEAD + ROW * 2)
    layers = [text_layer(path, provider) for _ in range(2)]
    layers[1].setSubsetString("kind = 'bar'")
    for layer in layers * read_before:
        read(layer, "kind")
    path.write_text("no,x,y,owner,kind\n1,16.3,48.2,Ann,bar\n2,16.4,48.2,Bo,pub\n")
    assert [totals(read(layer, "kind")) for layer in layers] == [{"bar": 1, "pub": 1}, {"bar": 1}]
    assert read(layers[0], "owner").lonlat.tolist() == [[16.3, 48.2], [16.4, 48.2]]


@pytest.mark.parametrize("rows", [1, 9])
def test_rows_added_to_or_taken_from_a_text_file_draw_no_warning(rows, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(HEAD + ROW * 4)
    layer = text_layer(path)
    read(layer, "kind")
    path.write_text(HEAD + ROW * rows)
    report = read(layer, "kind").report
    assert (report.points, report.skipped) == (rows, {})


@pytest.mark.parametrize("suffix", ["gdb", "shp", "gpkg", "fgb", "geojson"])
def test_a_file_replaced_by_one_with_other_columns_is_read_anew(suffix, tmp_path):
    old = make_layer(SPOTS[:2], ["bar"] * 2, "kind:string")
    new = make_layer(SPOTS[:3], [("Ann", "pub")] * 3, "owner:string kind:string")
    for name, layer in ("old", old), ("new", new):
        (tmp_path / name).mkdir()
        saved(layer, tmp_path / f"{name}.gpkg", "a")
        driver = {"gdb": "OpenFileGDB"}.get(suffix)
        target, source = tmp_path / name / f"a.{suffix}", tmp_path / f"{name}.gpkg"
        gdal.VectorTranslate(str(target), str(source), format=driver)
    layer = QgsVectorLayer(str(tmp_path / "old" / f"a.{suffix}"))
    assert totals(read(layer, "kind")) == {"bar": 2}
    shutil.rmtree(tmp_path / "old")
    (tmp_path / "new").rename(tmp_path / "old")
    reading = read(layer, "kind")
    assert (totals(reading), reading.report.skipped) == ({"pub": 3}, {})


def test_a_large_geopackage_is_not_called_damaged_where_qgis_estimates_its_rows(tmp_path):
    path = tmp_path / "a.gpkg"
    saved(make_layer(SPOTS[:1], ["bar"], "kind:string"), tmp_path / "seed.gpkg")
    options = ["SPATIAL_INDEX=NO"]
    gdal.VectorTranslate(
        str(path), str(tmp_path / "seed.gpkg"), layerName="a", layerCreationOptions=options
    )
    with closing(sqlite3.connect(path)) as database, database:
        shape = database.execute("SELECT geom FROM a").fetchone()[0]
        rows = ((shape, "bar" if row % 10 else "pub") for row in range(120_000))
        database.executemany("INSERT INTO a (geom, kind) VALUES (?, ?)", rows)
    layer = QgsVectorLayer(str(path))
    layer.setSubsetString("kind = 'bar'")
    report = read(layer, "kind").report
    assert (report.points, report.skipped) == (108_001, {})


def test_rows_marked_as_deleted_in_a_shapefile_are_not_damage(tmp_path):
    saved(make_layer(SPOTS, ["bar"] * 30, "kind:string"), tmp_path / "a.shp")
    records = bytearray((tmp_path / "a.dbf").read_bytes())
    records[int.from_bytes(records[8:10], "little")] = ord("*")
    (tmp_path / "a.dbf").write_bytes(records)
    report = read(QgsVectorLayer(str(tmp_path / "a.shp")), "kind").report
    assert (report.points, report.skipped) == (29, {})


@pytest.mark.parametrize("suffix", ["gpkg", "fgb"])
def test_a_damaged_file_is_called_so(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    saved(make_layer(SPOTS * 20, ["bar" * 50] * 599 + ["end"], "kind:string"), path)
    content = path.read_bytes()
    if suffix == "fgb":
        path.write_bytes(content[:-5000])
    else:
        page = content.rindex(b"bar" * 50) // 4096 * 4096
        path.write_bytes(content[:page] + bytes(4096) + content[page + 4096 :])
    report = read(QgsVectorLayer(str(path)), "kind").report
    assert 0 < report.points == 600 - sum(report.skipped.values()) < 600


def test_an_empty_selection_and_a_broken_filter_are_named():
    layer = make_layer(SPOTS, ["bar"] * 30, "kind:string")
    with pytest.raises(InputError, match=r"No feature .* is selected"):
        snapshot(layer, selected=True)
    with pytest.raises(InputError, match="not a valid expression"):
        snapshot(layer, expression="kind = ")
    with pytest.raises(InputError, match="no field “type”"):
        snapshot(layer, expression="type = 'bar'")


@pytest.mark.skipif(int(gdal.VersionInfo()) < 3080000, reason="needs GDAL 3.8")
@pytest.mark.parametrize("suffix", ["gpkg", "fgb"])
def test_columns_from_gdal_equal_features_from_qgis(suffix, tmp_path, monkeypatch):
    rows = [("café", 1, 2**40, 0.1), (None, None, None, None), ("", -1, 0, 3.0)] * 10
    shapes = SPOTS if suffix == "fgb" else [*SPOTS[:27], None, "Point EMPTY", (0, 0)]
    layer = make_layer(shapes, rows, "a:string b:integer c:long d:double")
    taken = snapshot(saved(layer, tmp_path / f"a.{suffix}"))
    monkeypatch.setattr(table, "_CHUNK", 7)
    for names in ([], ["D", "a"], list("abcd")):
        expected = table.read_table(replace(taken, file=None), names)
        found = table.read_table(replace(taken, _fetch=None), names)
        assert (found.columns, found.skipped) == (expected.columns, expected.skipped)
        np.testing.assert_array_equal(found.ids, expected.ids)
        assert found.digest == expected.digest


def test_what_only_qgis_reads_right_is_left_to_it(tmp_path):
    layer = make_layer(SPOTS[:2], [(True, "a"), (False, "b")], "open:boolean kind:string")
    layer = saved(layer, tmp_path / "a.gpkg")
    assert totals(read(layer, "open")) == {"True": 1, "False": 1}
    assert totals(read(layer, "fid")) == {"1": 1, "2": 1}
    saved(make_layer(SPOTS[:2], ["c", "d"], "kind:string"), tmp_path / "a.gpkg", "b")
    assert totals(read(QgsVectorLayer(f"{tmp_path}/a.gpkg|layerid=1"), "kind")) == {"c": 1, "d": 1}
