"""A user's own places with a mistyped coordinate, or with no geometries at all."""

import pytest
from qgis.core import QgsProcessingException

from layers import HOME, ORIGIN, UTM, make_layer, moved, run, squares, town_layer

pytestmark = pytest.mark.usefixtures("qgis_app")

LONLAT = moved([ORIGIN, ORIGIN + HOME], UTM, "EPSG:4326").tolist()
PLACES = [
    ("find", "QUERY"),
    ("find", "EXCLUDE"),
    ("rank", "CANDIDATES"),
    ("sites", "SITES"),
    ("sites", "CANDIDATES"),
    ("sites", "COMPETITORS"),
    ("typology", "AREAS"),
    ("embed", "AREAS"),
]


def refusal(algorithm, name, layer):
    given = {"INPUT": town_layer(), "CATEGORY_FIELDS": ["kind"], "QUERY": squares(HOME)}
    given["SITES"] = make_layer(LONLAT, crs="EPSG:4326")
    with pytest.raises(QgsProcessingException) as caught:
        run(algorithm, **{**given, name: layer})
    return str(caught.value)


@pytest.mark.parametrize(("algorithm", "name"), PLACES)
def test_a_lost_decimal_point_is_named_with_its_layer_and_feature(algorithm, name):
    layer = make_layer([*LONLAT, (15.01, 4812)], crs="EPSG:4326", name="mine")
    assert "feature 3 of “mine” lies at (15.01, 4812)" in refusal(algorithm, name, layer)


@pytest.mark.parametrize(("algorithm", "name"), [*PLACES, ("find", "INPUT")])
def test_a_csv_file_without_coordinates_is_called_a_table(algorithm, name, tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("street,kind\nHigh Street,bar\n")
    assert "“mine” is a table without geometries" in refusal(algorithm, name, str(path))


def test_topics_need_no_geometries(tmp_path):
    path = tmp_path / "titles.csv"
    path.write_text("id,title\n" + "1,quiet room\n2,large loft\n" * 30)
    done = run("topics", INPUT=str(path), TEXT_FIELDS=["title"], TOPICS=2, STEPS=5)
    assert done.column("title") == ["quiet room", "large loft"] * 30
