"""What a measure knows of a searched layer as a whole."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import NDArray
from ..regions.points import Points
from .counts import Unit
from .grid import Ints

# An index has a slot for each of a layer's commonest categories; the others share the last slots.
SLOTS = 128
_SHARED_SLOTS = 32


@dataclass(frozen=True, eq=False)
class LayerProfile:
    """A layer's typical point, and for each category in `keys` its total and its slot in an index.

    An excerpt, an altered copy and a query's own layer are all seen through the searched layer's
    profile, so that their vectors can be compared.
    """

    unit: Unit
    keys: tuple[str, ...]
    totals: NDArray[np.float64]
    slots: Ints

    @classmethod
    def of(cls, points: Points) -> LayerProfile:
        # Slots follow frequency, so that no vocabulary matters.
        sums, unit = points.sums(), Unit.of(points)
        ranks = np.argsort(np.argsort(-sums, kind="stable"))
        own = SLOTS - _SHARED_SLOTS
        slots = np.where(ranks < own, ranks, own + (ranks - own) % _SHARED_SLOTS)
        return cls(unit, points.attributes.keys, sums / (unit.weight * unit.vector), slots)

    @property
    def slot_count(self) -> int:
        return min(len(self.keys), SLOTS)
