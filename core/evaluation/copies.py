"""Altered copies of a region. The network sees past a region's edge, so each has surroundings."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..embedding import perturb
from ..regions.points import Points
from .rectangles import Boxes, Layer, bounds_of, centred, centres_of, grown, sides_of


@dataclass(frozen=True, eq=False)
class Copy:
    """A rectangle, and the points in and around it. `memo` holds vectors that measures share."""

    box: Boxes
    points: Points
    memo: dict[Hashable, Any] = field(default_factory=dict)


def noisy_copy(
    layer: Layer,
    box: Boxes,
    margin: float,
    noise: float,
    shift: float,
    rng: np.random.Generator,
    loss: float = 0,
) -> Copy:
    """A region less a share `loss` of its points, then under the paper's noise and shift.

    Its surroundings, out to `margin`, suffer the same: untouched, they would give the copy away.
    The frame stays put, so shifted points leave and enter it.
    """

    def replaced(points: Points, area: Boxes) -> Points:
        kept = perturb.thinned(points, loss, rng)
        return perturb.noisy(kept, bounds_of(area), noise, 0, layer.points, rng)

    # The two parts are altered apart, so that the region gets its full share of added points,
    # and the same ones whatever the margin.
    inner = perturb.shifted(replaced(layer.inside(box), box), shift, rng)
    wider = grown(box, margin)
    outer = _outside(replaced(_outside(layer.inside(wider), box), wider), box)
    return Copy(box, perturb.joined(inner, perturb.shifted(outer, shift, rng)))


def reframed(box: Boxes, error: float, rng: np.random.Generator) -> Boxes:
    """A rectangle whose centre and sides are each off by up to a share `error` of the side."""
    sides = sides_of(box)
    centre = centres_of(box) + sides * rng.uniform(-error, error, 2)
    return centred(centre, sides * (1 + rng.uniform(-error, error, 2)))


def scattered_copy(layer: Layer, frame: Boxes, rival: Copy, rng: np.random.Generator) -> Copy:
    """The layer's points in `frame` at random places in it, amid its `rival`'s surroundings."""
    inner = perturb.scattered(layer.inside(frame), bounds_of(frame), rng)
    return Copy(rival.box, perturb.joined(inner, _outside(rival.points, frame)))


def _outside(points: Points, box: Boxes) -> Points:
    x, y = points.xy.T
    return points.take(np.flatnonzero((x < box[0]) | (y < box[1]) | (x >= box[2]) | (y >= box[3])))
