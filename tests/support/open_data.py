"""Stand-ins for the geocoder, Overpass and Overture on loopback, and the files that they serve."""

from __future__ import annotations

import csv
import gzip
import json
import math
import re
import shutil
import struct
import threading
import zlib
from collections import defaultdict
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit
from xml.sax.saxutils import quoteattr

PATHS = {"geocoder": "/search", "overpass": "/api/interpreter", "overture": "/catalog.json"}
TIMED_OUT = (
    b'<remark> runtime error: Query timed out in "print" at line 1 after 46 seconds. </remark>'
)
REPEATED = (
    b'<html><body><p><strong style="color:#FF0000">Error</strong>: runtime error: open64: 0 Success'
    b" /osm3s_osm_base Dispatcher_Client::request_read_and_idx::duplicate_query </p></body></html>"
)


class Answer(NamedTuple):
    """`cut` sends only so many bytes of the body. `stall` sends nothing until the server closes."""

    body: bytes
    status: int = 200
    headers: dict = {}  # noqa: RUF012
    cut: int | None = None
    stall: bool = False


class Services(ThreadingHTTPServer):
    """Answers from `cities`, `osm` and `files`, and logs `requests` as (path, headers).

    `mishap(path, answer)` may return another answer.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.addresses = {name: self.url + path for name, path in PATHS.items()}
        self.reset()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.cities, self.osm, self.files, self.requests = [], Osm(), {}, []
        self.mishap = lambda path, answer: None

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client may hang up."""

    def asked(self, part):
        return [path for path, _ in self.requests if part in path]

    def add_city(self, name, west, south, east, north, kind="boundary"):
        middle = {"lon": str((west + east) / 2), "lat": str((south + north) / 2)}
        box = list(map(str, (south, north, west, east)))
        self.cities.append({"display_name": name, "class": kind, "boundingbox": box, **middle})

    def add_release(self, name, **tiles):
        """The newest release of Overture, with these themes' archives."""
        root = json.loads(self.files.get("/catalog.json", b'{"links": []}'))
        older = [{**link, "latest": False} for link in root["links"]]
        link = {"rel": "child", "href": f"{self.url}/{name}/catalog.json", "latest": True}
        pages = {"/catalog.json": {"latest": name, "links": [link, *older]}}
        themes = ("buildings", "divisions", "places")
        children = [{"rel": "child", "href": f"./{theme}/catalog.json"} for theme in themes]
        pages[f"/{name}/catalog.json"] = {"id": name, "links": children}
        for theme in themes:
            links = [{"rel": "pmtiles", "href": f"{self.url}/tiles/{name}/{theme}.pmtiles"}]
            pages[f"/{name}/{theme}/catalog.json"] = {
                "id": theme,
                "links": links * (theme in tiles),
            }
            if tiles.get(theme):
                self.files[f"/tiles/{name}/{theme}.pmtiles"] = tiles[theme]
        self.files |= {path: json.dumps(page).encode() for path, page in pages.items()}

    def answer(self, path, headers):
        parts = urlsplit(path)
        given = {name: values[0] for name, values in parse_qs(parts.query).items()}
        if parts.path == PATHS["geocoder"]:
            word = given["q"].partition(",")[0].casefold()
            found = [city for city in self.cities if word in city["display_name"].casefold()]
            return Answer(json.dumps(found).encode())
        if parts.path == PATHS["overpass"]:
            return Answer(self.osm.select(given["data"]).xml())
        if parts.path not in self.files:
            return Answer(b"No such file", 404)
        body = self.files[parts.path]
        if "Range" not in headers:
            return Answer(body)
        first, last = map(int, re.findall(r"\d+", headers["Range"]))
        sent = f"bytes {first}-{min(last, len(body) - 1)}/{len(body)}"
        tag = f'"{zlib.crc32(body[:20000])}"'
        return Answer(body[first : last + 1], 206, {"Content-Range": sent, "ETag": tag})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        answer = self.server.answer(self.path, self.headers)
        answer = self.server.mishap(self.path, answer) or answer
        if answer.stall:
            self.server.closing.wait(60)
            return
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body[: answer.cut])

    def log_message(self, *_):
        pass


class Osm:
    """Nodes, ways and relations by their ids. Each is its content and its tags."""

    def __init__(self):
        self.node, self.way, self.relation = {}, {}, {}

    def add_node(self, lon, lat, **tags):
        self.node[len(self.node) + 1] = (lon, lat), tags
        return len(self.node)

    def add_way(self, corners, **tags):
        nodes = {corner: self.add_node(*corner) for corner in dict.fromkeys(corners)}
        self.way[len(self.way) + 1] = [nodes[corner] for corner in corners], tags
        return len(self.way)

    def add_square(self, lon, lat, half=0.0005, **tags):
        signs = ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))
        return self.add_way([(lon + x * half, lat + y * half) for x, y in signs], **tags)

    def add_relation(self, members, **tags):
        self.relation[len(self.relation) + 1] = members, tags

    def nodes_of(self, kind, number):
        content, _ = getattr(self, kind).get(number, ([], {}))
        if kind == "relation":
            return [n for k, ref, _ in content if k != "relation" for n in self.nodes_of(k, ref)]
        return [n for n in ([number] if kind == "node" else content) if n in self.node]

    def select(self, query):
        """What Overpass answers to a union of tag filters in boxes, with `>` for their members."""
        chosen, found = Osm(), defaultdict(list)
        statement = r'(\w+)\[(~?)"([^"]*)"([~=])"([^"]*)"\]\(([^)]*)\)'
        for kinds, loose, key, sign, value, box in re.findall(statement, query):
            keys = cache(re.compile(key if loose else f"^{key}$").search)
            values = cache(re.compile(value if sign == "~" else f"^{value}$").search)
            for kind in ("node", "way", "relation") if kinds == "nwr" else (kinds,):
                found[kind].append((keys, values, tuple(map(float, box.split(",")))))
        for kind in ("node", "way", "relation"):
            for number, (_, tags) in (each for each in getattr(self, kind).items() if each[1][1]):
                tests = [
                    box
                    for keys, values, box in found[kind]
                    for k in tags
                    if keys(k) and values(tags[k])
                ]
                spots = [self.node[n][0] for n in self.nodes_of(kind, number)] if tests else []
                if any(s <= y <= n and w <= x <= e for s, w, n, e in tests for x, y in spots):
                    self._copy(kind, number, chosen)
        return chosen

    def _copy(self, kind, number, target):
        if number in getattr(self, kind):
            content, _ = getattr(target, kind)[number] = getattr(self, kind)[number]
            members = {"node": [], "way": [("node", n, "") for n in content], "relation": content}
            for member, ref, _ in members[kind]:
                if member != "relation":
                    self._copy(member, ref, target)

    def xml(self, order=("node", "way", "relation")):
        lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<osm version="0.6">']
        lines.append('<meta osm_base="2026-05-04T03:02:01Z"/>')
        for kind in order:
            for number, (content, tags) in sorted(getattr(self, kind).items()):
                spot, inner = "", [f"<tag k={quoteattr(k)} v={quoteattr(tags[k])}/>" for k in tags]
                if kind == "node":
                    spot = f' lat="{content[1]:.7f}" lon="{content[0]:.7f}"'
                elif kind == "way":
                    inner[:0] = [f'<nd ref="{ref}"/>' for ref in content]
                else:
                    member = '<member type="{}" ref="{}" role={}/>'
                    inner[:0] = [member.format(k, ref, quoteattr(role)) for k, ref, role in content]
                end = f">{''.join(inner)}</{kind}>" if inner else "/>"
                lines.append(f'<{kind} id="{number}"{spot}{end}')
        return "\n".join([*lines, "</osm>\n"]).encode()

    @classmethod
    def from_pbf(cls, path):
        """Read without GDAL, so that it can be the oracle. The file has dense nodes."""
        osm, data, at = cls(), path.read_bytes(), 0
        while at < len(data):
            start = at + 4 + int.from_bytes(data[at : at + 4], "big")
            header = _message(data[at + 4 : start])
            at = start + header[3][0]
            if header[1] == [b"OSMData"]:
                osm._add_block(_message(zlib.decompress(_message(data[start:at])[3][0])))
        return osm

    def _add_block(self, block):
        words = [word.decode() for word in _message(block[1][0])[1]]
        for group in map(_message, block[2]):
            for dense in map(_message, group[2]):
                tags = iter(_numbers(b"".join(dense[10])))
                for number, lat, lon in zip(*(_deltas(dense[n]) for n in (1, 8, 9))):
                    own = {words[key]: words[next(tags)] for key in iter(tags.__next__, 0)}
                    self.node[number] = (lon / 1e7, lat / 1e7), own
            for field, table in ((3, self.way), (4, self.relation)):
                for each in map(_message, group[field]):
                    keys, values, roles, kinds = (
                        _numbers(b"".join(each[n])) for n in (2, 3, 8, 10)
                    )
                    members = [
                        (("node", "way", "relation")[kind], ref, words[role])
                        for kind, ref, role in zip(kinds, _deltas(each[9]), roles)
                    ]
                    tags = {words[key]: words[value] for key, value in zip(keys, values)}
                    table[each[1][0]] = (members if field == 4 else _deltas(each[8])), tags


def _number(stream):
    value = 0
    for count, byte in enumerate(stream):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value
    return None


def _numbers(data):
    stream = iter(data)
    return list(iter(lambda: _number(stream), None))


def _deltas(chunks):
    return list(accumulate((n >> 1) ^ -(n & 1) for n in _numbers(b"".join(chunks))))


def _message(data):
    stream, fields = iter(data), defaultdict(list)
    while (key := _number(stream)) is not None:
        value = _number(stream)
        fields[key >> 3].append(bytes(next(stream) for _ in range(value)) if key & 7 else value)
    return fields


def _packed(*numbers):
    data = bytearray()
    for number in numbers:
        while number > 127:
            data.append(number & 127 | 128)
            number >>= 7
        data.append(number)
    return bytes(data)


def _field(number, content):
    return _packed(number << 3 | 2, len(content)) + content


def _vector_tile(layer, points):
    keys, values, features = {}, {}, []
    for x, y, fields in points:
        pairs = [(keys, key) if n else (values, v) for key, v in fields.items() for n in (1, 0)]
        tags = [table.setdefault(item, len(table)) for table, item in pairs]
        moved = _packed(9, *(n << 1 ^ n >> 31 for n in (x, y)))
        features.append(_field(2, _field(2, _packed(*tags)) + b"\x18\x01" + _field(4, moved)))
    stored = [
        _field(1, value.encode()) if isinstance(value, str) else b"\x19" + struct.pack("<d", value)
        for value in values
    ]
    parts = [b"\x78\x02", _field(1, layer.encode()), *features]
    parts += [*(_field(3, key.encode()) for key in keys), *(_field(4, each) for each in stored)]
    return _field(3, b"".join(parts) + b"\x28" + _packed(4096))


def _directory(entries):
    numbers, runs, lengths, offsets = zip(*entries)
    steps = [b - a for a, b in zip((0, *numbers), numbers)]
    ends = [None, *(offset + length for offset, length in zip(offsets, lengths))]
    offsets = [0 if offset == end else offset + 1 for offset, end in zip(offsets, ends)]
    return gzip.compress(_packed(len(entries), *steps, *runs, *lengths, *offsets), mtime=0)


def pmtiles(points, layer="place", zoom=14, leaf=3):
    """An archive of (lon, lat, fields), with leaves. As in Overture's, tiles overlap a little."""
    from similar_regions.core.gis.opendata.pmtiles import Tile, tile_number

    tiles = defaultdict(list)
    for lon, lat, fields in points:
        x = round((lon + 180) / 360 * 4096 * 2**zoom)
        y = round((1 - math.log(math.tan(math.radians(45 + lat / 2))) / math.pi) * 2048 * 2**zoom)
        near = {((x + a) // 4096, (y + b) // 4096) for a in (-64, 64) for b in (-64, 64)}
        for column, row in near:
            number = tile_number(Tile(zoom, column % 2**zoom, row))
            tiles[number].append((x - 4096 * column, y - 4096 * row, fields))
    data, entries, leaves, root = b"", [], b"", []
    for number in sorted(tiles):
        tile = gzip.compress(_vector_tile(layer, tiles[number]), 1, mtime=0)
        entries.append((number, 1, len(tile), len(data)))
        data += tile
    for at in range(0, len(entries), leaf):
        directory = _directory(entries[at : at + leaf])
        root.append((entries[at][0], 0, len(directory), len(leaves)))
        leaves += directory
    about = {"vector_layers": [{"id": layer, "fields": {"id": "String"}}]}
    sections = [_directory(root), gzip.compress(json.dumps(about).encode(), mtime=0), leaves, data]
    starts = accumulate(map(len, sections), initial=127)
    spans = [n for start, section in zip(starts, sections) for n in (start, len(section))]
    bounds = [round(n * 1e7) for n in (-180, -85, 180, 85)]
    numbers = (*spans, *[len(entries)] * 3, 1, 2, 2, 1, zoom, zoom, *bounds, zoom, 0, 0)
    return struct.pack("<7sB11Q6B4iB2i", b"PMTiles", 3, *numbers) + b"".join(sections)


def overture_place(number, category="cafe", **fields):
    """The fields of one of Overture's places, in which nested ones are JSON text."""
    names = json.dumps({"primary": f"Place {number}"})
    usual = {"id": f"id-{number}", "names": names, "confidence": 0.9, "basic_category": category}
    return {key: value for key, value in (usual | fields).items() if value is not None}


def town_osm(seed=0, east=0.0):
    """The sample town as OpenStreetMap, with a name, streets and land use for each district."""
    from similar_regions.core.sample import sample_town

    town, osm = sample_town(seed), Osm()
    for lon, lat, category in zip(*(town.columns[n].tolist() for n in ("lon", "lat", "category"))):
        osm.add_node(lon + east, lat, shop=category)
    for line in town.streets.tolist():
        osm.add_way([(lon + east, lat) for lon, lat in line], highway="residential")
    for number, district in enumerate(town.districts):
        w, s, e, n = district.bounds
        lon, lat = (w + e) / 2 + east, (s + n) / 2
        osm.add_node(lon, lat, place="suburb", name=f"Quarter {seed}.{number}")
        osm.add_square(lon, lat, 0.002, landuse="retail" if "street" in district.kind else "forest")
    return osm


def singapore_osm(data, folder):
    """OpenStreetMap's tags, rebuilt from the points, roads, land use and names in `data`."""
    from osgeo import gdal

    from similar_regions.core.gis.opendata.osm_tags import PLACES

    osm = Osm()
    with gzip.open(Path(data, "test", "osm_singapore.csv.gz"), "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            value = "pitch" if row["key"] == "sport" else row["category"]
            key = next((key for key in PLACES if value in PLACES[key]), row["key"])
            osm.add_node(float(row["lon"]), float(row["lat"]), **{key: value})
    copy = shutil.copyfile(Path(data, "layers", "singapore.gpkg"), Path(folder, "mercator.gpkg"))
    layers = gdal.VectorTranslate("", str(copy), format="Memory", dstSRS="EPSG:4326")
    for feature in layers.GetLayer("places"):
        spot = feature.geometry().GetPoint_2D()
        osm.add_node(*spot, place=feature["class"], name=feature["name"] or "")
    for feature in layers.GetLayer("roads"):
        for line in feature.geometry():
            osm.add_way(line.GetPoints(), highway=feature["class"].replace("minor", "residential"))
    for feature in layers.GetLayer("land_use"):
        taught = feature["class"] in ("school", "college", "university", "hospital")
        for polygon in feature.geometry():
            use = "institutional" if taught else feature["class"]
            osm.add_way(polygon.GetGeometryRef(0).GetPoints(), landuse=use)
    return osm
