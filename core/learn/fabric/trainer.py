"""The trainer of Fabric: first on what is built on each cell, and then on triplets."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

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
from .cnn import FabricCnn
from .recipe import FabricRecipe
from .scenes import Rectangles, Scene, SceneMaker, is_learned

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
# The shares of the fabric are small numbers, so their readout must be large.
_READOUT_GAIN = 4
# Keeps the root of 0 differentiable.
_TINY = 1e-4
_HINGE_MARGIN = 0.02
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


class CellLoss(nn.Module):
    """The cross-entropy of each cell's ground, and of its built form as read from its fabric.

    Each city has a bias of its own, which takes up how completely it was mapped.
    """

    def __init__(self, n_fabric: int, bands: int, cities: int) -> None:
        super().__init__()
        self._form = bands - len(GROUNDS)
        self.readout = nn.Parameter(torch.zeros(n_fabric, self._form))
        self.usual = nn.Parameter(torch.full((self._form,), -2.5))
        self.by_city = nn.Parameter(torch.zeros(cities, bands))

    def forward(self, shares: Tensor, chances: Tensor, scene: Scene) -> Tensor:
        tensor = partial(torch.as_tensor, device=shares.device)
        form, grounds = tensor(scene.built).split([self._form, len(GROUNDS)], dim=1)
        bias = self.by_city[scene.city] - self.by_city.mean(dim=0)
        logits = torch.addmm(self.usual + bias[: self._form], shares, _READOUT_GAIN * self.readout)
        errors = _FORM_WEIGHT * binary_cross_entropy_with_logits(logits, form, reduction="none")
        # Outlines may overlap.
        grounds = grounds / grounds.sum(dim=1, keepdim=True).clamp(min=1)
        grounds = torch.cat([grounds, 1 - grounds.sum(dim=1, keepdim=True)], dim=1)
        chances = (chances + nn.functional.pad(bias[self._form :], (0, 1))).log_softmax(dim=1)
        errors = errors.sum(dim=1) - (chances * grounds) @ tensor(_GROUND_WEIGHTS)
        return _cover(scene, shares) @ errors


def drift_loss(chances: Tensor, before: Tensor, scene: Scene) -> Tensor:
    """How far the grounds have moved from an earlier network's, for a city without outlines."""
    return _cover(scene, chances) @ (before.exp() * (before - chances)).sum(dim=1)


def squared_distances(
    shares: Tensor, chances: Tensor, scene: Scene, rectangles: Rectangles, parts: Parts
) -> Tensor:
    """The whole measure between all of a scene's rectangles, from the network's outputs."""
    tensor, cells = partial(torch.as_tensor, device=shares.device), scene.cells
    mass = tensor(cells.mass)[:, None]

    def pooled(weights: NDArray[Any], values: Tensor) -> Tensor:
        grid = values.new_zeros(cells.shape[0] * cells.inner**2, values.shape[1])
        grid = grid.index_copy(0, tensor(cells.index), values).unflatten(0, (len(weights), -1))
        return (tensor(weights).float() @ grid).flatten(0, 1)[tensor(rectangles.kept)]

    total = tensor(rectangles.counted).float()
    for part in filter(is_learned, parts):
        if isinstance(part, Grounds):
            grounds = chances[:, :-1].exp() * mass.clamp(max=FULL_COVER)
            vectors = part.curve(pooled(rectangles.windows, grounds) + _TINY**2)
        else:
            vectors = (POOLING_GAIN * pooled(rectangles.members, shares * mass)).log1p()
        total = total + part.batch(vectors, vectors)
    return total


def triplet_loss(
    squared: Tensor, rectangles: Rectangles, recipe: FabricRecipe, generator: torch.Generator
) -> Tensor:
    """Every two rectangles that a query faces make a triplet with it.

    The one that is truly more like the query is the positive, and the triplet weighs as much as
    the two differ in that. Both lie far from the query.
    """
    truth, far = (torch.as_tensor(each, device=squared.device) for each in rectangles[-2:])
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
