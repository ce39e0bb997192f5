"""`train` and `evaluate`, and the rows of all algorithms that draw random samples."""

from __future__ import annotations

from dataclasses import replace

from ...core.atlas.hashing import KINDS, MAX_BITS, MIN_BITS
from ...core.evaluation.protocol import MAX_REGIONS
from ...core.gis.further.truth import MAX_SHAPES, MAX_TASKS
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
from .kinds import (
    NPZ,
    ChoiceParameter,
    FieldsParameter,
    FileOutput,
    FileParameter,
    FlagParameter,
    LayerParameter,
    NumberParameter,
    RasterParameter,
)
from .reports import REPORT, TITLE
from .similarity import LAYER_RULES, LAYERS, MEASURE, SIMILARITY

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
        f"{FabricRecipe.cell_rate:g} for Similar character and "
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


EVALUATE = (
    *ATTRIBUTES,
    *SIMILARITY,
    LAYERS,
    LAYER_RULES,
    LayerParameter(
        "TRUTH",
        "Outside data: a layer",
        "These points, lines or polygons say what places are really like, such as their land use "
        "or income. The test Agreement checks whether look-alike places share it.",
        details=f"It may be in any CRS, and have up to {MAX_SHAPES:,} lines or polygons.",
    ),
    FieldsParameter(
        "TRUTH_FIELDS",
        "Fields of the outside data",
        "Each of these fields is tested by itself, and empty values are left out. Without a field, "
        "the number of points, the length of lines or the area of polygons is tested.",
        details=f"Choose at most {MAX_TASKS}.",
        parent="TRUTH",
    ),
    RasterParameter(
        "TRUTH_RASTER",
        "Outside data: a raster",
        "Each band of this raster is tested by itself, and pixels without data are left out.",
        details=f"It may be in any CRS, and have up to {MAX_TASKS} bands.",
    ),
    ChoiceParameter(
        "TRUTH_READING",
        "The outside data holds",
        "Categories are classes, such as land uses. Amounts add up over an area, as population "
        "does. Levels do not add up, as with income or height.",
        details="Automatic reads text and rasters with a colour table as categories, and other "
        "numbers as levels.",
        options=("Automatic", "Categories", "Amounts", "Levels"),
    ),
    REGION_SIZE,
    NumberParameter(
        "SAMPLE_SIZE",
        "Queries for each test",
        "Each test takes this many queries. More of them take longer and give surer figures.",
        100,
        details="Stable takes a fifth as many, Hidden categories five times as many, and "
        "Agreement and Signature twenty times as many, up to 2,000.",
        advanced=True,
        low=10,
        high=MAX_REGIONS,
    ),
    SEED,
    TITLE,
    replace(REPORT, name="OUTPUT", help="It has a verdict, advice and plots.", required=True),
)
