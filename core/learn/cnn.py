"""The region CNN in torch: the twin of `model.network`, with gradients."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor, nn

from ..model.network import Model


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

    def layouts(self, inputs: Tensor, mass: Tensor, view: Tensor, count: int) -> Tensor:
        """The layout vectors of `count` regions, given the region that each cell is in."""
        peaks, shares = self(inputs, mass)
        maxima = peaks.new_zeros(count, peaks.shape[1])
        maxima = maxima.scatter_reduce(0, view[:, None].expand_as(peaks), peaks, "amax")
        sums = shares.new_zeros(count, shares.shape[1]).index_add(0, view, shares)
        return torch.cat([maxima, (sums + 1e-6).sqrt()], dim=1)

    def export(self) -> Model:
        """The model with the present weights. Extras fitted to the old weights are left out."""
        layers = tuple(
            (weight.detach().cpu().numpy().copy(), bias.detach().cpu().numpy().copy())
            for weight, bias in zip(self.weights, self.biases)
        )
        return replace(self._model, layers=layers, extras={})
