"""What a measure knows of a searched layer as a whole."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import NDArray
from ..regions.grid import Ints
from ..regions.points import Points
from .counts import Unit

# An index has a slot for each of a layer's commonest categories; the others share the last slots.
SLOTS = 128
_SHARED_SLOTS = 32

# From the positions, categories and amounts of a layer's entries, and its keys, to its `groups`.
Grouping = Callable[..., NDArray[np.float64]]


@dataclass(frozen=True, eq=False)
class LayerProfile:
    """A layer's typical point, and for each category in `keys` its total and its slot in an index.

    `groups` (categories, groups) shares each category among the groups that surroundings count.
    It has no columns for a measure without them. `borrowed` has rows for another layer's keys.

    An excerpt, an altered copy and a query's own layer are all seen through the searched layer's
    profile, so that their vectors can be compared.
    """

    unit: Unit
    keys: tuple[str, ...]
    totals: NDArray[np.float64]
    slots: Ints
    groups: NDArray[np.float64]
    borrowed: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)

    @classmethod
    def of(cls, points: Points, grouping: Grouping | None = None) -> LayerProfile:
        """The profile of a layer, with groups if there is a `grouping`."""
        sums, unit = points.sums(), Unit.of(points)
        attributes, scale = points.attributes, unit.weight * unit.vector
        groups = np.zeros((len(attributes.keys), 0))
        if grouping:
            xy, amounts = points.xy[attributes.owners()], points.amounts() / scale
            groups = grouping(xy, attributes.categories, amounts, attributes.keys)
        return cls(unit, attributes.keys, sums / scale, slots_by(sums), groups)

    @property
    def nbytes(self) -> int:
        """The memory held, near enough."""
        return self.groups.nbytes + 2 * self.totals.nbytes

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each key's place in `keys`."""
        return {key: row for row, key in enumerate(self.keys)}

    def joined(self, renamed: Mapping[str, str]) -> LayerProfile:
        """The profile once some keys are `renamed`. Categories that get one key become one."""
        new = [renamed.get(key, key) for key in self.keys]
        if new == list(self.keys):
            return self
        rows = {key: row for row, key in enumerate(sorted(set(new)))}
        members, weights = [rows[key] for key in new], self.totals + 1e-12
        sums = np.zeros((len(rows), self.groups.shape[1]))
        np.add.at(sums, members, self.groups * weights[:, None])
        totals, groups = (
            np.bincount(members, self.totals).astype(np.float64),
            sums / np.bincount(members, weights)[:, None],
        )
        return LayerProfile(self.unit, tuple(rows), totals, slots_by(totals), groups)

    def groups_of(self, keys: tuple[str, ...]) -> NDArray[np.float64]:
        """`groups` for any categories. An unknown one counts as the layer's average point."""
        if keys == self.keys or not self.groups.shape[1]:
            return self.groups if keys == self.keys else np.zeros((len(keys), 0))
        average, rows = self.totals @ self.groups / (self.totals.sum() or 1), self.rows
        found = [
            self.groups[rows[key]] if key in rows else self.borrowed.get(key, average)
            for key in keys
        ]
        return np.reshape(found, (len(keys), self.groups.shape[1]))

    @property
    def slot_count(self) -> int:
        return min(len(self.keys), SLOTS)


def slots_by(totals: NDArray[np.float64]) -> Ints:
    """Each category's slot in an index. Slots follow frequency, so that no vocabulary matters."""
    ranks = np.argsort(np.argsort(-totals, kind="stable"))
    own = SLOTS - _SHARED_SLOTS
    return np.where(ranks < own, ranks, own + (ranks - own) % _SHARED_SLOTS)
