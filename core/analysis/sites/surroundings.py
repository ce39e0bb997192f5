"""A layer round a network's sites, measured at several distances."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...embedding.counts import Counts
from ...errors import InputError
from ...language import tr
from ...regions.points import Points
from .factors import Factor, FactorSurvey, Role
from .identity import NOBODY, SAME_SPOT, Identity
from .nearby import Floats, Scatter, closeness, point_contents, sums_near, theme_values
from .themes import Themes

# In units of the radius.
REACHES = (0.2, 0.5, 1.0, 2.0, 4.0)
THEME_REACHES = (0.2, 0.5, 1.0, 2.0)
RIVAL_REACHES = (0.5, 1.0, 2.0)
# Points act together in cells of this share of a reach.
_MERGED = 0.25
_ROLES = {True: Role.FAMILY, False: Role.CATEGORY}


class Neighbours:
    """A layer without the network's own points. `rivals` are its others of the sites' category."""

    def __init__(
        self, points: Points, sites: Floats, themes_of: Callable[[Points], Themes], radius: float
    ) -> None:
        self.layer, self.identity = points, Identity(points, sites)
        own = self.identity.rows(sites)
        self.is_own = np.zeros(len(points), dtype=bool)
        self.is_own[own[own != NOBODY]] = True
        if self.is_own.all():
            raise InputError(
                tr(
                    "INPUT holds nothing but the sites themselves. Choose a layer of what lies "
                    "around them, such as shops and services."
                )
            )
        self.points = points.take(np.flatnonzero(~self.is_own))
        self.themes = themes_of(self.points)
        self.rivals = points.xy[self.identity.of_category & ~self.is_own]
        self.grids = {reach: Counts(self.points, _MERGED * reach * radius) for reach in REACHES}
        self.everything = Scatter(points.xy, 2 * radius)


class PointSurvey(FactorSurvey):
    """The number of points within the radius, then all points and each theme at each reach."""

    def __init__(self, neighbours: Neighbours, radius: float) -> None:
        self._neighbours, self._radius, themes = neighbours, radius, neighbours.themes
        self._unit = neighbours.grids[1].unit
        self.factors = [Factor(tr("all points"), Role.BASELINE, radius)]
        for reach in REACHES:
            self.factors.append(Factor(tr("all points"), Role.DENSITY, reach * radius))
            self.factors += [
                Factor(name, _ROLES[broad], reach * radius, emphasis=emphasis, family=family)
                for name, broad, emphasis, family in themes.each
                if reach in THEME_REACHES
            ]

    def values(self, xy: Floats) -> Floats:
        count, *sums = self._sums(xy, soft=True)
        for each in sums:
            each[:, 1:] /= self._unit.vector
        return np.log1p(np.hstack([count, *(each / self._unit.weight for each in sums)]))

    def figures(self, xy: Floats) -> Floats:
        return np.hstack(self._sums(xy, soft=False))

    def _sums(self, xy: Floats, soft: bool) -> list[Floats]:
        neighbours, radius = self._neighbours, self._radius
        # A candidate may be a point of the layer too, which it would replace.
        rows = neighbours.identity.rows(xy)
        (listed,) = np.nonzero(rows != NOBODY)
        itself = neighbours.layer.take(rows[listed])
        gaps = np.hypot(*(itself.xy - xy[listed]).T)
        count = neighbours.everything.count_near(xy, radius, soft=False)
        count[listed] -= gaps <= radius
        found, present = [count[:, None]], ~neighbours.is_own[rows[listed]]
        for reach, grid in neighbours.grids.items():
            shares = neighbours.themes.shares[:, : None if reach in THEME_REACHES else 0]
            metres, contents = reach * radius, point_contents(grid, shares, merged=soft)
            side = max(2 * metres, 4 * radius)
            sums = sums_near(xy, contents, 1 + shares.shape[1], metres, side, soft)
            share = closeness(gaps, metres, soft) * present
            sums[listed] -= theme_values(itself, shares) * share[:, None]
            found.append(np.maximum(sums, 0))
        return found


class RivalSurvey(FactorSurvey):
    """The network's own sites, or its competitors. One on the very spot is the place itself."""

    def __init__(self, xy: Floats, subject: str, role: Role, radius: float) -> None:
        self._scatter, self._spots = Scatter(xy, 8 * radius), Scatter(xy, 4 * SAME_SPOT)
        self.factors = [Factor(subject, role, reach * radius) for reach in RIVAL_REACHES]

    def values(self, xy: Floats) -> Floats:
        return np.log1p(self._counts(xy, soft=True))

    def figures(self, xy: Floats) -> Floats:
        return self._counts(xy, soft=False)

    def _counts(self, xy: Floats, soft: bool) -> Floats:
        counts = np.column_stack(
            [self._scatter.count_near(xy, factor.reach, soft) for factor in self.factors]
        )
        counts[np.unique(self._spots.pairs(xy, SAME_SPOT)[0])] -= 1
        return np.maximum(counts, 0)


class JointSurvey(FactorSurvey):
    """Several surveys as one. Its first factor is the baseline."""

    def __init__(self, surveys: Sequence[FactorSurvey]) -> None:
        self._surveys = surveys
        self.factors = [factor for survey in surveys for factor in survey.factors]

    def values(self, xy: Floats) -> Floats:
        return np.hstack([survey.values(xy) for survey in self._surveys])

    def figures(self, xy: Floats) -> Floats:
        return np.hstack([survey.figures(xy) for survey in self._surveys])
