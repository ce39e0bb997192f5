"""Where results may lie."""

from __future__ import annotations

from .kinds import (
    POLYGONS,
    Control,
    ExtentParameter,
    FlagParameter,
    LayerParameter,
    NumberParameter,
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
