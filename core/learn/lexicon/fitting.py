"""Fitting the network that guesses kinds, and rounding it to a small file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ...attributes.lexicon.lexicon import Guesser
from ...attributes.lexicon.spelling import hashed_pieces

_BATCH = 1024
# A piece's numbers are rounded to this many steps on each side of 0.
_STEPS = 7


class Lesson(NamedTuple):
    """Plain words with the chances of their kinds. `NO_KIND` stands for no place."""

    words: str
    chances: dict[int, float]
    weight: float


@dataclass(frozen=True)
class GuesserRecipe:
    buckets: int = 2**17
    width: int = 48
    units: int = 192
    epochs: int = 14
    # The share of a label's pieces that a lesson hides, so that no piece decides alone.
    hidden_share: float = 0.4
    seed: int = 0


def fit_guesser(lessons: Sequence[Lesson], kinds: int, recipe: GuesserRecipe) -> Guesser:
    torch.manual_seed(recipe.seed)
    generator = np.random.default_rng(recipe.seed)
    rows = [np.array(hashed_pieces(lesson.words), np.int64) % recipe.buckets for lesson in lessons]
    targets, chances = _targets(lessons, kinds)
    # A piece that no lesson has stays at 0, and so says nothing.
    pieces = torch.zeros(recipe.buckets, recipe.width)
    squares = torch.full((recipe.buckets, 1), 1e-12)
    first, last = nn.Linear(recipe.width, recipe.units), nn.Linear(recipe.units, kinds + 1)
    network = nn.Sequential(nn.Dropout(0.1), first, nn.ReLU(), last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    orders = np.concatenate([generator.permutation(len(rows)) for _ in range(recipe.epochs)])
    batches = np.array_split(orders, len(orders) // _BATCH + 1)
    for step, batch in enumerate(batches):
        pace = 1 - step / len(batches)
        optimiser.param_groups[0]["lr"] = 0.005 * pace
        sizes = np.array([len(rows[lesson]) for lesson in batch], np.int64)
        flat = np.concatenate([rows[lesson] for lesson in batch])
        kept = generator.random(len(flat)) >= recipe.hidden_share
        scales = kept / np.repeat(np.sqrt(sizes) * (1 - recipe.hidden_share), sizes)
        used, places = map(torch.from_numpy, np.unique(flat, return_inverse=True))
        vectors = pieces[used].requires_grad_()
        inputs = nn.functional.embedding_bag(
            places,
            vectors,
            torch.from_numpy(np.cumsum(sizes) - sizes),
            mode="sum",
            per_sample_weights=torch.from_numpy(scales).float(),
        )
        logs = network(inputs).log_softmax(1).gather(1, targets[batch])
        optimiser.zero_grad()
        (-(logs * chances[batch]).sum(1).mean()).backward()
        optimiser.step()
        # Adagrad on the rows in use, since a step over the whole table would be most of the work.
        squares[used] += vectors.grad.square().mean(1, keepdim=True)
        pieces[used] -= 0.2 * pace * vectors.grad / squares[used].sqrt()
    step_size = float(np.quantile(pieces.abs().numpy(), 0.999)) / _STEPS
    return Guesser(
        (pieces / step_size).round().clamp(-127, 127).numpy().astype(np.int8),
        *(
            np.ascontiguousarray(tensor.detach().numpy())
            for tensor in (first.weight.T * step_size, first.bias, last.weight.T, last.bias)
        ),
    )


def _targets(lessons: Sequence[Lesson], kinds: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Each lesson's likeliest kinds, and their chances times its weight."""
    targets = np.zeros((len(lessons), 6), np.int64)
    chances = np.zeros(targets.shape, np.float32)
    for row, lesson in enumerate(lessons):
        likeliest = sorted(lesson.chances.items(), key=lambda item: -item[1])[: targets.shape[1]]
        for column, (kind, chance) in enumerate(likeliest):
            targets[row, column] = kind % (kinds + 1)
            chances[row, column] = chance * lesson.weight
    return torch.from_numpy(targets), torch.from_numpy(chances)
