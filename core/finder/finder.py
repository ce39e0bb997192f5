"""Points and a query in, explained matches out: the calls behind dock, toolbox and notebook."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np
from shapely.geometry.base import BaseGeometry

from .. import limits
from ..embedding.features import FeatureMap
from ..embedding.grid import Box
from ..embedding.parts.part import Parts
from ..embedding.pooling import embed
from ..embedding.target import Target
from ..embedding.vectors import RegionVectors
from ..errors import InputError, LimitError
from ..further import FurtherLayer
from ..progress import SILENT, Progress
from ..regions.points import Points
from ..regions.spikes import without_spikes
from ..search.surface import similarities
from .comparison import Comparison
from .further import layer_parts
from .layers import PreparedLayers
from .matches import Answer, Surface
from .options import Query, Search, Similarity, Where
from .rectangles import best_rectangles

_ALIKE, _ANYWHERE, _TOP_TEN = Similarity(), Where(), Search()


class Finder:
    """Searches one layer. Its features are cached for as long as `points` lives."""

    def __init__(self, points: Points, similarity: Similarity = _ALIKE) -> None:
        self.points, self.similarity = points, similarity
        self._candidates: tuple[list[BaseGeometry], list[BaseGeometry]] = [], []
        self._layers = PreparedLayers(points, similarity)

    def find(
        self,
        query: Query,
        where: Where = _ANYWHERE,
        search: Search = _TOP_TEN,
        progress: Progress = SILENT,
    ) -> Answer:
        """The rectangles most like the query, among all positions and sizes."""
        return best_rectangles(self._compare(query, progress), where, search, progress)

    def rank(
        self,
        query: Query,
        candidates: Sequence[BaseGeometry],
        count: int = 0,
        progress: Progress = SILENT,
    ) -> Answer:
        """The `count` candidate polygons most like the query, or all of them for 0."""
        if count < 0:
            raise InputError(f"COUNT must be 0, for all candidates, or more, not {count}.")
        candidates = self._without_spikes(candidates)
        usable = [index for index, shape in enumerate(candidates) if shape.area > 0]
        if not usable:
            raise InputError("No candidate has an area. Give polygons, or points and a RADIUS.")
        if len(usable) < len(candidates):
            progress.warn(f"{len(candidates) - len(usable):,} candidates have no area: skipped.")
        comparison = self._compare(query, progress)
        costs = comparison.costs(
            [candidates[index] for index in usable], progress.part(0, 0.8), any_size=True
        )
        distances = np.sqrt(costs.sum(axis=0))
        best = np.argsort(distances, kind="stable")[: count or None]
        indices = [usable[index] for index in best]
        shapes = [candidates[index] for index in indices]
        return comparison.answer(
            shapes, distances[best], costs[:, best], progress.part(0.8, 1), indices
        )

    def surface(
        self, query: Query, extent: BaseGeometry | None = None, progress: Progress = SILENT
    ) -> Surface:
        """The similarity of the query-sized window round every cell of `extent` or the layer."""
        comparison = self._compare(query, progress)
        size, xy = comparison.cell_size, self.points.xy
        bounds = (*xy.min(axis=0), *xy.max(axis=0)) if extent is None else extent.bounds
        frame = Box.around(bounds, size)
        if frame.width * frame.height > limits.MAX_SURFACE_CELLS:
            raise LimitError(
                f"The heat map would have {frame.width:,} by {frame.height:,} cells, and the limit "
                f"is {limits.MAX_SURFACE_CELLS:,} in all. Set a smaller EXTENT or a larger "
                "CELL_SIZE."
            )
        orientations = comparison.orientations(1)
        parts = similarities(comparison.features, comparison.target, orientations, frame, progress)
        blocks = ((part.col * size, part.row * size, values) for part, values in parts)
        return Surface(size, frame.bounds(size), blocks)

    def feature_map(self, cell_size: float, points: Points | None = None) -> FeatureMap:
        """The searched layer, or other `points`, as `find` sees them on one grid."""
        return self._layers.feature_map(self.points if points is None else points, cell_size)

    def vectors(
        self,
        shapes: Sequence[BaseGeometry],
        cell_size: float,
        points: Points | None = None,
        progress: Progress = SILENT,
        layers: Sequence[FurtherLayer] = (),
    ) -> RegionVectors:
        """Polygons on the searched layer, or on other `points`, as `find` sees them.

        Other further `layers` stand for the similarity's, in their order and their units.
        """
        parts = self.parts(cell_size, progress, layers)
        return embed(self.feature_map(cell_size, points), parts, shapes, progress)

    def parts(
        self, cell_size: float, progress: Progress = SILENT, layers: Sequence[FurtherLayer] = ()
    ) -> Parts:
        """The parts of the measure, and then one for each further layer that has a weight."""
        return (*self._layers.parts, *layer_parts(self._layers, cell_size, progress, layers))

    def target(self, query: Query) -> Target:
        """The vector that `find` looks for."""
        return Comparison(self._layers, query).target

    def _without_spikes(self, candidates: Sequence[BaseGeometry]) -> list[BaseGeometry]:
        """Remembered, since many queries rank the same shapes and share their vectors."""
        given, cleaned = self._candidates
        if len(given) != len(candidates) or not all(map(operator.is_, given, candidates)):
            given, cleaned = list(candidates), list(map(without_spikes, candidates))
            self._candidates = given, cleaned
        return cleaned

    def _compare(self, query: Query, progress: Progress) -> Comparison:
        comparison = Comparison(self._layers, query, progress)
        comparison.warn(progress)
        return comparison
