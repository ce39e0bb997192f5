"""What was searched for, as a layer: the outlines of the query and of its examples."""

from __future__ import annotations

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFillSymbol,
    QgsRendererCategory,
    QgsVectorLayer,
)

from ...explain.document import LIKE_COLOUR, UNLIKE_COLOUR
from ...language import tr, tr_later
from ...report.maps import QUERY_COLOUR
from .features import joined_fields, make_feature, make_field
from .results import MappedAnswer, polygon_output, short_text
from .styles import set_aliases


def examples_layer(result: MappedAnswer, name: str) -> QgsVectorLayer:
    """A styled polygon for the query, for each liked example and for each disliked one."""
    fields = joined_fields([make_field("id", int), *(make_field(n, str) for n in ("role", "area"))])
    rows = [
        ("liked" if number else "query", short_text(title) or None, shape)
        for number, (title, shape) in enumerate(zip(result.example_names, result.examples))
    ]
    rows += [("disliked", None, shape) for shape in result.unliked]
    features = [
        make_feature(fields, [number, role, title], shape)
        for number, (role, title, shape) in enumerate(rows, 1)
    ]
    layer = polygon_output(fields, result.crs, features).to_layer(name)
    style_examples(layer)
    return layer


def style_examples(layer: QgsVectorLayer) -> None:
    """Bare outlines, with a class for each role that the layer has."""
    looks = (
        ("query", tr("Query"), QUERY_COLOUR, "solid"),
        ("liked", tr("Further example"), LIKE_COLOUR, "dash"),
        ("disliked", tr("Disliked example"), UNLIKE_COLOUR, "dot"),
    )
    roles, classes = layer.uniqueValues(layer.fields().lookupField("role")), []
    for role, label, colour, line in looks:
        if role in roles:
            outline = {"outline_color": colour, "outline_style": line, "outline_width": "0.7"}
            symbol = QgsFillSymbol.createSimple({"style": "no", "joinstyle": "miter", **outline})
            classes.append(QgsRendererCategory(role, symbol, label))
    layer.setRenderer(QgsCategorizedSymbolRenderer("role", classes))
    set_aliases(layer, {"role": tr_later("Role"), "area": tr_later("Name of the area")})
