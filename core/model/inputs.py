"""From points to what the network reads at each cell. Training and searching share this code."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import NDArray

CODE_SIZE = 16
# A point is shared among the cells within this many of its own.
SPREAD = 1
# Widths in cells of the two Gaussians through which the network sees categories.
_CODE_SCALES = (0.7, 2.0)


def category_codes(keys: Sequence[str]) -> NDArray[np.float32]:
    """A pseudo-random unit vector for each category, the same in every layer."""
    digests = b"".join(
        hashlib.blake2s(key.encode(errors="surrogatepass"), digest_size=CODE_SIZE).digest()
        for key in keys
    )
    return codes_from_bytes(digests)


def codes_from_bytes(data: bytes) -> NDArray[np.float32]:
    """A unit vector for every `CODE_SIZE` bytes."""
    codes = np.frombuffer(data, np.uint8).reshape(-1, CODE_SIZE).astype(np.float32) - 127.5
    return (codes / np.linalg.norm(codes, axis=1, keepdims=True)).astype(np.float32)


def cell_mass(weight: NDArray[np.floating], power: float) -> NDArray[np.float64]:
    """What a cell of this total weight counts for. A `power` below 1 damps stacks and centres."""
    return np.expm1(power * np.log1p(weight, dtype=np.float64)) / power


def input_size(filter_size: int) -> int:
    """The length of a row of `Cells.inputs`."""
    return filter_size**2 + 1 + len(_CODE_SCALES) * (CODE_SIZE + 1)


@dataclass(frozen=True)
class Cells:
    """The cells that hold mass, by flat `index` into the (view, column, row) grid."""

    index: NDArray[np.int64]
    mass: NDArray[np.float32]
    inputs: NDArray[np.float32]


def read_cells(
    xy: NDArray[np.float64],
    weights: NDArray[np.float64],
    vectors: NDArray[np.float32],
    views: NDArray[np.int64],
    wanted: NDArray[np.bool_],
    filter_size: int,
    mass_power: float,
) -> Cells:
    """The network's inputs at those `wanted` cells (view, column, row) that hold mass.

    Each point belongs to one of the independent `views`; `xy` is in cells from that view's corner.
    """
    count, width, height = wanted.shape
    radius = filter_size // 2
    margin = radius + 2 * SPREAD
    shape = (count, width + 2 * margin, height + 2 * margin)
    x, y = xy[:, 0] + margin, xy[:, 1] + margin
    near = np.flatnonzero(
        (x >= SPREAD) & (x < shape[1] - SPREAD) & (y >= SPREAD) & (y < shape[2] - SPREAD)
    )
    x, y, weights = x[near], y[near], weights[near]
    columns, rows = x.astype(np.int64), y.astype(np.int64)
    home = (views[near].astype(np.int64) * shape[1] + columns) * shape[2] + rows
    size = count * shape[1] * shape[2]
    totals = _totals(home, weights, size)

    # Soft edges, so that moving the grid by part of a cell changes little.
    steps = np.arange(-SPREAD, SPREAD + 1)
    targets = ((steps[:, None] * shape[2] + steps).reshape(-1, 1) + home).ravel()
    shares = (spline(x - columns)[:, None] * (spline(y - rows) * weights)).reshape(9, len(home))
    density = _totals(targets, shares.ravel(), size).reshape(shape)
    mass = density
    if mass_power != 1:
        crowd = np.maximum(totals[home], np.finfo(np.float64).tiny)
        shares *= cell_mass(crowd, mass_power) / crowd
        mass = _totals(targets, shares.ravel(), size).reshape(shape)
    mass = mass[:, margin:-margin, margin:-margin]

    index = np.flatnonzero(wanted & (mass > 0))
    inner = np.s_[:, 2 * SPREAD : -2 * SPREAD, 2 * SPREAD : -2 * SPREAD]
    sums = _cell_sums(home, totals, vectors.take(near, axis=0)).reshape(*shape, CODE_SIZE + 1)
    parts = _pattern(density[inner], filter_size, np.unravel_index(index, wanted.shape))
    for scale in _CODE_SCALES:
        parts += _categories(sums[inner], radius, scale, index)
    return Cells(index, mass.ravel()[index].astype(np.float32), np.concatenate(parts, axis=1))


def _totals(bins: NDArray[np.int64], values: NDArray[np.float64], size: int) -> NDArray[np.float64]:
    return np.bincount(bins, values, size).astype(np.float64, copy=False)


def spline(offset: NDArray[np.float64]) -> NDArray[np.float64]:
    """Quadratic B-spline shares of the previous, own and next cell."""
    before, after = (1 - offset) ** 2 / 2, offset**2 / 2
    return np.stack([before, 1 - before - after, after])


def _cell_sums(
    home: NDArray[np.int64], totals: NDArray[np.float64], vectors: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Each cell's total weight, then the sum of its points' vectors."""
    occupied = np.flatnonzero(totals)
    slots = np.full(len(totals), len(occupied))  # one spare slot, for weightless points
    slots[occupied] = np.arange(len(occupied))
    slots = slots[home]
    sums = np.zeros((len(totals), CODE_SIZE + 1), np.float32)
    columns = [np.bincount(slots, column, len(occupied) + 1)[:-1] for column in vectors.T]
    sums[occupied] = np.array([totals[occupied], *columns], np.float32).T
    return sums


def _pattern(
    density: NDArray[np.float64], filter_size: int, cells: tuple[NDArray[np.int64], ...]
) -> list[NDArray[np.float32]]:
    """The root density under the filter at unit contrast, and apart from it its log level."""
    roots = np.sqrt(density).astype(np.float32)
    windows = sliding_window_view(roots, (filter_size, filter_size), axis=(1, 2))
    patches = windows[cells].reshape(-1, filter_size**2)
    level = np.einsum("ij,ij->i", patches, patches)[:, None] / filter_size**2 + 1e-6
    patches /= np.sqrt(level)
    return [patches, np.log(level)]


def _categories(
    sums: NDArray[np.float32], radius: int, scale: float, index: NDArray[np.int64]
) -> list[NDArray[np.float32]]:
    """The direction of the mean code round each cell, and its length: how uniform the mix is."""
    count, width, height, depth = sums.shape
    blurred = _gaussian(width, radius, scale) @ sums.reshape(count, width, -1)
    blurred = _gaussian(height, radius, scale) @ blurred.reshape(-1, height, depth)
    local = blurred.reshape(-1, depth)[index]
    mean = local[:, 1:] / (local[:, :1] + 1e-12)
    length = np.sqrt(np.einsum("ij,ij->i", mean, mean))[:, None]
    return [mean * (CODE_SIZE**0.5 / (length + 0.05)), np.minimum(length, 2)]


@lru_cache(maxsize=64)
def _gaussian(length: int, radius: int, scale: float) -> NDArray[np.float32]:
    """A blur along one axis as a band matrix, which drops `radius` cells at each end."""
    gaps = np.arange(length) - np.arange(radius, length - radius)[:, None]
    return (np.exp(-0.5 * (gaps / scale) ** 2) * (np.abs(gaps) <= radius)).astype(np.float32)
