"""What is searched: which layers to propose, reading the points, and noticing that they changed."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from qgis.core import QgsGeometry, QgsVectorLayer, QgsWkbTypes
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ....core.attributes.fields import FieldEncoder
from ....core.gis.jobs.atlas import AtlasInfo, describe_atlas, source_changed
from ....core.gis.jobs.names import likely_name_field
from ....core.gis.opendata.citymap import city_table
from ....core.gis.proposal import propose_categories
from ....core.gis.sources.reading import Reading, read_layer
from ....core.gis.sources.snapshot import Snapshot, snapshot
from ....core.progress import Progress
from ....core.regions.points import Points
from ...parameters.attributes import ATTRIBUTES, INPUT, LEARNED_TOPICS
from ...parameters.request import read_attributes, read_fields
from ...parameters.similarity import CATEGORY_WEIGHTS
from ..map.view import CanvasView
from .settings import LAYERS, LayerChoice, Settings, Shape, Store, named_layers, setting_of
from .tasks import Work

# What is chosen for one layer's fields, and means nothing for another's.
FIELD_SETTINGS = {
    setting_of(row): row.default
    for row in (*ATTRIBUTES, *LEARNED_TOPICS, CATEGORY_WEIGHTS)
    if row.control and row is not INPUT
}
_DISTRICTS = re.compile(
    "district|neighbou?rhood|suburb|subzone|ward|borough|admin|boundar|localit|quarter|quartier|"
    "barrio|bezirk|stadtteil|gazetteer|geonames|planning|place|name",
    re.IGNORECASE,
)
# More polygons than this are buildings or parcels, unless the layer says otherwise.
_MOST_DISTRICTS = 5000


@dataclass(frozen=True, eq=False)
class Source:
    """What is searched: a layer's `reading`, or an `atlas` whose layer may have `changed` since.

    `timed` says that the map's time range limits the layer.
    """

    name: str
    fields: FieldEncoder
    reading: Reading | None = None
    points: Points | None = None
    atlas: AtlasInfo | None = None
    changed: bool = False
    timed: bool = False


def likely_layer(store: Store, active: Any) -> Any:
    """The active point layer, else the largest one that is shown, or None."""
    layers = [
        node.layer()
        for node in store.project.layerTreeRoot().findLayers()
        if isinstance(node.layer(), QgsVectorLayer)
        and node.layer().isValid()
        and node.layer().geometryType() == QgsWkbTypes.GeometryType.PointGeometry
        and city_table(node.layer())[1] != "names"
    ]
    if active in layers:
        return active
    shown = [layer for layer in layers if layer in store.project.layerTreeRoot().checkedLayers()]
    return max(shown or layers, key=lambda layer: layer.featureCount(), default=None)


def with_layer(settings: Settings, layer: Any) -> Settings:
    """The settings for another layer. The chosen fields stay if it has them all."""
    settings = settings.having(layer=layer.id() if layer else "", like=(), unlike=())
    given = settings.arguments()
    chosen = [*read_attributes(given).names, *settings.text_fields, *settings.number_fields]
    if layer is None or (chosen and set(chosen) <= set(layer.fields().names())):
        return settings
    fields, separator = _proposed_fields(layer)
    return settings.having(**FIELD_SETTINGS | {"category_fields": fields, "separator": separator})


def with_reference_fields(settings: Settings, reference: Any) -> Settings:
    """The layer under the query gets fields of its own if it lacks those of the searched one."""
    held = set(reference.fields().names() if reference else ())
    if settings.reference_fields and held >= set(settings.reference_fields):
        return settings
    lacking = reference and not settings.atlas and not held >= set(settings.category_fields)
    fields, separator = _proposed_fields(reference) if lacking else ((), "")
    return settings.having(reference_fields=fields, reference_separator=separator)


def _proposed_fields(layer: Any) -> tuple[tuple[str, ...], str]:
    if city_table(layer)[1] == "places":
        return ("category",), ""
    proposal = propose_categories(layer)
    return proposal.fields, proposal.separator


def moved_layers(store: Store, layer: Any, reference: Any) -> tuple[LayerChoice, ...]:
    """The further layers for another city: its own streets and land use replace the last one's."""
    old, new, under = map(store.city_layers, (store.layer(), layer, reference))
    tables, choices = {key: table for table, key in old.items()}, []
    for choice in store.settings.further:
        table = tables.get(choice.layer)
        if table is None or new == old:
            choices.append(choice)
        elif table in new and (reference is None or table in under):
            choices.append(replace(choice, layer=new[table], reference=under.get(table, "")))
    return tuple(choices)


def reading_work(store: Store, view: CanvasView) -> Work:
    """The job that gives the `Source`."""
    settings, layer = store.settings, store.layer()
    time_range = view.time_filters().get("FILTER", "")
    # An atlas holds all of its layer.
    expression = "" if settings.atlas else time_range
    context, as_stored = store.project.transformContext(), settings.as_stored
    taken: Any = layer and snapshot(layer, context, expression=expression, as_stored=as_stored)
    return partial(
        _open_atlas if settings.atlas else _read_layer, settings, taken, bool(time_range)
    )


def _read_layer(settings: Settings, layer: Snapshot, timed: bool, progress: Progress) -> Source:
    learning = 0.85 if settings.learns_topics else 0
    fields = read_fields({**settings.arguments(), "INPUT": layer}, progress.part(0, learning))
    reading = read_layer(layer, fields, progress.part(learning, 1))
    return Source(layer.name, fields, reading, reading.points, timed=timed)


def _open_atlas(
    settings: Settings, layer: Snapshot | None, timed: bool, progress: Progress
) -> Source:
    atlas = describe_atlas(settings.atlas)
    # Any other layer is only a backdrop, or where the query is read.
    own = layer is not None and (layer.name == atlas.name or settings.indexed == settings.layer)
    changed = bool(layer and own and source_changed(settings.atlas, layer, progress))
    return Source(atlas.name, atlas.fields, atlas=atlas, changed=changed, timed=timed and own)


class Watcher(QObject):
    """Says when a layer that the settings name shows other features, fields or a new CRS."""

    changed = pyqtSignal(frozenset)  # the settings that name the layer

    def __init__(self, store: Store, view: CanvasView, parent: QObject) -> None:
        super().__init__(parent)
        self._store, self._view = store, view
        self._time_filters: dict[str, str] = {}
        self._watched: set[str] = set()
        store.changed.connect(self._follow)
        view.canvas.temporalRangeChanged.connect(self._follow_time)

    def _follow(self) -> None:
        self._time_filters = self._view.time_filters()
        # A layer stays connected once chosen, and Qt disconnects it when either of us goes.
        self._watched &= set(self._store.project.mapLayers())
        further = map(self._store.project.mapLayer, named_layers(self._store.settings.further))
        for layer in filter(None, (*map(self._store.layer, LAYERS), *further)):
            if layer.id() not in self._watched:
                self._watched.add(layer.id())
                signals = [layer.dataChanged, layer.dataSourceChanged, layer.crsChanged]
                if isinstance(layer, QgsVectorLayer):
                    signals += layer.subsetStringChanged, layer.layerModified
                    signals += layer.afterRollBack, layer.updatedFields
                for signal in signals:
                    signal.connect(self._report)
                # New time fields announce nothing, but the layer's dialog then draws it again.
                layer.repaintRequested.connect(self._follow_time)
                layer.temporalProperties().changed.connect(self._follow_time)

    def _follow_time(self) -> None:
        before, self._time_filters = self._time_filters, self._view.time_filters()
        settings = {"FILTER": "layer", "REFERENCE_FILTER": "reference"}
        names = {settings[key] for key, _ in before.items() ^ self._time_filters.items()}
        if names:
            self.changed.emit(frozenset(names))

    def _report(self) -> None:
        names = frozenset(name for name in LAYERS if self._store.layer(name) is self.sender())
        if self.sender().id() in named_layers(self._store.settings.further):
            names |= {"further"}
        if names:
            self.changed.emit(names)


def with_names(store: Store, view: CanvasView) -> Settings:
    """The settings with the likeliest layer of names. One that the user took out stays out."""
    settings, searched = store.settings, store.layer()
    if searched is None or settings.names != settings.proposed_names:
        return settings
    layers = [node.layer() for node in store.project.layerTreeRoot().findLayers()]
    others = [layer for layer in layers if layer not in (searched, store.layer("reference"))]
    likely = [layer for layer in others if _holds_names(layer, searched, view)]
    best = max(likely, key=_merit, default=None)
    chosen = store.city_layers(searched).get("names") or (best.id() if best else "")
    if chosen == settings.names:
        return settings
    return settings.having(names=chosen, proposed_names=chosen, name_field="")


def _holds_names(layer: Any, searched: Any, view: CanvasView) -> bool:
    if not (isinstance(layer, QgsVectorLayer) and layer.isValid() and layer.isSpatial()):
        return False
    if city_table(layer)[1] not in ("", "names"):
        return False
    # Our own results have names too.
    if not likely_name_field(layer.fields()) or layer.fields().lookupField("similarity") >= 0:
        return False
    said, polygons, count = _merit(layer)
    if polygons:
        plausible = said or 1 < count <= _MOST_DISTRICTS
    else:
        points = layer.geometryType() == QgsWkbTypes.GeometryType.PointGeometry
        plausible = points and said and count < searched.featureCount()
    return plausible and not view.misses(
        Shape.of(QgsGeometry.fromRect(layer.extent()), layer.crs()), searched
    )


def _merit(layer: Any) -> tuple[bool, bool, int]:
    """Whether it says that it holds place names, whether it has districts, and how finely."""
    field = likely_name_field(layer.fields())
    said = _DISTRICTS.search(f"{layer.name()} {field.lower().replace('name', '')}")
    polygons = layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry
    return bool(said), polygons, layer.featureCount()
