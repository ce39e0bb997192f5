"""From a place's factors to its expected performance, with a range."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, Protocol

import numpy as np

from .factors import Factor, Role
from .nearby import Floats
from .priors import prior_of
from .regression import Posterior, regress

# The range holds this share of the outcomes.
COVERAGE = 0.8
# Added to each spread, so that a factor that hardly varies is not blown up to the others' size.
_LEAST_SPREAD, _LEAST_LAYER_SPREAD = 1.3, 0.3


class ScoreScale(Protocol):
    relative: bool

    def restore(self, scores: Floats) -> Floats:
        """A model's scores in the user's terms. It keeps their order."""

    def change(self, scores: Floats) -> Floats:
        """What adding to a usual score does: a share of the value if `relative`, else an amount."""


class Forecast(NamedTuple):
    """The middle value that is expected of each place, and the ends of its range."""

    predicted: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Standard:
    """The usual value and spread of each factor among some places, and its least and most."""

    mean: Floats
    spread: Floats
    least: Floats
    most: Floats

    @classmethod
    def of(cls, values: Floats, factors: Sequence[Factor]) -> Standard:
        known = ~np.isnan(values)
        count = np.maximum(known.sum(axis=0), 1)
        mean = np.where(known, values, 0).sum(axis=0) / count
        gaps = np.where(known, values - mean, 0)
        variance = np.square(gaps).sum(axis=0) / count
        roles = np.array([factor.role for factor in factors])
        # The user chose the further layers, so even a small difference in one may matter.
        of_layers = 2 * variance + _LEAST_LAYER_SPREAD**2
        spread = np.sqrt(np.where(roles == Role.LAYER, of_layers, variance + _LEAST_SPREAD**2))
        spread[roles == Role.LOCATION] = 1
        return cls(mean, spread, gaps.min(axis=0) / spread, gaps.max(axis=0) / spread)

    def scores(self, values: Floats) -> Floats:
        """Factors in units of their spread. An unknown one is usual."""
        return np.asarray(np.nan_to_num((values - self.mean) / self.spread))

    def tempered(self, values: Floats) -> Floats:
        """The same, but growing ever more slowly beyond what was seen."""
        scores = self.scores(values)
        seen = scores.clip(self.least, self.most)
        beyond = scores != seen
        seen[beyond] += np.arcsinh(2 * (scores[beyond] - seen[beyond])) / 2
        return np.asarray(seen)


@dataclass(frozen=True, eq=False)
class SiteModel:
    """A linear model of standardised factors. `doubt` is the variance that every place has."""

    standard: Standard
    posterior: Posterior
    scale: ScoreScale
    intercept: float
    doubt: float
    width: float

    def scores(self, values: Floats) -> Floats:
        """What orders places as their forecasts do."""
        return np.asarray(self.intercept + self.standard.tempered(values) @ self.posterior.effects)

    def contributions(self, values: Floats) -> Floats:
        """What each factor adds to each place's score, beside a usual site."""
        return np.asarray(self.standard.tempered(values) * self.posterior.effects)

    def forecast(self, values: Floats) -> Forecast:
        scores = self.scores(values)
        half = self.width * np.sqrt(self.doubt + self.posterior.doubt(self.standard.scores(values)))
        return Forecast(*(self.scale.restore(scores + side * half) for side in (0, -1, 1)))


def range_width(freedom: float) -> float:
    """Half the range in standard deviations: Student's quantile, by its first two terms."""
    normal = NormalDist().inv_cdf((1 + COVERAGE) / 2)
    return normal + (normal**3 + normal) / (4 * max(freedom, 1))


def ranks(values: Floats) -> Floats:
    """From 1 for the least. Equal values share the mean of their ranks."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[which])


class PerformanceScale:
    """Performance as scores of mean 0 and variance 1, on which one odd site cannot dominate.

    A score is half the site's normal score by rank, and half its logarithm, held within bounds.
    """

    def __init__(self, performance: Floats) -> None:
        self.relative = bool(performance.min() >= 0)
        sizes = np.abs(performance[performance != 0])
        typical = float(np.median(sizes)) if len(sizes) else 1.0
        self._offset = typical / 10 * (performance.min() == 0) if self.relative else typical
        logs = self._logs(performance)
        shares = (ranks(logs) - 0.375) / (len(logs) + 0.25)
        normal = np.array([NormalDist().inv_cdf(share) for share in shares.tolist()])
        self.scores = _standardised(_standardised(normal) + _standardised(logs).clip(-2.5, 2.5))
        firsts = np.unique(logs, return_index=True)[1]
        self._knots, self._slope = (self.scores[firsts], logs[firsts]), float(logs.std(ddof=1))

    def restore(self, scores: Floats) -> Floats:
        beyond = scores - scores.clip(self._knots[0][0], self._knots[0][-1])
        logs = np.interp(scores, *self._knots) + self._slope * beyond
        if not self.relative:
            return np.asarray(np.sinh(logs) * self._offset)
        return np.asarray(np.maximum(np.exp(logs) - self._offset, 0))

    def change(self, scores: Floats) -> Floats:
        if self.relative:
            return np.asarray(np.expm1(self._slope * scores))
        return np.asarray(self.restore(scores) - self.restore(np.zeros(1)))

    def _logs(self, performance: Floats) -> Floats:
        if not self.relative:
            return np.asarray(np.arcsinh(performance / self._offset))
        return np.asarray(np.log(performance + self._offset))


def fit_performance(values: Floats, performance: Floats, factors: Sequence[Factor]) -> SiteModel:
    """The model of some sites. It sees nothing of any other site's performance."""
    standard, scale = Standard.of(values, factors), PerformanceScale(performance)
    count, prior = len(values), prior_of(factors)
    posterior = regress(standard.scores(values), scale.scores, prior, count - 1)
    own = np.array([factor.role is Role.OWN_SITES for factor in factors])
    if posterior.effects[own].sum() > 0:
        # Sites crowd where trade is good, but one more of them would not make it better.
        standard = replace(standard, spread=np.where(own, np.inf, standard.spread))
        posterior = regress(standard.scores(values), scale.scores, prior, count - 1)
    doubt = posterior.noise * (1 + 1 / count)
    return SiteModel(standard, posterior, scale, 0.0, doubt, range_width(count - 1))


def _standardised(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std(ddof=1) or 1))
