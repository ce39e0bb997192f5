"""`similarregions:buildatlas`: a layer indexed once, in a file that is searched without it."""

from __future__ import annotations

from typing import Any

from ...core.gis.jobs.atlas import build_atlas
from ...core.progress import Progress
from ..parameters.atlas import BUILD_ATLAS
from ..parameters.request import read_attributes, read_further, read_similarity
from .algorithm import Algorithm
from .values import Values


class BuildAtlas(Algorithm):
    ID = "buildatlas"
    TITLE = "Build an atlas"
    GROUP = "Atlas"
    ICON = "atlas"
    TAGS = ("index", "hash", "country", "large", "similarity")
    HELP = (
        "Indexes a large layer once, so that “Search an atlas” answers without reading the layer. "
        "The one file holds the points, their categories, the model and the settings, so a "
        "colleague can search it without the layer.\n"
        "Set the region size to the side of your usual query. The atlas takes queries from half "
        "to twice that size.\n"
        "The atlas does not follow later edits: build it again when the layer changes. If you "
        "cancel, an earlier file of the same name stays as it was."
    )
    PARAMETERS = BUILD_ATLAS

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        path, size = values.destination("OUTPUT"), values.number("REGION_SIZE")
        arguments = values.arguments()
        fields, similarity = read_attributes(arguments), read_similarity(arguments)
        further = read_further(arguments)
        info = build_atlas(values.source(), fields, path, similarity, size, progress, further)
        progress.info(info.summary())
        return {"OUTPUT": path}
