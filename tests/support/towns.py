"""Small seeded layers and networks for the engine's tests."""

from dataclasses import replace

import numpy as np

from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.embedding.part import Emphasis
from similar_regions.core.embedding.target import Target
from similar_regions.core.measures.catalogue import measure_of
from similar_regions.core.model.pattern import bundled_pattern
from similar_regions.core.regions.points import Points


def make_points(xy, labels=None, weights=None):
    xy = np.asarray(xy, dtype=float)
    labels = ["shop"] * len(xy) if labels is None else list(labels)
    weights = np.ones(len(xy)) if weights is None else np.asarray(weights, dtype=float)
    return Points(xy, one_hot(labels), weights)


def clustered(seed, count=900, side=5000, kinds=8):
    """Clusters with mixes of their own, round the origin so that they straddle tile borders."""
    rng = np.random.default_rng(seed)
    clusters = max(count // 60, 2)
    centres = rng.uniform(-side / 2, side / 2, (clusters, 2))
    centres[0] = 0
    mixes = rng.dirichlet(np.full(kinds, 0.5), clusters).cumsum(axis=1)
    homes = rng.integers(clusters, size=count)
    xy = centres[homes] + rng.normal(size=(count, 2)) * rng.uniform(40, 300, (clusters, 2))[homes]
    labels = (rng.random((count, 1)) > mixes[homes]).sum(axis=1)
    return make_points(xy.round(3), [f"kind {label}" for label in labels])


def lattice(side, step=100):
    """One point in every cell, so that nearly all rectangles tie."""
    return make_points((np.indices((side, side)).reshape(2, -1).T - side // 2 + 0.5) * step)


def pattern_target(query, share, slacks=()):
    """Same pattern's target for some vectors, with this share for the CNN."""
    parts = measure_of(bundled_pattern()).parts_sharing(share)
    return Target(parts, query, Emphasis(profile=None), slacks)


def pooled_by_max(n_max):
    """The bundled network with its first channels, or for None all of them, max-pooled."""
    model = bundled_pattern()
    channels = model.n_max + model.n_sum
    n_max = channels if n_max is None else n_max
    return replace(model, n_max=n_max, n_sum=channels - n_max, extras={})


def districts(kinds=6, each=7):
    """Small districts 4 km apart, each with the trade of its kind: points, centres and kinds."""
    rng = np.random.default_rng(0)
    kind = rng.permutation(np.arange(kinds * each) % kinds)
    centres = np.indices((kinds, each)).reshape(2, -1).T * 4000.0 + 250
    xy = np.repeat(centres, 60, axis=0) + rng.uniform(-100, 100, (60 * len(kind), 2))
    labels = [label for k in kind for label in [f"trade {k}"] * 40 + ["stall"] * 20]
    return make_points(xy, labels), centres, kind
