"""Provisional answers, quick enough to follow a query while it is moved."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from shapely.geometry import box

from ..arrays import NDArray
from ..errors import InputError
from ..explain.matches import Answer
from ..language import tr
from ..progress import SILENT, Progress
from ..regions.points import Bounds
from ..search.bounds import Scores
from ..search.lattice import Lattice
from ..search.ranking import Ranking, ScoredRectangle
from .answers import answer, scale_of
from .comparison import Comparison
from .layers import PreparedLayers
from .options import Query, Search, Where
from .rectangles import footprints, rules_of

# The most places shown. Three times as many are measured properly, and put in order by that.
_SHOWN = 20
# So many rectangles of the lattice are tried for each place, and then all of them.
_TRIED = 30


class Provisional(NamedTuple):
    """Some good places with their true scores, and rough `scores` [column, row] within `bounds`."""

    answer: Answer
    bounds: Bounds
    scores: NDArray[np.float32]


class Preview:
    """Answers for the first `query` and for moved copies of it, among rectangles of its size."""

    def __init__(
        self, layers: PreparedLayers, query: Query, where: Where, search: Search, progress: Progress
    ) -> None:
        first = Comparison(layers, query, progress)
        self._layers, self._search, self._cell_size = layers, search, first.cell_size
        width, height = np.maximum(np.rint(first.sides), 1).astype(int).tolist()
        rules = rules_of(first, where, search, [], progress)
        self._lattice = Lattice(first.features, rules, (width, height), progress)

    def at(self, query: Query, where: Where, progress: Progress = SILENT) -> Provisional:
        """Of `where`, only the rule on leaving out the query may have changed."""
        quiet, lattice, size = (
            replace(progress, report=SILENT.report, warn=SILENT.warn),
            self._lattice,
            self._cell_size,
        )
        comparison, least = Comparison(self._layers, query, quiet, size), self._search.least_similar
        alternatives, count = comparison.alternatives, min(self._search.count, _SHOWN)
        scores = np.min([lattice.scores(each.target, least, progress) for each in alternatives], 0)
        free = lattice.allowed.copy()
        for shape in footprints(comparison, where, self._search):
            free &= self._clear_of(np.array(shape.bounds)[:, None] / size)
        results = self._best(scores, free, 3 * count, comparison.gap(self._search))
        if not results:
            raise InputError(tr("Let go of the query to search this area."))
        shapes = [box(*np.multiply(each.edges, size)) for each in results]
        costs = np.stack([each.costs(shapes, quiet) for each in alternatives])
        distances = np.sqrt(costs.sum(axis=1).min(axis=0))
        best = np.argsort(-distances if least else distances, kind="stable")[:count]
        scale, chosen = scale_of(comparison, quiet), [shapes[at] for at in best]
        found = answer(comparison, chosen, distances[best], costs[:, :, best], scale, quiet)
        # The measured places tell what the rough scores leave out.
        missing = np.median(distances**2 - np.abs([each.score for each in results]))
        frame, picture = lattice.picture(scale.scores(np.sqrt((np.abs(scores) + missing).clip(0))))
        return Provisional(found, frame.bounds(size), picture)

    def _clear_of(self, bounds: NDArray[np.float64]) -> NDArray[np.bool_]:
        edges = self._lattice.rectangles
        shared = np.minimum(edges[2:], bounds[2:]) - np.maximum(edges[:2], bounds[:2])
        smaller = min((edges[2:, 0] - edges[:2, 0]).prod(), (bounds[2:] - bounds[:2]).prod())
        clear: NDArray[np.bool_] = shared.clip(0).prod(axis=0) <= self._search.max_overlap * smaller
        return clear

    def _best(
        self, scores: Scores, free: NDArray[np.bool_], count: int, gap: int
    ) -> list[ScoredRectangle]:
        """The best distinct rectangles."""
        (rows,), most = free.nonzero(), count * _TRIED
        tries = (
            [rows] if len(rows) <= most else [rows[scores[rows].argpartition(most)[:most]], rows]
        )
        for tried in tries:
            ranking = Ranking(count, self._search.max_overlap, gap)
            ranking.offer(np.vstack([self._lattice.rectangles[:, tried], 0 * tried]), scores[tried])
            if len(ranking.results) == count:
                break
        return ranking.results
