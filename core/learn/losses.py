"""The triplet losses, on the distance that the search uses."""

from __future__ import annotations

import torch
from torch import Tensor

from .recipe import Recipe

# Stands for the distance to a region that is no rival.
_FAR = 1e3


def batch_loss(layouts: Tensor, mix: Tensor, rivals: Tensor, recipe: Recipe) -> Tensor:
    """The loss of a `Batch`'s regions, on mix and layout together and on layout alone."""
    size, weight = len(rivals), recipe.layout_weight
    layout = _squared_distances(layouts, size)
    joint = (1 - weight) * _squared_distances(mix, size) + weight * layout
    return recipe.joint_share * _triplet_loss(joint, rivals, recipe) + (
        1 - recipe.joint_share
    ) * _triplet_loss(layout, rivals, recipe)


def _squared_distances(vectors: Tensor, size: int) -> Tensor:
    """From each of the first `size` vectors to all the others, relative to its own length."""
    queries, others = vectors[:size], vectors[size:]
    lengths = queries.square().sum(dim=1, keepdim=True)
    gaps = lengths + others.square().sum(dim=1) - 2 * queries @ others.T
    return gaps.clamp(min=0) / lengths.clamp(min=1e-3)


def _triplet_loss(squared: Tensor, rivals: Tensor, recipe: Recipe) -> Tensor:
    size = len(rivals)
    distances = (squared + 1e-6).sqrt()
    positive = distances.diagonal()
    others = distances[:, :size].masked_fill(~rivals, _FAR)
    spoilt = distances[:, size:].diagonal()
    hard = _penalty(positive[: len(spoilt)], spoilt, recipe).sum()
    if recipe.mining:
        # A soft minimum, so that the few nearest negatives all get a gradient.
        nearest = (-(-recipe.hardness * others.log()).logsumexp(dim=1) / recipe.hardness).exp()
        plain = _penalty(positive, nearest, recipe)
    else:
        plain = _penalty(positive[:, None], others, recipe).sum(dim=1) / rivals.sum(1).clamp(min=1)
    return (plain.sum() + hard) / (size + len(spoilt))


def _penalty(positive: Tensor, negative: Tensor, recipe: Recipe) -> Tensor:
    if recipe.ratio_loss:
        return torch.relu(positive / (positive + negative) - recipe.margin)
    return torch.relu(positive - negative + recipe.margin)
