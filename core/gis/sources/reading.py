"""A layer as the engine's points, read once and shared by the dock and Processing.

A file whose dates have not changed is not read again. Nothing announces every change to a
scratch layer, a database, a join or a virtual field, so those are read again and known by digest.
Either way the same content gives the same `Points` object, and so the same cached tiles.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from ...arrays import NDArray
from ...attributes.columns import LabelColumn
from ...attributes.fields import AttributeFields, FieldEncoder, remark_on_places
from ...attributes.labels import UNLABELLED
from ...attributes.rows import skipped_text
from ...errors import InputError
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.located import LocatedPoints
from ...regions.metric import REACH
from ..projection import to_degrees
from .snapshot import Snapshot
from .table import PointTable, read_table

__all__ = ["AttributeFields", "Reading", "Report", "forget_layers", "read_layer"]

_MAX_READINGS = 8
_MAX_CACHED_POINTS = 5_000_000


@dataclass(frozen=True)
class Report:
    """What was read: points, categories, and the rows skipped for each reason.

    Nested category fields have the members `offered`, of which `members` gave the labels.
    """

    points: int
    categories: int
    skipped: dict[str, int]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    offered: tuple[str, ...] = ()
    members: tuple[str, ...] = ()

    def summary(self) -> str:
        text = tr("1 point") if self.points == 1 else tr("{:,} points").format(self.points)
        if self.categories:
            kinds = tr("{} in 1 category") if self.categories == 1 else tr("{} in {:,} categories")
            text = kinds.format(text, self.categories)
        return f"{text}. {skipped_text(self.skipped)}" if self.skipped else f"{text}."


@dataclass(frozen=True, eq=False)
class Reading(LocatedPoints):
    """The points of a layer. `labels` are its categories, commonest first."""

    report: Report
    labels: tuple[str, ...]
    digest: str
    # For each of `lonlat`.
    feature_ids: NDArray[np.int64]

    @property
    def ids(self) -> NDArray[np.int64]:
        """The feature id of each of `points`."""
        return (
            self.feature_ids
            if self.spread <= REACH
            else self.feature_ids[self.rows_reached(self.frame)]
        )


@dataclass(frozen=True)
class _Entry:
    # What besides the layer's content decides a reading: the encoder, and the names of codes.
    meaning: Hashable
    stamp: Hashable
    reading: Reading


_entries: OrderedDict[Hashable, _Entry] = OrderedDict()
_busy: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()
_lock = threading.Lock()


def read_layer(layer: Snapshot, fields: FieldEncoder, progress: Progress = SILENT) -> Reading:
    """A layer's reading, from the cache if the layer has not changed. Logs the report."""
    reading = _cached(layer, fields, progress)
    report = reading.report
    (progress.warn if report.skipped else progress.info)(f"“{layer.name}”: {report.summary()}")
    for note in report.notes:
        progress.info(note)
    for warning in report.warnings:
        progress.warn(warning)
    return reading


def forget_layers() -> None:
    """Empty the cache. Tiles go with the points that they were made from."""
    with _lock:
        _entries.clear()


def _cached(layer: Snapshot, encoder: FieldEncoder, progress: Progress) -> Reading:
    meaning = (encoder, layer.legend_stamp(encoder.names), layer.as_stored)
    key = (layer.identity, meaning, _placement(layer))
    stamp = layer.stamp_of(encoder.names)
    with _turn(key, progress):
        entry = _entries.get(key)
        if entry is None or stamp is None or stamp != entry.stamp:
            entry = _Entry(meaning, stamp, _read(layer, encoder, meaning, progress))
        with _lock:
            _entries[key] = entry
            _entries.move_to_end(key)
            # Two always stay: a searched layer and its reference.
            while len(_entries) > 2 and _too_full():
                _entries.popitem(last=False)
    return entry.reading


@contextmanager
def _turn(key: Hashable, progress: Progress) -> Iterator[None]:
    """A search that starts while its layer is being read waits for that reading."""
    with _lock:
        busy = _busy.setdefault(key, threading.Semaphore())
    while not busy.acquire(timeout=0.05):
        progress.check()
    try:
        yield
    finally:
        busy.release()


def _read(layer: Snapshot, encoder: FieldEncoder, meaning: Hashable, progress: Progress) -> Reading:
    table = read_table(layer, encoder.names, progress.part(0, 0.9), encoder.numbers)
    with _lock:
        known = [entry.reading for entry in _entries.values() if entry.meaning == meaning]
    twin = next((reading for reading in known if reading.digest == table.digest), None)
    return twin or _interpret(table, layer, encoder, progress.part(0.9, 1))


def _placement(layer: Snapshot) -> Hashable:
    """What decides where on the Earth a layer's coordinates are."""
    if not layer.crs.isValid():
        return None
    transform = to_degrees(layer.crs, layer.context, layer.name)
    return layer.crs.authid() or layer.crs.toWkt(), transform.coordinateOperation()


def _too_full() -> bool:
    readings = {entry.reading for entry in _entries.values()}
    size = sum(reading.report.points for reading in readings)
    return len(_entries) > _MAX_READINGS or size > _MAX_CACHED_POINTS


def _interpret(
    table: PointTable, layer: Snapshot, encoder: FieldEncoder, progress: Progress
) -> Reading:
    notes, warnings = list(table.notes), list(table.warnings)
    log = Progress(progress.report, notes.append, warnings.append, progress.cancelled)
    ids, lonlat = table.ids, table.lonlat
    read: dict[str, LabelColumn] = {}
    if isinstance(encoder, AttributeFields):
        attributes, weights, read = encoder.read(table.columns, len(ids), log)
        remark_on_places(read, lonlat, log)
    else:
        attributes, weights = encoder.vectors(table.columns, len(ids), log)

    finite = np.isfinite(weights)
    unusable = {
        tr("a missing or infinite weight"): ~finite,
        tr("a negative weight"): finite & (weights < 0),
        tr("a weight of 0"): weights == 0,
    }
    skipped = table.skipped | {why: int(rows.sum()) for why, rows in unusable.items() if rows.any()}
    kept = np.flatnonzero(finite & (weights > 0))
    if not len(kept):
        raise InputError(
            tr(
                "No point of the layer “{}” has a positive weight. Choose another weight "
                "field, or none."
            ).format(layer.name)
        )
    if len(kept) < len(ids):
        ids, lonlat, weights = ids[kept], lonlat[kept], weights[kept]
        attributes = attributes.take(kept)

    counts = np.bincount(attributes.categories, attributes.values, len(attributes.keys))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    labels = tuple(attributes.labels[at] for at in order if attributes.keys[at] != UNLABELLED)
    offered = tuple(dict.fromkeys(name for column in read.values() for name in column.offered))
    members = tuple(sorted({name for column in read.values() for name in column.members}))
    report = Report(len(ids), len(labels), skipped, (*notes,), (*warnings,), offered, members)
    return Reading(lonlat, attributes, weights, report, labels, table.digest, ids)
