"""Degrees to metres and back, without QGIS or PROJ."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from shapely.geometry import Point, Polygon
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..errors import InputError
from ..language import tr

Coordinates = NDArray[np.float64]

# Krüger's series, to the fourth power of WGS 84's third flattening.
_N = 1 / (2 * 298.257223563 - 1)
_ECCENTRICITY = 2 * np.sqrt(_N) / (1 + _N)
_RADIUS = 6378137.0 / (1 + _N) * (1 + _N**2 / 4 + _N**4 / 64)
_SERIES = (
    _N / 2 - 2 * _N**2 / 3 + 5 * _N**3 / 16 + 41 * _N**4 / 180,
    13 * _N**2 / 48 - 3 * _N**3 / 5 + 557 * _N**4 / 1440,
    61 * _N**3 / 240 - 103 * _N**4 / 140,
    49561 * _N**4 / 161280,
)
# The inverse solves both steps by iteration. Each round gains about two digits.
_ROUNDS = 6


@dataclass(frozen=True)
class MetricFrame:
    """Transverse Mercator on WGS 84, true to scale on the meridian `longitude`.

    It is the plugin's own frame, and agrees with PROJ to a millimetre within 3,000 km of there.
    """

    longitude: float

    @classmethod
    def around(cls, lon: Any, lat: Any) -> MetricFrame:
        """The frame on the whole degree nearest the median of some points."""
        lon, _ = _degrees(lon, lat)
        if not len(lon):
            raise InputError(tr("There are no points. Choose a file that has some."))
        # Longitudes on both sides of the antimeridian are closer when counted from 0 to 360.
        lon = min(lon, lon % 360, key=lambda degrees: round(float(degrees.std()), 6))
        return cls((round(float(np.median(lon))) + 180) % 360 - 180)

    @property
    def definition(self) -> str:
        """The frame as a PROJ string, which serves as a CRS."""
        return (
            f"+proj=tmerc +lat_0=0 +lon_0={self.longitude} +k=1 +x_0=0 +y_0=0 +datum=WGS84 "
            "+units=m +no_defs"
        )

    def to_metres(self, lon: Any, lat: Any) -> Coordinates:
        """Longitudes and latitudes as positions (n, 2)."""
        lon, lat = _degrees(lon, lat)
        east, north = np.radians(lon - self.longitude), np.radians(lat)
        tangent = np.sinh(np.arcsinh(np.tan(north)) - _flattened(north))
        sphere = np.arctan2(tangent, np.cos(east)) + 1j * np.arcsinh(
            np.sin(east) / np.hypot(tangent, np.cos(east))
        )
        plane = (sphere + _terms(sphere)) * _RADIUS
        return np.column_stack([plane.imag, plane.real])

    def to_degrees(self, xy: Any) -> Coordinates:
        """Positions as longitudes, from -180 to 180, and latitudes (n, 2)."""
        x, y = np.atleast_2d(np.asarray(xy, np.float64)).T
        plane = sphere = (y + 1j * x) / _RADIUS
        for _ in range(_ROUNDS):
            sphere = plane - _terms(sphere)
        across, along = np.sinh(sphere.imag), np.cos(sphere.real)
        isometric = np.arcsinh(np.sin(sphere.real) / np.hypot(across, along))
        north = np.arctan(np.sinh(isometric))
        for _ in range(_ROUNDS):
            north = np.arctan(np.sinh(isometric + _flattened(north)))
        lon = (np.degrees(np.arctan2(across, along)) + self.longitude + 180) % 360 - 180
        return np.column_stack([lon, np.degrees(north)])

    def shape_to_metres(self, shape: BaseGeometry) -> BaseGeometry:
        """A shape in degrees with its vertices in this frame."""
        return mapped(shape, lambda lonlat: self.to_metres(*lonlat.T))

    def shape_to_degrees(self, shape: BaseGeometry) -> BaseGeometry:
        """A shape in this frame with its vertices in degrees."""
        return mapped(shape, self.to_degrees)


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


def _degrees(lon: Any, lat: Any) -> tuple[Coordinates, Coordinates]:
    lon, lat = (np.atleast_1d(np.asarray(each, np.float64)) for each in (lon, lat))
    if not ((np.abs(lon) <= 180) & (np.abs(lat) <= 90)).all():
        raise InputError(tr("Some lon or lat values are not WGS 84 degrees. Mend or remove them."))
    return lon, lat


def _flattened(latitude: Coordinates) -> Coordinates:
    """How much less the isometric latitude is on the ellipsoid than on a sphere."""
    return np.asarray(_ECCENTRICITY * np.arctanh(_ECCENTRICITY * np.sin(latitude)))


def _terms(sphere: NDArray[np.complex128]) -> NDArray[np.complex128]:
    return np.asarray(sum(term * np.sin(2 * k * sphere) for k, term in enumerate(_SERIES, 1)))
