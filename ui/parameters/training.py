"""`train`."""

from __future__ import annotations

from dataclasses import replace

from ...core.atlas.hashing import KINDS, MAX_BITS, MIN_BITS
from ...core.learn.fabric.recipe import FabricRecipe
from ...core.learn.hashing.recipe import HashRecipe
from ...core.learn.pattern.recipe import (
    MAX_BATCH_SIZE,
    MAX_LEARNING_RATE,
    MAX_STEPS,
    PATTERN_TUNING,
    PatternRecipe,
)
from .attributes import ATTRIBUTES
from .kinds import NPZ, ChoiceParameter, FileOutput, FileParameter, FlagParameter, NumberParameter
from .reports import REPORT, TITLE
from .sampling import REGION_SIZE, SEED
from .similarity import MEASURE

_START = FileParameter(
    "MODEL",
    "Model to start from, if not the bundled one",
    "Training starts from this model, and keeps its measure.",
    unset="bundled",
)

TRAIN = (
    *ATTRIBUTES,
    MEASURE,
    _START,
    REGION_SIZE,
    NumberParameter(
        "STEPS",
        "Training steps",
        "Training takes this many steps.",
        PATTERN_TUNING.steps,
        low=1,
        high=MAX_STEPS,
    ),
    FlagParameter(
        "FROM_SCRATCH",
        "Start from random weights",
        "Training starts from random weights, not from a model.",
        advanced=True,
        excludes=(_START,),
    ),
    NumberParameter(
        "LEARNING_RATE",
        "Learning rate (0 for automatic)",
        f"At 0 the learning rate is {PATTERN_TUNING.learning_rate:g}. From random weights, it is "
        f"{FabricRecipe.learning_rate:g} for Similar character and "
        f"{PatternRecipe.learning_rate:g} for Same pattern.",
        0.0,
        unset="automatic",
        advanced=True,
        high=MAX_LEARNING_RATE,
        decimals=4,
    ),
    NumberParameter(
        "BATCH_SIZE",
        "Regions in each step",
        "Each step learns from this many queries.",
        PATTERN_TUNING.batch_size,
        advanced=True,
        low=8,
        high=MAX_BATCH_SIZE,
    ),
    FlagParameter(
        "RATIO_LOSS",
        "Use the ratio loss, not the hinge",
        "If this is off, training uses the hinge loss.",
        True,
        advanced=True,
    ),
    FlagParameter(
        "HARD_NEGATIVES",
        "Use hard negatives",
        "If this is off, training uses only random negatives.",
        True,
        advanced=True,
    ),
    FlagParameter(
        "LARGE_FILTERS",
        "Use large filters (when starting at random)",
        "If this is off, the network has only filters of 3×3 cells.",
        True,
        details="It can be off only with `FROM_SCRATCH`.",
        advanced=True,
    ),
    ChoiceParameter(
        "HASH_KIND",
        "Hash for atlases",
        "This is the kind of hash head that an atlas of this model uses.",
        KINDS.index(HashRecipe.kind),
        advanced=True,
        options=tuple(KINDS),
    ),
    NumberParameter(
        "HASH_BITS",
        "Bits of the hash (a multiple of 32)",
        f"The hash has this many bits, which must be a multiple of {MIN_BITS}.",
        HashRecipe.bits,
        advanced=True,
        low=MIN_BITS,
        high=MAX_BITS,
    ),
    SEED,
    FileOutput(
        "OUTPUT",
        "Model",
        "This `.npz` file gets the model.",
        details="Give it to a search as `MODEL`.",
        required=True,
        patterns=NPZ,
        holds="model",
    ),
    TITLE,
    replace(REPORT, help="It has the scores, the loss, and a map of the two parts of the layer."),
)
