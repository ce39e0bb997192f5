"""A further layer on the world's plane, where each zone reads it in its own frame."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from shapely.geometry import MultiPoint

from ..cache import shared_cache
from ..regions.metric import MetricFrame
from ..regions.zones import STRIDE, Frame, WorldFrame, strip, zones_at
from .source import (
    Content,
    Floats,
    Footprint,
    FurtherLayer,
    LayerReading,
    LayerSource,
    Mesh,
    Pieces,
)


def in_frame(frame: Frame, opened: Callable[[MetricFrame], FurtherLayer]) -> FurtherLayer:
    """A layer in any frame, given how it is `opened` in a single one."""
    if isinstance(frame, MetricFrame):
        return opened(frame)
    layers = {zone: opened(frame.frame(zone)) for zone in frame.zones}
    sources = {zone: layer.source for zone, layer in layers.items()}
    return replace(layers[frame.zones[0]], source=ZonedSource(frame, sources))


@dataclass
class _Classes:
    """The codes of a layer's classes, which each zone may number in its own way."""

    content: Content = field(default_factory=Content)
    codes: dict[str, int] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class ZonedSource(LayerSource):
    """The `sources` of the zones of a `world`, as one."""

    def __init__(self, world: WorldFrame, sources: dict[int, LayerSource]) -> None:
        self._sources, first = sources, sources[world.zones[0]]
        self.reading, self.labels = first.reading, first.labels
        self.dimension, self.surface = first.dimension, first.surface
        self._coded = self.reading is LayerReading.CATEGORY and len(self.labels) == 1
        key = "zones", *((zone, each.content.serial) for zone, each in sources.items())
        self._classes = shared_cache.get(key, _Classes, first.content)
        self.content = self._classes.content
        corners = [_corners(each.footprint, zone) for zone, each in sources.items()]
        margins = (each.footprint.margin for each, xy in zip(sources.values(), corners) if len(xy))
        outline = Footprint.around(np.vstack(corners))
        self.footprint = outline._replace(margin=max(margins, default=0))

    def pieces(self, mesh: Mesh, surface: bool) -> Pieces:
        zone = int(zones_at(np.mean(mesh.bounds[::2]))[0])
        if zone not in self._sources:
            return Pieces(np.empty(0, np.int64), np.empty(0), np.empty((0, len(self.labels))))
        source = self._sources[zone]
        pieces = source.pieces(mesh._replace(west=mesh.west - zone * STRIDE), surface)
        if pieces.xy is not None:
            pieces = pieces._replace(xy=pieces.xy + np.array([zone * STRIDE, 0]))
        return pieces._replace(values=self._recoded(source, pieces.values))

    def label(self, code: float) -> str:
        return list(self._classes.codes)[int(code)] if self._coded else super().label(code)

    def classes(self) -> Sequence[str]:
        return next(iter(self._sources.values())).classes()

    def anchors(self) -> Floats:
        found = [
            xy[zones_at(xy[:, 0]) == 0] + np.array([zone * STRIDE, 0])
            for zone, each in self._sources.items()
            for xy in [each.anchors()]
        ]
        return np.vstack(found)

    def _recoded(self, source: LayerSource, values: Floats) -> Floats:
        if not self._coded:
            return values
        known, values, codes = np.isfinite(values), values.copy(), self._classes.codes
        own, rows = np.unique(values[known], return_inverse=True)
        with self._classes.lock:
            shared = [codes.setdefault(source.label(code), len(codes)) for code in own.tolist()]
        values[known] = np.array(shared, np.float64)[rows]
        return values


def _corners(footprint: Footprint, zone: int) -> Floats:
    """The part of a footprint in a zone's frame that lies near that zone, on the plane."""
    outline = MultiPoint(footprint.corners().tolist()).convex_hull.buffer(1, 1)
    part = outline.intersection(strip())
    if not part.area:
        return np.empty((0, 2))
    return np.array(part.exterior.coords) + np.array([zone * STRIDE, 0])
