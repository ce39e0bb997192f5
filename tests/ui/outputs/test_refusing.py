"""Destinations that are refused before any work: inputs, clashes and the unusable."""

import pytest
from osgeo import gdal
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsVectorLayer,
)

from layers import Log, provider, saved, town_layer
from writing import contents, no_work, sql, stored, workplace, write


def refuse(folder, words, **parameters):
    before = contents(folder)
    with pytest.raises(QgsProcessingException, match=words):
        write(before=no_work, **parameters)
    assert contents(folder) == before


@pytest.fixture
def spatialite(tmp_path):
    path = tmp_path / "data.sqlite"
    for table in ("my_shops", "other"):
        write(OUTPUT=f"spatialite://dbname='{path}' table=\"{table}\" (geom)")
    return path


@pytest.mark.parametrize(
    ("provider_key", "source"),
    [
        ("spatialite", "dbname='{}' table=\"my_shops\" (geom)"),
        ("spatialite", "dbname='{}' key='rank' table=\"(SELECT * FROM my_shops)\" (geom)"),
        ("ogr", "{}|layername=my_shops"),
        ("ogr", "{}|subset=SELECT * FROM my_shops"),
        ("ogr", "{}"),
    ],
)
def test_no_provider_replaces_another_s_input(spatialite, provider_key, source):
    layer = QgsVectorLayer(source.format(spatialite), "shops", provider_key)
    for output in (
        "spatialite://dbname='{}' table=\"my_shops\"",
        "spatialite:dbname='{}' table=\"MY_SHOPS\" (geom)",
        "ogr:dbname='{}' table=\"my-shops\" (geom)",
        "ogr://{}|layername=my_shops",
        "{}",
    ):
        with pytest.raises(QgsProcessingException, match="would replace the input “shops”"):
            write(before=no_work, INPUT=layer, OUTPUT=output.format(spatialite))
    with pytest.raises(QgsProcessingException, match="would replace the input"):
        write(before=no_work, INPUT=layer, REPORT=spatialite)
    write(2, INPUT=layer, OUTPUT=f"spatialite://dbname='{spatialite}' table=\"other\" (geom)")
    assert (stored(spatialite, "my_shops"), stored(spatialite, "other")) == ([1, 2, 3], [1, 2])


def test_what_an_input_reads_through_another_layer_or_name_is_guarded(tmp_path, qgis_new_project):
    path = tmp_path / "shops.shp"
    shops = QgsProject.instance().addMapLayer(saved(town_layer(), path))
    (tmp_path / "shops.vrt").write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="shops"><SrcDataSource>{path}</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    (tmp_path / "link.shp").symlink_to(path)
    for layer in (
        QgsVectorLayer("?query=SELECT * FROM shops", "query", "virtual"),
        QgsVectorLayer(f"?layer_ref={shops.id()}:a", "reference", "virtual"),
        QgsVectorLayer(f"?layer=ogr:{path}:a", "embedded", "virtual"),
        QgsVectorLayer(f"{tmp_path}|layername=shops", "folder"),
        QgsProcessingFeatureSourceDefinition(shops.id(), featureLimit=5),
        str(tmp_path / "shops.vrt"),
    ):
        for output in (path, tmp_path / "link.shp"):
            refuse(tmp_path, "would replace the input", INPUT=layer, OUTPUT=output)


def test_a_text_file_and_the_table_under_a_view_are_guarded(tmp_path):
    text = tmp_path / "my shops.csv"
    text.write_text("x,y\n1,2\n")
    layer = QgsVectorLayer(f"{text.as_uri()}?xField=x&yField=y", "shops", "delimitedtext")
    refuse(tmp_path, "would replace the input", INPUT=layer, GAPS=text)
    path = workplace(tmp_path / "a.gpkg")
    sql(path, "CREATE VIEW some AS SELECT * FROM shops")
    sql(path, "CREATE VIEW few AS SELECT * FROM some")
    sql(path, "INSERT INTO gpkg_contents (table_name, data_type) VALUES ('few', 'attributes')")
    view = QgsVectorLayer(f"{path}|layername=few")
    refuse(tmp_path, "would replace the input", INPUT=view, OUTPUT=f"{path}|layername=shops")
    assert write(INPUT=view, OUTPUT=f"{path}|layername=a").outputs


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("y.gpkg", "y.gpkg|layername=y"),
        ("y.gpkg|layername=a", "./y.gpkg|layername=A"),
        ("y", "y.gpkg|layername=y"),
        ("y.sqlite|layername=a-b", "y.sqlite|layername=a_b"),
        ("y.shp", "y.SHP"),
        ("y.xlsx|layername=a", "y.xlsx|layername=b"),
    ],
)
def test_two_outputs_never_go_to_one_place(tmp_path, first, second):
    given = {"OUTPUT": f"{tmp_path}/{first}", "GAPS": f"{tmp_path}/{second}"}
    refuse(tmp_path, "OUTPUT and GAPS would both be written", **given)


def test_a_report_does_not_go_over_a_geopackage_of_the_same_run(tmp_path):
    path = tmp_path / "y.gpkg"
    refuse(tmp_path, "would both be written", OUTPUT=f"{path}|layername=a", REPORT=path)


def test_what_is_not_a_layer_is_not_replaced_by_one(tmp_path):
    path = workplace(tmp_path / "a.gpkg")
    options = ["APPEND_SUBDATASET=YES", "RASTER_TABLE=relief"]
    raster = gdal.GetDriverByName("GPKG").Create(str(path), 1, 1, 1, options=options)
    raster.SetGeoTransform([0, 1, 0, 0, 0, -1])
    del raster
    for table in ("relief", "layer_styles", "qgis_projects", "gpkg_contents"):
        refuse(tmp_path, "not an ordinary layer", OUTPUT=f"{path}|layername={table}")
    (tmp_path / "notes.gpkg").write_text("my notes")
    (tmp_path / "folder.csv").mkdir()
    for name in ("notes.gpkg", "folder.csv", "x" * 300 + ".csv", "x" * 300 + ".gpkg"):
        refuse(tmp_path, "Cannot write", OUTPUT=tmp_path / name)
    refuse(tmp_path, "Choose another format", OUTPUT=tmp_path / "a.dxf")
    refuse(tmp_path, "Cannot write to “nothing:”", OUTPUT="nothing://table=a")


def test_a_layer_that_is_being_edited_is_not_replaced(tmp_path, qgis_new_project):
    path = workplace(tmp_path / "a.gpkg")
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(f"{path}|layername=shops", "mine"))
    assert layer.startEditing() and layer.deleteFeature(1)
    with pytest.raises(QgsProcessingException, match="“mine”, which is being edited"):
        write(before=no_work, OUTPUT=f"{path}|layername=shops")
    write(2, OUTPUT=path)
    assert layer.commitChanges() and stored(path, "a") == [1, 2]


def test_a_raster_format_that_we_cannot_write_is_refused_before_the_layer_is_read(tmp_path):
    log, steps = Log(), []
    log.progressChanged.connect(steps.append)
    given = {"INPUT": town_layer(), "QUERY": town_layer(), "OUTPUT": str(tmp_path / "map.png")}
    with pytest.raises(QgsProcessingException, match=r"Give map\.png a name that ends in \.tif"):
        provider().algorithm("heatmap").run(given, QgsProcessingContext(), log, {}, False)
    assert not (steps or log.notes or contents(tmp_path))
