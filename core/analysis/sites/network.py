"""What a caller brings to a study of sites, and what each scored place gets."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from shapely.geometry import Point
from shapely.geometry.base import BaseGeometry

from ... import limits
from ...arrays import NDArray
from ...attributes.numbers import read_numbers
from ...errors import InputError, LimitError
from ...language import tr
from ...progress import Progress
from ...regions.grid import Ints, cell_keys, cells_of
from .nearby import Floats, Scatter, distances_between

# A site with no point within this many radii lies outside the layer.
OUTSIDE = 4
# With fewer sites there is no verdict.
ENOUGH_SITES = 15
# A network's territory reaches at least this many radii from its sites.
TERRITORY = 20
# Metres between the rows of one site: always, and if most rows have such a twin or their name does.
_SAME_DOOR, _SAME_ADDRESS = 3.0, (15.0, 60.0, 120.0)


@dataclass(frozen=True, eq=False)
class Sites:
    """The existing sites: positions `xy` (n, 2) in metres, their `performance` and their `names`.

    More is better, and NaN is unknown. `competitors` are the positions of other firms' sites.
    """

    xy: Floats
    performance: Any = None
    names: Sequence[str] = ()
    competitors: Floats | None = None

    def __post_init__(self) -> None:
        xy = positions(self.xy, "site")
        check_sites(len(xy))
        names = tuple(map(str, self.names if len(self.names) else range(1, len(xy) + 1)))
        known = None if self.performance is None else read_numbers(self.performance, "performance")
        if len(names) != len(xy) or (known is not None and known.shape != (len(xy),)):
            raise InputError(
                tr("{:,} sites need as many names and values of performance.").format(len(xy))
            )
        rivals = None if self.competitors is None else positions(self.competitors, "competitor")
        for name, value in zip(
            ("xy", "performance", "names", "competitors"), (xy, known, names, rivals)
        ):
            object.__setattr__(self, name, value)

    def __len__(self) -> int:
        return len(self.xy)

    def merged(self, radius: float, progress: Progress) -> tuple[Ints, Floats | None]:
        """For each row, the first row of the same site, and the mean performance of its rows."""
        same = self._first_rows(radius)
        text = tr(
            "{:,} of the {:,} rows repeat a site, as in a table with a row for each year: {}. "
            "Each site counts once, with the mean performance of its rows."
        )
        self._warn(same != np.arange(len(self)), text, "", progress)
        if self.performance is None:
            return same, None
        known = np.isfinite(self.performance)
        totals = np.bincount(same, np.where(known, self.performance, 0))
        counts = np.bincount(same, known)
        return same, (totals / np.where(counts > 0, counts, np.nan))[same]

    def _first_rows(self, radius: float) -> Ints:
        spots, firsts, which = np.unique(self.xy, axis=0, return_index=True, return_inverse=True)
        farthest = min(_SAME_ADDRESS[-1], radius / 4)
        places, others, gaps = Scatter(spots, farthest).pairs(spots, 2 * farthest)
        link = min(_SAME_DOOR, farthest)
        for reach in _SAME_ADDRESS:
            twins = (gaps > 0) & (gaps <= min(reach, farthest))
            further = (gaps > min(reach, farthest)) & (gaps <= 2 * reach)
            # Sites that merely crowd have more neighbours a little further off.
            if (
                len(np.unique(places[twins])) >= 0.7 * len(spots)
                and twins.sum() >= 3 * further.sum()
            ):
                link = min(reach, farthest)
        names = np.unique(np.array(self.names)[firsts], return_inverse=True)[1]
        namesakes = (names[places] == names[others]) & (gaps <= farthest)
        # A name that sites elsewhere have too is a brand's.
        whole = np.bincount(places[namesakes], minlength=len(spots)) == np.bincount(names)[names]
        linked = (gaps <= link) | (namesakes & whole[places])
        same = firsts.astype(np.int64)
        for _ in range(3):
            np.minimum.at(same, places[linked], same[others[linked]])
        rows = same[which.ravel()]
        while (rows[rows] != rows).any():
            rows = rows[rows]
        return np.asarray(rows)

    def usable(
        self,
        distinct: NDArray[np.bool_],
        performance: Floats | None,
        layer: Scatter,
        radius: float,
        progress: Progress,
    ) -> Ints:
        """The `distinct` rows that a model can learn from, with a warning of the others."""
        if distinct.sum() < 2:
            raise InputError(
                tr(
                    "A model needs at least two existing sites. To look for places like a "
                    "single site, use “Find similar regions”."
                )
            )
        near, reach = covered(self.xy, layer, radius), f"{OUTSIDE * radius:,.0f} m"
        if (near & distinct).sum() < 2:
            raise InputError(
                tr(
                    "The sites lie outside the layer: {:,} of {:,} have no point within {}. "
                    "Check the CRS of both layers, or set a larger RADIUS."
                ).format((~near).sum(), len(self), reach)
            )
        text = tr(
            "{0:,} of the {1:,} sites lie outside the layer, with no point within {3}, so nothing "
            "is learned from them: {2}"
        )
        self._warn(~near & distinct, text, reach, progress)
        near &= distinct
        if performance is None:
            return np.flatnonzero(near)
        known = np.isfinite(performance)
        values = performance[near & known]
        if len(values) < 2:
            raise InputError(
                tr(
                    "The performance is missing: fewer than two sites have a number. Choose a "
                    "field that is filled in, or leave PERFORMANCE_FIELD empty."
                )
            )
        if values.min() == values.max():
            raise InputError(
                tr(
                    "The performance is constant: every site has {:,.10g}. Choose a field that "
                    "differs between the sites, or leave PERFORMANCE_FIELD empty."
                ).format(values[0])
            )
        text = tr("{:,} of the {:,} sites have no performance, so nothing is learned from them: {}")
        self._warn(near & ~known, text, reach, progress)
        zeros = int((values == 0).sum())
        if 0 < zeros <= len(values) / 4 and values.min() == 0:
            progress.warn(
                tr(
                    "The performance of {:,} of the sites is 0, which counts as a real result. "
                    "If it stands for unknown, make it NULL."
                ).format(zeros)
            )
        return np.flatnonzero(near & known)

    def _warn(self, left_out: NDArray[np.bool_], text: str, reach: str, progress: Progress) -> None:
        rows = np.flatnonzero(left_out)
        if len(rows):
            names = ", ".join(self.names[row] for row in rows[:5]) + "…" * (len(rows) > 5)
            progress.warn(text.format(len(rows), len(self), names, reach))


@dataclass(frozen=True, eq=False)
class Prospect:
    """A proposed place, or a candidate, at `xy`.

    Its performance is as likely to be above `predicted` as below, and lies from `low` to `high`
    four times in five. Without performance, they say how many times as likely as a usual place it
    is to have a site. `like` are the rows of the sites that it is most like. `worst_rank` is its
    lowest rank when the radius changes by a fifth, and it is `stable` if that is near the top.
    It is `tested` if it lies on ground like that of the sites. A candidate is `allowed` if it does,
    or if other ground was asked for, and if it keeps the spacing and the rules on where to look.
    `drivers` are the reasons for it, and `against` those against it.

    With performance, the existing sites lose `loss` by it, which `losses` split by their rows, the
    largest first. `net` is the prediction less that loss, from `net_low` to `net_high`. These
    figures are for all proposals opening `together`, and for a candidate opening alone.
    """

    xy: tuple[float, float]
    rank: int
    predicted: float
    low: float
    high: float
    like: tuple[int, ...]
    drivers: str
    worst_rank: int
    stable: bool
    allowed: bool = True
    tested: bool = True
    against: str = ""
    loss: float = math.nan
    net: float = math.nan
    net_low: float = math.nan
    net_high: float = math.nan
    losses: Mapping[int, float] = field(default_factory=dict)
    together: bool = False

    def circle(self, radius: float) -> BaseGeometry:
        """The ground within a distance of it."""
        return Point(self.xy).buffer(radius)


@dataclass(frozen=True, eq=False)
class Trial:
    """A `place` that is tried out, and the positions of the `competitors` near it.

    In its `trade_area`, its share of the demand is at least half of that at its door.
    """

    place: Prospect
    trade_area: BaseGeometry
    competitors: Floats


@dataclass(frozen=True, eq=False)
class Closure:
    """What if the site of a `row` closed. Its `performance` is a forecast if it has no figure.

    The other sites get `gains` of it, by their rows, and the `competitors` get `to_competitors`.
    """

    row: int
    performance: float
    gains: Mapping[int, float]
    to_competitors: float
    trade_area: BaseGeometry
    competitors: Floats

    @property
    def lost(self) -> float:
        """What the network would lose."""
        return self.performance - sum(self.gains.values())


class TestedGround:
    """Where the back-test speaks for a prediction: near the `sites`, and among the layer's points.

    Both limits follow the sites, so a chain with a shop in each town may look at the next town.
    """

    def __init__(self, sites: Floats, points: Scatter, radius: float) -> None:
        some = sites[:: len(sites) // 500 + 1]
        apart = np.partition(distances_between(some, sites), 1, axis=1)[:, 1]
        self.reach = max(TERRITORY * radius, 2 * float(np.quantile(apart, 0.8)))
        self._sites, self._points = Scatter(sites, self.reach), points
        self.gap = radius
        # A site may be a point of the layer itself.
        itself = points.count_near(some, 1, soft=False) > 0
        while self.gap < OUTSIDE * radius:
            if np.mean(points.count_near(some, self.gap, soft=False) > itself) >= 0.9:
                break
            self.gap *= 2

    def near_sites(self, xy: Floats) -> NDArray[np.bool_]:
        """Whether each place lies in the network's territory."""
        keys = cell_keys(*cells_of(xy, self.reach / 40))
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        return np.asarray(self._sites.count_near(xy[firsts], self.reach, soft=False) > 0)[which]

    def among_points(self, xy: Floats) -> NDArray[np.bool_]:
        """Whether each place has a point nearby, which one in a lake has not."""
        return np.asarray(self._points.count_near(xy, self.gap, soft=False) > 0)


def check_sites(count: int) -> None:
    """Refuse more sites than a run can learn from."""
    if count > limits.MAX_SITES:
        raise LimitError(
            tr(
                "There are {:,} sites, and the limit is {:,}. Select those of one region for SITES."
            ).format(count, limits.MAX_SITES)
        )


def check_candidates(count: int) -> None:
    """Refuse no candidates, or more than a run can explain."""
    if not count:
        raise InputError(tr("There are no candidates. Give some, or leave CANDIDATES empty."))
    if count > limits.MAX_SITE_CANDIDATES:
        raise LimitError(
            tr(
                "There are {:,} candidates, and the limit is {:,}. Select fewer, or leave "
                "CANDIDATES empty to have places proposed."
            ).format(count, limits.MAX_SITE_CANDIDATES)
        )


def positions(xy: Floats, what: str) -> Floats:
    """Any sequence of pairs as an array (n, 2)."""
    array = np.asarray(xy, dtype=np.float64)
    if array.size and (array.shape[1:] != (2,) or not np.isfinite(array).all()):
        raise InputError(
            tr("Each {} needs a finite position. Give an array (n, 2) in metres.").format(what)
        )
    return array.reshape(-1, 2)


def covered(xy: Floats, layer: Scatter, radius: float) -> NDArray[np.bool_]:
    """Whether the layer says anything of each place."""
    return np.asarray(layer.count_near(xy, OUTSIDE * radius, soft=False) > 0)
