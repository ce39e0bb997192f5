"""Regions as rows of numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import NDArray

# The source whose columns are a layer's categories, and that of the CNN's features.
CATEGORIES, NETWORK = "categories", "network"


@dataclass(frozen=True, eq=False)
class RegionVectors:
    """What some regions of one layer hold: an array (regions, channels) for each source.

    The columns of `sums[CATEGORIES]` are the categories in `keys`.
    """

    keys: tuple[str, ...]
    sums: Mapping[str, NDArray[Any]]

    @classmethod
    def stack(cls, regions: Sequence[RegionVectors]) -> RegionVectors:
        """Several sets of regions as one. Of different layers, only the categories held stay."""
        keys = regions[0].keys
        if any(each.keys != keys for each in regions):
            keys = tuple(sorted({key for each in regions for key in each._held()}))
            regions = [each._over(keys) for each in regions]
        sources = regions[0].sums
        return cls(
            keys, {name: np.vstack([each.sums[name] for each in regions]) for name in sources}
        )

    def __len__(self) -> int:
        return len(self.sums[CATEGORIES])

    @property
    def nbytes(self) -> int:
        return sum(sums.nbytes for sums in self.sums.values())

    def take(self, rows: Any) -> RegionVectors:
        """The regions at some indices, or in a slice."""
        return RegionVectors(self.keys, {name: sums[rows] for name, sums in self.sums.items()})

    def _held(self) -> dict[str, int]:
        held = np.flatnonzero(self.sums[CATEGORIES].any(axis=0))
        return {self.keys[index]: index for index in held.tolist()}

    def _over(self, keys: tuple[str, ...]) -> RegionVectors:
        held, sums = self._held(), np.zeros((len(self), len(keys)))
        columns = [column for column, key in enumerate(keys) if key in held]
        sums[:, columns] = self.sums[CATEGORIES][:, [held[keys[column]] for column in columns]]
        return RegionVectors(keys, {**self.sums, CATEGORIES: sums})
