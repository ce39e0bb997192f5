"""Coordinates and geometries between a layer's CRS, degrees and the engine's frame."""

from __future__ import annotations

from functools import cache

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsGeometry,
    QgsLineString,
    QgsPolygon,
    QgsRectangle,
    QgsUnitTypes,
    QgsWkbTypes,
)
from shapely import wkb
from shapely.geometry import Polygon
from shapely.geometry.base import BaseGeometry

from ..errors import InputError
from ..language import tr
from ..regions.metric import (
    Coordinates,
    MetricFrame,
    cut_at_antimeridian,
    mapped,
    mapped_together,
    middles,
    near,
    unwrapped,
)
from ..regions.rings import polygons, without_spikes
from ..regions.zones import Frame

# A straight edge bends from one CRS to another: by about a metre over this length.
_STRAIGHT = 5_000
_MAX_PIECES = 200
_BATCH = 50_000
_WKB_HEADER = 9


def keep_reference_systems() -> None:
    """Make the CRS that workers need. Call this on the main thread.

    A CRS dies with the thread that made it, also in QGIS's caches, and a transform with it then
    does nothing. Idle workers end after 30 seconds. So workers make no CRS.
    """
    wgs84()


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


def crs_of(frame: MetricFrame) -> QgsCoordinateReferenceSystem:
    """A frame as a CRS. For the main thread: see `keep_reference_systems`."""
    return QgsCoordinateReferenceSystem(f"PROJ:{frame.definition}")


def metres_per_unit(crs: QgsCoordinateReferenceSystem) -> float:
    """The rough length of a CRS's unit: that of a degree on the equator, for example."""
    metres = QgsUnitTypes.DistanceUnit.DistanceMeters
    return QgsUnitTypes.fromUnitToUnitFactor(crs.mapUnits(), metres)


def to_shape(
    geometry: QgsGeometry,
    crs: QgsCoordinateReferenceSystem,
    frame: Frame,
    context: QgsCoordinateTransformContext,
    radius: float = 0,
) -> BaseGeometry:
    """A geometry in a frame, empty if beyond its reach. Points and lines widen by `radius`."""
    return frame.place([in_degrees(geometry, to_degrees(crs, context, "drawing"))], radius)[0]


def in_degrees(
    geometry: QgsGeometry, transform: QgsCoordinateTransform, small: bool = False
) -> BaseGeometry:
    """A flat, valid shape in longitude and latitude, which runs on past ±180 rather than jump.

    A `small` shape with corners on both sides of the antimeridian lies across it, where otherwise
    it would go round the world.
    """
    if geometry.isEmpty():
        return Polygon()
    crs = transform.sourceCrs()
    geometry = _flat(geometry)
    bounds = geometry.boundingBox()
    if not np.isfinite(bounds.area()):
        raise InputError(tr("A shape has coordinates that are not numbers. Draw it again."))
    if small and crs.isGeographic() and bounds.width() > 180:
        geometry = _geometry(unwrapped(_shape(geometry)))
    geometry = _densified(geometry, _STRAIGHT / metres_per_unit(crs))
    if not geometry.isGeosValid():
        geometry = geometry.makeValid()
    if crs.isGeographic():
        return _from_geographic(geometry, transform)
    geometry = moved(geometry, transform)
    if geometry.isEmpty():
        raise _outside(crs)
    shape = _shape(geometry)
    wide = geometry.boundingBox().width() > 180
    return _valid(_geometry(unwrapped(shape))) if wide else shape


def to_geometry(
    shape: BaseGeometry,
    frame: Frame,
    crs: QgsCoordinateReferenceSystem,
    context: QgsCoordinateTransformContext,
) -> QgsGeometry:
    """A frame's polygon in a CRS, cut in two if it crosses that CRS's seam at the antimeridian."""
    back = QgsCoordinateTransform(wgs84(), crs, context)
    (degrees,) = mapped_together([_shape(_densified(_geometry(shape), _STRAIGHT))], frame.unproject)
    if degrees.is_empty or -180 <= degrees.bounds[0] <= degrees.bounds[2] <= 180:
        return moved(_geometry(degrees), back)
    parts = []
    for polygon in polygons(degrees):
        outer, *holes = _rings(polygon)
        if np.abs(outer[:, 0]).max() > 180 and _has_seam(back, outer[0, 1]):
            parts += [_polygon(_rings(half), back) for half in cut_at_antimeridian(polygon)]
        else:
            parts.append(_polygon([outer, *holes], back))
    return parts[0] if len(parts) == 1 else QgsGeometry.collectGeometry(parts)


def moved(geometry: QgsGeometry, transform: QgsCoordinateTransform) -> QgsGeometry:
    """A geometry in another CRS, or none if it lies where that CRS has no coordinates."""
    geometry = QgsGeometry(geometry)
    try:
        geometry.transform(transform)
    except QgsCsException:
        return QgsGeometry()
    return geometry if np.isfinite(geometry.boundingBox().area()) else QgsGeometry()


def eastward(geometry: QgsGeometry) -> QgsGeometry:
    """A polygon in degrees with its longitudes from 0 to 360."""
    parts = geometry.asGeometryCollection()
    for part in parts:
        if part.boundingBox().center().x() < 0:
            part.translate(360, 0)
    return parts[0] if len(parts) == 1 else QgsGeometry.collectGeometry(parts)


def circle(
    centre: QgsGeometry,
    radius: float,
    crs: QgsCoordinateReferenceSystem,
    context: QgsCoordinateTransformContext,
) -> QgsGeometry:
    """The ground within `radius` metres of a point, in the point's CRS."""
    point = in_degrees(centre, to_degrees(crs, context, "map"))
    frame = MetricFrame.around(*middles([point]).T)
    return to_geometry(frame.place([point], radius)[0], frame, crs, context)


def repaired(geometry: QgsGeometry) -> QgsGeometry:
    """A polygon made valid and without spikes, in its own CRS."""
    return _geometry(without_spikes(_valid(_flat(geometry))))


def _flat(geometry: QgsGeometry) -> QgsGeometry:
    geometry = QgsGeometry(geometry)
    geometry.convertToStraightSegment()
    geometry.get().dropZValue()
    geometry.get().dropMValue()
    return geometry


def _shape(geometry: QgsGeometry) -> BaseGeometry:
    return Polygon() if geometry.isEmpty() else wkb.loads(bytes(geometry.asWkb()))


def _geometry(shape: BaseGeometry) -> QgsGeometry:
    geometry = QgsGeometry()
    if not shape.is_empty:
        geometry.fromWkb(shape.wkb)
    return geometry


def _valid(geometry: QgsGeometry) -> BaseGeometry:
    return _shape(geometry if geometry.isGeosValid() else geometry.makeValid())


def _densified(geometry: QgsGeometry, step: float) -> QgsGeometry:
    bounds = geometry.boundingBox()
    size = max(bounds.width(), bounds.height())
    if size <= step or geometry.type() == QgsWkbTypes.GeometryType.PointGeometry:
        return geometry
    return geometry.densifyByDistance(max(step, size / _MAX_PIECES))


def _from_geographic(geometry: QgsGeometry, transform: QgsCoordinateTransform) -> BaseGeometry:
    """A map in degrees can be panned past the poles and round the world."""
    bounds = geometry.boundingBox()
    if bounds.yMinimum() < -90 or bounds.yMaximum() > 90:
        geometry = geometry.intersection(QgsGeometry.fromRect(QgsRectangle(-540, -90, 540, 90)))
        if geometry.isEmpty():
            raise _outside(transform.sourceCrs())
    if transform.isShortCircuited():
        return _shape(geometry)

    def shift(degrees: Coordinates) -> Coordinates:
        lon, lat = degrees.T
        lonlat = transformed(np.column_stack([near(lon, 0), lat]), transform)
        if np.isnan(lonlat).any():
            raise _outside(transform.sourceCrs())
        return np.column_stack([near(lonlat[:, 0], lon), lonlat[:, 1]])

    return _valid(_geometry(mapped(_shape(geometry), shift)))


def _outside(crs: QgsCoordinateReferenceSystem) -> InputError:
    return InputError(
        tr(
            "A query or search area reaches outside its CRS, {}. Zoom in, or check that its "
            "layer has the right CRS."
        ).format(crs.userFriendlyIdentifier())
    )


def _has_seam(back: QgsCoordinateTransform, lat: float) -> bool:
    before, west, east = transformed(np.array([[179.97, lat], [179.99, lat], [-179.99, lat]]), back)
    return bool(np.hypot(*(east - west)) > 10 * np.hypot(*(west - before)))


def _rings(polygon: Polygon) -> list[Coordinates]:
    return [np.array(ring.coords) for ring in (polygon.exterior, *polygon.interiors)]


def _polygon(rings: list[Coordinates], back: QgsCoordinateTransform) -> QgsGeometry:
    lines = []
    for ring in rings:
        xy = transformed(np.column_stack([near(ring[:, 0], 0), ring[:, 1]]), back)
        lines.append(QgsLineString(xy[:, 0].tolist(), xy[:, 1].tolist()))
    polygon = QgsPolygon()
    polygon.setExteriorRing(lines[0])
    for hole in lines[1:]:
        polygon.addInteriorRing(hole)
    return QgsGeometry(polygon)
