"""Bayesian linear regression, averaged over beliefs about what matters.

Each belief gives all factors a small normal effect, and lets up to three have a large one: the
"sum of single effects" of Wang, Sarkar, Carbonetto and Stephens. Beliefs count by their evidence,
so nothing is chosen, and few sites leave the prior nearly as it is.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .nearby import Floats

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
