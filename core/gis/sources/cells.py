"""QGIS's attribute values as plain Python values."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsGeometry
from qgis.PyQt.QtCore import QByteArray, QDate, QDateTime, Qt, QTime, QVariant

from ...attributes.structure import Record

PLAIN_TYPES = {str, int, float, bool, type(None)}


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
