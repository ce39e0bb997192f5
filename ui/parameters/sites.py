"""`sites`: where to open next."""

from __future__ import annotations

from dataclasses import replace

from ...core import limits
from ...core.analysis.sites.study import DEFAULT_SPACING
from ...core.finder import Search
from .attributes import ATTRIBUTES, LEARNED_TOPICS
from .kinds import (
    TABLE,
    Control,
    FieldParameter,
    FlagParameter,
    LayerOutput,
    LayerParameter,
    NumberParameter,
    RasterOutput,
)
from .queries import EXCLUDE_QUERY, EXTENT, RADIUS, WHERE
from .reports import NAMING, REPORT, REPORTING
from .similarity import BALANCE, LAYER_RULES, LAYERS, SIMILARITY
from .training import SEED

SITES = LayerParameter(
    "SITES",
    "Existing sites",
    "These are your stores, branches or stations. A polygon or a line stands for its centre.",
    required=True,
    control=Control("Sites"),
)
PERFORMANCE_FIELD = FieldParameter(
    "PERFORMANCE_FIELD",
    "Performance of each site, such as sales",
    "This is a number for each site, where more is better. Without it, the model learns in which "
    "kinds of place your sites tend to be.",
    unset="where the sites are",
    parent="SITES",
    control=Control("Learn from"),
)
SITE_NAME_FIELD = FieldParameter(
    "SITE_NAME_FIELD",
    "Field that names each site",
    "The results call each existing site by this name.",
    details="Without it, a field such as “name” is used, or else the feature id.",
    unset="automatic",
    advanced=True,
    parent="SITES",
)
CANDIDATES = LayerParameter(
    "CANDIDATES",
    "Candidate places, if you have some",
    "Each of these places is scored, such as the shops that are for rent. Without them, the best "
    "places are proposed.",
    unset="none",
    control=Control("Candidates"),
)
COMPETITORS = LayerParameter(
    "COMPETITORS",
    "Competitors",
    "These are the sites of other firms. The model learns whether they count against a site. "
    "Without them, the other points of your sites' own category are used.",
    unset="automatic",
    advanced=True,
    control=Control("Competitors"),
)
SITE_RADIUS = replace(
    RADIUS,
    label="Radius of a site's surroundings (metres)",
    help="This is about how far the customers of a site come from. The model looks from a fifth "
    "of this distance to four times it, and learns the reach of a site up to eight times it.",
)
SITE_COUNT = NumberParameter(
    "COUNT",
    "Number of places to propose",
    "This many places are proposed.",
    Search.count,
    details="With `CANDIDATES`, all of them are kept.",
    low=1,
    limit=limits.MAX_COUNT,
    control=Control("Count"),
)
SPACING = NumberParameter(
    "SPACING",
    "Least distance between sites (metres)",
    "A proposed place keeps this distance from the other proposals and from the existing sites.",
    DEFAULT_SPACING,
    details="A candidate that is nearer to a site is still scored, but is not `allowed`.",
    limit=limits.MAX_RADIUS,
    unit="m",
    control=Control("Spacing", step=100),
)
UNTESTED = FlagParameter(
    "UNTESTED",
    "Allow places where nothing was tested",
    "Places may then lie far from all your sites, and candidates far from all points.",
    details="An extent or polygons that lie wholly far from your sites are searched without it.",
    advanced=True,
    control=Control("Allow places far from the sites"),
)
_LEARNED_LAYERS = (
    "The model also learns from these points, lines, polygons or rasters, which may be in any CRS. "
    "A higher weight makes it expect more of a layer, and your sites have the last word."
)

SITE_CONTROLS = (
    SITES,
    PERFORMANCE_FIELD,
    CANDIDATES,
    COMPETITORS,
    SITE_RADIUS,
    SITE_COUNT,
    SPACING,
    UNTESTED,
)
SITE_SELECTION = (
    *ATTRIBUTES,
    *LEARNED_TOPICS,
    SITES,
    PERFORMANCE_FIELD,
    SITE_NAME_FIELD,
    CANDIDATES,
    COMPETITORS,
    SITE_RADIUS,
    SITE_COUNT,
    SPACING,
    UNTESTED,
    replace(LAYERS, help=_LEARNED_LAYERS),
    LAYER_RULES,
    *(replace(row, advanced=True) for row in SIMILARITY if row is not BALANCE),
    replace(EXTENT, details="Numbers without a CRS are read in the CRS of `INPUT`."),
    *(row for row in WHERE if row not in (EXTENT, EXCLUDE_QUERY)),
    *NAMING,
    SEED,
    LayerOutput(
        "OUTPUT",
        "Ranked sites",
        "This layer gets every candidate in its input order, or else the proposed points.",
        required=True,
    ),
    LayerOutput(
        "BACKTEST",
        "Back-test of the existing sites",
        "This layer gets every existing site, with what was predicted for it when it was left out.",
    ),
    LayerOutput(
        "IMPACT",
        "Losses at the existing sites",
        "This table gets what each place takes from each existing site.",
        geometry=TABLE,
    ),
    RasterOutput(
        "NET_SURFACE",
        "White space",
        "This GeoTIFF gets the net gain of one new site, for the same spots as the predictions.",
        details="It needs `PERFORMANCE_FIELD`.",
    ),
    RasterOutput(
        "SURFACE",
        "Predicted performance",
        "This GeoTIFF gets the prediction for every spot of the sites' territory that has a point "
        "within the radius.",
    ),
    *REPORTING,
    REPORT,
)
