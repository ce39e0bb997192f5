"""What a caller brings to a study of sites, and what each scored place gets."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from shapely.geometry import Point
from shapely.geometry.base import BaseGeometry

from ... import limits
from ...arrays import NDArray
from ...attributes.numbers import read_numbers
from ...errors import InputError, LimitError
from ...language import tr
from ...progress import Progress
from .nearby import Floats, Scatter

# A site with no point within this many radii lies outside the layer.
OUTSIDE = 4


@dataclass(frozen=True, eq=False)
class Sites:
    """The existing sites: positions `xy` (n, 2) in metres, their `performance` and their `names`.

    More is better, and NaN is unknown. `competitors` are the positions of other firms' sites.
    """

    xy: Floats
    performance: Floats | None = None
    names: Sequence[str] = ()
    competitors: Floats | None = None

    def __post_init__(self) -> None:
        xy = positions(self.xy, "site")
        check_sites(len(xy))
        names = tuple(map(str, self.names if len(self.names) else range(1, len(xy) + 1)))
        known = (
            None
            if self.performance is None
            else read_numbers(list(self.performance), "performance")
        )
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

    def usable(self, layer: Scatter, radius: float, progress: Progress) -> NDArray[np.int64]:
        """The rows that a model can learn from, with a warning of the others."""
        if len(self) < 2:
            raise InputError(
                tr(
                    "A model needs at least two existing sites. To look for places like a "
                    "single site, use “Find similar regions”."
                )
            )
        near, reach = covered(self.xy, layer, radius), f"{OUTSIDE * radius:,.0f} m"
        if near.sum() < 2:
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
        self._warn(~near, text, reach, progress)
        repeated = np.ones(len(self), bool)
        repeated[np.unique(self.xy, axis=0, return_index=True)[1]] = False
        text = tr(
            "{:,} of the {:,} sites lie on the very spot of another: {}. Each counts as a site of "
            "its own. If they are one site, as in a table with a row for each year, keep one row, "
            "or the drivers and the verdict will mislead."
        )
        self._warn(near & repeated, text, reach, progress)
        if self.performance is None:
            return np.flatnonzero(near)
        known = np.isfinite(self.performance)
        values = self.performance[near & known]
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
        # Codes such as -999 and -9999. A real loss is seldom all nines.
        if re.fullmatch("-9{3,}", f"{values.min():.10g}"):
            progress.warn(
                tr(
                    "The performance holds {:.0f}, which counts as a real result. If it stands "
                    "for unknown, make it NULL."
                ).format(values.min())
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
    A candidate is `allowed` if it keeps the spacing from the sites and the rules on where to look.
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

    def circle(self, radius: float) -> BaseGeometry:
        """The ground within a distance of it."""
        return Point(self.xy).buffer(radius)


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
