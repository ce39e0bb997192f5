"""A name for every place: after its best-known point or its street, or else after where it lies."""

from __future__ import annotations

import cmath
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry import Point, box
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.labels import label_text, means_nothing
from ..attributes.lexicon import bundled_lexicon
from ..language import tr
from ..regions.located import LocatedPoints
from ..regions.metric import Coordinates, MetricFrame, bounds_of, mapped, mapped_together, near
from ..regions.points import Bounds
from ..regions.zones import Frame
from ..report.maps import Label, Map
from .matches import Answer

# The start of a name that is a distance and a direction, or coordinates.
WAY = "^[0-9.,-]+ (km |-?[0-9])"

# WGS 84: the radius at the equator, and the square of the eccentricity.
_EQUATOR, _ECCENTRICITY = 6_378_137, 0.00669438
# Kinds of place that people give directions by, the best known first. Other points come last.
_KNOWN_KINDS = (
    "Airport, University, Shopping mall, Stadium, Theme park, Zoo, Convention center, Castle",
    "Train station, Metro station, Hospital, College, Square, Town hall, Department store, Market",
    "Museum, Art museum, History museum, Science museum, Landmark, Attraction, Park, Theater, "
    "Bus station, Ferry terminal, Harbour, Library, Beach, Tram stop",
)
_FAME = {kind: rank for rank, kinds in enumerate(_KNOWN_KINDS) for kind in kinds.split(", ")}
_ORDINARY = len(_KNOWN_KINDS)
# An ordinary name that more points than this have is a chain's, and tells of no place.
_CHAIN = 2
_HOUSE_NUMBER = re.compile(r"^\d+[-/\d]*[A-Za-z]?,?\s+|\s+\d+[-/\d]*[A-Za-z]?$")
# Metres. From further away, the direction from the query says less than that from the centre.
_SAME_CITY = 100_000
# The radius in metres of a city's centre.
_CENTRE = 1500
_NEIGHBOURS = 7
# What fields of names are called, or end or begin with, the likeliest first.
_NAME_WORDS = (
    *("name", "neighbourhood", "neighborhood", "district", "subzone", "suburb", "ward", "locality"),
    *("nom", "nombre", "nome", "naam", "bezirk", "stadtteil", "quartier", "barrio", "label"),
)
# The same for the names of points, and for their streets. These must be the whole name of a field.
_POINT_NAMES = (
    *("name", "names primary", "poi name", "place name", "venue name", "business name"),
    *("businessname", "store name", "name en", "nom", "nombre", "nome", "naam"),
)
_STREETS = (
    *("street", "addr street", "street name", "road", "address", "street address", "addr"),
    *("strasse", "straße", "rue", "adresse", "calle", "direccion", "straat", "adres"),
)


class Landmarks:
    """The points of a layer that have names or streets, which come as a cell for each point."""

    def __init__(
        self, layer: LocatedPoints, names: Sequence[Any], streets: Sequence[Any] = ()
    ) -> None:
        attributes = layer.attributes
        counts = np.bincount(attributes.categories, minlength=len(attributes.keys)).tolist()
        kinds = bundled_lexicon().read(attributes.labels, counts).kinds
        of_label = np.array([_FAME.get(kind or "", _ORDINARY) for kind in kinds], np.int64)
        fame = np.full(len(layer.lonlat), _ORDINARY, np.int64)
        np.minimum.at(fame, attributes.owners(), of_label[attributes.categories])
        self._names, self._streets = names, streets
        repeats = Counter(names)
        useful = [bool(cell) and repeats[cell] <= _CHAIN for cell in names] or False
        named = np.array([bool(cell) for cell in names] or False)
        self._fame = np.where(useful | (named & (fame < _ORDINARY)), fame, -1)
        self._lonlat = layer.lonlat
        self._northwards = np.argsort(layer.lonlat[:, 1], kind="stable")
        self._latitudes = layer.lonlat[self._northwards, 1]
        # For the cache, with a guess at the size of a cell.
        self.nbytes = 3 * fame.nbytes + 70 * (len(names) + len(streets))

    def name(self, shape: BaseGeometry) -> str:
        """For a place in degrees: a landmark in it, its main street, or any point of its own."""
        bounds, best = shape.bounds, None
        rows = self._rows_in(bounds)
        for row in self._by_fame(rows, bounds):
            lon, lat = self._lonlat[row].tolist()
            if self._text(row) and shape.intersects(
                Point(bounds[0] + (lon - bounds[0]) % 360, lat)
            ):
                best = row
                break
        if best is not None and self._fame[best] < _ORDINARY:
            return self._text(best)
        cells = [self._streets[row] for row in rows.tolist()] if len(self._streets) else []
        streets = Counter(filter(None, map(_street, cells)))
        if streets:
            return min(streets, key=lambda street: (-streets[street], street))
        return "" if best is None else tr("Near {}").format(self._text(best))

    def best_known(self, bounds: Bounds, count: int) -> list[tuple[str, Coordinates]]:
        """Some names in a rectangle of degrees, with their positions."""
        rows = self._by_fame(self._rows_in(bounds), bounds)[: 4 * count]
        found = {self._text(row): self._lonlat[row] for row in reversed(rows)}
        names = dict.fromkeys(filter(None, map(self._text, rows)))
        return [(name, found[name]) for name in names][:count]

    def _rows_in(self, bounds: Bounds) -> NDArray[np.int64]:
        west, south, east, north = bounds
        rows = self._northwards[slice(*np.searchsorted(self._latitudes, (south, north)))]
        inside: NDArray[np.int64] = rows[(self._lonlat[rows, 0] - west) % 360 <= east - west]
        return inside

    def _by_fame(self, rows: NDArray[np.int64], bounds: Bounds) -> list[int]:
        """The named ones. Of equally well-known points, the one nearest the middle comes first."""
        west, south, east, north = bounds
        rows = rows[self._fame[rows] >= 0]
        if len(rows) < 2:
            return list(rows.tolist())
        lon, lat = self._lonlat[rows].T
        across = ((lon - west) % 360 - (east - west) / 2) * math.cos(math.radians(south))
        distances = np.hypot(across, lat - (south + north) / 2).round(5)
        return list(rows[np.lexsort((distances, self._fame[rows]))].tolist())

    def _text(self, row: int) -> str:
        return name_text(self._names[row])


class District(NamedTuple):
    """A named area, line or point in degrees, from the user's layer of names."""

    name: str
    shape: BaseGeometry


@dataclass(frozen=True, eq=False)
class Gazetteer:
    """What is known of the names on the ground of one `layer`."""

    layer: LocatedPoints | None = None
    landmarks: Landmarks | None = None
    districts: Sequence[District] = ()

    def names(
        self, shapes: Sequence[BaseGeometry], frame: Frame, given: Sequence[str] = ()
    ) -> list[str]:
        """For places in a frame: the `given` name, or else a landmark's, or else ""."""
        names = list(given) or [""] * len(shapes)
        rows = [row for row, name in enumerate(names) if not name and not shapes[row].is_empty]
        if self.landmarks and rows:
            unnamed = [shapes[row] for row in rows]
            found = list(map(self.landmarks.name, mapped_together(unnamed, frame.unproject)))
            apart = told_apart(found, positions(unnamed, frame))
            for row, name in zip(rows, apart):
                names[row] = name
        return names

    def from_centre(self, lonlat: Coordinates) -> list[str]:
        """Where some positions lie in their city, or far from its centre their coordinates."""
        ways = offsets(lonlat, self._centre).tolist() if self.layer else [math.inf] * len(lonlat)
        return [
            way_text(way, tr("the centre")) if abs(way) < _SAME_CITY else f"{lat:.4f}, {lon:.4f}"
            for way, (lon, lat) in zip(ways, lonlat.tolist())
        ]

    def full_names(
        self, shapes: Sequence[BaseGeometry], frame: Frame, given: Sequence[str] = ()
    ) -> list[str]:
        """As `names`, with where it lies for a place that has none."""
        ways = self.from_centre(positions(shapes, frame))
        return [name or way for name, way in zip(self.names(shapes, frame, given), ways)]

    def labelled(self, figure: Map) -> Map:
        """A close-up with the names of its districts and of its best-known points."""
        frame = figure.frame
        if not (frame and figure.close_up):
            return figure
        view = mapped(box(*figure.extent), frame.unproject)
        west, south, east, north = view.bounds
        boxes = self._boxes
        met = (boxes[:, :2] <= (east, north)).all(axis=1) & (boxes[:, 2:] >= (west, south)).all(1)
        parts = [
            (self.districts[at].name, self.districts[at].shape & view)
            for at in np.flatnonzero(met).tolist()
        ]
        parts = [(name, part) for name, part in parts if not part.is_empty]
        parts.sort(
            key=lambda pair: (-pair[1].area, -pair[1].length, pair[1].distance(view.centroid))
        )
        found: dict[str, Any] = {}
        for name, part in parts:
            if len(found) < _NEIGHBOURS and name not in found:
                found[name] = part.representative_point().coords[0][:2]
        if self.landmarks:
            found |= dict(self.landmarks.best_known(view.bounds, _NEIGHBOURS))
        xy = frame.project(np.reshape(list(found.values()), (-1, 2)).astype(np.float64)).tolist()
        labels = [Label((x, y), name) for name, (x, y) in zip(found, xy)]
        return replace(figure, labels=[*figure.labels, *labels])

    @cached_property
    def _boxes(self) -> NDArray[np.float64]:
        return bounds_of([each.shape for each in self.districts])

    @cached_property
    def _centre(self) -> Coordinates:
        """The middle of the busiest ground, a few kilometres across."""
        every = self.layer.lonlat if self.layer else np.zeros((1, 2))
        # Sorted, so that the order of the layer's rows decides nothing.
        lonlat = every[np.lexsort(every.T)][:: len(every) // 20_000 + 1]
        ways = offsets(lonlat, lonlat[0])
        cells = np.floor(ways.real / _CENTRE) + 1j * np.floor(ways.imag / _CENTRE)
        _, owners, counts = np.unique(cells, return_inverse=True, return_counts=True)
        busy = owners == counts.argmax()
        for _ in range(5):
            busy = np.abs(ways - ways[busy].mean()) < _CENTRE
        return np.array([near(lonlat[busy, 0], lonlat[busy][0, 0]).mean(), lonlat[busy, 1].mean()])


class Ground(NamedTuple):
    """Where an answer lies: the frame and the names of its places, and those of its query."""

    frame: Frame
    gazetteer: Gazetteer
    query_frame: Frame
    query_gazetteer: Gazetteer

    def with_districts(self, districts: Sequence[District]) -> Ground:
        own, other = (
            replace(it, districts=districts) for it in (self.gazetteer, self.query_gazetteer)
        )
        return Ground(self.frame, own, self.query_frame, other)


@dataclass(frozen=True, eq=False)
class NamedAnswer:
    """The answer to the query `name`, on its `ground`.

    `names` and `notes` go with the matches, and `example_names` with the query and those liked.
    """

    name: Any
    answer: Answer
    ground: Ground
    names: Sequence[str] = ()
    example_names: Sequence[str] = ()
    notes: Sequence[str] = ()

    @cached_property
    def positions(self) -> Coordinates:
        """The longitude and the latitude of each match."""
        return positions([each.place.shape for each in self.answer.matches], self.ground.frame)

    @cached_property
    def query_position(self) -> Coordinates:
        position: Coordinates = positions([self.answer.query.shape], self.ground.query_frame)[0]
        return position

    @cached_property
    def ways(self) -> NDArray[np.complex128]:
        """From the query to each match, in metres east and north."""
        return offsets(self.positions, self.query_position)

    @property
    def abroad(self) -> bool:
        """Whether the query lies in another city, on a layer of its own."""
        own = self.ground.query_gazetteer.layer is self.ground.gazetteer.layer
        return not own and bool((np.abs(self.ways) > _SAME_CITY).all())

    @property
    def query_title(self) -> str:
        """The query's name, or else where it lies."""
        own = self.example_names[0] if self.example_names else ""
        return own or self.ground.query_gazetteer.from_centre(self.query_position[None])[0]

    def calling(self, query: str) -> NamedAnswer:
        """With a new name for the query, also in the names that give the way from it."""
        old = self.example_names[0] or tr("the query")
        ways = (way_text(way, old) for way in self.ways.tolist())
        names = ["" if name == way else name for name, way in zip(self.names, ways)]
        return replace(
            self, names=names, example_names=[query, *self.example_names[1:]]
        ).completed()

    def completed(self) -> NamedAnswer:
        """With a name for every match, and for each example that has a landmark or a street."""
        answer, (frame, gazetteer, query_frame, query_gazetteer) = self.answer, self.ground
        given = list(self.example_names) or [""] * max(len(answer.examples), 1)
        examples = query_gazetteer.names([answer.query.shape], query_frame, given[:1])
        examples += gazetteer.names([each.shape for each in answer.examples[1:]], frame, given[1:])
        names = gazetteer.names([each.place.shape for each in answer.matches], frame, self.names)
        if not all(names):
            if self.abroad and gazetteer.layer:
                ways = gazetteer.from_centre(self.positions)
            else:
                query = examples[0] or tr("the query")
                ways = [way_text(way, query) for way in self.ways.tolist()]
            names = [name or way for name, way in zip(names, ways)]
        return replace(self, names=names, example_names=examples)


def name_field(texts: Sequence[str]) -> str:
    """Of some fields of text, the one whose own name says that it holds names, or ""."""
    ranked = [
        (name.lower() != word, rank, at, name)
        for at, name in enumerate(texts)
        for rank, word in enumerate(_NAME_WORDS)
        if name.lower().endswith(word) or word == name.lower().split("_")[0]
    ]
    return str(min(ranked)[-1]) if ranked else ""


def landmark_fields(texts: Sequence[str]) -> list[str]:
    """Of some fields of text, that of the points' names and that of their streets, or ""."""
    by_word = {re.sub(r"[\W_]+", " ", field).lower(): field for field in reversed(texts)}
    found = (
        [by_word[word] for word in words if word in by_word] for words in (_POINT_NAMES, _STREETS)
    )
    return [fields[0] if fields else "" for fields in found]


def name_text(cell: object) -> str:
    """A cell as a name on one line, or "" if it holds none."""
    text = " ".join(label_text(cell).split())
    return "" if means_nothing(text) else text


def positions(shapes: Sequence[BaseGeometry], frame: Frame) -> Coordinates:
    """The longitudes and latitudes (n, 2) of the centroids of some places in a frame."""
    if hasattr(shapely, "centroid"):  # from shapely 2, which takes them all at once
        bounds = np.reshape(shapely.bounds(shapely.centroid(list(shapes))), (-1, 4))
    else:
        bounds = bounds_of([shape.centroid for shape in shapes])
    return frame.to_degrees(np.nan_to_num(bounds[:, :2]))


def offsets(lonlat: Coordinates, origin: Coordinates) -> NDArray[np.complex128]:
    """The way along a great circle from `origin` to each position, in metres east and north."""
    turn, lat = np.radians(lonlat[:, 0] - origin[0]), np.radians(lonlat[:, 1])
    sine, cosine = math.sin(math.radians(origin[1])), math.cos(math.radians(origin[1]))
    east, across = np.cos(lat) * np.sin(turn), np.cos(lat) * np.cos(turn)
    heading = east + 1j * (cosine * np.sin(lat) - sine * across)
    arc = np.arctan2(np.abs(heading), sine * np.sin(lat) + cosine * across)
    # The Earth's two radii of curvature half-way make a way within a city true to a metre.
    squeeze = 1 - _ECCENTRICITY * np.sin((lat + math.radians(origin[1])) / 2) ** 2
    angle, length = np.angle(heading), _EQUATOR * arc / np.sqrt(squeeze)
    northwards = np.sin(angle) * (1 - _ECCENTRICITY) / squeeze
    ways: NDArray[np.complex128] = length * (np.cos(angle) + 1j * northwards)
    return ways


def way_text(way: complex, origin: str) -> str:
    """Such as "2.4 km north-east of the station"."""
    if abs(way) < 50:
        return tr("At {}").format(origin)
    km = f"{abs(way) / 1000:,.{int(abs(way) < 99_950)}f}"
    return tr("{km} km {side} of {origin}").format(km=km, side=direction(way), origin=origin)


def map_name(name: str) -> str:
    """A name without where the place lies, which a map shows by itself.

    >>> list(map(map_name, ["Orchard (north) 2", "South-east of Tuas", "2 km east of Home"]))
    ['Orchard', 'Tuas', '']
    """
    sides = r"^(North|South|East|West)(-east|-west)? of | \([^()]*\)( \d+)?$"
    return "" if re.match(WAY, name) else re.sub(sides, "", name)


def direction(way: complex, winds: int = 8) -> str:
    """The nearest of 4 or 8 points of the compass."""
    words = (
        *(tr("east"), tr("north-east"), tr("north"), tr("north-west")),
        *(tr("west"), tr("south-west"), tr("south"), tr("south-east")),
    )
    return words[round(cmath.phase(way) / math.tau * winds) % winds * (8 // winds)]


def told_apart(names: Sequence[str], lonlat: Coordinates) -> list[str]:
    """Places of one name get their side of the group, and then a number."""
    members = defaultdict(list)
    for at, name in enumerate(names):
        members[name].append(at)
    names = list(names)
    for name, rows in members.items():
        if name and len(rows) > 1:
            ways = offsets(lonlat[rows], lonlat[rows[0]])
            ways = (ways - ways.mean()).round().tolist()
            coarse, fine = ([direction(way, winds) for way in ways] for winds in (4, 8))
            for at, side in zip(rows, coarse if len(set(coarse)) == len(rows) else fine):
                names[at] = f"{name} ({side})"
    repeated, seen = Counter(names), Counter[str]()
    for at, name in enumerate(names):
        seen[name] += 1
        if name and repeated[name] > 1:
            names[at] = f"{name} {seen[name]}"
    return names


def local_frame(frame: Frame, shape: BaseGeometry) -> MetricFrame:
    """The frame for a map of a shape: its own, or on the world's plane that of its zone."""
    if isinstance(frame, MetricFrame):
        return frame
    return frame.frame(int(frame.zones_of(positions([shape], frame)[0, 0])[0]))


def _street(cell: object) -> str:
    """The street of an address, without the house number and the town."""
    text = _HOUSE_NUMBER.sub("", _HOUSE_NUMBER.sub("", name_text(cell)).partition(",")[0])
    return text if any(map(str.isalpha, text)) else ""
