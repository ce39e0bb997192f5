"""How like each query every spot is, as a raster. For a worker."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ...errors import InputError, LimitError
from ...finder import Surface
from ...finder.geographic import each_query
from ...language import tr
from ...limits import MAX_BANDS
from ...progress import SILENT, Progress
from ...regions.located import hulls_of
from ...regions.metric import Coordinates, near, padded
from ...regions.rings import polygons
from ...regions.zones import Frame, WorldFrame
from ..outputs.geotiff import Sheet
from ..outputs.raster import write_surfaces
from .request import NamedQuery, SearchArea, SearchRequest
from .searched import READING, SearchedLayer


def write_heatmap(
    request: SearchRequest, path: str | Path, progress: Progress = SILENT, scores: bool = False
) -> None:
    """A GeoTIFF of each query's similarities or `scores`, over the area's extent or the layer."""
    shapes = SearchArea(request.area.extent).read(progress)
    searched = SearchedLayer(request, progress, shapes)
    if len(searched.outlines) > MAX_BANDS:
        raise LimitError(
            tr(
                "A heat map has a band for each query, and at most {}. Select fewer features "
                "for QUERY."
            ).format(MAX_BANDS)
        )
    frame, finder = searched.frame, searched.finder
    extent = shapes.where(frame).extent
    areas = (
        in_zones([extent], frame) if extent else without_strays(finder.points.xy, frame, progress)
    )
    if not any(len(finder.points.inside(area.bounds)) for area in areas):
        raise InputError(
            tr(
                "No point of “{}” lies in the extent. Move it onto the points, and check its CRS."
            ).format(request.layer.name)
        )
    # A query that fails keeps its band, empty, so that the later ones keep their numbers.
    bands: list[Sequence[Surface | None]] = []

    def prepare(named: NamedQuery, progress: Progress) -> None:
        bands.append([None] * len(areas))
        query = searched.queries.query(named.outline)
        bands[-1] = [finder.surface(query, area, progress, scores) for area in areas]

    # Surfaces are computed as they are written, and report their progress then.
    each_query(searched.outlines, prepare, progress.part(READING, 0.9))
    names = [f"Query {query.name}" for query in searched.outlines]
    sheets = list(map(Sheet, areas, zip(*bands)))
    write_surfaces(names, sheets, frame, request.layer, path, progress.part(0.9, 1))


def without_strays(
    xy: Coordinates, frame: Frame, progress: Progress, margin: float = 1
) -> list[BaseGeometry]:
    """The points' bounds in each zone, less a few far points that would make the raster vast."""
    spots, own = xy, np.ones(len(xy), bool)
    if isinstance(frame, WorldFrame):
        spots, own = frame.unproject(xy), frame.within_zone(xy)
        spots[:, 0] = near(spots[:, 0], frame.longitude)
    low, high = np.sort(spots, axis=0)[[round(share * (len(xy) - 1)) for share in (0.01, 0.99)]]
    reach = 2 * (high - low).max() or np.inf
    kept = ((spots >= low - reach) & (spots <= high + reach)).all(axis=1)
    if (own & ~kept).any():
        progress.warn(
            tr(
                "{:,} points far from the rest lie outside the heat map. Set EXTENT to include "
                "them."
            ).format((own & ~kept).sum())
        )
    return in_zones([box(*padded(hull, margin)) for hull in hulls_of(xy[kept], frame)], frame)


def in_zones(areas: Sequence[BaseGeometry], frame: Frame) -> list[BaseGeometry]:
    """Some areas, or on the world's plane their parts in each zone, without its margins."""
    if isinstance(frame, WorldFrame):
        return frame.ground([part for area in areas for part in polygons(area)])
    return list(areas)
