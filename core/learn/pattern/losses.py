"""The losses, on the distance that the search uses."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ...embedding.distance import batch_gaps
from ...embedding.part import Parts
from ...embedding.vectors import NETWORK
from .recipe import Recipe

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


def batch_loss(
    parts: Parts, vectors: Mapping[str, Tensor], gaps: Tensor, hidden: Tensor, recipe: Recipe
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


def _triplet_loss(copies: Tensor, rivals: Tensor, margin: float, recipe: Recipe) -> Tensor:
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


def _penalty(positive: Tensor, negative: Tensor, margin: float, recipe: Recipe) -> Tensor:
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
