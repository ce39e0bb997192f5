"""Batches of queries, positives and negatives, made without labels.

The network runs once over a few blocks of a layer, and once over altered copies of them. Hundreds
of queries and thousands of rivals are windows on the first, and the positives on the second.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import NDArray
from ...model.pattern import CODE_SIZE, codes_from_bytes, read_cells
from ...regions.grid import Ints
from .recipe import PatternRecipe
from .sampling import (
    Sampler,
    SmallMaps,
    TrainingRegions,
    flat_cells,
    scattered,
    shifted,
    stacked,
    swapped,
    turned,
)

# The kinds of positive.
_NOISY, _REFRAMED, _HALVED = range(3)
_LEAST_POINTS = 50
# A block's side, in the sides of a query.
_BLOCK = 3.4
_QUERIES_PER_BLOCK = 32

Floats = NDArray[np.float32]

# What is done to a batch's categories, and how often.
_KEEP, _MERGE, _SPLIT, _TOPICS = range(4)
_ODDS = (0.55, 0.15, 0.2, 0.1)
# Past this many, the rarest categories share channels of mix.
_MIX_CHANNELS = 256
_HIDDEN_SHARE = 0.25
_HIDDEN_GROUPS = 24


@dataclass(frozen=True)
class TripletBatch:
    """Regions in five runs: queries, rivals, a positive for each query, twins and decoys.

    The first few queries each have a twin, cut out and slightly altered, and a decoy that is
    spoilt. `members` lists the cells of one region after another, as rows of `inputs` and `mass`.
    `gaps` (queries, rivals) are in cells. `hidden` has the root counts, in the queries and rivals,
    of categories that no region shows.
    """

    inputs: Floats
    mass: Floats
    members: Ints
    sizes: Ints
    mix: Floats
    gaps: NDArray[np.int16]
    hidden: Floats


def draw_batch(sampler: Sampler, recipe: PatternRecipe, rng: np.random.Generator) -> TripletBatch:
    """Regions of one layer at one scale and of like shapes, so that they are hard to tell apart."""
    cell = recipe.region_size / recipe.cells_across * np.exp(np.clip(rng.normal(0.1, 0.4), -1, 1.4))
    side, margin = round(_BLOCK * recipe.cells_across), recipe.filter_size // 2 + 2
    corners = sampler.corners(-(-recipe.batch_size // _QUERIES_PER_BLOCK), side * cell, rng)
    shape = (len(corners), side, side)
    blocks = turned(sampler.views(corners, side, margin, cell, rng), side, rng)
    if rng.random() < recipe.stacked_share:
        blocks = stacked(blocks, rng)
    hidden = blocks.take(np.arange(0))
    if recipe.hidden_weight and rng.random() < 0.5:
        blocks, hidden = hide(sampler, blocks, rng)

    kinds = rng.choice(3, len(corners), p=recipe.positives)
    originals, copies = _pairs(blocks, kinds, recipe, rng)
    windows = _windows(originals, shape, recipe, rng)
    queries, rivals = (
        windows.take(part) for part in np.split(np.arange(len(windows.view)), [recipe.batch_size])
    )
    positives = _reframed(queries, np.choose(kinds, [0, 0.15, 0.04]), side, rng)
    hard = queries.take(np.arange(round(recipe.hard_share * recipe.batch_size)))
    planted, frames = _twins_and_decoys(originals, hard, margin, recipe, rng)

    vocabulary = DrawnVocabulary(sampler, blocks, recipe.any_vocabulary, rng)
    width, height = frames.high.max(axis=0, initial=1)
    maps = (
        (originals, windows, shape),
        (copies, positives, shape),
        (planted, frames, (len(frames.view), width, height)),
    )
    parts, first_cell = [], 0
    for views, regions, grid in maps if len(frames.view) else maps[:2]:
        cells = read_cells(
            views.xy,
            views.weights,
            vocabulary.vectors(views),
            views.view,
            regions.covered(grid),
            recipe.filter_size,
            recipe.mass_power,
        )
        members, sizes = regions.members(cells.index, grid)
        mix = vocabulary.mix(views, regions, grid)
        parts.append((cells.inputs, cells.mass, members + first_cell, sizes, mix))
        first_cell += len(cells.mass)
    inputs, mass, members, sizes, mix = map(np.concatenate, zip(*parts))
    roots = hidden_roots(sampler, hidden, windows, shape)
    return TripletBatch(inputs, mass, members, sizes, mix, queries.gaps(rivals), roots)


def _pairs(
    blocks: SmallMaps, kinds: Ints, recipe: PatternRecipe, rng: np.random.Generator
) -> tuple[SmallMaps, SmallMaps]:
    """The maps of the queries and rivals, and those of the positives."""
    count = len(kinds)
    # One draw decides who sees a point, so the two halves of a place share none.
    draw = rng.random(len(blocks))
    originals = blocks.where(draw < np.where(kinds == _HALVED, 0.5, 1)[blocks.view])
    lost = np.choose(kinds, [0, rng.uniform(0.05, 0.3, count), 0.5])
    copies = blocks.where(draw >= lost[blocks.view])
    noise = (kinds != _HALVED) * rng.uniform(0.03, 0.18, count)
    copies = swapped(copies, noise, blocks.row, recipe.cells_across / 2, rng)
    far = rng.uniform(0.3, 1, count) * recipe.longest_shift
    copies = shifted(copies, np.choose(kinds, [far, rng.uniform(0, 1, count), 0]), rng)
    # The grid falls elsewhere on a place that is drawn again.
    moves = rng.uniform(-0.5, 0.5, (count, 2)) * (kinds != _NOISY)[:, None]
    return originals, replace(copies, xy=copies.xy + moves[copies.view])


def _windows(
    views: SmallMaps, shape: tuple[int, int, int], recipe: PatternRecipe, rng: np.random.Generator
) -> TrainingRegions:
    """The queries and then the rivals: evenly among the windows that hold enough points."""
    wanted = recipe.batch_size * (1 + recipe.rivals)
    tried = 3 * wanted
    form = rng.uniform(-0.3, 0.3) * np.array([1, -1]) + rng.uniform(-0.12, 0.12)
    sizes = shape[1] / _BLOCK * np.exp(form + rng.uniform(-0.2, 0.2, (tried, 2)))
    sizes = np.round(sizes).astype(np.int64)
    low = rng.integers(shape[1] - sizes + 1)
    windows = TrainingRegions(rng.integers(shape[0], size=tried), low, low + sizes)
    counts = np.minimum(windows.counts(views, shape), _LEAST_POINTS * rng.uniform(0.7, 1))
    return windows.take(rng.permutation(np.argsort(-counts, kind="stable")[:wanted]))


def _reframed(
    windows: TrainingRegions, errors: NDArray[np.float64], side: int, rng: np.random.Generator
) -> TrainingRegions:
    """Each window with its centre and sides off by up to its map's share of `errors`."""
    slack = errors[windows.view, None] * (windows.high - windows.low)
    moves, growth = slack * rng.uniform(-1, 1, (2, *slack.shape))
    edges = np.round([windows.low + moves - growth / 2, windows.high + moves + growth / 2])
    return TrainingRegions(windows.view, *edges.clip(0, side).astype(np.int64))


def _twins_and_decoys(
    views: SmallMaps,
    queries: TrainingRegions,
    margin: int,
    recipe: PatternRecipe,
    rng: np.random.Generator,
) -> tuple[SmallMaps, TrainingRegions]:
    """A twin of each query, then a decoy, each on a map of its own."""
    count, sizes = len(queries.view), queries.high - queries.low
    x, y = views.xy.T
    (west, south), (east, north) = queries.low.T[..., None], queries.high.T[..., None]
    near = (views.view == queries.view[:, None]) & (x >= west - margin) & (x < east + margin)
    view, rows = np.nonzero(near & (y >= south - margin) & (y < north + margin))
    cut = replace(views.take(rows), view=view, xy=views.xy[rows] - queries.low[view])
    # Some lose their surroundings, as a twin in another place has.
    alone = rng.random(count) < recipe.alone_share
    cut = cut.where(cut.inside(sizes) | ~alone[cut.view])

    def noisy(noise: NDArray[np.float64], shift: NDArray[np.float64]) -> SmallMaps:
        changed = swapped(cut, noise, views.row, recipe.cells_across / 3, rng)
        return shifted(changed, shift, rng)

    twins = noisy(rng.uniform(0.03, 0.15, count), rng.uniform(0, 1, count))
    if recipe.scattered_decoys:
        decoys = scattered(cut, sizes, rng)
    else:
        decoys = noisy(np.full(count, 0.5), np.full(count, 2.5))
    frames = TrainingRegions(np.arange(count), 0 * sizes, sizes)
    return twins.join(decoys, count), frames.join(frames, count)


class DrawnVocabulary:
    """Codes and channels of mix for `views`, in a layer's own words or in `fresh` ones."""

    def __init__(
        self, sampler: Sampler, views: SmallMaps, fresh: bool, rng: np.random.Generator
    ) -> None:
        self._attributes = sampler.points.attributes
        size = len(self._attributes.keys)
        change = rng.choice(len(_ODDS), p=_ODDS) if fresh else _KEEP
        self._parts = int(rng.integers(2, 9)) if change == _SPLIT else 1
        size *= self._parts
        self._words = np.arange(size)
        if change == _MERGE:
            size = round(np.exp(rng.uniform(0, np.log(40))))
            self._words = rng.integers(size, size=len(self._words))
        self._codes = codes_from_bytes(rng.bytes(size * CODE_SIZE)) if fresh else sampler.codes

        counts = np.bincount(self._entries(views)[1], minlength=size)
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        self._size = int(np.clip(np.count_nonzero(counts), 1, _MIX_CHANNELS))
        half = self._size // 2
        self._channels = np.where(ranks < half, ranks, half + (ranks - half) % (self._size - half))
        self._topics = None
        if change == _TOPICS:
            topics = rng.dirichlet(np.full(min(size, rng.integers(4, 33)), 0.2), self._size)
            self._topics = topics.astype(np.float32)
            self._codes = self._topics[self._channels] @ self._codes[: topics.shape[1]]

    def vectors(self, views: SmallMaps) -> Floats:
        """Each point's weighted attribute vector times the codes."""
        owners, words, amounts = self._entries(views)
        vectors = self._codes.take(words, axis=0) * amounts[:, None].astype(np.float32)
        if np.array_equal(owners, np.arange(len(views))):
            return vectors
        totals = [np.bincount(owners, column, len(views)) for column in vectors.T]
        return np.array(totals, np.float32).T

    def mix(
        self, views: SmallMaps, windows: TrainingRegions, shape: tuple[int, int, int]
    ) -> Floats:
        """The roots of each window's category sums."""
        order, cells = flat_cells(views, shape)
        owners, words, amounts = self._entries(views.take(order))
        sums = _sums(windows, cells[owners], shape, self._channels[words], amounts, self._size)
        return np.sqrt(sums if self._topics is None else sums @ self._topics)

    def _entries(
        self, views: SmallMaps
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        attributes = self._attributes.take(views.row)
        owners = attributes.owners()
        split = (
            attributes.categories.astype(np.int64) * self._parts + views.row[owners] % self._parts
        )
        return owners, self._words[split], attributes.values * views.weights[owners]


def hide(
    sampler: Sampler, views: SmallMaps, rng: np.random.Generator
) -> tuple[SmallMaps, SmallMaps]:
    """The points of most categories, and those of a random few."""
    hidden = rng.random(len(sampler.points.attributes.keys) + 1) < _HIDDEN_SHARE
    gone = hidden[sampler.leading[views.row]]
    gone &= gone.mean() < 0.5
    return views.where(~gone), views.where(gone)


def hidden_roots(
    sampler: Sampler, hidden: SmallMaps, windows: TrainingRegions, shape: tuple[int, int, int]
) -> Floats:
    """The roots of each window's counts of hidden points, in groups of categories."""
    order, cells = flat_cells(hidden, shape)
    groups = np.unique(sampler.leading[hidden.row[order]], return_inverse=True)[1] % _HIDDEN_GROUPS
    return np.sqrt(_sums(windows, cells, shape, groups, hidden.weights[order], _HIDDEN_GROUPS))


def _sums(
    windows: TrainingRegions,
    cells: NDArray[np.int64],
    shape: tuple[int, int, int],
    channels: NDArray[np.int64],
    amounts: NDArray[np.float64],
    size: int,
) -> Floats:
    members, counts = windows.members(cells, shape)
    slots = np.repeat(np.arange(len(counts), dtype=np.int64) * size, counts) + channels[members]
    sums = np.bincount(slots, amounts[members], len(counts) * size)
    return sums.reshape(len(counts), size).astype(np.float32)
