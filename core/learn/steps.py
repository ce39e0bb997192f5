"""What the trainers share: the device, the schedule and the log of their steps."""

from __future__ import annotations

import math

import numpy as np
import torch

from ..language import tr
from ..progress import Progress

_REPORTS = 20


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
