"""Made-up places in the schema of Overture's GeoParquet, where `sources` has a `confidence` too."""

from pathlib import Path

import pytest
from osgeo import gdal, ogr
from qgis.core import NULL, QgsProcessingException, QgsVectorLayer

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
