"""A layer's positions and raw columns, read in one pass, without the rows that do not count."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, compress, islice
from typing import Any, NamedTuple

import numpy as np
from osgeo import gdal
from qgis.core import QgsFeature, QgsFeatureRequest, QgsGeometry, QgsWkbTypes

from ...arrays import NDArray
from ...attributes.columns import FieldCells, is_as_stored
from ...attributes.crosswalk import crosswalk_of
from ...attributes.labels import label_key
from ...attributes.nodata import how_to_overrule
from ...attributes.rows import (
    SAME_PLACE,
    CountedRows,
    count_rows,
    failed_geocodes,
    id_fields,
    id_numbers,
    skipped_text,
)
from ...errors import InputError, LimitError
from ...language import tr
from ...limits import MAX_POINTS
from ...progress import SILENT, Progress
from ...regions.metric import Coordinates
from ..projection import metres_per_unit, to_degrees, transformed
from .arrow import Block, NotPlainError
from .cells import PLAIN_TYPES, plain
from .snapshot import Snapshot

# Atlases keep digests, which depend on this number.
_CHUNK = 10_000
_POINTS = QgsWkbTypes.GeometryType.PointGeometry

# A zero is a failed geocode when no other point lies within this many metres of it.
_LONELY = 25_000
_CITY_IN_DEGREES = 2

_ROWS_TO_HEADINGS = 10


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
    if layer.file and layer.stored(names + others):
        blocks = layer.file.blocks(spelled + others, _CHUNK, layer.count)
        with suppress(NotPlainError):
            stored = _stored(layer, spelled, others, blocks, progress)
            return _counted(layer, stored, names, numbers, ())
    kinds: Counter[str] = Counter()
    stored = _stored(
        layer, spelled, others, _feature_blocks(layer, names + others, kinds), progress
    )
    notes = tuple(note.format(count) for note, count in kinds.items())
    return _counted(layer, stored, names, numbers, notes)


def with_legend(layer: Snapshot, name: str, cells: list[Any]) -> list[Any]:
    """A field's cells, such that labels read as QGIS shows them, and numbers as the user asks."""
    legend, as_stored = layer.legend(name), layer.as_stored or is_as_stored(cells)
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


class _Stored(NamedTuple):
    """A row for each point as it is stored. The `digest` covers the columns that were asked for."""

    ids: NDArray[np.int64]
    xy: Coordinates
    columns: dict[str, Any]
    digest: Any
    damaged: bool


def _stored(
    layer: Snapshot,
    asked: list[str],
    others: list[str],
    stream: Iterator[Block],
    progress: Progress,
) -> _Stored:
    """The stream has the `asked` fields, and then `others` that only decide which rows count."""
    blocks: list[tuple[NDArray[np.int64], Coordinates]] = []
    columns: list[list[Any]] = [[] for _ in asked + others]
    # Millions of ids would take more room as text than all the rest.
    hashed = id_fields(layer.fields.names(), layer.name).keys() - {*asked}
    hashed = set() if 0 <= layer.count <= _CHUNK else hashed
    texts: dict[str | None, str | None] = {}
    digest, size = hashlib.sha256(), 0
    with _gdal_failures() as failures:
        for ids, xy, raw in stream:
            blocks.append((ids, xy))
            for name, column, cells in zip(asked + others, columns, raw):
                cells = _plain_cells(cells, {} if name in hashed else texts)
                if name in asked:
                    digest.update(json.dumps(cells).encode())
                column += [id_numbers(cells)] if name in hashed else cells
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
    named = {
        name: np.concatenate(cells) if name in hashed else cells
        for name, cells in zip(asked + others, columns)
    }
    ids, xy = map(np.concatenate, zip(*blocks))
    return _Stored(ids, xy, named, digest, bool(failures))


def _counted(
    layer: Snapshot,
    stored: _Stored,
    names: Sequence[str],
    numbers: Sequence[str],
    notes: tuple[str, ...],
) -> PointTable:
    lonlat, skipped, doubts = _locate(stored.xy, layer)
    # The rules are for features, and a MultiPoint has a row for each of its parts.
    firsts = np.append(True, np.diff(stored.ids) != 0)
    features, unread = np.cumsum(firsts) - 1, layer.count - int(firsts.sum())
    # A count may be an estimate, or include deleted rows, so alone it does not prove damage.
    if stored.damaged and unread > 0:
        skipped[tr("no readable record, as in a damaged file")] = unread
    columns = {name: _at(cells, firsts) for name, cells in stored.columns.items()}
    figures = set(map(layer.spelled, numbers))
    labels = set(map(layer.spelled, names)) - figures
    rows = counted_rows(layer, columns, lonlat[firsts], figures, labels)
    skipped |= layer.hidden_rows() | rows.skipped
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
    for name in names:
        cells = rows.cells(layer.spelled(name), Progress(warn=warnings.append))
        if not (kept.all() and firsts.all()):
            taken = rows.kept.searchsorted(features[kept]).tolist()
            cells = FieldCells([cells[row] for row in taken], as_stored=is_as_stored(cells))
        named[name] = with_legend(layer, name, cells)
    ids, lonlat, digest = stored.ids[kept], lonlat[kept], stored.digest
    digest.update(np.ascontiguousarray(lonlat).data)
    digest.update(ids.data)
    digest.update(json.dumps([skipped, notes]).encode())
    if rows.skipped:
        digest.update(rows.stands_for.data)
    return PointTable(ids, lonlat, named, skipped, notes, (*warnings,), digest.hexdigest())


def _at(cells: Any, rows: NDArray[np.bool_]) -> Any:
    if rows.all():
        return cells
    return cells[rows] if isinstance(cells, np.ndarray) else list(compress(cells, rows.tolist()))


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


def _locate(
    xy: Coordinates, layer: Snapshot
) -> tuple[Coordinates, dict[str, int], tuple[str, ...]]:
    """Longitudes and latitudes, NaN in skipped rows; the count of those by reason; warnings."""
    missing = ~(np.isfinite(xy[:, 0]) & np.isfinite(xy[:, 1]))
    if missing.all():
        raise InputError(
            tr(
                "No row of the layer “{}” has a geometry. For a table, check its X and Y "
                "fields and their decimal separator, or run Create Points Layer from Table."
            ).format(layer.name)
        )
    transform = to_degrees(layer.crs, layer.context, layer.name)
    zero = failed_geocodes(xy, _LONELY / metres_per_unit(layer.crs))
    given = ~(missing | zero)
    if layer.crs.isGeographic():
        given &= (np.abs(xy[:, 0]) <= 360) & (np.abs(xy[:, 1]) <= 90)
    lonlat = np.full_like(xy, np.nan)
    lonlat[given] = transformed(xy[given], transform)
    lost = np.isnan(lonlat[:, 0]) | np.isnan(lonlat[:, 1])
    lonlat[lost] = np.nan
    outside = lost & ~missing & ~zero
    if outside.sum() >= (~lost).sum():
        raise _wrong_crs(xy[outside | zero], layer)

    reasons = {
        tr("no geometry"): missing,
        tr("a zero coordinate, as from a failed geocode"): zero,
        tr("coordinates outside the CRS"): outside,
    }
    skipped = {reason: int(rows.sum()) for reason, rows in reasons.items() if rows.any()}
    return lonlat, skipped, _doubts(xy[~lost], layer)


def _wrong_crs(xy: Coordinates, layer: Snapshot) -> InputError:
    x, y = xy[0]
    if not xy.any():
        cause = tr("Its geocoding seems to have failed: give the points their coordinates.")
    elif not layer.crs.isGeographic():
        cause = tr("Assign the CRS that the coordinates were measured in.")
    elif abs(x) <= 90 and abs(y) <= 180:
        cause = tr("Longitude and latitude seem to be swapped: run Swap X and Y Coordinates.")
    else:
        cause = tr(
            "They look like metres or feet, not degrees: assign the layer its projected CRS."
        )
    return InputError(
        tr(
            "The layer “{}” has coordinates such as ({:.10g}, {:.10g}) that do not fit its "
            "CRS, {}. {}"
        ).format(layer.name, x, y, layer.crs.userFriendlyIdentifier(), cause)
    )


def _doubts(xy: Coordinates, layer: Snapshot) -> tuple[str, ...]:
    if layer.crs.isGeographic() or np.abs(xy[:, 0]).max() > 180 or np.abs(xy[:, 1]).max() > 90:
        return ()
    text = tr(
        "The coordinates of the layer “{}” look like degrees, but its CRS is {}. If they are "
        "degrees, assign it EPSG:4326."
    ).format(layer.name, layer.crs.userFriendlyIdentifier())
    # A dig or a shop floor may lie at the origin of its grid, but is wider than a city in degrees.
    if 0 < np.ptp(xy, axis=0).max() < _CITY_IN_DEGREES:
        raise InputError(text)
    return (text,)


def read_crosswalk(table: Snapshot) -> dict[str, str]:
    """Each label's group, from the fields `label` and `group`. A row with a blank is left out."""
    table.hidden_rows()
    rows = ([plain(cell) for cell in feature.attributes()] for feature in table.features())
    # GDAL finds no headings in a sheet of texts alone, or below a title. They are then a row.
    for headings in chain([table.fields.names()], islice(rows, _ROWS_TO_HEADINGS)):
        # A spreadsheet's headings often have stray spaces.
        names = [label_key(str(name)) for name in headings]
        if "label" in names and "group" in names:
            label, group = names.index("label"), names.index("group")
            return crosswalk_of(table.name, ((row[label], row[group]) for row in rows))
    raise InputError(
        tr(
            "The crosswalk “{}” needs the fields “label” and “group”. Its fields are: {}. "
            "Rename two of them, or start from the table that “Match categories” makes."
        ).format(table.name, ", ".join(table.fields.names()) or "none")
    )
