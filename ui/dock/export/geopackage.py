"""A search as a GeoPackage."""

from __future__ import annotations

from pathlib import Path

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QCoreApplication

from ....core.errors import FileError
from ....core.gis.outputs.examples import examples_layer, style_examples
from ....core.gis.outputs.results import gaps_output
from ....core.gis.outputs.styles import describe, style_matches
from ..map.layers import matches_layer
from ..state.request import DockAnswer
from .files import write_layers


def export_geopackage(found: DockAnswer, path: Path, project: QgsProject) -> str:
    """Write the matches and the query, styled, and the gaps. Returns the matches' table."""
    result = found.result.kept()
    layers = [
        matches_layer(found, "similar_places"),
        examples_layer(result, "query"),
        gaps_output([result]).to_layer("gaps"),
    ]
    table, query, _ = write_layers(layers, path, project)
    saved, outlines = (QgsVectorLayer(f"{path}|layername={n}", n, "ogr") for n in (table, query))
    style_matches(saved)
    style_examples(outlines)
    describe(saved, table, found.described)
    if not (saved.saveDefaultMetadata()[1] and _save_style(saved) and _save_style(outlines)):
        text = QCoreApplication.translate(
            "Files",
            "The layer “{table}” was saved in {path}, but without its style or its description. "
            "Check that the disk has room, and export again.",
        )
        raise FileError(text.format(table=table, path=path))
    return table


def _save_style(layer: QgsVectorLayer) -> bool:
    if Qgis.QGIS_VERSION_INT >= 34400:
        layer.saveStyleToDatabaseV2(layer.name(), "", True, "")
    else:
        layer.saveStyleToDatabase(layer.name(), "", True, "")
    return bool(layer.listStylesInDatabase()[0] > 0)
