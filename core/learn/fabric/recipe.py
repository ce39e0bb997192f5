"""Everything that decides a training run of Fabric. Loads without torch."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..pattern.recipe import FINE_TUNING, check_schedule


@dataclass(frozen=True)
class FabricRecipe:
    """The defaults made the bundled model."""

    # The network. `Fabric` explains these, and a model to start from overrides them.
    code_size: int = 12
    scales: tuple[float, ...] = (0.8, 2.0, 5.0)
    hidden: tuple[int, ...] = (64, 64)
    n_sum: int = 16
    mass_power: float = 0.1
    cells_across: float = 12.0
    layout_weight: float = 0.55

    # The scenes.
    region_size: float = 1000.0  # about the middle of the range of sides, in metres
    odd_sizes: float = 0.15  # share of the scenes at a quarter to four times that size
    hidden_share: float = 0.2  # of the categories, which the network must do without
    uneven: float = 0.5  # spread of the logarithm of how well each family is mapped
    misread: float = 0.06  # share of the categories that get a wrong family, and that get none
    unread: float = 0.12  # share of the scenes in which no label is understood
    planted: float = 0.5  # share of the scenes that get offices, homes and works from the form
    reuse: int = 8  # how many steps learn from each scene
    own_codes: bool = False  # whether the commonest categories of the one layer get codes

    # The loss.
    form_weight: float = 0.6  # of built form in the truth; hidden categories have the rest
    faced: int = 40  # how many places a query's triplets are made from
    mining: bool = True  # most of them are its nearest, else all are random
    ratio_loss: bool = True  # else the hinge
    softness: float = 0.08  # rounds the ratio loss's corner
    readout: float = 1.0  # weight of the error of a linear prediction of the built form

    # The optimiser.
    steps: int = 10_000
    batch_size: int = 448
    learning_rate: float = 0.004
    weight_decay: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        check_schedule(self.steps, self.batch_size, self.learning_rate, self.seed)

    def ablated(
        self, ratio_loss: bool = True, hard_negatives: bool = True, large_filters: bool = True
    ) -> FabricRecipe:
        """This recipe without those of the paper's three ideas that are switched off."""
        return replace(
            self,
            ratio_loss=self.ratio_loss and ratio_loss,
            mining=self.mining and hard_negatives,
            scales=self.scales if large_filters else (0.4,),
        )


# For a user's layer, starting from a trained model.
FABRIC_TUNING = FabricRecipe(
    odd_sizes=0,
    uneven=0.2,
    misread=0,
    unread=0,
    own_codes=True,
    steps=FINE_TUNING.steps,
    batch_size=FINE_TUNING.batch_size,
    learning_rate=FINE_TUNING.learning_rate,
)
