"""Fabric's losses: on what is built on each cell, and on triplets of rectangles."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from ...arrays import NDArray
from ...embedding.part import Parts
from ...measures.character.learned import Grounds
from ...model.fabric import FULL_COVER, POOLING_GAIN
from .cities import GROUNDS
from .recipe import FabricRecipe
from .scenes import Rectangles, Scene, is_learned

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
