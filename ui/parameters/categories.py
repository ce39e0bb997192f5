"""`learncategories` and `suggestcategories`."""

from __future__ import annotations

from dataclasses import replace

from ...core.attributes.space2vec.predictor import MAX_NEIGHBOURS
from ...core.gis.jobs.suggestions import MAX_ROWS
from ...core.learn.space2vec.categories import MAX_DIMENSIONS, CategoryOptions
from .attributes import INPUT, REQUIRED_LABELS
from .kinds import (
    NPZ,
    POINTS,
    ChoiceParameter,
    FileOutput,
    FileParameter,
    LayerOutput,
    LayerParameter,
    NumberParameter,
)
from .reports import REPORT, TITLE
from .sampling import SEED

LEARN_CATEGORIES = (
    INPUT,
    *REQUIRED_LABELS,
    ChoiceParameter(
        "DECODERS",
        "Decoders",
        "Suggestions go by the points around a site (its context), by its location, or by both.",
        advanced=True,
        options=("Context and location", "Context", "Location"),
    ),
    ChoiceParameter(
        "ENCODER",
        "Position encoder",
        "This is how Space2Vec encodes a position.",
        advanced=True,
        options=("Theory: three directions", "Grid: two axes"),
    ),
    ChoiceParameter(
        "LOSS",
        "Loss",
        "This is the loss that training lowers.",
        advanced=True,
        options=("Softmax over the negatives", "Logistic"),
    ),
    NumberParameter(
        "DIMENSIONS",
        "Dimensions",
        "This is the size of the embeddings behind the suggestions.",
        CategoryOptions.dimensions,
        advanced=True,
        low=2,
        limit=MAX_DIMENSIONS,
    ),
    NumberParameter(
        "NEIGHBOURS",
        "Neighbours of a site",
        "Suggestions look at this many points around a site.",
        CategoryOptions.neighbours,
        advanced=True,
        low=1,
        limit=MAX_NEIGHBOURS,
    ),
    NumberParameter(
        "STEPS",
        "Training steps (0 for automatic)",
        "Each network trains for this many steps. At 0 the number follows the size of the layer.",
        CategoryOptions.steps,
        unset="automatic",
        advanced=True,
    ),
    SEED,
    FileOutput(
        "OUTPUT",
        "Category embeddings",
        "This `.npz` file gets the embeddings.",
        details="Give it to a search, or to `suggestcategories`, as `EMBEDDINGS`.",
        required=True,
        patterns=NPZ,
        holds="category embeddings",
    ),
    TITLE,
    replace(
        REPORT,
        help="It lists the nearest categories of each, and maps the six commonest.",
    ),
)
SUGGEST_CATEGORIES = (
    INPUT,
    *REQUIRED_LABELS,
    FileParameter(
        "EMBEDDINGS",
        "Category embeddings",
        "This is a file from “Learn category embeddings”, of this city or of another.",
        required=True,
    ),
    LayerParameter(
        "SITES",
        "Sites",
        "These are the points to make suggestions for. A line or a polygon counts as one point on "
        "it.",
        required=True,
    ),
    NumberParameter(
        "COUNT",
        "Number of suggestions for each site",
        f"Each site gets this many suggestions. The limit is {MAX_ROWS:,} for all sites together.",
        5,
        low=1,
    ),
    LayerOutput(
        "OUTPUT",
        "Suggested categories",
        "This layer gets a point for each site and suggestion.",
        required=True,
        geometry=POINTS,
    ),
)
