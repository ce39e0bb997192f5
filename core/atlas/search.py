"""Search an atlas: a shortlist from its codes, then ExactSFRS on the points round it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from shapely.geometry import box as rectangle
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..embedding.part import reach_of
from ..embedding.pooling import embed_batches
from ..embedding.target import difference
from ..embedding.vectors import CATEGORIES
from ..errors import InputError, LimitError
from ..finder import Answer, Query, Search, Where
from ..finder.comparison import Comparison
from ..finder.layers import PreparedLayers
from ..finder.rectangles import Shortlist, best_rectangles
from ..language import tr
from ..measures.catalogue import measure_of
from ..progress import SILENT, Progress
from ..regions.grid import Ints, cell_size_for
from ..regions.points import Bounds
from .file import Atlas
from .settings import check_query
from .shards import touching
from .shortlist import (
    Allowed,
    IndexedQuery,
    Likely,
    likely_rectangles,
    nearest_windows,
    places,
    typical_places,
)

# Places searched exactly, for up to ten results.
DEFAULT_SHORTLIST, MAX_SHORTLIST = 80, 20_480

# Below this many points a query has ever more near-equal rivals, each cheaper to search. Its
# shortlist is up to this many times as long.
_SPARSE, _LONGER = 200, 3
# Windows taken by Hamming distance for each of those places.
_WINDOWS_PER_PLACE = 32
# More windows than a country's hold more rivals. The windows taken then grow in proportion, up to
# a limit, and the places by this power.
_A_COUNTRY, _MOST_CROWDING, _MORE_PLACES = 200_000, 20, 0.4
# Where single categories have this share, they are counted in so many times as many places.
_NOTABLE, _COUNTED = 0.02, 6
# A place is a square in which a result has its south-west corner. Its side is this many cells,
# and more where results may differ more in size.
_PLACE = 8
# The share by which places in two zones may overlap, since their grids do not agree.
_SLIVER = 1e-3
_ANYWHERE, _TOP_TEN = Where(), Search()


def search_atlas(
    atlas: Atlas,
    query: Query,
    where: Where = _ANYWHERE,
    search: Search = _TOP_TEN,
    shortlist: int = DEFAULT_SHORTLIST,
    progress: Progress = SILENT,
) -> Answer:
    """As `Finder.find`, with its rectangles and scores, but among `shortlist` likely places.

    A query without a reference is read from the atlas's own points.
    """
    if search.least_similar:
        raise InputError(tr("An atlas finds only similar places. Search the layer for the least."))
    if not 1 <= shortlist <= MAX_SHORTLIST:
        error = LimitError if shortlist > MAX_SHORTLIST else InputError
        raise error(
            tr("SHORTLIST must be from 1 to {:,}, not {:,}.").format(MAX_SHORTLIST, shortlist)
        )
    for shape in (query.shape, *(query.like if query.like_any else ())):
        check_query(shape, atlas.region_size)
    job = _Search(atlas, query, where, search)
    stretch = max(search.count / 10, 1) * np.clip((_SPARSE / job.points) ** 0.5, 1, _LONGER)
    length = min(round(shortlist * stretch * job.crowding**_MORE_PLACES), MAX_SHORTLIST)
    # Rules, and results that overlap, can use up a shortlist. It then grows until there are enough.
    while True:
        corners, complete = job.shortlist(length, progress.part(0, 0.3))
        last = complete or length == MAX_SHORTLIST
        warnings: list[str] = []
        try:
            answer = job.find(corners, replace(progress.part(0.3, 1), warn=warnings.append))
        except InputError:
            if last:
                raise
        else:
            if last or len(answer.matches) == search.count:
                for warning in warnings:
                    progress.warn(warning)
                return answer
        length = min(4 * length, MAX_SHORTLIST)


class _Search:
    """One query: on `find`'s own grid for its scores, and on the nearest indexed one before."""

    def __init__(self, atlas: Atlas, query: Query, where: Where, search: Search) -> None:
        self._atlas, self._query, self._where, self._search = atlas, query, where, search
        self._cell_size = cell_size_for(query.shape, atlas.model.cells_across)
        indexed = min(atlas.cell_sizes, key=lambda size: abs(np.log(size / self._cell_size)))
        self._grid = atlas.grid(indexed)
        self._place = round(_PLACE * max(search.size_ratio / _TOP_TEN.size_ratio, 1))
        alternatives = self._compare([], indexed).alternatives
        sums = (each.target.queries.sums[CATEGORIES][0].sum() for each in alternatives)
        self.points = max(float(min(sums)), 1)
        self._indexed_queries = [
            IndexedQuery(each.target, each.sides, atlas.layer_blocks(self._grid, each.parts))
            for each in alternatives
        ]
        self._sides = np.max([each.sides for each in alternatives], axis=0) * indexed
        self._typical = typical_places(self._grid, self._indexed_queries)
        self._gap = alternatives[0].gap(search) * indexed
        footprint = (
            self._with_gap(query.ground) if where.leaves_out(query.reference is None) else None
        )
        self._allowed = Allowed(
            where, footprint, search.max_overlap, self._cell_size, indexed * self._grid.blocks.side
        )
        shards = zip(self._grid.windows, atlas.shards)
        windows = sum(len(each) for each, bounds in shards if self._allowed.reaches(bounds))
        self.crowding = float(np.clip(windows / _A_COUNTRY, 1, _MOST_CROWDING))
        self._windows_per_place = _WINDOWS_PER_PLACE * self.crowding ** (1 - _MORE_PLACES)

    def shortlist(self, length: int, progress: Progress) -> tuple[Ints, bool]:
        """The south-west cells (2, n) of the places to search, and whether those are all."""
        grid, ratio, found, complete = self._grid, self._search.size_ratio, [], True
        count, share = round(length * self._windows_per_place), 1 / len(self._indexed_queries)
        for at, query in enumerate(self._indexed_queries):
            windows = nearest_windows(self._atlas, grid, query, count, self._allowed)
            part = progress.part(at * share, (at + 1) * share)
            likely = likely_rectangles(grid.blocks, windows, query, ratio, part)
            likely = likely._replace(edges=likely.edges * grid.cell_size / self._cell_size)
            if sum(term.cost.share for term in query.target.terms if term.particular) > _NOTABLE:
                likely = self._counted(likely, at, length)
            edges = likely.edges[places(likely.edges, self._place, length, self._allowed)]
            found.append(np.rint(edges[:, :2].T).astype(np.int64) - self._place // 2)
            complete &= windows.shape[1] < count and len(edges) < length
        return np.hstack(found), complete

    def _counted(self, likely: Likely, alternative: int, length: int) -> Likely:
        """The best of them, in a new order once their particular terms are taken from points."""
        likely = likely.take(places(likely.edges, self._place, _COUNTED * length, self._allowed))
        if len(likely.edges) <= length:
            return likely
        # The exact search may move a rectangle a little, to take in what it lacks.
        areas = (likely.edges + np.array([-1, -1, 1, 1])) * self._cell_size
        comparison = self._compare(list(areas), self._cell_size, 0).alternatives[alternative]
        terms = [term for term in comparison.target.terms if term.particular]
        shapes = [rectangle(*area) for area in areas]
        costs = [
            sum(term.cost.of(difference(term, vectors)) for term in terms)
            for vectors in embed_batches(comparison.features, [each.part for each in terms], shapes)
        ]
        scores = likely.scores - likely.particular + np.hstack(costs)
        return likely._replace(scores=scores).in_order()

    def find(self, corners: Ints, progress: Progress) -> Answer:
        """The exact search of some places."""
        # The engine may widen a place by up to a third of a result's side.
        longest = self._sides * (self._search.size_ratio + 1 / 3) / self._cell_size + 2
        areas = np.hstack([corners.T, corners.T + self._place + longest]) * self._cell_size
        half = self._sides / 2 + self._cell_size
        sampled = np.hstack([self._typical - half, self._typical + half])
        comparison = self._compare([*areas, *sampled], self._cell_size)
        comparison.warn(progress)
        kept = np.ones(len(areas), bool)
        while True:
            warnings: list[str] = []
            shortlist = Shortlist(corners[:, kept], self._place, self._typical)
            quiet = replace(progress, warn=warnings.append)
            answer = best_rectangles(comparison, self._where, self._search, quiet, shortlist)
            repeated = np.zeros(len(areas), bool)
            for double in self._repeated(answer):
                repeated |= touching(areas, double.bounds) & kept
            if not repeated.any():
                for warning in warnings:
                    progress.warn(warning)
                return answer
            kept &= ~repeated
            progress = progress.part(1, 1)

    def _repeated(self, answer: Answer) -> list[BaseGeometry]:
        """Ground that is taken in one zone, where a result across the seam holds it again."""
        world, query = self._atlas.world, self._query
        if not world:
            return []

        def copies(shape: BaseGeometry) -> list[BaseGeometry]:
            return list(map(self._with_gap, world.copies(shape, self._gap)))

        taken = list(query.unlike)
        if self._where.leaves_out(query.reference is None):
            taken += [query.ground, *query.like]
        doubles = [copy for shape in taken if not shape.is_empty for copy in copies(shape)]
        found = []
        for shape in (match.place.shape for match in answer.matches):
            for double in doubles:
                allowed = (self._search.max_overlap + _SLIVER) * min(double.area, shape.area)
                if double.intersection(shape).area > allowed:
                    found.append(double)
                    break
            else:
                doubles += copies(shape)
        return found

    def _with_gap(self, shape: BaseGeometry) -> BaseGeometry:
        return shape.buffer(self._gap, join_style=2) if self._gap else shape

    def _compare(
        self, areas: Sequence[Bounds | NDArray[np.float64]], cell_size: float, reach: float = 1
    ) -> Comparison:
        """The query against all the points that the scores in some areas depend on.

        With a `reach` of 0, only the query and its examples get their surroundings.
        """
        atlas, query = self._atlas, self._query
        shapes = [*query.like, *query.unlike, *([query.shape] if query.reference is None else [])]
        margin = (
            (reach_of(measure_of(atlas.model).parts()) + 2) * cell_size * np.array([-1, -1, 1, 1])
        )
        needed = [tuple(reach * margin + area) for area in areas]
        needed += [tuple(margin + shape.bounds) for shape in shapes]
        similarity = replace(atlas.similarity, cell_size=cell_size)
        return Comparison(PreparedLayers(atlas.points(needed), similarity, atlas.summary), query)
