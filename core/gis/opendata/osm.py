"""OpenStreetMap's nodes, ways and relations as a city. GDAL reads them, from a file or a server."""

from __future__ import annotations

import mmap
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import QgsGeometry, QgsPointXY, QgsRectangle, QgsSpatialIndex, QgsWkbTypes

from ...errors import FileError, LimitError, SimilarRegionsError
from ...language import tr
from ...limits import MAX_WHOLE_FILE_BYTES
from ...progress import Progress
from ..outputs.datasets import made
from . import osm_tags
from .area import Box
from .city import NAMES_MARGIN_KM, OSM_CREDIT, City, Row, clean_name, reading

_LAYERS = ("places", "names", "streets", "land_use", "water")
# GDAL's layers. The last two hold relations, and the ways that are tagged area=yes.
_ELEMENTS = ("points", "lines", "multipolygons", "other_relations")
_WANTED = {**osm_tags.WANTED, "place": osm_tags.DISTRICTS}
# No closed way is declared a polygon: GDAL would drop one that is also a relation's outer ring.
_CONFIGURATION = "closed_ways_are_polygons=none\n" + "".join(
    f"[{layer}]\nosm_id=yes\nall_tags=yes\nattributes={','.join(_WANTED)}\n"
    for layer in ("points", "lines", "multilinestrings", "multipolygons", "other_relations")
)
_TAG = re.compile(r'"((?:[^"\\]|\\.)*)"=>"((?:[^"\\]|\\.)*)"', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)")
_KINDS = QgsWkbTypes.GeometryType
# In degrees: a centimetre, the precision of OpenStreetMap.
_STEP = 1e-7


def read_osm_file(path: Path, box: Box | None, progress: Progress) -> City:
    """A local .osm.pbf or .osm file, whole or within a box."""
    packed = path.suffix.lower() == ".pbf"
    if box is None and path.stat().st_size > MAX_WHOLE_FILE_BYTES * (1 if packed else 10):
        text = tr("{} is too large to read whole. Give an extent or the name of a city in it.")
        raise LimitError(text.format(path.name))
    text = tr("{} is damaged, incomplete or not an OpenStreetMap file. Download it again.")
    reader = OsmReader(box, tr("OpenStreetMap, from the file {}").format(path.name))
    with tempfile.TemporaryDirectory() as folder:
        ordered = path if packed else _in_order(path, Path(folder, "ordered.osm"), progress)
        reader.read(ordered, FileError(text.format(path.name)), progress.part(0, 0.9))
    return reader.finish(progress.part(0.9, 1))


class OsmReader:
    """Gathers a city from one or more files. An element that several of them hold counts once."""

    def __init__(self, box: Box | None, source: str) -> None:
        self.city = City({name: [] for name in _LAYERS}, dict.fromkeys(_LAYERS, OSM_CREDIT), source)
        self._box, self._names_box = box, box and box.grown(NAMES_MARGIN_KM)
        self._windows = [side.rectangle for side in box.sides()] if box else []
        self._seen: set[str] = set()
        self._outlines: dict[int, QgsGeometry] = {}  # by their places' rows
        self._coast: list[QgsGeometry] = []

    def read(self, path: Path, damaged: SimilarRegionsError, progress: Progress) -> None:
        """Add a file's elements, or raise `damaged`."""
        with reading(damaged, progress), closing(self._elements(path, progress)) as elements:
            for element, tags, geometry in elements:
                self._add(element, tags, geometry)

    def finish(self, progress: Progress) -> City:
        layers = self.city.layers
        layers["places"] = _each_once(layers["places"], self._outlines, progress)
        covered = QgsRectangle()
        for row in () if self._box else layers["places"]:
            covered.combineExtentWith(row.geometry.boundingBox())
        for window in self._windows or [covered]:
            layers["water"] += [Row(part, "sea") for part in _sea(self._coast, window, progress)]
        return self.city

    def _elements(self, path: Path, progress: Progress) -> Any:
        """Each new element's id, tags and geometry."""
        with tempfile.TemporaryDirectory() as folder:
            # GDAL would index a large file in the working folder, which may be read-only.
            scratch = gdal.GetConfigOption("CPL_TMPDIR")
            gdal.SetConfigOption("CPL_TMPDIR", scratch or tempfile.gettempdir())
            dataset = feature = layer = None
            try:
                dataset = self._open(path, Path(folder, "osmconf.ini"))
                while True:
                    # GDAL may pass over much of a file before it returns. The callback can stop it.
                    feature, layer, share = dataset.GetNextFeature(
                        include_pct=True, callback=lambda *_: not progress.cancelled()
                    )
                    if feature is None:
                        progress.check()
                        return
                    element = _element_id(feature, layer.GetName())
                    if element not in self._seen and feature.GetGeometryRef() is not None:
                        self._seen.add(element)
                        if len(self._seen) % 500 == 0:
                            progress.step(max(share, 0))
                        geometry = QgsGeometry()
                        geometry.fromWkb(bytes(feature.GetGeometryRef().ExportToWkb()))
                        tags = _TAG.findall(feature.GetFieldAsString("all_tags"))
                        yield element, dict(tags), geometry
            finally:
                dataset = feature = layer = None
                gdal.SetConfigOption("CPL_TMPDIR", scratch)

    def _open(self, path: Path, configuration: Path) -> Any:
        configuration.write_text(_CONFIGURATION, encoding="ascii")
        # GDAL's quick index needs rising ids, which a file from an editor does not have.
        quick = "YES" if path.suffix.lower() == ".pbf" else "NO"
        options = [f"CONFIG_FILE={configuration}", f"USE_CUSTOM_INDEXING={quick}"]
        dataset = made(gdal.OpenEx(str(path), gdal.OF_VECTOR, ["OSM"], options))
        dataset.ExecuteSQL(f"SET interest_layers = {','.join(_ELEMENTS)}")
        for name in _ELEMENTS:
            layer = dataset.GetLayerByName(name)
            layer.SetAttributeFilter(" OR ".join(map(_condition, _WANTED)))
            # A filter on the points would also take the far corners from each way.
            if self._names_box and self._names_box.east <= 180 and name != "points":
                box = self._names_box
                layer.SetSpatialFilterRect(box.west, box.south, box.east, box.north)
        return dataset

    def _add(self, element: str, tags: dict[str, str], geometry: QgsGeometry) -> None:
        name = clean_name(_ESCAPE.sub(r"\1", tags.get("name") or tags.get("brand", "")))
        if geometry.type() == _KINDS.LineGeometry:
            if tags.get("natural") == "coastline":
                self._coast.append(geometry)
            if street := osm_tags.STREETS.get(tags.get("highway", "")):
                self._add_clipped("streets", Row(geometry, street, name, element))
                if len(tags.keys() & _WANTED.keys()) == 1:
                    return
            geometry = _enclosed(geometry)
        if geometry.type() == _KINDS.PolygonGeometry:
            geometry = geometry if geometry.isGeosValid() else _valid_area(geometry)
            if osm_tags.is_water(tags):
                self._add_clipped("water", Row(geometry, "inland", name, element))
            elif use := osm_tags.land_use(tags):
                self._add_clipped("land_use", Row(geometry, use, name, element))
        category, district = osm_tags.place_category(tags), tags.get("place", "")
        # A town's outline may be vast, and its node is always there too.
        named = name and district in osm_tags.DISTRICTS
        named = named and (element[0] == "n" or district in osm_tags.OUTLINED_DISTRICTS)
        if not (category or named):
            return
        point = geometry if element[0] == "n" else geometry.pointOnSurface()
        if category and _holds(self._box, point):
            if geometry.type() == _KINDS.PolygonGeometry:
                self._outlines[len(self.city.layers["places"])] = geometry
            self.city.add("places", Row(point, category, name, element))
        if named and _holds(self._names_box, point):
            self.city.add("names", Row(point, district, name, element))

    def _add_clipped(self, layer: str, row: Row) -> None:
        bounds = row.geometry.boundingBox()
        if not self._windows or any(window.contains(bounds) for window in self._windows):
            parts = [QgsGeometry(row.geometry)]
        else:
            windows = map(QgsGeometry.fromRect, filter(bounds.intersects, self._windows))
            parts = [row.geometry.intersection(window) for window in windows]
        for part in parts:
            part.convertGeometryCollectionToSubclass(row.geometry.type())
            if part.type() == row.geometry.type() and not part.isEmpty():
                self.city.add(layer, row._replace(geometry=part))


def _condition(key: str) -> str:
    """Lets GDAL skip most of what is of no use, such as buildings, without a call to Python."""
    if key in ("highway", "building", "natural"):
        return f'"{key}" IN {(*_WANTED[key], "")}'
    return f'"{key}" IS NOT NULL'


def _element_id(feature: Any, layer: str) -> str:
    """Such as node/1, way/1 or relation/1."""
    own = feature.GetFieldAsString("osm_id")
    if layer == "multipolygons" and not own:
        return f"way/{feature.GetFieldAsString('osm_way_id')}"
    return f"{ {'points': 'node', 'lines': 'way'}.get(layer, 'relation') }/{own}"


def _holds(box: Box | None, point: QgsGeometry) -> bool:
    if point.isEmpty():
        return False
    return (box or Box(-180, -90, 180, 90)).holds(point.asPoint().x(), point.asPoint().y())


def _enclosed(line: QgsGeometry) -> QgsGeometry:
    """The polygon within a closed way. Any other way stays a line."""
    ring = line.constGet()
    if ring.numPoints() < 4 or not ring.isClosed():
        return line
    return line.convertToType(_KINDS.PolygonGeometry)


def _valid_area(polygon: QgsGeometry) -> QgsGeometry:
    valid = polygon.makeValid()
    valid.convertGeometryCollectionToSubclass(_KINDS.PolygonGeometry)
    return valid


def _each_once(rows: list[Row], outlines: dict[int, QgsGeometry], progress: Progress) -> list[Row]:
    """Mappers often draw one place twice: as its grounds, and as a node or a building in them.

    An outline gives way to a smaller element within it that has its category and its name. A node
    also stands for an outline if one of the two has no name, which it then takes.
    """
    index, rows, dropped = QgsSpatialIndex(), list(rows), set()
    for at, row in enumerate(rows):
        index.addFeature(at, row.geometry.boundingBox())
    for done, (at, outline) in enumerate(outlines.items()):
        progress.step(done / len(outlines))
        outer = rows[at]
        for other in sorted(index.intersects(outline.boundingBox())):
            inner = rows[other]
            if other == at or inner.category != outer.category or other in dropped:
                continue
            same = inner.name.casefold() == outer.name.casefold()
            if other in outlines:
                same = same and bool(outer.name) and outlines[other].area() <= outline.area()
            else:
                same = same or not (inner.name and outer.name)
            if same and outline.intersects(inner.geometry):
                rows[other] = inner._replace(name=inner.name or outer.name)
                dropped.add(at)
                break
    return [row for at, row in enumerate(rows) if at not in dropped]


def _sea(coast: list[QgsGeometry], window: QgsRectangle, progress: Progress) -> list[QgsGeometry]:
    """The sea has no outline in OpenStreetMap. It is what lies to the right of the coastline."""
    if not coast or window.isEmpty():
        return []
    frame = QgsGeometry.fromRect(window)
    shores = [line.intersection(frame) for line in coast]
    shores = [part for each in shores for part in each.asGeometryCollection() if part.length() > 0]
    edges = QgsGeometry.unaryUnion([*coast, QgsGeometry(frame.constGet().boundary())])
    faces = QgsGeometry.polygonize([edges]).asGeometryCollection()
    faces = [face for face in faces if frame.contains(face.pointOnSurface())]
    index, engines = QgsSpatialIndex(), []
    for at, face in enumerate(faces):
        index.addFeature(at, face.boundingBox())
        engines.append(QgsGeometry.createGeometryEngine(face.constGet()))
        engines[-1].prepareGeometry()
    # A face with shores on both hands has a gap in its coast, as at the edge of a file.
    hands = [[0.0, 0.0] for _ in faces]
    for shore in shores:
        progress.check()
        for hand, probe in enumerate(_beside(shore)):
            for at in index.intersects(probe.boundingBox()):
                hands[at][hand] += shore.length() * engines[at].contains(probe.constGet())
    return [face for face, (left, right) in zip(faces, hands) if right > 20 * left]


def _beside(line: QgsGeometry) -> Iterator[QgsGeometry]:
    """A point just left of a line, and one just right of it."""
    corners = [complex(each.x(), each.y()) for each in line.asPolyline()]
    start, end = max(zip(corners, corners[1:]), key=lambda pair: abs(pair[1] - pair[0]))
    for turn in (1j, -1j):
        spot = (start + end) / 2 + turn * _STEP * (end - start) / abs(end - start)
        yield QgsGeometry.fromPointXY(QgsPointXY(spot.real, spot.imag))


def _in_order(path: Path, copy: Path, progress: Progress) -> Path:
    """An XML file, or a copy with the nodes first, without which GDAL would skip every way.

    Overpass Turbo's exports have the nodes of their ways last.
    """
    if not path.stat().st_size:
        return path
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        first_way = text.find(b"<way ")
        if first_way < 0:
            return path
        if text.find(b"<node ", first_way) < 0:
            way = text[first_way : text.find(b"</way>", first_way)]
            if b" lat=" in way or b"<center " in way:
                message = tr(
                    "{} lacks the nodes of its ways. Export it again, and end the query with: {}"
                )
                raise FileError(message.format(path.name, "(._;>;); out;"))
            return path
        with copy.open("wb") as ordered:
            ordered.write(b'<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6">\n')
            for kind in (b"node", b"way", b"relation"):
                seen = set()
                pattern = rb"<%b\s[^>]*?\bid=.(-?\d+)[^>]*?(?:/>|>.*?</%b>)" % (kind, kind)
                for number, element in _matches(pattern, text):
                    progress.check()
                    if number not in seen:
                        seen.add(number)
                        ordered.write(element + b"\n")
            ordered.write(b"</osm>\n" if text[-100:].rstrip().endswith(b"</osm>") else b"<")
    return copy


def _matches(pattern: bytes, text: Any) -> Iterator[tuple[bytes, bytes]]:
    """Each match's first group and its whole. No match stays open on the mapped file."""
    compiled, at = re.compile(pattern, re.DOTALL), 0
    while match := compiled.search(text, at):
        at = match.end()
        yield match[1], match[0]
