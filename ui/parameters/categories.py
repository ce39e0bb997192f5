"""`learncategories`, `suggestcategories`, `matchcategories` and `topics`."""

from __future__ import annotations

from dataclasses import replace

from ...core.attributes.harmonium.topic_model import MAX_TOPICS
from ...core.attributes.harmonium.training import TopicTraining
from ...core.attributes.space2vec.predictor import MAX_NEIGHBOURS
from ...core.gis.jobs.suggestions import MAX_ROWS
from ...core.learn.space2vec.categories import MAX_DIMENSIONS, CategoryOptions
from .attributes import FILTER, INPUT, LABELS, REQUIRED_LABELS
from .kinds import (
    NPZ,
    POINTS,
    TABLE,
    ChoiceParameter,
    FieldParameter,
    FieldsParameter,
    FileOutput,
    FileParameter,
    LayerOutput,
    LayerParameter,
    NumberParameter,
)
from .queries import REFERENCE, REFERENCE_FILTER
from .reports import REPORT, TITLE
from .similarity import CROSSWALK, MATCH_LABELS
from .training import SEED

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


TOPICS = (
    INPUT,
    *LABELS,
    FieldsParameter("TEXT_FIELDS", "Text fields", "These fields are read as words."),
    FieldsParameter("NUMBER_FIELDS", "Number fields", "These fields are read as numbers."),
    FieldParameter(
        "LABEL_FIELD",
        "Label field that marks similar points",
        "Equal values in this field mark similar points, and different values mark dissimilar "
        "ones. NULL means unknown.",
    ),
    LayerParameter(
        "PAIRS",
        "Table of similar and dissimilar pairs",
        "Each row of this table has the ids of two points and a verdict.",
        details="Write 1, `yes`, `true` or `similar` for a similar pair. Write 0, -1, `no`, "
        "`false` or `dissimilar` for a dissimilar one.",
        advanced=True,
        geometry=TABLE,
    ),
    FieldsParameter(
        "PAIR_FIELDS",
        "Fields of the pairs",
        "These are the three fields of the table of pairs.",
        details="If none are chosen, they are `first`, `second` and `similar`, or else the first "
        "three besides `fid`.",
        advanced=True,
        parent="PAIRS",
    ),
    FieldParameter(
        "ID_FIELD",
        "Field that the pairs refer to, if not the feature id",
        "This field of the points holds the ids that the pairs refer to.",
        unset="feature id",
        advanced=True,
    ),
    NumberParameter(
        "PAIR_WEIGHT",
        "Weight of labels and pairs",
        "This is the weight of the labels and pairs against the likelihood. The higher it is, the "
        "less the topics say of anything else.",
        float(TopicTraining.pull),
        advanced=True,
        high=1000,
    ),
    NumberParameter(
        "TOPICS",
        "Number of topics",
        "This many topics are learned.",
        TopicTraining.topics,
        low=1,
        limit=MAX_TOPICS,
    ),
    NumberParameter(
        "STEPS",
        "Training steps",
        "Training takes this many steps.",
        TopicTraining.steps,
        advanced=True,
        low=1,
    ),
    SEED,
    FileParameter(
        "TOPIC_MODEL",
        "Topic model to apply instead of learning",
        "This saved topic model is applied, and nothing is learned.",
    ),
    LayerOutput(
        "OUTPUT",
        "Points with topics",
        "This layer gets every feature of the input, in its order, with its topics.",
        details="The new fields are `topic_1` and so on, and `main_topic`, the name of the "
        "strongest.",
        required=True,
    ),
    LayerOutput(
        "OUTPUT_NAMES",
        "Topic names",
        "This table gets the `field`, the `name` and the `mean` of each topic.",
        geometry=TABLE,
    ),
    FileOutput(
        "OUTPUT_MODEL",
        "Topic model",
        "This `.npz` file gets the topic model.",
        details="Give it to another run as `TOPIC_MODEL`.",
        patterns=NPZ,
        holds="topic model",
    ),
)
