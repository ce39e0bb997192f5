"""The searched layer and the query's, as a search sees them: edited, on a grid, in one unit."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from shapely.geometry.base import BaseGeometry

from .. import limits
from ..attributes.labels import label_key
from ..attributes.lexicon import Lexicon, load_lexicon
from ..cache import shared_cache
from ..embedding.counts import Counts
from ..embedding.features import FeatureMap
from ..embedding.part import Emphasis
from ..embedding.profile import LayerProfile
from ..errors import InputError, LimitError
from ..explain.places import Place
from ..language import tr
from ..progress import Progress
from ..regions.points import Points
from .averages import ENOUGH_PLACES, borrowed_groups, crowding, share_ratios, with_shares_of
from .options import Query, Similarity
from .vocabulary import CategoryEdits, LabelCounts, Relabelling, Vocabulary

T = TypeVar("T")

# A layer's density is that of its squares of this many cells.
DENSITY_CELLS = 16
_FEWER = "Choose CATEGORY_FIELDS that hold kinds of places, not names or ids."


@dataclass(frozen=True, eq=False)
class LayerSummary:
    """What an excerpt cannot tell of its layer. `crowding` is by cell size.

    If the layer has several cities, the measure sees its points as `balanced` weighs them.
    """

    profile: LayerProfile
    labels: LabelCounts
    crowding: Mapping[float, float]
    balanced: Callable[[Points], Points] | None = None


class PreparedLayers:
    """The cached views of a searched layer, and of the `reference` that a query is read from.

    If `points` are an excerpt, as from an atlas, `summary` describes the whole layer. With
    `synonyms_only`, the two layers are two dates of one, and labels join as they do within a layer.
    """

    def __init__(
        self,
        points: Points,
        similarity: Similarity,
        summary: LayerSummary | None = None,
        query: Query | None = None,
        synonyms_only: bool = False,
    ) -> None:
        _check_size(points)
        self.points, self.similarity, self._summary = points, similarity, summary
        self.reference = points if query is None or query.reference is None else query.reference
        self.two_layers = self.reference is not points and not (query and query.same_layer)
        self.measure, self.model = similarity.compared_by, similarity.network
        self.parts = self.measure.parts(similarity.layout)
        self._synonyms_only, self._balanced = synonyms_only, summary.balanced if summary else None
        self._blend = similarity.embeddings.fingerprint if similarity.embeddings else None

    @property
    def is_excerpt(self) -> bool:
        return self._summary is not None

    @property
    def knows_totals(self) -> bool:
        """The first format of atlas kept no totals of the whole layer."""
        return self._summary is None or bool(self._summary.crowding)

    def asked(self, query: Query) -> PreparedLayers:
        """The searched layer together with the one that a query is read from."""
        if query.reference is None and self.reference is self.points:
            return self
        return PreparedLayers(self.points, self.similarity, self._summary, query)

    def reweighted(self, points: Points) -> PreparedLayers:
        """The searched layer's points with other weights, whose labels need not be read again."""
        layers = PreparedLayers(points, self.similarity)
        layers.labels = self.labels
        return layers

    @cached_property
    def labels(self) -> LabelCounts:
        """The searched layer's labels and their counts, as the user has them."""
        return self._summary.labels if self._summary else _label_counts(self.points)

    @property
    def lexicon(self) -> Lexicon:
        """The lexicon that the model was made with."""
        return load_lexicon(self.model.lexicon_name)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary_with(_label_counts(self.reference) if self.two_layers else None)

    def tell_of_labels(self, progress: Progress) -> None:
        """Log the labels that count as one, and those that name no category."""
        self.vocabulary.tell(self.similarity.category_weights, progress)

    @cached_property
    def profile(self) -> LayerProfile:
        """That of the searched layer. Labels that only another layer joins are joined last.

        An atlas, which keeps the profile of its layer alone, then gives the same scores.
        """
        alone, edits = self._vocabulary_with(None), self._edits[0]
        if self._summary:
            own = self._summary.profile
        else:
            edits = replace(edits, renamed=alone.edits({})[0].renamed)
            own = shared_cache.get(
                ("profile", self.model.fingerprint, self._blend, edits),
                lambda: self.measure.profile(
                    self._blended(self._edited(self.points, edits), alone)
                ),
                self.points,
            )
        renamed = self.vocabulary.renamed

        def joined() -> list[LayerProfile]:
            keys = {key: label_key(renamed.get(key, key)) for key in {*renamed, *alone.renamed}}
            keys |= {label_key(label): keys[key] for key, label in alone.renamed.items()}
            return [each for each in [own.joined(keys)] if each is not own]

        # A cached value must not refer to its owner.
        found = shared_cache.get(("joined", self.vocabulary), joined, own) if renamed else []
        return found[0] if found else own

    @cached_property
    def _emphasis(self) -> Emphasis:
        vocabulary = self.vocabulary
        weights = vocabulary.weights(self.similarity.category_weights)
        blank = vocabulary.placeholders - weights.keys()
        return Emphasis(self.profile, weights, vocabulary.groups, vocabulary.shared, blank)

    def emphasis_for(self, cell_size: float, query: Place) -> Emphasis:
        """A layer that was cut out round the query tells nothing of what lies further out."""
        if not self.two_layers or self._has_averages(cell_size, query.points):
            return self._emphasis
        xy, (low, high) = self.reference.xy, np.reshape(query.shape.bounds, (2, 2))
        beyond = max((low - xy.min(axis=0)).max(), (xy.max(axis=0) - high).max(), 0)
        return replace(self._emphasis, known_margin=beyond / cell_size)

    def seen(self, points: Points) -> Points:
        """A layer as the measure sees it."""
        if self._balanced and (points is self.points or not self.two_layers):
            points = self._balanced(points)
        return self._blended(self._edited(points), self.vocabulary)

    def feature_map(self, points: Points, cell_size: float) -> FeatureMap:
        """The features of the searched layer, or of other points as they are."""
        # Only a whole searched layer is worth tiles; others are read in a few places.
        whole, profile = points is self.points and not self._summary, self.profile
        name = "features", cell_size, self._blend, profile
        return self._cached(
            name,
            points,
            lambda: FeatureMap(self.seen(points), cell_size, self.model, profile, whole),
        )

    def query_map(self, cell_size: float, inside: Points) -> FeatureMap:
        """The features of the query's layer, in the terms of the searched one.

        `inside` are the query's points.
        """
        if not self.two_layers:
            return self.feature_map(self.reference, cell_size)
        profile, averaged = self.profile, self._has_averages(cell_size, inside)
        scale = self._density_ratio(cell_size) if self.is_relative(cell_size, inside) else 1.0

        def build() -> FeatureMap:
            points = self.seen(self.reference)
            if averaged:
                totals = dict(zip(profile.keys, profile.totals.tolist()))
                points = with_shares_of(points, totals, self.vocabulary)
            unit = profile.unit._replace(weight=profile.unit.weight / scale)
            borrowed = (
                borrowed_groups(profile, points.attributes.keys, self.lexicon)
                if profile.groups.shape[1]
                else {}
            )
            seen_as = replace(profile, unit=unit, borrowed=borrowed)
            return FeatureMap(points, cell_size, self.model, seen_as, tiled=False)

        name = "query", cell_size, self._blend, profile, self.vocabulary, averaged, scale
        return self._cached(name, self.reference, build)

    def is_relative(self, cell_size: float, inside: Points) -> bool:
        """Whether the query and the places are each measured by what is usual in their own city."""
        balanced = self.similarity.balance and not self.measure.seeks_kind
        return self.two_layers and (balanced or self._has_averages(cell_size, inside))

    def scaling(self, cell_size: float, inside: Points) -> tuple[float, dict[str, float]]:
        """What the query's counts would be times in the searched layer: in all, and by group."""
        factor = self._density_ratio(cell_size) if self.is_relative(cell_size, inside) else 1.0
        if not self._has_averages(cell_size, inside):
            return factor, {}
        ratios = share_ratios(self.labels, _label_counts(self.reference), self.vocabulary)
        return factor, {group: factor * ratio for group, ratio in ratios.items()}

    def inside(self, points: Points, cell_size: float, shape: BaseGeometry) -> Points:
        """A layer's points in a polygon, as explanations count them: by group, and unblended."""
        return self.reader(points, cell_size)(shape)

    def reader(self, points: Points, cell_size: float) -> Callable[[BaseGeometry], Points]:
        """A function that does what `inside` does, and is quicker for many polygons."""
        if points is self.points and not self._blend:
            counts = self.feature_map(points, cell_size).counts
        else:
            name = "counts", cell_size
            counts = self._cached(name, points, lambda: Counts(self._edited(points), cell_size))
        inside, vocabulary = counts.inside, self.vocabulary
        if self._balanced and points is self.points and not self._blend:
            inside = partial(_as_weighed, counts, points)
        if not vocabulary.names:
            return inside
        grouping = self._cached(
            ("grouping", vocabulary),
            points,
            lambda: Relabelling(counts.points.attributes, vocabulary.names),
        )
        return lambda shape: grouping.apply(inside(shape))

    def crowding(self, points: Points, cell_size: float) -> float:
        """The weight round a typical point of the searched layer or of the reference."""
        if points is self.points and self._summary:
            known = self._summary.crowding
            return known[min(known, key=lambda size: abs(np.log(size / cell_size)))]
        side = DENSITY_CELLS * cell_size
        return self._cached(
            ("crowding", side), points, lambda: crowding(self._edited(points), side)
        )

    def _has_averages(self, cell_size: float, inside: Points) -> bool:
        """Whether to judge places against their cities: not if a layer is little but one place."""
        if not self.measure.seeks_kind:
            return False
        own, other = (self.crowding(each, cell_size) for each in (self.points, self.reference))
        searched = self.profile.totals.sum() * self.profile.unit.weight
        return bool(
            0 < ENOUGH_PLACES * own <= searched
            and other > 0
            and ENOUGH_PLACES * max(other, inside.weights.sum()) <= self.reference.weights.sum()
        )

    def _density_ratio(self, cell_size: float) -> float:
        searched, other = (self.crowding(each, cell_size) for each in (self.points, self.reference))
        if not searched or not other:
            raise InputError(
                tr(
                    "BALANCE cannot compare the layers' densities: at the query's size, nearly "
                    "every point of one of them stands alone. Draw a larger query, or turn "
                    "BALANCE off."
                )
            )
        return searched / other

    @cached_property
    def _edits(self) -> tuple[CategoryEdits, CategoryEdits]:
        return self.vocabulary.edits(self.similarity.category_weights)

    def _edits_of(self, points: Points) -> CategoryEdits:
        return self._edits[self.two_layers and points is self.reference]

    def _vocabulary_with(self, other: LabelCounts | None) -> Vocabulary:
        crosswalk, strict = self.similarity.crosswalk, self._synonyms_only and other is not None
        lexicon = (
            self.lexicon if self.similarity.match_labels and self.measure.joins_labels else None
        )
        key = "vocabulary", other, lexicon, strict, tuple(sorted(crosswalk.items()))
        return shared_cache.get(
            key, lambda: Vocabulary(self.labels, other, crosswalk, lexicon, strict), self.labels
        )

    def _blended(self, points: Points, vocabulary: Vocabulary) -> Points:
        embeddings = self.similarity.embeddings
        if not embeddings:
            return points
        # The related categories may bring back a label that was renamed.
        blended = replace(points, attributes=embeddings.blend(points.attributes))
        return CategoryEdits(renamed=tuple(vocabulary.renamed.items())).apply(blended)

    def _edited(self, points: Points, edits: CategoryEdits | None = None) -> Points:
        edited = (edits or self._edits_of(points)).apply(points)
        if not len(edited) and points is self.points:
            raise InputError(tr("CATEGORY_WEIGHTS removes every point. Raise a weight above 0."))
        return edited

    def _cached(self, name: Hashable, points: Points, build: Callable[[], T]) -> T:
        return shared_cache.get((name, self._edits_of(points)), build, points)


def _as_weighed(counts: Counts, points: Points, shape: BaseGeometry) -> Points:
    """The points in a polygon of a balanced copy of a layer, with that layer's own weights."""
    rows = counts.rows_inside(shape)
    return replace(counts.points.take(rows), weights=points.weights[counts.order[rows]])


def _label_counts(points: Points) -> LabelCounts:
    return shared_cache.get("labels", lambda: LabelCounts.of(points), points)


def _check_size(points: Points) -> None:
    if not len(points):
        raise InputError(tr("The layer has no points. Choose a layer, or a filter, that has some."))
    for what, count, limit, remedy in (
        ("points", len(points), limits.MAX_POINTS, tr("Filter INPUT to the part that matters.")),
        ("categories", len(points.attributes.keys), limits.MAX_CATEGORIES, tr(_FEWER)),
    ):
        if count > limit:
            raise LimitError(
                tr("The layer has {:,} {}; the limit is {:,}. {}").format(
                    count, what, limit, remedy
                )
            )
