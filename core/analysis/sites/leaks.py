"""Which point of a layer is a site itself, so that no site counts as its own neighbour."""

from __future__ import annotations

import numpy as np

from ...regions.grid import Ints
from ...regions.points import Points
from .nearby import Floats, Scatter

NOBODY = -1
# Metres between two records of one place: if one is a copy, and if they are from two sources.
SAME_SPOT, SAME_PLACE = 1.0, 60.0
# The network's category lies at this share of the sites, and so much oftener than a little way off.
_MOST_SITES, _BEYOND_CHANCE = 0.4, 0.3
_STEPS_ASIDE = 2.5 * SAME_PLACE * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
_PLACES_AT_ONCE = 2048


class Identity:
    """Finds places among a layer's points. `category` is the one that the `sites` have there."""

    def __init__(self, points: Points, sites: Floats) -> None:
        self._points, self._scatter = points, Scatter(points.xy, SAME_PLACE)
        self.category = self._category_of(sites)
        attributes = points.attributes
        self.of_category = np.zeros(len(points), dtype=bool)
        self.of_category[attributes.owners()[attributes.categories == self.category]] = True

    def rows(self, xy: Floats, loosely: bool = True) -> Ints:
        """The point that each place is, or `NOBODY`.

        That is a point on the very spot or, `loosely`, one of the network's category close by.
        """
        found = np.full(len(xy), NOBODY, dtype=np.int64)
        for start in range(0, len(xy), _PLACES_AT_ONCE):
            part = xy[start : start + _PLACES_AT_ONCE]
            places, rows, gaps = self._scatter.pairs(part, SAME_PLACE if loosely else SAME_SPOT)
            same, kin = gaps <= SAME_SPOT, self.of_category[rows]
            # The last to be written wins: the same spot before kinship, and the nearest of equals.
            for chosen in (kin, same, same & kin):
                firsts = np.unique(places[chosen], return_index=True)[1]
                found[start + places[chosen][firsts]] = rows[chosen][firsts]
        return found

    def _category_of(self, sites: Floats) -> int:
        if len(self._points.attributes.keys) < 2:
            return NOBODY
        for reach in (SAME_SPOT, SAME_PLACE):
            here = self._shares_near(sites, reach)
            aside = self._shares_near((sites[:, None] + _STEPS_ASIDE).reshape(-1, 2), reach)
            # In a busy street many categories are at every door. The sites' own is the rarest.
            best = int(np.argmax(here - 2 * aside))
            if here[best] >= _MOST_SITES and here[best] - 2 * aside[best] >= _BEYOND_CHANCE:
                return best
        return NOBODY

    def _shares_near(self, xy: Floats, reach: float) -> Floats:
        """The share of the places that have each category within `reach`."""
        places, rows, _ = self._scatter.pairs(xy, reach)
        near, width = self._points.attributes.take(rows), len(self._points.attributes.keys)
        pairs = np.unique(places[near.owners()].astype(np.int64) * width + near.categories)
        return np.bincount(pairs % width, minlength=width) / len(xy)
