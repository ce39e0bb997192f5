"""A vector layer as a further layer: read once, or through its index where the search looks."""

from __future__ import annotations

import hashlib
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureSource,
    QgsGeometry,
    QgsRectangle,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ...attributes.labels import label_key
from ...cache import shared_cache
from ...errors import InputError, LimitError
from ...further.outlines import Outlines
from ...further.shapes import FieldValues, ShapeSource
from ...further.source import Content, Floats, LayerReading, LayerSource, Mesh, Pieces
from ...language import tr
from ...limits import MAX_UNINDEXED_FEATURES
from ...progress import SILENT, Progress
from ...regions.metric import MetricFrame
from ..projection import metres_per_unit
from ..sources.cells import plain
from ..sources.snapshot import Snapshot, snapshot
from ..sources.table import request_for
from .placing import Placement
from .rasterise import RasterisedSource

# A layer with an index is read where it is needed if it has more features or bytes than this.
WHOLE_FEATURES, _WHOLE_BYTES = 100_000, 80 * 2**20
# A longer edge bends from one CRS to another by more than a metre.
_STRAIGHT = 5_000
_TYPES = QgsWkbTypes.Type
_FLAT = {_TYPES.Point, _TYPES.LineString, _TYPES.Polygon, _TYPES.GeometryCollection}
_FLAT |= {_TYPES.MultiPoint, _TYPES.MultiLineString, _TYPES.MultiPolygon}
# How the WKB of flat points and lines begins. These need no repair.
_READY = {bytes([1, kind, 0, 0, 0]) for kind in (1, 2, 4, 5)}
_KINDS = QgsWkbTypes.GeometryType
_DIMENSIONS = {_KINDS.PointGeometry: 0, _KINDS.LineGeometry: 1, _KINDS.PolygonGeometry: 2}

# Each feature's WKB and cell.
Rows = list[tuple[bytes, Any]]


@dataclass(frozen=True, eq=False)
class VectorSnapshot:
    """A layer for a worker. It has an `extent` only if it can be read by rectangles quickly."""

    features: Snapshot
    dimension: int | None
    extent: QgsRectangle | None

    @classmethod
    def of(cls, layer: QgsVectorLayer, context: QgsCoordinateTransformContext) -> VectorSnapshot:
        """Call this on the main thread."""
        features, dimension = snapshot(layer, context), _DIMENSIONS.get(layer.geometryType())
        if not layer.isSpatial():
            raise InputError(
                tr(
                    "“{}” is a table without geometries. Join it to a layer that has them, and "
                    "choose that layer."
                ).format(layer.name())
            )
        absent = (
            layer.hasSpatialIndex() == QgsFeatureSource.SpatialIndexPresence.SpatialIndexNotPresent
        )
        indexed = dimension is not None and not absent and layer.providerType() != "memory"
        if layer.providerType() == "ogr":  # A file that cannot say, such as GeoJSON, has none.
            present = QgsFeatureSource.SpatialIndexPresence.SpatialIndexPresent
            indexed &= layer.hasSpatialIndex() == present
        extent = layer.extent() if indexed else None
        return cls(features, dimension, extent if extent and extent.isFinite() else None)

    @property
    def name(self) -> str:
        return self.features.name


def vector_source(
    layer: VectorSnapshot, field: str, reading: LayerReading, frame: MetricFrame, progress: Progress
) -> LayerSource:
    """A field of a layer in a frame. The same content gives the same cached tiles."""
    reader = _Reader(layer, field, reading, frame)
    features, names = layer.features, [reader.field] * bool(field)
    stamp = features.stamp if features.stored(names) else None
    meaning = reader.field, reading, features.legend_stamp(names), reader.placement.key
    key = meaning, features.identity, stamp
    found = shared_cache.find(key, vector_source) if stamp else None
    if found is None:
        rows = reader.whole(progress)
        if rows is None:
            found = _Index(reader.column(), Content(), threading.Lock())
        else:
            # Nothing announces a change to a scratch layer or a database, so reading must tell.
            digest = hashlib.sha256(b"".join(data + repr(cell).encode() for data, cell in rows))
            same = meaning, layer.name, digest.digest()
            found = shared_cache.get(same, lambda: reader.read(rows, progress), vector_source)
        found = shared_cache.add(key, found, vector_source) if stamp else found
    if isinstance(found, _Index):
        return IndexedSource(reader, found)
    for remark in found.remarks:
        progress.warn(f"“{layer.name}”: {remark}")
    return found.source


@dataclass(frozen=True)
class _Whole:
    source: ShapeSource
    remarks: Sequence[str]

    @property
    def nbytes(self) -> int:
        return self.source.outlines.xy.nbytes + 96 * len(self.source.outlines.owners)


@dataclass(frozen=True)
class _Index:
    """What lasts of a layer that is read in parts: the codes of its classes, and its tiles."""

    column: FieldValues
    content: Content
    lock: Any


class _Reader:
    def __init__(
        self, layer: VectorSnapshot, field: str, reading: LayerReading, frame: MetricFrame
    ) -> None:
        self.layer, self.reading, features = layer, reading, layer.features
        self._index = features.index(field) if field else -1
        self.field = features.fields.at(self._index).name() if field else ""
        self.placement = Placement(layer.name, features.crs, features.context, frame)

    def column(self) -> FieldValues:
        return FieldValues(self.field, self.reading, self.layer.name)

    def fetch(self, rectangle: QgsRectangle | None = None) -> Iterable[QgsFeature]:
        request = request_for(self.layer.features, [self.field] * bool(self.field))
        return self.layer.features.features(request.setFilterRect(rectangle or QgsRectangle()))

    def rows(self, features: Iterable[QgsFeature]) -> Rows:
        index = self._index
        if index < 0:
            return [(bytes(each.geometry().asWkb()), None) for each in features]
        return [(bytes(each.geometry().asWkb()), plain(each[index])) for each in features]

    def whole(self, progress: Progress) -> Rows | None:
        """All rows, or None for a large layer that can be read in parts."""
        features = self.layer.features
        # The whole column decides what the marks in a number mean.
        texts = self.field and not features.fields.at(self._index).isNumeric()
        parts = self.layer.extent and (self.reading is LayerReading.CATEGORY or not texts)
        rows: Rows = []
        stream, size = iter(self.fetch()), 0
        while True:
            count = max(features.count, len(rows))
            if parts and (count > WHOLE_FEATURES or size > _WHOLE_BYTES):
                return None
            if count > MAX_UNINDEXED_FEATURES:
                raise LimitError(
                    tr(
                        "“{}” has more than {:,} features, and would have to be read whole. "
                        "Save it as a GeoPackage, with numbers in numeric fields, or filter it "
                        "to the area of your points."
                    ).format(features.name, MAX_UNINDEXED_FEATURES)
                )
            progress.step(0.5 * len(rows) / max(count, 1))
            more = self.rows(islice(stream, 1000))
            if not more:
                return rows
            rows += more
            size += sum(len(data) for data, _ in more)

    def read(self, rows: Rows, progress: Progress) -> _Whole:
        counts: Counter[str] = Counter()
        source = self.source(rows, self.column(), progress, counts)
        if not source.sizes.any():
            raise InputError(
                tr(
                    "The layer “{}” has no features that its CRS can place. Check its CRS and "
                    "its filter."
                ).format(self.layer.name)
            )
        counts[tr("Features skipped for lack of a usable geometry")] = int(
            (source.sizes <= 0).sum()
        )
        counts |= {
            tr("Rows skipped with {}").format(why): n
            for why, n in self.layer.features.hidden_rows().items()
        }
        return _Whole(source, [f"{what}: {count:,}." for what, count in counts.items() if count])

    def source(
        self,
        rows: Rows,
        column: FieldValues,
        progress: Progress = SILENT,
        counts: Counter[str] | None = None,
    ) -> ShapeSource:
        """Some rows in the frame. A layer of mixed geometries is those of its commonest kind."""
        flat, kinds = [], Counter[Any]()
        for number, (data, _) in enumerate(rows):
            if not number % 1000:
                progress.step(0.5 + 0.4 * number / len(rows))
            if self.layer.dimension is not None and data[:5] in _READY:
                flat.append(data)
                continue
            geometry, repaired = _flat(data)
            flat.append(bytes(geometry.asWkb()))
            if self.layer.dimension is None and not geometry.isEmpty():
                kinds[geometry.constGet().dimension()] += 1
            if repaired and counts is not None:
                counts[tr("Invalid polygons repaired")] += 1
        dimension = max(kinds, key=kinds.__getitem__, default=self.layer.dimension or 0)
        cells = [cell for _, cell in rows]
        if self.field and self.reading is LayerReading.CATEGORY:
            legend = self.layer.features.legend(self.field)
            cells = [legend.get(label_key(cell), cell) for cell in cells] if legend else cells
        step = _STRAIGHT / metres_per_unit(self.placement.crs)
        outlines = self.placement.outlines(Outlines.read(flat, dimension).densified(step))
        return RasterisedSource(column, outlines, column.values(cells))


class IndexedSource(LayerSource):
    """Fetches the features of each mesh. Those of the rest of the layer are never read."""

    def __init__(self, reader: _Reader, index: _Index) -> None:
        self._reader, self._index, self.content = reader, index, index.content
        self.reading, self.labels = index.column.reading, (reader.field,)
        self.dimension = reader.layer.dimension or 0
        self.surface = None if reader.field and self.dimension == 2 else False
        self.footprint = reader.placement.footprint(reader.layer.extent)

    def pieces(self, mesh: Mesh, surface: bool) -> Pieces:
        reader = self._reader
        found: dict[int, QgsFeature] = {}
        with self._index.lock:
            xy = reader.placement.lattice(mesh.bounds, 5).reshape(-1, 2)
            xy = xy[~np.isnan(xy).any(axis=1)]
            turns = (0, -360, 360) if reader.placement.crs.isGeographic() else (0,)
            for turn in turns if len(xy) else ():
                margin, shift = np.ptp(xy, axis=0) / 200, np.array([turn, 0])
                ends = xy.min(axis=0) + shift - margin, xy.max(axis=0) + shift + margin
                rectangle = QgsRectangle(*np.concatenate(ends).tolist())
                if rectangle.intersects(reader.layer.extent):
                    found.update((each.id(), each) for each in reader.fetch(rectangle))
            source = reader.source(reader.rows(found.values()), self._index.column)
        return source.pieces(mesh, surface)

    def label(self, code: float) -> str:
        return self._index.column.classes[int(code)]

    def anchors(self) -> Floats:
        with self._index.lock:
            rows = self._reader.rows(islice(self._reader.fetch(), 1000))
            return self._reader.source(rows, self._index.column).anchors()


def _flat(data: bytes) -> tuple[QgsGeometry, bool]:
    """A valid geometry without curves or heights, and whether it was repaired."""
    geometry = QgsGeometry()
    geometry.fromWkb(data)
    if geometry.isEmpty():
        return QgsGeometry(), False
    if geometry.wkbType() not in _FLAT - {_TYPES.GeometryCollection}:
        geometry.convertToStraightSegment()
        geometry.get().dropZValue()
        geometry.get().dropMValue()
        if geometry.wkbType() not in _FLAT:  # triangles and other surfaces
            geometry = QgsGeometry.collectGeometry(geometry.coerceToType(_TYPES.Polygon))
    dimension, bounds = geometry.constGet().dimension(), geometry.boundingBox()
    if not bounds.width() + bounds.height() < np.inf:
        return QgsGeometry(), False
    invalid = dimension == 2 and not geometry.isGeosValid()
    return geometry.makeValid() if invalid else geometry, invalid
