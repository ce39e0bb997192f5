"""Points and a query in, explained matches out: the calls behind dock, toolbox and notebook."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from shapely.geometry.base import BaseGeometry

from .. import limits
from ..arrays import NDArray
from ..embedding.features import FeatureMap
from ..embedding.part import Parts
from ..embedding.pooling import embed
from ..embedding.target import Target
from ..embedding.vectors import RegionVectors
from ..errors import InputError, LimitError
from ..explain.matches import Answer, Surface
from ..explain.scale import Scale
from ..further import FurtherLayer
from ..language import tr
from ..progress import SILENT, Progress
from ..regions.grid import Box, Ints
from ..regions.points import Points
from ..search.rules import Rules
from ..search.spaces import Sizes
from ..search.surface import inhabited, knows_all, similarities
from .answers import Ranked, answer, scale_of
from .candidates import Candidates
from .comparison import Comparison
from .further import layer_parts
from .layers import PreparedLayers
from .options import ANYWHERE, Query, Search, Similarity, Where
from .preview import Preview
from .rectangles import best_rectangles
from .wishing import DEFAULT_REGION_SIZE, MAX_REGION_SIZE, MIN_REGION_SIZE, hub_for

_ALIKE, _TOP_TEN = Similarity(), Search()


class Finder:
    """Searches one layer. Its features are cached for as long as `points` lives."""

    def __init__(self, points: Points, similarity: Similarity = _ALIKE) -> None:
        self.points, self.similarity = points, similarity
        # Remembered, since many queries rank the same shapes and share their vectors.
        self._candidates = Candidates([])
        self._layers = PreparedLayers(points, similarity)

    def find(
        self,
        query: Query,
        where: Where = ANYWHERE,
        search: Search = _TOP_TEN,
        progress: Progress = SILENT,
    ) -> Answer:
        """The rectangles most like the query, among all positions and sizes."""
        return best_rectangles(self._compare(query, progress), where, search, progress)

    def hub(self, size: float = 0, where: Where = ANYWHERE, progress: Progress = SILENT) -> Query:
        """A query for wishes alone: the square of this `size` in metres that meets them best."""
        if not self.similarity.wishes:
            raise InputError(tr("Give a QUERY, or some WISHES to search by."))
        size = size or DEFAULT_REGION_SIZE
        if not MIN_REGION_SIZE <= size <= MAX_REGION_SIZE:
            text = tr("REGION_SIZE must be from {:,} to {:,} metres, not {:,g}.")
            raise InputError(text.format(MIN_REGION_SIZE, MAX_REGION_SIZE, size))
        return Query(hub_for(self._layers, size, where, progress), is_hub=True)

    def preview(
        self, query: Query, where: Where, search: Search, progress: Progress = SILENT
    ) -> Preview:
        """What gives provisional answers while the query is moved."""
        return Preview(self._layers, query, where, search, progress)

    def rank(
        self,
        query: Query,
        candidates: Sequence[BaseGeometry],
        count: int = 0,
        progress: Progress = SILENT,
    ) -> Answer:
        """The `count` candidate polygons most like the query, or all of them for 0."""
        if count < 0:
            raise InputError(
                tr("COUNT must be 0, for all candidates, or more, not {}.").format(count)
            )
        known = self._candidates
        if not known.are(candidates):
            known = self._candidates = Candidates(candidates)
        usable = known.usable
        if not usable:
            raise InputError(tr("No candidate has an area. Give polygons, or points and a RADIUS."))
        if len(usable) < len(candidates):
            progress.warn(
                tr("{:,} candidates have no area: skipped.").format(len(candidates) - len(usable))
            )
        comparison = self._compare(query, progress)
        costs = comparison.costs_by_alternative(known, progress.part(0, 0.5))
        distances = np.sqrt(costs.sum(axis=1).min(axis=0))
        best = _keeping(comparison, known, np.argsort(distances, kind="stable"), count, progress)
        scale = scale_of(comparison, progress.part(0.5, 0.52))
        counting = progress.part(0.52, 0.95)
        tallies = known.tallies(best, comparison.layers, comparison.cell_size, counting)
        return answer(
            comparison,
            [known.shapes[at] for at in best],
            distances[best],
            costs[:, :, best],
            scale,
            progress.part(0.95, 1),
            Ranked([usable[at] for at in best], known.areas[best].tolist(), tallies),
        )

    def surface(
        self,
        query: Query,
        extent: BaseGeometry | None = None,
        progress: Progress = SILENT,
        scores: bool = False,
    ) -> Surface:
        """The similarity of the query-sized window round every cell of `extent` or the layer.

        With `scores` it is the score, and NaN where the window holds no points. A window that
        breaks a wish counts as empty land.
        """
        comparison = self._compare(query, progress)
        size, xy = comparison.cell_size, self.points.xy
        bounds = (*xy.min(axis=0), *xy.max(axis=0)) if extent is None else extent.bounds
        frame = Box.around(bounds, size)
        if frame.width * frame.height > limits.MAX_SURFACE_CELLS:
            raise LimitError(
                tr(
                    "The heat map would have {:,} by {:,} cells, and the limit is {:,} in all. "
                    "Set a smaller EXTENT or a larger CELL_SIZE."
                ).format(frame.width, frame.height, limits.MAX_SURFACE_CELLS)
            )
        features, scale = (
            comparison.features,
            scale_of(comparison, replace(progress, report=SILENT.report)),
        )
        windows = [
            (each.target, sizes)
            for each in comparison.alternatives
            for sizes in each.orientations(1)
        ]
        parts = similarities(features, windows, frame, progress)
        if comparison.wishing.wishes:
            parts = _wished(parts, comparison, windows[0][1], math.nan if scores else 0.5)
        if scores:
            parts = _as_scores(parts, features, [sizes for _, sizes in windows], scale)
        blocks = ((part.col * size, part.row * size, values) for part, values in parts)
        if scores:
            return Surface(size, frame.bounds(size), blocks, math.nan)
        background = Surface.background if knows_all(windows[0][0], frame) else math.nan
        return Surface(size, frame.bounds(size), blocks, background, scale)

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

    def _compare(self, query: Query, progress: Progress) -> Comparison:
        comparison = Comparison(self._layers, query, progress)
        comparison.warn(progress)
        return comparison


def _keeping(
    comparison: Comparison, known: Candidates, order: Ints, count: int, progress: Progress
) -> list[int]:
    """The first `count` candidates in some `order` that keep the wishes, or all of them for 0."""
    wishing, wanted, kept = comparison.wishing, min(count or len(order), len(order)), list[int]()
    for at in order.tolist():
        progress.check()
        if len(kept) == wanted:
            break
        if wishing.keeps(known.shapes[at]):
            kept.append(at)
    if len(kept) < wanted:
        why = wishing.strictest(known.shapes)
        if not kept:
            raise InputError(tr("No candidate keeps all the wishes. {}").format(why))
        text = tr("Only {:,} of the {:,} candidates keep all the wishes. {}")
        progress.warn(text.format(len(kept), len(order), why))
    return kept


def _wished(
    parts: Iterator[tuple[Box, NDArray[np.float32]]],
    comparison: Comparison,
    sizes: Sizes,
    blank: float,
) -> Iterator[tuple[Box, NDArray[np.float32]]]:
    """Empty land has few of everything, and must not gain from a wish for fewer."""
    rules = Rules(comparison.cell_size, sums=comparison.wishing.sums())
    for part, values in parts:
        kept = rules.sums_round(part, sizes.least)
        kept &= inhabited(comparison.features.counts.index, part, [sizes])
        yield part, np.where(kept, values, np.float32(blank))


def _as_scores(
    parts: Iterator[tuple[Box, NDArray[np.float32]]],
    features: FeatureMap,
    sizes: list[Sizes],
    scale: Scale,
) -> Iterator[tuple[Box, NDArray[np.float32]]]:
    for part, values in parts:
        held = inhabited(features.counts.index, part, sizes)
        yield part, np.where(held, scale.scores(1 / values - 1), np.nan).astype(np.float32)
