"""Query vectors beyond a single region: turned, rescaled, and steered by examples."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from shapely.affinity import affine_transform
from shapely.geometry.base import BaseGeometry

from ..regions.grid import Box
from ..regions.points import Points
from .features import FeatureMap
from .part import Parts, one_for_each_source, reach_of
from .vectors import RegionVectors

# The grid's symmetries but the identity, as (xx, xy, yx, yy). Every other one swaps the axes.
_TURNS = (
    (0, -1, 1, 0),
    (-1, 0, 0, -1),
    (0, 1, -1, 0),
    (-1, 0, 0, 1),
    (0, 1, 1, 0),
    (1, 0, 0, -1),
    (0, -1, -1, 0),
)
# How far "less like this" pushes, as a share of the way from those examples to the query.
_REPULSION = 0.5


def points_near(features: FeatureMap, parts: Parts, shape: BaseGeometry) -> Points:
    """The points that a shape's vector depends on, in an order that the layer's does not affect."""
    box = Box.around(shape.bounds, features.cell_size).grown(reach_of(parts))
    points = features.counts.points.take(features.counts.rows_in(box))
    attributes = points.attributes
    kinds = np.bincount(attributes.owners(), attributes.categories, len(points))
    return points.take(np.lexsort((points.weights, kinds, *np.round(points.xy, 1).T)))


def turned(
    features: FeatureMap, parts: Parts, shape: BaseGeometry
) -> Iterator[tuple[FeatureMap, BaseGeometry]]:
    """A region turned by quarters and mirrored, each time with its surroundings."""
    points = points_near(features, parts, shape)
    # A point or an edge that lies on a line of the grid must stay on the same side of it.
    nudge = 1e-3 * min(features.cell_size, 1)
    for xx, xy, yx, yy in _TURNS:
        moved = replace(points, xy=(points.xy + nudge / 2) @ np.array([[xx, yx], [xy, yy]]))
        back = -nudge * (xx + xy), -nudge * (yx + yy)
        yield features.copy_with(moved), affine_transform(shape, (xx, xy, yx, yy, *back))


def steered(parts: Parts, examples: RegionVectors, liked: int) -> RegionVectors:
    """The mean of the first `liked` examples, moved away from that of the rest (Rocchio's rule)."""
    if len(examples) == 1:
        return examples
    sums = {}
    for part in one_for_each_source(parts):
        rows = part.curve(examples.sums[part.source])
        mean = rows[:liked].mean(axis=0)
        push = _REPULSION * (mean - rows[liked:].mean(axis=0)) if liked < len(rows) else 0
        sums[part.source] = part.uncurve(np.maximum(mean + push, 0).astype(np.float64)[None])
    return RegionVectors(examples.keys, sums)
