"""A reader of PMTiles version 3, an archive of map tiles, since many a GDAL has no driver for it.

An archive has a header, directories and the tiles' bytes. Tiles are numbered along Hilbert curves,
one zoom level after another, so that neighbours are mostly stored together.
"""

from __future__ import annotations

import math
import struct
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ...errors import SimilarRegionsError
from ...progress import Progress
from .area import Box

_HEADER = struct.Struct("<7sB11Q6B25x")
_PLAIN, _GZIP, _VECTOR_TILES = 1, 2, 1
# No honest directory or tile is larger, packed or unpacked.
_MOST_BYTES = 2**27
_MOST_ENTRIES, _MOST_DEPTH, _MOST_ZOOM = 2**21, 4, 18
# Tiles are fetched together while the unwanted bytes between them, and all of them, are few.
_GAP_BYTES, _BATCH_BYTES = 2**16, 2**23
# GDAL does not open a tile of over 10 MB, which a city's centre can be.
GDAL_TILE_BYTES, _CHUNK_FEATURES = 9_000_000, 3000


class ArchiveError(SimilarRegionsError):
    """Bytes that are not what the format demands. Whoever knows their source words the message."""


class Tile(NamedTuple):
    zoom: int
    x: int
    y: int


class Entry(NamedTuple):
    """Where the bytes of `run` tiles are, from the tile `number` on. A run of 0 is a directory."""

    number: int
    run: int
    length: int
    offset: int


class Archive:
    """Gives the tiles of the deepest zoom level, which alone hold every feature.

    `read` returns the bytes of a range, from a file or a server.
    """

    def __init__(self, read: Callable[[range], bytes]) -> None:
        self._read = read
        magic, version, *numbers = _HEADER.unpack(self._bytes(0, _HEADER.size))
        self._root = numbers[0], numbers[1]
        self._leaves, self._data = numbers[4], numbers[6]
        self._directory_packing, self._tile_packing, kind, _, self.zoom = numbers[12:17]
        if (magic, version, kind) != (b"PMTiles", 3, _VECTOR_TILES) or self.zoom > _MOST_ZOOM:
            raise ArchiveError

    def entries(self, box: Box | None, progress: Progress) -> list[Entry]:
        """An entry of its own for each stored tile that meets a box, or else for all."""
        first, end = _first_number(self.zoom), _first_number(self.zoom + 1)
        wanted: Sequence[int] = range(first, end)
        sides = [_corners(side, self.zoom) for side in box.sides()] if box else []
        count = sum((east - west + 1) * (south - north + 1) for west, north, east, south in sides)
        if box and count <= _MOST_ENTRIES // 8:
            wanted = sorted({tile_number(tile) for side in sides for tile in self._within(*side)})
            sides = []
        found = []
        for entry in self._walk(*self._root, wanted, end, _MOST_DEPTH, progress):
            _, x, y = tile_at(entry.number) if sides else (0, 0, 0)
            if not sides or any(w <= x <= e and n <= y <= s for w, n, e, s in sides):
                found.append(entry)
            if len(found) > _MOST_ENTRIES:
                raise ArchiveError
        return found

    def tiles(self, entries: list[Entry], progress: Progress) -> Iterator[tuple[Tile, bytes]]:
        """Each entry's tile, unpacked."""
        batches: list[list[Entry]] = []
        for entry in sorted(entries, key=lambda entry: (entry.offset, entry.length)):
            last = batches[-1] if batches else []
            near = last and entry.offset - last[-1].offset - last[-1].length <= _GAP_BYTES
            if near and entry.offset + entry.length - last[0].offset <= _BATCH_BYTES:
                last.append(entry)
            else:
                batches.append([entry])
        done = 0
        for batch in batches:
            start = batch[0].offset
            data = self._bytes(self._data + start, max(e.offset + e.length for e in batch) - start)
            for entry in batch:
                progress.step(done / len(entries))
                done, at = done + 1, entry.offset - start
                packed = data[at : at + entry.length]
                yield tile_at(entry.number), _unpacked(packed, self._tile_packing)

    def _within(self, west: int, north: int, east: int, south: int) -> Iterator[Tile]:
        for x in range(west, east + 1):
            for y in range(north, south + 1):
                yield Tile(self.zoom, x, y)

    def _walk(
        self, at: int, length: int, wanted: Sequence[int], end: int, depth: int, progress: Progress
    ) -> Iterator[Entry]:
        """The wanted tiles of a directory and its leaves, whose numbers are below `end`."""
        progress.check()
        if not depth:
            raise ArchiveError
        entries = _directory(_unpacked(self._bytes(at, length), self._directory_packing))
        for entry, following in zip(entries, [*(each.number for each in entries[1:]), end]):
            stop = min(entry.number + entry.run if entry.run else following, following, end)
            mine = wanted[bisect_left(wanted, entry.number) : bisect_left(wanted, stop)]
            if entry.run:
                yield from (entry._replace(number=number, run=1) for number in mine)
            elif mine:
                leaf = self._leaves + entry.offset
                yield from self._walk(leaf, entry.length, mine, stop, depth - 1, progress)

    def _bytes(self, start: int, length: int) -> bytes:
        sane = 0 < length <= _MOST_BYTES and 0 <= start < 2**50
        data = self._read(range(start, start + length)) if sane else b""
        if not data or len(data) != length:
            raise ArchiveError
        return data


def tile_number(tile: Tile) -> int:
    """A tile's place on the Hilbert curves.

    >>> [tile_number(Tile(1, x, y)) for x, y in ((0, 0), (0, 1), (1, 1), (1, 0))]
    [1, 2, 3, 4]
    """
    zoom, x, y = tile
    number = _first_number(zoom)
    for level in reversed(range(zoom)):
        side = 1 << level
        right, low = x // side, y // side
        number += side * side * (3 * right ^ low)
        x, y = _turned(x % side, y % side, side, right, low)
    return number


def tile_at(number: int) -> Tile:
    zoom = ((3 * number + 1).bit_length() - 1) // 2
    rest, x, y = number - _first_number(zoom), 0, 0
    for level in range(zoom):
        side, right = 1 << level, rest // 2 % 2
        low = (rest ^ right) % 2
        x, y = _turned(x, y, side, right, low)
        x, y, rest = x + side * right, y + side * low, rest // 4
    return Tile(zoom, x, y)


def small_tiles(tile: bytes) -> Iterator[bytes]:
    """A vector tile, or if GDAL would refuse its size, several that share out its features.

    A layer's features name their values by position in one list, which is most of the bytes. Each
    piece keeps the values that its own features name, and has blanks for the others.
    """
    if len(tile) <= GDAL_TILE_BYTES:
        yield tile
        return
    blank = _field(4, _field(1, b""))
    for layer in (content for number, content, _ in _fields(tile) if number == 3):
        fields = list(_fields(layer))
        features = [(content, whole) for number, content, whole in fields if number == 2]
        values = [whole for number, _, whole in fields if number == 4]
        rest = b"".join(whole for number, _, whole in fields if number not in (2, 4))
        for start in range(0, len(features), _CHUNK_FEATURES):
            contents, wholes = zip(*features[start : start + _CHUNK_FEATURES])
            tags = (tags for each in contents for number, tags, _ in _fields(each) if number == 2)
            used = {value for pairs in tags for value in _varints(pairs)[1::2]}
            kept = (value if at in used else blank for at, value in enumerate(values))
            yield _field(3, b"".join([rest, *wholes, *kept]))


def _first_number(zoom: int) -> int:
    return ((1 << 2 * zoom) - 1) // 3


def _turned(x: int, y: int, side: int, right: int, low: int) -> tuple[int, int]:
    """The curve is mirrored along a diagonal in the first and in the last quarter of a square."""
    if low:
        return x, y
    return (side - 1 - y, side - 1 - x) if right else (y, x)


def _corners(box: Box, zoom: int) -> tuple[int, int, int, int]:
    """The columns and rows of a box's outermost tiles: west, north, east and south."""

    def index(share: float) -> int:
        return min(max(math.floor(share * 2**zoom), 0), (1 << zoom) - 1)

    def row(lat: float) -> int:
        return index(0.5 - math.asinh(math.tan(math.radians(lat))) / math.tau)

    return index(box.west / 360 + 0.5), row(box.north), index(box.east / 360 + 0.5), row(box.south)


def _unpacked(data: bytes, packing: int) -> bytes:
    if packing == _PLAIN:
        return data
    unpacker = zlib.decompressobj(wbits=31)
    try:
        unpacked = unpacker.decompress(data, _MOST_BYTES) if packing == _GZIP else b""
    except zlib.error as error:
        raise ArchiveError from error
    if not unpacker.eof:
        raise ArchiveError
    return unpacked


def _directory(data: bytes) -> list[Entry]:
    """It is stored column by column. An offset of 0 means right after the entry before."""
    numbers = _varints(data) if 0 < len(data) <= 12 * _MOST_ENTRIES else [-1]
    count = numbers[0]
    if len(numbers) != 1 + 4 * count:
        raise ArchiveError
    steps, runs, lengths, offsets = (numbers[1 + n * count :][:count] for n in range(4))
    entries, end = [], 0
    for number, run, length, offset in zip(accumulate(steps), runs, lengths, offsets):
        entries.append(Entry(number, run, length, offset - 1 if offset else end))
        end = entries[-1].offset + length
    return entries


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number of seven bits to the byte, and the position after it."""
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    raise ArchiveError


def _varints(data: bytes) -> list[int]:
    numbers, at = [], 0
    while at < len(data):
        number, at = _varint(data, at)
        numbers.append(number)
    return numbers


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The number, the content and all the bytes of each field of a Protocol Buffers message."""
    at = 0
    while at < len(message):
        key, after = _varint(message, at)
        value, content = _varint(message, after)
        end = content + value if key % 8 == 2 else content
        if key % 8 not in (0, 2) or end > len(message):  # Layers and features have no other kinds.
            raise ArchiveError
        yield key // 8, message[content:end], message[at:end]
        at = end


def _field(number: int, content: bytes) -> bytes:
    head, length = bytearray([8 * number + 2]), len(content)
    while length >= 128:
        head.append(length % 128 + 128)
        length //= 128
    return bytes([*head, length]) + content
