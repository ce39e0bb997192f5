"""`similarregions:searchatlas`: `find` on a saved index."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback, QgsProcessingParameterFile

from ...core.gis.jobs.atlas import DEFAULT_SHORTLIST, atlas_crs, search_atlas
from ...core.gis.outputs.results import gaps_output, matches_output
from ...core.gis.outputs.styles import style_gaps, style_matches
from ...core.progress import Progress
from . import parameters as shared
from .algorithm import Algorithm, tr
from .values import Values


class SearchAtlas(Algorithm):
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

    def parameters(self) -> list[shared.Parameter]:
        length = shared.integer("SHORTLIST", "Shortlist", DEFAULT_SHORTLIST, 1)
        model = shared.npz_file("MODEL", "Model that the atlas must have been built with")
        return [
            QgsProcessingParameterFile("ATLAS", tr("Atlas"), fileFilter=tr("Atlases (*.atlas)")),
            *shared.queries(),
            *shared.examples(),
            *shared.where(),
            *shared.search(only=("COUNT", "SIZE_RATIO", "MAX_OVERLAP")),
            shared.explained(length, "How many places are searched exactly for ten results."),
            shared.advanced(shared.explained(model, "A check only: the atlas holds its model.")),
            *shared.matches(),
        ]

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> bool:
        self._crs = atlas_crs(self.parameterAsFile(parameters, "ATLAS", context))
        return super().prepareAlgorithm(parameters, context, feedback)

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        results = search_atlas(
            values.file("ATLAS"),
            self._crs,
            shared.read_queries(values),
            shared.read_where(values),
            shared.read_search(values),
            values.integer("SHORTLIST"),
            progress,
            shared.read_similarity(values).model,
        )
        return {
            "OUTPUT": values.write("OUTPUT", matches_output(results), style_matches),
            "GAPS": values.write("GAPS", gaps_output(results), style_gaps),
        }
