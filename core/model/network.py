"""The region CNN's forward pass and its file.

One large convolution and a few 1x1 convolutions run at the cells that hold mass. A softmax shares
each cell's mass among the sum-pooled channels, so a region's layout is a histogram of kinds of
surroundings.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar, Union, cast

import numpy as np

from ..arrays import NDArray
from ..attributes.lexicon import FIRST_LEXICON
from ..storage import load_arrays, save_arrays
from .fabric import FABRIC_VERSION, Fabric, restore_fabric
from .inputs import SPREAD, category_codes, cell_mass, input_size, read_cells
from .weights import (
    FILE_KIND,
    MAX_LAYERS,
    MAX_WEIGHT,
    MAX_WIDTH,
    Layer,
    box_features,
    fingerprint_of,
    named_extras,
    named_layers,
    share_out,
    stored_extras,
    stored_layers,
    through,
)

BUNDLED_PATH = Path(__file__).parents[2] / "resources" / "model" / "bundled.npz"

_VERSION = 1
# Each setting's type, least and greatest value.
_SETTINGS: dict[str, tuple[type, float, float]] = {
    "filter_size": (int, 3, 21),
    "n_max": (int, 0, 256),
    "n_sum": (int, 0, 256),
    "mass_power": (float, 0.1, 1),
    "cells_across": (float, 4, 64),
    "layout_weight": (float, 0.01, 0.99),
}


@dataclass(frozen=True, eq=False)
class Model:
    """A trained network: `layers` of weights (inputs, outputs) and biases, and its settings.

    It has `n_max` max-pooled channels, then `n_sum` sum-pooled ones. `cells_across` is the wanted
    number of cells along a square query's side, and `layout_weight` the layout's share of the
    distance at the default setting. `extras` are further arrays that travel in the file.
    """

    layers: tuple[Layer, ...]
    filter_size: int
    n_max: int
    n_sum: int
    mass_power: float
    cells_across: float
    layout_weight: float
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    spread: ClassVar[int] = SPREAD
    # It reads no meanings itself, but an analysis that uses it sorts labels into families.
    lexicon_name: ClassVar[str] = FIRST_LEXICON

    def __post_init__(self) -> None:
        for name, (kind, least, greatest) in _SETTINGS.items():
            value = getattr(self, name)
            if not (least <= value <= greatest and isinstance(value, (int, kind))):
                raise ValueError(f"{name} must be from {least} to {greatest}, not {value!r}")
        if self.filter_size % 2 == 0:
            raise ValueError("filter_size must be odd")
        if not 1 <= len(self.layers) <= MAX_LAYERS:
            raise ValueError(f"a model has 1 to {MAX_LAYERS} layers")
        width = input_size(self.filter_size)
        for weight, bias in self.layers:
            if weight.shape != (width, *bias.shape) or bias.ndim != 1:
                raise ValueError("the layers do not fit together")
            width = len(bias)
            if not 1 <= width <= MAX_WIDTH:
                raise ValueError(f"a layer has 1 to {MAX_WIDTH} channels")
            if not all(np.abs(part).max() <= MAX_WEIGHT for part in (weight, bias)):
                raise ValueError("the weights are out of range")
        if width != self.n_max + self.n_sum:
            raise ValueError("the last layer does not give the declared channels")

    @property
    def reach(self) -> int:
        """Points further than this many cells from a cell cannot affect it."""
        return self.filter_size // 2 + SPREAD

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the weights and settings, without `extras`."""
        return fingerprint_of(self._settings(), named_layers(self.layers))

    def codes(self, keys: Sequence[str]) -> NDArray[np.float32]:
        """The code of each category: a point's attribute vector times these is its input."""
        return category_codes(keys)

    def mass(self, weight_per_cell: NDArray[np.floating]) -> NDArray[np.float64]:
        """What cells of these total weights add to the sum-pooled channels, all taken together.

        A cell's mass lands within `spread` cells of it, so counts alone bound the layout distance.
        """
        return cell_mass(weight_per_cell, self.mass_power) * bool(self.n_sum)

    def features(
        self,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        vectors: NDArray[np.float32],
        box: tuple[int, int, int, int],
        cell_size: float = 100,
    ) -> NDArray[np.float32]:
        """The non-negative features (width, height, channels) of a box of cells.

        `box` is (column, row, width, height) and `xy` is in cells. Give at least the points within
        `reach` of the box, with `vectors` their weighted attribute vectors times the codes.
        """
        return box_features(self.cell_features, xy, weights, vectors, box, cell_size)

    def cell_features(
        self,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        vectors: NDArray[np.float32],
        views: NDArray[np.int64],
        wanted: NDArray[np.bool_],
        cell_size: float,
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The same for several boxes at once, given as for `read_cells`, without the zeros.

        Gives the flat index into `wanted` of each cell that holds mass, and its features.
        """
        cells = read_cells(xy, weights, vectors, views, wanted, self.filter_size, self.mass_power)
        return cells.index, self._forward(cells.inputs, cells.mass).T

    def save(self, path: str | Path) -> None:
        """Write the model as an `.npz` file."""
        header = {**self._settings(), "layers": len(self.layers)}
        arrays = {**named_layers(self.layers), **named_extras(self.extras)}
        save_arrays(path, FILE_KIND, _VERSION, header, arrays)

    def _forward(
        self, inputs: NDArray[np.float32], mass: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        values = through(self.layers, inputs.T)
        peaks, shares = values[: self.n_max], values[self.n_max :]
        peaks[:] = np.maximum(peaks, 0) * np.log1p(mass)
        if self.n_sum:
            share_out(shares, mass)
        return values

    def _settings(self) -> dict[str, Any]:
        return {name: kind(getattr(self, name)) for name, (kind, _, _) in _SETTINGS.items()}


# The network of Same pattern, or that of Similar character.
Network = Union[Model, Fabric]
SomeNetwork = TypeVar("SomeNetwork", bound=Network)


def load_model(path: str | Path) -> Network:
    """Read a model, or raise a `FileError` that says what is wrong with the file."""
    with load_arrays(path, FILE_KIND, FABRIC_VERSION) as (header, arrays):
        if header["version"] > _VERSION:
            return restore_fabric(header, arrays)
        layers, extras = stored_layers(arrays, header["layers"]), stored_extras(arrays)
        return Model(layers, extras=extras, **{name: header[name] for name in _SETTINGS})


@cache
def bundled_model() -> Model:
    """The model of Same pattern that comes with the plugin."""
    return cast(Model, load_model(BUNDLED_PATH))
