"""Zones that are stored with their parts, as districts are in one layer with their tracts."""

from __future__ import annotations

from functools import cache

import numpy as np

from ..arrays import NDArray
from ..attributes.nodata import how_to_overrule
from ..errors import InputError
from ..language import tr
from ..progress import Progress
from ..regions.shapes import holds
from .outlines import Ints, Outlines
from .source import Floats, LayerReading

# Each level's borders may be simplified by itself, so a part may stick out by this share.
_SLACK = 0.02
# If zones are nested at all, some of the largest are, by area or by value.
_LARGEST = 50
# Polygons that cover less of a zone stand on it, as buildings do.
_LEAST_COVER = 0.4


def parent_zones(
    outlines: Outlines, values: Floats, reading: LayerReading, name: str, progress: Progress
) -> NDArray[np.bool_]:
    """Which features are made up of smaller ones, so that their values would count twice.

    Refuses amounts whose zones are only in part so, since neither level then tells the whole.
    """
    parents, twins = np.zeros((2, len(values)), bool)
    if outlines.dimension < 2 or reading is LayerReading.CATEGORY:
        return parents
    zones = _Zones(outlines, len(values))
    order = np.argsort(zones.areas, kind="stable")
    order = order[zones.areas[order] > 0]
    suspects = np.union1d(order[-_LARGEST:], order[np.argsort(-values[order])[:_LARGEST]])
    if all(len(zones.inside(zone)) < 2 for zone in suspects.tolist()):
        return parents
    for zone in order.tolist():
        progress.check()
        parts = zones.inside(zone)
        cover = zones.areas[parts].sum() / zones.areas[zone]
        own, total = values[zone], values[parts].sum()
        if len(parts) < 2:
            # A district of one tract is stored twice.
            twins[zone] = abs(cover - 1) < _SLACK and np.allclose(own, total, equal_nan=True)
        elif reading is LayerReading.LEVEL:
            parents[zone] = abs(cover - 1) < _SLACK
        else:
            agree = not abs(own - total) > 0.25 * abs(total)  # also if either is unknown
            exact = abs(own - total) < 0.005 * abs(own) and len(parts) > 2
            parents[zone] = exact or (agree and abs(cover - 1) < 0.1)
            if not parents[zone] and len(parts) > 3 and cover < 1 + _SLACK and own > total > 0:
                raise _partly_nested(name, len(parts))
        zones.gone[zone] = parents[zone] or twins[zone]
    if not parents.any():
        return parents
    progress.warn(
        tr(
            "“{}”: {:,} zones are made up of smaller ones, so only those smaller ones count. {}"
        ).format(name, zones.gone.sum(), how_to_overrule())
    )
    return zones.gone


class _Zones:
    """Finds the polygons that lie in another one, less those that are `gone`."""

    def __init__(self, outlines: Outlines, count: int) -> None:
        self.areas, self._bounds = outlines.sizes(count), outlines.bounds(count)
        self.gone = np.zeros(count, bool)
        self._order = np.argsort(self._bounds[:, 0], kind="stable").astype(np.int64)
        self._wests, self._shape = self._bounds[self._order, 0], outlines.shape
        self._middle = cache(lambda zone: outlines.shape(zone).representative_point().coords[0])

    def inside(self, zone: int) -> Ints:
        """The polygons in a zone, or none if they are few and cover little of it."""
        low, high = self._bounds[zone].reshape(2, 2)
        low, high = low - _SLACK * (high - low), high + _SLACK * (high - low)
        found = self._order[slice(*self._wests.searchsorted([low[0], high[0]]).tolist())]
        bounds = self._bounds[found]
        within = (bounds[:, 1] >= low[1]) & (bounds[:, 2:] <= high).all(axis=1)
        found = found[within & ~self.gone[found] & (found != zone) & (self.areas[found] > 0)]
        # A state's row may stand beside the tracts of just one of its cities.
        least = _LEAST_COVER * self.areas[zone] * (len(found) < max(10, len(self.areas) / 2))
        if self.areas[found].sum() > least:
            middles = np.array([self._middle(each) for each in found.tolist()])
            found = found[holds(self._shape(zone), *middles.T)]
        return found if self.areas[found].sum() > least else found[:0]


def _partly_nested(name: str, parts: int) -> InputError:
    return InputError(
        tr(
            "The zones of “{}” are nested: one of them holds {:,} smaller ones, which make up "
            "only a part of it. Their amounts would count twice. Filter the layer to one level of "
            "zones. {}"
        ).format(name, parts, how_to_overrule())
    )
