"""How a place's points lie, in the two respects that a reader can see on a map."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..regions.grid import cell_keys, cells_of
from .places import Place

# Fewer points than this have no arrangement to speak of.
_ENOUGH = 12
# A place is divided into about this many squares.
_SQUARES = 25
# Below this `spread` points are bunched, and below this `width` they form a line.
_BUNCHED, _EVEN, _LINE, _BROAD = 0.3, 0.55, 0.35, 0.55


class Arrangement(NamedTuple):
    """`spread` is the share of the ground that the points would fill at the density that they meet.

    `width` is their extent across their main direction over that along it.
    """

    spread: float
    width: float
    points: float

    @classmethod
    def of(cls, place: Place) -> Arrangement | None:
        """None if the place has too few points."""
        if place.members:
            known = list(filter(None, map(cls.of, place.members)))
            return cls(*np.mean(known, axis=0).tolist()) if known else None
        count = len(place.points)
        if count < _ENOUGH:
            return None
        xy, side = place.points.xy - place.shape.bounds[:2], (place.area / _SQUARES) ** 0.5
        # Pairs in one square, unlike occupied squares, do not depend on the number of points.
        pairs = 0.0
        for shift in (0, side / 2):
            held = np.unique(cell_keys(*cells_of(xy + shift, side)), return_counts=True)[1]
            pairs += float(held @ (held - 1.0)) / 2
        spread = count * (count - 1) / _SQUARES / max(pairs, 1)
        across, along = np.sqrt(np.linalg.eigvalsh(np.cov(xy.T)).clip(0))
        # Points on one spot form no line.
        return cls(min(spread, 1), across / along if along > side / 2 else 1.0, count)

    @property
    def kind(self) -> str:
        """line, bunched, clustered or even."""
        if self.width < _LINE:
            return "line"
        return (
            "bunched" if self.spread < _BUNCHED else "even" if self.spread > _EVEN else "clustered"
        )

    def against(self, query: Arrangement) -> str:
        """line, no line, tighter or looser, or "" where chance explains the difference."""
        if min(self.width, query.width) < _LINE and max(self.width, query.width) > _BROAD:
            return "line" if self.width < query.width else "no line"
        factor = 1.3 + 3 / min(self.points, query.points) ** 0.5
        if self.spread * factor < query.spread:
            return "tighter"
        return "looser" if query.spread * factor < self.spread else ""
