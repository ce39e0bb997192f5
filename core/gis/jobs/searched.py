"""What a request searches, opened: a layer here, or an atlas. The jobs treat both alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransformContext
from shapely.geometry import MultiPolygon, box
from shapely.geometry.base import BaseGeometry

from ...finder import Answer, Finder, Query, Where
from ...further import FurtherLayer
from ...language import tr
from ...limits import MAX_SIZE_RATIO
from ...progress import SILENT, Progress
from ...regions.metric import MetricFrame
from ...regions.spikes import polygons
from ..outputs.results import MappedAnswer
from ..projection import eastward
from ..sources.reading import Reading, load_layer
from .queries import Examples, PlacedQuery, place_queries
from .request import AreaInDegrees, SearchRequest
from .zones import AreaInZone, Zone, positions_in, zones

# The share of a job's progress that reading takes. In a job long enough to watch, that is little.
READING = 0.1
_LONG_OUTLINE = 1_000_000
_DEGREE = 111_320


class Searched:
    """A request's queries, and the points that they are looked for in."""

    # Of the results.
    crs: QgsCoordinateReferenceSystem
    context: QgsCoordinateTransformContext
    # The searched points if they are in memory, and those under the queries if they are.
    reading: Reading | None = None
    query_reading: Reading | None = None
    # Whether the user's queries are on the searched layer, whichever frame they fall in.
    own_layer = True

    def __init__(self, request: SearchRequest, progress: Progress) -> None:
        self.request, self.progress = request, progress
        self.outlines = request.queries.read(progress)
        self.further = request.further
        self._examples: dict[MetricFrame, Examples] = {}
        self._counterparts: dict[MetricFrame, Sequence[FurtherLayer]] = {}

    def zones(self, area: AreaInDegrees) -> list[Zone]:
        """The zones that hold the points in an area."""
        raise NotImplementedError

    def find(self, frame: MetricFrame, query: Query, where: Where, progress: Progress) -> Answer:
        """The engine's answer in one frame."""
        raise NotImplementedError

    def where(self, area: AreaInDegrees | AreaInZone, frame: MetricFrame) -> Where:
        """The rules for a search in one frame."""
        where = area.where(frame, self.progress)
        return replace(where, extent=where.extent and self.trimmed(where.extent, frame))

    def trimmed(self, extent: BaseGeometry, frame: MetricFrame) -> BaseGeometry:
        """An extent, less any part that is not worth drawing."""
        return extent

    def place(self, frames: Sequence[MetricFrame]) -> list[PlacedQuery]:
        """The queries, measured in a searched frame where one suits them."""
        source = self.query_reading
        if source is not None and source is not self.reading:
            frames = [source.frame]
        return place_queries(self.request.queries, self.outlines, source, frames)

    def asked(self, query: PlacedQuery, frame: MetricFrame) -> Query:
        """The engine's query, with the examples, for a search in `frame`."""
        asked = replace(
            self._seen(query, frame),
            same_layer=self.own_layer,
            like_any=self.request.queries.like_any,
        )
        if not self.further.counterparts and query.frame == frame:
            return asked
        if query.frame not in self._counterparts:
            self._counterparts[query.frame] = self.further.reference_view(query.frame, self._quiet)
        return replace(asked, reference_layers=self._counterparts[query.frame])

    def mapped(self, query: PlacedQuery, answer: Answer, frame: MetricFrame) -> MappedAnswer:
        """An answer in `crs`, with its longitudes counted as the layer counts them."""
        result = MappedAnswer.of(query.name, answer, frame, self.crs, self.context, query.frame)
        if not (self.reading and self.reading.eastward):
            return result
        places = list(map(eastward, result.places))
        examples, unliked = (
            list(map(eastward, each)) for each in (result.examples, result.unliked)
        )
        return replace(result, query=examples[0], places=places, examples=examples, unliked=unliked)

    def named(self, results: list[MappedAnswer]) -> list[MappedAnswer]:
        """With the names that the request asks for."""
        naming = self.request.naming
        return naming.named(results, self.progress) if naming else results

    def _seen(self, query: PlacedQuery, frame: MetricFrame) -> Query:
        if frame not in self._examples:
            self._examples[frame] = self.request.queries.examples(frame, self.progress)
        return query.seen_from(frame, self._examples[frame])

    @property
    def _quiet(self) -> Progress:
        """For reading in the middle of a job, whose share done must not fall back."""
        return replace(self.progress, report=SILENT.report)


class SearchedLayer(Searched):
    """A request's layers, read, and a finder in each frame."""

    reading: Reading

    def __init__(self, request: SearchRequest, progress: Progress) -> None:
        super().__init__(request, progress)
        layer, reference, fields = request.layer, request.queries.reference, request.fields
        self.crs, self.context = layer.crs, layer.context
        self.own_layer = reference is None or reference.identity == layer.identity
        half = READING if self.own_layer else READING / 2
        self.reading = self.query_reading = load_layer(layer, fields, progress.part(0, half))
        if reference and not self.own_layer:
            self.query_reading = load_layer(reference, fields, progress.part(half, READING))
        for line in self.further.describe():
            progress.info(tr("Further layer {}.").format(line))
        self._finders: dict[MetricFrame, Finder] = {}

    def finder(self, frame: MetricFrame) -> Finder:
        if frame not in self._finders:
            similarity = self.further.added_to(self.request.similarity, frame, self._quiet)
            self._finders[frame] = Finder(self.reading.view(frame), similarity)
        return self._finders[frame]

    def zones(self, area: AreaInDegrees) -> list[Zone]:
        return zones(self.reading, positions_in(self.reading, area.extent, area.within))

    def find(self, frame: MetricFrame, query: Query, where: Where, progress: Progress) -> Answer:
        return self.finder(frame).find(query, where, self.request.search, progress)

    def trimmed(self, extent: BaseGeometry, frame: MetricFrame) -> BaseGeometry:
        """A vast extent less what no result can reach, since its outline is drawn cell by cell."""
        xy = self.reading.view(frame).xy
        if extent.length < _LONG_OUTLINE or not len(xy):
            return extent
        bounds = np.array([shape.bounds for _, shape in self.outlines])
        side = (bounds[:, 2:] - bounds[:, :2]).max() * _DEGREE + 2 * self.request.queries.radius
        margin = 2 * MAX_SIZE_RATIO * max(side, self.request.similarity.cell_size)
        near = extent.intersection(box(*(xy.min(axis=0) - margin), *(xy.max(axis=0) + margin)))
        return MultiPolygon(polygons(near)) if near.area else extent
