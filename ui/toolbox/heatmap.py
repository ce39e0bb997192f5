"""`similarregions:heatmap`: how like each query every spot is, as a raster."""

from __future__ import annotations

from typing import Any

from ...core.gis.jobs.heatmap import write_heatmap
from ...core.gis.outputs.raster import style_heatmap
from ...core.progress import Progress
from ..parameters.request import read_request
from ..parameters.search import HEATMAP
from .algorithm import Algorithm
from .values import Values


class Heatmap(Algorithm):
    ID = "heatmap"
    TITLE = "Similarity heat map"
    GROUP = "Search"
    TAGS = ("similarity", "surface", "raster", "suitability")
    HELP = (
        "Maps how like a query area every spot is. Each cell holds the similarity of the "
        "query-sized window centred on it: 1 for the query itself, 0.5 for empty land, and less "
        "for places that have much that the query lacks.\n"
        "The output is a GeoTIFF with a band for each query. Its style shows the first band in "
        "classes of the score, from a typical place at 0 to a copy of the query at 100. "
        "Empty land is clear."
    )
    PARAMETERS = HEATMAP

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        path = values.destination("OUTPUT", style_heatmap)
        request = read_request(values.arguments(), progress)
        write_heatmap(request, path, progress, values.flag("SCORES"))
        return {"OUTPUT": path}
