"""A layer's categories counted, removed and renamed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import NDArray
from ..attributes.labels import label_key
from ..attributes.vectors import Attributes, offsets
from ..embedding.counts import check_points
from ..regions.points import Points


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """How many points have each label of a layer. Topics are not `worded`: a name means nothing."""

    points: Mapping[str, float]
    worded: bool

    @classmethod
    def of(cls, points: Points) -> LabelCounts:
        check_points(points)
        attributes = points.attributes
        counts = np.bincount(attributes.categories, attributes.values, len(attributes.keys))
        held = {label: count for label, count in zip(attributes.labels, counts.tolist()) if count}
        return cls(held, bool((attributes.values == 1).any()))


@dataclass(frozen=True)
class CategoryEdits:
    """The keys whose points are `dropped`, and new labels for some keys."""

    dropped: frozenset[str] = frozenset()
    renamed: tuple[tuple[str, str], ...] = ()

    def apply(self, points: Points) -> Points:
        """The edited layer. Points that lose all their categories are gone."""
        if self.dropped:
            points = _without(points, self.dropped)
        if self.renamed:
            points = Relabelling(points.attributes, dict(self.renamed)).apply(points)
        return points


class Relabelling:
    """New labels for the keys of some attributes. Categories that get one label become one."""

    def __init__(self, attributes: Attributes, labels: Mapping[str, str]) -> None:
        pairs = [
            (label_key(labels[key]), labels[key]) if key in labels else (key, label)
            for key, label in zip(attributes.keys, attributes.labels)
        ]
        names = dict(sorted(pairs, reverse=True))
        self._keys = tuple(sorted(names))
        self._labels = tuple(names[key] for key in self._keys)
        column = {key: index for index, key in enumerate(self._keys)}
        self._columns = np.array([column[key] for key, _ in pairs], dtype=np.int32)

    def apply(self, points: Points) -> Points:
        """Points over those attributes' categories, relabelled."""
        old = points.attributes
        new = replace(
            old, keys=self._keys, labels=self._labels, categories=self._columns[old.categories]
        )
        merges = len(self._keys) < len(old.keys) and (np.diff(old.starts) > 1).any()
        return replace(points, attributes=_once_each(new) if merges else new)


def _once_each(attributes: Attributes) -> Attributes:
    """A point that had two labels of one group has the group once. Topics' values add up."""
    (labels,) = (attributes.values == 1).nonzero()
    pairs = attributes.owners()[labels] * len(attributes.keys) + attributes.categories[labels]
    kept = attributes.values != 1
    kept[labels[np.unique(pairs, return_index=True)[1]]] = True
    return _entries(attributes, kept)


def _entries(attributes: Attributes, kept: NDArray[np.bool_]) -> Attributes:
    return replace(
        attributes,
        starts=offsets(np.bincount(attributes.owners()[kept], minlength=len(attributes))),
        categories=attributes.categories[kept],
        values=attributes.values[kept],
    )


def _without(points: Points, dropped: frozenset[str]) -> Points:
    attributes = points.attributes
    kept = np.array([key not in dropped for key in attributes.keys])[attributes.categories]
    remaining = _entries(attributes, kept)
    rows = np.flatnonzero((np.diff(remaining.starts) > 0) | (np.diff(attributes.starts) == 0))
    return replace(points, attributes=remaining).take(rows)
