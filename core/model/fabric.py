"""Fabric, the CNN of Similar character: its forward pass and its file.

A learned code stands for each family of labels. Round filters of a few widths sum the codes and the
density, and 1x1 convolutions share each cell's mass among the channels. A region's fabric is then a
histogram of kinds of neighbourhood.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..arrays import NDArray
from ..attributes.lexicon import FIRST_LEXICON, bundled_lexicon, load_lexicon
from ..storage import load_arrays, save_arrays
from .fabric_inputs import filter_radius, filtered, input_size, log_of_more, rasterise
from .inputs import SPREAD, cell_mass
from .mixing import Mixing, check_range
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
    stored_extras,
    stored_layers,
    stored_weights,
    through,
)

FABRIC_PATH = Path(__file__).parents[2] / "resources" / "model" / "character.npz"
FABRIC_VERSION = 2
# The lexicon has this many families of labels.
FAMILIES = 32
# A region's vector is log(1 + this * sum) of each channel.
POOLING_GAIN = 8.0
# A cell that surely lies on a kind of ground has this much in its channel.
FULL_COVER = 1 / 16

_MAX_SCALES = 6
_SETTINGS = {"mass_power": (0.1, 1), "cells_across": (4, 64), "layout_weight": (0.01, 0.99)}


@dataclass(frozen=True, eq=False)
class Fabric:
    """A trained network and the constants of its measure.

    `family_codes` has a row for each of the lexicon's families, and a last one for labels without
    a meaning. A model that was tuned on a layer also has `own_codes` for the keys in `vocabulary`.
    `scales` are the filters' widths in cells, and `layers` hold weights (inputs, outputs) and
    biases. The other settings are as in `Model`.
    """

    family_codes: NDArray[np.float32]
    scales: tuple[float, ...]
    layers: tuple[Layer, ...]
    mass_power: float
    cells_across: float
    layout_weight: float
    mixing: Mixing
    vocabulary: tuple[str, ...] = ()
    own_codes: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    # The fingerprint of the lexicon that it was trained with, and always reads labels with.
    lexicon_name: str = field(default_factory=lambda: bundled_lexicon().fingerprint)

    spread: ClassVar[int] = SPREAD
    n_max: ClassVar[int] = 0

    def __post_init__(self) -> None:
        for name, limits in _SETTINGS.items():
            check_range(name, getattr(self, name), *limits)
        check_range("the number of filters", len(self.scales), 1, _MAX_SCALES)
        for scale in self.scales:
            check_range("a filter's width", scale, 0.3, 16)
        check_range("the number of layers", len(self.layers), 1, MAX_LAYERS)
        self._check_codes()
        width = input_size(self.family_codes.shape[1], self.scales)
        for weight, bias in self.layers:
            if weight.shape != (width, *bias.shape) or bias.ndim != 1:
                raise ValueError("the layers do not fit together")
            width = len(bias)
            check_range("a layer's channels", width, 1, MAX_WIDTH)
        if not all(np.abs(part).max(initial=0) <= MAX_WEIGHT for part in self._arrays().values()):
            raise ValueError("the weights are out of range")

    @property
    def n_sum(self) -> int:
        """The number of channels."""
        return len(self.layers[-1][1])

    @property
    def n_fabric(self) -> int:
        """How many of the first channels are kinds of neighbourhood. The rest are grounds."""
        return self.n_sum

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
        families = load_lexicon(self.lexicon_name).family_shares(keys)
        codes = with_unknown(families) @ self.family_codes
        own = dict(zip(self.vocabulary, self.own_codes))
        for row, key in enumerate(keys):
            if key in own:
                codes[row] = own[key]
        return codes

    def mass(self, weight_per_cell: NDArray[np.floating]) -> NDArray[np.float64]:
        """What cells of these total weights add to the channels, all taken together.

        A cell's mass lands within `spread` cells of it, so counts alone bound the distance.
        """
        return cell_mass(weight_per_cell, self.mass_power)

    def features(
        self,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        vectors: NDArray[np.float32],
        box: tuple[int, int, int, int],
    ) -> NDArray[np.float32]:
        """The non-negative features (width, height, channels) of a box of cells, as in `Model`."""
        return box_features(self.cell_features, xy, weights, vectors, box)

    def cell_features(
        self,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        vectors: NDArray[np.float32],
        views: NDArray[np.int64],
        wanted: NDArray[np.bool_],
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The flat index and the features of each `wanted` cell (view, column, row) with mass.

        Each point belongs to one of the independent `views`; `xy` is in cells from its corner.
        """
        count, width, height = wanted.shape
        border = self.reach + SPREAD
        shape = (count, width + 2 * border, height + 2 * border)
        raster = rasterise(xy + border, weights, vectors, views, shape, self.mass_power)
        mass = raster.mass[:, border:-border, border:-border]
        index = np.flatnonzero(wanted & (mass > 0))
        density, codes = filtered(raster.planes, self.scales, border, index)

        values = through(self.layers, np.concatenate([density, *log_of_more(codes)]))
        values -= values.max(axis=0)
        np.exp(values, out=values)
        values *= mass.ravel()[index].astype(np.float32) / values.sum(axis=0)
        return index, values.T

    def save(self, path: str | Path) -> None:
        """Write the model as an `.npz` file."""
        arrays = {**self._arrays(), **named_extras(self.extras)}
        save_arrays(
            path,
            FILE_KIND,
            FABRIC_VERSION,
            {**self._header(), "lexicon": self.lexicon_name},
            arrays,
        )

    def _check_codes(self) -> None:
        rows, size = self.family_codes.shape
        check_range("a code's length", size, 1, MAX_WIDTH)
        if rows != FAMILIES + 1:
            raise ValueError(f"the codes are not for the lexicon's {FAMILIES} families")
        if not all(isinstance(key, str) for key in self.vocabulary):
            raise ValueError("the vocabulary is not text")
        if self.own_codes.shape != (len(self.vocabulary), size if self.vocabulary else 0):
            raise ValueError("the vocabulary and its codes do not fit together")
        if (self.family_codes < 0).any() or (self.own_codes < 0).any():
            raise ValueError("a code is negative")

    def _header(self) -> dict[str, Any]:
        return {
            **{name: float(getattr(self, name)) for name in _SETTINGS},
            "scales": [float(scale) for scale in self.scales],
            "layers": len(self.layers),
            "mixing": self.mixing.header(),
            "vocabulary": list(self.vocabulary),
        }

    def _arrays(self) -> dict[str, NDArray[np.float32]]:
        codes = {"family_codes": self.family_codes, "own_codes": self.own_codes}
        return {**codes, **named_layers(self.layers)}


def with_unknown(families: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each label's shares of the families, and then the share that has no meaning."""
    return np.column_stack([families, np.maximum(1 - families.sum(axis=1), 0)])


def restore_fabric(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Fabric:
    """The model in what `load_arrays` gives for a model file of format 2."""
    return Fabric(
        stored_weights(arrays, "family_codes"),
        tuple(header["scales"]),
        stored_layers(arrays, header["layers"]),
        mixing=Mixing(**header["mixing"]),
        vocabulary=tuple(header["vocabulary"]),
        own_codes=stored_weights(arrays, "own_codes"),
        extras=stored_extras(arrays),
        lexicon_name=load_lexicon(header.get("lexicon", FIRST_LEXICON)).fingerprint,
        **{name: header[name] for name in _SETTINGS},
    )


@cache
def bundled_fabric() -> Fabric:
    """The model of Similar character that comes with the plugin."""
    with load_arrays(FABRIC_PATH, FILE_KIND, FABRIC_VERSION) as (header, arrays):
        return restore_fabric(header, arrays)
