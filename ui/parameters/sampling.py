"""What the algorithms that draw random samples share."""

from __future__ import annotations

from .kinds import NumberParameter

SEED = NumberParameter(
    "SEED", "Random seed", "Two runs with the same seed draw the same samples.", 0, advanced=True
)
REGION_SIZE = NumberParameter(
    "REGION_SIZE",
    "Side of a typical query (metres, 0 for automatic)",
    "This is the mean side of the regions that are drawn. At 0 it is 1,100 m, if that suits the "
    "density of the layer.",
    0.0,
    details="Otherwise it is the nearest doubling or halving of 1,100 m at which the layer has 40 "
    "separate places, or else the one with the most places.",
    unset="automatic",
    unit="m",
)
