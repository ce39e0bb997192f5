"""A network's sites in, a tested model out, which scores candidates and proposes places."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ... import limits
from ...arrays import NDArray
from ...errors import InputError
from ...finder import Finder, Search, Similarity, Where
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.grid import Ints
from ...regions.points import Points
from .backtest import back_test
from .drivers import Driver, Explainer
from .likeness import most_alike
from .model import SiteModel, fit_performance
from .nearby import Floats, Scatter, clusters, distances_between
from .network import OUTSIDE, Prospect, Sites, check_candidates, covered, positions
from .presence import fit_presence, other_places
from .proposals import allowed_by, open_places, spaced_best
from .setting import Setting
from .verdict import judge

DEFAULT_SPACING = 1000.0
# Each ranking is repeated with the radius times these.
OTHER_RADII = (0.8, 1.2)
# At least this many of the best places are scored again for that.
_CONTENDERS = 10_000
_AT_ONCE = 4096
_ALIKE, _ANYWHERE = Similarity(), Where()


class SiteStudy:
    """Learns which surroundings matter to some `sites`, and tests that on sites left out.

    `rows` are those of the sites that it learned from, in the order of the `backtest`'s arrays.
    """

    def __init__(
        self,
        points: Points,
        sites: Sites,
        radius: float = 500,
        similarity: Similarity = _ALIKE,
        seed: int = 0,
        progress: Progress = SILENT,
    ) -> None:
        if not limits.MIN_SITE_RADIUS <= radius <= limits.MAX_RADIUS:
            raise InputError(
                tr("RADIUS is in metres, from {} to {:,}, not {:,.10g}.").format(
                    limits.MIN_SITE_RADIUS, limits.MAX_RADIUS, radius
                )
            )
        self.sites, self.radius, self._finder = sites, radius, Finder(points, similarity)
        self.setting = Setting(points, sites, radius, similarity, progress.part(0, 0.1))
        self.rows, rng = self.setting.rows, np.random.default_rng(seed)
        self._xy = sites.xy[self.rows]
        if sites.performance is None:
            others = other_places(self.setting.neighbours.points.xy, self._xy, radius, rng)
            self._xy = np.vstack([self._xy, others])
            self._outcomes = (np.arange(len(self._xy)) < len(self.rows)).astype(np.float64)
        else:
            self._outcomes = sites.performance[self.rows]
        self._lessons: dict[float, _Lesson] = {}
        lesson = self._lesson(1)
        self.backtest = back_test(
            self._xy,
            lesson.values,
            self._outcomes,
            len(self.rows),
            lesson.fit,
            radius,
            rng,
            progress.part(0.3, 1),
        )
        self.verdict = judge(self.backtest, radius)

    @property
    def drivers(self) -> list[Driver]:
        """What matters, the surest first."""
        return self._explainer.drivers()

    def predict(self, xy: Floats, progress: Progress = SILENT) -> Floats:
        """Only the predictions for places (n, 2), which is quicker than to `score` them."""
        lesson = self._lesson(1)
        return lesson.model.scale.restore(lesson.scores(positions(xy, "place"), progress))

    def score(
        self,
        candidates: Floats,
        count: int = Search.count,
        spacing: float = DEFAULT_SPACING,
        where: Where = _ANYWHERE,
        progress: Progress = SILENT,
    ) -> list[Prospect]:
        """Every candidate (n, 2), in the given order. About `count` of them are "the top"."""
        xy = positions(candidates, "candidate")
        _check(count, spacing)
        check_candidates(len(xy))
        outside = int((~covered(xy, self.setting.neighbours.everything, self.radius)).sum())
        if outside == len(xy):
            raise InputError(
                tr(
                    "All candidates lie outside the layer, with no point within {:,.0f} m. Check "
                    "the CRS of both layers."
                ).format(OUTSIDE * self.radius)
            )
        if outside:
            progress.warn(
                tr(
                    "{:,} candidates lie outside the layer, with no point within {:,.0f} m. They "
                    "are scored as empty land."
                ).format(outside, OUTSIDE * self.radius)
            )
        ranks = [
            np.argsort(np.argsort(-scores, kind="stable")) + 1
            for scores in self._scores_at((1, *OTHER_RADII), xy, progress.part(0, 0.4))
        ]
        allowed = allowed_by(xy, where, 4 * self.radius, progress)
        if spacing:
            allowed &= Scatter(self.sites.xy, spacing).count_near(xy, spacing, soft=False) == 0
        top = min(2 * count, -(-len(xy) // 3))
        worst = np.max(ranks, axis=0)
        return self._prospects(xy, ranks[0], worst, top, allowed, progress.part(0.4, 1))

    def propose(
        self,
        count: int = Search.count,
        spacing: float = DEFAULT_SPACING,
        where: Where = _ANYWHERE,
        progress: Progress = SILENT,
    ) -> list[Prospect]:
        """The best places that keep `spacing` metres from each other and from the sites."""
        _check(count, spacing)
        points = self.setting.neighbours.points.xy
        xy = open_places(points, self.sites.xy, self.radius, spacing, where, progress)
        remedy = tr("Set a smaller SPACING, or search a larger area.")
        if not len(xy):
            raise InputError(tr("No place in the searched area keeps the rules. {}").format(remedy))
        scores = self._lesson(1).scores(xy, progress.part(0, 0.5))
        chosen = spaced_best(xy, scores, spacing, count)
        if len(chosen) < count:
            progress.warn(
                tr("There is room for only {:,} of {:,} places. {}").format(
                    len(chosen), count, remedy
                )
            )
        ranks = worst = np.arange(1, len(chosen) + 1)
        contenders = max(_CONTENDERS, 4 * int((scores >= scores[chosen[-1]]).sum()))
        kept = np.sort(np.argsort(-scores, kind="stable")[:contenders])
        xy, chosen = xy[kept], kept.searchsorted(chosen)
        for other in self._scores_at(OTHER_RADII, xy, progress.part(0.5, 0.85)):
            # Against the places that this radius would propose, less those that stand for it.
            best = spaced_best(xy, other, spacing, 10 * count)
            apart = distances_between(xy[chosen], xy[best]) > spacing
            worst = np.maximum(worst, 1 + (apart & (other[best] > other[chosen, None])).sum(axis=1))
        allowed = np.ones(len(chosen), dtype=bool)
        return self._prospects(xy[chosen], ranks, worst, 2 * count, allowed, progress.part(0.85, 1))

    def _lesson(self, scale: float) -> _Lesson:
        if scale not in self._lessons:
            self._lessons[scale] = _Lesson(self.setting, scale, self._xy, self._outcomes)
        return self._lessons[scale]

    def _scores_at(
        self, scales: Sequence[float], xy: Floats, progress: Progress
    ) -> Iterator[Floats]:
        for number, scale in enumerate(scales):
            part = progress.part(number / len(scales), (number + 1) / len(scales))
            yield self._lesson(scale).scores(xy, part)

    @cached_property
    def _explainer(self) -> Explainer:
        lesson = self._lesson(1)
        figures = lesson.survey.figures(self._xy)
        return Explainer(lesson.model, lesson.survey.factors, lesson.values, figures)

    def _prospects(
        self,
        xy: Floats,
        ranks: Ints,
        worst: Ints,
        top: int,
        allowed: NDArray[np.bool_],
        progress: Progress,
    ) -> list[Prospect]:
        lesson, known = self._lesson(1), self.sites.xy[self.rows]
        forecasts, reasons = np.empty((len(xy), 3)), np.empty(len(xy), dtype=object)
        for rows in _batches(xy, self.radius, progress.part(0, 0.3)):
            values = lesson.survey.values(xy[rows])
            forecasts[rows] = np.column_stack(lesson.model.forecast(values))
            reasons[rows] = self._explainer.reasons(values, lesson.survey.figures(xy[rows]))
        alike = self.rows[most_alike(self._finder, xy, known, self.radius, progress.part(0.3, 1))]
        columns = (each.tolist() for each in (xy, ranks, forecasts, alike, reasons, worst, allowed))
        return [
            Prospect((x, y), rank, middle, low, high, tuple(like), why, last, last <= top, free)
            for (x, y), rank, (middle, low, high), like, why, last, free in zip(*columns)
        ]


class _Lesson:
    """What is learned from the places `xy` when the radius is multiplied by `scale`."""

    def __init__(self, setting: Setting, scale: float, xy: Floats, outcomes: Floats) -> None:
        self._radius, self.survey = setting.radius, setting.surroundings(scale)
        self.values, self._outcomes = self.survey.values(xy), outcomes
        self._presence = setting.sites.performance is None
        self.model = self.fit(np.ones(len(xy), dtype=bool))

    def fit(self, rows: NDArray[np.bool_]) -> SiteModel:
        """The model of some of the places. The back-test and the final model both come here."""
        values, outcomes, factors = self.values[rows], self._outcomes[rows], self.survey.factors
        if self._presence:
            return fit_presence(values, outcomes > 0, factors)
        return fit_performance(values, outcomes, factors)

    def scores(self, xy: Floats, progress: Progress) -> Floats:
        scores = np.empty(len(xy))
        for rows in _batches(xy, self._radius, progress):
            scores[rows] = self.model.scores(self.survey.values(xy[rows]))
        return scores


def _check(count: int, spacing: float) -> None:
    Search(count)
    if not 0 <= spacing <= limits.MAX_RADIUS:
        raise InputError(
            tr("SPACING is in metres, from 0 to {:,}, not {:g}.").format(limits.MAX_RADIUS, spacing)
        )


def _batches(xy: Floats, radius: float, progress: Progress) -> Iterator[Ints]:
    """Rows of places that lie together, a bounded number at a time."""
    squares = [rows for rows, _ in clusters(xy, 16 * radius, 0)]
    order = np.concatenate([np.empty(0, np.int64), *squares])
    for start in range(0, len(xy), _AT_ONCE):
        progress.step(start / len(xy))
        yield order[start : start + _AT_ONCE]
