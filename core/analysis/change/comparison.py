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
from .chance import LEVEL, Gaps, LayerTrend, belief, chances, shares_changed
from .dates import GROUP, Dates, Floats, Ints, Shift
from .further_change import LayerChange, layer_changes

_ALIKE = Similarity()

# So many gains, and so many losses, are kept for each area.
_NAMED = 5
# A category is not named if its surprise is under this share of the area's largest.
_BESIDE_FIRST = 0.05
# With this surprise, growth that lags behind the layer's is a loss, and the other way round.
_CLEAR = 3.0


@dataclass(frozen=True, eq=False)
class AreaChanges:
    """Each array and list has a value for each of the `areas`.

    `change` is the share of an area that changed, and `chance` how likely its difference is if
    nothing happened. `net` is its gain less its loss beside the layer's trend, from -1 to 1.
    `before` and `after` count points. An area is `unknown`, with NaN for those three figures, if
    only one date covers it. In the whole layer, `growth` is the usual ratio of later to earlier
    points, and `trends` are the categories that have another one.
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
    unknown: NDArray[np.bool_]

    @property
    def changed(self) -> NDArray[np.bool_]:
        """Whether each area's change is beyond chance."""
        return np.asarray(self.chance < LEVEL)

    @property
    def compared(self) -> int:
        """The number of areas that hold something, and that both dates cover."""
        return int((((self.before + self.after > 0) | self.changed) & ~self.unknown).sum())

    @property
    def has_trend(self) -> bool:
        """Whether the areas are judged against a `growth` of the whole layer."""
        return bool(abs(np.log(self.growth)) > 0.03)

    @property
    def summary(self) -> str:
        """A few sentences on the whole comparison."""
        sentences = [
            tr("{:,} of {:,} areas changed by more than chance explains.").format(
                self.changed.sum(), self.compared
            ),
            tr("Chance alone marks about 1 area in {:,.0f}.").format(1 / LEVEL),
            tr("The areas held {:,} points, and now hold {:,}.").format(
                self.before[~self.unknown].sum(), self.after[~self.unknown].sum()
            ),
        ]
        if self.unknown.any():
            text = tr("{:,} more areas are unknown, because only one of the dates covers them.")
            sentences.append(text.format(self.unknown.sum()))
        if self.has_trend:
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
    shapes = chosen_areas(areas, dates.xy, region_size, progress)
    whole = LayerTrend.of(dates, adjust, progress.part(0, 0.2))
    rows = np.flatnonzero([shape.area > 0 for shape in shapes])
    chosen, split = [shapes[row] for row in rows], 0.5 if earlier_layers else 1
    figures, held = np.full((3, len(shapes)), np.nan), np.zeros((2, len(shapes)), np.int64)
    shifts: list[list[list[Shift]]] = [[[] for _ in shapes] for _ in range(2)]
    done, dispersions, tree = 0, whole.dispersions, dates.tree
    for tallies in dates.tallies(chosen, progress.part(0.2, split)):
        levels, count = Gaps.of(dates, tallies, whole.later), tallies.count
        batch, done = rows[done : done + count], done + count
        share = shares_changed(levels, dispersions, tree.emphasis, count)
        figures[:, batch] = share, chances(levels, dispersions, count), _net(levels[GROUP], count)
        held[:, batch] = tallies.points
        for side, lists in zip((1, -1), shifts):
            found = _shifts(levels[GROUP], dispersions[GROUP], tree.names, count, side)
            for row, each in zip(batch, found):
                lists[row] = each
    left_out = np.array([dates.left_out(shape) for shape in shapes], np.int64).T
    # An area that lies mostly on ground of one date is not judged by the rest of it.
    unknown = left_out.sum(axis=0) > held.sum(axis=0)
    held += left_out
    check_overlap(held)

    reading, same = progress.part(split, 1), _same(dates.earlier, dates.later)
    layers = list(layer_changes(dates, earlier_layers, chosen, whole.squares, adjust, reading))
    if layers:  # Where the points can show no change, an area is known only through the layers.
        silent = same | (held[:, rows].sum(axis=0) == 0)
        unknown[rows] |= silent & np.all([layer.unknown for layer in layers], axis=0)
    elif same:
        progress.warn(tr("The two dates have the same points. Check INPUT, REFERENCE and filters."))
    figures[:, unknown] = np.nan
    for row in np.flatnonzero(unknown).tolist():
        shifts[0][row], shifts[1][row] = [], []
    for layer in layers:
        figures[:, rows] = _with_layer(figures[:, rows], layer, 2 * len(layers))
        for side, lists in zip((1, -1), shifts):
            for at in np.flatnonzero(~np.isnan(figures[1, rows])).tolist():
                lists[rows[at]] += layer.shifts(at, side)
    unknown &= np.isnan(figures[1])
    figures[0] *= belief(figures[1])
    growth = whole.usual / (1 - whole.usual)
    (change, chance, net), (before, after), (gained, lost) = figures, held, shifts
    trends = _trends(dates, whole)
    per_area = change, chance, net, before, after, gained, lost
    return AreaChanges(shapes, *per_area, growth, trends, unknown)


def _with_layer(figures: Floats, layer: LayerChange, tests: int) -> Floats:
    """The share, chance and net (3, areas) of some areas, once a further layer counts too."""
    (share, chance, net), own = figures, layer.chances * tests
    leads = (own < LEVEL) & ~((chance < LEVEL) & (share >= layer.shares))
    joined = np.fmax(share, layer.shares), np.fmin(chance, own), np.where(leads, layer.net, net)
    # Where the points are unknown, a layer that shows nothing does not make the area known.
    return np.asarray(np.where(leads | ~np.isnan(chance), joined, np.nan))


def _net(gaps: Gaps, count: int) -> Floats:
    gap = gaps.gap * gaps.tally.lump
    return gaps.by_area(gap, count) / gaps.by_area(np.abs(gap), count).clip(1e-9)


def _same(earlier: Points, later: Points) -> bool:
    return all(map(np.array_equal, (earlier.xy, earlier.sums()), (later.xy, later.sums())))


def _trends(dates: Dates, whole: LayerTrend) -> list[Shift]:
    names = dates.tree.names
    before, after = (
        np.bincount(dates.tree.group_of, points.sums(), len(names)).tolist()
        for points in (dates.earlier, dates.later)
    )
    own = np.flatnonzero(whole.own)
    trends = [Shift(names[at], before[at], after[at], before[at]) for at in own]
    return sorted(trends, key=lambda trend: -abs(trend.after - trend.before))


def _shifts(
    gaps: Gaps, dispersion: float, names: Sequence[str], count: int, side: int
) -> list[list[Shift]]:
    """Each area's gains if `side` is 1, or its losses if -1, the most surprising first."""
    tally, strength = gaps.tally, gaps.surprise(dispersion)
    direction = np.where(strength >= _CLEAR, gaps.gap, (tally.after - tally.before).round(9))
    strength = strength * (direction * gaps.gap > 0)
    first = gaps.most(strength, count)[tally.area]
    worth = (strength >= _BESIDE_FIRST * first) | (first < _CLEAR)
    rows: Ints = np.flatnonzero((side * direction > 0) & worth)
    rows = rows[np.lexsort((-np.abs(direction[rows]), -strength[rows].round(9)))]
    expected = tally.before * gaps.later / (1 - gaps.later)
    columns = tally.area, tally.subject, tally.before, tally.after, expected
    found: list[list[Shift]] = [[] for _ in range(count)]
    for area, subject, *amounts in zip(*(each[rows].tolist() for each in columns)):
        if len(found[area]) < _NAMED:
            found[area].append(Shift(names[subject], *amounts))
    return found
