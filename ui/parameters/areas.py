"""`typology`, `change` and `embed`: questions about squares, or about the user's own areas."""

from __future__ import annotations

from dataclasses import replace

from ...core import limits
from ...core.analysis.typology.sorting import DEFAULT_MIN_POINTS, DEFAULT_TYPES
from .attributes import ATTRIBUTES, FILTER, INPUT, LEARNED_TOPICS
from .kinds import FlagParameter, LayerOutput, LayerParameter, MatrixParameter, NumberParameter
from .queries import RADIUS, REFERENCE, REFERENCE_FILTER
from .reports import NAME_FIELD, NAMES, REPORT, REPORTING
from .similarity import BALANCE, LAYER_RULES, LAYERS, REFERENCE_LAYERS, SIMILARITY, TURN
from .training import SEED

AREAS = LayerParameter(
    "AREAS",
    "Areas, if not squares",
    "These are your own districts, catchments or hexagons. A point or a line stands for the "
    "ground around it.",
    unset="squares",
)
SQUARE_SIZE = NumberParameter(
    "REGION_SIZE",
    "Side of the squares (metres, 0 for automatic)",
    "Without areas of your own, the layer is cut into squares of this size.",
    0.0,
    details="At 0 it is 1,000 m, halved or doubled until the square of a typical point holds "
    "about 50 points.",
    unset="automatic",
    unit="m",
)
TYPES = NumberParameter(
    "TYPES",
    "Number of types (0 for automatic)",
    "The areas are sorted into this many types. At 0, the number from 2 to 12 that fits them best "
    "is chosen.",
    DEFAULT_TYPES,
    limit=limits.MAX_TYPES,
)
MIN_POINTS = NumberParameter(
    "MIN_POINTS",
    "Fewest points in an area",
    "An area with fewer points gets type 0, unless a further layer has data for it.",
    DEFAULT_MIN_POINTS,
    advanced=True,
)
TYPE_NAMES = MatrixParameter(
    "TYPE_NAMES",
    "Your own names for the types",
    "Each row has the number of a type and its new name. Run once to see the types, and then again "
    "with the same settings and your names.",
    columns=(("Type", int), ("Name", str)),
)
ADJUST = FlagParameter(
    "ADJUST",
    "Allow for a layer that was mapped better or worse everywhere",
    "Each area is judged against the trend of the whole layer. Turn this off if both dates are "
    "complete, as in a register, so that all growth is real.",
    True,
)
_NAMING = (
    replace(
        NAMES,
        label="Districts or place names, for the report",
        help="The report names areas after the district that holds most of each, or after the "
        "nearest place name.",
        details="Without it, a field of `AREAS` such as “name” is used, or else the position.",
        advanced=True,
    ),
    replace(NAME_FIELD, advanced=True),
)
_MEASURE = tuple(replace(row, advanced=True) for row in SIMILARITY if row not in (BALANCE, TURN))

TYPOLOGY = (
    *ATTRIBUTES,
    *LEARNED_TOPICS,
    AREAS,
    replace(RADIUS, advanced=True),
    SQUARE_SIZE,
    TYPES,
    TYPE_NAMES,
    MIN_POINTS,
    LAYERS,
    LAYER_RULES,
    *_MEASURE,
    *_NAMING,
    SEED,
    LayerOutput("OUTPUT", "Types of area", "This layer gets each area's type.", required=True),
    *REPORTING,
    REPORT,
)
CHANGE = (
    replace(INPUT, label="Points at the later date", help="This is the layer at the later date."),
    replace(
        REFERENCE,
        label="Points at the earlier date",
        help="This is the layer at the earlier date, with the same field names. It may be the same "
        "layer with another filter.",
        required=True,
    ),
    *(row for row in ATTRIBUTES if row not in (INPUT, FILTER)),
    replace(FILTER, label="Only the later points that match", details="", advanced=False),
    replace(
        REFERENCE_FILTER,
        label="Only the earlier points that match",
        help="Only the earlier points for which this expression is true are read.",
        advanced=False,
    ),
    *LEARNED_TOPICS,
    AREAS,
    replace(RADIUS, advanced=True),
    SQUARE_SIZE,
    ADJUST,
    replace(
        LAYERS,
        label="Further layers at the later date",
        help="Each area is also compared on these points, lines, polygons or rasters.",
        advanced=True,
    ),
    replace(
        REFERENCE_LAYERS,
        label="Further layers at the earlier date",
        help="Give one for each of the later ones, in the same order and with the same fields.",
        details="",
        unset="",
    ),
    replace(LAYER_RULES, advanced=True),
    *_MEASURE,
    *_NAMING,
    LayerOutput("OUTPUT", "Change", "This layer gets each area's change.", required=True),
    *REPORTING,
    REPORT,
)
EMBED = (
    *ATTRIBUTES,
    *LEARNED_TOPICS,
    replace(AREAS, label="Areas, or points", required=True),
    RADIUS,
    LAYERS,
    LAYER_RULES,
    *_MEASURE,
    LayerOutput("OUTPUT", "Area vectors", "This layer gets each area's vector.", required=True),
)
