"""Fitting a harmonium by contrastive divergence and the pair terms, with NumPy alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import NDArray
from ...progress import SILENT, Progress
from ..vectors import Attributes
from .modalities import draws, visible
from .network import Family, Floats, Harmonium, Visible, Wing
from .pairs import Supervision

# Topics start rare, so that each comes to stand for something particular.
_FIRST_BIAS = -3


@dataclass(frozen=True)
class TopicTraining:
    """`pull` and `push` are the paper's λ₁ and λ₂, the weights of similar and dissimilar pairs."""

    topics: int = 16
    steps: int = 2000
    batch: int = 128
    gibbs_steps: int = 1
    pull: float = 2
    push: float = 2
    learning_rate: float = 0.02
    weight_decay: float = 0.001
    seed: int = 0


def train_harmonium(
    families: Sequence[Family],
    columns: Sequence[Attributes],
    pairs: Sequence[Supervision],
    training: TopicTraining,
    progress: Progress = SILENT,
) -> Harmonium:
    """A harmonium with a wing for each of `columns`, which modalities have read."""
    rng = np.random.default_rng(training.seed)
    wings = [_untrained(*wing, training.topics, rng) for wing in zip(families, columns)]
    harmonium = Harmonium(tuple(wings), np.full(training.topics, _FIRST_BIAS, np.float32))
    optimiser = _Adam(harmonium.parameters())

    def batch(rows: NDArray[np.int64]) -> list[Visible]:
        return [visible(family, column.take(rows)) for family, column in zip(families, columns)]

    for step in range(training.steps):
        progress.step(step / training.steps)
        points = batch(rng.integers(len(columns[0]), size=training.batch))
        gradient = harmonium.likelihood_gradient(points, training.gibbs_steps, rng)
        for source in pairs:
            rows, similar, dissimilar = source.draw(2 * training.batch, rng)
            by_pairs = harmonium.pair_gradient(
                batch(rows), similar, dissimilar, training.pull, training.push
            )
            gradient = [one + other for one, other in zip(gradient, by_pairs)]
        for by_weights, wing in zip(gradient[1:], wings):
            by_weights += training.weight_decay * wing.weights
        optimiser.step(gradient, training.learning_rate * (1 - step / training.steps))
    return harmonium


def _untrained(family: Family, column: Attributes, topics: int, rng: np.random.Generator) -> Wing:
    """A wing with small weights, whose bias alone explains how common each unit is."""
    totals = np.bincount(column.categories, column.values, len(column.keys))
    means = (totals + 0.5) / (draws(family, column).sum(dtype=np.float64) + 1)
    if family is Family.GAUSSIAN:
        bias = means
    else:
        bias = np.log(means / (1 - means) if family is Family.BERNOULLI else means)
    weights = rng.normal(0, 0.1, (len(means), topics))
    return Wing(family, *(array.astype(np.float32) for array in (weights, bias, means)))


class _Adam:
    """Kingma and Ba's optimiser, which changes the parameters in place."""

    def __init__(self, parameters: Sequence[Floats]) -> None:
        self._state = [(x, np.zeros_like(x), np.zeros_like(x)) for x in parameters]
        self._steps = 0

    def step(self, gradient: Sequence[Floats], rate: float) -> None:
        self._steps += 1
        rate *= (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for (parameter, mean, square), slope in zip(self._state, gradient):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope * slope - square)
            parameter -= rate * mean / (np.sqrt(square) + 1e-8)
