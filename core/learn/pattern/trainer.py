"""The trainer of Same pattern: its network in torch, and losses on the search's own distance."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, softplus

from ...embedding.distance import batch_gaps
from ...embedding.part import Parts
from ...embedding.vectors import CATEGORIES, NETWORK
from ...measures.catalogue import measure_of
from ...model.pattern import PatternNetwork, input_size
from ...progress import SILENT, Progress
from ...regions.grid import Ints
from ...regions.points import Points
from ..steps import Soap, StepLog, best_device, schedule
from .recipe import PatternRecipe
from .sampling import Sampler
from .triplets import TripletBatch, draw_batch

# Keeps roots and logarithms of a distance of 0 differentiable.
_TINY = 1e-4
# Stands for the squared distance to a region that is no rival.
_FAR = 1e4
# How many rivals a query faces, and the power of the soft minimum over them.
_FACED, _HARDNESS = 16, 24
# A rival that predicts hidden categories lies at least this many cells from the query.
_APART = 2

# A term of the squared distance between all pairs, and the vectors that it reads.
_BatchTerm = tuple[Callable[[Tensor, Tensor], Tensor], Tensor]


def train_pattern(
    layers: Sequence[Points],
    recipe: PatternRecipe,
    start: PatternNetwork | None = None,
    progress: Progress = SILENT,
    checkpoint: Callable[[PatternNetwork], object] | None = None,
) -> tuple[PatternNetwork, list[float]]:
    """Train on a GPU if there is one, from random weights or from `start`, whose shape it keeps.

    Returns the model and each step's loss. `checkpoint` gets the model so far, twenty times a run.
    """
    rng = np.random.default_rng(recipe.seed)
    start = start or untrained_pattern(recipe, rng)
    recipe = replace(
        recipe,
        filter_size=start.filter_size,
        mass_power=start.mass_power,
        cells_across=start.cells_across,
        layout_weight=start.layout_weight,
    )
    samplers = [Sampler(points, recipe.region_size) for points in layers]
    odds = np.sqrt([len(points) for points in layers])
    device = best_device()
    log = StepLog(recipe.steps, device, progress)
    tensor = partial(torch.as_tensor, device=device)
    network = PatternCnn(start).to(device)
    optimisers = [Soap(each, recipe.weight_decay) for each in network.parameters()]

    for step in range(1, recipe.steps + 1):
        batch = draw_batch(samplers[rng.choice(len(layers), p=odds / odds.sum())], recipe, rng)
        vectors = {CATEGORIES: tensor(batch.mix), NETWORK: network.layouts(batch)}
        loss = batch_loss(
            measure_of(start).parts(), vectors, tensor(batch.gaps), tensor(batch.hidden), recipe
        )
        network.zero_grad()
        loss.backward()
        for optimiser in optimisers:
            optimiser.step(recipe.learning_rate * schedule(step / recipe.steps))
        if log.add(loss.item()) and checkpoint:
            checkpoint(network.export())
    return network.export(), log.losses


def untrained_pattern(recipe: PatternRecipe, rng: np.random.Generator) -> PatternNetwork:
    """A model of the recipe's shape with random weights."""
    widths = [input_size(recipe.filter_size), *recipe.hidden, recipe.n_max + recipe.n_sum]
    layers = tuple(
        (rng.normal(0, (2 / a) ** 0.5, (a, b)).astype(np.float32), np.zeros(b, np.float32))
        for a, b in zip(widths, widths[1:])
    )
    return PatternNetwork(
        layers,
        recipe.filter_size,
        recipe.n_max,
        recipe.n_sum,
        recipe.mass_power,
        recipe.cells_across,
        recipe.layout_weight,
    )


class PatternCnn(nn.Module):
    """A trainable copy of a model."""

    def __init__(self, model: PatternNetwork) -> None:
        super().__init__()
        self._model = model
        self.weights = nn.ParameterList(torch.tensor(weight) for weight, _ in model.layers)
        self.biases = nn.ParameterList(torch.tensor(bias) for _, bias in model.layers)

    def forward(self, inputs: Tensor, mass: Tensor) -> tuple[Tensor, Tensor]:
        """The max-pooled and the sum-pooled channels of each cell."""
        values = inputs
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases)):
            values = torch.addmm(bias, values.relu_() if depth else values, weight)
        peaks, shares = values.split([self._model.n_max, self._model.n_sum], dim=1)
        return peaks.relu() * mass.log1p()[:, None], shares.softmax(dim=1) * mass[:, None]

    def layouts(self, batch: TripletBatch) -> Tensor:
        """The layout vector of each of a batch's regions."""
        tensor = partial(torch.as_tensor, device=self.weights[0].device)
        peaks, shares = self(tensor(batch.inputs), tensor(batch.mass))
        cells = tensor(batch.members), tensor(batch.sizes.cumsum() - batch.sizes)
        parts = []
        if self._model.n_max:
            parts.append(embedding_bag(cells[0], peaks, cells[1], mode="max"))
        if self._model.n_sum:
            sums = _Sums.apply(shares, *cells, *map(tensor, _regions_of_cells(batch)))
            parts.append((sums + 1e-6).sqrt())
        return torch.cat(parts, dim=1)

    def export(self) -> PatternNetwork:
        """The model with the present weights. Extras fitted to the old weights are left out."""
        layers = tuple(
            (weight.detach().cpu().numpy().copy(), bias.detach().cpu().numpy().copy())
            for weight, bias in zip(self.weights, self.biases)
        )
        return replace(self._model, layers=layers, extras={})


class _Sums(torch.autograd.Function):
    """Sums of cells over regions. The gradient is the reverse sum, far quicker than torch's own."""

    @staticmethod
    def forward(
        context: Any, values: Tensor, cells: Tensor, starts: Tensor, *reverse: Tensor
    ) -> Tensor:
        context.save_for_backward(*reverse)
        return embedding_bag(cells, values.detach(), starts, mode="sum")

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        regions, starts = context.saved_tensors
        return embedding_bag(regions, gradients[0].contiguous(), starts, mode="sum"), *[None] * 4


def _regions_of_cells(batch: TripletBatch) -> tuple[Ints, Ints]:
    """The regions that hold each cell, one cell after another, and where each cell's start."""
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(batch.members.astype(np.min_scalar_type(len(batch.mass))), kind="stable")
    counts = np.bincount(batch.members, minlength=len(batch.mass))
    return np.repeat(np.arange(len(batch.sizes)), batch.sizes)[order], counts.cumsum() - counts


def batch_loss(
    parts: Parts, vectors: Mapping[str, Tensor], gaps: Tensor, hidden: Tensor, recipe: PatternRecipe
) -> Tensor:
    """The loss of a `TripletBatch`'s regions, on all parts together and on the CNN's alone.

    `vectors` holds the regions' vectors in each source.
    """
    (size, count), layouts = gaps.shape, vectors[NETWORK]
    queries, rivals, copies = slice(size), slice(size, size + count), slice(size + count, None)
    hard = (len(layouts[copies]) - size) // 2
    owners = torch.cat([torch.arange(length, device=gaps.device) for length in (size, hard, hard)])

    def loss(terms: Sequence[_BatchTerm], margin: float) -> tuple[Tensor, Tensor, Tensor]:
        """Also the rivals that each query faces, and its squared distances to them."""
        own = sum(term(each[owners, None], each[copies, None]).flatten() for term, each in terms)
        # Rivals are chosen without gradients, which only the few that are faced need.
        with torch.no_grad():
            squared: Tensor = sum(term(each[queries], each[rivals]) for term, each in terms)
        order = squared if recipe.mining else _in_turn(squared)
        _, chosen = order.masked_fill(gaps < 0, _FAR).topk(min(_FACED, count), largest=False)
        rows = size + chosen.flatten()
        faced: Tensor = sum(
            term(each[queries, None], each.index_select(0, rows).view(*chosen.shape, -1))[:, 0]
            for term, each in terms
        )
        faced = faced.masked_fill(gaps.gather(1, chosen) < 0, _FAR)
        return _triplet_loss(own, faced, margin, recipe), chosen, faced

    alone = loss([(batch_gaps, layouts)], recipe.layout_margin)[0]
    if not recipe.joint_share:
        return alone
    joint, chosen, faced = loss(
        [(part.batch, vectors[part.source]) for part in parts], recipe.margin
    )
    apart = faced.masked_fill(gaps.gather(1, chosen) < _APART, _FAR)
    unexplained = _hidden_loss(apart, hidden[queries], hidden[rivals][chosen])
    return alone.lerp(joint, recipe.joint_share) + recipe.hidden_weight * unexplained


def _in_turn(squared: Tensor) -> Tensor:
    """An order in which each query starts at another rival. Rivals come in random order."""
    rows, columns = (torch.arange(length, device=squared.device) for length in squared.shape)
    return (columns - rows[:, None]) % len(columns) / len(columns)


def _triplet_loss(copies: Tensor, rivals: Tensor, margin: float, recipe: PatternRecipe) -> Tensor:
    """The mean penalty, from squared distances to the queries' own copies and to their rivals."""
    size = len(rivals)
    hard = (len(copies) - size) // 2
    distances = (copies + _TINY).sqrt()
    positives, decoys = distances[: size + hard], distances[size + hard :]
    negatives = (torch.cat([rivals, rivals[:hard]]) + _TINY).sqrt()
    if recipe.mining:
        # A soft minimum, so that the few nearest rivals all get a gradient.
        negatives = (-(-_HARDNESS * negatives.log()).logsumexp(1, True) / _HARDNESS).exp()
    penalties = _penalty(positives[:, None], negatives, margin, recipe).mean(dim=1)
    if not hard:
        return penalties.mean()
    planted = penalties[size:] + _penalty(positives[size:], decoys, margin, recipe)
    return penalties[:size].mean().lerp(planted.mean(), recipe.hard_weight)


def _penalty(positive: Tensor, negative: Tensor, margin: float, recipe: PatternRecipe) -> Tensor:
    if not recipe.ratio_loss:
        return torch.relu(positive - negative + margin)
    excess = positive / (positive + negative) - margin
    return softplus(excess, 1 / recipe.softness) if recipe.softness else excess.relu()


def _hidden_loss(squared: Tensor, truth: Tensor, neighbours: Tensor) -> Tensor:
    """The share of the hidden counts' variance that each query's nearest rivals fail to predict."""
    nearness = (-4 * (squared + _TINY).log()).softmax(dim=1)
    guess = (nearness[..., None] * neighbours).sum(dim=1)
    variance = (truth - truth.mean(dim=0)).square().sum()
    return (guess - truth).square().sum() / (variance + len(truth))
