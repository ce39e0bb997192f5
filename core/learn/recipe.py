"""Everything that decides a training run, and the named recipes. Loads without torch."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Recipe:
    """The defaults made the bundled model."""

    # The network; `Model` explains these.
    filter_size: int = 9
    hidden: tuple[int, ...] = (64, 64)
    n_max: int = 0
    n_sum: int = 40
    mass_power: float = 0.8
    cells_across: float = 12.0
    layout_weight: float = 0.8

    # The triplets.
    region_size: float = 1000.0  # the middle of the range of sides, in metres
    rich_positives: bool = True  # else only the paper's noise and shift
    hard_share: float = 0.1  # of queries that get a spoilt copy of themselves as a negative
    mining: bool = True  # each query faces its nearest negatives in the batch, not a random one

    # The loss.
    ratio_loss: bool = True  # else the hinge
    margin: float = 0.42
    joint_share: float = 0.7  # of the loss on mix and layout together; the rest on layout alone
    hardness: float = 16.0

    # The optimiser.
    steps: int = 6000
    batch_size: int = 96
    learning_rate: float = 0.006
    weight_decay: float = 0.02
    seed: int = 0


# Liu, Zhao and Cong (KDD 2018): max pooling, noisy copies as positives, no mix.
_PAPER = Recipe(
    n_max=64,
    n_sum=0,
    rich_positives=False,
    mining=False,
    margin=0.3,
    joint_share=0.0,
    steps=1000,
)

RECIPES = {
    "bundled": Recipe(),
    "paper": _PAPER,
    "paper-no-ratio-loss": replace(_PAPER, ratio_loss=False),
    "paper-no-hard-negatives": replace(_PAPER, hard_share=0.0),
    "paper-no-large-filters": replace(_PAPER, filter_size=3),
}
