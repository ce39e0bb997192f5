"""Layers written to files, without harm to what a file already holds."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsApplication, QgsProject, QgsVectorFileWriter, QgsVectorLayer
from qgis.PyQt.QtCore import QDir

from ....core.drafts import deliver, discarding
from ....core.gis.outputs.databases import DatabaseFile
from ....core.gis.outputs.datasets import layer_names, schema
from ....core.gis.outputs.features import Output
from ....core.gis.outputs.layerfiles import LayerFile


def profile_folder(name: str) -> Path:
    """A folder of ours in the user's QGIS profile. If it cannot be made, writing there says so."""
    folder = Path(QgsApplication.qgisSettingsDirPath(), "similar_regions", name)
    QDir().mkpath(str(folder))
    return folder


def write_layers(layers: Sequence[QgsVectorLayer], path: Path, project: QgsProject) -> list[str]:
    """Write layers in the format of `path`'s suffix, and return their names in the file.

    An existing GeoPackage gains them under names that it does not yet use.
    """
    taken = {*schema(path), *map(str.lower, layer_names(path))}
    wanted = [layer.name() for layer in layers]
    suffixes = ("", *(f"_{number}" for number in range(2, len(taken) + 3)))
    suffix = next(s for s in suffixes if not taken & {name.lower() + s for name in wanted})
    driver = QgsVectorFileWriter.driverForExtension(path.suffix)
    kind = DatabaseFile if driver == "GPKG" else LayerFile
    draft = kind(path, driver, project.transformContext())
    options = ("SPATIAL_INDEX=NO",) if driver == "FlatGeobuf" else ()  # it reorders the features
    with discarding([draft]):
        draft.check()
        for layer in layers:
            output = Output(layer.fields(), layer.wkbType(), layer.crs(), layer.getFeatures())
            draft.write(output, layer.name() + suffix, options=options)
        deliver([draft])
    return [name + suffix for name in wanted]
