"""The places where a site might open, and the best of them, alone and together."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from shapely.geometry.base import BaseGeometry

from ...arrays import NDArray
from ...finder import Where
from ...progress import SILENT, Progress
from ...regions.grid import Ints, cell_numbers
from ...regions.shapes import holds
from .leaks import SAME_PLACE
from .nearby import Floats, Scatter

# One place is tried in each cell of this share of the radius.
STEP = 0.2
_RESCORED = 256


def open_places(
    points: Floats, sites: Floats, radius: float, spacing: float, where: Where, progress: Progress
) -> Floats:
    """The most central allowed point of each cell. A point is on land, and has an address."""
    points = points[allowed_by(points, where, 4 * radius, progress)]
    spacing = max(spacing, min(SAME_PLACE, STEP * radius))
    side = max(spacing, 2 * radius)
    points = points[Scatter(sites, side).count_near(points, spacing, soft=False) == 0]
    if not len(points):
        return points
    cells = cell_numbers(points, STEP * radius)
    means = np.column_stack([np.bincount(cells, each) / np.bincount(cells) for each in points.T])
    off_centre = np.hypot(*(points - means[cells]).T).round(3)
    order = np.lexsort((*points.T, off_centre, cells))
    return np.asarray(points[order[np.unique(cells[order], return_index=True)[1]]])


def allowed_by(xy: Floats, where: Where, cell_size: float, progress: Progress) -> NDArray[np.bool_]:
    """Whether each place keeps the rules."""
    scatter = Scatter(xy, cell_size)
    allowed = ~_inside(scatter, where.exclude, where.exclude_distance, progress)
    if where.extent is not None:
        allowed &= _inside(scatter, [where.extent], 0, progress)
    if len(where.within):
        allowed &= _inside(scatter, where.within, 0, progress)
    return allowed


def spaced_best(xy: Floats, scores: Floats, spacing: float, count: int) -> Ints:
    """The best place, then the best that keeps `spacing` from it, and so on."""
    left, scatter = scores.copy(), Scatter(xy, max(spacing, 1))
    chosen: list[int] = []
    while len(chosen) < count and len(left) and left.max() > -np.inf:
        chosen.append(int(left.argmax()))
        x, y = xy[chosen[-1]]
        near = scatter.rows_in((x - spacing, y - spacing, x + spacing, y + spacing))
        left[near[np.hypot(*(xy[near] - (x, y)).T) <= spacing]] = -np.inf
    return np.array(chosen, dtype=np.int64)


def best_together(
    xy: Floats,
    gains: Floats,
    rescore: Callable[[Ints, Ints], Floats],
    reach: float,
    spacing: float,
    count: int,
    progress: Progress = SILENT,
) -> Ints:
    """The best place, then the one that adds most to it and keeps `spacing`, and so on.

    `rescore(rows, chosen)` gives what some places add to the chosen ones, which touch only those
    within `reach`. That falls as more are chosen, so only the best of the old `gains` need it.
    """
    gains, fresh = gains.copy(), np.zeros(len(xy), bool)
    chosen: list[int] = []
    while len(chosen) < count and gains.max() > -np.inf:
        progress.step(len(chosen) / count)
        best = int(gains.argmax())
        if fresh[best]:
            chosen.append(best)
            gaps = np.hypot(*(xy - xy[best]).T)
            gains[gaps <= spacing], fresh[gaps < reach] = -np.inf, False
        else:
            (rows,) = np.nonzero(~fresh & (gains > -np.inf))
            rows = rows[np.argpartition(-gains[rows], min(_RESCORED, len(rows)) - 1)[:_RESCORED]]
            gains[rows], fresh[rows] = rescore(rows, np.array(chosen, np.int64)), True
    return np.array(chosen, np.int64)


def _inside(
    scatter: Scatter, shapes: Sequence[BaseGeometry], margin: float, progress: Progress
) -> NDArray[np.bool_]:
    inside = np.zeros(len(scatter.xy), dtype=bool)
    for shape in shapes:
        progress.check()
        # A buffer's chords cut inside the true arc, by 0.12% at this resolution.
        grown = shape.buffer(margin * 1.0013, 16) if margin else shape
        if grown.area:
            rows = scatter.rows_in(grown.bounds)
            inside[rows] |= holds(grown, *scatter.xy[rows].T)
    return inside
