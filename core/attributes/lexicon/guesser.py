"""The network that guesses a label's kind from its words and letters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import NDArray
from .spelling import hashed_pieces


@dataclass(frozen=True, eq=False)
class Guesser:
    """Sums the vectors of a label's pieces, and passes the sum through one hidden layer."""

    pieces: NDArray[np.int8]  # (buckets, width)
    hidden: NDArray[np.float32]  # (width, units)
    hidden_bias: NDArray[np.float32]
    output: NDArray[np.float32]  # (units, kinds + 1); the last column stands for "no place"
    output_bias: NDArray[np.float32]

    def chances(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(texts, kinds) for plain words. What a row lacks to 1 is the chance of no place."""
        hashes = [hashed_pieces(text) for text in texts]
        sizes = np.array([len(numbers) for numbers in hashes], np.int64)
        rows = np.array([number for numbers in hashes for number in numbers], np.int64)
        vectors = self.pieces[rows % len(self.pieces)]
        sums = np.add.reduceat(vectors, np.cumsum(sizes) - sizes, dtype=np.int32)
        inputs = (sums / np.sqrt(sizes)[:, None]).astype(np.float32)
        scores = np.maximum(inputs @ self.hidden + self.hidden_bias, 0) @ self.output
        scores += self.output_bias
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds[:, :-1] / odds.sum(axis=1, keepdims=True)
