"""A search as its report tells it: what was asked, in words for a reader who knows no parameter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.attributes.labels import label_text
from ...core.explain.document import Question, search_document
from ...core.finder.wishes import read_wishes
from ...core.gis.outputs.results import MappedAnswer
from ...core.language import tr, tr_later
from ...core.progress import SILENT, Progress
from ...core.report.document import Document
from ..parameters import kinds
from ..parameters.kinds import has_effect
from ..parameters.reports import REPORTING
from ..parameters.search import QUERY_NAME, WISHES

# Where the dialog's label speaks to the one who fills it in.
_LABELS = {
    "INPUT": tr_later("Points"),
    "CATEGORY_FIELDS": tr_later("Kinds of point, from the field"),
    "QUERY": tr_later("Reference area"),
    "REFERENCE": tr_later("Points of the reference area"),
    "COUNT": tr_later("Number of results"),
    "EXTENT": tr_later("Searched area"),
    "INSIDE": tr_later("Searched area"),
    "LAYOUT": tr_later("Weight of the arrangement, from 0 to 1"),
    "NAMES": tr_later("Source of the names"),
    "RADIUS": tr_later("Radius round any point or line (metres)"),
    "REGION_SIZE": tr_later("Side of the places (metres)"),
    "WISHES": tr_later("Wishes"),
    "SIZE_RATIO": tr_later("Largest ratio between a side of a place and of the reference area"),
}


@dataclass(frozen=True)
class Story:
    """One run, apart from its results."""

    question: Question
    settings: Sequence[tuple[str, str]]
    warnings: Sequence[str] = ()

    @classmethod
    def of(cls, rows: Iterable[kinds.Parameter], arguments: kinds.Arguments) -> Story:
        """From the values that `read_request` takes."""
        reference, layer, atlas = map(arguments.get, ("REFERENCE", "INPUT", "ATLAS"))
        other = reference and not (layer and layer.identity == reference.identity)
        question = Question(
            layer.name if layer else Path(getattr(atlas, "path", str(atlas))).stem,
            reference.name if reference and other else "",
            bool(arguments.get("LEAST_SIMILAR")),
            bool(atlas) or arguments.get("METHOD") == 1,
            "CANDIDATES" in arguments,
        )
        return cls(question, _settings(rows, arguments))

    def warned(self, warnings: Iterable[str]) -> Story:
        return replace(self, warnings=tuple(warnings))

    def document(
        self,
        results: Sequence[MappedAnswer],
        unanswered: Sequence[tuple[Any, str]] = (),
        progress: Progress = SILENT,
        query_name: str = "",
    ) -> Document:
        """Without the places that are struck out. Safe on a worker."""
        named = [result.kept().named for result in results]
        named = [each.calling(query_name) for each in named] if query_name else named
        document = search_document(self.question, named, unanswered, progress)
        return replace(document, settings=self.settings).warned(self.warnings)


def _settings(rows: Iterable[kinds.Parameter], arguments: kinds.Arguments) -> list[tuple[str, str]]:
    """The label and the value of each input that the user has chosen, and that has an effect."""
    inputs = [row for row in rows if not row.OUTPUT and row not in (*REPORTING, QUERY_NAME)]
    # A rule may ask for a parameter that this algorithm lacks.
    given = defaultdict(lambda: None, {row.name: row.default for row in inputs}, **arguments)
    used = [row for row in inputs if _is_set(row, given[row.name]) and has_effect(row, given)]
    pairs = [(tr(_LABELS.get(row.name, row.label)), _words(row, given[row.name])) for row in used]
    return [pair for pair in pairs if pair[1]]


def _is_set(row: kinds.Parameter, value: Any) -> bool:
    """The measure and the radius are worth naming even at their defaults."""
    if value is None or (value == row.default and row.name not in ("MEASURE", "RADIUS")):
        return False
    return bool(value) or bool(row.default) or isinstance(row, kinds.ChoiceParameter)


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
    if row is WISHES:
        return "; ".join(wish.text for wish in read_wishes(value))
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
