"""Two places' counts set against each other and against their layer, less what chance explains."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import NDArray
from .places import NOTHING, Gap, Place

Floats = NDArray[np.float64]

# Likelihood-ratio statistics. Chance passes 10 once in 600 times, which is rare enough for a
# place with dozens of categories: none against 8 does. It passes 4 once in 20 times.
_CERTAIN, _LIKELY = 10.0, 4.0
# A smaller factor is not worth a reader's while, however certain it is.
NOTABLE = 1.5


@dataclass(frozen=True, eq=False)
class Background:
    """What counts are judged against: each category's `usual` share of the searched layer.

    If the query is from another layer, only the `shared` categories can be compared, and the
    same kind of place would have its counts times `factors` here, or `factor` on the whole.
    """

    usual: Mapping[str, float] = field(default_factory=dict)
    shared: Container[str] | None = None
    factors: Mapping[str, float] = field(default_factory=dict)
    factor: float = 1.0


class Contrast:
    """A place against what was searched for."""

    def __init__(self, sought: Place, place: Place, background: Background) -> None:
        both, shared = {**sought.totals, **place.totals}, background.shared
        keys = [key for key in sorted(both) if shared is None or key in shared]
        self._labels = [both[key].label for key in keys]
        table = [[each.totals.get(key, NOTHING)[1:] for key in keys] for each in (sought, place)]
        # Each is (2, categories): the query's row, and then the place's.
        self._amounts, variances = np.reshape(table, (2, len(keys), 2)).transpose(2, 0, 1)
        self._whole = self._amounts.sum(axis=1, keepdims=True)
        # Weights make counts vary more, and a mean varies less: this much varies as a point does.
        self._whole_units = _ratio(variances.sum(axis=1, keepdims=True), self._whole, 1.0)
        self._units = np.maximum(_ratio(variances, self._amounts, 0.0), self._whole_units)
        self._factor, self._growth = background.factor, place.area / sought.area
        self._factors = np.array([background.factors.get(key, self._factor) for key in keys])
        self._usual = np.array([background.usual.get(key, 0.0) for key in keys])

    def __len__(self) -> int:
        return len(self._labels)

    @cached_property
    def distinct(self) -> list[Gap]:
        """What both have unusually much of, the most unusual first."""
        return self._gaps(self._unusual.min(axis=0))

    @cached_property
    def signature(self) -> list[Gap]:
        """What the query has unusually much of."""
        return self._gaps(self._unusual[0])

    @property
    def commonest(self) -> list[Gap]:
        return self._gaps(self._amounts.max(axis=0))

    @cached_property
    def differences(self) -> list[Gap]:
        """What differs in its amount and in its share of the mix, the most certain first."""
        amount = _evidence(self._amounts, self._units, self._factors * self._growth)
        counted = np.sign(self._amounts[1] - self._amounts[0])
        agreed = (np.sign(amount) == np.sign(self._in_mix)) & (np.sign(amount) == counted)
        certain = agreed & (np.abs(amount) >= _CERTAIN) & (np.abs(self._in_mix) >= _LIKELY)
        return self._gaps(certain * np.minimum(np.abs(amount), np.abs(self._in_mix)))

    @property
    def same_mix(self) -> bool:
        """Whether no category's share differs notably and beyond chance."""
        return bool((np.abs(self._in_mix) < _CERTAIN).all())

    @property
    def density(self) -> float:
        """How many times as dense as the query the place is, or 1 unless that is notable."""
        expected = np.array([self._factor * self._growth])
        if abs(_evidence(self._whole, self._whole_units, expected)[0]) < _LIKELY:
            return 1.0
        return float(_ratio(self._whole[1], self._whole[0] * expected, np.inf)[0])

    @cached_property
    def _in_mix(self) -> Floats:
        wanted = self._amounts[0] @ self._factors
        if not wanted or not self._whole[1, 0]:
            return np.zeros(len(self))
        return _evidence(self._amounts, self._units, self._factors * self._whole[1, 0] / wanted)

    @cached_property
    def _unusual(self) -> Floats:
        """The evidence that each place has more of each category than is usual, or 0."""
        scales = np.stack([self._factors, np.ones(len(self))])
        total = (self._amounts * scales).sum(axis=1, keepdims=True)
        counts = self._amounts / self._units
        expected = np.maximum(total * self._usual / scales / self._units, 1e-6)
        evidence = 2 * (_x_log(counts, expected) - counts + expected)
        # One point of a rare category is surprising, but every place has some such point.
        kept = (counts >= np.maximum(NOTABLE * expected, 1.99)) & (evidence >= _LIKELY)
        return np.where(kept & (self._usual > 0), evidence, 0)

    def _gaps(self, strengths: Floats) -> list[Gap]:
        order = np.argsort(-strengths.round(6), kind="stable")[: np.count_nonzero(strengths)]
        return [Gap(self._labels[at], *self._amounts[:, at].tolist()) for at in order.tolist()]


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
