"""Names, scores and examples in the toolbox."""

import numpy as np
import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsProcessingException,
)

from layers import (
    HOME,
    ORIGIN,
    TWIN,
    UTM,
    make_layer,
    moved,
    run,
    search,
    square,
    squares,
    town_layer,
)
from similar_regions.core.gis.jobs.names import Naming
from similar_regions.core.gis.sources.snapshot import snapshot
from similar_regions.core.progress import SILENT


def named(layer, *middles, field="", side=800, cities=False):
    places = [square(ORIGIN + each, side) for each in middles]
    crs = QgsCoordinateReferenceSystem(UTM)
    naming = Naming(snapshot(layer), field, cities)
    return naming.read([places], crs, QgsCoordinateTransformContext(), SILENT)[0][0]


def districts(**sides):
    """Squares by their name: east, north and side."""
    shapes = [square(ORIGIN + each[:2], each[2]) for each in sides.values()]
    return make_layer(shapes, list(sides), "name:string", kind="Polygon", name="districts")


def test_a_place_takes_the_smallest_district_that_holds_most_of_it():
    layer = districts(City=(0, 0, 9000), Centre=(0, 0, 2000), Corner=(400, 400, 300))
    assert named(layer, (100, 0), (1200, 0), (6000, 0), (90_000, 0)) == [
        "Centre",
        "City",
        "East of City",
        "",
    ]


def test_small_features_of_one_name_count_together_against_a_large_neighbour():
    tracts = [square(ORIGIN + np.array([x, y]), 300) for x in (-50, 250) for y in (-300, 0, 300)]
    shapes = [square(ORIGIN + np.array([-1200, 0]), 2000), *tracts]
    layer = make_layer(shapes, ["Park", *["Yorkville"] * 6], "name:string", kind="Polygon")
    assert named(layer, (0, 0)) == ["Yorkville"]


def test_places_in_one_district_are_told_apart():
    layer = districts(City=(0, 0, 20_000))
    assert named(layer, (0, 900), (100, -900)) == ["City (north)", "City (south)"]
    assert len(set(named(layer, *[(1000 * step, 0) for step in range(-4, 5)]))) == 9


def test_place_names_in_another_crs_serve_too_and_blank_ones_do_not():
    xy = ORIGIN + np.array([(0, 0), (200, 100), (0, -3000)])
    rows = [(1, None), (2, "Ñuñoa  <i>"), (3, "Docks")]
    layer = make_layer(
        moved(xy, UTM, "EPSG:4326"), rows, "id:integer place_name:string", "EPSG:4326"
    )
    assert named(layer, (0, 0), (0, -5000)) == ["Ñuñoa <i>", "South of Docks"]
    assert named(layer, (0, 0), field="ID") == ["1"]


def test_a_city_is_told_by_a_large_district_but_not_by_a_country():
    layer = districts(Land=(0, 0, 400_000), City=(0, 0, 20_000), Centre=(0, 0, 2000))
    assert named(layer, (0, 0), (5000, 0), (50_000, 0), cities=True) == [
        "Centre, City",
        "City",
        "Land",
    ]


def test_a_city_is_told_by_a_field_or_by_the_kind_of_a_point():
    xy = ORIGIN + np.array([(0, 0), (9000, 0), (0, 5000), (0, 24_000)])
    rows = [("Docks", "suburb"), ("Port", "City"), ("Mill", "town"), ("Ford", "hamlet")]
    kinds = make_layer(xy, rows, "name:string category:string")
    assert named(kinds, (0, 0), (0, 6000), (20_000, 0), cities=True) == [
        "Docks, Port",
        "North of Mill",
        "East of Port",
    ]
    fields = make_layer(xy[:2], [("Docks", "Port"), ("Quay", None)], "name:string City:string")
    assert named(fields, (0, 0), (9000, 0), cities=True) == ["Docks, Port", "Quay"]


@pytest.mark.parametrize("name", ["find", "rank", "searchatlas"])
def test_each_search_has_names_scores_and_distinct(name, tmp_path):
    given = {"NAMES": districts(Twin=(*TWIN, 1500)), "NAME_FIELD": "name", "COUNT": 1}
    if name == "searchatlas":
        path = str(tmp_path / "a.atlas")
        run(
            "buildatlas", INPUT=town_layer(), CATEGORY_FIELDS=["kind"], REGION_SIZE=800, OUTPUT=path
        )
        done = run(name, ATLAS=path, QUERY=squares(HOME), **given)
    else:
        done = search(name, **given, **({"CANDIDATES": squares(TWIN)} if name == "rank" else {}))
    (row,) = done.rows()
    assert (row["name"], row["match"]) == ("Twin", "close") and 70 <= row["score"] <= 100
    assert "distinct" in row.fields().names()


def test_a_candidate_s_own_name_and_score_keep_their_fields():
    sites = make_layer([ORIGIN + TWIN], [("Ours", 7)], "name:string score:integer")
    (row,) = search("rank", CANDIDATES=sites, RADIUS=400).rows()
    assert (row["name"], row["score"]) == ("Ours", 7) and row["score_2"] > 50


def test_names_that_cannot_be_used_say_why():
    codes = make_layer([ORIGIN], [("a", "b")], "x:string y:string", name="codes")
    with pytest.raises(QgsProcessingException, match="NAME_FIELD"):
        search(NAMES=codes)
    far = search(NAMES=districts(Far=(200_000, 0, 500)), COUNT=1)
    assert "no name" in far.log.warnings[0]
