"""A search over positions and sizes for measures that have no bound to branch on."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..arrays import NDArray
from .rectangles import Boxes, centres_of, iou, sides_of

SIZE_RATIO = 1.25

_STARTS = 10
# About as fine as the grid of the engine's own search.
_STEPS_ACROSS = 12
# Move one side, or the whole rectangle, by a step.
_STRIDES = np.vstack([np.eye(4), [[1, 0, 1, 0], [0, 1, 0, 1]]])
_MOVES = np.vstack([_STRIDES, -_STRIDES])


def climb(distances: Callable[[Boxes], NDArray[np.float64]], query: Boxes, starts: Boxes) -> Boxes:
    """The nearest rectangle on a grid that steepest descent finds, of about the query's size.

    It sets out from the first few separate `starts`, and also from the query's own place. So it
    may miss a rival but hardly the true place, and errs in the measure's favour.
    """
    sides = sides_of(query)
    step = np.sqrt(sides.prod()) / _STEPS_ACROSS
    chosen = [query]
    while len(chosen) <= _STARTS and len(starts := starts[iou(starts, chosen[-1]) < 0.2]):
        chosen.append(starts[0])
    # The query comes last, so that a tie counts against the measure.
    corners = np.round((centres_of(np.array(chosen[::-1])) - sides / 2) / step)
    boxes = np.hstack([corners, corners + np.round(sides / step)])
    best = distances(boxes * step)
    moving = np.arange(len(boxes))
    while len(moving):
        near = boxes[moving, None] + _MOVES
        ratios = sides_of(near) * step / sides
        allowed = (np.maximum(ratios, 1 / ratios) <= SIZE_RATIO).all(axis=-1)
        scores = np.full(allowed.shape, np.inf)
        scores[allowed] = distances(near[allowed] * step)
        better = scores.min(axis=1) < best[moving] - 1e-12
        moving, move = moving[better], scores.argmin(axis=1)[better]
        boxes[moving] += _MOVES[move]
        best[moving] = scores[better, move]
    return boxes[np.argmin(best.round(9))] * step
