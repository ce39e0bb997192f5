"""The prediction at every spot, as blocks of a raster."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ... import limits
from ...arrays import NDArray
from ...errors import LimitError
from ...finder import Surface
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.grid import Box, CellIndex, cell_keys, cells_of
from ...regions.points import Bounds
from .study import SiteStudy

_CELLS_IN_RADIUS, _BLOCK = 4, 64


def prediction_surface(
    study: SiteStudy, bounds: Bounds, cell_size: float = 0, progress: Progress = SILENT
) -> Surface:
    """The predictions within some bounds. A cell is NaN if no point lies within the radius."""
    size, points = cell_size or study.radius / _CELLS_IN_RADIUS, study.setting.neighbours.everything
    frame, reach = Box.around(bounds, size), max(study.radius, size)
    if frame.width * frame.height > limits.MAX_SURFACE_CELLS:
        raise LimitError(
            tr(
                "The surface would have {:,} by {:,} cells, and the limit is {:,} in all. Set "
                "a smaller EXTENT or a larger RADIUS."
            ).format(frame.width, frame.height, limits.MAX_SURFACE_CELLS)
        )
    occupied = CellIndex(np.unique(cell_keys(*cells_of(points.xy, size))))
    boxes = occupied.inhabited(frame, _BLOCK, int(reach / size) + 1)

    def blocks() -> Iterator[tuple[float, float, NDArray[np.float32]]]:
        for number, box in enumerate(boxes):
            progress.step(number / len(boxes))
            xy = (np.reshape(box.cells(), (2, -1)).T + 0.5) * size
            values = np.full(len(xy), np.nan, np.float32)
            near = points.count_near(xy, reach, soft=False) > 0
            values[near] = study.predict(xy[near])
            yield box.col * size, box.row * size, values.reshape(box.width, box.height)

    return Surface(size, frame.bounds(size), blocks(), float("nan"))
