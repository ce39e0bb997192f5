"""What a caller asks of a search. Shapes are shapely geometries in metres."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from shapely.geometry.base import BaseGeometry

from .. import limits
from ..attributes.embeddings import Embeddings
from ..errors import InputError, LimitError
from ..further import FurtherLayer
from ..language import tr
from ..measures.catalogue import DEFAULT_MEASURE, Measure, measure_of
from ..measures.measure import SimilarityMeasure
from ..model.network import Network
from ..regions.points import Points
from ..regions.rings import without_spikes
from .wishes import read_wishes

DEFAULT_QUEUE_SIZE = 1000


class Method(IntEnum):
    """How the rectangles are searched."""

    EXACT = 0
    APPROXIMATE = 1
    BRUTE_FORCE = 2


@dataclass(frozen=True)
class Similarity:
    """What makes two places alike.

    `layout` runs from 0, the mix of categories alone, to 1, the CNN's features alone. A category
    of weight 0 is removed; other weights scale its part in the mix. `balance` scales the density
    of a query's reference layer to the searched one's, and `turn` also matches the query turned
    by quarters and mirrored. A `cell_size` of 0 is chosen from the query's size. A `model`
    brings its own `measure`. With `match_labels`, Similar character counts labels of one meaning
    together. `crosswalk` gives the groups of some labels, and has the last word. Further `layers`
    are compared beside the points, and lie in the same metres. `wishes` are anything that
    `read_wishes` reads, such as "more bars and no hotels".
    """

    layout: float = 0.5
    category_weights: Mapping[str, float] = field(default_factory=dict)
    balance: bool = False
    turn: bool = False
    cell_size: float = 0
    model: Network | None = None
    embeddings: Embeddings | None = None
    measure: Measure = DEFAULT_MEASURE
    match_labels: bool = True
    crosswalk: Mapping[str, str] = field(default_factory=dict)
    layers: Sequence[FurtherLayer] = ()
    wishes: Sequence[Any] = ()

    @property
    def compared_by(self) -> SimilarityMeasure[Any]:
        """The measure in use, with the given model or else with its bundled one."""
        return measure_of(self.model) if self.model else self.measure.definition.bundled()

    @property
    def network(self) -> Network:
        """The model in use."""
        network: Network = self.compared_by.network
        return network

    def __post_init__(self) -> None:
        if self.measure not in list(Measure):
            known = (f"{each.value}, {each.definition.title}" for each in Measure)
            raise InputError(
                tr("MEASURE must be {}, not {}.").format(tr(", or ").join(known), self.measure)
            )
        measure = Measure.of(self.model) if self.model else Measure(self.measure)
        object.__setattr__(self, "measure", measure)
        object.__setattr__(self, "wishes", read_wishes(self.wishes))
        _check("LAYOUT", self.layout, 0, 1)
        if self.cell_size:
            _check(tr("CELL_SIZE, unless 0 for automatic,"), self.cell_size, limits.MIN_CELL_SIZE)
        for label, weight in self.category_weights.items():
            name = tr("The weight of “{}” in CATEGORY_WEIGHTS").format(label)
            _check(name, weight, 0, limits.MAX_CATEGORY_WEIGHT)


@dataclass(frozen=True)
class Query:
    """A polygon on the points of `reference`, or else of the searched layer.

    The search moves towards the polygons in `like` and away from those in `unlike`, which are
    always on the searched layer; the latter are not returned. `footprint` is where the query lies
    in the searched layer's frame, if the reference has another. `same_layer` says that the
    reference is only that: the searched layer in another frame. `reference_layers` stand for
    the similarity's further layers under the query, in their order. With `like_any`, a result is
    like the query or like one of `like`, and not like their mean. A query that `is_hub` was chosen
    because it meets the wishes best, and may be a result itself.
    """

    shape: BaseGeometry
    reference: Points | None = None
    like: Sequence[BaseGeometry] = ()
    unlike: Sequence[BaseGeometry] = ()
    footprint: BaseGeometry | None = None
    same_layer: bool = False
    reference_layers: Sequence[FurtherLayer] = ()
    like_any: bool = False
    is_hub: bool = False

    @property
    def ground(self) -> BaseGeometry:
        """Where it lies in the searched layer's frame."""
        return self.shape if self.footprint is None else self.footprint

    def __post_init__(self) -> None:
        for shape in (self.shape, *self.like, *self.unlike):
            if not 0 < shape.area < math.inf:
                raise InputError(
                    tr("The query has no area. Draw a polygon, or give a point a RADIUS above 0.")
                )
        object.__setattr__(self, "shape", without_spikes(self.shape))
        for name in ("like", "unlike"):
            object.__setattr__(self, name, tuple(map(without_spikes, getattr(self, name))))
        if self.footprint is not None:
            object.__setattr__(self, "footprint", without_spikes(self.footprint))


@dataclass(frozen=True)
class Where:
    """Where results may lie.

    They are inside the polygon `extent`, have their centre in a polygon of `within`, and come no
    nearer than `exclude_distance` to a shape of `exclude`. `exclude_query` treats the query as a
    better result; by default it does unless the query is on another layer.
    """

    extent: BaseGeometry | None = None
    within: Sequence[BaseGeometry] = ()
    exclude: Sequence[BaseGeometry] = ()
    exclude_distance: float = 0
    exclude_query: bool | None = None
    # Shapes that count as better results, such as one's copy across a seam of the world's plane.
    taken: Sequence[BaseGeometry] = ()

    def leaves_out(self, own_layer: bool) -> bool:
        """Whether results keep off a query, which is read from the searched layer or not."""
        return own_layer if self.exclude_query is None else self.exclude_query

    def __post_init__(self) -> None:
        _check("EXCLUDE_DISTANCE", self.exclude_distance, 0)
        if self.extent is not None and not 0 < self.extent.area < math.inf:
            raise InputError(
                tr("EXTENT has no area. Enlarge it, or leave it out to search the layer.")
            )


@dataclass(frozen=True)
class Search:
    """Which rectangles to return, and how to find them.

    Each side is within `size_ratio` of the query's. No result overlaps a better one by more than
    `max_overlap` of the smaller one's area. `queue_size` applies to the approximate method. Results
    keep a `gap` in metres from each other and from the query. If it is None, the measure chooses.
    """

    count: int = 10
    size_ratio: float = 1.25
    max_overlap: float = 0
    method: Method = Method.EXACT
    queue_size: int = DEFAULT_QUEUE_SIZE
    least_similar: bool = False
    gap: float | None = None

    def __post_init__(self) -> None:
        _check("COUNT", self.count, 1, limits.MAX_COUNT)
        _check("SIZE_RATIO", self.size_ratio, 1, limits.MAX_SIZE_RATIO)
        _check("MAX_OVERLAP", self.max_overlap, 0, 1)
        _check("QUEUE_SIZE", self.queue_size, 1, limits.MAX_QUEUE_SIZE)
        if self.gap:
            _check("GAP", self.gap, 0, limits.MAX_GAP)
            if self.max_overlap:
                raise InputError(
                    tr("Results cannot both overlap and keep a gap. Set MAX_OVERLAP or GAP to 0.")
                )


def _check(name: str, value: float, least: float, most: float = math.inf) -> None:
    if not (math.isfinite(value) and least <= value <= most):
        allowed = (
            tr("at least {:g}").format(least)
            if most == math.inf
            else tr("from {:g} to {:,.10g}").format(least, most)
        )
        error = LimitError if value > most else InputError
        raise error(tr("{} must be {}, not {:,.10g}.").format(name, allowed, value))


ANYWHERE = Where()
