"""The frame of a network of sites, and its rules in that frame, however wide the network is."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from shapely.geometry import Point

from ...finder import Where
from ...finder.geographic import AreaInDegrees, off_the_margins
from ...progress import Progress
from ...regions.located import LocatedPoints, margin_round
from ...regions.metric import Coordinates, MetricFrame
from ...regions.zones import ONE_FRAME, Frame, WorldFrame, fits

# Sites that lie so many radii apart may still share customers.
_INTERACTION = 24


def network_frame(
    layer: LocatedPoints,
    sites: Coordinates,
    candidates: Coordinates | None,
    area: AreaInDegrees,
    untested: bool,
    radius: float,
) -> Frame:
    """One frame if that is true wherever a place may be scored, and else the world's plane.

    Sites on two sides of a seam do not see each other. So the zones are as wide as they may be,
    and their seams run where the fewest sites are.
    """
    sites = _placed(layer, sites)
    frame = MetricFrame.around(*sites.T)
    spots = sites if candidates is None else np.vstack([sites, _placed(layer, candidates)])
    roaming = untested or area.extent or area.within
    if fits(frame, spots) and not (
        roaming and not fits(frame, layer.positions_in(area.extent, area.within))
    ):
        return frame
    margin, width = margin_round(_INTERACTION * radius / 6), 2 * ONE_FRAME

    def cut(longitude: int) -> float:
        world = WorldFrame(longitude, width=width)
        gaps = world.inside_by(world.project(spots)) / (_INTERACTION * radius)
        return float(np.maximum(1 - gaps, 0).sum())

    shifts = sorted(range(-ONE_FRAME, ONE_FRAME), key=abs)
    longitude = min((frame.longitude + shift for shift in shifts), key=cut)
    return WorldFrame.holding(longitude, layer.lonlat, margin, width)


def network_rules(
    frame: Frame, area: AreaInDegrees, sites: Coordinates, spacing: float, progress: Progress
) -> Where:
    """Where a new site may lie. It keeps its `spacing` from the `sites` across a seam too."""
    where = area.where(frame, progress)
    if isinstance(frame, MetricFrame):
        return where
    across = [Point(xy).buffer(spacing) for xy in frame.across_seams(sites, spacing).tolist()]
    return replace(off_the_margins(where, frame), exclude=[*where.exclude, *across])


def network_rivals(frame: Frame, lonlat: Coordinates) -> Coordinates:
    """The competitors in metres. One near a seam competes on both sides of it."""
    xy = frame.project(lonlat)
    return xy if isinstance(frame, MetricFrame) else np.vstack([xy, frame.across_seams(xy)])


def _placed(layer: LocatedPoints, lonlat: Coordinates) -> Coordinates:
    """Without failed geocodes and strays, unless there is nothing else."""
    kept = lonlat.any(axis=1) & layer.same_continent(lonlat)
    return lonlat[kept] if kept.any() else lonlat
