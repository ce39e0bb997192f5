"""The settings as the parameters of `find` or `searchatlas`.

The job, the history's entry and the metadata are all made from these, so they cannot disagree.
"""

from __future__ import annotations

from typing import Any

from qgis.core import QgsGeometry, QgsMapLayer
from qgis.PyQt.QtCore import QCoreApplication

from ....core.attributes.labels import UNLABELLED, label_key
from ....core.errors import InputError
from ...parameters.atlas import ATLAS, SEARCH_ATLAS
from ...parameters.attributes import INPUT
from ...parameters.kinds import LayerParameter, MatrixParameter, Parameter, tr
from ...parameters.rules import has_effect, is_ruled_out, rivals
from ...parameters.search import FIND
from ...parameters.similarity import CATEGORY_WEIGHTS
from ...parameters.where import EXCLUDE_QUERY
from .corrections import Corrections
from .drawing import Drawing
from .further import further_parameters
from .query import QueryEditor
from .settings import ROWS, Settings, Shape, Store
from .source import Source

translate = QCoreApplication.translate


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
