"""A run's settings in words, for a reader who knows no parameter by name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...core.attributes.labels import label_text
from ...core.language import tr, tr_later
from ..parameters import kinds
from ..parameters.rules import has_effect

# Where the dialog's label speaks to the one who fills it in.
_LABELS = {
    "QUERY": tr_later("Query"),
    "REFERENCE": tr_later("Points of the query"),
    "EXTENT": tr_later("Searched area"),
    "INSIDE": tr_later("Searched area"),
    "LAYOUT": tr_later("Weight of the arrangement, from 0 to 1"),
    "NAMES": tr_later("Source of the names"),
    "RADIUS": tr_later("Radius round any point or line (metres)"),
    "SIZE_RATIO": tr_later("Largest ratio between a side of a place and of the query"),
}


def settings_in_words(
    rows: Iterable[kinds.Parameter], arguments: kinds.Arguments
) -> list[tuple[str, str]]:
    """The label and the value of each input that was set and has an effect."""
    inputs = [row for row in rows if not row.OUTPUT]
    # A rule may ask for a parameter that this algorithm lacks.
    given = defaultdict(lambda: None, {row.name: row.default for row in inputs}, **arguments)
    used = [row for row in inputs if _is_set(row, given[row.name]) and has_effect(row, given)]
    return [(tr(_LABELS.get(row.name, row.label)), _words(row, given[row.name])) for row in used]


def _is_set(row: kinds.Parameter, value: Any) -> bool:
    """A value of 0 or "off" counts where it is a choice worth naming."""
    chosen = isinstance(row, kinds.ChoiceParameter) or bool(row.default)
    return bool(value) or (chosen and value is not None)


def _words(row: kinds.Parameter, value: Any) -> str:
    if isinstance(row, kinds.ChoiceParameter):
        return kinds.tr(row.options[value])
    if isinstance(row, kinds.FlagParameter):
        return tr("Yes") if value else tr("No")
    if isinstance(row, kinds.NumberParameter):
        return f"{value:,.10g}"
    if isinstance(row, kinds.FileParameter):
        # A client needs none of this computer's folders.
        return Path(getattr(value, "path", value)).name
    if isinstance(row, kinds.MatrixParameter):
        cells = [cell for each in value for cell in (each if isinstance(each, tuple) else [each])]
        width = len(row.columns)
        lines = (cells[start : start + width] for start in range(0, len(cells), width))
        return "; ".join(" / ".join(filter(None, map(label_text, line))) for line in lines)
    if isinstance(value, Mapping):
        return "; ".join(f"{label} → {group}" for label, group in value.items())
    return ", ".join(map(_name, value if isinstance(value, (tuple, list)) else [value]))


def _name(value: Any) -> str:
    """A field's name, or a layer's. Shapes that belong to no layer have none to give."""
    if isinstance(value, str):
        return value
    drawn = getattr(value, "identity", True) is None
    return tr("Marked on the map") if drawn else str(value.name)
