"""What an atlas asks of a part, beyond what a search does."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..regions.grid import Box
from .features import FeatureMap
from .part import Part, Parts, one_for_each_source
from .profile import LayerProfile
from .tables import Vectors
from .tiles import Patch


@dataclass(frozen=True, eq=False)
class IndexedPart(Part):
    """A part whose sums an atlas stores by blocks of cells, and hashes with a `hash_share`."""

    hash_share: float

    @abstractmethod
    def block_width(self, profile: LayerProfile) -> int:
        """How many channels an atlas keeps of each block."""

    @abstractmethod
    def pool_blocks(self, features: FeatureMap, boxes: Sequence[Box], side: int) -> Patch:
        """Those channels, for the square blocks in some boxes."""

    @abstractmethod
    def hash_width(self) -> int:
        """The length of its input to a hash head, for any layer."""

    def hash_input(self, sums: Vectors, profile: LayerProfile) -> tuple[Vectors, Vectors]:
        """That input for some windows: their direction, and the logarithm of their length."""
        values = self.curve(sums)
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values))[:, None] + np.float32(1e-2)
        return values / lengths, np.log(lengths)


def indexed(parts: Parts) -> list[IndexedPart]:
    """The parts whose sums an atlas stores, one for each source."""
    return [part for part in one_for_each_source(parts) if isinstance(part, IndexedPart)]
