"""Getting a city's places in the background, and adding them to the project, ready to search."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem, QgsGeometry, QgsVectorLayer, QgsWkbTypes
from qgis.PyQt.QtCore import QDir, QObject, QStandardPaths, QTimer, pyqtSignal

from ....core.drafts import deliver, discarding
from ....core.errors import SimilarRegionsError
from ....core.gis.jobs.getplaces import PlacesRequest, get_places
from ....core.gis.jobs.sample import sample_layers
from ....core.gis.opendata.area import Area, Box, find_areas
from ....core.gis.opendata.citymap import CityMap
from ....core.gis.outputs.databases import DatabaseFile
from ....core.gis.projection import wgs84
from ....core.progress import Progress
from ...scratch import is_scratch
from .controller import Controller
from .settings import Shape
from .tasks import Runner

# The side of what is offered in place of a city that is too large.
MIDDLE_KM = 30


class CityLoader(QObject):
    """Looks a name up, gets the places, and shows them.

    When it stops short, `choices` has the places that a name may mean, or `problem` says why.
    `request` is the one that can then be tried again.
    """

    changed = pyqtSignal()
    arrived = pyqtSignal()
    failed = pyqtSignal()

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller, self._project = controller, controller.store.project
        self.runner = Runner(self)
        self.request = PlacesRequest(None)
        self.choices: list[Area] = []
        self.problem = ""
        self._visit = QTimer(self, singleShot=True, interval=0)
        self._visit.timeout.connect(self._show)
        self._arrival: tuple[CityMap, str, bool] | None = None
        self.runner.busy_changed.connect(self.changed)
        self._project.cleared.connect(self.runner.cancel)

    @property
    def busy(self) -> bool:
        return bool(self.runner.title or self._visit.isActive())

    def look_up(self, name: str, request: PlacesRequest) -> None:
        """Make `request` for the place of this name."""
        self.request, self.choices, self.problem = request, [], ""
        title = self.tr("Looking up the name")
        self.runner.start(title, partial(find_areas, name), self._looked_up, self._fail)

    def get_view(self, request: PlacesRequest) -> None:
        """Make `request` for what the map shows."""
        view, self.request = self._controller.view, request
        try:
            box = Box.of(view.canvas.extent(), view.crs(), self._project.transformContext())
        except SimilarRegionsError as error:
            self._fail(str(error))
        else:
            self.get(replace(request, area=Area(box)))

    def get(self, request: PlacesRequest) -> None:
        self.request, self.choices, self.problem = request, [], ""
        path, context = self._new_path(request), self._project.transformContext()

        def work(progress: Progress) -> CityMap:
            if request.area and not request.file:
                request.area.check_size()
            QDir().mkpath(str(path.parent))
            file = DatabaseFile(path, "GPKG", context)
            with discarding([file]):
                file.check()
                city = get_places(request, file, progress.part(0, 0.97))
                deliver([file], progress)
            return city

        self.runner.start(self.tr("Getting the places"), work, partial(self._add, path), self._fail)

    def add_sample(self) -> None:
        """The synthetic town, with a query in it."""
        sample = sample_layers()
        for layer in (sample.population, sample.river, sample.streets, sample.points):
            self._project.addMapLayer(layer)
        self._controller.choose_layer(sample.points)
        street = Shape.of(next(sample.query.getFeatures()).geometry(), sample.query.crs())
        self._controller.store.edit(query=street, view=None, area="view", reference="")
        self.arrived.emit()

    def _looked_up(self, areas: list[Area], _warnings: list[str]) -> None:
        if len(areas) > 1:
            self.choices = areas
        else:
            self.get(replace(self.request, area=areas[0]))

    def _fail(self, text: str) -> None:
        self.choices, self.problem = [], text
        self.failed.emit()
        self.changed.emit()

    def _new_path(self, request: PlacesRequest) -> Path:
        """Beside a saved project, or else among the user's documents. It replaces no file."""
        documents = QStandardPaths.StandardLocation.DocumentsLocation
        folder = Path(QStandardPaths.writableLocation(documents), "Similar Regions")
        folder = Path(self._project.homePath() or folder)
        words = [
            request.title[:60],
            "" if request.file else request.source.label,
            str(date.today()),
        ]
        stem = re.sub(r"[^\w-]+", "_", " ".join(dict.fromkeys(words))).strip("_")
        paths = (folder / f"{stem}{f'_{n}' if n > 1 else ''}.gpkg" for n in count(1))
        return next(path for path in paths if not os.path.exists(path))

    def _add(self, path: Path, city: CityMap, warnings: list[str]) -> None:
        city.save_styles(str(path), Progress(warn=warnings.append))
        sources = city.sources(str(path))
        layers = {table: QgsVectorLayer(sources[table], city.name(table)) for table in sources}
        root, first = self._project.layerTreeRoot(), not self._project.count()
        above = list(takewhile(_stays_on_top, root.children()))
        group = root.insertGroup(len(above), city.title)
        for table, layer in layers.items():
            group.addLayer(self._project.addMapLayer(layer, False)).setExpanded(table == "places")
        self._controller.choose_layer(layers["places"])
        text = " ".join([city.summary(), *warnings, self.tr("Saved as")])
        self._controller.messages.saved(text, path)
        # QGIS sets the CRS and the extent for a project's first layers once this call is over.
        self._arrival = city, layers["places"].id(), first
        self._visit.start()

    def _show(self) -> None:
        store, view = self._controller.store, self._controller.view
        if self._arrival is None or self._arrival[1] != store.settings.layer:
            return
        city, _, first = self._arrival
        if first:  # In degrees, a square on the ground would be no square on the map.
            mercator = QgsCoordinateReferenceSystem("EPSG:3857")
            self._project.setCrs(mercator)
            view.canvas.setDestinationCrs(mercator)
        view.go_to([Shape.of(QgsGeometry.fromRect(city.core.rectangle), wgs84())], 1.1)
        names = store.city_layers(store.layer()).get("names", "")
        changes = {"names": names, "proposed_names": names, "name_field": ""}
        store.edit(view=view.visible() if store.settings.has_question else None, **changes)
        self.arrived.emit()


def _stays_on_top(node: Any) -> bool:
    """Results, and points such as the user's own stores, would be hidden under a city's land."""
    layer = node.layer() if hasattr(node, "layer") else None
    if not isinstance(layer, QgsVectorLayer):
        return False
    points = layer.geometryType() == QgsWkbTypes.GeometryType.PointGeometry
    return points or is_scratch(layer) or layer.fields().lookupField("similarity") >= 0
