"""Which fields describe a point, and how they become its vector and weight."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ...arrays import NDArray
from ...attributes.columns import LabelColumn, LabelRules, read_labels
from ...attributes.labels import UNLABELLED, label_key
from ...attributes.numbers import read_numbers
from ...attributes.onehot import label_vectors
from ...attributes.topic import read_topics, side_by_side, topic_vectors
from ...attributes.vectors import Attributes
from ...errors import InputError, LimitError
from ...language import tr
from ...limits import MAX_CATEGORIES
from ...progress import Progress
from .remarks import remark_on
from .snapshot import Snapshot

Columns = Mapping[str, Sequence[Any]]


class FieldEncoder(Hashable, Protocol):
    """Turns columns into vectors. Encoders are hashable, and equal ones share a cached reading."""

    @property
    def names(self) -> Sequence[str]:
        """The fields to read."""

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
        categories, topics, members = (
            tuple(map(str, names))
            for names in (saved["categories"], saved["topics"], saved.get("members", ()))
        )
        raw = bool(saved.get("raw", True))
        return cls(categories, str(saved["separator"]), topics, str(saved["weight"]), members, raw)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.categories, *self.topics, *filter(None, [self.weight]))

    def by_name(self, weights: Mapping[str, float], layer: Snapshot) -> dict[str, float]:
        """Weights of categories, each under its name if it was given under its code."""
        names: dict[str, str] = {}
        for field in self.categories if weights and not self.raw else ():
            names |= layer.legend(field)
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
        weights = read_numbers(columns[self.weight], self.weight) if self.weight else np.ones(rows)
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
        remark_on(read, rules, progress)
        if self.categories and labels.keys == (UNLABELLED,):
            progress.warn(
                tr("No point has a label in {}, so only their pattern counts.").format(names)
            )
        return labels, read

    def _topics(self, columns: Columns, taken: Sequence[str], progress: Progress) -> Attributes:
        topics = {
            f"{name} (topic)" if label_key(name) in taken else name: numbers
            for name, numbers in read_topics({name: columns[name] for name in self.topics}).items()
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
