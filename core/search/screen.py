"""Cheap bounds, from the coarsest up, that spare most windows the CNN and the full tables."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.counts import ONE
from ..embedding.grid import Ints
from ..progress import Progress
from .bounds import roots
from .group import bounds_between
from .ranking import Scores
from .scan import Scan
from .spaces import SLOT, hulls, intersection, union
from .tables import Integral
from .windows import pair


def by_totals(scan: Scan) -> Scores:
    """A bound for each window, from how much it holds in all."""
    counts, windows = scan.features.counts, scan.windows
    amounts = counts.index.totals(counts.running_amounts, windows.corners, *windows.shape)
    masses = scan.features.masses_near(windows.corners, *windows.shape) * ONE
    none = np.zeros(len(windows))
    mix = scan.mix.bound_by_totals(none, amounts * float(math.ceil(scan.weights.max(initial=1))))
    return mix + _by_mass(scan, none, masses)


def by_counts(scan: Scan, chosen: Ints) -> Scores:
    """Mix's and layout's bounds (2, windows, across, up) for each block of anchors."""
    windows, block = scan.windows, scan.windows.block
    corners, blocks = windows.corners[:, chosen], pair(windows.anchors // block)
    bounds = np.zeros((2, *blocks, len(chosen)), dtype=np.float32)
    if scan.mix.share:
        least, greatest = scan.sizes.columns()
        table, start = scan.mix_table(corners, windows.shape, block), np.minimum(block - 1, 1)
        inner = table.slide(pair(start), pair(np.maximum(least // block, start)), blocks)
        outer = table.slide((0, 0), pair(-(-(greatest + block - 1) // block)), blocks)
        channels = inner.shape[-1]
        for line, low, high in zip(bounds[0], inner, outer):
            low, high = roots(low.reshape(-1, channels)), roots(high.reshape(-1, channels))
            line += scan.mix.bound(low, high).reshape(line.shape)
    if scan.layout.share:
        bounds[1] = _by_mass(scan, *_mass_ranges(scan, corners))
    return bounds.transpose(0, 3, 1, 2)


def by_pooled_tiles(scan: Scan, spaces: Ints, progress: Progress) -> Scores:
    """Layout's bound for first spaces, from the CNN's features pooled by blocks."""
    block = scan.windows.block
    outer, inner = union(spaces) // np.tile(block, (2, 1)), intersection(spaces)
    outer[2:] = -(-spaces[6:8] // block)
    inner[:2] = -(-inner[:2] // block)
    inner[2:] = np.maximum(inner[2:] // block, inner[:2])
    corners, shape, needed, slots = hulls(outer, spaces[SLOT])
    cells = pair(np.array(shape)[:, None] * block)
    sums, _ = scan.layout_tables(corners * block, cells, needed, progress, block)
    return bounds_between(scan.layout, sums, None, inner, outer, slots)


def _by_mass(scan: Scan, least: NDArray[Any], most: NDArray[Any]) -> Scores:
    if not scan.layout.share:
        return np.zeros(most.shape, dtype=np.float32)
    return scan.layout.bound_by_totals(least, most, scan.features.model.n_max)


def _mass_ranges(scan: Scan, corners: Ints) -> tuple[NDArray[Any], NDArray[Any]]:
    """The least and the most that layout's sums add up to, each (across, up, windows)."""
    features, windows, spread = scan.features, scan.windows, scan.features.model.spread
    shape = windows.shape[0] + 2 * spread, windows.shape[1] + 2 * spread
    slots, cells, (cols, rows) = features.counts.index.in_boxes(corners - spread, *shape)
    table = Integral(corners - spread, shape, 1, np.int64)
    table.cells[cols, rows, slots, 0] = features.cell_masses[cells] * ONE
    table.seal()
    least, greatest = scan.sizes.columns()
    start = windows.block - 1 + 2 * spread
    blocks, step = pair(windows.anchors // windows.block), pair(windows.block)
    outer = table.slide((0, 0), pair(start + greatest), blocks, step)[..., 0]
    inner = np.zeros_like(outer)
    if (least > start).all():
        inner = table.slide(pair(start), pair(least), blocks, step)[..., 0]
    # Masses and features are both rounded down, by less than one unit for each value.
    area = math.prod(pair(start + greatest))
    return np.maximum(inner - area * features.model.n_sum, 0), outer + area
