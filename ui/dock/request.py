"""The settings as `find`'s parameters, and those as the calls that the toolbox makes too."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from qgis.core import QgsGeometry, QgsMapLayer
from qgis.PyQt.QtCore import QCoreApplication

from ...core.attributes.embeddings import load_embeddings
from ...core.attributes.labels import UNLABELLED, label_key
from ...core.errors import InputError
from ...core.finder import Method, Search, Similarity
from ...core.gis.fields import Recipe
from ...core.gis.frame import Coordinates
from ...core.gis.jobs import find_places, write_heatmap
from ...core.gis.reading import Reading
from ...core.gis.request import Comparison, Queries, SearchArea
from ...core.gis.results import Result
from ...core.gis.snapshot import Snapshot, drawn, snapshot
from ...core.model.network import load_model
from ...core.progress import Progress
from .drawing import Drawing
from .query import QueryEditor
from .settings import Settings, Shape, Store
from .view import View

translate = QCoreApplication.translate

_PLAIN = (
    *("category_fields", "separator", "topic_fields", "weight_field"),
    *("text_fields", "number_fields", "radius"),
    *("layout", "balance", "turn", "cell_size", "model", "embeddings"),
    *("exclude_distance", "count", "size_ratio", "max_overlap", "method", "queue_size"),
    "least_similar",
)


@dataclass(frozen=True, eq=False)
class Found:
    """A search's result, and what was asked. `described` is `parameters` for people."""

    result: Result
    settings: Settings
    algorithm: str
    parameters: dict[str, Any]
    described: dict[str, Any]
    searched: str  # the layer's name
    credits: tuple[str, ...]
    lonlat: Coordinates  # all the searched points, as a backdrop

    @property
    def places(self) -> list[Shape]:
        return [Shape.of(place, self.result.crs) for place in self.result.places]


class Request:
    """One job's inputs. Made on the main thread; `find` or `heatmap` then runs in a worker."""

    def __init__(
        self, store: Store, view: View, editor: QueryEditor, fields: Recipe, reading: Reading
    ) -> None:
        self.settings = settings = _in_effect(store.settings, reading)
        self._project = store.project
        self._lonlat = reading.lonlat
        self._credits = _credits(store)
        self.notes: list[str] = []
        self.parameters = _parameters(settings, store, editor)
        self._extent = self._searched_view(store, view)
        self._comparison = Comparison(
            self._input("INPUT"),
            fields,
            Queries(
                self._input("QUERY"),
                settings.radius,
                reference=self._input("REFERENCE"),
                like=self._input("LIKE"),
                unlike=self._input("UNLIKE"),
            ),
        )
        self._area = SearchArea(
            self._extent,
            self._input("WITHIN"),
            self._input("EXCLUDE"),
            settings.exclude_distance,
            self.parameters["EXCLUDE_QUERY"],
        )
        self.described = {name: _described(value) for name, value in self.parameters.items()}

    def find(self, progress: Progress) -> Found:
        settings = self.settings
        search = Search(
            count=settings.count,
            size_ratio=settings.size_ratio,
            max_overlap=settings.max_overlap,
            method=Method(settings.method),
            queue_size=settings.queue_size,
            least_similar=settings.least_similar,
        )
        for note in self.notes:
            progress.warn(note)
        return Found(
            find_places(self._loaded(), self._area, search, progress)[0],
            settings,
            "similarregions:find",
            self.parameters,
            self.described,
            self.described["INPUT"],
            self._credits,
            self._lonlat,
        )

    def heatmap(self, path: str, progress: Progress) -> str:
        write_heatmap(self._loaded(), self._extent, path, progress)
        return path

    def _loaded(self) -> Comparison:
        settings = self.settings
        similarity = Similarity(
            layout=settings.layout,
            category_weights=dict(settings.category_weights),
            balance=settings.balance,
            turn=settings.turn,
            cell_size=settings.cell_size,
            model=load_model(settings.model) if settings.model else None,
            embeddings=load_embeddings(settings.embeddings) if settings.embeddings else None,
        )
        return replace(self._comparison, similarity=similarity)

    def _input(self, name: str) -> Any:
        """The snapshot of a layer or drawing among the parameters, or None."""
        value, context = self.parameters.get(name), self._project.transformContext()
        if isinstance(value, Drawing):
            return drawn(value.geometries, value.crs, context)
        return None if value is None else snapshot(value, context)

    def _searched_view(self, store: Store, view: View) -> Snapshot | None:
        shape = self.settings.view
        if self.settings.area != "view" or shape is None:
            return None
        if view.misses(shape, store.layer()):
            text = translate(
                "Request", "“{}” lies outside the map view, so all of it was searched."
            )
            self.notes.append(text.format(store.layer().name()))
            return None
        drawing = Drawing.of([shape], self._project)
        self.parameters.update(_extent_parameter(drawing))
        return drawn(drawing.geometries, drawing.crs, self._project.transformContext())


def _in_effect(settings: Settings, reading: Reading) -> Settings:
    """The settings without those that the chosen fields make void."""
    keys = set(map(label_key, reading.labels)) | {UNLABELLED} if settings.category_weights else ()
    weights = tuple(row for row in settings.category_weights if label_key(row[0]) in keys)
    if settings.learns_topics:
        settings = replace(settings, topic_fields=(), weight_field="")
    return replace(settings, category_weights=weights)


def _parameters(settings: Settings, store: Store, editor: QueryEditor) -> dict[str, Any]:
    """Layers and drawings are objects here. Those that are not set are left out."""

    def drawing(*shapes: Shape | None) -> Drawing | None:
        given = [shape for shape in shapes if shape]
        return Drawing.of(given, store.project) if given else None

    within = store.layer("within") if settings.area == "within" else None
    if settings.area == "within" and within is None:
        raise InputError(
            translate("Request", "Under Where, choose the polygon layer to search inside.")
        )
    reference = store.layer("reference") if settings.reference != settings.layer else None
    parameters = {
        "INPUT": store.layer(),
        "QUERY": drawing(settings.query),
        "REFERENCE": reference,
        "LIKE": drawing(*map(editor.region, settings.like)),
        "UNLIKE": drawing(*map(editor.region, settings.unlike)),
        "CATEGORY_WEIGHTS": [cell for row in settings.category_weights for cell in row],
        "WITHIN": within,
        "EXCLUDE": store.layer("exclude"),
        "EXCLUDE_QUERY": settings.exclude_query and reference is None,
    }
    for name in _PLAIN:
        value = getattr(settings, name)
        parameters[name.upper()] = list(value) if isinstance(value, tuple) else value
    return {name: value for name, value in parameters.items() if value not in (None, "", [])}


def _extent_parameter(view: Drawing) -> dict[str, Any]:
    """An upright view is an `EXTENT`, which is easier to change in a batch."""
    polygon = view.geometries[0]
    box = polygon.boundingBox()
    upright = QgsGeometry.fromRect(box).area() <= polygon.area() * (1 + 1e-9)
    if not upright or not view.crs.authid().startswith("EPSG:"):
        return {"INSIDE": view}
    sides = (box.xMinimum(), box.xMaximum(), box.yMinimum(), box.yMaximum())
    return {"EXTENT": f"{','.join(map(repr, sides))} [{view.crs.authid()}]"}


def _credits(store: Store) -> tuple[str, ...]:
    """The rights and licences in the layers' metadata, which a report must pass on."""
    records = [layer.metadata() for layer in (store.layer(), store.layer("reference")) if layer]
    return tuple(
        dict.fromkeys(text for each in records for text in each.rights() + each.licenses())
    )


def _described(value: Any) -> Any:
    """A parameter for people. A layer goes by its name, since its source can hold a password."""
    if isinstance(value, QgsMapLayer):
        return value.name()
    return value.describe() if isinstance(value, Drawing) else value
