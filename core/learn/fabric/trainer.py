"""The trainer of Fabric: first on what is built on each cell, and then on triplets."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ...attributes.lexicon import bundled_lexicon
from ...errors import InputError
from ...language import tr
from ...measures.character.similar_character import SimilarCharacter
from ...model.fabric import Fabric
from ...model.fabric_inputs import input_size
from ...progress import SILENT, Progress
from ..soap import Soap
from ..steps import StepLog, best_device, schedule
from .cities import GROUNDS, City
from .cnn import FabricCnn
from .losses import CellLoss, drift_loss, squared_distances, triplet_loss
from .recipe import FabricRecipe
from .scenes import Rectangles, Scene, SceneMaker

# Each step takes one of so many recent scenes.
_REMEMBERED = 48
_MOST_FAILURES = 200
# So many of a layer's commonest categories may get codes of their own.
_OWN_CODES = 40
_DRIFT_WEIGHT = 2

Checkpoint = Callable[[Fabric], object]
Drawn = TypeVar("Drawn")


def train_fabric(
    cities: Sequence[City],
    recipe: FabricRecipe,
    start: Fabric | None = None,
    progress: Progress = SILENT,
    checkpoint: Checkpoint | None = None,
) -> tuple[Fabric, list[float]]:
    """Train on a GPU if there is one, from random weights or from `start`, whose shape it keeps.

    Only a new network has the first stage, and it learns grounds only if a city has built form.
    Returns the model and the loss of each step on triplets. `checkpoint` gets the model so far,
    twenty times in each stage.
    """
    if start is None:
        built = [city for city in cities if city.form]
        start = untrained_fabric(recipe, GROUNDS if built else ())
        if built:
            start, _ = learn_cells(start, built, recipe, progress.part(0, 0.4), checkpoint)
            progress = progress.part(0.4, 1)
    if recipe.own_codes:
        start = _with_own_codes(start, cities[0])
    recipe = replace(recipe, cells_across=start.cells_across)
    return learn_triplets(start, cities, recipe, progress, checkpoint)


def learn_cells(
    start: Fabric,
    cities: Sequence[City],
    recipe: FabricRecipe,
    progress: Progress = SILENT,
    checkpoint: Checkpoint | None = None,
) -> tuple[Fabric, list[float]]:
    """The first stage, on cities with built form."""
    rng, device = np.random.default_rng((recipe.seed, 1)), best_device()
    makers = [SceneMaker(city, at, start, recipe) for at, city in enumerate(cities)]
    scenes = (makers[at].cells(rng) for at in _turns(cities, rng))
    network, loss = FabricCnn(start).to(device), _cell_loss(start, cities).to(device)

    def loss_of(scene: Scene) -> Tensor:
        with _quick_products():
            outputs = network(scene.cells)
        return loss(*outputs, scene)

    losses = map(loss_of, _replayed(scenes, 2, rng))
    log = StepLog(recipe.cell_steps, device, progress)
    return _fit(network, loss, losses, recipe.cell_rate, recipe, log, checkpoint), log.losses


def learn_triplets(
    start: Fabric,
    cities: Sequence[City],
    recipe: FabricRecipe,
    progress: Progress = SILENT,
    checkpoint: Checkpoint | None = None,
) -> tuple[Fabric, list[float]]:
    """The second stage. Where a city has no outlines, the grounds keep near to those of `start`."""
    rng, device = np.random.default_rng((recipe.seed, 2)), best_device()
    network, before = FabricCnn(start).to(device), FabricCnn(start).to(device).requires_grad_(False)
    cell_loss, parts = _cell_loss(start, cities).to(device), SimilarCharacter(start).parts()
    generator = torch.Generator().manual_seed(recipe.seed)

    def loss_of(drawn: tuple[Scene, Rectangles]) -> Tensor:
        scene, rectangles = drawn
        with _quick_products():
            shares, chances = network(scene.cells)
            known = scene.built is not None and start.grounds == GROUNDS
            earlier = None if known else before(scene.cells)[1]
        squared = squared_distances(shares, chances, scene, rectangles, parts)
        loss = triplet_loss(squared, rectangles, recipe, generator)
        if earlier is None:
            return loss + recipe.cell_weight * cell_loss(shares, chances, scene)
        return loss + _DRIFT_WEIGHT * drift_loss(chances, earlier, scene)

    losses = map(loss_of, _replayed(draw_scenes(cities, start, recipe, rng), recipe.reuse, rng))
    log = StepLog(recipe.steps, device, progress)
    return _fit(
        network, cell_loss, losses, recipe.learning_rate, recipe, log, checkpoint
    ), log.losses


def draw_scenes(
    cities: Sequence[City], model: Fabric, recipe: FabricRecipe, rng: np.random.Generator
) -> Iterator[tuple[Scene, Rectangles]]:
    """Scenes with rectangles, without end."""
    makers = [SceneMaker(city, at, model, recipe) for at, city in enumerate(cities)]
    turns, failures = _turns(cities, rng), 0
    while failures < _MOST_FAILURES:
        drawn = makers[next(turns)].rectangles(rng)
        failures = 0 if drawn else failures + 1
        if drawn:
            yield drawn
    raise InputError(
        tr(
            "Too few places of about {:,.0f} m have enough points to learn from. Use a larger "
            "layer or another region size."
        ).format(recipe.region_size)
    )


def untrained_fabric(recipe: FabricRecipe, grounds: tuple[str, ...] = GROUNDS) -> Fabric:
    """A model of the recipe's shape with random weights. Each family starts in one channel."""
    rng, tree = np.random.default_rng(recipe.seed), bundled_lexicon().tree
    families = len(tree.families)
    codes = np.exp(rng.normal(-2.5, 1, (families + 1, recipe.code_size)))
    codes[np.arange(families), rng.permutation(families) % recipe.code_size] = 1
    inputs = input_size(recipe.code_size, recipe.scales)
    widths = [inputs, *recipe.hidden, recipe.n_fabric + len(grounds)]
    layers = tuple(
        (rng.normal(0, a**-0.5, (a, b)).astype(np.float32), np.zeros(b, np.float32))
        for a, b in zip(widths, widths[1:])
    )
    layers[-1][1][recipe.n_fabric :] = -2.5  # most cells lie on no ground
    return Fabric(
        codes[[*tree.family_of, families]].astype(np.float32),
        recipe.scales,
        layers,
        recipe.mass_power,
        recipe.cells_across,
        recipe.layout_weight,
        recipe.mixing if grounds else replace(recipe.mixing, grounds=0),
        grounds=grounds,
        size_weights=rng.normal(0, 0.2, widths[1]).astype(np.float32),
    )


def _fit(
    network: FabricCnn,
    head: nn.Module,
    losses: Iterator[Tensor],
    rate: float,
    recipe: FabricRecipe,
    log: StepLog,
    checkpoint: Checkpoint | None,
) -> Fabric:
    """Take the log's number of steps. The `head` holds the weights that only the loss has."""
    matrices = [Soap(each, recipe.weight_decay) for each in network.weights]
    others = [network.code_steps, network.size_weights, *network.biases, *head.parameters()]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=recipe.weight_decay)
    for step, loss in zip(range(1, log.steps + 1), losses):
        network.zero_grad()
        head.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_([*network.weights, *others], 1)
        now = rate * schedule(step / log.steps)
        for optimiser in matrices:
            optimiser.step(now)
        adam.param_groups[0]["lr"] = 2 * now
        adam.step()
        if log.add(loss.item()) and checkpoint:
            checkpoint(network.export())
    return network.export()


def _quick_products() -> torch.autocast:
    """Products of 16 bits, on a processor that has instructions for them."""
    able = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.autocast("cpu", torch.bfloat16, enabled=able and best_device().type == "cpu")


def _cell_loss(model: Fabric, cities: Sequence[City]) -> CellLoss:
    bands = max(len(city.form.bands if city.form else GROUNDS) for city in cities)
    return CellLoss(model.n_fabric, bands, len(cities))


def _with_own_codes(model: Fabric, city: City) -> Fabric:
    """A copy of a model, in which a layer's commonest categories have codes that can move alone."""
    totals = np.bincount(city.entries.categories, city.entries.amounts, len(city.keys))
    common = np.argsort(-totals, kind="stable")[:_OWN_CODES]
    vocabulary = tuple(city.keys[index] for index in common)
    return replace(model, vocabulary=vocabulary, own_codes=model.codes(city.keys)[common])


def _turns(cities: Sequence[City], rng: np.random.Generator) -> Iterator[int]:
    """Cities' numbers without end. Larger cities come more often, and so do those with form."""
    odds = np.array([len(city.entries.xy) ** 0.35 * (1 if city.form else 0.4) for city in cities])
    while True:
        yield int(rng.choice(len(cities), p=odds / odds.sum()))


def _replayed(scenes: Iterator[Drawn], reuse: int, rng: np.random.Generator) -> Iterator[Drawn]:
    recent: deque[Drawn] = deque(maxlen=_REMEMBERED)
    for scene in scenes:
        recent.append(scene)
        yield scene
        # The first few scenes would otherwise be learned by heart.
        for _ in range((reuse - 1) * len(recent) // _REMEMBERED):
            yield recent[rng.integers(len(recent))]
