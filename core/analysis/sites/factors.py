"""The things about a place that may bear on a site there, and how each is measured."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from ...attributes.wording import quoted
from ...embedding.counts import Counts
from ...embedding.further_grid import SIDE, LayerGrid, overlaid
from ...errors import InputError
from ...finder import Similarity
from ...finder.further import layer_parts
from ...finder.layers import PreparedLayers
from ...finder.vocabulary import Relabelling
from ...further import FurtherLayer, LayerReading
from ...further.binning import CHANNELS, ENOUGH_DATA, KNOWN, TOTAL, known_area
from ...language import tr
from ...model.groups import layer_groups
from ...progress import Progress
from ...regions.grid import Box, Ints, cell_keys, cells_of
from ...regions.points import Bounds, Points
from ..themes import CategoryTree
from .huff import Demand, LayerDemand, Market, Rule
from .leaks import (
    NEARLY_ALL,
    SAME_PLACE,
    SAME_SPOT,
    WithoutSites,
    find_copies,
    is_made_from,
    repeats_performance,
    sums_up,
)
from .nearby import (
    Floats,
    Scatter,
    distances_between,
    point_contents,
    sums_near,
    theme_values,
)
from .network import ENOUGH_SITES, Sites, TestedGround, covered


class Role(Enum):
    """What a factor is about, which decides what is expected of it before any site is seen."""

    BASELINE = auto()
    DENSITY = auto()
    FAMILY = auto()
    CATEGORY = auto()
    MIX = auto()
    COMPETITORS = auto()
    OWN_SITES = auto()
    LAYER = auto()
    LOCATION = auto()


@dataclass(frozen=True)
class Factor:
    """One `subject` within one `reach`, in metres.

    Its figure is a total in `unit`, or else a mean if it is a `level`. `emphasis` is the user's
    weight for it. A category is explained together with its `family`.
    """

    subject: str
    role: Role
    reach: float
    unit: str = ""
    level: bool = False
    emphasis: float = 1
    family: str = ""


class Factors(ABC):
    """Measures some factors at any places (n, 2)."""

    factors: Sequence[Factor]

    @abstractmethod
    def values(self, xy: Floats) -> Floats:
        """What a model reads, (places, factors): logarithms of soft counts. NaN is unknown."""

    @abstractmethod
    def figures(self, xy: Floats) -> Floats:
        """What a user is told, (places, factors): figures of true circles, in the user's units."""


_COMMONEST = 40
# A theme needs this many points, and a group must be more than its largest category.
_FEWEST, _MIXED = 5, 0.9
# With a smaller share of the points in families, groups are learned from the layer too.
_UNDERSTOOD = 0.7


class Theme(NamedTuple):
    """A family or a group if it is `broad`, and else one category, mostly of that `family`.

    `emphasis` is the user's weight for it.
    """

    name: str
    broad: bool = True
    emphasis: float = 1
    family: str = ""


@dataclass(frozen=True, eq=False)
class Themes:
    """`shares` (categories, themes) say how much of each category counts for `each` theme."""

    each: tuple[Theme, ...]
    shares: Floats

    @classmethod
    def of(cls, layers: PreparedLayers, points: Points) -> Themes:
        """The families of the layer's tree, or groups that are learned from it; then categories."""
        totals, rows = points.sums(), np.arange(len(points.attributes.keys))
        if np.count_nonzero(totals) < 2:
            return cls((), np.zeros((len(rows), 0)))
        tree = CategoryTree.of(layers, points)
        names = [f"“{tree.names[group]}”" for group in tree.group_of]
        emphasis, named = tree.emphasis[tree.group_of], ~tree.placeholder[tree.group_of]
        enough, totals = _FEWEST * float(np.median(points.weights)), totals * named
        families = tree.family_shares[tree.group_of]
        broad = list(zip(tree.families, families.T))
        if totals @ families.sum(axis=1) < _UNDERSTOOD * totals.sum():
            attributes, amounts = points.attributes, points.amounts() / np.median(points.weights)
            entries = points.xy[attributes.owners()], attributes.categories, amounts
            for shares in layer_groups(*entries, attributes.keys, layers.lexicon).T:
                leading = (names[row] for row in np.argsort(-shares * totals, kind="stable")[:2])
                broad.append((tr("{} and the like").format(", ".join(leading)), shares))
        themes: dict[Theme, Floats] = {}
        for name, shares in broad:
            amounts = shares * totals
            if amounts.sum() >= enough and amounts.max() > _MIXED * amounts.sum():
                themes[Theme(names[amounts.argmax()])] = 1.0 * (rows == amounts.argmax())
            elif amounts.sum() >= enough:
                themes[Theme(name)] = shares * named
        groups, ranked = dict(themes), np.argsort(-totals.round(6), kind="stable")
        asked = ranked[emphasis[ranked] > 1][:_COMMONEST].tolist()
        for row in dict.fromkeys([*asked, *ranked[:_COMMONEST].tolist()]):
            if row in asked or (totals[row] >= enough and Theme(names[row]) not in groups):
                family = next((each.name for each in groups if groups[each][row] > 0.5), "")
                themes[Theme(names[row], False, emphasis[row], family)] = 1.0 * (rows == row)
        return cls(tuple(themes), np.reshape(list(themes.values()), (-1, len(rows))).T.copy())


# In units of the radius.
REACHES = (0.2, 0.5, 1.0, 2.0, 4.0)
THEME_REACHES = (0.2, 0.5, 1.0, 2.0)
MIX_REACHES = (0.5, 1.0, 2.0, 4.0)
RIVAL_REACHES = (0.5, 1.0, 2.0)
# Points act together in cells of this share of a reach.
_MERGED = 0.25
# Those of the demand, the competitors and the own sites.
HUFF_EFFECTS = (1.0, -1.0, -1.0)
_ROLES = {True: Role.FAMILY, False: Role.CATEGORY}


class Neighbours:
    """The `points` of a layer, less the `copies` of the sites, which have the `category`.

    `rivals` are the other points of that category. `everything` has each listed site once.
    """

    def __init__(
        self,
        layer: Points,
        sites: Floats,
        themes_of: Callable[[Points], Themes],
        radius: float,
        harmless: bool,
    ) -> None:
        attributes, self.streets = layer.attributes, Scatter(layer.xy, SAME_PLACE)
        self.copies = find_copies(layer.xy, sites, self.streets, attributes, harmless)
        if len(self.copies.rows) == len(layer):
            raise InputError(
                tr(
                    "INPUT holds nothing but the sites themselves. Choose a layer of what lies "
                    "around them, such as shops and services."
                )
            )
        self.points = points = layer.take(np.delete(np.arange(len(layer)), self.copies.rows))
        self.themes, self.category = themes_of(points), ""
        own = self.copies.categories if len(attributes.keys) > 1 else []
        kin = np.isin(points.attributes.categories, own)
        self.rivals = points.xy[np.unique(points.attributes.owners()[kin])]
        if own:
            self.category = quoted(attributes.labels[own[int(points.sums()[own].argmax())]])
        self.grids = {reach: Counts(points, _MERGED * reach * radius) for reach in REACHES}
        listed = np.vstack([sites[np.unique(self.copies.sites)], points.xy])
        self.everything, self._spots = Scatter(listed, 2 * radius), Scatter(listed, 4 * SAME_SPOT)

    def own_weight(self, xy: Floats) -> Floats:
        """The weight of the point that each place is, or 0."""
        (listed, rows), weights = self.on_the_spot(xy), np.zeros(len(xy))
        weights[listed] = np.where(rows >= 0, self.points.weights[rows], 0)
        return weights

    def total_near(self, xy: Floats, reach: float) -> Floats:
        """The weight of the other points within `reach` of each place, (places, 1)."""
        grid, none = self.grids[REACHES[-1]], self.themes.shares[:, :0]
        totals = sums_near(xy, point_contents(grid, none, False), 1, reach, reach, soft=False)
        return np.asarray(totals - self.own_weight(xy)[:, None])

    def on_the_spot(self, xy: Floats) -> tuple[Ints, Ints]:
        """The places that are listed themselves, and their rows in `points`. A site has -1."""
        places, rows, _ = self._spots.pairs(xy, SAME_SPOT)
        rows = np.maximum(rows - (len(self._spots.xy) - len(self.points)), -1)
        order = np.lexsort((rows >= 0, places))
        listed, firsts = np.unique(places[order], return_index=True)
        return listed, rows[order][firsts]


class PointFactors(Factors):
    """The number of points within the radius, then all points and each theme at each reach.

    The mix comes last: how much more of each theme there is than so busy a place usually has.
    """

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
        self.factors += [
            Factor(name, Role.MIX, reach * radius, "%", True, emphasis, family)
            for reach in MIX_REACHES
            for name, _, emphasis, family in themes.each
        ]
        points = neighbours.points
        self._usual = points.sums() @ themes.shares / points.weights.sum() / self._unit.vector

    def values(self, xy: Floats) -> Floats:
        count, *sums = self._sums(xy, soft=True)
        for each in sums:
            each /= self._unit.weight
            each[:, 1:] /= self._unit.vector
        mixes = [
            np.log1p(each[:, 1:]) - np.log1p(each[:, :1] * self._usual)
            for each in self._mixed(sums)
        ]
        return np.hstack([np.log1p(np.hstack([count, *self._counted(sums)])), *mixes])

    def figures(self, xy: Floats) -> Floats:
        count, *sums = self._sums(xy, soft=False)
        totals = [np.where(each[:, :1] > 0, each[:, :1], np.nan) for each in self._mixed(sums)]
        shares = [100 * each[:, 1:] / total for each, total in zip(self._mixed(sums), totals)]
        return np.hstack([count, *self._counted(sums), *shares])

    @staticmethod
    def _counted(sums: Sequence[Floats]) -> list[Floats]:
        return [
            each if reach in THEME_REACHES else each[:, :1] for reach, each in zip(REACHES, sums)
        ]

    @staticmethod
    def _mixed(sums: Sequence[Floats]) -> list[Floats]:
        return [each for reach, each in zip(REACHES, sums) if reach in MIX_REACHES]

    def _sums(self, xy: Floats, soft: bool) -> list[Floats]:
        neighbours, radius = self._neighbours, self._radius
        # A candidate may be a point of the layer too, which it would replace.
        listed, rows = neighbours.on_the_spot(xy)
        count = neighbours.everything.count_near(xy, radius, soft=False)
        count[listed] -= 1
        found, listed = [count[:, None]], listed[rows >= 0]
        itself = neighbours.points.take(rows[rows >= 0])
        for reach, grid in neighbours.grids.items():
            shares = neighbours.themes.shares
            metres, contents = reach * radius, point_contents(grid, shares, merged=soft)
            side = max(2 * metres, 4 * radius)
            sums = sums_near(xy, contents, 1 + shares.shape[1], metres, side, soft)
            sums[listed] -= theme_values(itself, shares)
            found.append(np.maximum(sums, 0))
        return found


class RivalFactors(Factors):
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


class HuffFactors:
    """The demand, the competitors and the own sites, whose values come from a `Market`."""

    def __init__(
        self,
        demand: Factor,
        total: Callable[[Floats, float], Floats],
        rivals: Floats,
        rivalry: str,
        sites: Floats,
    ) -> None:
        # Two trade areas overlap up to twice the reach.
        reach = 2 * demand.reach
        others = (
            Factor(rivalry, Role.COMPETITORS, reach),
            Factor(tr("own sites"), Role.OWN_SITES, reach),
        )
        self.factors = [demand, *others]
        self._total, self._others = total, [Scatter(xy, reach) for xy in (rivals, sites)]

    def figures(self, xy: Floats, existing: bool = False) -> Floats:
        """What lies near new places, or near `existing` sites."""
        demand, others = self.factors[0].reach, self.factors[1].reach
        rivals, own = (each.count_near(xy, others, soft=False) for each in self._others)
        return np.column_stack([self._total(xy, demand), rivals, own - existing])


class JointFactors(Factors):
    """Several groups as one. Its first factor is the baseline."""

    def __init__(self, groups: Sequence[Factors]) -> None:
        self._groups = groups
        self.factors = [factor for group in groups for factor in group.factors]

    def values(self, xy: Floats) -> Floats:
        return np.hstack([group.values(xy) for group in self._groups])

    def figures(self, xy: Floats) -> Floats:
        return np.hstack([group.figures(xy) for group in self._groups])


# In units of the radius.
LAYER_REACHES, LAYER_CELL = (0.5, 1.0, 2.0), 0.2
# Densities below this share of the typical one are much alike.
_SPARSE = 0.1
# Ranks from 0 to 1 times this have a spread of 1, as logarithms of densities tend to.
_RANK_SPREAD = 12**0.5


class LayerFactors(Factors):
    """A factor for each band or class at each reach. Ground without data does not count."""

    def __init__(self, layer: FurtherLayer, grid: LayerGrid, radius: float) -> None:
        self._grid, self._radius, source = grid, radius, layer.source
        self._reading, binning = source.reading, grid.scale.binning
        self._classes = len(binning.classes) if source.labels[0] else 0
        if self._reading is LayerReading.CATEGORY:
            named = [f"{quoted(each)} ({layer.name})" for each in binning.classes[: self._classes]]
            # The classes of a surface add up to the same everywhere.
            subjects = named + [layer.name] * (not (binning.surface and named))
        elif len(source.labels) == 1:
            subjects = [source.labels[0].replace("_", " ") or layer.name]
        else:
            subjects = [f"{label} ({layer.name})" for label in source.labels]
        self._width, level = len(subjects), self._reading is LayerReading.LEVEL
        share = layer.weight / (len(subjects) * len(LAYER_REACHES))
        self.factors = [
            Factor(subject, Role.LAYER, reach * radius, source.unit, level, share)
            for reach in LAYER_REACHES
            for subject in subjects
        ]

    def values(self, xy: Floats) -> Floats:
        return np.hstack([self._at(xy, reach * self._radius, True) for reach in LAYER_REACHES])

    def figures(self, xy: Floats) -> Floats:
        return np.hstack([self._at(xy, reach * self._radius, False) for reach in LAYER_REACHES])

    def within(self, xy: Floats, reach: float) -> Floats:
        """The figures within any reach."""
        return self._at(xy, reach, False)

    def _at(self, xy: Floats, reach: float, soft: bool) -> Floats:
        scale = self._grid.scale
        shape = len(scale.typical), scale.binning.width + 4
        sums = sums_near(
            xy, self._contents, 1 + shape[0] * shape[1], reach, 4 * self._radius, soft, False
        )
        # For each square metre.
        planes = (sums[:, 1:] / sums[:, :1]).reshape(len(xy), *shape)
        if not soft:
            area = np.pi * reach**2
            figures = scale.binning.figures(planes * area, area)
            if self._reading is LayerReading.CATEGORY:
                figures = np.column_stack([figures[:, : self._classes], figures.sum(axis=1)])
            return figures[:, : self._width]
        known = known_area(planes, 1)
        known = np.where(known >= ENOUGH_DATA, known, np.nan)
        if self._reading is LayerReading.LEVEL:
            sizes = np.where(planes[..., KNOWN] > 0, planes[..., KNOWN], np.nan) + 0 * known
            rising = planes[..., CHANNELS] @ np.linspace(0, 1, scale.binning.width) / sizes
            return np.asarray(np.arcsin(np.sqrt(rising.clip(0, 1))) * 2 / np.pi * _RANK_SPREAD)
        densities, typical = planes[..., TOTAL], scale.typical
        if self._reading is LayerReading.CATEGORY:
            classes = planes[:, 0, CHANNELS]
            densities = np.column_stack([classes[:, : self._classes], classes.sum(axis=1)])
            typical = typical * np.append(np.maximum(scale.filler[0, : self._classes], 0.02), 1)
            densities, typical = densities[:, : self._width], typical[: self._width]
        relative = densities / known / typical
        return np.asarray(np.sign(relative) * np.log1p(np.abs(relative) / _SPARSE))

    def _contents(self, bounds: Bounds) -> tuple[Floats, Floats]:
        """The middle of each cell, with its area and then its planes."""
        size, positions, values = self._grid.cell_size, [], []
        for place, part, whole in overlaid(Box.around(bounds, size), SIDE, SIDE):
            planes = self._grid.planes(place)[part.within(whole)]
            positions.append((np.reshape(part.cells(), (2, -1)).T + 0.5) * size)
            values.append(planes.reshape(part.width * part.height, -1))
        return np.vstack(positions), np.insert(np.vstack(values), 0, size**2, axis=1)


_MOST_CENTRES = 24
# The width of a bump: at least so many radii, and else this share of the network's spread.
_RADII, _SPREAD = 6, 0.5


class LocationFactors(Factors):
    """Smooth bumps over the network. Equal, independent effects of them make a Gaussian process."""

    def __init__(self, sites: Floats, radius: float) -> None:
        from_middle = np.hypot(*(sites - np.median(sites, axis=0)).T)
        self._width = max(_RADII * radius, _SPREAD * float(np.median(from_middle)))
        chosen, gaps = [int(from_middle.argmin())], np.full(len(sites), np.inf)
        while len(chosen) < _MOST_CENTRES:
            gaps = np.minimum(gaps, np.hypot(*(sites - sites[chosen[-1]]).T))
            if gaps.max() < self._width / 2:
                break
            chosen.append(int(gaps.argmax()))
        self._centres = sites[chosen]
        sizes, axes = np.linalg.eigh(self._bumps(self._centres))
        self._whitening = (axes / np.sqrt(np.maximum(sizes, 1e-3))) @ axes.T
        self.factors = [Factor(tr("the part of town"), Role.LOCATION, self._width)] * len(chosen)

    def values(self, xy: Floats) -> Floats:
        return np.asarray(self._bumps(xy) @ self._whitening)

    def figures(self, xy: Floats) -> Floats:
        return np.full((len(xy), len(self.factors)), np.nan)

    def _bumps(self, xy: Floats) -> Floats:
        return np.exp(-0.5 * np.square(distances_between(xy, self._centres) / self._width))


class Setting:
    """The layer as the user's weights and groups leave it.

    Several rows may be one site: `same` gives each the first row of its site, and `performance`
    their mean. `xy` has each site once, and `rows` are those that can be learned from.
    `territory` are the layer's points that lie near enough to them for the back-test to count.
    `notes` tell the user what was made of the data.
    """

    def __init__(
        self,
        points: Points,
        sites: Sites,
        radius: float,
        similarity: Similarity,
        progress: Progress,
    ) -> None:
        self.sites, self.radius = sites, radius
        layers, weights = PreparedLayers(points, similarity), similarity.category_weights
        vocabulary = layers.vocabulary
        points = vocabulary.edits(weights)[0].apply(points)
        if not len(points):
            raise InputError(tr("CATEGORY_WEIGHTS removes every point. Raise a weight above 0."))
        if vocabulary.names:
            points = Relabelling(points.attributes, vocabulary.names).apply(points)
        scatter = Scatter(points.xy, 4 * radius)
        self.same, self.performance = sites.merged(radius, progress)
        self.distinct = distinct = self.same == np.arange(len(sites))
        self.xy = sites.xy[distinct]
        self.rows = sites.usable(distinct, self.performance, scatter, radius, progress)
        layers.tell_of_labels(progress)
        themes = partial(Themes.of, layers)
        # Only a weight could tell of the performance.
        harmless = self.performance is not None and not np.ptp(points.weights)
        self.neighbours = neighbours = Neighbours(points, self.xy, themes, radius, harmless)
        self.ground = TestedGround(sites.xy[self.rows], neighbours.everything, radius)
        self.territory = neighbours.points.xy[self.ground.near_sites(neighbours.points.xy)]
        self.notes = []
        if len(neighbours.copies.rows):
            self.notes.append(
                tr(
                    "{:,} points of the layer are the sites themselves. They do not count as "
                    "surroundings."
                ).format(len(neighbours.copies.rows))
            )
        self.competitors, self._rivalry = neighbours.rivals, tr("competitors")
        if sites.competitors is not None:
            # A layer of all shops of one kind often holds the user's own too.
            own = find_copies(sites.competitors, self.xy, neighbours.streets).rows
            self.competitors = np.delete(sites.competitors, own, axis=0)
            if len(own):
                text = tr("{:,} of the competitors are the sites themselves, and do not count.")
                self.notes.append(text.format(len(own)))
            if not covered(self.competitors, scatter, radius).any():
                progress.warn(
                    tr(
                        "No competitor lies among the points of the layer, so nothing is learned "
                        "about competition. Check the CRS of COMPETITORS, and its X and Y fields."
                    )
                )
        elif neighbours.category:
            self._rivalry = neighbours.category
            self.notes.append(
                tr(
                    "The sites appear in the layer as {}. Its {:,} other points of that "
                    "category may count as competitors."
                ).format(self._rivalry, len(self.competitors))
            )
        weighted = [self._without_sites(layer) for layer in similarity.layers if layer.weight]
        layers = PreparedLayers(layers.points, replace(similarity, layers=tuple(weighted)))
        parts = layer_parts(layers, LAYER_CELL * radius, progress)
        self._further = [(layer, part.grid) for layer, part in zip(weighted, parts)]
        self._check_further(progress)
        for note in self.notes:
            progress.info(note)

    def surroundings(self, scale: float) -> JointFactors:
        """All factors, when the radius is multiplied by `scale`."""
        radius, sites = scale * self.radius, self.sites
        groups: list[Factors] = [PointFactors(self.neighbours, radius)]
        if len(self.competitors):
            groups.append(RivalFactors(self.competitors, self._rivalry, Role.COMPETITORS, radius))
        groups += [LayerFactors(layer, grid, radius) for layer, grid in self._further]
        # Without performance, this would only give away where the sites are.
        if sites.performance is not None:
            groups.append(LocationFactors(sites.xy[self.rows], radius))
        return JointFactors(groups)

    def market(self, performance: Floats) -> Market:
        """The sites and their competitors among the points, and among each layer of amounts."""
        points = self.neighbours.points
        demands = [Demand(points.xy, points.weights, self.neighbours.own_weight)]
        for layer, grid in self._amounts():
            demands.append(LayerDemand(layer.source, grid.scale.binning.surface, self.radius))
        return Market(demands, self.xy, performance[self.distinct], self.competitors, self.radius)

    def huff_factors(self, rule: Rule) -> HuffFactors:
        """The terms of Huff's model, in the words and figures of its likeliest rule."""
        demand, total = (
            Factor(tr("all points"), Role.DENSITY, rule.reach),
            self.neighbours.total_near,
        )
        if rule.demand:
            layer = LayerFactors(*self._amounts()[rule.demand - 1], self.radius)
            demand, total = Factor(layer.factors[0].subject, Role.LAYER, rule.reach), layer.within
        return HuffFactors(demand, total, self.competitors, self._rivalry, self.xy)

    def _amounts(self) -> list[tuple[FurtherLayer, LayerGrid]]:
        return [
            (layer, grid)
            for layer, grid in self._further
            if layer.source.reading is LayerReading.AMOUNT and len(layer.source.labels) == 1
        ]

    def _without_sites(self, layer: FurtherLayer) -> FurtherLayer:
        if repeats_performance(layer.source, self.sites.performance):
            raise holds_the_sites(layer.name)
        if layer.source.dimension:
            return layer
        source = WithoutSites(layer.source, self.xy, self.neighbours.streets)
        if source.hidden > NEARLY_ALL * source.near_sites:
            raise holds_the_sites(layer.name)
        if not source.hidden:
            return layer
        text = tr("{:,} points of “{}” are the sites themselves. They are left out of it.")
        self.notes.append(text.format(source.hidden, layer.name))
        return replace(layer, source=source)

    def _check_further(self, progress: Progress) -> None:
        xy, keys = self.sites.xy[self.rows], cell_keys(*cells_of(self.territory, self.radius))
        sizes = None if self.performance is None else self.performance[self.rows]
        ground = self.territory[np.unique(keys, return_index=True)[1]]
        for layer, grid in self._further:
            progress.check()
            factors = LayerFactors(layer, grid, self.radius)
            if sums_up(layer.source, xy, sizes):
                raise holds_the_sites(layer.name)
            if len(xy) >= ENOUGH_SITES and is_made_from(
                xy,
                sizes,
                partial(factors.within, reach=LAYER_REACHES[0] * self.radius),
                ground,
                self.radius,
            ):
                raise holds_the_sites(layer.name)
            unknown = np.isnan(factors.values(xy)).all(axis=1).sum()
            if unknown:
                progress.warn(
                    tr(
                        "“{}” has no data round {:,} of the {:,} sites. A place without data "
                        "counts as usual."
                    ).format(layer.name, unknown, len(xy))
                )


def holds_the_sites(name: str) -> InputError:
    """The error for a further layer that would give the answer away."""
    return InputError(
        tr(
            "“{}” holds the sites or is made from them, so each would be predicted from itself. "
            "Remove it from the further layers. The model counts your other sites anyway."
        ).format(name)
    )
