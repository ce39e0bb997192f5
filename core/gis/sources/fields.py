"""Which fields describe a point, and how they become its vector and weight."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

import numpy as np

from ...arrays import NDArray
from ...attributes.labels import UNLABELLED, cell_labels, label_key
from ...attributes.numbers import read_numbers
from ...attributes.onehot import one_hot
from ...attributes.topic import read_topics, side_by_side, topic_vectors
from ...attributes.vectors import Attributes
from ...errors import InputError, LimitError
from ...limits import MAX_CATEGORIES
from ...progress import Progress

Columns = Mapping[str, Sequence[Any]]

# Fewer rows than this may all differ by chance.
_ENOUGH_ROWS = 20
_SAMPLE = 20_000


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
    """Label fields, topic fields and a weight field. With none, only the pattern counts."""

    categories: Sequence[str] = ()
    separator: str = ""
    topics: Sequence[str] = ()
    weight: str = ""

    def __post_init__(self) -> None:
        for name in ("categories", "topics"):
            object.__setattr__(self, name, tuple(dict.fromkeys(getattr(self, name))))

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.categories, *self.topics, *filter(None, [self.weight]))

    def vectors(
        self, columns: Columns, rows: int, progress: Progress
    ) -> tuple[Attributes, NDArray[np.float64]]:
        weights = read_numbers(columns[self.weight], self.weight) if self.weight else np.ones(rows)
        if not self.topics:
            return self._labels(columns, rows, progress), weights
        if not self.categories:
            return self._topics(columns, (), progress), weights
        labels = self._labels(columns, rows, progress)
        return side_by_side(labels, self._topics(columns, labels.keys, progress)), weights

    def _labels(self, columns: Columns, rows: int, progress: Progress) -> Attributes:
        chosen = [columns[name] for name in self.categories] or [[None] * rows]
        names = ", ".join(f"“{name}”" for name in self.categories)
        distinct = [set(cells) for cells in chosen]
        if _too_many(distinct, self.separator, progress):
            raise LimitError(
                f"The category fields ({names}) hold more than {MAX_CATEGORIES:,} labels, which is "
                "the limit. Choose fields of kinds, not of unique names or ids."
            )
        for name, cells in zip(self.categories, distinct):
            if _mostly_unique(columns[name], len(cells), self.separator):
                progress.warn(
                    f"Nearly every value of the field “{name}” is unique, like a name or an id, so "
                    "places have little in common. Choose a field of kinds, such as a shop type."
                )
        labels = one_hot(*chosen, separator=self.separator)
        if self.categories and labels.keys == (UNLABELLED,):
            progress.warn(f"No point has a label in {names}, so only their pattern counts.")
        joined = next((label for label in labels.labels if ";" in label), None)
        if joined and not self.separator:
            progress.info(f"“{joined}” counts as one label. To split it, set the separator to “;”.")
        broken = next((label for label in labels.labels if "\ufffd" in label), None)
        if broken:
            progress.warn(
                f"Labels such as “{broken}” have unreadable letters, so different ones may count "
                "as one. Set the data source encoding under Layer Properties, Source."
            )
        return labels

    def _topics(self, columns: Columns, taken: Sequence[str], progress: Progress) -> Attributes:
        topics = {
            f"{name} (topic)" if label_key(name) in taken else name: numbers
            for name, numbers in read_topics({name: columns[name] for name in self.topics}).items()
        }
        missing = sum(int((~np.isfinite(numbers)).sum()) for numbers in topics.values())
        if missing:
            progress.warn(f"{missing:,} topic values are missing or infinite, and count as 0.")
        vectors = topic_vectors(topics)
        if not len(vectors.values):
            raise InputError(
                f"The topic fields ({', '.join(self.topics)}) hold nothing but zeros and missing "
                "values. Choose other fields."
            )
        return vectors


def _too_many(distinct: list[set[Any]], separator: str, progress: Progress) -> bool:
    """Stops at the limit, since normalising millions of names would take minutes."""
    keys: set[str] = set()
    for cell in chain.from_iterable(distinct):
        progress.check()
        keys.update(map(label_key, cell_labels(cell, separator)))
        if len(keys) > MAX_CATEGORIES:
            return True
    return False


def _mostly_unique(cells: Sequence[Any], distinct: int, separator: str) -> bool:
    if distinct < max(_ENOUGH_ROWS, 0.8 * (len(cells) - cells.count(None))):
        return False
    # Lists of common labels are unique as cells, too.
    labels = one_hot(cells[:: 1 + len(cells) // _SAMPLE], separator=separator)
    counts = np.bincount(labels.categories)[int(labels.keys[0] == UNLABELLED) :]
    return bool(len(counts) >= max(_ENOUGH_ROWS, 0.8 * counts.sum()))
