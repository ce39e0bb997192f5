"""Cheap bounds, from the coarsest up, that spare most windows the CNN and the full tables."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.counts import ONE
from ..embedding.grid import Ints
from ..embedding.tables import Integral
from ..progress import SILENT, Progress
from .bounds import Scorer, total
from .ranking import Scores
from .scan import CELL, Scan, TermTables, padded
from .spaces import SLOT, anchored, grown, hulls, innermost, union
from .windows import pair


def by_totals(scan: Scan) -> Scores:
    """A bound for each window, from how much it holds in all."""
    windows = scan.windows
    return total(_by_ceilings(scan, scorer, windows.corners) for scorer in scan.scorers)


def by_counts(
    scan: Scan, chosen: Ints, limit: float = math.inf, progress: Progress = SILENT
) -> Scores:
    """Each term's bound (terms, windows, across, up) for each block of anchors.

    The terms that rule out most for their cost go first. In a window that they put over the
    `limit`, the others are left at 0.
    """
    windows, scorers = scan.windows, scan.scorers
    blocks, hopeful = pair(windows.anchors // windows.block), np.arange(len(chosen))
    bounds = np.zeros((len(scorers), len(chosen), *blocks), dtype=np.float32)
    for number in sorted(range(len(scorers)), key=lambda each: scorers[each].expense):
        corners = windows.corners[:, chosen[hopeful]]
        bounds[number, hopeful] = _by_blocks(scan, scorers[number], corners, progress).transpose(
            2, 0, 1
        )
        if not scan.least_similar:  # whose terms are negative, so that 0 bounds nothing
            hopeful = hopeful[total(bounds[:, hopeful]).min(axis=(1, 2)) <= limit]
        if not len(hopeful):
            break
    return bounds


def _by_blocks(scan: Scan, scorer: Scorer, corners: Ints, progress: Progress) -> Scores:
    """One term's bounds (across, up, windows), without the CNN."""
    windows, block = scan.windows, scan.windows.block
    if not scorer.term.costly:
        frames = padded(scorer, corners, windows.shape, block)
        first = anchored(corners[:, :1] - frames.corners[:, :1], block, scan.sizes, corners[0, :1])
        tables, steps = TermTables(scan, scorer, frames, progress), pair(windows.anchors // block)
        return tables.bounds_by_step(innermost(first), union(first), steps)
    masses = scorer.term.masses(scan.features)
    if not masses:
        return _by_ceilings(scan, scorer, corners)[None, None]
    channels = scorer.queries.shape[1] - scorer.term.part.n_max
    return scorer.bound_by_totals(*_mass_ranges(scan, corners, *masses, channels))


def by_pooled_tiles(scan: Scan, spaces: Ints, bounds: Scores, progress: Progress) -> Scores:
    """The `bounds` (terms, n) of first spaces, with the costly terms' from tables of blocks."""
    block, bounds = scan.windows.block, bounds.copy()
    corners, shape, needed, slots = hulls(grown(union(spaces), 0, block), spaces[SLOT])
    cells = pair(np.array(shape)[:, None] * block)
    for bound, scorer in zip(bounds, scan.scorers):
        if scorer.term.costly and not scorer.term.part.n_max:
            frames = padded(scorer, corners * block, cells, block, needed)
            tables = TermTables(scan, scorer, frames, progress)
            bound[:] = tables.bounds(innermost(spaces), union(spaces), slots)
    return bounds


def _by_ceilings(scan: Scan, scorer: Scorer, corners: Ints) -> Scores:
    most = scorer.term.ceilings(scan.features, padded(scorer, corners, scan.windows.shape, CELL))
    return scorer.bound_by_totals(np.zeros(len(most)), most)


def _mass_ranges(
    scan: Scan, corners: Ints, masses: NDArray[np.float64], spread: int, channels: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The least and the most that a term's sums add up to, each (across, up, windows)."""
    windows, index = scan.windows, scan.features.counts.index
    shape = windows.shape[0] + 2 * spread, windows.shape[1] + 2 * spread
    slots, cells, (cols, rows) = index.in_boxes(corners - spread, *shape)
    table = Integral(corners - spread, shape, 1, np.int64)
    table.cells[cols, rows, slots, 0] = masses[cells] * ONE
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
    return np.maximum(inner - area * channels, 0), outer + area
