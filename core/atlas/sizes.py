"""The grids that an atlas indexes, and the queries that they serve."""

from __future__ import annotations

import math

from shapely.geometry import box as rectangle
from shapely.geometry.base import BaseGeometry

from ..errors import InputError, LimitError
from ..language import tr
from ..model.network import Network
from ..regions.grid import cell_size_for

DEFAULT_REGION_SIZE = 1000.0
MIN_REGION_SIZE, MAX_REGION_SIZE = 10.0, 1_000_000.0

# A query may be this many times smaller or larger than the region size, and twice that in length.
_SPREAD = 2.0
# In region sizes: half of the longest result, the reach of its surroundings, and room to move.
_MARGIN = 16
_MAX_SIZE_IN_ZONES = 25_000


def check_region_size(region_size: float) -> None:
    """Refuse a size that no grid suits."""
    if not MIN_REGION_SIZE <= region_size <= MAX_REGION_SIZE:
        raise InputError(
            tr("REGION_SIZE must be from {:,.0f} to {:,.0f} metres, not {:,.10g}.").format(
                MIN_REGION_SIZE, MAX_REGION_SIZE, region_size
            )
        )


def margin_for(region_size: float) -> float:
    """How many metres each zone of an atlas of the world reaches beyond its edges."""
    if region_size > _MAX_SIZE_IN_ZONES:
        raise LimitError(
            tr(
                "The points span several zones of the world, so REGION_SIZE can be at most {:,} "
                "metres. Set a smaller one."
            ).format(_MAX_SIZE_IN_ZONES)
        )
    return _MARGIN * region_size


def cell_sizes(region_size: float, model: Network, steps: int = 1) -> list[float]:
    """The cell sizes that `find` chooses for queries of about this side, the smallest first."""
    check_region_size(region_size)
    sides = (region_size * 2 ** (step / 2) for step in range(-steps, steps + 1))
    return sorted(
        {cell_size_for(rectangle(0, 0, side, side), model.cells_across) for side in sides}
    )


def searched_cell_sizes(region_size: float, model: Network) -> list[float]:
    """Those of every query that `check_query` lets pass."""
    least, greatest = query_sizes(region_size)
    sides = (0.98 * least, 1.02 * greatest)
    low, high = (cell_size_for(rectangle(0, 0, side, side), model.cells_across) for side in sides)
    return sorted({low, high, *cell_sizes(region_size, model, 2)})


def query_sizes(region_size: float) -> tuple[float, float]:
    """The least and the greatest side of a square query that an atlas takes."""
    return region_size / _SPREAD, region_size * _SPREAD


def check_query(shape: BaseGeometry, region_size: float) -> None:
    """Refuse a query that no indexed window resembles in size."""
    west, south, east, north = shape.bounds
    side, length = math.sqrt(shape.area), max(east - west, north - south)
    least, greatest = query_sizes(region_size)
    # A side of just the limit passes, whatever a change of CRS has done to it.
    if not 0.98 * least <= side <= 1.02 * greatest:
        raise InputError(
            tr(
                "The query is about {:,.0f} m across, but the atlas indexes places of {:,.0f} "
                "to {:,.0f} m. Draw the query within that range, build an atlas with a "
                "REGION_SIZE near {:,.0f}, or search the layer itself."
            ).format(side, least, greatest, side)
        )
    if length > 2 * greatest:
        raise InputError(
            tr(
                "The query is {:,.0f} m long, but the atlas indexes compact places, up to "
                "{:,.0f} m long. Draw a shorter query, or search the layer itself."
            ).format(length, 2 * greatest)
        )
