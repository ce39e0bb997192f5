"""From a query to the few places that are worth an exact search.

The codes give some thousands of windows. Rectangles of the query's own shape are then scored
round each, from the stored blocks, and the best of those become the places.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..arrays import NDArray
from ..embedding.grid import Box, CellIndex, Ints, cell_keys
from ..embedding.target import Target
from ..progress import Progress
from .allowed import Allowed
from .blocks import SPAN, Blocks, Floats, chunks, values
from .file import Atlas, Grid
from .hashing import hamming, hash_inputs

_SCORED_AT_ONCE = 128
_READ_AT_ONCE = 2**14
# One window in this many has its neighbours tried.
_FOLLOWED = 10


class IndexedQuery(NamedTuple):
    """A query in the atlas's terms: its `mix` by slot, its `target`, and its `sides` in cells."""

    mix: Floats
    target: Target
    sides: NDArray[np.float64]

    @classmethod
    def of(cls, target: Target, sides: NDArray[np.float64], atlas: Atlas) -> IndexedQuery:
        """Categories that the atlas lacks are left out: they add alike to every distance."""
        channels, _ = target.channels(tuple(atlas.slots))
        sums = np.square(target.mix[channels]) / np.bincount(channels)[channels]
        by_slot = np.bincount(list(atlas.slots.values()), sums)
        return cls(np.sqrt(by_slot).astype(np.float32), target, sides)


def nearest_windows(
    atlas: Atlas, grid: Grid, indexed_query: IndexedQuery, count: int, allowed: Allowed
) -> Ints:
    """The south-west blocks (2, n) of the allowed windows nearest in Hamming distance."""
    inputs = hash_inputs(
        indexed_query.mix[None], indexed_query.target.layouts[:1], atlas.layout_weight
    )
    # A window holds more of a place, or less, than a query of another area does.
    inputs[:, -1] += math.log(SPAN * grid.blocks.side / math.sqrt(indexed_query.sides.prod()))
    code = atlas.head.codes(inputs - grid.centre)[0]
    distances = np.concatenate([hamming(page, code) for page in grid.codes.pages()])
    order = np.argsort(distances, kind="stable")
    found: list[Ints] = []
    start, step = 0, count
    while start < len(order) and sum(part.shape[1] for part in found) < count:
        index = CellIndex(grid.windows[order[start : start + step]])
        corners = np.stack([index.cols, index.rows])
        found.append(corners[:, allowed.centres(corners + SPAN // 2)])
        start, step = start + step, 4 * step
    return np.hstack(found)[:, :count]


def best_rectangles(
    blocks: Blocks,
    corners: Ints,
    indexed_query: IndexedQuery,
    size_ratio: float,
    progress: Progress,
) -> NDArray[np.float64]:
    """The best rectangle (n, 4) in cells round each of some windows, the best of them first.

    The neighbours of the best windows are tried too: the codes miss some, and some have no code.
    """
    middles = np.sort(cell_keys(*corners + SPAN // 2))
    scores, rectangles = _best_round(
        blocks, middles, indexed_query, size_ratio, progress.part(0, 0.5)
    )
    best = middles[np.argsort(scores, kind="stable")[: max(len(middles) // _FOLLOWED, 32)]]
    further = np.setdiff1d(best[:, None] + cell_keys(*Box(-1, -1, 3, 3).cells()).ravel(), middles)
    more = _best_round(blocks, further, indexed_query, size_ratio, progress.part(0.5, 1))
    order = np.argsort(np.append(scores, more[0]), kind="stable")
    return np.vstack([rectangles, more[1]])[order]


def _best_round(
    blocks: Blocks, keys: Ints, indexed_query: IndexedQuery, size_ratio: float, progress: Progress
) -> tuple[Floats, NDArray[np.float64]]:
    """The score and the edges of the best rectangle centred in each of some blocks."""
    (across, x_edges), (up, y_edges) = (
        _spans(side, size_ratio, blocks.side) for side in indexed_query.sides
    )
    shares = np.kron(across, up)
    edges = np.stack(np.broadcast_arrays(x_edges[:, None], y_edges), axis=3).reshape(-1, 4)
    patch, index = np.array([[across.shape[1]], [up.shape[1]]]), CellIndex(keys)
    middles = np.stack([index.cols, index.rows])
    scores = np.empty((len(keys), len(shares)), np.float32)
    for rows in chunks(len(keys), _READ_AT_ONCE):
        progress.step(rows[0] / len(keys))
        levels, places = blocks.patches(middles[:, rows] - patch // 2, *patch[:, 0])
        scores[rows] = _scores(blocks, levels, places, shares, indexed_query)
    centres = np.tile((middles.T + 0.5) * blocks.side, 2)
    return scores.min(axis=1), centres + edges[scores.argmin(axis=1)]


def _spans(side: float, size_ratio: float, block: int) -> tuple[Floats, NDArray[np.float64]]:
    """Along one axis, a few intervals round the middle of a block, in cells from there.

    Gives the share (intervals, blocks) of each nearby block that they cover, and their two ends.
    """
    steps = min(math.ceil(math.log(size_ratio) / math.log(1.5)), 2)
    lengths = side * size_ratio ** (np.arange(-steps, steps + 1) / (steps + 0.25))
    middles = np.array([[-block / 4], [block / 4]])
    ends = np.stack([middles - lengths / 2, middles + lengths / 2], axis=2).reshape(-1, 2)
    # The last fifth of a block is not worth another ring of them.
    reach = max(math.ceil(ends.max() / block - 0.7), 0)
    lines = (np.arange(-reach, reach + 2) - 0.5) * block
    covered = np.diff(np.clip(lines, ends[:, :1], ends[:, 1:]), axis=1) / block
    return covered.astype(np.float32), ends


def _scores(
    blocks: Blocks,
    levels: NDArray[np.uint8],
    places: Ints,
    shares: Floats,
    indexed_query: IndexedQuery,
) -> Floats:
    """Squared distances (patches, rectangles), from each rectangle's `shares` of its blocks."""
    channels, target = blocks.channels, indexed_query.target
    maxima, (peaks, roots) = channels.maxima, np.split(target.layouts[0], [channels.n_max])
    held, surplus = np.flatnonzero(indexed_query.mix), target.surplus_weight
    # Σ (√v − q)² is Σ v − 2 Σ q √v + Σ q², so only the query's own slots need a root.
    rooted = values(np.hstack([levels[:, held], levels[:, maxima.stop :]]))
    amounts = surplus * channels.amounts(levels) + (1 - surplus) * rooted[:, : len(held)].sum(
        axis=1
    )
    mix = amounts[places] @ shares.T + target.mix @ target.mix
    layout = rooted[:, len(held) :].sum(axis=1)[places] @ shares.T + roots @ roots
    for rows in chunks(len(places), _SCORED_AT_ONCE):
        sums = shares @ rooted[places[rows]]
        np.sqrt(sums, out=sums)
        mix[rows] -= 2 * (sums[..., : len(held)] @ indexed_query.mix[held])
        layout[rows] -= 2 * (sums[..., len(held) :] @ roots)
        if channels.n_max:
            inner = places[rows][:, shares.mean(axis=0) > 0.3 * shares.mean(axis=0).max()]
            gaps = values(levels[:, maxima][inner].max(axis=1)) - peaks
            layout[rows] += np.square(gaps).sum(axis=1, keepdims=True)
    scores: Floats = target.mix_part.term(mix) + target.layout_part.term(np.maximum(layout, 0))
    return scores


def places(rectangles: NDArray[np.float64], side: int, count: int, allowed: Allowed) -> Ints:
    """The corners (2, n) of squares of cells that hold the best rectangles' south-west corners."""
    covered: set[tuple[int, int]] = set()
    found = []
    steps = [(across, up) for across in range(side) for up in range(side)]
    for west, south, east, north in np.rint(rectangles).astype(np.int64).tolist():
        if (west, south) in covered:
            continue
        if allowed.rectangle(Box(west, south, east - west, north - south)):
            col, row = west - side // 2, south - side // 2
            covered.update((col + across, row + up) for across, up in steps)
            found.append((col, row))
            if len(found) == count:
                break
    return np.array(found, np.int64).reshape(-1, 2).T
