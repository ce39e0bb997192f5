"""A layer's positions and raw columns, read in one pass."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice
from typing import Any

import numpy as np
from osgeo import gdal
from qgis.core import QgsFeature, QgsFeatureRequest, QgsGeometry, QgsWkbTypes

from ...arrays import NDArray
from ...attributes.columns import FieldCells
from ...attributes.nodata import how_to_overrule
from ...attributes.rows import (
    SAME_PLACE,
    CountedRows,
    count_rows,
    id_fields,
    id_numbers,
    skipped_text,
)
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
_POINTS = QgsWkbTypes.GeometryType.PointGeometry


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


def read_table(
    layer: Snapshot, names: Sequence[str], progress: Progress = SILENT, numbers: Sequence[str] = ()
) -> PointTable:
    """The points of a layer that count, with the named fields. `numbers` are among those."""
    names = list(dict.fromkeys(names))
    _check_size(layer, layer.count)
    spelled = list(map(layer.spelled, names))
    others = [name for name in layer.rule_fields(layer.count) if name not in spelled]
    table = partial(_table, layer, dict(zip(names, spelled)), others, numbers, progress)
    if layer.file and layer.stored(names + others):
        with suppress(NotPlainError):
            return table(layer.file.blocks(spelled + others, _CHUNK, layer.count), Counter())
    kinds: Counter[str] = Counter()
    return table(_feature_blocks(layer, names + others, kinds), kinds)


def with_legend(layer: Snapshot, name: str, cells: list[Any]) -> list[Any]:
    """A field's cells, such that labels read as QGIS shows them, and numbers as the user asks."""
    legend, read = layer.legend(name), isinstance(cells, FieldCells) and cells.as_stored
    as_stored = layer.as_stored or read
    return FieldCells(cells, legend, as_stored) if legend or as_stored else cells


def counted_rows(
    layer: Snapshot,
    columns: Mapping[str, Sequence[Any]],
    lonlat: Coordinates,
    numbers: Collection[str] = (),
    labels: Collection[str] = (),
    whole: bool = True,
    near: float = SAME_PLACE,
) -> CountedRows:
    """`count_rows` for some columns of a layer, among them its `rule_fields`."""
    if layer.as_stored:
        return CountedRows.all_of(len(lonlat), columns)
    chosen, names = {*labels, *layer.filtered_by}, layer.fields.names()
    return count_rows(columns, lonlat, numbers, chosen, names, layer.name, whole, near)


def count_features(
    layer: Snapshot,
    features: Sequence[QgsFeature],
    lonlat: Coordinates,
    progress: Progress,
    numbers: Sequence[str] = (),
) -> CountedRows:
    """Which of some features count, with a warning of the others. They need all their fields.

    `lonlat` has a position for each, or NaN. The answer has `cells` for each of `numbers`.
    """
    names = dict.fromkeys([*numbers, *layer.rule_fields(len(features))])
    indices = {name: layer.index(name) for name in names}
    columns = {
        name: with_legend(layer, name, [plain(feature[index]) for feature in features])
        for name, index in indices.items()
    }
    # Parts of one line or area may share its id and lie side by side.
    points = all(each.geometry().type() == _POINTS for each in features if each.hasGeometry())
    rows = counted_rows(layer, columns, lonlat, numbers, near=SAME_PLACE * points)
    rows.tell(layer.name, progress)
    return rows


def _table(
    layer: Snapshot,
    spelled: Mapping[str, str],
    others: list[str],
    numbers: Sequence[str],
    progress: Progress,
    stream: Iterator[Block],
    kinds: Counter[str],
) -> PointTable:
    """The stream has the `spelled` fields, and then `others` that only decide which rows count."""
    blocks: list[tuple[NDArray[np.int64], Coordinates]] = []
    names = [*spelled.values(), *others]
    columns: list[list[Any]] = [[] for _ in names]
    keyed = id_fields(layer.fields.names(), layer.name).keys() - spelled.values()
    keyed = keyed if not 0 <= layer.count <= _CHUNK else set()
    texts: dict[str | None, str | None] = {}
    digest = hashlib.sha256()
    size = 0
    with _gdal_failures() as failures:
        for ids, xy, raw in stream:
            blocks.append((ids, xy))
            for at, (name, cells) in enumerate(zip(names, raw)):
                if name in keyed:
                    columns[at].append(id_numbers(_plain_cells(cells, {})))
                    continue
                cells = _plain_cells(cells, texts)
                if at < len(spelled):
                    digest.update(json.dumps(cells).encode())
                columns[at] += cells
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
    lonlat, skipped, doubts = locate(xy, layer)
    starts = np.append(True, np.diff(ids) != 0)
    unread = layer.count - int(starts.sum())
    # A count may be an estimate, or include deleted rows, so alone it does not prove damage.
    if failures and unread > 0:
        skipped[tr("no readable record, as in a damaged file")] = unread
    # The rules are for features, and a MultiPoint has a row for each of its parts.
    read: dict[str, Any] = {
        name: np.concatenate(cells)[starts] if name in keyed else _at(cells, starts)
        for name, cells in zip(names, columns)
    }
    figures = {spelled[name] for name in numbers}
    rows = counted_rows(layer, read, lonlat[starts], figures, {*spelled.values()} - figures)
    skipped |= layer.hidden_rows() | rows.skipped
    features = np.cumsum(starts) - 1
    kept = (rows.stands_for[features] == features) & ~np.isnan(lonlat[:, 0])
    if not kept.any():
        raise InputError(f"“{layer.name}”: {skipped_text(skipped)} {how_to_overrule()}")
    warnings, named = list(doubts), {}
    if rows.skipped:
        warnings.append(
            tr(
                "To count closed places, repeats and totals too, turn on “Count all rows and "
                "numbers as they are stored”."
            )
        )
    for name, own in spelled.items():
        cells = rows.cells(own, Progress(warn=warnings.append))
        if not (kept.all() and starts.all()):
            taken = rows.kept.searchsorted(features[kept]).tolist()
            done = isinstance(cells, FieldCells)
            cells = FieldCells([cells[row] for row in taken], as_stored=done)
        named[name] = with_legend(layer, name, cells)
    ids, lonlat = ids[kept], lonlat[kept]
    digest.update(np.ascontiguousarray(lonlat).data)
    digest.update(ids.data)
    notes = tuple(note.format(count) for note, count in kinds.items())
    digest.update(json.dumps([skipped, notes]).encode())
    if rows.skipped:
        digest.update(rows.stands_for.data)
    return PointTable(ids, lonlat, named, skipped, notes, (*warnings,), digest.hexdigest())


def _at(cells: list[Any], rows: NDArray[np.bool_]) -> list[Any]:
    return cells if rows.all() else list(compress(cells, rows.tolist()))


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
