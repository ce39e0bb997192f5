"""A point layer in degrees, and the choice of a frame to measure it in."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.vectors import Attributes
from .metric import REACH, Coordinates, MetricFrame, bounds_of
from .points import Bounds, Points
from .zones import DEGREE, MAX_MARGIN, ONE_FRAME, Frame, WorldFrame, fits, zones_at

# The layer's own frame, whose tiles are likely cached, serves up to here: 0.5% too long.
_NEAR = 5.7
# A zone's margin in lengths of a place: half of the longest result, and all that it sees round it.
_MARGIN = 8
# Margins are this many metres times a power of 2, so that places of many sizes share their tiles.
_LEAST_MARGIN = 32_000
_MAX_VIEWS, _MAX_VIEWED_POINTS = 40, 5_000_000
_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class LocatedPoints:
    """Longitudes and latitudes (n, 2), attribute vectors, and positive `weights` (n,)."""

    lonlat: Coordinates
    attributes: Attributes
    weights: NDArray[np.float64]

    @cached_property
    def frame(self) -> MetricFrame:
        """The layer's own frame, round its median."""
        return MetricFrame.around(self.lonlat[:, 0], self.lonlat[:, 1])

    @cached_property
    def spread(self) -> float:
        """Degrees of arc from that frame's meridian to the furthest point."""
        return float(self.frame.offset(self.lonlat).max())

    @cached_property
    def whole_frame(self) -> Frame:
        """The frame that holds each point once, at true scale: for learning and for testing."""
        if self.spread <= ONE_FRAME:
            return self.frame
        return WorldFrame.holding(int(self.frame.longitude), self.lonlat, 0)

    @cached_property
    def eastward(self) -> bool:
        """Whether the layer counts longitude from 0 to 360, as Pacific data often does."""
        return bool(self.lonlat[:, 0].max() > 180)

    @property
    def points(self) -> Points:
        """The points in the layer's own frame."""
        return self.view(self.frame)

    def view(self, frame: Frame) -> Points:
        """The points that a frame reaches, as the same object each time."""
        points = self._views.get(frame)
        if points is None:
            points = Points(self.lonlat, self.attributes, self.weights)
            if isinstance(frame, MetricFrame) and (frame != self.frame or self.spread > REACH):
                points = points.take(self.rows_reached(frame))
            points = replace(points, xy=frame.project(points.xy))
            points = frame.with_margins(points) if isinstance(frame, WorldFrame) else points
            with _lock:
                others = [other for other in self._views if other != self.frame]
                if len(others) >= min(_MAX_VIEWS, 1 + _MAX_VIEWED_POINTS // max(len(points), 1)):
                    del self._views[others[0]]
                points = self._views.setdefault(frame, points)
        return points

    def rows_reached(self, frame: MetricFrame) -> NDArray[np.int64]:
        """The rows of the points in a frame's view."""
        return np.flatnonzero(frame.offset(self.lonlat) <= REACH)

    def frame_for(self, lonlat: Coordinates | None = None, length: float = 0) -> Frame:
        """The frame for places of up to `length` metres at some positions, or anywhere.

        It is one `MetricFrame` if that is true enough at all of them, and else the world's plane.
        """
        lonlat = self.lonlat if lonlat is None else lonlat
        own = lonlat is self.lonlat
        if (self.spread if own else self.frame.offset(lonlat).max(initial=0)) <= _NEAR:
            return self.frame
        frame = self.frame if own else MetricFrame.around(lonlat[:, 0], lonlat[:, 1])
        if fits(frame, lonlat):
            return frame
        return WorldFrame.holding(int(self.frame.longitude), self.lonlat, margin_round(length))

    def positions_in(self, *areas: Sequence[BaseGeometry]) -> Coordinates:
        """For `frame_for`: of a wide layer, the points in the bounds of each of some areas."""
        lonlat = self.lonlat
        if self.spread <= _NEAR:
            return lonlat
        for bounds in map(bounds_of, filter(None, areas)):
            (west, south), (east, north) = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
            inside = ((lonlat[:, 0] - west) % 360 <= east - west) & (lonlat[:, 1] >= south)
            inside &= lonlat[:, 1] <= north
            lonlat = lonlat if inside.all() else lonlat[inside]
        return lonlat

    def same_continent(self, lonlat: Coordinates) -> NDArray[np.bool_]:
        """Whether a frame at each of some positions would reach any point of the layer."""
        world = WorldFrame(int(self.frame.longitude))
        zones, rows = np.unique(world.zones_of(lonlat[:, 0]), return_inverse=True)
        frames = (world.frame(zone) for zone in zones.tolist())
        reached = [each == self.frame or len(self.rows_reached(each)) > 0 for each in frames]
        return np.array(reached, bool)[rows]

    @cached_property
    def _views(self) -> dict[Frame, Points]:
        return {}


def margin_round(length: float) -> float:
    """The margin that zones need for places of up to `length` metres."""
    steps = np.ceil(np.log2(max(_MARGIN * length / _LEAST_MARGIN, 1)))
    return float(min(_LEAST_MARGIN * 2**steps, MAX_MARGIN))


def length_of(shapes: Sequence[BaseGeometry], radius: float = 0) -> float:
    """About how many metres the longest of some places in degrees spans, once it is widened."""
    bounds = bounds_of([shape for shape in shapes if not shape.is_empty])
    sides = (bounds[:, 2:] - bounds[:, :2]) * DEGREE
    sides[:, 0] *= np.cos(np.radians(bounds[:, 1::2].mean(axis=1)))
    return float(sides.max(initial=0)) + 2 * radius


def hulls_of(xy: Coordinates, frame: Frame) -> list[Bounds]:
    """The bounds of some positions in a frame, or in each of its zones that has any."""
    zones = zones_at(xy[:, 0] * isinstance(frame, WorldFrame))
    held = (xy[zones == zone] for zone in np.unique(zones))
    return [tuple(np.append(own.min(axis=0), own.max(axis=0)).tolist()) for own in held]
