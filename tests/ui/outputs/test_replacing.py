"""What a run replaces, and what it keeps."""

import pytest
from osgeo import gdal
from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsProperty,
    QgsRectangle,
    QgsRemappingSinkDefinition,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QByteArray, QDate, QDateTime, Qt

from layers import ORIGIN, UTM, local, make_layer, search, town
from similar_regions.core.gis.outputs.features import Output
from writing import contents, save_style, sql, stored, workplace, write

FORMATS = ["gpkg", "sqlite", "shp", "csv", "geojson", "geojsonl", "fgb", "xlsx", "ods", "gml"]
FORMATS += ["kml", "tab", "mif", "gdb"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_format_is_written_replaced_and_leaves_nothing_behind(tmp_path, suffix):
    if not QgsVectorFileWriter.driverForExtension(suffix):
        pytest.skip("this GDAL does not write the format")
    path = tmp_path / f"Zürich's 1.{suffix}"
    for rows in (4, 0, 2):
        found = write(rows, OUTPUT=path)
        assert found.outputs["OUTPUT"].startswith(str(path))
        assert len(found.rows()) == rows
    assert sorted(map(int, found.column("rank"))) == [1, 2]
    assert not list(tmp_path.glob(".*"))
    assert not [name for name in gdal.ReadDir("/vsimem/") or () if "draft" in name]


@pytest.mark.parametrize("name", ["a.json", "A.SHP", "a.dbf", "a", "a.b"])
def test_the_name_that_comes_back_is_that_of_the_file(tmp_path, name):
    assert stored(write(OUTPUT=tmp_path / name).outputs["OUTPUT"]) == [1, 2, 3]


@pytest.mark.parametrize("suffix", ["gpkg", "sqlite"])
def test_tables_of_any_name_are_replaced_while_gdal_s_exceptions_are_on(tmp_path, suffix):
    path, were_on = tmp_path / f"東京 é.{suffix}", gdal.GetUseExceptions()
    gdal.UseExceptions()
    try:
        for rows in (3, 2):
            found = write(rows, OUTPUT=path, GAPS=f"{path}|layername=gaps")
            assert len(found.rows()) == len(found.rows("GAPS")) == rows
    finally:
        if not were_on:
            gdal.DontUseExceptions()


@pytest.mark.parametrize("suffix", ["gpkg", "sqlite"])
def test_a_file_s_first_layer_stays_its_first(tmp_path, suffix):
    path = workplace(tmp_path / f"a.{suffix}")
    assert stored(path) == [1, 2, 3, 4, 5]
    write(2, OUTPUT=path)
    assert stored(path) == [1, 2]


def test_a_table_beside_its_styles_is_what_comes_back(tmp_path):
    save_style(write(GAPS=tmp_path / "a.gpkg").outputs["GAPS"])
    assert write(2, GAPS=tmp_path / "a.gpkg").column("rank", "GAPS") == [1, 2]


def test_an_sqlite_file_that_no_gis_has_made_takes_a_layer(tmp_path):
    path = tmp_path / "a.sqlite"
    sql(path, "CREATE TABLE notes AS SELECT 'mine' AS note")
    for rows in (3, 2):
        found = write(rows, OUTPUT=path)
        assert [row.geometry().area() for row in found.rows()] == [800**2] * rows
        assert found.layer().crs().authid() == UTM
    assert sql(path, "SELECT * FROM notes") == [("mine",)]


def test_a_geopackage_keeps_its_project_and_styles(tmp_path):
    path = tmp_path / "twins.gpkg"
    search(OUTPUT=str(path))
    save_style(str(path))
    project, address = QgsProject(), f"geopackage:{path}?projectName=mine"
    project.setTitle("My work")
    assert project.write(address)
    found = search(OUTPUT=str(path), COUNT=2)
    assert found.outputs["OUTPUT"] == str(path) and found.column("rank") == [1, 2]
    assert found.layer().opacity() == 0.25
    project.clear()
    assert project.read(address) and project.title() == "My work"


@pytest.mark.parametrize("suffix", ["gpkg", "sqlite"])
def test_a_database_keeps_its_other_tables_and_its_new_one_is_as_in_a_new_file(tmp_path, suffix):
    (tmp_path / "new").mkdir()
    path, fresh = workplace(tmp_path / f"a.{suffix}"), tmp_path / "new" / f"a.{suffix}"
    found, alone = write(OUTPUT=path), write(OUTPUT=fresh)
    assert sql(path, "SELECT * FROM notes") == [("mine",)]
    assert sql(path, "SELECT count(*) FROM shops") == [(len(town()[0]),)]
    for query in ("SELECT * FROM a", "PRAGMA table_info(a)"):
        assert sql(path, query) == sql(fresh, query)
    layer = found.layer()
    assert (layer.featureCount(), layer.crs().authid()) == (3, UTM)
    assert layer.extent() == alone.layer().extent()
    assert layer.hasSpatialIndex() == alone.layer().hasSpatialIndex()
    corner = QgsRectangle(*(ORIGIN + 402.5), *(ORIGIN + 500))
    assert [row["rank"] for row in layer.getFeatures(QgsFeatureRequest(corner))] == [3]


@pytest.mark.parametrize("suffix", ["gpkg", "sqlite"])
@pytest.mark.parametrize("crs", [local(15, 48), "EPSG:4326", ""])
def test_every_kind_of_value_reaches_an_existing_database_as_it_does_a_new_one(
    tmp_path, suffix, crs
):
    kinds = "a:int8 b:double c:string(3) d:date e:datetime f:boolean g:binary h:stringlist"
    day, moment = (
        QDate(2020, 2, 29),
        QDateTime.fromString("2020-02-29T01:02:03Z", Qt.DateFormat.ISODate),
    )
    rows = [(2**60, 0.1, "né", day, moment, True, QByteArray(b"\0\1"), ["x"]), (None,) * 8]
    layer = make_layer(["MultiPointZ ((1 2 3))", None], rows, kinds, crs, "MultiPointZ")
    output = Output(layer.fields(), layer.wkbType(), layer.crs(), list(layer.getFeatures()))
    seen = []
    for path in (workplace(tmp_path / f"old.{suffix}"), tmp_path / f"new.{suffix}"):
        given = {"OUTPUT": f"{path}|layername=all", "rows": 0}
        found = write(**given, after=lambda values: values.write("OUTPUT", output) and None)
        cells = [(row.attributes(), row.geometry().asWkt()) for row in found.rows()]
        columns = [(field.name(), field.type()) for field in found.layer().fields()]
        seen.append((cells, columns, found.layer().crs().toProj()))
    assert seen[0] == seen[1] and seen[0][0][0][0].count(2**60) == 1


def test_spatialite_s_provider_reads_the_table_that_was_addressed_to_it(tmp_path):
    path = tmp_path / "a.db"
    for table, rows in (("First", 4), ("second", 3), ("First", 2)):
        source = f"dbname='{path}' table=\"{table}\" (shape)"
        assert len(write(rows, OUTPUT=f"spatialite://{source}").rows()) == rows
        assert len(list(QgsVectorLayer(source, "", "spatialite").getFeatures())) == rows
    assert sql(path, "SELECT count(*) FROM idx_first_shape") == [(2,)]
    assert stored(path, "second") == [1, 2, 3]


def test_a_named_sheet_leaves_the_workbook_s_others(tmp_path):
    path = tmp_path / "a.xlsx"
    for sheet, rows in (("first", 4), ("second", 3), ("first", 2)):
        write(rows, GAPS=f"ogr:dbname='{path}' table=\"{sheet}\"")
    assert (stored(path, "first"), stored(path, "second")) == ([1, 2], [1, 2, 3])


@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
def test_a_script_may_still_append(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    write(2, OUTPUT=path)
    mapping, output = QgsRemappingSinkDefinition(), QgsProcessingOutputLayerDefinition(str(path))
    mapping.setFieldMap({"rank": QgsProperty.fromField("rank")})
    output.setRemappingDefinition(mapping)
    write(1, OUTPUT=output)
    assert stored(path) == [1, 1, 2]


def test_a_virtual_file_and_an_empty_file_are_written(tmp_path):
    assert write(OUTPUT="/vsimem/twins.gpkg").column("rank") == [1, 2, 3]
    gdal.Unlink("/vsimem/twins.gpkg")
    (tmp_path / "a.gpkg").touch()
    assert write(OUTPUT=tmp_path / "a.gpkg").column("rank") == [1, 2, 3]


def test_a_replaced_file_keeps_its_link_rights_and_style_but_no_stale_index(tmp_path):
    write(5, OUTPUT=tmp_path / "a.shp", REPORT=tmp_path / "real.html")
    assert QgsVectorLayer(str(tmp_path / "a.shp")).dataProvider().createSpatialIndex()
    (tmp_path / "a.qml").write_text("mine")
    (tmp_path / "real.html").chmod(0o600)
    (tmp_path / "link.html").symlink_to("real.html")
    write(1, OUTPUT=tmp_path / "a.shp", REPORT=tmp_path / "link.html")
    assert (tmp_path / "link.html").is_symlink()
    assert (tmp_path / "real.html").read_text() == "<p>row</p>"
    assert (tmp_path / "real.html").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "a.qml").exists() and not (tmp_path / "a.qix").exists()


def test_a_new_heat_map_drops_the_old_one_s_overviews_and_statistics(tmp_path):
    for name in ("a.tif", "a.tif.ovr", "a.tif.aux.xml"):
        (tmp_path / name).write_text("old")
    search("heatmap", OUTPUT=str(tmp_path / "a.tif"))
    assert list(contents(tmp_path)) == ["a.tif"]


def test_outputs_are_loaded_under_their_true_names_and_styled(tmp_path, qgis_new_project):
    def loaded(name):
        return QgsProcessingOutputLayerDefinition(name, QgsProject.instance())

    layers = {
        "OUTPUT": loaded("TEMPORARY_OUTPUT"),
        "GAPS": loaded(f"{tmp_path}/a.gpkg|layername=b"),
    }
    for found in (search(**layers), search("heatmap", OUTPUT=loaded(f"{tmp_path}/c"))):
        waiting = found.context.layersToLoadOnCompletion()
        assert {details.outputName: source for source, details in waiting.items()} == found.outputs
        for source, details in waiting.items():
            hint = details.layerTypeHint
            layer = QgsProcessingUtils.mapLayerFromString(source, found.context, True, hint)
            details.postProcessor().postProcessLayer(layer, found.context, found.log)
            assert "Similar Regions" in layer.metadata().abstract()
