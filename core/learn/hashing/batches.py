"""Windows of real layers in batches, with `find`'s distances between them. Loads without torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...atlas.hashing import hash_inputs, popularity
from ...atlas.settings import cell_sizes
from ...embedding.blocks import WindowSums, summarise
from ...embedding.estimates import chunks
from ...embedding.features import FeatureMap
from ...embedding.middle import MiddlePart
from ...embedding.part import Parts
from ...embedding.profile import SLOTS, LayerProfile
from ...embedding.tables import Vectors
from ...embedding.vectors import CATEGORIES
from ...measures.catalogue import measure_of
from ...model.network import Network
from ...progress import SILENT, Progress
from ...regions.grid import Ints, cell_numbers
from ...regions.points import Points
from .recipe import HashRecipe

# Of a larger layer, whole districts of about this many points in all are enough.
_MOST_POINTS = 100_000
_MOST_WINDOWS = 8192
# About how many cells a window has.
_CELLS = 144
# The shares of batches with few categories, and with another weight of layout than the model's.
_FEW_CATEGORIES, _OTHER_WEIGHT = 0.35, 0.15


class Sample(NamedTuple):
    """Windows of one layer on one grid, from the emptiest to the fullest."""

    sums: WindowSums
    profile: LayerProfile

    def take(self, rows: Ints) -> Sample:
        return Sample({source: sums[rows] for source, sums in self.sums.items()}, self.profile)

    @property
    def size(self) -> int:
        return len(self.sums[CATEGORIES])


class WindowBatch(NamedTuple):
    """The head's inputs, and the squared distance from each of the first windows to them all."""

    inputs: Vectors
    squared: Vectors


def sample_layers(
    model: Network, layers: Sequence[Points], recipe: HashRecipe, progress: Progress = SILENT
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
        measure = measure_of(model)
        features = FeatureMap(points, size, model, measure.profile(points), tiled=False)
        blocks = summarise(features, measure.parts(), part)
        corners = blocks.windows()
        pieces = [blocks.sums(corners[:, rows]) for rows in chunks(corners.shape[1], 4096)]
        sums = {source: np.vstack([piece[source] for piece in pieces]) for source in pieces[0]}
        # The largest of these keys are a weighted sample without replacement.
        keys = np.log(popularity(sums)) + rng.gumbel(size=corners.shape[1])
        kept = np.argsort(-keys)[: min(_MOST_WINDOWS, max(len(keys) // 2, 1))]
        kept = kept[np.argsort(sums[CATEGORIES][kept].sum(axis=1))]
        samples.append(Sample(sums, blocks.profile).take(kept))
    return samples


def draw_batch(sample: Sample, model: Network, size: int, rng: np.random.Generator) -> WindowBatch:
    """Half a batch of about equally full windows, which are hard to tell apart, then any others."""
    count, half = sample.size, (min(size, sample.size) + 1) // 2
    band = max(count // 4, half)
    start = int(np.clip(rng.integers(count) - band // 2, 0, count - band))
    alike = start + rng.permutation(band)[:half]
    others = rng.permutation(np.delete(np.arange(count), alike))[:half]
    rows = np.concatenate([alike, others])
    windows = _relabelled(sample.take(rows), rng)
    share = rng.random() if rng.random() < _OTHER_WEIGHT else model.layout_weight
    parts = measure_of(model).parts_sharing(share)
    inputs, squared = hash_inputs(parts, *windows), squared_distances(parts, windows, half)
    return WindowBatch(inputs - inputs[-half:].mean(axis=0), squared)


def squared_distances(parts: Parts, windows: Sample, count: int) -> Vectors:
    """`find`'s squared distance from each of the first `count` windows to them all."""
    sums = windows.sums
    vectors = [
        part.curve(part.rough(sums, _CELLS) if isinstance(part, MiddlePart) else sums[part.source])
        for part in parts
    ]
    terms = [part.batch(own[:count], own) for part, own in zip(parts, vectors)]
    return np.sum(terms, axis=0, dtype=np.float32)


def _districts(points: Points, side: float, rng: np.random.Generator) -> Points:
    if len(points) <= _MOST_POINTS:
        return points
    district = cell_numbers(points.xy, side)
    order = np.argsort(rng.random(district.max() + 1)[district], kind="stable")
    return points.take(order[:_MOST_POINTS])


def _relabelled(windows: Sample, rng: np.random.Generator) -> Sample:
    """The windows under another vocabulary: some categories merged, and their ranks disturbed."""
    profile = windows.profile
    # The layer's totals go along as a last row.
    sums = np.vstack([windows.sums[CATEGORIES], np.bincount(profile.slots, profile.totals)])
    sums = sums.astype(np.float32)
    if rng.random() < _FEW_CATEGORIES:
        groups = round(np.exp(rng.uniform(0, np.log(SLOTS / 2))))
        sums = sums @ np.eye(groups, dtype=np.float32)[rng.integers(groups, size=sums.shape[1])]
    order = np.argsort(-sums[:-1].sum(axis=0) * rng.lognormal(0, 0.5, sums.shape[1]))
    profile = replace(profile, totals=sums[-1, order], slots=np.arange(len(order)))
    return Sample({**windows.sums, CATEGORIES: sums[:-1, order]}, profile)
