"""The query's side of the distance."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import NDArray
from .distance import Cost
from .part import Emphasis, Parts, Term
from .vectors import RegionVectors


class Target:
    """The vector that a search looks for: a term for each of a measure's `parts`.

    `queries` holds the query and then any turns of it, of which a region is compared with the
    nearest. `slacks` are the squared differences in each part that count as none.
    """

    def __init__(
        self,
        parts: Parts,
        queries: RegionVectors,
        emphasis: Emphasis,
        slacks: Sequence[float] = (),
        cell_size: float = 0,
    ) -> None:
        self.parts, self.queries, self.cell_size = parts, queries, cell_size
        self.terms = [part.term(queries, emphasis) for part in parts]
        self.forgive(slacks)

    def forgive(self, slacks: Sequence[float]) -> None:
        """Set each term's cost, with these `slacks`."""
        parts = self.parts
        # The margin outweighs rounding, so that the query's own cells score exactly 0.
        given = zip(self.terms, slacks or [0.0] * len(parts))
        slacks = [1.001 * slack + term.part.least_slack * term.norm for term, slack in given]
        filled = np.array([term.norm > slack for term, slack in zip(self.terms, slacks)])
        shares = np.array([term.weight for term in self.terms]) * filled
        own = np.array([not part.further for part in parts])
        if filled[own].any() and abs(shares[own].sum() - 1) > 1e-9:
            # A part in which the query has nothing leaves its weight to the others.
            weights = shares[own] if shares[own].any() else filled[own]
            shares[own] = weights / weights.sum()
        if shares[~own].any():
            shares /= shares.sum()
        for term, share, slack in zip(self.terms, shares.tolist(), slacks):
            term.cost = Cost(share, term.norm, slack, term.easing)

    def differences(self, vectors: RegionVectors) -> NDArray[np.float64]:
        """Each part's squared difference (parts, n) from each of some regions."""
        return np.stack([difference(term, vectors) for term in self.terms])

    def costs(self, vectors: RegionVectors) -> NDArray[np.float64]:
        """Each part's term (parts, n) of the squared distance of each of some regions."""
        differences = self.differences(vectors)
        return np.stack([term.cost.of(row) for term, row in zip(self.terms, differences)])

    def distances(self, vectors: RegionVectors) -> NDArray[np.float64]:
        """Each region's distance: 0 for the query itself and 1 for empty land."""
        distances: NDArray[np.float64] = np.sqrt(self.costs(vectors).sum(axis=0))
        return distances


def difference(term: Term, vectors: RegionVectors) -> NDArray[np.float64]:
    """One part's squared difference from each of some regions, in the query's nearest turn."""
    gaps = term.project(vectors)[:, None] - term.queries
    squares: NDArray[np.float64] = np.square(gaps, dtype=np.float64).sum(axis=2).min(axis=1)
    return squares
