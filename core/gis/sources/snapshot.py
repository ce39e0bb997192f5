"""Layers as a worker thread may use them: taken on the main thread, and independent afterwards."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsExpression,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsMapSettings,
    QgsPointXY,
    QgsVectorLayer,
    QgsVectorLayerTemporalContext,
)
from qgis.PyQt.QtCore import QVariant

from ...attributes.numbers import read_degrees
from ...attributes.roles import coordinate_fields
from ...attributes.rows import rule_fields
from ...errors import InputError
from ...language import tr
from ...progress import Progress
from ..projection import keep_reference_systems, wgs84
from .arrow import PlainFile
from .cells import Legend, legends, plain
from .files import file_state, follow_file
from .providers import Fetch, fetcher, garbled_fields, row_check

# Past this many rows, QGIS only estimates how many pass the filter of a GeoPackage.
_COUNTED = 100_000
_TEXT = QVariant.String
# What QGIS's filters for a time range call. They give the same result whenever they run.
_STEADY_FUNCTIONS = {"make_datetime", "make_date", "make_interval", "to_datetime", "to_date"}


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
    _fetch: Fetch = field(repr=False)
    count: int = -1
    identity: Hashable = None
    stamp: Hashable = None
    # Counts, by reason, the rows of a text file that QGIS leaves out, or refuses the file.
    hidden_rows: Callable[[], dict[str, int]] = dict
    legends: Mapping[int, Legend] = field(default_factory=dict, repr=False)
    # The file, if reading it without QGIS gives just these features.
    file: PlainFile | None = None
    # Names the fields that GDAL cannot read. They are left NULL, and refused if asked for.
    garbled: Callable[[], frozenset[str]] = frozenset
    # Whether closed places, repeats, totals and codes for no data count like any other.
    as_stored: bool = False
    # False for a table that has neither geometries nor columns of coordinates.
    spatial: bool = True
    primary_key: frozenset[str] = frozenset()
    # The fields by which the user filters the rows.
    filtered_by: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        keep_reference_systems()

    def features(self, request: QgsFeatureRequest | None = None) -> Iterator[QgsFeature]:
        """The features, in the layer's order. A request may choose attributes, but not filter."""
        request = QgsFeatureRequest(request or QgsFeatureRequest())
        if self.garbled() and not request.flags() & QgsFeatureRequest.Flag.SubsetOfAttributes:
            request.setSubsetOfAttributes([*{*self.fields.names()} - self.garbled()], self.fields)
        return iter(self._fetch(request))

    def copying(self, progress: Progress) -> QgsFeatureRequest:
        """The request for features that go into an output with all their fields."""
        for name in sorted(self.garbled()):
            progress.warn(f"{tr('The copied field “{}” is left empty.').format(name)} {_why()}")
        return QgsFeatureRequest()

    def index(self, name: str) -> int:
        """The position of a field, whatever its letter case."""
        index = self.fields.lookupField(name)
        if index < 0:
            raise InputError(
                tr("The layer “{}” has no field “{}”. Choose from its fields: {}").format(
                    self.name, name, self.listed_fields()
                )
            )
        if self.fields.at(index).name() in self.garbled():
            text = tr("The field “{}” of “{}” cannot be used.").format(name, self.name)
            raise InputError(f"{text} {_why()}")
        return index

    def check_spatial(self) -> None:
        """Refuse a table that has no positions."""
        if not self.spatial:
            raise InputError(
                tr(
                    "“{}” is a table without geometries. Name two of its columns “longitude” and "
                    "“latitude”, or run Create Points Layer from Table. Its columns are: {}"
                ).format(self.name, self.listed_fields())
            )

    def listed_fields(self) -> str:
        """The fields' names for an error, with the likely cause if they are not the headings."""
        names = self.fields.names()
        listed = f"{', '.join(names) or tr('it has none')}."
        unnamed = any(re.fullmatch(r"(?i)field_?\d+", name) for name in names)
        if self.spatial or not (unnamed or len(names) < 4):
            return listed
        return tr(
            "{} If a title stands above the headings, delete it, or skip it with Add Delimited "
            "Text Layer."
        ).format(listed)

    def spelled(self, name: str) -> str:
        """A field's name as the layer spells it."""
        return str(self.fields.at(self.index(name)).name())

    def legend(self, name: str) -> Mapping[str, str]:
        """The names that QGIS shows for a field's codes, by their `label_key`. Often empty."""
        return self.legends.get(self.index(name), dict)()

    def legend_stamp(self, names: Iterable[str]) -> Hashable:
        """Equal for as long as the codes of these fields keep their names."""
        return tuple(frozenset(self.legend(name).items()) for name in names)

    def rule_fields(self, count: int = -1) -> list[str]:
        """The fields that can show a row not to count. All plain ones, if its `count` is small."""
        if self.as_stored:
            return []
        names, barred = self.fields.names(), self.garbled() | self.primary_key
        simple = [
            name
            for name in rule_fields(names, count, self.name)
            if name not in barred
            and (self.fields.field(name).isNumeric() or self.fields.field(name).type() == _TEXT)
            and "." not in name  # GDAL crashes on some nested columns of Parquet files.
            and self.stored([name])
        ]
        needed = [name for name in rule_fields(names, title=self.name) if name not in barred]
        return list(dict.fromkeys(needed + simple))

    def stamp_of(self, names: Iterable[str]) -> Hashable:
        """The `stamp`, if it also covers these fields and those that decide which rows count."""
        return self.stamp if self.stored([*names, *self.rule_fields()]) else None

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
    as_stored: bool = False,
) -> Snapshot:
    """A layer, or those of its features that are selected, match an expression, or come first."""
    if not layer.isValid():
        raise InputError(
            tr("The layer “{}” cannot be read. Repair its data source.").format(layer.name())
        )
    state = file_state(layer)
    # A transaction group's edits go past the edit buffer, so any editing voids the stamp.
    settled = bool(state) and follow_file(layer, state)
    keys = layer.primaryKeyAttributes()
    whole = Snapshot(
        layer.name(),
        layer.crs(),
        QgsFields(layer.fields()),
        QgsCoordinateTransformContext(context or layer.transformContext()),
        fetcher(layer, as_stored),
        _count(layer) if state or layer.providerType() == "memory" else -1,
        (layer.providerType(), layer.source() if state else layer.id(), layer.subsetString()),
        (state, layer.dataProvider().encoding()) if settled else None,
        hidden_rows=row_check(layer, as_stored) if state else dict,
        legends=legends(layer),
        file=PlainFile.of(layer) if settled else None,
        garbled=garbled_fields(layer, state),
        primary_key=frozenset(layer.fields().at(at).name() for at in keys if len(keys) == 1),
        filtered_by=_named_in(f"{layer.subsetString()} {expression}", layer.fields()),
    )
    if not layer.isSpatial():
        whole = _located(whole)
    if as_stored:
        whole = replace(whole, as_stored=True, identity=(whole.identity, "as stored"))
    if expression:
        scopes = QgsExpressionContext(QgsExpressionContextUtils.globalProjectLayerScopes(layer))
        whole = _matching(whole, expression, scopes)
    if selected and not layer.selectedFeatureCount():
        raise InputError(
            tr(
                "No feature of the layer “{}” is selected. Select some, or turn off “Selected "
                "features only”."
            ).format(layer.name())
        )
    if selected:
        whole = _chosen(whole, frozenset(layer.selectedFeatureIds()), bool(expression))
    return _first(whole, limit) if limit >= 0 else whole


def has_positions(layer: QgsVectorLayer) -> bool:
    """Whether a layer has geometries, or columns of longitudes and latitudes."""
    return bool(layer.isSpatial() or coordinate_fields(layer.fields().names()))


def all_of(expressions: Iterable[str]) -> str:
    """The expression that holds where all of these do. Empty ones are left out."""
    given = list(filter(None, expressions))
    # Each ends its line, since it may end in a comment.
    return given[0] if len(given) == 1 else " AND ".join(f"({each}\n)" for each in given)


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


def _named_in(rule: str, fields: QgsFields) -> frozenset[str]:
    """A provider's filter is in its own dialect of SQL, so it is only searched for the names."""
    patterns = {name: rf"(?<![\w']){re.escape(name)}(?![\w'])" for name in fields.names()}
    return frozenset(name for name in patterns if re.search(patterns[name], rule, re.IGNORECASE))


def _why() -> str:
    return tr(
        "This version of GDAL reads it wrongly from a Parquet file. Convert the file with "
        "“ogr2ogr places.gpkg places.parquet”, or download the data as GeoJSON."
    )


def _count(layer: QgsVectorLayer) -> int:
    count = int(layer.featureCount())
    estimated = layer.storageType() == "GPKG" and layer.subsetString() and count > _COUNTED
    return -1 if estimated else count


def _located(table: Snapshot) -> Snapshot:
    """A table as points, if it has a column of longitudes and one of latitudes."""
    names = coordinate_fields(table.fields.names())
    if not names:
        return replace(table, spatial=False)
    across, up = map(table.index, names)

    def fetch(request: QgsFeatureRequest) -> Iterator[QgsFeature]:
        request = QgsFeatureRequest(request)
        if request.flags() & QgsFeatureRequest.Flag.SubsetOfAttributes:
            request.setSubsetOfAttributes([*{*request.subsetOfAttributes(), across, up}])
        for feature in table.features(request):
            lon, lat = (read_degrees(plain(feature[index])) for index in (across, up))
            if math.isfinite(lon + lat):
                feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(lon, lat)))
            yield feature

    stamp = table.stamp if table.stored(names) else None
    crs = table.crs if table.crs.isValid() else wgs84()
    return replace(table, crs=crs, _fetch=fetch, stamp=stamp, file=None)


def _matching(whole: Snapshot, expression: str, scopes: QgsExpressionContext) -> Snapshot:
    parsed = QgsExpression(expression)
    if parsed.hasParserError():
        raise InputError(
            tr(
                "The filter “{}” is not a valid expression: {}. Correct it, or leave it empty."
            ).format(expression, parsed.parserErrorString().strip())
        )
    columns = set(parsed.referencedColumns()) - {QgsFeatureRequest.ALL_ATTRIBUTES}
    steady = set(parsed.referencedFunctions()) <= _STEADY_FUNCTIONS and whole.stored(columns)

    def fetch(request: QgsFeatureRequest) -> Iterable[QgsFeature]:
        request = QgsFeatureRequest(request).setFilterExpression(expression)
        return whole.features(request.setExpressionContext(scopes))

    part = _part(whole, fetch, -1, expression)
    return part if steady else replace(part, stamp=None)


def _chosen(whole: Snapshot, ids: frozenset[int], filtered: bool) -> Snapshot:
    def fetch(request: QgsFeatureRequest) -> Iterable[QgsFeature]:
        if filtered:  # a request holds only one filter
            return (feature for feature in whole.features(request) if feature.id() in ids)
        found = whole.features(QgsFeatureRequest(request).setFilterFids(list(ids)))
        return sorted(found, key=QgsFeature.id)

    return _part(whole, fetch, len(ids), ids)


def _first(whole: Snapshot, limit: int) -> Snapshot:
    def fetch(request: QgsFeatureRequest) -> Iterable[QgsFeature]:
        return islice(whole.features(request), limit)

    return _part(whole, fetch, min(whole.count, limit), limit)


def _part(whole: Snapshot, fetch: Fetch, count: int, choice: Hashable) -> Snapshot:
    return replace(whole, _fetch=fetch, count=count, identity=(whole.identity, choice), file=None)


def time_filter(layer: QgsVectorLayer | None, settings: QgsMapSettings) -> str:
    """The expression by which QGIS draws the layer, or "" if time does not limit its features."""
    if layer is None or not settings.isTemporal() or not layer.temporalProperties().isActive():
        return ""
    context = QgsVectorLayerTemporalContext()
    context.setLayer(layer)
    return str(layer.temporalProperties().createFilterString(context, settings.temporalRange()))
