"""The losses, on the distance that the search uses."""

from __future__ import annotations

import torch
from torch import Tensor

from .recipe import Recipe

# Stands for the distance to a region that is no rival.
_FAR = 1e3
# Keeps roots and logarithms of a distance of 0 differentiable.
_TINY = 1e-6
# The power of the soft minimum over rivals: the higher, the more the very nearest counts.
_HARDNESS = 16


def batch_loss(
    layouts: Tensor, mix: Tensor, rivals: Tensor, hidden: Tensor, recipe: Recipe
) -> Tensor:
    """The loss of a `Batch`'s regions, on mix and layout together and on layout alone."""
    size, weight = len(rivals), recipe.layout_weight
    layout = _squared_distances(layouts, size, recipe.evening)
    joint = (1 - weight) * _squared_distances(mix, size, recipe.evening) + weight * layout
    return (
        recipe.joint_share * triplet_loss(joint, rivals, recipe)
        + (1 - recipe.joint_share) * triplet_loss(layout, rivals, recipe)
        + recipe.hidden_weight * _hidden_loss(joint[0], rivals, hidden)
    )


def triplet_loss(squared: Tensor, rivals: Tensor, recipe: Recipe) -> Tensor:
    """The mean penalty, from each query's squared distances to the positives and hard negatives.

    `squared[0]` has the true distances and `squared[1]` those at which rivals are met.
    """
    size = len(rivals)
    true, evened = (squared + _TINY).sqrt()
    positive, spoilt = true.diagonal(), true[:, size:].diagonal()
    others = evened[:, :size].masked_fill(~rivals, _FAR)
    if recipe.mining:
        # A soft minimum, so that the few nearest rivals all get a gradient.
        nearest = (-(-_HARDNESS * others.log()).logsumexp(dim=1) / _HARDNESS).exp()
        plain = _penalty(positive, nearest, recipe)
    else:
        each = _penalty(positive[:, None], others, recipe)
        plain = each.sum(dim=1) / rivals.sum(dim=1).clamp(min=1)
    return torch.cat([plain, _penalty(positive[: len(spoilt)], spoilt, recipe)]).mean()


def _penalty(positive: Tensor, negative: Tensor, recipe: Recipe) -> Tensor:
    if recipe.ratio_loss:
        return torch.relu(positive / (positive + negative) - recipe.margin)
    return torch.relu(positive - negative + recipe.margin)


def _hidden_loss(squared: Tensor, rivals: Tensor, hidden: Tensor) -> Tensor:
    """The share of the hidden counts' variance that each query's nearest rivals fail to predict."""
    size = len(rivals)
    nearness = -4 * (squared[:, :size] + _TINY).masked_fill(~rivals, _FAR).log()
    truth, guess = hidden[:size], nearness.softmax(dim=1) @ hidden[size:]
    return (guess - truth).square().sum() / ((truth - truth.mean(dim=0)).square().sum() + size)


def _squared_distances(vectors: Tensor, size: int, evening: float) -> Tensor:
    """From each of the first `size` vectors to the others, relative to its own length.

    First as they are, then with their lengths brought towards the query's. A whole city offers
    rivals of any total, but a batch would let the network tell them apart by totals alone.
    """
    lengths = vectors.norm(dim=1).clamp(min=1e-2)
    units = vectors / lengths[:, None]
    cosines = units[:size] @ units[size:].T
    ratios = lengths[size:] / lengths[:size, None]
    ratios = torch.stack([ratios, ratios ** (1 - evening)])
    return (1 + ratios * (ratios - 2 * cosines)).clamp(min=0)
