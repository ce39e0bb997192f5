"""One query set against one layer: its grid, its vector and its sizes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from shapely.geometry.base import BaseGeometry

from .. import limits
from ..arrays import NDArray
from ..embedding.examples import steered, turned
from ..embedding.features import FeatureMap
from ..embedding.middle import window_fit
from ..embedding.pooling import embed_batches, embed_cached, embed_query, resized
from ..embedding.target import Target
from ..embedding.vectors import RegionVectors
from ..errors import InputError, LimitError
from ..explain.places import Place
from ..language import tr
from ..measures.wished import WishedPart
from ..progress import SILENT, Progress
from ..regions.grid import Box, cell_size_for
from ..search.spaces import Sizes
from .candidates import Candidates
from .further import FurtherComparison
from .layers import PreparedLayers
from .options import Query, Search
from .wishing import Wishing


class Comparison:
    """A query, checked and embedded. One of its `alternatives` takes its `cell_size`."""

    def __init__(
        self,
        layers: PreparedLayers,
        query: Query,
        progress: Progress = SILENT,
        cell_size: float = 0,
    ) -> None:
        self.layers = layers = layers.asked(query)
        self.query, self._similarity = query, layers.similarity
        self.on_own_layer = layers.reference is layers.points
        chosen = self._similarity.cell_size
        self.cell_size = (
            chosen or cell_size or cell_size_for(query.shape, layers.model.cells_across)
        )
        self.side = query.shape.area**0.5 / self.cell_size
        self.liked = () if query.like_any else query.like
        bounds = np.reshape(query.shape.bounds, (2, 2)) / self.cell_size
        self.sides = bounds[1] - bounds[0]
        # The edges of the cells whose centres the query's bounds hold.
        self._edges = np.ceil(bounds - 0.5 - 1e-4 / self.cell_size).astype(np.int64)
        self._refuse_past_limit(1)
        if chosen and self.sides.max() < 0.999:
            raise InputError(
                tr(
                    "CELL_SIZE, {:g} m, is larger than the query. Lower it, or set it to 0 for "
                    "automatic."
                ).format(chosen)
            )
        self.place = Place(
            query.shape, layers.inside(layers.reference, self.cell_size, query.shape)
        )
        self.further = FurtherComparison(layers, query, self.cell_size, self.place.points, progress)
        if not len(self.place.points) and not self.further.compared:
            raise InputError(
                tr(
                    "The query holds no points. Draw it round some points of the layer that it "
                    "is read from, check that layer's CRS, or ignore fewer categories. To "
                    "compare the areas of polygons or the lengths of lines, add their layer to "
                    "LAYERS."
                )
            )
        self.features = layers.feature_map(layers.points, self.cell_size)
        self.source = layers.query_map(self.cell_size, self.place.points)
        fit = window_fit(query.shape, self.cell_size)
        self.emphasis = layers.emphasis_for(self.cell_size, self.place).fitting(fit)
        self.wishing = Wishing(layers, self.cell_size, progress)
        self._wished: Sequence[WishedPart] = ()
        self.parts = (*layers.parts, *self.further.parts)
        if self.wishing.wishes:
            own = embed_query(self.source, layers.parts[:1], query.shape)[0]
            self._wished = self.wishing.parts(query, own)
            self.parts = (*layers.parts, *self._wished, *self.further.parts)
        others = enumerate(query.like if query.like_any else (), 1)
        self._others = [self._other(number, shape, progress) for number, shape in others]

    @property
    def alternatives(self) -> list[Comparison]:
        """This comparison, and with `like_any` one for each liked example. The nearest counts."""
        return [self, *self._others]

    def adopt_targets(self, other: Comparison) -> None:
        """Take those of the same query and grid on another excerpt, and spare the work."""
        for own, theirs in zip(self.alternatives, other.alternatives):
            own.target, own._own_turns = theirs.target, theirs._own_turns

    def gap(self, search: Search) -> int:
        """The cells that results keep between each other, and between them and the query."""
        if search.gap is not None:
            return math.ceil(search.gap / self.cell_size - 1e-6)
        return 0 if search.max_overlap else round(self.layers.measure.gap * self.side)

    def orientations(self, size_ratio: float) -> list[Sizes]:
        """The sizes to search: the query's own, and with `turn` those of it on its side."""
        self._refuse_past_limit(size_ratio)
        sizes = self._result_sizes(size_ratio)
        corner, cells = self._edges[0], np.array(sizes.own)
        if not self._similarity.turn:
            index = self.source.counts.index
            held = index.in_box(Box(*corner, *cells))
            if len(held):
                middle = np.array([index.cols[held].mean(), index.rows[held].mean()]) + 0.5
                sizes = sizes._replace(off_centre=tuple(middle - corner - cells / 2))
        if not self._similarity.turn or sizes == sizes.swapped():
            return [sizes]
        return [sizes, sizes.swapped()]

    @cached_property
    def target(self) -> Target:
        """The query's vector, steered by its examples and the wishes."""
        examples = [self._turns(self.features, each) for each in (*self.liked, *self.query.unlike)]
        pooled, liked = [self._own_turns, *examples], 1 + len(self.liked)
        turns = [
            steered(self.parts, RegionVectors.stack([vector for vector, _ in each]), liked)
            for each in zip(*pooled)
        ]
        views = [self._target(own) for own, _ in self._own_turns]
        slacks = [view.differences(cells) for view, (_, cells) in zip(views, self._own_turns)]
        if self.wishing.wishes:
            turns = [self.wishing.moved(each, self.query.is_hub) for each in turns]
        steering = len(pooled) > 1 or len(turns) > 1 or self.wishing.wishes
        target = self._target(RegionVectors.stack(turns)) if steering else views[0]
        target.forgive(np.max(slacks, axis=(0, 2)).tolist())
        if not any(term.cost.share for term in target.terms):
            raise InputError(
                tr(
                    "Nothing is left of the query: its points weigh next to nothing, or the "
                    "examples to be unlike cancel it. Remove some of those, or draw it round "
                    "other points."
                )
            )
        return target

    @property
    def own_cells(self) -> RegionVectors:
        """The vector of the query's own cells."""
        return self._own_turns[0][1]

    def warn(self, progress: Progress) -> None:
        """Tell how the labels were read, and of those that only one of two layers has."""
        self.layers.tell_of_labels(progress)
        self.layers.vocabulary.warn_of_unmatched(self.place, progress)
        self.further.warn(progress)
        self.wishing.tell(progress)

    def warn_of_sizes(self, size_ratio: float, progress: Progress) -> None:
        """Say if no whole number of cells keeps a side of the results within the ratio."""
        sizes, size = self._result_sizes(size_ratio), self.cell_size
        for name, side, cells in zip((tr("wide"), tr("high")), self.sides.tolist(), sizes.least):
            ratio = max(cells / side, side / cells)
            if ratio > size_ratio * (1 + 1e-3):
                # A ratio of 1 can hardly mean more than "to the nearest cell".
                expected = size_ratio == 1 and ratio <= Search.size_ratio
                (progress.info if expected else progress.warn)(
                    tr(
                        "The query is {:,g} m {}, but the results are {:,g} m {}, because they "
                        "are made of cells of {:g} m. To keep to SIZE_RATIO, set a smaller "
                        "CELL_SIZE."
                    ).format(round(side * size, 1), name, cells * size, name, size)
                )

    def costs(
        self, shapes: Sequence[BaseGeometry] | Candidates, progress: Progress
    ) -> NDArray[np.float64]:
        """Each part's term (parts, n) of each shape's squared distance.

        A measure that seeks a kind of place compares what candidates hold for their area.
        """
        if not isinstance(shapes, Candidates):
            batches = embed_batches(self.features, self.parts, shapes, progress)
            return np.hstack([self.target.costs(vectors) for vectors in batches])
        sides = self._sides(shapes) if self.layers.measure.seeks_kind else None
        costs, done = [], 0
        for vectors in embed_cached(self.features, self.parts, shapes.shapes, progress):
            if sides is not None:
                vectors = resized(self.parts, vectors, *sides[:, done : done + len(vectors)])
            costs.append(self.target.costs(vectors))
            done += len(vectors)
        return np.hstack(costs)

    def costs_by_alternative(
        self, candidates: Candidates, progress: Progress
    ) -> NDArray[np.float64]:
        """The `costs` (alternatives, parts, n) of some candidates."""
        share = 1 / len(self.alternatives)
        return np.stack(
            [
                each.costs(candidates, progress.part(at * share, (at + 1) * share))
                for at, each in enumerate(self.alternatives)
            ]
        )

    def _sides(self, candidates: Candidates) -> NDArray[np.float64]:
        """The side in cells of a square as large as each shape, and that at which to compare it.

        A rectangle that a search might have returned stays as it is, so that both give one score.
        """
        edges, areas = candidates.bounds / self.cell_size, candidates.areas / self.cell_size**2
        spans = np.rint(edges[:, 2:] - edges[:, :2])
        sizes = self._result_sizes(Search.size_ratio)
        fitting = [
            ((spans >= each.least) & (spans <= each.greatest)).all(axis=1)
            for each in (sizes, sizes.swapped())[: 1 + self._similarity.turn]
        ]
        on_grid = (np.abs(edges - np.rint(edges)) < 0.01).all(axis=1)
        found = np.any(fitting, axis=0) & on_grid & (areas > 0.99 * spans.prod(axis=1))
        return np.sqrt([areas, np.where(found, areas, self.query.shape.area / self.cell_size**2)])

    def _result_sizes(self, size_ratio: float) -> Sizes:
        cells = np.maximum(self._edges[1] - self._edges[0], 1)
        return Sizes.around(tuple(self.sides), tuple(cells.tolist()), size_ratio)

    def _other(self, number: int, shape: BaseGeometry, progress: Progress) -> Comparison:
        try:
            return Comparison(
                self.layers, Query(shape, unlike=self.query.unlike), progress, self.cell_size
            )
        except InputError as error:
            text = tr("Liked example {} cannot be a query of its own. {}")
            raise type(error)(text.format(number, error)) from error

    @cached_property
    def _own_turns(self) -> list[tuple[RegionVectors, RegionVectors]]:
        return self._turns(self.source, self.query.shape)

    def _turns(
        self, features: FeatureMap, shape: BaseGeometry
    ) -> list[tuple[RegionVectors, RegionVectors]]:
        regions, parts = [(features, shape)], self.layers.parts
        if self._similarity.turn and self.layers.measure.directional:
            regions += turned(features, parts, shape)
        turns = [embed_query(each, parts, outline) for each, outline in regions]
        # A wish's part reads nothing of the query, so its sums there are those that meet it.
        met = {part.source: np.array([[part.wanted]]) for part in self._wished}
        turns = [
            (replace(fine, sums={**fine.sums, **met}), replace(cells, sums={**cells.sums, **met}))
            for fine, cells in turns
        ]
        return self.further.joined(turns, shape)

    def _target(self, queries: RegionVectors) -> Target:
        return Target(self.parts, queries, self.emphasis, (), self.cell_size)

    def _refuse_past_limit(self, size_ratio: float) -> None:
        longest = self.sides.max() * size_ratio
        if longest > limits.MAX_SIDE_CELLS:
            raise LimitError(
                tr(
                    "A place would be up to {:,.0f} cells of {:g} m long, and the limit is {}. "
                    "Raise CELL_SIZE or set it to 0 for automatic, or lower SIZE_RATIO."
                ).format(longest, self.cell_size, limits.MAX_SIDE_CELLS)
            )
