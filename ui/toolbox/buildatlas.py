"""`similarregions:buildatlas`: a layer indexed once, in a file that is searched without it."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingParameterFileDestination

from ...core.gis.jobs.atlas import DEFAULT_REGION_SIZE, build_atlas
from ...core.progress import Progress
from . import parameters as shared
from .algorithm import Algorithm, tr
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

    def parameters(self) -> list[shared.Parameter]:
        size = shared.number("REGION_SIZE", "Region size (metres)", DEFAULT_REGION_SIZE, 0)
        return [
            shared.input_layer(),
            *shared.attributes(),
            shared.explained(size, "The side of a typical query."),
            *shared.similarity(only=("LAYOUT", "MODEL", "EMBEDDINGS")),
            QgsProcessingParameterFileDestination("OUTPUT", tr("Atlas"), tr("Atlases (*.atlas)")),
        ]

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        path, size = values.destination("OUTPUT"), values.number("REGION_SIZE")
        fields, similarity = shared.read_attributes(values), shared.read_similarity(values)
        info = build_atlas(values.source(), fields, path, similarity, size, progress)
        progress.info(info.summary())
        return {"OUTPUT": path}
