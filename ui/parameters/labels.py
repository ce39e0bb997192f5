"""`matchcategories`."""

from __future__ import annotations

from dataclasses import replace

from .attributes import FILTER, INPUT, REQUIRED_LABELS
from .kinds import TABLE, LayerOutput
from .queries import REFERENCE, REFERENCE_FILTER
from .similarity import CROSSWALK, MATCH_LABELS

MATCH_CATEGORIES = (
    INPUT,
    *REQUIRED_LABELS,
    replace(
        REFERENCE,
        label="Other points, that queries come from",
        help="The labels of this layer are matched with those of the first. It needs the same "
        "field names.",
        unset="only one layer",
    ),
    replace(CROSSWALK, advanced=False),
    MATCH_LABELS,
    FILTER,
    REFERENCE_FILTER,
    LayerOutput(
        "OUTPUT",
        "Matched labels",
        "This table gets a row for each label, with its group.",
        details="After you have edited it, give it to a search as `CROSSWALK`.",
        required=True,
        geometry=TABLE,
    ),
)
