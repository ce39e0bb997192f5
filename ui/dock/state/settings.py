"""Everything that the user has chosen in the dock, as one value that the project saves."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, make_dataclass, replace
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

from ....core.errors import SimilarRegionsError
from ....core.finder.wishes import read_wishes
from ....core.further import LayerReading
from ....core.gis.opendata.citymap import city_table
from ....core.measures.catalogue import FIRST_MEASURE
from ...parameters.atlas import ATLAS, SEARCH_ATLAS
from ...parameters.attributes import ATTRIBUTES, INPUT, LEARNED_TOPICS
from ...parameters.kinds import (
    ChoiceParameter,
    FieldsParameter,
    FileParameter,
    LayerParameter,
    MatrixParameter,
    NumberParameter,
    Parameter,
)
from ...parameters.search import FIND
from ...parameters.sites import SITE_CONTROLS, SITE_COUNT, SITE_RADIUS

_ENTRY = ("SimilarRegions", "dock")
Saved = dict[str, Any]


def setting_of(parameter: Parameter) -> str:
    """The name under which the dock holds and saves a parameter."""
    own = {INPUT: "layer", SITE_RADIUS: "site_radius", SITE_COUNT: "site_count"}
    return own.get(parameter, parameter.name.lower())


# The rows of the parameter table that the dock has, by their settings.
ROWS = {setting_of(row): row for row in (*FIND, *SEARCH_ATLAS) if row.control}
# Those that only the Sites tab has. Its radius and its count are not those of the search.
SITE_ROWS = {setting_of(row): row for row in SITE_CONTROLS}
SITE_SETTINGS = frozenset({*SITE_ROWS, "sites_in_view"})
_SAVED_ROWS = {**ROWS, **SITE_ROWS}
LAYERS = tuple(name for name, row in _SAVED_ROWS.items() if isinstance(row, LayerParameter))
# A change to one of these means reading the layer again.
READ_SETTINGS = frozenset(map(setting_of, (*ATTRIBUTES, *LEARNED_TOPICS, ATLAS)))
AREAS = ("view", "layer", "within")

_TableSettings: Any = make_dataclass(
    "TableSettings",
    [
        (name, Any, field(default="" if name in LAYERS else row.default))
        for name, row in _SAVED_ROWS.items()
    ],
    frozen=True,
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
class LayerChoice:
    """One reading of a layer, and the layer that stands for it under a query from another city.

    Layers are their ids. A blank `field` is one class, or every band.
    """

    layer: str
    field: str = ""
    reading: str = LayerReading.CATEGORY.value
    weight: float = 1.0
    reference: str = ""

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> LayerChoice:
        """From `asdict`."""
        reading, weight = LayerReading(saved["reading"]).value, float(saved["weight"])
        return cls(
            str(saved["layer"]), str(saved["field"]), reading, weight, str(saved["reference"])
        )


def without_layers(choices: Sequence[LayerChoice], gone: Sequence[str]) -> tuple[LayerChoice, ...]:
    """The choices that are left when some layers have been removed."""
    kept = (choice for choice in choices if choice.layer not in gone)
    return tuple(replace(each, reference="") if each.reference in gone else each for each in kept)


def named_layers(choices: Sequence[LayerChoice]) -> list[str]:
    """Every layer that some choices use."""
    return [name for each in choices for name in (each.layer, each.reference) if name]


@dataclass(frozen=True)
class Settings(_TableSettings):
    """A setting for each of `ROWS`, in which a layer is its id, and what only the dock has."""

    query: Shape | None = None
    like: tuple[Shape, ...] = ()
    unlike: tuple[Shape, ...] = ()
    area: str = "view"
    view: Shape | None = None  # the map view that is searched, which outlasts visits to results
    indexed: str = ""  # the layer that the dock built an atlas of, whatever it is renamed to
    heatmap: bool = False
    proposed_names: str = ""  # `names` differs from this once the user has chosen
    sites_in_view: bool = False
    corrections: tuple[tuple[str, str], ...] = ()  # labels and their groups: the crosswalk
    further: tuple[LayerChoice, ...] = ()

    def having(self, **changes: Any) -> Settings:
        return replace(self, **changes)

    def arguments(self) -> dict[str, Any]:
        """The settings by their parameters' names. A layer that is not in use is ""."""
        given = {row.name: getattr(self, name) for name, row in ROWS.items()}
        return given | {
            "REFERENCE": self.reference if self.has_reference else "",
            "WITHIN": self.within if self.area == "within" else "",
        }

    @property
    def has_reference(self) -> bool:
        """Whether the query is read from another layer than what is searched."""
        return bool(self.reference and (self.atlas or self.reference != self.layer))

    @property
    def has_question(self) -> bool:
        """Whether there is anything to search for. Wishes alone will do, except in an atlas."""
        return bool(self.query or (self.wishes and not self.atlas))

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

    def city_layers(self, layer: Any) -> dict[str, str]:
        """If `getplaces` made a layer, the ids of that file's layers in the project, by table."""
        path, _ = city_table(layer)
        found = {key: city_table(each) for key, each in self.project.mapLayers().items()}
        return {table: key for key, (file, table) in found.items() if file and file == path}

    def edit(self, **changes: Any) -> None:
        """A change by the user, which the project should remember."""
        if changes.keys() == {"names"} and changes["names"] != self.settings.names:
            changes["name_field"] = ""  # it was a field of the former layer
        settings = self.settings.having(**changes)
        if settings != self.settings:
            self._in_project = True
            self.set(settings)
            self._refresh()

    def set(self, settings: Settings) -> None:
        """A change that follows from the project, and so does not modify it."""
        names = frozenset(
            name for name, value in vars(settings).items() if value != getattr(self.settings, name)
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
            if saved["version"] > FORMAT_VERSION:
                warning = self.tr(
                    "This project's search was saved by a newer version of Similar Regions. "
                    "Update the plugin to open it."
                )
            else:
                settings = _from_json(_upgraded(saved), self.project)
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
    for name, row in ROWS.items():
        if isinstance(row, FileParameter):
            saved[name] = project.writePath(saved[name])
    return json.dumps({"version": FORMAT_VERSION, **saved})


def _from_json(saved: dict[str, Any], project: QgsProject) -> Settings:
    values: dict[str, Any] = {}
    for name, default in vars(Settings()).items():
        if name not in saved:
            continue
        value = saved[name]
        if name in _SAVED_ROWS:
            values[name] = _restored(_SAVED_ROWS[name], value, project)
        elif name == "further":
            chosen = list(map(LayerChoice.restored, value))
            gone = [each for each in named_layers(chosen) if not project.mapLayer(each)]
            values[name] = without_layers(chosen, gone)
        elif name == "corrections":
            values[name] = tuple((str(label), str(group)) for label, group in value)
        elif default is None:
            values[name] = value and _shape(value)
        elif default == ():
            values[name] = tuple(map(_shape, value))
        else:
            values[name] = type(default)(value)
    settings = Settings(**values)
    if settings.area not in AREAS:
        raise ValueError("unknown area")
    try:
        read_wishes(settings.wishes)
    except SimilarRegionsError as error:
        raise ValueError("not a wish") from error
    return settings


def _restored(row: Parameter, value: Any, project: QgsProject) -> Any:
    if isinstance(row, LayerParameter):
        return value if project.mapLayer(value) else ""
    if isinstance(row, FileParameter):
        return project.readPath(value)
    if isinstance(row, FieldsParameter):
        return tuple(map(str, value))
    if isinstance(row, MatrixParameter):
        kinds = list(enumerate(kind for _, kind in row.columns))
        return tuple(tuple(kind(cells[at]) for at, kind in kinds) for cells in value)
    if isinstance(row, ChoiceParameter) and int(value) not in range(len(row.options)):
        raise ValueError("unknown choice")
    if isinstance(row, NumberParameter) and row.default is None:
        return None if value is None else (int if row.whole else float)(value)
    return type(row.default)(value)


def _shape(saved: dict[str, str]) -> Shape:
    if QgsGeometry.fromWkt(saved["wkt"]).isEmpty():
        raise ValueError("not a geometry")
    return Shape(saved["wkt"], str(saved["crs"]))


def _from_version_1(saved: Saved) -> Saved:
    """Version 1 had only Same pattern.

    It kept a weight or vector field beside text or numbers, and searched without it.
    """
    saved = {**saved, "measure": int(FIRST_MEASURE)}
    if saved.get("category_weights"):  # they name labels as those were stored
        saved = {**saved, "raw_labels": True}
    if saved.get("text_fields") or saved.get("number_fields"):
        saved = {**saved, "weight_field": "", "topic_fields": []}
    return saved


# Each takes the settings of one version to the next. A setting that a project lacks gets today's
# default, so a step must fill in any whose earlier meaning was another.
_STEPS = (_from_version_1,)
FORMAT_VERSION = len(_STEPS) + 1


def _upgraded(saved: Saved) -> Saved:
    for step in _STEPS[saved["version"] - 1 :]:
        saved = step(saved)
    return saved
