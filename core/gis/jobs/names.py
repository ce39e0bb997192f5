"""Names for places, from a layer of districts and from the points' own fields. For a worker."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeature,
    QgsFields,
    QgsGeometry,
    QgsRectangle,
    QgsSpatialIndex,
)
from shapely import affinity, ops
from shapely.geometry.base import BaseGeometry

from ...atlas.cities import AREA
from ...attributes.labels import label_key, label_text
from ...cache import shared_cache
from ...errors import InputError
from ...explain.names import (
    District,
    Gazetteer,
    Landmarks,
    direction,
    landmark_fields,
    name_field,
    name_text,
    told_apart,
)
from ...language import tr
from ...progress import Progress
from ..outputs.results import MappedAnswer
from ..projection import in_degrees, to_degrees
from ..sources.reading import Reading
from ..sources.snapshot import Snapshot
from ..sources.table import plain, read_table, request_for

_DEGREE = 111_320
# In metres. A name this near is the place's own, and one this far off still tells where it is.
_AT, _REACH = 400, 3000
# The names of a larger layer would take longer to read than a search does.
_MAX_NAMED_POINTS = 1_000_000
# Fields that name a feature's city, and fields that may say that it is one, by these words.
_CITY_FIELDS = ("city", "city_name", "addr:city", "addr_city", "town", "municipality")
_KIND_FIELDS = ("category", "place", "fclass", "class", "kind", "type")
_SETTLEMENTS = {"national_capital": 0, "city": 0, "town": 1}
# In square metres. A larger polygon is a province or a country.
_LARGEST_CITY = 1e10


def likely_name_field(fields: QgsFields) -> str:
    """The field whose own name says that it holds names, or ""."""
    texts = [field.name() for field in fields if not (field.isNumeric() or field.isDateOrTime())]
    return name_field(texts)


@dataclass(frozen=True)
class Naming:
    """A layer of districts or place names, and its `field` of names unless that is plain to see.

    With `cities`, a name also tells its city, where the layer does.
    """

    layer: Snapshot
    field: str = ""
    cities: bool = False

    def __post_init__(self) -> None:
        fields = self.layer.fields
        field = self.field or likely_name_field(fields) or (len(fields) == 1 and fields.names()[0])
        if not field:
            text = tr("Choose the field of “{}” that holds the names, in NAME_FIELD.")
            raise InputError(text.format(self.layer.name))
        object.__setattr__(self, "field", fields.names()[self.layer.index(field)])

    def named(self, results: Sequence[MappedAnswer], progress: Progress) -> list[MappedAnswer]:
        """The answers with names for their places, and for examples that have none yet."""
        groups = [group for each in results for group in (each.places, each.examples)]
        found, districts = self.read(groups, results[0].crs, self.layer.context, progress)
        if not any(map(any, found[::2])):
            text = tr("“{}” has no name in “{}” near any result. Check its CRS and the field.")
            progress.warn(text.format(self.layer.name, self.field))
        return [
            replace(
                each,
                names=[new or old for new, old in zip(names, each.names)],
                example_names=[old or new for new, old in zip(examples, each.example_names)],
                ground=each.ground and each.ground.with_districts(districts),
            )
            for each, names, examples in zip(results, found[::2], found[1::2])
        ]

    def read(
        self,
        groups: Sequence[Sequence[QgsGeometry]],
        crs: QgsCoordinateReferenceSystem,
        context: QgsCoordinateTransformContext,
        progress: Progress,
    ) -> tuple[list[list[str]], list[District]]:
        """Names for some groups of places, each unique in its group, and the districts nearby."""
        transform = to_degrees(crs, context, tr("the results"))
        spots = [[_Spot(in_degrees(place, transform)) for place in group] for group in groups]
        districts = _Districts(self, [spot for group in spots for spot in group], progress)
        names = [_told_apart(list(map(districts.name, group)), group) for group in spots]
        return names, districts.found

    def namer(
        self,
        ground: QgsGeometry,
        crs: QgsCoordinateReferenceSystem,
        context: QgsCoordinateTransformContext,
        progress: Progress,
    ) -> Callable[[Sequence[QgsGeometry]], list[str]]:
        """Names one group of places after another on some ground, whose names are read once."""
        transform = to_degrees(crs, context, tr("the results"))
        districts = _Districts(self, [_Spot(in_degrees(ground, transform))], progress)
        known: dict[bytes, str] = {}

        def names(places: Sequence[QgsGeometry]) -> list[str]:
            spots = [_Spot(in_degrees(place, transform)) for place in places]
            keys = [bytes(place.asWkb()) for place in places]
            new = ((key, spot) for key, spot in zip(keys, spots) if key not in known)
            known.update({key: districts.name(spot) for key, spot in new})
            return _told_apart([known[key] for key in keys], spots)

        return names


class _Spot:
    """A place in degrees."""

    def __init__(self, shape: BaseGeometry) -> None:
        past = not shape.is_empty and shape.centroid.x > 180
        self.shape = affinity.translate(shape, -360) if past else shape

    @cached_property
    def middle(self) -> BaseGeometry:
        return self.shape.centroid

    @cached_property
    def reach(self) -> QgsRectangle:
        return self.within(_REACH)

    def within(self, metres: float) -> QgsRectangle:
        west, south, east, north = self.shape.bounds
        up = max(metres / _DEGREE, 2 * (north - south))
        across = up / max(self._narrowing, 0.01)
        return QgsRectangle(west - across, max(south - up, -90), east + across, min(north + up, 90))

    def offset_from(self, point: BaseGeometry) -> complex:
        """Of its middle, in metres east and north."""
        east = ((self.middle.x - point.x + 180) % 360 - 180) * self._narrowing
        return complex(east, self.middle.y - point.y) * _DEGREE

    def way_from(self, shape: BaseGeometry) -> complex:
        """The same from the nearest point of a shape."""
        return self.offset_from(ops.nearest_points(shape, self.middle)[0])

    def area_of(self, shape: BaseGeometry) -> float:
        """The square metres of a shape that lies near."""
        return float(shape.area * _DEGREE**2 * self._narrowing)

    @property
    def _narrowing(self) -> float:
        return math.cos(math.radians(self.middle.y))


class _Districts:
    """The named features near some places."""

    def __init__(self, naming: Naming, spots: Sequence[_Spot], progress: Progress) -> None:
        layer, self._progress = naming.layer, progress
        transform = to_degrees(layer.crs, layer.context, layer.name)
        self._index, wanted = QgsSpatialIndex(), QgsRectangle()
        self.found: list[District] = []
        # With cities: that of each feature, and the rank of each feature that is a city or a town.
        self._with_cities = naming.cities
        self._cities, self._ranks = dict[int, str](), dict[int, int]()
        names = {name.lower(): name for name in layer.fields.names() if naming.cities}
        cities, kinds = (
            [names[word] for word in words if word in names]
            for words in (_CITY_FIELDS, _KIND_FIELDS)
        )
        for spot in spots:
            if not spot.shape.is_empty:
                wanted.combineExtentWith(spot.within(AREA) if naming.cities else spot.reach)
        request = request_for(layer, [naming.field, *cities, *kinds])
        request.setFilterRect(_in_layer(wanted, transform))
        column, legend = layer.index(naming.field), layer.legend(naming.field)
        for feature in layer.features(request):
            progress.check()
            text = label_text(plain(feature[column]))
            try:
                shape = in_degrees(feature.geometry(), transform) if text else None
            except InputError:  # off the globe, and so near no place
                continue
            if shape is not None and not shape.is_empty:
                self._index.addFeature(len(self.found), QgsRectangle(*shape.bounds))
                if cities and (city := name_text(plain(feature[cities[0]]))):
                    self._cities[len(self.found)] = city
                for kind in (name_text(plain(feature[each])).lower() for each in kinds):
                    if kind in _SETTLEMENTS:
                        self._ranks[len(self.found)] = _SETTLEMENTS[kind]
                name = " ".join(legend.get(label_key(text), text).split())
                self.found.append(District(name, shape))

    def name(self, spot: _Spot) -> str:
        """That of a place, and then that of its city if it is wanted and is another."""
        self._progress.check()
        if spot.shape.is_empty:
            return ""
        near = self._index.intersects(spot.reach)
        if not self._with_cities:
            return self._local(spot, near)
        around = self._index.intersects(spot.within(AREA))
        local, city = self._local(spot, near or around), self._city(spot, near, around)
        return local if f" {local}".endswith(f" {city}") or not city else f"{local}, {city}"

    def _city(self, spot: _Spot, near: list[int], around: list[int]) -> str:
        """By a neighbour's field, or else the nearest city or town, or else by a large district."""

        def distance(at: int) -> float:
            return abs(spot.way_from(self.found[at].shape))

        if told := [at for at in near if at in self._cities]:
            return self._cities[min(told, key=distance)]
        # A town must be three times as near as a city, or each suburb would hide its own.
        if ranked := [at for at in around if at in self._ranks]:
            return self.found[min(ranked, key=lambda at: distance(at) * 3 ** self._ranks[at])].name
        holding = (self.found[at] for at in near if self.found[at].shape.intersects(spot.middle))
        sizes = ((spot.area_of(each.shape), each.name) for each in holding)
        return max((row for row in sizes if 0 < row[0] <= _LARGEST_CITY), default=(0, ""))[1]

    def _local(self, spot: _Spot, rows: list[int]) -> str:
        """The smallest district that holds most of a place, or else the nearest name."""
        near = [self.found[at] for at in rows]
        met = [each for each in near if each.shape.intersects(spot.shape)]
        districts = defaultdict(list)
        for each in met:
            if each.shape.area:
                districts[each.name].append(each.shape)
        if districts:
            return min(districts, key=lambda name: (*_fit(districts[name], spot), name))
        offsets = [(spot.way_from(each.shape), each.name) for each in met or near]
        if not offsets:
            return ""
        offset, name = min(offsets, key=lambda row: (abs(row[0]), row[1]))
        if met or abs(offset) <= _AT:
            return name
        return tr("{side} of {name}").format(side=direction(offset).capitalize(), name=name)


def _in_layer(degrees: QgsRectangle, transform: QgsCoordinateTransform) -> QgsRectangle:
    """A null rectangle, which filters nothing, where the layer's CRS may not hold this one."""
    if degrees.isNull() or degrees.width() > 20:
        return QgsRectangle()
    back = QgsCoordinateTransform(
        transform.destinationCrs(), transform.sourceCrs(), transform.context()
    )
    try:
        return back.transformBoundingBox(degrees)
    except QgsCsException:
        return QgsRectangle()


def _fit(pieces: Sequence[BaseGeometry], spot: _Spot) -> tuple[float, float]:
    """Features of one name, such as the tracts of a neighbourhood, are one district."""
    area = spot.shape.area
    held = ops.unary_union([piece.intersection(spot.shape) for piece in pieces]).area
    return -min(round(held / area if area else 1, 6), 0.500001), sum(each.area for each in pieces)


def _told_apart(names: list[str], spots: Sequence[_Spot]) -> list[str]:
    middles = [(0, 0) if it.shape.is_empty else (it.middle.x, it.middle.y) for it in spots]
    return told_apart(names, np.reshape(middles, (-1, 2)))


def read_gazetteer(layer: Snapshot, reading: Reading, progress: Progress) -> Gazetteer:
    """With the names and the streets of the layer's points, if it has such fields."""
    unusable = layer.garbled()
    texts = [
        each.name() for each in layer.fields if not each.isNumeric() and each.name() not in unusable
    ]
    wanted = landmark_fields(texts)
    fields = list(filter(None, wanted))
    if not fields or len(reading.lonlat) > _MAX_NAMED_POINTS:
        return Gazetteer(reading)

    def read() -> Landmarks:
        table = read_table(layer, fields, Progress(cancelled=progress.cancelled))
        order = np.argsort(table.ids, kind="stable")
        rows = order[np.searchsorted(table.ids[order], reading.feature_ids).clip(0, len(order) - 1)]
        found = zip(rows.tolist(), (table.ids[rows] == reading.feature_ids).tolist())
        rows_or_none = [row if same else None for row, same in found]
        columns = (table.columns.get(name, ()) for name in wanted)
        cells = [
            [None if row is None else it[row] for row in rows_or_none] if it else []
            for it in columns
        ]
        return Landmarks(reading, *cells)

    stamp = layer.stamp_of(fields)
    key = "landmarks", layer.identity, stamp
    return Gazetteer(reading, read() if stamp is None else shared_cache.get(key, read, reading))


def own_names(layer: Snapshot, features: Sequence[QgsFeature]) -> list[str]:
    """What some features of a layer call themselves, or "" for each."""
    field = likely_name_field(layer.fields)
    if not field or field in layer.garbled():
        return [""] * len(features)
    index, legend = layer.index(field), layer.legend(field)
    texts = (name_text(plain(feature[index])) for feature in features)
    return [legend.get(label_key(text), text) if legend else text for text in texts]
