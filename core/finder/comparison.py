"""One query set against one layer: its grid, its vector, its sizes, and its matches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from shapely.geometry.base import BaseGeometry

from .. import limits
from ..arrays import NDArray
from ..attributes.labels import label_key
from ..embedding.examples import match_thresholds, pool_query, steered, turned
from ..embedding.features import FeatureMap, RegionVector
from ..embedding.grid import Box, cell_size_for
from ..embedding.target import Target
from ..errors import InputError, LimitError
from ..progress import Progress
from ..search.spaces import Sizes
from .layers import PreparedLayers
from .matches import Answer, Match, Place
from .options import Query

_POOLED_AT_ONCE = 64


class Comparison:
    """A query, checked and embedded."""

    def __init__(self, views: PreparedLayers, query: Query) -> None:
        self._views, self.query, self._similarity = views, query, views.similarity
        self.reference = views.points if query.reference is None else query.reference
        self.on_own_layer = self.reference is views.points
        chosen = self._similarity.cell_size
        self.cell_size = chosen or cell_size_for(query.shape, views.model.cells_across)
        bounds = np.reshape(query.shape.bounds, (2, 2)) / self.cell_size
        self._sides = bounds[1] - bounds[0]
        # The edges of the cells whose centres the query's bounds hold.
        self._edges = np.ceil(bounds - 0.5 - 1e-4 / self.cell_size).astype(np.int64)
        self._refuse_past_limit(1)
        if chosen and self._sides.max() < 0.999:
            raise InputError(
                f"CELL_SIZE, {chosen:g} m, is larger than the query. Lower it, or set it to 0 for "
                "automatic."
            )
        self.place = self._place(query.shape, on_reference=True)
        if not len(self.place.points):
            raise InputError(
                "The query holds no points. Draw it round some points of the layer that it is "
                "read from, check that layer's CRS, or ignore fewer categories."
            )
        self.features = views.feature_map(views.points, self.cell_size)
        scale = 1.0
        if self._similarity.balance and not self.on_own_layer:
            scale = views.balance(self.reference, 16 * self.cell_size)
        self._source = views.feature_map(self.reference, self.cell_size, scale)

    def orientations(self, size_ratio: float) -> list[tuple[Sizes, slice]]:
        """The sizes to search, each with the target's turns that go with it."""
        self._refuse_past_limit(size_ratio)
        corner, cells = self._edges[0], np.maximum(self._edges[1] - self._edges[0], 1)
        sizes = Sizes.around(tuple(self._sides), tuple(cells.tolist()), size_ratio)
        if not self._similarity.turn:
            index = self._source.counts.index
            held = index.in_box(Box(*corner, *cells))
            if len(held):
                middle = np.array([index.cols[held].mean(), index.rows[held].mean()]) + 0.5
                sizes = sizes._replace(off_centre=tuple(middle - corner - cells / 2))
        if not self._similarity.turn or sizes == sizes.swapped():
            return [(sizes, slice(None))]
        return [(sizes, slice(0, None, 2)), (sizes.swapped(), slice(1, None, 2))]

    @cached_property
    def target(self) -> Target:
        """The query's vector, steered by its examples."""
        examples = [(self._source, self.query.shape)]
        examples += [(self.features, shape) for shape in (*self.query.like, *self.query.unlike)]
        pooled = [self._turns(*example) for example in examples]
        liked = 1 + len(self.query.like)
        by_turn = ([vector for vector, _ in each] for each in zip(*pooled))
        vector, *turns = (steered(vectors[:liked], vectors[liked:]) for vectors in by_turn)
        slacks = [self._target(own).differences(cells) for own, cells in pooled[0]]
        target = self._target(
            vector, [turn.layout for turn in turns], np.max(slacks, axis=(0, 2)).tolist()
        )
        if not target.mix_part.share and not target.layout_part.share:
            raise InputError(
                "Nothing is left of the query: its points weigh next to nothing, or the examples "
                "to be unlike cancel it. Remove some of those, or draw it round other points."
            )
        return target

    def warn(self, progress: Progress) -> None:
        """Tell of labels that do not meet: in the weights, or between the two layers."""
        searched = set(self.features.keys)
        known = searched.union(self.reference.attributes.keys)
        for label in self._similarity.category_weights:
            if label_key(label) not in known:
                progress.warn(f"CATEGORY_WEIGHTS names “{label}”, which no point has.")
        if self.on_own_layer:
            return
        sums = self._source.counts.inside(self.query.shape).sums()
        shared = sum(total for key, total in zip(self._source.keys, sums) if key in searched)
        if shared < sums.sum() / 2:
            progress.warn(
                f"The two layers have few categories in common: only {shared / sums.sum():.0%} of "
                "the query's points are of a kind that the searched layer has. Check that both "
                "use the same labels."
            )

    def terms(self, shapes: Sequence[BaseGeometry], progress: Progress) -> NDArray[np.float64]:
        """Mix's and layout's terms (2, n) of each shape's squared distance."""
        terms = []
        for start in range(0, len(shapes), _POOLED_AT_ONCE):
            vectors: list[RegionVector] = []
            for shape in shapes[start : start + _POOLED_AT_ONCE]:
                progress.step((start + len(vectors)) / len(shapes))
                vectors.append(self.features.pool(shape))
            terms.append(self.target.terms(vectors))
        return np.hstack(terms)

    def answer(
        self,
        shapes: Sequence[BaseGeometry],
        distances: NDArray[np.float64],
        terms: NDArray[np.float64],
        progress: Progress,
        candidates: Sequence[int] | None = None,
    ) -> Answer:
        """Shapes, the best first, as explained matches."""
        own = self._target(self._source.pool(self.query.shape))
        close, fair = match_thresholds(self._source, self.query.shape, own)
        shares = terms[0] / np.maximum(terms.sum(axis=0), 1e-30)
        matches = []
        for index, (shape, distance) in enumerate(zip(shapes, distances.tolist())):
            progress.step(index / len(shapes))
            quality = "close" if distance <= close else "fair" if distance <= fair else "weak"
            candidate = None if candidates is None else candidates[index]
            place, share = self._place(shape), float(shares[index])
            matches.append(Match(index + 1, place, self.place, distance, quality, share, candidate))
        return Answer(self.place, matches, self.cell_size)

    def _place(self, shape: BaseGeometry, on_reference: bool = False) -> Place:
        layer = self.reference if on_reference else self._views.points
        return Place(shape, self._views.counts(layer, self.cell_size).inside(shape))

    def _turns(
        self, features: FeatureMap, shape: BaseGeometry
    ) -> list[tuple[RegionVector, RegionVector]]:
        regions = [(features, shape), *(turned(features, shape) if self._similarity.turn else ())]
        return [pool_query(*region) for region in regions]

    def _target(
        self,
        vector: RegionVector,
        turns: Sequence[NDArray[np.float32]] = (),
        slacks: Sequence[float] = (0, 0),
    ) -> Target:
        weights = self._similarity.category_weights
        return Target(vector, self._views.layout_weight, weights, turns, self.cell_size, slacks)

    def _refuse_past_limit(self, size_ratio: float) -> None:
        longest = self._sides.max() * size_ratio
        if longest > limits.MAX_SIDE_CELLS:
            raise LimitError(
                f"A place would be up to {longest:,.0f} cells of {self.cell_size:g} m long, and "
                f"the limit is {limits.MAX_SIDE_CELLS}. Raise CELL_SIZE or set it to 0 for "
                "automatic, or lower SIZE_RATIO."
            )
