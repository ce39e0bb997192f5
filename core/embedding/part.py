"""What pooling, the search, training and explanations ask of a part of a measure."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..arrays import NDArray
from ..progress import Progress
from ..regions.grid import Box, Ints
from .cells import RegionCells
from .distance import Cost, batch_gaps
from .estimates import BlockRectangles
from .features import FeatureMap
from .profile import LayerProfile
from .tables import ROOT_ONE, Doubling, Integral, Vectors, narrowest, roots
from .vectors import CATEGORIES, RegionVectors

# The share that each channel of a term should have, if its tables serve only one query.
_WORTH = 0.002


@dataclass(frozen=True, eq=False)
class Emphasis:
    """What decides how much each category counts.

    Categories with one key in `groups` count as one, and the user's `weights` are by group. If the
    query is from another layer, `shared` holds the groups that both layers have, and that layer
    ends `known_margin` cells beyond the query. `placeholders` are labels such as `yes`, which name
    no category.
    """

    profile: LayerProfile
    weights: Mapping[str, float] = field(default_factory=dict)
    groups: Mapping[str, str] = field(default_factory=dict)
    shared: Container[str] | None = None
    placeholders: Container[str] = ()
    known_margin: float = math.inf
    # How well the window round a middle stands for the query, from 0 to 1.
    window_fit: float = 1

    def fitting(self, window_fit: float) -> Emphasis:
        """A copy for one query, which need not work out the layer's `usual` shares again."""
        own = replace(self, window_fit=window_fit)
        vars(own)["usual"] = self.usual
        return own

    def by_group(self, keys: Sequence[str], sums: NDArray[np.float64]) -> dict[str, float]:
        """The total of each group that has any, from the `sums` of some categories."""
        totals: dict[str, float] = {}
        (held,) = sums.nonzero()
        for index, amount in zip(held.tolist(), sums[held].tolist()):
            group = self.groups.get(keys[index], keys[index])
            totals[group] = totals.get(group, 0.0) + amount
        return dict(sorted(totals.items()))

    def compares(self, group: str) -> bool:
        """Whether a group is a real category that both layers have."""
        return (self.shared is None or group in self.shared) and group not in self.placeholders

    def against_usual(
        self, queries: RegionVectors
    ) -> tuple[list[str], NDArray[np.float64], NDArray[np.float64]]:
        """The compared groups of the first query, its counts, and their shares of the layer."""
        held = self.by_group(queries.keys, queries.sums[CATEGORIES][0])
        groups, usual = list(filter(self.compares, held)), self.usual
        counts = np.array([held[group] for group in groups], np.float64)
        return groups, counts, np.array([usual.get(group, 0) for group in groups], np.float64)

    @cached_property
    def usual(self) -> dict[str, float]:
        """Each group's share of the searched layer."""
        totals = self.by_group(self.profile.keys, self.profile.totals)
        whole = sum(total for group, total in totals.items() if self.compares(group)) or 1
        return {group: total / whole for group, total in totals.items()}


class Frames(NamedTuple):
    """Equal boxes of cells to tabulate, with south-west `corners` (2, n).

    A table's entries, and its coordinates, are blocks of `block` (2, 1) cells. Only the `needed`
    box of each has to be filled.
    """

    corners: Ints
    shape: tuple[int, int]
    block: Ints
    needed: Sequence[Box] = ()

    def integral(self, channels: int, total: float) -> Integral:
        """An empty table, in the narrowest integers that hold a box's `total`."""
        across, up = (np.array(self.shape) // self.block[:, 0]).tolist()
        return Integral(self.corners // self.block, (across, up), channels, narrowest(total))


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """Some channels of a region's vector, none of which falls when the region grows.

    `share` is its weight in the squared distance. Parts with one `source` read the same sums.
    """

    share: float

    name: ClassVar[str]
    source: ClassVar[str]
    # The largest gap between a query's outline and its cells that is forgiven.
    max_slack: ClassVar[float] = 0.25
    # A gap that is always forgiven, where the search's fixed point would round the query itself.
    least_slack: ClassVar[float] = 0
    # Whether it reads a further layer, and not the points.
    further: ClassVar[bool] = False
    # Whether it stands for a wish. Like a further layer, it then comes on top of the measure.
    wished: ClassVar[bool] = False

    @property
    def margins(self) -> tuple[int, ...]:
        """The channels are summed over the region grown by each of these numbers of cells."""
        return (0,)

    @property
    def reach(self) -> int:
        """Points further than this many cells from a region cannot affect it."""
        return max(self.margins)

    @property
    def n_max(self) -> int:
        """How many of the first channels are maxima, not sums."""
        return 0

    @abstractmethod
    def pool(self, cells: RegionCells) -> NDArray[np.float64]:
        """The sums (regions, channels) over the cells of some regions."""

    def follow(self, cells: RegionCells, pooled: NDArray[np.float64]) -> NDArray[np.float64]:
        """The sums within the regions' very outlines, given the `pooled` sums of their cells."""
        return pooled

    def curve(self, sums: NDArray[Any]) -> NDArray[Any]:
        """Sums as the values whose differences count."""
        return np.sqrt(sums)

    def uncurve(self, values: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `curve`."""
        return np.square(values)

    def resized(
        self, sums: NDArray[Any], sides: NDArray[Any], wanted: NDArray[Any]
    ) -> NDArray[Any]:
        """What squares of these `sides` in cells would hold, at their density, in other sizes."""
        grown = [
            np.maximum(each[:, None] + 2 * np.array(self.margins), 1) for each in (wanted, sides)
        ]
        return sums * np.repeat(
            (grown[0] / grown[1]) ** 2, sums.shape[1] // len(self.margins), axis=1
        )

    @abstractmethod
    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        """This part as a query sees it. Further rows of `queries` are turns of the first."""

    def batch(self, queries: Any, others: Any) -> Any:
        """The term of d² between all pairs of curved vectors, as arrays or tensors."""
        return self.share * batch_gaps(queries, others)


Parts = Sequence[Part]


def one_for_each_source(parts: Parts) -> list[Part]:
    """The first part that reads each source."""
    readers: dict[str, Part] = {}
    for part in parts:
        readers.setdefault(part.source, part)
    return list(readers.values())


def margin_of(parts: Parts) -> int:
    """The most cells by which a region is grown."""
    return max(max(part.margins) for part in parts)


def reach_of(parts: Parts) -> int:
    """How many cells beyond a region its vector looks."""
    return max(part.reach for part in parts)


class Term(ABC):
    """A part as one query sees it: its own channels, and their values in `queries` (turns, n).

    `Target` sets the `cost`.
    """

    # Whether it needs the CNN, so that the search first tries to do without it.
    costly = False
    # Whether its sums are the same for every query.
    query_free = True
    # Whether single categories decide it. An atlas cannot tell the rare ones apart.
    particular = False
    easing = False
    queries: Vectors
    cost: Cost

    def __init__(self, part: Part) -> None:
        self.part = part

    @property
    def norm(self) -> float:
        """The squared difference between the query and empty land."""
        return float(np.square(self.queries[0], dtype=np.float64).sum())

    @property
    def weight(self) -> float:
        """The term's share of the squared distance, before all are scaled to add up to 1."""
        return self.part.share

    @abstractmethod
    def project(self, vectors: RegionVectors) -> Vectors:
        """Some regions in its channels."""

    def window(self, sums: RegionVectors, profile: LayerProfile) -> Vectors:
        """The first row of `sums` as an index would hold it."""
        return sums.sums[self.part.source][:1].astype(np.float32)

    @abstractmethod
    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        """Squared differences from rectangles that an index knows only by their blocks."""


class SummedTerm(Term):
    """A term whose channels are summed over a rectangle, for each of the part's margins in turn."""

    # Whether its squared length is the sum of its tables' channels, apart from maxima.
    rooted = True
    # Whether the layer keeps its sums by blocks of any size, which makes its tables cheap.
    ready = False
    # Whether `curve` is monotone after rounding too. If not, bounds allow for its error.
    monotone = True

    def curve(self, sums: NDArray[Any]) -> Vectors:
        """The tables' fixed-point sums as vectors, in `ROOT_ONE` times the scale of `project`.

        Each channel rises with its own sum.
        """
        return roots(sums)

    @property
    def aim(self) -> NDArray[np.float64] | None:
        """The sums that `curve` turns into the query, if that is one vector of sums."""
        if not self.rooted or len(self.queries) > 1 or self.part.n_max:
            return None
        return np.square(self.queries[0] * ROOT_ONE, dtype=np.float64)

    @property
    def minor(self) -> bool:
        """Whether its share is too small to pay for summing its channels anew for each query."""
        return not self.query_free and self.cost.share < _WORTH * self.queries.shape[1]

    @abstractmethod
    def tables(
        self, features: FeatureMap, frames: Frames, progress: Progress
    ) -> tuple[Integral, Doubling | None]:
        """A table of the term's sums over some boxes, and one of its maxima if it has any."""

    def ceilings(self, features: FeatureMap, frames: Frames) -> NDArray[np.float64]:
        """A quick limit for each box: on the total of its sums if `rooted`, or else on each sum."""
        return np.full(frames.corners.shape[1], np.inf)

    def masses(self, features: FeatureMap) -> tuple[NDArray[np.float64], int] | None:
        """If counts tell it: what each occupied cell adds to a costly table, and how far off."""
        return None
