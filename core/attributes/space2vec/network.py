"""Space2Vec's encoders and decoders.

Mai, Janowicz, Yan, Zhu, Cai and Lao, "Multi-Scale Representation Learning for Spatial Feature
Distributions using Grid Cells", ICLR 2020.

The network is written once, over `Operations`: NumPy's apply it, and torch's train it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import NDArray, product
from ...language import tr
from ..vectors import Attributes

_DIRECTIONS = {
    "theory": np.array([[1, 0], [-0.5, math.sqrt(0.75)], [-0.5, -math.sqrt(0.75)]]),
    "grid": np.eye(2),
}
METHODS = (*_DIRECTIONS, "direct", "tile", "none")
_MAX_SCALES = 256
_MAX_TILES = 256

# A NumPy array or a torch tensor, whichever the operations work on.
Tensor = Any

_LEAK = 0.2
EPSILON = 1e-5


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


class Operations:
    """The steps of the network that NumPy and torch spell differently."""

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return array

    def rows(self, table: Tensor, rows: NDArray[np.integer]) -> Tensor:
        return table[rows]

    def weighted_sums(self, table: Tensor, types: Attributes) -> Tensor:
        terms = table[types.categories] * types.values[:, None].astype(np.float32)
        return np.add.reduceat(terms, types.starts[:-1])

    def relu(self, x: Tensor, leak: float = 0) -> Tensor:
        return np.maximum(x, leak * x)

    def softmax(self, x: Tensor) -> Tensor:
        odds = np.exp(x - x.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def layer_norm(self, x: Tensor) -> Tensor:
        variance = x.var(axis=-1, keepdims=True)
        return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(variance + EPSILON)

    def dropout(self, x: Tensor) -> Tensor:
        return x


_NUMPY = Operations()


@dataclass(frozen=True)
class Architecture:
    """The network's sizes. A decoder whose encoding is None is left out."""

    location: PositionEncoding | None
    context: PositionEncoding | None
    dimensions: int = 64
    location_hidden: int = 512
    context_hidden: int = 128
    displacement_hidden: int = 32
    heads: int = 4
    neighbours: int = 10

    def shapes(self, categories: int) -> dict[str, tuple[int, ...]]:
        """The name and shape of every weight."""
        size = self.dimensions
        layers = {}
        shapes: dict[str, tuple[int, ...]] = {"types": (categories, size)}
        if self.location:
            layers["position"] = (self.location.width, self.location_hidden)
            layers["location"] = (self.location_hidden, size)
        if self.context:
            layers["displacement"] = (self.context.width, self.displacement_hidden)
            layers["spacing"] = (self.displacement_hidden, size)
            for stage in ("guess", "context"):
                layers[f"{stage}_features"] = (size, self.heads)
                layers[f"{stage}_displacement"] = (self.displacement_hidden, self.heads)
            layers["context_guess"] = (size, self.heads)
            layers["hidden"] = (size, self.context_hidden)
            layers["output"] = (self.context_hidden, size)
            layers["skip"] = (size, size)
        for name, shape in layers.items():
            shapes[name], shapes[f"{name}_bias"] = shape, shape[1:]
        return shapes

    def random_weights(
        self, categories: int, rng: np.random.Generator
    ) -> dict[str, NDArray[np.float32]]:
        """Weights to start training from."""
        weights = {}
        for name, shape in self.shapes(categories).items():
            spread = 0.1 if name == "types" else (len(shape) - 1) * 0.5 / shape[0] ** 0.5
            weights[name] = rng.normal(0, spread, shape).astype(np.float32)
        return weights


@dataclass(frozen=True, eq=False)
class Space2Vec:
    """A network with its weights.

    Each decoder guesses the features of the point at a site. The guess times a point's features
    is, up to a constant, the log of how much likelier that point is there than anywhere.
    """

    architecture: Architecture
    weights: Mapping[str, Tensor]
    operations: Operations = _NUMPY

    def features(self, types: Attributes) -> Tensor:
        """The normalised mean of each point's type embeddings: (n, dimensions)."""
        sums = self.operations.weighted_sums(self.weights["types"], types)
        return sums * ((sums * sums).sum(-1)[:, None] + 1e-12) ** -0.5

    def from_location(self, xy: NDArray[np.float64]) -> Tensor:
        """The location decoder's guess at positions (n, 2) counted from the layer's middle."""
        hidden = self._encoded("position", self.architecture.location, xy)
        return self._dense("location", self.operations.dropout(hidden))

    def from_context(self, features: Tensor, displacements: NDArray[np.float64]) -> Tensor:
        """The context decoder's guess from neighbours' features (n, k, d) and offsets (n, k, 2)."""
        operations = self.operations
        encoded = self._encoded("displacement", self.architecture.context, displacements)
        guess = self._attend("guess", features, encoded, 0)
        guess = self._attend(
            "context", features, encoded, self._dense("context_guess", guess)[:, None]
        )
        hidden = operations.dropout(operations.relu(self._dense("hidden", guess)))
        return self._dense("output", hidden) + self._dense("skip", operations.dropout(guess))

    def _attend(self, stage: str, features: Tensor, encoded: Tensor, centre: Tensor) -> Tensor:
        """The mean over the heads of the neighbours' weighted features."""
        logits = (
            centre
            + self._dense(f"{stage}_features", features)
            + self._dense(f"{stage}_displacement", encoded)
        )
        attention = self.operations.softmax(self.operations.relu(logits, _LEAK).swapaxes(1, 2))
        attention = attention.mean(1)[:, None]
        # Weights that sum to one forget how far off the neighbours are, so that is added back.
        spacing = self._dense("spacing", product(attention, encoded)[:, 0])
        return product(attention, features)[:, 0] * self.architecture.dimensions**0.5 + spacing

    def _encoded(
        self, name: str, encoding: PositionEncoding | None, xy: NDArray[np.float64]
    ) -> Tensor:
        if encoding is None:
            raise ValueError(tr("This network was trained without a {} encoder.").format(name))
        operations, code = self.operations, encoding.encode(xy)
        if encoding.is_lookup:
            hidden = operations.rows(self.weights[name], code) + self.weights[f"{name}_bias"]
        else:
            hidden = self._dense(name, operations.tensor(code))
        return operations.relu(operations.layer_norm(hidden))

    def _dense(self, name: str, x: Tensor) -> Tensor:
        return x @ self.weights[name] + self.weights[f"{name}_bias"]
