"""`topics`."""

from __future__ import annotations

from ...core.attributes.harmonium.topic_model import MAX_TOPICS
from ...core.attributes.harmonium.training import TopicTraining
from .attributes import INPUT, LABELS
from .kinds import (
    NPZ,
    TABLE,
    FieldParameter,
    FieldsParameter,
    FileOutput,
    FileParameter,
    LayerOutput,
    LayerParameter,
    NumberParameter,
)
from .sampling import SEED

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
