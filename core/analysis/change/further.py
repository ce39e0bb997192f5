"""A further layer at two dates. It has no points to count, so other squares tell what is usual."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from shapely.geometry.base import BaseGeometry

from ...finder.further import layer_parts
from ...further import FurtherLayer
from ...language import tr
from ...progress import Progress
from ..areas import cell_size_of
from ..figures import LayerFigures
from .dates import Dates, Floats
from .shifts import Shift
from .trend import LayerTrend

_MOST_SQUARES = 200
# Chance is taken to move at least this share of a layer.
_LEAST_SPREAD = 0.02
# An area with less than this share of the usual amount is judged as if it had that much.
_LEAST_SIZE = 0.5


@dataclass(frozen=True, eq=False)
class LayerChange:
    """Arrays (areas, subjects) of the `expected` later values, and the `gaps` from them.

    A gap is a share of what the area holds, or of the range of a level. `scores` are the gaps in
    their usual spread.
    """

    before: LayerFigures
    after: LayerFigures
    expected: Floats
    gaps: Floats
    scores: Floats

    @property
    def chances(self) -> Floats:
        worst = np.abs(self.scores).max(axis=1) / math.sqrt(2)
        return np.array([math.erfc(each) for each in worst]) * self.scores.shape[1]

    @property
    def shares(self) -> Floats:
        """How much of each area's layer changed, less what chance gives."""
        clear = np.abs(self.gaps) * (1 - 1 / np.abs(self.scores).clip(1))
        return np.asarray((clear.max(axis=1) * self.after.weight).clip(0, 1))

    def shifts(self, area: int, side: int) -> list[Shift]:
        """The clear gains of an area if `side` is 1, or its losses if -1."""
        scores, figures = side * self.scores[area], self.after
        before, after = self.before.values[area].tolist(), figures.values[area].tolist()
        expected = self.expected[area].tolist()
        return [
            Shift(figures.subjects[at], before[at], after[at], expected[at], figures.unit)
            for at in np.argsort(-scores, kind="stable")[:2]
            if scores[at] > 3
        ]


def layer_changes(
    dates: Dates,
    earlier: Sequence[FurtherLayer],
    shapes: Sequence[BaseGeometry],
    whole: LayerTrend,
    adjust: bool,
    progress: Progress,
) -> Iterator[LayerChange]:
    """One for each further layer that has a weight, and a counterpart among the `earlier` ones."""
    layers = [layer for layer in dates.layers.similarity.layers if layer.weight]
    if layers and not earlier:
        progress.warn(
            tr(
                "The further layers are not compared, since they have only one date. Give their "
                "earlier versions in REFERENCE_LAYERS."
            )
        )
    if not layers or not earlier:
        return
    sample = whole.squares[:: -(-len(whole.squares) // _MOST_SQUARES)]
    cell_size = cell_size_of(dates.layers, shapes)
    parts = [layer_parts(dates.layers, cell_size, progress, others) for others in (earlier, ())]
    for at, (layer, *pair) in enumerate(zip(layers, *parts)):
        steps = np.linspace(at, at + 1, 3) / len(layers)
        before, after = (
            LayerFigures.of(layer, part.grid, [*shapes, *sample], progress.part(start, end))
            for part, start, end in zip(pair, steps, steps[1:])
        )
        yield _compared(before, after, len(shapes), adjust)


def _compared(before: LayerFigures, after: LayerFigures, count: int, adjust: bool) -> LayerChange:
    """The first `count` rows are the areas, and the others are the sample."""
    old, new = before.values, after.values
    expected = old.copy()
    for at in range(old.shape[1] * adjust):
        expected[:, at] = _trend(old[:, at], old[count:, at], new[count:, at], after.level)
    if after.level:
        ranges = [_quantile(each, 0.95) - _quantile(each, 0.05) for each in new[count:].T]
        typical = [_quantile(np.abs(each), 0.5) for each in new[count:].T]
        size = np.maximum(ranges, 0.1 * np.array(typical))[None]
    else:
        held = np.maximum(np.abs(new).sum(axis=1), np.abs(expected).sum(axis=1))
        usual = _quantile((held / after.sizes)[count:][held[count:] > 0], 0.5)
        size = np.fmax(held, _LEAST_SIZE * usual * after.sizes)[:, None]
    gaps = np.nan_to_num((new - expected) / np.maximum(size, 1e-12)).clip(-1, 1)
    known = ~np.isnan(new - expected)
    spreads = [
        _quantile(np.abs(gaps[count:, at][known[count:, at]]), 0.8) for at in range(old.shape[1])
    ]
    # Four in five normal values lie within 1.28 deviations. Real ones have longer tails.
    scores = gaps / np.maximum(spreads, _LEAST_SPREAD)
    return LayerChange(before, after, expected[:count], gaps[:count], scores[:count])


def _trend(values: Floats, old: Floats, new: Floats, level: bool) -> Floats:
    """Some earlier values after the median change from `old` to `new`, as prices have inflation."""
    if level and not (old[~np.isnan(old)] >= 0).all():
        return values + _quantile(new - old, 0.5)
    return values * (_quantile(new[old > 0] / old[old > 0], 0.5) or 1)


def _quantile(values: Floats, share: float) -> float:
    known = values[~np.isnan(values)]
    return float(np.quantile(known, share)) if len(known) else 0.0
