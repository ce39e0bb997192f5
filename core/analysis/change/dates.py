"""One layer at two dates, in one vocabulary, and what some areas hold at each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ...arrays import NDArray
from ...attributes.vectors import spans
from ...attributes.wording import short_label
from ...errors import InputError
from ...finder import Similarity
from ...finder.layers import PreparedLayers
from ...finder.vocabulary import CategoryEdits
from ...language import tr
from ...progress import Progress
from ...regions.index import PointIndex
from ...regions.points import Points
from ..areas import Floats, square_size
from ..themes import NO_FAMILY, CategoryTree
from ..wording import figure_text, listed
from .coverage import OneDateGround

Ints = NDArray[np.int64]

# The levels at which points are counted.
GROUP, FAMILY, TOTAL = range(3)
# A batch of areas ends once it has so many points.
_BATCH = 500_000
# Dates are refused, or draw a warning, if such a share of one has labels that the other lacks.
_REFUSED, _REMARKED = 0.5, 0.05


class Shift(NamedTuple):
    """A `subject` at both dates. `expected` is what the whole layer's trend makes of `before`."""

    subject: str
    before: float
    after: float
    expected: float
    unit: str = ""

    def __str__(self) -> str:
        before, after = (figure_text(each) + self.unit for each in (self.before, self.after))
        text = f"{self.subject} {before} → {after}"
        if abs(self.expected - self.before) <= max(0.1 * abs(self.before), 1e-9):
            return text
        expected = round(self.expected) if abs(self.expected) > 2 else round(self.expected, 1)
        return tr("{} ({} expected)").format(text, figure_text(expected))


@dataclass(frozen=True, eq=False)
class Tally:
    """A row for each `subject` that an `area` holds at either date, sorted by area.

    `lump` is the amount that comes or goes with one point. It is 1 unless points have weights.
    """

    area: Ints
    subject: Ints
    before: Floats
    after: Floats
    lump: Floats


@dataclass(frozen=True, eq=False)
class Tallies:
    """A tally for each of the `levels`, and the `points` (dates, areas)."""

    levels: Sequence[Tally]
    points: Ints

    @property
    def count(self) -> int:
        return int(self.points.shape[1])


class Dates:
    """The `earlier` and the `later` points on the ground that both cover, in one vocabulary.

    Categories of weight 0 are gone. `layers` has both dates as one layer, and `xy` its positions.
    `size` is the side of the squares that suit it.
    """

    def __init__(
        self, earlier: Points, later: Points, similarity: Similarity, progress: Progress
    ) -> None:
        given = _in_one_vocabulary(earlier, later)
        # Related categories must not blur into each other here. As one layer, the dates have only
        # their spellings and synonyms joined, so a restaurant that became a pizzeria has changed.
        self.layers = PreparedLayers(Points.joined(given), replace(similarity, embeddings=None))
        self.layers.tell_of_labels(progress)
        dates = [self.layers.seen(points) for points in given]
        if not all(map(len, dates)):
            raise InputError(tr("One of the two dates has no points. Check its layer and filter."))
        self.xy = np.vstack([points.xy for points in dates])
        ground = OneDateGround(dates[0].xy, dates[1].xy)
        beyond = [ground.holds(points.xy) for points in dates]
        if any(each.all() for each in beyond):
            raise InputError(
                tr("The two dates lie in different places. Check the CRS of INPUT and REFERENCE.")
            )
        shared = [points.take(np.flatnonzero(~rows)) for points, rows in zip(dates, beyond)]
        self.earlier, self.later = shared
        _check_labels(given, shared, self.layers, progress)
        self.size = square_size(np.vstack([points.xy for points in shared]))
        self.tree = CategoryTree.of(self.layers, Points.joined(shared))
        # More than the subjects of any level.
        self.width = len(self.tree.names) + len(self.tree.families) + 1
        self._shared = [PointIndex(points.xy, self.size / 4) for points in shared]
        self._beyond = [PointIndex(it.xy[rows], self.size) for it, rows in zip(dates, beyond)]

    def left_out(self, shape: BaseGeometry) -> list[int]:
        """How many points of each date a polygon has on ground that the other does not cover."""
        return [len(index.rows_inside(shape)) if len(index.xy) else 0 for index in self._beyond]

    def subjects_at(self, level: int, groups: Ints) -> Ints:
        """What some groups count for at a level. Those without a family share the first."""
        if level == FAMILY:
            return np.asarray(self.tree.family_of[groups] - NO_FAMILY)
        return groups if level == GROUP else np.zeros_like(groups)

    def tallies(
        self, shapes: Sequence[BaseGeometry], progress: Progress, batch: float = _BATCH
    ) -> Iterator[Tallies]:
        """What some polygons hold at both dates, for about a `batch` of points at a time."""
        waiting, size = [], 0
        for at, shape in enumerate(shapes):
            progress.step(at / len(shapes))
            waiting.append([index.order[index.rows_inside(shape)] for index in self._shared])
            size += sum(map(len, waiting[-1]))
            if size >= batch or at == len(shapes) - 1:
                yield self._tallied(waiting)
                waiting, size = [], 0

    def _tallied(self, batch: Sequence[Sequence[Ints]]) -> Tallies:
        held = np.array([[len(rows) for rows in area] for area in batch], np.int64).T
        width, entries = self.width, []
        for date, layer in enumerate((self.earlier, self.later)):
            rows = np.concatenate([area[date] for area in batch])
            starts, ends = layer.attributes.starts[rows], layer.attributes.starts[rows + 1]
            at, point = spans(starts, ends), np.arange(len(rows), dtype=np.int64)
            point = np.repeat(point, ends - starts)
            groups = self.tree.group_of[layer.attributes.categories[at]]
            amounts = layer.attributes.values[at] * layer.weights[rows][point]
            areas = np.repeat(np.arange(len(batch), dtype=np.int64), held[date])
            entries.append((areas, point, groups, amounts))
        levels = []
        for level in (GROUP, FAMILY, TOTAL):
            keys, lumps = [], []
            for areas, point, groups, amounts in entries:
                # The labels of one point come and go together.
                pairs = point * width + self.subjects_at(level, groups)
                pairs, which = np.unique(pairs, return_inverse=True)
                keys.append(areas[pairs // width] * width + pairs % width)
                lumps.append(np.bincount(which, amounts, len(pairs)))
            cells, which = np.unique(np.concatenate(keys), return_inverse=True)
            before, after = (
                np.bincount(part, lump, len(cells)).astype(np.float64)
                for part, lump in zip(np.split(which, [len(keys[0])]), lumps)
            )
            squares = np.bincount(which, np.square(np.concatenate(lumps)), len(cells))
            lump = squares.clip(1e-300) / (before + after).clip(1e-150)
            levels.append(Tally(cells // width, cells % width, before, after, lump))
        return Tallies(levels, held)


def _in_one_vocabulary(*dates: Points) -> list[Points]:
    """The dates over the categories that any of them has, under their latest spellings."""
    labels = {
        key: label for it in dates for key, label in zip(it.attributes.keys, it.attributes.labels)
    }
    keys = tuple(sorted(labels))
    names, column = tuple(labels[key] for key in keys), {key: at for at, key in enumerate(keys)}
    found = []
    for points in dates:
        own = points.attributes
        categories = np.array([column[key] for key in own.keys], np.int32)[own.categories]
        attributes = replace(own, keys=keys, labels=names, categories=categories)
        found.append(replace(points, attributes=attributes))
    return found


def _check_labels(
    given: Sequence[Points], compared: Sequence[Points], layers: PreparedLayers, progress: Progress
) -> None:
    """The lexicon is not trusted to bridge two vocabularies unseen: each slip would be a change."""
    groups, (earlier, later) = layers.vocabulary.groups, compared
    if layers.similarity.crosswalk:
        share, labels = max(_unmatched(earlier, later, groups), _unmatched(later, earlier, groups))
    else:
        ignored = layers.vocabulary.edits(layers.similarity.category_weights)[0].dropped
        old, new = map(CategoryEdits(ignored).apply, given)
        share, labels = max(_unmatched(old, new, {}), _unmatched(new, old, {}))
    if share > _REFUSED:
        raise InputError(
            tr(
                "The two dates have different vocabularies: {:.0%} of the points of one have "
                "categories that the other lacks, such as {}. Check CATEGORY_FIELDS. If the labels "
                "were renamed, run Match categories on both layers, check its table, and give "
                "that as CROSSWALK."
            ).format(share, labels)
        )
    for own, other, text in (
        (earlier, later, tr("{:.0%} of the earlier points have labels that no later one has: {}.")),
        (later, earlier, tr("{:.0%} of the later points have labels that no earlier one has: {}.")),
    ):
        share, labels = _unmatched(own, other, groups)
        if share > _REMARKED:
            remedy = tr("If those were only renamed, join them in a CROSSWALK.")
            progress.warn(f"{text.format(share, labels)} {remedy}")


def _unmatched(own: Points, other: Points, groups: Mapping[str, str]) -> tuple[float, str]:
    """The share of a layer whose categories the other lacks, and the commonest of those."""
    held = {
        groups.get(key, key) for key, total in zip(other.attributes.keys, other.sums()) if total
    }
    sums = own.sums()
    sums *= [groups.get(key, key) not in held for key in own.attributes.keys]
    worst = np.argsort(-sums, kind="stable")[: min(3, np.count_nonzero(sums))]
    labels = listed([f"“{short_label(own.attributes.labels[at])}”" for at in worst])
    return float(sums.sum() / (own.sums().sum() or 1)), labels
