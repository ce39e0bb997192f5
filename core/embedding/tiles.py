"""The CNN's features of a layer, computed tile by tile when first needed, and cached."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays import NDArray
from ..cache import shared_cache
from ..model.network import Network
from ..progress import SILENT, Progress
from ..regions.grid import Box, CellIndex, Ints, cell_keys
from ..regions.points import Points
from ..threads import in_parallel
from .counts import ONE, Counts

TILE = 36
CELL = (1, 1)
# A tile's column and row.
TilePlace = tuple[int, int]

# Sparse tiles go through the CNN together, up to this many cells and occupied cells at a time.
_BATCH_CELLS, _BATCH_OCCUPIED = 24_000, 1_200
_BOXES_AT_ONCE = 48
# Without tiles, the features of the last boxes are kept, up to so many cells.
_RECENT_CELLS = 2**17


class Patch(NamedTuple):
    """Cells that have features, sorted by column, and their fixed-point `values` (n, channels)."""

    cols: Ints
    rows: Ints
    values: NDArray[Any]

    @property
    def nbytes(self) -> int:
        return self.cols.nbytes + self.rows.nbytes + self.values.nbytes

    def columns(self, box: Box) -> Patch:
        """The cells in the columns of a box."""
        run = slice(*self.cols.searchsorted((box.col, box.col + box.width)).tolist())
        return Patch(self.cols[run], self.rows[run], self.values[run])

    def clipped(self, box: Box) -> Patch:
        """The cells inside a box."""
        cols, rows, values = self.columns(box)
        (inside,) = ((rows >= box.row) & (rows < box.row + box.height)).nonzero()
        if len(inside) == len(rows):
            return Patch(cols, rows, values)
        return Patch(cols[inside], rows[inside], values.take(inside, axis=0))

    def pooled(self, block: tuple[int, int], n_max: int = 0) -> Patch:
        """Sums over blocks of cells, which then stand in for the cells; maxima for `n_max`."""
        if not len(self.cols):
            return self
        cols, rows = self.cols // block[0], self.rows // block[1]
        keys = cell_keys(cols, rows)
        order = keys.argsort(kind="stable")
        (firsts,) = np.concatenate([[True], keys[order[1:]] != keys[order[:-1]]]).nonzero()
        sums = np.add.reduceat(self.values.take(order, axis=0), firsts, dtype=self.values.dtype)
        if n_max:
            sums[:, :n_max] = np.maximum.reduceat(self.values[order, :n_max], firsts)
        return Patch(cols[order[firsts]], rows[order[firsts]], sums)


_NOTHING = Patch(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 0), np.int32))


class Tiles:
    """A layer's features. If not `cached`, the CNN runs on the very boxes asked for."""

    def __init__(self, counts: Counts, model: Network, cached: bool) -> None:
        self._counts, self._model, self.cached = counts, model, cached
        self._recent: list[tuple[Box, Patch]] = []

    @cached_property
    def inhabited(self) -> CellIndex:
        """The tiles that have features."""
        index, spread = self._counts.index, self._model.spread
        return index.squares(slice(None), TILE, spread)

    def whole(self, numbers: Sequence[int], progress: Progress = SILENT) -> list[Patch]:
        """The features of some of the `inhabited` tiles."""
        inhabited, chosen = self.inhabited, list(numbers)
        places = list(zip(inhabited.cols[chosen].tolist(), inhabited.rows[chosen].tolist()))
        return list(self._tiles(places, progress).values())

    def patches(
        self, boxes: Sequence[Box], progress: Progress = SILENT
    ) -> Iterator[tuple[int, Patch]]:
        """The features in some boxes, in pieces, each with the number of its box."""
        if not self.cached:
            computed = enumerate(self._of_boxes(boxes, progress))
            yield from ((number, patch) for number, patch in computed if len(patch.cols))
            return
        for wanted in _tiles_under(boxes, TILE, TILE):
            tiles = self._tiles([place for _, place in wanted], progress)
            for number, place in wanted:
                box, patch = boxes[number], tiles[place]
                spanned = box.row <= place[1] * TILE <= box.row + box.height - TILE
                patch = patch.columns(box) if spanned else patch.clipped(box)
                if len(patch.cols):
                    yield number, patch

    def blocks(
        self, boxes: Sequence[Box], block: tuple[int, int], progress: Progress = SILENT
    ) -> Iterator[tuple[int, Box, NDArray[Any]]]:
        """The features in some boxes, summed over a `block` that divides a tile.

        The boxes count in blocks. Each piece is a box's number, a part of it, and the sums
        [column, row] there.
        """
        across, up = TILE // block[0], TILE // block[1]
        for wanted in _tiles_under(boxes, across, up):
            sums = {place: shared_cache.find((place, block), self) for _, place in wanted}
            missing = [place for place, each in sums.items() if each is None]
            for place, (cols, rows, values) in self._tiles(missing, progress).items():
                channels, kind = values.shape[1], values.dtype
                cells = np.zeros((TILE * TILE, channels), kind)
                cells[cols % TILE * TILE + rows % TILE] = values
                strips = cells.reshape(across, block[0], TILE * channels).sum(axis=1, dtype=kind)
                dense = strips.reshape(across, up, block[1], channels).sum(axis=2, dtype=kind)
                sums[place] = shared_cache.add((place, block), dense, self)
            for number, (col, row) in wanted:
                if sums[col, row].size:
                    tile = Box(col * across, row * up, across, up)
                    part = tile.clipped(boxes[number])
                    yield number, part, sums[col, row][part.within(tile)]

    def _of_boxes(self, boxes: Sequence[Box], progress: Progress) -> list[Patch]:
        """The features of each box. One part after another asks for much the same cells."""
        recent = self._recent
        known, asked = (
            np.array(each, np.int64).reshape(-1, 4) for each in ([b for b, _ in recent], boxes)
        )
        low = known[:, :2] <= asked[:, None, :2]
        high = known[:, :2] + known[:, 2:] >= asked[:, None, :2] + asked[:, None, 2:]
        holds = np.asarray((low & high).all(axis=2))
        missing = [box for box, row in zip(boxes, holds) if not row.any()]
        new = dict(zip(missing, self._convolve(missing, progress)))
        kept = [*new.items(), *recent]
        cells = np.cumsum([box.width * box.height for box, _ in kept], dtype=np.int64)
        self._recent = kept[: int(cells.searchsorted(_RECENT_CELLS))]
        return [
            new[box] if box in new else recent[int(row.argmax())][1].clipped(box)
            for box, row in zip(boxes, holds)
        ]

    def _tiles(self, places: list[TilePlace], progress: Progress) -> dict[TilePlace, Patch]:
        tiles = {place: shared_cache.find(place, self) for place in places}
        missing = [place for place, patch in tiles.items() if patch is None]
        boxes = [Box(col * TILE, row * TILE, TILE, TILE) for col, row in missing]
        for place, patch in zip(missing, self._convolve(boxes, progress) if boxes else ()):
            tiles[place] = shared_cache.add(place, patch, self)
        return tiles

    def _convolve(self, boxes: Sequence[Box], progress: Progress) -> list[Patch]:
        """The features of each box. Only its part near points is worked on."""
        patches, parts = [_NOTHING] * len(boxes), []
        index, spread = self._counts.index, self._model.spread
        for number, box in enumerate(boxes):
            near = index.in_box(box.grown(spread))
            if len(near):
                parts.append((index.hull(near).grown(spread).clipped(box), len(near), number))
        # The boxes of a batch take the size of its largest, so like sizes go together.
        parts.sort(key=lambda part: (part[0].width // 8, part[0].height))
        batches = []
        while parts:
            batch = [parts.pop()]
            cells, occupied = batch[0][0].grown(self._model.reach), batch[0][1]
            while parts and len(batch) * cells.width * cells.height < _BATCH_CELLS:
                occupied += parts[-1][1]
                if occupied > _BATCH_OCCUPIED:
                    break
                batch.append(parts.pop())
            batches.append(batch)

        def run(batch: list[tuple[Box, int, int]]) -> None:
            progress.check()
            for (_, _, number), patch in zip(batch, self._forward([part[0] for part in batch])):
                patches[number] = patch

        in_parallel(run, batches)
        return patches

    def _forward(self, boxes: list[Box]) -> list[Patch]:
        counts, reach = self._counts, self._model.reach
        corners, sides = np.hsplit(np.array(boxes, dtype=np.int64), 2)
        width, height = sides.max(axis=0).tolist()
        views, cells, _ = counts.index.in_boxes(
            corners.T - reach, width + 2 * reach, height + 2 * reach
        )
        rows, lengths = counts.rows(cells)
        points, views = counts.points.take(rows), np.repeat(views, lengths)
        wanted = np.zeros((len(boxes), width, height), dtype=bool)
        for mask, box in zip(wanted, boxes):
            mask[: box.width, : box.height] = True
        xy, weights = (
            points.xy / counts.cell_size - corners[views],
            points.weights / counts.unit.weight,
        )
        found, features = self._model.cell_features(
            xy, weights, self._vectors(points), views, wanted, counts.cell_size
        )
        features *= ONE
        # Sums over a whole tile must fit too. Rounding down keeps the features within the mass
        # that the search bounds them by.
        most = max(
            self._model.mass(counts.cell_weights[cells]).sum() * ONE, features.max(initial=0)
        )
        dtype = np.int32 if most < 0.99 * 2**31 else np.int64
        views, cols, rows = np.unravel_index(found, wanted.shape)
        ends = views.searchsorted(np.arange(len(boxes) + 1)).tolist()
        return [
            Patch(cols[run] + box.col, rows[run] + box.row, features[run].astype(dtype, order="C"))
            for box, run in zip(boxes, map(slice, ends, ends[1:]))
        ]

    def _vectors(self, points: Points) -> NDArray[np.float32]:
        """Each point's weighted attribute vector times the categories' codes."""
        attributes, unit = points.attributes, self._counts.unit
        # Owned by the model, so that every copy of a layer shares the codes of its vocabulary.
        keys = attributes.keys
        codes = shared_cache.get(keys, partial(self._model.codes, keys), self._model)
        amounts = (points.amounts() / (unit.weight * unit.vector)).astype(np.float32)
        entries = codes.take(attributes.categories, axis=0) * amounts[:, None]
        filled = np.diff(attributes.starts) > 0
        if len(entries) == len(points) and filled.all():
            return entries
        vectors = np.zeros((len(points), codes.shape[1]), dtype=np.float32)
        vectors[filled] = np.add.reduceat(entries, attributes.starts[:-1][filled])
        return vectors


def _tiles_under(
    boxes: Sequence[Box], across: int, up: int
) -> Iterator[list[tuple[int, TilePlace]]]:
    """Each box's number with each tile of this size that it meets, for a few boxes at a time."""
    for start in range(0, len(boxes), _BOXES_AT_ONCE):
        yield [
            (number, (col, row))
            for number, box in enumerate(boxes[start : start + _BOXES_AT_ONCE], start)
            for col in range(box.col // across, (box.col + box.width - 1) // across + 1)
            for row in range(box.row // up, (box.row + box.height - 1) // up + 1)
        ]
