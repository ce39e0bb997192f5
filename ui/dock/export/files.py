"""Layers written to files, without harm to what a file already holds."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsProject,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QCoreApplication, QDir

from ....core.errors import FileError
from ....core.storage import atomic_path

translate = QCoreApplication.translate

_DRIVERS = {".gpkg": "GPKG", ".fgb": "FlatGeobuf"}


def profile_folder(name: str) -> Path:
    """A folder of ours in the user's QGIS profile. If it cannot be made, writing there says so."""
    folder = Path(QgsApplication.qgisSettingsDirPath(), "similar_regions", name)
    QDir().mkpath(str(folder))
    return folder


def write_layers(layers: Sequence[QgsVectorLayer], path: Path, project: QgsProject) -> list[str]:
    """Write layers in the format of `path`'s suffix, and return their names in the file.

    An existing GeoPackage gains them under names that it does not yet use.
    """
    if not path.exists():
        with atomic_path(path) as draft:
            return [_write(layer, draft, layer.name(), project, path) for layer in layers]
    held = QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(str(path))
    taken = {table.name().lower() for table in held}
    suffixes = ("", *(f"_{number}" for number in range(2, len(taken) + 3)))
    suffix = next(s for s in suffixes if not taken & {layer.name() + s for layer in layers})
    return [_write(layer, path, layer.name() + suffix, project, path) for layer in layers]


def _write(layer: QgsVectorLayer, path: Path, name: str, project: QgsProject, shown: Path) -> str:
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = _DRIVERS[path.suffix.lower()]
    options.layerName = name
    if path.exists():
        options.actionOnExistingFile = (
            QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
        )
    if path.suffix == ".fgb":
        options.layerOptions = ["SPATIAL_INDEX=NO"]  # which would reorder the features
    error, reason, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
        layer, str(path), project.transformContext(), options
    )
    if error != QgsVectorFileWriter.WriterError.NoError:
        text = translate("Files", "Cannot write {path}: {reason} Choose another file.")
        raise FileError(text.format(path=shown, reason=reason))
    return name
