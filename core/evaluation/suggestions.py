"""How well categories are suggested for points that the model never saw, beside two baselines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import NDArray
from ..attributes.space2vec.neighbours import nearest
from ..attributes.space2vec.predictor import Predictor, block_size, likeliest
from ..regions.points import Points

_SUGGESTED = 5
# The vote is tried with each number of neighbours and softening in metres, and keeps its best.
_VOTES = ((20, 10), (100, 3), (100, 10), (100, 50))

Chances = Iterable[NDArray[np.float64]]


class Hits(NamedTuple):
    """HIT@5: the share of the `points` that have one of the five categories named for them."""

    points: int
    model: float
    vote: float
    commonest: float


def held_out_hits(predictor: Predictor, seen: Points, hidden: Points) -> Hits:
    """Suggest categories at the `hidden` points from the `seen` ones, a part of the same layer."""
    neighbours = nearest(seen.xy, hidden.xy, min(max(_VOTES)[0], len(seen)))
    votes = (_votes(seen, hidden, neighbours[:, :count], soft) for count, soft in _VOTES)
    commonest = np.isin(hidden.attributes.categories, likeliest(seen.sums()[None], _SUGGESTED))
    return Hits(
        len(hidden),
        _hits(_chances(predictor, seen, hidden), hidden),
        max(_hits(vote, hidden) for vote in votes),
        len(np.unique(hidden.attributes.owners()[commonest])) / len(hidden),
    )


def log_likelihood(predictor: Predictor, seen: Points, hidden: Points) -> float:
    """The summed log of the chances that the predictor gives the hidden points' categories."""
    total = 0.0
    for chances, owners, categories in _with_truth(_chances(predictor, seen, hidden), hidden):
        total += float(np.log(chances[owners, categories].clip(1e-9)).sum())
    return total


def _chances(predictor: Predictor, seen: Points, hidden: Points) -> Chances:
    return predictor.chances(seen.xy, seen.attributes, hidden.xy, predictor.longitude)


def _votes(
    seen: Points, hidden: Points, neighbours: NDArray[np.int64], softening: float
) -> Chances:
    """Each neighbour votes with the inverse of its distance; the commoner category wins a tie."""
    distances = np.linalg.norm(seen.xy[neighbours] - hidden.xy[:, None], axis=2)
    tie_break, size = 1e-12 * seen.sums() / len(seen), block_size(seen.attributes)
    for start in range(0, len(hidden), size):
        block = neighbours[start : start + size]
        voters = seen.attributes.take(block.ravel())
        weights = 1 / (distances[start : start + size].ravel()[voters.owners()] + softening)
        votes = np.tile(tie_break, (len(block), 1))
        np.add.at(votes, (voters.owners() // block.shape[1], voters.categories), weights)
        yield votes


def _hits(blocks: Chances, hidden: Points) -> float:
    hits = 0
    for chances, owners, categories in _with_truth(blocks, hidden):
        named = (likeliest(chances, _SUGGESTED)[owners] == categories[:, None]).any(axis=1)
        hits += len(np.unique(owners[named]))
    return hits / len(hidden)


def _with_truth(
    blocks: Chances, hidden: Points
) -> Iterator[tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.int32]]]:
    """Each block, with the row and the category of every label that its points really have."""
    start = 0
    for block in blocks:
        truth = hidden.attributes.take(np.arange(start, start + len(block)))
        yield block, truth.owners(), truth.categories
        start += len(block)
