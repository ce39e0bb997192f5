"""The user's own names and notes for places, and the places struck out. The project saves them."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from qgis.core import QgsGeometry, QgsProject
from qgis.PyQt.QtCore import QObject

from ....core.gis.outputs.results import MappedAnswer
from .settings import Shape

_ENTRY = ("SimilarRegions", "marks")
_VERSION = 1
# A refined search finds a place again with slightly other edges. It shares this much of both.
_SAME_PLACE = 0.5


@dataclass(frozen=True)
class Mark:
    place: Shape
    name: str = ""
    note: str = ""
    struck: bool = False


class Marks(QObject):
    """A mark belongs to the ground, so it outlasts the search in which it was made."""

    def __init__(self, project: QgsProject, parent: QObject) -> None:
        super().__init__(parent)
        self._project = project
        self._marks: list[Mark] = []

    def load(self) -> str:
        """Take the project's marks. Returns a warning if they cannot be used."""
        text, found = self._project.readEntry(*_ENTRY)
        self._marks = []
        try:
            saved: Any = json.loads(text) if found else {"version": _VERSION, "marks": []}
            if saved["version"] > _VERSION:
                return self.tr(
                    "This project's names and notes were saved by a newer version of Similar "
                    "Regions. Update the plugin to see them."
                )
            self._marks = list(map(_restored, saved["marks"]))
        except (LookupError, TypeError, ValueError):
            return self.tr("This project's names and notes for places are damaged.")
        return ""

    def edit(self, result: MappedAnswer, row: int, **changes: Any) -> None:
        """Change the mark of one of an answer's places."""
        place, old = Shape.of(result.places[row], result.crs), self._by_row(result).get(row)
        new = replace(old or Mark(place), place=place, **changes)
        self._marks = [mark for mark in self._marks if mark is not old]
        if new != Mark(place):
            self._marks.append(new)
        marks = list(map(asdict, self._marks))
        self._project.writeEntry(*_ENTRY, json.dumps({"version": _VERSION, "marks": marks}))

    def applied(self, result: MappedAnswer) -> MappedAnswer:
        """An answer with the marks of its places."""
        marks, rows = self._by_row(result), range(len(result.places))
        return replace(
            result,
            names=[(row in marks and marks[row].name) or result.names[row] for row in rows],
            notes=[marks[row].note if row in marks else "" for row in rows],
            struck=frozenset(row for row, mark in marks.items() if mark.struck),
        )

    def _by_row(self, result: MappedAnswer) -> dict[int, Mark]:
        """Each mark goes to one place at most, and each place gets the mark that fits it best."""
        pairs = []
        for number, mark in enumerate(self._marks):
            marked = mark.place.geometry(result.crs, self._project)
            fits = ((_fit(marked, place), number, row) for row, place in enumerate(result.places))
            pairs += [pair for pair in fits if pair[0] > _SAME_PLACE]
        chosen: dict[int, int] = {}
        for _, number, row in sorted(pairs, reverse=True):
            if number not in chosen.values():
                chosen.setdefault(row, number)
        return {row: self._marks[number] for row, number in chosen.items()}


def _fit(first: QgsGeometry, second: QgsGeometry) -> float:
    if first.isEmpty() or not first.boundingBoxIntersects(second):
        return 0
    return float(first.intersection(second).area() / (max(first.area(), second.area()) or 1))


def _restored(saved: dict[str, Any]) -> Mark:
    place = Shape(str(saved["place"]["wkt"]), str(saved["place"]["crs"]))
    return Mark(place, str(saved["name"]), str(saved["note"]), bool(saved["struck"]))
