"""The whole world as one plane: zones of longitude, each in its own frame, laid side by side.

One search then covers every zone, with one vocabulary and one scale of scores. Each zone also holds
copies of the points just beyond its edges, so that a place on a seam is whole.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Union

import numpy as np
from shapely import affinity
from shapely.geometry import Polygon, box
from shapely.geometry.base import BaseGeometry
from shapely.prepared import prep

from ..arrays import NDArray
from ..progress import SILENT, Progress
from .grid import Ints
from .metric import REACH, Coordinates, MetricFrame, bounds_of, mapped, middles, near
from .points import Points
from .rings import polygons

# Degrees of longitude. On the equator, lengths at a zone's edge are 0.4% too long.
WIDTH = 10
# One frame serves up to this many degrees of arc from its meridian, where it is 1.5% too long.
ONE_FRAME = 10
# Metres from one meridian to the next on the plane. Every cell size divides it, so each zone has
# the grid of its own frame.
STRIDE = 700.0 * 2**13
# The room between two zones on the plane holds two margins of this many metres.
MAX_MARGIN = 1_600_000.0
# The length of a degree of arc in metres, on the equator.
DEGREE = 111_320

# Near a pole, zones are so narrow that a margin spans several. It ends after this many degrees.
_FURTHEST = 80


@dataclass(frozen=True)
class WorldFrame:
    """Zone 0 is the `MetricFrame` on `longitude`. Those to its west have negative numbers.

    Each is `width` degrees wide, and reaches `margin` metres beyond its edges. If any zones are
    listed as `inhabited`, the others hold no points.
    """

    longitude: int
    margin: float = 0
    inhabited: tuple[int, ...] = ()
    width: int = WIDTH

    @classmethod
    def holding(
        cls, longitude: int, lonlat: Coordinates, margin: float, width: int = WIDTH
    ) -> WorldFrame:
        """The frame with the zones that some points, or their copies, can lie in."""
        east, world = near(lonlat[:, 0] - longitude, 0) / width, cls(longitude, width=width)
        own, zones = np.floor(east + 0.5), set()
        for zone in np.unique(own):
            held, lat = east[own == zone], np.abs(lonlat[own == zone, 1]).max()
            beyond = min(1.2 * margin / DEGREE / np.cos(np.radians(lat)), _FURTHEST) / width
            first, last = round(held.min() - beyond), round(held.max() + beyond)
            zones.update(world._numbered(np.arange(first, last + 1, dtype=np.int64)).tolist())
        return cls(longitude, margin, tuple(sorted(zones)), width)

    @property
    def zones(self) -> Sequence[int]:
        """The zones that may hold points."""
        return self.inhabited or range(-180 // self.width, 180 // self.width)

    def meridian(self, zone: Any) -> Any:
        """The longitude on which a zone is true to scale."""
        return (self.longitude + zone * self.width + 180) % 360 - 180

    def frame(self, zone: int) -> MetricFrame:
        """A zone's own frame. On the plane, its positions lie `zone * STRIDE` further east."""
        return MetricFrame(self.meridian(zone))

    def zones_of(self, lon: Any) -> Ints:
        """The zone of each longitude."""
        turns = np.floor((np.atleast_1d(lon) - self.longitude) / self.width + 0.5)
        return self._numbered(turns.astype(np.int64))

    def to_metres(self, lon: Any, lat: Any) -> Coordinates:
        """Longitudes and latitudes as positions (n, 2), each in its own zone."""
        return self._in_zones(lon, lat, self.zones_of(lon))

    def to_degrees(self, xy: Any) -> Coordinates:
        """Positions as longitudes, from -180 to 180, and latitudes (n, 2)."""
        lonlat = self.unproject(np.atleast_2d(np.asarray(xy, np.float64)))
        lonlat[:, 0] = near(lonlat[:, 0], 0)
        return lonlat

    def shape_to_metres(self, shape: BaseGeometry) -> BaseGeometry:
        """A place in degrees, whole in the zone of its middle."""
        zone = self.zones_of(shape.representative_point().x)
        return mapped(shape, lambda lonlat: self._in_zones(lonlat[:, 0], lonlat[:, 1], zone))

    def shape_to_degrees(self, shape: BaseGeometry) -> BaseGeometry:
        """A place on the plane with its vertices in degrees."""
        return mapped(shape, self.to_degrees)

    def project(self, lonlat: Coordinates) -> Coordinates:
        """Degrees (n, 2) as metres, to the millimetre."""
        return np.round(self.to_metres(*lonlat.T), 3)

    def unproject(self, xy: Coordinates) -> Coordinates:
        """Metres (n, 2) as degrees. Within a zone, longitudes run on past ±180 rather than jump."""
        zones = zones_at(xy[:, 0])
        lonlat = MetricFrame(0).unproject(xy - np.outer(zones, (STRIDE, 0)))
        lonlat[:, 0] += self.meridian(zones)
        return lonlat

    def place(
        self, shapes: Sequence[BaseGeometry], radius: float = 0, progress: Progress = SILENT
    ) -> list[BaseGeometry]:
        """As `MetricFrame.place`, with each shape whole in the zone of its middle."""
        zones, placed = self.zones_of(np.nan_to_num(middles(shapes)[:, 0])), list(shapes)
        for zone in np.unique(zones).tolist():
            rows = np.flatnonzero(zones == zone).tolist()
            own = self.frame(zone).place([shapes[row] for row in rows], radius, progress)
            vast = np.abs(bounds_of(own)[:, ::2]).max(axis=1) > STRIDE / 2
            for row, shape, cut in zip(rows, own, vast):
                placed[row] = onto_plane(shape.intersection(strip()) if cut else shape, zone)
        return placed

    def within_zone(self, xy: Coordinates) -> NDArray[np.bool_]:
        """Whether each position is its zone's own, and not in its margin."""
        return self.inside_by(xy) >= 0

    def inside_by(self, xy: Coordinates, zones: Ints | None = None) -> NDArray[np.float64]:
        """The metres from each position to its zone's nearer edge, which are negative beyond it."""
        (x, y), zones = _edge(self.width), zones_at(xy[:, 0]) if zones is None else zones
        return np.asarray(np.interp(xy[:, 1], y, x) - np.abs(xy[:, 0] - zones * STRIDE))

    def with_margins(self, points: Points) -> Points:
        """Some points on the plane, and then those near a seam again, in the zones across it."""
        pieces = [points]
        for rows, _, xy in self._neighbours(points.xy):
            pieces.append(replace(points.take(rows), xy=np.round(xy, 3)))
        return Points.joined(pieces) if len(pieces) > 1 else points

    def copies(self, shape: BaseGeometry, gap: float = 0) -> list[BaseGeometry]:
        """A place's ground in each other zone whose margin comes within `gap` metres of it."""
        wider = replace(self, margin=min(self.margin + gap, MAX_MARGIN))
        neighbours = wider._neighbours(middles([shape]))
        return [mapped(shape, partial(self._moved, zones)) for _, zones, _ in neighbours]

    def across_seams(self, xy: Coordinates, gap: float = 0) -> Coordinates:
        """The copies of some positions in other zones' margins, which are at least `gap` wide."""
        wider = replace(self, margin=min(max(self.margin, gap), MAX_MARGIN))
        return np.vstack([xy[:0], *(moved for _, _, moved in wider._neighbours(xy))])

    def ground(self, within: Sequence[BaseGeometry] = ()) -> list[BaseGeometry]:
        """The zones without their margins, or the parts of some polygons that lie in them."""
        x, y = _edge(self.width)
        outline = np.column_stack([np.append(x, -x[::-1]), np.append(y, y[::-1])])
        zones = {zone: Polygon(outline + np.array([zone * STRIDE, 0])) for zone in self.zones}
        if not within:
            return list(zones.values())
        prepared, parts = {zone: prep(shape) for zone, shape in zones.items()}, []
        for shape, zone in zip(within, zones_at(middles(within)[:, 0]).tolist()):
            if zone in zones:
                inside = prepared[zone].contains(shape)
                parts += polygons(shape if inside else shape.intersection(zones[zone]))
        return parts

    def _neighbours(self, xy: Coordinates) -> Iterator[tuple[Ints, Ints, Coordinates]]:
        """The rows that lie in other zones' margins, those zones, and the positions there."""
        near_seam = np.flatnonzero(self.inside_by(xy) <= self.margin)
        lonlat = self.unproject(xy[near_seam])
        for direction in (-1, 1):
            rows, zones, (lon, lat) = near_seam, zones_at(xy[near_seam, 0]), lonlat.T
            for _ in range(_FURTHEST // self.width):
                zones = self._numbered(zones + direction)
                moved = self._in_zones(lon, lat, zones)
                held = self.inside_by(moved, zones) >= -self.margin
                if not held.any():
                    break
                rows, zones, lon, lat = rows[held], zones[held], lon[held], lat[held]
                yield rows, zones, moved[held]

    def _numbered(self, turns: Ints) -> Ints:
        half = 180 // self.width
        return (turns + half) % (2 * half) - half

    def _moved(self, zones: Ints, xy: Coordinates) -> Coordinates:
        lon, lat = self.unproject(xy).T
        return self._in_zones(lon, lat, zones)

    def _in_zones(self, lon: Any, lat: Any, zones: Ints) -> Coordinates:
        xy = MetricFrame(0).to_metres(near(lon - (self.longitude + zones * self.width), 0), lat)
        xy[:, 0] += zones * STRIDE
        return xy


Frame = Union[MetricFrame, WorldFrame]


def fits(frame: MetricFrame, lonlat: Coordinates) -> bool:
    """Whether some points lie near enough to a frame's meridian to be measured in it."""
    return bool(frame.offset(lonlat).max(initial=0) <= ONE_FRAME + 1e-9)


def reaches(frame: Frame, lonlat: Coordinates) -> NDArray[np.bool_]:
    """Whether a frame has room for each position, among its points."""
    if isinstance(frame, MetricFrame):
        return frame.offset(lonlat) <= REACH
    return np.isin(frame.zones_of(lonlat[:, 0]), frame.zones)


def own_frame(frame: Frame, x: float) -> tuple[MetricFrame, float]:
    """The single frame that an easting lies in, and how many metres east of it the plane counts."""
    if isinstance(frame, MetricFrame):
        return frame, 0
    zone = int(zones_at(x)[0])
    return frame.frame(zone), zone * STRIDE


def strip() -> Polygon:
    """The part of a zone's own frame that has room on the plane."""
    return box(1 - STRIDE / 2, -4 * STRIDE, STRIDE / 2 - 1, 4 * STRIDE)


def onto_plane(shape: BaseGeometry, zone: int) -> BaseGeometry:
    """A shape in a zone's own frame, moved to where that zone lies on the plane."""
    return affinity.translate(shape, zone * STRIDE) if zone and not shape.is_empty else shape


def zones_at(x: Any) -> Ints:
    """The zone of each easting on the plane."""
    return np.rint(np.atleast_1d(x) / STRIDE).astype(np.int64)


@cache
def _edge(width: int) -> Coordinates:
    lat = np.linspace(-89.99, 89.99, 7201)
    return MetricFrame(0).to_metres(np.full(len(lat), width / 2), lat).T.copy()
