"""Shapes in, vectors out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..cache import shared_cache
from ..progress import SILENT, Progress
from .cells import RegionCells
from .features import FeatureMap
from .part import Parts, one_for_each_source
from .vectors import RegionVectors

_BATCH, _BATCH_VALUES = 512, 2**21


def embed(
    features: FeatureMap, parts: Parts, shapes: Sequence[BaseGeometry], progress: Progress = SILENT
) -> RegionVectors:
    """The vectors of one or more polygons, each from the cells whose centres it holds."""
    return RegionVectors.stack(list(embed_batches(features, parts, shapes, progress)))


def embed_batches(
    features: FeatureMap, parts: Parts, shapes: Sequence[BaseGeometry], progress: Progress = SILENT
) -> Iterator[RegionVectors]:
    """The vectors of many polygons, in batches of bounded size."""
    readers, step = one_for_each_source(parts), _batch_size(features)
    for start in range(0, len(shapes), step):
        progress.step(start / len(shapes))
        cells = RegionCells(features, shapes[start : start + step], progress)
        yield RegionVectors(features.keys, {part.source: part.pool(cells) for part in readers})


def embed_cached(
    features: FeatureMap, parts: Parts, shapes: Sequence[BaseGeometry], progress: Progress = SILENT
) -> Iterator[RegionVectors]:
    """Batches as from `embed_batches`, which the next query on these very shapes reuses."""
    step = _batch_size(features)
    for start in range(0, len(shapes), step):
        batch, end = tuple(shapes[start : start + step]), min(start + step, len(shapes))
        part = progress.part(start / len(shapes), end / len(shapes))
        part.step(0)
        key = "pooled", tuple(map(id, batch)), tuple(each.source for each in parts)
        pooled = shared_cache.find(key, features) or _PooledShapes(
            batch, embed(features, parts, batch, part)
        )
        yield shared_cache.add(key, pooled, features).vectors


def _batch_size(features: FeatureMap) -> int:
    return min(max(_BATCH_VALUES // (len(features.keys) + 1), 1), _BATCH)


class _PooledShapes(NamedTuple):
    """The shapes are kept, so that no other object takes their ids."""

    shapes: Sequence[BaseGeometry]
    vectors: RegionVectors

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes + 1024 * len(self.shapes)


def resized(
    parts: Parts, vectors: RegionVectors, sides: NDArray[np.float64], wanted: NDArray[np.float64]
) -> RegionVectors:
    """What regions would hold at their density, if their `sides` in cells were those `wanted`."""
    readers = one_for_each_source(parts)
    sums = {each.source: each.resized(vectors.sums[each.source], sides, wanted) for each in readers}
    return RegionVectors(vectors.keys, sums)


def embed_query(
    features: FeatureMap, parts: Parts, shape: BaseGeometry
) -> tuple[RegionVectors, RegionVectors]:
    """A query's vector, and that of its own cells.

    The first follows its outline through the cells, so that results barely depend on where the
    grid falls. The difference is what the grid cannot resolve, and `Target` forgives it.
    """
    cells, fine, whole = RegionCells(features, [shape]), {}, {}
    for part in one_for_each_source(parts):
        pooled = part.pool(cells)
        followed = part.follow(cells, pooled)
        vector = part.curve(followed)
        near = np.square(vector - part.curve(pooled)).sum() < part.max_slack * (vector**2).sum()
        # A query that its cells describe badly, such as a sliver, is just those cells.
        fine[part.source], whole[part.source] = followed if near else pooled, pooled
    return RegionVectors(features.keys, fine), RegionVectors(features.keys, whole)
