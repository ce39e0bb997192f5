"""In from GeoPandas and out to it. `make newest` runs these, since QGIS's Python may lack it."""

import numpy as np
import pytest
from shapely.geometry import LineString, MultiPoint, Point, Polygon, box

from similar_regions.core.errors import InputError
from similar_regions.core.finder import Finder, Query, Search
from similar_regions.core.geodata import from_geodataframe, shapes_in_metres, to_geodataframe
from similar_regions.core.regions.metric import MetricFrame
from similar_regions.core.sample import sample_town

geopandas = pytest.importorskip("geopandas", "1.0")
pandas = pytest.importorskip("pandas")

TOWN = sample_town()
HERE = Point(16.37, 48.21)


def table(shapes, crs=4326, **columns):
    return geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def shops():
    places = geopandas.points_from_xy(TOWN.columns["lon"], TOWN.columns["lat"])
    return table(places, category=TOWN.columns["category"], district=TOWN.columns["district"])


def totals(points):
    return dict(zip(points.attributes.labels, points.sums().tolist()))


def search(layer, crs):
    points, frame = from_geodataframe(layer, "category")
    (query,) = shapes_in_metres(table([box(*TOWN.query)]), frame)
    return to_geodataframe(Finder(points).find(Query(query), search=Search(3)), frame, crs)


def test_results_hold_the_points_that_geopandas_finds_in_them_in_any_crs_and_order():
    found = search(shops(), 4326)
    inside = geopandas.sjoin(shops(), found, predicate="within").groupby("rank")
    assert inside.size().tolist() == found["points"].tolist()
    assert inside["district"].agg(lambda kinds: kinds.mode()[0]).tolist() == ["high street"] * 3

    shuffled = shops().to_crs(3857).sample(frac=1, random_state=0).rename_geometry("place")
    again = search(shuffled.set_index("district"), 32626)
    assert again.crs == "EPSG:32626"
    assert again.to_crs(4326).geom_equals_exact(found.geometry, 1e-8).all()
    assert again["similarity"].tolist() == pytest.approx(found["similarity"].tolist(), abs=1e-4)


def test_a_ranked_candidate_is_named_by_its_position_and_a_point_gets_its_radius_in_metres():
    points, frame = from_geodataframe(shops(), "category")
    middle = box(*TOWN.query).centroid
    sites = table([None, Point(middle.x + 0.02, middle.y), middle]).to_crs(2263)
    shapes = shapes_in_metres(sites, frame, 400)
    found = to_geodataframe(Finder(points).rank(Query(shapes[2]), shapes), frame, 32626)
    assert found["candidate"].tolist() == [2, 1]
    assert found.area.tolist() == pytest.approx([np.pi * 400**2] * 2, rel=0.01)


def test_every_kind_of_geometry_counts_as_it_does_in_qgis():
    ring = HERE.buffer(0.01).difference(HERE.buffer(0.008))
    line, twice = LineString([HERE, (16.38, 48.2)]), MultiPoint([HERE, (16.4, 48.2)])
    shapes = [None, ring, twice, Polygon(), line, Point(16.37, 48.21, 170), Point()]
    with pytest.warns(UserWarning, match="3 rows with no geometry"):
        points, frame = from_geodataframe(table(shapes, kind=list("abcdefg")), "kind")
    assert totals(points) == {"b": 1, "c": 2, "e": 1, "f": 1}
    assert ring.contains(Point(frame.to_degrees(points.xy)[0]))


@pytest.mark.parametrize(
    ("cells", "dtype", "expected"),
    [
        (["Bar", None, "bar;cafe"], "string", {"": 1, "Bar": 2, "cafe": 1}),
        (["bar", None, "bar"], "category", {"": 1, "bar": 2}),
        ([12, None, 12], "Int64", {"": 1, "12": 2}),
        ([12, None, 12], "float64", {"": 1, "12": 2}),
        ([np.array(["bar", "cafe"]), None, ["bar"]], "object", {"": 1, "bar": 2, "cafe": 1}),
    ],
)
def test_pandas_types_and_missing_values_are_read_as_labels(cells, dtype, expected):
    layer = table([HERE] * 3, kind=pandas.Series(cells, dtype=dtype))
    assert totals(from_geodataframe(layer, ["kind"], ";")[0]) == expected


def test_weights_and_topics_follow_their_rows():
    seats = pandas.Series([2, None, 0, 5], dtype="Int64")
    layer = table([HERE] * 4, kind=["bar", "x", "y", "cafe"], seats=seats, bar=[1.0, 9, 9, 3])
    with pytest.warns(UserWarning, match="2 rows with no positive weight"):
        both, _ = from_geodataframe(layer, "kind", topics="bar", weight="seats")
    assert totals(both) == {"bar": 2, "cafe": 5, "bar (topic)": 17}
    assert totals(from_geodataframe(layer, topics=["bar"])[0]) == {"bar": 22}


def test_a_given_frame_is_kept_and_a_far_one_draws_a_warning():
    points, frame = from_geodataframe(table([HERE]), frame=MetricFrame(15))
    assert frame.longitude == 15
    assert points.xy[0, 0] == pytest.approx(101_800, abs=100)
    with pytest.warns(UserWarning, match="2% too long"):
        from_geodataframe(table([HERE]), frame=MetricFrame(-10))


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (table([HERE], None, kind=["bar"]), "no CRS"),
        (table([HERE], sort=["bar"]), "no column “kind”. Its columns: “sort”"),
        (table([Point(500_000, 5_330_000)], kind=["bar"]), "not WGS 84 degrees"),
        (table([], kind=[]), "no row"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(layer, message):
    with pytest.raises(InputError, match=message):
        from_geodataframe(layer, "kind")
