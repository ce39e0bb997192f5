"""The tables of a search as a spreadsheet shows them, and the names in them."""

import csv
import re

import numpy as np
import pytest
from qgis.core import NULL, QgsCoordinateReferenceSystem, QgsDistanceArea, QgsPointXY, QgsProject

from layers import HOME, ORIGIN, TWIN, UTM, make_layer, moved, search, squares, town
from reports import Page

pytestmark = pytest.mark.usefixtures("qgis_app")

TABLE = "TEMPORARY_OUTPUT"


def stores():
    """Two that can be searched for, round one with no points nearby and one with no position."""
    spots = [ORIGIN + HOME, ORIGIN + 40_000, None, ORIGIN + TWIN]
    rows = [
        ("S1", "Mill Lane", 5.5),
        ("S2", "Far Farm", 1.0),
        ("S3", "Web", 9.0),
        ("S4", None, 2.0),
    ]
    return make_layer(spots, rows, "code:string name:string score:double")


def named_town(names, streets=None):
    """`names` gives the label and the name of some rows of the cluster at TWIN."""
    xy, labels = town()
    rows = [(label, None, streets) for label in labels]
    for row, (label, name) in enumerate(names, 70):
        rows[row] = label, name, streets
    return make_layer(xy + ORIGIN, rows, "kind:string Name:string address:string")


def test_a_sheet_starts_with_what_a_reader_wants_and_has_the_querys_columns(tmp_path):
    search(QUERY=stores(), QUERY_ID_FIELD="code", RADIUS=400, OUTPUT=str(tmp_path / "a.csv"))
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:8] == ["query", "rank", "name", "score", "match", "km", "lon", "lat"]
    assert (rows[0]["code"], rows[0]["query_name"]) == ("S1", "Mill Lane")
    assert float(rows[0]["score_2"]) == 5.5
    assert all(len(row[name]) <= 9 for row in rows for name in ("similarity", "distance", "km"))


@pytest.mark.parametrize("name", ["find", "rank"])
def test_the_position_and_the_distance_are_those_that_qgis_measures(name):
    done = search(name, CANDIDATES=squares(TWIN, (0, 0)))
    lonlat = moved(done.middles() + ORIGIN, UTM, "EPSG:4326")
    assert np.column_stack([done.column("lon"), done.column("lat")]) == pytest.approx(
        lonlat, abs=2e-6
    )
    measure, home = QgsDistanceArea(), QgsPointXY(*moved(HOME + ORIGIN, UTM, "EPSG:4326"))
    measure.setSourceCrs(
        QgsCoordinateReferenceSystem("EPSG:4326"), QgsProject.instance().transformContext()
    )
    measure.setEllipsoid("EPSG:7030")
    km = [measure.measureLine(home, QgsPointXY(*each)) / 1000 for each in lonlat]
    assert done.column("km") == pytest.approx(km, abs=0.006)


def test_the_summary_has_a_row_for_every_query_and_the_report_names_those_that_failed(tmp_path):
    given = {"QUERY": stores(), "QUERY_ID_FIELD": "code", "RADIUS": 400, "COUNT": 2}
    done = search(SUMMARY=TABLE, REPORT=str(tmp_path / "a.html"), **given)
    column = lambda field: done.column(field, "SUMMARY")  # noqa: E731
    assert column("query") == column("code") == ["S1", "S2", "S3", "S4"]
    assert column("name") == ["Mill Lane", "Far Farm", "Web", "S4"]
    assert column("results") == [2, 0, 0, 2] and column("score_2") == [5.5, 1, 9, 2]
    for ours, theirs in (("best", "name"), ("score", "score"), ("best_lat", "lat")):
        first, _, other, _ = done.column(theirs)
        assert column(ours) == [first, NULL, NULL, other]
    assert "no points" in column("problem")[1] and "no geometry" in column("problem")[2]
    assert column("lat")[1] > column("lat")[0] and column("lat")[2] == NULL
    text = Page(tmp_path / "a.html").text
    assert "There is no result for 2 of the places." in text and "Far Farm" in text


@pytest.mark.parametrize(
    ("names", "streets", "expected"),
    [
        (
            [("bar", "Zum Ochsen"), ("museum", "Toy Museum"), ("mall", "Arcaden")],
            "3 Rue Haute",
            "Arcaden",
        ),
        ([("bar", "Zum Ochsen")], "12a Mill Road, Bath", "Mill Road"),
        ([("bar", "Zum Ochsen"), *[("café", "Chain")] * 9], None, "Near Zum Ochsen"),
        ([("café", "Chain")] * 9, None, "… km south-east of Home"),
        ([("museum", "N/A")], "17", "… km south-east of Home"),
    ],
)
def test_a_place_is_named_after_its_best_known_point_its_street_or_its_way(
    names, streets, expected
):
    done = search(INPUT=named_town(names, streets), QUERY_NAME="Home", COUNT=1)
    assert re.sub(r"^3\.[6-9]", "…", done.column("name")[0]) == expected


def test_a_candidate_goes_by_its_own_name_and_keeps_its_columns():
    rows = [("Harbour", 7.0), (None, 8.0)]
    candidates = squares(TWIN, HOME + (0, 2000), rows=rows, fields="name:string km:double")  # noqa: RUF005
    done = search("rank", CANDIDATES=candidates)
    assert done.column("name") == ["Harbour", "2.0 km north of the query"]
    assert done.column("km") == [7, 8] and done.column("km_2")[1] == pytest.approx(2, abs=0.01)
    assert "name_2" not in done.layer().fields().names()


def test_a_close_up_has_the_names_of_its_neighbours(tmp_path):
    layer = named_town([("mall", "Arcaden"), ("museum", "Toy Museum")])
    names = make_layer([ORIGIN + TWIN + (620, 300)], ["Mühlbach"], "name:string")
    search(INPUT=layer, NAMES=names, COUNT=1, REPORT=str(tmp_path / "a.html"))
    close_up = Page(tmp_path / "a.html").text.split("Score ")[-1]
    assert all(name in close_up for name in ("Arcaden", "Toy Museum", "Mühlbach"))
