"""Windows of real layers in batches, with `find`'s distances between them. Loads without torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...atlas.blocks import SLOTS, Floats, chunks, mix_slots, summarise
from ...atlas.hashing import hash_inputs, popularity
from ...atlas.sizes import cell_sizes
from ...embedding.distance import eased, mix_gap
from ...embedding.features import FeatureMap
from ...embedding.grid import cell_keys, cells_of
from ...model.network import Model
from ...progress import SILENT, Progress
from ...regions.points import Points
from .recipe import HashRecipe

# Of a larger layer, whole districts of about this many points in all are enough.
_MOST_POINTS = 100_000
_MOST_WINDOWS = 8192
# The shares of batches with few categories, and with another weight of layout than the model's.
_FEW_CATEGORIES, _OTHER_WEIGHT = 0.35, 0.15


class Sample(NamedTuple):
    """The mix and layout of windows of one layer on one grid, from the emptiest to the fullest."""

    mix: Floats
    layout: Floats


class WindowBatch(NamedTuple):
    """The head's inputs, and the squared distance from each of the first windows to them all."""

    inputs: Floats
    squared: Floats


def sample_layers(
    model: Model, layers: Sequence[Points], recipe: HashRecipe, progress: Progress = SILENT
) -> list[Sample]:
    """A sample of each layer. Many layers take the atlas's grids in turn; few take them all."""
    rng, sizes = np.random.default_rng(recipe.seed), cell_sizes(recipe.region_size, model)
    jobs = [
        (_districts(points, 16 * recipe.region_size, rng), size)
        for number, points in enumerate(layers)
        for size in (sizes if len(layers) < len(sizes) else [sizes[number % len(sizes)]])
    ]
    samples = []
    for number, (points, size) in enumerate(jobs):
        part = progress.part(number / len(jobs), (number + 1) / len(jobs))
        blocks = summarise(FeatureMap(points, size, model, tiled=False), mix_slots(points), part)
        corners = blocks.windows()
        vectors = [blocks.vectors(corners[:, rows]) for rows in chunks(corners.shape[1], 4096)]
        mix, layout = map(np.vstack, zip(*vectors))
        # The largest of these keys are a weighted sample without replacement.
        keys = np.log(popularity(mix)) + rng.gumbel(size=len(mix))
        kept = np.argsort(-keys)[: min(_MOST_WINDOWS, max(len(mix) // 2, 1))]
        kept = kept[np.argsort(np.square(mix[kept]).sum(axis=1))]
        samples.append(Sample(mix[kept], layout[kept]))
    return samples


def draw_batch(sample: Sample, model: Model, size: int, rng: np.random.Generator) -> WindowBatch:
    """Half a batch of about equally full windows, which are hard to tell apart, then any others."""
    count, half = len(sample.mix), (min(size, len(sample.mix)) + 1) // 2
    band = max(count // 4, half)
    start = int(np.clip(rng.integers(count) - band // 2, 0, count - band))
    alike = start + rng.permutation(band)[:half]
    others = rng.permutation(np.delete(np.arange(count), alike))[:half]
    rows = np.concatenate([alike, others])
    mix, layout = _relabelled(sample.mix[rows], rng), sample.layout[rows]
    weight = rng.random() if rng.random() < _OTHER_WEIGHT else model.layout_weight
    inputs = hash_inputs(mix, layout, weight)
    squared = squared_distances(mix, layout, weight, half)
    return WindowBatch(inputs - inputs[-half:].mean(axis=0), squared)


def squared_distances(mix: Floats, layout: Floats, layout_weight: float, count: int) -> Floats:
    """`find`'s squared distance from each of the first `count` windows to them all."""
    mixes, layouts = _relative(mix, count), _relative(layout, count)
    sums = np.square(mix)
    surplus = (sums[:count] == 0) @ sums.T / np.maximum(sums[:count].sum(axis=1)[:, None], 1e-6)
    mixes = mix_gap(mixes, surplus, layout_weight)
    return np.asarray((1 - layout_weight) * mixes + layout_weight * eased(layouts), np.float32)


def _districts(points: Points, side: float, rng: np.random.Generator) -> Points:
    if len(points) <= _MOST_POINTS:
        return points
    _, district = np.unique(cell_keys(*cells_of(points.xy, side)), return_inverse=True)
    order = np.argsort(rng.random(district.max() + 1)[district], kind="stable")
    return points.take(order[:_MOST_POINTS])


def _relabelled(mix: Floats, rng: np.random.Generator) -> Floats:
    """The mix under another vocabulary: some categories merged, and their ranks disturbed."""
    sums = np.square(mix)
    if rng.random() < _FEW_CATEGORIES:
        groups = round(np.exp(rng.uniform(0, np.log(SLOTS / 2))))
        sums = sums @ np.eye(groups, dtype=np.float32)[rng.integers(groups, size=mix.shape[1])]
    order = np.argsort(-sums.sum(axis=0) * rng.lognormal(0, 0.5, sums.shape[1]))
    return np.asarray(np.sqrt(sums[:, order]))


def _relative(vectors: Floats, count: int) -> Floats:
    """Squared distances from each of the first vectors to all, relative to its own length."""
    lengths = np.einsum("ij,ij->i", vectors, vectors)
    own = lengths[:count, None]
    gaps = np.maximum(own + lengths - 2 * vectors[:count] @ vectors.T, 0)
    return np.asarray(gaps / np.maximum(own, 1e-6))
