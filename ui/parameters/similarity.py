"""What makes two places alike. Each row fills the field of its name in `Similarity`."""

from __future__ import annotations

from ...core.finder import Similarity
from .kinds import Control, FileParameter, FlagParameter, MatrixParameter, NumberParameter

LAYOUT = NumberParameter(
    "LAYOUT",
    "Weight of layout, from 0 (mix only) to 1",
    "Mix compares how much there is of each category. Layout compares how the points are "
    "arranged: as a high street, a mall or an even spread.",
    Similarity.layout,
    details="At 0 only the mix counts, and at 1 only the arrangement, as the network sees it.",
    high=1,
    control=Control("Layout", step=0.05),
)
CATEGORY_WEIGHTS = MatrixParameter(
    "CATEGORY_WEIGHTS",
    "Category weights",
    "Each row has a category and its weight, and all other categories weigh 1. A weight of 0 "
    "removes those points. Any other weight scales the part of the category in the mix.",
    advanced=True,
    columns=(("Category", str), ("Weight", float)),
    control=Control("Weights"),
)
BALANCE = FlagParameter(
    "BALANCE",
    "Balance the density of the two layers",
    "This scales the density of the query's layer to that of the searched layer. Use it for two "
    "cities that are not mapped equally well.",
    advanced=True,
    control=Control("Balance the two layers' densities"),
    needs=lambda given: given["REFERENCE"],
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
    control=Control("Cell size", "Engine", step=10),
)
MODEL = FileParameter(
    "MODEL",
    "Model, if not the bundled one",
    "This is a file from “Train a model on a layer”.",
    unset="bundled",
    advanced=True,
    control=Control("Model", "Engine"),
)
EMBEDDINGS = FileParameter(
    "EMBEDDINGS",
    "Category embeddings",
    "This is a file from “Learn category embeddings”. With it, related categories, such as café "
    "and bistro, count as partly alike.",
    advanced=True,
    control=Control("Embeddings", "Attributes"),
)

SIMILARITY = (LAYOUT, CATEGORY_WEIGHTS, BALANCE, TURN, CELL_SIZE, MODEL, EMBEDDINGS)
