"""Space2Vec's encodings of a position or a displacement, and the paper's baselines."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import NDArray

_DIRECTIONS = {
    "theory": np.array([[1, 0], [-0.5, math.sqrt(0.75)], [-0.5, -math.sqrt(0.75)]]),
    "grid": np.eye(2),
}
METHODS = (*_DIRECTIONS, "direct", "tile", "none")
_MAX_SCALES = 256
_MAX_TILES = 256


@dataclass(frozen=True)
class PositionEncoding:
    """How (x, y) in metres becomes the input of a network.

    `theory` and `grid` are waves along three and two directions, at `scales` wavelengths from
    `shortest` to `longest`. `direct` is the coordinates over `longest`. `tile` is the number of
    a square of side `shortest`, on a board of side `longest`. `none` is the same everywhere.
    """

    method: str
    shortest: float
    longest: float
    scales: int

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"the position encoder is not one of {', '.join(METHODS)}")
        if not (0 < self.shortest <= self.longest < math.inf and 1 <= self.scales <= _MAX_SCALES):
            raise ValueError("the position encoder's wavelengths are out of range")

    @property
    def is_lookup(self) -> bool:
        """Whether the encoding is a row number in a table of `width` rows."""
        return self.method in ("tile", "none")

    @property
    def width(self) -> int:
        """The length of an encoding, or the number of rows that it picks from."""
        if self.is_lookup:
            return self._tiles_across**2
        if self.method == "direct":
            return 2
        return 2 * len(_DIRECTIONS[self.method]) * self.scales

    def encode(self, xy: NDArray[np.float64]) -> NDArray[Any]:
        """(..., 2) to float32 (..., width), or to integers (...) for a lookup."""
        if self.is_lookup:
            across = self._tiles_across
            tiles = np.clip(xy / self.shortest + across / 2, 0, across - 1).astype(np.int64)
            return tiles[..., 0] * across + tiles[..., 1]
        if self.method == "direct":
            return (xy / self.longest).astype(np.float32)
        wavelengths = np.geomspace(self.shortest, self.longest, self.scales)
        waves = (_DIRECTIONS[self.method] / wavelengths[:, None, None]).reshape(-1, 2)
        phases = (xy.reshape(-1, 2) @ waves.T).astype(np.float32)
        return np.hstack([np.cos(phases), np.sin(phases)]).reshape(*xy.shape[:-1], self.width)

    @property
    def _tiles_across(self) -> int:
        if self.method == "none":
            return 1
        # Odd, so that a displacement of zero is in the middle of a tile.
        return min(math.ceil(self.longest / self.shortest), _MAX_TILES) | 1
