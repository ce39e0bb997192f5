"""One layer at two dates, in one vocabulary, and what some areas hold at each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ...arrays import NDArray
from ...attributes.vectors import spans
from ...attributes.wording import short_label
from ...embedding.counts import Counts
from ...errors import InputError
from ...finder import Query, Similarity
from ...finder.layers import PreparedLayers
from ...language import tr
from ...progress import Progress
from ...regions.points import Points
from ..themes import NO_FAMILY, CategoryTree
from ..wording import listed

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# The levels at which points are counted.
GROUP, FAMILY, TOTAL = range(3)
# A batch of areas ends once it has so many points.
_BATCH = 500_000
# Dates are refused, or draw a warning, if such a share of one has labels that the other lacks.
_REFUSED, _REMARKED = 0.5, 0.05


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
    """The `earlier` and the `later` points, less the categories of weight 0."""

    def __init__(
        self, earlier: Points, later: Points, similarity: Similarity, progress: Progress
    ) -> None:
        # Related categories must not blur into each other here.
        similarity = replace(similarity, embeddings=None)
        self.layers = PreparedLayers(later, similarity, None, Query(box(0, 0, 1, 1), earlier))
        self.earlier, self.later = self.layers.seen(earlier), self.layers.seen(later)
        if not len(self.earlier):
            raise InputError(tr("The earlier layer has no points. Choose one that has some."))
        _check_labels(self.earlier, self.later, self.layers, progress)
        self.tree = CategoryTree.of(self.layers, [self.earlier, self.later])
        # More than the subjects of any level.
        self.width = len(self.tree.names) + len(self.tree.families) + 1
        self._counts: dict[float, list[Counts]] = {}

    def subjects_at(self, level: int, groups: Ints) -> Ints:
        """What some groups count for at a level. Those without a family share the first."""
        if level == FAMILY:
            return np.asarray(self.tree.family_of[groups] - NO_FAMILY)
        return groups if level == GROUP else np.zeros_like(groups)

    def tallies(
        self,
        shapes: Sequence[BaseGeometry],
        cell_size: float,
        progress: Progress,
        batch: float = _BATCH,
    ) -> Iterator[Tallies]:
        """Those of some polygons, for about a `batch` of points at a time."""
        if cell_size not in self._counts:
            self._counts[cell_size] = [Counts(it, cell_size) for it in (self.earlier, self.later)]
        counts, waiting, size = self._counts[cell_size], [], 0
        for at, shape in enumerate(shapes):
            progress.step(at / len(shapes))
            waiting.append([each.rows_inside(shape) for each in counts])
            size += sum(map(len, waiting[-1]))
            if size >= batch or at == len(shapes) - 1:
                yield self._tallied(counts, waiting)
                waiting, size = [], 0

    def _tallied(self, counts: Sequence[Counts], batch: Sequence[Sequence[Ints]]) -> Tallies:
        held = np.array([[len(rows) for rows in area] for area in batch], np.int64).T
        width, entries = self.width, []
        for date, layer in enumerate(each.points for each in counts):
            rows = np.concatenate([area[date] for area in batch])
            starts, ends = layer.attributes.starts[rows], layer.attributes.starts[rows + 1]
            at, point = spans(starts, ends), np.arange(len(rows), dtype=np.int64)
            point = np.repeat(point, ends - starts)
            groups = self.tree.group_of[date][layer.attributes.categories[at]]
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


def _check_labels(
    earlier: Points, later: Points, layers: PreparedLayers, progress: Progress
) -> None:
    """The lexicon is not trusted to bridge two vocabularies unseen: each slip would be a change."""
    groups = layers.vocabulary.groups
    checked = groups if layers.similarity.crosswalk else {}
    share, labels = max(_unmatched(earlier, later, checked), _unmatched(later, earlier, checked))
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
