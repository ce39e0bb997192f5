"""`similarregions:searchatlas`: `find` on a saved index."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback

from ...core.gis.jobs.atlas import atlas_file
from ...core.gis.jobs.search import find_places
from ...core.gis.outputs.results import Answers
from ...core.progress import Progress
from ..parameters.atlas import SEARCH_ATLAS
from ..parameters.request import read_request
from .searches import SearchAlgorithm
from .values import Values


class SearchAtlas(SearchAlgorithm):
    ID = "searchatlas"
    TITLE = "Search an atlas"
    GROUP = "Atlas"
    ICON = "atlas"
    TAGS = ("index", "hash", "country", "similarity", "search", "look-alike")
    HELP = (
        "Finds the places most like a query in a file from “Build an atlas”, without the layer "
        "that it was built from. The output is that of “Find similar regions”.\n"
        "The query's points are read from the atlas, or else from a layer that you name, which "
        "may be in another country and needs the atlas's field names.\n"
        "The result is <b>approximate</b>. Hash codes choose a shortlist of places, and only those "
        "are searched exactly: every score is true, but a better place may be missed. A longer "
        "shortlist is slower and misses less."
    )
    PARAMETERS = SEARCH_ATLAS

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> bool:
        self._atlas = atlas_file(self.parameterAsFile(parameters, "ATLAS", context))
        return super().prepareAlgorithm(parameters, context, feedback)

    def search(self, values: Values, progress: Progress) -> Answers:
        request = read_request({**values.arguments(), "ATLAS": self._atlas}, progress)
        return find_places(request, progress)
