"""How areas look by their types, their change or their vectors."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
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

from ...analysis.change.document import KINDS, MOSTLY
from ...analysis.typology.document import type_colour
from ...language import tr, tr_later
from .styles import set_aliases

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
    "gained": tr_later("Gained"),
    "lost": tr_later("Lost"),
    "before": tr_later("Points before"),
    "after": tr_later("Points after"),
    "net": tr_later("Gains less losses, from -1 to 1"),
    "chance": tr_later("Chance of such a difference"),
}
# An area in which a smaller share has changed is paler.
_LARGE_CHANGE = 0.2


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
    root, (calm, *kinds) = QgsRuleBasedRenderer.Rule(None), KINDS
    tests = f'"net" > {MOSTLY:.4f}', f'"net" < -{MOSTLY:.4f}', f'abs("net") <= {MOSTLY:.4f}'
    sizes = (">=", tr("{}, {:.0%} or more"), 225), ("<", tr("{}, under {:.0%}"), 110)
    for (label, colour), test in zip(kinds, tests):
        for sign, text, opacity in sizes:
            rule = f'"changed" AND {test} AND "change" {sign} {_LARGE_CHANGE}'
            symbol, title = _symbol(layer, colour, opacity), text.format(tr(label), _LARGE_CHANGE)
            root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, rule, title))
    symbol = _symbol(layer, calm[1], 130)
    root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, 'NOT "changed"', tr(calm[0])))
    symbol = _symbol(layer, "#8b949e", 200)
    if layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry:
        symbol.symbolLayer(0).setBrushStyle(Qt.BrushStyle.BDiagPattern)
    unknown = tr("Unknown: only one date covers it")
    root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, '"changed" IS NULL', unknown))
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
