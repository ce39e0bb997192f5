"""The layer, and the fields that describe its points."""

from __future__ import annotations

from dataclasses import replace

from .kinds import (
    Control,
    FieldParameter,
    FieldsParameter,
    FilterParameter,
    FlagParameter,
    LayerParameter,
    TextParameter,
)

INPUT = LayerParameter(
    "INPUT",
    "Points",
    "This is the layer of points. A line or a polygon counts as one point on it.",
    required=True,
    control=Control("Points"),
)
FILTER = FilterParameter(
    "FILTER",
    "Only the points that match",
    "Only the points for which this expression is true are read.",
    details="The dock writes the map's time range here.",
    unset="all points",
    advanced=True,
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
    "a bar and as a cafe. To split at several marks, put a space between them.",
    advanced=True,
    control=Control("Separator", "Attributes"),
)
MEMBERS = TextParameter(
    "MEMBERS",
    "Members of a nested field",
    "A field such as OpenStreetMap's other_tags holds several named values in each cell. The "
    "labels come from these members.",
    details="Put commas between their names, as in `amenity, cuisine`.",
    unset="those that hold kinds",
    advanced=True,
    control=Control("Members"),
)
RAW_LABELS = FlagParameter(
    "RAW_LABELS",
    "Read labels exactly as they are stored",
    "Words such as NA then count as labels, codes are not replaced by their names, and no list "
    "or member is looked for inside a text.",
    advanced=True,
    control=Control("Read labels exactly as they are stored", "Attributes"),
)
AS_STORED = FlagParameter(
    "AS_STORED",
    "Count all rows and numbers as they are stored",
    "Closed places, repeated ids, totals, zones that hold other zones, and codes such as -9999 "
    "then count in every layer. A service that delivers only some of its rows is accepted.",
    advanced=True,
    control=Control("Count all rows and numbers as they are stored", "Attributes"),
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
    "the text. Places are then compared by these topics, beside any categories.",
    advanced=True,
    control=Control("Text", "Attributes"),
    excludes=(TOPIC_FIELDS, WEIGHT_FIELD),
    words=True,
)
NUMBER_FIELDS = FieldsParameter(
    "NUMBER_FIELDS",
    "Number fields",
    "These fields hold numbers, such as a price. Each is compared as a level, like a further "
    "layer. Together they count as much as the categories.",
    advanced=True,
    control=Control("Numbers", "Attributes"),
    excludes=(TOPIC_FIELDS, WEIGHT_FIELD),
)

LABELS = (CATEGORY_FIELDS, SEPARATOR, MEMBERS, RAW_LABELS, AS_STORED)
REQUIRED_LABELS = (replace(CATEGORY_FIELDS, required=True), *LABELS[1:])
ATTRIBUTES = (INPUT, *LABELS, TOPIC_FIELDS, WEIGHT_FIELD, FILTER)
LEARNED_TOPICS = (TEXT_FIELDS, NUMBER_FIELDS)
