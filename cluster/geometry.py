"""A file's geometries and coordinates as longitudes and latitudes."""

from __future__ import annotations

import json
import struct
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pyproj
from shapely import wkb
from shapely.errors import ShapelyError

from ..core.attributes.numbers import read_degrees
from ..core.errors import InputError
from ..core.regions.grid import Ints
from ..core.regions.metric import Coordinates

DEGREES = "OGC:CRS84"
# In WKB, a flat point with its numbers in little-endian order.
_POINT = np.dtype([("order", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])


def geometry_column(metadata: pyarrow.parquet.FileMetaData, path: str) -> tuple[str, Any]:
    """A Parquet file's geometry column or "", and its CRS, which is None if it is unknown.

    Both come from the metadata of GeoParquet, from Parquet's own type, or from GeoArrow's.
    """
    stored = metadata.metadata or {}
    try:
        if b"geo" in stored:
            geo = json.loads(stored[b"geo"])
            column = geo["columns"][geo["primary_column"]]
            if str(column["encoding"]).lower() not in ("wkb", "point"):
                raise InputError(f"{path} stores GeoArrow {column['encoding']}s. Write WKB.")
            return str(geo["primary_column"]), column.get("crs", DEGREES)
        for column in map(metadata.schema.column, range(len(metadata.schema))):
            kind = json.loads(column.logical_type.to_json())
            if kind["Type"] in ("Geometry", "Geography"):
                scheme, _, name = (crs := kind.get("crs") or DEGREES).partition(":")
                if scheme == "srid":  # Writers give 0 if they were told of no CRS.
                    crs = f"EPSG:{name}" if int(name) else DEGREES
                return column.path, stored[name.encode()].decode() if scheme == "projjson" else crs
        for field in metadata.schema.to_arrow_schema():
            extension = field.metadata or {}
            if extension.get(b"ARROW:extension:name") in (b"geoarrow.wkb", b"geoarrow.point"):
                described = json.loads(extension.get(b"ARROW:extension:metadata") or "{}")
                return field.name, described.get("crs", DEGREES)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} has damaged metadata on its geometry. Write it again.") from error
    return "", DEGREES


def to_degrees(crs: Any, path: str) -> pyproj.Transformer:
    """From a CRS, with x first as in every Parquet file, to WGS 84."""
    try:
        return pyproj.Transformer.from_crs(pyproj.CRS.from_user_input(crs), DEGREES, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"The CRS of {path} is unknown, or cannot be placed on the Earth. Name it with --crs, "
            "as in --crs EPSG:4326."
        ) from error


def positions(column: pa.Array) -> tuple[Coordinates, Ints]:
    """Positions, and the row of each. A row without a geometry has one that is not a number.

    Each part of a MultiPoint is a point, and a line or a polygon counts as one point on it.
    """
    column, rows = getattr(column, "storage", column), np.arange(len(column), dtype=np.int64)
    if pa.types.is_struct(column.type):
        return np.column_stack([coordinates(axis) for axis in column.flatten()[:2]]), rows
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


def coordinates(column: pa.Array) -> Coordinates:
    """A column of numbers, or of their texts, with NaN for no value."""
    try:
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:  # such as empty cells, or decimal commas
        return np.array([_coordinate(cell) for cell in column.to_pylist()], np.float64)


def _coordinate(text: str | None) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return read_degrees(text)


def _points_of(cell: bytes | None) -> list[tuple[float, float]]:
    try:
        shape = wkb.loads(cell) if cell else None
    except (ShapelyError, struct.error) as error:
        raise ValueError(f"a geometry is not valid WKB: {error}") from error
    if shape is None or shape.is_empty:
        return [(np.nan, np.nan)]
    parts = shape.geoms if shape.geom_type == "MultiPoint" else [shape.representative_point()]
    return [(part.x, part.y) for part in parts if not part.is_empty]
