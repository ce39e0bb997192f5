"""The ground that a layer speaks of. Within it, no feature means none; beyond it, no data."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import NDArray
from ..regions.points import Bounds

_ANGLES = np.arange(16) * np.pi / 8
_NORMALS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
# Fewer features than this say little about where a layer ends.
_FEW = 10


class Footprint(NamedTuple):
    """A convex outline, as how far it `reaches` in each of 16 directions, and a `margin`."""

    reaches: NDArray[np.float64]
    margin: float = 0

    @classmethod
    def around(cls, xy: NDArray[np.float64]) -> Footprint:
        """The outline round some positions. Without any, it holds nothing."""
        return cls(np.array([(xy @ normal).max(initial=-np.inf) for normal in _NORMALS]))

    @classmethod
    def of_features(cls, xy: NDArray[np.float64], boxes: NDArray[np.float64]) -> Footprint:
        """That of features with these vertices and bounding `boxes` (n, 4).

        Empty land beside a layer shows that the layer has ended only if it is wider than the
        empty land within it, so the margin is twice the widest gap between the features.
        """
        gaps = [np.ptp(xy, axis=0).max() * _FEW / len(boxes) / 2]
        for axis in (0, 1):
            starts, ends = np.sort(boxes[:, axis]), np.sort(boxes[:, axis + 2])
            gaps.append((starts[1:] - ends[:-1]).max(initial=0))
        # A single spot has no size to judge by.
        return cls.around(xy)._replace(margin=2 * float(max(gaps)) or np.inf)

    @property
    def bounds(self) -> Bounds:
        """Without the margin, and a metre wide at least."""
        east, north, west, south = self.reaches[::4].tolist()
        return -west - 0.5, -south - 0.5, east + 0.5, north + 0.5

    def corners(self) -> NDArray[np.float64]:
        """The vertices (n, 2) of the outline, without the margin."""
        if not np.isfinite(self.reaches).all():
            return np.empty((0, 2))
        sides = np.stack([_NORMALS, np.roll(_NORMALS, 1, axis=0)], axis=1)
        reaches = np.column_stack([self.reaches, np.roll(self.reaches, 1)])
        return np.asarray(np.linalg.solve(sides, reaches[..., None])[..., 0])

    def holds(self, xy: NDArray[np.float64], beyond: float = 0) -> NDArray[np.bool_]:
        """Whether each position lies inside, or at most so many metres `beyond` the margin."""
        limits = self.reaches + self.margin + beyond
        if len(xy) > 4:
            corners = np.stack(np.meshgrid(*((axis.min(), axis.max()) for axis in xy.T)), axis=-1)
            if (corners @ _NORMALS.T <= limits).all():
                return np.ones(len(xy), dtype=bool)
        return np.asarray((xy @ _NORMALS.T <= limits).all(axis=1))
