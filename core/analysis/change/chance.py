"""How likely the difference between two dates is if nothing happened in an area.

Each point of a category is at the later date with the chance that the whole layer has. That alone
suits two separate surveys. Where most points stay from one date to the next, counts vary much
less, and where mapping is patchy, more. The `dispersion` is that variance over a separate survey's.
Both are learned from the layer's squares, whatever the user's areas.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from shapely.geometry.base import BaseGeometry

from ...arrays import NDArray
from ...progress import Progress
from ...regions.index import occupied_squares
from ...regions.shapes import NUDGE
from ..areas import squares_at
from .dates import FAMILY, GROUP, TOTAL, Dates, Floats, Tallies, Tally

# An area has changed if chance gives such a difference less often than this.
LEVEL = 0.002
# An area's change is a share of its points and of so many more, which keeps tiny areas quiet.
_STEADY = 5
_erfc = np.vectorize(math.erfc, otypes=[np.float64])

Mask = NDArray[np.bool_]

_MOST_SQUARES, _MOST_POINTS, _ROUNDS = 3000, 400_000, 8
# Even between equal layers, one point in so many may come or go by chance.
_LEAST_DISPERSION = 0.02
# A category has a trend of its own if it is this many standard errors off the layer's.
_CLEAR = 3.5
# A square with fewer points than this may lack a category by chance.
_BUSY = 10
# Even a category that is new everywhere is expected at the other date now and then.
_MOST_LATER = 0.995


@dataclass(frozen=True, eq=False)
class Gaps:
    """For each row of a `tally`: its `later` share if nothing happened, and the `gap` from that.

    `gap` and `size` are counted in lumps. `variance` is the gap's between two separate surveys.
    """

    tally: Tally
    later: Floats
    size: Floats
    gap: Floats
    variance: Floats

    @classmethod
    def of(cls, dates: Dates, tallies: Tallies, later: Floats) -> list[Gaps]:
        """The gaps at each level, given each group's share that is `later` in the whole layer."""
        groups, found = tallies.levels[GROUP], []
        expected, width = later[groups.subject] * (groups.before + groups.after), dates.width
        for level, tally in enumerate(tallies.levels):
            keys = groups.area * width + dates.subjects_at(level, groups.subject)
            rows = (tally.area * width + tally.subject).searchsorted(keys)
            both = (tally.before + tally.after).clip(1e-150)
            share = (np.bincount(rows, expected, len(both)) / both).clip(1e-4, 1 - 1e-4)
            size = both / tally.lump
            gap = tally.after / tally.lump - share * size
            found.append(cls(tally, share, size, gap, size * share * (1 - share)))
        return found

    @property
    def step(self) -> Floats:
        """The most by which one point moves the gap."""
        return np.maximum(self.later, 1 - self.later)

    @property
    def damping(self) -> Floats:
        """Divides a squared gap, so that a category of a point or two counts for less."""
        return np.asarray(self.variance + np.square(self.step) * 2)

    def by_area(self, values: Floats, count: int) -> Floats:
        return np.bincount(self.tally.area, values, count).astype(np.float64)

    def most(self, values: Floats, count: int) -> Floats:
        """The largest of each area's values, and at least 0."""
        found = np.zeros(count)
        np.maximum.at(found, self.tally.area, values)
        return found

    def surprise(self, dispersion: float) -> Floats:
        """Half the deviance of each gap, which is about minus the logarithm of its chance."""
        gap = np.sign(self.gap) * (np.abs(self.gap) - 0.25 * self.step).clip(0)
        binomial = np.zeros(len(gap))
        for expected, side in ((self.later * self.size, 1), ((1 - self.later) * self.size, -1)):
            seen = (expected + side * gap).clip(1e-300)
            binomial += seen * np.log(seen / expected.clip(1e-300))
        if dispersion >= 1:
            return np.asarray(binomial / dispersion)
        # Few points come and go, so the gap is the difference of two small Poisson counts.
        moves, usual = np.abs(gap) / self.step, dispersion * self.variance / np.square(self.step)
        skellam = moves * np.arcsinh(moves / usual.clip(1e-9)) - np.hypot(moves, usual) + usual
        return np.asarray(np.maximum(binomial, skellam))


def chances(levels: Sequence[Gaps], dispersions: Sequence[float], count: int) -> Floats:
    """Each area's chance, from three tests: its total, its oddest category, and its whole mix."""
    surprises = [gaps.surprise(each) for gaps, each in zip(levels, dispersions)]
    group, family, total = (gaps.most(each, count) for gaps, each in zip(levels, surprises))
    # A category with very few points cannot be surprising, so it is not counted as a try.
    fewest = 3 + 5 * min(dispersions[GROUP], 1)
    tried = [(levels[at], levels[at].size >= fewest) for at in (GROUP, FAMILY)]
    tries = np.sum([gaps.by_area(rows.astype(np.float64), count) for gaps, rows in tried], axis=0)
    oddest = _erfc(np.sqrt(np.maximum(family, group))) * np.maximum(tries, 1)
    # The labels of one point come and go together, so their gaps are not independent.
    labels, points = (levels[at].by_area(levels[at].size, count) for at in (GROUP, TOTAL))
    mix = _chance_of_mix(levels[GROUP], dispersions[GROUP], (labels / points.clip(1e-9)).clip(1))
    return np.asarray(np.minimum(3 * np.min([_erfc(np.sqrt(total)), oddest, mix], axis=0), 1))


def shares_changed(
    levels: Sequence[Gaps], dispersions: Sequence[float], emphasis: Floats, count: int
) -> Floats:
    """The share of each area's points that came, went or changed kind, less what chance gives."""
    groups, found = levels[GROUP], []
    tally, weights = groups.tally, emphasis[groups.tally.subject]
    dated = tally.before * groups.later, tally.after * (1 - groups.later)
    size = np.max([groups.by_area(weights * each, count) for each in dated], axis=0)
    lump = groups.by_area(weights * (tally.before + tally.after), count)
    lump /= groups.by_area(groups.size, count).clip(1e-9)
    size += _STEADY * lump * groups.most(1 - groups.step, count)
    # The user's weights are those of categories, so the coarser levels cannot follow them.
    for gaps, dispersion in list(zip(levels, dispersions))[: 3 if (emphasis == 1).all() else 1]:
        unit = gaps.tally.lump * (weights if gaps is groups else 1)
        variance, gap = dispersion * gaps.variance, gaps.gap * unit
        noise = np.minimum(variance / gaps.step, 0.8 * np.sqrt(variance)) * unit / 2
        spread = np.sqrt(variance) * unit
        moved = np.max([gaps.by_area((side * gap).clip(0), count) for side in (1, -1)], axis=0)
        doubt = gaps.by_area(noise, count) + np.sqrt(gaps.by_area(np.square(spread), count))
        single = np.abs(gap) - 4 * np.square(spread) / np.abs(gap).clip(1e-9)
        found += [moved - doubt, gaps.most(single, count)]
    return np.asarray((np.max(found, axis=0) / size.clip(1e-300)).clip(0, 1))


def belief(chance: Floats) -> Floats:
    """How much of a difference counts: all of it beyond chance, and none if it is ordinary."""
    return np.asarray(np.square(np.log(chance.clip(LEVEL, 1)) / np.log(LEVEL)))


def _chance_of_mix(gaps: Gaps, dispersion: float, labels: Floats) -> Floats:
    """The chance of the summed squared gaps, by a gamma law. A point has so many `labels`."""
    count = len(labels)
    variance, binomial = dispersion * gaps.variance, 1 - 6 * gaps.later * (1 - gaps.later)
    staying = max(1 - dispersion, 0)
    cumulant = variance * (staying * np.square(gaps.step) + dispersion * binomial)
    mean = gaps.by_area(variance / gaps.damping, count).clip(1e-9)
    squares = (2 * np.square(variance) + cumulant).clip(0) / np.square(gaps.damping)
    ninth = (labels * gaps.by_area(squares, count) / (9 * np.square(mean))).clip(1e-6)
    ratio = gaps.by_area(np.square(gaps.gap) / gaps.damping, count) / mean
    # Wilson and Hilferty's cube root makes it nearly normal.
    scores = (np.cbrt(ratio) - 1 + ninth) / np.sqrt(ninth)
    # One or two points that come or go are never a change, however still the rest of the layer is.
    moved = gaps.by_area(np.abs(gaps.gap) / gaps.step, count)
    return np.where(moved > 3.5, _erfc(scores / math.sqrt(2)) / 2, 1)


@dataclass(frozen=True, eq=False)
class LayerTrend:
    """`later` is the share of each group's points that is expected at the later date.

    Most groups have the share `usual`, and some a trend of their `own`. There is one of the
    `dispersions` for each level. `squares` are the sample.
    """

    later: Floats
    usual: float
    own: Mask
    dispersions: Sequence[float]
    squares: Sequence[BaseGeometry]

    @classmethod
    def of(cls, dates: Dates, adjust: bool, progress: Progress) -> LayerTrend:
        """Unless it is to `adjust`, the layer as a whole is taken not to have grown."""
        squares = _sampled_squares(dates)
        tallies = next(dates.tallies(squares, progress, batch=np.inf))
        groups, count = tallies.levels[GROUP], len(dates.tree.names)
        calm, own, dispersions = _calmest(tallies), np.zeros(count, bool), [1.0] * 3
        usual, quiet = 0.5, None
        # Each round takes in the squares that are unchanged by the last one's standard.
        for done in range(_ROUNDS):
            progress.check()
            for _ in range(2):
                if quiet is None:
                    usual = _later_share(groups, calm[groups.area] & ~own[groups.subject])
                own = _trending(
                    Gaps.of(dates, tallies, np.full(count, usual))[GROUP], tallies, calm, count
                )
            sums = [
                np.bincount(groups.subject, each * calm[groups.area], count)
                for each in (groups.after, groups.before + groups.after)
            ]
            later = np.where(own, sums[0] / sums[1].clip(1e-300), usual)
            later = later.clip(1 - _MOST_LATER, _MOST_LATER)
            levels = Gaps.of(dates, tallies, later)
            dispersions = [
                _dispersion(it, calm if quiet is None else calm & quiet) for it in levels
            ]
            dispersions = np.maximum(dispersions, min(dispersions[GROUP], 1)).tolist()
            found = chances(levels, dispersions, tallies.count)
            if not done:
                # The categories' own trends show only once the busy squares are in, odd or not.
                surprise = levels[TOTAL].surprise(dispersions[TOTAL])
                found = _erfc(np.sqrt(levels[TOTAL].most(surprise, tallies.count)))
            calm = found >= min(LEVEL, float(np.median(found)))
            quiet = _quiet_side(levels[TOTAL], calm)
        if not adjust:
            usual, own, dispersions = 0.5, own & False, np.minimum(dispersions, 1).tolist()
        return cls(np.where(own, later, usual), usual, own, dispersions, squares)


def _sampled_squares(dates: Dates) -> list[BaseGeometry]:
    """An even sample of the squares that hold points."""
    xy = np.vstack([dates.earlier.xy, dates.later.xy])
    corners, counts = occupied_squares(xy + NUDGE, dates.size)
    step = max(len(corners) / _MOST_SQUARES, counts.sum() / _MOST_POINTS, 1)
    rows = np.arange(0, len(corners), min(step, max(len(corners) / 100, 1))).astype(np.int64)
    return squares_at(corners[rows], dates.size)


def _calmest(tallies: Tallies) -> Mask:
    """The half of the squares whose totals grew most like the greatest number of squares.

    A start from all squares would take the growth of a third of a city for the layer's own noise.
    """
    total = tallies.levels[TOTAL]
    size, after = (total.before + total.after) / total.lump, total.after / total.lump
    shares = np.linspace(1 - _MOST_LATER, _MOST_LATER, 199)[:, None]
    squares = np.square(after - shares * size) / (size * shares * (1 - shares))
    own = squares[np.exp(-squares / 2).sum(axis=1).argmax()]
    calm = np.zeros(tallies.count, bool)
    calm[total.area[own <= np.median(own) + 1e-9]] = True
    return calm


def _quiet_side(total: Gaps, calm: Mask) -> Mask | None:
    """If many squares have changed one way, those that lean the other way. Otherwise None.

    The small squares on the busy side have often changed too, with too few points to show it. Round
    by round they would raise the trend and the dispersion, until these hid the whole change.
    """
    moves = total.by_area(total.gap / total.step, len(calm))
    up, down = (moves[~calm] > 0).sum(), (moves[~calm] < 0).sum()
    if max(up, down) < max(10, len(calm) / 50, 4 * min(up, down)):
        return None
    # Every other square that has not moved at all belongs to each side.
    return np.asarray(np.sign(up - down) * moves < np.arange(len(calm)) % 2 - 0.5)


def _later_share(groups: Tally, rows: Mask) -> float:
    rows = rows if rows.any() else ~rows
    share = groups.after[rows].sum() / ((groups.before + groups.after)[rows].sum() or 1)
    return float(np.clip(share, 1 - _MOST_LATER, _MOST_LATER))


def _trending(gaps: Gaps, tallies: Tallies, calm: Mask, count: int) -> Mask:
    """The groups that grew or shrank in most places, and not in a few."""
    tally = gaps.tally

    def summed(values: NDArray[np.generic]) -> Floats:
        return np.bincount(tally.subject, values * calm[tally.area], count).astype(np.float64)

    scores = gaps.gap / np.sqrt(gaps.damping)
    trend = summed(scores) / np.sqrt(summed(np.square(scores))).clip(1e-9)
    along = scores * np.sign(trend)[tally.subject] > 0.2
    both = (tally.before > 0) & (tally.after > 0)
    busy = (tallies.points.min(axis=0) >= _BUSY) & calm
    widely = summed(along & both) >= np.maximum(summed(both) / 3, 8)
    everywhere = summed(along & busy[tally.area]) >= max(busy.sum() / 2, 8)
    return np.asarray((np.abs(trend) >= _CLEAR) & (widely | everywhere))


def _dispersion(gaps: Gaps, calm: Mask) -> float:
    """It is 1, as for separate surveys, unless the squares clearly show otherwise."""
    seen, expected = (
        gaps.by_area(each / gaps.damping, len(calm))[calm]
        for each in (np.square(gaps.gap), gaps.variance)
    )
    total = max(expected.sum(), 1e-9)
    ratio = seen.sum() / total
    error = 2.5 * np.sqrt(np.square(seen - ratio * expected).sum()) / total
    # With few points, that none has moved says little.
    return float(max(np.clip(1, ratio - error, ratio + error + 1 / total), _LEAST_DISPERSION))
