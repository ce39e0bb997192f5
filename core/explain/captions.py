"""The few categories that a row of results names, worked out for many rows at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ..language import tr
from .contrast import Background, Contrasts
from .pairs import Pairs
from .places import Gap, Place, short_amount, short_label

_NAMED = 3
# Places, and places times categories, that are compared at a time.
_PLACES, _PAIRS = 512, 2**21


class Caption(NamedTuple):
    """What both places have most of, what differs, and what both have unusually much of."""

    shared: str
    differs: str
    distinct: str


class Captions:
    """Those of some places of one layer. The arguments are as in `Match`."""

    def __init__(
        self,
        query: Place,
        sought: Place,
        places: Sequence[Place],
        background: Background,
        beyond_chance: bool,
    ) -> None:
        self._query, self._sought, self._places = query, sought, places
        self._background, self._beyond_chance = background, beyond_chance

    @cached_property
    def rows(self) -> list[Caption]:
        places = self._places
        step = min(max(_PAIRS // (len(places[0].tally.keys) + 1), 1), _PLACES)
        starts = range(0, len(places), step)
        return [each for start in starts for each in self._of(places[start : start + step])]

    def _of(self, places: Sequence[Place]) -> list[Caption]:
        contrasts = Contrasts(self._sought, places, self._background)
        same = self._query is self._sought and self._background.shared is None
        pairs = contrasts.pairs if same else Pairs(self._query, places)
        wanted, found = pairs.amounts
        if self._beyond_chance:
            differences = contrasts.differences(_NAMED)
        else:
            differences = pairs.strongest(np.abs(np.sqrt(wanted) - np.sqrt(found)), _NAMED)
        more, fewer = tr("more {} ({} vs {})"), tr("fewer {} ({} vs {})")
        named, amount = cache(short_label), cache(short_amount)

        def counted(gaps: list[Gap]) -> str:
            texts = [
                (more if count > query else fewer).format(
                    named(label), amount(count), amount(query)
                )
                for label, query, count in gaps
            ]
            return ", ".join(texts)

        def names(gaps: list[Gap]) -> str:
            return ", ".join([named(gap[0]) for gap in gaps])

        shared = map(names, pairs.strongest(np.minimum(wanted, found), _NAMED))
        distinct = map(names, contrasts.distinct(_NAMED))
        return list(map(Caption, shared, map(counted, differences), distinct))
