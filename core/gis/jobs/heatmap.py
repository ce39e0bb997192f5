"""How like each query every spot is, as a raster. For a worker."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ...errors import InputError, LimitError
from ...finder import Surface
from ...language import tr
from ...limits import MAX_BANDS
from ...progress import SILENT, Progress
from ...regions.metric import Coordinates
from ..outputs.raster import write_surfaces
from ..sources.reading import warn_of_distortion
from .queries import PlacedQuery, each_query
from .request import SearchArea, SearchRequest
from .searched import READING, SearchedLayer
from .zones import positions_in, zones


def write_heatmap(
    request: SearchRequest, path: str | Path, progress: Progress = SILENT, scores: bool = False
) -> None:
    """A GeoTIFF of each query's similarities or `scores`, over the area's extent or the layer."""
    searched, shapes = (
        SearchedLayer(request, progress),
        SearchArea(request.area.extent).read(progress),
    )
    if len(searched.outlines) > MAX_BANDS:
        raise LimitError(
            tr(
                "A heat map has a band for each query, and at most {}. Select fewer features "
                "for QUERY."
            ).format(MAX_BANDS)
        )
    positions = positions_in(searched.reading, shapes.extent)
    frame = zones(searched.reading, positions)[0].frame
    warn_of_distortion(frame, positions, progress)
    finder = searched.finder(frame)
    area = shapes.where(frame).extent or without_strays(finder.points.xy, progress)
    if not len(finder.points.inside(area.bounds)):
        raise InputError(
            tr(
                "No point of “{}” lies in the extent. Move it onto the points, and check its CRS."
            ).format(request.layer.name)
        )
    queries = searched.place([frame])
    # A query that fails keeps its band, empty, so that the later ones keep their numbers.
    surfaces: dict[PlacedQuery, Surface | None] = dict.fromkeys(queries)

    def prepare(query: PlacedQuery, progress: Progress) -> None:
        surfaces[query] = finder.surface(searched.asked(query, frame), area, progress, scores)

    # Surfaces are computed as they are written, and report their progress then.
    computing = progress.part(READING, 0.9)
    each_query(queries, prepare, computing)
    bands = [(f"Query {query.name}", surface) for query, surface in surfaces.items()]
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
