"""The search for the best rectangles, on a layer or on an excerpt from an atlas."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from shapely.geometry import box as rectangle
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..errors import InputError
from ..explain.matches import Answer
from ..language import tr
from ..progress import Progress
from ..regions.grid import Ints
from ..regions.rings import grown
from ..search.ranking import Ranking, ScoredRectangle
from ..search.rules import Rules
from ..search.scan import Scan, Windows
from ..search.sfrs import sfrs
from ..search.spaces import Sizes
from ..search.sweep import sweep
from .answers import answer, scale_of
from .comparison import Comparison
from .options import ANYWHERE, Method, Search, Where


class Shortlist(NamedTuple):
    """Squares of `side` cells, at `corners` (2, n), that hold every result's south-west corner.

    The most promising come first.
    """

    corners: Ints
    side: int


def best_rectangles(
    comparison: Comparison, where: Where, search: Search, progress: Progress
) -> Answer:
    """The rectangles most like a query."""
    results = ranked_rectangles(comparison, where, search, progress.part(0, 0.9))
    return answer_of(comparison, results, search, progress.part(0.9, 1), where=where)


def ranked_rectangles(
    comparison: Comparison,
    where: Where,
    search: Search,
    progress: Progress,
    shortlist: Shortlist | None = None,
) -> list[ScoredRectangle]:
    """The best rectangles, anywhere or on a `shortlist`."""
    features, alternatives = comparison.features, comparison.alternatives
    if search.least_similar and len(alternatives) > 1:
        raise InputError(
            tr("The least similar places cannot be “like any of these”. Turn one of them off.")
        )
    orientations = [
        (each.target, sizes)
        for each in alternatives
        for sizes in each.orientations(search.size_ratio)
    ]
    _refuse_too_large([sizes for _, sizes in orientations], where.extent, comparison.cell_size)
    comparison.warn_of_sizes(search.size_ratio, progress)
    rules = rules_of(comparison, where, search, footprints(comparison, where, search), progress)
    index, scans = features.counts.index, []
    for target, sizes in orientations:
        if shortlist is None:
            windows = Windows.over(index, rules.cells_in_reach(index), sizes)
        else:
            windows = Windows.at(shortlist.corners, shortlist.side, sizes)
        scans.append(Scan(windows, features, target, search.least_similar))
    ranking = Ranking(search.count, search.max_overlap, comparison.gap(search), progress)
    if search.method == Method.BRUTE_FORCE:
        return sweep(scans, rules, ranking, progress)
    queue_size = search.queue_size if search.method == Method.APPROXIMATE else None
    return sfrs(scans, rules, ranking, queue_size, progress)


def answer_of(
    comparison: Comparison,
    results: Sequence[ScoredRectangle],
    search: Search,
    progress: Progress,
    sampled: Sequence[NDArray[np.float64]] = (),
    where: Where = ANYWHERE,
) -> Answer:
    """Some ranked rectangles with their scores and reasons. `sampled` is as in `scale_of`."""
    why = comparison.wishing.blame(comparison.side, where) if len(results) < search.count else ""
    if why:
        if not results:
            raise InputError(
                tr(
                    "No place in the searched area keeps all the wishes. {} Relax or remove it."
                ).format(why)
            )
        text = tr("Only {} of the {} places asked for fit the searched area and the wishes. {}")
        progress.warn(text.format(len(results), search.count, why))
    elif not results:
        raise InputError(
            tr(
                "No place of the query's size with a point in it lies in the searched area, "
                "outside the query itself and what is excluded. Search a larger area, draw a "
                "smaller query, or exclude less."
            )
        )
    elif len(results) < search.count:
        progress.warn(
            tr(
                "The searched area has room for only {} of the {} places asked for. Search a "
                "larger area, or allow some overlap or a smaller GAP, to get more."
            ).format(len(results), search.count)
        )
    size = float(comparison.cell_size)
    shapes = [rectangle(*np.multiply(result.edges, size)) for result in results]
    costs = np.stack(
        [each.costs(shapes, progress.part(0, 0.2)) for each in comparison.alternatives]
    )
    scale = scale_of(comparison, progress.part(0.2, 0.8), sampled)
    distances = np.sqrt(np.abs([result.score for result in results]))
    return answer(comparison, shapes, distances, costs, scale, progress.part(0.8, 1))


def footprints(comparison: Comparison, where: Where, search: Search) -> list[BaseGeometry]:
    """The query and those of its examples that results keep off, with the gap round each."""
    query = comparison.query
    shapes = [*query.unlike, *where.taken]
    if where.leaves_out(comparison.on_own_layer) and not query.is_hub:
        shapes.append(query.ground)
        if comparison.layers.measure.seeks_kind or where.exclude_query or query.like_any:
            shapes += query.like
    size, gap = comparison.cell_size, comparison.gap(search)
    return [grown(shape, gap * size, size / 20) for shape in shapes] if gap else shapes


def rules_of(
    comparison: Comparison,
    where: Where,
    search: Search,
    kept_off: list[BaseGeometry],
    progress: Progress,
) -> Rules:
    """`where` and the wishes' rules on the comparison's grid."""
    return Rules(
        comparison.cell_size,
        where.extent,
        where.within,
        where.exclude,
        where.exclude_distance,
        kept_off,
        search.max_overlap,
        progress,
        comparison.wishing.sums(),
    )


def _refuse_too_large(
    orientations: list[Sizes], extent: BaseGeometry | None, cell_size: float
) -> None:
    if extent is None:
        return
    room = np.diff(np.reshape(extent.bounds, (2, 2)), axis=0)[0] / cell_size + 0.01
    if not any((sizes.least <= room).all() for sizes in orientations):
        raise InputError(
            tr(
                "The query is larger than the searched area. Zoom out or enlarge EXTENT, or "
                "draw a smaller query."
            )
        )
