"""The areas of an analysis: the user's polygons, or the squares that hold a layer's points."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ... import limits
from ...arrays import NDArray
from ...errors import InputError, LimitError
from ...language import tr
from ...progress import Progress
from ...regions.spikes import without_spikes

# The automatic size is the smallest at which a typical point's square holds this many points.
_COMPANY = 50
_SIZES = 1000 * 2.0 ** np.arange(-2, 9)
_FEWEST_SQUARES = 40
_SMALLEST = 12 * limits.MIN_CELL_SIZE


def square_size(xy: NDArray[np.float64]) -> float:
    """The side of the squares that suit some points: 1,000 m, halved or doubled."""
    sizes = _SIZES.tolist()
    # A layer as small as one street or one park starts further down.
    while sizes[0] > 4 * _SMALLEST and len(occupied_squares(xy, sizes[0])[0]) < _FEWEST_SQUARES / 4:
        sizes.insert(0, sizes[0] / 2)
    spots = np.unique(xy[:, 0] + 1j * xy[:, 1])
    xy, chosen = np.column_stack([spots.real, spots.imag]), sizes[0]
    for size in sizes:
        counts = np.sort(occupied_squares(xy, size)[1])
        if len(counts) < _FEWEST_SQUARES / 4:
            break
        chosen = size
        if counts[np.searchsorted(np.cumsum(counts), len(xy) / 2)] >= _COMPANY:
            break
    return float(chosen)


def chosen_areas(
    areas: Sequence[BaseGeometry] | None,
    xy: NDArray[np.float64],
    region_size: float,
    progress: Progress,
) -> list[BaseGeometry]:
    """The given `areas`, checked. Without any, the squares that hold one of the positions."""
    if areas is not None:
        check_area_count(len(areas))
        if not any(shape.area > 0 for shape in areas):
            raise InputError(
                tr("None of AREAS has an area. Give polygons, or points and a RADIUS.")
            )
        return [without_spikes(shape) if shape.area > 0 else shape for shape in areas]
    if region_size and not _SMALLEST <= region_size <= limits.MAX_RADIUS:
        raise InputError(
            tr("REGION_SIZE is in metres, from {:g} to {:,}, or 0 for automatic, not {:g}.").format(
                _SMALLEST, limits.MAX_RADIUS, region_size
            )
        )
    size = region_size or square_size(xy)
    corners = occupied_squares(xy, size)[0]
    if len(corners) > limits.MAX_AREAS:
        raise LimitError(
            tr(
                "The points lie in {:,} squares, and the limit is {:,}. Set a larger REGION_SIZE."
            ).format(len(corners), limits.MAX_AREAS)
        )
    progress.info(tr("The points lie in {:,} squares of {:,.10g} m.").format(len(corners), size))
    return squares_at(corners, size)


def occupied_squares(
    xy: NDArray[np.float64], size: float
) -> tuple[NDArray[np.complex128], NDArray[np.int64]]:
    """The column and row of each square that holds points, as a complex number, and how many."""
    cells = np.floor((xy + 1e-4) / size)
    return np.unique(cells[:, 0] + 1j * cells[:, 1], return_counts=True)


def squares_at(corners: NDArray[np.complex128], size: float) -> list[BaseGeometry]:
    """Those squares as polygons."""
    edges = np.column_stack([corners.real, corners.imag, corners.real + 1, corners.imag + 1])
    return [box(*each) for each in (edges * size).tolist()]


def check_area_count(count: int) -> None:
    if count > limits.MAX_AREAS:
        raise LimitError(
            tr("There are {:,} areas, and the limit is {:,}. Select fewer for AREAS.").format(
                count, limits.MAX_AREAS
            )
        )


def check_overlap(points: NDArray[np.number]) -> None:
    """Refuse areas that miss the layer altogether, given how many `points` each holds."""
    if not points.any():
        raise InputError(
            tr(
                "None of AREAS holds a point of the layer. Check that they lie on its points, and "
                "the CRS of both layers."
            )
        )
