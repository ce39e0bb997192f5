"""Learned category embeddings, which make related categories count as partly alike."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..storage import load_arrays, save_arrays
from .vectors import Attributes

_KIND, _VERSION = "category embeddings", 1


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Category `i` gives the `shares[i]`, which sum to 1, to the categories `related[i]`."""

    keys: tuple[str, ...]
    labels: tuple[str, ...]
    related: NDArray[np.int32]
    shares: NDArray[np.float64]

    @cached_property
    def fingerprint(self) -> str:
        """Equal for embeddings that blend alike."""
        content = "\n".join(self.keys).encode() + self.related.tobytes() + self.shares.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def blend(self, attributes: Attributes) -> Attributes:
        """The same points, with each entry shared out over its category and the related ones.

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
            starts=np.searchsorted(cells, np.arange(len(attributes) + 1) * len(keys)),
            categories=(cells % len(keys)).astype(np.int32),
            values=np.bincount(merged, values[values > 0]).astype(np.float64),
        )

    def save(self, path: str | Path) -> None:
        header = {"keys": self.keys, "labels": self.labels}
        save_arrays(path, _KIND, _VERSION, header, {"related": self.related, "shares": self.shares})


def load_embeddings(path: str | Path) -> Embeddings:
    with load_arrays(path, _KIND, _VERSION) as (header, arrays):
        keys, labels = tuple(header["keys"]), tuple(header["labels"])
        return Embeddings(keys, labels, arrays["related"], arrays["shares"])
