"""Everything that decides a training run, and the named recipes. Loads without torch."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...errors import InputError
from ...language import tr

MAX_STEPS = 1_000_000
MAX_BATCH_SIZE = 4096
MAX_LEARNING_RATE = 0.1


def check_schedule(steps: int, batch_size: int, learning_rate: float, seed: int) -> None:
    """Raise an `InputError` unless a run can have these settings."""
    if not (1 <= steps <= MAX_STEPS and 8 <= batch_size <= MAX_BATCH_SIZE):
        raise InputError(
            tr(
                "Training takes 1 to {:,} steps of 8 to {} regions. Change the steps or the "
                "batch size."
            ).format(MAX_STEPS, MAX_BATCH_SIZE)
        )
    if not 0 < learning_rate <= MAX_LEARNING_RATE:
        raise InputError(
            tr("The learning rate must be above 0 and at most {}.").format(MAX_LEARNING_RATE)
        )
    if seed < 0:
        raise InputError(tr("The seed must be 0 or more."))


@dataclass(frozen=True)
class PatternRecipe:
    """The defaults made the bundled model."""

    # The network. `PatternNetwork` explains these, and a model to start from overrides them.
    filter_size: int = 13
    hidden: tuple[int, ...] = (64, 128)
    n_max: int = 0
    n_sum: int = 64
    mass_power: float = 1.0
    cells_across: float = 12.0
    layout_weight: float = 0.62

    # The triplets.
    region_size: float = 1000.0  # about the middle of the range of sides, in metres
    positives: tuple[float, float, float] = (0.2, 0.22, 0.58)  # noisy, reframed, second survey
    longest_shift: float = 4.0  # of a noisy copy's points, in cells
    stacked_share: float = 0.3  # of the batches, whose points gather on shared spots
    rivals: int = 4  # for each query in a batch; every query may face all of them
    mining: bool = True  # a query faces its nearest rivals, else random ones
    hard_share: float = 0.06  # of the queries that also get a twin and a decoy
    hard_weight: float = 0.12  # their share of the loss
    alone_share: float = 0.7  # of those that lose their surroundings
    scattered_decoys: bool = True  # else copies under heavy noise
    any_vocabulary: bool = True  # fresh codes and altered categories, else the layer's own

    # The loss.
    ratio_loss: bool = True  # else the hinge
    margin: float = 0.46  # on mix and layout together
    layout_margin: float = 0.42  # on layout alone
    softness: float = 0.02  # rounds the ratio loss's corner
    joint_share: float = 0.7  # of the loss on mix and layout together; the rest on layout alone
    hidden_weight: float = 0.05  # of the loss for predicting hidden categories

    # The optimiser.
    steps: int = 4500
    batch_size: int = 384
    learning_rate: float = 0.008
    weight_decay: float = 0.04
    seed: int = 0

    def __post_init__(self) -> None:
        check_schedule(self.steps, self.batch_size, self.learning_rate, self.seed)

    def ablated(
        self, ratio_loss: bool = True, hard_negatives: bool = True, large_filters: bool = True
    ) -> PatternRecipe:
        """This recipe without those of the paper's three ideas that are switched off."""
        return replace(
            self,
            ratio_loss=self.ratio_loss and ratio_loss,
            hard_share=self.hard_share * hard_negatives,
            mining=self.mining and hard_negatives,
            filter_size=self.filter_size if large_filters else 3,
        )


# For a user's layer, starting from a trained model.
PATTERN_TUNING = PatternRecipe(any_vocabulary=False, steps=500, batch_size=256, learning_rate=0.002)

# Liu, Zhao and Cong (KDD 2018): max pooling, noisy copies as positives, no mix.
_PAPER = PatternRecipe(
    hidden=(64, 64),
    n_max=64,
    n_sum=0,
    layout_weight=0.9,
    positives=(1, 0, 0),
    longest_shift=2.5,
    stacked_share=0,
    rivals=1,
    mining=False,
    hard_share=0.1,
    hard_weight=0.1,
    alone_share=0,
    scattered_decoys=False,
    layout_margin=0.3,
    softness=0,
    joint_share=0.0,
    hidden_weight=0.0,
    steps=800,
    batch_size=128,
)

RECIPES = {
    "bundled": PatternRecipe(),
    "paper": _PAPER,
    "paper-no-ratio-loss": _PAPER.ablated(ratio_loss=False),
    "paper-no-hard-negatives": _PAPER.ablated(hard_negatives=False),
    "paper-no-large-filters": _PAPER.ablated(large_filters=False),
}
