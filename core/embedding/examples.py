"""Query vectors beyond a single region: turned, rescaled, and steered by examples."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from shapely.affinity import affine_transform
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..regions.points import Points
from .features import FeatureMap, RegionVector
from .grid import Box, cell_keys, cells_of
from .perturb import shifted, thinned
from .target import Target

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
# A query that its cells describe worse than this, such as a sliver, is just those cells.
_MAX_MIX_SLACK, _MAX_LAYOUT_SLACK = 0.25, 0.1
# The share of the points lost and the shift in cells that still make a close and a fair copy.
_CLOSE, _FAIR = (0.5, 1.0), (0.7, 2.0)


def surroundings(features: FeatureMap, shape: BaseGeometry) -> Points:
    """The points that a shape's vector depends on, in an order that the layer's does not affect."""
    box = Box.around(shape.bounds, features.cell_size).grown(features.model.reach)
    points = features.counts.points.take(features.counts.rows_in(box))
    attributes = points.attributes
    kinds = np.bincount(attributes.owners(), attributes.categories, len(points))
    return points.take(np.lexsort((points.weights, kinds, *np.round(points.xy, 1).T)))


def pool_copy(features: FeatureMap, points: Points, shape: BaseGeometry) -> RegionVector:
    """The vector of a shape on an altered copy of part of a layer."""
    return _copy(features, points).pool(shape)


def pool_query(features: FeatureMap, shape: BaseGeometry) -> tuple[RegionVector, RegionVector]:
    """A query's vector, and that of its own cells.

    The first follows its outline through the cells, so that results barely depend on where the
    grid falls. The difference is what the grid cannot resolve, and `Target` forgives it.
    """
    cells, sums = features.pool(shape), features.covered_sums(shape)
    layout = np.concatenate([cells.layout[: features.model.n_max], features.covered_roots(shape)])
    if not _near(np.sqrt(sums), np.sqrt(cells.sums), _MAX_MIX_SLACK):
        sums = cells.sums
    if not _near(layout, cells.layout, _MAX_LAYOUT_SLACK):
        layout = cells.layout
    return RegionVector(cells.keys, sums, layout), cells


def _near(vector: NDArray[np.floating], other: NDArray[np.floating], gap: float) -> bool:
    return bool(np.square(vector - other).sum() < gap * np.square(vector).sum())


def turned(features: FeatureMap, shape: BaseGeometry) -> Iterator[tuple[FeatureMap, BaseGeometry]]:
    """A region turned by quarters and mirrored, each time with its surroundings."""
    points = surroundings(features, shape)
    # A point or an edge that lies on a line of the grid must stay on the same side of it.
    nudge = 1e-3 * min(features.cell_size, 1)
    for xx, xy, yx, yy in _TURNS:
        moved = replace(points, xy=(points.xy + nudge / 2) @ np.array([[xx, yx], [xy, yy]]))
        back = -nudge * (xx + xy), -nudge * (yx + yy)
        yield _copy(features, moved), affine_transform(shape, (xx, xy, yx, yy, *back))


def _copy(features: FeatureMap, points: Points) -> FeatureMap:
    return FeatureMap(points, features.cell_size, features.model, features.unit, tiled=False)


def steered(like: Sequence[RegionVector], unlike: Sequence[RegionVector]) -> RegionVector:
    """The mean of the vectors in `like`, moved away from the mean of `unlike` (Rocchio's rule)."""
    if len(like) == 1 and not unlike:
        return like[0]
    vectors = [*like, *unlike]
    keys = sorted({each.keys[index] for each in vectors for index in np.flatnonzero(each.sums)})
    column = {key: index for index, key in enumerate(keys)}
    mixes = np.zeros((len(vectors), len(keys)))
    for mix, vector in zip(mixes, vectors):
        held = np.flatnonzero(vector.sums)
        mix[[column[vector.keys[index]] for index in held]] = np.sqrt(vector.sums[held])

    def moved(rows: NDArray[np.floating]) -> NDArray[np.float64]:
        mean = rows[: len(like)].mean(axis=0)
        push = _REPULSION * (mean - rows[len(like) :].mean(axis=0)) if unlike else 0
        return np.maximum(mean + push, 0).astype(np.float64)

    layout = moved(np.array([vector.layout for vector in vectors]))
    return RegionVector(tuple(keys), moved(mixes) ** 2, layout.astype(np.float32))


def crowding(points: Points, side: float) -> float:
    """The weight of the other points in a typical point's square of this side.

    Thinning a layer scales this in proportion, and neither its extent nor one crowded spot
    moves it.
    """
    _, square = np.unique(cell_keys(*cells_of(points.xy, side)), return_inverse=True)
    others = np.sort(np.bincount(square, points.weights)[square] - points.weights)
    tenth = len(others) // 10
    return float(others[tenth : len(others) - tenth].mean())


def match_thresholds(features: FeatureMap, shape: BaseGeometry, own: Target) -> tuple[float, float]:
    """The distances up to which a match is close and fair: those of worn copies of the query."""
    points, rng = surroundings(features, shape), np.random.default_rng(0)
    # One copy of many points is steady enough.
    repeats = 1 if len(points) > 200 else 2
    copies = [
        pool_copy(
            features, shifted(thinned(points, loss, rng), shift * features.cell_size, rng), shape
        )
        for loss, shift in (_CLOSE,) * repeats + (_FAIR,) * repeats
    ]
    close, fair = own.distances(copies).reshape(2, repeats).mean(axis=1)
    # A tiny query's copies may be empty, and nothing as far off as empty land is a match.
    return min(float(close), 0.65), min(float(max(close, fair)), 0.8)
