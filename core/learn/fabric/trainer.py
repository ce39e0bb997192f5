"""The trainer of Fabric: first on what is built on each cell, and then on triplets."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from ...arrays import NDArray
from ...attributes.lexicon import bundled_lexicon
from ...embedding.part import Parts
from ...errors import InputError
from ...language import tr
from ...measures.character.learned import Grounds
from ...measures.character.similar_character import SimilarCharacter
from ...model.fabric import FULL_COVER, POOLING_GAIN, Fabric, input_size
from ...progress import SILENT, Progress
from ..steps import Soap, StepLog, best_device, schedule
from .cities import GROUNDS, City
from .cnn import FabricCnn, Outputs
from .recipe import FabricRecipe
from .scenes import Comparisons, Scene, SceneMaker, is_learned

# Each step takes one of so many recent scenes.
_REMEMBERED = 48
_MOST_FAILURES = 200
# So many of a layer's commonest categories may get codes of their own.
_OWN_CODES = 40

# How much a cell on each of the `GROUNDS`, and then on none, counts. The rarer ones count more.
_GROUND_WEIGHTS = (3, 5, 2, 1.5, 1, 3, 3, 1)
_FORM_WEIGHT = 0.5
# A usual number of cells with mass in a view.
_USUAL_CELLS = 500
# A channel of a rectangle's fabric is usually this large, and grows by so much for each standard
# deviation of what it tells. The distance is relative to its size, so that must stay small.
_FABRIC_LEVEL, _FABRIC_SLOPE, _LEVEL_WEIGHT = 1.1, 0.8, 0.05
# Keeps the root of 0 differentiable.
_TINY = 1e-4
_HINGE_MARGIN = 0.02
_DRIFT_WEIGHT = 2

Checkpoint = Callable[[Fabric], object]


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
    network, loss = FabricCnn(start).to(device), BuiltLoss(start, cities, recipe).to(device)
    scenes = _replayed(draw_scenes(cities, start, recipe, False, rng), 2, rng)
    losses = (loss(_quickly(network, scene), scene) for scene in scenes)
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
    built_loss, parts = BuiltLoss(start, cities, recipe).to(device), SimilarCharacter(start).parts()
    generator = torch.Generator().manual_seed(recipe.seed)

    def loss_of(scene: Scene) -> Tensor:
        outputs, compared = _quickly(network, scene), cast(Comparisons, scene.comparisons)
        squared = squared_distances(outputs, scene, compared, parts)
        loss = triplet_loss(squared, compared, recipe, generator)
        if scene.built is not None and start.grounds == GROUNDS:
            return loss + recipe.cell_weight * built_loss(outputs, scene)
        return loss + _DRIFT_WEIGHT * _drift(outputs, _quickly(before, scene), scene)

    losses = map(
        loss_of, _replayed(draw_scenes(cities, start, recipe, True, rng), recipe.reuse, rng)
    )
    log = StepLog(recipe.steps, device, progress)
    return _fit(
        network, built_loss, losses, recipe.learning_rate, recipe, log, checkpoint
    ), log.losses


def draw_scenes(
    cities: Sequence[City],
    model: Fabric,
    recipe: FabricRecipe,
    compared: bool,
    rng: np.random.Generator,
) -> Iterator[Scene]:
    """Scenes without end, which have comparisons if they are to be `compared`."""
    makers = [SceneMaker(city, at, model, recipe) for at, city in enumerate(cities)]
    turns, failures = _turns(cities, rng), 0
    while failures < _MOST_FAILURES:
        drawn = makers[next(turns)].draw(compared, rng)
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
    layers[-1][1][:] = -3  # most of a cell is in no channel
    return Fabric(
        codes[[*tree.family_of, families]].astype(np.float32),
        recipe.scales,
        layers,
        recipe.mass_power,
        recipe.cells_across,
        recipe.layout_weight,
        recipe.mixing if grounds else replace(recipe.mixing, grounds=0, ground_weights=()),
        grounds=grounds,
        fabric_cover=recipe.fabric_cover,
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


def _quickly(network: FabricCnn, scene: Scene) -> Outputs:
    """The outputs, with products of 16 bits on a processor that has instructions for them."""
    able = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    with torch.autocast("cpu", torch.bfloat16, enabled=able and best_device().type == "cpu"):
        outputs: Outputs = network(scene.cells)
    return outputs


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


def _replayed(scenes: Iterator[Scene], reuse: int, rng: np.random.Generator) -> Iterator[Scene]:
    recent: deque[Scene] = deque(maxlen=_REMEMBERED)
    for scene in scenes:
        recent.append(scene)
        yield scene
        # The first few scenes would otherwise be learned by heart.
        for _ in range((reuse - 1) * len(recent) // _REMEMBERED):
            yield recent[rng.integers(len(recent))]


class BuiltLoss(nn.Module):
    """How badly the network tells each cell's ground and built form, and each rectangle's fabric.

    Each channel of the fabric must tell one thing, at one scale. The distance between two fabrics
    is then the difference between those things, as far as the points can tell them.
    """

    def __init__(self, model: Fabric, cities: Sequence[City], recipe: FabricRecipe) -> None:
        super().__init__()
        bands = max(len(city.form.bands if city.form else GROUNDS) for city in cities)
        self._form, self._fabric_weight = bands - len(GROUNDS), recipe.fabric_weight
        self.readout = nn.Parameter(torch.zeros(len(model.layers[-1][0]), self._form))
        self.usual = nn.Parameter(torch.full((self._form,), -2.5))
        # Each city has a bias of its own, which takes up how completely it was mapped.
        self.by_city = nn.Parameter(torch.zeros(len(cities), bands))

    def forward(self, outputs: Outputs, scene: Scene) -> Tensor:
        tensor = partial(torch.as_tensor, device=self.usual.device)
        form, grounds = tensor(scene.built).split([self._form, len(GROUNDS)], dim=1)
        bias = self.by_city[scene.city] - self.by_city.mean(dim=0)
        logits = torch.addmm(self.usual + bias[: self._form], outputs.hidden.float(), self.readout)
        errors = _FORM_WEIGHT * binary_cross_entropy_with_logits(logits, form, reduction="none")
        # Outlines may overlap.
        grounds = grounds / grounds.sum(dim=1, keepdim=True).clamp(min=1)
        grounds = torch.cat([grounds, 1 - grounds.sum(dim=1, keepdim=True)], dim=1)
        chances = outputs.chances + nn.functional.pad(bias[self._form :], (0, 1))
        errors = errors.sum(dim=1) - (chances.log_softmax(dim=1) * grounds) @ tensor(
            _GROUND_WEIGHTS
        )

        found, wanted = _fabrics(outputs, scene), tensor(scene.fabric)
        found, wanted = found[:, : wanted.shape[1]], wanted[:, : found.shape[1]]
        levels = found.mean(dim=0)
        misfit = ((found - levels) / _FABRIC_SLOPE - wanted).square().mean()
        misfit = misfit + _LEVEL_WEIGHT * (levels - _FABRIC_LEVEL).square().mean()
        return _cover(scene, errors) @ errors + self._fabric_weight * misfit


def squared_distances(
    outputs: Outputs, scene: Scene, compared: Comparisons, parts: Parts
) -> Tensor:
    """The whole measure between all of a scene's rectangles, from the network's outputs."""
    total = outputs.fabric.new_tensor(compared.counted)
    for part in filter(is_learned, parts):
        if isinstance(part, Grounds):
            cover = total.new_tensor(scene.cells.mass).clamp(max=FULL_COVER)
            grounds = outputs.chances[:, :-1].exp() * cover[:, None]
            vectors = part.curve(_pooled(compared.windows, grounds, scene) + _TINY**2)
        else:
            vectors = _fabrics(outputs, scene)
        total = total + part.batch(vectors, vectors)
    return total


def _fabrics(outputs: Outputs, scene: Scene) -> Tensor:
    return (POOLING_GAIN * _pooled(scene.members, outputs.fabric, scene)).log1p()


def _pooled(weights: NDArray[Any], values: Tensor, scene: Scene) -> Tensor:
    """Each rectangle's sums of the cells' `values`, by `weights` (view, box, cell)."""
    tensor, cells = partial(torch.as_tensor, device=values.device), scene.cells
    grid = values.new_zeros(cells.shape[0] * cells.inner**2, values.shape[1])
    grid = grid.index_copy(0, tensor(cells.flat), values).unflatten(0, (len(weights), -1))
    # One view after another, for the reason that `product` gives.
    views = zip(tensor(weights.astype(np.float32)), grid)
    return torch.cat([boxes @ own for boxes, own in views])[tensor(scene.kept)]


def _drift(outputs: Outputs, before: Outputs, scene: Scene) -> Tensor:
    """How far the grounds have moved from an earlier network's, for a city without outlines."""
    divergences = (before.chances.exp() * (before.chances - outputs.chances)).sum(dim=1)
    return _cover(scene, divergences) @ divergences


def triplet_loss(
    squared: Tensor, compared: Comparisons, recipe: FabricRecipe, generator: torch.Generator
) -> Tensor:
    """Every two rectangles that a query faces make a triplet with it.

    The one that is truly more like the query is the positive, and the triplet weighs as much as
    the two differ in that. Both lie far from the query.
    """
    truth, far = (
        torch.as_tensor(each, device=squared.device) for each in (compared.truth, compared.far)
    )
    faced = _faced(squared.detach(), far, recipe, generator)
    distances = (squared.gather(1, faced) + _TINY).sqrt()
    unlike, far = torch.cdist(truth, truth).square().gather(1, faced), far.gather(1, faced)
    positive, negative = distances[:, :, None], distances[:, None, :]
    weights = (unlike[:, None, :] - unlike[:, :, None]).relu() * (far[:, None, :] & far[:, :, None])
    if recipe.ratio_loss:
        penalties = softplus((positive / (positive + negative) - 0.5) / recipe.softness)
    else:
        penalties = (1 + (positive - negative) / _HINGE_MARGIN).relu()
    return 4 * (weights * penalties).mean()


def _faced(
    squared: Tensor, far: Tensor, recipe: FabricRecipe, generator: torch.Generator
) -> Tensor:
    """The rectangles that each query faces: its nearest far ones, and a few at random."""
    count = min(recipe.faced, len(far))
    mined = count * 4 // 5 * recipe.mining
    nearest = squared.masked_fill(~far, torch.inf).topk(mined, largest=False)[1]
    others = torch.randint(len(far), (len(far), count - mined), generator=generator)
    return torch.cat([nearest, others.to(far.device)], dim=1)


def _cover(scene: Scene, like: Tensor) -> Tensor:
    """The weight of each cell in a mean over the scene."""
    cover = like.new_tensor(scene.cells.mass / FULL_COVER).clamp(max=1)
    return cover / (_USUAL_CELLS * scene.cells.shape[0])
