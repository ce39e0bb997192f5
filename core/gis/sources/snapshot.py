"""Layers as a worker thread may use them: taken on the main thread, and independent afterwards."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import QThread

from ...errors import InputError
from ..projection.frame import keep_reference_systems
from .textfiles import hidden_rows

_FILE_PROVIDERS = ("ogr", "delimitedtext", "spatialite", "gpx")
# These files only point at their data, so their own dates say nothing about it.
_POINTERS = (".vrt", ".ovf")
_SIDE_FILES = (".dbf", ".shx", ".cpg", ".csvt", ".dat", ".map", ".mid", ".gfs")

_LOADED_NS = time.time_ns()
_FileState = tuple[tuple[int, int, int], ...]
_last_state: dict[str, _FileState] = {}


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A layer's features at one moment, with its filter, joins and unsaved edits.

    `identity` names the layer from one snapshot to the next. Two snapshots of one identity with
    the same `stamp` hold the same stored data; a stamp of None means that only reading can tell.
    """

    name: str
    crs: QgsCoordinateReferenceSystem
    fields: QgsFields
    context: QgsCoordinateTransformContext
    _fetch: Callable[[QgsFeatureRequest], Iterable[QgsFeature]] = field(repr=False)
    count: int = -1
    identity: Hashable = None
    stamp: Hashable = None
    # Counts, by reason, the rows of a text file that QGIS leaves out without a word.
    hidden_rows: Callable[[], dict[str, int]] = dict

    def __post_init__(self) -> None:
        keep_reference_systems()

    def features(self, request: QgsFeatureRequest | None = None) -> Iterator[QgsFeature]:
        """The features, in the layer's order. A request may choose attributes, but not filter."""
        return iter(self._fetch(QgsFeatureRequest() if request is None else request))

    def index(self, name: str) -> int:
        """The position of a field, whatever its letter case."""
        index = self.fields.lookupField(name)
        if index < 0:
            raise InputError(
                f"The layer “{self.name}” has no field “{name}”. Choose from its fields: "
                f"{', '.join(self.fields.names()) or 'it has none'}."
            )
        return index

    def stored(self, names: Iterable[str]) -> bool:
        """Whether these fields come from the layer's own data: not joined, and not virtual."""
        origins = (self.fields.fieldOrigin(self.index(name)) for name in names)
        return all(origin == QgsFields.FieldOrigin.OriginProvider for origin in origins)


def snapshot(
    layer: QgsVectorLayer,
    context: QgsCoordinateTransformContext | None = None,
    selected: bool = False,
    expression: str = "",
    limit: int = -1,
) -> Snapshot:
    """A layer, or those of its features that are selected, match an expression, or come first."""
    if not layer.isValid():
        raise InputError(f"The layer “{layer.name()}” cannot be read. Repair its data source.")
    state = _file_state(layer)
    # A transaction group's edits go past the edit buffer, so any editing voids the stamp.
    settled = bool(state) and not layer.isEditable() and _follow_file(layer, state)
    source = QgsVectorLayerFeatureSource(layer)
    whole = Snapshot(
        layer.name(),
        layer.crs(),
        QgsFields(layer.fields()),
        QgsCoordinateTransformContext(context or layer.transformContext()),
        # An iterator does not keep its source alive, so the closure must.
        lambda request: source.getFeatures(request),
        layer.featureCount() if state or layer.providerType() == "memory" else -1,
        (layer.providerType(), layer.source() if state else layer.id(), layer.subsetString()),
        (state, layer.dataProvider().encoding()) if settled else None,
    )
    if state and layer.providerType() == "delimitedtext":
        count = -1 if layer.subsetString() else whole.count
        whole = replace(whole, hidden_rows=partial(hidden_rows, layer.source(), count))
    if expression:
        scopes = QgsExpressionContext(QgsExpressionContextUtils.globalProjectLayerScopes(layer))
        whole = _matching(whole, expression, scopes)
    if selected:
        whole = _chosen(whole, frozenset(layer.selectedFeatureIds()), bool(expression))
    return _first(whole, limit) if limit >= 0 else whole


def drawn(
    geometries: Sequence[QgsGeometry],
    crs: QgsCoordinateReferenceSystem,
    context: QgsCoordinateTransformContext | None = None,
    name: str = "drawing",
) -> Snapshot:
    """Geometries that belong to no layer, with the feature ids 1, 2 and so on."""
    features = [QgsFeature(number + 1) for number in range(len(geometries))]
    for feature, geometry in zip(features, geometries):
        feature.setGeometry(geometry)
    return Snapshot(
        name,
        QgsCoordinateReferenceSystem(crs),
        QgsFields(),
        QgsCoordinateTransformContext(context or QgsCoordinateTransformContext()),
        lambda _: features,
        len(features),
    )


def _matching(whole: Snapshot, expression: str, scopes: QgsExpressionContext) -> Snapshot:
    def fetch(request: QgsFeatureRequest) -> Iterable[QgsFeature]:
        request = QgsFeatureRequest(request).setFilterExpression(expression)
        return whole.features(request.setExpressionContext(scopes))

    return replace(whole, _fetch=fetch, count=-1, identity=(whole.identity, expression), stamp=None)


def _chosen(whole: Snapshot, ids: frozenset[int], filtered: bool) -> Snapshot:
    def fetch(request: QgsFeatureRequest) -> Iterable[QgsFeature]:
        if filtered:  # a request holds only one filter
            return (feature for feature in whole.features(request) if feature.id() in ids)
        found = whole.features(QgsFeatureRequest(request).setFilterFids(list(ids)))
        return sorted(found, key=QgsFeature.id)

    return replace(whole, _fetch=fetch, count=len(ids), identity=(whole.identity, ids))


def _first(whole: Snapshot, limit: int) -> Snapshot:
    return replace(
        whole,
        _fetch=lambda request: islice(whole.features(request), limit),
        count=min(whole.count, limit),
        identity=(whole.identity, limit),
    )


def _file_state(layer: QgsVectorLayer) -> _FileState:
    """The date, size and inode of each file that holds the layer's data, if it is in files."""
    provider = layer.providerType()
    if provider not in _FILE_PROVIDERS:
        return ()
    parts = QgsProviderRegistry.instance().decodeUri(provider, layer.source())
    path = Path(parts.get("path") or "")
    if not os.path.isfile(path) or path.suffix.lower() in _POINTERS:
        return ()
    sides = [path.with_suffix(case) for side in _SIDE_FILES for case in (side, side.upper())]
    # SQLite commits to a write-ahead log first, and leaves an empty one while the file is open.
    found = [os.stat(file) for file in (path, Path(f"{path}-wal"), *sides) if os.path.isfile(file)]
    return tuple((stat.st_mtime_ns, stat.st_size, stat.st_ino) for stat in found if stat.st_size)


def _follow_file(layer: QgsVectorLayer, state: _FileState) -> bool:
    """Whether a layer shows its files as they are, after a reload if they have changed.

    Providers keep old handles, indexes and copies, and only a layer's own thread may reload it.
    """
    known = _last_state.get(layer.source())
    changed = state != known if known else max(state)[0] > _LOADED_NS
    if changed and layer.thread() != QThread.currentThread():
        return False
    # Noted first, since whoever hears of the reload may take a snapshot in turn.
    _last_state[layer.source()] = state
    if changed:
        layer.reload()
    return True
