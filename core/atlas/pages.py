"""A file of named arrays cut into pages, so that a few rows can be read without the rest.

The file is its signature, the pages, a directory in JSON, and last the directory's offset and the
signature again. Pages and directory are zlib streams, whose checksums reveal damage when read.
"""

from __future__ import annotations

import json
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np

from ..arrays import NDArray
from ..progress import SILENT, Progress

_SIGNATURE = b"\x89ATLAS\r\n"
_TRAILER = struct.Struct(f"<Q{len(_SIGNATURE)}s")
_SMALL_PAGE, _LARGE_PAGE = 2**13, 2**20
_MAX_DIRECTORY = 2**27
# No zlib stream unpacks to more than this many times its length.
_MAX_RATIO = 1032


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
    ) -> None:
        """Store an array: in small pages, or in large ones if it is always read `whole`."""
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
        }

    def finish(self, header: Mapping[str, Any]) -> None:
        """Write the directory, with whatever else describes the file."""
        offset = self._stream.tell()
        directory = json.dumps({**header, "columns": self._columns}, sort_keys=True)
        self._stream.write(zlib.compress(directory.encode()) + _TRAILER.pack(offset, _SIGNATURE))


class PageReader:
    """Reads the directory at once, and pages on demand. Damage raises `ValueError`."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        if stream.read(len(_SIGNATURE)) != _SIGNATURE:
            raise ValueError("it does not begin like one")
        self._end = stream.seek(0, 2) - _TRAILER.size
        stream.seek(max(self._end, 0))
        trailer = stream.read()
        if self._end < len(_SIGNATURE) or not trailer.endswith(_SIGNATURE):
            raise ValueError("its end is missing, as after an interrupted copy")
        offset = stream.seek(min(_TRAILER.unpack(trailer)[0], self._end))
        self.header = json.loads(_unpacked(stream.read(self._end - offset), _MAX_DIRECTORY))

    def column(self, name: str, kinds: str, *row_shape: int) -> Column:
        """An array whose type is of one of NumPy's `kinds`, and whose rows have this shape."""
        column = Column(self._stream, self.header["columns"][name], self._end)
        if column.dtype.kind not in kinds or column.shape[1:] != row_shape:
            raise ValueError(f"{name} has the wrong type or shape")
        return column


class Column:
    """An array in the file."""

    def __init__(self, stream: BinaryIO, entry: Mapping[str, Any], end: int) -> None:
        self._stream, self._step = stream, int(entry["step"])
        self.dtype, self.shape = np.dtype(entry["type"]), tuple(map(int, entry["shape"]))
        self._row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])
        self._offsets = np.cumsum([entry["start"], *entry["lengths"]], dtype=np.int64)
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
        skipped = np.cumsum(~wanted, dtype=np.int64) * self._step
        return self._joined(np.flatnonzero(wanted).tolist()).take(rows - skipped[pages], axis=0)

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
            self._stream.seek(start)
            planes = np.frombuffer(_unpacked(self._stream.read(end - start), size), np.uint8)
            joined[done : done + size // width] = planes.reshape(width, size // width).T
            done += size // width
        array = joined.view(self.dtype).reshape(-1, *self.shape[1:])
        if self.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError("it holds numbers that are not finite")
        return array


def _unpacked(data: bytes, most: int) -> bytes:
    unpacker = zlib.decompressobj()
    try:
        unpacked = unpacker.decompress(data, most + 1)
    except zlib.error as error:
        raise ValueError("a part of it fails its checksum") from error
    if not unpacker.eof:
        raise ValueError("a part of it is incomplete")
    return unpacked
