"""Made-up places in the schema of Overture's GeoParquet, where `sources` has a `confidence` too."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from osgeo import gdal, ogr
from qgis.core import NULL, QgsProcessingException, QgsVectorLayer

import range_server
from layers import make_layer, run

PATH = str(Path(__file__).parents[2] / "fixtures" / "nested_places.parquet")

pytestmark = pytest.mark.skipif(not gdal.GetDriverByName("Parquet"), reason="no Parquet driver")


@pytest.fixture
def given(qgis_app):
    return {"INPUT": QgsVectorLayer(PATH, "places"), "CATEGORY_FIELDS": ["basic_category"]}


def spot():
    return make_layer([(10.005, 50.005)], crs="EPSG:4326")


def stored(name):
    """GDAL reads a column rightly for as long as none is ignored."""
    dataset = ogr.Open(PATH)
    return [feature[name] for feature in dataset.GetLayer()]


@pytest.mark.parametrize("algorithm", ["topics", "rank"])
def test_copied_features_keep_their_fields_or_the_log_says_which_is_empty(algorithm, given):
    if algorithm == "topics":
        done = run("topics", TEXT_FIELDS=["names.primary"], STEPS=5, TOPICS=2, **given)
    else:
        done = run("rank", QUERY=spot(), CANDIDATES=given["INPUT"], **given)
    for name in ("id", "basic_category", "names.primary"):
        assert done.column(name) == stored(name)
    told = any("“confidence” is left empty" in text for text in done.log.warnings)
    assert done.column("confidence") == ([NULL] * 60 if told else stored("confidence"))


def test_a_filter_on_such_a_field_is_right_or_refused(given):
    sure = sum(value > 0.5 for value in stored("confidence"))
    try:
        notes = run("find", QUERY=spot(), FILTER="confidence > 0.5", **given).log.notes
    except QgsProcessingException as error:
        assert "“confidence” of “places” cannot be used" in str(error)
    else:
        assert any(f": {sure} points" in note for note in notes)


def test_an_atlas_of_a_struct_s_member_takes_the_file_as_its_reference(given, tmp_path):
    """GeoJSON keeps the struct whole, as the command does. GDAL cuts Parquet's into fields."""
    dataset = ogr.Open(PATH)
    features = [
        {
            "type": "Feature",
            "properties": {"names": {"primary": each["names.primary"], "common": "other"}},
            "geometry": json.loads(each.GetGeometryRef().ExportToJson()),
        }
        for each in dataset.GetLayer()
    ]
    nested = tmp_path / "places.geojson"
    nested.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    fields = {"CATEGORY_FIELDS": ["names"], "MEMBERS": "primary"}
    built = run("buildatlas", INPUT=str(nested), **fields, OUTPUT=str(tmp_path / "a.atlas"))
    asked = {"ATLAS": built.outputs["OUTPUT"], "QUERY": spot(), "EXCLUDE_QUERY": False, "COUNT": 1}
    own, other = (run("searchatlas", **asked, REFERENCE=each) for each in (None, given["INPUT"]))
    assert other.column("shared") == own.column("shared") != [NULL]


@pytest.fixture(params=["/vsis3/bucket", "/vsicurl/http://{}/bucket"])
def remote(request, tmp_path, qgis_app):
    """The file's address on a server of ours, and a call that gives the requests so far."""
    server = [sys.executable, Path(range_server.__file__), PATH, tmp_path / "requests"]
    # In a process of its own, since QGIS holds Python's lock while it waits for an answer.
    with subprocess.Popen(server, stdout=subprocess.PIPE, text=True) as process:
        host = process.stdout.readline().strip()
        options = {
            "AWS_NO_SIGN_REQUEST": "YES",
            "AWS_S3_ENDPOINT": host,
            "AWS_HTTPS": "NO",
            "AWS_VIRTUAL_HOSTING": "FALSE",
            "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
        }
        try:
            with gdal.config_options(options, thread_local=False):
                source = f"{request.param.format(host)}/places.parquet"
                yield source, lambda: (tmp_path / "requests").read_text().splitlines()
        finally:
            process.kill()
            gdal.VSICurlClearCache()


def test_a_remote_file_is_read_in_ranges_and_as_the_local_one_is(remote, given):
    source, requests = remote
    layer = QgsVectorLayer(source, "places")
    found = run("rank", QUERY=spot(), CANDIDATES=layer, **{**given, "INPUT": layer})
    local = run("rank", QUERY=spot(), CANDIDATES=given["INPUT"], **given)
    assert [row.attributes() for row in found.rows()] == [row.attributes() for row in local.rows()]
    assert found.log.warnings == local.log.warnings
    reads = [line for line in requests() if line.startswith("GET")]
    assert reads and all(re.fullmatch(r"GET bytes=\d+-\d+", line) for line in reads)
