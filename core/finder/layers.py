"""Layers as a search sees them: categories dropped and blended, on a grid, in one unit."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from .. import limits
from ..attributes.labels import label_key
from ..embedding.cache import shared_cache
from ..embedding.counts import Counts, check_points
from ..embedding.examples import crowding
from ..embedding.features import FeatureMap
from ..embedding.measures import parts_of
from ..embedding.profile import LayerProfile
from ..errors import InputError, LimitError
from ..regions.points import Points
from .options import Similarity


class PreparedLayers:
    """The cached views of a searched layer, and of the layers that queries are read from.

    If `points` are an excerpt, as from an atlas, `profile` is that of the whole layer.
    """

    def __init__(
        self, points: Points, similarity: Similarity, profile: LayerProfile | None = None
    ) -> None:
        if not len(points):
            raise InputError("The layer has no points. Choose a layer, or a filter, that has some.")
        for what, count, limit, remedy in (
            ("points", len(points), limits.MAX_POINTS, "Filter INPUT to the part that matters."),
            ("categories", len(points.attributes.keys), limits.MAX_CATEGORIES, _FEWER),
        ):
            if count > limit:
                raise LimitError(
                    f"The layer has {count:,} {what}; the limit is {limit:,}. {remedy}"
                )
        self.points, self.similarity, self._given_profile = points, similarity, profile
        check_points(points)
        self.model = similarity.network
        self.parts = parts_of(self.model, similarity.layout)
        weights = similarity.category_weights.items()
        self._dropped = frozenset(label_key(label) for label, weight in weights if not weight)
        self._blend = similarity.embeddings.fingerprint if similarity.embeddings else None

    @cached_property
    def profile(self) -> LayerProfile:
        """That of the searched layer."""
        key = "profile", self.model.fingerprint, self._dropped, self._blend
        return self._given_profile or shared_cache.get(
            key, lambda: LayerProfile.of(self.seen(self.points)), self.points
        )

    def seen(self, points: Points) -> Points:
        """A layer as the measure sees it."""
        kept, embeddings = self._kept(points), self.similarity.embeddings
        return replace(kept, attributes=embeddings.blend(kept.attributes)) if embeddings else kept

    def feature_map(self, points: Points, cell_size: float, scale: float = 1) -> FeatureMap:
        """A layer's features, with its weights multiplied by `scale`."""
        # Only a whole searched layer is worth tiles; others are read in a few places.
        whole, profile = points is self.points and self._given_profile is None, self.profile

        def build() -> FeatureMap:
            scaled = replace(
                profile, unit=profile.unit._replace(weight=profile.unit.weight / scale)
            )
            return FeatureMap(self.seen(points), cell_size, self.model, scaled, tiled=whole)

        key = "features", cell_size, self.model.fingerprint, self._dropped, self._blend
        return shared_cache.get((*key, None if whole else profile, scale), build, points)

    def counts(self, points: Points, cell_size: float) -> Counts:
        """A layer with its own categories, which explanations use."""
        if not self._blend:
            return self.feature_map(points, cell_size).counts
        key = "counts", cell_size, self._dropped
        return shared_cache.get(key, lambda: Counts(self._kept(points), cell_size), points)

    def balance(self, reference: Points, side: float) -> float:
        """How much denser the searched layer is than `reference`, in squares of this side."""
        searched, other = (
            shared_cache.get(
                ("crowding", side, self._dropped),
                lambda layer=layer: crowding(self._kept(layer), side),  # type: ignore[misc]
                layer,
            )
            for layer in (self.points, reference)
        )
        if not searched or not other:
            raise InputError(
                "BALANCE cannot compare the layers' densities: at the query's size, nearly every "
                "point of one of them stands alone. Draw a larger query, or turn BALANCE off."
            )
        return float(searched / other)

    def _kept(self, points: Points) -> Points:
        """The points without the categories of weight 0; those left with none are gone."""
        if not self._dropped:
            return points
        attributes, owners = points.attributes, points.attributes.owners()
        kept = np.array([key not in self._dropped for key in attributes.keys])[
            attributes.categories
        ]
        lengths = np.bincount(owners[kept], minlength=len(points))
        remaining = replace(
            attributes,
            starts=np.append(0, np.cumsum(lengths)),
            categories=attributes.categories[kept],
            values=attributes.values[kept],
        )
        rows = np.flatnonzero((lengths > 0) | (np.diff(attributes.starts) == 0))
        if not len(rows) and points is self.points:
            raise InputError("CATEGORY_WEIGHTS removes every point. Raise a weight above 0.")
        return replace(points, attributes=remaining).take(rows)


_FEWER = "Choose CATEGORY_FIELDS that hold kinds of places, not names or ids."
