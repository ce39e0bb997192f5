"""The regions of Agreement and Signature, and how a query's look-alikes are picked among them."""

from __future__ import annotations

import numpy as np

from ..arrays import NDArray
from .protocol import Protocol, Trial
from .rectangles import Boxes, Layer, gaps, iou, occupied_cells

LOOKALIKES = 5
# Marks a look-alike for which no room was left.
NONE = -1


def lattice_regions(layer: Layer, protocol: Protocol) -> Boxes:
    """The squares, half a side apart, that hold enough points.

    They are in random order, so that the first few are a sample and a tie gives a random pick.
    """
    step = protocol.square / 2
    cells, counts = occupied_cells(layer.points, step)
    quarters = np.array([0, 1, 1j, 1 + 1j])
    corners, corner = np.unique((cells[:, None] - quarters).ravel(), return_inverse=True)
    corners = corners[np.bincount(corner, np.repeat(counts, 4)) >= protocol.square_points]
    corners = protocol.rng(Trial.AGREEMENT).permutation(corners)[: protocol.regions]
    west, south = corners.real, corners.imag
    return np.column_stack([west, south, west + 2, south + 2]) * step


def far_apart(queries: Boxes, regions: Boxes, distance: float) -> NDArray[np.bool_]:
    """Whether at least `distance` lies between each query and each region."""
    return np.array([gaps(regions, query) >= distance * (1 - 1e-9) for query in queries])


def overlaps(boxes: Boxes) -> NDArray[np.bool_]:
    """Whether each two rectangles share some area."""
    return np.array([iou(boxes, box) > 0 for box in boxes])


def nearest_distinct(
    distances: NDArray[np.float64], allowed: NDArray[np.bool_], overlapping: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Each query's nearest allowed regions, none of which overlaps a nearer one: (queries, 5)."""
    # Rounded, so that the last bits of a sum cannot settle a tie.
    left = np.where(allowed, distances.round(9), np.inf)
    picked = np.empty((len(left), LOOKALIKES), dtype=np.int64)
    for place in range(LOOKALIKES):
        nearest = left.argmin(axis=1)
        picked[:, place] = np.where(left[np.arange(len(left)), nearest] < np.inf, nearest, NONE)
        left[overlapping[nearest]] = np.inf
    return picked
