"""Which fields describe a point, and how they become its vector and weight."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ..arrays import NDArray
from ..errors import InputError, LimitError
from ..language import tr
from ..limits import MAX_CATEGORIES
from ..progress import Progress
from .columns import LabelColumn, LabelRules, read_labels
from .labels import UNLABELLED, label_key
from .numbers import read_numbers
from .onehot import label_vectors
from .roles import each_in_one_place, mostly_unique
from .topic import read_topics, side_by_side, topic_vectors
from .vectors import Attributes

Columns = Mapping[str, Sequence[Any]]

_LISTED = 12
_KINDS = "Choose a field of kinds, such as a shop type."


class FieldEncoder(Hashable, Protocol):
    """Turns columns into vectors. Encoders are hashable, and equal ones share a cached reading."""

    @property
    def names(self) -> Sequence[str]:
        """The fields to read."""

    @property
    def numbers(self) -> Sequence[str]:
        """The fields that are read as numbers."""

    def vectors(
        self, columns: Columns, rows: int, progress: Progress
    ) -> tuple[Attributes, NDArray[np.float64]]:
        """A vector and a weight for each row. Rows without a positive weight are skipped."""


@dataclass(frozen=True)
class AttributeFields:
    """Label fields, topic fields and a weight field. With none, only the pattern counts.

    `separator`, `members` and `raw` are the `LabelRules` of the label fields.
    """

    categories: Sequence[str] = ()
    separator: str = ""
    topics: Sequence[str] = ()
    weight: str = ""
    members: Sequence[str] = ()
    raw: bool = False

    def __post_init__(self) -> None:
        for name in ("categories", "topics", "members"):
            object.__setattr__(self, name, tuple(dict.fromkeys(getattr(self, name))))

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> AttributeFields:
        """From `asdict`. Version 1 of an atlas knew no `raw`, and read every label so."""
        categories, topics = (tuple(map(str, saved[name])) for name in ("categories", "topics"))
        members = tuple(map(str, saved.get("members", ())))
        raw = bool(saved.get("raw", True))
        return cls(categories, str(saved["separator"]), topics, str(saved["weight"]), members, raw)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.categories, *self.numbers)

    @property
    def numbers(self) -> tuple[str, ...]:
        return (*self.topics, *filter(None, [self.weight]))

    def among(self, names: Collection[str]) -> AttributeFields:
        """These fields in a table with other `names`, which may store a struct in another way.

        GDAL gives each member of a Parquet struct a field of its own, as in `taxonomy.primary`.
        """
        spelled = {name.casefold() for name in names}
        wanted = [f".{member.casefold()}." for member in self.members]
        categories, members, split = list[str](), list[str](), False
        for name in self.categories:
            key, (top, _, member) = name.casefold(), name.partition(".")
            inner = [each for each in names if each.casefold().startswith(f"{key}.")]
            taken = [n for n in inner if any(m in f"{n.casefold()[len(key) :]}." for m in wanted)]
            if key not in spelled and inner:
                categories, split = categories + (taken or inner), True
            elif key not in spelled and top.casefold() in spelled:
                categories, members = [*categories, top], [*members, member]
            else:
                categories.append(name)
        kept = () if split else self.members
        return replace(self, categories=categories, members=(*kept, *members))

    def by_name(
        self, weights: Mapping[str, float], legend: Callable[[str], Mapping[str, str]]
    ) -> dict[str, float]:
        """Weights of categories, each under its name if it was given under its code."""
        names: dict[str, str] = {}
        for field in self.categories if weights and not self.raw else ():
            names |= legend(field)
        shown = set(map(label_key, names.values()))
        codes = {code: name for code, name in names.items() if code not in shown}
        return {codes.get(label_key(label), label): weight for label, weight in weights.items()}

    def vectors(
        self, columns: Columns, rows: int, progress: Progress
    ) -> tuple[Attributes, NDArray[np.float64]]:
        attributes, weights, _ = self.read(columns, rows, progress)
        return attributes, weights

    def read(
        self, columns: Columns, rows: int, progress: Progress
    ) -> tuple[Attributes, NDArray[np.float64], dict[str, LabelColumn]]:
        """The `vectors`, and how each label field was read."""
        weights = np.ones(rows)
        if self.weight:
            weights = read_numbers(columns[self.weight], self.weight, progress)
        if self.topics and not self.categories:
            return self._topics(columns, (), progress), weights, {}
        labels, read = self._labels(columns, rows, progress)
        if self.topics:
            labels = side_by_side(labels, self._topics(columns, labels.keys, progress))
        return labels, weights, read

    def _labels(
        self, columns: Columns, rows: int, progress: Progress
    ) -> tuple[Attributes, dict[str, LabelColumn]]:
        names = ", ".join(f"“{name}”" for name in self.categories)
        rules = LabelRules(self.separator, self.members, self.raw)
        too_many = LimitError(
            tr(
                "The category fields ({}) hold more than {:,} labels, which is the limit. "
                "Choose fields of kinds, not of unique names or ids."
            ).format(names, MAX_CATEGORIES)
        )
        try:
            read = {
                name: read_labels(columns[name], rules, MAX_CATEGORIES, progress)
                for name in self.categories
            }
        except LimitError:
            raise too_many from None
        labels = label_vectors(list(read.values()) or [read_labels([None] * rows, rules)])
        if len(labels.keys) - (labels.keys[0] == UNLABELLED) > MAX_CATEGORIES:
            raise too_many
        _remark_on(read, rules, progress)
        if self.categories and labels.keys == (UNLABELLED,):
            progress.warn(
                tr("No point has a label in {}, so only their pattern counts.").format(names)
            )
        return labels, read

    def _topics(self, columns: Columns, taken: Sequence[str], progress: Progress) -> Attributes:
        found = read_topics({name: columns[name] for name in self.topics}, progress)
        topics = {
            f"{name} (topic)" if label_key(name) in taken else name: numbers
            for name, numbers in found.items()
        }
        missing = sum(int((~np.isfinite(numbers)).sum()) for numbers in topics.values())
        if missing:
            progress.warn(
                tr("{:,} topic values are missing or infinite, and count as 0.").format(missing)
            )
        vectors = topic_vectors(topics)
        if not len(vectors.values):
            raise InputError(
                tr(
                    "The topic fields ({}) hold nothing but zeros and missing values. Choose "
                    "other fields."
                ).format(", ".join(self.topics))
            )
        return vectors


def _remark_on(columns: Mapping[str, LabelColumn], rules: LabelRules, progress: Progress) -> None:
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
    columns: Mapping[str, LabelColumn], lonlat: NDArray[np.float64], progress: Progress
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
                "Some lists in the field “{}” are cut short, so only their whole items count. "
                "One begins “{}”. A shapefile cuts text after 254 letters: use the original "
                "data, or save it as a GeoPackage."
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
