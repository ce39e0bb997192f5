"""The layer that gives results their names."""

from __future__ import annotations

from .kinds import Control, FieldParameter, LayerParameter

NAMES = LayerParameter(
    "NAMES",
    "Districts or place names, to name the results",
    "Each result is named after the district that holds most of it, or after the nearest place "
    "name. Results of one name are told apart by their side, such as north.",
    details="It fills the field `name` of the output.",
    unset="no names",
    dispensable=True,
    control=Control("Names from", "Results"),
)
NAME_FIELD = FieldParameter(
    "NAME_FIELD",
    "Field of the names",
    "This field of that layer holds the names. Without it, a field such as “name” or “district” "
    "is taken.",
    unset="automatic",
    parent="NAMES",
    control=Control("Name field", "Results"),
    needs=lambda given: given["NAMES"],
)

NAMING = (NAMES, NAME_FIELD)
