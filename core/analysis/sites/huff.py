"""Huff's model of where demand goes: what a site draws, and what a new one takes from the others.

Demand at i goes to site j with the share f(d_ij) / (sum of f(d_ik) over all sites and competitors
+ c), where c stands for spending elsewhere. A `Rule` is one choice of f and c. This module only
works out the shares under each rule. The regression weighs the rules by the sites' performance.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from itertools import product
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from shapely.geometry import Polygon
from shapely.geometry.base import BaseGeometry

from ...further.source import LayerSource, Mesh
from ...progress import SILENT, Progress
from ...regions.grid import Ints, cell_keys, cell_numbers, cells_of
from .nearby import Floats, Scatter, clusters, distances_between

# In units of the radius.
REACHES = (0.5, 0.8, 1.25, 2.0, 3.2, 5.0, 8.0)
PULLS = (0.4, 2.0, 12.0, 150.0, 10_000.0)
RIVALRIES = (1.0, 0.15)
# Under an exponential f, nobody comes from further than so many reaches, and demand is merged in
# cells of this share of one.
_FARTHEST, _CELL = 3.0, 0.3
# An inverse square has its own pulls. It is level within its core, and needs fine cells far out.
SQUARE_PULLS = (2.0, 6.0, 20.0, 60.0, 200.0)
_CORE, _SQUARE_FARTHEST, _SQUARE_CELL = 0.4, 14.0, 0.6
# A further layer is read in tiles of so many cells across, each this share of the radius.
_TILE, _LAYER_CELL = 48, 0.3
_PLACES_AT_ONCE = 1024
_RAYS, _RAY_STEPS = 48, 14


# A market fills its caches as it is asked, and the dock asks from two workers at once.
_LOCK = threading.RLock()
Method = TypeVar("Method", bound=Callable[..., Any])


class Rule(NamedTuple):
    """How the `demand` of that number chooses.

    A lone site's share of it halves at `reach` metres. `pull` is f(0) / c: with a small one most
    spending goes elsewhere, and with a large one it goes to the nearest site. At 0, sites take
    nothing from each other. A competitor draws `rivalry` times as much as an own site.
    f falls exponentially or, if it has a `core` in metres, as Huff's own inverse square.
    """

    demand: int
    reach: float
    pull: float = 0
    rivalry: float = 0
    core: float = 0

    @property
    def grid(self) -> Grid:
        if self.core:
            radius = self.core / _CORE
            return Grid(self.demand, _SQUARE_FARTHEST * radius, _SQUARE_CELL * radius)
        return Grid(self.demand, _FARTHEST * self.reach, _CELL * self.reach)

    @property
    def decay(self) -> Decay:
        rate = 0 if self.core else math.log(2 + self.pull) / self.reach
        return Decay(rate, self.core, self.grid.farthest)


class Grid(NamedTuple):
    """The cells in which a `demand` is merged, and how far from a place they still count."""

    demand: int
    farthest: float
    cell_size: float


class Decay(NamedTuple):
    """Huff's f, which falls from 1 at a site to 0 at `farthest` metres."""

    rate: float
    core: float
    farthest: float

    def at(self, distances: Floats) -> Floats:
        return np.asarray(np.maximum(self._whole(distances) - self._whole(self.farthest), 0))

    def _whole(self, distances: Any) -> Any:
        if self.core:
            return np.square(self.core / (distances + self.core))
        return np.exp(distances * -self.rate)


class Catchments(NamedTuple):
    """What some places draw under some rules, as arrays (places, rules).

    `alone` is the demand that a place would get with no other site or competitor, `among_rivals`
    what the competitors leave of that, and `drawn` what it does get. Of this, the share `diverted`
    comes from the existing sites, who lose `loss` of their performance by it. The share
    `from_new` comes from other new sites.
    """

    alone: Floats
    among_rivals: Floats
    drawn: Floats
    diverted: Floats
    loss: Floats
    from_new: Floats

    def take(self, rows: Any = slice(None), columns: Any = slice(None)) -> Catchments:
        """The catchments of some places, under some rules."""
        return Catchments(*(each[rows][:, columns] for each in self))


class Demand:
    """`amounts` at positions `xy`. `own` gives the amount that a place is itself."""

    def __init__(self, xy: Floats, amounts: Floats, own: Callable[[Floats], Floats] | None = None):
        self.xy, self.amounts, self.own = xy, amounts, own

    def cover(self, xy: Floats, progress: Progress) -> bool:
        """Reads what lies round some places, and tells whether anything was new."""
        return False


class LayerDemand(Demand):
    """A further layer of amounts, which is read only round the places that are asked about."""

    def __init__(self, source: LayerSource, surface: bool, radius: float) -> None:
        super().__init__(np.empty((0, 2)), np.empty(0))
        self._source, self._surface, self._cell = source, surface, _LAYER_CELL * radius
        self._margin = int(np.ceil(_FARTHEST * REACHES[-1] / (_TILE * _LAYER_CELL)))
        self._read: set[tuple[int, int]] = set()

    def cover(self, xy: Floats, progress: Progress) -> bool:
        side, steps = _TILE * self._cell, range(-self._margin, self._margin + 1)
        held = np.unique(np.floor(xy / side).astype(np.int64), axis=0).tolist()
        wanted = {(col + i, row + j) for col, row in held for i, j in product(steps, steps)}
        positions, amounts = [self.xy], [self.amounts]
        for col, row in sorted(wanted - self._read):
            progress.check()
            mesh = Mesh(col * side, row * side, self._cell, _TILE, _TILE)
            ends = np.array([mesh.bounds, self._source.footprint.bounds])
            if (ends[:, :2].max(axis=0) > ends[:, 2:].min(axis=0)).any():
                continue
            pieces = self._source.pieces(mesh, self._surface)
            values = np.nan_to_num(pieces.sizes * pieces.values[:, 0])
            if pieces.xy is None:
                values = np.bincount(pieces.cells, values, mesh.cells).astype(np.float64)
            positions.append((mesh.centres() if pieces.xy is None else pieces.xy)[values > 0])
            amounts.append(values[values > 0])
        self._read |= wanted
        if not any(map(len, amounts[1:])):
            return False
        self.xy, self.amounts = np.vstack(positions), np.concatenate(amounts)
        return True


def _locked(method: Method) -> Method:
    @wraps(method)
    def locked(*arguments: Any) -> Any:
        with _LOCK:
            return method(*arguments)

    return cast(Method, locked)


class Market:
    """The `sites` and `rivals` among some `demands`. Unknown `performance` is NaN."""

    def __init__(
        self,
        demands: Sequence[Demand],
        sites: Floats,
        performance: Floats,
        rivals: Floats,
        radius: float,
    ) -> None:
        self._demands, self.sites, self.rivals = demands, sites, rivals
        self.performance = performance
        rivalries = RIVALRIES if len(rivals) else RIVALRIES[:1]
        self.rules: list[Rule] = []
        for demand in range(len(demands)):
            for reach, way in product(REACHES, [(0.0, 0.0), *product(PULLS, rivalries)]):
                self.rules.append(Rule(demand, reach * radius, *way))
            for pull, rivalry in [(0.0, 0.0), *product(SQUARE_PULLS, rivalries)]:
                reach = _CORE * radius * (math.sqrt(2 + pull) - 1)
                self.rules.append(Rule(demand, reach, pull, rivalry, _CORE * radius))
        self._cells: dict[Grid, _Cells] = {}
        self._yields: dict[Rule, Floats] = {}
        self._takings: dict[Rule, Floats] = {}
        self._scatter = Scatter(sites, 4 * radius)

    def cover(self, xy: Floats, progress: Progress = SILENT) -> None:
        """Gets ready for questions about some places."""
        with _LOCK:
            if sum(demand.cover(xy, progress) for demand in self._demands):
                self.forget()

    def forget(self, but: Sequence[Rule] = ()) -> None:
        """Frees what was worked out for all rules `but` some."""
        needed = {rule.grid for rule in but}
        self._cells = {key: cells for key, cells in self._cells.items() if key in needed}
        self._takings = {}

    def of_sites(self, progress: Progress) -> Catchments:
        """The catchments of the existing sites under all `rules`."""
        found = self._catchments(self.sites, self.rules, None, True, progress)
        for rule, drawn in zip(self.rules, found.drawn.T):
            # The performance for each unit of demand. A site without a figure has the usual one.
            yields = self.performance / np.where(drawn > 0, drawn, np.nan)
            known = np.isfinite(yields)
            usual = np.median(yields[known]) if known.any() else 0
            self._yields[rule] = np.maximum(np.where(known, yields, usual), 0)
        return found

    def of_existing(self, xy: Floats, rules: Sequence[Rule]) -> Catchments:
        """The catchments of some of the existing sites."""
        return self._catchments(xy, rules, None, True, SILENT)

    def of_new(
        self,
        xy: Floats,
        rules: Sequence[Rule],
        opened: Floats | None = None,
        progress: Progress = SILENT,
    ) -> Catchments:
        """The catchment of each place if it opened alone, or after the `opened` ones.

        If `opened` is `xy` itself, they all open together.
        """
        return self._catchments(xy, rules, opened, False, progress)

    def roughly(self, xy: Floats, rules: Sequence[Rule], progress: Progress) -> Catchments:
        """The catchments of many places, where one place in each cell stands for the rest."""
        found = np.empty((len(Catchments._fields), len(xy), len(rules)), np.float32)
        self.cover(xy, progress)
        groups = list(_by_cells(rules))
        for number, (key, columns) in enumerate(groups):
            keys = cell_keys(*cells_of(xy, key.farthest / 10))
            _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
            part = progress.part(number / len(groups), (number + 1) / len(groups))
            some = self.of_new(xy[firsts], [rules[at] for at in columns], None, part)
            found[:, :, columns] = np.array(some, np.float32)[:, which]
        return Catchments(*found)

    @_locked
    def losses(
        self, xy: Floats, rules: Sequence[Rule], scales: Floats, opened: Floats | None = None
    ) -> list[tuple[int, Ints, Floats]]:
        """Each place's number, the sites near it, and their `loss` summed over the rules.

        `scales` (places, rules) multiply each rule's part.
        """
        found: list[tuple[int, Ints, Floats]] = []
        ranges = [rule.grid.farthest for rule in rules]
        side = max(min(ranges), max(ranges) / 3)
        crowds = [self._cells_of(rule).crowd(opened, rule) for rule in rules]
        for cluster, bounds in clusters(xy, side, 2 * max(ranges)):
            sites = self._scatter.rows_in(bounds)
            for rows in np.array_split(cluster, len(cluster) // _PLACES_AT_ONCE + 1):
                total = np.zeros((len(rows), len(sites)))
                for grid, columns in _by_cells(rules):
                    cells = self._cells_of(rules[columns[0]])
                    near = cells.near(xy[rows])
                    gaps = distances_between(xy[rows], cells.xy[near])
                    away = distances_between(self.sites[sites], xy[rows]).min(axis=1)
                    close = away < 2 * grid.farthest
                    apart = distances_between(cells.xy[near], self.sites[sites[close]])
                    for at in (at for at in columns if rules[at].pull):
                        rule = rules[at]
                        draw, before = rule.decay.at(gaps), cells.choices(rule)[near]
                        after = before + (draw if opened is None else crowds[at][near])
                        moved = (draw / after * (cells.amounts[near] / before)) @ rule.decay.at(
                            apart
                        )
                        yields = self._yields[rule][sites[close]]
                        total[:, close] += moved * yields * scales[rows, at, None]
                found += [
                    (row, sites[each > 0], each[each > 0])
                    for row, each in zip(rows.tolist(), total)
                ]
        return found

    @_locked
    def closing(self, site: int, rule: Rule) -> tuple[Floats, float]:
        """The share of a site's demand that each other would get if it closed, and competitors."""
        cells, spot = self._cells_of(rule), self.sites[site : site + 1]
        near, shares = cells.near(spot), np.zeros(len(self.sites))
        draw, before = (
            rule.decay.at(distances_between(spot, cells.xy[near]))[0],
            cells.choices(rule)[near],
        )
        customers = cells.amounts[near] * draw / before
        if not customers.any():
            return shares, 0.0
        freed = customers / customers.sum() / np.maximum(before - draw, 1 / rule.pull)
        others = np.flatnonzero(distances_between(spot, self.sites)[0] < 2 * rule.grid.farthest)
        shares[others] = freed @ rule.decay.at(
            distances_between(cells.xy[near], self.sites[others])
        )
        shares[site] = 0
        return shares, float(rule.rivalry * freed @ cells.crowds(rule)[1][near])

    def trade_area(
        self, spot: Floats, rules: Sequence[Rule], weights: Floats, site: int | None
    ) -> BaseGeometry:
        """Where a new site at `spot`, or that existing `site`, has half the share at its door."""
        counted = [(rule, weight) for rule, weight in zip(rules, weights) if weight]
        angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
        rays = np.column_stack([np.cos(angles), np.sin(angles)])
        steps = np.linspace(0, 1, _RAY_STEPS) ** 2 * 2 * sum(r.reach * w for r, w in counted)
        xy = (spot + rays[:, None] * steps[:, None]).reshape(-1, 2)
        shares = sum(weight * self._shares(spot, xy, rule, site) for rule, weight in counted)
        shares = np.minimum.accumulate(np.reshape(shares, (_RAYS, -1)), axis=1)
        ends = np.array([np.interp(-ray[0] / 2, -ray, steps) for ray in shares])
        return Polygon(spot + rays * ends[:, None])

    def _shares(self, spot: Floats, xy: Floats, rule: Rule, site: int | None) -> Floats:
        draw = rule.decay.at(np.hypot(*(xy - spot).T))
        total = 1 / rule.pull + draw * (site is None)
        for others, weight in ((self.sites, 1.0), (self.rivals, rule.rivalry)):
            near = others[np.hypot(*(others - spot).T) < 2 * rule.grid.farthest]
            near, counts = _merged(near, np.ones(len(near)), rule.grid.cell_size / 2)
            total = total + weight * rule.decay.at(distances_between(xy, near)) @ counts
        return np.asarray(draw / total)

    def _cells_of(self, rule: Rule) -> _Cells:
        if rule.grid not in self._cells:
            self._cells[rule.grid] = _Cells(self._demands[rule.demand], rule.grid, self)
        return self._cells[rule.grid]

    @_locked
    def _catchments(
        self,
        xy: Floats,
        rules: Sequence[Rule],
        opened: Floats | None,
        existing: bool,
        progress: Progress,
    ) -> Catchments:
        self.cover(xy, progress)
        found, together = np.zeros((len(Catchments._fields), len(xy), len(rules))), opened is xy
        groups = list(_by_cells(rules))
        for number, (_, columns) in enumerate(groups):
            cells = self._cells_of(rules[columns[0]])
            crowds = {at: cells.crowd(opened, rules[at]) for at in columns}
            for start in range(0, len(xy), _PLACES_AT_ONCE):
                progress.step((number + start / len(xy)) / len(groups))
                rows = slice(start, start + _PLACES_AT_ONCE)
                places, near, gaps, amounts = cells.demand_near(xy[rows], not existing)
                draws = {each: each.at(gaps) for each in {rules[at].decay for at in columns}}
                for at in columns:
                    rule, draw = rules[at], draws[rules[at].decay]
                    parts = [amounts * draw] * 3
                    if rule.pull:
                        own, rivals = (each[near] for each in cells.crowds(rule))
                        elsewhere, new = 1 / rule.pull + rule.rivalry * rivals, crowds[at][near]
                        before = elsewhere + own
                        drawn = parts[0] / (before + new + draw * (not (existing or together)))
                        parts[:] = (
                            parts[0] / (draw + 1 / rule.pull),
                            parts[0] / (draw + elsewhere),
                            drawn,
                        )
                        if not existing:
                            drawn = drawn / (before if together else before + new)
                            parts += [drawn * each for each in (own, self._taking(rule)[near])]
                            parts += [drawn * new] * (not together)
                    for total, part in zip(found, parts):
                        total[rows, at] = np.bincount(places, part, len(xy[rows]))
        found[[3, 5]] /= np.where(found[2] > 0, found[2], np.inf)
        return Catchments(*found)

    def _taking(self, rule: Rule) -> Floats:
        """In each cell, the sum of the sites' f times their performance for each unit of demand."""
        if rule not in self._takings:
            self._takings[rule] = self._cells_of(rule).crowd(self.sites, rule, self._yields[rule])
        return self._takings[rule]


class _Cells:
    """A demand in the cells of one grid, each at the mean position of what it holds."""

    def __init__(self, demand: Demand, grid: Grid, market: Market) -> None:
        self._grid, self._market, self._own = grid, market, demand.own
        self.xy, self.amounts = _merged(demand.xy, demand.amounts, grid.cell_size)
        self._keys = cell_keys(*cells_of(self.xy, grid.cell_size))
        self._scatter = Scatter(self.xy, grid.farthest / 4)
        self._crowds: dict[Decay, Floats] = {}

    def near(self, xy: Floats) -> Ints:
        """The cells that a cluster of places can draw from, and a few more."""
        margin = self._grid.farthest
        (west, south), (east, north) = xy.min(axis=0) - margin, xy.max(axis=0) + margin
        return self._scatter.rows_in((west, south, east, north))

    def demand_near(self, xy: Floats, new: bool) -> tuple[Ints, Ints, Floats, Floats]:
        """Pairs of a place and a cell, their distance, and its demand less a `new` place's own."""
        places, near, gaps = self._scatter.unsorted_pairs(xy, self._grid.farthest)
        amounts = self.amounts[near]
        if new and self._own:
            home = cell_keys(*cells_of(xy, self._grid.cell_size))[places] == self._keys[near]
            amounts[home] = np.maximum(amounts[home] - self._own(xy)[places[home]], 0)
        return places, near, gaps, amounts

    def crowd(self, xy: Floats | None, rule: Rule, weights: Floats | None = None) -> Floats:
        """In each cell, the sum of f over some sites."""
        if xy is None or not rule.pull:
            return np.broadcast_to(0.0, len(self.xy))
        return self._sums(xy, np.ones(len(xy)) if weights is None else weights, [rule.decay])[0]

    def crowds(self, rule: Rule) -> Floats:
        """The `crowd` of the own sites, and that of the competitors."""
        if not self._crowds:
            market = self._market
            decays = list(
                {each.decay for each in market.rules if each.pull and each.grid == self._grid}
            )
            rivals = _merged(market.rivals, np.ones(len(market.rivals)), self._grid.cell_size)
            own = market.sites, np.ones(len(market.sites))
            both = [self._sums(*each, decays) for each in (own, rivals)]
            self._crowds = dict(zip(decays, np.stack(both, axis=1)))
        return self._crowds[rule.decay]

    def choices(self, rule: Rule) -> Floats:
        """In each cell, the denominator of Huff's share before anything opens."""
        own, rivals = self.crowds(rule)
        return np.asarray(own + rule.rivalry * rivals + 1 / rule.pull)

    def _sums(self, xy: Floats, weights: Floats, decays: Sequence[Decay]) -> Floats:
        sums = np.zeros((len(decays), len(self.xy)))
        for start in range(0, len(xy), _PLACES_AT_ONCE):
            part = xy[start : start + _PLACES_AT_ONCE]
            places, near, gaps = self._scatter.unsorted_pairs(part, self._grid.farthest)
            for total, decay in zip(sums, decays):
                total += np.bincount(near, decay.at(gaps) * weights[start + places], len(total))
        return sums


def _by_cells(rules: Sequence[Rule]) -> Iterator[tuple[Grid, list[int]]]:
    """Each grid, with the numbers of the rules that use it."""
    for key in dict.fromkeys(rule.grid for rule in rules):
        yield key, [number for number, rule in enumerate(rules) if rule.grid == key]


def _merged(xy: Floats, amounts: Floats, size: float) -> tuple[Floats, Floats]:
    cells = cell_numbers(xy, size)
    totals = np.bincount(cells, amounts)
    means = [np.bincount(cells, amounts * each) / totals for each in xy.T]
    return np.column_stack(means), totals.astype(np.float64)
