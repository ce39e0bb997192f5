"""The multi-wing harmonium and the gradients of its objective.

Xie and Xing, "Multi-Modal Distance Metric Learning", IJCAI 2013.

With Bernoulli topics h and each wing's units x, whose mean in the data is m,

    log p(x, h) = c·h + Σ over wings of (b·x + (x - m)ᵀ W h + log base(x)) - log Z.

A wing that a point lacks is left out of that point's model, so it says nothing about its topics.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from ...arrays import NDArray

Floats = NDArray[np.floating]
# Pairs of row numbers, (m, 2).
Pairs = NDArray[np.int64]


class Family(Enum):
    """The exponential family of a wing's units."""

    CATEGORICAL = "categorical"
    BERNOULLI = "bernoulli"
    GAUSSIAN = "gaussian"


class Visible(NamedTuple):
    """One wing's `values` (n, units), from `draws` (n, 1): 0 if missing, else 1 for each label."""

    values: Floats
    draws: Floats


@dataclass(frozen=True, eq=False)
class Wing:
    """One modality's `weights` (units, topics), `bias` (units,) and fixed `means` (units,)."""

    family: Family
    weights: Floats
    bias: Floats
    means: Floats

    def sample(self, hidden: Floats, draws: Floats, rng: np.random.Generator) -> Visible:
        """A draw from p(x | h)."""
        natural = hidden @ self.weights.T + self.bias
        if self.family is Family.GAUSSIAN:
            values = draws * (natural + rng.standard_normal(natural.shape, np.float32))
        elif self.family is Family.BERNOULLI:
            values = draws * _coins(_sigmoid(natural), rng)
        else:
            odds = np.exp(natural - natural.max(axis=1, keepdims=True)).astype(np.float64)
            shares = odds / odds.sum(axis=1, keepdims=True)
            values = _dealt(draws[:, 0].astype(np.int64), shares, rng).astype(natural.dtype)
        return Visible(values, draws)


@dataclass(frozen=True, eq=False)
class Harmonium:
    """Wings joined to the same topics, whose `bias` is (topics,)."""

    wings: tuple[Wing, ...]
    bias: Floats

    def parameters(self) -> list[Floats]:
        """The learned arrays, in the order of every gradient."""
        weights = [wing.weights for wing in self.wings]
        return [self.bias, *weights, *(wing.bias for wing in self.wings)]

    def topics(self, points: Sequence[Visible]) -> Floats:
        """t = E[h | the point's wings], (n, topics)."""
        natural = self.bias
        for wing, visible in zip(self.wings, points):
            shift = visible.draws * (wing.means @ wing.weights)
            natural = natural + visible.values @ wing.weights - shift
        return _sigmoid(natural)

    def flipped(self, chosen: NDArray[np.bool_]) -> Harmonium:
        """An equivalent harmonium, with 1 - h in place of each chosen topic h."""
        signs = np.where(chosen, -1, 1).astype(self.bias.dtype)
        wings = tuple(
            replace(w, weights=w.weights * signs, bias=w.bias + w.weights[:, chosen].sum(axis=1))
            for w in self.wings
        )
        return Harmonium(wings, self.bias * signs)

    def likelihood_gradient(
        self, points: Sequence[Visible], gibbs_steps: int, rng: np.random.Generator
    ) -> list[Floats]:
        """Contrastive divergence's estimate for the mean negative log-likelihood."""
        topics = self.topics(points)
        dreams, dreamt = points, topics
        for _ in range(gibbs_steps):
            hidden = _coins(dreamt, rng)
            dreams = [wing.sample(hidden, x.draws, rng) for wing, x in zip(self.wings, points)]
            dreamt = self.topics(dreams)
        model, data = self.statistics(dreams, dreamt), self.statistics(points, topics)
        return [expected - observed for expected, observed in zip(model, data)]

    def statistics(self, points: Sequence[Visible], topics: Floats) -> list[Floats]:
        """The mean of the sufficient statistics: minus the gradient of the free energy."""
        coupled = self._through_topics(points, topics / len(topics))
        return coupled + [visible.values.mean(axis=0) for visible in points]

    def pair_gradient(
        self, points: Sequence[Visible], similar: Pairs, dissimilar: Pairs, pull: float, push: float
    ) -> list[Floats]:
        """The gradient of pull · mean ‖tᵢ - tⱼ‖² over the `similar` pairs of `points`
        + push · mean max(0, 1 - ‖tᵢ - tⱼ‖²) over the `dissimilar` ones."""
        topics = self.topics(points)
        pairs = np.concatenate([similar, dissimilar])
        gaps = topics[pairs[:, 0]] - topics[pairs[:, 1]]
        too_near = (gaps[len(similar) :] ** 2).sum(axis=1) < 1
        pulls = np.full(len(similar), pull / max(len(similar), 1))
        pushes = too_near * -push / max(len(dissimilar), 1)
        forces = 2 * np.concatenate([pulls, pushes]).astype(gaps.dtype)[:, None] * gaps
        by_topics = np.zeros_like(topics)
        np.add.at(by_topics, pairs[:, 0], forces)
        np.subtract.at(by_topics, pairs[:, 1], forces)
        coupled = self._through_topics(points, by_topics * topics * (1 - topics))
        return coupled + [np.zeros_like(wing.bias) for wing in self.wings]

    def _through_topics(self, points: Sequence[Visible], by_natural: Floats) -> list[Floats]:
        """The chain rule from the topics' natural parameters to their bias and the weights."""
        by_weights = [
            visible.values.T @ by_natural - np.outer(wing.means, visible.draws.T @ by_natural)
            for wing, visible in zip(self.wings, points)
        ]
        return [by_natural.sum(axis=0), *by_weights]


def _sigmoid(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _coins(chances: Floats, rng: np.random.Generator) -> Floats:
    return (rng.random(chances.shape, np.float32) < chances).astype(chances.dtype)


def _dealt(counts: NDArray[np.int64], shares: Floats, rng: np.random.Generator) -> Floats:
    """A multinomial draw for each row. Both ways give the same numbers."""
    if np.lib.NumpyVersion(np.__version__) >= "1.22.0":
        return np.asarray(rng.multinomial(counts, shares), np.float64)
    return np.array(list(map(rng.multinomial, counts.tolist(), shares)), np.float64)
