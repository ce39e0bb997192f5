"""What both networks do with their layers: apply them, name them in a file, and identify them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import NDArray

FILE_KIND = "model"
MAX_LAYERS = 8
MAX_WIDTH = 512
MAX_WEIGHT = 1e3
_EXTRA = "extra_"

# Weights (inputs, outputs) and biases.
Layer = tuple[NDArray[np.float32], NDArray[np.float32]]
Arrays = Mapping[str, NDArray[Any]]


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


def box_features(
    cell_features: Callable[..., tuple[NDArray[np.int64], NDArray[np.float32]]],
    xy: NDArray[np.float64],
    weights: NDArray[np.float64],
    vectors: NDArray[np.float32],
    box: tuple[int, int, int, int],
    cell_size: float,
) -> NDArray[np.float32]:
    """A network's `cell_features` for one box, with zeros in the cells that hold no mass."""
    column, row, width, height = box
    views, wanted = np.zeros(len(xy), np.int64), np.ones((1, width, height), bool)
    index, values = cell_features(xy - (column, row), weights, vectors, views, wanted, cell_size)
    features = np.zeros((width * height, values.shape[1]), np.float32)
    features[index] = values
    return features.reshape(width, height, values.shape[1])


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
    """The reverse of `named_layers`."""
    return tuple(
        (stored_weights(arrays, f"weight_{depth}"), stored_weights(arrays, f"bias_{depth}"))
        for depth in range(count)
    )


def stored_extras(arrays: Arrays) -> Arrays:
    """The reverse of `named_extras`."""
    return {
        name.removeprefix(_EXTRA): each for name, each in arrays.items() if name.startswith(_EXTRA)
    }
