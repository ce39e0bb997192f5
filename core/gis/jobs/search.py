"""Layers in, results out: the calls behind both the dock and the toolbox. Safe on a worker."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import QgsCoordinateTransform, QgsFeatureRequest, QgsGeometry, QgsWkbTypes
from shapely.geometry import MultiPolygon, box
from shapely.geometry.base import BaseGeometry

from ...errors import InputError, LimitError
from ...finder import Answer, Finder, Query, Surface, Where
from ...limits import MAX_BANDS, MAX_SIZE_RATIO
from ...progress import SILENT, Progress
from ..outputs.raster import write_surfaces
from ..outputs.results import MappedAnswer
from ..projection.frame import Coordinates, Frame
from ..projection.shapes import (
    eastward,
    middles,
    moved,
    polygons,
    project,
    project_all,
    to_geometry,
)
from ..sources.reading import load_layer, warn_of_distortion
from ..sources.snapshot import Snapshot
from .atlas import search_atlas
from .queries import PlacedQuery, check_results, each_query, place_queries
from .request import (
    AtlasFile,
    OutlinedFeature,
    SearchRequest,
    check_radius,
    read_outlines,
)
from .zones import Zone, inhabited, merged, positions_in, zones

__all__ = ["find_places", "rank_candidates", "write_heatmap"]

# The share of a job's progress that reading takes.
_READING = 0.3
_LONG_OUTLINE = 1_000_000
_DEGREE = 111_320


def find_places(comparison: SearchRequest, progress: Progress = SILENT) -> list[MappedAnswer]:
    """The places most like each query."""
    source, area, search = comparison.source, comparison.area, comparison.search
    if isinstance(source, AtlasFile):
        asked = comparison.queries, area, search, comparison.shortlist
        return search_atlas(source.path, source.crs, *asked, progress, comparison.similarity.model)
    job, shapes = _Job(comparison, progress), area.read(progress)
    check_results(len(job.outlines) * search.count)
    every = zones(job.reading, positions_in(job.reading, shapes.extent, shapes.within))
    away = job.own_layer if area.exclude_query is None else area.exclude_query

    @cache
    def where(zone: Zone) -> Where:
        rules = shapes.where(zone.frame, progress)
        extent = rules.extent and job.trimmed(rules.extent, zone.frame)
        within = rules.within if len(every) == 1 else zone.ground(rules.within)
        return replace(rules, extent=extent, within=within)

    def find(query: PlacedQuery, zone: Zone, progress: Progress) -> MappedAnswer:
        asked = job.query(query, zone.frame)
        reached = asked.footprint is not None and not asked.footprint.is_empty
        rules = replace(where(zone), exclude_query=away and reached)
        answer = job.finder(zone.frame).find(asked, rules, search, progress)
        return job.result(query, answer, zone.frame)

    found = job.run(inhabited(every, progress), find, progress)
    return [merged(each, search.count, search.max_overlap, search.least_similar) for each in found]


def rank_candidates(
    comparison: SearchRequest, candidates: Snapshot, count: int = 0, progress: Progress = SILENT
) -> list[MappedAnswer]:
    """The `count` features of `candidates` most like each query, or all of them for 0."""
    job, layer, radius = _Job(comparison, progress), comparison.layer, comparison.queries.radius
    outlines = read_outlines(candidates, progress, QgsFeatureRequest(), small=True)
    if not outlines:
        raise InputError(f"“{candidates.name}” has no candidates. Choose polygons or points.")
    check_radius(outlines, radius, candidates)
    check_results(len(job.outlines) * min(count or len(outlines), len(outlines)))
    transform = QgsCoordinateTransform(candidates.crs, layer.crs, layer.context)

    @cache
    def shapes(zone: Zone) -> list[BaseGeometry]:
        return project_all(
            [outlines[row].shape for row in zone.members], zone.frame, radius, progress
        )

    @cache
    def place(outline: OutlinedFeature, frame: Frame) -> QgsGeometry:
        geometry = outline.feature.geometry()
        if geometry.constGet().dimension() < 2 or not outline.shape.area:
            shape = project(outline.shape, frame, radius)
            return to_geometry(shape, frame, layer.crs, layer.context)
        geometry = moved(geometry, transform)
        if QgsWkbTypes.flatType(geometry.wkbType()) == QgsWkbTypes.Type.GeometryCollection:
            geometry.convertGeometryCollectionToSubclass(QgsWkbTypes.GeometryType.PolygonGeometry)
        return geometry

    def rank(query: PlacedQuery, zone: Zone, progress: Progress) -> MappedAnswer:
        answer = job.finder(zone.frame).rank(
            job.query(query, zone.frame), shapes(zone), count, progress
        )
        rows = [int(zone.members[match.candidate]) for match in answer.matches]
        matches = [replace(match, candidate=row) for match, row in zip(answer.matches, rows)]
        return replace(
            job.result(query, replace(answer, matches=[]), zone.frame),
            answer=replace(answer, matches=matches),
            places=[place(outlines[row], zone.frame) for row in rows],
            candidates=[outlines[row].feature for row in rows],
        )

    centres = middles([outline.shape for outline in outlines])
    near = [zone for zone in zones(job.reading, centres) if len(job.reading.view(zone.frame))]
    far = len(outlines) - sum(len(zone.members) for zone in near)
    if not near:
        raise InputError(
            f"The candidates in “{candidates.name}” lie on another continent than the points. "
            "Check the CRS of both layers."
        )
    if far:
        progress.warn(f"{far:,} candidates on another continent than the points are left out.")
    results = [merged(each, count) for each in job.run(near, rank, progress)]
    if not any(len(match.place.points) for each in results for match in each.answer.matches):
        progress.warn(
            f"None of the ranked candidates holds a point of “{layer.name}”. Check that they lie "
            "on its points, and the CRS of both layers."
        )
    return results


def write_heatmap(
    comparison: SearchRequest,
    path: str | Path,
    progress: Progress = SILENT,
) -> None:
    """A GeoTIFF of the similarity to each query, over the area's extent or else the layer."""
    job, shapes = _Job(comparison, progress), comparison.area.read(progress)
    if len(job.outlines) > MAX_BANDS:
        raise LimitError(
            f"A heat map has a band for each query, and at most {MAX_BANDS}. Select fewer features "
            "for QUERY."
        )
    positions = positions_in(job.reading, shapes.extent)
    frame = zones(job.reading, positions)[0].frame
    warn_of_distortion(frame, positions, progress)
    finder = job.finder(frame)
    area = shapes.where(frame).extent or _without_strays(finder.points.xy, progress)
    if not len(finder.points.inside(area.bounds)):
        raise InputError(
            f"No point of “{comparison.layer.name}” lies in the extent. Move it onto the points, "
            "and check its CRS."
        )
    queries = job.place([frame])
    # A query that fails keeps its band, empty, so that the later ones keep their numbers.
    surfaces: dict[PlacedQuery, Surface | None] = dict.fromkeys(queries)

    def prepare(query: PlacedQuery, progress: Progress) -> None:
        surfaces[query] = finder.surface(job.query(query, frame), area, progress)

    # Surfaces are computed as they are written, and report their progress then.
    computing = progress.part(_READING, 0.9)
    each_query([(query.name, query) for query in queries], prepare, computing)
    bands = [(query.name, surface) for query, surface in surfaces.items()]
    write_surfaces(bands, frame, area, comparison.layer, path, progress.part(0.9, 1))


class _Job:
    """A comparison's layers, read; and its finder and examples in each frame."""

    def __init__(self, comparison: SearchRequest, progress: Progress) -> None:
        self._layer, self._queries = layer, queries = comparison.layer, comparison.queries
        self._progress = progress
        self.outlines = queries.read(progress)
        reference = queries.reference
        self.own_layer = reference is None or reference.identity == layer.identity
        half = _READING if self.own_layer else _READING / 2
        self.reading = self._source = load_layer(layer, comparison.fields, progress.part(0, half))
        if reference and not self.own_layer:
            self._source = load_layer(reference, comparison.fields, progress.part(half, _READING))
        # To the engine a query in another zone is on another layer, but not one to balance.
        balance = comparison.similarity.balance and not self.own_layer
        self._similarity = replace(comparison.similarity, balance=balance)
        self._finders: dict[Frame, Finder] = {}
        self._examples: dict[Frame, Any] = {}

    def finder(self, frame: Frame) -> Finder:
        if frame not in self._finders:
            self._finders[frame] = Finder(self.reading.view(frame), self._similarity)
        return self._finders[frame]

    def place(self, frames: Sequence[Frame]) -> list[PlacedQuery]:
        """The queries, measured in a searched frame where one suits them."""
        frames = frames if self._source is self.reading else [self._source.frame]
        return place_queries(self._queries, self.outlines, self._source, frames)

    def query(self, query: PlacedQuery, frame: Frame) -> Query:
        if frame not in self._examples:
            self._examples[frame] = self._queries.examples(frame, self._progress)
        return query.seen_from(frame, self._examples[frame])

    def trimmed(self, extent: BaseGeometry, frame: Frame) -> BaseGeometry:
        """A vast extent less what no result can reach, since its outline is drawn cell by cell."""
        xy = self.reading.view(frame).xy
        if extent.length < _LONG_OUTLINE or not len(xy):
            return extent
        bounds = np.array([shape.bounds for _, shape in self.outlines])
        side = (bounds[:, 2:] - bounds[:, :2]).max() * _DEGREE + 2 * self._queries.radius
        margin = 2 * MAX_SIZE_RATIO * max(side, self._similarity.cell_size)
        near = extent.intersection(box(*(xy.min(axis=0) - margin), *(xy.max(axis=0) + margin)))
        return MultiPolygon(polygons(near)) if near.area else extent

    def result(self, query: PlacedQuery, answer: Answer, frame: Frame) -> MappedAnswer:
        layer = self._layer
        result = MappedAnswer.of(query.name, answer, frame, layer.crs, layer.context, query.frame)
        if not self.reading.eastward:
            return result
        places = list(map(eastward, result.places))
        return replace(result, query=eastward(result.query), places=places)

    def run(
        self,
        searched: Sequence[Zone],
        work: Callable[[PlacedQuery, Zone, Progress], MappedAnswer],
        progress: Progress,
    ) -> list[list[MappedAnswer]]:
        """Each query's results in the zones that have any."""
        if len(searched) > 1:
            progress.info(f"The points span {len(searched)} zones, each measured on its own grid.")
        queries = self.place([zone.frame for zone in searched])
        return each_query(
            [(query.name, query) for query in queries],
            lambda query, part: _each_zone(searched, lambda zone, at: work(query, zone, at), part),
            progress.part(_READING, 1),
        )


def _each_zone(
    searched: Sequence[Zone], work: Callable[[Zone, Progress], MappedAnswer], progress: Progress
) -> list[MappedAnswer]:
    """What fails or draws a warning in some zones only, such as a lack of room, is no news."""
    results, errors, warnings = [], [], []
    for number, zone in enumerate(searched):
        heard: list[str] = []
        part = progress.part(number / len(searched), (number + 1) / len(searched))
        try:
            results.append(work(zone, replace(part, warn=heard.append)))
            warnings.append(heard)
        except InputError as error:
            errors.append(error)
    if not results:
        raise errors[0]
    for text in warnings[0]:
        if all(text in heard for heard in warnings):
            progress.warn(text)
    return results


def _without_strays(xy: Coordinates, progress: Progress) -> BaseGeometry:
    """The bounds of the points, less a few far ones that would make the raster vast."""
    low, high = np.quantile(xy, [0.01, 0.99], axis=0, method="nearest")
    margin = 2 * (high - low).max()
    kept = xy[((xy >= low - margin) & (xy <= high + margin)).all(axis=1)] if margin else xy
    if len(kept) < len(xy):
        progress.warn(
            f"{len(xy) - len(kept):,} points far from the rest lie outside the heat map. Set "
            "EXTENT to include them."
        )
    return box(*(kept.min(axis=0) - 1), *(kept.max(axis=0) + 1))
