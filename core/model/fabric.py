"""Fabric, the CNN of Similar character: its forward pass and its file.

A learned code stands for each of the lexicon's kinds of place. Round filters of a few widths sum
the codes and the density, and 1x1 convolutions turn those sums into two groups of channels. The
first, summed over a region, is its *fabric*: how it is built up and what goes on there. The
second has the chance that a cell lies on each kind of *ground*, such as a campus.

Every filter is round, or is read only by its magnitude, so no input tells which way a street runs.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..arrays import NDArray
from ..attributes.lexicon import FIRST_LEXICON, Lexicon, bundled_lexicon, load_lexicon
from ..storage import load_arrays, save_arrays
from .base import (
    FILE_KIND,
    MAX_WIDTH,
    SPREAD,
    Cnn,
    Layer,
    cell_mass,
    check_layers,
    check_range,
    check_weights,
    fingerprint_of,
    named_extras,
    named_layers,
    share_out,
    spline,
    stored_extras,
    stored_layers,
    stored_weights,
    through,
)
from .mixing import Mixing

FABRIC_PATH = Path(__file__).parents[2] / "resources" / "model" / "character.npz"
FABRIC_VERSION = 3
# A region's vector is log(1 + this * sum) of each channel.
POOLING_GAIN = 8.0
# A ground's channel is its chance times the cell's mass, up to this much. So any cell beside a
# point counts as much as one in a busy street, and a campus is not outvoted by the shops round it.
FULL_COVER = 1 / 16

_MAX_SCALES = 6
# The cells that it learned on, in metres. It takes others for the nearest of these.
_LEAST_CELL, _GREATEST_CELL = 20, 330
_SETTINGS = {"mass_power": (0.1, 1), "cells_across": (4, 64), "layout_weight": (0.01, 0.99)}

# The density, its root, and how well the cell is covered.
_DENSITIES = 3
# How much an edge and a line show under a filter.
_SHAPES = 2
# A filter ends this many of its widths from its middle.
_CUT = 2.4
_HALF_COVERED = 0.25


@dataclass(frozen=True, eq=False)
class Fabric(Cnn):
    """A trained network and the constants of its measure.

    `meaning_codes` has a row for each of the lexicon's kinds, or else for each of its families, and
    a last one for labels without a meaning. A model that was tuned on a layer also has `own_codes`
    for the keys in `vocabulary`. `scales` are the filters' widths in cells, and `layers` hold
    weights (inputs, outputs) and biases. The first bias grows by `size_weights`, if there are any,
    each time that the cells double. `grounds` names the last channels. The others add up to a
    cell's mass. With a `fabric_cover` they add up to no more than that, and to less if the network
    chooses, so that a region is described by its land and not by its busiest cells. The other
    settings are as in `PatternNetwork`.
    """

    meaning_codes: NDArray[np.float32]
    scales: tuple[float, ...]
    layers: tuple[Layer, ...]
    mass_power: float
    cells_across: float
    layout_weight: float
    mixing: Mixing
    vocabulary: tuple[str, ...] = ()
    own_codes: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    grounds: tuple[str, ...] = ()
    fabric_cover: float = 0
    size_weights: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    # The fingerprint of the lexicon that it was trained with, and always reads labels with.
    lexicon_name: str = field(default_factory=lambda: bundled_lexicon().fingerprint)

    n_max: ClassVar[int] = 0

    def __post_init__(self) -> None:
        for name, limits in _SETTINGS.items():
            check_range(name, getattr(self, name), *limits)
        check_range("the number of filters", len(self.scales), 1, _MAX_SCALES)
        for scale in self.scales:
            check_range("a filter's width", scale, 0.3, 16)
        check_range("fabric_cover", self.fabric_cover, 0, 1000)
        self._check_codes()
        width = check_layers(self.layers, input_size(self.meaning_codes.shape[1], self.scales))
        check_weights(self.meaning_codes, self.own_codes, self.size_weights)
        if self.size_weights.shape not in ((0,), self.layers[0][1].shape):
            raise ValueError("the weights of the cell size do not fit the first layer")
        check_range("the number of kinds of ground", self.n_grounds, 0, width - 1)
        if len(self.mixing.ground_weights) not in (0, self.n_grounds):
            raise ValueError("the kinds of ground and their weights do not fit together")

    @property
    def n_sum(self) -> int:
        """The number of channels."""
        return len(self.layers[-1][1])

    @property
    def n_grounds(self) -> int:
        """How many of the channels, at their end, are kinds of ground."""
        return len(self.grounds)

    @property
    def n_fabric(self) -> int:
        """How many of the channels, at their start, are fabric."""
        return self.n_sum - self.n_grounds

    @property
    def lexicon(self) -> Lexicon:
        """What it reads labels with."""
        return load_lexicon(self.lexicon_name)

    @property
    def kind_rows(self) -> NDArray[np.int64]:
        """The row of `meaning_codes` for each of the lexicon's kinds, and then for no meaning."""
        tree, rows = self.lexicon.tree, len(self.meaning_codes)
        by_kind = rows > len(tree.names)
        return np.array([*(range(rows - 1) if by_kind else tree.family_of), rows - 1], np.int64)

    @property
    def reach(self) -> int:
        """Points further than this many cells from a cell cannot affect it."""
        return filter_radius(max(self.scales)) + SPREAD

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the weights and settings, without `extras`."""
        # Atlases keep the fingerprints that their models had before those named a lexicon.
        named = {} if self.lexicon_name == FIRST_LEXICON else {"lexicon": self.lexicon_name}
        return fingerprint_of({**self._header(), **named}, self._arrays())

    def codes(self, keys: Sequence[str]) -> NDArray[np.float32]:
        """The code of each category: a point's attribute vector times these is its input."""
        rows, table = self.kind_rows, self.meaning_codes
        codes = np.repeat(table[-1:], len(keys), axis=0)
        for code, meaning in zip(codes, self.lexicon.read(keys).each):
            if meaning.parts:
                code[:] = sum(share * table[rows[kind]] for kind, share in meaning.parts)
        own = dict(zip(self.vocabulary, self.own_codes))
        for row, key in enumerate(keys):
            if key in own:
                codes[row] = own[key]
        return codes

    def mass(self, weight_per_cell: NDArray[np.floating]) -> NDArray[np.float64]:
        """The most that cells of these weights add to the fabric's channels, all taken together.

        A cell's mass lands within `spread` cells of it, so counts alone bound the distance.
        """
        return cell_mass(weight_per_cell, self.mass_power)

    def cell_features(
        self,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        vectors: NDArray[np.float32],
        views: NDArray[np.int64],
        wanted: NDArray[np.bool_],
        cell_size: float,
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        count, width, height = wanted.shape
        border = self.reach + SPREAD
        shape = (count, width + 2 * border, height + 2 * border)
        raster = rasterise(xy + border, weights, vectors, views, shape, self.mass_power)
        mass = raster.mass[:, border:-border, border:-border]
        index = np.flatnonzero(wanted & (mass > 0))
        density, codes = filtered(raster.planes, self.scales, border, index)

        (weight, bias), *others = self.layers
        if len(self.size_weights):
            bias = bias + self.size_weights * np.float32(octaves(cell_size))
        values = through([(weight, bias), *others], np.concatenate([density, *log_of_more(codes)]))
        held = mass.ravel()[index].astype(np.float32)
        fabric, grounds = values[: self.n_fabric], values[self.n_fabric :]
        if self.fabric_cover:
            _share_some(fabric, np.minimum(held, self.fabric_cover))
        else:
            share_out(fabric, held)
        _share_some(grounds, np.minimum(held, FULL_COVER))
        return index, values.T

    def save(self, path: str | Path) -> None:
        """Write the model as an `.npz` file."""
        arrays = {**self._arrays(), **named_extras(self.extras)}
        header = {**self._header(), "lexicon": self.lexicon_name}
        save_arrays(path, FILE_KIND, FABRIC_VERSION, header, arrays)

    def _check_codes(self) -> None:
        rows, size = self.meaning_codes.shape
        check_range("a code's length", size, 1, MAX_WIDTH)
        if rows - 1 not in (len(self.lexicon.kinds), len(self.lexicon.families)):
            raise ValueError("the codes are not for the lexicon's kinds or families")
        if not all(isinstance(key, str) for key in (*self.vocabulary, *self.grounds)):
            raise ValueError("a category or a kind of ground is not named by text")
        if self.own_codes.shape != (len(self.vocabulary), size if self.vocabulary else 0):
            raise ValueError("the vocabulary and its codes do not fit together")
        if (self.meaning_codes < 0).any() or (self.own_codes < 0).any():
            raise ValueError("a code is negative")

    def _header(self) -> dict[str, Any]:
        return {
            **{name: float(getattr(self, name)) for name in _SETTINGS},
            "scales": [float(scale) for scale in self.scales],
            "layers": len(self.layers),
            "mixing": self.mixing.header(),
            "vocabulary": list(self.vocabulary),
            # Left out where unused, so that a model of format 2 keeps its fingerprint.
            **({"grounds": list(self.grounds)} if self.grounds else {}),
            **({"fabric_cover": float(self.fabric_cover)} if self.fabric_cover else {}),
        }

    def _arrays(self) -> dict[str, NDArray[np.float32]]:
        codes = {"meaning_codes": self.meaning_codes, "own_codes": self.own_codes}
        return {**codes, **named_layers(self.layers), "size_weights": self.size_weights}


def _share_some(values: NDArray[np.float32], amounts: NDArray[np.float32]) -> None:
    """Like `share_out`, but the softmax has one more input, of 0, whose share is dropped."""
    np.exp(np.minimum(values, 60, out=values), out=values)
    values *= amounts / (1 + values.sum(axis=0))


def octaves(cell_size: float) -> float:
    """How the network is told the size of its cells: in doublings from 100 m."""
    return math.log2(min(max(cell_size, _LEAST_CELL), _GREATEST_CELL) / 100)


def restore_fabric(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Fabric:
    """The model in what `load_arrays` gives for a model file of format 2 or 3."""
    if header["version"] == 2:
        nothing = np.zeros(0, np.float32)
        arrays = {**arrays, "meaning_codes": arrays["family_codes"], "size_weights": nothing}
    return Fabric(
        stored_weights(arrays, "meaning_codes"),
        tuple(header["scales"]),
        stored_layers(arrays, header["layers"]),
        mixing=Mixing(**header["mixing"]),
        vocabulary=tuple(header["vocabulary"]),
        own_codes=stored_weights(arrays, "own_codes"),
        grounds=tuple(header.get("grounds", ())),
        fabric_cover=header.get("fabric_cover", 0),
        size_weights=stored_weights(arrays, "size_weights"),
        extras=stored_extras(arrays),
        lexicon_name=load_lexicon(header.get("lexicon", FIRST_LEXICON)).fingerprint,
        **{name: header[name] for name in _SETTINGS},
    )


@cache
def bundled_fabric() -> Fabric:
    """The model of Similar character that comes with the plugin."""
    with load_arrays(FABRIC_PATH, FILE_KIND, FABRIC_VERSION) as (header, arrays):
        return restore_fabric(header, arrays)


class Raster(NamedTuple):
    """Points on a grid. `planes` (plane, view, column, row) are the densities, then the vectors."""

    planes: NDArray[np.float32]
    mass: NDArray[np.float64]


def filter_radius(scale: float) -> int:
    """How many cells a filter of this width reads on each side."""
    return math.ceil(_CUT * scale)


def input_size(code_size: int, scales: Sequence[float]) -> int:
    """The number of inputs at a cell."""
    return len(scales) * (_DENSITIES + _SHAPES + code_size)


def homes(
    xy: NDArray[np.float64],
    weights: NDArray[np.float64],
    views: NDArray[np.int64],
    shape: tuple[int, int, int],
    mass_power: float,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """The flat cells that hold points, and for each point its one of them and its damping.

    A point counts for less, the more crowded its cell is.
    """
    columns, rows = xy.astype(np.int64).T
    home = (views.astype(np.int64) * shape[1] + columns) * shape[2] + rows
    cells, slots = np.unique(home, return_inverse=True)
    crowd = np.maximum(np.bincount(slots, weights), np.finfo(np.float64).tiny)
    return cells, slots, (cell_mass(crowd, mass_power) / crowd)[slots]


def rasterise(
    xy: NDArray[np.float64],
    weights: NDArray[np.float64],
    vectors: NDArray[np.float32],
    views: NDArray[np.int64],
    shape: tuple[int, int, int],
    mass_power: float,
) -> Raster:
    """Put points on a grid, with `xy` in cells from its corner. Its outermost cells hold none."""
    x, y = xy.T
    kept = np.flatnonzero((x >= 1) & (x < shape[1] - 1) & (y >= 1) & (y < shape[2] - 1))
    x, y, weights, size = x[kept], y[kept], weights[kept], math.prod(shape)
    cells, slots, damping = homes(xy[kept], weights, views[kept], shape, mass_power)
    home = cells[slots]

    # Soft edges, so that moving the grid by part of a cell changes little.
    steps = np.arange(-SPREAD, SPREAD + 1)
    targets = ((steps[:, None] * shape[2] + steps).reshape(-1, 1) + home).ravel()
    shares = (spline(x % 1)[:, None] * (spline(y % 1) * weights)).reshape(9, len(home))
    mass = np.bincount(targets, (shares * damping).ravel(), size).astype(np.float64, copy=False)

    planes = np.zeros((_DENSITIES + vectors.shape[1], size), np.float32)
    planes[0] = np.bincount(targets, shares.ravel(), size)
    planes[1], planes[2] = np.sqrt(planes[0]), planes[0] / (planes[0] + _HALF_COVERED)
    for plane, column in zip(planes[_DENSITIES:], vectors[kept].T):
        plane[cells] = np.bincount(slots, column * damping)
    return Raster(planes.reshape(-1, *shape), mass.reshape(shape))


def filtered(
    planes: NDArray[np.float32], scales: Sequence[float], border: int, cells: NDArray[np.int64]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """What the filters give at the flat `cells` of the grid without its `border`.

    These are the inputs (n, cells) that describe the density, and the sums of the vectors
    (scales, length, cells). The network reads the logarithms of those.
    """
    density = np.empty((len(scales), _DENSITIES + _SHAPES, len(cells)), np.float32)
    vectors = np.empty((len(scales), len(planes) - _DENSITIES, len(cells)), np.float32)
    for number, scale in enumerate(scales):
        radius = filter_radius(scale)
        band = slice(border - radius, radius - border or None)
        near = planes[:, :, band, band]
        across, up = (band_matrices(length, radius, scale) for length in near.shape[2:])
        along = across[0] @ near
        sums = _along_rows(along, up[0]).reshape(len(planes), -1).take(cells, axis=1)
        # Derivatives of the root density, whose magnitudes turning does not change.
        roots = along[1], across[1] @ near[1], across[2] @ near[1]
        x, y, xx, yy, xy = (
            _along_rows(roots[first], up[second]).take(cells)
            for first, second in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
        )
        shapes = np.sqrt([x * x + y * y, (xx - yy) ** 2 + 4 * xy * xy])
        density[number, :_DENSITIES] = log_of_more(sums[:_DENSITIES])
        density[number, _DENSITIES:] = 4 * shapes / (sums[1] + 1)
        vectors[number] = sums[_DENSITIES:]
    return density.reshape(len(scales) * (_DENSITIES + _SHAPES), len(cells)), vectors


def _along_rows(planes: NDArray[np.float32], band: NDArray[np.float32]) -> NDArray[np.float32]:
    """As one large product, which is far quicker than one for each plane and view."""
    return np.asarray(planes.reshape(-1, planes.shape[-1]) @ band.T)


def log_of_more(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The logarithm of one more. NumPy's `log1p` takes several times as long on most processors."""
    more = values + np.float32(1)
    return np.asarray(np.log(more, out=more))


@lru_cache(maxsize=256)
def band_matrices(length: int, border: int, scale: float) -> NDArray[np.float32]:
    """A Gaussian along one axis and its two derivatives, as band matrices that drop the border."""
    gaps = np.arange(length) - np.arange(border, length - border)[:, None]
    steps = gaps / scale
    bell = np.exp(-0.5 * steps**2) * (np.abs(gaps) <= filter_radius(scale))
    return np.stack([bell, steps * bell, steps**2 * bell]).astype(np.float32)
