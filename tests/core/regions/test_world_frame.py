import numpy as np
import pytest

from similar_regions.core.regions.metric import MetricFrame
from similar_regions.core.regions.zones import STRIDE, WorldFrame, zones_at
from towns import make_points


def anywhere(count):
    return np.random.default_rng(0).uniform((-180, -88), (180, 88), (count, 2))


def test_each_zone_is_its_own_metric_frame_and_positions_come_back():
    (lon, lat), frame = anywhere(2000).T, WorldFrame(-173)
    xy = frame.to_metres(lon, lat)
    assert np.allclose(frame.to_degrees(xy), np.column_stack([lon, lat]), rtol=0, atol=1e-8)
    assert frame.within_zone(xy).all()
    for row, zone in enumerate(frame.zones_of(lon[:50]).tolist()):
        own = MetricFrame(frame.meridian(zone)).to_metres(lon[row], lat[row])[0]
        assert abs(own[0]) < 560_000
        assert xy[row] - (zone * STRIDE, 0) == pytest.approx(own, abs=1e-3)


@pytest.mark.parametrize("margin", [100_000, 1_000_000])
def test_a_zone_holds_every_point_near_each_of_its_own(margin):
    lonlat = anywhere(4000) * (0.3, 0.8)
    frame = WorldFrame.holding(7, lonlat, margin)
    xy = frame.project(lonlat)
    every = frame.with_margins(make_points(xy, ["shop"] * len(xy))).xy
    assert set(zones_at(every[:, 0]).tolist()) <= set(frame.zones) < set(range(-18, 18))
    for row, zone in enumerate(frame.zones_of(lonlat[:200, 0]).tolist()):
        own = frame.frame(zone).project(lonlat) + np.array([zone * STRIDE, 0])
        counts = [(np.hypot(*(each - xy[row]).T) < 0.9 * margin).sum() for each in (every, own)]
        assert counts[0] == counts[1]
