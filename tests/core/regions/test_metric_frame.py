import numpy as np
import pytest
from shapely import wkt

from similar_regions.core.dataset import read_csv
from similar_regions.core.errors import InputError
from similar_regions.core.regions.metric import MetricFrame, mapped, mapped_together

PLACES = [(103.8, 1.3), (-74.0, 40.7), (18.9, 78.6), (-70.6, -33.4), (179.6, -17.0)]


def scattered(lon, lat):
    lonlat = np.random.default_rng(0).uniform((-25, -5), (25, 5), (200, 2)) + np.array([lon, lat])
    lonlat[:, 0] = (lonlat[:, 0] + 180) % 360 - 180
    return lonlat


@pytest.mark.parametrize(("lon", "lat"), PLACES)
def test_both_directions_agree_with_proj(lon, lat):
    pyproj = pytest.importorskip("pyproj")
    lonlat = scattered(lon, lat)
    frame = MetricFrame.around(*lonlat.T)
    xy = np.column_stack(pyproj.Proj(frame.definition)(*lonlat.T))
    assert frame.to_metres(*lonlat.T) == pytest.approx(xy, abs=0.001)
    assert frame.to_degrees(xy) == pytest.approx(lonlat, abs=1e-8)


@pytest.mark.parametrize(("lon", "lat"), PLACES)
def test_the_inverse_gives_the_degrees_back(lon, lat):
    lonlat = scattered(lon, lat)
    frame = MetricFrame.around(*lonlat.T)
    assert frame.to_degrees(frame.to_metres(*lonlat.T)) == pytest.approx(lonlat, abs=1e-10)


def test_a_kept_frame_places_a_point_alike_in_any_company(tmp_path):
    lon, lat = np.array([10.4, 10.9, 10.9]), np.zeros(3)
    frame = MetricFrame.around(lon, lat)
    assert frame != MetricFrame.around(lon[:1], lat[:1])
    (tmp_path / "one.csv").write_text("lon,lat,category\n10.4,0,bar")
    for alone in (frame.to_metres(10.4, 0), read_csv(tmp_path / "one.csv", frame=frame).xy):
        assert alone[0] == pytest.approx(frame.to_metres(lon, lat)[0], abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "POINT ({1})",
        "MULTIPOINT ({1}, {2})",
        "LINESTRING ({1}, {2})",
        "POLYGON (({0}, {3}, {4}, {0}), ({1}, {2}, {5}, {1}))",
        "MULTIPOLYGON ((({0}, {3}, {4}, {0}), ({1}, {2}, {5}, {1})))",
        "GEOMETRYCOLLECTION (POINT ({0}), MULTILINESTRING (({1}, {2})))",
    ],
)
def test_every_kind_of_shape_is_moved_whole(text):
    xy = np.array([[0, 0], [1, 1], [3, 1], [9, 0], [0, 9], [1, 3]])
    before, after = (
        wkt.loads(text.format(*(f"{x} {y}" for x, y in each))) for each in (xy, xy * (2, 3))
    )
    assert mapped(before, lambda vertices: vertices * (2, 3)).wkt == after.wkt
    together = mapped_together([before, wkt.loads("POLYGON EMPTY"), before], lambda xy: xy * (2, 3))
    assert [each.wkt for each in together[::2]] == [after.wkt] * 2 and together[1].is_empty
    frame = MetricFrame(4)
    assert frame.shape_to_degrees(frame.shape_to_metres(before)).equals_exact(before, 1e-9)


def test_neighbours_across_the_antimeridian_stay_neighbours():
    lon, lat = np.array([179.999, -179.999]), np.zeros(2)
    xy = MetricFrame.around(lon, lat).to_metres(lon, lat)
    assert xy[:, 0] == pytest.approx([-111.319, 111.319], abs=0.001)


@pytest.mark.parametrize("seed", range(20))
def test_counts_at_whole_degrees_give_the_frame_of_the_points(seed):
    rng = np.random.default_rng(seed)
    lon = (rng.uniform(-180, 180, 5).repeat(rng.integers(1, 50, 5)) + rng.normal()).clip(-180, 180)
    degrees, counts = np.unique(np.rint(lon), return_counts=True)
    assert MetricFrame.around(degrees, 0 * degrees, counts) == MetricFrame.around(lon, 0 * lon)


def test_metres_are_not_taken_for_degrees():
    with pytest.raises(InputError, match="not WGS 84 degrees"):
        MetricFrame(15).shape_to_metres(wkt.loads("POINT (500000 5330000)"))
