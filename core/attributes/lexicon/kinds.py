"""The kinds of place, each a sort of a broader kind."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import NDArray

NO_KIND = -1


@dataclass(frozen=True)
class KindTree:
    """Parents come before their children. A kind at the top has the parent `NO_KIND`."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    # True for a kind such as Shop, whose sorts have little in common.
    broad: tuple[bool, ...]
    families: tuple[str, ...]
    family_of: tuple[int, ...]

    def lineage(self, kind: int) -> list[int]:
        """A kind, its parent, and so on to the top."""
        line = []
        while kind != NO_KIND:
            line.append(kind)
            kind = self.parents[kind]
        return line

    @cached_property
    def within(self) -> NDArray[np.float32]:
        """(kinds, kinds): 1 where the row's kind is the column's, or a sort of it."""
        within = np.zeros((len(self.names),) * 2, np.float32)
        for kind in range(len(self.names)):
            within[kind, self.lineage(kind)] = 1
        return within

    def finest(
        self, chances: NDArray[np.float32], sure: float
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """For each row of chances, the finest kind that is `sure`, and its chance.

        To hesitate between a Thai and a Greek restaurant is to be sure of a restaurant, but to
        hesitate between two shops is to know nothing. `sure` is over a half.
        """
        totals = np.where(self.broad, chances, chances @ self.within)
        passed = totals >= sure
        last = len(self.names) - 1 - passed[:, ::-1].argmax(axis=1)
        kinds = np.where(passed.any(axis=1), last, NO_KIND).astype(np.int64)
        chance = np.where(kinds == NO_KIND, totals.max(axis=1), totals[np.arange(len(last)), last])
        return kinds, np.minimum(chance, 1).astype(np.float32)
