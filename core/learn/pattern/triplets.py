"""Batches of queries, positives and negatives, made without labels.

The network runs once over a few blocks of a layer, and once over altered copies of them. Hundreds
of queries and thousands of rivals are windows on the first, and the positives on the second.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import NDArray
from ...model.inputs import read_cells
from ...regions.grid import Ints
from . import alterations
from .recipe import Recipe
from .regions import TrainingRegions
from .sampling import Sampler, SmallMaps
from .vocabulary import DrawnVocabulary, Floats, hidden_roots, hide

# The kinds of positive.
_NOISY, _REFRAMED, _SURVEY = range(3)
_LEAST_POINTS = 50
# A block's side, in the sides of a query.
_BLOCK = 3.4
_QUERIES_PER_BLOCK = 32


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


def draw_batch(sampler: Sampler, recipe: Recipe, rng: np.random.Generator) -> TripletBatch:
    """Regions of one layer at one scale and of like shapes, so that they are hard to tell apart."""
    cell = recipe.region_size / recipe.cells_across * np.exp(np.clip(rng.normal(0.1, 0.4), -1, 1.4))
    side, margin = round(_BLOCK * recipe.cells_across), recipe.filter_size // 2 + 2
    corners = sampler.corners(-(-recipe.batch_size // _QUERIES_PER_BLOCK), side * cell, rng)
    shape = (len(corners), side, side)
    blocks = alterations.turned(sampler.views(corners, side, margin, cell, rng), side, rng)
    if rng.random() < recipe.stacked_share:
        blocks = alterations.stacked(blocks, rng)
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
    planted, frames = _planted(originals, hard, margin, recipe, rng)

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
    blocks: SmallMaps, kinds: Ints, recipe: Recipe, rng: np.random.Generator
) -> tuple[SmallMaps, SmallMaps]:
    """The maps of the queries and rivals, and those of the positives."""
    count = len(kinds)
    # One draw decides who sees a point, so the two halves of a survey share none.
    draw = rng.random(len(blocks))
    originals = blocks.where(draw < np.where(kinds == _SURVEY, 0.5, 1)[blocks.view])
    lost = np.choose(kinds, [0, rng.uniform(0.05, 0.3, count), 0.5])
    copies = blocks.where(draw >= lost[blocks.view])
    noise = (kinds != _SURVEY) * rng.uniform(0.03, 0.18, count)
    copies = alterations.swapped(copies, noise, blocks.row, recipe.cells_across / 2, rng)
    far = rng.uniform(0.3, 1, count) * recipe.longest_shift
    copies = alterations.shifted(copies, np.choose(kinds, [far, rng.uniform(0, 1, count), 0]), rng)
    # The grid falls elsewhere on a place that is drawn again.
    moves = rng.uniform(-0.5, 0.5, (count, 2)) * (kinds != _NOISY)[:, None]
    return originals, replace(copies, xy=copies.xy + moves[copies.view])


def _windows(
    views: SmallMaps, shape: tuple[int, int, int], recipe: Recipe, rng: np.random.Generator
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


def _planted(
    views: SmallMaps,
    queries: TrainingRegions,
    margin: int,
    recipe: Recipe,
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
        changed = alterations.swapped(cut, noise, views.row, recipe.cells_across / 3, rng)
        return alterations.shifted(changed, shift, rng)

    twins = noisy(rng.uniform(0.03, 0.15, count), rng.uniform(0, 1, count))
    if recipe.scattered_decoys:
        decoys = alterations.scattered(cut, sizes, rng)
    else:
        decoys = noisy(np.full(count, 0.5), np.full(count, 2.5))
    frames = TrainingRegions(np.arange(count), 0 * sizes, sizes)
    return twins.join(decoys, count), frames.join(frames, count)
