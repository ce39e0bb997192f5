"""Everything that decides a training run of Fabric. Loads without torch."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...model.mixing import Mixing
from ..pattern.recipe import PATTERN_TUNING, check_schedule

# Mappers outline malls and office parks, but seldom shopping streets or a city's centre. In full,
# retail and offices would therefore draw a search from the centre to the suburbs. A hospital
# covers little of the window, so it counts most.
_GROUND_WEIGHTS = (0.5, 1, 0.12, 0.12, 0.2, 0.5, 0.2)
BUNDLED_MIXING = Mixing(
    shortfall=0.15,
    middle_mix=0.27,
    framing=0.3,
    grounds=5,
    ground_weights=_GROUND_WEIGHTS,
    gap=1 / 3,
)


@dataclass(frozen=True)
class FabricRecipe:
    """The defaults made the bundled model."""

    # The network. `Fabric` explains these, and a model to start from overrides them.
    code_size: int = 24
    scales: tuple[float, ...] = (0.75, 1.9, 5.0)
    hidden: tuple[int, ...] = (96, 64, 64)
    n_fabric: int = 16
    fabric_cover: float = 0.25
    mass_power: float = 0.1
    cells_across: float = 12.0
    layout_weight: float = 0.55
    mixing: Mixing = BUNDLED_MIXING

    # The scenes.
    views: int = 12  # how many parts of one city a scene shows
    on_grounds: float = 0.4  # share of the views that are round a ground, and not round a point
    region_size: float = 950.0  # about the middle of the range of sides, in metres
    odd_sizes: float = 0.35  # share of the scenes at a quarter to four times that size
    hidden_share: float = 0.15  # of the categories, which the network must do without
    uneven: float = 0.4  # spread of the logarithm of how well each family is mapped
    denser: float = 0.15  # share of the scenes with up to five times the points
    misread: float = 0.04  # share of the categories that get no kind; others get a wrong one
    unread: float = 0.1  # share of the scenes in which no label is understood
    planted: float = 0.3  # share of the scenes that get offices, homes and so on from the form
    own_codes: bool = False  # whether the commonest categories of the one layer get codes

    # The first stage, which learns what is built on cells and rectangles. It needs built form.
    cell_steps: int = 18_000
    cell_rate: float = 0.005
    fabric_weight: float = 2.0  # of the error of the rectangles' fabric, beside that of the cells

    # The second stage, which tunes the whole distance on triplets.
    steps: int = 2500
    batch_size: int = 384  # rectangles in a scene
    learning_rate: float = 0.0007
    reuse: int = 6  # how many steps learn from each scene
    form_weight: float = 0.6  # of built form in the truth; hidden categories have the rest
    ground_weight: float = 1.0  # of the ground under the middle, on top of those
    faced: int = 40  # how many places a query's triplets are made from
    mining: bool = True  # most of them are its nearest, else all are random
    ratio_loss: bool = True  # else the hinge
    softness: float = 0.08  # rounds the ratio loss's corner
    cell_weight: float = 1.0  # of the first stage's loss, which goes on beside the triplets

    weight_decay: float = 0.02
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
    denser=0,
    misread=0,
    unread=0,
    own_codes=True,
    steps=PATTERN_TUNING.steps,
    batch_size=PATTERN_TUNING.batch_size,
    learning_rate=PATTERN_TUNING.learning_rate,
)
