"""Batches of queries, positives and negatives, made without labels.

These are the perturbations of `regions.perturb`, and more, applied to a whole batch at once.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..model.inputs import CODE_SIZE, Cells, codes_from_bytes, read_cells
from .recipe import Recipe
from .sampling import Sampler, Views

# The kinds of positive, and how often each is drawn.
_NOISY, _REFRAMED, _SURVEY, _BALANCED, _MOVED = range(5)
_ODDS = (0.2, 0.28, 0.42, 0.04, 0.06)
# What is done to a batch's categories, and how often.
_KEEP, _MERGE, _SPLIT, _TOPICS = range(4)
_CHANGES = (0.65, 0.15, 0.1, 0.1)
_HIDDEN_SHARE = 0.25
_HIDDEN_GROUPS = 24


@dataclass(frozen=True)
class Batch:
    """The queries, then a positive for each, then a hard negative for each of the first few.

    Any positive serves as a negative of the queries that `rivals` (query, positive) marks.
    `hidden` has the root counts, in the queries and positives, of categories that no view shows.
    """

    cells: Cells
    view: NDArray[np.int64]  # of each cell
    mix: NDArray[np.float32]
    rivals: NDArray[np.bool_]
    hidden: NDArray[np.float32]


def draw_batch(sampler: Sampler, recipe: Recipe, rng: np.random.Generator) -> Batch:
    """Regions of one layer at one scale and shape, so that they are hard to tell apart."""
    count = recipe.batch_size
    cell = recipe.region_size / recipe.cells_across * np.exp(np.clip(rng.normal(0.1, 0.4), -1, 1.4))
    aspect = np.exp(rng.uniform(-0.3, 0.3) * np.array([1, -1]) + rng.uniform(-0.17, 0.17))
    size = np.round(recipe.cells_across * aspect).astype(np.int64)
    sizes = np.tile(size, (count, 1))
    corners = sampler.corners(count, size * cell, rng)
    around = sampler.views(corners, size, recipe.filter_size // 2 + 2, cell, rng)
    around = _stacked(around, rng)

    kinds = (
        rng.choice(len(_ODDS), count, p=_ODDS) if recipe.rich_positives else np.full(count, _NOISY)
    )
    queries, positives, new_sizes = _pairs(around, sizes, kinds, sampler, recipe, rng)
    hard = round(recipe.hard_share * count)
    negatives = _spoilt(queries.where(queries.view < hard), sizes, sampler, recipe, rng)
    views = queries.join(positives, count).join(negatives, 2 * count)
    sizes = np.concatenate([sizes, new_sizes, sizes[:hard]])

    views, hidden = _hide(views, sizes, sampler, _HIDDEN_SHARE * bool(recipe.hidden_weight), rng)
    width, height = sizes.max(axis=0)
    wanted = (np.arange(width)[:, None] < sizes[:, :1, None]) & (
        np.arange(height) < sizes[:, 1:, None]
    )
    vectors, mix = _attributes(views, sizes, sampler, recipe, rng)
    cells = read_cells(
        views.xy, views.weights, vectors, views.view, wanted, recipe.filter_size, recipe.mass_power
    )
    overlap = np.clip(1 - np.abs(corners[:, None] - corners) / (size * cell), 0, 1).prod(axis=2)
    return Batch(cells, cells.index // (width * height), mix, overlap < 0.2, hidden[: 2 * count])


def _pairs(
    around: Views,
    sizes: NDArray[np.int64],
    kinds: NDArray[np.int64],
    sampler: Sampler,
    recipe: Recipe,
    rng: np.random.Generator,
) -> tuple[Views, Views, NDArray[np.int64]]:
    """The queries, their positives, and the sizes of the positives' frames."""
    count, view = len(kinds), around.view
    # One draw decides who sees a point, so the two halves of a survey share none.
    draw = rng.random(len(around))
    sparse = rng.uniform(0.25, 0.6, count)
    queries = around.where(draw < np.where(kinds == _SURVEY, 0.5, 1)[view])
    scale = np.where(kinds == _BALANCED, sparse, 1)
    queries = replace(queries, weights=queries.weights * scale[queries.view])
    lost = np.choose(kinds, [0, rng.uniform(0, 0.3, count), 0.5, 1 - sparse, 0])
    copies = around.where(draw >= lost[view])

    # The frame is drawn again, which also moves the grid by part of a cell.
    slack = np.choose(kinds, [0, 0.15, 0.05, 0.05, 0.07])[:, None] * sizes
    new_sizes = np.round(sizes + slack * rng.uniform(-1, 1, sizes.shape)).astype(np.int64)
    moves = slack * rng.uniform(-1, 1, sizes.shape) + (sizes - new_sizes) / 2
    copies = replace(copies, xy=copies.xy - moves.take(copies.view, axis=0))

    noise = (kinds <= _REFRAMED) * rng.uniform(0.03, 0.2, count)
    far = rng.uniform(0.3, recipe.longest_shift, count)
    shift = np.choose(kinds, [far, rng.uniform(0, 0.8, count), 0, 0, 0])
    if recipe.rich_positives:
        # Some copies lose their surroundings, as a twin in another place has.
        alone = (kinds != _SURVEY) & (shift < 1) & (rng.random(count) < recipe.alone_share)
        copies = copies.where(copies.inside(new_sizes) | ~alone[copies.view])
    return queries, _noisy(copies, new_sizes, noise, shift, sampler, rng), new_sizes


def _spoilt(
    queries: Views,
    sizes: NDArray[np.int64],
    sampler: Sampler,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Views:
    """Hard negatives: the query under heavy noise or, with rich positives, its points scattered."""
    count = len(sizes)
    if recipe.rich_positives:
        return _scattered(queries, queries.inside(sizes), sizes, rng)
    return _noisy(queries, sizes, np.full(count, 0.5), np.full(count, 2.5), sampler, rng)


def _scattered(
    views: Views, chosen: NDArray[np.bool_], sizes: NDArray[np.int64], rng: np.random.Generator
) -> Views:
    xy = views.xy.copy()
    xy[chosen] = rng.random((chosen.sum(), 2)) * sizes[views.view[chosen]]
    return replace(views, xy=xy)


def _noisy(
    views: Views,
    sizes: NDArray[np.int64],
    noise: NDArray[np.float64],
    shift: NDArray[np.float64],
    sampler: Sampler,
    rng: np.random.Generator,
) -> Views:
    """In each frame a share `noise` gives way to random points, and all move up to `shift`."""
    swapped = views.inside(sizes) & (rng.random(len(views)) < noise[views.view])
    row = views.row.copy()
    row[swapped] = rng.integers(len(sampler.points), size=swapped.sum())
    views = _scattered(replace(views, row=row), swapped, sizes, rng)
    moved = np.flatnonzero(shift[views.view])
    step = rng.uniform(0, shift[views.view[moved]]) * np.exp(2j * np.pi * rng.random(len(moved)))
    views.xy[moved] += np.column_stack([step.real, step.imag])
    return views


def _stacked(views: Views, rng: np.random.Generator) -> Views:
    """Now and then, points snapped to shared spots, as geocoded addresses and malls are."""
    if rng.random() > 0.15:
        return views
    pitch, origin = rng.uniform(0.3, 1.5), rng.random(2)
    snapped = rng.random((len(views), 1)) < rng.uniform(0.3, 1)
    spots = (np.round(views.xy / pitch - origin) + origin) * pitch
    return replace(views, xy=np.where(snapped, spots, views.xy))


def _hide(
    views: Views, sizes: NDArray[np.int64], sampler: Sampler, share: float, rng: np.random.Generator
) -> tuple[Views, NDArray[np.float32]]:
    """The views less a random `share` of the categories, and each frame's root counts of those."""
    groups = rng.integers(_HIDDEN_GROUPS, size=len(sampler.points.attributes.keys) + 1)
    hidden = rng.random(len(groups)) < share
    category = sampler.leading[views.row]
    if hidden[category].sum() > len(views) / 2:
        hidden[:] = False
    gone = hidden[category]
    slots = views.view * _HIDDEN_GROUPS + groups[category]
    weights = views.weights * (gone & views.inside(sizes))
    counts = np.bincount(slots, weights, len(sizes) * _HIDDEN_GROUPS).reshape(len(sizes), -1)
    return views.where(~gone), np.sqrt(counts).astype(np.float32)


def _attributes(
    views: Views,
    sizes: NDArray[np.int64],
    sampler: Sampler,
    recipe: Recipe,
    rng: np.random.Generator,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each point's coded vector and each view's mix, perhaps in a vocabulary made up just now."""
    attributes = sampler.points.attributes.take(views.row)
    owners = attributes.owners()
    amounts = attributes.values * views.weights[owners]
    categories, size = attributes.categories.astype(np.int64), len(attributes.keys)
    change = rng.choice(len(_CHANGES), p=_CHANGES) if recipe.any_vocabulary else _KEEP
    if change == _MERGE:
        groups = round(np.exp(rng.uniform(0, np.log(40))))
        categories, size = rng.integers(groups, size=size)[categories], groups
    elif change == _SPLIT:
        parts = int(rng.integers(2, 9))
        categories, size = categories * parts + views.row[owners] % parts, size * parts

    slots = views.view[owners] * size + categories
    counted = np.bincount(slots, amounts * views.inside(sizes)[owners], len(sizes) * size)
    sums: NDArray[np.float64] = counted.astype(np.float64).reshape(len(sizes), size)
    codes = (
        codes_from_bytes(rng.bytes(size * CODE_SIZE)) if recipe.any_vocabulary else sampler.codes
    )
    if change == _TOPICS:
        topics = rng.dirichlet(np.full(min(size, rng.integers(4, 33)), 0.2), size)
        sums, codes = sums @ topics, topics.astype(np.float32) @ codes[: topics.shape[1]]

    vectors = codes.take(categories, axis=0) * amounts[:, None].astype(np.float32)
    if not np.array_equal(owners, np.arange(len(views))):
        totals = [np.bincount(owners, column, len(views)) for column in vectors.T]
        vectors = np.array(totals, np.float32).T
    return vectors, np.sqrt(sums).astype(np.float32)
