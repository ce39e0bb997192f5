"""Names for places, from a layer of districts or of place names. For a worker."""

from __future__ import annotations

import cmath
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFields,
    QgsGeometry,
    QgsRectangle,
    QgsSpatialIndex,
)
from shapely import affinity, ops
from shapely.geometry.base import BaseGeometry

from ...attributes.labels import label_key, label_text
from ...errors import InputError
from ...language import tr
from ...progress import Progress
from ..outputs.results import MappedAnswer
from ..projection import in_degrees, to_degrees
from ..sources.snapshot import Snapshot
from ..sources.table import plain, request_for

_DEGREE = 111_320
# In metres. A name this near is the place's own, and one this far off still tells where it is.
_AT, _REACH = 400, 3000
# What fields of names are called, or end or begin with, the likeliest first.
_NAME_WORDS = (
    *("name", "neighbourhood", "neighborhood", "district", "subzone", "suburb", "ward", "locality"),
    *("nom", "nombre", "nome", "naam", "bezirk", "stadtteil", "quartier", "barrio", "label"),
)


def likely_name_field(fields: QgsFields) -> str:
    """The field whose own name says that it holds names, or ""."""
    texts = [field.name() for field in fields if not (field.isNumeric() or field.isDateOrTime())]
    ranked = [
        (name.lower() != word, rank, at, name)
        for at, name in enumerate(texts)
        for rank, word in enumerate(_NAME_WORDS)
        if name.lower().endswith(word) or word == name.lower().split("_")[0]
    ]
    return str(min(ranked)[-1]) if ranked else ""


@dataclass(frozen=True)
class Naming:
    """A layer of districts or place names, and its `field` of names unless that is plain to see."""

    layer: Snapshot
    field: str = ""

    def __post_init__(self) -> None:
        fields = self.layer.fields
        field = self.field or likely_name_field(fields) or (len(fields) == 1 and fields.names()[0])
        if not field:
            text = tr("Choose the field of “{}” that holds the names, in NAME_FIELD.")
            raise InputError(text.format(self.layer.name))
        object.__setattr__(self, "field", fields.names()[self.layer.index(field)])

    def named(self, results: Sequence[MappedAnswer], progress: Progress) -> list[MappedAnswer]:
        """The same answers, with names for their places and their examples."""
        groups = [group for each in results for group in (each.places, each.examples)]
        found = self.of(groups, results[0].crs, self.layer.context, progress)
        if not any(map(any, found[::2])):
            text = tr("“{}” has no name in “{}” near any result. Check its CRS and the field.")
            progress.warn(text.format(self.layer.name, self.field))
        return [
            replace(each, names=names, example_names=examples)
            for each, names, examples in zip(results, found[::2], found[1::2])
        ]

    def of(
        self,
        groups: Sequence[Sequence[QgsGeometry]],
        crs: QgsCoordinateReferenceSystem,
        context: QgsCoordinateTransformContext,
        progress: Progress,
    ) -> list[list[str]]:
        """Names for some groups of places. No two in a group get the same."""
        transform = to_degrees(crs, context, tr("the results"))
        spots = [[_Spot(in_degrees(place, transform)) for place in group] for group in groups]
        gazetteer = _Gazetteer(self, [spot for group in spots for spot in group], progress)
        return [_told_apart([gazetteer.name(spot) for spot in group], group) for group in spots]

    def namer(
        self,
        ground: QgsGeometry,
        crs: QgsCoordinateReferenceSystem,
        context: QgsCoordinateTransformContext,
        progress: Progress,
    ) -> Callable[[Sequence[QgsGeometry]], list[str]]:
        """Names one group of places after another on some ground, whose names are read once."""
        transform = to_degrees(crs, context, tr("the results"))
        gazetteer = _Gazetteer(self, [_Spot(in_degrees(ground, transform))], progress)
        known: dict[bytes, str] = {}

        def names(places: Sequence[QgsGeometry]) -> list[str]:
            spots = [_Spot(in_degrees(place, transform)) for place in places]
            keys = [bytes(place.asWkb()) for place in places]
            new = ((key, spot) for key, spot in zip(keys, spots) if key not in known)
            known.update({key: gazetteer.name(spot) for key, spot in new})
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
        west, south, east, north = self.shape.bounds
        up = max(_REACH / _DEGREE, 2 * (north - south))
        across = up / max(self._narrowing, 0.01)
        return QgsRectangle(west - across, max(south - up, -90), east + across, min(north + up, 90))

    def offset_from(self, point: BaseGeometry) -> complex:
        """Of its middle, in metres east and north."""
        east = ((self.middle.x - point.x + 180) % 360 - 180) * self._narrowing
        return complex(east, self.middle.y - point.y) * _DEGREE

    @property
    def _narrowing(self) -> float:
        return math.cos(math.radians(self.middle.y))


class _Named(NamedTuple):
    name: str
    shape: BaseGeometry


class _Gazetteer:
    """The named features near some places."""

    def __init__(self, naming: Naming, spots: Sequence[_Spot], progress: Progress) -> None:
        layer, self._progress = naming.layer, progress
        transform = to_degrees(layer.crs, layer.context, layer.name)
        self._index, wanted = QgsSpatialIndex(), QgsRectangle()
        self._named: list[_Named] = []
        for spot in spots:
            if not spot.shape.is_empty:
                wanted.combineExtentWith(spot.reach)
        request = request_for(layer, [naming.field]).setFilterRect(_in_layer(wanted, transform))
        column, legend = layer.index(naming.field), layer.legend(naming.field)
        for feature in layer.features(request):
            progress.check()
            text = label_text(plain(feature[column]))
            try:
                shape = in_degrees(feature.geometry(), transform) if text else None
            except InputError:  # off the globe, and so near no place
                continue
            if shape is not None and not shape.is_empty:
                self._index.addFeature(len(self._named), QgsRectangle(*shape.bounds))
                name = " ".join(legend.get(label_key(text), text).split())
                self._named.append(_Named(name, shape))

    def name(self, spot: _Spot) -> str:
        """The smallest district that holds most of a place, or else the nearest name."""
        self._progress.check()
        if spot.shape.is_empty:
            return ""
        near = [self._named[at] for at in self._index.intersects(spot.reach)]
        met = [each for each in near if each.shape.intersects(spot.shape)]
        districts = defaultdict(list)
        for each in met:
            if each.shape.area:
                districts[each.name].append(each.shape)
        if districts:
            return min(districts, key=lambda name: (*_fit(districts[name], spot), name))
        offsets = [
            (spot.offset_from(ops.nearest_points(each.shape, spot.middle)[0]), each.name)
            for each in met or near
        ]
        if not offsets:
            return ""
        offset, name = min(offsets, key=lambda row: (abs(row[0]), row[1]))
        if met or abs(offset) <= _AT:
            return name
        return tr("{} ({:.1f} km {})").format(name, abs(offset) / 1000, _direction(offset, 8))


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
    """Places of one name get their side of the group, and then a number."""
    members = defaultdict(list)
    for at, name in enumerate(names):
        members[name].append(at)
    names = list(names)
    for name, rows in members.items():
        if name and len(rows) > 1:
            offsets = [spots[at].offset_from(spots[rows[0]].middle) for at in rows]
            centre = sum(offsets) / len(rows)
            coarse, fine = ([_direction(each - centre, n) for each in offsets] for n in (4, 8))
            for at, side in zip(rows, coarse if len(set(coarse)) == len(rows) else fine):
                names[at] = f"{name} ({side})"
    repeated, seen = Counter(names), Counter[str]()
    for at, name in enumerate(names):
        seen[name] += 1
        if name and repeated[name] > 1:
            names[at] = f"{name} {seen[name]}"
    return names


def _direction(offset: complex, winds: int) -> str:
    words = (
        *(tr("east"), tr("north-east"), tr("north"), tr("north-west")),
        *(tr("west"), tr("south-west"), tr("south"), tr("south-east")),
    )
    return words[round(cmath.phase(offset) / math.tau * winds) % winds * (8 // winds)]
