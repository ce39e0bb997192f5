"""The balance of matched controls as a table."""

from __future__ import annotations

import math
from collections.abc import Sequence

from qgis.core import QgsCoordinateReferenceSystem, QgsVectorLayer, QgsWkbTypes

from ...analysis.controls import Difference
from ...language import tr_later
from .features import Output, joined_fields, make_feature, make_field
from .results import short_text
from .styles import set_aliases

_ALIASES = {
    "variable": tr_later("Variable"),
    "unit": tr_later("Unit"),
    "treated": tr_later("Mean of the treated"),
    "candidates": tr_later("Mean of all candidates"),
    "controls": tr_later("Mean of the controls"),
    "before": tr_later("Standardised difference before"),
    "after": tr_later("Standardised difference after"),
}


def balance_output(balance: Sequence[Difference]) -> Output:
    """A row for each variable. What is not known is NULL."""
    kinds = (str, str, *[float] * (len(Difference._fields) - 2))
    fields = joined_fields(map(make_field, Difference._fields, kinds))
    features = []
    for variable, unit, *figures in balance:
        cells = [None if math.isnan(each) else round(each, 6) for each in figures]
        features.append(make_feature(fields, [short_text(variable), unit or None, *cells]))
    return Output(fields, QgsWkbTypes.Type.NoGeometry, QgsCoordinateReferenceSystem(), features)


def style_balance(layer: QgsVectorLayer) -> None:
    set_aliases(layer, _ALIASES)
