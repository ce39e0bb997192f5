"""A network's sites in, a tested model out, which scores candidates and proposes places."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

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
from .backtest import back_test, judge
from .drivers import Driver, Explainer, completed, distance_text
from .factors import HUFF_EFFECTS, Factors, HuffFactors, Setting
from .gains import Gains, Interaction, RuleWeights, weigh_rules
from .huff import Catchments, Market
from .model import Forecast, PerformanceFit, SiteModel, fit_presence, other_places
from .nearby import Floats, Scatter, clusters, distances_between
from .network import OUTSIDE, Closure, Prospect, Sites, Trial, check_candidates, covered, positions
from .proposals import allowed_by, best_together, open_places, spaced_best

DEFAULT_SPACING = 1000.0
# Each ranking is repeated with the radius times these.
OTHER_RADII = (0.8, 1.2)
# At least this many of the best places are scored again for that.
_SHORTLIST = 10_000
_AT_ONCE = 4096
# A site with less than this share of a loss is not named.
_WORTH_NAMING = 0.001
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
        self._huff: _Huff | None = None
        surroundings = self.setting.surroundings(1)
        values, learning = surroundings.values(self._xy), progress.part(0.4, 1)
        self._in_market = (np.cumsum(self.setting.distinct) - 1)[self.rows]
        if self.setting.performance is not None:
            market = self.setting.market(self.setting.performance)
            catchments = market.of_sites(progress.part(0.2, 0.4)).take(self._in_market)

        def learn(rows: NDArray[np.bool_]) -> tuple[SiteModel, RuleWeights | None, Floats]:
            """A model of some places, and the values of all."""
            outcomes, factors = self._outcomes[rows], surroundings.factors
            if self.setting.performance is None:
                return fit_presence(values[rows], outcomes > 0, factors), None, values
            fit = PerformanceFit(values[rows], outcomes, factors)
            weights = weigh_rules(fit, catchments.take(rows), market.rules)
            own = catchments.take(columns=weights.numbers)
            return (
                weights.model(fit, own.take(rows)),
                weights,
                np.hstack([values, weights.values(own)]),
            )

        def hold_out(held: NDArray[np.bool_]) -> Forecast:
            model, _, known = learn(~held)
            return model.forecast(known[held])

        self.backtest = back_test(
            self._xy, values, self._outcomes, len(self.rows), hold_out, radius, rng, learning
        )
        model, weights, self._values = learn(np.ones(len(values), bool))
        self._fits[1] = _Fit(surroundings, model)
        if weights:
            market.forget(but=weights.rules)
            factors = self.setting.huff_factors(weights.likeliest)
            self._huff = _Huff(market, weights, factors, catchments.take(columns=weights.numbers))
        self.verdict = judge(self.backtest, radius)

    @property
    def drivers(self) -> list[Driver]:
        """What matters, the surest first."""
        return self._explainer.drivers()

    @property
    def interaction(self) -> Interaction | None:
        """Whether the sites take from each other. It needs their performance."""
        return self._huff.weights.interaction if self._huff else None

    @property
    def summary(self) -> str:
        """The verdict, and what was learned of the sites' effect on each other."""
        return f"{self.verdict} {self.interaction_text}".strip()

    @property
    def interaction_text(self) -> str:
        """The `interaction` in words."""
        if self.interaction is not Interaction.COMPETE:
            return tr(self.interaction.value) if self.interaction else ""
        reach = distance_text(float(f"{self.reach:.2g}"))
        halves = tr("A site's share of the demand halves at about {}.").format(reach)
        return f"{tr(self.interaction.value)} {halves}"

    @property
    def reach(self) -> float:
        """The distance in metres at which a lone site's share of the demand halves, as learned."""
        return self._huff.weights.likeliest.reach if self._huff else self.radius

    def predict(self, xy: Floats, progress: Progress = SILENT, net: bool = False) -> Floats:
        """Only the predictions for places (n, 2), or their `net` gains: quicker than `score`."""
        xy, model = positions(xy, "place"), self._fits[1].model
        base = self._base(1, xy, progress.part(0, 0.5))
        catchments = self._catchments(xy, progress=progress.part(0.5, 1))
        if self._huff and catchments and not net:
            base += self._huff.weights.values(catchments) @ np.array(HUFF_EFFECTS)
            return model.scale.restore(base)
        return self._gains(1, base, catchments)

    def score(
        self,
        candidates: Floats,
        count: int = Search.count,
        spacing: float = DEFAULT_SPACING,
        where: Where = _ANYWHERE,
        progress: Progress = SILENT,
    ) -> list[Prospect]:
        """Every candidate (n, 2) as if it alone opened, in the given order.

        About `count` of them are "the top".
        """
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
        catchments, ranks = self._catchments(xy, progress=progress.part(0, 0.1)), []
        for number, scale in enumerate((1, *OTHER_RADII), 1):
            base = self._base(scale, xy, progress.part(number / 10, (number + 1) / 10))
            ranks.append(
                np.argsort(np.lexsort((-self._gains(scale, base, catchments), ~wanted))) + 1
            )
        allowed = wanted & allowed_by(xy, where, 4 * self.radius, progress)
        if spacing:
            allowed &= Scatter(self.sites.xy, spacing).count_near(xy, spacing, soft=False) == 0
        top = min(2 * count, -(-len(xy) // 3))
        worst = np.max(ranks, axis=0)
        return self._ranked(
            xy, catchments, ranks[0], worst, top, wanted, allowed, False, progress.part(0.4, 1)
        )

    def propose(
        self,
        count: int = Search.count,
        spacing: float = DEFAULT_SPACING,
        where: Where = _ANYWHERE,
        progress: Progress = SILENT,
    ) -> list[Prospect]:
        """The places that gain most together, `spacing` metres from each other and the sites."""
        _check(count, spacing)
        progress = self._heard(progress)
        points = self.open_ground(where, progress)
        xy = open_places(points, self.sites.xy, self.radius, spacing, where, progress)
        remedy = tr("Set a smaller SPACING, or search a larger area.")
        if not len(xy):
            raise InputError(tr("No place in the searched area keeps the rules. {}").format(remedy))
        huff, base = self._huff, self._base(1, xy, progress.part(0, 0.45))
        rough = huff and huff.market.roughly(xy, huff.weights.rules, progress.part(0.45, 0.6))
        gains = self._gains(1, base, rough)

        def rescore(rows: Ints, chosen: Ints) -> Floats:
            return self._gains(1, base[rows], self._catchments(xy[rows], xy[chosen]))

        reach = 2 * max(rule.grid.farthest for rule in huff.weights.rules) if huff else 0
        reach *= self.interaction is Interaction.COMPETE
        chosen = best_together(xy, gains, rescore, reach, spacing, count, progress.part(0.6, 0.7))
        if len(chosen) < count:
            progress.warn(
                tr("There is room for only {:,} of {:,} places. {}").format(
                    len(chosen), count, remedy
                )
            )
        new = xy[chosen]
        together = self._catchments(new, new)
        order = np.argsort(-self._gains(1, base[chosen], together), kind="stable")
        new, together = new[order], together and together.take(order)
        ranks = worst = np.arange(1, len(new) + 1)
        shortlist = np.argsort(-gains, kind="stable")
        shortlist = shortlist[: max(_SHORTLIST, 4 * int((gains >= gains[chosen].min()).sum()))][
            : 10 * _SHORTLIST
        ]
        others = xy[np.setdiff1d(shortlist, chosen)]
        after, places = self._catchments(others, new), np.vstack([new, others])
        for number, scale in enumerate(OTHER_RADII):
            base = self._base(scale, places, progress.part(0.7 + number / 10, 0.8 + number / 10))
            own = self._gains(scale, base[: len(new)], together)
            other = np.append(own, self._gains(scale, base[len(new) :], after))
            # Against the places that this radius would propose, less those that stand for it.
            best = spaced_best(places, other, spacing, 10 * count)
            apart = distances_between(new, places[best]) > spacing
            worst = np.maximum(worst, 1 + (apart & (other[best] > own[:, None])).sum(axis=1))
        allowed = np.ones(len(new), dtype=bool)
        found = self._ranked(
            new, together, ranks, worst, 2 * count, allowed, allowed, True, progress.part(0.9, 1)
        )
        return sorted(found, key=lambda place: place.rank)

    def try_site(self, xy: tuple[float, float]) -> Trial:
        """What if one site opened at a position. Nothing is fitted again, so it is quick."""
        spot = positions(np.array([xy]), "place")
        (place,) = self._described(
            spot, self._catchments(spot), np.ones(1, np.int64), False, SILENT
        )
        return self.trial_of(place)

    def trial_of(self, place: Prospect) -> Trial:
        """A place with its trade area and its competitors."""
        return Trial(place, *self._trade_area(np.array(place.xy), None))

    def close_site(self, row: int) -> Closure:
        """What if the site in a row of `sites` closed."""
        huff, setting = self._huff, self.setting
        if huff is None:
            raise InputError(tr("Choose a field of performance, to see what a closure would lose."))
        row, rows = int(setting.same[row]), np.flatnonzero(setting.distinct)
        site, spot = int(rows.searchsorted(row)), self.sites.xy[row : row + 1]
        performance = float(huff.market.performance[site])
        if np.isnan(performance):
            own = huff.market.of_existing(spot, huff.weights.rules)
            values = np.hstack([self._fits[1].surroundings.values(spot), huff.weights.values(own)])
            performance = float(self._fits[1].model.forecast(values).predicted[0])
        shares, rivals = np.zeros(len(rows)), 0.0
        for rule, weight in zip(huff.weights.rules, huff.weights.weights):
            if weight and huff.weights.competing:
                to_sites, to_rivals = huff.market.closing(site, rule)
                shares, rivals = shares + weight * to_sites, rivals + weight * to_rivals
        gains = _largest(rows, performance * shares, performance * shares.sum())
        return Closure(
            row, performance, gains, performance * rivals, *self._trade_area(spot[0], site)
        )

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
        """The model with the radius multiplied by `scale`. Huff's rules stay as they are."""
        if scale not in self._fits:
            surroundings, huff = self.setting.surroundings(scale), self._huff
            values, factors = surroundings.values(self._xy), surroundings.factors
            if huff:
                model = huff.weights.model(
                    PerformanceFit(values, self._outcomes, factors), huff.of_sites
                )
            else:
                model = fit_presence(values, self._outcomes > 0, factors)
            self._fits[scale] = _Fit(surroundings, model)
        return self._fits[scale]

    def _base(self, scale: float, xy: Floats, progress: Progress) -> Floats:
        """The scores of some places without Huff's terms."""
        (surroundings, model), scores = self._fit(scale), np.empty(len(xy))
        for rows in _batches(xy, self.radius, progress):
            scores[rows] = model.scores(surroundings.values(xy[rows]))
        return scores

    def _catchments(
        self, xy: Floats, opened: Floats | None = None, progress: Progress = SILENT
    ) -> Catchments | None:
        if self._huff is None:
            return None
        market, weights = self._huff[:2]
        return market.of_new(xy, weights.rules, opened if weights.competing else None, progress)

    def _gains(self, scale: float, base: Floats, catchments: Catchments | None) -> Floats:
        """What places are ranked by: the net gain or, without performance, the prediction."""
        model = self._fit(scale).model
        if self._huff is None or catchments is None:
            return model.scale.restore(base)
        parts = (slice(start, start + _AT_ONCE) for start in range(0, len(base) + 1, _AT_ONCE))
        net = self._huff.weights.net
        return np.concatenate([net(model, base[rows], catchments.take(rows)) for rows in parts])

    @cached_property
    def _explainer(self) -> Explainer:
        surroundings, model = self._fits[1]
        factors, figures = list(surroundings.factors), surroundings.figures(self._xy)
        if self._huff:
            factors += self._huff.factors.factors
            figures = np.hstack([figures, self._huff.factors.figures(self._xy, existing=True)])
        return Explainer(model, factors, self._values, figures)

    def _described(
        self,
        xy: Floats,
        catchments: Catchments | None,
        ranks: Ints,
        together: bool,
        progress: Progress,
    ) -> list[Prospect]:
        """Places with their gains and reasons, but not yet compared with anything."""
        (surroundings, model), huff, ground = self._fits[1], self._huff, self.setting.ground
        gains, reasons = np.full((len(Gains._fields), len(xy)), np.nan), [("", "")] * len(xy)
        for rows in _batches(xy, self.radius, progress.part(0, 0.7)):
            values, figures = surroundings.values(xy[rows]), surroundings.figures(xy[rows])
            if huff and catchments:
                values = np.hstack([values, huff.weights.values(catchments.take(rows))])
                figures = np.hstack([figures, huff.factors.figures(xy[rows])])
                gains[:, rows] = huff.weights.gains(model, values, catchments.take(rows))
            else:
                gains[:3, rows] = model.forecast(values)
            for row, pair in zip(rows.tolist(), self._explainer.reasons(values, figures, together)):
                reasons[row] = pair
        losses: dict[int, dict[int, float]] = {}
        shares, nearest = np.full((2, len(xy)), np.nan)
        if huff and catchments and huff.weights.competing:
            (rows,) = np.nonzero(ranks <= limits.MAX_SITE_IMPACTS)
            scales = huff.weights.loss_scales(gains[0], catchments) * huff.weights.weights
            opened, firsts = xy if together else None, np.flatnonzero(self.setting.distinct)
            for at, sites, each in huff.market.losses(
                xy[rows], huff.weights.rules, scales[rows], opened
            ):
                progress.check()
                losses[int(rows[at])] = _largest(firsts[sites], each, gains[3, rows[at]])
            _limit(losses, gains, dict(zip(firsts.tolist(), huff.market.performance)), together)
            shares = gains[3] / np.maximum(gains[0], 1e-300)
        for rows in np.array_split(np.arange(len(xy)), len(xy) // 256 + 1) if huff else ():
            nearest[rows] = distances_between(xy[rows], self.setting.xy).min(axis=1)
        reasons = [
            completed(*each, self.radius)
            for each in zip(reasons, shares.tolist(), nearest.tolist())
        ]
        tested = (ground.among_points(xy) & ground.near_sites(xy)).tolist()
        return [
            Prospect(
                (x, y),
                rank,
                like=(),
                drivers=why,
                worst_rank=rank,
                stable=False,
                tested=tested[row],
                against=against,
                losses=losses.get(row, {}),
                together=together,
                **dict(zip(Gains._fields, each)),
            )
            for row, ((x, y), rank, each, (why, against)) in enumerate(
                zip(xy.tolist(), ranks.tolist(), gains.T.tolist(), reasons)
            )
        ]

    def _ranked(
        self,
        xy: Floats,
        catchments: Catchments | None,
        ranks: Ints,
        worst: Ints,
        top: int,
        wanted: NDArray[np.bool_],
        allowed: NDArray[np.bool_],
        together: bool,
        progress: Progress,
    ) -> list[Prospect]:
        places = self._described(xy, catchments, ranks, together, progress.part(0, 0.4))
        if self._huff:
            # A limit on a loss may have moved a place past others. Those that rank last stay there.
            nets = np.array([place.net for place in places])
            ranks = np.argsort(np.lexsort((ranks, -nets, ~wanted))) + 1
            places = [replace(place, rank=rank) for place, rank in zip(places, ranks.tolist())]
            worst = np.maximum(worst, ranks)
        known = self.sites.xy[self.rows]
        alike = self.rows[most_alike(self._finder, xy, known, self.radius, progress.part(0.4, 1))]
        return [
            replace(
                each,
                like=tuple(like),
                worst_rank=last,
                stable=each.tested and last <= top,
                allowed=free,
            )
            for each, like, last, free in zip(
                places, alike.tolist(), worst.tolist(), allowed.tolist()
            )
        ]

    def _trade_area(self, spot: Floats, site: int | None) -> tuple[BaseGeometry, Floats]:
        """The trade area of a new site or an existing `site`, and the competitors near it."""
        gaps = np.hypot(*(self.setting.competitors - spot).T)
        (near,) = np.nonzero(gaps <= 2 * self.reach)
        rivals = self.setting.competitors[near[gaps[near].argsort()]]
        if self._huff is None or not self._huff.weights.competing:
            return Point(spot).buffer(self.reach), rivals
        market, weights = self._huff[:2]
        return market.trade_area(spot, weights.rules, weights.weights, site), rivals


class _Fit(NamedTuple):
    surroundings: Factors
    model: SiteModel


class _Huff(NamedTuple):
    """The market, the rules that fit it, and the catchments `of_sites` under those rules."""

    market: Market
    weights: RuleWeights
    factors: HuffFactors
    of_sites: Catchments


def _limit(
    losses: dict[int, dict[int, float]], gains: Floats, has: dict[int, float], together: bool
) -> None:
    """No site loses more than it `has`, which a weak one beside a far stronger place might."""
    totals: Counter[int] = Counter()
    for each in losses.values() if together else ():
        totals.update(each)
    for place, each in losses.items():
        for row, loss in each.items():
            asked = totals[row] or loss
            if asked > has[row]:
                each[row] = loss * float(has[row]) / asked
                gains[3:, place] += (loss - each[row]) * np.array([-1, 1, 1, 1])


def _largest(rows: Ints, amounts: Floats, total: float) -> dict[int, float]:
    """The amounts that are worth naming, the largest first, scaled to add up to `total`."""
    order = np.argsort(-amounts, kind="stable")
    order = order[amounts[order] > _WORTH_NAMING * amounts.sum()]
    shares = amounts[order] / (amounts[order].sum() or 1)
    return dict(zip(rows[order].tolist(), (total * shares).tolist()))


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
    study: SiteStudy, ground: Floats, bounds: Bounds, net: bool, progress: Progress = SILENT
) -> Surface:
    """The predictions or `net` gains in some bounds. Beyond the radius of `ground` they are NaN."""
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
            values[near] = study.predict(xy[near], net=net)
            yield box.col * size, box.row * size, values.reshape(box.width, box.height)

    return Surface(size, frame.bounds(size), blocks(), float("nan"))
