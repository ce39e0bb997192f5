"""Many places' counts beside those of one query, category by category."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from ..arrays import NDArray
from .places import Gap, Place

Floats = NDArray[np.float64]


class Pairs:
    """An entry for each place and each category that it or the query holds, by place and by key.

    `amounts` and `variances` are (2, entries): the query's row, and then the place's. The places
    are on one layer. Only the `shared` categories count, if any are given.
    """

    def __init__(
        self, query: Place, places: Sequence[Place], shared: Container[str] | None = None
    ) -> None:
        wanted, tallies = query.totals, [place.tally for place in places]
        names, labels = tallies[0].keys, tallies[0].labels
        categories = np.concatenate([each.categories for each in tallies])
        held = {names[at]: at for at in np.flatnonzero(np.bincount(categories)).tolist()}
        self.keys = sorted(key for key in {*wanted, *held} if shared is None or key in shared)
        self._labels = (
            [wanted[key].label if key in wanted else "" for key in self.keys],
            [labels[held[key]] if key in held else "" for key in self.keys],
        )
        # The last column takes what is not compared.
        width = len(self.keys) + 1
        columns = np.full(len(names) + 1, width - 1, np.int64)
        columns[[held.get(key, -1) for key in self.keys]] = np.arange(width - 1)
        starts = np.arange(len(places), dtype=np.int64) * width
        cells = np.repeat(starts, [len(each.categories) for each in tallies]) + columns[categories]
        sources = np.zeros(len(places) * width, np.int64)
        sources[cells] = np.arange(1, len(cells) + 1)
        listed = sources.reshape(-1, width) > 0
        listed |= np.array([key in wanted for key in self.keys] + [False])
        listed[:, -1] = False
        self.count, (self.owners, self.columns) = len(places), listed.nonzero()
        sources = sources[listed.ravel()]
        self._held = sources > 0
        asked = np.reshape(
            [wanted[key][1:] if key in wanted else (0, 0) for key in self.keys], (-1, 2)
        )
        found = np.concatenate([np.zeros((2, 1)), *(each.sums for each in tallies)], axis=1)
        self.amounts, self.variances = (
            np.stack([own.take(self.columns), theirs.take(sources)])
            for own, theirs in zip(asked.T, found)
        )

    def totals(self, values: Floats) -> Floats:
        """Each place's total (2, places) of some values (2, entries)."""
        return np.array([np.bincount(self.owners, row, self.count) for row in values], np.float64)

    def strongest(
        self, strengths: Floats, most: int | None = None, entries: NDArray[Any] | None = None
    ) -> list[list[Gap]]:
        """Each place's entries with a strength, the strongest first.

        The `strengths` are those of some `entries`, or else of all.
        """
        (strong,) = strengths.nonzero()
        chosen = strong if entries is None else entries[strong]
        chosen = chosen[np.lexsort((-strengths[strong], self.owners[chosen]))]
        owners = self.owners[chosen]
        if most is not None:
            first = np.concatenate([np.ones(most, bool), owners[most:] != owners[:-most]])
            chosen, owners = chosen[first[: len(owners)]], owners[first[: len(owners)]]
        sides, columns = self._held[chosen].tolist(), self.columns[chosen].tolist()
        labels = [self._labels[side][column] for side, column in zip(sides, columns)]
        gaps = list(map(Gap, labels, *self.amounts.take(chosen, axis=1).tolist()))
        ends = owners.searchsorted(np.arange(self.count + 1)).tolist()
        return [gaps[start:end] for start, end in zip(ends, ends[1:])]
