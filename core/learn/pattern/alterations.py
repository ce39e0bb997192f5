"""The perturbations of `regions.perturb`, and more, applied to all of a batch's maps at once."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...arrays import NDArray
from .sampling import SmallMaps

Floats = NDArray[np.float64]


def turned(views: SmallMaps, side: int, rng: np.random.Generator) -> SmallMaps:
    """The square maps under one of their eight symmetries."""
    xy = views.xy[:, rng.permutation(2)]
    return replace(views, xy=np.where(rng.random(2) < 0.5, side - xy, xy))


def stacked(views: SmallMaps, rng: np.random.Generator) -> SmallMaps:
    """Points gathered on shared spots, as geocoded addresses and the shops of a mall are."""
    pitch = rng.uniform(0.5, 3)
    x, y = np.floor(views.xy.T / pitch).astype(np.int64) % 128
    spots = (views.view.astype(np.int64) * 128 + x) * 128 + y
    _, first, spot = np.unique(spots, return_index=True, return_inverse=True)
    gathered = rng.random((len(views), 1)) < rng.uniform(0.4, 1)
    return replace(views, xy=np.where(gathered, views.xy[first[spot]], views.xy))


def swapped(
    views: SmallMaps, noise: Floats, rows: NDArray[np.int64], reach: float, rng: np.random.Generator
) -> SmallMaps:
    """A share `noise` of each map's points gives way to any of `rows`, up to `reach` cells off."""
    chosen = np.flatnonzero(rng.random(len(views)) < noise[views.view])
    row, xy = views.row.copy(), views.xy.copy()
    row[chosen] = rng.choice(rows, len(chosen))
    xy[chosen] += rng.uniform(-reach, reach, (len(chosen), 2))
    return replace(views, row=row, xy=xy)


def shifted(views: SmallMaps, limits: Floats, rng: np.random.Generator) -> SmallMaps:
    """Each point moved by up to its map's limit, in cells."""
    length, angle = rng.random((2, len(views)), np.float32)
    angle *= 2 * np.pi
    step = length * limits[views.view] * np.array([np.cos(angle), np.sin(angle)])
    return replace(views, xy=views.xy + step.T)


def scattered(views: SmallMaps, sizes: NDArray[np.int64], rng: np.random.Generator) -> SmallMaps:
    """The points between the origin and each map's size, at random places there."""
    anywhere = rng.random((len(views), 2)) * sizes[views.view]
    return replace(views, xy=np.where(views.inside(sizes)[:, None], anywhere, views.xy))
