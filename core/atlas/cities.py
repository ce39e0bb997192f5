"""The cities of an atlas, and the weights by which each place is judged against its own.

Between two layers, `find` gives the query's city the density and the shares of categories that the
searched one has. An atlas gives every city those of its average city, so one search serves them all
and a city gains nothing by being well mapped.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import NDArray
from ..cache import shared_cache
from ..embedding.counts import Unit
from ..explain.matches import Answer
from ..finder.averages import ENOUGH_PLACES, share_factors
from ..finder.layers import PreparedLayers
from ..regions.grid import Box, CellIndex, Ints, cell_keys, cell_numbers, cells_of
from ..regions.metric import Coordinates, middles
from ..regions.points import Points
from ..regions.zones import Frame, WorldFrame
from .pages import PageReader, PageWriter
from .shards import Plots, plot_side

# Metres. Two cities' centres lie at least this far apart, and `PER_AREA` counts within it.
AREA = 30_000.0

# A city has so many points in the nine plots round its centre.
_LEAST_POINTS, _MOST_CITIES = 500, 10_000
# A layer is one region if this share of its points is joined by squares of so many metres.
_MAINLAND, _JOINED = 0.9, 32_000
# Only so many of the commonest categories are weighted one by one.
_COMMON = 255
# A weight is stored as a byte, with so many steps to a doubling.
_STEPS = 16
_BINS, _PAIRS = 128, 2**22
# WGS 84: the equator's radius, and the square of the eccentricity.
_RADIUS, _FLATTENED = 6_378_137.0, 0.00669438


def in_space(xy: Coordinates, frame: Frame | None) -> NDArray[np.float64]:
    """Positions (n, 3) whose straight distances are true, also from one zone to another."""
    if frame is None:
        return np.column_stack([xy, np.zeros(len(xy))])
    lon, lat = np.radians(frame.unproject(xy)).T
    normal = _RADIUS / np.sqrt(1 - _FLATTENED * np.sin(lat) ** 2)
    axes = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), (1 - _FLATTENED) * np.sin(lat)
    return np.asarray(np.column_stack(axes) * normal[:, None])


@dataclass(frozen=True, eq=False)
class Cities:
    """Some `centres` (n, 2), and the `nearest` of them to each of the `plots`, `side` metres wide.

    `levels` (n, columns) hold each city's weights, and each of the `keys` has one of the `columns`.
    Column 0 evens out the density alone.
    """

    centres: Coordinates
    side: float
    plots: Ints
    nearest: Ints
    keys: tuple[str, ...]
    columns: Ints
    levels: NDArray[np.int8]

    @classmethod
    def among(cls, plots: Plots, world: WorldFrame | None, keys: tuple[str, ...]) -> Cities | None:
        """A layer's cities, as yet with even weights. One city, or one country, has none."""
        index = CellIndex(plots.keys)
        xy = (np.column_stack([index.cols, index.rows]) + 0.5) * plots.side
        if not world and _is_one_region(xy, plots.counts):
            return None
        spots = in_space(xy, world)
        peaks = _peaks(plots, spots)
        if len(peaks) < 2:
            return None
        centres, step = spots[peaks], max(_PAIRS // len(peaks), 1)
        halves = np.square(centres).sum(axis=1) / 2
        pieces = (spots[start : start + step] for start in range(0, len(spots), step))
        nearest = np.concatenate([(each @ centres.T - halves).argmax(axis=1) for each in pieces])
        even = np.zeros(len(keys), np.int64), np.zeros((len(peaks), 1), np.int8)
        return cls(xy[peaks], plots.side, plots.keys, nearest.astype(np.int64), keys, *even)

    @classmethod
    def read(cls, pages: PageReader, region_size: float, keys: tuple[str, ...]) -> Cities:
        """What `write` has stored."""
        centres = pages.column("city_centres", "f", 2).read()
        plots, nearest = pages.column("city_plots", "i", 2).read().T.copy()
        columns = pages.column("city_columns", "i").read().reshape(len(keys))
        levels = pages.column("city_levels", "i", int(columns.max()) + 1).read()
        return cls(centres, plot_side(region_size), plots, nearest, keys, columns, levels)

    def write(self, pages: PageWriter) -> None:
        pages.add("city_centres", self.centres, whole=True)
        pages.add("city_plots", np.column_stack([self.plots, self.nearest]), whole=True)
        pages.add("city_columns", self.columns, whole=True)
        pages.add("city_levels", self.levels, whole=True)

    def at(self, xy: Coordinates) -> Ints:
        """The city of each position, or -1 where the atlas has no plot."""
        keys = cell_keys(*cells_of(xy, self.side))
        rows = np.minimum(self.plots.searchsorted(keys), len(self.plots) - 1)
        return np.where(self.plots[rows] == keys, self.nearest[rows], -1)

    @cached_property
    def weights(self) -> NDArray[np.float32]:
        """The `levels` as factors, with a last row of ones for no city."""
        return np.exp2(np.pad(self.levels, ((0, 1), (0, 0))).astype(np.float32) / _STEPS)

    def balanced(self, points: Points) -> Points:
        """Some points, each weighted as if its city were the average one."""
        attributes, columns, cities = points.attributes, self.columns, self.at(points.xy)
        if attributes.keys != self.keys:
            known = dict(zip(self.keys, columns.tolist()))
            columns = np.array([known.get(key, 0) for key in attributes.keys], np.int64)
        # A point of several categories takes the mean of their weights.
        owners, size = attributes.owners(), len(points)
        each = self.weights[cities[owners], columns[attributes.categories]]
        whole = np.bincount(owners, attributes.values, size)
        scaled = np.bincount(owners, attributes.values * each, size)
        means = self.weights[cities, 0].astype(np.float64)
        np.divide(scaled, whole, out=means, where=whole > 0)
        return replace(points, weights=points.weights * means)

    def weighed(self, sample: PreparedLayers, pieces: Iterable[Points], square: float) -> Cities:
        """With the weights for a layer in some `pieces`, of which `sample` tells the categories.

        Density is that of `crowding`, in squares of this side.
        """
        columns, unit = _columns(sample), Unit.of(sample.points)
        count, width = len(self.centres), int(columns.max()) + 1
        totals, bins = np.zeros(count * width), np.zeros((2, count * _BINS))
        for points in pieces:
            cities, attributes = self.at(points.xy), points.attributes
            places = cities[attributes.owners()] * width + columns[attributes.categories]
            totals += np.bincount(places, points.amounts(), len(totals))
            squares = cell_numbers(points.xy, square)
            others = (np.bincount(squares, points.weights)[squares] - points.weights) / unit.weight
            places = cities * _BINS + (8 * np.arcsinh(others)).clip(0, _BINS - 1).astype(np.int64)
            bins += [np.bincount(places, each, bins.shape[1]) for each in (None, others)]
        table = totals.reshape(count, width) / (unit.weight * unit.vector)
        sizes, crowding = table.sum(axis=1), _trimmed_means(*bins.reshape(2, count, _BINS))
        # A town that is little more than one place has no average to be judged against.
        (rows,) = ((crowding > 0) & (ENOUGH_PLACES * crowding <= sizes)).nonzero()
        if not len(rows):
            return self
        rows = rows[np.argsort(crowding[rows], kind="stable")]
        usual = crowding[rows[sizes[rows].cumsum().searchsorted(sizes[rows].sum() / 2)]]
        weights, whole = np.ones((count, width)), table.sum(axis=0)
        for row in rows.tolist():
            weights[row, 1:] = share_factors(whole, table[row])[1:]
            weights[row] *= usual / crowding[row]
        levels = np.rint(_STEPS * np.log2(weights)).clip(-127, 127).astype(np.int8)
        return replace(self, columns=columns, levels=levels)


def in_own_cities(answer: Answer, cities: Cities, layers: PreparedLayers) -> Answer:
    """An answer whose reasons allow for what is usual in the query's city and in each match's."""
    vocabulary = layers.vocabulary
    columns = shared_cache.get(
        vocabulary,
        lambda: dict(zip(map(vocabulary.group_of, cities.keys), cities.columns.tolist())),
        cities,
    )
    spots = middles([match.place.shape for match in answer.matches])
    matches = []
    for match, city in zip(answer.matches, cities.at(spots).tolist()):
        sought, known, there = match.sought or match.query, match.background, cities.weights[city]
        # Another layer's counts have been put in the terms of the average city already.
        own = -1 if layers.two_layers else int(cities.at(middles([sought.shape]))[0])
        ratios, shares = (cities.weights[own] / there).tolist(), (there[0] / there).tolist()
        keys = {key: columns.get(key, 0) for key in (*sought.totals, *match.place.totals)}
        factors = {
            key: known.factors.get(key, known.factor) * ratios[at] for key, at in keys.items()
        }
        usual = {key: known.usual.get(key, 0.0) * shares[at] for key, at in keys.items()}
        background = replace(
            known, usual={**known.usual, **usual}, factors=factors, factor=known.factor * ratios[0]
        )
        matches.append(replace(match, background=background, captioned=None))
    return replace(answer, matches=matches)


def _columns(layers: PreparedLayers) -> Ints:
    """A column from 1 for each common category, which the labels that count as one share."""
    groups = list(map(layers.vocabulary.group_of, layers.points.attributes.keys))
    owners = np.unique(groups, return_inverse=True)[1]
    totals = np.bincount(owners, layers.points.sums()).round(6)
    ranks = np.argsort(np.argsort(-totals, kind="stable"))
    return np.where(ranks < _COMMON, ranks + 1, 0)[owners].astype(np.int64)


def _trimmed_means(counts: NDArray[np.float64], sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean of each histogram without its lowest and highest tenth, from its bins' `sums`."""
    ends, whole = counts.cumsum(axis=1), counts.sum(axis=1, keepdims=True)
    kept = ends.clip(0.1 * whole, 0.9 * whole) - (ends - counts).clip(0.1 * whole, 0.9 * whole)
    return np.asarray((kept * sums / counts.clip(1)).sum(axis=1) / kept.sum(axis=1).clip(1))


def _neighbours(keys: Ints) -> Ints:
    """The rows (n, 9) of the squares round each of some, with n for one that is missing."""
    wanted = keys[:, None] + cell_keys(*Box(-1, -1, 3, 3).cells()).ravel()
    rows = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[rows] == wanted, rows, len(keys))


def _peaks(plots: Plots, spots: NDArray[np.float64]) -> Ints:
    """The plots at the cities' centres, the largest city first."""
    round_it = _neighbours(plots.keys)
    counts = np.append(plots.counts, 0)[round_it].sum(axis=1)
    highest = np.append(counts, 0)[round_it].max(axis=1)
    (rows,) = ((counts == highest) & (counts >= _LEAST_POINTS)).nonzero()
    rows, peaks = rows[np.lexsort((-plots.counts[rows], -counts[rows]))], list[int]()
    reach = max(AREA, 2 * plots.side)
    while len(rows) and len(peaks) < _MOST_CITIES:
        peaks.append(rows[0])
        rows = rows[np.square(spots[rows] - spots[rows[0]]).sum(axis=1) > reach**2]
    return np.array(peaks, np.int64)


def _is_one_region(xy: Coordinates, counts: Ints) -> bool:
    """Whether nearly all of the points lie on the land that is joined to the fullest square."""
    keys, owners = np.unique(cell_keys(*cells_of(xy, _JOINED)), return_inverse=True)
    held, round_it = np.bincount(owners, counts), _neighbours(keys)
    reached, edge = np.arange(len(keys) + 1) == len(keys), np.array([held.argmax()])
    while len(edge):
        reached[edge] = True
        edge = np.unique(round_it[edge][~reached[round_it[edge]]])
    return bool(held[reached[:-1]].sum() >= _MAINLAND * held.sum())
