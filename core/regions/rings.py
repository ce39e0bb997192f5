"""The outlines of polygons: without their spikes, as one array, and with their edges moved out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely import ops
from shapely.geometry import MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry
from shapely.prepared import prep

from ..arrays import NDArray
from .grid import Ints

# A part is thin if its width is under twice this share of the side of a square of equal area.
_THIN = 1 / 500
# Thin parts that hold more of the area than this belong to the place, as in a network of streets.
_NEGLIGIBLE = 0.01
_MITRED = 2
# Keeps the tip of any corner of more than about a degree.
_SHARPEST = 100

_MITRED, _LONGEST_MITRE = 2, 1.5
# The sine of a bend that rounding may have put into a straight edge.
_STRAIGHT = 1e-4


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
    # Long mitres may cross each other.
    body = valid(body)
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


class Rings(NamedTuple):
    """The vertices `xy` of closed rings, with the number of each one's ring and of its shape."""

    xy: NDArray[np.float64]
    rings: Ints
    owners: Ints

    @classmethod
    def of(cls, shapes: Sequence[BaseGeometry]) -> Rings:
        return cls(*_vertices(shapes))

    def grown(self, shapes: Sequence[BaseGeometry], distance: float, detail: float) -> Rings:
        """The rings of the `shapes` after `grown`. Convex ones are grown here, all at once."""
        (edges,) = (self.rings[1:] == self.rings[:-1]).nonzero()
        rings, owners = self.rings[edges], self.owners[edges]
        steps = np.diff(self.xy, axis=0)[edges]
        lengths = np.hypot(*steps.T)
        (x, y), firsts = steps.T / np.maximum(lengths, 1e-9), np.diff(rings, prepend=-1) > 0
        before = np.arange(len(edges)) - 1
        before[firsts] = np.flatnonzero(np.roll(firsts, -1))
        sines, cosines = x[before] * y - y[before] * x, x[before] * x + y[before] * y
        turning = np.sign(np.bincount(rings, sines))[rings]
        odd = (sines * turning < -_STRAIGHT) | (1 + cosines < 2 / _LONGEST_MITRE**2)
        simple = np.bincount(owners, odd | (lengths < 1e-6), len(shapes)) == 0
        simple &= (np.bincount(owners, firsts, len(shapes)) == 1) & (distance > 0)

        reach = turning * distance / np.maximum(1 + cosines, 0.1)
        xy, kept = self.xy.copy(), simple[self.owners]
        xy[edges] += np.column_stack([(y + y[before]) * reach, -(x + x[before]) * reach])
        xy[edges[before[firsts]] + 1] = xy[edges[firsts]]
        own = xy[kept], self.rings[kept], self.owners[kept]
        if simple.all():
            return Rings(*own)
        (others,) = (~simple).nonzero()
        rest = Rings.of([grown(shapes[at], distance, detail) for at in others.tolist()])
        more = rest.xy, rest.rings + len(self.rings), others[rest.owners]
        joined: list[Any] = [np.concatenate(pair) for pair in zip(own, more)]
        return Rings(*joined)


def grown(shape: BaseGeometry, distance: float, detail: float) -> BaseGeometry:
    """A polygon with its edges moved out, less a `detail` that would only make that slow.

    A rectangle stays one.
    """
    return shape.simplify(detail).buffer(distance, join_style=_MITRED, mitre_limit=_LONGEST_MITRE)


def _vertices(shapes: Sequence[BaseGeometry]) -> tuple[NDArray[np.float64], Ints, Ints]:
    if hasattr(shapely, "get_rings"):  # from shapely 2
        parts, owners = np.array(shapes, dtype=object), np.arange(len(shapes), dtype=np.int64)
        while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
            parts, wholes = shapely.get_parts(parts, return_index=True)
            owners = owners[wholes]
        outlines, wholes = shapely.get_rings(parts, return_index=True)
        xy, rings = shapely.get_coordinates(outlines, return_index=True)
        return xy, rings, owners[wholes][rings]
    found = [
        (number, np.asarray(ring.coords)[:, :2])
        for number, shape in enumerate(shapes)
        for polygon in polygons(shape)
        for ring in (polygon.exterior, *polygon.interiors)
    ]
    owners = np.array([number for number, _ in found], np.int64)
    rings = np.repeat(np.arange(len(found)), [len(xy) for _, xy in found] or 0)
    return np.concatenate([np.empty((0, 2)), *(xy for _, xy in found)]), rings, owners[rings]
