"""The whole world as one plane: strips of longitude, each in its own frame, laid side by side.

The engine then needs to know of no zones. Each also holds the points just beyond its edges, so that
a place on a seam is whole.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..errors import LimitError
from ..language import tr
from ..regions.grid import Ints
from ..regions.metric import Coordinates, MetricFrame, mapped
from ..regions.points import Points

# Degrees of longitude. On the equator, lengths at a zone's edge are 1.5% too long.
WIDTH = 20
# Metres from one meridian to the next on the plane. Every cell size divides it, so each zone has
# the grid of its own frame.
STRIDE = 700.0 * 2**13
MAX_REGION_SIZE = 25_000

_COUNT = 360 // WIDTH
# In region sizes: half of the longest result, the reach of its surroundings, and room to move.
_MARGIN = 16


@dataclass(frozen=True)
class WorldFrame:
    """Zone 0 is the `MetricFrame` on `longitude`. Those to its west have negative numbers."""

    longitude: int

    def meridian(self, zone: int) -> int:
        """The longitude on which a zone is true to scale."""
        return (self.longitude + zone * WIDTH + 180) % 360 - 180

    def to_metres(self, lon: Any, lat: Any) -> Coordinates:
        """Longitudes and latitudes as positions (n, 2), each in its own zone."""
        return self._placed(lon, lat, self.zones_of(lon))

    def to_degrees(self, xy: Any) -> Coordinates:
        """Positions as longitudes, from -180 to 180, and latitudes (n, 2)."""
        xy = np.atleast_2d(np.asarray(xy, np.float64))
        zones = zones_at(xy[:, 0])
        lonlat = MetricFrame(0).to_degrees(xy - np.outer(zones, (STRIDE, 0)))
        lonlat[:, 0] = _wrapped(lonlat[:, 0] + self.longitude + zones * WIDTH)
        return lonlat

    def shape_to_metres(self, shape: BaseGeometry) -> BaseGeometry:
        """A place in degrees, whole in the zone of its middle."""
        zone = self.zones_of(shape.representative_point().x)
        return mapped(shape, lambda lonlat: self._placed(lonlat[:, 0], lonlat[:, 1], zone))

    def shape_to_degrees(self, shape: BaseGeometry) -> BaseGeometry:
        """A place on the plane with its vertices in degrees."""
        return mapped(shape, self.to_degrees)

    def zones_of(self, lon: Any) -> Ints:
        """The zone of each longitude."""
        turns = np.floor((np.atleast_1d(lon) - self.longitude) / WIDTH + 0.5)
        return _numbered(turns.astype(np.int64))

    def with_margins(self, points: Points, region_size: float) -> Points:
        """Some points, and then those near a seam again, in the zone across it."""
        (near,) = np.nonzero(_inside_by(points.xy) <= margin_for(region_size))
        if not len(near):
            return points
        copies = points.take(near)
        xy = np.round(self._moved(copies.xy, _across(copies.xy)), 3)
        return Points.joined([points, replace(copies, xy=xy)])

    def double(self, shape: BaseGeometry, region_size: float) -> BaseGeometry | None:
        """If a place is near a seam, the same ground in the zone across it."""
        middle = np.reshape(shape.bounds, (2, 2)).mean(axis=0, keepdims=True)
        if abs(_inside_by(middle)[0]) > margin_for(region_size):
            return None
        return mapped(shape, lambda xy: self._moved(xy, _across(middle)))

    def _moved(self, xy: Coordinates, zones: Ints) -> Coordinates:
        lon, lat = self.to_degrees(xy).T
        return self._placed(lon, lat, zones)

    def _placed(self, lon: Any, lat: Any, zones: Ints) -> Coordinates:
        xy = MetricFrame(0).to_metres(_wrapped(lon - (self.longitude + zones * WIDTH)), lat)
        xy[:, 0] += zones * STRIDE
        return xy


def needs_zones(longitude: int, lonlat: Coordinates) -> bool:
    """Whether some points lie further from a meridian than a zone's edge does."""
    turn = np.radians(np.minimum(np.abs(_wrapped(lonlat[:, 0] - longitude)), 90))
    sines = np.cos(np.radians(lonlat[:, 1])) * np.sin(turn)
    return bool(sines.max() > np.sin(np.radians(WIDTH / 2)))


def zones_at(x: Any) -> Ints:
    """The zone of each easting on the plane."""
    return np.rint(np.atleast_1d(x) / STRIDE).astype(np.int64)


def within_zone(xy: Coordinates) -> NDArray[np.bool_]:
    """Whether each position is its zone's own, and not in its margin."""
    return _inside_by(xy) >= 0


def margin_for(region_size: float) -> float:
    """How many metres a zone reaches beyond its edges."""
    if region_size > MAX_REGION_SIZE:
        raise LimitError(
            tr(
                "The points span several zones of the world, so REGION_SIZE can be at most {:,} "
                "metres. Set a smaller one."
            ).format(MAX_REGION_SIZE)
        )
    return _MARGIN * region_size


def _across(xy: Coordinates) -> Ints:
    zones = zones_at(xy[:, 0])
    return _numbered(zones + np.where(xy[:, 0] < zones * STRIDE, -1, 1))


def _inside_by(xy: Coordinates) -> NDArray[np.float64]:
    """The metres from each position to its zone's nearer edge, which are negative beyond it."""
    x, y = _edge()
    return np.asarray(np.interp(xy[:, 1], y, x) - np.abs(xy[:, 0] - zones_at(xy[:, 0]) * STRIDE))


@cache
def _edge() -> Coordinates:
    lat = np.linspace(-89.99, 89.99, 7201)
    return MetricFrame(0).to_metres(np.full(len(lat), WIDTH / 2), lat).T.copy()


def _numbered(turns: Ints) -> Ints:
    return (turns + _COUNT // 2) % _COUNT - _COUNT // 2


def _wrapped(lon: Any) -> Any:
    return lon - 360 * np.round(lon / 360)
