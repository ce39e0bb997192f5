"""k-means: rows of numbers sorted into a given number of clusters, or into the best number."""

from __future__ import annotations

import numpy as np

from ...arrays import NDArray
from ...progress import SILENT, Progress

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

# The centres are fitted to at most this many rows, and silhouettes use the second number.
_FITTED, _COMPARED = 10_000, 1500
_STARTS, _ROUNDS, _TRIES = 24, 60, 4
MOST_CHOSEN = 12
# Numbers of clusters whose silhouette is this share of the best one are as good.
_AS_GOOD = 0.9
# Clusters with a larger silhouette are plain to see. Others need so many rows each, on average.
_DISTINCT, _ROWS_EACH = 0.5, 15


def fit_centres(rows: Floats, count: int, seed: int, progress: Progress = SILENT) -> Floats:
    """The best of several starts. With too few distinct rows there are fewer centres."""
    rng = np.random.default_rng(seed)
    taken = _sample(len(rows), _FITTED, rng)
    rows = rows[taken]
    fits = []
    for start in range(_STARTS):
        progress.step(start / _STARTS)
        fits.append(_settled(rows, _spread_out(rows, count, rng)))
    return min(fits, key=lambda centres: squared_gaps(rows, centres).min(axis=1).sum())


def best_centres(rows: Floats, seed: int, progress: Progress = SILENT) -> Floats:
    """The most clusters that are about as well apart as any number of them is."""
    counts = range(2, max(min(MOST_CHOSEN, len(rows) // 3), 2) + 1)
    fits = [
        fit_centres(rows, count, seed, progress.part(at / len(counts), (at + 1) / len(counts)))
        for at, count in enumerate(counts)
    ]
    sample = rows[_sample(len(rows), _COMPARED, np.random.default_rng(seed))]
    labels = [nearest(sample, centres) for centres in fits]
    each = [silhouettes(sample, found) for found in labels]
    scores = np.array([values.mean() for values in each])
    weakest = [
        min(it[own == at].mean() for at in set(own.tolist())) for it, own in zip(each, labels)
    ]
    distinct = (scores > _DISTINCT) & (np.array(weakest) > _DISTINCT / 2)
    if distinct.any():
        return fits[int(np.flatnonzero(distinct)[-1])]
    if len(scores) > 2:
        # A city always splits well into its centre and the rest, which tells nobody anything.
        fits, scores = fits[2:], scores[2 : max(len(rows) // _ROWS_EACH - 1, 3)]
    bar = scores.max() - (1 - _AS_GOOD) * abs(scores.max())
    return fits[int(np.flatnonzero(scores >= bar)[-1])]


def nearest(rows: Floats, centres: Floats) -> Labels:
    return np.asarray(squared_gaps(rows, centres).argmin(axis=1), np.int64)


def squared_gaps(rows: Floats, others: Floats) -> Floats:
    """The squared distances (rows, others)."""
    lengths = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", others, others)
    return np.asarray(np.maximum(lengths - 2 * rows @ others.T, 0))


def silhouettes(rows: Floats, labels: Labels) -> Floats:
    """Rousseeuw's silhouette of each row: 0 between two clusters, and at most 1."""
    labels = np.unique(labels, return_inverse=True)[1]
    members, at = np.eye(labels.max() + 1)[labels], np.arange(len(rows))
    sizes = members.sum(axis=0)
    if len(sizes) < 2:
        return np.zeros(len(rows))
    sums = np.sqrt(squared_gaps(rows, rows)) @ members
    own = sums[at, labels] / np.maximum(sizes[labels] - 1, 1)
    sums[at, labels] = np.inf
    other = (sums / sizes).min(axis=1)
    return np.asarray((other - own) / np.maximum(own, other).clip(1e-12) * (sizes[labels] > 1))


def _sample(count: int, most: int, rng: np.random.Generator) -> Labels:
    return np.arange(count) if count <= most else rng.choice(count, most, replace=False)


def _spread_out(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++: each new centre is the best of a few rows far from the others."""
    chosen = [int(rng.integers(len(rows)))]
    gaps = squared_gaps(rows, rows[chosen])[:, 0]
    while len(chosen) < count and gaps.max() > 1e-9:
        tried = rng.choice(len(rows), _TRIES, p=gaps / gaps.sum())
        left = np.minimum(squared_gaps(rows, rows[tried]), gaps[:, None])
        best = left.sum(axis=0).argmin()
        chosen.append(int(tried[best]))
        gaps = left[:, best]
    return rows[chosen]


def _settled(rows: Floats, centres: Floats) -> Floats:
    """Lloyd's rounds. A centre that loses all its rows moves to the row that is served worst."""
    labels = np.full(len(rows), -1)
    for _ in range(_ROUNDS):
        gaps = squared_gaps(rows, centres)
        labels, before = gaps.argmin(axis=1), labels
        if (labels == before).all():
            break
        members = np.eye(len(centres))[labels]
        sizes = members.sum(axis=0)
        centres = members.T @ rows / sizes.clip(1e-12)[:, None]
        if not sizes.all():
            centres[sizes.argmin()] = rows[gaps.min(axis=1).argmax()]
    return centres
