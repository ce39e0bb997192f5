"""The triplet loss of Fabric. A positive is another place, which is truly more like the query."""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ...embedding.distance import batch_gaps
from .recipe import FabricRecipe
from .scenes import Scene

# Keeps the root of a distance of 0 differentiable.
_TINY = 1e-4
_HINGE_MARGIN = 0.02


def scene_loss(
    fabrics: Tensor, scene: Scene, share: float, recipe: FabricRecipe, generator: torch.Generator
) -> Tensor:
    """The loss on the whole measure, in which the CNN has this `share`."""
    tensor = partial(torch.as_tensor, device=fabrics.device)
    whole = (1 - share) * tensor(scene.counted) + share * batch_gaps(fabrics, fabrics)
    truth, far = tensor(scene.truth), tensor(scene.far)
    unlike = torch.cdist(truth, truth).square()
    faced = _faced(whole.detach(), far, recipe, generator)
    distances = (whole.gather(1, faced) + _TINY).sqrt()
    return _triplet_loss(distances, unlike.gather(1, faced), far.gather(1, faced), recipe)


def readout_loss(fabrics: Tensor, scene: Scene, readout: Tensor) -> Tensor:
    """The error of a linear prediction of the built form, whose gradient is the less noisy."""
    built = torch.as_tensor(scene.built, device=fabrics.device)
    predicted = (fabrics - fabrics.mean(dim=0).detach()) @ readout[:, : built.shape[1]]
    return (predicted - built).square().sum(dim=1).mean()


def _faced(
    squared: Tensor, far: Tensor, recipe: FabricRecipe, generator: torch.Generator
) -> Tensor:
    """The places that each query faces: its nearest far ones, and a few at random."""
    count = min(recipe.faced, len(far))
    mined = count * 4 // 5 * recipe.mining
    nearest = squared.masked_fill(~far, torch.inf).topk(mined, largest=False)[1]
    others = torch.randint(len(far), (len(far), count - mined), generator=generator)
    return torch.cat([nearest, others.to(far.device)], dim=1)


def _triplet_loss(distances: Tensor, unlike: Tensor, far: Tensor, recipe: FabricRecipe) -> Tensor:
    """Every two places that a query faces make a triplet with it.

    The one that is truly more like the query is the positive, and the triplet weighs as much as
    the two differ in that.
    """
    positive, negative = distances[:, :, None], distances[:, None, :]
    weights = (unlike[:, None, :] - unlike[:, :, None]).relu() * (far[:, None, :] & far[:, :, None])
    if recipe.ratio_loss:
        penalties = softplus((positive / (positive + negative) - 0.5) / recipe.softness)
    else:
        penalties = (1 + (positive - negative) / _HINGE_MARGIN).relu()
    return 4 * (weights * penalties).mean()
