"""The Where tab: the searched area, what to keep away from, and the building of an atlas."""

from __future__ import annotations

import math
import re
from functools import partial
from pathlib import Path

from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtWidgets import QGroupBox, QHBoxLayout, QPushButton, QWidget

from ....core.atlas.settings import DEFAULT_REGION_SIZE
from ....core.errors import SimilarRegionsError
from ....core.gis.jobs.atlas import LARGE_LAYER, AtlasInfo, build_atlas
from ....core.gis.sources.snapshot import snapshot
from ....core.progress import Progress
from ... import wording
from ...parameters.atlas import ATLAS, BUILD_ATLAS, PER_AREA, SHORTLIST
from ...parameters.queries import (
    EXCLUDE,
    EXCLUDE_DISTANCE,
    EXCLUDE_QUERY,
    REFERENCE,
    REFERENCE_FIELDS,
    REFERENCE_SEPARATOR,
    WITHIN,
)
from ...parameters.request import read_attributes, read_further, read_similarity
from ...parameters.similarity import BALANCE
from ..state.controller import Controller
from ..state.parameters import further_arguments, further_parameters
from .form import Form
from .parts import button, note, rows, save_dialog


class AtlasBuilder(QObject):
    """Builds in the background with the dock's settings, and then searches the new atlas."""

    def __init__(self, controller: Controller, window: QWidget) -> None:
        super().__init__(window)
        self._controller, self._store, self._window = controller, controller.store, window

    def ask(self) -> None:
        """Ask where to save the atlas, and build it."""
        settings, messages = self._store.settings, self._controller.messages
        if settings.learns_topics:
            messages.error(
                self.tr(
                    "An atlas cannot learn topics. Untick the text and number fields, or run "
                    "Learn topics in the toolbox and choose its output's fields as the vector."
                )
            )
            return
        name = settings.atlas or re.sub(r"\W+", "_", self._store.layer().name()) + ".atlas"
        title, kind = self.tr("Build an Atlas"), self.tr("Atlases (*.atlas)")
        path = save_dialog(self._window, title, kind, name, confirm=True)
        if path and self._store.layer():
            try:
                self._start(path)
            except SimilarRegionsError as error:
                messages.error(str(error))

    def _start(self, path: Path) -> None:
        settings, source = self._store.settings, self._controller.source
        context, as_stored = self._store.project.transformContext(), self._store.settings.as_stored
        layer = snapshot(self._store.layer(), context, as_stored=as_stored)
        held = settings.arguments()
        given = {row.name: held[row.name] for row in BUILD_ATLAS if row.control}
        fields, size = read_attributes(given), self._region_size()
        if source and source.atlas and source.changed:  # the same atlas, brought up to date
            fields, size = source.atlas.fields, source.atlas.region_size
            given.update(MEASURE=source.atlas.measure, LAYOUT=source.atlas.layout)

        chosen = further_parameters(settings.further, self._store.project, two_layers=False)
        further = read_further(chosen | further_arguments(chosen, self._store.project))

        def build(progress: Progress) -> AtlasInfo:
            return build_atlas(layer, fields, path, read_similarity(given), size, progress, further)

        built, failed = partial(self._built, path, settings.layer), self._controller.messages.error
        self._controller.builder.start(self.tr("Building the atlas"), build, built, failed)

    def _region_size(self) -> float:
        """The side of a square as large as the query, in metres."""
        query = self._store.settings.query
        if query is None:
            return DEFAULT_REGION_SIZE
        area = self._controller.editor.area(query)
        return float(f"{math.sqrt(area):.2g}") if area > 0 else DEFAULT_REGION_SIZE

    def _built(self, path: Path, layer_id: str, atlas: AtlasInfo, _warnings: list[str]) -> None:
        controller = self._controller
        text = self.tr("Saved an atlas of {} as").format(wording.points(atlas.points))
        controller.messages.saved(text, path)
        if self._store.settings.layer == layer_id:
            self._store.edit(atlas=str(path), indexed=layer_id)
            controller.reread()


class AtlasOffer(QWidget):
    """A line that shows when the layer is large, or has changed since its atlas was built."""

    def __init__(self, controller: Controller, builder: AtlasBuilder) -> None:
        super().__init__()
        self.setObjectName("offer")
        self._controller, self._text = controller, note()
        tip = self.tr("Index the layer once, for queries of about the present one's size.")
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self._text, 1)
        row.addWidget(button("accept_offer", "atlas", self.tr("Build…"), tip, builder.ask))
        controller.status_changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        source, text = self._controller.source, ""
        if source and source.changed:
            text = self.tr("The layer has changed since this atlas was built.")
        elif source and source.reading and source.reading.report.points >= LARGE_LAYER:
            text = self.tr("An atlas would save reading this large layer each time.")
        self._text.setText(text)
        self.setVisible(bool(text) and not self._controller.builder.title)


class WhereTab(QWidget):
    def __init__(self, controller: Controller, form: Form, builder: AtlasBuilder) -> None:
        super().__init__()
        self._store = controller.store
        areas = {
            "view": self.tr("The map view"),
            "layer": self.tr("Everywhere"),
            "within": self.tr("Inside polygons"),
        }
        tip = self.tr(
            "The map view is the one in which you drew the query or last pressed Search. It has a "
            "dashed outline, and visiting results does not change it."
        )
        self._rows = rows(self)
        self._rows.addRow(self.tr("Search"), form.choice("area", areas, tip))
        self._within = form.add(self._rows, WITHIN)
        for row in (EXCLUDE, EXCLUDE_DISTANCE, REFERENCE):
            form.add(self._rows, row)
        self._own = [form.add(self._rows, row) for row in (REFERENCE_FIELDS, REFERENCE_SEPARATOR)]
        form.add(self._rows, BALANCE)
        form.add(self._rows, EXCLUDE_QUERY)
        self._atlas_rows(form, builder)
        self._store.changed.connect(self._follow)
        self._follow()

    def _atlas_rows(self, form: Form, builder: AtlasBuilder) -> None:
        group = QGroupBox(self.tr("Atlas"))
        layout = rows(group)
        layout.addRow(note(self.tr("A saved index of a large layer, which is searched at once.")))
        form.add(layout, ATLAS)
        form.add(layout, PER_AREA)
        form.add(layout, SHORTLIST)
        self._build = QPushButton(self.tr("Build one of this layer…"), objectName="build")
        self._build.clicked.connect(builder.ask)
        layout.addRow(self._build)
        self._rows.addRow(group)

    def _follow(self) -> None:
        settings = self._store.settings
        self._build.setEnabled(bool(settings.layer))
        shown = dict.fromkeys(self._own, settings.has_reference)
        for field, visible in (shown | {self._within: settings.area == "within"}).items():
            field.setVisible(visible)
            self._rows.labelForField(field).setVisible(visible)
