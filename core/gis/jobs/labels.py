"""How the labels of one layer or two are matched, as a table that the user can correct."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from qgis.core import QgsCoordinateReferenceSystem, QgsWkbTypes

from ...attributes.fields import FieldEncoder
from ...attributes.labels import UNLABELLED, label_key
from ...attributes.lexicon import load_lexicon, match_labels
from ...finder import Similarity
from ...finder.vocabulary import LabelCounts
from ...language import tr
from ...progress import SILENT, Progress
from ..outputs.features import Output, joined_fields, make_feature, make_field
from ..sources.reading import read_layer
from ..sources.snapshot import Snapshot


class LabelRow(NamedTuple):
    """A label, with its points in both layers together and in each."""

    label: str
    group: str
    confidence: float
    points: int
    in_input: int
    in_ref: int
    # 1 if both layers have points in its group, or with one layer, if it has company there.
    matched: int


_FIELDS = {"label": str, "group": str, "confidence": float} | dict.fromkeys(
    LabelRow._fields[3:], int
)


@dataclass(frozen=True)
class LabelTable:
    """The largest group comes first. `layers` names the searched layer, and any reference."""

    layers: tuple[str, ...]
    rows: list[LabelRow]

    def summary(self) -> str:
        groups = len({row.group for row in self.rows})
        text = f"Labels: {len(self.rows):,}. Groups: {groups:,}."
        if len(self.layers) == 1:
            return text
        alone = [row for row in self.rows if not row.matched]
        first, second = (
            sum(map(points, alone)) / max(sum(map(points, self.rows)), 1)
            for points in (attrgetter("in_input"), attrgetter("in_ref"))
        )
        return tr(
            "{} {:.0%} of the points of “{}” and {:.0%} of those of “{}” have a label with "
            "no match in the other layer."
        ).format(text, first, self.layers[0], second, self.layers[1])

    def output(self) -> Output:
        return table_output(_FIELDS, self.rows)


def table_output(kinds: Mapping[str, type], rows: Iterable[Sequence[Any]]) -> Output:
    """Rows without geometry, under the fields of these names and types."""
    fields = joined_fields(make_field(name, kind) for name, kind in kinds.items())
    features = (make_feature(fields, row) for row in rows)
    return Output(fields, QgsWkbTypes.Type.NoGeometry, QgsCoordinateReferenceSystem(), features)


def match_categories(
    layer: Snapshot,
    reference: Snapshot | None,
    fields: FieldEncoder,
    similarity: Similarity,
    progress: Progress = SILENT,
) -> LabelTable:
    """The groups that a search of `layer` counts, for a query from `reference`."""
    layers = (
        [layer] if reference is None or reference.identity == layer.identity else [layer, reference]
    )
    share = 0.8 / len(layers)
    counted = [
        LabelCounts.of(read_layer(each, fields, progress.part(at * share, (at + 1) * share)).points)
        for at, each in enumerate(layers)
    ]
    searched, other = counted[0].points, counted[1].points if len(layers) > 1 else None
    worded = all(counts.worded for counts in counted)
    use_lexicon = similarity.match_labels and similarity.measure.definition.joins_labels
    crosswalk, lexicon = similarity.crosswalk, load_lexicon(similarity.network.lexicon_name)
    groups = match_labels(searched, other, crosswalk, use_lexicon and worded, lexicon)
    progress.step(0.9)
    sides = [
        {label_key(label): round(n) for label, n in (side or {}).items()}
        for side in (searched, other)
    ]
    held = [{groups.groups[key] for key in side} for side in sides]
    members = Counter(groups.groups.values())
    rows = []
    for key, label in groups.spellings.items():
        group, here, there = groups.groups[key], sides[0].get(key, 0), sides[1].get(key, 0)
        matched = members[group] > 1 if other is None else group in held[0] and group in held[1]
        if key != UNLABELLED:
            sure = round(groups.confidence_of(label), 2)
            rows.append(LabelRow(label, group, sure, here + there, here, there, int(matched)))
    _warn_of_strangers(
        [label for label in crosswalk if label_key(label) not in groups.groups], progress
    )
    sizes: Counter[str] = Counter()
    for row in rows:
        sizes[row.group] += row.points
    rows.sort(key=lambda row: (-sizes[row.group], row.group, -row.points, row.label))
    return LabelTable(tuple(each.name for each in layers), rows)


def _warn_of_strangers(labels: list[str], progress: Progress) -> None:
    if labels:
        progress.warn(
            tr(
                "Labels of the crosswalk that no point has: {:,}, such as “{}”. Those rows have "
                "no effect."
            ).format(len(labels), labels[0])
        )
