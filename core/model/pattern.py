"""The CNN of Same pattern: its inputs, its forward pass and its file.

One large convolution and a few 1x1 convolutions run at the cells that hold mass. A softmax shares
each cell's mass among the sum-pooled channels, so a region's layout is a histogram of kinds of
surroundings.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import NDArray
from ..attributes.lexicon import FIRST_LEXICON
from ..storage import load_arrays, save_arrays
from .base import (
    FILE_KIND,
    SPREAD,
    Cnn,
    Layer,
    cell_mass,
    check_layers,
    fingerprint_of,
    named_extras,
    named_layers,
    share_out,
    spline,
    stored_extras,
    stored_layers,
    through,
)

PATTERN_PATH = Path(__file__).parents[2] / "resources" / "model" / "bundled.npz"

PATTERN_VERSION = 1
# Each setting's type, least and greatest value.
_SETTINGS: dict[str, tuple[type, float, float]] = {
    "filter_size": (int, 3, 21),
    "n_max": (int, 0, 256),
    "n_sum": (int, 0, 256),
    "mass_power": (float, 0.1, 1),
    "cells_across": (float, 4, 64),
    "layout_weight": (float, 0.01, 0.99),
}

CODE_SIZE = 16
# Widths in cells of the two Gaussians through which the network sees categories.
_CODE_SCALES = (0.7, 2.0)


@dataclass(frozen=True, eq=False)
class PatternNetwork(Cnn):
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

    # It reads no meanings itself, but an analysis that uses it sorts labels into families.
    lexicon_name: ClassVar[str] = FIRST_LEXICON

    def __post_init__(self) -> None:
        for name, (kind, least, greatest) in _SETTINGS.items():
            value = getattr(self, name)
            if not (least <= value <= greatest and isinstance(value, (int, kind))):
                raise ValueError(f"{name} must be from {least} to {greatest}, not {value!r}")
        if self.filter_size % 2 == 0:
            raise ValueError("filter_size must be odd")
        if check_layers(self.layers, input_size(self.filter_size)) != self.n_max + self.n_sum:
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

    def cell_features(
        self,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        vectors: NDArray[np.float32],
        views: NDArray[np.int64],
        wanted: NDArray[np.bool_],
        cell_size: float,
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        cells = read_cells(xy, weights, vectors, views, wanted, self.filter_size, self.mass_power)
        return cells.index, self._forward(cells.inputs, cells.mass).T

    def save(self, path: str | Path) -> None:
        """Write the model as an `.npz` file."""
        header = {**self._settings(), "layers": len(self.layers)}
        arrays = {**named_layers(self.layers), **named_extras(self.extras)}
        save_arrays(path, FILE_KIND, PATTERN_VERSION, header, arrays)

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


def restore_pattern(
    header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> PatternNetwork:
    """The model in what `load_arrays` gives for a model file of format 1."""
    layers, extras = stored_layers(arrays, header["layers"]), stored_extras(arrays)
    return PatternNetwork(layers, extras=extras, **{name: header[name] for name in _SETTINGS})


@cache
def bundled_pattern() -> PatternNetwork:
    """The model of Same pattern that comes with the plugin."""
    with load_arrays(PATTERN_PATH, FILE_KIND, PATTERN_VERSION) as (header, arrays):
        return restore_pattern(header, arrays)


def category_codes(keys: Sequence[str]) -> NDArray[np.float32]:
    """A pseudo-random unit vector for each category, the same in every layer."""
    digests = b"".join(
        hashlib.blake2s(key.encode(errors="surrogatepass"), digest_size=CODE_SIZE).digest()
        for key in keys
    )
    return codes_from_bytes(digests)


def codes_from_bytes(data: bytes) -> NDArray[np.float32]:
    """A unit vector for every `CODE_SIZE` bytes."""
    codes = np.frombuffer(data, np.uint8).reshape(-1, CODE_SIZE).astype(np.float32) - 127.5
    return (codes / np.linalg.norm(codes, axis=1, keepdims=True)).astype(np.float32)


def input_size(filter_size: int) -> int:
    """The length of a row of `Cells.inputs`."""
    return filter_size**2 + 1 + len(_CODE_SCALES) * (CODE_SIZE + 1)


@dataclass(frozen=True)
class Cells:
    """The cells that hold mass, by flat `index` into the (view, column, row) grid."""

    index: NDArray[np.int64]
    mass: NDArray[np.float32]
    inputs: NDArray[np.float32]


def read_cells(
    xy: NDArray[np.float64],
    weights: NDArray[np.float64],
    vectors: NDArray[np.float32],
    views: NDArray[np.int64],
    wanted: NDArray[np.bool_],
    filter_size: int,
    mass_power: float,
) -> Cells:
    """The network's inputs at those `wanted` cells (view, column, row) that hold mass.

    Each point belongs to one of the independent `views`; `xy` is in cells from that view's corner.
    """
    count, width, height = wanted.shape
    radius = filter_size // 2
    margin = radius + 2 * SPREAD
    shape = (count, width + 2 * margin, height + 2 * margin)
    x, y = xy[:, 0] + margin, xy[:, 1] + margin
    near = np.flatnonzero(
        (x >= SPREAD) & (x < shape[1] - SPREAD) & (y >= SPREAD) & (y < shape[2] - SPREAD)
    )
    x, y, weights = x[near], y[near], weights[near]
    columns, rows = x.astype(np.int64), y.astype(np.int64)
    home = (views[near].astype(np.int64) * shape[1] + columns) * shape[2] + rows
    size = count * shape[1] * shape[2]
    totals = _totals(home, weights, size)

    # Soft edges, so that moving the grid by part of a cell changes little.
    steps = np.arange(-SPREAD, SPREAD + 1)
    targets = ((steps[:, None] * shape[2] + steps).reshape(-1, 1) + home).ravel()
    shares = (spline(x - columns)[:, None] * (spline(y - rows) * weights)).reshape(9, len(home))
    density = _totals(targets, shares.ravel(), size).reshape(shape)
    mass = density
    if mass_power != 1:
        crowd = np.maximum(totals[home], np.finfo(np.float64).tiny)
        shares *= cell_mass(crowd, mass_power) / crowd
        mass = _totals(targets, shares.ravel(), size).reshape(shape)
    mass = mass[:, margin:-margin, margin:-margin]

    index = np.flatnonzero(wanted & (mass > 0))
    inner = np.s_[:, 2 * SPREAD : -2 * SPREAD, 2 * SPREAD : -2 * SPREAD]
    sums = _cell_sums(home, totals, vectors.take(near, axis=0)).reshape(*shape, CODE_SIZE + 1)
    parts = _pattern(density[inner], filter_size, np.unravel_index(index, wanted.shape))
    for scale in _CODE_SCALES:
        parts += _categories(sums[inner], radius, scale, index)
    return Cells(index, mass.ravel()[index].astype(np.float32), np.concatenate(parts, axis=1))


def _totals(bins: NDArray[np.int64], values: NDArray[np.float64], size: int) -> NDArray[np.float64]:
    return np.bincount(bins, values, size).astype(np.float64, copy=False)


def _cell_sums(
    home: NDArray[np.int64], totals: NDArray[np.float64], vectors: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Each cell's total weight, then the sum of its points' vectors."""
    occupied = np.flatnonzero(totals)
    slots = np.full(len(totals), len(occupied))  # one spare slot, for weightless points
    slots[occupied] = np.arange(len(occupied))
    slots = slots[home]
    sums = np.zeros((len(totals), CODE_SIZE + 1), np.float32)
    columns = [np.bincount(slots, column, len(occupied) + 1)[:-1] for column in vectors.T]
    sums[occupied] = np.array([totals[occupied], *columns], np.float32).T
    return sums


def _pattern(
    density: NDArray[np.float64], filter_size: int, cells: tuple[NDArray[np.int64], ...]
) -> list[NDArray[np.float32]]:
    """The root density under the filter at unit contrast, and apart from it its log level."""
    roots = np.sqrt(density).astype(np.float32)
    windows = sliding_window_view(roots, (filter_size, filter_size), axis=(1, 2))
    patches = windows[cells].reshape(-1, filter_size**2)
    level = np.einsum("ij,ij->i", patches, patches)[:, None] / filter_size**2 + 1e-6
    patches /= np.sqrt(level)
    return [patches, np.log(level)]


def _categories(
    sums: NDArray[np.float32], radius: int, scale: float, index: NDArray[np.int64]
) -> list[NDArray[np.float32]]:
    """The direction of the mean code round each cell, and its length: how uniform the mix is."""
    count, width, height, depth = sums.shape
    blurred = _gaussian(width, radius, scale) @ sums.reshape(count, width, -1)
    blurred = _gaussian(height, radius, scale) @ blurred.reshape(-1, height, depth)
    local = blurred.reshape(-1, depth)[index]
    mean = local[:, 1:] / (local[:, :1] + 1e-12)
    length = np.sqrt(np.einsum("ij,ij->i", mean, mean))[:, None]
    return [mean * (CODE_SIZE**0.5 / (length + 0.05)), np.minimum(length, 2)]


@lru_cache(maxsize=64)
def _gaussian(length: int, radius: int, scale: float) -> NDArray[np.float32]:
    """A blur along one axis as a band matrix, which drops `radius` cells at each end."""
    gaps = np.arange(length) - np.arange(radius, length - radius)[:, None]
    return (np.exp(-0.5 * (gaps / scale) ** 2) * (np.abs(gaps) <= radius)).astype(np.float32)
