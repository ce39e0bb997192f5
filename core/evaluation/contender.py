"""What a test asks of a measure of similarity, ours or a baseline."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..progress import Progress
from .copies import Copy
from .rectangles import Boxes, Layer


@dataclass(frozen=True, eq=False)
class Pool:
    """Regions of a layer that a query is compared with. `memo` holds their vectors."""

    layer: Layer
    boxes: Boxes
    progress: Progress
    memo: dict[Hashable, Any] = field(default_factory=dict)


class Probe(ABC):
    """One query, as one measure sees it. `frame` is the exact rectangle that it reads."""

    frame: Boxes

    @abstractmethod
    def to_pool(self) -> NDArray[np.float64]:
        """The distance to each region of the pool."""

    @abstractmethod
    def to_copies(self, copies: Sequence[Copy]) -> NDArray[np.float64]:
        """The distance to each copy."""


class Contender(ABC):
    """A way to compare regions. Only the order of its distances matters."""

    name: str
    # Whether it takes part in the tests that search.
    searches: bool = True

    def reach(self, side: float) -> float:
        """How far outside a square region with this side it looks, in metres."""
        return 0

    @abstractmethod
    def probe(self, pool: Pool, query: Boxes) -> Probe:
        """Take a rectangle of the pool's layer as the query."""

    @abstractmethod
    def best_match(self, pool: Pool, reference: Layer, query: Boxes) -> Boxes:
        """Search the pool's layer for the rectangle most like a `query` on another layer."""
