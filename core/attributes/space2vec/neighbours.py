"""Exact nearest neighbours in the plane, with NumPy alone."""

from __future__ import annotations

import numpy as np

from ...arrays import NDArray
from ...progress import SILENT, Progress

_LEAF = 32


def nearest(
    xy: NDArray[np.float64], sites: NDArray[np.float64], count: int, progress: Progress = SILENT
) -> NDArray[np.int64]:
    """The rows of `xy` (n, 2) nearest each of `sites` (m, 2), nearest first: (m, count <= n)."""
    leaves = kd_leaves(xy, max(count, _LEAF))
    low = np.array([xy[leaf].min(axis=0) for leaf in leaves])
    high = np.array([xy[leaf].max(axis=0) for leaf in leaves])
    found = np.empty((len(sites), count), np.int64)
    blocks = kd_leaves(sites, _LEAF) if len(sites) else []
    for done, block in enumerate(blocks):
        progress.step(done / len(blocks))
        here = sites[block]
        first, last = here.min(axis=0), here.max(axis=0)
        # Any one leaf holds enough points, so its far corner bounds the search.
        reach = _squares(np.maximum(high - first, last - low)).min()
        near = np.flatnonzero(_squares(np.maximum(low - last, first - high).clip(0)) <= reach)
        gaps = _squares(np.maximum(low[near] - here[:, None], here[:, None] - high[near]).clip(0))
        homes = near[np.unique(gaps.argmin(axis=1))]
        _, radii = _closest(xy, np.concatenate([leaves[leaf] for leaf in homes]), here, count)
        # Strictly nearer, or thousands of points on one spot would all be compared.
        opened = np.union1d(homes, near[(gaps < radii[:, None]).any(axis=0)])
        found[block], _ = _closest(xy, np.concatenate([leaves[i] for i in opened]), here, count)
    return found


def nearest_others(
    xy: NDArray[np.float64], rows: NDArray[np.int64], count: int, progress: Progress = SILENT
) -> NDArray[np.int64]:
    """The neighbours of the points `rows` of `xy`, never themselves: (len(rows), count < n)."""
    found = nearest(xy, xy[rows], count + 1, progress)
    itself_last = np.argsort(found == rows[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last[:, :count], axis=1)


def kd_leaves(xy: NDArray[np.float64], least: int) -> list[NDArray[np.int64]]:
    """The leaves of a k-d tree, each with `least` rows or more if `xy` has as many."""
    leaves, pending = [], [np.arange(len(xy), dtype=np.int64)]
    while pending:
        rows = pending.pop()
        if len(rows) < 2 * least:
            leaves.append(rows)
            continue
        widest = max(xy[rows, 0], xy[rows, 1], key=np.ptp)
        rows = rows[np.argsort(widest, kind="stable")]
        pending += [rows[: len(rows) // 2], rows[len(rows) // 2 :]]
    return leaves


def _closest(
    xy: NDArray[np.float64], rows: NDArray[np.int64], sites: NDArray[np.float64], count: int
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The `count` of `rows` nearest each site, and the squared distance to the last of them."""
    squares = (xy[rows, 0] - sites[:, :1]) ** 2 + (xy[rows, 1] - sites[:, 1:]) ** 2
    best = np.argpartition(squares, count - 1, axis=1)[:, :count]
    squares = np.take_along_axis(squares, best, axis=1)
    order = np.lexsort((best, squares), axis=1)
    return rows[np.take_along_axis(best, order, axis=1)], squares.max(axis=1)


def _squares(offsets: NDArray[np.float64]) -> NDArray[np.float64]:
    return offsets[..., 0] ** 2 + offsets[..., 1] ** 2
