"""QGIS's attribute values as plain Python values, and the names that it shows for codes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from qgis.core import (
    QgsExpression,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProject,
    QgsValueRelationFieldFormatter,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import QByteArray, QDate, QDateTime, Qt, QTime, QVariant

from ...attributes.labels import label_key, label_text
from ...attributes.structure import Record

PLAIN_TYPES = {str, int, float, bool, type(None)}

# Gives the name for the `label_key` of each code. Safe on a worker, where it may read a table.
Legend = Callable[[], Mapping[str, str]]


def plain(cell: Any) -> Any:
    """None for NULL, text for dates, a tuple for a list, and a `Record` for a map."""
    if type(cell) in PLAIN_TYPES:
        return cell
    if isinstance(cell, QVariant):
        return None if cell.isNull() else plain(cell.value())
    if isinstance(cell, (QDate, QDateTime, QTime)):
        return cell.toString(Qt.DateFormat.ISODate) or None
    if isinstance(cell, (list, tuple)):
        return tuple(map(plain, cell))
    if isinstance(cell, dict):
        return Record.of({key: plain(value) for key, value in cell.items()})
    if isinstance(cell, QByteArray):
        return bytes(cell).hex() or None
    return cell.asWkt() if isinstance(cell, QgsGeometry) else str(cell)


def legends(layer: QgsVectorLayer) -> dict[int, Legend]:
    """The legend of each field that has one, by the field's position. For the main thread."""
    found = {index: _legend(layer, index) for index in range(layer.fields().count())}
    return {index: cache(legend) for index, legend in found.items() if legend}


def _legend(layer: QgsVectorLayer, index: int) -> Legend | None:
    setup = layer.editorWidgetSetup(index)
    kind, options = setup.type(), setup.config()
    if kind == "ValueMap":  # which is also what QGIS makes of a coded domain
        return partial(_value_map, options.get("map") or [])
    if kind == "ValueRelation":
        project = layer.project() or QgsProject.instance()
        table = QgsValueRelationFieldFormatter.resolveLayer(options, project)
        rule = options.get("FilterExpression") or ""
        if QgsValueRelationFieldFormatter.expressionRequiresFormScope(rule):
            rule = ""
        name = QgsExpression.quotedColumnRef(options.get("Value") or "")
        return _lookup(table, options.get("Key") or "", name, rule)
    # A foreign key without a chosen widget is shown through its relation too.
    if kind in ("RelationReference", "") and layer.project():
        for relation in layer.project().relationManager().referencingRelations(layer, index):
            if relation.isValid() and len(relation.fieldPairs()) == 1:
                table, (key,) = relation.referencedLayer(), relation.fieldPairs().values()
                return _lookup(table, key, table.displayExpression())
    return None


def _value_map(entries: Any) -> dict[str, str]:
    """QGIS 2 saved one dict of names and codes, and later versions a list of such."""
    entries = [entries] if isinstance(entries, dict) else entries
    pairs = [(plain(code), name) for entry in entries for name, code in entry.items()]
    return _by_key(pairs)


def _lookup(table: QgsVectorLayer | None, key: str, name: str, rule: str = "") -> Legend | None:
    if table is None or not table.isValid() or table.fields().lookupField(key) < 0:
        return None
    source, fields = QgsVectorLayerFeatureSource(table), table.fields()
    context = QgsExpressionContext(QgsExpressionContextUtils.globalProjectLayerScopes(table))

    def read() -> dict[str, str]:
        shown = QgsExpression(name)
        request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
        request.setSubsetOfAttributes([key, *shown.referencedColumns()], fields)
        if rule:
            request.setFilterExpression(rule).setExpressionContext(context)
        pairs = []
        for feature in source.getFeatures(request):
            context.setFeature(feature)
            pairs.append((plain(feature[key]), plain(shown.evaluate(context))))
        return _by_key(pairs)

    return read


def _by_key(pairs: list[tuple[Any, Any]]) -> dict[str, str]:
    """The first name of a code counts, as in QGIS. A code without a name stays a code."""
    names = {label_key(code): label_text(name) for code, name in reversed(pairs)}
    return {code: name for code, name in names.items() if code and name}
