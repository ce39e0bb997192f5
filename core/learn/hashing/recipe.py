"""Everything that decides the training of a hash head. Loads without torch."""

from __future__ import annotations

from dataclasses import dataclass

from ...atlas.hashing import DIVIDE_AND_ENCODE, KINDS, MAX_BITS, MIN_BITS
from ...errors import InputError
from ...language import tr

__all__ = ["KINDS", "HashRecipe"]


@dataclass(frozen=True)
class HashRecipe:
    """The defaults made the bundled model's head."""

    kind: str = DIVIDE_AND_ENCODE
    bits: int = 256
    slice_size: int = 2  # features for each bit
    region_size: float = 1000.0  # the middle of the range of windows' sides, in metres

    margin: float = 0.02  # of the triplet loss, as a share of the bits
    final_epsilon: float = 0.3  # the threshold's half width falls from 0.5 to this

    steps: int = 1500
    batch_size: int = 384
    learning_rate: float = 0.03
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(tr("The kind of hash must be one of {}.").format(", ".join(KINDS)))
        if self.bits not in range(MIN_BITS, MAX_BITS + 1, MIN_BITS):
            raise InputError(
                tr("The hash must have a multiple of {} bits, up to {}, not {}.").format(
                    MIN_BITS, MAX_BITS, self.bits
                )
            )
