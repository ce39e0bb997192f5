"""What the search, the atlas and the trainers ask of a measure of similarity."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..embedding.features import FeatureMap
from ..embedding.part import Parts
from ..embedding.profile import LayerProfile
from ..embedding.target import Target
from ..model.network import SomeNetwork
from ..regions.points import Points

# The scores from which a place counts as close, and as fair.
CLOSE, FAIR = 70, 50


class OwnQuery(NamedTuple):
    """A query's `shape` on its own layer, and the `target` of its points without any examples."""

    features: FeatureMap
    shape: BaseGeometry
    target: Target


class Evidence(NamedTuple):
    """What a measure may grade some results by.

    `query` gives None if the query holds no points.
    """

    distances: NDArray[np.float64]
    scores: NDArray[np.float64]
    query: Callable[[], OwnQuery | None]


@dataclass(frozen=True, eq=False)
class SimilarityMeasure(ABC, Generic[SomeNetwork]):
    """One meaning of "alike": a network, the parts of the distance, and the rules round them."""

    network: SomeNetwork

    title: ClassVar[str]
    network_type: ClassVar[type]
    # Whether labels of one meaning count as one category.
    joins_labels: ClassVar[bool]
    # Whether it looks for a kind of place, and not for a copy. A place is then judged for its area
    # and against the average of its own city, and liked examples are not found again.
    seeks_kind: ClassVar[bool]
    # Whether a turned region has another vector.
    directional: ClassVar[bool]

    @classmethod
    @abstractmethod
    def bundled(cls) -> SimilarityMeasure[SomeNetwork]:
        """The measure with the network that comes with the plugin."""

    @property
    def gap(self) -> float:
        """The room that results keep from each other by default, as a share of the query's side."""
        return 0

    def parts(self, layout: float = 0.5) -> Parts:
        """The parts of the distance at the user's `LAYOUT`.

        The network's share is 0 at 0, the model's own at 0.5, and 1 at 1.
        """
        share = np.interp(layout, (0, 0.5, 1), (0, self.network.layout_weight, 1))
        return self.parts_sharing(float(share))

    @abstractmethod
    def parts_sharing(self, share: float) -> Parts:
        """The parts of the distance when the network has this `share` of it."""

    def profile(self, points: Points) -> LayerProfile:
        """What the parts need to know of a searched layer as a whole."""
        return LayerProfile.of(points)

    @abstractmethod
    def grades(self, evidence: Evidence) -> list[str]:
        """Whether each result is "close", "fair" or "weak"."""
