"""From a query to the few places that are worth an exact search.

The codes give some thousands of windows. Rectangles of the query's own shape are then scored
round each, from the stored blocks, and the best of those become the places.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..cache import shared_cache
from ..embedding.blocks import SPAN, Blocks
from ..embedding.estimates import BlockRectangles, chunks
from ..embedding.part import Term, margin_of
from ..embedding.tables import Vectors
from ..embedding.target import Target
from ..embedding.vectors import CATEGORIES
from ..finder import Where
from ..progress import Progress
from ..regions.grid import Box, CellIndex, Ints, cell_keys
from ..regions.metric import padded
from ..regions.points import Bounds
from ..regions.shapes import Cover
from .file import Atlas, Grid, StoredBlocks
from .further_layers import LayerBlocks
from .hashing import by_word, differing_bits, hash_inputs
from .pages import Column, JoinedColumns
from .shards import touching

# Blocks along the side of the squares on which shapes are drawn.
_DRAWN = 64
# The exact search may move a rectangle's edge by about this many cells.
_PLAY = 2

_READ_AT_ONCE = 2**13
# One window in this many has its neighbours tried.
_FOLLOWED = 10
_SAMPLED, _TYPICAL = 400, 11


class Allowed:
    """Rules on a grid of cells and of blocks. The exact search applies them strictly."""

    def __init__(
        self,
        where: Where,
        footprint: BaseGeometry | None,
        max_overlap: float,
        cell_size: float,
        block_size: float,
    ) -> None:
        extent = [] if where.extent is None else [where.extent]
        # Each cover of blocks, and whether a centre must touch it or must not.
        self._covers = [(Cover(part, block_size), True) for part in (extent, where.within) if part]
        self._extent = Cover(extent, cell_size) if extent else None
        self._exclude = None
        if len(where.exclude):
            self._exclude = Cover(where.exclude, cell_size, where.exclude_distance)
            self._covers.append((Cover(where.exclude, block_size, where.exclude_distance), False))
        self._footprint = None if footprint is None else Cover([footprint], cell_size)
        self._max_overlap, self._block_size = max_overlap, block_size
        self._bounds = [[shape.bounds for shape in part] for part in (extent, where.within) if part]

    def reaches(self, bounds: Bounds) -> bool:
        """Whether a result may have its centre in a rectangle."""
        return all(touching(part, padded(bounds, self._block_size)).any() for part in self._bounds)

    def centres(self, blocks: Ints) -> NDArray[np.bool_]:
        """Whether a result may have its centre in each of some blocks (2, n)."""
        allowed = np.ones(blocks.shape[1], dtype=bool)
        for cover, wanted in self._covers:
            allowed[allowed] = _touched(cover, blocks[:, allowed]) == wanted
        return allowed

    def rectangle(self, rectangles: NDArray[np.float64], row: int) -> bool:
        """Whether a result may lie near one of some rectangles (n, 4), which count in cells."""
        west, south, east, north = map(round, rectangles[row].tolist())
        box = Box(west, south, east - west, north - south)
        core = box.grown(-min(_PLAY, (min(box.width, box.height) - 1) // 2))
        return not (
            (self._extent and not self._extent.covered(core).all())
            or (self._exclude and self._exclude.touched(core).any())
            or (self._footprint and self._footprint.touched(core).mean() > self._max_overlap)
        )


def _touched(cover: Cover, cells: Ints) -> NDArray[np.bool_]:
    keys = cell_keys(*cells // _DRAWN)
    order = np.argsort(keys)
    distinct, firsts = np.unique(keys[order], return_index=True)
    squares, touched = CellIndex(distinct), np.zeros(len(keys), dtype=bool)
    for col, row, members in zip(squares.cols, squares.rows, np.split(order, firsts[1:])):
        box = Box(int(col) * _DRAWN, int(row) * _DRAWN, _DRAWN, _DRAWN)
        touched[members] = cover.touched(box)[tuple(cells[:, members] % _DRAWN)]
    return touched


class IndexedQuery(NamedTuple):
    """A query on one of the atlas's grids: its `target`, and its `sides` in cells."""

    target: Target
    sides: NDArray[np.float64]
    layers: LayerBlocks | None = None

    def terms(self, further: bool) -> list[Term]:
        """The terms of the further layers, or else of the points, that have a share."""
        return [t for t in self.target.terms if t.cost.share and t.part.further == further]


def nearest_windows(
    atlas: Atlas,
    grid: Grid,
    indexed_query: IndexedQuery,
    count: int,
    allowed: Allowed,
    progress: Progress,
) -> Ints:
    """The south-west blocks (2, n) of the allowed windows nearest in Hamming distance.

    Further layers add their terms to the squared distance that it stands for.
    """
    target, profile = indexed_query.target, atlas.summary.profile
    sums = {term.part.source: term.window(target.queries, profile) for term in target.terms[::-1]}
    inputs = hash_inputs(target.parts, sums, profile)
    # A window holds more of a place, or less, than a query of another area does.
    inputs[:, -1] += math.log(SPAN * grid.blocks.side / math.sqrt(indexed_query.sides.prod()))
    code = atlas.head.codes(inputs - grid.centre)[0]
    shards = [number for number, bounds in enumerate(atlas.shards) if allowed.reaches(bounds)]
    windows = JoinedColumns([grid.windows[shard] for shard in shards])
    if not len(windows):
        return np.empty((2, 0), np.int64)
    pieces = []
    for codes in (grid.codes[shard] for shard in shards):
        progress.check()
        pieces.append(
            differing_bits(shared_cache.get("words", partial(_words, codes), codes), code)
        )
    distances = np.concatenate(pieces)
    if indexed_query.layers:
        share = sum(term.cost.share for term in indexed_query.terms(False))
        distances = share * (1 - np.cos(distances * np.float32(np.pi / atlas.head.bits)))
        distances += indexed_query.layers.window_costs(
            indexed_query.terms(True), indexed_query.sides.prod()
        )
    found: list[Ints] = []
    start, step = 0, count
    while start < len(distances) and sum(part.shape[1] for part in found) < count:
        progress.check()
        index = CellIndex(windows[_least(distances, start + step)[start:]])
        corners = np.stack([index.cols, index.rows])
        found.append(corners[:, allowed.centres(corners + SPAN // 2)])
        start, step = start + step, 4 * step
    return np.hstack(found)[:, :count]


def _words(codes: Column) -> NDArray[Any]:
    return by_word(codes.read())


def _least(values: NDArray[Any], count: int) -> Ints:
    """The first rows of a stable sort, without sorting the rest."""
    last = min(count, len(values)) - 1
    rows = np.flatnonzero(values <= np.partition(values, last)[last])
    return rows[np.argsort(values[rows], kind="stable")[:count]]


class Likely(NamedTuple):
    """Rectangles with their `edges` (n, 4) in cells, and their estimated squared distances.

    `particular` is the part of those `scores` that depends on single categories.
    """

    edges: NDArray[np.float64]
    scores: Vectors
    particular: Vectors

    def take(self, rows: Ints) -> Likely:
        return Likely(self.edges[rows], self.scores[rows], self.particular[rows])

    def in_order(self) -> Likely:
        return self.take(np.argsort(self.scores, kind="stable"))


def likely_rectangles(
    blocks: StoredBlocks,
    corners: Ints,
    indexed_query: IndexedQuery,
    size_ratio: float,
    progress: Progress,
    most: int | None = None,
) -> Likely:
    """The best rectangle round each of some windows, or of the `most` promising, the best first.

    The neighbours of the best windows are tried too: the codes miss some, and some have no code.
    """
    middles = np.sort(cell_keys(*corners + SPAN // 2))
    if most is not None and len(middles) > most:
        glance = _at_a_glance(blocks, middles, indexed_query, progress.part(0, 0.4))
        middles, progress = np.sort(middles[_least(glance, most)]), progress.part(0.4, 1)
    first = _best_round(blocks, middles, indexed_query, size_ratio, progress.part(0, 0.5))
    best = middles[np.argsort(first.scores, kind="stable")[: max(len(middles) // _FOLLOWED, 32)]]
    further = np.setdiff1d(best[:, None] + cell_keys(*Box(-1, -1, 3, 3).cells()).ravel(), middles)
    more = _best_round(blocks, further, indexed_query, size_ratio, progress.part(0.5, 1))
    both: list[Any] = [np.concatenate([first[at], more[at]]) for at in range(len(first))]
    return Likely(*both).in_order()


def _at_a_glance(
    blocks: StoredBlocks, keys: Ints, query: IndexedQuery, progress: Progress
) -> Vectors:
    """Rough squared distances of rectangles of the query's size, centred on some blocks.

    Only the blocks under them are read: the codes have seen to their surroundings.
    """
    index, ends = CellIndex(keys), [np.array([[-side, side]]) / 2 for side in query.sides]
    middles, scores = np.stack([index.cols, index.rows]), []
    for rows in chunks(len(keys), _READ_AT_ONCE):
        progress.step(rows[0] / len(keys))
        near = blocks.round(middles[:, rows], *np.maximum(query.sides / 2, blocks.side))
        scores.append(_estimates(near, middles[:, rows], query, ends, 0)[0][:, 0])
    return np.concatenate(scores)


def _best_round(
    blocks: StoredBlocks,
    keys: Ints,
    indexed_query: IndexedQuery,
    size_ratio: float,
    progress: Progress,
) -> Likely:
    """The best rectangle centred in each of some blocks."""
    across, up = (_intervals(side, size_ratio, blocks.side) for side in indexed_query.sides)
    edges = np.stack(np.broadcast_arrays(across[:, None], up), axis=3).reshape(-1, 4)
    index = CellIndex(keys)
    middles = np.stack([index.cols, index.rows])
    scores = np.empty((2, len(keys), len(edges)), np.float32)
    margin = margin_of(indexed_query.target.parts)
    for rows in chunks(len(keys), _READ_AT_ONCE):
        progress.step(rows[0] / len(keys))
        near = blocks.round(middles[:, rows], across.max() + margin, up.max() + margin)
        scores[:, rows] = _estimates(near, middles[:, rows], indexed_query, (across, up), margin)
    centres, best = np.tile((middles.T + 0.5) * blocks.side, 2), scores[0].argmin(axis=1)
    return Likely(centres + edges[best], *scores[:, np.arange(len(keys)), best])


def typical_places(grid: Grid, queries: Sequence[IndexedQuery]) -> NDArray[np.float64]:
    """The middles (n, 2) in metres of a few inhabited windows at about the median distance.

    The blocks put an even sample in order. Their own distances are too short, since rare
    categories share a slot there.
    """
    squares, margin = grid.squares, margin_of(queries[0].target.parts)
    chosen = CellIndex(
        squares[np.linspace(0, len(squares) - 1, min(len(squares), _SAMPLED)).astype(np.int64)]
    )
    middles, squared = np.stack([chosen.cols, chosen.rows]) * SPAN + SPAN // 2, []
    sides = np.max([query.sides for query in queries], axis=0).clip(SPAN * grid.blocks.side)
    blocks = grid.blocks.round(middles, *(sides / 2 + margin))
    for query in queries:
        ends = [np.array([[-side / 2, side / 2]]) for side in query.sides]
        squared.append(_estimates(blocks, middles, query, ends, margin)[0][:, 0])
    # The CNN's features spill into blocks that hold no points.
    whole = np.array([[-0.5, 0.5]]) * SPAN * blocks.side
    windows = BlockRectangles(blocks, middles, (whole, whole))
    held = windows.totals(windows.values(CATEGORIES).sum(axis=1))[:, 0] > 0
    rows = np.flatnonzero(held | ~held.any())
    rows = rows[np.argsort(np.min(squared, axis=0)[rows], kind="stable")]
    rows = rows[max((len(rows) - _TYPICAL) // 2, 0) :][:_TYPICAL]
    return np.asarray((middles.T[rows] + 0.5) * blocks.side * grid.cell_size)


def _estimates(
    blocks: Blocks,
    middles: Ints,
    query: IndexedQuery,
    intervals: Sequence[NDArray[np.float64]],
    margin: int,
) -> tuple[Vectors, Vectors]:
    """The squared distances (middles, rectangles) by the blocks, and their particular part."""
    rectangles = BlockRectangles(blocks, middles, intervals, margin)
    costs = {term: term.cost.of(term.estimate(rectangles).clip(0)) for term in query.terms(False)}
    if query.layers:
        rectangles = BlockRectangles(query.layers, middles, intervals)
        costs |= {term: term.cost.of(term.estimate(rectangles)) for term in query.terms(True)}
    total: Vectors = np.sum(list(costs.values()), axis=0)
    return total, sum((costs[term] for term in costs if term.particular), np.zeros_like(total))


def _intervals(side: float, size_ratio: float, block: int) -> NDArray[np.float64]:
    """Along one axis, the ends (n, 2) of a few intervals, in cells from the middle of a block."""
    steps = min(math.ceil(math.log(size_ratio) / math.log(1.5)), 2)
    lengths = side * size_ratio ** (np.arange(-steps, steps + 1) / (steps + 0.25))
    middles = np.array([[-block / 4], [block / 4]])
    return np.stack([middles - lengths / 2, middles + lengths / 2], axis=2).reshape(-1, 2)


def places(
    corners: Ints, side: int, count: int, allowed: Callable[[int], bool], progress: Progress
) -> Ints:
    """The rows of the first `allowed` corners (n, 2) that lie apart.

    Each stands for those in a square of `side` cells round it.
    """
    # The south-west cell of each such square, under the squares of a grid that it meets.
    covering: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    found: list[int] = []
    for row, (x, y) in enumerate(corners.tolist()):
        near = covering.get((x // side, y // side), ())
        if any(0 <= x - west < side and 0 <= y - south < side for west, south in near):
            continue
        progress.check()
        if allowed(row):
            west, south = x - side // 2, y - side // 2
            for across, up in ((0, 0), (0, 1), (1, 0), (1, 1)):
                covering[west // side + across, south // side + up].append((west, south))
            found.append(row)
            if len(found) == count:
                break
    return np.array(found, np.int64)
