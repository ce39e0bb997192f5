"""The dock's results as documents for a client: a web page or a print layout."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from qgis.core import QgsPrintLayout, QgsProject

from ....core.progress import Progress
from ...report.backdrop import Backdrop
from ...report.layout import make_layout
from ...report.page import write_report
from ...report.rendering import MapRenderer
from ..state.further import named_layers
from ..state.request import DockAnswer
from ..state.tasks import Work


def report_work(found: DockAnswer, path: Path, project: QgsProject) -> Work:
    """The writing of the web page, for a worker."""
    maps = MapRenderer(_backdrop(found, project))

    def work(progress: Progress) -> None:
        with closing(maps):
            write_report(path, found.story, [found.result], maps, progress)

    return work


def add_layout(found: DockAnswer, project: QgsProject) -> QgsPrintLayout:
    return make_layout(found.story, found.result, _backdrop(found, project), project)


def _backdrop(found: DockAnswer, project: QgsProject) -> Backdrop:
    settings = found.settings
    ids = (settings.layer, settings.reference, settings.names, *named_layers(settings.further))
    used = list(filter(None, map(project.mapLayer, ids)))
    return Backdrop.of(project, project.transformContext(), (), used, found.period)
