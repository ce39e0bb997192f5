"""Further layers in an atlas: their tiles for the exact search, and their sums for the shortlist.

No hash code knows these layers, so their sums in blocks and windows are kept as bytes.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.blocks import SPAN
from ..embedding.counts import ONE
from ..embedding.estimates import BlockRectangles, Rows, chunks, from_levels, to_levels
from ..embedding.further_grid import SIDE, LayerGrid, Place
from ..embedding.further_stored import StoredSource
from ..embedding.part import Parts, Term
from ..embedding.profile import LayerProfile
from ..embedding.tables import Vectors
from ..embedding.tiles import CELL
from ..further import FurtherLayer, LayerReading
from ..further.binning import OUTSIDE, Binning
from ..further.scale import LayerScale
from ..further.source import Content
from ..measures.further_layer import INDEXED_UNIT, FurtherPart
from ..progress import Progress
from ..regions.grid import Box, CellIndex, Ints, cell_keys, cells_of
from ..regions.points import Points
from .pages import Column, PageReader, PageWriter

# Ground further than this many cells from any point may be left out, and is then no data.
_MARGIN = SIDE // 2
_TILES_IN_COLUMN = 32
_ARRAYS = ("typical", "usual_size", "filler", "doubt")

# Rectangles are tried round a window's neighbours too, and reach this many blocks from its middle.
_REACH = 4


def write_tiles(
    pages: PageWriter, grids: Sequence[LayerGrid], points: Points, progress: Progress
) -> None:
    """Each layer's tiles at one cell size, with a row for each plane."""
    size = grids[0].cell_size
    index = CellIndex(np.unique(cell_keys(*cells_of(points.xy, size))))
    boxes = index.inhabited(index.hull(np.arange(len(index))).grown(_MARGIN), SIDE, _MARGIN)
    places = [(box.col // SIDE, box.row // SIDE) for box in boxes]
    pages.add(f"tiles_{size:g}", cell_keys(*np.array(places, np.int64).T), whole=True)
    for chunk, rows in enumerate(chunks(len(places), _TILES_IN_COLUMN)):
        for number, grid in enumerate(grids):
            planes = []
            for row in rows.tolist():
                progress.step(rows[0] / len(places))
                planes.append(grid.planes(places[row]).reshape(SIDE * SIDE, -1).T)
            pages.add(f"layer_{number}_{size:g}_{chunk}", np.concatenate(planes))


def describe_layer(layer: FurtherLayer, scales: Mapping[float, LayerScale]) -> dict[str, Any]:
    """All of a layer but its tiles, as JSON."""
    source = layer.source
    return {
        "name": layer.name,
        "weight": layer.weight,
        "reading": source.reading.value,
        "labels": source.labels,
        "dimension": source.dimension,
        "scales": {
            f"{size:g}": {
                "surface": scale.binning.surface,
                "classes": scale.binning.classes,
                "quantiles": [each.tolist() for each in scale.binning.quantiles],
                **{name: getattr(scale, name).tolist() for name in _ARRAYS},
            }
            for size, scale in scales.items()
        },
    }


def read_layers(pages: PageReader) -> tuple[FurtherLayer, ...]:
    """The layers of an open atlas. They can be read for as long as it is open."""
    lock = threading.Lock()
    return tuple(
        FurtherLayer(str(saved["name"]), AtlasSource(pages, number, lock), float(saved["weight"]))
        for number, saved in enumerate(pages.header.get("layers", ()))
    )


class AtlasSource(StoredSource):
    """The search reads its layers on several threads, which share the file and so the `lock`."""

    def __init__(self, pages: PageReader, number: int, lock: Any) -> None:
        saved = pages.header["layers"][number]
        self._pages, self._number, self._lock, self.content = pages, number, lock, Content()
        self.reading, self.dimension = LayerReading(saved["reading"]), range(3)[saved["dimension"]]
        self.labels = tuple(map(str, saved["labels"]))
        self._scales = {size: self._restored(each) for size, each in saved["scales"].items()}
        self._keys: dict[float, NDArray[np.int64]] = {}

    def scale(self, cell_size: float) -> LayerScale:
        return self._scales[f"{cell_size:g}"]

    def tile(self, cell_size: float, place: Place) -> NDArray[np.float32]:
        shape = len(self.labels), self.scale(cell_size).binning.width + 4
        key, count = cell_keys(*np.array(place, np.int64)), shape[0] * shape[1]
        with self._lock:
            if cell_size not in self._keys:
                self._keys[cell_size] = self._pages.column(f"tiles_{cell_size:g}", "i").read()
            keys = self._keys[cell_size]
            at = int(keys.searchsorted(key))
            if at < len(keys) and keys[at] == key:
                chunk, row = divmod(at, _TILES_IN_COLUMN)
                name = f"layer_{self._number}_{cell_size:g}_{chunk}"
                rows = np.arange(row * count, (row + 1) * count, dtype=np.int64)
                planes = self._pages.column(name, "f", SIDE * SIDE)[rows]
                return planes.T.reshape(SIDE, SIDE, *shape)
        unknown = np.zeros((SIDE, SIDE, *shape), np.float32)
        unknown[..., OUTSIDE] = cell_size**2
        return unknown

    def _restored(self, saved: Mapping[str, Any]) -> LayerScale:
        quantiles = tuple(np.array(each, np.float64).reshape(2, -1) for each in saved["quantiles"])
        classes = tuple(map(str, saved["classes"]))
        binning = Binning(self.reading, bool(saved["surface"]), classes, quantiles)
        typical, usual_size, filler, doubt = (
            np.array(saved[name], np.float64).reshape(len(self.labels), -1) for name in _ARRAYS
        )
        positive = np.hstack([typical, usual_size, doubt])
        if not (np.isfinite(positive).all() and (positive > 0).all() and (filler >= 0).all()):
            raise ValueError("the scale of a further layer is out of range")
        filler = filler.reshape(len(self.labels), binning.width)
        return LayerScale(binning, typical[:, 0], usual_size[:, 0], filler, doubt[:, 0])


@dataclass(frozen=True, eq=False)
class LayerBlocks:
    """The layers' `levels` in the blocks round the windows, and those of the `windows` in order."""

    side: int
    profile: LayerProfile
    columns: dict[str, slice]
    index: CellIndex
    levels: Rows
    windows: Column | None = None

    @classmethod
    def read(
        cls, pages: PageReader, number: int, side: int, profile: LayerProfile, parts: Parts
    ) -> LayerBlocks:
        """The blocks on the grid of this `number`, for the further ones among some `parts`."""
        columns, width = {}, 0
        for part in parts:
            if isinstance(part, FurtherPart):
                start, width = width, width + part.grid.scale.width
                columns[part.source] = slice(start, width)
        index = CellIndex(pages.column(f"layer_blocks_{number}", "i").read())
        levels, windows = (
            pages.column(f"layer_{name}_{number}", "u", width) for name in ("levels", "windows")
        )
        return cls(side, profile, columns, index, levels, windows)

    def window_costs(self, terms: Sequence[Term], area: float) -> Vectors:
        """The terms' part of each window's squared distance, had it the query's `area` in cells."""
        costs, factor = [], np.float32(INDEXED_UNIT * area / (SPAN * self.side) ** 2)
        for page in self.windows.pages() if self.windows else ():
            roots, total = np.sqrt(from_levels(page) * factor), np.zeros(len(page), np.float32)
            for term in terms:
                gaps = roots[:, self.columns[term.part.source]] - term.queries[0]
                total += term.cost.of(np.einsum("ij,ij->i", gaps, gaps))
            costs.append(total)
        return np.concatenate(costs)


def write_blocks(
    pages: PageWriter,
    number: int,
    grids: Sequence[LayerGrid],
    side: int,
    profile: LayerProfile,
    corners: Ints,
    progress: Progress,
) -> None:
    """The layers round the windows with these south-west `corners`, on the grid of a `number`."""
    keys = cell_keys(*corners + SPAN // 2)
    for step in (cell_keys(*np.eye(2, dtype=np.int64))).tolist():
        keys = np.unique(keys[:, None] + np.arange(-_REACH, _REACH + 1, dtype=np.int64) * step)
    index = CellIndex(keys)
    boxes = index.inhabited(index.hull(np.arange(len(index))), max(SIDE // side, 1), 0)
    levels = np.empty((len(index), sum(grid.scale.width for grid in grids)), np.uint8)
    for done, box in enumerate(boxes):
        progress.step(done / len(boxes))
        sums, held = np.dstack([_block_sums(grid, box, side) for grid in grids]), index.in_box(box)
        sums = sums[index.cols[held] - box.col, index.rows[held] - box.row]
        levels[held] = to_levels(sums / (ONE * INDEXED_UNIT))
    every = LayerBlocks(side, profile, {"": slice(None)}, index, levels)
    ends, windows = np.array([[-0.5, 0.5]]) * SPAN * side, []
    for rows in chunks(corners.shape[1], 2**14):
        squares = BlockRectangles(every, corners[:, rows] + SPAN // 2, (ends, ends))
        windows.append(to_levels(squares.sums(squares.values(""))[:, 0]))
    pages.add(f"layer_blocks_{number}", index.keys, whole=True)
    pages.add(f"layer_levels_{number}", levels)
    pages.add(f"layer_windows_{number}", np.concatenate(windows), whole=True)


def _block_sums(grid: LayerGrid, blocks: Box, side: int) -> NDArray[Any]:
    box = Box(*(each * side for each in blocks))
    cells = np.zeros((box.width, box.height, grid.scale.width))
    for _, part, tile, whole in grid.patches([box], CELL):
        cells[part.within(box)] = tile.values[part.within(whole)]
    return np.asarray(cells.reshape(blocks.width, side, blocks.height, side, -1).sum(axis=(1, 3)))
