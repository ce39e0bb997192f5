"""`find`, `rank` and `heatmap`. Each row of `SEARCH` fills the field of its name in `Search`."""

from __future__ import annotations

from dataclasses import replace

from ...core import limits
from ...core.finder import Method, Search
from ...core.finder.wishing import MAX_REGION_SIZE
from .attributes import ATTRIBUTES, LEARNED_TOPICS
from .kinds import (
    POLYGONS,
    TABLE,
    ChoiceParameter,
    Control,
    FlagParameter,
    LayerOutput,
    LayerParameter,
    MatrixParameter,
    NumberParameter,
    RasterOutput,
    TextParameter,
)
from .queries import BOUNDS, QUERIES, QUERY, WHERE
from .reports import NAMING, REPORT, REPORTING
from .similarity import FURTHER, SIMILARITY

# An atlas takes these too.
RESULTS = (
    NumberParameter(
        "COUNT",
        "Number of results for each query",
        "This many places are found for each query.",
        Search.count,
        low=1,
        limit=limits.MAX_COUNT,
        control=Control("Count", "Results"),
    ),
    NumberParameter(
        "SIZE_RATIO",
        "Size ratio",
        "Each side of a result is at most this many times longer or shorter than the query's.",
        Search.size_ratio,
        advanced=True,
        low=1,
        limit=limits.MAX_SIZE_RATIO,
        control=Control("Size ratio", "Results", step=0.05),
    ),
    NumberParameter(
        "MAX_OVERLAP",
        "Largest overlap between results",
        "A result overlaps a better one by at most this share of the smaller one's area.",
        float(Search.max_overlap),
        advanced=True,
        high=1,
        control=Control("Overlap", "Results", step=0.05),
    ),
    NumberParameter(
        "GAP",
        "Gap between results (metres)",
        "Results keep at least this distance from each other and from the query.",
        details="If you leave it empty, it is a third of the query's side for Similar character. "
        "It is then 0 for Same pattern, or when `MAX_OVERLAP` is above 0.",
        unset="automatic",
        advanced=True,
        limit=limits.MAX_GAP,
        decimals=0,
    ),
)
LEAST_SIMILAR = FlagParameter(
    "LEAST_SIMILAR",
    "Find the least similar places instead",
    "This finds the places most unlike the query, among those that have any points.",
    advanced=True,
    control=Control("Find the least similar places"),
)
SEARCH = (
    *RESULTS,
    LEAST_SIMILAR,
    ChoiceParameter(
        "METHOD",
        "Method",
        "The approximate method limits the length of its queue, and may miss a place. Brute force "
        "gives the same places as the exact method, slowly.",
        advanced=True,
        options=("Exact", "Approximate", "Brute force"),
        control=Control("Method", "Advanced"),
    ),
    NumberParameter(
        "QUEUE_SIZE",
        "Queue size of the approximate method",
        "The queue of the approximate method is at most this long. A longer queue is slower and "
        "misses less.",
        Search.queue_size,
        advanced=True,
        low=1,
        limit=limits.MAX_QUEUE_SIZE,
        control=Control("Queue size", "Advanced", step=500),
        needs=lambda given: given["METHOD"] == Method.APPROXIMATE,
    ),
)

MATCHES = LayerOutput(
    "OUTPUT",
    "Similar regions",
    "This layer gets a polygon for each result. Each holds at least one point.",
    required=True,
    geometry=POLYGONS,
)
GAPS = LayerOutput(
    "GAPS",
    "Category counts beside the query's",
    "This table gets a row for each result and each category that it or the query has.",
    geometry=TABLE,
)
SUMMARY = LayerOutput(
    "SUMMARY",
    "Summary of each query",
    "This table gets a row for each query, in their order, with its best result or the reason why "
    "it has none.",
    geometry=TABLE,
)
QUERY_NAME = TextParameter(
    "QUERY_NAME",
    "Name of the query",
    "The report and the names of results call a single query this.",
    unset="automatic",
)
# What follows the places themselves, in every search.
FURTHER_OUTPUTS = (GAPS, SUMMARY, QUERY_NAME, *REPORTING, replace(REPORT, by_default=False))

WISHES = MatrixParameter(
    "WISHES",
    "Wishes, such as more bars or no hotels",
    "A wish names a category, a family such as nightlife, or a further layer or one of its "
    "classes. “More” and “fewer” change what is looked for. Every result keeps the rules “none”, "
    "“at least”, “at most” and “near”.",
    details="Each row has the name, one of those six words, and a count or a distance in metres "
    "where one is needed, as in `bar,more,,hotel,at most,3`. A cell may also hold a whole wish, "
    "such as `no hotels`.",
    columns=(("Category", str), ("Wish", str), ("Count or metres", str)),
    control=Control("Wishes"),
)
WISHED_SIZE = NumberParameter(
    "REGION_SIZE",
    "Side of the results without a query (metres, 0 for 1,000)",
    "With wishes and no query, the results are about this wide.",
    0.0,
    advanced=True,
    limit=MAX_REGION_SIZE,
    unit="m",
    unset="1,000 m",
    control=Control("Size without a query", "Results", step=100),
    needs=lambda given: given["WISHES"],
)

_COMPARISON = (
    *ATTRIBUTES,
    *LEARNED_TOPICS,
    replace(QUERY, required=False, details="You can leave it out if you give `WISHES`."),
    *(each for each in QUERIES if each is not QUERY),
    WISHES,
    WISHED_SIZE,
    *SIMILARITY,
    *FURTHER,
)

FIND = (*_COMPARISON, *WHERE, *SEARCH, *NAMING, MATCHES, *FURTHER_OUTPUTS)
RANK = (
    *_COMPARISON,
    LayerParameter(
        "CANDIDATES",
        "Candidate areas, or points",
        "These are the places to rank: polygons of any shape and size, or points or lines.",
        details="Points and lines get the `RADIUS`.",
        required=True,
    ),
    NumberParameter(
        "COUNT",
        "Number of candidates to keep (0 for all)",
        "This many candidates are kept for each query. At 0 all are kept.",
        0,
    ),
    NumberParameter(
        "MATCHES",
        "Number of controls for each query (0 to only rank)",
        "Each query gets this many candidates as its controls, and no candidate is used twice. No "
        "control touches a query.",
        0,
        details="The total distance is the least possible. `COUNT` must be 0. See "
        "[matched controls](guide/controls.md).",
    ),
    NumberParameter(
        "EXCLUDE_DISTANCE",
        "Distance to keep from every query (metres)",
        "A candidate is left out if its edge comes this near to that of any query.",
        0.0,
        unit="m",
    ),
    *NAMING,
    replace(
        MATCHES,
        label="Ranked regions",
        help="This layer gets the candidates in their input order, once for each query.",
    ),
    LayerOutput(
        "BALANCE_TABLE",
        "Balance of the controls",
        "This table gets the standardised differences between the queries and the candidates, "
        "before and after matching.",
        details="It needs `MATCHES`.",
        geometry=TABLE,
    ),
    *FURTHER_OUTPUTS,
)
HEATMAP = (
    *_COMPARISON,
    *BOUNDS,
    FlagParameter(
        "SCORES",
        "Write scores instead of similarities",
        "Each cell then holds the score, and has no data where its window holds no points.",
    ),
    RasterOutput(
        "OUTPUT",
        "Similarity",
        "This GeoTIFF gets a band for each query, in the order of the queries.",
        required=True,
    ),
)
