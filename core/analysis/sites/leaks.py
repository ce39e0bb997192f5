"""Finds the sites themselves in the other layers, so that no site is predicted from itself.

A copy of a site may be listed twice, have any label, and lie a street away. No single copy can be
told from a neighbour, but together they show: something lies near far more sites than
chance would have it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...arrays import NDArray
from ...attributes.vectors import Attributes
from ...further.shapes import ShapeSource
from ...further.source import Content, LayerReading, LayerSource, Mesh, Pieces
from ...regions.grid import Ints
from .nearby import Floats, Scatter, distances_between

# Metres between two records of one place: if one is a copy, and if they are from two sources.
SAME_SPOT, SAME_PLACE = 1.0, 60.0
_REACHES = (SAME_SPOT, 25.0, SAME_PLACE, 120.0, 200.0)
_MOST_COPIES, _MOST_ROUNDS, _SAMPLED_SITES = 5, 12, 250
# Fewer points or values than this may agree with the sites by chance.
_CROWD = 10
_COMPASS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
# A layer is made from the sites if they explain this much of it, and leave only this share of
# what they leave when each is moved to some place nearby.
_REBUILT, _BEYOND_NEARNESS = 0.85, 0.4
_PROBES = 1200
# A layer is a copy of the sites if more than this share of its features stand for them.
NEARLY_ALL = 0.8


Pairs = tuple[Ints, Ints, Floats]


class Copies(NamedTuple):
    """The `rows` of a layer that are sites, the `sites` that they are, and their `categories`."""

    rows: Ints
    sites: Ints
    categories: list[int]


def find_copies(
    xy: Floats,
    sites: Floats,
    streets: Scatter,
    attributes: Attributes | None = None,
    harmless: bool = False,
) -> Copies:
    """The points `xy` that are the `sites`. `streets` are any points of the same area.

    Where a copy would be `harmless`, a doubtful one is taken for a neighbour.
    """
    index, owner = Scatter(xy, SAME_PLACE), np.full(len(xy), -1, np.int64)
    labels = attributes if attributes and attributes.keys else _coded(np.zeros(len(xy)))
    sample = sites[:: len(sites) // _SAMPLED_SITES + 1]
    near = index.pairs(sample, _further(_REACHES[-1]))
    categories: list[int] = []
    for _ in range(_MOST_ROUNDS):
        left = owner < 0
        if len(labels.keys) > 1:
            here, chance = _shares_by_label(labels, left, near, len(sample))
        else:
            here, chance = _shares_by_place(index, left, near, sample, streets)
        totals = np.bincount(labels.categories[left[labels.owners()]], minlength=here.shape[1])
        found = _copied(here, chance, totals / len(sites), len(sample), categories, harmless)
        if found is None:
            break
        kin = np.zeros(len(xy), bool)
        kin[labels.owners()[labels.categories == found[0]]] = True
        _claim(owner, *_pairs(index, sites, found[1], kin & (owner < 0)))
        categories.append(found[0])
    for category in dict.fromkeys(categories):
        kin = labels.owners()[labels.categories == category]
        _claim_crowds(owner, index, sites, kin[owner[kin] < 0], streets)
    # Whatever its label, a point on the very spot of a site is that site. So are its twins there.
    places, rows = _pairs(index, sites, SAME_SPOT, np.ones(len(xy), bool))
    _claim(owner, *(each[~np.isin(places, owner)] for each in (places, rows)))
    first_labels = np.append(labels.categories.astype(np.int64), -1)[labels.starts[rows]]
    twins = places * (len(labels.keys) + 1) + first_labels
    same = np.isin(twins, twins[owner[rows] == places]) & (owner[rows] < 0)
    owner[rows[same]] = places[same]
    rows = np.flatnonzero(owner >= 0)
    return Copies(rows, owner[rows], list(dict.fromkeys(categories)))


def _copied(
    here: Floats, chance: Floats, totals: Floats, sites: int, known: list[int], harmless: bool
) -> tuple[int, float] | None:
    """A category that is the sites' own, and how far from them it lies.

    `here` (reaches, categories) is the share of the `sites` that have it nearby, and `chance` the
    share that would anyway. `totals` are its points for each site. The `known` were found before.
    """
    rounds = np.bincount(np.array(known, np.int64), minlength=len(totals))
    excess, reaches = here - 2 * chance, np.array(_REACHES)[:, None]
    # Hardly a site lacks it, though many would by chance.
    everywhere = (1 - here <= 0.1 * (1 - chance)) & ((1 - chance) * sites >= 8)
    # Only some sites are listed. Further off, that may as well be a liking for such neighbours.
    farthest = _REACHES[1] if len(totals) == 1 else np.where(rounds, SAME_PLACE, _REACHES[3])
    beyond_chance = excess >= 0.3 if harmless else here - 1.6 * chance >= max(0.15, 6 / sites)
    often = (here >= 0.35) & beyond_chance & (reaches <= farthest)
    # Each kind of site has a label of its own.
    only_here = (here >= 0.85 * totals) & (here >= np.maximum(6 * chance, max(0.04, 2.5 / sites)))
    copied = (everywhere | often | only_here) & (rounds < _MOST_COPIES)
    if not copied.any():
        return None
    strength = np.where(copied, excess, -np.inf)
    category = int(strength.max(axis=0).argmax())
    reach = everywhere if everywhere[:, category].any() else strength
    return category, _REACHES[int(reach[:, category].argmax())]


def _shares_by_label(
    labels: Attributes, left: NDArray[np.bool_], near: Pairs, sites: int
) -> tuple[Floats, Floats]:
    """By chance, a site's neighbours would have the labels of the points a little further off."""
    places, rows, gaps = (each[left[near[1]]] for each in near)
    entries = labels.take(np.asarray(rows, np.int64))
    owners, width = entries.owners(), len(labels.keys)
    met, columns = np.unique(entries.categories, return_inverse=True)
    overall = np.bincount(labels.categories, minlength=width)[met] / len(labels)
    cells = places[owners].astype(np.int64) * len(met) + columns

    def counts(wanted: NDArray[np.bool_]) -> tuple[Ints, Ints]:
        each = np.bincount(cells[wanted[owners]], minlength=sites * len(met))
        return each.reshape(sites, -1), np.bincount(places[wanted], minlength=sites)[:, None]

    here, chance = np.zeros((2, len(_REACHES), width))
    for number, reach in enumerate(_REACHES):
        inside, points = counts(gaps <= reach)
        outside, others = counts((gaps > reach) & (gaps <= _further(reach)))
        here[number, met] = (inside > 0).mean(axis=0)
        chance[number, met] = 1 - ((1 - (outside + overall) / (others + 1)) ** points).mean(axis=0)
    return here, chance


def _shares_by_place(
    index: Scatter, left: NDArray[np.bool_], near: Pairs, sites: Floats, streets: Scatter
) -> tuple[Floats, Floats]:
    """By chance, a site would have a point nearby as often as the places of its streets do."""
    around, others, apart = streets.pairs(sites, _further(_REACHES[-1]))
    here, chance = np.zeros((2, len(_REACHES), 1))
    for number, reach in enumerate(_REACHES):
        here[number] = len(np.unique(near[0][left[near[1]] & (near[2] <= reach)])) / len(sites)
        ring = (apart > reach) & (apart <= _further(reach))
        _, firsts, counts = np.unique(around[ring], return_index=True, return_counts=True)
        picked = (firsts + counts * np.array([[0.1], [0.4]])).astype(np.int64).ravel()
        ground = (sites[:, None] + _further(reach) * _COMPASS).reshape(-1, 2)
        for xy in (streets.xy[others[ring][picked]], ground):
            places, rows, gaps = index.pairs(xy, reach)
            found = len(np.unique(places[left[rows] & (gaps > 0)]))
            chance[number] = np.maximum(chance[number], found / max(len(xy), 1))
    return here, chance


def _further(reach: float) -> float:
    return max(2 * reach, 150)


def _pairs(
    index: Scatter, xy: Floats, reach: float, wanted: NDArray[np.bool_]
) -> tuple[Ints, Ints]:
    places, rows, _ = index.pairs(xy, reach)
    return places[wanted[rows]], rows[wanted[rows]]


def _claim(owner: Ints, places: Ints, rows: Ints) -> None:
    """Gives each place the nearest of its rows that no other place has."""
    while len(places):
        firsts = np.unique(places, return_index=True)[1]
        firsts = firsts[np.unique(rows[firsts], return_index=True)[1]]
        owner[rows[firsts]] = places[firsts]
        waiting = ~np.isin(places, places[firsts]) & (owner[rows] < 0)
        places, rows = places[waiting], rows[waiting]


def _claim_crowds(owner: Ints, index: Scatter, sites: Floats, kin: Ints, streets: Scatter) -> None:
    """Gives the sites what is left of a category of theirs, if it lies hardly anywhere else.

    That is a row for each sale, or for each entrance of a station.
    """
    if len(kin) < _CROWD:
        return
    widest = _REACHES[-1]
    rows, places, gaps = Scatter(sites, widest).pairs(index.xy[kin], widest)
    rows, firsts = np.unique(rows, return_index=True)
    reach = next((it for it in _REACHES if (gaps[firsts] <= it).sum() > NEARLY_ALL * len(kin)), 0)
    if reach and len(np.unique(streets.pairs(sites, reach)[1])) < NEARLY_ALL / 2 * len(streets.xy):
        owner[kin[rows]] = places[firsts]


def _coded(codes: Floats) -> Attributes:
    """A category for each distinct code."""
    distinct, categories = np.unique(np.nan_to_num(codes, nan=-1), return_inverse=True)
    keys, starts = tuple(map(str, distinct)), np.arange(len(codes) + 1, dtype=np.int64)
    return Attributes(keys, keys, starts, categories.astype(np.int32), np.ones(len(codes)))


class WithoutSites(LayerSource):
    """A further layer of points, less those that are the sites. It has `hidden` such points."""

    def __init__(self, source: LayerSource, sites: Floats, streets: Scatter) -> None:
        self._source, self.content = source, Content()
        self.reading, self.labels, self.dimension = source.reading, source.labels, 0
        self.footprint, self.surface = source.footprint, source.surface
        side = 20 * _REACHES[-1]
        corners = np.floor((sites[:, None] + side / 4 * _COMPASS).reshape(-1, 2) / side)
        meshes = [Mesh(x, y, side, 1, 1) for x, y in (np.unique(corners, axis=0) * side).tolist()]
        found = [source.pieces(mesh, False) for mesh in meshes]
        xy = np.vstack([np.empty((0, 2)), *(each.xy for each in found if each.xy is not None)])
        codes = np.concatenate([each.values[:, 0] for each in found])
        rows = find_copies(xy, sites, streets).rows
        # Classes help to find copies among other points, but not where nearly all are copies.
        if self.reading is LayerReading.CATEGORY and len(rows) <= NEARLY_ALL * len(xy):
            rows = find_copies(xy, sites, streets, _coded(codes)).rows
        self._own = Scatter(xy[rows], SAME_PLACE)
        self.hidden, self.near_sites = len(self._own.xy), len(xy)

    def pieces(self, mesh: Mesh, surface: bool) -> Pieces:
        pieces = self._source.pieces(mesh, surface)
        if pieces.xy is None:
            return pieces
        kept = np.ones(len(pieces.xy), bool)
        kept[self._own.pairs(pieces.xy, 1e-3)[0]] = False
        return Pieces(pieces.cells[kept], pieces.sizes[kept], pieces.values[kept], pieces.xy[kept])

    def label(self, code: float) -> str:
        return self._source.label(code)

    def classes(self) -> list[str]:
        return list(self._source.classes())

    def anchors(self) -> Floats:
        return self._source.anchors()


def repeats_performance(source: LayerSource, performance: Floats | None) -> bool:
    """Whether a layer's numbers are those of the sites, in any unit, wherever its features lie."""
    numeric = source.reading is not LayerReading.CATEGORY
    if performance is None or not (numeric and isinstance(source, ShapeSource)):
        return False
    values, own = (np.unique(each[each > 0]) for each in (_totals(source), performance))
    if min(len(values), len(own)) < _CROWD:
        return False

    def share_among(known: Floats) -> float:
        at = known.searchsorted(values * (1 - 1e-6)).clip(0, len(known) - 1)
        return float(np.isclose(known[at], values, rtol=1e-6, atol=0).mean())

    # Ratings and small counts agree anyway, and then they do so one step higher too.
    step = np.diff(own).min()
    return any(
        share_among(unit * own) > NEARLY_ALL and share_among(unit * (own + step)) < NEARLY_ALL / 2
        for unit in (1, values[-1] / own[-1])
    )


def _totals(source: ShapeSource) -> Floats:
    """Each feature's value as the user has it. An amount is stored for each unit of its size."""
    return np.asarray(
        source.values * (source.sizes if source.reading is LayerReading.AMOUNT else 1)
    )


def sums_up(source: LayerSource, sites: Floats, performance: Floats | None) -> bool:
    """Whether zones hold the sum, mean, number or grade of their sites, as a join gives."""
    if not (source.dimension == 2 and isinstance(source, ShapeSource)):
        return False
    under = (source.pieces(Mesh(x, y, 0.01, 1, 1), False).features for x, y in sites.tolist())
    zones = np.array([each[0] if each is not None and len(each) else -1 for each in under])
    held, which, counts = np.unique(zones[zones >= 0], return_inverse=True, return_counts=True)
    every, graded = _totals(source), source.reading is LayerReading.CATEGORY
    values, valued = every[held], np.isfinite(every) if graded else every > 0
    # A layer that only explains the performance has values where there is no site too.
    if len(held) < 5 or valued[held].sum() < NEARLY_ALL * valued.sum():
        return False
    if performance is None:
        return not graded and bool(np.isclose(values, counts).mean() > NEARLY_ALL)
    sums = np.bincount(which, performance[zones >= 0])
    for own in (sums, sums / counts):
        if _in_one_order(values[valued[held]], own[valued[held]]):
            return True
        # In any unit. Equal values count once, since they may agree by chance.
        pairs = np.unique(np.column_stack([values, own])[(values > 0) & (own > 0)], axis=0)
        ratios = np.sort(np.log(pairs[:, 0] / pairs[:, 1]))
        agreeing = ratios.searchsorted(ratios + 1e-3) - np.arange(len(ratios))
        if agreeing.max(initial=0) >= max(5, len(ratios) / 2):
            return True
    return False


def _in_one_order(grades: Floats, performance: Floats) -> bool:
    """Whether each grade has its own range of the performance, beyond any chance."""
    known = np.isfinite(performance)
    ordered = grades[known][np.argsort(performance[known], kind="stable")]
    counts = np.unique(ordered, return_counts=True)[1].tolist()
    if not 1 < len(counts) <= len(ordered) / 2 or np.count_nonzero(np.diff(ordered)) >= len(counts):
        return False
    ways = sum(math.lgamma(count + 1) for count in (*counts, len(counts)))
    return ways - math.lgamma(len(ordered) + 1) < math.log(1e-4)


def is_made_from(
    sites: Floats,
    performance: Floats | None,
    measure: Callable[[Floats], Floats],
    ground: Floats,
    radius: float,
) -> bool:
    """Whether a layer can be rebuilt from the sites, as their buffers or their heat map can.

    `measure` gives the layer's figures (places, columns). `ground` are places all over the area.
    """
    rng = np.random.default_rng(0)
    half = min(_PROBES // 2, len(ground))
    near = sites[rng.integers(len(sites), size=half)] + rng.normal(0, radius / 2, (half, 2))
    probes = np.vstack([near, ground[rng.choice(len(ground), half, replace=False)]])
    some = sites[:: len(sites) // _SAMPLED_SITES + 1]
    apart = max(float(np.median(np.sort(distances_between(some, sites))[:, 1])), radius)
    moved = sites + rng.normal(0, apart, sites.shape)
    sizes = np.ones(len(sites)) if performance is None else performance
    true, false = (_traces(probes, each, sizes, radius) for each in (sites, moved))
    for figures in measure(probes).T:
        known = ~np.isnan(figures)
        if known.sum() >= 5 * true.shape[1] and np.ptp(figures[known]) > 0:
            left, by_nearness = (
                _unexplained(each[known], figures[known], np.flatnonzero(known) >= half)
                for each in (true, false)
            )
            if left <= min(1 - _REBUILT, _BEYOND_NEARNESS * by_nearness):
                return True
    return False


def _traces(xy: Floats, sites: Floats, sizes: Floats, radius: float) -> Floats:
    """What the usual tools would make of the sites at some places, (places, traces)."""
    rows = []
    for part in np.array_split(xy, len(xy) * len(sites) // 2**20 + 1):
        gaps = distances_between(part, sites) / radius
        weights = 1 / np.square(np.maximum(gaps, 0.25))
        nearest, gap = sizes[gaps.argmin(axis=1)], gaps.min(axis=1)
        columns = [np.ones(len(part)), gap, nearest, weights @ sizes / weights.sum(axis=1)]
        for reach in (0.25, 0.4, 0.5, 0.6, 0.8, 1, 1.4, 2, 3, 4.5):
            inside = (gaps <= reach).astype(np.float64)
            columns += [inside.sum(axis=1), inside @ sizes, gap <= reach]
        rows.append(np.column_stack(columns))
    return np.vstack(rows)


def _unexplained(x: Floats, y: Floats, anywhere: NDArray[np.bool_]) -> float:
    """The share of the variance that is left near the sites or `anywhere`, whichever is more."""
    x = x / np.maximum(np.abs(x).max(axis=0), 1e-300)
    squares = np.square(y - x @ np.linalg.lstsq(x, y, rcond=None)[0])
    return float(
        max(squares[rows].mean() for rows in (anywhere, ~anywhere) if rows.any()) / y.var()
    )
