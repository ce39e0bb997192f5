"""What a search gives back, and the reasons for each match."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..regions.points import Bounds
from .contrast import Background, Pairs
from .explanation import Caption, Captions, Explanation
from .places import NOTHING, Gap, Place
from .reasons import LayerReason
from .scale import Scale


@dataclass(frozen=True, eq=False)
class Match:
    """A ranked place.

    `quality` is close, fair or weak. `shares` has each part's share of the squared distance, and
    `mix_share` that of the parts that count categories. `candidate` is the place's index among the
    candidates of `Finder.rank`. Each further layer has its share and its figures in `layers`.

    `score` is 0 for a typical inhabited place, and 100 for a copy of the query. `sought` is what
    was searched for: the query, the mean of the examples, or with `like_any` the one at the index
    `example`. `query` is the place that the counts are set against, which for Similar character is
    `sought` too. With `beyond_chance`, `differs` leaves out what chance explains.
    """

    rank: int
    place: Place
    query: Place
    distance: float
    quality: str
    mix_share: float
    candidate: int | None = None
    shares: Mapping[str, float] = field(default_factory=dict)
    layers: tuple[LayerReason, ...] = ()
    score: float = 0
    example: int | None = None
    sought: Place | None = None
    background: Background = field(default_factory=Background, repr=False)
    beyond_chance: bool = False
    # The captions that it shares with the other matches of its answer, and its place among them.
    captioned: tuple[Captions, int] | None = field(default=None, repr=False)
    # A sentence on how it meets each wish.
    wishes: tuple[str, ...] = ()

    @property
    def similarity(self) -> float:
        """1 for the query itself and 0.5 for empty land."""
        return 1 / (1 + self.distance)

    @cached_property
    def explanation(self) -> Explanation:
        return Explanation(self.sought or self.query, self.place, self.background)

    @property
    def distinct(self) -> str:
        """The categories of which both places have unusually much."""
        return self._caption.distinct

    @property
    def pictured(self) -> Place:
        """The one place to show beside it: of a mean's examples, the nearest in its counts."""
        sought, found = self.sought or self.query, self.place.totals

        def difference(example: Place) -> float:
            pairs = (
                (example.totals.get(key, NOTHING), found.get(key, NOTHING))
                for key in {*found, *example.totals}
            )
            return math.fsum((one.amount**0.5 - other.amount**0.5) ** 2 for one, other in pairs)

        return min(sought.members or [sought], key=difference)

    @property
    def gaps(self) -> list[Gap]:
        """Each category of either place, the commonest first."""
        pairs = Pairs(self.query, [self.place], Background())
        return pairs.strongest(pairs.amounts.sum(axis=0))[0]

    @property
    def shared(self) -> str:
        """The categories of which both places have the most."""
        return self._caption.shared

    @property
    def differs(self) -> str:
        """The categories that add most to the distance, with the count here and in the query.

        A further layer comes first if it adds more than the points do, or if it has no data here.
        """
        return self._caption.differs

    @property
    def caption(self) -> Caption:
        """`shared`, `differs` and `distinct` in words. Those three keep the layer's spelling."""
        return self._captioned(in_words=True)

    @cached_property
    def _caption(self) -> Caption:
        return self._captioned(in_words=False)

    def _captioned(self, in_words: bool) -> Caption:
        alone = self.query, self.sought or self.query, [self.place], self.background
        captions, row = self.captioned or (Captions(*alone, self.beyond_chance), 0)
        caption = captions.row(row, in_words)
        if not self.layers:
            return caption
        least = 1 - sum(each.share for each in self.layers)
        layers = [each.text for each in self.layers if each.share > least or not each.coverage]
        return caption._replace(differs="; ".join(filter(None, [*layers, caption.differs])))


@dataclass(frozen=True, eq=False)
class Answer:
    """The matches of one query, the best first, and the size in metres of the cells compared.

    `examples` are the query and then the liked places. `groups` has the labels that count as one.
    `caution` says why the scores tell little, if the query has too few points or nothing distinct.
    """

    query: Place
    matches: list[Match]
    cell_size: float
    examples: tuple[Place, ...] = ()
    unliked: tuple[BaseGeometry, ...] = ()
    groups: Mapping[str, str] = field(default_factory=dict, repr=False)
    caution: str = ""
    # Whether the query is only the place that fits the wishes best.
    is_hub: bool = False
    # For a word of the wishes, a sentence on the labels that it stands for.
    wish_notes: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False)
class Surface:
    """The similarity of the query-sized window round each cell within `bounds`.

    `blocks` yields the west and south edge and the values [column, row] of each inhabited part,
    row 0 being the southmost, and computes them as it goes. All other cells are `background`.
    Similarities come with the `scale` that turns them into scores.
    """

    cell_size: float
    bounds: Bounds
    blocks: Iterator[tuple[float, float, NDArray[np.float32]]]
    background: float = 0.5
    scale: Scale | None = None
