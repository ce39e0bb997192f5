"""Altered copies of a set of points: test cases and the worn copies that grade a match."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..regions.points import Bounds, Points


def thinned(points: Points, share: float, rng: np.random.Generator) -> Points:
    """The points less a random `share` of them."""
    kept = len(points) - round(share * len(points))
    return points.take(np.sort(rng.permutation(len(points))[:kept]))


def shifted(points: Points, limit: float, rng: np.random.Generator) -> Points:
    """Each point moved in a random direction by a random distance of up to `limit` metres."""
    angle = rng.uniform(0, 2 * np.pi, len(points))
    step = rng.uniform(0, limit, (len(points), 1)) * np.column_stack([np.cos(angle), np.sin(angle)])
    return replace(points, xy=points.xy + step)


def scattered(points: Points, bounds: Bounds, rng: np.random.Generator) -> Points:
    """A copy of some points, each moved to a random place within `bounds`."""
    return replace(points, xy=rng.uniform(bounds[:2], bounds[2:], (len(points), 2)))


def noisy(
    points: Points,
    bounds: Bounds,
    noise: float,
    shift: float,
    layer: Points,
    rng: np.random.Generator,
) -> Points:
    """The noisy copy of Liu, Zhao and Cong (KDD 2018).

    A share `noise` of the points gives way to as many drawn from `layer`, which has the same
    categories, at random places within `bounds`. Then all move by up to `shift` metres.
    """
    kept = thinned(points, noise, rng)
    drawn = layer.take(rng.integers(len(layer), size=len(points) - len(kept)))
    return shifted(joined(kept, scattered(drawn, bounds, rng)), shift, rng)


def joined(*parts: Points) -> Points:
    """Sets of points over the same categories, as one."""
    matrices = [part.attributes for part in parts]
    lengths = np.concatenate([np.diff(matrix.starts) for matrix in matrices])
    attributes = replace(
        matrices[0],
        starts=np.concatenate([[0], np.cumsum(lengths)]),
        categories=np.concatenate([matrix.categories for matrix in matrices]),
        values=np.concatenate([matrix.values for matrix in matrices]),
    )
    xy = np.concatenate([part.xy for part in parts])
    return Points(xy, attributes, np.concatenate([part.weights for part in parts]))
