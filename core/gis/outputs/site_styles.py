"""How the outputs of a study of sites look."""

from __future__ import annotations

from collections.abc import Iterable

from qgis.core import QgsRasterLayer, QgsRuleBasedRenderer, QgsSymbol, QgsVectorLayer, QgsWkbTypes
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QColor

from ...analysis.sites.drivers import number_text
from ...language import tr_later
from .styles import LABELLED_RANKS, RANK_COLOURS, label_ranks, set_aliases, shade_between

_ALIASES = {
    "candidate": tr_later("Candidate id"),
    "site": tr_later("Site id"),
    "rank": tr_later("Rank"),
    "predicted": tr_later("Predicted"),
    "low": tr_later("Low end of the 80% range"),
    "high": tr_later("High end of the 80% range"),
    "like": tr_later("Most like these sites"),
    "drivers": tr_later("Why"),
    "stable": tr_later("Stays near the top"),
    "worst_rank": tr_later("Worst rank with another radius"),
    "allowed": tr_later("Keeps the rules on where"),
    "fold": tr_later("Fold"),
    "actual": tr_later("Actual"),
    "baseline": tr_later("Points within the radius"),
    "surprise": tr_later("Surprise"),
}
# A rule's label, its expression, its colour and the size of its marker in millimetres.
Class = tuple[str, str, str, float]


def style_prospects(layer: QgsVectorLayer) -> None:
    """Larger and darker for better ranks, with the best ones labelled."""
    last, classes = layer.maximumValue(layer.fields().lookupField("rank")) or 1, []
    for first, end, colour, size in zip(
        (1, 4, 11, 51), (3, 10, 50, last), RANK_COLOURS, (5, 4, 3, 2)
    ):
        if first <= last:
            label = _tr("Rank {}").format(f"{first}–{min(end, last)}" if first < last else first)
            classes.append((label, f'"rank" >= {first} AND "rank" <= {end}', colour, size))
    _classify(layer, classes)
    layer.setDisplayExpression('concat("rank", \': \', "drivers")')
    label_ranks(layer, LABELLED_RANKS)


def style_backtest(layer: QgsVectorLayer) -> None:
    """The sites that did much better or worse than predicted stand out."""
    classes = [
        (_tr("Better than expected"), '"surprise" > 1', "#009e73", 4),
        (_tr("Worse than expected"), '"surprise" < -1', "#d55e00", 4),
        (_tr("Other sites"), 'coalesce(abs("surprise"), 0) <= 1', "#9aa5b1", 2.5),
    ]
    _classify(layer, classes)


def style_predictions(layer: QgsRasterLayer) -> None:
    """Clear for the poorer half of the ground, and darkest for the best hundredth."""
    least, best = layer.dataProvider().cumulativeCut(1, 0.5, 0.995, sampleSize=4_000_000)
    if best > least:
        shade_between(layer, least, best, number_text)


def _classify(layer: QgsVectorLayer, classes: Iterable[Class]) -> None:
    set_aliases(layer, _ALIASES)
    root = QgsRuleBasedRenderer.Rule(None)
    for label, rule, colour, size in classes:
        symbol = QgsSymbol.defaultSymbol(layer.geometryType())
        if symbol is None:
            return
        symbol.setColor(QColor(colour))
        if layer.geometryType() == QgsWkbTypes.GeometryType.PointGeometry:
            symbol.setSize(size)
            symbol.symbolLayer(0).setStrokeColor(QColor("white"))
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, rule, label))
    layer.setRenderer(QgsRuleBasedRenderer(root))
    layer.triggerRepaint()


def _tr(text: str) -> str:
    return QCoreApplication.translate("SimilarRegions", text)
