"""The layer, and the fields that describe its points."""

from __future__ import annotations

from dataclasses import replace

from .kinds import Control, FieldParameter, FieldsParameter, LayerParameter, TextParameter

INPUT = LayerParameter(
    "INPUT",
    "Points",
    "This is the layer of points. A line or a polygon counts as one point on it.",
    required=True,
    control=Control("Points"),
)
CATEGORY_FIELDS = FieldsParameter(
    "CATEGORY_FIELDS",
    "Category fields",
    "These fields say what kind each point is, such as OpenStreetMap's amenity and shop. Fields "
    "of any type are read as labels, and a point may have several labels or none.",
    control=Control("Categories"),
)
SEPARATOR = TextParameter(
    "SEPARATOR",
    "Separator between labels in one cell",
    "This text splits a cell into several labels. With a semicolon, the value bar;cafe counts as "
    "a bar and as a cafe.",
    advanced=True,
    control=Control("Separator", "Attributes"),
)
TOPIC_FIELDS = FieldsParameter(
    "TOPIC_FIELDS",
    "Topic fields",
    "These numeric fields, or one list field, already hold a vector of topics for each point.",
    advanced=True,
    control=Control("Vector", "Attributes"),
)
WEIGHT_FIELD = FieldParameter(
    "WEIGHT_FIELD",
    "Weight field",
    "This number says how much each point counts, such as its floor area. Points without a "
    "positive weight are skipped.",
    advanced=True,
    control=Control("Weight", "Attributes"),
)
TEXT_FIELDS = FieldsParameter(
    "TEXT_FIELDS",
    "Text fields to learn topics from",
    "These fields hold free text, such as the title of a listing. Topics are first learned from "
    "the text, number and category fields together, and places are compared by their topics.",
    advanced=True,
    control=Control("Text", "Attributes"),
    excludes=(TOPIC_FIELDS, WEIGHT_FIELD),
    words=True,
)
NUMBER_FIELDS = FieldsParameter(
    "NUMBER_FIELDS",
    "Number fields to learn topics from",
    "These fields hold numbers, such as a price. Topics are learned from them as from text fields.",
    advanced=True,
    control=Control("Numbers", "Attributes"),
    excludes=(TOPIC_FIELDS, WEIGHT_FIELD),
)

LABELS = (CATEGORY_FIELDS, SEPARATOR)
REQUIRED_LABELS = (replace(CATEGORY_FIELDS, required=True), *LABELS[1:])
ATTRIBUTES = (INPUT, *LABELS, TOPIC_FIELDS, WEIGHT_FIELD)
LEARNED_TOPICS = (TEXT_FIELDS, NUMBER_FIELDS)
