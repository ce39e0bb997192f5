"""The frame that the engine measures in: degrees to metres and back, without QGIS or PROJ."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from shapely import affinity, ops, wkb
from shapely.geometry import Point, Polygon, box
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..errors import InputError
from ..language import tr
from ..progress import SILENT, Progress
from .points import Bounds
from .rings import polygons, valid

Coordinates = NDArray[np.float64]

# Degrees of arc from its meridian within which a frame holds points. Its scale is 1.22 there.
REACH = 35.0

# Krüger's series, to the fourth power of WGS 84's third flattening: from the sphere to the
# ellipsoid, back again, and from the conformal latitude to the geodetic one.
_N = 1 / (2 * 298.257223563 - 1)
_ECCENTRICITY = 2 * np.sqrt(_N) / (1 + _N)
_RADIUS = 6378137.0 / (1 + _N) * (1 + _N**2 / 4 + _N**4 / 64)
_FORWARD = (
    _N / 2 - 2 * _N**2 / 3 + 5 * _N**3 / 16 + 41 * _N**4 / 180,
    13 * _N**2 / 48 - 3 * _N**3 / 5 + 557 * _N**4 / 1440,
    61 * _N**3 / 240 - 103 * _N**4 / 140,
    49561 * _N**4 / 161280,
)
_BACKWARD = (
    _N / 2 - 2 * _N**2 / 3 + 37 * _N**3 / 96 - _N**4 / 360,
    _N**2 / 48 + _N**3 / 15 - 437 * _N**4 / 1440,
    17 * _N**3 / 480 - 37 * _N**4 / 840,
    4397 * _N**4 / 161280,
)
_GEODETIC = (
    2 * _N - 2 * _N**2 / 3 - 2 * _N**3 + 116 * _N**4 / 45,
    7 * _N**2 / 3 - 8 * _N**3 / 5 - 227 * _N**4 / 45,
    56 * _N**3 / 15 - 136 * _N**4 / 35,
    4279 * _N**4 / 630,
)
# A shape of more degrees than this, such as the extent of a world map, is cut to the frame's reach.
_VAST = 18
_QUARTER_SEGMENTS = 16
_SHAPES_AT_ONCE = 2000


@dataclass(frozen=True)
class MetricFrame:
    """Transverse Mercator on WGS 84, true to scale on the meridian `longitude`.

    It agrees with PROJ to a millimetre within 3,000 km of there.
    """

    longitude: int

    @classmethod
    def around(cls, lon: Any, lat: Any, counts: Any = None) -> MetricFrame:
        """The frame on the whole degree nearest the median of some points.

        Only whole degrees count, so the `counts` of the points at each of them give the same frame.
        """
        lon, _ = _checked(lon, lat)
        if not len(lon):
            raise InputError(tr("There are no points. Choose a file that has some."))
        totals = np.bincount(np.rint(lon).astype(np.int64) % 360, counts, 360)
        # Points may lie across the antimeridian, so degrees count from their mean direction.
        angles = np.radians(np.arange(360))
        mean = np.degrees(np.arctan2(totals @ np.sin(angles), totals @ np.cos(angles)))
        degrees = np.arange(-180, 180) + round(float(mean))
        running = np.cumsum(totals[degrees % 360])
        low, high = (np.searchsorted(running, running[-1] / 2, side) for side in ("left", "right"))
        return cls((round(int(degrees[low] + degrees[high]) / 2) + 180) % 360 - 180)

    @property
    def definition(self) -> str:
        """The frame as a PROJ string, which serves as a CRS."""
        return (
            f"+proj=tmerc +lat_0=0 +lon_0={self.longitude} +k=1 +x_0=0 +y_0=0 +datum=WGS84 "
            "+units=m +no_defs"
        )

    def to_metres(self, lon: Any, lat: Any) -> Coordinates:
        """Longitudes and latitudes as positions (n, 2)."""
        return self._metres(*_checked(lon, lat))

    def to_degrees(self, xy: Any) -> Coordinates:
        """Positions as longitudes, from -180 to 180, and latitudes (n, 2)."""
        lonlat = self.unproject(np.atleast_2d(np.asarray(xy, np.float64)))
        lonlat[:, 0] = (lonlat[:, 0] + 180) % 360 - 180
        return lonlat

    def shape_to_metres(self, shape: BaseGeometry) -> BaseGeometry:
        """A shape in degrees with its vertices in this frame."""
        return mapped(shape, lambda lonlat: self.to_metres(*lonlat.T))

    def shape_to_degrees(self, shape: BaseGeometry) -> BaseGeometry:
        """A shape in this frame with its vertices in degrees."""
        return mapped(shape, self.to_degrees)

    def project(self, lonlat: Coordinates) -> Coordinates:
        """Degrees (n, 2) as metres, to the millimetre so that every CRS gives the same cells."""
        return np.round(self._metres(lonlat[:, 0], lonlat[:, 1]), 3)

    def unproject(self, xy: Coordinates) -> Coordinates:
        """Metres (n, 2) as degrees, with longitudes that run on past ±180 rather than jump."""
        plane = (xy[:, 1] + 1j * xy[:, 0]) / _RADIUS
        sphere = plane - _sines(_BACKWARD, plane)
        across, along = np.sinh(sphere.imag), np.cos(sphere.real)
        conformal = np.arctan2(np.sin(sphere.real), np.hypot(across, along))
        lon = np.degrees(np.arctan2(across, along)) + self.longitude
        return np.column_stack([lon, np.degrees(conformal + _sines(_GEODETIC, conformal))])

    def offset(self, lonlat: Coordinates) -> NDArray[np.float64]:
        """How far points lie from the meridian, in degrees of arc."""
        turn = np.minimum(np.abs(near(lonlat[:, 0] - self.longitude, 0)), 90)
        return np.degrees(np.arcsin(np.cos(np.radians(lonlat[:, 1])) * np.sin(np.radians(turn))))

    def place(
        self, shapes: Sequence[BaseGeometry], radius: float = 0, progress: Progress = SILENT
    ) -> list[BaseGeometry]:
        """Valid shapes in degrees as shapes in this frame. Those beyond its reach are empty.

        Points and lines widen by `radius` metres.
        """
        placed = []
        for first in range(0, len(shapes), _SHAPES_AT_ONCE):
            progress.check()
            batch = list(shapes[first : first + _SHAPES_AT_ONCE])
            bounds = bounds_of(batch)
            vast = (bounds[:, 2:] - bounds[:, :2]).max(axis=1) > _VAST
            far = self.offset((bounds[:, :2] + bounds[:, 2:]) / 2) > REACH
            for at in np.flatnonzero(vast | far).tolist():
                batch[at] = densified(self._reached(batch[at]), 0.05) if vast[at] else Polygon()
            for shape in mapped_together(batch, self.project):
                if shape.area:
                    shape = valid(shape)
                elif radius and not shape.is_empty:
                    shape = shape.buffer(radius, _QUARTER_SEGMENTS)
                placed.append(shape)
        return placed

    def _metres(self, lon: Coordinates, lat: Coordinates) -> Coordinates:
        east, north = np.radians(lon - self.longitude), np.radians(lat)
        flattened = _ECCENTRICITY * np.arctanh(_ECCENTRICITY * np.sin(north))
        tangent, cosine = np.sinh(np.arcsinh(np.tan(north)) - flattened), np.cos(east)
        across = np.arcsinh(np.sin(east) / np.hypot(tangent, cosine))
        sphere = np.arctan2(tangent, cosine) + 1j * across
        plane = (sphere + _sines(_FORWARD, sphere)) * _RADIUS
        return np.column_stack([plane.imag, plane.real])

    def _reached(self, shape: BaseGeometry) -> BaseGeometry:
        """The part of a shape in degrees that lies within the frame's reach."""
        parts = []
        for turn in (-720, -360, 0, 360, 720):
            inside = shape.intersection(band(self.longitude + turn, REACH))
            if not inside.is_empty:
                parts.append(affinity.translate(inside, -turn))
        return ops.unary_union(parts)


def stretch(offset: float) -> float:
    """The share by which a frame overstates lengths this many degrees from its meridian."""
    return float(1 / np.cos(np.radians(offset)) - 1)


def near(lon: Any, middle: Any) -> NDArray[np.float64]:
    """Longitudes, turned to lie within 180 degrees of `middle`."""
    return np.asarray(lon - 360 * np.round((lon - middle) / 360))


def band(longitude: float, reach: float) -> Polygon:
    """The ground within `reach` degrees of arc of a meridian, in degrees."""
    lat = np.linspace(-89.9, 89.9, 721)
    sine = np.minimum(np.sin(np.radians(reach)) / np.cos(np.radians(lat)), 1)
    east = np.column_stack([np.degrees(np.arcsin(sine)), lat])
    return Polygon(np.concatenate([east, -east]) + np.array([longitude, 0]))


def bounds_of(shapes: Sequence[BaseGeometry]) -> NDArray[np.float64]:
    """The bounds (n, 4) of some shapes, with NaN for an empty one."""
    return np.reshape([shape.bounds or (np.nan,) * 4 for shape in shapes], (-1, 4))


def padded(bounds: Bounds, margin: float) -> Bounds:
    """A rectangle with each edge moved out."""
    west, south, east, north = bounds
    return west - margin, south - margin, east + margin, north + margin


def middles(shapes: Sequence[BaseGeometry]) -> Coordinates:
    """The middle (n, 2) of each shape's bounds."""
    bounds = bounds_of(shapes)
    return (bounds[:, :2] + bounds[:, 2:]) / 2


def unwrapped(shape: BaseGeometry) -> BaseGeometry:
    """A shape in degrees without jumps at the antimeridian, within its parts or between them."""
    starts: list[float] = []

    def unwrap(lonlat: Coordinates) -> Coordinates:
        lon, lat = lonlat.T
        lon = lon - 360 * np.cumsum(np.round(np.diff(lon, prepend=lon[0]) / 360))
        starts.append(float(lon.mean()))
        return np.column_stack([lon - 360 * round((starts[-1] - starts[0]) / 360), lat])

    return mapped(shape, unwrap)


def cut_at_antimeridian(shape: BaseGeometry) -> list[Polygon]:
    """A polygon whose longitudes run on past ±180 as parts between -180 and 180."""
    parts = []
    for turn in (-360, 0, 360):
        # A hair short of the antimeridian, which a transform may put on either side.
        half = shape.intersection(box(turn - 179.9999999, -90, turn + 179.9999999, 90))
        parts += [affinity.translate(part, -turn) for part in polygons(half)]
    return parts


def densified(shape: BaseGeometry, step: float) -> BaseGeometry:
    """A shape with no edge longer than `step`, so that its edges can bend in another CRS."""

    def filled(xy: Coordinates) -> Coordinates:
        pieces = np.ceil(np.hypot(*np.diff(xy, axis=0).T) / step).clip(1).astype(np.int64)
        vertices = np.append(0, np.cumsum(pieces))
        return np.column_stack([np.interp(np.arange(vertices[-1] + 1), vertices, x) for x in xy.T])

    return mapped(shape, filled)


def mapped(shape: BaseGeometry, move: Callable[[Coordinates], Coordinates]) -> BaseGeometry:
    """A flat copy of a shape, with the vertices (n, 2) of each point, line and ring moved."""

    def vertices(part: BaseGeometry) -> Sequence[Any]:
        return list(move(np.array(part.coords)[:, :2]).tolist())

    if shape.is_empty:
        return shape
    if hasattr(shape, "geoms"):
        return type(shape)([mapped(part, move) for part in shape.geoms])
    if isinstance(shape, Polygon):
        return Polygon(vertices(shape.exterior), list(map(vertices, shape.interiors)))
    return Point(*vertices(shape)[0]) if isinstance(shape, Point) else type(shape)(vertices(shape))


def mapped_together(
    shapes: Sequence[BaseGeometry], move: Callable[[Coordinates], Coordinates]
) -> list[BaseGeometry]:
    """Flat copies of many shapes, with all their vertices moved in one call."""
    stored = [b"" if each.is_empty else _flat_wkb(each) for each in shapes]
    data = bytearray(b"".join(stored))
    runs = list(_coordinate_runs(data))
    xy = np.frombuffer(b"".join(data[run] for run in runs), "<f8").reshape(-1, 2)
    moved, at = move(xy).astype("<f8").tobytes(), 0
    for run in runs:
        data[run] = moved[at : (at := at + run.stop - run.start)]
    ends = np.cumsum([0, *map(len, stored)], dtype=np.int64).tolist()
    return [wkb.loads(bytes(data[a:b])) if b > a else Polygon() for a, b in zip(ends, ends[1:])]


def _flat_wkb(shape: BaseGeometry) -> bytes:
    return bytes(wkb.dumps(shape, output_dimension=2, big_endian=False))


def _coordinate_runs(data: bytearray) -> Iterator[slice]:
    """The bytes of each path in flat WKB. A collection is only a count, followed by its parts."""
    at = 0
    while at < len(data):
        kind, count = struct.unpack_from("<II", data, at + 1)
        at += 5 if kind < 3 else 9
        for _ in range(count if kind == 3 else kind < 3):
            vertices = 1 if kind == 1 else struct.unpack_from("<I", data, at)[0]
            at += 4 * (kind > 1) + 16 * vertices
            yield slice(at - 16 * vertices, at)


def _checked(lon: Any, lat: Any) -> tuple[Coordinates, Coordinates]:
    lon, lat = (np.atleast_1d(np.asarray(each, np.float64)) for each in (lon, lat))
    # Pacific data often counts longitude to 360, and a map can be panned once more round the world.
    if not ((np.abs(lon) <= 720) & (np.abs(lat) <= 90)).all():
        raise InputError(tr("Some lon or lat values are not WGS 84 degrees. Mend or remove them."))
    return lon, lat


def _sines(series: Sequence[float], angle: NDArray[Any]) -> NDArray[Any]:
    """The sum of series[k - 1] * sin(2 k angle), by Clenshaw's recurrence."""
    twice = 2 * np.cos(2 * angle)
    last: Any = 0
    before: Any = 0
    for term in reversed(series):
        last, before = term + twice * last - before, last
    return np.asarray(last * np.sin(2 * angle))
