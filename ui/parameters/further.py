"""Further layers, which are compared beside the points. They belong to the similarity group."""

from __future__ import annotations

from dataclasses import replace

from ...core import limits
from .kinds import LayersParameter, MatrixParameter

LAYERS = LayersParameter(
    "LAYERS",
    "Further layers, such as population or streets",
    "Places are also compared on these points, lines, polygons or rasters, which may be in any "
    "CRS. Each has the same say as the points, unless it is given another weight.",
    details="Without a row in `LAYER_RULES`, a vector layer is compared by its number of points, "
    "its length or its area, and each band of a raster is a level, unless it has a colour table.",
)
LAYER_RULES = MatrixParameter(
    "LAYER_RULES",
    "How to read the further layers",
    "Each row has the position of a layer, counted from 1, then a field or a band, a reading and "
    "a weight. The reading is category for classes, amount for a total such as population, or "
    "level for a value such as income.",
    details="An example is `1,population,amount,1`. The name of a layer may stand for its "
    "position. A layer may have several rows, and there may be "
    f"{limits.MAX_FURTHER_LAYERS} in all. An empty weight is 1.",
    columns=(("Layer (1, 2, …)", int), ("Field or band", str), ("Reading", str), ("Weight", float)),
)
REFERENCE_LAYERS = LayersParameter(
    "REFERENCE_LAYERS",
    "Further layers under the queries, if other ones",
    "The query is read from these further layers. Give one for each of the searched ones, in the "
    "same order and with the same fields.",
    details="Use them with `REFERENCE`. Leave them out if `LAYERS` cover both cities.",
    unset="the same layers",
    advanced=True,
)

FURTHER = (LAYERS, LAYER_RULES, REFERENCE_LAYERS)
# An atlas holds its own layers and rules.
ATLAS_REFERENCE_LAYERS = replace(
    REFERENCE_LAYERS, details="Use them with `REFERENCE`, if the atlas was built with `LAYERS`."
)
