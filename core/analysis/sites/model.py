"""From a place's factors to its expected performance, or its chance of a site, with a range."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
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
    """The mean and covariance of the effects, and the variance that they leave unexplained.

    `large` is the part of the effects that is not small.
    """

    effects: Floats
    covariance: Floats
    noise: float
    large: Floats = field(default_factory=lambda: np.zeros(0))

    def doubt(self, x: Floats) -> Floats:
        """The variance of the fitted value of each row."""
        return np.asarray(np.maximum(((x @ self.covariance) * x).sum(axis=1), 0))


class Regression:
    """Bayesian linear regression on the columns of `x`, averaged over beliefs about what matters.

    Each belief gives all factors a small normal effect, and lets up to three have a large one: the
    "sum of single effects" of Wang, Sarkar, Carbonetto and Stephens. Beliefs count by their
    evidence, so nothing is chosen, and few sites leave the prior nearly as it is.
    """

    def __init__(self, x: Floats, prior: Prior, freedom: int) -> None:
        self._x, self._prior, self._freedom = x, prior, freedom
        # Further rows than columns only tell of the noise.
        self._span: Floats
        self._span, x = np.linalg.qr(x) if len(x) > x.shape[1] else (np.eye(len(x)), x)
        self._beliefs = [_Beliefs(x, variances, prior) for variances in prior.variances]

    def compare(self, rests: Floats, columns: Floats, doubts: Floats) -> tuple[Floats, Floats]:
        """The log evidence of each outcome in `rests` (rows, options), by the small effects.

        Each option has one of `columns` too, whose effect has a variance in `doubts` round 0. The
        second result is that effect.
        """
        prior, inside = self._prior, [self._span.T @ each for each in (rests, columns)]
        pairs = (0, 0), (0, 1), (1, 1)
        whole = rests, columns
        outside = [(whole[i] * whole[j]).sum(0) - (inside[i] * inside[j]).sum(0) for i, j in pairs]
        evidence, effects = [], []
        for belief, weight in zip(self._beliefs, prior.weights):
            turned = [belief.axes.T @ each for each in inside]
            misfit, score, own = (
                belief.trust @ (turned[i] * turned[j]) + rest / prior.noise[:, None]
                for (i, j), rest in zip(pairs, outside)
            )
            effects.append(score / (own + 1 / doubts))
            misfit += np.log1p(own * doubts) - score * effects[-1]
            misfit += (belief.volume + self._freedom * np.log(prior.noise))[:, None]
            evidence.append(np.log(weight) - misfit / 2)
        logs = np.vstack(evidence)
        shares = np.exp(logs - logs.max(axis=0))
        total = shares.sum(axis=0)
        return logs.max(axis=0) + np.log(total), (shares * np.vstack(effects)).sum(axis=0) / total

    def fit(self, y: Floats, means: Floats) -> Posterior:
        """The effects on `y`, where the small ones are expected to be round `means`."""
        prior, freedom, y = self._prior, self._freedom, y - self._x @ means
        inside, fits = self._span.T @ y, self._beliefs
        rest = float(y @ y - inside @ inside)
        for fit in fits:
            fit.fit(inside)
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
        large = weights @ np.vstack([fit.large for fit in fits])
        return Posterior(means + mean, covariance, float(noise_left), large)


class _Beliefs:
    """The fits for one row of `variances` and each noise. Arrays are (noises, factors)."""

    def __init__(self, x: Floats, variances: Floats, prior: Prior) -> None:
        # On these axes the rows are independent, once the small effects are summed out.
        sizes, self.axes = np.linalg.eigh((x * variances) @ x.T)
        self._x, self._variances, self._prior = self.axes.T @ x, variances, prior
        self.trust = 1 / (np.maximum(sizes, 0) + prior.noise[:, None])
        self.volume = -np.log(self.trust * prior.noise[:, None]).sum(axis=1)

    def fit(self, y: Floats) -> None:
        """Sets the `effects`, the `large` ones among them, and the log `evidence`."""
        y = self.axes.T @ y
        score = (self.trust * y) @ self._x
        gain = self._fit_large(score, self._prior)
        self.large = self._means.sum(axis=0)
        self.effects = self.large + self._variances * (score - self._explained(self.large))
        self.evidence = gain - (self.trust @ np.square(y) + self.volume) / 2

    def covariance(self, noise: int) -> Floats:
        precision = (self._x.T * self.trust[noise]) @ self._x
        passed = np.eye(len(precision)) - self._variances[:, None] * precision
        shifts = self._means[:, noise] @ passed.T
        spread = (passed * self._squares[:, noise].sum(axis=0)) @ passed.T - shifts.T @ shifts
        return np.asarray(passed * self._variances + spread)

    def _explained(self, effects: Floats) -> Floats:
        """The part of each factor's score that some effects account for."""
        return np.asarray((effects @ self._x.T * self.trust) @ self._x)

    def _fit_large(self, score: Floats, prior: Prior) -> Floats:
        """Fits each large effect to what the others leave. Gives the log evidence that they add."""
        own, none = self.trust @ np.square(self._x), 1 - prior.chances.sum()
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


# Variances are shares of that of the performance, and were chosen on simulated networks.
# The expected effect of the baseline, and of the counts at all reaches together.
MEANS = {Role.BASELINE: 0.08, Role.DENSITY: 0.55}
# Each of a few sizes that a role's small effects may have together, with its weight.
DENSITY = ((0.04, 0.6), (0.3, 0.4))
THEMES = ((0.04, 0.5), (0.2, 0.35), (0.6, 0.15))
LOCATION = ((0.01, 0.6), (0.2, 0.4))
# One more belief is that Huff's model leaves them all next to nothing to explain.
LITTLE = (0.005, 0.3)
NOISE = (0.02, 0.04, 0.08, 0.14, 0.22, 0.32, 0.45, 0.6, 0.8, 1.0)
FIXED = {Role.BASELINE: 0.02, Role.COMPETITORS: 0.03, Role.LAYER: 0.1}
# The chance that a large effect falls on each role, and that it is then positive.
CHANCES = {
    Role.DENSITY: (0.05, 0.8),
    Role.FAMILY: (0.12, 0.8),
    Role.CATEGORY: (0.08, 0.8),
    Role.COMPETITORS: (0.03, 0.2),
    Role.LAYER: (0.2, 0.6),
}
LARGE = 0.45
_MOST_CHANCE = 0.8
# Few sites should stay close to counting, so the mix has half its say with this many.
_SITES_FOR_MIX = 20


def shared(factors: Sequence[Factor], role: Role) -> Floats:
    """A part of 1, shared evenly among the factors of a role, times the user's weights."""
    held = np.array([factor.role is role for factor in factors])
    weights = held * np.array([factor.emphasis for factor in factors])
    # Each further layer brings a part of its own, which its factors have shared already.
    return np.asarray(
        weights / max(np.sqrt(weights.sum()) if role is Role.LAYER else held.sum(), 1)
    )


def theme_shares(factors: Sequence[Factor]) -> Floats:
    """A part of 1, of which the families get two thirds and the single categories one."""
    return (2 * shared(factors, Role.FAMILY) + shared(factors, Role.CATEGORY)) / 3


def prior_of(factors: Sequence[Factor], sites: int) -> Prior:
    """The beliefs about some standardised factors."""
    parts = {role: shared(factors, role) for role in Role}
    fixed = sum(size * parts[role] for role, size in FIXED.items())
    mix = parts[Role.MIX] * sites / (sites + _SITES_FOR_MIX)
    varied = np.array([parts[Role.DENSITY], theme_shares(factors) + mix, parts[Role.LOCATION] > 0])
    sizes, weights = np.array(list(product(DENSITY, THEMES, LOCATION))).transpose(2, 0, 1)
    chances = np.sum(
        [np.outer([up, 1 - up], chance * parts[role]) for role, (chance, up) in CHANCES.items()], 0
    )
    chances *= min(_MOST_CHANCE / chances.sum(), 1)
    means = np.sum([mean * parts[role] for role, mean in MEANS.items()], axis=0)
    variances = np.vstack([fixed + sizes @ varied, LITTLE[0] * (fixed + varied.sum(axis=0))])
    weights = np.append(weights.prod(axis=1), LITTLE[1])
    return Prior(means, variances, np.array(NOISE), weights, chances, LARGE)


# The range holds this share of the outcomes.
COVERAGE = 0.8
# A term whose effect is known may still be off by this share.
_TERM_DOUBT = 0.15
# Added to each spread, so that a factor that hardly varies is not blown up to the others' size.
_LEAST_SPREAD, _LEAST_LAYER_SPREAD, _LEAST_MIX_SPREAD = 1.3, 0.3, 0.3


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
        """The `scores`, but growing ever more slowly beyond what was seen."""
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
        """What orders places as their forecasts do. Missing last columns count as usual."""
        values = np.pad(values, ((0, 0), (0, len(self.standard.mean) - values.shape[1])))
        return np.asarray(self.intercept + self.standard.tempered(values) @ self.posterior.effects)

    def contributions(self, values: Floats) -> Floats:
        """What each factor adds to each place's score, beside a usual site."""
        return np.asarray(self.standard.tempered(values) * self.posterior.effects)

    def half_range(self, values: Floats) -> Floats:
        """How far the range of each place reaches on either side of its score."""
        doubt = self.doubt + self.posterior.doubt(self.standard.scores(values))
        return np.asarray(self.width * np.sqrt(doubt))

    def forecast(self, values: Floats) -> Forecast:
        scores, half = self.scores(values), self.half_range(values)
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
        self._knots, self.slope = (self.scores[firsts], logs[firsts]), float(logs.std(ddof=1))

    def restore(self, scores: Floats) -> Floats:
        beyond = scores - scores.clip(self._knots[0][0], self._knots[0][-1])
        logs = np.interp(scores, *self._knots) + self.slope * beyond
        if not self.relative:
            return np.asarray(np.sinh(logs) * self._offset)
        return np.asarray(np.maximum(np.exp(logs) - self._offset, 0))

    def change(self, scores: Floats) -> Floats:
        if self.relative:
            return np.asarray(np.expm1(self.slope * scores))
        return np.asarray(self.restore(scores) - self.restore(np.zeros(1)))

    def _logs(self, performance: Floats) -> Floats:
        if not self.relative:
            return np.asarray(np.arcsinh(performance / self._offset))
        return np.asarray(np.log(performance + self._offset))


class PerformanceFit:
    """What can be learned from some sites. It sees nothing of any other site's performance.

    `busy` is what the prior expects of each site from its numbers of points.
    """

    def __init__(self, values: Floats, performance: Floats, factors: Sequence[Factor]) -> None:
        self._standard, self.scale = Standard.of(values, factors), PerformanceScale(performance)
        self._x, self._prior = self._standard.scores(values), prior_of(factors, len(values))
        self._regression = Regression(self._x, self._prior, len(values) - 1)
        self.busy = self._x @ self._prior.means

    def compare(
        self, rests: Floats, columns: Floats, doubts: Floats, odds: Floats
    ) -> tuple[Floats, Floats]:
        """The chance and the effect of each option of `Regression.compare`, given log `odds`."""
        large = np.zeros(self._x.shape[1])
        for again in (True, False):
            left = rests - (self._x @ large)[:, None]
            evidence, effects = self._regression.compare(left, columns, doubts)
            chances = np.exp(evidence + odds - (evidence + odds).max())
            chances /= chances.sum()
            if again:
                # A strong driver would pass for noise, and hide the differences between options.
                large = self._regression.fit((rests - columns * effects) @ chances, large).large
        return chances, effects

    def model(self, terms: Floats, effects: Sequence[float], busy: float) -> SiteModel:
        """The model of the factors, and of further `terms` whose `effects` are known.

        Beside those, busy places are expected to do better by the share `busy` of the usual.
        """
        rest, count = self.scale.scores - terms @ np.array(effects), len(self._x)
        found = self._regression.fit(rest - rest.mean(), self._prior.means * busy)
        width, free = len(effects), np.full(len(effects), np.inf)
        covariance = np.pad(found.covariance, (0, width))
        covariance[-width:, -width:] = _TERM_DOUBT**2 * np.eye(width)
        posterior = Posterior(np.append(found.effects, effects), covariance, found.noise)
        more = np.zeros(width), np.ones(width), -free, free
        standard = Standard(*map(np.append, astuple(self._standard), more))
        doubt = found.noise * (1 + 1 / count)
        return SiteModel(
            standard, posterior, self.scale, rest.mean(), doubt, range_width(count - 1)
        )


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
