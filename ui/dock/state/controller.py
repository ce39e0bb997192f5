"""Keeps the results in step with the settings: read the layer, search it, make the heat map."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from qgis.core import Qgis, QgsProject
from qgis.gui import QgsMapCanvas, QgsMessageBar
from qgis.PyQt.QtCore import QObject, QTemporaryDir, QTimer, pyqtSignal

from ....core.errors import SimilarRegionsError
from ....core.gis.opendata.citymap import city_table
from ....core.gis.outputs.locations import profile_folder
from ..map.view import CanvasView
from .history import History
from .job import DockAnswer, DockJob
from .marks import Marks
from .messages import Messages
from .query import QueryEditor
from .settings import LAYERS, READ_SETTINGS, SITE_SETTINGS, Store, without_layers
from .source import (
    FIELD_SETTINGS,
    Source,
    Watcher,
    moved_layers,
    reading_work,
    with_layer,
    with_reference_fields,
)
from .tasks import Runner

# Milliseconds to wait for more changes: from a held spin box, and from editing a layer.
_SETTLE = 40
_SETTLE_EDITS = 600


class Controller(QObject):
    """Works only while the dock is open, and one stage at a time.

    A change drops the stages that depend on it, so one that is still valid is never cancelled:
    a query drawn while a large layer is being read waits for that reading.
    """

    source_changed = pyqtSignal()
    layout_made = pyqtSignal(object)
    found_changed = pyqtSignal()
    marks_changed = pyqtSignal()
    heatmap_made = pyqtSignal(str)
    status_changed = pyqtSignal()
    layer_edited = pyqtSignal()

    def __init__(
        self, project: QgsProject, canvas: QgsMapCanvas, bar: QgsMessageBar, parent: QObject
    ) -> None:
        super().__init__(parent)
        self.store = Store(project, self)
        self.view = CanvasView(canvas, self.store)
        self.editor = QueryEditor(self.store, self.view, self)
        self.messages = Messages(bar, self)
        self.history = History(project, self.messages)
        self.marks = Marks(project, self)
        self.runner = Runner(self)
        self.builder = Runner(self)  # of an atlas, which no change of settings should stop
        self.exporter = Runner(self)  # of a report, likewise
        self.read_warnings: list[str] = []
        self._fields: dict[str, dict[str, Any]] = {}  # those last chosen for each layer
        self.source: Source | None = None
        self.found: DockAnswer | None = None
        self._unmarked: DockAnswer | None = None
        self.problem = ""
        self._folder: QTemporaryDir | None = None
        self._active = self._searched = self._heated = self._stopped = False
        self._timer = QTimer(self, singleShot=True)

        self._timer.timeout.connect(self._advance)
        self.runner.busy_changed.connect(self.status_changed)
        self.builder.busy_changed.connect(self.status_changed)
        self.exporter.busy_changed.connect(self.status_changed)
        self.store.changed.connect(self._outdate)
        self.store.changed.connect(self._fit_reference)
        self.watcher = Watcher(self.store, self.view, self)
        self.watcher.changed.connect(self._layer_changed)
        # Before any layer list connects, or it would move on to another layer.
        project.layersWillBeRemoved.connect(self._release)
        project.cleared.connect(self.load)
        project.readProject.connect(self.load)

    @property
    def busy(self) -> bool:
        return bool(self.runner.title or self._timer.isActive())

    @property
    def current(self) -> bool:
        """Whether the results answer the present settings."""
        return self._searched

    def load(self) -> None:
        """Start afresh from what the project holds."""
        self.builder.cancel()
        self.exporter.cancel()
        self._show(None)
        warning = " ".join(filter(None, (self.marks.load(), self.store.load())))
        if warning:
            self.messages.warn(warning)

    def set_active(self, active: bool) -> None:
        self._active = active
        if active:
            self._timer.start(_SETTLE)

    def choose_layer(self, layer: Any) -> None:
        """Search another layer. A query that lies only in the former one is read from there."""
        former, before = self.store.layer(), self.store.settings
        self._fields[before.layer] = {name: getattr(before, name) for name in FIELD_SETTINGS}
        if before.reference_fields and before.reference not in self._fields:  # in an opened project
            own = {"category_fields": before.reference_fields}
            own["separator"] = before.reference_separator
            self._fields[before.reference] = FIELD_SETTINGS | own
        # A city's places may have a field of the same name by chance, such as "name".
        fresh = FIELD_SETTINGS if city_table(layer)[1] and not city_table(former)[1] else {}
        earlier = self._fields.get(layer.id(), fresh) if layer else {}
        settings = with_layer(before.having(**earlier), layer)
        reference = before.reference
        if former and layer and before.query and self.view.misses(before.query, layer):
            reference = reference or former.id()
        if reference == settings.layer:
            reference = ""
        under = self._fields.get(reference)
        if under and under["category_fields"] != settings.category_fields:
            fields, separator = under["category_fields"], under["separator"]
            settings = settings.having(reference_fields=fields, reference_separator=separator)
        further = moved_layers(self.store, layer, self.store.project.mapLayer(reference))
        atlas = "" if layer else before.atlas
        self.store.edit(**vars(settings.having(reference=reference, further=further, atlas=atlas)))

    def mark(self, rows: Sequence[int], **changes: Any) -> None:
        """Give some results a `name` or a `note`, or say whether they are `struck` out."""
        if self._unmarked:
            for row in rows:
                self.marks.edit(self._unmarked.result, row, **changes)
            self._apply_marks()
            self.marks_changed.emit()

    def search(self) -> None:
        """Search again, in what the map shows now."""
        if self.store.settings.has_question:
            self.store.edit(view=self.view.visible())
        self._outdate(frozenset({"query"}))

    def reread(self, delay: int = _SETTLE) -> None:
        """Start over as after a change of fields, which leaves the results up meanwhile."""
        self._outdate(frozenset({"category_fields"}), delay)

    def cancel(self) -> None:
        """Stop until the next change."""
        self._stopped = True
        self._timer.stop()
        self.runner.cancel()
        self.status_changed.emit()

    def resume(self) -> None:
        """Go on with what `cancel` stopped."""
        self._stopped = False
        self._timer.start(0)

    def close(self) -> None:
        self._active = False
        self.cancel()
        self.runner.close()
        self.builder.close()
        self.exporter.close()
        if self._folder is not None:
            self._folder.remove()
        self.messages.clear()

    def _outdate(self, names: frozenset[str], delay: int = _SETTLE) -> None:
        """Drop what depends on these settings."""
        if names <= SITE_SETTINGS:
            return
        if names & READ_SETTINGS:
            self.source = None
            self.source_changed.emit()
        if names != {"heatmap"}:
            self._searched = False
            self.problem = ""
        if names & READ_SETTINGS or (self.source and (names != {"heatmap"} or self._searched)):
            self.runner.cancel()
        if "layer" in names or not self.store.settings.has_question:
            self._show(None)
        self._heated = self._stopped = False
        self._timer.start(0 if "query" in names else delay)
        self.status_changed.emit()

    def _fit_reference(self, names: frozenset[str]) -> None:
        if names & {"reference", "category_fields"}:
            self.store.set(
                with_reference_fields(self.store.settings, self.store.layer("reference"))
            )

    def _layer_changed(self, names: frozenset[str]) -> None:
        if "layer" in names:
            self.layer_edited.emit()
            self.reread(_SETTLE_EDITS)
        else:
            self._outdate(names, _SETTLE_EDITS)

    def _release(self, removed: list[str]) -> None:
        settings = self.store.settings
        gone: dict[str, Any] = {n: "" for n in LAYERS if getattr(settings, n) in removed}
        if "reference" in gone or ("layer" in gone and not settings.atlas):
            gone.update(query=None, view=None, like=(), unlike=())
        if settings.proposed_names in removed:
            gone.update(proposed_names="")
        self.store.set(settings.having(**gone, further=without_layers(settings.further, removed)))

    def _advance(self) -> None:
        """Start the first stage that is not done."""
        if (
            self._active
            and self.store.settings.has_source
            and not (self.runner.title or self._stopped)
        ):
            try:
                self._start_stage()
            except SimilarRegionsError as error:
                self._fail(str(error))
        self.status_changed.emit()

    def _start_stage(self) -> None:
        settings, start = self.store.settings, partial(self.runner.start, failed=self._fail)
        heat = settings.heatmap and not (settings.atlas or self._heated)
        if self.source is None:
            title = self.tr("Learning topics") if settings.learns_topics else self.tr("Reading")
            start(
                self.tr("Opening the atlas") if settings.atlas else title,
                reading_work(self.store, self.view),
                self._read,
            )
        elif settings.has_question and (heat or not self._searched):
            request = DockJob(self.store, self.view, self.editor, self.source)
            if self._searched:
                path = self.temporary_raster()
                start(self.tr("Making the heat map"), partial(request.heatmap, path), self._heat)
            else:
                start(self.tr("Searching"), request.find, self._found)

    def temporary_raster(self) -> str:
        # For a layer in the system's temporary folder, QGIS would warn that work is being lost.
        if self._folder is None:
            self._folder = QTemporaryDir(str(profile_folder("heatmaps") / "XXXXXX"))
        return str(self._folder.filePath(f"{uuid.uuid4().hex}.tif"))

    def _read(self, source: Source, warnings: list[str]) -> None:
        self.source, self.read_warnings = source, warnings
        if source.changed:
            text = self.tr("“{}” has changed since the atlas was built. Build it again.")
            warnings.append(text.format(self.store.layer().name()))
            self.messages.warn(warnings[-1])
        self.source_changed.emit()
        self._advance()

    def _found(self, found: DockAnswer, warnings: list[str]) -> None:
        self._searched = True
        self.messages.clear(Qgis.MessageLevel.Critical)
        self.messages.warn_once(warnings)
        self._show(replace(found, story=found.story.warned([*self.read_warnings, *warnings])))
        self.history.record(found.algorithm, found.parameters)
        self._advance()

    def _heat(self, path: str, _warnings: list[str]) -> None:
        self._heated = True
        self.heatmap_made.emit(path)

    def _fail(self, text: str) -> None:
        self._stopped = True
        self.messages.error(text)
        if self._searched:
            self.store.edit(heatmap=False)
        else:
            self.problem = text
            self._show(None)
        self.status_changed.emit()

    def _show(self, found: DockAnswer | None) -> None:
        if found is not self._unmarked:
            self._unmarked = found
            self._apply_marks()
            self.found_changed.emit()

    def _apply_marks(self) -> None:
        found = self._unmarked
        self.found = found and replace(found, result=self.marks.applied(found.result))
