"""Cheap bounds, from the coarsest up, that spare most windows the CNN and the full tables."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.counts import ONE
from ..embedding.tables import Integral
from ..progress import SILENT, Progress
from ..regions.grid import Ints
from .bounds import Scorer, Scores, total
from .scan import Scan, pair
from .scoring import CELL, MiddleTables, TermTables, middle_floor, padded
from .spaces import SLOT, anchored, grown, hulls, innermost, union

# Windows that get their first look together.
_AT_ONCE = 512
# The least share, among the points' terms, of one that screens on behalf of all.
_LEADING = 0.25


def by_totals(scan: Scan, progress: Progress = SILENT) -> tuple[Scores, Scores | None]:
    """A bound for each window, from what it holds in all or in a few large blocks.

    Also a guess at its best score, if a term is ready to give one.
    """
    windows, ready = scan.windows, _ready(scan)
    if windows.ranked and ready:
        return np.zeros(len(windows), np.float32), np.arange(len(windows), dtype=np.float32)
    if ready is None or not len(windows):
        floors = total(_by_ceilings(scan, scorer, windows.corners) for scorer in scan.main)
        return floors + middle_floor(scan, scan.middle), None
    block, bounds, guesses = windows.coarse, [], []
    steps = pair(windows.anchors // block)
    offsets = np.indices(steps, np.int64).reshape(2, -1) * block
    for start in range(0, len(windows), _AT_ONCE):
        progress.check()
        corners = windows.corners[:, start : start + _AT_ONCE]
        tables, own = _stepped(scan, ready, corners, block, progress)
        bounds.append(own.min(axis=(0, 1)))
        anchors = (corners[:, None] + offsets[:, :, None]).reshape(2, -1)
        slots = np.tile(np.arange(corners.shape[1]), offsets.shape[1])
        guesses.append(tables.estimates(anchors, slots).reshape(offsets.shape[1], -1).min(axis=0))
    return np.concatenate(bounds), np.concatenate(guesses)


def by_counts(
    scan: Scan, chosen: Ints, limit: float = math.inf, progress: Progress = SILENT
) -> Scores:
    """Each term's bound (terms, windows, across, up) for each block of anchors.

    The terms of the middle come first, as one, and then the main terms. In a window that some have
    put over the `limit`, the others are left at 0.
    """
    windows, ready = scan.windows, _ready(scan)
    blocks, hopeful = pair(windows.anchors // windows.block), np.arange(len(chosen))
    bounds = np.zeros((1 + len(scan.main), len(chosen), *blocks), dtype=np.float32)
    # Counts alone bound a costly term, which is quick, but adds little to a term that is ready.
    useful = [each for each in scan.main if not (ready and each.term.costly)]
    useful.sort(key=lambda each: (each is not ready, not each.term.costly))
    # A further layer is read from its file, so only where the points have left some hope.
    own, further = ([each for each in useful if each.term.part.further == is_] for is_ in (0, 1))
    for scorer in (*own, None, *further):
        corners = windows.corners[:, chosen[hopeful]]
        if scorer:
            row, found = 1 + scan.main.index(scorer), _by_blocks(scan, scorer, corners, progress)
        else:
            unbeaten = scan.least_similar | (total(bounds[:, hopeful]) <= limit)
            row, found = 0, _by_middles(scan, corners, unbeaten, progress)
        bounds[row, hopeful] = found.transpose(2, 0, 1)
        if not scan.least_similar:  # whose terms are negative, so that 0 bounds nothing
            hopeful = hopeful[total(bounds[:, hopeful]).min(axis=(1, 2)) <= limit]
        if not len(hopeful):
            break
    return bounds


def _by_blocks(scan: Scan, scorer: Scorer, corners: Ints, progress: Progress) -> Scores:
    """One term's bounds (across, up, windows), without the CNN."""
    if not scorer.term.costly:
        return _stepped(scan, scorer, corners, scan.windows.block, progress)[1]
    masses = scorer.term.masses(scan.features)
    if not masses:
        return _by_ceilings(scan, scorer, corners)[None, None]
    channels = scorer.queries.shape[1] - scorer.term.part.n_max
    return scorer.bound_by_totals(*_mass_ranges(scan, corners, *masses, channels))


def _by_middles(scan: Scan, corners: Ints, wanted: NDArray[np.bool_], progress: Progress) -> Scores:
    """The bounds (across, up, windows) of the middle's terms, without the CNN.

    Only the `wanted` blocks (windows, across, up) get one, and the others 0.
    """
    bounds, (slots, *blocks) = np.zeros(wanted.shape, np.float32), wanted.nonzero()
    if scan.middle and len(slots):
        anchors = corners[:, slots] + np.stack(blocks) * scan.windows.block
        spaces = anchored(anchors, scan.windows.block, scan.sizes, slots)
        corners, shape, needed, slots = hulls(union(spaces), slots)
        tables = MiddleTables(scan, (corners, shape, needed), progress, with_cnn=False)
        bounds[wanted] = tables.bounds(innermost(spaces), union(spaces), slots)
    return bounds.transpose(1, 2, 0)


def _stepped(
    scan: Scan, scorer: Scorer, corners: Ints, block: Ints, progress: Progress
) -> tuple[TermTables, Scores]:
    """A term's tables of some windows by blocks, and its bound for each block of anchors."""
    anchors, greatest = scan.windows.anchors, scan.sizes.columns()[1]
    frames = padded(scorer, corners, pair(anchors - (1 - greatest) // block * block), block)
    first = anchored(corners[:, :1] - frames.corners[:, :1], block, scan.sizes, corners[0, :1])
    tables = TermTables(scan, scorer, frames, progress)
    return tables, tables.bounds_by_step(innermost(first), union(first), pair(anchors // block))


def _ready(scan: Scan) -> Scorer | None:
    """A leading term whose sums by blocks the layer keeps for all queries."""
    leading = max(scan.main, key=lambda scorer: scorer.term.cost.share * scorer.term.ready)
    own = sum(each.term.cost.share for each in scan.scorers if not each.term.part.further)
    leads = leading.term.ready and leading.term.cost.share > _LEADING * own
    return leading if leads and not scan.least_similar else None


def by_pooled_tiles(scan: Scan, spaces: Ints, bounds: Scores, progress: Progress) -> Scores:
    """The `bounds` (terms, n) of first spaces, with the costly terms' from tables of blocks."""
    block, bounds = scan.windows.block, bounds.copy()
    corners, shape, needed, slots = hulls(grown(union(spaces), 0, block), spaces[SLOT])
    cells = pair(np.array(shape)[:, None] * block)
    for bound, scorer in zip(bounds[1:], scan.main):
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
