"""Places without their spikes, which hold no ground but would stretch the bounds of a result."""

from __future__ import annotations

import math

from shapely import ops
from shapely.geometry import MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry
from shapely.prepared import prep

# A part is thin if its width is under twice this share of the side of a square of equal area.
_THIN = 1 / 500
# Thin parts that hold more of the area than this belong to the place, as in a network of streets.
_NEGLIGIBLE = 0.01
_MITRED = 2
# Keeps the tip of any corner of more than about a degree.
_SHARPEST = 100


def polygons(shape: BaseGeometry) -> list[Polygon]:
    """The polygons in a shape of any kind."""
    if hasattr(shape, "geoms"):
        return [polygon for part in shape.geoms for polygon in polygons(part)]
    return [shape] if shape.area else []


def without_spikes(shape: BaseGeometry) -> BaseGeometry:
    """A shape's polygons, less spikes and slivers of next to no area, such as isochrones have.

    A polygon that has none, or a shape without an area, comes back as it is.
    """
    if not 0 < shape.area < math.inf:
        return shape
    if shape.geom_type == "GeometryCollection":
        shape = valid(_joined(polygons(shape)))
    if shape.convex_hull.area <= shape.area * (1 + 1e-9):
        return shape
    # Shrinking loses what is thin, and growing again with mitred corners restores the rest.
    whole = valid(shape)
    reach = _THIN * math.sqrt(whole.area)
    body = whole.buffer(-reach, join_style=_MITRED).buffer(
        reach * 1.0001, join_style=_MITRED, mitre_limit=_SHARPEST
    )
    if body.area <= (1 - _NEGLIGIBLE) * whole.area or body.buffer(4 * reach).covers(shape.boundary):
        return shape
    return _joined(polygons(body.intersection(whole)))


def valid(shape: BaseGeometry) -> BaseGeometry:
    """The faces that lie inside. Old GEOS's buffer loses a ring whose highest point is a spike."""
    if shape.is_valid:
        return shape
    if shape.geom_type == "GeometryCollection":
        shape = _joined(polygons(shape))
    parts = [prep(part) for part in polygons(shape)]
    faces = ops.polygonize(ops.unary_union(shape.boundary))
    spots = ((face, face.representative_point()) for face in faces)
    inside = [face for face, spot in spots if any(part.intersects(spot) for part in parts)]
    return ops.unary_union(inside)


def _joined(parts: list[Polygon]) -> BaseGeometry:
    return parts[0] if len(parts) == 1 else MultiPolygon(parts)
