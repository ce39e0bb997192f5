"""A layer's positions and raw columns, read in one pass."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from osgeo import gdal
from qgis.core import QgsFeature, QgsFeatureRequest, QgsGeometry, QgsWkbTypes

from ...arrays import NDArray
from ...attributes.columns import CodedCells
from ...errors import InputError, LimitError
from ...language import tr
from ...limits import MAX_POINTS
from ...progress import SILENT, Progress
from ...regions.metric import Coordinates
from .arrow import Block, NotPlainError
from .cells import PLAIN_TYPES, plain
from .positions import locate
from .snapshot import Snapshot

__all__ = ["PointTable", "plain", "read_table", "request_for", "with_legend"]

# Atlases keep digests, which depend on this number.
_CHUNK = 10_000


@dataclass(frozen=True, eq=False)
class PointTable:
    """A row for each point with a usable position. A MultiPoint has a row for each of its parts.

    Cells are None for NULL, numbers, text, or tuples of those. `skipped` counts the other rows by
    reason, and `digest` is a fingerprint of everything that was read.
    """

    ids: NDArray[np.int64]
    lonlat: Coordinates
    columns: dict[str, list[Any]]
    skipped: dict[str, int]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    digest: str


def request_for(layer: Snapshot, names: Sequence[str]) -> QgsFeatureRequest:
    """A request for the geometries and only these fields."""
    return QgsFeatureRequest().setSubsetOfAttributes([layer.index(name) for name in names])


def read_table(layer: Snapshot, names: Sequence[str], progress: Progress = SILENT) -> PointTable:
    """The points of a layer and the named fields."""
    names = list(dict.fromkeys(names))
    _check_size(layer, layer.count)
    if layer.file and layer.stored(names):
        spelled = [layer.fields.at(layer.index(name)).name() for name in names]
        blocks = layer.file.blocks(spelled, _CHUNK, layer.count)
        with suppress(NotPlainError):
            return _table(layer, names, blocks, Counter(), progress)
    kinds: Counter[str] = Counter()
    return _table(layer, names, _feature_blocks(layer, names, kinds), kinds, progress)


def with_legend(layer: Snapshot, name: str, cells: list[Any]) -> list[Any]:
    """A field's cells, such that as labels they read as QGIS shows them."""
    legend = layer.legend(name)
    return CodedCells(cells, legend) if legend else cells


def _table(
    layer: Snapshot,
    names: list[str],
    stream: Iterator[Block],
    kinds: Counter[str],
    progress: Progress,
) -> PointTable:
    blocks: list[tuple[NDArray[np.int64], Coordinates]] = []
    columns: list[list[Any]] = [[] for _ in names]
    texts: dict[str | None, str | None] = {}
    digest = hashlib.sha256()
    size = 0
    with _gdal_failures() as failures:
        for ids, xy, raw in stream:
            blocks.append((ids, xy))
            for column, cells in zip(columns, raw):
                cells = _plain_cells(cells, texts)
                digest.update(json.dumps(cells).encode())
                column += cells
            size += len(xy)
            _check_size(layer, size)
            progress.step(min(size / layer.count, 1) if layer.count > 0 else 0)
    if not size:
        raise InputError(
            tr(
                "The layer “{}” has no points. Choose another layer, or remove its filter or "
                "the map's time range."
            ).format(layer.name)
        )

    ids, xy = map(np.concatenate, zip(*blocks))
    lonlat, skipped, warnings = locate(xy, layer)
    unread = layer.count - 1 - int(np.count_nonzero(np.diff(ids)))
    # A count may be an estimate, or include deleted rows, so alone it does not prove damage.
    if failures and unread > 0:
        skipped[tr("no readable record, as in a damaged file")] = unread
    skipped |= layer.hidden_rows()
    kept = np.flatnonzero(~np.isnan(lonlat[:, 0]))
    if len(kept) < size:
        rows = kept.tolist()
        ids, lonlat = ids[kept], lonlat[kept]
        columns = [[column[row] for row in rows] for column in columns]
    digest.update(np.ascontiguousarray(lonlat).data)
    digest.update(ids.data)
    notes = tuple(note.format(count) for note, count in kinds.items())
    digest.update(json.dumps([skipped, notes]).encode())
    named = {name: with_legend(layer, name, cells) for name, cells in zip(names, columns)}
    return PointTable(ids, lonlat, named, skipped, notes, warnings, digest.hexdigest())


@contextmanager
def _gdal_failures() -> Iterator[set[str]]:
    """What GDAL fails at on this thread. QGIS takes a failed read for the end of the layer."""
    failures: set[str] = set()

    def note(level: int, _number: int, text: str) -> None:
        if level >= gdal.CE_Failure and not failures:
            failures.add(text)

    gdal.PushErrorHandler(note)
    try:
        yield failures
    finally:
        gdal.PopErrorHandler()


def _feature_blocks(layer: Snapshot, names: list[str], kinds: Counter[str]) -> Iterator[Block]:
    indices = [layer.index(name) for name in names]
    features = layer.features(request_for(layer, names))
    while True:
        ids, xy, flat = _rows(islice(features, _CHUNK), indices, kinds)
        if not len(ids):
            return
        yield ids, xy, [flat[number :: len(names)] for number in range(len(names))]


def _check_size(layer: Snapshot, size: int) -> None:
    if size > MAX_POINTS:
        raise LimitError(
            tr(
                "The layer “{}” has more than {:,} points, the most that can be searched. "
                "Filter it to a part of its area or to the categories that matter."
            ).format(layer.name, MAX_POINTS)
        )


def _plain_cells(cells: list[Any], texts: dict[str | None, str | None]) -> list[Any]:
    kinds = set(map(type, cells))
    if not kinds <= PLAIN_TYPES:
        cells = list(map(plain, cells))
        kinds = set(map(type, cells))
    if kinds <= {str, type(None)}:
        # One string for each label, where QGIS makes one for each row.
        return list(map(texts.setdefault, cells, cells))
    return cells


def _rows(
    features: Iterable[QgsFeature], indices: list[int], kinds: Counter[str]
) -> tuple[NDArray[np.int64], Coordinates, list[Any]]:
    """Each point's feature id, coordinates (NaN without a geometry) and, flat, its cells.

    This loop is most of a cold search. Keeping the features for a second pass doubles its time.
    """
    ids: list[int] = []
    coordinates: list[float] = []
    cells: list[Any] = []
    for feature in features:
        try:
            point = feature.geometry().asPoint()
        except (TypeError, ValueError):
            for xy in list(_other_points(feature.geometry(), kinds)) or [(np.nan, np.nan)]:
                ids.append(feature.id())
                coordinates += xy
                cells += [feature[index] for index in indices]
        else:
            ids.append(feature.id())
            coordinates += point.x(), point.y()
            for index in indices:
                cells.append(feature[index])
    return np.array(ids, np.int64), np.array(coordinates, np.float64).reshape(-1, 2), cells


def _other_points(geometry: QgsGeometry, kinds: Counter[str]) -> Iterator[tuple[float, float]]:
    if geometry.isEmpty():
        return
    kind = QgsWkbTypes.GeometryType
    if geometry.constGet().dimension() == 0:
        found = list(geometry.vertices())
        if len(found) > 1:
            kinds[tr("{:,} features have several points, and each point counts.")] += 1
    else:
        kinds[tr("{:,} lines or polygons each count as one point on them.")] += 1
        line = geometry.type() == kind.LineGeometry
        inside = geometry.interpolate(geometry.length() / 2) if line else geometry.pointOnSurface()
        found = [(geometry if inside.isEmpty() else inside).vertexAt(0)]
    yield from ((point.x(), point.y()) for point in found)
