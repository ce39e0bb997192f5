"""The destinations that only Processing's own sinks can write."""

from __future__ import annotations

from dataclasses import replace

from qgis.core import (
    QgsDataSourceUri,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProcessingParameters,
    QgsProperty,
)

from ...core.drafts import Draft
from ...core.errors import FileError
from ...core.gis.outputs.features import Output, fill
from ...core.progress import SILENT, Progress
from .destinations import Destination


class ProcessingSink(Draft):
    """A scratch layer, which is filled at once, or a destination that allows no draft.

    Those are other databases than PostGIS, GDAL's virtual files, and layers to append to. They
    are written last, when all other outputs are complete.
    """

    def __init__(
        self,
        definition: QgsProcessingParameterDefinition,
        place: Destination,
        context: QgsProcessingContext,
    ) -> None:
        self.name, self.result = definition.name(), ""
        self.reversible = place.provider == "memory"
        self._definition, self._place, self._context = definition, place, context
        self._published = False

    def write(self, output: Output, progress: Progress) -> None:
        self._output = output.without_formulas(self._place.path)
        if self.reversible:
            self._fill(progress)
        else:
            self._output = replace(self._output, features=list(self._output.features))

    def publish(self) -> None:
        if not self.reversible:
            self._fill(SILENT)
        self._published = True

    def undo(self) -> None:
        self._published = False

    def discard(self) -> None:
        if self.result and not self._published:
            self._context.temporaryLayerStore().removeMapLayer(self.result)

    def _fill(self, progress: Progress) -> None:
        place, output = self._place, self._output
        value, text = QgsProcessingOutputLayerDefinition(place.details), place.text
        # Without a table's name Processing deletes the whole file, unless it is to append.
        if place.database and not (text == place.path and value.useRemapping()):
            uri = QgsDataSourceUri()
            uri.setDatabase(place.path)
            uri.setDataSource("", place.table, "geom" if output.crs.isValid() else "")
            text = f"ogr:{uri.uri()}"
        value.sink, value.destinationProject = QgsProperty.fromValue(text), None
        layer = output.fields, output.geometry_type, output.crs
        try:
            sink, self.result = QgsProcessingParameters.parameterAsSink(
                self._definition, {self.name: value}, *layer, self._context
            )
        except QgsProcessingException as error:
            raise FileError(QgsDataSourceUri.removePassword(str(error))) from None
        fill(sink, output.features, self.name, progress)
