"""The groups that the user has given to labels in the dock, as the crosswalk of a search."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from qgis.core import QgsVectorLayer

from ....core.attributes.labels import label_key, label_text
from ....core.gis.jobs.labels import table_output

Rows = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Corrections:
    """Rows of label and group."""

    rows: Rows

    def to_layer(self, name: str) -> QgsVectorLayer:
        return table_output({"label": str, "group": str}, self.rows).to_layer(name)

    def describe(self) -> str:
        return "; ".join(f"{label} → {group}" for label, group in self.rows)


def corrected(rows: Iterable[tuple[str, str]], changes: Mapping[str, str]) -> Rows:
    """The rows with other groups for some labels. A blank group takes a correction back."""
    keys = set(map(label_key, changes))
    kept = [row for row in rows if label_key(row[0]) not in keys]
    new = [(label, label_text(group)) for label, group in changes.items() if label_text(group)]
    return tuple(sorted(kept + new))
