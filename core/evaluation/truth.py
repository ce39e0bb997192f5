"""Outside truth: what is known of the ground from another source than the searched points.

Points, lines, polygons and rasters all become weighted samples, which any rectangle can sum.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..progress import SILENT, Progress
from ..regions.points import Points
from ..regions.shapes import holds
from .protocol import Protocol, lattice_regions
from .rectangles import Boxes, Layer, Positions, grown, sides_of

# Rarer classes are not compared: standardised, their noise would count as much as the common ones.
_COMMON_CLASS = 0.02
# Unless told otherwise, a region needs this share of the samples that a typical one has.
_ENOUGH = 0.25

# Along the side of a region, which then has 400 samples of the ground.
_SAMPLES_ACROSS = 20


class Truth(ABC):
    """One task of Agreement, as samples at positions `xy` (n, 2) in metres.

    A sample stands for a count, a length or an area: its weight. `values` has a row for each, with
    NaN where it is unknown. A region whose known samples weigh less than `least` is left out.
    """

    meaning: str

    def __init__(
        self,
        name: str,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        values: NDArray[np.float64],
        least: float | None = None,
    ) -> None:
        self.name, self._least = name, least
        self._positions = Positions(xy, np.argsort(xy[:, 0], kind="stable"))
        order = self._positions.order
        self._weights = weights[order]
        self._values = (values[:, None] if values.ndim == 1 else values)[order]
        self._known = np.asarray(np.isfinite(self._values).all(axis=1))

    def least(self, regions: Boxes) -> float:
        """The weight that a region needs, judged by a layer's `regions`."""
        if self._least is not None:
            return self._least
        held = np.array([self._weights[self._known_rows(box)].sum() for box in regions])
        return _ENOUGH * float(np.median(held[held > 0])) if held.any() else np.inf

    def table(self, regions: Boxes, least: float) -> NDArray[np.float64]:
        """A row of columns for each region, all NaN for one with too little truth."""
        table = np.full((len(regions), self._width), np.nan)
        for row, box in zip(table, regions):
            rows = self._known_rows(box)
            if len(rows) and self._weights[rows].sum() >= least:
                row[:] = self._summary(rows, box)
        return table

    @property
    def _width(self) -> int:
        return self._values.shape[1]

    def _known_rows(self, box: Boxes) -> NDArray[np.int64]:
        rows = self._positions.rows(box)
        return rows[self._known[rows]]

    def _mean(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        return self._weights[rows] @ self._values[rows] / self._weights[rows].sum()

    @abstractmethod
    def _summary(self, rows: NDArray[np.int64], box: Boxes) -> NDArray[np.float64]:
        """The columns of a region, from its known samples."""


class MeanTruth(Truth):
    """A level, such as a price or an income: its mean over the region."""

    meaning = "levels"

    def _summary(self, rows: NDArray[np.int64], box: Boxes) -> NDArray[np.float64]:
        return self._mean(rows)


class AmountTruth(Truth):
    """An amount, such as population: the root of its density. Values are per unit of weight.

    Unknown samples are taken to be like the region's known ones, unless they are the greater part.
    """

    meaning = "amounts"

    def _summary(self, rows: NDArray[np.int64], box: Boxes) -> NDArray[np.float64]:
        whole = self._weights[self._positions.rows(box)].sum()
        if self._weights[rows].sum() < whole / 2:
            return np.full(self._width, np.nan)
        density = self._mean(rows) * whole / sides_of(box).prod()
        return np.sign(density) * np.sqrt(np.abs(density))


class ClassTruth(Truth):
    """Classes, such as land uses, numbered from 0: the root of each common one's share."""

    meaning = "categories"

    def __init__(
        self,
        name: str,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        values: NDArray[np.float64],
        least: float | None = None,
    ) -> None:
        super().__init__(name, xy, weights, values, least)
        self._classes = np.where(self._known, self._values[:, 0], 0).astype(np.int64)
        totals = np.bincount(self._classes, self._weights * self._known)
        self._count = len(totals)
        self._common = np.flatnonzero(totals > _COMMON_CLASS * totals.sum())

    @property
    def _width(self) -> int:
        return len(self._common)

    def _summary(self, rows: NDArray[np.int64], box: Boxes) -> NDArray[np.float64]:
        totals = np.bincount(self._classes[rows], self._weights[rows], self._count)
        return np.sqrt(totals[self._common] / totals.sum())


def ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each finite value's place among them, from 0 to 1, and NaN for the rest. Ties share it."""
    known = np.isfinite(values)
    ordered = np.sort(values[known])
    below, through = (ordered.searchsorted(values, side) for side in ("left", "right"))
    return np.where(known, (below + through) / max(2 * len(ordered), 1), np.nan)


class ShapeSamples(NamedTuple):
    """Positions (n, 2), the count, length or area that each stands for, and its shape's index."""

    xy: NDArray[np.float64]
    weights: NDArray[np.float64]
    owners: NDArray[np.int64]


class Ground:
    """An even grid of positions `xy`, `step` metres apart, wherever truth may be asked for.

    That is in the regions of Agreement and, for the results of `find`, a side's length round them.
    """

    def __init__(self, points: Points, protocol: Protocol) -> None:
        self.step = protocol.square / _SAMPLES_ACROSS
        half, margin = _SAMPLES_ACROSS // 2, 2 if protocol.finds else 0
        corners = np.round(lattice_regions(Layer(points), protocol)[:, :2] / (half * self.step))
        blocks = np.unique(corners @ np.array([1, 1j]) + _square(-margin, 2 + margin)[:, None])
        places = (blocks[:, None] * half + _square(0, half)).ravel() + 0.5 + 0.5j
        xy = np.column_stack([places.real, places.imag]) * self.step
        self._positions = Positions(xy, np.argsort(xy[:, 0], kind="stable"))
        self.xy = xy[self._positions.order]

    def samples(self, shapes: Sequence[BaseGeometry], progress: Progress = SILENT) -> ShapeSamples:
        """Samples of shapes of any kind. Shapes far from every region give none."""
        parts = [(np.empty((0, 2)), np.empty(0), np.empty(0, dtype=np.int64))]
        for index, shape in enumerate(shapes):
            progress.step(index / len(shapes))
            for part in _parts(shape):
                near = self._positions.rows(grown(np.array(part.bounds), self.step))
                if len(near):
                    xy, weight = self._spread(part, self.xy[near])
                    parts.append((xy, np.full(len(xy), weight), np.full(len(xy), index, np.int64)))
        return ShapeSamples(*map(np.concatenate, zip(*parts)))

    def _spread(
        self, part: BaseGeometry, near: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], float]:
        if part.area > 4 * self.step**2:
            return near[holds(part, *near.T)], self.step**2
        if part.area or not part.length:
            # The grid would miss most shapes as small as a house.
            return np.array(part.representative_point().coords)[:, :2], part.area or 1
        vertices = np.array(part.coords)[:, :2]
        along = np.append(0, np.cumsum(np.hypot(*np.diff(vertices, axis=0).T)))
        count = int(np.ceil(along[-1] / self.step))
        middles = (np.arange(count) + 0.5) * along[-1] / count
        xy = np.column_stack([np.interp(middles, along, axis) for axis in vertices.T])
        return xy, along[-1] / count


def _square(first: int, end: int) -> NDArray[np.complex128]:
    steps = np.arange(first, end)
    return (steps[:, None] + 1j * steps).ravel()


def _parts(shape: BaseGeometry) -> Iterator[BaseGeometry]:
    if hasattr(shape, "geoms"):
        for part in shape.geoms:
            yield from _parts(part)
    elif not shape.is_empty:
        yield shape
