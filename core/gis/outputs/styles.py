"""How results and their queries look: symbols, labels, field aliases and metadata."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsColorRampShader,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsMapLayer,
    QgsPalLayerSettings,
    QgsProperty,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRendererCategory,
    QgsRuleBasedRenderer,
    QgsSimpleLineSymbolLayer,
    QgsSingleBandPseudoColorRenderer,
    QgsTextBufferSettings,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QColor

from ...explain.document import LIKE_COLOUR, UNLIKE_COLOUR
from ...explain.names import WAY
from ...language import tr, tr_later
from ...limits import MAX_FURTHER_LAYERS
from ...report.maps import QUERY_COLOUR
from .features import joined_fields, make_feature, make_field
from .results import MappedAnswer, polygon_output, short_text

# From the most alike down. Blues, because the dock draws the query in red.
RANK_COLOURS = ("#2a1a8f", "#1f5fc4", "#1d9bc9", "#6cc9c0", "#cdebc8")
LABELLED_RANKS = 20
_RIM = 0.35
_NAMED = """concat("rank", '. ' || "name")"""
# On a map, a name that gives only where a place lies says nothing new.
_LABEL = f"""if(regexp_match("name", '{WAY}'), "rank", {_NAMED})"""

_MATCH_ALIASES = {
    "query": tr_later("Query"),
    "candidate": tr_later("Candidate id"),
    "rank": tr_later("Rank"),
    "name": tr_later("Name"),
    "score": tr_later("Score"),
    "distinct": tr_later("Both stand out for"),
    "like": tr_later("Like example (0 is the query)"),
    "km": tr_later("Km from the query"),
    "lon": tr_later("Longitude"),
    "lat": tr_later("Latitude"),
    "note": tr_later("Note"),
    "similarity": tr_later("Similarity"),
    "distance": tr_later("Dissimilarity"),
    "match": tr_later("Match"),
    "points": tr_later("Points"),
    "shared": tr_later("In common"),
    "differs": tr_later("Differences"),
    "mix_share": tr_later("Share of the difference due to mix"),
    "layers": tr_later("Further layers, against the query"),
    "no_data": tr_later("Layers that lack data here"),
    "coverage": tr_later("Least share of the place with data"),
}
_SUMMARY_ALIASES = {
    "results": tr_later("Results"),
    "best": tr_later("First result"),
    "best_lon": tr_later("Its longitude"),
    "best_lat": tr_later("Its latitude"),
    "problem": tr_later("Problem"),
}
_GAP_ALIASES = {
    "query": tr_later("Query"),
    "rank": tr_later("Rank"),
    "category": tr_later("Category"),
    "in_query": tr_later("In the query"),
    "in_result": tr_later("In the result"),
    "gap": tr_later("Result less query"),
    "layer": tr_later("Further layer"),
    "unit": tr_later("Unit"),
    "share": tr_later("The layer's share of the difference"),
    "coverage": tr_later("Share of the result with data"),
}


def style_matches(layer: QgsVectorLayer, opacity: int = 60) -> None:
    """Outlines coloured and labelled by rank, through which the points still show."""
    _style_by_rank(layer, (1, 3, 10), opacity, width=0.8)
    label_ranks(layer)
    layer.setDisplayExpression(f"""concat({_NAMED}, ': ', round("score"), ', ', "match")""")


def style_ranking(layer: QgsVectorLayer) -> None:
    """A map of all candidates by rank, with the best ones labelled."""
    last = layer.maximumValue(layer.fields().lookupField("rank")) or 1
    ends = sorted({max(1, round(last * share)) for share in (0.02, 0.1, 0.25, 0.5)})
    _style_by_rank(layer, tuple(ends), opacity=170, width=0.1)
    label_ranks(layer, LABELLED_RANKS)


def style_gaps(layer: QgsVectorLayer) -> None:
    """Aliases for the table of category counts."""
    set_aliases(layer, _GAP_ALIASES)


def style_summary(layer: QgsVectorLayer) -> None:
    """Aliases for the table of queries."""
    set_aliases(layer, _MATCH_ALIASES | _SUMMARY_ALIASES)


def shade_between(
    layer: QgsRasterLayer, least: float, best: float, text: Callable[[float], str]
) -> None:
    """Clear up to `least`, then ever darker up to `best`."""
    shares = (0, 0.15, 0.35, 0.55, 0.8)
    colours = [QColor(name) for name in reversed(RANK_COLOURS)]
    for colour, opacity in zip(colours, (0, 70, 100, 125, 150)):
        colour.setAlpha(opacity)
    stops = [QgsGradientStop(share, colour) for share, colour in zip(shares[1:], colours[1:])]
    gradient = QgsGradientColorRamp(colours[0], colours[-1], False, stops)
    ramp = QgsColorRampShader(least, best, gradient)
    values = [least + share * (best - least) for share in (*shares, 1)]
    ramp.setColorRampItemList(
        [
            QgsColorRampShader.ColorRampItem(value, colour, text(value))
            for value, colour in zip(values, [*colours, colours[-1]])
        ]
    )
    shader = QgsRasterShader()
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setClassificationMin(least)
    renderer.setClassificationMax(best)
    layer.setRenderer(renderer)
    layer.triggerRepaint()


def save_style(layer: QgsVectorLayer, name: str) -> bool:
    """Store a layer's style in its GeoPackage as the default. Returns whether that worked."""
    if Qgis.QGIS_VERSION_INT >= 34400:
        layer.saveStyleToDatabaseV2(name, "", True, "")
    else:
        layer.saveStyleToDatabase(name, "", True, "")
    return bool(layer.listStylesInDatabase()[0] > 0)


def describe(layer: QgsMapLayer, title: str, parameters: Mapping[str, object]) -> None:
    """Record in a layer's metadata what made it."""
    # QGIS shows metadata as HTML, so a label's angle brackets become their look-alikes.
    inert = str.maketrans("<>", "‹›")
    lines = [f"{name}: {value}".translate(inert) for name, value in parameters.items()]
    metadata = layer.metadata()
    metadata.setTitle(title.translate(inert))
    metadata.setAbstract("\n".join([_tr("Made by the Similar Regions plugin."), *lines]))
    metadata.setHistory(lines)
    metadata.setCrs(layer.crs())
    layer.setMetadata(metadata)


def _tr(text: str) -> str:
    return QCoreApplication.translate("SimilarRegions", text)


def _style_by_rank(
    layer: QgsVectorLayer, ends: tuple[int, ...], opacity: int, width: float
) -> None:
    """A class up to each of the ranks `ends`, and one for the rest, where there are such ranks."""
    last = layer.maximumValue(layer.fields().lookupField("rank")) or 1
    root = QgsRuleBasedRenderer.Rule(None)
    for first, end, name in zip((1, *(end + 1 for end in ends)), (*ends, last), RANK_COLOURS):
        end = min(end, last)
        if first > end:
            break
        colour = QColor(name)
        symbol = QgsFillSymbol.createSimple({"outline_width": str(width), "joinstyle": "miter"})
        symbol.symbolLayer(0).setStrokeColor(colour.darker(120))
        colour.setAlpha(opacity)
        symbol.setColor(colour)
        if width > _RIM:
            symbol.appendSymbolLayer(_rim(width))
        label = _tr("Rank {}").format(first if first == end else f"{first}–{end}")
        rule = f'"rank" >= {first} AND "rank" <= {end}'
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, rule, label))
    layer.setRenderer(QgsRuleBasedRenderer(root))
    layer.setDisplayExpression('concat("rank", \': \', "match", \', \', round("similarity", 2))')
    share = _tr("Share of the difference due to further layer {}")
    shares = {f"share_{at}": share.format(at) for at in range(1, MAX_FURTHER_LAYERS + 1)}
    set_aliases(layer, _MATCH_ALIASES | shares)
    layer.triggerRepaint()


def _rim(width: float) -> QgsSimpleLineSymbolLayer:
    """A white line just outside an outline, which would else vanish on the heat map's blues."""
    rim = QgsSimpleLineSymbolLayer(QColor("white"), _RIM)
    rim.setOffset(-(width + _RIM) / 2)
    rim.setLocked(True)
    return rim


def label_ranks(layer: QgsVectorLayer, last: int | None = None) -> None:
    halo = QgsTextBufferSettings()
    halo.setEnabled(True)
    halo.setColor(QColor("white"))
    text = QgsTextFormat()
    font = text.font()
    font.setBold(True)
    text.setFont(font)
    text.setSize(12)
    text.setColor(QColor(RANK_COLOURS[0]).darker(160))
    text.setBuffer(halo)
    settings = QgsPalLayerSettings()
    settings.fieldName = "rank"
    names = layer.fields().lookupField("name")
    held = layer.uniqueValues(names) if names >= 0 and not last else ()
    if any(name and not re.match(WAY, name) for name in held):
        text.setSize(10)
        settings.fieldName, settings.isExpression, settings.autoWrapLength = _LABEL, True, 16
    settings.priority = 10
    settings.setFormat(text)
    if last:
        shown = QgsProperty.fromExpression(f'"rank" <= {last}')
        settings.dataDefinedProperties().setProperty(QgsPalLayerSettings.Property.Show, shown)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(settings))
    layer.setLabelsEnabled(True)


def set_aliases(layer: QgsVectorLayer, aliases: Mapping[str, str]) -> None:
    for index, name in enumerate(layer.fields().names()):
        if name in aliases:
            layer.setFieldAlias(index, _tr(aliases[name]))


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
