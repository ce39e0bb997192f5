"""Learned category embeddings, which make related categories count as partly alike."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..storage import load_arrays, save_arrays
from .space2vec.predictor import Predictor
from .vectors import Attributes

_KIND, _VERSION = "category embeddings", 1
MAX_RELATED = 8
# A category with fewer points has too vague an embedding to be related to any other.
MIN_COUNT = 5
_LEAST_SHARE = 0.02
# Related categories lie within about this share of the usual squared distance between two.
_REACH = 0.1


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Category `i` gives the `shares[i]`, which sum to 1, to the categories `related[i]`.

    `vectors` are the embeddings that those were chosen by, and `predictor` suggests categories.
    """

    keys: tuple[str, ...]
    labels: tuple[str, ...]
    related: NDArray[np.int32]
    shares: NDArray[np.float64]
    vectors: NDArray[np.float32] | None = None
    predictor: Predictor | None = None

    @cached_property
    def fingerprint(self) -> str:
        """Equal for embeddings that blend alike."""
        content = "\n".join(self.keys).encode() + self.related.tobytes() + self.shares.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def blend(self, attributes: Attributes) -> Attributes:
        """Share each entry of some points between its category and the related ones.

        Every point keeps its total, and a category that was not learned stays itself.
        """
        labels = dict(zip(self.keys + attributes.keys, self.labels + attributes.labels))
        keys = sorted(labels)
        column = {key: index for index, key in enumerate(keys)}
        learned = np.array([column[key] for key in self.keys])
        targets = np.repeat(np.arange(len(keys))[:, None], self.related.shape[1], axis=1)
        shares = np.zeros(targets.shape)
        shares[:, 0] = 1
        targets[learned], shares[learned] = learned[self.related], self.shares

        sources = np.array([column[key] for key in attributes.keys], int)[attributes.categories]
        values = shares[sources] * attributes.values[:, None]
        cells = attributes.owners()[:, None] * len(keys) + targets[sources]
        cells, merged = np.unique(cells[values > 0], return_inverse=True)
        return Attributes(
            keys=tuple(keys),
            labels=tuple(labels[key] for key in keys),
            starts=np.searchsorted(
                cells, np.arange(len(attributes) + 1, dtype=np.int64) * len(keys)
            ),
            categories=(cells % len(keys)).astype(np.int32),
            values=np.bincount(merged, values[values > 0]).astype(np.float64),
        )

    def save(self, path: str | Path) -> None:
        """Write a file that `load_embeddings` reads."""
        header: dict[str, Any] = {"keys": self.keys, "labels": self.labels}
        arrays: dict[str, NDArray[Any]] = {"related": self.related, "shares": self.shares}
        if self.vectors is not None:
            arrays["vectors"] = self.vectors
        if self.predictor:
            header["predictor"], weights = self.predictor.stored()
            arrays.update(weights)
        save_arrays(path, _KIND, _VERSION, header, arrays)


def load_embeddings(path: str | Path) -> Embeddings:
    """The embeddings in a file, or a `FileError` that says what is wrong with it."""
    with load_arrays(path, _KIND, _VERSION) as (header, arrays):
        keys, labels = tuple(header["keys"]), tuple(header["labels"])
        related, shares = arrays["related"].astype(np.int32), arrays["shares"].astype(np.float64)
        if not all(isinstance(name, str) for name in keys + labels):
            raise ValueError("a category's name is not text")
        if (
            not len(set(keys)) == len(keys) == len(labels) == len(related)
            or related.shape != shares.shape
            or related.shape[1:] not in [(width + 1,) for width in range(MAX_RELATED)]
            or not 0 <= related.min() <= related.max() < len(keys)
        ):
            raise ValueError("its categories and their relations disagree")
        # A negative share would make a larger region count less, and the search inexact.
        if shares.min() < 0 or not np.allclose(shares.sum(axis=1), 1):
            raise ValueError("a category's shares are negative or do not sum to 1")
        stored = header.get("predictor")
        predictor = Predictor.restored(keys, stored, arrays) if stored else None
        return Embeddings(keys, labels, related, shares, arrays.get("vectors"), predictor)


def relate(
    vectors: NDArray[np.float32], counts: NDArray[np.floating]
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """`related` and `shares` from a Gaussian kernel over the categories' unit `vectors`.

    The kernel leans towards common categories, whose embeddings are the surest, and which give
    two synonyms common ground. A category comes first in its own row, with the largest share, and
    one that is far from all others stays itself.
    """
    related = np.repeat(np.arange(len(vectors), dtype=np.int32)[:, None], MAX_RELATED, axis=1)
    weights = np.zeros(related.shape)
    weights[:, 0] = 1
    sure = np.flatnonzero(counts >= MIN_COUNT)
    candidates, leaning = vectors[sure].astype(np.float64), np.sqrt(counts[sure])
    width = _REACH * 2 * candidates.var(axis=0).sum() + 1e-12 if len(sure) else 1
    for index, category in enumerate(sure):
        pulls = leaning * np.exp(-((candidates - candidates[index]) ** 2).sum(axis=1) / width)
        pulls[index] = pulls.max() * (1 + 1e-9)
        closest = np.argsort(-pulls, kind="stable")[:MAX_RELATED]
        related[category, : len(closest)] = sure[closest]
        weights[category, : len(closest)] = pulls[closest]
    weights[weights < _LEAST_SHARE * weights.sum(axis=1, keepdims=True)] = 0
    return related, weights / weights.sum(axis=1, keepdims=True)
