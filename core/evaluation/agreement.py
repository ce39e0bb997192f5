"""Agreement: do look-alikes share what the measure never saw?"""

from __future__ import annotations

import numpy as np

from ..arrays import NDArray
from .lattice import LOOKALIKES, NONE


class Task:
    """One table of truth, with each column standardised over the regions that have it.

    `far` (queries, regions) marks the regions far enough from each query. The queries are the
    first of the regions.
    """

    def __init__(self, table: NDArray[np.float64], far: NDArray[np.bool_]) -> None:
        self.known = np.asarray(np.isfinite(table).all(axis=1))
        held = table[self.known] if self.known.any() else np.zeros((1, table.shape[1]))
        self._mean, spread = held.mean(axis=0), held.std(axis=0)
        # The mean of equal values wavers in its last bits, which is no variation.
        self._varies = spread > 1e-9 * np.abs(self._mean)
        self._spread = spread[self._varies]
        self.rows = self.standardised(table)
        self.allowed = far & self.known
        others = self.allowed.sum(axis=1)
        self.asked = self.known[: len(far)] & (others >= LOOKALIKES) & self._varies.any()
        rows = np.where(self.known[:, None], self.rows, 0)
        own, squares = rows[: len(far)], (rows**2).sum(axis=1)
        total = self.allowed @ squares - 2 * (own * (self.allowed @ rows)).sum(axis=1)
        # Each query's mean squared difference from all far regions: what a random pick would get.
        self.chance = total / np.maximum(others, 1) + squares[: len(far)]

    def standardised(self, table: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rows of truth in this task's units."""
        return (table - self._mean)[..., self._varies] / self._spread

    def errors(self, lookalikes: NDArray[np.int64]) -> NDArray[np.float64]:
        """Each query's mean squared difference from its look-alikes among the regions."""
        rows = np.where((lookalikes == NONE)[..., None], np.nan, self.rows[lookalikes])
        return self.errors_from(np.arange(len(lookalikes)), rows)

    def errors_from(
        self, queries: NDArray[np.int64], rows: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The same for standardised `rows` (queries, look-alikes, columns).

        Look-alikes without truth are left out, and a query with no others counts as chance.
        """
        squares = ((rows - self.rows[queries, None]) ** 2).sum(axis=2)
        counts = np.isfinite(squares).sum(axis=1)
        means = np.nansum(squares, axis=1) / np.maximum(counts, 1)
        return np.where(counts > 0, means, self.chance[queries])
