"""Kinds: rank given polygons against each other, as `rank` does, and check what comes first."""

from collections.abc import Callable, Sequence

import numpy as np
from shapely.geometry.base import BaseGeometry

from similar_regions.core.arrays import NDArray
from similar_regions.core.evaluation.baselines import Matrix, Totals, z_scores
from similar_regions.core.evaluation.lookalikes import (
    LOOKALIKES,
    NONE,
    Task,
    far_apart,
    nearest_distinct,
    overlaps,
)
from similar_regions.core.evaluation.protocol import Protocol, Trial
from similar_regions.core.evaluation.rankers import Engine, Pool, Ranker
from similar_regions.core.evaluation.rectangles import Boxes, Layer, bounds_of
from similar_regions.core.evaluation.scores import Bootstrap, Score
from similar_regions.core.finder import Finder, Query
from similar_regions.core.progress import SILENT, Progress
from similar_regions.core.regions.points import Points
from similar_regions.core.regions.shapes import holds

_LEAST_POINTS = 10


class _OutlinedLayer(Layer):
    """A layer in which the bounds of some polygons stand for those polygons."""

    def __init__(self, points: Points, shapes: Sequence[BaseGeometry]) -> None:
        super().__init__(points)
        self._members, self._areas = {}, {shape.bounds: shape.area for shape in shapes}
        for shape in shapes:
            rows = super().rows(np.array(shape.bounds))
            self._members[shape.bounds] = rows[holds(shape, *self.points.xy[rows].T)]

    def rows(self, box: Boxes) -> NDArray[np.int64]:
        return self._members[bounds_of(box)]

    def areas(self, boxes: Boxes) -> NDArray[np.float64]:
        return np.array([self._areas[bounds_of(box)] for box in boxes])


class Kinds:
    """The polygons that hold enough points, in random order. The first of them are the queries."""

    def __init__(self, points: Points, shapes: Sequence[BaseGeometry], protocol: Protocol) -> None:
        layer = _OutlinedLayer(points, shapes)
        bounds = np.array([shape.bounds for shape in shapes])
        enough = np.flatnonzero([len(layer.rows(box)) >= _LEAST_POINTS for box in bounds])
        self.order = protocol.rng(Trial.AGREEMENT).permutation(enough)
        self._shapes = [shapes[index] for index in self.order]
        self._pool = Pool(layer, bounds[self.order], SILENT)
        self.queries = self._pool.boxes[: protocol.squares]
        self._far = far_apart(self.queries, self._pool.boxes, protocol.apart)
        for query, other in np.argwhere(~self._far):  # polygons lie further apart than their bounds
            gap = self._shapes[query].distance(self._shapes[other])
            self._far[query, other] = gap >= protocol.apart
        self._bootstrap = Bootstrap(self.queries, protocol)
        self._overlapping = overlaps(self._pool.boxes)
        for first, second in np.argwhere(self._overlapping):
            one, other = self._shapes[first], self._shapes[second]
            # Neighbouring districts share slivers where their borders were drawn apart.
            sliver = 1e-3 * min(one.area, other.area)
            self._overlapping[first, second] = one.intersection(other).area > sliver

    def lookalikes(self, measure: Ranker, progress: Progress = SILENT) -> NDArray[np.int64]:
        """Each query's five look-alikes, as positions in `order`."""
        distances = np.full(self._far.shape, np.inf)
        finder = None
        if isinstance(measure, Engine) and not measure.baseline:
            finder = Finder(self._pool.layer.points, measure.similarity)
        # The most polygons that can come before the last look-alike, the near ones aside.
        enough = LOOKALIKES * int(self._overlapping.sum(axis=1).max())
        for index, (row, query) in enumerate(zip(distances, self.queries)):
            progress.step(index / len(distances))
            if finder is None:
                row[:] = measure.probe(self._pool, query).to_pool()
                continue
            count = enough + int((~self._far[index]).sum())
            for match in finder.rank(Query(self._shapes[index]), self._shapes, count).matches:
                row[match.candidate] = match.rank
        return nearest_distinct(distances, self._far, self._overlapping)

    def same_group(self, lookalikes: NDArray[np.int64], groups: Sequence[str]) -> Score:
        """The share of look-alikes in their query's group. `groups` follows the given polygons."""
        ordered = np.array(groups)[self.order]
        same = (ordered[lookalikes] == ordered[: len(lookalikes), None]) & (lookalikes != NONE)
        return self._bootstrap.mean(same.mean(axis=1))

    def agreement(self, lookalikes: NDArray[np.int64], table: NDArray[np.float64]) -> Score:
        """Agreement on a table of truth, which has a row for each of the given polygons."""
        task = Task(table[self.order], self._far)
        return self._bootstrap.ratio(task.chance - task.errors(lookalikes), task.chance, task.asked)


def _roots(_: Matrix) -> Callable[[Matrix], Matrix]:
    return np.sqrt


def _directions_from_average(table: Matrix) -> Callable[[Matrix], Matrix]:
    """Vectors of length 1, so that their distance orders regions as their cosine does."""
    average = np.sqrt(table).mean(axis=0)

    def embed(rows: Matrix) -> Matrix:
        offsets = np.sqrt(rows) - average
        return offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-12)

    return embed


# For polygons of unequal size, whose totals tell little but their area.
DENSITIES = (
    Totals("Z-scores of densities", z_scores, densities=True),
    Totals("Root densities", _roots, densities=True),
    Totals("Root densities less the average, cosine", _directions_from_average, densities=True),
)
