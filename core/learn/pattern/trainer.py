"""The triplet trainer of the region CNN."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ...embedding.vectors import CATEGORIES, NETWORK
from ...measures.catalogue import measure_of
from ...model.inputs import input_size
from ...model.network import Model
from ...progress import SILENT, Progress
from ...regions.points import Points
from ..soap import Soap
from ..steps import StepLog, best_device, schedule
from .cnn import RegionCnn
from .losses import batch_loss
from .recipe import Recipe
from .sampling import Sampler
from .triplets import draw_batch


def train_model(
    layers: Sequence[Points],
    recipe: Recipe,
    start: Model | None = None,
    progress: Progress = SILENT,
    checkpoint: Callable[[Model], object] | None = None,
) -> tuple[Model, list[float]]:
    """Train on a GPU if there is one, from random weights or from `start`, whose shape it keeps.

    Returns the model and each step's loss. `checkpoint` gets the model so far, twenty times a run.
    """
    rng = np.random.default_rng(recipe.seed)
    start = start or untrained_model(recipe, rng)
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
    network = RegionCnn(start).to(device)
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


def untrained_model(recipe: Recipe, rng: np.random.Generator) -> Model:
    """A model of the recipe's shape with random weights."""
    widths = [input_size(recipe.filter_size), *recipe.hidden, recipe.n_max + recipe.n_sum]
    layers = tuple(
        (rng.normal(0, (2 / a) ** 0.5, (a, b)).astype(np.float32), np.zeros(b, np.float32))
        for a, b in zip(widths, widths[1:])
    )
    return Model(
        layers,
        recipe.filter_size,
        recipe.n_max,
        recipe.n_sum,
        recipe.mass_power,
        recipe.cells_across,
        recipe.layout_weight,
    )
