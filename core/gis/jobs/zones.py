"""Frames for a layer too wide for one: each zone is searched on its own meridian."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from qgis.core import QgsFeature, QgsGeometry
from shapely import ops
from shapely.geometry.base import BaseGeometry

from ...arrays import NDArray
from ...errors import InputError
from ...finder import Match, Where
from ...language import tr
from ...progress import Progress
from ...regions.metric import Coordinates, MetricFrame, band, near
from ...regions.spikes import polygons
from ..outputs.results import MappedAnswer
from ..sources.reading import Reading
from .queries import HALF_WIDTH, PlacedQuery
from .request import AreaInDegrees

# The layer's own frame, whose tiles are likely cached, serves up to here: 0.5% too long.
_NEAR = 5.7
# A zone with fewer points than this, and under 1% of all, holds only strays.
_FEW = 10


@dataclass(frozen=True, eq=False)
class Zone:
    """A frame, and the positions (`members`) that no earlier zone has taken."""

    frame: MetricFrame
    members: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    earlier: tuple[MetricFrame, ...] = ()

    def ground(self, within: Sequence[BaseGeometry] = ()) -> list[BaseGeometry]:
        """The zone in its own frame, or its part of some shapes. No two zones overlap."""
        own = band(self.frame.longitude, HALF_WIDTH)
        middles = near(np.array([frame.longitude for frame in self.earlier]), self.frame.longitude)
        rest = own.difference(ops.unary_union([band(middle, HALF_WIDTH) for middle in middles]))
        whole = self.frame.place([rest])[0]
        parts = [part for shape in within for part in polygons(whole.intersection(shape))]
        if within and not parts:
            raise InputError(tr("No point lies in WITHIN. Choose polygons that hold some."))
        return parts or polygons(whole)


@dataclass(frozen=True)
class AreaInZone:
    """The part of a searched area in which one of several zones looks."""

    area: AreaInDegrees
    zone: Zone

    def where(self, frame: MetricFrame, progress: Progress) -> Where:
        where = self.area.where(frame, progress)
        return replace(where, within=self.zone.ground(where.within))


class QueryJob(Protocol):
    """A search or a ranking."""

    def answer(self, query: PlacedQuery, progress: Progress) -> MappedAnswer: ...


@dataclass(frozen=True)
class ZonedJob:
    """An ordinary job for each zone, as one. It keeps the best `count` places, or all for 0."""

    jobs: Sequence[QueryJob]
    count: int
    max_overlap: float
    least_similar: bool

    def answer(self, query: PlacedQuery, progress: Progress) -> MappedAnswer:
        """What fails or draws a warning in some zones only, such as a lack of room, is no news."""
        results, errors, warnings = [], [], []
        for number, job in enumerate(self.jobs):
            heard: list[str] = []
            part = progress.part(number / len(self.jobs), (number + 1) / len(self.jobs))
            try:
                results.append(job.answer(query, replace(part, warn=heard.append)))
                warnings.append(heard)
            except InputError as error:
                errors.append(error)
        if not results:
            raise errors[0]
        for text in warnings[0]:
            if all(text in heard for heard in warnings):
                progress.warn(text)
        return _merged(results, self.count, self.max_overlap, self.least_similar)


def across_zones(
    jobs: Sequence[QueryJob],
    progress: Progress,
    count: int,
    max_overlap: float = 1,
    least_similar: bool = False,
) -> QueryJob:
    """The jobs of some zones as one job."""
    if len(jobs) == 1:
        return jobs[0]
    progress.info(tr("The points span {} zones, each measured on its own grid.").format(len(jobs)))
    return ZonedJob(jobs, count, max_overlap, least_similar)


def zones(reading: Reading, lonlat: Coordinates) -> list[Zone]:
    """Zones that hold some positions, the one round their median first."""
    rows = np.arange(len(lonlat))
    own = lonlat is reading.lonlat
    if not len(rows) or (reading.spread if own else reading.frame.offset(lonlat).max()) <= _NEAR:
        return [Zone(reading.frame, rows, ())]
    found: list[Zone] = []
    while len(rows):
        rest = lonlat if not found else lonlat[rows]
        frame = reading.frame if own and not found else MetricFrame.around(*rest.T)
        taken = frame.offset(rest) <= HALF_WIDTH
        if not taken.any():  # the median fell between two groups
            frame = MetricFrame.around(*rest[[np.argmin(rest[:, 0])]].T)
            taken = frame.offset(rest) <= HALF_WIDTH
        found.append(Zone(frame, rows[taken], tuple(zone.frame for zone in found)))
        rows = rows[~taken]
    return found


def inhabited(found: Sequence[Zone], progress: Progress) -> list[Zone]:
    """The zones worth a search of their own."""
    sizes = [len(zone.members) for zone in found]
    kept = [zone for zone, size in zip(found, sizes) if size >= min(_FEW, sum(sizes) / 100)]
    strays = sum(sizes) - sum(len(zone.members) for zone in kept)
    if strays and kept:
        progress.warn(tr("{:,} stray points, far from the rest, are not searched.").format(strays))
    return kept or list(found)


def positions_in(reading: Reading, *areas: Sequence[BaseGeometry]) -> Coordinates:
    """The layer's points that lie in the bounds of each of some areas in degrees."""
    lonlat = reading.lonlat
    if reading.spread <= _NEAR:
        return lonlat
    for shapes in filter(None, areas):
        bounds = np.array([shape.bounds for shape in shapes])
        (west, south), (east, north) = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
        inside = ((lonlat[:, 0] - west) % 360 <= east - west) & (lonlat[:, 1] >= south)
        inside &= lonlat[:, 1] <= north
        lonlat = lonlat if inside.all() else lonlat[inside]
    return lonlat


def _merged(
    results: Sequence[MappedAnswer], count: int, max_overlap: float, least_similar: bool
) -> MappedAnswer:
    if len(results) == 1:
        return results[0]
    rows: list[tuple[Match, QgsGeometry, int, Sequence[QgsFeature]]] = [
        (match, result.places[at], zone, result.candidates[at : at + 1])
        for zone, result in enumerate(results)
        for at, match in enumerate(result.answer.matches)
    ]
    rows.sort(key=lambda row: -row[0].distance if least_similar else row[0].distance)
    kept: list[tuple[Match, QgsGeometry, int, Sequence[QgsFeature]]] = []
    for row in rows:
        rivals = (other[1] for other in kept if other[2] != row[2])
        if max_overlap >= 1 or all(_overlap(row[1], rival) <= max_overlap for rival in rivals):
            kept.append(row)
        if len(kept) == count:
            break
    matches = [replace(row[0], rank=rank) for rank, row in enumerate(kept, 1)]
    return replace(
        results[0],
        answer=replace(results[0].answer, matches=matches),
        places=[row[1] for row in kept],
        candidates=[feature for row in kept for feature in row[3]],
    )


def _overlap(first: QgsGeometry, second: QgsGeometry) -> float:
    if not first.boundingBoxIntersects(second):
        return 0
    return first.intersection(second).area() / min(first.area(), second.area())
