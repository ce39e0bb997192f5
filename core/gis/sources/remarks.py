"""What the log and the dock say about a reading."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...attributes.columns import LabelColumn, LabelRules
from ...attributes.kinds import each_in_one_place, mostly_unique
from ...language import tr
from ...progress import Progress
from ...regions.metric import Coordinates

_LISTED = 12
_KINDS = "Choose a field of kinds, such as a shop type."


@dataclass(frozen=True)
class Report:
    """What was read: points, categories, and the rows skipped for each reason.

    Nested category fields have the members `offered`, of which `members` gave the labels.
    """

    points: int
    categories: int
    skipped: dict[str, int]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    offered: tuple[str, ...] = ()
    members: tuple[str, ...] = ()

    def summary(self) -> str:
        text = tr("1 point") if self.points == 1 else tr("{:,} points").format(self.points)
        if self.categories:
            kinds = tr("{} in 1 category") if self.categories == 1 else tr("{} in {:,} categories")
            text = kinds.format(text, self.categories)
        reasons = "; ".join(
            tr("{:,} with {}").format(rows, reason) for reason, rows in self.skipped.items()
        )
        return tr("{}. Rows skipped: {}.").format(text, reasons) if reasons else f"{text}."


def remark_on(columns: Mapping[str, LabelColumn], rules: LabelRules, progress: Progress) -> None:
    """Say how the label fields were read, and what is doubtful about them."""
    missing: Counter[str] = Counter()
    for name, column in columns.items():
        _remark_on_structure(name, column, progress)
        missing += column.missing
        if mostly_unique(len(set(column.keys.values())), sum(column.counts().values())):
            progress.warn(
                tr(
                    "Nearly every value of the field “{}” is unique, like a name or an id, so "
                    "places have little in common. {}"
                ).format(name, tr(_KINDS))
            )
    if missing:
        cells = sum(missing.values())
        progress.info(
            tr(
                "{} {} read as no value, in {}. To keep such words as labels, turn on "
                "“Read labels exactly as they are stored”."
            ).format(
                _listed(sorted(missing)),
                tr("is") if len(missing) == 1 else tr("are"),
                tr("1 cell") if cells == 1 else tr("{:,} cells").format(cells),
            )
        )
    taken = [f".{member.casefold()}." for column in columns.values() for member in column.members]
    lost = [name for name in rules.members if not any(f".{name.casefold()}." in m for m in taken)]
    if lost and not rules.raw:
        offered = [member for column in columns.values() for member in column.offered]
        choice = (
            tr("They have {}.").format(_listed(offered)) if offered else tr("They have no members.")
        )
        progress.warn(tr("The category fields have no member {}. {}").format(_listed(lost), choice))
    labels = sorted(text for column in columns.values() for text in column.keys)
    marks = {";", *(column.mark for column in columns.values())} - {""}
    joined = next(((text, mark) for mark in sorted(marks) for text in labels if mark in text), None)
    if joined and not rules.separator:
        text, mark = joined
        mark = "; |" if mark == ";" and "|" in marks else mark
        progress.info(
            tr("“{}” counts as one label. To split it, set the separator to “{}”.").format(
                text, mark
            )
        )
    broken = next((text for text in labels if "\ufffd" in text), None)
    if broken:
        progress.warn(
            tr(
                "Labels such as “{}” have unreadable letters, so different ones may count as "
                "one. Set the data source encoding under Layer Properties, Source."
            ).format(broken)
        )


def remark_on_places(
    columns: Mapping[str, LabelColumn], lonlat: Coordinates, progress: Progress
) -> None:
    """Warn of fields that say where a point is, and not what it is."""
    for name, column in columns.items():
        if each_in_one_place(column.first_labels(), lonlat):
            progress.warn(
                tr(
                    "Each label of the field “{}” occurs in one place only, like a street name "
                    "or a postcode, so other places cannot share it. {}"
                ).format(name, tr(_KINDS))
            )


def _remark_on_structure(name: str, column: LabelColumn, progress: Progress) -> None:
    unused = [member for member in column.offered if member not in column.members]
    if column.undecided:
        progress.warn(
            tr(
                "No member of the field “{}” seems to hold kinds, so all of them count: {}. "
                "Choose among them under “Members”."
            ).format(name, _listed(column.offered))
        )
    elif column.members:
        others = (
            tr(" Under “Members”, you can also choose {}.").format(_listed(unused))
            if unused
            else ""
        )
        members = _listed(sorted(column.members))
        progress.info(
            tr("The labels of the field “{}” come from {}.{}").format(name, members, others)
        )
    elif column.lists:
        progress.info(
            tr("The field “{}” holds lists, and each of their items is a label.").format(name)
        )
    if column.broken:
        progress.warn(
            tr(
                "Some cells of the field “{}” cannot be read as a list, so each counts as one "
                "label. One begins “{}”. A shapefile cuts text after 254 letters: use the "
                "original data, or save it as a GeoPackage."
            ).format(name, column.broken[:40])
        )
    if column.mark == "|":
        progress.info(
            tr("The field “{}” has several labels in a cell, and is split at “|”.").format(name)
        )
    if column.coded:
        progress.info(
            tr("The codes of the field “{}” are read as the names that QGIS shows.").format(name)
        )


def _listed(names: Iterable[str]) -> str:
    quoted = [f"“{name}”" for name in names]
    more = f" and {len(quoted) - _LISTED:,} more" if len(quoted) > _LISTED else ""
    return ", ".join(quoted[:_LISTED]) + more
