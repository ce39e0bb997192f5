"""Everything that the user has chosen in the dock, as one value that the project saves."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsProject,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ....core.finder import Search, Similarity
from ....core.gis.jobs.atlas import DEFAULT_SHORTLIST
from ....core.gis.jobs.request import DEFAULT_RADIUS

FORMAT_VERSION = 1
_ENTRY = ("SimilarRegions", "dock")

AREAS = ("view", "layer", "within")
LAYERS = ("layer", "reference", "within", "exclude")
_FILES = ("model", "embeddings", "atlas")
# A change to one of these means reading the layer again.
READ_SETTINGS = frozenset(
    {"layer", "category_fields", "separator", "topic_fields", "weight_field"}
    | {"text_fields", "number_fields", "atlas"}
)


@dataclass(frozen=True)
class Shape:
    """A geometry with its CRS, as text."""

    wkt: str
    crs: str

    @classmethod
    def of(cls, geometry: QgsGeometry, crs: QgsCoordinateReferenceSystem) -> Shape:
        # A user's own CRS has an id that means something else on another computer.
        portable = crs.authid().startswith("EPSG:")
        return cls(geometry.asWkt(), crs.authid() if portable else crs.toWkt())

    @property
    def own_crs(self) -> QgsCoordinateReferenceSystem:
        return QgsCoordinateReferenceSystem(self.crs)

    @property
    def is_polygon(self) -> bool:
        return bool(
            QgsGeometry.fromWkt(self.wkt).type() == QgsWkbTypes.GeometryType.PolygonGeometry
        )

    def geometry(self, crs: QgsCoordinateReferenceSystem, project: QgsProject) -> QgsGeometry:
        """The geometry in `crs`, or an empty one where that CRS cannot hold it."""
        geometry = QgsGeometry.fromWkt(self.wkt)
        try:
            geometry.transform(QgsCoordinateTransform(self.own_crs, crs, project))
        except QgsCsException:
            return QgsGeometry()
        return geometry


@dataclass(frozen=True)
class Settings:
    """Named after `find`'s parameters. A layer is its id in the project."""

    layer: str = ""
    category_fields: tuple[str, ...] = ()
    separator: str = ""
    topic_fields: tuple[str, ...] = ()
    weight_field: str = ""
    text_fields: tuple[str, ...] = ()
    number_fields: tuple[str, ...] = ()

    query: Shape | None = None
    radius: float = DEFAULT_RADIUS
    reference: str = ""
    like: tuple[Shape, ...] = ()
    unlike: tuple[Shape, ...] = ()

    layout: float = Similarity.layout
    category_weights: tuple[tuple[str, float], ...] = ()
    balance: bool = False
    turn: bool = False
    cell_size: float = 0.0
    model: str = ""
    embeddings: str = ""

    area: str = "view"
    view: Shape | None = None  # the map view that is searched, which outlasts visits to results
    within: str = ""
    atlas: str = ""  # searched in place of the layer
    indexed: str = ""  # the layer that the dock built an atlas of, whatever it is renamed to
    shortlist: int = DEFAULT_SHORTLIST
    exclude: str = ""
    exclude_distance: float = 0.0
    exclude_query: bool = True

    count: int = Search.count
    size_ratio: float = Search.size_ratio
    max_overlap: float = float(Search.max_overlap)
    method: int = int(Search.method)
    queue_size: int = Search.queue_size
    least_similar: bool = False
    heatmap: bool = False

    @property
    def has_reference(self) -> bool:
        """Whether the query is read from another layer than what is searched."""
        return bool(self.reference and (self.atlas or self.reference != self.layer))

    @property
    def has_source(self) -> bool:
        """Whether there is anything to search."""
        return bool(self.layer or self.atlas)

    @property
    def learns_topics(self) -> bool:
        """Text or numbers, with any categories, are searched through topics learned from them."""
        return bool(self.text_fields or self.number_fields)


class Store(QObject):
    """Holds the settings, says which of them changed, and keeps them in the project."""

    changed = pyqtSignal(frozenset)

    def __init__(self, project: QgsProject, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.project = project
        self.settings = Settings()
        self._in_project = False
        project.writeProject.connect(self._refresh)

    def layer(self, name: str = "layer") -> Any:
        """The layer that a setting names, or None."""
        return self.project.mapLayer(getattr(self.settings, name))

    def edit(self, **changes: Any) -> None:
        """A change by the user, which the project should remember."""
        settings = replace(self.settings, **changes)
        if settings != self.settings:
            self._in_project = True
            self.set(settings)
            self._refresh()

    def set(self, settings: Settings) -> None:
        """A change that follows from the project, and so does not modify it."""
        names = frozenset(
            field.name
            for field in fields(Settings)
            if getattr(settings, field.name) != getattr(self.settings, field.name)
        )
        self.settings = settings
        if names:
            self.changed.emit(names)

    def load(self) -> str:
        """Take the project's settings. Returns a warning if they cannot be used."""
        text, found = self.project.readEntry(*_ENTRY)
        settings, warning = Settings(), ""
        try:
            saved = json.loads(text) if found else {"version": FORMAT_VERSION}
            if saved.pop("version") > FORMAT_VERSION:
                warning = self.tr(
                    "This project's search was saved by a newer version of Similar Regions. "
                    "Update the plugin to open it."
                )
            else:
                settings = _from_json(saved, self.project)
        except (AttributeError, LookupError, TypeError, ValueError):
            warning = self.tr("This project's saved search is damaged. Draw the query again.")
        self._in_project = found and not warning
        self.set(settings)
        return warning

    def _refresh(self) -> None:
        """Also runs on saving, since files are named relative to where the project then goes."""
        if self._in_project:
            self.project.writeEntry(*_ENTRY, _to_json(self.settings, self.project))


def _to_json(settings: Settings, project: QgsProject) -> str:
    saved = asdict(settings)
    saved.update({name: project.writePath(saved[name]) for name in _FILES})
    return json.dumps({"version": FORMAT_VERSION, **saved})


def _from_json(saved: dict[str, Any], project: QgsProject) -> Settings:
    values: dict[str, Any] = {}
    for field in fields(Settings):
        if field.name not in saved:
            continue
        name, value = field.name, saved[field.name]
        if name in ("query", "view"):
            value = value and _shape(value)
        elif name in ("like", "unlike"):
            value = tuple(map(_shape, value))
        elif name == "category_weights":
            value = tuple((str(label), float(weight)) for label, weight in value)
        elif isinstance(field.default, tuple):
            value = tuple(map(str, value))
        elif name in LAYERS:
            value = value if project.mapLayer(value) else ""
        elif name in _FILES:
            value = project.readPath(value)
        else:
            value = type(getattr(Settings, name))(value)
        values[name] = value
    settings = Settings(**values)
    if settings.area not in AREAS or settings.method not in range(3):
        raise ValueError("unknown choice")
    return settings


def _shape(saved: dict[str, str]) -> Shape:
    if QgsGeometry.fromWkt(saved["wkt"]).isEmpty():
        raise ValueError("not a geometry")
    return Shape(saved["wkt"], str(saved["crs"]))
