"""From points to what Fabric reads at each cell. Training and searching share this code.

Every filter is round, or is read only by its magnitude, so no input tells which way a street runs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import NDArray
from .inputs import SPREAD, cell_mass, spline

# The density, its root, and how well the cell is covered.
_DENSITIES = 3
# How much an edge and a line show under a filter.
_SHAPES = 2
# A filter ends this many of its widths from its middle.
_CUT = 2.4
_HALF_COVERED = 0.25


class Raster(NamedTuple):
    """Points on a grid. `planes` (plane, view, column, row) are the densities, then the vectors."""

    planes: NDArray[np.float32]
    mass: NDArray[np.float64]


def filter_radius(scale: float) -> int:
    """How many cells a filter of this width reads on each side."""
    return math.ceil(_CUT * scale)


def input_size(code_size: int, scales: Sequence[float]) -> int:
    """The number of inputs at a cell."""
    return len(scales) * (_DENSITIES + _SHAPES + code_size)


def homes(
    xy: NDArray[np.float64],
    weights: NDArray[np.float64],
    views: NDArray[np.int64],
    shape: tuple[int, int, int],
    mass_power: float,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """The flat cells that hold points, and for each point its one of them and its damping.

    A point counts for less, the more crowded its cell is.
    """
    columns, rows = xy.astype(np.int64).T
    home = (views.astype(np.int64) * shape[1] + columns) * shape[2] + rows
    cells, slots = np.unique(home, return_inverse=True)
    crowd = np.maximum(np.bincount(slots, weights), np.finfo(np.float64).tiny)
    return cells, slots, (cell_mass(crowd, mass_power) / crowd)[slots]


def rasterise(
    xy: NDArray[np.float64],
    weights: NDArray[np.float64],
    vectors: NDArray[np.float32],
    views: NDArray[np.int64],
    shape: tuple[int, int, int],
    mass_power: float,
) -> Raster:
    """Put points on a grid, with `xy` in cells from its corner. Its outermost cells hold none."""
    x, y = xy.T
    kept = np.flatnonzero((x >= 1) & (x < shape[1] - 1) & (y >= 1) & (y < shape[2] - 1))
    x, y, weights, size = x[kept], y[kept], weights[kept], math.prod(shape)
    cells, slots, damping = homes(xy[kept], weights, views[kept], shape, mass_power)
    home = cells[slots]

    # Soft edges, so that moving the grid by part of a cell changes little.
    steps = np.arange(-SPREAD, SPREAD + 1)
    targets = ((steps[:, None] * shape[2] + steps).reshape(-1, 1) + home).ravel()
    shares = (spline(x % 1)[:, None] * (spline(y % 1) * weights)).reshape(9, len(home))
    mass = np.bincount(targets, (shares * damping).ravel(), size).astype(np.float64, copy=False)

    planes = np.zeros((_DENSITIES + vectors.shape[1], size), np.float32)
    planes[0] = np.bincount(targets, shares.ravel(), size)
    planes[1], planes[2] = np.sqrt(planes[0]), planes[0] / (planes[0] + _HALF_COVERED)
    for plane, column in zip(planes[_DENSITIES:], vectors[kept].T):
        plane[cells] = np.bincount(slots, column * damping)
    return Raster(planes.reshape(-1, *shape), mass.reshape(shape))


def filtered(
    planes: NDArray[np.float32], scales: Sequence[float], border: int, cells: NDArray[np.int64]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """What the filters give at the flat `cells` of the grid without its `border`.

    These are the inputs (n, cells) that describe the density, and the sums of the vectors
    (scales, length, cells). The network reads the logarithms of those.
    """
    density = np.empty((len(scales), _DENSITIES + _SHAPES, len(cells)), np.float32)
    vectors = np.empty((len(scales), len(planes) - _DENSITIES, len(cells)), np.float32)
    for number, scale in enumerate(scales):
        radius = filter_radius(scale)
        band = slice(border - radius, radius - border or None)
        near = planes[:, :, band, band]
        across, up = (band_matrices(length, radius, scale) for length in near.shape[2:])
        along = across[0] @ near
        sums = _along_rows(along, up[0]).reshape(len(planes), -1).take(cells, axis=1)
        # Derivatives of the root density, whose magnitudes turning does not change.
        roots = along[1], across[1] @ near[1], across[2] @ near[1]
        x, y, xx, yy, xy = (
            _along_rows(roots[first], up[second]).take(cells)
            for first, second in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
        )
        shapes = np.sqrt([x * x + y * y, (xx - yy) ** 2 + 4 * xy * xy])
        density[number, :_DENSITIES] = log_of_more(sums[:_DENSITIES])
        density[number, _DENSITIES:] = 4 * shapes / (sums[1] + 1)
        vectors[number] = sums[_DENSITIES:]
    return density.reshape(len(scales) * (_DENSITIES + _SHAPES), len(cells)), vectors


def _along_rows(planes: NDArray[np.float32], band: NDArray[np.float32]) -> NDArray[np.float32]:
    """As one large product, which is far quicker than one for each plane and view."""
    return np.asarray(planes.reshape(-1, planes.shape[-1]) @ band.T)


def log_of_more(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The logarithm of one more. NumPy's `log1p` takes several times as long on most processors."""
    more = values + np.float32(1)
    return np.asarray(np.log(more, out=more))


@lru_cache(maxsize=256)
def band_matrices(length: int, border: int, scale: float) -> NDArray[np.float32]:
    """A Gaussian along one axis and its two derivatives, as band matrices that drop the border."""
    gaps = np.arange(length) - np.arange(border, length - border)[:, None]
    steps = gaps / scale
    bell = np.exp(-0.5 * steps**2) * (np.abs(gaps) <= filter_radius(scale))
    return np.stack([bell, steps * bell, steps**2 * bell]).astype(np.float32)
