"""Points, lines and polygons as weighted samples, which any rectangle can sum."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..progress import SILENT, Progress
from ..regions.points import Points
from ..regions.shapes import holds
from .protocol import Protocol, lattice_regions
from .rectangles import Layer, Positions, grown

# Along the side of a region, which then has 400 samples of the ground.
_SAMPLES_ACROSS = 20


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
