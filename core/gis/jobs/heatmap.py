"""How like each query every spot is, as a raster. For a worker."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ...errors import InputError, LimitError
from ...finder import Surface
from ...finder.geographic import AreaInDegrees, QueriesInDegrees, each_query
from ...language import tr
from ...limits import MAX_BANDS
from ...progress import SILENT, Progress
from ...regions.located import warn_of_distortion
from ...regions.metric import REACH, Coordinates, MetricFrame
from ..outputs.raster import write_surfaces
from .request import NamedQuery, SearchArea, SearchRequest
from .searched import READING, SearchedLayer

# Up to this share of the points may be strays on other continents.
_STRAYS = 0.01


class _OneFrame(SearchedLayer):
    """A raster has one grid, so it cannot lie on the world's plane."""

    frame: MetricFrame

    def _frame(self, queries: QueriesInDegrees, area: AreaInDegrees, *_: Any) -> MetricFrame:
        positions = self.reading.positions_in(area.extent)
        frame = self.reading.frame_for(positions)
        if not isinstance(frame, MetricFrame):
            frame = MetricFrame.around(positions[:, 0], positions[:, 1])
            if (frame.offset(positions) > REACH).mean() > _STRAYS:
                raise LimitError(
                    tr("A heat map cannot span several continents. Set EXTENT to one region.")
                )
        warn_of_distortion(frame, positions, self.progress)
        return frame


def write_heatmap(
    request: SearchRequest, path: str | Path, progress: Progress = SILENT, scores: bool = False
) -> None:
    """A GeoTIFF of each query's similarities or `scores`, over the area's extent or the layer."""
    shapes = SearchArea(request.area.extent).read(progress)
    searched = _OneFrame(request, progress, shapes)
    if len(searched.outlines) > MAX_BANDS:
        raise LimitError(
            tr(
                "A heat map has a band for each query, and at most {}. Select fewer features "
                "for QUERY."
            ).format(MAX_BANDS)
        )
    frame, finder = searched.frame, searched.finder
    area = shapes.where(frame).extent or without_strays(finder.points.xy, progress)
    if not len(finder.points.inside(area.bounds)):
        raise InputError(
            tr(
                "No point of “{}” lies in the extent. Move it onto the points, and check its CRS."
            ).format(request.layer.name)
        )
    # A query that fails keeps its band, empty, so that the later ones keep their numbers.
    surfaces: list[Surface | None] = []

    def prepare(query: NamedQuery, progress: Progress) -> None:
        surfaces.append(None)
        surfaces[-1] = finder.surface(searched.queries.query(query.outline), area, progress, scores)

    # Surfaces are computed as they are written, and report their progress then.
    each_query(searched.outlines, prepare, progress.part(READING, 0.9))
    bands = [(f"Query {query.name}", each) for query, each in zip(searched.outlines, surfaces)]
    write_surfaces(bands, frame, area, request.layer, path, progress.part(0.9, 1))


def without_strays(xy: Coordinates, progress: Progress) -> BaseGeometry:
    """The bounds of the points, less a few far ones that would make the raster vast."""
    low, high = np.sort(xy, axis=0)[[round(share * (len(xy) - 1)) for share in (0.01, 0.99)]]
    margin = 2 * (high - low).max()
    kept = xy[((xy >= low - margin) & (xy <= high + margin)).all(axis=1)] if margin else xy
    if len(kept) < len(xy):
        progress.warn(
            tr(
                "{:,} points far from the rest lie outside the heat map. Set EXTENT to include "
                "them."
            ).format(len(xy) - len(kept))
        )
    return box(*(kept.min(axis=0) - 1), *(kept.max(axis=0) + 1))
