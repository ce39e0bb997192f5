"""Areas as features with their types, their change or their vectors, and how they look."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsFeature,
    QgsFields,
    QgsPalLayerSettings,
    QgsProperty,
    QgsRendererCategory,
    QgsRuleBasedRenderer,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsSymbolLayer,
    QgsTextBufferSettings,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from shapely.geometry.base import BaseGeometry

from ...analysis.change import AreaChanges
from ...analysis.change.document import KINDS, MOSTLY
from ...analysis.typology import Typology
from ...analysis.typology.document import type_colour
from ...analysis.vectors import AreaVectors
from ...language import tr, tr_later
from .features import Output, common_type, joined_fields, make_feature, make_field, typed_as
from .results import short_number, short_text
from .styles import set_aliases

if TYPE_CHECKING:
    from ..jobs.areas import OpenedAreas

_TYPE_FIELDS = {
    "type": int,
    "name": str,
    "typical": bool,
    "second": int,
    "clarity": float,
    "points": int,
}
_CHANGE_FIELDS = {
    "change": float,
    "changed": bool,
    "gained": str,
    "lost": str,
    "before": int,
    "after": int,
    "net": float,
    "chance": float,
}

_TYPE_ALIASES = {
    "type": tr_later("Type"),
    "name": tr_later("Name of the type"),
    "typical": tr_later("Most typical of its type"),
    "second": tr_later("Next nearest type"),
    "clarity": tr_later("Clarity of the type"),
    "points": tr_later("Points"),
}
_CHANGE_ALIASES = {
    "change": tr_later("Share that changed"),
    "changed": tr_later("Beyond chance"),
    "gained": tr_later("More of"),
    "lost": tr_later("Less of"),
    "before": tr_later("Points before"),
    "after": tr_later("Points after"),
    "net": tr_later("Rises less falls, from -1 to 1"),
    "chance": tr_later("Chance of such a difference"),
}
# An area in which a smaller share has changed is paler.
_LARGE_CHANGE = 0.2


def types_output(opened: OpenedAreas, typology: Typology) -> Output:
    names = [tr("Too few points"), *(short_text(each.name) for each in typology.types)]
    typical = {each.typical for each in typology.types}
    columns = typology.type, typology.second, typology.clarity.round(3), typology.points
    rows = (
        [kind, names[kind], row in typical, second or None, clarity, points]
        for row, (kind, second, clarity, points) in enumerate(zip(*columns))
    )
    return _output(opened, typology.areas, _TYPE_FIELDS, rows)


def changes_output(opened: OpenedAreas, changes: AreaChanges) -> Output:
    gained, lost = (
        [short_text("; ".join(map(str, shifts))) for shifts in each]
        for each in (changes.gained, changes.lost)
    )
    chance = map(short_number, changes.chance.tolist())
    figures = changes.before, changes.after, changes.net.round(3), chance
    changed = np.where(changes.unknown, np.array(None), changes.changed)
    rows = zip(changes.change.round(4), changed, gained, lost, *figures)
    return _output(opened, changes.areas, _CHANGE_FIELDS, rows)


def vectors_output(opened: OpenedAreas, vectors: AreaVectors) -> Output:
    kinds = {f"v_{number + 1}": float for number in range(len(vectors.names))}
    columns = vectors.points, _colours(vectors), vectors.values
    rows = ([points, colour, *values.round(6).tolist()] for points, colour, values in zip(*columns))
    return _output(opened, (), {"points": int, "colour": str, **kinds}, rows)


def _colours(vectors: AreaVectors) -> list[str | None]:
    """The three main axes as lightness and two hues, so that like areas get like colours."""
    known = ~np.isnan(vectors.values[:, 0])
    centred = vectors.values[known] - vectors.values[known].mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-4:-1]
    scores = centred @ (axes * np.where(axes.sum(axis=0) < 0, -1, 1))
    scores = np.tanh(scores / scores.std(axis=0).clip(1e-6) / 1.5)
    rgb = 160 + scores @ np.array([[-55, -65, -45], [65, -5, -65], [-35, 45, -45]])
    texts = ("#{:02x}{:02x}{:02x}".format(*each) for each in rgb.clip(0, 255).astype(int).tolist())
    return [next(texts) if each else None for each in known]


def _output(
    opened: OpenedAreas,
    squares: Sequence[BaseGeometry],
    kinds: Mapping[str, type],
    rows: Iterable[Sequence[Any]],
) -> Output:
    """The user's features as they are, or else the `squares`, each followed by its row."""
    areas, own = opened.request.areas, [make_field(*each) for each in kinds.items()]
    joined, fields = list(joined_fields(own, areas.fields if areas else ())), QgsFields()
    for field in (*joined[len(own) :], *own):
        fields.append(field)
    if areas:
        geometries = [feature.geometry() for feature in opened.features]
        attributes = [feature.attributes() for feature in opened.features]
    else:
        geometries, attributes = list(opened.geometries(squares)), [[]] * len(squares)
    kind = common_type(geometries)

    def features() -> Iterator[QgsFeature]:
        for geometry, theirs, row in zip(geometries, attributes, rows):
            ours = [None if isinstance(it, float) and math.isnan(it) else it for it in row]
            yield make_feature(fields, [*theirs, *ours], typed_as(geometry, kind))

    return Output(fields, kind, (areas or opened.request.layer).crs, features())


def style_types(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    """A colour for each type, and its number on its most typical area."""
    set_aliases(layer, _TYPE_ALIASES)
    layer.setDisplayExpression("""concat("type", '. ', "name")""")
    labels = {number: f"{number}. {name}" for number, name in enumerate(names, 1)}
    if layer.minimumValue(layer.fields().lookupField("type")) == 0:
        labels[0] = tr("Too few points")
    if not _drawable(layer):
        return
    categories = [
        QgsRendererCategory(at, _symbol(layer, type_colour(at), 215 if at else 110), label)
        for at, label in labels.items()
    ]
    layer.setRenderer(QgsCategorizedSymbolRenderer("type", categories))
    halo, text, settings = QgsTextBufferSettings(), QgsTextFormat(), QgsPalLayerSettings()
    halo.setEnabled(True)
    text.setBuffer(halo)
    text.setSize(12)
    settings.setFormat(text)
    places = (
        Qgis.LabelPlacement if Qgis.QGIS_VERSION_INT >= 32600 else QgsPalLayerSettings.Placement
    )
    if layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry:
        settings.placement, settings.centroidInside = places.OverPoint, True
    settings.fieldName, settings.isExpression = 'if("typical", "type", NULL)', True
    layer.setLabeling(QgsVectorLayerSimpleLabeling(settings))
    layer.setLabelsEnabled(True)
    layer.triggerRepaint()


def style_changes(layer: QgsVectorLayer) -> None:
    """Grey for no clear change. The others by their direction, and darker for a larger share."""
    set_aliases(layer, _CHANGE_ALIASES)
    layer.setDisplayExpression("""concat(round(100 * "change"), '%: ', "gained", ' | ', "lost")""")
    if not _drawable(layer):
        return
    root, (calm, *kinds, unknown) = QgsRuleBasedRenderer.Rule(None), KINDS
    tests = f'"net" > {MOSTLY:.4f}', f'"net" < -{MOSTLY:.4f}', f'abs("net") <= {MOSTLY:.4f}'
    sizes = (">=", tr("{}, {:.0%} or more"), 225), ("<", tr("{}, under {:.0%}"), 110)
    for (label, colour), test in zip(kinds, tests):
        for sign, text, opacity in sizes:
            rule = f'"changed" AND {test} AND "change" {sign} {_LARGE_CHANGE}'
            symbol, title = _symbol(layer, colour, opacity), text.format(tr(label), _LARGE_CHANGE)
            root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, rule, title))
    symbol = _symbol(layer, calm[1], 130)
    root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, 'NOT "changed"', tr(calm[0])))
    symbol = _symbol(layer, unknown[1], 200)
    if layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry:
        symbol.symbolLayer(0).setBrushStyle(Qt.BrushStyle.BDiagPattern)
    root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, '"changed" IS NULL', tr(unknown[0])))
    layer.setRenderer(QgsRuleBasedRenderer(root))
    layer.triggerRepaint()


def style_vectors(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    """Each area in its own colour. A column's alias says what it holds."""
    for number, name in enumerate(names, 1):
        index = layer.fields().lookupField(f"v_{number}")
        if index >= 0:
            layer.setFieldAlias(index, f"v_{number} {name}")
    if not _drawable(layer):
        return
    symbol, kinds = _symbol(layer, "#9aa5b1", 255), QgsSymbolLayer.Property
    lines = layer.geometryType() == QgsWkbTypes.GeometryType.LineGeometry
    key = kinds.PropertyStrokeColor if lines else kinds.PropertyFillColor
    symbol.symbolLayer(0).setDataDefinedProperty(key, QgsProperty.fromField("colour"))
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))
    layer.triggerRepaint()


def _drawable(layer: QgsVectorLayer) -> bool:
    """A table, or a layer of mixed geometries, has no symbol."""
    return QgsSymbol.defaultSymbol(layer.geometryType()) is not None


def _symbol(layer: QgsVectorLayer, name: str, opacity: int) -> QgsSymbol:
    symbol, colour = QgsSymbol.defaultSymbol(layer.geometryType()), QColor(name)
    colour.setAlpha(opacity)
    symbol.setColor(colour)
    if layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry:
        symbol.symbolLayer(0).setStrokeColor(QColor(255, 255, 255, 150))
        symbol.symbolLayer(0).setStrokeWidth(0)
    elif layer.geometryType() == QgsWkbTypes.GeometryType.PointGeometry:
        symbol.setSize(3)
    return symbol
