"""A study of sites as features: the ranked places, and the back-test of each site."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from qgis.core import QgsWkbTypes

from ...analysis.sites import Prospect
from .features import Output, common_type, joined_fields, make_feature, make_field, typed_as
from .results import short_text

if TYPE_CHECKING:
    from ..jobs.sites import SitesAnswer
    from ..jobs.spots import Spots

_RANGE = {"predicted": float, "low": float, "high": float}
_PROSPECT_FIELDS = {
    "rank": int,
    **_RANGE,
    "like": str,
    "drivers": str,
    "stable": bool,
    "worst_rank": int,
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
    names = answer.study.sites.names
    rows = [_values(each, names) for each in answer.prospects]
    kinds = dict(_PROSPECT_FIELDS)
    # Without a layer of names, a candidate's own field of that name must stay as it is.
    if answer.request.naming or not answer.candidates:
        rows = [[*row, short_text(name) or None] for row, name in zip(rows, answer.districts)]
        kinds["name"] = str
    if answer.candidates:
        rows = [[*row, each.allowed] for row, each in zip(rows, answer.prospects)]
        kinds = {"candidate": int, **kinds, "allowed": bool}
        return _copied(answer.candidates, kinds, dict(zip(answer.candidates.rows, rows)))
    fields = joined_fields(make_field(*each) for each in kinds.items())
    features = [make_feature(fields, *each) for each in zip(rows, answer.points)]
    return Output(fields, QgsWkbTypes.Type.Point, answer.request.layer.crs, features)


def backtest_output(answer: SitesAnswer) -> Output:
    """Every site as it is, with what was predicted for it when it was left out."""
    test, rows = answer.study.backtest, [answer.sites.rows[row] for row in answer.study.rows]
    actual = np.full(len(rows), np.nan) if test.actual is None else test.actual
    columns = actual, test.predicted, test.low, test.high, test.baseline, test.surprise
    values = [
        [fold or None, *(None if math.isnan(each) else each for each in numbers)]
        for fold, numbers in zip(test.fold.tolist(), np.column_stack(columns).tolist())
    ]
    return _copied(answer.sites, _BACKTEST_FIELDS, dict(zip(rows, values)))


def _values(place: Prospect, names: Sequence[str]) -> list[Any]:
    texts = ", ".join(names[row] for row in place.like), place.drivers
    numbers = place.rank, place.predicted, place.low, place.high
    return [*numbers, *map(short_text, texts), place.stable, place.worst_rank]


def _copied(spots: Spots, kinds: Mapping[str, type], rows: Mapping[int, list[Any]]) -> Output:
    """A layer's features with their id, the values of their row or else NULLs, and their fields."""
    fields = joined_fields([make_field(*each) for each in kinds.items()], spots.layer.fields)
    kind = common_type(each.geometry() for each in spots.features)
    features, empty = [], [None] * (len(kinds) - 1)
    for row, feature in enumerate(spots.features):
        values = [feature.id(), *rows.get(row, empty), *feature.attributes()]
        features.append(make_feature(fields, values, typed_as(feature.geometry(), kind)))
    return Output(fields, kind, spots.layer.crs, features)
