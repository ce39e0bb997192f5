"""A search of the dock as the Processing run that repeats it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessing,
    QgsProcessingContext,
    QgsProject,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtCore import QObject

from ....core.errors import FileError
from ....core.gis.outputs.locations import profile_folder
from ..export import write_layers
from .messages import Messages
from .parameters import Corrections, Drawing


class History(QObject):
    """Adds runs to Processing's history."""

    def __init__(self, project: QgsProject, messages: Messages) -> None:
        super().__init__(messages)
        self._project, self._messages = project, messages
        self._last = ""

    def record(self, algorithm_id: str, parameters: Mapping[str, Any]) -> None:
        """Add a run, unless it repeats the last, as one does after each edit of the layer."""
        try:
            values = {
                name: _saved(value, self._project)
                for name, value in {"OUTPUT": QgsProcessing.TEMPORARY_OUTPUT, **parameters}.items()
            }
        except FileError as error:
            self._messages.warn(self.tr("The search is not in the history. {}").format(error))
            return
        algorithm = QgsApplication.processingRegistry().algorithmById(algorithm_id)
        context = QgsProcessingContext()
        context.setProject(self._project)
        command = algorithm.asPythonCommand(values, context)
        if command == self._last:
            return
        self._last = command
        if Qgis.QGIS_VERSION_INT >= 32400:
            entry = {"algorithm_id": algorithm_id, "python_command": command}
            entry["parameters"] = algorithm.asMap(values, context)
            QgsGui.historyProviderRegistry().addEntry("processing", entry)
        else:
            from processing.core.ProcessingLog import ProcessingLog

            ProcessingLog.addToLog(command)


def _saved(value: Any, project: QgsProject) -> Any:
    """Processing reads shapes and tables from layers, so each gets a small file in the profile."""
    if isinstance(value, Drawing):
        text = value.crs.toWkt() + "".join(geometry.asWkt() for geometry in value.geometries)
        name, suffix = "query", "fgb"
    elif isinstance(value, Corrections):
        text, name, suffix = repr(value.rows), "crosswalk", "gpkg"
    else:
        return value
    path = profile_folder("queries") / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.{suffix}"
    if not path.exists():
        write_layers([value.to_layer(name)], path, project)
    return str(path)
