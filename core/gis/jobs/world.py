"""Shapes between degrees and the plane of an atlas in zones."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from shapely import affinity
from shapely.geometry import MultiPolygon, box
from shapely.geometry.base import BaseGeometry

from ...atlas.settings import AtlasSettings
from ...atlas.shards import grown
from ...atlas.zones import STRIDE, WorldFrame, margin_for, zones_at
from ...errors import InputError
from ...finder import Where
from ...language import tr
from ...regions.metric import MetricFrame, middles
from ...regions.points import Bounds
from ...regions.spikes import polygons


class WorldMap:
    """The plane of one atlas."""

    def __init__(self, atlas: AtlasSettings) -> None:
        self._world = atlas.world or WorldFrame(int(atlas.source["longitude"]))
        self._hulls = [grown(hull, margin_for(atlas.region_size)) for hull in atlas.zone_hulls]

    def placed(self, outline: BaseGeometry, radius: float) -> BaseGeometry:
        """A place in degrees, whole in the zone of its middle."""
        zone = int(self._world.zones_of(middles([outline])[0, 0])[0])
        return affinity.translate(self._frame(zone).place([outline], radius)[0], zone * STRIDE)

    def lifted(self, shape: BaseGeometry) -> tuple[BaseGeometry, MetricFrame]:
        """A place on the plane in the frame of its zone, and that frame."""
        zone = _zone_of(shape.bounds)
        return affinity.translate(shape, -zone * STRIDE), self._frame(zone)

    def where(self, in_frame: Callable[[MetricFrame], Where]) -> Where:
        """The rules of all inhabited zones as one. `in_frame` gives those of a zone."""
        found = []
        for hull in self._hulls:
            try:
                where = in_frame(self._frame(_zone_of(hull)))
            except InputError:  # the searched area lies far from this zone
                continue
            extent = _parts([where.extent] if where.extent else [], hull)
            within = _parts(where.within, hull)
            if (extent or not where.extent) and (within or not where.within):
                near = _clipped(where.exclude, grown(hull, min(where.exclude_distance, STRIDE / 4)))
                found.append((extent, within, near))
                rules = where
        if not found:
            raise InputError(
                tr(
                    "The searched area lies far from the layer's points. Move it onto them, "
                    "and check the CRS of both."
                )
            )
        extent, within, exclude = (
            [shape for part in each for shape in part] for each in zip(*found)
        )
        return replace(
            rules, extent=MultiPolygon(extent) if extent else None, within=within, exclude=exclude
        )

    def _frame(self, zone: int) -> MetricFrame:
        return MetricFrame(self._world.meridian(zone))


def _zone_of(bounds: Bounds) -> int:
    return int(zones_at(np.mean(bounds[::2]))[0])


def _parts(shapes: Iterable[BaseGeometry], hull: Bounds) -> list[BaseGeometry]:
    return [polygon for shape in _clipped(shapes, hull) for polygon in polygons(shape)]


def _clipped(shapes: Iterable[BaseGeometry], hull: Bounds) -> list[BaseGeometry]:
    """Shapes in a zone's frame, moved onto the plane and cut to a rectangle in that zone."""
    frame, found = box(*hull), []
    for shape in shapes:
        moved = affinity.translate(shape, _zone_of(hull) * STRIDE)
        found.append(moved if frame.contains(moved.envelope) else moved.intersection(frame))
    return [shape for shape in found if not shape.is_empty]
