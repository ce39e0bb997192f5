"""A vector layer as a further layer: read once, or through its index where the search looks."""

from __future__ import annotations

import hashlib
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeatureSource,
    QgsGeometry,
    QgsRectangle,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ...attributes.closures import closure_fields
from ...attributes.nodata import NoDataCodes, how_to_overrule
from ...attributes.numbers import read_numbers
from ...attributes.rows import SAME_PLACE, CountedRows, count_rows, id_fields
from ...cache import shared_cache
from ...errors import InputError, LimitError
from ...further.outlines import Outlines
from ...further.resampling import RasterisedSource
from ...further.shapes import FieldValues, ShapeSource
from ...further.source import Content, Floats, LayerReading, LayerSource, Mesh, Pieces, usable
from ...language import tr
from ...limits import MAX_UNINDEXED_FEATURES
from ...progress import SILENT, Progress
from ...regions.metric import MetricFrame
from ..projection import metres_per_unit
from ..sources.cells import plain
from ..sources.snapshot import Snapshot, snapshot
from ..sources.table import counted_rows, request_for, with_legend
from .placing import Placement

# A layer with an index is read where it is needed if it has more features or bytes than this.
WHOLE_FEATURES, _WHOLE_BYTES = 100_000, 80 * 2**20
# A longer edge bends from one CRS to another by more than a metre.
_STRAIGHT = 5_000
_TYPES = QgsWkbTypes.Type
_FLAT = {_TYPES.Point, _TYPES.LineString, _TYPES.Polygon, _TYPES.GeometryCollection}
_FLAT |= {_TYPES.MultiPoint, _TYPES.MultiLineString, _TYPES.MultiPolygon}
# How the WKB of flat points and lines begins, and their dimension. These need no repair.
_READY = {bytes([1, kind, 0, 0, 0]): (kind - 1) % 3 for kind in (1, 2, 4, 5)}
_CATEGORY = LayerReading.CATEGORY
_ONLY_CELLS = QgsFeatureRequest.Flag.NoGeometry | QgsFeatureRequest.Flag.SubsetOfAttributes
_KINDS = QgsWkbTypes.GeometryType
_DIMENSIONS = {_KINDS.PointGeometry: 0, _KINDS.LineGeometry: 1, _KINDS.PolygonGeometry: 2}

# A large layer's fields are checked in so many rows: fewer if it must be done for each search.
_SCANNED, _SCANNED_OFTEN = MAX_UNINDEXED_FEATURES, 20_000

# Each feature's WKB, and then its cells.
Rows = list[tuple[Any, ...]]


@dataclass(frozen=True, eq=False)
class VectorSnapshot:
    """A layer for a worker. It has an `extent` only if it can be read by rectangles quickly."""

    features: Snapshot
    dimension: int | None
    extent: QgsRectangle | None

    @classmethod
    def of(
        cls, layer: QgsVectorLayer, context: QgsCoordinateTransformContext, as_stored: bool = False
    ) -> VectorSnapshot:
        """Call this on the main thread."""
        features = snapshot(layer, context, as_stored=as_stored)
        dimension = _DIMENSIONS.get(layer.geometryType())
        if not features.spatial:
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
    features, names = layer.features, [field] * bool(field)
    reader = FeatureReader(layer, dict.fromkeys(names, reading), frame)
    field, stamp = "".join(reader.readings), features.stamp_of(names)
    column = FieldValues(field, reading, layer.name, features.as_stored)
    meaning = field, reading, features.legend_stamp(names), reader.placement.key, layer.name
    key = meaning, features.identity, stamp
    found = shared_cache.find(key, vector_source) if stamp else None
    if found is None:
        remarks: list[str] = []
        noting = replace(progress, warn=remarks.append, info=remarks.append)
        rows = reader.all_rows(noting, _suits_parts(layer, column))
        found = _scanned(reader, column, noting, remarks) if rows is None else None
        if found is None:
            rows = rows or reader.all_rows(noting) or []
            # Nothing announces a change to a scratch layer or a database, so reading must tell.
            digest = hashlib.sha256(b"".join(row[0] + repr(row[1:]).encode() for row in rows))
            same = meaning, features.as_stored, features.filtered_by, digest.digest()
            read = partial(_whole, reader, column, rows, noting, remarks)
            found = shared_cache.get(same, read, vector_source)
        found = shared_cache.add(key, found, vector_source) if stamp else found
    for remark in found.remarks:
        progress.warn(remark)
    return IndexedSource(reader, found) if isinstance(found, _Index) else found.source


@dataclass(frozen=True)
class _Whole:
    source: ShapeSource
    remarks: Sequence[str]

    @property
    def nbytes(self) -> int:
        return self.source.outlines.xy.nbytes + 96 * len(self.source.outlines.owners)


@dataclass(frozen=True)
class _Index:
    """What lasts of a layer that is read in parts: its codes, and the `content` of its tiles."""

    column: FieldValues
    no_data: NoDataCodes
    # The columns whose marks of closure do not count, as in a layer of closed places alone.
    ignored: Collection[str]
    remarks: Sequence[str]
    content: Content
    lock: Any


class FeatureReader:
    """Reads a layer's features that count, in a frame, with the fields that have `readings`."""

    def __init__(
        self, layer: VectorSnapshot, readings: Mapping[str, LayerReading], frame: MetricFrame
    ) -> None:
        self.layer, features = layer, layer.features
        self.readings = {features.spelled(name): how for name, how in readings.items()}
        self.numbers = [name for name, how in self.readings.items() if how is not _CATEGORY]
        self.labels = [name for name in self.readings if name not in self.numbers]
        # Lines do not close, and the pieces of one street share its id.
        rules = features.rule_fields(features.count) if layer.dimension != 1 else []
        self.names = list(dict.fromkeys([*self.readings, *rules]))
        self.placement = Placement(layer.name, features.crs, features.context, frame)

    def fetch(self, rectangle: QgsRectangle | None = None) -> Iterable[QgsFeature]:
        request = request_for(self.layer.features, self.names)
        return self.layer.features.features(request.setFilterRect(rectangle or QgsRectangle()))

    def rows(self, features: Iterable[QgsFeature]) -> Rows:
        indices = list(map(self.layer.features.index, self.names))
        return [
            (bytes(each.geometry().asWkb()), *[plain(each[index]) for index in indices])
            for each in features
        ]

    def all_rows(
        self, progress: Progress, in_parts: bool = False, limit: int = MAX_UNINDEXED_FEATURES
    ) -> Rows | None:
        """None for a layer that is large, if it may be read `in_parts`."""
        features = self.layer.features
        rows: Rows = []
        stream, size = iter(self.fetch()), 0
        while True:
            count = max(features.count, len(rows))
            if in_parts and (count > WHOLE_FEATURES or size > _WHOLE_BYTES):
                return None
            if count > limit:
                raise LimitError(
                    tr(
                        "“{}” has more than {:,} features, and would have to be read whole. "
                        "Save it as a GeoPackage, with numbers in numeric fields and one level "
                        "of zones, or filter it to the area of your points."
                    ).format(features.name, limit)
                )
            progress.step(0.5 * len(rows) / max(count, 1))
            more = self.rows(islice(stream, 1000))
            if not more:
                return rows
            rows += more
            size += sum(len(row[0]) for row in more)

    def whole(self, rows: Rows, progress: Progress) -> tuple[Outlines, dict[str, list[Any]]]:
        """The outlines of all `rows` that count, and each field's cells. Warns of the others."""
        features, name = self.layer.features, self.layer.name
        outlines, repaired = self.outlines(rows, progress)
        placed = outlines.sizes(len(rows)) > 0
        if not placed.any():
            raise InputError(
                tr(
                    "The layer “{}” has no features that its CRS can place. Check its CRS and "
                    "its filter."
                ).format(name)
            )
        counts = {
            tr("Invalid polygons repaired"): repaired,
            tr("Features skipped for having no geometry, or one of a rarer kind"): int(
                (~placed).sum()
            ),
        }
        for reason, count in features.hidden_rows().items():
            counts[tr("Rows skipped with {}").format(reason)] = count
        for what, count in counts.items():
            if count:
                progress.warn(f"“{name}”: {what}: {count:,}.")
        reached = self.placement.reaches(outlines, len(rows))
        return self.counted(outlines.only(reached), rows, progress)

    def outlines(self, rows: Rows, progress: Progress = SILENT) -> tuple[Outlines, int]:
        """The rows' outlines, and the number of rows that had to be repaired."""
        flat, kinds, repairs = [], Counter[int](), 0
        for number, row in enumerate(rows):
            if not number % 1000:
                progress.step(0.5 + 0.4 * number / len(rows))
            data, dimension = row[0], _READY.get(row[0][:5])
            if dimension is None:
                geometry, repaired = _flat(data)
                data, repairs = bytes(geometry.asWkb()), repairs + repaired
                dimension = -1 if geometry.isEmpty() else geometry.constGet().dimension()
            flat.append(data)
            kinds[dimension] += dimension >= 0
        # The commonest kind counts. For a mixed file, QGIS declares that of its first feature.
        dimension = max((0, 1, 2), key=kinds.__getitem__)
        if self.layer.extent and self.layer.dimension is not None:
            dimension = self.layer.dimension
        step = _STRAIGHT / metres_per_unit(self.placement.crs)
        return self.placement.outlines(Outlines.read(flat, dimension).densified(step)), repairs

    def counted(
        self,
        outlines: Outlines,
        rows: Rows,
        progress: Progress = SILENT,
        ignored: Collection[str] | None = None,
    ) -> tuple[Outlines, dict[str, list[Any]]]:
        """Without closed places, repeats and totals. A part of a layer needs `_Index.ignored`."""
        layer, count, whole = self.layer.features, len(rows), ignored is None
        columns = {name: [row[at] for row in rows] for at, name in enumerate(self.names, 1)}
        corners = np.full((count, 2), np.nan)
        if id_fields(self.names, layer.name) and len(outlines.xy):
            corners = outlines.bounds(count)[:, :2]
            placed = np.isfinite(corners[:, 0])
            corners[placed] = self.placement.frame.unproject(corners[placed])
        labels, near = [*self.labels, *(ignored or ())], 0 if outlines.dimension else SAME_PLACE
        found = counted_rows(layer, columns, corners, self.numbers, labels, whole, near)
        found.tell(layer.name, progress)
        outlines = outlines.only(found.stands_for == np.arange(count))
        cells = {}
        for name, reading in self.readings.items():
            if reading is LayerReading.AMOUNT and found.differing(name):
                raise _several_amounts(layer.name, name)
            cells[name] = with_legend(layer, name, found.cells_in_place(name, progress))
        if whole and list(self.readings.values()) == [LayerReading.AMOUNT]:
            outlines = _parts_joined(outlines, found, cells[self.numbers[0]], layer.name, progress)
        return outlines, cells


def _several_amounts(layer: str, field: str) -> InputError:
    return InputError(
        tr(
            "“{}” has several rows for one id, with different amounts in “{}”. They may be "
            "years, of which one should count, or groups that add up. Filter the layer to one "
            "row for each id. {}"
        ).format(layer, field, how_to_overrule())
    )


def _parts_joined(
    outlines: Outlines, rows: CountedRows, cells: list[Any], name: str, progress: Progress
) -> Outlines:
    """A zone that is split into its islands has its whole amount in each row. They share it."""
    if rows.ids is None or outlines.dimension < 2:
        return outlines
    known = rows.kept[rows.ids[rows.kept] != 0]
    _, firsts, which = np.unique(rows.ids[known], return_index=True, return_inverse=True)
    owners = np.arange(len(cells), dtype=np.int64)
    owners[known] = known[firsts][which]
    parts = np.flatnonzero(owners != np.arange(len(cells))).tolist()
    # Where most ids repeat or their amounts differ, the id is the code of something larger.
    if not 0 < len(parts) <= len(firsts) or any(cells[at] != cells[owners[at]] for at in parts):
        return outlines
    progress.warn(
        tr(
            "“{}”: {:,} polygons repeat the id and the amount of another, so they share that "
            "amount. {}"
        ).format(name, len(parts), how_to_overrule())
    )
    return outlines.joined(owners)


def _suits_parts(layer: VectorSnapshot, column: FieldValues) -> bool:
    """Numbers in text do not, since the whole column decides what their marks mean."""
    numeric = column.reading is _CATEGORY or layer.features.fields.field(column.field).isNumeric()
    return bool(layer.extent and numeric)


def _whole(
    reader: FeatureReader, column: FieldValues, rows: Rows, progress: Progress, remarks: list[str]
) -> _Whole:
    outlines, cells = reader.whole(rows, progress)
    found = column.on(outlines, cells.get(column.field, [None] * len(rows)), progress)
    return _Whole(RasterisedSource(column, *found), remarks)


def _scanned(
    reader: FeatureReader, column: FieldValues, progress: Progress, remarks: list[str]
) -> _Index | None:
    """A large layer's index, after a look at its fields. None if it has totals or nested zones."""
    layer, no_data = reader.layer.features, NoDataCodes()
    marks = closure_fields(layer.fields.names(), layer.name)
    names = [name for name in reader.names if name in marks or name in reader.numbers]
    if names and not layer.as_stored:
        features = layer.features(request_for(layer, names).setFlags(_ONLY_CELLS))
        indices, found = list(map(layer.index, names)), []
        for feature in islice(features, _SCANNED if layer.stamp else _SCANNED_OFTEN):
            progress.check()
            found.append((feature.id(), *[plain(feature[index]) for index in indices]))
        ids, *cells = zip(*found)
        columns, nowhere = dict(zip(names, cells)), np.full((len(ids), 2), np.nan)
        if reader.numbers:
            values = read_numbers(columns[column.field], column.field, as_stored=True)
            no_data = NoDataCodes.of(values, column.field)
            zones = column.reading is LayerReading.AMOUNT and reader.layer.dimension == 2
            greatest = ids[np.nan_to_num(no_data.cleared(values)).argmax()]
            totals = count_rows({"": columns[column.field]}, nowhere, [""]).skipped
            if totals or (zones and _holds_others(reader, greatest)):
                return None
        no_data.tell(column.field, progress)
        rows = counted_rows(layer, columns, nowhere, (), reader.labels)
        rows.tell(layer.name, progress)
        marks = [] if rows.skipped else marks
    return _Index(column, no_data, marks, remarks, Content(), threading.Lock())


def _holds_others(reader: FeatureReader, zone: int) -> bool:
    """Whether a polygon has several others in it. In nested zones, the greatest amount has."""
    (feature,) = reader.layer.features.features(QgsFeatureRequest(zone).setNoAttributes())
    shape = feature.geometry()
    others = islice(reader.fetch(shape.boundingBox()), 200)
    return sum(shape.contains(each.geometry().pointOnSurface()) for each in others) > 2


class IndexedSource(LayerSource):
    """Fetches the features of each mesh. Those of the rest of the layer are never read."""

    def __init__(self, reader: FeatureReader, index: _Index) -> None:
        self._reader, self._index, self.content = reader, index, index.content
        self.reading, self.labels = index.column.reading, (index.column.field,)
        self.dimension = reader.layer.dimension or 0
        self.surface = None if index.column.field and self.dimension == 2 else False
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
            source = self._part(found.values())
        return source.pieces(mesh, surface)

    def label(self, code: float) -> str:
        return self._index.column.classes[int(code)]

    def anchors(self) -> Floats:
        with self._index.lock:
            return self._part(islice(self._reader.fetch(), 1000)).anchors()

    def _part(self, features: Iterable[QgsFeature]) -> ShapeSource:
        reader, index, column = self._reader, self._index, self._index.column
        rows = reader.rows(features)
        outlines, columns = reader.counted(reader.outlines(rows)[0], rows, SILENT, index.ignored)
        cells = columns.get(column.field, [None] * len(rows))
        if reader.numbers:  # The codes for no data are those of the whole layer.
            values = usable(index.no_data.cleared(np.array(cells, np.float64)))
            return RasterisedSource(column, outlines, values)
        return RasterisedSource(column, outlines, column.values(cells))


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
