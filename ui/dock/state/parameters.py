"""The settings as the parameters of `find` or `searchatlas`.

The job, the history's entry and the metadata are all made from these, so they cannot disagree.
"""

from __future__ import annotations

from typing import Any

from qgis.core import QgsGeometry, QgsMapLayer
from qgis.PyQt.QtCore import QCoreApplication

from ....core.attributes.labels import UNLABELLED, label_key
from ....core.errors import InputError
from .drawing import Drawing
from .query import QueryEditor
from .settings import Shape, Store
from .source import Source

translate = QCoreApplication.translate

_ALWAYS = ("radius", "exclude_distance", "count", "size_ratio", "max_overlap")
# An atlas has its own of these.
LAYER_ONLY = (
    *("category_fields", "separator", "topic_fields", "weight_field"),
    *("text_fields", "number_fields"),
    *("layout", "balance", "turn", "cell_size", "model", "embeddings"),
    *("method", "queue_size", "least_similar"),
)


def to_parameters(
    store: Store, editor: QueryEditor, source: Source, view: Drawing | None
) -> dict[str, Any]:
    """Layers and drawings are objects here. What is not set, or has no effect, is left out."""
    settings = store.settings

    def drawing(*shapes: Shape | None) -> Drawing | None:
        given = [shape for shape in shapes if shape]
        return Drawing.of(given, store.project) if given else None

    within = store.layer("within") if settings.area == "within" else None
    if settings.area == "within" and within is None:
        raise InputError(
            translate("Parameters", "Under Where, choose the polygon layer to search inside.")
        )
    reference = store.layer("reference") if settings.has_reference else None
    parameters = {
        "INPUT": None if source.atlas else store.layer(),
        "QUERY": drawing(settings.query),
        "REFERENCE": reference,
        "LIKE": drawing(*map(editor.region, settings.like)),
        "UNLIKE": drawing(*map(editor.region, settings.unlike)),
        "CATEGORY_WEIGHTS": _weights(settings.category_weights, source),
        **(_extent(view) if view else {}),
        "WITHIN": within,
        "EXCLUDE": store.layer("exclude"),
        "EXCLUDE_QUERY": settings.exclude_query and reference is None,
    }
    for name in (*(("atlas", "shortlist") if source.atlas else LAYER_ONLY), *_ALWAYS):
        value = getattr(settings, name)
        parameters[name.upper()] = list(value) if isinstance(value, tuple) else value
    if settings.learns_topics:
        parameters.update(TOPIC_FIELDS=None, WEIGHT_FIELD=None)
    return {name: value for name, value in parameters.items() if value not in (None, "", [])}


def described(parameters: dict[str, Any]) -> dict[str, Any]:
    """Parameters for people. A layer goes by its name, since its source can hold a password."""

    def text(value: Any) -> Any:
        if isinstance(value, QgsMapLayer):
            return value.name()
        return value.describe() if isinstance(value, Drawing) else value

    return {name: text(value) for name, value in parameters.items()}


def _weights(weights: tuple[tuple[str, float], ...], source: Source) -> list[Any]:
    """The weights, as a flat table, of the categories that the chosen fields still give."""
    if not (weights and source.reading):
        return []
    keys = {UNLABELLED, *map(label_key, source.reading.labels)}
    return [cell for row in weights if label_key(row[0]) in keys for cell in row]


def _extent(view: Drawing) -> dict[str, Any]:
    """An upright view is an `EXTENT`, which is easier to change in a batch."""
    polygon = view.geometries[0]
    box = polygon.boundingBox()
    upright = QgsGeometry.fromRect(box).area() <= polygon.area() * (1 + 1e-9)
    if not upright or not view.crs.authid().startswith("EPSG:"):
        return {"INSIDE": view}
    sides = (box.xMinimum(), box.xMaximum(), box.yMinimum(), box.yMaximum())
    return {"EXTENT": f"{','.join(map(repr, sides))} [{view.crs.authid()}]"}
