"""The atlas file, open: its shards as one layer and one index."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import spans
from ..cache import shared_cache
from ..embedding.blocks import SPAN, Blocks, block_columns, block_side
from ..embedding.part import Parts
from ..embedding.tables import Vectors
from ..errors import FileError, InputError
from ..language import tr
from ..measures.catalogue import measure_of
from ..progress import SILENT, Progress
from ..regions.grid import Box, CellIndex, Ints, cell_keys
from ..regions.metric import MetricFrame, padded
from ..regions.points import Bounds, Points
from ..regions.zones import WorldFrame
from .further_layers import LayerBlocks
from .hashing import input_size
from .pages import READING, Column, JoinedColumns, PageReader
from .settings import VERSION, AtlasSettings
from .shards import StoredPoints, touching

_REMEDY = "Copy it again, or build it again."
# A guess at the memory of an atlas's model, labels and directories.
_KEPT_BYTES = 2**24


class StoredBlocks:
    """The blocks of the grid of a `number`, in any shard. `part` opens the file of one."""

    def __init__(
        self, settings: AtlasSettings, number: int, part: Callable[[int], PageReader]
    ) -> None:
        self.side, self.profile = block_side(settings.model), settings.summary.profile
        self.size = self.side * settings.cell_sizes[number]
        self._parts = measure_of(settings.model).parts(settings.layout)
        self._width = max(span.stop for span in block_columns(self._parts, self.profile).values())
        # In blocks. One on an edge belongs to either side.
        self._shards = np.divide([padded(each, self.size) for each in settings.shards], self.size)
        self._number, self._open = number, part
        self._columns: dict[int, tuple[Column, Column]] = {}

    def within(self, bounds: Bounds) -> Blocks:
        """The blocks that reach into a rectangle in metres."""
        box, pieces = Box.around(bounds, self.size), []
        for shard in np.flatnonzero(touching(self._shards, np.divide(bounds, self.size))).tolist():
            keys, levels = self._stored(shard)
            index = CellIndex(keys.read())
            rows = index.in_box(box)
            pieces.append((index.keys[rows], levels[rows]))
        return self._joined(pieces)

    def round(self, middles: Ints, across: float, up: float) -> Blocks:
        """The blocks that reach within so many cells of the centres of some blocks (2, n)."""
        radii = np.array([max(math.ceil(cells / self.side - 0.5), 0) for cells in (across, up)])
        boxes, pieces = np.hstack([middles.T - radii, middles.T + radii + 1]), []
        for shard, edges in enumerate(self._shards):
            west, south, east, north = boxes[touching(boxes, edges)].T
            if len(west):
                cols, (keys, levels) = spans(west, east), self._stored(shard)
                ends = (cell_keys(cols, np.repeat(row, east - west)) for row in (south, north))
                rows, found = keys.between(*ends)
                pieces.append((found, levels[rows]))
        return self._joined(pieces)

    def _joined(self, pieces: list[tuple[Ints, NDArray[np.uint8]]]) -> Blocks:
        nothing = np.empty(0, np.int64), np.empty((0, self._width), np.uint8)
        keys, levels = map(np.concatenate, zip(nothing, *pieces))
        order = np.argsort(keys, kind="stable")
        index = CellIndex(keys[order])
        return Blocks(self.side, self._parts, self.profile, index, levels.take(order, axis=0))

    def _stored(self, shard: int) -> tuple[Column, Column]:
        if shard not in self._columns:
            column, number = self._open(shard).column, self._number
            self._columns[shard] = (
                column(f"blocks_{number}", "i"),
                column(f"levels_{number}", "u", self._width),
            )
        return self._columns[shard]


@dataclass(frozen=True, eq=False)
class Grid:
    """The index at one cell size: its blocks, and the key and packed code of each window.

    A window's key is that of its south-west block. `codes` and `windows` have a column for each
    shard. The head sees its inputs less `centre`. `squares` are the inhabited ones of a window's
    size.
    """

    cell_size: float
    blocks: StoredBlocks
    windows: Sequence[Column]
    codes: Sequence[Column]
    centre: Vectors
    squares: JoinedColumns | Ints


class Atlas(AtlasSettings):
    """An open atlas. Each shard has a part with its points and blocks, and one with its codes."""

    def __init__(self, pages: PageReader) -> None:
        super().__init__(pages)
        self._parts: dict[tuple[str, int], PageReader] = {}
        self._points: dict[int, StoredPoints] = {}
        self._grids: dict[float, Grid] = {}

    @property
    def frame(self) -> MetricFrame | WorldFrame:
        """What turns degrees into the atlas's metres, and back."""
        if not self.world and "longitude" not in self.source:
            raise InputError(tr("This atlas does not say where on the Earth it lies."))
        return self.world or MetricFrame(int(self.source["longitude"]))

    def grid(self, cell_size: float) -> Grid:
        """The index at one of `cell_sizes`."""
        if cell_size not in self._grids:
            self._grids[cell_size] = self._grid(self.cell_sizes.index(cell_size))
        return self._grids[cell_size]

    def layer_blocks(self, grid: Grid, parts: Parts) -> LayerBlocks | None:
        """The further layers on one of its grids, if it has any."""
        number = self.cell_sizes.index(grid.cell_size)
        side, profile = grid.blocks.side, grid.blocks.profile
        return LayerBlocks.read(self.pages, number, side, profile, parts) if self.layers else None

    def points(self, areas: Any, progress: Progress = SILENT) -> Points:
        """The points in some rectangles (n, 4), with the rest of the squares that they touch.

        The first square always comes too, since a finder needs a point.
        """
        pieces, edges = [], np.reshape(areas, (-1, 4))
        for shard, bounds in enumerate(self.shards):
            own = edges[touching(edges, bounds)]
            if len(own) or not shard:
                progress.check()
                stored = self._stored_points(shard)
                squares = stored.touched(own)
                pieces.append(stored.read(squares if shard else np.union1d(squares, [0])))
        return Points.joined(pieces)

    def _grid(self, number: int) -> Grid:
        parts = [self._shard_part("codes", shard) for shard in range(len(self.shards))]
        windows = [part.column(f"windows_{number}", "i") for part in parts]
        codes = [part.column(f"codes_{number}", "u", self.head.bits // 8) for part in parts]
        if list(map(len, windows)) != list(map(len, codes)):
            raise ValueError("its codes do not match its windows")
        squares: JoinedColumns | Ints
        if self.is_first_format:
            index = CellIndex(self.pages.column(f"blocks_{number}", "i").read())
            squares = np.unique(cell_keys(index.cols // SPAN, index.rows // SPAN))
        else:
            squares = JoinedColumns([part.column(f"inhabited_{number}", "i") for part in parts])
        return Grid(
            self.cell_sizes[number],
            StoredBlocks(self, number, lambda shard: self._shard_part("blocks", shard)),
            windows,
            codes,
            self.pages.column(f"centre_{number}", "f").read().reshape(input_size(self.model)),
            squares,
        )

    def _stored_points(self, shard: int) -> StoredPoints:
        if shard not in self._points:
            part = self._shard_part("blocks", shard)
            self._points[shard] = StoredPoints(part, self.region_size, self.keys, self.labels)
        return self._points[shard]

    def _shard_part(self, kind: str, shard: int) -> PageReader:
        if self.is_first_format:
            return self.pages
        if (kind, shard) not in self._parts:
            start, end = self.pages.header["parts"][kind][shard]
            self._parts[kind, shard] = self.pages.part(int(start), int(end))
        return self._parts[kind, shard]


class _AtlasFile:
    """An atlas that the cache keeps for the next search. Its file is open only while in use."""

    nbytes = _KEPT_BYTES

    def __init__(self) -> None:
        self.streams: list[BinaryIO] = []
        self.atlas: Atlas | None = None

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.streams[0].seek(offset, whence)

    def read(self, size: int) -> bytes:
        return self.streams[0].read(size)


@contextmanager
def _opened(path: str | Path) -> Iterator[Atlas]:
    with open(path, "rb") as stream:
        header, status = PageReader(stream).header, os.fstat(stream.fileno())
        if not 1 <= header["version"] <= VERSION:
            raise FileError(
                tr(
                    "{} has atlas format {}, but this version of Similar Regions reads up "
                    "to format {}. Update the plugin."
                ).format(path, header["version"], VERSION)
            )
        key = os.path.realpath(path), status.st_ino, status.st_size, status.st_mtime_ns
        file = shared_cache.get(key, _AtlasFile, _AtlasFile)
        # Some file systems keep times only to the second.
        if file.atlas and file.atlas.pages.header != header:
            file = _AtlasFile()
        try:
            with READING:
                file.streams.append(stream)
                atlas = file.atlas = file.atlas or Atlas(PageReader(cast(BinaryIO, file)))
            yield atlas
        finally:
            with READING:
                file.streams.remove(stream)


@contextmanager
def open_atlas(path: str | Path) -> Iterator[Atlas]:
    """An atlas, open within the block. Damage that a search comes upon is a `FileError` too."""
    try:
        with _opened(path) as atlas:
            yield atlas
    except OSError as error:
        raise FileError(
            tr("Cannot read {}: {}. Choose another atlas, or build one.").format(
                path, error.strerror or error
            )
        ) from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise FileError(
            tr("{} is damaged or is not an atlas ({}). {}").format(path, error, tr(_REMEDY))
        ) from error
