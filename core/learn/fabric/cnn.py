"""Fabric in torch: the twin of `model.fabric`, with gradients."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ...model.fabric import FAMILIES, POOLING_GAIN, Fabric
from .scenes import Scene

# Codes are learned as logarithms, which may move this much faster than a weight.
_PACE = 3
_LEAST_CODE, _GREATEST_CODE = 1e-6, 20


class FabricCnn(nn.Module):
    """A trainable copy of a model. Its codes are the families', and then the vocabulary's."""

    def __init__(self, model: Fabric) -> None:
        super().__init__()
        self._model = model
        codes = np.vstack([model.family_codes, *model.own_codes]).clip(_LEAST_CODE)
        self.log_codes = nn.Parameter(torch.tensor(codes).log() / _PACE)
        self.weights = nn.ParameterList(torch.tensor(weight) for weight, _ in model.layers)
        self.biases = nn.ParameterList(torch.tensor(bias) for _, bias in model.layers)

    def forward(self, density: Tensor, sums: Tensor) -> Tensor:
        """Each cell's shares of the channels."""
        values = torch.cat([density, (sums @ self._codes()).log1p().flatten(1)], dim=1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases)):
            values = torch.addmm(bias, values.relu_() if depth else values, weight)
        return values.softmax(dim=1)

    def fabrics(self, scene: Scene) -> Tensor:
        """The vector of each of a scene's regions."""
        tensor = partial(torch.as_tensor, device=self.log_codes.device)
        shares = self(tensor(scene.density), tensor(scene.sums))
        sums = tensor(scene.members).float() @ (shares * tensor(scene.cell_mass)[:, None])
        # The cells are a sample, but each region's mass is known.
        sums = sums * (tensor(scene.mass) / sums.sum(dim=1).detach().clamp(min=1e-6))[:, None]
        return (POOLING_GAIN * sums).log1p()

    def export(self) -> Fabric:
        """The model with the present weights. Extras fitted to the old weights are left out."""
        layers = tuple(
            (weight.detach().cpu().numpy().copy(), bias.detach().cpu().numpy().copy())
            for weight, bias in zip(self.weights, self.biases)
        )
        families, own = np.split(self._codes().detach().cpu().numpy(), [FAMILIES + 1])
        own = own if len(own) else self._model.own_codes
        return replace(self._model, family_codes=families, own_codes=own, layers=layers, extras={})

    def _codes(self) -> Tensor:
        return (_PACE * self.log_codes).exp().clamp(max=_GREATEST_CODE)
