"""OpenStreetMap from an Overpass server, one part of the area at a time."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote, urlsplit

from qgis.core import QgsNetworkAccessManager

from ...language import tr
from ...progress import Progress
from .area import Box
from .city import NAMES_MARGIN_KM, City
from .client import Downloads, OverloadError, ServiceError, get, host, quoted
from .osm import OsmReader
from .osm_tags import DISTRICTS, OUTLINED_DISTRICTS, WANTED

# The longest side of a part. One that overloads the server is quartered, at most this many times.
PART_KM, _SPLITS = 12, 3
_MOST_BYTES = 200_000_000
# A server holds a request for this many seconds before it starts on it.
_QUEUED = 15
_NAMED = {"node": DISTRICTS, "way": OUTLINED_DISTRICTS, "relation": OUTLINED_DISTRICTS}


def download_osm(box: Box, url: str, downloads: Downloads, progress: Progress) -> City:
    """Ask for each part in turn, and never for two at once."""
    url = _interpreter(url)
    reader = OsmReader(box, tr("OpenStreetMap, through the Overpass server {}").format(host(url)))
    parts = [
        part
        for side in box.sides()
        for part in side.split(*(max(math.ceil(km / PART_KM), 1) for km in side.km))
    ]
    waiting, done, number = [(part, 0) for part in parts], 0.0, 1
    while waiting:
        part, splits = waiting.pop(0)
        progress.info(tr("Getting part {} of {}.").format(number, number + len(waiting)))
        path = _download(part, splits < _SPLITS, url, downloads, progress)
        if path is None:
            waiting[:0] = [(quarter, splits + 1) for quarter in part.split(2, 2)]
            continue
        share = 0.95 / len(parts) / 4**splits
        damaged = ServiceError(tr("{} sent damaged data.").format(host(url)))
        try:
            reader.read(path, damaged, progress.part(done, done + share))
        except ServiceError:
            path.unlink()
            raise
        with path.open("rb") as file:
            if date := re.search(rb'osm_base="(\d{4}-\d\d-\d\d)', file.read(2000)):
                reader.city.date = date[1].decode()
        done, number = done + share, number + 1
        progress.step(done)
    return reader.finish(progress.part(0.95, 1))


def query(box: Box, seconds: int) -> str:
    """Overpass QL for all that a city needs in a box, with each element's members and nodes.

    A server reads the whole box for each statement that has a pattern, so many keys share one.
    That brings a few elements too many, which the reader drops.
    """
    unlisted = [key for key, values in WANTED.items() if not values]
    # Buildings have the same values as land has, and are far too many.
    listed = [key for key, values in WANTED.items() if values and key != "building"]
    values = _one_of(value for key in listed for value in WANTED[key])
    tests = [f'~"{_one_of(unlisted)}$"~"."', f'~"{_one_of(listed)}$"~"{values}(;|$)"']
    tests += [f'"building"="{value}"' for value in WANTED["building"]]
    statements = [_statement("nwr", test, box) for test in tests]
    for side in box.grown(NAMES_MARGIN_KM).sides():
        for kind, places in _NAMED.items():
            statements.append(_statement(kind, f'"place"~"{_one_of(places)}$"', side))
    return f"[out:xml][timeout:{seconds}];({''.join(statements)});(._;>;);out body;"


def _one_of(words: Iterable[str]) -> str:
    return f"^({'|'.join(dict.fromkeys(words))})"


def _statement(kind: str, test: str, box: Box) -> str:
    return f"{kind}[{test}]({box.south:.7f},{box.west:.7f},{box.north:.7f},{box.east:.7f});"


def _interpreter(url: str) -> str:
    """Lists of servers give their addresses with and without the last words."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/") or "/api"
    return parts._replace(path=f"{path}/interpreter" if path.endswith("/api") else path).geturl()


def _download(
    box: Box, may_split: bool, url: str, downloads: Downloads, progress: Progress
) -> Path | None:
    """The file of a part's whole answer, or None if the part must be split."""
    key = query(box, 0)
    if downloads.path(key).exists():
        return downloads.path(key)
    if downloads.path(f"split {key}").exists():
        return None
    # The server should give up before QGIS does, since it would work on for nobody.
    patience = QgsNetworkAccessManager.timeout() // 1000 or 1000
    text = quote(query(box, min(max(patience - _QUEUED, 25), 180)))
    try:
        asked = f"{url}{'&' if '?' in url else '?'}data={text}"
        body = get(asked, _MOST_BYTES, progress, introduce=True).body
        _check_whole(body, host(url))
    except OverloadError:
        if not may_split:
            raise
        downloads.keep(f"split {key}", b"split")
        return None
    return downloads.keep(key, body)


def _check_whole(body: bytes, server: str) -> None:
    """A server that runs out of time or memory still answers 200, and ends with a remark."""
    remark = re.search(rb"runtime error:([^<]*)</(?:remark|p)>", body[-5000:])
    if remark:
        reason = quoted(html.unescape(remark[1].decode(errors="replace"))).rstrip(". ")
        text = tr("{} sent only a part of the answer: {}.").format(server, reason)
        heavy = "timed out" in reason or "out of memory" in reason
        raise OverloadError(text) if heavy else ServiceError(text)
    if not re.match(rb"\s*(<\?xml[^>]*>\s*)?<osm[\s>]", body.removeprefix(b"\xef\xbb\xbf")[:500]):
        raise ServiceError(tr("The answer of {} is not OpenStreetMap data.").format(server))
    if not body[-100:].rstrip().endswith(b"</osm>") or b"<remark" in body:
        raise ServiceError(tr("{} sent only a part of the answer.").format(server))
