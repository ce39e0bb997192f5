"""A search as a GeoPackage."""

from __future__ import annotations

from pathlib import Path

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QCoreApplication

from ....core.errors import FileError
from ....core.gis.outputs.results import gaps_output
from ....core.gis.outputs.styles import describe, style_matches
from ..map.layers import matches_layer
from ..state.drawing import Drawing
from ..state.request import DockAnswer
from .files import write_layers


def export_geopackage(found: DockAnswer, path: Path, project: QgsProject) -> str:
    """Write the matches with their style, the query and the gaps. Returns the matches' table."""
    result = found.result
    layers = [
        matches_layer(found, "similar_places"),
        Drawing([result.query], result.crs).to_layer("query"),
        gaps_output([result]).to_layer("gaps"),
    ]
    table = write_layers(layers, path, project)[0]
    saved = QgsVectorLayer(f"{path}|layername={table}", table, "ogr")
    style_matches(saved)
    describe(saved, table, found.described)
    described = saved.saveDefaultMetadata()[1]
    if Qgis.QGIS_VERSION_INT >= 34400:
        saved.saveStyleToDatabaseV2(table, "", True, "")
    else:
        saved.saveStyleToDatabase(table, "", True, "")
    if not (described and saved.listStylesInDatabase()[0] > 0):
        text = QCoreApplication.translate(
            "Files",
            "The layer “{table}” was saved in {path}, but without its style or its description. "
            "Check that the disk has room, and export again.",
        )
        raise FileError(text.format(table=table, path=path))
    return table
