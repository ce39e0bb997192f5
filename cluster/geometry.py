"""The geometry column of a GeoParquet file as longitudes and latitudes."""

from __future__ import annotations

import json
import struct
from typing import Any

import numpy as np
import pyarrow as pa
from shapely import wkb
from shapely.errors import ShapelyError

from ..core.errors import InputError
from ..core.regions.grid import Ints
from ..core.regions.metric import Coordinates

_DEGREES = {"OGC:CRS84", "OGC:CRS84h", "EPSG:4326", "EPSG:4979"}
# In WKB, a flat point with its numbers in little-endian order.
_POINT = np.dtype([("order", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])


def geometry_column(schema: pa.Schema, path: str) -> str:
    """The column that a file names as its geometry, if any. It must be in WGS 84 degrees."""
    if b"geo" not in (schema.metadata or {}):
        return ""
    try:
        geo = json.loads(schema.metadata[b"geo"])
        name = str(geo["primary_column"])
        column = geo["columns"][name]
        crs, encoding = _crs_name(column.get("crs", "OGC:CRS84")), str(column["encoding"])
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} has damaged GeoParquet metadata. Write it again.") from error
    if crs not in _DEGREES:
        raise InputError(
            f"The CRS of {path} is {crs}, but the command reads only WGS 84 degrees. Reproject "
            "the file to EPSG:4326."
        )
    if encoding.lower() not in ("wkb", "point"):
        raise InputError(f"{path} stores geometries as GeoArrow {encoding}s. Write them as WKB.")
    return name


def positions(column: pa.Array) -> tuple[Coordinates, Ints]:
    """Positions, and the row of each. A row without a geometry has one that is not a number.

    Each part of a MultiPoint is a point, and a line or a polygon counts as one point on it.
    """
    column, rows = getattr(column, "storage", column), np.arange(len(column), dtype=np.int64)
    if pa.types.is_struct(column.type):
        return np.column_stack([numbers(axis) for axis in column.flatten()[:2]]), rows
    column = column.cast(pa.large_binary())
    _, ends, data = column.buffers()
    starts = np.frombuffer(ends, np.int64, len(column) + 1, 8 * column.offset)
    (flat,) = np.nonzero((np.diff(starts) == _POINT.itemsize) & np.asarray(column.is_valid()))
    places = starts[flat, None] + np.arange(_POINT.itemsize)
    records = np.frombuffer(data or b"", np.uint8)[places].view(_POINT)[:, 0]
    plain = (records["order"] == 1) & (records["kind"] == 1)
    others = np.delete(rows, flat[plain])
    if not len(others):
        return records["xy"], rows
    found = [_points_of(cell) for cell in column.take(others).to_pylist()]
    owners = np.append(flat[plain], np.repeat(others, list(map(len, found))))
    order = np.argsort(owners, kind="stable")
    return np.vstack([records["xy"][plain], *found])[order], owners[order]


def numbers(column: pa.Array) -> Coordinates:
    """A column of numbers, or of their texts, with NaN for no value."""
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _points_of(cell: bytes | None) -> list[tuple[float, float]]:
    try:
        shape = wkb.loads(cell) if cell else None
    except (ShapelyError, struct.error) as error:
        raise ValueError(f"a geometry is not valid WKB: {error}") from error
    if shape is None or shape.is_empty:
        return [(np.nan, np.nan)]
    parts = shape.geoms if shape.geom_type == "MultiPoint" else [shape.representative_point()]
    return [(part.x, part.y) for part in parts if not part.is_empty]


def _crs_name(crs: Any) -> str:
    if not isinstance(crs, dict):
        return "unknown" if crs is None else str(crs)
    code = crs.get("id")
    return f"{code['authority']}:{code['code']}" if code else str(crs.get("name", "unknown"))
