"""The losses, on the distance that the search uses."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ...embedding.distance import eased, mix_gap
from .recipe import Recipe

# Keeps roots and logarithms of a distance of 0 differentiable.
_TINY = 1e-4
# Stands for the squared distance to a region that is no rival.
_FAR = 1e4
# How many rivals a query faces, and the power of the soft minimum over them.
_FACED, _HARDNESS = 16, 24
# A rival that predicts hidden categories lies at least this many cells from the query.
_APART = 2


def batch_loss(
    layouts: Tensor, mix: Tensor, gaps: Tensor, hidden: Tensor, recipe: Recipe
) -> Tensor:
    """The loss of a `TripletBatch`'s regions, on mix and layout together and on layout alone."""
    (size, count), weight = gaps.shape, recipe.layout_weight
    queries, rivals, copies = slice(size), slice(size, size + count), slice(size + count, None)
    hard = (len(layouts[copies]) - size) // 2
    owners = torch.cat([torch.arange(length, device=gaps.device) for length in (size, hard, hard)])
    to_copies = _gaps(layouts[owners, None], layouts[copies, None]).flatten()

    # Rivals are chosen without gradients, which only the few that are faced need.
    to_rivals = _gaps(layouts[queries].detach(), layouts[rivals].detach())

    def face(squared: Tensor) -> tuple[Tensor, Tensor]:
        order = squared if recipe.mining else _in_turn(squared)
        _, chosen = order.masked_fill(gaps < 0, _FAR).topk(min(_FACED, count), largest=False)
        faced = layouts.index_select(0, size + chosen.flatten()).view(*chosen.shape, -1)
        layout = _gaps(layouts[queries, None], faced)[:, 0]
        return chosen, layout.masked_fill(gaps.gather(1, chosen) < 0, _FAR)

    alone = _triplet_loss(to_copies, face(to_rivals)[1], recipe.layout_margin, recipe)
    if not recipe.joint_share:
        return alone

    mixes = _mix_term(mix[queries], mix[rivals], weight)
    chosen, layout = face(mixes + weight * eased(to_rivals))
    faced = mixes.gather(1, chosen) + weight * eased(layout)
    own = _mix_term(mix[owners, None], mix[copies, None], weight).flatten()
    joint = _triplet_loss(own + weight * eased(to_copies), faced, recipe.margin, recipe)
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


def _gaps(queries: Tensor, others: Tensor) -> Tensor:
    """The squared difference of each query and each of the others, relative to the query."""
    norms = queries.square().sum(dim=-1, keepdim=True)
    squared = norms + others.square().sum(dim=-1)[..., None, :] - 2 * queries @ others.mT
    return squared.clamp(min=0) / norms.clamp(min=1)


def _mix_term(queries: Tensor, others: Tensor, layout_weight: float) -> Tensor:
    norms = queries.square().sum(dim=-1, keepdim=True).clamp(min=1)
    surplus = (queries == 0).to(others.dtype) @ others.square().mT / norms
    term: Tensor = (1 - layout_weight) * mix_gap(_gaps(queries, others), surplus, layout_weight)
    return term
