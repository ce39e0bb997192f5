"""A layer at two dates in, each area's change out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from shapely.geometry.base import BaseGeometry

from ...arrays import NDArray
from ...finder import Similarity
from ...further import FurtherLayer
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.points import Points
from ..areas import check_overlap, chosen_areas
from .chance import LEVEL, Gaps, belief, chances, shares_changed
from .dates import GROUP, Dates, Floats, Ints
from .further import layer_changes
from .shifts import Shift, shifts_of
from .trend import LayerTrend

_ALIKE = Similarity()


@dataclass(frozen=True, eq=False)
class AreaChanges:
    """Each array and list has a value for each of the `areas`.

    `change` is the share of an area that changed, and `chance` how likely its difference is if
    nothing happened. `net` is its gain less its loss beside the layer's trend, from -1 to 1.
    `before` and `after` count points. In the whole layer, `growth` is the usual ratio of later to
    earlier points, and `trends` are the categories that have another one.
    """

    areas: Sequence[BaseGeometry]
    change: Floats
    chance: Floats
    net: Floats
    before: Ints
    after: Ints
    gained: Sequence[Sequence[Shift]]
    lost: Sequence[Sequence[Shift]]
    growth: float
    trends: Sequence[Shift]

    @property
    def changed(self) -> NDArray[np.bool_]:
        """Whether each area's change is beyond chance."""
        return np.asarray(self.chance < LEVEL)

    @property
    def summary(self) -> str:
        """A few sentences on the whole comparison."""
        held = int(((self.before + self.after > 0) | self.changed).sum())
        sentences = [
            tr("{:,} of {:,} areas changed by more than chance explains.").format(
                self.changed.sum(), held
            ),
            tr("Chance alone marks about 1 area in {:,.0f} at most.").format(1 / LEVEL),
            tr("The areas held {:,} points, and now hold {:,}.").format(
                self.before.sum(), self.after.sum()
            ),
        ]
        if abs(np.log(self.growth)) > 0.03:
            sentences.append(
                tr(
                    "The usual area has {:.2f} times as many points as before. That is taken as "
                    "a difference in mapping, so each area is judged against this trend. If both "
                    "dates are complete, turn ADJUST off."
                ).format(self.growth)
            )
        if self.trends:
            sentences.append(
                tr(
                    "These categories changed nearly everywhere, and are judged against their own "
                    "trend: {}."
                ).format("; ".join(map(str, self.trends[:5])) + "; …" * (len(self.trends) > 5))
            )
        return " ".join(sentences)


def compare_dates(
    earlier: Points,
    later: Points,
    areas: Sequence[BaseGeometry] | None = None,
    region_size: float = 0,
    similarity: Similarity = _ALIKE,
    earlier_layers: Sequence[FurtherLayer] = (),
    adjust: bool = True,
    progress: Progress = SILENT,
) -> AreaChanges:
    """Compare polygons, or else squares of `region_size`, with themselves. The dates share a frame.

    `earlier_layers` are the counterparts of the similarity's further layers. With `adjust`, what
    happened everywhere is not counted as change.
    """
    dates = Dates(earlier, later, similarity, progress)
    shapes = chosen_areas(
        areas, np.vstack([dates.earlier.xy, dates.later.xy]), region_size, progress
    )
    whole = LayerTrend.of(dates, adjust, progress.part(0, 0.2))
    rows = np.flatnonzero([shape.area > 0 for shape in shapes])
    chosen, split = [shapes[row] for row in rows], 0.5 if earlier_layers else 1
    figures, held = np.full((3, len(shapes)), np.nan), np.zeros((2, len(shapes)), np.int64)
    shifts: list[list[list[Shift]]] = [[[] for _ in shapes] for _ in range(2)]
    done, dispersions, tree = 0, whole.dispersions, dates.tree
    for tallies in dates.tallies(chosen, whole.size / 8, progress.part(0.2, split)):
        levels, count = Gaps.of(dates, tallies, whole.later), tallies.count
        batch, done = rows[done : done + count], done + count
        share = shares_changed(levels, dispersions, tree.emphasis, count)
        figures[:, batch] = share, chances(levels, dispersions, count), _net(levels[GROUP], count)
        held[:, batch] = tallies.points
        for side, lists in zip((1, -1), shifts):
            found = shifts_of(levels[GROUP], dispersions[GROUP], tree.labels, count, side)
            for row, each in zip(batch, found):
                lists[row] = each
    check_overlap(held)

    reading = progress.part(split, 1)
    layers = list(layer_changes(dates, earlier_layers, chosen, whole, adjust, reading))
    for layer in layers:
        figures[0, rows] = np.maximum(figures[0, rows], layer.shares)
        figures[1, rows] = np.minimum(figures[1, rows], layer.chances * 2 * len(layers))
        for side, lists in zip((1, -1), shifts):
            for at, row in enumerate(rows):
                lists[row] += layer.shifts(at, side)
    figures[0] *= belief(figures[1])
    if not layers and _same(dates.earlier, dates.later):
        progress.warn(tr("The two dates have the same points. Check INPUT, REFERENCE and filters."))
    growth = whole.usual / (1 - whole.usual)
    (change, chance, net), (before, after), (gained, lost) = figures, held, shifts
    trends = _trends(dates, whole)
    return AreaChanges(shapes, change, chance, net, before, after, gained, lost, growth, trends)


def _net(gaps: Gaps, count: int) -> Floats:
    gap = gaps.gap * gaps.tally.lump
    return gaps.by_area(gap, count) / gaps.by_area(np.abs(gap), count).clip(1e-9)


def _same(earlier: Points, later: Points) -> bool:
    return all(map(np.array_equal, (earlier.xy, earlier.sums()), (later.xy, later.sums())))


def _trends(dates: Dates, whole: LayerTrend) -> list[Shift]:
    names = dates.tree.labels
    before, after = (
        np.bincount(groups, points.sums(), len(names)).tolist()
        for groups, points in zip(dates.tree.group_of, (dates.earlier, dates.later))
    )
    own = np.flatnonzero(whole.own)
    trends = [Shift(names[at], before[at], after[at], before[at]) for at in own]
    return sorted(trends, key=lambda trend: -abs(trend.after - trend.before))
