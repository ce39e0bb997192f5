"""A file of named arrays cut into pages, so that a few rows can be read without the rest.

The file is its signature, the pages, a directory in JSON, and last the directory's offset and the
signature again. Pages and directory are zlib streams, whose checksums reveal damage when read.
A file may hold other such files as its parts.
"""

from __future__ import annotations

import json
import math
import shutil
import struct
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import offsets, spans
from ..cache import shared_cache
from ..progress import SILENT, Progress

_SIGNATURE = b"\x89ATLAS\r\n"
_TRAILER = struct.Struct(f"<Q{len(_SIGNATURE)}s")
_SMALL_PAGE, _LARGE_PAGE = 2**13, 2**20
_MAX_DIRECTORY = 2**27
# No zlib stream unpacks to more than this many times its length.
_MAX_RATIO = 1032
# The cache keeps what has been read of an array of up to so many bytes.
_MOST_KEPT = 2**26
# A file's readers share its stream, and may be on several threads.
READING = threading.RLock()

Keys = NDArray[np.int64]


class PageWriter:
    """Writes arrays one after another. The file is complete only after `finish`."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._columns: dict[str, Any] = {}
        stream.write(_SIGNATURE)

    def add(
        self,
        name: str,
        array: NDArray[Any],
        progress: Progress = SILENT,
        whole: bool = False,
        compress: bool = True,
        ordered: bool = False,
    ) -> None:
        """Store an array: in small pages, or in large ones if it is always read `whole`.

        The directory has the first value of each page of an `ordered` one.
        """
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        row_bytes = array.itemsize * math.prod(array.shape[1:])
        step = max((_LARGE_PAGE if whole else _SMALL_PAGE) // row_bytes, 1)
        start, lengths = self._stream.tell(), []
        for first in range(0, len(array), step):
            progress.step(first / len(array))
            # Like bytes of all numbers go together, which packs far better.
            planes = array[first : first + step].view(np.uint8).reshape(-1, array.itemsize).T
            packer = zlib.compressobj(int(compress), strategy=zlib.Z_RLE)
            lengths.append(self._stream.write(packer.compress(planes.tobytes()) + packer.flush()))
        self._columns[name] = {
            "type": array.dtype.str,
            "shape": array.shape,
            "step": step,
            "start": start,
            "lengths": lengths,
            **({"firsts": array[::step].tolist()} if ordered else {}),
        }

    def add_part(self, path: Path) -> tuple[int, int]:
        """Store a whole file of pages, and say where it starts and ends."""
        start = self._stream.tell()
        with path.open("rb") as part:
            shutil.copyfileobj(part, self._stream, _LARGE_PAGE)
        return start, self._stream.tell()

    def finish(self, header: Mapping[str, Any]) -> None:
        """Write the directory, with whatever else describes the file."""
        offset = self._stream.tell()
        directory = json.dumps({**header, "columns": self._columns}, sort_keys=True)
        self._stream.write(zlib.compress(directory.encode()) + _TRAILER.pack(offset, _SIGNATURE))


class PageReader:
    """Reads the directory at once, and pages on demand. Damage raises `ValueError`."""

    def __init__(self, stream: BinaryIO, start: int = 0, end: int | None = None) -> None:
        self._stream, self._start = stream, stream.seek(start)
        self._columns: dict[str, Column] = {}
        if stream.read(len(_SIGNATURE)) != _SIGNATURE:
            raise ValueError("it does not begin like one")
        self._end = (stream.seek(0, 2) if end is None else end) - _TRAILER.size
        stream.seek(max(self._end, 0))
        trailer = stream.read(_TRAILER.size)
        if self._end < start + len(_SIGNATURE) or not trailer.endswith(_SIGNATURE):
            raise ValueError("its end is missing, as after an interrupted copy")
        offset = stream.seek(min(start + _TRAILER.unpack(trailer)[0], self._end))
        self.header = json.loads(_unpacked(stream.read(self._end - offset), _MAX_DIRECTORY))

    def part(self, start: int, end: int) -> PageReader:
        """A file that `add_part` has stored in this one."""
        if not 0 < start < end <= self._end:
            raise ValueError("a part of it is not where it declares")
        with READING:
            return PageReader(self._stream, start, end)

    def copy_arrays(self, writer: PageWriter) -> None:
        """Store every array in another file, each to be read whole."""
        for name, entry in self.header["columns"].items():
            array = Column(self._stream, entry, self._start, self._end).read()
            writer.add(name, array, whole=True)

    def column(self, name: str, kinds: str, *row_shape: int) -> Column:
        """An array whose type is of one of NumPy's `kinds`, and whose rows have this shape."""
        if name not in self._columns:
            entry = self.header["columns"][name]
            self._columns[name] = Column(self._stream, entry, self._start, self._end)
        column = self._columns[name]
        if column.dtype.kind not in kinds or column.shape[1:] != row_shape:
            raise ValueError(f"{name} has the wrong type or shape")
        return column


class _Kept:
    """Room for a whole array, of which some pages have been `read`."""

    def __init__(self, pages: int, page: tuple[int, ...], dtype: Any) -> None:
        self.read, self.pages = np.zeros(pages, bool), np.empty((pages, *page), dtype)
        self.rows, self.nbytes = self.pages.reshape(-1, *page[1:]), self.pages.nbytes


class Column:
    """An array in the file."""

    def __init__(self, stream: BinaryIO, entry: Mapping[str, Any], start: int, end: int) -> None:
        self._stream, self._step, self._firsts = stream, int(entry["step"]), entry.get("firsts")
        self.dtype, self.shape = np.dtype(entry["type"]), tuple(map(int, entry["shape"]))
        self._row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])
        self._offsets = np.cumsum([start + entry["start"], *entry["lengths"]], dtype=np.int64)
        stored = int(self._offsets[-1] - self._offsets[0])
        if not (
            0 < self._step * self._row_bytes <= _LARGE_PAGE
            and len(self._offsets) - 1 == -(-len(self) // self._step)
            and (np.diff(self._offsets, prepend=0) > 0).all()
            and self._offsets[-1] <= end
            and len(self) * self._row_bytes <= _MAX_RATIO * stored
        ):
            raise ValueError("an array is not of the size that it declares")

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: NDArray[np.integer]) -> NDArray[Any]:
        """Some rows, in the order given. Only their pages are read."""
        if len(rows) and not 0 <= rows.min() <= rows.max() < len(self):
            raise ValueError("it refers to rows that it lacks")
        pages = rows // self._step
        wanted = np.bincount(pages) > 0
        if 0 < len(self) * self._row_bytes <= _MOST_KEPT:
            return self._kept(np.flatnonzero(wanted)).take(rows, axis=0)
        skipped = np.cumsum(~wanted, dtype=np.int64) * self._step
        return self._joined(np.flatnonzero(wanted).tolist()).take(rows - skipped[pages], axis=0)

    def between(self, lows: Keys, highs: Keys) -> tuple[Keys, Keys]:
        """In an ordered array, the rows and the values that lie in any of some half-open ranges."""
        if self._firsts is None or len(self) * self._row_bytes <= _LARGE_PAGE:
            rows = _in_ranges(self._whole, lows, highs)
            return rows, self._whole[rows]
        firsts = np.array(self._firsts, np.int64).reshape(len(self._offsets) - 1)
        starts = np.maximum(firsts.searchsorted(lows, "right") - 1, 0)
        pages = np.flatnonzero(np.bincount(spans(starts, firsts.searchsorted(highs))))
        values = self._joined(pages.tolist())
        found = _in_ranges(values, lows, highs)
        return pages[found // self._step] * self._step + found % self._step, values[found]

    @property
    def _whole(self) -> NDArray[Any]:
        return shared_cache.get("whole", self.read, self)

    def _kept(self, pages: NDArray[np.integer]) -> NDArray[Any]:
        """All rows, of which at least those on some pages are filled in."""
        count, page = len(self._offsets) - 1, (min(self._step, len(self)), *self.shape[1:])
        kept = shared_cache.get("pages", lambda: _Kept(count, page, self.dtype), self)
        missing = pages[~kept.read[pages]]
        if len(missing):
            rows = self._joined(missing.tolist())
            kept.rows[spans(missing * page[0], (missing + 1) * page[0])[: len(rows)]] = rows
            kept.read[missing] = True
        return kept.rows

    def read(self) -> NDArray[Any]:
        """All rows."""
        return self._joined(list(range(len(self._offsets) - 1)))

    def pages(self) -> Iterator[NDArray[Any]]:
        """All rows, a page at a time."""
        return (self._joined([page]) for page in range(len(self._offsets) - 1))

    def _joined(self, pages: list[int]) -> NDArray[Any]:
        sizes = [min(self._step, len(self) - page * self._step) * self._row_bytes for page in pages]
        width, done = self.dtype.itemsize, 0
        joined = np.empty((sum(sizes) // width, width), np.uint8)
        for page, size in zip(pages, sizes):
            start, end = self._offsets[page : page + 2].tolist()
            with READING:
                self._stream.seek(start)
                packed = self._stream.read(end - start)
            planes = np.frombuffer(_unpacked(packed, size), np.uint8)
            joined[done : done + size // width] = planes.reshape(width, size // width).T
            done += size // width
        array = joined.view(self.dtype).reshape(-1, *self.shape[1:])
        if self.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError("it holds numbers that are not finite")
        return array


class JoinedColumns:
    """Arrays of numbers, each in its own file, as if they stood end to end."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._starts = offsets(np.array(list(map(len, columns)), np.int64))

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, rows: NDArray[np.integer]) -> Keys:
        owners = self._starts.searchsorted(rows, "right") - 1
        found = np.empty(len(rows), np.int64)
        for owner in np.flatnonzero(np.bincount(owners)).tolist():
            own = owners == owner
            found[own] = self._columns[owner][rows[own] - self._starts[owner]]
        return found


def _in_ranges(ordered: Keys, lows: Keys, highs: Keys) -> Keys:
    starts, ends = (
        np.bincount(ordered.searchsorted(each), minlength=len(ordered) + 1)
        for each in (lows, highs)
    )
    return np.flatnonzero(np.cumsum(starts - ends, dtype=np.int64)).astype(np.int64)


def _unpacked(data: bytes, most: int) -> bytes:
    unpacker = zlib.decompressobj()
    try:
        unpacked = unpacker.decompress(data, most + 1)
    except zlib.error as error:
        raise ValueError("a part of it fails its checksum") from error
    if not unpacker.eof:
        raise ValueError("a part of it is incomplete")
    return unpacked
