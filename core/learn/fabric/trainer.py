"""The triplet trainer of Fabric."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from ...arrays import NDArray
from ...attributes.lexicon import bundled_lexicon
from ...errors import InputError
from ...language import tr
from ...model.fabric import FAMILIES, Fabric, with_unknown
from ...model.fabric_inputs import input_size
from ...model.mixing import Mixing
from ...progress import SILENT, Progress
from ..soap import Soap
from ..steps import StepLog, best_device, schedule
from .cities import City
from .cnn import FabricCnn
from .losses import readout_loss, scene_loss
from .recipe import FabricRecipe
from .scenes import Scene, make_scene, scene_side
from .surveys import draw_survey

# Each step takes one of so many recent scenes.
_REMEMBERED = 48
_MOST_FAILURES = 200
# So many of a layer's commonest categories may get codes of their own.
_OWN_CODES = 40


def train_fabric(
    cities: Sequence[City],
    recipe: FabricRecipe,
    start: Fabric | None = None,
    progress: Progress = SILENT,
    checkpoint: Callable[[Fabric], object] | None = None,
) -> tuple[Fabric, list[float]]:
    """Train on a GPU if there is one, from random weights or from `start`, whose shape it keeps.

    Returns the model and each step's loss. `checkpoint` gets the model so far, twenty times a run.
    """
    rng = np.random.default_rng(recipe.seed)
    start = start or untrained_fabric(recipe, rng)
    if recipe.own_codes:
        start = _with_own_codes(start, cities[0])
    recipe = replace(recipe, cells_across=start.cells_across)
    return fit(
        start,
        _replayed(draw_scenes(cities, start, recipe, rng), recipe, rng),
        recipe,
        max(len(city.form.bands) if city.form else 0 for city in cities),
        progress,
        checkpoint,
    )


def fit(
    start: Fabric,
    scenes: Iterator[Scene],
    recipe: FabricRecipe,
    bands: int = 0,
    progress: Progress = SILENT,
    checkpoint: Callable[[Fabric], object] | None = None,
) -> tuple[Fabric, list[float]]:
    """Take one step on each scene. Their built form has so many `bands`."""
    device = best_device()
    log = StepLog(recipe.steps, device, progress)
    network, generator = FabricCnn(start).to(device), torch.Generator().manual_seed(recipe.seed)
    readout = torch.zeros((start.n_sum, max(bands, 1)), device=device, requires_grad=True)
    parameters = [*network.parameters(), readout]
    optimisers = [
        Soap(each, recipe.weight_decay * (each is not network.log_codes)) for each in parameters
    ]
    for step, scene in zip(range(1, recipe.steps + 1), scenes):
        fabrics = network.fabrics(scene)
        loss = scene_loss(fabrics, scene, start.layout_weight, recipe, generator)
        loss = loss + recipe.readout * readout_loss(fabrics, scene, readout)
        for each in parameters:
            each.grad = None
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        for optimiser in optimisers:
            optimiser.step(recipe.learning_rate * schedule(step / recipe.steps))
        if log.add(loss.item()) and checkpoint:
            checkpoint(network.export())
    return network.export(), log.losses


def untrained_fabric(recipe: FabricRecipe, rng: np.random.Generator) -> Fabric:
    """A model of the recipe's shape with random weights. Each family starts in one channel."""
    codes = np.exp(rng.normal(-3, 1, (FAMILIES + 1, recipe.code_size)))
    codes[np.arange(FAMILIES), rng.permutation(FAMILIES) % recipe.code_size] = 1
    widths = [input_size(recipe.code_size, recipe.scales), *recipe.hidden, recipe.n_sum]
    layers = tuple(
        (rng.normal(0, a**-0.5, (a, b)).astype(np.float32), np.zeros(b, np.float32))
        for a, b in zip(widths, widths[1:])
    )
    settings = recipe.mass_power, recipe.cells_across, recipe.layout_weight
    return Fabric(codes.astype(np.float32), recipe.scales, layers, *settings, Mixing())


def draw_scenes(
    cities: Sequence[City], model: Fabric, recipe: FabricRecipe, rng: np.random.Generator
) -> Iterator[Scene]:
    """Scenes without end. Larger cities come more often, and so do those with built form."""
    odds = np.array([len(city.xy) ** 0.35 * (1 if city.form else 0.4) for city in cities])
    meanings, families = [_meanings(model, city) for city in cities], bundled_lexicon().families
    failures = 0
    while failures < _MOST_FAILURES:
        number = rng.choice(len(cities), p=odds / odds.sum())
        city = cities[number]
        survey = draw_survey(city, meanings[number], families, scene_side(model), recipe, rng)
        scene = make_scene(survey, city.form, model, recipe, rng)
        failures = 0 if scene else failures + 1
        if scene:
            yield scene
    raise InputError(
        tr(
            "Too few places of about {:,.0f} m have enough points to learn from. Use a larger "
            "layer or another region size."
        ).format(recipe.region_size)
    )


def _replayed(
    scenes: Iterator[Scene], recipe: FabricRecipe, rng: np.random.Generator
) -> Iterator[Scene]:
    recent: deque[Scene] = deque(maxlen=_REMEMBERED)
    for scene in scenes:
        recent.append(scene)
        yield scene
        # The first few scenes would otherwise be learned by heart.
        for _ in range((recipe.reuse - 1) * len(recent) // _REMEMBERED):
            yield recent[rng.integers(len(recent))]


def _with_own_codes(model: Fabric, city: City) -> Fabric:
    """The same model, in which a layer's commonest categories have codes that can move alone."""
    totals = np.bincount(city.categories, city.amounts, len(city.keys))
    common = np.argsort(-totals, kind="stable")[:_OWN_CODES]
    vocabulary = tuple(city.keys[index] for index in common)
    return replace(model, vocabulary=vocabulary, own_codes=model.codes(city.keys)[common])


def _meanings(model: Fabric, city: City) -> NDArray[np.float32]:
    """Each category's shares of the rows of `FabricCnn`'s codes."""
    own = np.array([[key == word for word in model.vocabulary] for key in city.keys], bool)
    families = with_unknown(bundled_lexicon().family_shares(city.keys))
    return np.hstack([families * ~own.any(axis=1, keepdims=True), own]).astype(np.float32)
