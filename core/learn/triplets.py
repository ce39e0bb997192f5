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
_NOISY, _REFRAMED, _SURVEY, _BALANCED = range(4)
_ODDS = (0.15, 0.2, 0.55, 0.1)
_MOST_CATEGORIES = 2048


@dataclass(frozen=True)
class Batch:
    """`size` queries, then a positive for each, then a hard negative for each of the first few.

    Any positive serves as a negative of the queries that `rivals` (query, positive) marks.
    """

    size: int
    cells: Cells
    view: NDArray[np.int64]  # of each cell
    mix: NDArray[np.float32]
    rivals: NDArray[np.bool_]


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

    kinds = rng.choice(4, count, p=_ODDS) if recipe.rich_positives else np.full(count, _NOISY)
    queries, positives, new_sizes = _pairs(around, sizes, kinds, sampler, recipe, rng)
    hard = round(recipe.hard_share * count)
    negatives = _spoilt(queries.where(queries.view < hard), sizes, sampler, recipe, rng)
    views = queries.join(positives, count).join(negatives, 2 * count)
    sizes = np.concatenate([sizes, new_sizes, sizes[:hard]])

    width, height = sizes.max(axis=0)
    wanted = (np.arange(width)[:, None] < sizes[:, :1, None]) & (
        np.arange(height) < sizes[:, 1:, None]
    )
    vectors, mix = _attributes(views, sizes, sampler, rng)
    cells = read_cells(
        views.xy, views.weights, vectors, views.view, wanted, recipe.filter_size, recipe.mass_power
    )
    overlap = np.clip(1 - np.abs(corners[:, None] - corners) / (size * cell), 0, 1).prod(axis=2)
    return Batch(count, cells, cells.index // (width * height), mix, overlap < 0.25)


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
    lost = np.choose(kinds, [0, rng.uniform(0, 0.3, count), 0.5, 1 - sparse])
    copies = around.where(draw >= lost[view])

    # The frame is drawn again, which also moves the grid by part of a cell.
    slack = np.choose(kinds, [0, 0.15, 0.05, 0.05])[:, None] * sizes
    new_sizes = np.round(sizes + slack * rng.uniform(-1, 1, sizes.shape)).astype(np.int64)
    moves = slack * rng.uniform(-1, 1, sizes.shape) + (sizes - new_sizes) / 2
    copies = replace(copies, xy=copies.xy - moves.take(copies.view, axis=0))

    noisy = kinds <= _REFRAMED
    if recipe.rich_positives:
        alone = noisy & (rng.random(count) < 0.4)
        copies = copies.where(copies.inside(new_sizes) | ~alone[copies.view])
    noise = noisy * rng.uniform(0.03, 0.2, count)
    shift = np.choose(kinds, [rng.uniform(0.3, 2.5, count), rng.uniform(0, 0.8, count), 0, 0])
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
    inside = views.inside(sizes)
    swapped = inside & (rng.random(len(views)) < noise[views.view])
    row = views.row.copy()
    row[swapped] = rng.integers(len(sampler.points), size=swapped.sum())
    views = _scattered(replace(views, row=row), swapped, sizes, rng)
    moved = np.flatnonzero(inside & (shift[views.view] > 0))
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


def _attributes(
    views: Views, sizes: NDArray[np.int64], sampler: Sampler, rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each point's coded vector and each view's mix, under a fresh vocabulary and fresh codes."""
    attributes = sampler.points.attributes.take(views.row)
    owners = attributes.owners()
    amounts = attributes.values * views.weights[owners]
    categories = attributes.categories % _MOST_CATEGORIES
    size = min(len(attributes.keys), _MOST_CATEGORIES)
    change = rng.choice(["none", "merge", "split", "topics"], p=[0.65, 0.15, 0.1, 0.1])
    if change == "merge":
        groups = round(np.exp(rng.uniform(0, np.log(40))))
        categories, size = rng.integers(groups, size=size)[categories], groups
    elif change == "split":
        parts = min(rng.integers(2, 9), _MOST_CATEGORIES // size)
        categories, size = categories * parts + views.row[owners] % parts, size * parts

    slots = views.view[owners] * size + categories
    sums = np.bincount(slots, amounts * views.inside(sizes)[owners], len(sizes) * size)
    sums = sums.reshape(len(sizes), size)
    codes = codes_from_bytes(rng.bytes(size * CODE_SIZE))
    if change == "topics":
        topics = rng.dirichlet(np.full(min(size, rng.integers(4, 33)), 0.2), size)
        sums, codes = sums @ topics, topics.astype(np.float32) @ codes[: topics.shape[1]]

    vectors = codes.take(categories, axis=0) * amounts[:, None].astype(np.float32)
    if not np.array_equal(owners, np.arange(len(views))):
        entries, vectors = vectors, np.zeros((len(views), CODE_SIZE), np.float32)
        np.add.at(vectors, owners, entries)
    return vectors, np.sqrt(sums).astype(np.float32)
