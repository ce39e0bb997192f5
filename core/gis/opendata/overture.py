"""Overture's places and district names, from the map tiles that its catalogue links to."""

from __future__ import annotations

import json
import math
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from osgeo import gdal
from qgis.core import QgsGeometry, QgsPointXY

from ...errors import FileError, LimitError
from ...language import tr
from ...limits import MAX_TILE_BYTES
from ...progress import Progress
from ..outputs.datasets import made
from .area import Box
from .city import NAMES_MARGIN_KM, OSM_CREDIT, City, Credit, Row, clean_name, reading
from .client import Downloads, ServiceError, get, host, quoted
from .pmtiles import Archive, ArchiveError, Tile, small_tiles

# A place with a lower confidence, from 0 to 1, most likely does not exist.
LEAST_CONFIDENCE = 0.3
_DISTRICTS = ("locality", "borough", "macrohood", "neighborhood", "microhood")
_PLACEHOLDERS = ("", "yes", "other", "unknown", "none", "null")
_FIELDS = ["id", "@name", "names", "confidence", "operating_status", "subtype"]
_FIELDS += ["basic_category", "taxonomy", "categories"]
_ATTRIBUTION = "https://docs.overturemaps.org/attribution"
_CREDITS = {
    "places": Credit(
        "© Overture Maps Foundation", "CDLA Permissive 2.0, Apache 2.0 and CC0", _ATTRIBUTION
    ),
    # Overture's divisions come mostly from OpenStreetMap.
    "names": OSM_CREDIT,
}
# Tiles have come later than their release, so the ones before it are tried too.
_RELEASES = 3
_CATALOGUE_BYTES = 2**24
_EARTH_RADIUS = 6_378_137

Fields = dict[str, Any]


def download_overture(box: Box, url: str, downloads: Downloads, progress: Progress) -> City:
    """`url` is that of a catalogue, or of one archive of places."""
    source = tr("Overture Maps, through {}").format(host(url))

    def archive(link: str) -> Archive:
        return Archive(_Remote(link, downloads, progress).read)

    try:
        if urlsplit(url).path.lower().endswith(".pmtiles"):
            return _read(archive(url), None, box, source, progress)
        progress.info(tr("Looking for Overture's newest release."))
        catalogue = _Catalogue(url, archive, progress)
        places, release = catalogue.newest("places")
        if places is None:
            raise ServiceError(tr("The catalogue at {} has no tiles of places.").format(host(url)))
        divisions, _ = catalogue.newest("divisions")
        progress.info(tr("Getting the places of the release {}.").format(release))
        city = _read(places, divisions, box, source, progress)
    except ArchiveError as error:
        downloads.clear()
        raise ServiceError(tr("The tiles from {} are damaged.").format(host(url))) from error
    city.date = release
    return city


def read_overture_file(path: Path, box: Box | None, progress: Progress) -> City:
    """A local archive of places. Its names come from divisions.pmtiles, if that lies beside it."""
    source = tr("Overture Maps, from the file {}").format(path.name)
    beside = path.with_name("divisions.pmtiles")
    try:
        divisions = Archive(partial(_file_bytes, beside)) if beside.is_file() else None
        return _read(Archive(partial(_file_bytes, path)), divisions, box, source, progress)
    except ArchiveError as error:
        names = tr(" or ").join(dict.fromkeys(p.name for p in (path, beside) if p.is_file()))
        text = tr("{} is damaged, incomplete or not a PMTiles file of gzipped vector tiles.")
        raise FileError(text.format(names)) from error


def _file_bytes(path: Path, span: range) -> bytes:
    with path.open("rb") as file:
        file.seek(min(span.start, path.stat().st_size))
        return file.read(len(span))


class _Remote:
    """Parts of a file on a server. Those that have arrived are kept until the file changes."""

    def __init__(self, url: str, downloads: Downloads, progress: Progress) -> None:
        self._url, self._downloads, self._progress = url, downloads, progress
        self._version = ""

    def read(self, span: range) -> bytes:
        key = f"{self._url} {self._version} {span}"
        if self._downloads.path(key).exists():
            return self._downloads.path(key).read_bytes()
        reply = get(self._url, len(span), self._progress, span)
        sent, _, size = reply.headers.get("content-range", "").partition("/")
        if sent != f"bytes {span[0]}-{span[-1]}" or len(reply.body) != len(span):
            text = tr("{} sent another part of a file than was asked for.")
            raise ServiceError(text.format(host(self._url)))
        version = f"{size} {reply.headers.get('etag')}"
        if not self._version:  # The header is always fetched anew, to learn this.
            self._version = version
        elif version != self._version:
            raise ServiceError(tr("The file at {} has just changed.").format(host(self._url)))
        else:
            self._downloads.keep(key, reply.body)
        return reply.body


class _Catalogue:
    """A STAC catalogue: it links to releases, those to themes, and a theme to its tiles."""

    def __init__(self, url: str, archive: Callable[[str], Archive], progress: Progress) -> None:
        self._archive, self._progress = archive, progress
        self._pages: dict[str, tuple[str, Fields]] = {}
        # A release is named by its date.
        children = self._links(url, "child")
        children.sort(key=lambda each: (each[1].get("latest") is True, each[0]), reverse=True)
        self._releases = [link for link, _ in children[:_RELEASES]]

    def newest(self, theme: str) -> tuple[Archive | None, str]:
        """The tiles of a theme in the newest release that has them, and that release's name."""
        for release in self._releases:
            try:
                for link, about in self._links(release, "child"):
                    if theme in (about.get("title"), *urlsplit(link).path.split("/")[-2:]):
                        for tiles, _ in self._links(link, "pmtiles"):
                            return self._archive(tiles), quoted(self._pages[release][1].get("id"))
            except ServiceError as error:
                if error.status not in (403, 404):  # A bucket says 403 of a file that it lacks.
                    raise
        return None, ""

    def _links(self, url: str, relation: str) -> list[tuple[str, Fields]]:
        """The addresses that a page links to. None leaves the web, or goes from https to http."""
        try:
            if url not in self._pages:
                reply = get(url, _CATALOGUE_BYTES, self._progress)
                self._pages[url] = reply.url, json.loads(reply.body)
            base, page = self._pages[url]
            links = [link for link in page["links"] if link.get("rel") == relation]
            found = [(urljoin(base, link["href"]), link) for link in links]
            schemes = ("https", urlsplit(base).scheme)
            return [each for each in found if urlsplit(each[0]).scheme in schemes]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            text = tr("The answer of {} is not Overture's catalogue.")
            raise ServiceError(text.format(host(url))) from error


def _read(
    places: Archive, divisions: Archive | None, box: Box | None, source: str, progress: Progress
) -> City:
    city = City({"places": [], "names": []}, _CREDITS, source)
    _add_points(city, places, box, progress.part(0, 0.9))
    if divisions and city.layers["places"]:
        if box is None:  # The file of names may be the whole world's.
            lons, lats = zip(*(row.geometry.asPoint() for row in city.layers["places"]))
            box = Box(min(lons), min(lats), max(lons), max(lats))
        city.layers["names"].clear()
        _add_points(city, divisions, box.grown(NAMES_MARGIN_KM), progress.part(0.9, 1), False)
    elif city.layers["places"] and not city.layers["names"]:
        progress.warn(tr("No tiles of Overture's divisions were found, so there are no names."))
    return city


def _add_points(
    city: City, archive: Archive, box: Box | None, progress: Progress, places: bool = True
) -> None:
    entries = archive.entries(box, progress)
    if sum(entry.length for entry in entries) > MAX_TILE_BYTES:
        text = tr("The area has more than {:,} MB of tiles. Choose a smaller extent.")
        raise LimitError(text.format(MAX_TILE_BYTES // 10**6))
    seen = set()
    for tile, content in archive.tiles(entries, progress):
        for piece in small_tiles(content):
            with reading(ArchiveError(), progress):
                points = list(_points(tile, piece))
            for lon, lat, district, fields in points:
                name = clean_name(fields.get("@name") or _primary(fields.get("names")))
                category = _district(fields, name) if district else _category(fields) * places
                own = clean_name(fields.get("id"))
                # A tile also holds the points just beyond its edges.
                key = district, own or (name, category, round(lon, 6), round(lat, 6))
                if category and key not in seen and (box is None or box.holds(lon, lat)):
                    seen.add(key)
                    point = QgsGeometry.fromPointXY(QgsPointXY(lon, lat))
                    city.add("names" if district else "places", Row(point, category, name, own))


def _points(tile: Tile, content: bytes) -> Iterator[tuple[float, float, bool, Fields]]:
    """Each point's longitude and latitude, whether it is a district, and its fields."""
    if not content:
        return
    path, dataset = f"/vsimem/{uuid.uuid4().hex}.pbf", None
    options = [f"X={tile.x}", f"Y={tile.y}", f"Z={tile.zoom}", "CLIP=NO", "METADATA_FILE="]
    gdal.FileFromMemBuffer(path, content)
    try:
        dataset = made(gdal.OpenEx(f"MVT:{path}", gdal.OF_VECTOR, ["MVT"], options))
        for layer in map(dataset.GetLayer, range(dataset.GetLayerCount())):
            if layer.GetName() not in ("place", "places", "division"):
                continue
            district, columns = layer.GetName() == "division", layer.GetLayerDefn()
            at = {name: n for name in _FIELDS if (n := columns.GetFieldIndex(name)) >= 0}
            for feature in layer:
                if (geometry := feature.GetGeometryRef()) is not None and not geometry.IsEmpty():
                    x, _, y, _ = (metres / _EARTH_RADIUS for metres in geometry.GetEnvelope())
                    lon, lat = math.degrees(x), math.degrees(math.asin(math.tanh(y)))
                    fields = {name: feature.GetField(n) for name, n in at.items()}
                    yield (lon + 180) % 360 - 180, lat, district, fields
    finally:
        dataset = None
        gdal.Unlink(path)


def _primary(nested: object) -> object:
    """In the tiles, a nested field is JSON text."""
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        return json.loads(nested).get("primary")  # type: ignore[arg-type]
    return None


def _category(fields: Fields) -> str:
    """A place's category in plain words, or "" if it is closed, very doubtful or of no kind."""
    confidence = fields.get("confidence")
    if isinstance(confidence, (int, float)) and confidence < LEAST_CONFIDENCE:
        return ""
    if "closed" in str(fields.get("operating_status")):
        return ""
    # Older releases have only `categories`.
    kind = fields.get("basic_category") or _primary(fields.get("taxonomy"))
    words = clean_name(kind or _primary(fields.get("categories"))).replace("_", " ")
    return words if re.fullmatch(r"\w[\w &'/,-]*", words) and words not in _PLACEHOLDERS else ""


def _district(fields: Fields, name: str) -> str:
    return str(fields["subtype"]) if name and fields.get("subtype") in _DISTRICTS else ""
