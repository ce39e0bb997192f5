"""Points and a query in, explained matches out: the calls behind dock, toolbox and notebook."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from shapely.geometry import box as rectangle
from shapely.geometry.base import BaseGeometry

from .. import limits
from ..embedding.counts import Unit
from ..embedding.features import FeatureMap
from ..embedding.grid import Box, Ints
from ..embedding.target import Target
from ..errors import InputError, LimitError
from ..progress import SILENT, Progress
from ..regions.points import Points
from ..search.ranking import Ranking
from ..search.rules import Rules
from ..search.scan import Scan
from ..search.sfrs import sfrs
from ..search.spaces import Sizes
from ..search.surface import similarities
from ..search.sweep import sweep
from ..search.windows import Windows
from .comparison import Comparison
from .layers import PreparedLayers
from .matches import Answer, Surface
from .options import Method, Query, Search, Similarity, Where

_ALIKE, _ANYWHERE, _TOP_TEN = Similarity(), Where(), Search()


class Finder:
    """Searches one layer. Its features are cached for as long as `points` lives.

    `unit` is for an index, whose `points` are an excerpt: it is that of the whole layer.
    """

    def __init__(
        self, points: Points, similarity: Similarity = _ALIKE, unit: Unit | None = None
    ) -> None:
        self.points, self.similarity = points, similarity
        self._views = PreparedLayers(points, similarity, unit)

    def find(
        self,
        query: Query,
        where: Where = _ANYWHERE,
        search: Search = _TOP_TEN,
        progress: Progress = SILENT,
        around: tuple[Ints, int] | None = None,
    ) -> Answer:
        """The rectangles most like the query, among all positions and sizes.

        `around` is for an index's shortlist: the cells (2, n) from which to search, and how many
        cells east and north of them a result's south-west corner may be.
        """
        comparison = self._compare(query, progress)
        features, orientations = comparison.features, comparison.orientations(search.size_ratio)
        _refuse_too_large(orientations, where.extent, comparison.cell_size)
        rules = _rules(comparison, where, search, progress)
        index, scans = features.counts.index, []
        for sizes, turns in orientations:
            if around is None:
                windows = Windows.over(index, rules.cells_in_reach(index), sizes)
            else:
                windows = Windows.at(*around, sizes)
            scans.append(Scan(windows, features, comparison.target, turns, search.least_similar))
        searching = progress.part(0.05, 0.9)
        ranking = Ranking(search.count, search.max_overlap, searching)
        if search.method == Method.BRUTE_FORCE:
            results = sweep(scans, rules, ranking, searching)
        else:
            queue_size = search.queue_size if search.method == Method.APPROXIMATE else None
            results = sfrs(scans, rules, ranking, queue_size, searching)
        if not results:
            raise InputError(
                "No place of the query's size with a point in it lies in the searched area, "
                "outside the query itself and what is excluded. Search a larger area, draw a "
                "smaller query, or exclude less."
            )
        if len(results) < search.count:
            progress.warn(
                f"The searched area has room for only {len(results)} of the {search.count} "
                "places asked for. Search a larger area, or allow some overlap, to get more."
            )
        shapes = [rectangle(*np.multiply(result.edges, comparison.cell_size)) for result in results]
        terms = comparison.terms(shapes, progress.part(0.9, 0.95))
        distances = np.sqrt(np.abs([result.score for result in results]))
        return comparison.answer(shapes, distances, terms, progress.part(0.95, 1))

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
        usable = [index for index, shape in enumerate(candidates) if shape.area > 0]
        if not usable:
            raise InputError("No candidate has an area. Give polygons, or points and a RADIUS.")
        if len(usable) < len(candidates):
            progress.warn(f"{len(candidates) - len(usable):,} candidates have no area: skipped.")
        comparison = self._compare(query, progress)
        terms = comparison.terms([candidates[index] for index in usable], progress.part(0, 0.8))
        distances = np.sqrt(terms.sum(axis=0))
        best = np.argsort(distances, kind="stable")[: count or None]
        indices = [usable[index] for index in best]
        shapes = [candidates[index] for index in indices]
        return comparison.answer(
            shapes, distances[best], terms[:, best], progress.part(0.8, 1), indices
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
        return self._views.feature_map(self.points if points is None else points, cell_size)

    def target(self, query: Query) -> Target:
        """The vector that `find` looks for."""
        return Comparison(self._views, query).target

    def _compare(self, query: Query, progress: Progress) -> Comparison:
        comparison = Comparison(self._views, query)
        comparison.warn(progress)
        return comparison


def _rules(comparison: Comparison, where: Where, search: Search, progress: Progress) -> Rules:
    query = comparison.query
    footprints = list(query.unlike)
    if comparison.on_own_layer if where.exclude_query is None else where.exclude_query:
        footprints.append(query.shape if query.footprint is None else query.footprint)
    return Rules(
        comparison.cell_size,
        where.extent,
        where.within,
        where.exclude,
        where.exclude_distance,
        footprints,
        search.max_overlap,
        progress,
    )


def _refuse_too_large(
    orientations: list[tuple[Sizes, slice]], extent: BaseGeometry | None, cell_size: float
) -> None:
    if extent is None:
        return
    room = np.diff(np.reshape(extent.bounds, (2, 2)), axis=0)[0] / cell_size + 0.01
    if not any((sizes.least <= room).all() for sizes, _ in orientations):
        raise InputError(
            "The query is larger than the searched area. Zoom out or enlarge EXTENT, or draw a "
            "smaller query."
        )
