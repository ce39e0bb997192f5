"""The region CNN in torch: the twin of `model.network`, with gradients."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from ...model.network import Model
from ...regions.grid import Ints
from .triplets import TripletBatch


class RegionCnn(nn.Module):
    """A trainable copy of a model."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        self.weights = nn.ParameterList(torch.tensor(weight) for weight, _ in model.layers)
        self.biases = nn.ParameterList(torch.tensor(bias) for _, bias in model.layers)

    def forward(self, inputs: Tensor, mass: Tensor) -> tuple[Tensor, Tensor]:
        """The max-pooled and the sum-pooled channels of each cell."""
        values = inputs
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases)):
            values = torch.addmm(bias, values.relu_() if depth else values, weight)
        peaks, shares = values.split([self._model.n_max, self._model.n_sum], dim=1)
        return peaks.relu() * mass.log1p()[:, None], shares.softmax(dim=1) * mass[:, None]

    def layouts(self, batch: TripletBatch) -> Tensor:
        """The layout vector of each of a batch's regions."""
        tensor = partial(torch.as_tensor, device=self.weights[0].device)
        peaks, shares = self(tensor(batch.inputs), tensor(batch.mass))
        cells = tensor(batch.members), tensor(batch.sizes.cumsum() - batch.sizes)
        parts = []
        if self._model.n_max:
            parts.append(embedding_bag(cells[0], peaks, cells[1], mode="max"))
        if self._model.n_sum:
            sums = _Sums.apply(shares, *cells, *map(tensor, _regions_of_cells(batch)))
            parts.append((sums + 1e-6).sqrt())
        return torch.cat(parts, dim=1)

    def export(self) -> Model:
        """The model with the present weights. Extras fitted to the old weights are left out."""
        layers = tuple(
            (weight.detach().cpu().numpy().copy(), bias.detach().cpu().numpy().copy())
            for weight, bias in zip(self.weights, self.biases)
        )
        return replace(self._model, layers=layers, extras={})


class _Sums(torch.autograd.Function):
    """Sums of cells over regions. The gradient is the reverse sum, far quicker than torch's own."""

    @staticmethod
    def forward(
        context: Any, values: Tensor, cells: Tensor, starts: Tensor, *reverse: Tensor
    ) -> Tensor:
        context.save_for_backward(*reverse)
        return embedding_bag(cells, values.detach(), starts, mode="sum")

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        regions, starts = context.saved_tensors
        return embedding_bag(regions, gradients[0].contiguous(), starts, mode="sum"), *[None] * 4


def _regions_of_cells(batch: TripletBatch) -> tuple[Ints, Ints]:
    """The regions that hold each cell, one cell after another, and where each cell's start."""
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(batch.members.astype(np.min_scalar_type(len(batch.mass))), kind="stable")
    counts = np.bincount(batch.members, minlength=len(batch.mass))
    return np.repeat(np.arange(len(batch.sizes)), batch.sizes)[order], counts.cumsum() - counts
