"""Training Space2Vec by negative sampling, in torch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ...arrays import NDArray
from ...attributes.space2vec.neighbours import kd_leaves
from ...attributes.space2vec.network import EPSILON, Architecture, Operations, Space2Vec, Tensor
from ...attributes.vectors import Attributes
from ...language import tr
from ...progress import SILENT, Progress
from ..steps import best_device
from .options import Space2VecTraining

_WARM_UP = 20
_LOG_LINES = 5
# Patches are cut in this many directions, so that no border always parts two points.
_CUTS = 8


class TorchOperations(Operations):
    """On a GPU where there is one. Dropout draws from `rng`, never from torch's shared state."""

    def __init__(self, dropout: float, rng: np.random.Generator) -> None:
        self._device = best_device()
        self._dropout, self._rng = dropout, rng

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def rows(self, table: Tensor, rows: NDArray[np.integer]) -> Tensor:
        return functional.embedding(self.tensor(rows), table)

    def weighted_sums(self, table: Tensor, types: Attributes) -> Tensor:
        return functional.embedding_bag(
            self.tensor(types.categories.astype(np.int64)),
            table,
            self.tensor(types.starts[:-1].astype(np.int64)),
            mode="sum",
            per_sample_weights=self.tensor(types.values.astype(np.float32)),
        )

    def relu(self, x: Tensor, leak: float = 0) -> Tensor:
        return functional.leaky_relu(x, leak)

    def softmax(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def layer_norm(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], eps=EPSILON)

    def dropout(self, x: Tensor) -> Tensor:
        kept = self._rng.random(tuple(x.shape), np.float32) >= self._dropout
        return x * self.tensor(kept * np.float32(1 / (1 - self._dropout)))


def train_space2vec(
    xy: NDArray[np.float64],
    types: Attributes,
    neighbours: NDArray[np.int64],
    architecture: Architecture,
    training: Space2VecTraining,
    progress: Progress = SILENT,
) -> Space2Vec:
    """A network for NumPy, from positions (n, 2), their types and their `neighbours` (n, k).

    Positions count from the layer's middle. Two decoders share the type embeddings, and their
    losses add up.
    """
    rng = np.random.default_rng(training.seed)
    operations = TorchOperations(training.dropout, rng)
    weights = {
        name: operations.tensor(array).requires_grad_()
        for name, array in architecture.random_weights(len(types.keys), rng).items()
    }
    network = Space2Vec(architecture, weights, operations)
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=training.weight_decay, fused=True)
    losses = []
    for step, rows in zip(range(training.steps), _batches(xy, training, rng)):
        progress.step(step / training.steps)
        schedule = min((step + 1) / _WARM_UP, 1 - step / training.steps)
        optimiser.param_groups[0]["lr"] = training.learning_rate * schedule
        around = neighbours[rows, : architecture.neighbours if architecture.context else 0]
        loss = _batch_loss(network, xy, types, rows, around, training, rng)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        if len(losses) * _LOG_LINES >= training.steps:
            progress.info(
                tr("Step {:,} of {:,}: loss {:.3f}").format(
                    step + 1, training.steps, np.mean(losses)
                )
            )
            losses.clear()
    trained = {name: tensor.detach().cpu().numpy() for name, tensor in weights.items()}
    return Space2Vec(architecture, trained)


def sampling_loss(scores: Tensor, loss: str) -> Tensor:
    """The mean loss for `scores` (groups, m, m) of each guess against each point's features."""
    positive = scores.diagonal(dim1=1, dim2=2)
    if loss == "softmax":
        return (scores.logsumexp(2) - positive).mean()
    others = functional.logsigmoid(-scores).sum(2) - functional.logsigmoid(-positive)
    return -(functional.logsigmoid(positive) + others / (scores.shape[2] - 1)).mean()


def _batches(
    xy: NDArray[np.float64], training: Space2VecTraining, rng: np.random.Generator
) -> Iterator[NDArray[np.int64]]:
    patches = [np.arange(len(xy), dtype=np.int64)]
    if training.nearby:
        angles = np.arange(_CUTS) * np.pi / 2 / _CUTS
        patches = [
            leaf for angle in angles for leaf in kd_leaves(_turned(xy, angle), training.group)
        ]
    while True:
        chosen = rng.integers(len(patches), size=training.batch // training.group)
        yield np.concatenate([rng.choice(patches[patch], training.group) for patch in chosen])


def _batch_loss(
    network: Space2Vec,
    xy: NDArray[np.float64],
    types: Attributes,
    rows: NDArray[np.int64],
    around: NDArray[np.int64],
    training: Space2VecTraining,
    rng: np.random.Generator,
) -> Tensor:
    seen = types.take(np.concatenate([rows, around.ravel()]))
    # Dropped types are faint, not gone, so that a point which loses all of them keeps them all.
    faint = np.where(rng.random(len(seen.values)) < training.type_dropout, 1e-3, 1)
    features = network.features(replace(seen, values=seen.values * faint))
    own, theirs = features.split([len(rows), around.size])
    guesses = []
    if network.architecture.location:
        guesses.append(network.from_location(xy[rows]))
    if network.architecture.context:
        sighted = (rng.random((len(rows), 1, 1)) >= training.blindness).astype(np.float32)
        theirs = theirs.reshape(*around.shape, -1) * network.operations.tensor(sighted)
        offsets = _turned(xy[around] - xy[rows, None], rng.uniform(0, 2 * np.pi, (len(rows), 1)))
        guesses.append(network.from_context(theirs, offsets))
    own = own.reshape(-1, training.group, own.shape[1])
    # A group at a time, for the reason that `arrays.product` gives.
    scores = [
        torch.stack([guessed @ real.T for guessed, real in zip(guess.reshape(own.shape), own)])
        for guess in guesses
    ]
    loss = sum(sampling_loss(each, training.loss) for each in scores)
    return loss + training.evenness * own.mean(1).var(0).sum() if training.evenness else loss


def _turned(xy: NDArray[np.float64], angle: Any) -> NDArray[np.float64]:
    x, y, cos, sin = xy[..., 0], xy[..., 1], np.cos(angle), np.sin(angle)
    return np.stack([x * cos - y * sin, x * sin + y * cos], axis=-1)
