"""What happened to the layer as a whole. It is learned from squares, whatever the user's areas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from shapely.geometry.base import BaseGeometry

from ...arrays import NDArray
from ...errors import InputError
from ...language import tr
from ...progress import Progress
from ...regions.index import occupied_squares
from ..areas import square_size, squares_at
from .chance import LEVEL, Gaps, chances
from .dates import GROUP, Dates, Floats, Tallies, Tally

Mask = NDArray[np.bool_]

_MOST_SQUARES, _MOST_POINTS, _ROUNDS = 3000, 400_000, 6
# So many metres beyond its points, a date still covers the ground.
_MARGIN = 250
# Even between equal layers, one point in so many may come or go by chance.
_LEAST_DISPERSION = 0.02
# A category has a trend of its own if it is this many standard errors off the layer's.
_CLEAR = 3.5
# A square with fewer points than this may lack a category by chance.
_BUSY = 10
# Even a category that is new everywhere is expected at the other date now and then.
_MOST_LATER = 0.995


@dataclass(frozen=True, eq=False)
class LayerTrend:
    """`later` is the share of each group's points that is expected at the later date.

    Most groups have the share `usual`, and some a trend of their `own`. There is one of the
    `dispersions` for each level. `squares` of `size` metres are the sample.
    """

    later: Floats
    usual: float
    own: Mask
    dispersions: Sequence[float]
    squares: Sequence[BaseGeometry]
    size: float

    @classmethod
    def of(cls, dates: Dates, adjust: bool, progress: Progress) -> LayerTrend:
        """Unless it is to `adjust`, the layer as a whole is taken not to have grown."""
        size = square_size(np.vstack([dates.earlier.xy, dates.later.xy]))
        squares = squares_at(_shared_squares(dates, size, progress), size)
        tallies = next(dates.tallies(squares, size / 8, progress, batch=np.inf))
        groups, count = tallies.levels[GROUP], len(dates.tree.names)
        calm, own, dispersions = np.ones(len(squares), bool), np.zeros(count, bool), [1.0] * 3
        # Each round leaves out the squares that have changed by the last one's standard.
        for _ in range(_ROUNDS):
            progress.check()
            for _ in range(2):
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
            dispersions = [_dispersion(gaps, calm) for gaps in levels]
            dispersions = np.maximum(dispersions, min(dispersions[GROUP], 1)).tolist()
            found = chances(levels, dispersions, tallies.count)
            calm = found >= min(LEVEL, float(np.median(found)))
        if not adjust:
            usual, own, dispersions = 0.5, own & False, np.minimum(dispersions, 1).tolist()
        return cls(np.where(own, later, usual), usual, own, dispersions, squares, size)


def _shared_squares(dates: Dates, size: float, progress: Progress) -> NDArray[np.complex128]:
    """A sample of the squares that hold points, in the extent that both dates cover."""
    layers = dates.earlier.xy, dates.later.xy
    low = np.max([xy.min(axis=0) for xy in layers], axis=0) - max(size, _MARGIN)
    high = np.min([xy.max(axis=0) for xy in layers], axis=0) + max(size, _MARGIN)
    inside = [xy[((xy >= low) & (xy <= high)).all(axis=1)] for xy in layers]
    if not all(map(len, inside)):
        raise InputError(
            tr("The two dates lie in different places. Check the CRS of INPUT and of REFERENCE.")
        )
    beyond = max(1 - len(part) / len(xy) for part, xy in zip(inside, layers))
    if beyond > 0.05:
        progress.warn(
            tr(
                "{:.0%} of the points of one date lie beyond the extent of the other, and count "
                "as gained or lost. If that ground was not surveyed, leave it out of AREAS."
            ).format(beyond)
        )
    corners, counts = occupied_squares(np.vstack(inside), size)
    step = max(len(corners) / _MOST_SQUARES, counts.sum() / _MOST_POINTS, 1)
    return corners[
        np.arange(0, len(corners), min(step, max(len(corners) / 100, 1))).astype(np.int64)
    ]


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
