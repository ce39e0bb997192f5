"""Where a network tends to be: its sites against other places of the same area."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...arrays import NDArray
from ...regions.grid import cell_keys, cells_of
from .factors import Factor, Role
from .model import SiteModel, Standard, range_width
from .nearby import Floats, Scatter
from .priors import shared, theme_shares
from .regression import Posterior

_OTHER_PLACES = 1500
# The other places lie within this many radii of a site.
_TERRITORY = 20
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
    reach = _TERRITORY * radius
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
