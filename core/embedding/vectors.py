"""Regions as rows of numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import NDArray

# The sources of a region's categories, of those round its middle, and of the CNN's features.
CATEGORIES, MIDDLE_CATEGORIES, NETWORK = "categories", "middle categories", "network"


@dataclass(frozen=True, eq=False)
class RegionVectors:
    """What some regions of one layer hold: an array (regions, channels) for each source.

    In the sources that count categories, the columns are those in `keys`.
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

    @property
    def _by_category(self) -> dict[str, NDArray[Any]]:
        return {
            name: self.sums[name] for name in (CATEGORIES, MIDDLE_CATEGORIES) if name in self.sums
        }

    def _held(self) -> dict[str, int]:
        held = np.flatnonzero(np.vstack(list(self._by_category.values())).any(axis=0))
        return {self.keys[index]: index for index in held.tolist()}

    def _over(self, keys: tuple[str, ...]) -> RegionVectors:
        held, sums = self._held(), dict(self.sums)
        columns = [column for column, key in enumerate(keys) if key in held]
        for name, own in self._by_category.items():
            sums[name] = np.zeros((len(self), len(keys)))
            sums[name][:, columns] = own[:, [held[keys[column]] for column in columns]]
        return RegionVectors(keys, sums)
