"""`similarregions:getplaces`: a city's places, names and map from OpenStreetMap or Overture."""

from __future__ import annotations

from typing import Any

from qgis.core import Qgis, QgsProcessingContext, QgsProcessingFeedback

from ...core.gis.jobs.getplaces import PlacesRequest, PlacesSource, get_places
from ...core.gis.opendata.area import Area, Box, one_area
from ...core.gis.opendata.citymap import CityMap
from ...core.progress import Progress
from ..parameters.getplaces import GET_PLACES
from .algorithm import Algorithm
from .outputs import Styler
from .values import Values


class GetPlaces(Algorithm):
    ID = "getplaces"
    TITLE = "Get a city's places"
    GROUP = "Data"
    TAGS = ("download", "openstreetmap", "osm", "overpass", "overture", "poi", "city")
    HELP = (
        "Gets the shops, cafés, schools, parks and other places of a city, each with one category "
        "and its name, and the names of the districts. OpenStreetMap also gives streets, land use "
        "and water.\n"
        "A name is sent to nominatim.qgis.org, and the area to overpass-api.de or to "
        "overturemaps.org. A file with no name needs no network.\n"
        "If a download fails, an earlier file stays as it was, and the next run goes on from what "
        "has arrived."
    )
    PARAMETERS = GET_PLACES
    _city: CityMap | None = None

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        name, extent, area = values.text("PLACE").strip(), values.layer("EXTENT"), None
        if extent:
            (feature,) = extent.features()
            area = Area(Box.of(feature.geometry().boundingBox(), extent.crs, extent.context))
        elif name:
            area = one_area(name, progress)
            progress.info(area.describe())
        source, file = PlacesSource(values.choice("SOURCE")), values.database("OUTPUT")
        request = PlacesRequest(area, source, values.text("SERVER"), values.file("FILE"))
        self._city, self._path = get_places(request, file, progress), file.name
        progress.info(self._city.summary())
        return {}

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback | None
    ) -> dict[str, Any]:
        """Style the layers in the file, and have Processing open them in the map's order."""
        super().postProcessAlgorithm(context, feedback)
        feedback = feedback or QgsProcessingFeedback()
        if self._city is None or "OUTPUT" not in self._values.results({}):
            return {}
        city = self._city
        city.save_styles(self._path, Progress(warn=feedback.pushWarning))
        sources = city.sources(self._path) if context.project() else {}
        for order, table in enumerate(reversed(sources)):
            details = QgsProcessingContext.LayerDetails(city.name(table), context.project(), table)
            details.forceName = True
            if Qgis.QGIS_VERSION_INT >= 33200:
                details.groupName, details.layerSortKey = city.title, order
            context.addLayerToLoadOnCompletion(sources[table], details)
            # Processing opens a layer without the style in its file.
            styler = Styler(lambda layer: layer.loadDefaultStyle(), city.name(table), city.record)
            styler.attend(sources[table], context)
        return {}
