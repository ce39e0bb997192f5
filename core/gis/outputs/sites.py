"""A study of sites as styled layers: the ranked places, their impact, and the back-test."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsRasterLayer,
    QgsRuleBasedRenderer,
    QgsSymbol,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QColor

from ...analysis.sites import Prospect
from ...analysis.sites.drivers import number_text
from ...language import tr_later
from ...regions.zones import Frame
from ..projection import wgs84
from .features import Output, common_type, joined_fields, make_feature, make_field, typed_as
from .results import short_number, short_text
from .styles import LABELLED_RANKS, RANK_COLOURS, label_ranks, set_aliases, shade_between

if TYPE_CHECKING:
    from ..jobs.sites import SitesAnswer, Spots

_RANGE = {"predicted": float, "low": float, "high": float}
_GAINS = dict.fromkeys(("loss", "net", "net_low", "net_high"), float)
_IMPACT_FIELDS = {"rank": int, "site": int, "loss": float, "site_name": str, "share": float}
_TRIAL_FIELDS = {"name": str, **_RANGE, **_GAINS, "drivers": str, "against": str}
# What a reader wants first.
_PROSPECT_FIELDS = {
    "rank": int,
    "name": str,
    **_RANGE,
    **_GAINS,
    "lon": float,
    "lat": float,
    "drivers": str,
    "against": str,
    "like": str,
    "stable": bool,
    "worst_rank": int,
    "tested": bool,
}
_BACKTEST_FIELDS = {
    "site": int,
    "fold": int,
    "actual": float,
    **_RANGE,
    "baseline": float,
    "surprise": float,
}


def prospects_output(answer: SitesAnswer) -> Output:
    """Every candidate as it is, or else the proposals in the CRS of the points."""
    kinds = dict(_PROSPECT_FIELDS)
    if answer.candidates:
        # A candidate's own fields of these names stay as they are.
        own = {name.lower() for name in answer.candidates.layer.fields.names()}
        for name in own & {"lon", "lat"} | (set() if answer.request.naming else {"name"}):
            del kinds[name]
    rows = list(_values(answer, kinds))
    if answer.candidates:
        rows = [[*row, each.allowed] for row, each in zip(rows, answer.prospects)]
        kinds = {"candidate": int, **kinds, "allowed": bool}
        return _copied(answer.candidates, kinds, dict(zip(answer.candidates.rows, rows)))
    fields = joined_fields(make_field(*each) for each in kinds.items())
    features = [make_feature(fields, *each) for each in zip(rows, answer.points)]
    return Output(fields, QgsWkbTypes.Type.Point, answer.request.layer.crs, features)


def backtest_output(answer: SitesAnswer) -> Output:
    """Every site as it is, with what was predicted for it when it was left out."""
    test, rows = answer.study.backtest, answer.study.rows.tolist()
    actual = np.full(len(rows), np.nan) if test.actual is None else test.actual
    columns = actual, test.predicted, test.low, test.high, test.baseline, test.surprise
    values = [
        [fold or None, None if math.isnan(own) else own, *map(_cell, numbers)]
        for fold, (own, *numbers) in zip(test.fold.tolist(), np.column_stack(columns).tolist())
    ]
    of_site, firsts = dict(zip(rows, values)), answer.study.setting.same.tolist()
    of_row = {
        row: of_site[first] for row, first in zip(answer.sites.rows, firsts) if first in of_site
    }
    return _copied(answer.sites, _BACKTEST_FIELDS, of_row)


def impact_output(answer: SitesAnswer) -> Output:
    """A table of what each place takes from each existing site."""
    fields, spots = (
        joined_fields(make_field(*each) for each in _IMPACT_FIELDS.items()),
        answer.sites,
    )
    names, performance = answer.study.sites.names, answer.study.setting.performance

    def rows() -> Iterator[QgsFeature]:
        for place in sorted(answer.prospects, key=lambda place: place.rank):
            for row, loss in place.losses.items():
                has = math.nan if performance is None else float(performance[row])
                site, share = spots.features[spots.rows[row]].id(), loss / has if has > 0 else None
                yield make_feature(
                    fields, [place.rank, site, *map(_cell, (loss, names[row], share))]
                )

    return Output(fields, QgsWkbTypes.Type.NoGeometry, QgsCoordinateReferenceSystem(), rows())


def trials_layer(name: str) -> QgsVectorLayer:
    """An empty layer for the trial sites that a user keeps."""
    fields = joined_fields(make_field(*each) for each in _TRIAL_FIELDS.items())
    layer = Output(fields, QgsWkbTypes.Type.Point, wgs84(), []).to_layer(name)
    _classify(layer, [(name, "", "#0b6e99", 3.5)])
    return layer


def add_trial(layer: QgsVectorLayer, place: Prospect, frame: Frame) -> None:
    """Add a place to a `trials_layer`, whose fields the user may have changed."""
    ((lon, lat),) = frame.unproject(np.array([place.xy])).tolist()
    feature, provider = QgsFeature(layer.dataProvider().fields()), layer.dataProvider()
    feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY((lon + 180) % 360 - 180, lat)))
    cells = {name: _cell(getattr(place, name)) for name in _TRIAL_FIELDS if name != "name"}
    cells["name"] = _tr("Trial {}").format(provider.featureCount() + 1)
    for name in cells.keys() & provider.fields().names():
        feature[name] = cells[name]
    provider.addFeatures([feature])
    layer.updateExtents()
    layer.dataChanged.emit()
    layer.triggerRepaint()


def _values(answer: SitesAnswer, fields: Iterable[str]) -> Iterator[list[Any]]:
    sites, names = answer.study.sites.names, answer.districts if answer.candidates else answer.names
    lonlat = answer.frame.to_degrees(np.reshape([each.xy for each in answer.prospects], (-1, 2)))
    for place, name, (lon, lat) in zip(answer.prospects, names, lonlat.round(6).tolist()):
        like = ", ".join(sites[row] for row in place.like)
        cells = {"name": _cell(name), "like": _cell(like), "lon": lon, "lat": lat}
        yield [cells[it] if it in cells else _cell(getattr(place, it)) for it in fields]


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return short_text(value) or None
    if isinstance(value, float):
        return None if math.isnan(value) else short_number(value)
    return value


def _copied(spots: Spots, kinds: Mapping[str, type], rows: Mapping[int, list[Any]]) -> Output:
    """A layer's features with their id, the values of their row or else NULLs, and their fields."""
    fields = joined_fields([make_field(*each) for each in kinds.items()], spots.layer.fields)
    kind = common_type(each.geometry() for each in spots.features)
    features, empty = [], [None] * (len(kinds) - 1)
    for row, feature in enumerate(spots.features):
        values = [feature.id(), *rows.get(row, empty), *feature.attributes()]
        features.append(make_feature(fields, values, typed_as(feature.geometry(), kind)))
    return Output(fields, kind, spots.layer.crs, features)


_ALIASES = {
    "candidate": tr_later("Candidate id"),
    "site": tr_later("Site id"),
    "rank": tr_later("Rank"),
    "lon": tr_later("Longitude"),
    "lat": tr_later("Latitude"),
    "predicted": tr_later("Predicted"),
    "low": tr_later("Low end of the 80% range"),
    "high": tr_later("High end of the 80% range"),
    "like": tr_later("Most like these sites"),
    "drivers": tr_later("Why"),
    "against": tr_later("Against it"),
    "loss": tr_later("Loss at the existing sites"),
    "net": tr_later("Net gain"),
    "net_low": tr_later("Low end of the net gain"),
    "net_high": tr_later("High end of the net gain"),
    "stable": tr_later("Stays near the top"),
    "worst_rank": tr_later("Worst rank with another radius"),
    "allowed": tr_later("Keeps the rules on where"),
    "tested": tr_later("On ground that the back-test covers"),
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
