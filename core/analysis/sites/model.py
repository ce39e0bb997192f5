"""From a place's factors to its expected performance, or its chance of a site, with a range."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import NormalDist
from typing import NamedTuple, Protocol

import numpy as np

from ...arrays import NDArray
from ...regions.grid import cell_keys, cells_of
from .factors import Factor, Role
from .nearby import Floats, Scatter
from .network import TERRITORY

_LARGE_EFFECTS, _ROUNDS = 3, 3
# The doubt within a belief is dear to compute, so the likeliest few stand for all.
_LIKELIEST = 3


class Prior(NamedTuple):
    """What is expected of standardised effects.

    A belief is one row of `variances`, those of the small effects round their `means`, with its
    weight, and any one variance of the `noise`. A large effect has the variance `large`, and falls
    on each factor with the `chances` (2, factors) of being positive and negative, or else on none.
    """

    means: Floats
    variances: Floats
    noise: Floats
    weights: Floats
    chances: Floats
    large: float


@dataclass(frozen=True, eq=False)
class Posterior:
    """The mean and covariance of the effects, and the variance that they leave unexplained."""

    effects: Floats
    covariance: Floats
    noise: float

    def doubt(self, x: Floats) -> Floats:
        """The variance of the fitted value of each row."""
        return np.asarray(np.maximum(((x @ self.covariance) * x).sum(axis=1), 0))


def regress(x: Floats, y: Floats, prior: Prior, freedom: int) -> Posterior:
    """The effects of the columns of `x` on `y`, which has so many degrees of `freedom`."""
    y, rest = y - x @ prior.means, 0.0
    if len(x) > x.shape[1]:
        # Further rows than columns only tell of the noise.
        axes, x = np.linalg.qr(x)
        y, rest = axes.T @ y, float(y @ y - np.square(axes.T @ y).sum())
    fits = [_Beliefs(x, y, variances, prior) for variances in prior.variances]
    evidence = np.array([fit.evidence for fit in fits]) + np.log(prior.weights)[:, None]
    evidence -= (rest / prior.noise + freedom * np.log(prior.noise)) / 2
    weights = np.exp(evidence - evidence.max()).ravel()
    weights /= weights.sum()
    effects = np.vstack([fit.effects for fit in fits])
    mean, likeliest = weights @ effects, np.argsort(-weights, kind="stable")[:_LIKELIEST]
    covariance = ((effects - mean).T * weights) @ (effects - mean)
    for belief, share in zip(likeliest, weights[likeliest] / weights[likeliest].sum()):
        row, noise = divmod(int(belief), len(prior.noise))
        covariance += share * fits[row].covariance(noise)
    noise_left = weights.reshape(evidence.shape).sum(axis=0) @ prior.noise
    return Posterior(prior.means + mean, covariance, float(noise_left))


class _Beliefs:
    """The fits for one row of `variances` and each noise. Arrays are (noises, factors)."""

    def __init__(self, x: Floats, y: Floats, variances: Floats, prior: Prior) -> None:
        sizes, axes = np.linalg.eigh((x * variances) @ x.T)
        # On these axes the rows are independent, once the small effects are summed out.
        self._x, y, self._variances = axes.T @ x, axes.T @ y, variances
        self._trust = 1 / (np.maximum(sizes, 0) + prior.noise[:, None])
        score = (self._trust * y) @ self._x
        gain = self._fit_large(score, prior)
        large = self._means.sum(axis=0)
        self.effects = large + variances * (score - self._explained(large))
        volume = -np.log(self._trust * prior.noise[:, None]).sum(axis=1)
        self.evidence = gain - (self._trust @ np.square(y) + volume) / 2

    def covariance(self, noise: int) -> Floats:
        precision = (self._x.T * self._trust[noise]) @ self._x
        passed = np.eye(len(precision)) - self._variances[:, None] * precision
        shifts = self._means[:, noise] @ passed.T
        spread = (passed * self._squares[:, noise].sum(axis=0)) @ passed.T - shifts.T @ shifts
        return np.asarray(passed * self._variances + spread)

    def _explained(self, effects: Floats) -> Floats:
        """The part of each factor's score that some effects account for."""
        return np.asarray((effects @ self._x.T * self._trust) @ self._x)

    def _fit_large(self, score: Floats, prior: Prior) -> Floats:
        """Fits each large effect to what the others leave. Gives the log evidence that they add."""
        own, none = self._trust @ np.square(self._x), 1 - prior.chances.sum()
        # The prior is a bell on each side of 0, so that the two signs can differ in chance.
        centres = np.sqrt(prior.large * 2 / 3) * np.array([1.0, -1.0])[:, None, None]
        width = prior.large / 3
        variance = 1 / (own + 1 / width)
        odds = np.log(np.maximum(prior.chances, 1e-300) / none)[:, None]
        odds = odds + (np.log(variance / width) - centres**2 / width) / 2
        means, squares, explained = np.zeros((3, _LARGE_EFFECTS, *score.shape))
        costs = np.zeros((_LARGE_EFFECTS, len(score)))
        for effect in list(range(_LARGE_EFFECTS)) * _ROUNDS:
            left = score - explained.sum(axis=0) + explained[effect]
            sizes = variance * (left + centres / width)
            logs = odds + sizes**2 / variance / 2
            top = logs.max(axis=(0, 2), initial=0)
            shares = np.exp(np.maximum(logs - top[:, None], -50))
            total = shares.sum(axis=(0, 2)) + np.exp(-top)
            shares /= total[:, None]
            means[effect] = (shares * sizes).sum(axis=0)
            squares[effect] = (shares * (sizes**2 + variance)).sum(axis=0)
            explained[effect] = self._explained(means[effect])
            fit = (means[effect] * left - squares[effect] * own / 2).sum(axis=1)
            costs[effect] = fit - top - np.log(total * none)
        self._means, self._squares = means, squares
        fit = means.sum(axis=0) * (score - explained.sum(axis=0) / 2)
        fit -= (squares * own - means * explained).sum(axis=0) / 2
        return np.asarray(fit.sum(axis=1) - costs.sum(axis=0))


# The expected effect of the baseline, and of the counts at all reaches together.
MEANS = {Role.BASELINE: 0.08, Role.DENSITY: 0.55, Role.OWN_SITES: -0.04}
# Each of a few sizes that a role's small effects may have together, with its weight.
DENSITY = ((0.04, 0.6), (0.3, 0.4))
THEMES = ((0.04, 0.5), (0.2, 0.35), (0.6, 0.15))
LOCATION = ((0.01, 0.6), (0.2, 0.4))
NOISE = (0.04, 0.08, 0.14, 0.22, 0.32, 0.45, 0.6, 0.8, 1.0)
FIXED = {Role.BASELINE: 0.02, Role.COMPETITORS: 0.03, Role.OWN_SITES: 0.01, Role.LAYER: 0.1}
# The chance that a large effect falls on each role, and that it is then positive.
CHANCES = {
    Role.DENSITY: (0.05, 0.8),
    Role.FAMILY: (0.12, 0.8),
    Role.CATEGORY: (0.08, 0.8),
    Role.COMPETITORS: (0.03, 0.2),
    Role.OWN_SITES: (0.03, 0.0),
    Role.LAYER: (0.2, 0.6),
}
LARGE = 0.45
_MOST_CHANCE = 0.8


def shared(factors: Sequence[Factor], role: Role) -> Floats:
    """A part of 1, shared evenly among the factors of a role, times the user's weights."""
    held = np.array([factor.role is role for factor in factors])
    weights = held * np.array([factor.emphasis for factor in factors])
    # Each further layer brings a part of its own, which its factors have shared already.
    return np.asarray(
        weights / max(np.sqrt(weights.sum()) if role is Role.LAYER else held.sum(), 1)
    )


def theme_shares(factors: Sequence[Factor]) -> Floats:
    """The same for families and single categories together."""
    return (2 * shared(factors, Role.FAMILY) + shared(factors, Role.CATEGORY)) / 3


def prior_of(factors: Sequence[Factor]) -> Prior:
    """The beliefs about some standardised factors."""
    parts = {role: shared(factors, role) for role in Role}
    fixed = sum(size * parts[role] for role, size in FIXED.items())
    varied = np.array([parts[Role.DENSITY], theme_shares(factors), parts[Role.LOCATION] > 0])
    sizes, weights = np.array(list(product(DENSITY, THEMES, LOCATION))).transpose(2, 0, 1)
    chances = np.sum(
        [np.outer([up, 1 - up], chance * parts[role]) for role, (chance, up) in CHANCES.items()], 0
    )
    chances *= min(_MOST_CHANCE / chances.sum(), 1)
    means = np.sum([mean * parts[role] for role, mean in MEANS.items()], axis=0)
    variances = fixed + sizes @ varied
    return Prior(means, variances, np.array(NOISE), weights.prod(axis=1), chances, LARGE)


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


_OTHER_PLACES = 1500
# Variances of the effects on the log odds: those of each role, and each that the themes may have.
_VARIANCES = {Role.BASELINE: 0.2, Role.DENSITY: 2.0, Role.COMPETITORS: 0.4, Role.LAYER: 1.0}
_THEMES = (1.0, 3.0, 10.0)
_BUSY_PLACES = 0.75
_STEPS = 25


class OddsScale:
    """Log odds as "so many times as likely as a usual place"."""

    relative = True

    def restore(self, scores: Floats) -> Floats:
        return np.asarray(np.exp(scores))

    def change(self, scores: Floats) -> Floats:
        return np.asarray(np.expm1(scores))


def other_places(points: Floats, sites: Floats, radius: float, rng: np.random.Generator) -> Floats:
    """Places where the network might have been. The first half are points, and the rest any ground.

    Against points alone, an empty lane would look as good as a high street. Against ground alone,
    nothing but crowding would be learned.
    """
    reach = TERRITORY * radius
    points = np.unique(points, axis=0)
    points = points[Scatter(sites, reach).count_near(points, reach, soft=False) > 0]
    cells = cells_of(points, radius)
    corners = np.array(cells).T[np.unique(cell_keys(*cells), return_index=True)[1]]
    half = min(_OTHER_PLACES // 2, len(points))
    ground = (corners[rng.integers(len(corners), size=half)] + rng.random((half, 2))) * radius
    return np.vstack([points[rng.choice(len(points), half, replace=False)], ground])


def fit_presence(
    values: Floats, is_site: NDArray[np.bool_], factors: Sequence[Factor]
) -> SiteModel:
    """A logistic regression, averaged over how much the themes matter."""
    standard = Standard.of(values, factors)
    x = np.column_stack([standard.scores(values), np.ones(len(values))])
    fixed = sum(size * shared(factors, role) for role, size in _VARIANCES.items())
    means = np.append(_BUSY_PLACES * shared(factors, Role.DENSITY), 0)
    effects, fits = means.copy(), []
    effects[-1] = np.log((is_site.sum() + 0.5) / ((~is_site).sum() + 0.5))
    for size in _THEMES:
        variances = np.append(np.maximum(fixed + size * theme_shares(factors), 1e-9), 100)
        fits.append(_logistic(x, is_site, means, variances, effects))
        effects = fits[-1][1]
    evidence, all_effects, covariances = map(np.array, zip(*fits))
    weights = np.exp(evidence - evidence.max())
    weights /= weights.sum()
    effects, covariance = weights @ all_effects, np.tensordot(weights, covariances, 1)
    posterior = Posterior(effects[:-1], covariance[:-1, :-1], 0.0)
    others = x[~is_site, :-1] @ posterior.effects
    usual = float(np.log(np.exp(others).mean())) if len(others) else 0.0
    doubt = 1 / max(int(is_site.sum()), 1)
    return SiteModel(standard, posterior, OddsScale(), -usual, doubt, range_width(len(x)))


def _logistic(
    x: Floats, y: NDArray[np.bool_], means: Floats, variances: Floats, effects: Floats
) -> tuple[float, Floats, Floats]:
    """The log evidence, the effects and their covariance, by Newton's and Laplace's methods."""

    def loss(effects: Floats) -> float:
        odds = x @ effects
        misfit = (np.logaddexp(0, odds) - y * odds).sum()
        return float(misfit + (np.square(effects - means) / variances).sum() / 2)

    for _ in range(_STEPS):
        chances = np.exp(-np.logaddexp(0, -x @ effects))
        weighted = x * np.sqrt(chances * (1 - chances))[:, None]
        curvature = weighted.T @ weighted + np.diag(1 / variances)
        slope = x.T @ (y - chances) - (effects - means) / variances
        step, before = np.linalg.solve(curvature, slope), loss(effects)
        if step @ slope < 1e-2:
            break
        while loss(effects + step) > before:
            step /= 2
        effects = effects + step
    volume = np.linalg.slogdet(curvature)[1] + np.log(variances).sum()
    return -loss(effects) - volume / 2, effects, np.linalg.inv(curvature)
