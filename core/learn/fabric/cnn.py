"""Fabric in torch: the twin of `model.fabric`, with gradients."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...arrays import NDArray
from ...model.fabric import Fabric, band_matrices, filtered, homes, octaves, rasterise
from .cities import Remapped

# Codes are learned as logarithms, which may move this much faster than a weight.
_PACE = 3
_LEAST_CODE, _GREATEST_CODE = 1e-6, 50


class Cells(NamedTuple):
    """The network's inputs for some views, as far as they do not depend on its weights.

    `flat` has the cells with `mass`, as positions in the views less their `border`.
    """

    shape: tuple[int, int, int]
    border: int
    octaves: float
    homes: NDArray[np.int64]  # of each entry, in the whole views
    rows: NDArray[np.int64]  # of each entry's code
    amounts: NDArray[np.float32]
    flat: NDArray[np.int64]
    mass: NDArray[np.float32]
    density: NDArray[np.float32]  # (cells, inputs)

    @property
    def inner(self) -> int:
        """The side of a view without its border."""
        return self.shape[1] - 2 * self.border


class Outputs(NamedTuple):
    """The network's values (cells, channels)."""

    fabric: Tensor
    chances: Tensor  # the logarithms of those of each ground, and then of none
    hidden: Tensor  # what the last layer reads


def read_views(model: Fabric, mapped: Remapped, rows: NDArray[np.int64], border: int) -> Cells:
    """The inputs from the entries that are not hidden. `rows` has each category's code."""
    shown, owners = mapped.entries.take(~mapped.hidden), mapped.owners[~mapped.hidden]
    shape = len(mapped.views.centres), mapped.views.side, mapped.views.side
    no_codes = np.zeros((len(owners), 0), np.float32)
    raster = rasterise(shown.xy, shown.weights, no_codes, owners, shape, model.mass_power)
    mass = raster.mass[:, border:-border, border:-border].astype(np.float32).ravel()
    index = np.flatnonzero(mass > 0)
    cells, slots, damping = homes(shown.xy, shown.weights, owners, shape, model.mass_power)
    return Cells(
        shape,
        border,
        octaves(mapped.views.cell_size),
        cells[slots],
        rows[shown.categories],
        (shown.amounts * damping).astype(np.float32),
        index,
        mass[index],
        np.ascontiguousarray(filtered(raster.planes, model.scales, border, index)[0].T),
    )


class FabricCnn(nn.Module):
    """A trainable copy of a model. Its codes are the meanings', and then the vocabulary's.

    A kind's code moves with those of its family and of its broader kinds. So a kind that the
    training cities lack is read like its relatives.
    """

    def __init__(self, model: Fabric) -> None:
        super().__init__()
        self._model = model
        codes = np.vstack([model.meaning_codes, *model.own_codes]).clip(_LEAST_CODE)
        self.first_codes = nn.Parameter(torch.tensor(codes).log(), requires_grad=False)
        self.relatives = nn.Parameter(torch.tensor(_relatives(model)), requires_grad=False)
        self.code_steps = nn.Parameter(torch.zeros(self.relatives.shape[1], codes.shape[1]))
        self.weights = nn.ParameterList(torch.tensor(weight) for weight, _ in model.layers)
        self.biases = nn.ParameterList(torch.tensor(bias) for _, bias in model.layers)
        self.size_weights = nn.Parameter(torch.tensor(model.size_weights))

    def forward(self, cells: Cells) -> Outputs:
        tensor = partial(torch.as_tensor, device=self.code_steps.device)
        vectors = self._codes().index_select(0, tensor(cells.rows)) * tensor(cells.amounts)[:, None]
        density = tensor(cells.density)
        if torch.is_autocast_enabled("cpu"):
            density = density.bfloat16()
        grid = vectors.new_zeros(math.prod(cells.shape), vectors.shape[1])
        grid = grid.index_add_(0, tensor(cells.homes), vectors).to(density.dtype)
        inputs, (count, side, _) = [density], cells.shape
        # Plain products only, as `product` explains. So the axis to be summed goes first.
        grid = grid.view(count, side, -1).transpose(0, 1).reshape(side, -1)
        flat = tensor(cells.flat % cells.inner * (count * cells.inner) + cells.flat // cells.inner)
        for scale in self._model.scales:
            band = tensor(band_matrices(side, cells.border, scale)[0]).to(grid.dtype)
            across = (band @ grid).view(cells.inner, count, side, -1).permute(2, 1, 0, 3)
            sums = (band @ across.reshape(side, -1)).view(-1, vectors.shape[1])
            inputs.append((sums.index_select(0, flat) + 1).log())
        values = torch.cat(inputs, dim=1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases)):
            sized = not depth and len(self.size_weights)
            shift = bias + self.size_weights * cells.octaves if sized else bias
            hidden = values.relu_() if depth else values
            values = torch.addmm(shift, hidden, weight)
        fabric, grounds = values.float().split([self._model.n_fabric, self._model.n_grounds], dim=1)
        mass, cover = tensor(cells.mass)[:, None], self._model.fabric_cover
        if cover:
            fabric = _and_none(fabric).softmax(dim=1)[:, :-1] * mass.clamp(max=cover)
        else:
            fabric = fabric.softmax(dim=1) * mass
        return Outputs(fabric, _and_none(grounds).log_softmax(dim=1), hidden)

    def export(self) -> Fabric:
        """The model with the present weights. Extras fitted to the old weights are left out."""
        layers = tuple(zip(map(_array, self.weights), map(_array, self.biases)))
        meanings, own = np.split(_array(self._codes()), [len(self._model.meaning_codes)])
        return replace(
            self._model,
            meaning_codes=meanings,
            own_codes=own if len(own) else self._model.own_codes,
            layers=layers,
            size_weights=_array(self.size_weights),
            extras={},
        )

    def _codes(self) -> Tensor:
        logs = self.first_codes + _PACE * (self.relatives @ self.code_steps).float()
        return logs.exp().clamp(max=_GREATEST_CODE)


def _relatives(model: Fabric) -> NDArray[np.float32]:
    """For each code, which steps it takes: its own, its broader kinds' and its family's."""
    tree, count = model.lexicon.tree, len(model.meaning_codes) + len(model.vocabulary)
    steps, kinds = np.eye(count, count + len(tree.families), dtype=np.float32), len(tree.names)
    if len(model.meaning_codes) > kinds:
        steps[:kinds, :kinds] = tree.within
        steps[np.arange(kinds), count + np.array(tree.family_of)] = 1
    return steps


def _and_none(values: Tensor) -> Tensor:
    return nn.functional.pad(values, (0, 1))


def _array(values: Tensor) -> NDArray[Any]:
    return values.detach().cpu().numpy().copy()
