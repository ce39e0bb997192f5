"""Search an atlas: a shortlist from its codes, then ExactSFRS on the points round it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from shapely.geometry import box as rectangle
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..cache import shared_cache
from ..embedding.part import reach_of
from ..embedding.pooling import embed_batches
from ..embedding.target import difference
from ..embedding.vectors import CATEGORIES
from ..errors import InputError, LimitError
from ..explain.scale import sampled_distances, shared_side, square_shapes
from ..finder import Answer, Query, Search, Where
from ..finder.comparison import Comparison
from ..finder.layers import PreparedLayers
from ..finder.rectangles import Shortlist, answer_of, ranked_rectangles
from ..language import tr
from ..limits import MAX_COUNT
from ..measures.catalogue import measure_of
from ..progress import SILENT, Progress
from ..regions.grid import Ints, cell_size_for
from ..regions.metric import middles
from ..regions.points import Points
from ..search.ranking import ScoredRectangle
from .cities import in_own_cities, in_space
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
from .spacing import Areas, Rivalry, Seams, usual_per_area

# The length of the shortlist for up to ten results.
DEFAULT_SHORTLIST, MAX_SHORTLIST = 80, 20_480

# Below this many points a query has ever more near-equal rivals, each cheaper to search. Its
# shortlist is up to this many times as long.
_SPARSE, _LONGER = 200, 3
# A quick search on another grid than the query's own tells less, and needs at least this stretch.
_OFF_GRID = 1.5
# Windows taken by Hamming distance for each of those places, and as many in a quick search.
_WINDOWS_PER_PLACE, _QUICK_WINDOWS = 32, 96
# More windows than a country's hold more rivals. The windows taken then grow in proportion, up to
# a limit, and the places by this power.
_A_COUNTRY, _MOST_CROWDING, _MORE_PLACES = 200_000, 20, 0.4
# Where single categories have this share, they are counted in so many times as many places.
_NOTABLE, _COUNTED = 0.02, 6
# A place is a square in which a result has its south-west corner. Its side is this many cells, or
# this many in a quick search, and more where results may differ more in size.
_PLACE, _QUICK_PLACE = 8, 12
# In a quick search, all windows get a glance at one rectangle. For each place of the shortlist, so
# many of them are then tried in full, and so many places are searched exactly.
_TRIED, _SEARCHED = 8, 0.7
# With `PER_AREA`, so many rectangles are ranked at first for each result.
_SPARE = 1.5
# The share of the time that passes before the results are explained, and of that before the exact
# search begins.
_SEARCHING, _LISTING = 0.9, 0.4
_ANYWHERE, _TOP_TEN = Where(), Search()


def search_atlas(
    atlas: Atlas,
    query: Query,
    where: Where = _ANYWHERE,
    search: Search = _TOP_TEN,
    shortlist: int = DEFAULT_SHORTLIST,
    progress: Progress = SILENT,
    per_area: int | None = None,
) -> Answer:
    """As `Finder.find`, with its rectangles and scores, but among `shortlist` likely places.

    A query without a reference is read from the atlas's own points. At most `per_area` results lie
    within 30 km of any one, and 0 is no limit. By default, they are spread over the atlas's cities.
    """
    if search.least_similar:
        raise InputError(tr("An atlas finds only similar places. Search the layer for the least."))
    if not 1 <= shortlist <= MAX_SHORTLIST:
        error = LimitError if shortlist > MAX_SHORTLIST else InputError
        raise error(
            tr("SHORTLIST must be from 1 to {:,}, not {:,}.").format(MAX_SHORTLIST, shortlist)
        )
    if per_area is not None and per_area < 0:
        raise InputError(tr("PER_AREA must be at least 0, not {:,}.").format(per_area))
    for shape in (query.shape, *(query.like if query.like_any else ())):
        check_query(shape, atlas.region_size)
    job = _Search(atlas, query, where, search, progress)
    most = job.usual_per_area() if per_area is None else per_area
    length, start = min(job.length(shortlist), MAX_SHORTLIST), 0.0
    # Rules, and results that overlap, can use up a shortlist. It then grows until there are enough.
    while True:
        part, limit = progress.part(start, _SEARCHING), most * (most < search.count)
        corners, complete = job.shortlist(length, limit, part.part(0, _LISTING))
        warnings: list[str] = []
        quiet = replace(part.part(_LISTING, 1), warn=warnings.append)
        comparison, results = job.find(corners, limit, quiet)
        last = complete or length == MAX_SHORTLIST
        if len(results) == search.count:
            break
        if limit and per_area is None and (last or start):
            most = 0  # The default never costs results.
        elif last:
            break
        else:
            length = min(4 * length, MAX_SHORTLIST)
        start = _SEARCHING
    for warning in dict.fromkeys(warnings):
        progress.warn(warning)
    if limit and 0 < len(results) < search.count:
        text = tr(
            "With PER_AREA at {}, there is room for only {} of the {} places asked for. Raise it, "
            "or search a larger area."
        )
        progress.warn(text.format(limit, len(results), search.count))
        search = replace(search, count=len(results))
    elif limit and per_area is None:
        text = tr("Results are spread: at most {} in an area of 30 km. PER_AREA changes that.")
        progress.info(text.format(limit))
    sampled = job.sampled(comparison)
    answer = answer_of(comparison, results, search, progress.part(_SEARCHING, 1), sampled)
    if not (atlas.cities and atlas.summary.balanced):
        return answer
    return in_own_cities(answer, atlas.cities, comparison.layers)


class _Search:
    """One query: on `find`'s own grid for its scores, and on the nearest indexed one before."""

    def __init__(
        self, atlas: Atlas, query: Query, where: Where, search: Search, progress: Progress
    ) -> None:
        self._atlas, self._query, self._where, self._search = atlas, query, where, search
        self._quiet = Progress(cancelled=progress.cancelled)
        self._cell_size = cell_size_for(query.shape, atlas.model.cells_across)
        indexed = min(atlas.cell_sizes, key=lambda size: abs(np.log(size / self._cell_size)))
        self._grid = atlas.grid(indexed)
        self._similarities = {
            size: replace(atlas.similarity, cell_size=size) for size in (indexed, self._cell_size)
        }
        self._own = self._compare([], self._cell_size)
        on_index = self._own if indexed == self._cell_size else self._compare([], indexed)
        alternatives = on_index.alternatives
        sums = (each.target.queries.sums[CATEGORIES][0].sum() for each in alternatives)
        self._held = max(float(min(sums)), 1)
        self._indexed_queries = [
            IndexedQuery(each.target, each.sides, atlas.layer_blocks(self._grid, each.parts))
            for each in alternatives
        ]
        self._sides = np.max([each.sides for each in alternatives], axis=0) * indexed
        self._squares = atlas.typical_squares(self._cell_size, shared_side(self._own.side))
        # Earlier formats keep the shortlist that they had, and so their answers. Same pattern's
        # layout changes from cell to cell, so only the exact search can tell it.
        self._quick = atlas.pages.header["version"] > 2 and on_index.layers.measure.seeks_kind
        place = _QUICK_PLACE if self._quick else _PLACE
        self._place = round(place * max(search.size_ratio / _TOP_TEN.size_ratio, 1))
        self._gap = self._own.gap(search) * self._cell_size
        # The query's points come with its layer, so it lies on the atlas's own ground without one.
        footprint = query.ground if where.leaves_out(query.reference is None) else None
        kept_off = [*query.unlike, *([] if footprint is None else [footprint, *query.like])]
        self._where = replace(where, taken=[*where.taken, *self._seams().copies(kept_off)])
        if footprint is not None and self._gap:
            footprint = footprint.buffer(self._gap, join_style=2)
        self._allowed = Allowed(
            where, footprint, search.max_overlap, self._cell_size, indexed * self._grid.blocks.side
        )
        shards = zip(self._grid.windows, atlas.shards)
        windows = sum(len(each) for each, bounds in shards if self._allowed.reaches(bounds))
        self._crowding = float(np.clip(windows / _A_COUNTRY, 1, _MOST_CROWDING))
        per_place = _QUICK_WINDOWS if self._quick else _WINDOWS_PER_PLACE
        self._windows_per_place = per_place * self._crowding ** (1 - _MORE_PLACES)
        self._on_index = indexed == self._cell_size

    def length(self, shortlist: int) -> int:
        """The shortlist for this query, this area and this number of results."""
        sparse = np.clip((_SPARSE / self._held) ** 0.5, 1, _LONGER)
        doubt = max(sparse, _OFF_GRID) if self._quick and not self._on_index else sparse
        stretch = max(self._search.count / 10, 1) * float(doubt)
        return round(shortlist * stretch * self._crowding**_MORE_PLACES)

    def usual_per_area(self) -> int:
        """The limit that spreads the results over the cities in the searched area."""
        cities = self._atlas.cities
        if not cities:
            return 0
        blocks = np.floor(cities.centres.T / self._grid.blocks.size).astype(np.int64)
        return usual_per_area(self._search.count, int(self._allowed.centres(blocks).sum()))

    def shortlist(self, length: int, per_area: int, progress: Progress) -> tuple[Ints, bool]:
        """The south-west cells (2, n) of the places to search, and whether no others are left."""
        grid, ratio, found, complete = self._grid, self._search.size_ratio, [], True
        count, share = round(length * self._windows_per_place), 1 / len(self._indexed_queries)
        most = math.ceil(_SEARCHED * length) if self._quick else length
        for at, query in enumerate(self._indexed_queries):
            part, counted = progress.part(at * share, (at + 1) * share), self._needs_counting(query)
            windows = nearest_windows(self._atlas, grid, query, count, self._allowed, part)
            tried = _TRIED * length * (2 if counted else 1) if self._quick else count
            likely = likely_rectangles(grid.blocks, windows, query, ratio, part, tried)
            part.step(1)
            likely = likely._replace(edges=likely.edges * grid.cell_size / self._cell_size)
            if counted:
                likely = self._counted(likely, at, most)
            if self._quick or per_area:
                likely = self._by_prospects(likely, per_area)
            corners = self._corners(likely, at)
            found.append(corners[self._places(likely, at, most)].T - self._place // 2)
            complete &= windows.shape[1] < min(count, tried) and found[-1].shape[1] < most
        return np.hstack(found), complete

    def _corners(self, likely: Likely, alternative: int) -> Ints:
        """Where the best rectangles near some likely ones will have their south-west corners."""
        corners = likely.edges[:, :2]
        if self._quick:
            # The blocks tell a place's middle better than its size.
            sides = self._own.alternatives[alternative].sides
            corners = corners + (likely.edges[:, 2:] - corners - sides) / 4
        return np.rint(corners).astype(np.int64)

    def _places(self, likely: Likely, alternative: int, count: int) -> Ints:
        corners = self._corners(likely, alternative)
        allowed = partial(self._allowed.rectangle, likely.edges)
        return places(corners, self._place, count, allowed, self._quiet)

    def _by_prospects(self, likely: Likely, per_area: int) -> Likely:
        def allowed(row: int) -> bool:
            self._quiet.check()
            return self._allowed.rectangle(likely.edges, row)

        search, edges = self._search, likely.edges
        gap = None if search.max_overlap else self._own.gap(search)
        spots = self._in_space((edges[:, :2] + edges[:, 2:]) * self._cell_size / 2)
        rivalry = Rivalry(search.count, per_area, gap)
        return likely.take(rivalry.order(edges, likely.scores, spots, allowed))

    def _needs_counting(self, query: IndexedQuery) -> bool:
        """Whether a query asks for single categories that the blocks cannot tell."""
        terms = [each for each in query.target.terms if each.particular]
        if self._quick:
            profile = self._atlas.summary.profile
            shared = np.bincount(profile.slots) > 1
            terms = [t for t in terms if t.window(query.target.queries, profile)[0, shared].any()]
        return sum(term.cost.share for term in terms) > _NOTABLE

    def _counted(self, likely: Likely, alternative: int, length: int) -> Likely:
        """The best of them, in a new order once their particular terms are taken from points."""
        likely = likely.take(self._places(likely, alternative, _COUNTED * length))
        if len(likely.edges) <= length:
            return likely
        # The exact search may move a rectangle a little, to take in what it lacks.
        areas = (likely.edges + np.array([-1, -1, 1, 1])) * self._cell_size
        points, target = self._points(areas), self._own.alternatives[alternative].target
        features = self._layers(points).feature_map(points, self._cell_size)
        terms = [term for term in target.terms if term.particular]
        shapes, parts = [rectangle(*area) for area in areas], [each.part for each in terms]
        costs = [
            sum(term.cost.of(difference(term, vectors)) for term in terms)
            for vectors in embed_batches(features, parts, shapes, self._quiet)
        ]
        scores = likely.scores - likely.particular + np.hstack(costs)
        return likely._replace(scores=scores).in_order()

    def find(
        self, corners: Ints, per_area: int, progress: Progress
    ) -> tuple[Comparison, list[ScoredRectangle]]:
        """The exact search of some places."""
        # The engine may widen a place by up to a third of a result's side.
        longest = self._sides * (self._search.size_ratio + 1 / 3) / self._cell_size + 2
        areas = np.hstack([corners.T, corners.T + self._place + longest]) * self._cell_size
        comparison = self._compare(self._with_surroundings(areas), self._cell_size)
        comparison.adopt_targets(self._own)
        comparison.warn(progress)
        wanted, kept = self._search.count, np.ones(len(areas), bool)
        # The rule on areas is applied afterwards. The shortlist has seen to most of it.
        count = min(math.ceil(_SPARE * wanted), MAX_COUNT) if per_area else wanted
        while True:
            shortlist, search = Shortlist(corners[:, kept], self._place), self._search
            search = replace(search, count=count)
            ranked = ranked_rectangles(comparison, self._where, search, progress, shortlist)
            results, doubles = self._spaced(ranked, per_area)
            repeated = np.any([touching(areas, each.bounds) for each in doubles], axis=0) & kept
            if repeated.any():
                kept &= ~repeated
            elif len(results) < wanted and len(ranked) == count < MAX_COUNT:
                count = min(3 * count, MAX_COUNT)
            else:
                return comparison, results
            progress = progress.part(1, 1)

    def _spaced(
        self, ranked: Sequence[ScoredRectangle], per_area: int
    ) -> tuple[list[ScoredRectangle], list[BaseGeometry]]:
        """The results among some rectangles, and the ground that others repeat across a seam."""
        shapes = [rectangle(*np.multiply(each.edges, self._cell_size)) for each in ranked]
        areas, seams, doubles = Areas(self._in_space(middles(shapes)), per_area), self._seams(), []
        for row, shape in enumerate(shapes):
            self._quiet.check()
            if len(areas.taken) < self._search.count and areas.has_room(row):
                doubles += (clashes := seams.clashes(shape))
                if not clashes:
                    areas.take(row)
                    seams.take(shape)
        return [ranked[row] for row in areas.taken], doubles

    def sampled(self, comparison: Comparison) -> list[NDArray[np.float64]]:
        """Each alternative's distances from the places that set the zero of the score."""
        size, side, keys = self._cell_size, shared_side(comparison.side), self._squares
        if keys is None:
            return self._estimated_sample()

        def read() -> _Sample:
            squares = square_shapes(keys, side * size)
            areas = self._with_surroundings([each.bounds for each in squares])
            return _Sample(squares, self._points(areas))

        squares, points = shared_cache.get(("typical", size, side), read, self._atlas)
        features = self._layers(points).feature_map(points, size)
        return [
            sampled_distances(features, each.target, side, each.side, self._quiet, squares)
            for each in comparison.alternatives
        ]

    def _estimated_sample(self) -> list[NDArray[np.float64]]:
        """Earlier formats lack the sample of `find`, so the blocks choose some typical places."""
        typical = typical_places(self._grid, self._indexed_queries)
        half = self._sides / 2 + self._cell_size
        areas = self._with_surroundings(np.hstack([typical - half, typical + half]))
        distances = []
        for each in self._compare(areas, self._cell_size).alternatives:
            half = each.sides * self._cell_size / 2
            shapes = [rectangle(*(middle - half), *(middle + half)) for middle in typical]
            distances.append(np.sqrt(each.costs(shapes, self._quiet).sum(axis=0)))
        return distances

    def _seams(self) -> Seams:
        return Seams(self._atlas.world, self._gap, self._search.max_overlap)

    def _in_space(self, xy: NDArray[np.float64]) -> NDArray[np.float64]:
        atlas = self._atlas
        return in_space(xy, atlas.frame if atlas.world or "longitude" in atlas.source else None)

    def _with_surroundings(self, areas: Any, cell_size: float = 0) -> NDArray[np.float64]:
        """Some rectangles (n, 4), grown to hold all the points that their scores depend on."""
        cells = reach_of(measure_of(self._atlas.model).parts()) + 2
        margin = cells * (cell_size or self._cell_size) * np.array([-1, -1, 1, 1])
        return np.asarray(np.reshape(areas, (-1, 4)) + margin)

    def _points(self, areas: NDArray[np.float64]) -> Points:
        return self._atlas.points(areas, self._quiet)

    def _layers(self, points: Points, cell_size: float = 0) -> PreparedLayers:
        similarity = self._similarities[cell_size or self._cell_size]
        return PreparedLayers(points, similarity, self._atlas.summary, self._query)

    def _compare(self, areas: Any, cell_size: float) -> Comparison:
        """The query against the points in some rectangles (n, 4)."""
        query = self._query
        shapes = [*query.like, *query.unlike, *([query.shape] if query.reference is None else [])]
        own = self._with_surroundings([shape.bounds for shape in shapes], cell_size)
        points = self._points(np.vstack([np.reshape(areas, (-1, 4)), own]))
        return Comparison(self._layers(points, cell_size), query, self._quiet)


class _Sample(NamedTuple):
    """Some squares of an atlas, and the points in and round them."""

    squares: list[BaseGeometry]
    points: Points

    @property
    def nbytes(self) -> int:
        return 48 * len(self.points)
