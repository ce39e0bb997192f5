"""What makes two places alike, with the further layers that are compared beside the points.

Each row of `SIMILARITY` fills the field of its name in `Similarity`.
"""

from __future__ import annotations

from dataclasses import replace

from ...core import limits
from ...core.finder import Measure, Similarity
from .kinds import (
    TABLE,
    ChoiceParameter,
    Control,
    FileParameter,
    FlagParameter,
    LayerParameter,
    LayersParameter,
    MatrixParameter,
    NumberParameter,
)

# When to use each measure, in the order of `Measure`.
MEASURE_USES = (
    "Use Similar character to find other places of the same kind, such as another campus.",
    "Use Same pattern to find a place with the same arrangement of points, such as a copy of it.",
)
MEASURE = ChoiceParameter(
    "MEASURE",
    "Measure",
    " ".join(MEASURE_USES),
    int(Similarity.measure),
    details="A `MODEL` brings its own measure. Version 0.1.0 had only Same pattern.",
    options=("Similar character", "Same pattern"),
    control=Control("Measure"),
    needs=lambda given: not given["MODEL"],
)
LAYOUT = NumberParameter(
    "LAYOUT",
    "Weight of layout, from 0 (mix only) to 1",
    "Mix compares how much there is of each category. Layout compares how the points are "
    "arranged: as a high street, a mall or an even spread.",
    Similarity.layout,
    details="This sets the share of the network. At 0 only counts are compared: the mix and, with "
    "Similar character, the surroundings. At 1 only the network's view counts. Similar character "
    "frames its results at every value.",
    high=1,
    control=Control("Layout", step=0.05),
)
CATEGORY_WEIGHTS = MatrixParameter(
    "CATEGORY_WEIGHTS",
    "Category weights",
    "Each row has a category and its weight, and all other categories weigh 1. A weight of 0 "
    "hides those points from the comparison, so a result may still have them. Any other weight "
    "scales the part of the category in the mix.",
    advanced=True,
    columns=(("Category", str), ("Weight", float)),
    control=Control("Weights"),
)
BALANCE = FlagParameter(
    "BALANCE",
    "Balance the density of the two layers",
    "This scales the density of the query's layer to that of the searched layer. Use it for two "
    "cities that are not mapped equally well.",
    details="Only Same pattern uses it. Similar character always judges a place against the "
    "average of its own layer.",
    advanced=True,
    control=Control("Balance the two layers' densities"),
    needs=lambda given: (
        given["REFERENCE"]
        and (given["MODEL"] or not Measure(given["MEASURE"]).definition.seeks_kind)
    ),
)
TURN = FlagParameter(
    "TURN",
    "Also match the query turned and mirrored",
    "The query is also matched turned by quarters and mirrored. A north–south high street then "
    "finds an east–west one.",
    advanced=True,
    control=Control("Match it turned or mirrored too", "Results"),
)
CELL_SIZE = NumberParameter(
    "CELL_SIZE",
    "Cell size (metres, 0 for automatic)",
    "This is the side of the grid's cells. At 0 it is chosen from the size of each query.",
    0.0,
    unset="automatic",
    advanced=True,
    unit="m",
    control=Control("Cell size", "Advanced", step=10),
)
MODEL = FileParameter(
    "MODEL",
    "Model, if not the bundled one",
    "This is a file from “Train a model on a layer”.",
    unset="bundled",
    advanced=True,
    control=Control("Model", "Advanced"),
)
EMBEDDINGS = FileParameter(
    "EMBEDDINGS",
    "Category embeddings",
    "This is a file from “Learn category embeddings”. With it, related categories, such as café "
    "and bistro, count as partly alike.",
    advanced=True,
    control=Control("Embeddings", "Advanced"),
)
CROSSWALK = LayerParameter(
    "CROSSWALK",
    "Crosswalk: a table of label and group",
    "Labels that this table puts in one group count as one category. It corrects how labels are "
    "matched by their meaning.",
    details="It needs the fields `label` and `group`. `matchcategories` makes such a table.",
    advanced=True,
    geometry=TABLE,
)
MATCH_LABELS = FlagParameter(
    "MATCH_LABELS",
    "Match labels by their meaning",
    "Labels that mean the same, such as cafe and Coffee Shop, count as one category. Without "
    "this, only equal labels do. Same pattern does not use it.",
    Similarity.match_labels,
    advanced=True,
    control=Control("Match labels by their meaning"),
    needs=lambda given: given["MODEL"] or Measure(given["MEASURE"]).definition.joins_labels,
)

SIMILARITY = (
    MEASURE,
    LAYOUT,
    CATEGORY_WEIGHTS,
    BALANCE,
    TURN,
    CELL_SIZE,
    MODEL,
    EMBEDDINGS,
    CROSSWALK,
    MATCH_LABELS,
)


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
    f"{limits.MAX_FURTHER_LAYERS} in all. An empty weight is 1, and at 0 only wishes "
    "use the layer.",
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
