"""The metric frame that the engine computes in, and coordinates moved in bulk."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsGeometry,
    QgsLineString,
)

from ...arrays import NDArray
from ...errors import InputError, SimilarRegionsError
from ...language import tr

Coordinates = NDArray[np.float64]

# Degrees of arc from its meridian within which a frame holds points. Its scale is 1.22 there.
REACH = 35.0
_BATCH = 50_000
_WKB_HEADER = 9


@dataclass(frozen=True)
class Frame:
    """Transverse Mercator on WGS 84, true to scale on a whole degree of longitude."""

    longitude: int

    @classmethod
    def around(cls, lonlat: Coordinates) -> Frame:
        """The frame nearest the median of some points, which may lie across the antimeridian."""
        lon = lonlat[:, 0]
        if np.ptp(lon) > 180:
            angles = np.radians(lon)
            lon = near(lon, np.degrees(np.arctan2(np.sin(angles).sum(), np.cos(angles).sum())))
        return cls((round(float(np.median(lon))) + 180) % 360 - 180)

    @property
    def definition(self) -> str:
        """The frame as a PROJ string."""
        return (
            f"+proj=tmerc +lat_0=0 +lon_0={self.longitude} +k=1 +x_0=0 +y_0=0 +datum=WGS84 "
            "+units=m +no_defs"
        )

    @property
    def crs(self) -> QgsCoordinateReferenceSystem:
        """For the main thread: see `keep_reference_systems`."""
        return QgsCoordinateReferenceSystem(f"PROJ:{self.definition}")

    def project(self, lonlat: Coordinates) -> Coordinates:
        """Degrees as metres, to the millimetre so that every CRS gives the same cells."""
        return np.round(transformed(lonlat - (self.longitude, 0), _forward()), 3)

    def unproject(self, xy: Coordinates) -> Coordinates:
        """Metres as degrees, with longitudes that run on past ±180 rather than jump."""
        lonlat = transformed(xy, _backward())
        lonlat[:, 0] += self.longitude
        return lonlat

    def projector(self) -> Callable[[QgsGeometry], None]:
        """A function that turns a geometry's degrees into metres, in place."""
        forward = _forward()

        def project(geometry: QgsGeometry) -> None:
            geometry.translate(-self.longitude, 0)
            geometry.transform(forward)

        return project

    def unprojected(self, geometry: QgsGeometry) -> QgsGeometry:
        """A geometry's metres as degrees, with longitudes as from `unproject`."""
        geometry = QgsGeometry(geometry)
        geometry.transform(_backward())
        geometry.translate(self.longitude, 0)
        return geometry

    def offset(self, lonlat: Coordinates) -> NDArray[np.float64]:
        """How far points lie from the meridian, in degrees of arc."""
        turn = np.minimum(np.abs(near(lonlat[:, 0] - self.longitude, 0)), 90)
        return np.degrees(np.arcsin(np.cos(np.radians(lonlat[:, 1])) * np.sin(np.radians(turn))))


def stretch(offset: float) -> float:
    """The share by which a frame overstates lengths this many degrees from its meridian."""
    return float(1 / np.cos(np.radians(offset)) - 1)


def near(lon: NDArray[np.float64], middle: float | NDArray[np.float64]) -> NDArray[np.float64]:
    """The same longitudes, within 180 degrees of `middle`."""
    return lon - 360 * np.round((lon - middle) / 360)


def keep_reference_systems() -> None:
    """Make the two CRSs that workers need. Call this on the main thread.

    A CRS dies with the thread that made it, also in QGIS's caches, and a transform with it then
    does nothing. Idle workers end after 30 seconds. So workers make no CRS: all frames share that
    of Greenwich, and shift their longitudes.
    """
    wgs84()
    _greenwich()


@cache
def wgs84() -> QgsCoordinateReferenceSystem:
    return QgsCoordinateReferenceSystem("EPSG:4326")


def to_degrees(
    crs: QgsCoordinateReferenceSystem, context: QgsCoordinateTransformContext, name: str
) -> QgsCoordinateTransform:
    """The transform from a layer's CRS to WGS 84, by the project's choice of datum shift."""
    if not crs.isValid():
        raise InputError(
            tr(
                "The layer “{}” has no CRS, so its distances are unknown. Set its CRS under "
                "Layer Properties, Source, or run Assign Projection."
            ).format(name)
        )
    transform = QgsCoordinateTransform(crs, wgs84(), context)
    if not transform.isValid():
        raise InputError(
            tr(
                "The CRS of the layer “{}” cannot be placed on the Earth. Assign a geographic "
                "or projected CRS; for a local grid in metres, any UTM zone serves."
            ).format(name)
        )
    return transform


def transformed(xy: Coordinates, transform: QgsCoordinateTransform) -> Coordinates:
    """Coordinates (n, 2) through a transform, with NaN for those that it cannot take."""
    if transform.isShortCircuited() or not len(xy):
        return np.array(xy, dtype=np.float64)
    if len(xy) <= _BATCH:
        # As the vertices of one line, the points cross into C++ and back in a single call.
        line = QgsLineString(xy[:, 0].tolist(), xy[:, 1].tolist())
        try:
            line.transform(transform)
        except QgsCsException:
            if len(xy) == 1:
                return np.full((1, 2), np.nan)
        else:
            moved = np.frombuffer(bytes(line.asWkb()), np.float64, offset=_WKB_HEADER)
            return np.where(np.isfinite(moved), moved, np.nan).reshape(-1, 2)
    parts = np.array_split(xy, max(2, -(-len(xy) // _BATCH)))
    return np.concatenate([transformed(part, transform) for part in parts])


@cache
def _greenwich() -> QgsCoordinateReferenceSystem:
    return Frame(0).crs


def _forward() -> QgsCoordinateTransform:
    return _between(wgs84(), _greenwich())


def _backward() -> QgsCoordinateTransform:
    return _between(_greenwich(), wgs84())


def _between(
    source: QgsCoordinateReferenceSystem, target: QgsCoordinateReferenceSystem
) -> QgsCoordinateTransform:
    """Transforms belong to threads, so none is kept."""
    transform = QgsCoordinateTransform(source, target, QgsCoordinateTransformContext())
    if transform.isShortCircuited():  # as an invalid one is, and degrees would pass for metres
        raise SimilarRegionsError(tr("QGIS cannot turn degrees into metres. Restart QGIS."))
    return transform
