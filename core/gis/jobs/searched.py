"""What a request searches, opened: a layer here, or an atlas. The jobs treat both alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransformContext
from shapely.geometry.base import BaseGeometry

from ...explain.names import District, Gazetteer, Ground
from ...finder import Answer, Query, Where
from ...finder.geographic import (
    AreaInDegrees,
    FramedFinder,
    FramedQueries,
    QueriesInDegrees,
    each_query,
)
from ...finder.wishing import DEFAULT_REGION_SIZE
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.metric import middles
from ...regions.zones import Frame
from ..outputs.results import Answers, MappedAnswer, NamedQuery
from ..projection import eastward
from ..sources.reading import Reading, read_layer
from ..sources.snapshot import Snapshot
from .names import read_gazetteer
from .request import SearchRequest

# The share of a job's progress that reading takes. In a job long enough to watch, that is little.
READING = 0.1

_ANYWHERE = AreaInDegrees()


class Searched:
    """A request's queries, and the points that they are looked for in, all in one `frame`."""

    frame: Frame
    queries: FramedQueries
    where: Where
    # Of the results.
    crs: QgsCoordinateReferenceSystem
    context: QgsCoordinateTransformContext
    counts_eastward = False

    def __init__(self, request: SearchRequest, progress: Progress) -> None:
        self.request, self.progress, self.further = request, progress, request.further
        self._every = request.queries.read(progress)
        self.outlines = [each for each in self._every if not each.outline.is_empty]
        # The layers that are searched and that the queries are read from. An atlas is neither.
        self._layers: list[tuple[Snapshot, Reading] | None] = [None, None]

    def find(self, query: Query, where: Where, progress: Progress) -> Answer:
        """The engine's answer."""
        raise NotImplementedError

    def frame_of(self, outline: BaseGeometry) -> Frame:
        """The frame that a query is measured in."""
        return self.queries.frame_of(outline)

    def answer(self, named: NamedQuery, progress: Progress) -> MappedAnswer:
        """The places most like one query."""
        frame = self.frame_of(named.outline)
        query = self.queries.query(named.outline, frame)
        where = self.queries.rules(self.where, query, frame)
        return self.mapped(named, self.find(query, where, progress))

    def mapped(self, named: NamedQuery, answer: Answer) -> MappedAnswer:
        """An answer in `crs`, with its longitudes counted as the layer counts them."""
        own = self.frame_of(named.outline)
        result = MappedAnswer.of(named.name, answer, self.frame, self.crs, self.context, own)
        titles = [named.title, *result.example_names[1:]]
        result = replace(result, asked=named, example_names=titles)
        if not self.counts_eastward:
            return result
        places, examples, unliked = (
            list(map(eastward, each)) for each in (result.places, result.examples, result.unliked)
        )
        return replace(result, query=examples[0], places=places, examples=examples, unliked=unliked)

    def answers(
        self,
        run: Callable[[NamedQuery, Progress], MappedAnswer],
        done: float = READING,
        neighbours: Sequence[District] = (),
    ) -> Answers:
        """The results of a job for each query, with a name for every place.

        The share `done` of the progress has been reported already. Without a layer of names, a
        report's close-ups show the names of the `neighbours`.
        """
        progress = self.progress
        results, failed = each_query(self.outlines, run, progress.part(done, 1))
        problems = {id(query): problem for query, problem in failed}
        known = {it[1]: it[0] for it in reversed(self._layers) if it}
        read = {
            each: replace(read_gazetteer(layer, each, progress), districts=neighbours)
            for each, layer in known.items()
        }
        own, other = (read[it[1]] if it else Gazetteer() for it in self._layers)
        results = [
            replace(it, ground=Ground(self.frame, own, it.named.ground.query_frame, other))
            for it in results
        ]
        if self.request.naming:
            results = self.request.naming.named(results, progress)
        queries = [
            each._replace(problem=tr("It has no geometry."))
            if each.outline.is_empty
            else each._replace(problem=problems.get(id(each), ""))
            for each in self._every
        ]
        return Answers([each.with_all_names() for each in results], queries)

    def _in_degrees(self, source: Reading | None, own_layer: bool) -> QueriesInDegrees:
        asked, further, quiet = self.request.queries, self.further, self._quiet
        return QueriesInDegrees(
            source,
            asked.radius,
            *asked.examples(self.progress),
            asked.like_any,
            own_layer,
            lambda frame: further.reference_view(frame, quiet),
            bool(further.counterparts),
            asked.source is None,
        )

    @property
    def _quiet(self) -> Progress:
        """For reading in the middle of a job, whose share done must not fall back."""
        return replace(self.progress, report=SILENT.report)


class SearchedLayer(Searched):
    """A request's layers, read. Results lie in an `area`, or are among some `candidates`."""

    def __init__(
        self,
        request: SearchRequest,
        progress: Progress,
        area: AreaInDegrees = _ANYWHERE,
        candidates: Sequence[BaseGeometry] = (),
    ) -> None:
        super().__init__(request, progress)
        layer, reference, fields = request.layer, request.queries.reference, request.fields
        reference = reference if request.queries.source else None
        self.crs, self.context = layer.crs, layer.context
        its_fields = request.queries.reference_fields or fields
        own_layer = reference is None or (reference.identity, its_fields) == (
            layer.identity,
            fields,
        )
        half = READING if own_layer else READING / 2
        self.reading = source = read_layer(layer, fields, progress.part(0, half))
        if reference and not own_layer:
            source = read_layer(reference, its_fields, progress.part(half, READING))
        self._layers = [(layer, self.reading), (reference or layer, source)]
        for line in self.further.describe():
            progress.info(tr("Further layer {}.").format(line))
        self.counts_eastward = self.reading.eastward
        queries = self._in_degrees(source, own_layer)
        shapes = [*(each.outline for each in self.outlines), *candidates]
        length = queries.length(shapes, request.similarity.cell_size)
        if not self.outlines:
            length = max(length, request.queries.region_size or DEFAULT_REGION_SIZE)
        self.frame = self._frame(queries, area, candidates, length)
        self.queries = FramedQueries(queries, self.frame, self.reading)
        similarity = self.further.added_to(request.similarity, self.frame, self._quiet)
        self.finder = FramedFinder(self.reading, self.frame, similarity)
        self.where = self.finder.where(area, length, progress)
        if not self.outlines:
            hub = self.finder.hub_outline(request.queries.region_size, self.where, self._quiet)
            self.outlines = self._every = [NamedQuery(1, hub, title=tr("the best fit"))]

    def find(self, query: Query, where: Where, progress: Progress) -> Answer:
        return self.finder.find_once(query, where, self.request.search, progress)

    def _frame(
        self,
        queries: QueriesInDegrees,
        area: AreaInDegrees,
        candidates: Sequence[BaseGeometry],
        length: float,
    ) -> Frame:
        return queries.frame_in(self.reading, area, middles(candidates), length)
