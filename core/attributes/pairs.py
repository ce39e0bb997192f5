"""What supervises a harmonium: pairs of points known to be similar or dissimilar."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .harmonium import Pairs
from .labels import UNLABELLED, label_key

_PAIRS_PER_ROW = 8


class PairBatch(NamedTuple):
    """Some `rows` of the layer, and pairs of positions in `rows`."""

    rows: NDArray[np.int64]
    similar: Pairs
    dissimilar: Pairs


class Supervision(Protocol):
    def draw(self, size: int, rng: np.random.Generator) -> PairBatch:
        """Random pairs among about `size` rows."""


class LabelPairs:
    """Points with equal labels are similar and others dissimilar. A blank label is unknown."""

    def __init__(self, labels: Sequence[object]) -> None:
        known = {row: key for row, key in enumerate(map(label_key, labels)) if key != UNLABELLED}
        _, groups, sizes = np.unique(list(known.values()), return_inverse=True, return_counts=True)
        if len(sizes) < 2 or sizes.max() < 2:
            raise InputError(
                "The label field needs two or more different values, and a value that two points "
                "share. Choose another field, or none."
            )
        order = np.argsort(groups, kind="stable")
        self._rows, self._groups = np.array(list(known))[order], groups[order]
        self._starts, self._sizes = np.cumsum(sizes) - sizes, sizes

    def draw(self, size: int, rng: np.random.Generator) -> PairBatch:
        first = rng.integers(len(self._rows), size=size // 2)
        # Each brings another of its label, or a batch over many labels would hold no similar pair.
        starts, sizes = self._starts[self._groups[first]], self._sizes[self._groups[first]]
        second = starts + (first - starts + rng.integers(1, np.maximum(sizes, 2))) % sizes
        drawn = np.concatenate([first, second])
        chance = rng.integers(len(drawn), size=(_PAIRS_PER_ROW * size, 2))
        pairs = np.concatenate([np.arange(len(drawn)).reshape(2, -1).T, chance])
        pairs = pairs[drawn[pairs[:, 0]] != drawn[pairs[:, 1]]]
        equal = self._groups[drawn[pairs[:, 0]]] == self._groups[drawn[pairs[:, 1]]]
        return PairBatch(self._rows[drawn], pairs[equal], pairs[~equal])


@dataclass(frozen=True, eq=False)
class ListedPairs:
    """Pairs of row numbers, (m, 2). Either list may be empty."""

    similar: Pairs
    dissimilar: Pairs

    def draw(self, size: int, rng: np.random.Generator) -> PairBatch:
        similar, dissimilar = (
            pairs[rng.integers(len(pairs), size=size // 4)] if len(pairs) else pairs
            for pairs in (self.similar, self.dissimilar)
        )
        rows = np.concatenate([similar, dissimilar]).ravel()
        positions = np.arange(len(rows)).reshape(-1, 2)
        return PairBatch(rows, positions[: len(similar)], positions[len(similar) :])
