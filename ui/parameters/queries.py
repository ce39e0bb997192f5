"""The places to match, further examples, and where results may lie."""

from __future__ import annotations

from ...core.finder.geographic import DEFAULT_RADIUS
from ...core.limits import MAX_RADIUS
from .attributes import TEXT_FIELDS, TOPIC_FIELDS
from .kinds import (
    POLYGONS,
    Control,
    ExtentParameter,
    FieldParameter,
    FieldsParameter,
    FilterParameter,
    FlagParameter,
    LayerParameter,
    NumberParameter,
    TextParameter,
)

QUERY = LayerParameter(
    "QUERY",
    "Query areas, or points",
    "These are the places to match: polygons of any shape, or points or lines. Each feature is "
    "one query.",
    required=True,
)
RADIUS = NumberParameter(
    "RADIUS",
    "Radius around points (metres)",
    "The ground within this distance of a point or a line belongs to it.",
    DEFAULT_RADIUS,
    limit=MAX_RADIUS,
    unit="m",
    control=Control("Radius", step=100),
)
QUERY_ID_FIELD = FieldParameter(
    "QUERY_ID_FIELD",
    "Field that names each query",
    "This field gives each query its name.",
    details="It fills the field `query` of the output.",
    unset="feature id",
    advanced=True,
    parent="QUERY",
)
REFERENCE = LayerParameter(
    "REFERENCE",
    "Points under the queries, if another layer",
    "The points of the query are read from this layer. Use it to search one city for a place in "
    "another.",
    unset="the same layer",
    control=Control("Query from"),
)
REFERENCE_FIELDS = FieldsParameter(
    "REFERENCE_FIELDS",
    "Category fields of the points under the queries",
    "These are the category fields of that other layer, if they have other names than those of "
    "the searched layer.",
    unset="the same fields",
    parent="REFERENCE",
    control=Control("Its categories"),
    needs=lambda given: given["REFERENCE"],
    excludes=(TOPIC_FIELDS, TEXT_FIELDS),
)
REFERENCE_SEPARATOR = TextParameter(
    "REFERENCE_SEPARATOR",
    "Separator between labels in those fields",
    "This text splits a cell of those fields into several labels.",
    advanced=True,
    control=Control("Its separator"),
    needs=lambda given: given["REFERENCE"] and given["REFERENCE_FIELDS"],
)
REFERENCE_FILTER = FilterParameter(
    "REFERENCE_FILTER",
    "Only the points under the queries that match",
    "Only the points of that other layer for which this expression is true are read.",
    unset="all points",
    advanced=True,
    parent="REFERENCE",
)
LIKE = LayerParameter(
    "LIKE",
    "More like these places",
    "These are good examples in the searched layer, such as earlier results. The search looks for "
    "the mean of these and the query.",
    advanced=True,
    dispensable=True,
)
UNLIKE = LayerParameter(
    "UNLIKE",
    "Less like these places",
    "These are poor examples in the searched layer. The search moves away from their mean, and "
    "does not return them.",
    advanced=True,
    dispensable=True,
)
LIKE_ANY = FlagParameter(
    "LIKE_ANY",
    "Like any of these, and not like their mean",
    "Each result is like the query or like one of the good examples, and says which. Use this for "
    "examples of different kinds, whose mean is like none of them.",
    details="The field `like` is 0 for the query, and counts the features of `LIKE` from 1.",
    advanced=True,
    control=Control("Like any of these"),
)

QUERIES = (
    QUERY,
    RADIUS,
    QUERY_ID_FIELD,
    REFERENCE,
    REFERENCE_FIELDS,
    REFERENCE_SEPARATOR,
    REFERENCE_FILTER,
    LIKE,
    UNLIKE,
    LIKE_ANY,
)


EXTENT = ExtentParameter(
    "EXTENT",
    "Extent to search",
    "Results lie inside this rectangle. Leave it empty to search the whole layer.",
    details="Numbers without a CRS are read in the CRS of `INPUT`, or of `QUERY` for an atlas.",
    unset="the whole layer",
)
INSIDE = LayerParameter(
    "INSIDE",
    "Polygons in place of the extent",
    "Results lie wholly inside these polygons, such as a rotated map view.",
    advanced=True,
    geometry=POLYGONS,
    excludes=(EXTENT,),
)
WITHIN = LayerParameter(
    "WITHIN",
    "Search within these polygons",
    "The centre of each result lies in one of these polygons.",
    advanced=True,
    geometry=POLYGONS,
    control=Control("Polygons"),
)
EXCLUDE = LayerParameter(
    "EXCLUDE",
    "Keep away from these features",
    "Results keep away from these features, such as your existing stores. They may have any "
    "geometry.",
    advanced=True,
    control=Control("Away from"),
    dispensable=True,
)
EXCLUDE_DISTANCE = NumberParameter(
    "EXCLUDE_DISTANCE",
    "Distance to keep from them (metres)",
    "No part of a result comes nearer than this to the features that it keeps away from.",
    0.0,
    advanced=True,
    unit="m",
    control=Control("By at least", step=100),
    needs=lambda given: given["EXCLUDE"],
)
EXCLUDE_QUERY = FlagParameter(
    "EXCLUDE_QUERY",
    "Leave out the query's own place",
    "The query's own place is treated as a better result, so that no result repeats it. Otherwise "
    "it is usually the first result.",
    True,
    details="A call that does not set this leaves the place out, unless `REFERENCE` is another "
    "layer than `INPUT`. The dialog always sets it, and its box is ticked at first.",
    unset="automatic",
    advanced=True,
    control=Control("Leave out the query's own place"),
)

BOUNDS = (EXTENT, INSIDE)
WHERE = (*BOUNDS, WITHIN, EXCLUDE, EXCLUDE_DISTANCE, EXCLUDE_QUERY)
