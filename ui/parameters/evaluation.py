"""`evaluate`."""

from __future__ import annotations

from dataclasses import replace

from ...core.evaluation.protocol import MAX_REGIONS
from ...core.gis.further.truth import MAX_SHAPES, MAX_TASKS
from .attributes import ATTRIBUTES
from .further import LAYER_RULES, LAYERS
from .kinds import (
    ChoiceParameter,
    FieldsParameter,
    LayerParameter,
    NumberParameter,
    RasterParameter,
)
from .reports import REPORT, TITLE
from .sampling import REGION_SIZE, SEED
from .similarity import SIMILARITY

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
