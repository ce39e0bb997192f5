"""How far the treated places differ from all candidates, and from their controls."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ...embedding.further_grid import LayerGrid
from ...explain.places import Tally
from ...finder.comparison import Comparison
from ...further import LayerReading
from ...language import tr
from ...progress import SILENT, Progress
from ..figures import Floats, LayerFigures, subjects_of, unit_of
from ..themes import NO_FAMILY, CategoryTree

# The usual bounds on a standardised difference: well balanced, and too large to compare the groups.
SMALL, LARGE = 0.1, 0.25
_COMMONEST = 10


class Difference(NamedTuple):
    """The means of one variable, and its standardised differences `before` and `after` matching.

    Both are the treated mean less the other, over one deviation: the root of the mean variance of
    the treated and the candidates. What is not known is NaN.
    """

    variable: str
    unit: str
    treated: float
    candidates: float
    controls: float
    before: float
    after: float


class Variables:
    """What is compared: the area, all points, families, common categories and further layers.

    Points count for each square kilometre if the measure compares them so, and else in total.
    """

    def __init__(self, comparison: Comparison) -> None:
        layers, self._further = comparison.layers, comparison.further.layers
        self._by_density = layers.measure.seeks_kind
        self._grids = [part.grid for part in comparison.further.parts]
        self._tree = tree = CategoryTree.of(layers, layers.points)
        keys = map(layers.vocabulary.group_of, layers.points.attributes.keys)
        self._group_of = dict(zip(keys, tree.group_of.tolist()))
        self._shown = np.flatnonzero(~tree.placeholder & (len(tree.names) > 1))[:_COMMONEST]
        unit = tr("per km²") if self._by_density else ""
        families = [tr("{} (family)").format(name) for name in tree.families]
        counted = [tr("all points"), *families, *(tree.names[at] for at in self._shown)]
        self.names = [(tr("area"), "km²"), *((name, unit) for name in counted)]
        self._widths = []
        for layer, grid in zip(self._further, self._grids):
            subjects = subjects_of(layer, grid.scale.binning)
            level = layer.source.reading is LayerReading.LEVEL
            own = f"{unit_of(layer)} {'' if level else unit}".strip()
            self.names += [(subject, own) for subject in subjects]
            self._widths.append(len(subjects))

    def of_query(self, comparison: Comparison) -> Floats:
        """The values (1, variables) of a query, on its own layers."""
        place, grids = comparison.place, comparison.further.query_grids
        return self._values([place.shape], [place.tally], grids, SILENT)

    def of_candidates(
        self, shapes: Sequence[BaseGeometry], tallies: Sequence[Tally], progress: Progress
    ) -> Floats:
        """The values (shapes, variables) of some places on the searched layers."""
        return self._values(shapes, tallies, self._grids, progress)

    def _values(
        self,
        shapes: Sequence[BaseGeometry],
        tallies: Sequence[Tally],
        grids: Sequence[LayerGrid | None],
        progress: Progress,
    ) -> Floats:
        areas = np.array([[shape.area / 1e6] for shape in shapes])
        columns = [areas, np.array(list(map(self._counts, tallies))) / areas**self._by_density]
        for layer, grid, width in zip(self._further, grids, self._widths):
            if grid is None:
                columns.append(np.full((len(shapes), width), np.nan))
                continue
            figures = LayerFigures.of(layer, grid, shapes, progress)
            columns.append(figures.comparable if self._by_density else figures.values)
        return np.hstack(columns)

    def _counts(self, tally: Tally) -> Floats:
        """Of all points, of each family, and of the commonest categories."""
        tree, amounts = self._tree, tally.sums[0]
        # A query's own layer may have categories that the searched one lacks.
        keys = (tally.keys[at] for at in tally.categories.tolist())
        groups = np.array([self._group_of.get(key, -1) for key in keys], np.int64)
        groups, known = groups[groups >= 0], amounts[groups >= 0]
        families = np.bincount(tree.family_of[groups] - NO_FAMILY, known, len(tree.families) + 1)
        shown = (self._shown[:, None] == groups) @ known
        return np.concatenate([[amounts.sum()], families[1:], shown])


def differences(
    names: Sequence[tuple[str, str]],
    treated: Floats,
    candidates: Floats,
    controls: Sequence[Sequence[int]],
) -> list[Difference]:
    """Of each variable that varies. `controls` are the candidates' rows for each treated place.

    The controls of one place together count as much as those of any other.
    """
    shares = np.zeros(len(candidates))
    for rows in controls:
        shares[list(rows)] = 1 / len(rows)
    found = []
    for name, own, pool in zip(names, treated.T, candidates.T):
        known = ~np.isnan(pool)
        own, pool, weights = own[~np.isnan(own)], pool[known], shares[known]
        if not (len(own) and len(pool)):
            continue
        matched = float(weights @ pool / weights.sum()) if weights.any() else math.nan
        means = float(own.mean()), float(pool.mean()), matched
        deviation = math.sqrt(np.mean([it.var(ddof=int(len(it) > 1)) for it in (own, pool)]))
        # Areas of one size differ in their last digits, by the projection.
        if deviation > 1e-3 * abs(means[0]):
            found.append(
                Difference(*name, *means, *((means[0] - it) / deviation for it in means[1:]))
            )
    return found
