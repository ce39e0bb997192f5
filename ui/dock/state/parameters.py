"""The dock's settings as the parameters of `find` or `searchatlas`.

The job, the history's entry and the metadata are all made from these, so they cannot disagree.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsMapLayer,
    QgsProject,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QCoreApplication

from ....core.attributes.labels import UNLABELLED, label_key, label_text
from ....core.errors import InputError
from ....core.gis.further.chosen import further_snapshot
from ....core.gis.jobs.labels import table_output
from ....core.gis.outputs.features import Output, joined_fields, make_feature, make_field
from ...parameters.atlas import ATLAS, SEARCH_ATLAS
from ...parameters.attributes import INPUT
from ...parameters.kinds import (
    LayerParameter,
    MatrixParameter,
    Parameter,
    has_effect,
    is_ruled_out,
    rivals,
    tr,
)
from ...parameters.queries import EXCLUDE_QUERY
from ...parameters.search import FIND
from ...parameters.similarity import CATEGORY_WEIGHTS
from .query import QueryEditor
from .settings import ROWS, LayerChoice, Settings, Shape, Store
from .source import Source

Rows = tuple[tuple[str, str], ...]
translate = QCoreApplication.translate


@dataclass(frozen=True, eq=False)
class Drawing:
    """Geometries of one kind, in one CRS."""

    geometries: Sequence[QgsGeometry]
    crs: QgsCoordinateReferenceSystem

    @classmethod
    def of(cls, shapes: Sequence[Shape], project: QgsProject) -> Drawing:
        crs = shapes[0].own_crs
        return cls([shape.geometry(crs, project) for shape in shapes], crs)

    def to_layer(self, name: str) -> QgsVectorLayer:
        fields = joined_fields([make_field("id", int)])
        features = []
        for number, geometry in enumerate(map(QgsGeometry, self.geometries), 1):
            geometry.convertToStraightSegment()
            geometry.get().dropZValue()
            geometry.get().dropMValue()
            geometry.convertToMultiType()
            features.append(make_feature(fields, [number], geometry))
        kind = QgsWkbTypes.multiType(features[0].geometry().wkbType())
        return Output(fields, kind, self.crs, features).to_layer(name)

    def describe(self) -> str:
        digits = 6 if self.crs.isGeographic() else 1
        shapes = "; ".join(geometry.asWkt(digits) for geometry in self.geometries)
        return f"{shapes} [{self.crs.userFriendlyIdentifier()}]"


@dataclass(frozen=True)
class Corrections:
    """Rows of label and group."""

    rows: Rows

    def to_layer(self, name: str) -> QgsVectorLayer:
        return table_output({"label": str, "group": str}, self.rows).to_layer(name)

    def describe(self) -> str:
        return "; ".join(f"{label} → {group}" for label, group in self.rows)


def corrected(rows: Iterable[tuple[str, str]], changes: Mapping[str, str]) -> Rows:
    """The rows with other groups for some labels. A blank group takes a correction back."""
    keys = set(map(label_key, changes))
    kept = [row for row in rows if label_key(row[0]) not in keys]
    new = [(label, label_text(group)) for label, group in changes.items() if label_text(group)]
    return tuple(sorted(kept + new))


def in_use(settings: Settings) -> list[Parameter]:
    """The dock's parameters that have an effect on the search that the settings ask for."""
    given = settings.arguments()
    rows = SEARCH_ATLAS if settings.atlas else FIND
    used = [row for row in rows if row.control and has_effect(row, given)]
    return [row for row in used if not (row is EXCLUDE_QUERY and settings.has_reference)]


def enabled(settings: Settings) -> dict[str, bool]:
    """Whether each setting's widget is of use now."""
    given, used = settings.arguments(), (*in_use(settings), INPUT, ATLAS)
    return {name: row in used and not is_ruled_out(row, used, given) for name, row in ROWS.items()}


def tooltip(row: Parameter) -> str:
    """A parameter's help, and which other widgets grey it out."""
    labels = [f"“{tr(each.control.label)}”" for each in rivals(row, FIND) if each.control]
    rule = translate("Parameters", "This cannot be combined with {}.")
    return f"{tr(row.help)} {rule.format(tr(' or ').join(labels))}" if labels else tr(row.help)


def to_parameters(
    store: Store, editor: QueryEditor, source: Source, view: Drawing | None
) -> dict[str, Any]:
    """Layers and drawings are objects here. What is not set, or has no effect, is left out."""
    settings, given = store.settings, store.settings.arguments()

    def drawing(*shapes: Shape | None) -> Drawing | None:
        present = [shape for shape in shapes if shape]
        return Drawing.of(present, store.project) if present else None

    def value(row: Parameter) -> Any:
        held = given[row.name]
        if isinstance(row, LayerParameter):
            return store.project.mapLayer(held)
        if isinstance(row, MatrixParameter):
            rows = _weights(held, source) if row is CATEGORY_WEIGHTS else held
            return [cell for cells in rows for cell in cells]
        return list(held) if isinstance(held, tuple) else held

    if settings.area == "within" and store.layer("within") is None:
        raise InputError(
            translate("Parameters", "Under Where, choose the polygon layer to search inside.")
        )
    parameters = {
        **{row.name: value(row) for row in in_use(settings)},
        "QUERY": drawing(settings.query),
        "LIKE": drawing(*map(editor.region, settings.like)),
        "UNLIKE": drawing(*map(editor.region, settings.unlike)),
        **(_extent(view) if view else {}),
    }
    further = further_parameters(settings.further, store.project, settings.has_reference)
    # An atlas holds its own layers and rules.
    parameters |= {"REFERENCE_LAYERS": further["REFERENCE_LAYERS"]} if settings.atlas else further
    if settings.corrections and not settings.atlas:
        parameters["CROSSWALK"] = Corrections(settings.corrections)
    # The dialog would show it as on, if the history's entry did not say.
    parameters.setdefault(EXCLUDE_QUERY.name, False)
    return {name: value for name, value in parameters.items() if value not in (None, "", [])}


def described(parameters: dict[str, Any]) -> dict[str, Any]:
    """Parameters for people. A layer goes by its name, since its source can hold a password."""

    def text(value: Any) -> Any:
        if isinstance(value, QgsMapLayer):
            return value.name()
        if isinstance(value, list):
            return list(map(text, value))
        return value.describe() if isinstance(value, (Drawing, Corrections)) else value

    return {name: text(value) for name, value in parameters.items()}


def _weights(weights: tuple[tuple[str, float], ...], source: Source) -> list[Any]:
    """The weights of the categories that the chosen fields still give."""
    if not (weights and source.reading):
        return []
    keys = {UNLABELLED, *map(label_key, source.reading.labels)}
    return [row for row in weights if label_key(row[0]) in keys]


def _extent(view: Drawing) -> dict[str, Any]:
    """An upright view is an `EXTENT`, which is easier to change in a batch."""
    polygon = view.geometries[0]
    box = polygon.boundingBox()
    upright = QgsGeometry.fromRect(box).area() <= polygon.area() * (1 + 1e-9)
    if not upright or not view.crs.authid().startswith("EPSG:"):
        return {"INSIDE": view}
    sides = (box.xMinimum(), box.xMaximum(), box.yMinimum(), box.yMaximum())
    return {"EXTENT": f"{','.join(map(repr, sides))} [{view.crs.authid()}]"}


def further_parameters(
    choices: Sequence[LayerChoice], project: QgsProject, two_layers: bool
) -> dict[str, list[Any]]:
    """LAYERS and LAYER_RULES, and REFERENCE_LAYERS if the query has any of its own."""
    pairs = [(each.layer, (two_layers and each.reference) or each.layer) for each in choices]
    distinct = list(dict.fromkeys(pairs))
    rules = [
        cell
        for each, pair in zip(choices, pairs)
        for cell in (distinct.index(pair) + 1, each.field, each.reading, each.weight)
    ]
    layers = [project.mapLayer(own) for own, _ in distinct]
    others = [project.mapLayer(other) for _, other in distinct]
    return {"LAYERS": layers, "LAYER_RULES": rules, "REFERENCE_LAYERS": others * (others != layers)}


def further_arguments(parameters: Mapping[str, Any], project: QgsProject) -> dict[str, Any]:
    """The lists of layers among some parameters, as a worker may use them."""
    context, as_stored = project.transformContext(), bool(parameters.get("AS_STORED"))
    return {
        name: tuple(
            further_snapshot(layer, context, as_stored) for layer in parameters.get(name, ())
        )
        for name in ("LAYERS", "REFERENCE_LAYERS")
    }
