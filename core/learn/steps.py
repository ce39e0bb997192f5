"""What the trainers share: the device, the optimiser, the schedule and the log of their steps."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from ..language import tr
from ..progress import Progress

_REPORTS = 20

_MOMENTUM, _MEMORY = 0.9, 0.98
_STEPS_PER_BASIS = 10


def best_device() -> torch.device:
    """A GPU if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def schedule(done: float) -> float:
    """The share of the learning rate after a share of the steps: a short warm-up, then a fall."""
    return min(done / 0.03, 1.01 - done)


class StepLog:
    """Keeps the `losses` of a run, and tells the user how it goes."""

    def __init__(self, steps: int, device: torch.device, progress: Progress) -> None:
        self.losses: list[float] = []
        self.steps, self._progress = steps, progress
        processor = "CPU" if device.type == "cpu" else "GPU"
        progress.info(tr("Training for {} steps on the {}.").format(steps, processor))

    def add(self, loss: float) -> bool:
        """Note a step. True for the twenty that are reported, after which a checkpoint is due."""
        self.losses.append(loss)
        step, period = len(self.losses), math.ceil(self.steps / _REPORTS)
        self._progress.step(step / self.steps)
        if step % period and step != self.steps:
            return False
        mean = np.mean(self.losses[-period:])
        self._progress.info(tr("Step {} of {}: loss {:.4f}").format(step, self.steps, mean))
        return True


class Soap:
    """SOAP (Vyas et al., 2024): Adam in the eigenbasis of one parameter's gradients.

    The networks' inputs are strongly correlated, which slows plain Adam, and their matrices are so
    small that the rotations cost next to nothing. A vector counts as a matrix of one row.
    """

    def __init__(self, parameter: Tensor, weight_decay: float) -> None:
        self._parameter, self._decay, self._steps = parameter, weight_decay, 0
        self._mean = torch.atleast_2d(torch.zeros_like(parameter))
        self._variance = torch.zeros_like(self._mean)
        self._bases = [torch.eye(size, device=parameter.device) for size in self._mean.shape]
        self._covariances = [0 * basis for basis in self._bases]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move the parameter against its gradient."""
        if self._parameter.grad is None:
            return
        gradient = torch.atleast_2d(self._parameter.grad)
        left, right = self._bases
        self._steps += 1
        self._mean.lerp_(gradient, 1 - _MOMENTUM)
        self._variance.lerp_((left.T @ gradient @ right).square(), 1 - _MEMORY)
        mean = left.T @ self._mean @ right / (1 - _MOMENTUM**self._steps)
        spread = (self._variance / (1 - _MEMORY**self._steps)).sqrt() + 1e-9
        update = (left @ (mean / spread) @ right.T).view_as(self._parameter)
        self._parameter.sub_(rate * (update + self._decay * self._parameter))

        for covariance, side in zip(self._covariances, (gradient, gradient.T)):
            covariance.lerp_(side @ side.T, 1 - _MEMORY)
        if self._steps % _STEPS_PER_BASIS == 1:
            self._bases = [
                torch.linalg.eigh(each.double())[1].float() for each in self._covariances
            ]
            # The variances follow the axes into the new basis.
            rows, columns = ((old.T @ new).square() for old, new in zip((left, right), self._bases))
            self._variance = rows.T @ self._variance @ columns
