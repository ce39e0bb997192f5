"""A network's sites in, a tested model out, which scores candidates and proposes places."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from shapely.geometry import Point
from shapely.geometry.base import BaseGeometry

from ... import limits
from ...arrays import NDArray
from ...errors import InputError, LimitError
from ...finder import Finder, Search, Similarity, Surface, Where
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.grid import Box, CellIndex, Ints, cell_keys, cell_size_for, cells_of
from ...regions.points import Bounds, Points
from ...regions.shapes import holds
from .backtest import back_test, judge
from .drivers import Driver, Explainer
from .factors import Setting
from .leaks import SAME_PLACE
from .model import SiteModel, fit_performance, fit_presence, other_places
from .nearby import Floats, Scatter, clusters, distances_between
from .network import OUTSIDE, Prospect, Sites, check_candidates, covered, positions

DEFAULT_SPACING = 1000.0
# Each ranking is repeated with the radius times these.
OTHER_RADII = (0.8, 1.2)
# At least this many of the best places are scored again for that.
_SHORTLIST = 10_000
_AT_ONCE = 4096
_ALIKE, _ANYWHERE = Similarity(), Where()


class SiteStudy:
    """Learns which surroundings matter to some `sites`, and tests that on sites left out.

    `rows` are those of the sites that it learned from, in the order of the `backtest`'s arrays.
    `warnings` are all that it has given. If `untested`, places may lie far from the sites too.
    """

    def __init__(
        self,
        points: Points,
        sites: Sites,
        radius: float = 500,
        similarity: Similarity = _ALIKE,
        seed: int = 0,
        progress: Progress = SILENT,
        untested: bool = False,
    ) -> None:
        if not limits.MIN_SITE_RADIUS <= radius <= limits.MAX_RADIUS:
            raise InputError(
                tr("RADIUS is in metres, from {} to {:,}, not {:,.10g}.").format(
                    limits.MIN_SITE_RADIUS, limits.MAX_RADIUS, radius
                )
            )
        self.sites, self.radius, self._finder = sites, radius, Finder(points, similarity)
        self.warnings: list[str] = []
        self._untested, progress = untested, self._heard(progress)
        self.setting = Setting(points, sites, radius, similarity, progress.part(0, 0.1))
        self.rows, rng = self.setting.rows, np.random.default_rng(seed)
        self._xy = sites.xy[self.rows]
        if self.setting.performance is None:
            others = other_places(self.setting.neighbours.points.xy, self._xy, radius, rng)
            self._xy = np.vstack([self._xy, others])
            self._outcomes = (np.arange(len(self._xy)) < len(self.rows)).astype(np.float64)
        else:
            self._outcomes = self.setting.performance[self.rows]
        self._fits: dict[float, _Fit] = {}
        fitted = self._fit(1)
        self.backtest = back_test(
            self._xy,
            fitted.values,
            self._outcomes,
            len(self.rows),
            fitted.fit,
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
        fitted = self._fit(1)
        return fitted.model.scale.restore(fitted.scores(positions(xy, "place"), progress))

    def score(
        self,
        candidates: Floats,
        count: int = Search.count,
        spacing: float = DEFAULT_SPACING,
        where: Where = _ANYWHERE,
        progress: Progress = SILENT,
    ) -> list[Prospect]:
        """Every candidate (n, 2), in the given order. About `count` of them are "the top"."""
        xy, progress = positions(candidates, "candidate"), self._heard(progress)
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
        ground = self.setting.ground
        inhabited = ground.among_points(xy)
        tested = inhabited & ground.near_sites(xy)
        wanted = tested | self._untested | (inhabited & self._looks_elsewhere(where, progress))
        if not wanted.all():
            progress.warn(
                tr(
                    "{:,} candidates lie outside the layer or the sites' territory, with no point "
                    "within {:,.0f} m or no site within {:,.0f} m. Nothing was tested there, so "
                    "they rank last and are not allowed. Turn on UNTESTED to allow them."
                ).format((~wanted).sum(), ground.gap, ground.reach)
            )
        ranks = [
            np.argsort(np.lexsort((-scores, ~wanted))) + 1
            for scores in self._scores_at((1, *OTHER_RADII), xy, progress.part(0, 0.4))
        ]
        allowed = wanted & allowed_by(xy, where, 4 * self.radius, progress)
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
        progress = self._heard(progress)
        points = self.open_ground(where, progress)
        xy = open_places(points, self.sites.xy, self.radius, spacing, where, progress)
        remedy = tr("Set a smaller SPACING, or search a larger area.")
        if not len(xy):
            raise InputError(tr("No place in the searched area keeps the rules. {}").format(remedy))
        scores = self._fit(1).scores(xy, progress.part(0, 0.5))
        chosen = spaced_best(xy, scores, spacing, count)
        if len(chosen) < count:
            progress.warn(
                tr("There is room for only {:,} of {:,} places. {}").format(
                    len(chosen), count, remedy
                )
            )
        ranks = worst = np.arange(1, len(chosen) + 1)
        shortlist = max(_SHORTLIST, 4 * int((scores >= scores[chosen[-1]]).sum()))
        kept = np.sort(np.argsort(-scores, kind="stable")[:shortlist])
        xy, chosen = xy[kept], kept.searchsorted(chosen)
        for other in self._scores_at(OTHER_RADII, xy, progress.part(0.5, 0.85)):
            # Against the places that this radius would propose, less those that stand for it.
            best = spaced_best(xy, other, spacing, 10 * count)
            apart = distances_between(xy[chosen], xy[best]) > spacing
            worst = np.maximum(worst, 1 + (apart & (other[best] > other[chosen, None])).sum(axis=1))
        allowed = np.ones(len(chosen), dtype=bool)
        return self._prospects(xy[chosen], ranks, worst, 2 * count, allowed, progress.part(0.85, 1))

    def open_ground(self, where: Where = _ANYWHERE, progress: Progress = SILENT) -> Floats:
        """The layer's points in the sites' territory, or all if other ground is asked for."""
        everywhere = self._untested or self._looks_elsewhere(where, progress)
        return self.setting.neighbours.points.xy if everywhere else self.setting.territory

    def _looks_elsewhere(self, where: Where, progress: Progress) -> bool:
        """Whether the user has drawn an area that lies wholly outside the sites' territory."""
        drawn = Where(extent=where.extent, within=where.within)
        if allowed_by(self.setting.territory, drawn, 4 * self.radius, progress).any():
            return False
        progress.warn(
            tr(
                "The searched area lies far from all sites. The back-test says nothing of how "
                "well the model does there."
            )
        )
        return True

    def _heard(self, progress: Progress) -> Progress:
        """A progress that also keeps its warnings, for the report."""

        def warn(text: str) -> None:
            if text not in self.warnings:
                self.warnings.append(text)
            progress.warn(text)

        return replace(progress, warn=warn)

    def _fit(self, scale: float) -> _Fit:
        if scale not in self._fits:
            self._fits[scale] = _Fit(self.setting, scale, self._xy, self._outcomes)
        return self._fits[scale]

    def _scores_at(
        self, scales: Sequence[float], xy: Floats, progress: Progress
    ) -> Iterator[Floats]:
        for number, scale in enumerate(scales):
            part = progress.part(number / len(scales), (number + 1) / len(scales))
            yield self._fit(scale).scores(xy, part)

    @cached_property
    def _explainer(self) -> Explainer:
        fitted = self._fit(1)
        figures = fitted.surroundings.figures(self._xy)
        return Explainer(fitted.model, fitted.surroundings.factors, fitted.values, figures)

    def _prospects(
        self,
        xy: Floats,
        ranks: Ints,
        worst: Ints,
        top: int,
        allowed: NDArray[np.bool_],
        progress: Progress,
    ) -> list[Prospect]:
        fitted, known = self._fit(1), self.sites.xy[self.rows]
        forecasts, reasons = np.empty((len(xy), 3)), np.empty(len(xy), dtype=object)
        for rows in _batches(xy, self.radius, progress.part(0, 0.3)):
            values = fitted.surroundings.values(xy[rows])
            forecasts[rows] = np.column_stack(fitted.model.forecast(values))
            reasons[rows] = self._explainer.reasons(values, fitted.surroundings.figures(xy[rows]))
        alike = self.rows[most_alike(self._finder, xy, known, self.radius, progress.part(0.3, 1))]
        tested = self.setting.ground.among_points(xy) & self.setting.ground.near_sites(xy)
        stable = tested & (worst <= top)
        columns = (xy, ranks, forecasts, alike, reasons, worst, stable, allowed, tested)
        return [
            Prospect((x, y), rank, middle, low, high, tuple(like), *rest)
            for (x, y), rank, (middle, low, high), like, *rest in zip(
                *(c.tolist() for c in columns)
            )
        ]


class _Fit:
    """What is learned from the places `xy` when the radius is multiplied by `scale`."""

    def __init__(self, setting: Setting, scale: float, xy: Floats, outcomes: Floats) -> None:
        self._radius, self.surroundings = setting.radius, setting.surroundings(scale)
        self.values, self._outcomes = self.surroundings.values(xy), outcomes
        self._presence = setting.sites.performance is None
        self.model = self.fit(np.ones(len(xy), dtype=bool))

    def fit(self, rows: NDArray[np.bool_]) -> SiteModel:
        """The model of some of the places. The back-test and the final model both come here."""
        values, outcomes, factors = (
            self.values[rows],
            self._outcomes[rows],
            self.surroundings.factors,
        )
        if self._presence:
            return fit_presence(values, outcomes > 0, factors)
        return fit_performance(values, outcomes, factors)

    def scores(self, xy: Floats, progress: Progress) -> Floats:
        scores = np.empty(len(xy))
        for rows in _batches(xy, self._radius, progress):
            scores[rows] = self.model.scores(self.surroundings.values(xy[rows]))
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


# One place is tried in each cell of this share of the radius.
STEP = 0.2


def open_places(
    points: Floats, sites: Floats, radius: float, spacing: float, where: Where, progress: Progress
) -> Floats:
    """The most central allowed point of each cell. A point is on land, and has an address."""
    points = points[allowed_by(points, where, 4 * radius, progress)]
    spacing = max(spacing, min(SAME_PLACE, STEP * radius))
    side = max(spacing, 2 * radius)
    points = points[Scatter(sites, side).count_near(points, spacing, soft=False) == 0]
    if not len(points):
        return points
    cells = np.unique(cell_keys(*cells_of(points, STEP * radius)), return_inverse=True)[1]
    means = np.column_stack([np.bincount(cells, each) / np.bincount(cells) for each in points.T])
    off_centre = np.hypot(*(points - means[cells]).T).round(3)
    order = np.lexsort((*points.T, off_centre, cells))
    return np.asarray(points[order[np.unique(cells[order], return_index=True)[1]]])


def allowed_by(xy: Floats, where: Where, cell_size: float, progress: Progress) -> NDArray[np.bool_]:
    """Whether each place keeps the rules."""
    scatter = Scatter(xy, cell_size)
    allowed = ~_inside(scatter, where.exclude, where.exclude_distance, progress)
    if where.extent is not None:
        allowed &= _inside(scatter, [where.extent], 0, progress)
    if len(where.within):
        allowed &= _inside(scatter, where.within, 0, progress)
    return allowed


def spaced_best(xy: Floats, scores: Floats, spacing: float, count: int) -> Ints:
    """The best place, then the best that keeps `spacing` from it, and so on."""
    left, scatter = scores.copy(), Scatter(xy, max(spacing, 1))
    chosen: list[int] = []
    while len(chosen) < count and len(left) and left.max() > -np.inf:
        chosen.append(int(left.argmax()))
        x, y = xy[chosen[-1]]
        near = scatter.rows_in((x - spacing, y - spacing, x + spacing, y + spacing))
        left[near[np.hypot(*(xy[near] - (x, y)).T) <= spacing]] = -np.inf
    return np.array(chosen, dtype=np.int64)


def _inside(
    scatter: Scatter, shapes: Sequence[BaseGeometry], margin: float, progress: Progress
) -> NDArray[np.bool_]:
    inside = np.zeros(len(scatter.xy), dtype=bool)
    for shape in shapes:
        progress.check()
        # A buffer's chords cut inside the true arc, by 0.12% at this resolution.
        grown = shape.buffer(margin * 1.0013, 16) if margin else shape
        if grown.area:
            rows = scatter.rows_in(grown.bounds)
            inside[rows] |= holds(grown, *scatter.xy[rows].T)
    return inside


_NAMED, _CIRCLES_AT_ONCE = 3, 256


def most_alike(
    finder: Finder, places: Floats, sites: Floats, radius: float, progress: Progress
) -> Ints:
    """The rows (places, 3 at most) of the sites whose circles are nearest in that measure."""
    similarity = finder.similarity
    circle = Point(0, 0).buffer(radius)
    cell_size = similarity.cell_size or cell_size_for(circle, similarity.network.cells_across)
    parts = [part for part in finder.parts(cell_size) if part.share]

    def curved(xy: Floats, progress: Progress) -> list[Floats]:
        circles = [Point(each).buffer(radius, 8) for each in xy.tolist()]
        vectors = finder.vectors(circles, cell_size, progress=progress)
        return [part.curve(vectors.sums[part.source]) for part in parts]

    first = len(sites) / (len(sites) + len(places))
    known, rest = curved(sites, progress.part(0, first)), progress.part(first, 1)
    found = [np.empty((0, min(_NAMED, len(sites))), np.int64)]
    for start in range(0, len(places), _CIRCLES_AT_ONCE):
        end = min(start + _CIRCLES_AT_ONCE, len(places))
        asked = curved(places[start:end], rest.part(start / len(places), end / len(places)))
        squares = sum(part.batch(*pair) for part, *pair in zip(parts, asked, known))
        found.append(np.argsort(squares, axis=1, kind="stable")[:, :_NAMED])
    return np.vstack(found)


_CELLS_IN_RADIUS, _BLOCK = 4, 64


def prediction_surface(
    study: SiteStudy, ground: Floats, bounds: Bounds, progress: Progress = SILENT
) -> Surface:
    """The predictions within some bounds. Cells beyond the radius of `ground` are NaN."""
    size, points = study.radius / _CELLS_IN_RADIUS, Scatter(ground, 2 * study.radius)
    frame, reach = Box.around(bounds, size), study.radius
    if frame.width * frame.height > limits.MAX_SURFACE_CELLS:
        raise LimitError(
            tr(
                "The surface would have {:,} by {:,} cells, and the limit is {:,} in all. Set "
                "a smaller EXTENT or a larger RADIUS."
            ).format(frame.width, frame.height, limits.MAX_SURFACE_CELLS)
        )
    occupied = CellIndex(np.unique(cell_keys(*cells_of(points.xy, size))))
    boxes = occupied.inhabited(frame, _BLOCK, int(reach / size) + 1)

    def blocks() -> Iterator[tuple[float, float, NDArray[np.float32]]]:
        for number, box in enumerate(boxes):
            progress.step(number / len(boxes))
            xy = (np.reshape(box.cells(), (2, -1)).T + 0.5) * size
            values = np.full(len(xy), np.nan, np.float32)
            near = points.count_near(xy, reach, soft=False) > 0
            values[near] = study.predict(xy[near])
            yield box.col * size, box.row * size, values.reshape(box.width, box.height)

    return Surface(size, frame.bounds(size), blocks(), float("nan"))
