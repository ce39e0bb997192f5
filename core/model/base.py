"""What both networks share: how points fill cells, their layers, and the entries of their files."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ..arrays import NDArray

FILE_KIND = "model"
# A point is shared among the cells within this many of its own.
SPREAD = 1
_MAX_LAYERS = 8
MAX_WIDTH = 512
_MAX_WEIGHT = 1e3
_EXTRA = "extra_"

# Weights (inputs, outputs) and biases.
Layer = tuple[NDArray[np.float32], NDArray[np.float32]]
Arrays = Mapping[str, NDArray[Any]]


class Cnn(ABC):
    """Gives non-negative features at the cells within `spread` of a point.

    Positions `xy` are in cells, of `cell_size` metres. A point's row of `vectors` is its weighted
    attribute vector times the network's `codes`. Give at least the points within its `reach`.
    """

    spread: ClassVar[int] = SPREAD

    @abstractmethod
    def cell_features(
        self,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        vectors: NDArray[np.float32],
        views: NDArray[np.int64],
        wanted: NDArray[np.bool_],
        cell_size: float,
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The flat index and the features of each `wanted` cell (view, column, row) with mass.

        Each point belongs to one of the independent `views`, and `xy` is from that view's corner.
        """

    def features(
        self,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        vectors: NDArray[np.float32],
        box: tuple[int, int, int, int],
        cell_size: float = 100,
    ) -> NDArray[np.float32]:
        """The features (width, height, channels) of a `box`: column, row, width and height."""
        column, row, width, height = box
        views, wanted = np.zeros(len(xy), np.int64), np.ones((1, width, height), bool)
        index, values = self.cell_features(
            xy - (column, row), weights, vectors, views, wanted, cell_size
        )
        features = np.zeros((width * height, values.shape[1]), np.float32)
        features[index] = values
        return features.reshape(width, height, values.shape[1])


def cell_mass(weight: NDArray[np.floating], power: float) -> NDArray[np.float64]:
    """What a cell of this total weight counts for. A `power` below 1 damps stacks and centres."""
    return np.expm1(power * np.log1p(weight, dtype=np.float64)) / power


def spline(offset: NDArray[np.float64]) -> NDArray[np.float64]:
    """Quadratic B-spline shares of the previous, own and next cell."""
    before, after = (1 - offset) ** 2 / 2, offset**2 / 2
    return np.stack([before, 1 - before - after, after])


def check_layers(layers: Sequence[Layer], inputs: int) -> int:
    """The number of outputs, or a `ValueError` if the layers cannot be applied to these inputs."""
    check_range("the number of layers", len(layers), 1, _MAX_LAYERS)
    for weight, bias in layers:
        if weight.shape != (inputs, *bias.shape) or bias.ndim != 1:
            raise ValueError("the layers do not fit together")
        inputs = len(bias)
        check_range("a layer's channels", inputs, 1, MAX_WIDTH)
        check_weights(weight, bias)
    return inputs


def check_weights(*arrays: NDArray[np.float32]) -> None:
    """Raise a `ValueError` if a weight is so large that sums might overflow."""
    if not all(np.abs(each).max(initial=0) <= _MAX_WEIGHT for each in arrays):
        raise ValueError("the weights are out of range")


def check_range(name: str, value: Any, least: float, greatest: float) -> None:
    """Raise a `ValueError` unless a setting of a model is a number within its limits."""
    if not (isinstance(value, (int, float)) and least <= value <= greatest):
        raise ValueError(f"{name} must be from {least} to {greatest}, not {value!r}")


def through(layers: Sequence[Layer], values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The last layer's outputs for inputs (channels, cells), with a ReLU between the layers.

    Channels come first, because NumPy reduces over a short last axis slowly.
    """
    for depth, (weight, bias) in enumerate(layers):
        if depth:
            np.maximum(values, 0, out=values)
        values = weight.T @ values
        values += bias[:, None]
    return values


def share_out(values: NDArray[np.float32], mass: NDArray[np.float32]) -> None:
    """Share each cell's mass by a softmax of its `values` (channels, cells), in their place."""
    values -= values.max(axis=0)
    np.exp(values, out=values)
    values *= mass / values.sum(axis=0)


def fingerprint_of(settings: Mapping[str, Any], arrays: Arrays) -> str:
    """Atlases keep this, so the order of the settings and of the arrays must never change."""
    digest = hashlib.sha256(repr(settings).encode())
    for array in arrays.values():
        digest.update(array.astype("<f4").tobytes())
    return digest.hexdigest()[:16]


def named_layers(layers: Sequence[Layer]) -> dict[str, NDArray[np.float32]]:
    """The layers under their names in a file."""
    return {
        f"{name}_{depth}": array
        for depth, layer in enumerate(layers)
        for name, array in zip(("weight", "bias"), layer)
    }


def named_extras(extras: Arrays) -> Arrays:
    """Further arrays under their names in a file."""
    return {_EXTRA + name: array for name, array in extras.items()}


def stored_weights(arrays: Arrays, name: str) -> NDArray[np.float32]:
    """An array of a file, which must hold single-precision numbers."""
    return arrays[name].astype(np.float32, casting="equiv")


def stored_layers(arrays: Arrays, count: int) -> tuple[Layer, ...]:
    """The layers among a file's arrays."""
    return tuple(
        (stored_weights(arrays, f"weight_{depth}"), stored_weights(arrays, f"bias_{depth}"))
        for depth in range(count)
    )


def stored_extras(arrays: Arrays) -> Arrays:
    """The further arrays among those of a file."""
    return {
        name.removeprefix(_EXTRA): each for name, each in arrays.items() if name.startswith(_EXTRA)
    }
