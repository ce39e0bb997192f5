"""How Space2Vec is trained. Unlike the trainer, this loads without torch."""

from __future__ import annotations

from dataclasses import dataclass

LOSSES = ("softmax", "logistic")


@dataclass(frozen=True)
class Space2VecTraining:
    """A batch is split into groups, in which each point's negatives are the other points.

    `loss` is the paper's likelihood, as a `softmax` over those negatives, or its `logistic` form.
    With `nearby`, a group comes from one small patch of the map, so that what differs between
    districts is no help. `evenness` weighs the variance of the groups' mean features, and
    `blindness` is the share of points that see only where their neighbours are, not what.
    """

    steps: int = 1000
    batch: int = 256
    group: int = 128
    loss: str = "softmax"
    learning_rate: float = 0.01
    weight_decay: float = 0.5
    dropout: float = 0.5
    type_dropout: float = 0.3
    nearby: bool = False
    evenness: float = 0
    blindness: float = 0
    seed: int = 0
