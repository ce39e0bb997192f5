"""The hash head in torch, and its triplet trainer (Lai, Pan, Liu and Yan, CVPR 2015).

Which of two windows is the positive is decided by `find`'s own distance, so nothing is labelled.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ...atlas.hashing import DIVIDE_AND_ENCODE, RANDOM, HashHead, input_size, random_head, with_head
from ...language import tr
from ...model.base import Layer
from ...model.network import Network, SomeNetwork
from ...progress import SILENT, Progress
from ...regions.points import Points
from ..steps import best_device, schedule
from .batches import Sample, draw_batch, sample_layers
from .recipe import HashRecipe

_REPORTS = 5
# The sigmoid's steepness.
_BETA = 2.0
# Inputs are short, and training scales them by this.
_GAIN = 6.0
# A dense layer learns best at this share of divide-and-encode's rate.
_DENSE_RATE = 0.25
# Each window is set against this many nearest windows, and this many most misplaced ones.
_POSITIVES, _NEGATIVES = 6, 32
# A negative is at least this many times as far as the positive.
_GAP = 1.1


def train_head(
    model: SomeNetwork, layers: Sequence[Points], recipe: HashRecipe, progress: Progress = SILENT
) -> SomeNetwork:
    """The model with a hash head fitted to its distance on these layers."""
    samples = []
    if recipe.kind != RANDOM:
        samples = sample_layers(model, layers, recipe, progress.part(0, 0.3))
    return with_head(model, fit_head(model, samples, recipe, progress.part(0.3, 1)))


def fit_head(
    model: Network, samples: Sequence[Sample], recipe: HashRecipe, progress: Progress = SILENT
) -> HashHead:
    """A head fitted to windows that are already pooled, on a GPU if there is one."""
    rng = np.random.default_rng(recipe.seed)
    if recipe.kind == RANDOM:
        return random_head(input_size(model), recipe.bits, rng)
    device = best_device()
    tensor = partial(torch.as_tensor, device=device)
    network = HashNetwork(_untrained(input_size(model), recipe, rng)).to(device)
    optimiser = torch.optim.Adam(network.parameters())
    rate = recipe.learning_rate * (1 if recipe.kind == DIVIDE_AND_ENCODE else _DENSE_RATE)
    losses = []
    for step in range(1, recipe.steps + 1):
        done = step / recipe.steps
        batch = draw_batch(samples[int(rng.integers(len(samples)))], model, recipe.batch_size, rng)
        epsilon = 0.5 + done * (recipe.final_epsilon - 0.5)
        bits = threshold(torch.sigmoid(_BETA * network(tensor(batch.inputs))), epsilon)
        loss = triplet_loss(bits, tensor(batch.squared), recipe.margin * recipe.bits) / recipe.bits
        optimiser.zero_grad()
        loss.backward()
        optimiser.param_groups[0]["lr"] = rate * schedule(done)
        optimiser.step()
        losses.append(loss.item())
        progress.step(done)
        if step % math.ceil(recipe.steps / _REPORTS) == 0:
            progress.info(
                tr("Hash step {} of {}: loss {:.4f}").format(step, recipe.steps, np.mean(losses))
            )
            losses.clear()
    return network.export()


class HashNetwork(nn.Module):
    """A trainable copy of a head."""

    def __init__(self, head: HashHead) -> None:
        super().__init__()
        self._kind = head.kind
        weights, biases = zip(*head.shared, head.output)
        weights = (weights[0] / _GAIN, *weights[1:])
        self.weights = nn.ParameterList(map(torch.tensor, weights))
        self.biases = nn.ParameterList(map(torch.tensor, biases))

    def forward(self, inputs: Tensor) -> Tensor:
        """What goes into each bit's sigmoid."""
        *shared, (weight, bias) = zip(self.weights, self.biases)
        features = inputs * _GAIN
        for own_weight, own_bias in shared:
            features = torch.addmm(own_bias, features, own_weight).relu_()
        if self._kind == DIVIDE_AND_ENCODE:
            return (features.view(len(inputs), *weight.shape) * weight).sum(dim=1) + bias
        return torch.addmm(bias, features, weight)

    def export(self) -> HashHead:
        """The head with the present weights."""
        weights = (self.weights[0] * _GAIN, *self.weights[1:])
        *shared, output = (
            (weight.detach().cpu().numpy().copy(), bias.detach().cpu().numpy().copy())
            for weight, bias in zip(weights, self.biases)
        )
        return HashHead(self._kind, tuple(shared), output)


def threshold(values: Tensor, epsilon: float) -> Tensor:
    """0 below 0.5 − ε, 1 above 0.5 + ε, and unchanged between."""
    return torch.where((values - 0.5).abs() > epsilon, (values > 0.5).to(values.dtype), values)


def triplet_loss(bits: Tensor, squared: Tensor, margin: float) -> Tensor:
    """The mean of max(0, margin + ‖b − b₊‖² − ‖b − b₋‖²) over triplets within a batch.

    `squared` holds the true squared distance from each of the first windows to all of them.
    """
    anchors = bits[: len(squared)]
    apart = anchors.square().sum(1, keepdim=True) + bits.square().sum(1) - 2 * anchors @ bits.T
    truth, nearest = squared.topk(min(_POSITIVES + 1, len(bits)), largest=False)
    # The nearest of all is the window itself.
    rivals = apart.masked_fill(squared <= _GAP**2 * truth[:, :2].amax(1, keepdim=True), math.inf)
    truth, positives = truth[:, 1:], apart.gather(1, nearest[:, 1:])
    negatives, chosen = rivals.topk(min(_NEGATIVES, len(bits)), largest=False)
    valid = squared.gather(1, chosen)[:, None] > _GAP**2 * truth[:, :, None]
    penalties = torch.relu(margin + positives[:, :, None] - negatives[:, None])
    return (penalties * valid).sum() / valid.sum().clamp(min=1)


def _untrained(inputs: int, recipe: HashRecipe, rng: np.random.Generator) -> HashHead:
    def layer(rows: int, columns: int, gain: float = 1) -> Layer:
        weight = rng.normal(0, gain * math.sqrt(2 / rows), (rows, columns))
        return weight.astype(np.float32), np.zeros(columns, np.float32)

    width = recipe.slice_size * recipe.bits
    shared = layer(inputs, width, _GAIN)
    spanned = recipe.slice_size if recipe.kind == DIVIDE_AND_ENCODE else width
    return HashHead(recipe.kind, (shared,), layer(spanned, recipe.bits))
