"""The counts of places set against the query's and against their layer, with tests for chance."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..regions.grid import Ints
from .places import Gap, Place

Floats = NDArray[np.float64]

# Likelihood-ratio statistics. Chance passes 10 once in 600 times, which is rare enough for a
# place with dozens of categories: none against 8 does. It passes 4 once in 20 times.
_CERTAIN, _LIKELY = 10.0, 4.0
# A smaller factor is not worth a reader's while, however certain it is.
NOTABLE = 1.5
# One point of a rare category is surprising, but every place has some such point.
_FEWEST = 1.99


@dataclass(frozen=True, eq=False)
class Background:
    """What counts are judged against: each category's `usual` share of the searched layer.

    If the query is from another layer, only the `shared` categories can be compared, and the
    same kind of place would have its counts times `factors` here, or `factor` on the whole.
    `placeholders`, such as `yes`, count as points but are never a reason.
    """

    usual: Mapping[str, float] = field(default_factory=dict)
    shared: Container[str] | None = None
    factors: Mapping[str, float] = field(default_factory=dict)
    factor: float = 1.0
    placeholders: Container[str] = ()


class Pairs:
    """An entry for each place and each category that it or the query holds, by place and by key.

    `amounts` and `variances` are (2, entries): the query's row, and then the place's. The places
    are on one layer. Only the categories that the `background` shares have entries, and those of
    its placeholders are not `named`.
    """

    def __init__(self, query: Place, places: Sequence[Place], background: Background) -> None:
        wanted, tallies, shared = query.totals, [place.tally for place in places], background.shared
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
        self.named = np.array([key not in background.placeholders for key in self.keys], bool)[
            self.columns
        ]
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
        """Each place's named entries with a strength, the strongest first.

        The `strengths` are those of some `entries`, or else of all.
        """
        (strong,) = (strengths * (self.named if entries is None else self.named[entries])).nonzero()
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


class Contrasts:
    """Some places of one layer against what was searched for.

    A method gives a list for each place, of at `most` so many categories.
    """

    def __init__(self, sought: Place, places: Sequence[Place], background: Background) -> None:
        self.pairs = pairs = Pairs(sought, places, background)
        self._whole = pairs.totals(pairs.amounts)
        self._labelled = pairs.totals(pairs.amounts * pairs.named)
        # The tests need counts of points. A weighted total is divided by this unit, which is 1 for
        # plain points, more where weights make it vary more, and less for a mean of places.
        self._whole_units = _ratio(pairs.totals(pairs.variances), self._whole, 1.0)
        self._factor = background.factor
        self._growth = np.array([place.area for place in places]) / sought.area
        factors = np.array([background.factors.get(key, self._factor) for key in pairs.keys])
        self._factors = factors[pairs.columns]
        self._usual = np.array([background.usual.get(key, 0.0) for key in pairs.keys])
        # How many labelled points the query would hold in the searched layer.
        self._wanted = pairs.totals(pairs.amounts[:1] * self._factors * pairs.named)[0]

    def distinct(self, most: int | None = None) -> list[list[Gap]]:
        """What both have unusually much of, the most unusual first."""
        amounts = self.pairs.amounts
        enough = amounts >= _FEWEST * self._whole_units.min(axis=1, keepdims=True) * 0.999
        (entries,) = (enough[0] & enough[1]).nonzero()
        return self._gaps(self._unusual(entries).min(axis=0), entries, most)

    def signature(self) -> list[list[Gap]]:
        """What the query has unusually much of."""
        (entries,) = self.pairs.amounts[0].nonzero()
        return self._gaps(self._unusual(entries)[0], entries)

    def differences(self, most: int | None = None) -> list[list[Gap]]:
        """What differs in its amount and in its share of the mix, the most certain first."""
        pairs, (wanted, found) = self.pairs, self.pairs.amounts
        expected = self._factors * self._growth[pairs.owners]
        # Most entries are too small to tell. G is at most twice Pearson's statistic, which is
        # cheap, and which only grows if the units are taken too small.
        own, theirs = self._whole_units.take(pairs.owners, 1)
        variances = expected * (wanted * theirs + found * own)
        (entries,) = (2.001 * (found - wanted * expected) ** 2 >= _CERTAIN * variances).nonzero()
        amounts, in_mix = pairs.amounts.take(entries, 1), self._in_mix(entries)
        amount = _evidence(amounts, self._units(entries), expected[entries])
        counted = np.sign(amounts[1] - amounts[0])
        agreed = (np.sign(amount) == np.sign(in_mix)) & (np.sign(amount) == counted)
        certain = agreed & (np.abs(amount) >= _CERTAIN) & (np.abs(in_mix) >= _LIKELY)
        return self._gaps(certain * np.minimum(np.abs(amount), np.abs(in_mix)), entries, most)

    def unequal(self, scaled: bool = False) -> list[list[Gap]]:
        """What differs beyond chance in its plain counts, as a chart shows them.

        With `scaled`, the query's counts are first put in the terms of the searched layer.
        """
        entries = np.arange(len(self._factors))
        expected = self._factors if scaled else np.ones(len(entries))
        evidence = np.abs(_evidence(self.pairs.amounts, self._units(entries), expected))
        return self._gaps(evidence * (evidence >= _LIKELY), entries)

    def same_mix(self) -> NDArray[np.bool_]:
        """Whether no category's share differs notably and beyond chance."""
        owners = self.pairs.owners
        differs = self.pairs.named & (np.abs(self._in_mix(np.arange(len(owners)))) >= _CERTAIN)
        same: NDArray[np.bool_] = np.bincount(owners[differs], minlength=self.pairs.count) == 0
        return same

    def densities(self) -> Floats:
        """How many times as dense as the query each place is, or 1 unless that is notable."""
        expected = self._factor * self._growth
        notable = np.abs(_evidence(self._whole, self._whole_units, expected)) >= _LIKELY
        return np.where(notable, _ratio(self._whole[1], self._whole[0] * expected, np.inf), 1.0)

    def _units(self, entries: Ints) -> Floats:
        pairs = self.pairs
        own = _ratio(pairs.variances.take(entries, 1), pairs.amounts.take(entries, 1), 0.0)
        return np.maximum(own, self._whole_units.take(pairs.owners[entries], 1))

    def _in_mix(self, entries: Ints) -> Floats:
        growth = _ratio(self._labelled[1], self._wanted, 0.0)[self.pairs.owners[entries]]
        expected = self._factors[entries] * np.where(growth > 0, growth, 1)
        evidence = _evidence(self.pairs.amounts.take(entries, 1), self._units(entries), expected)
        return np.where(growth > 0, evidence, 0)

    def _unusual(self, entries: Ints) -> Floats:
        """The evidence (2, entries) that each side has more than is usual, or 0."""
        pairs, units = self.pairs, self._units(entries)
        owners, usual = pairs.owners[entries], self._usual[pairs.columns[entries]]
        totals = np.stack(
            [self._wanted[owners] / self._factors[entries], self._labelled[1, owners]]
        )
        counts = pairs.amounts.take(entries, 1) / units
        expected = np.maximum(totals * usual / units, 1e-6)
        evidence = 2 * (_x_log(counts, expected) - counts + expected)
        kept = (counts >= np.maximum(NOTABLE * expected, _FEWEST)) & (evidence >= _LIKELY)
        return np.where(kept & (usual > 0), evidence, 0)

    def _gaps(self, strengths: Floats, entries: Ints, most: int | None = None) -> list[list[Gap]]:
        return self.pairs.strongest(strengths.round(6), most, entries)


def _evidence(amounts: Floats, units: Floats, expected: Floats) -> Floats:
    """The G statistic against a place having `expected` times the query's amounts.

    It is negative where the place has less, and 0 unless the difference is notable.
    """
    counts, odds = amounts / units, expected * units[0] / units[1]
    fitted = counts.sum(axis=0) * np.stack([np.ones_like(odds), odds]) / (1 + odds)
    wanted = amounts[0] * expected
    sign = 1.0 * (amounts[1] > NOTABLE * wanted) - (NOTABLE * amounts[1] < wanted)
    evidence: Floats = sign * 2 * _x_log(counts, fitted).sum(axis=0)
    return evidence


def _x_log(counts: Floats, expected: Floats) -> Floats:
    terms: Floats = counts * np.log(np.maximum(_ratio(counts, expected, 1.0), 1e-300))
    return terms


def _ratio(above: Floats, below: Floats, otherwise: float | Floats) -> Floats:
    return np.where(below > 0, above / np.where(below > 0, below, 1), otherwise)
