"""A point layer in metres."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import NDArray, frozen
from ..attributes.vectors import Attributes, offsets

# West, south, east and north, in metres.
Bounds = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Points:
    """Positions `xy` (n, 2) in metres, attribute vectors, and positive `weights` (n,).

    The cache knows a layer by this object's identity, so it keeps read-only copies of the arrays.
    """

    xy: NDArray[np.float64]
    attributes: Attributes
    weights: NDArray[np.float64]

    def __post_init__(self) -> None:
        for name in ("xy", "weights"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    @classmethod
    def joined(cls, pieces: Sequence[Points]) -> Points:
        """Some pieces of one layer, which have the same categories, end to end."""
        parts = [piece.attributes for piece in pieces]
        attributes = replace(
            parts[0],
            starts=offsets(np.concatenate([np.diff(part.starts) for part in parts])),
            categories=np.concatenate([part.categories for part in parts]),
            values=np.concatenate([part.values for part in parts]),
        )
        xy, weights = zip(*((piece.xy, piece.weights) for piece in pieces))
        return cls(np.concatenate(xy), attributes, np.concatenate(weights))

    def __len__(self) -> int:
        return len(self.xy)

    def take(self, rows: NDArray[np.integer]) -> Points:
        """The given points, in that order."""
        return Points(self.xy.take(rows, axis=0), self.attributes.take(rows), self.weights[rows])

    def inside(self, bounds: Bounds) -> Points:
        """The points inside a rectangle."""
        inside = (self.xy >= bounds[:2]) & (self.xy < bounds[2:])
        return self.take(np.flatnonzero(inside[:, 0] & inside[:, 1]))

    def amounts(self) -> NDArray[np.float64]:
        """Each attribute entry times its point's weight."""
        return self.attributes.values * np.repeat(self.weights, np.diff(self.attributes.starts))

    def sums(self) -> NDArray[np.float64]:
        """The weighted total of each category."""
        attributes = self.attributes
        sums = np.bincount(attributes.categories, self.amounts(), len(attributes.keys))
        return sums.astype(np.float64)
