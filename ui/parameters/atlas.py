"""`buildatlas` and `searchatlas`."""

from __future__ import annotations

from ...core.atlas.search import DEFAULT_SHORTLIST, MAX_SHORTLIST
from ...core.atlas.settings import DEFAULT_REGION_SIZE, MAX_REGION_SIZE, MIN_REGION_SIZE
from ...core.limits import MAX_COUNT
from .attributes import AS_STORED, ATTRIBUTES
from .kinds import Control, FileOutput, FileParameter, NumberParameter
from .queries import QUERIES, WHERE
from .reports import NAMING
from .search import FURTHER_OUTPUTS, MATCHES, RESULTS
from .similarity import (
    ATLAS_REFERENCE_LAYERS,
    CROSSWALK,
    EMBEDDINGS,
    LAYER_RULES,
    LAYERS,
    LAYOUT,
    MATCH_LABELS,
    MEASURE,
    MODEL,
)

_ATLASES = "Atlases (*.atlas)"

ATLAS = FileParameter(
    "ATLAS",
    "Atlas",
    "This is a file from “Build an atlas”. It is searched in place of the layer, which need not "
    "be open.",
    details="Without `REFERENCE`, the queries are read from the points in the atlas.",
    required=True,
    patterns=_ATLASES,
    control=Control("File"),
)
SHORTLIST = NumberParameter(
    "SHORTLIST",
    "Shortlist",
    "This many likely places are looked at closely for ten results. A longer shortlist is slower "
    "and misses less.",
    DEFAULT_SHORTLIST,
    low=1,
    limit=MAX_SHORTLIST,
    control=Control("Shortlist", step=100),
)
PER_AREA = NumberParameter(
    "PER_AREA",
    "Most results within 30 km of each other",
    "This keeps one city from filling the list. With 0, there is no limit.",
    details="If you leave it empty, the results are spread over the atlas's cities: each area has "
    "twice an equal share of `COUNT`, or 2 if that is more. An atlas of one city or one country "
    "then has no limit.",
    unset="automatic",
    limit=MAX_COUNT,
    count=True,
    control=Control("Per area"),
)

BUILD_ATLAS = (
    *ATTRIBUTES,
    NumberParameter(
        "REGION_SIZE",
        "Region size (metres)",
        "This is the side of a typical query. The atlas takes queries from half to twice this.",
        DEFAULT_REGION_SIZE,
        details=f"It can be from {MIN_REGION_SIZE:g} to {MAX_REGION_SIZE:,.0f} m.",
        unit="m",
    ),
    MEASURE,
    LAYOUT,
    MODEL,
    EMBEDDINGS,
    CROSSWALK,
    MATCH_LABELS,
    LAYERS,
    LAYER_RULES,
    FileOutput(
        "OUTPUT", "Atlas", "This `.atlas` file gets the index.", required=True, patterns=_ATLASES
    ),
)
SEARCH_ATLAS = (
    ATLAS,
    *QUERIES,
    ATLAS_REFERENCE_LAYERS,
    AS_STORED,
    *WHERE,
    *RESULTS,
    PER_AREA,
    SHORTLIST,
    FileParameter(
        "MODEL",
        "Model that the atlas must have been built with",
        "This is only a check, because the atlas holds its own model. The search is refused "
        "unless the atlas was built with this one.",
        advanced=True,
    ),
    *NAMING,
    MATCHES,
    *FURTHER_OUTPUTS,
)
