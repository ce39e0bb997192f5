"""Geometries between a layer's CRS and the engine's frame."""

from __future__ import annotations

from collections.abc import Sequence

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
    QgsWkbTypes,
)
from shapely import affinity, ops, wkb
from shapely.geometry import Polygon, box
from shapely.geometry.base import BaseGeometry

from ...errors import InputError
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.metric import mapped
from ...regions.spikes import polygons, without_spikes
from ..sources.positions import metres_per_unit
from .frame import REACH, Coordinates, Frame, near, to_degrees, transformed, wgs84

# A straight edge bends from one CRS to another: by about a metre over this length.
_STRAIGHT = 5_000
_MAX_PIECES = 200
# A shape of more degrees than this, such as the extent of a world map, is cut to the frame's reach.
_VAST = 18
_QUARTER_SEGMENTS = 16


def to_shape(
    geometry: QgsGeometry,
    crs: QgsCoordinateReferenceSystem,
    frame: Frame,
    context: QgsCoordinateTransformContext,
    radius: float = 0,
) -> BaseGeometry:
    """A geometry in a frame, empty if beyond its reach. Points and lines widen by `radius`."""
    return project(in_degrees(geometry, to_degrees(crs, context, "drawing")), frame, radius)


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
        geometry = _geometry(_unwrapped(_shape(geometry)))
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
    return _valid(_geometry(_unwrapped(shape))) if wide else shape


def project(shape: BaseGeometry, frame: Frame, radius: float = 0) -> BaseGeometry:
    """A shape from `in_degrees` in a frame."""
    return project_all([shape], frame, radius)[0]


def project_all(
    shapes: Sequence[BaseGeometry], frame: Frame, radius: float = 0, progress: Progress = SILENT
) -> list[BaseGeometry]:
    """Shapes from `in_degrees` in a frame, to the millimetre. Those beyond its reach are empty."""
    to_metres = frame.projector()
    far = frame.offset(middles(shapes)) > REACH
    projected = []
    for shape, beyond in zip(shapes, far):
        progress.check()
        geometry = _geometry(shape)
        bounds = geometry.boundingBox()
        if max(bounds.width(), bounds.height()) > _VAST:
            geometry = _densified(_geometry(_reached(shape, frame)), 0.05)
        elif beyond:
            geometry = QgsGeometry()
        to_metres(geometry)
        flat = _valid(geometry.snappedToGrid(0.001, 0.001))
        widen = radius and not flat.area and not flat.is_empty
        projected.append(flat.buffer(radius, _QUARTER_SEGMENTS) if widen else flat)
    return projected


def middles(shapes: Sequence[BaseGeometry]) -> Coordinates:
    """The longitude and latitude of the middle of each shape from `in_degrees`."""
    bounds = np.reshape([shape.bounds or (np.nan,) * 4 for shape in shapes], (-1, 4))
    return (bounds[:, :2] + bounds[:, 2:]) / 2


def to_geometry(
    shape: BaseGeometry,
    frame: Frame,
    crs: QgsCoordinateReferenceSystem,
    context: QgsCoordinateTransformContext,
) -> QgsGeometry:
    """A frame's polygon in a CRS, cut in two if it crosses that CRS's seam at the antimeridian."""
    back = QgsCoordinateTransform(wgs84(), crs, context)
    geometry = _densified(_geometry(shape), _STRAIGHT)
    degrees = frame.unprojected(geometry)
    bounds = degrees.boundingBox()
    if bounds.xMinimum() >= -180 and bounds.xMaximum() <= 180:
        return moved(degrees, back)
    parts = []
    for polygon in polygons(_shape(geometry)):
        outer, *holes = map(frame.unproject, _rings(polygon))
        if np.abs(outer[:, 0]).max() > 180 and _has_seam(back, outer[0, 1]):
            parts += [_polygon(_rings(half), back) for half in _halves(Polygon(outer, holes))]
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
    frame = Frame.around(middles([point]))
    return to_geometry(project(point, frame, radius), frame, crs, context)


def band(longitude: float, reach: float) -> Polygon:
    """The ground within `reach` degrees of arc of a meridian, in degrees."""
    lat = np.linspace(-89.9, 89.9, 721)
    sine = np.minimum(np.sin(np.radians(reach)) / np.cos(np.radians(lat)), 1)
    east = np.column_stack([np.degrees(np.arcsin(sine)), lat])
    return Polygon(np.concatenate([east, -east]) + np.array([longitude, 0]))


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


def _unwrapped(shape: BaseGeometry) -> BaseGeometry:
    """The shape without jumps of 360 degrees, within its parts or from the first to the others."""
    starts: list[float] = []

    def unwrap(lonlat: Coordinates) -> Coordinates:
        lon, lat = lonlat.T
        lon = lon - 360 * np.cumsum(np.round(np.diff(lon, prepend=lon[0]) / 360))
        starts.append(float(lon.mean()))
        return np.column_stack([lon - 360 * round((starts[-1] - starts[0]) / 360), lat])

    return mapped(shape, unwrap)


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


def _reached(shape: BaseGeometry, frame: Frame) -> BaseGeometry:
    """The part of a shape within the frame's reach of its meridian."""
    parts = []
    for turn in (-720, -360, 0, 360, 720):
        inside = shape.intersection(band(frame.longitude + turn, REACH))
        if not inside.is_empty:
            parts.append(affinity.translate(inside, -turn))
    return ops.unary_union(parts)


def _has_seam(back: QgsCoordinateTransform, lat: float) -> bool:
    before, west, east = transformed(np.array([[179.97, lat], [179.99, lat], [-179.99, lat]]), back)
    return bool(np.hypot(*(east - west)) > 10 * np.hypot(*(west - before)))


def _halves(polygon: Polygon) -> list[Polygon]:
    halves = []
    for turn in (-360, 0, 360):
        # A hair short of the antimeridian, which a transform may put on either side.
        half = polygon.intersection(box(turn - 179.9999999, -90, turn + 179.9999999, 90))
        halves += polygons(half)
    return halves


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
