"""A plain file of points read in columns, through GDAL's Arrow stream."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from osgeo import gdal, ogr
from qgis.core import QgsProviderRegistry, QgsVectorLayer, QgsWkbTypes

from ...arrays import NDArray

# Ids, coordinates, and a list of cells for each field.
Block = tuple[NDArray[np.int64], NDArray[np.float64], list[list[Any]]]

# Drivers with a stream of their own. For the others, GDAL would only loop over features too.
# Parquet has one as well, but it lacks feature ids and garbles text beside nested columns.
_DRIVERS = ("GPKG", "FlatGeobuf")
# The stream was new in GDAL 3.6, and `ExceptionMgr` in 3.7.
_LEAST_GDAL = 3_08_00_00
_TYPES = (ogr.OFTString, ogr.OFTInteger, ogr.OFTInteger64, ogr.OFTReal)
_POINT = np.dtype([("order", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])
_NO_POINT = np.array([(1, 1, (np.nan, np.nan))], _POINT).tobytes()


class NotPlainError(Exception):
    """The file holds something that only QGIS reads right."""


@dataclass(frozen=True)
class PlainFile:
    """A table of a file whose rows are just the features of a layer."""

    path: str
    table: str
    driver: str

    @classmethod
    def of(cls, layer: QgsVectorLayer) -> PlainFile | None:
        """None unless the layer is all of a table of simple points, opened without options."""
        if (
            int(gdal.VersionInfo()) < _LEAST_GDAL
            or layer.providerType() != "ogr"
            or layer.storageType() not in _DRIVERS
            or layer.wkbType() != QgsWkbTypes.Type.Point
            or layer.subsetString()
            or layer.dataProvider().encoding().upper() != "UTF-8"
        ):
            return None
        parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
        given = {name: value for name, value in parts.items() if isinstance(value, (str, list))}
        if given.keys() - {"path", "layerName"} or isinstance(parts.get("layerId"), int):
            return None
        return cls(str(given["path"]), str(given.get("layerName", "")), layer.storageType())

    def blocks(self, names: Sequence[str], size: int, count: int) -> Iterator[Block]:
        """The `count` rows, `size` at a time. May raise `NotPlainError` after some blocks."""
        ids, xy = np.empty(0, np.int64), np.empty((0, 2))
        columns: list[list[Any]] = [[] for _ in names]
        try:
            for more_ids, more_xy, more in self._batches(names):
                ids, xy = np.concatenate([ids, more_ids]), np.concatenate([xy, more_xy])
                columns = [column + cells for column, cells in zip(columns, more)]
                count -= len(more_ids)
                whole = len(ids) // size * size
                for rows in (slice(start, start + size) for start in range(0, whole, size)):
                    yield ids[rows], xy[rows], [column[rows] for column in columns]
                ids, xy, columns = ids[whole:], xy[whole:], [column[whole:] for column in columns]
        except (RuntimeError, ValueError, LookupError, ImportError) as error:
            raise NotPlainError from error
        if count:  # as in a damaged file
            raise NotPlainError
        if len(ids):
            yield ids, xy, columns

    def _batches(self, names: Sequence[str]) -> Iterator[Block]:
        with gdal.ExceptionMgr(useExceptions=True), ogr.ExceptionMgr(useExceptions=True):
            dataset = gdal.OpenEx(self.path, gdal.OF_VECTOR, [self.driver])
            if not self.table and dataset.GetLayerCount() != 1:
                raise NotPlainError
            table = dataset.GetLayerByName(self.table) if self.table else dataset.GetLayer(0)
        if table is None or table.GetLayerDefn().GetGeomFieldCount() != 1:
            raise NotPlainError
        if self.driver == "GPKG" and not table.GetFIDColumn():  # a view, which QGIS numbers itself
            raise NotPlainError
        fields = {field.GetName(): field for field in table.schema}
        for field in map(fields.__getitem__, names):
            if field.GetType() not in _TYPES or field.GetSubType() or field.GetDomainName():
                raise NotPlainError
        table.SetIgnoredFields([name for name in fields if name not in names])
        key, shape = table.GetFIDColumn() or "OGC_FID", table.GetGeometryColumn() or "wkb_geometry"
        for batch in table.GetArrowStreamAsNumPy(["GEOMETRY_ENCODING=WKB"]):
            cells = [_cells(batch[name]) for name in names]
            yield np.array(batch[key], np.int64), _coordinates(batch[shape]), cells


def _cells(column: NDArray[Any]) -> list[Any]:
    cells = column.tolist()
    if column.dtype.kind in "SO":
        texts = {cell: cell.decode() if isinstance(cell, bytes) else cell for cell in set(cells)}
        return list(map(texts.__getitem__, cells))
    return cells


def _coordinates(shapes: NDArray[Any]) -> NDArray[np.float64]:
    blobs = [_NO_POINT if blob is None else blob for blob in shapes.tolist()]
    joined = b"".join(blobs)
    if len(joined) != _POINT.itemsize * len(blobs):
        raise NotPlainError
    points = np.frombuffer(joined, _POINT)
    if ((points["order"] != 1) | (points["kind"] != 1)).any():
        raise NotPlainError
    return np.array(points["xy"], np.float64)
