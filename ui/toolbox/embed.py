"""`similarregions:embed`: each area's vector, for the user's own models."""

from __future__ import annotations

from functools import partial
from typing import Any

from ...core.analysis.vectors import embed_areas
from ...core.gis.jobs.areas import OpenedAreas
from ...core.gis.outputs.areas import style_vectors, vectors_output
from ...core.progress import Progress
from ..parameters.areas import EMBED
from ..parameters.request import read_areas_request
from .algorithm import Algorithm
from .values import Values


class EmbedAreas(Algorithm):
    ID = "embed"
    TITLE = "Describe areas as vectors"
    GROUP = "Analysis"
    TAGS = ("embedding", "features", "machine learning", "regression", "enrich", "vector")
    HELP = (
        "Gives each of your areas a row of numbers, for a model of your own, such as one that "
        "predicts prices or land use. The numbers describe its points, their arrangement, its "
        "surroundings and any further layers.\n"
        "They are in the fields <b>v_1</b>, <b>v_2</b> and so on, and the alias of each field "
        "says what it holds. On the map, areas with similar vectors have similar colours."
    )
    PARAMETERS = EMBED

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        values.source("AREAS")
        reading = progress.part(0, 0.2)
        opened = OpenedAreas(read_areas_request(values.arguments(), reading), reading)
        shapes, embedding = opened.shapes or (), progress.part(0.2, 0.9)
        vectors = embed_areas(opened.points, shapes, opened.similarity, embedding)
        for number, name in enumerate(vectors.names, 1):
            progress.info(f"v_{number}: {name}")
        style = partial(style_vectors, names=vectors.names)
        values.write("OUTPUT", vectors_output(opened, vectors), style)
        return {}
