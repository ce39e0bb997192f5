"""A request in, places out: the calls behind `find`, `searchatlas`, `rank` and a dragged query.

All are for a worker.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransform, QgsGeometry, QgsWkbTypes
from shapely.geometry import box

from ...analysis.controls import Choice, Ranker
from ...arrays import NDArray
from ...errors import InputError, LimitError
from ...explain.names import District
from ...finder import Answer, Query, Where
from ...finder.geographic import check_results
from ...finder.preview import Preview, Provisional
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.metric import Coordinates, MetricFrame, middles
from ..outputs.results import Answers, MappedAnswer, NamedQuery
from ..projection import in_degrees, moved, to_degrees, to_geometry
from ..sources.snapshot import Snapshot
from ..sources.table import count_features
from .atlas import searched_atlas
from .names import own_names
from .request import AtlasFile, OutlinedFeature, SearchRequest, check_radius, read_outlines
from .searched import READING, Searched, SearchedLayer

# The share of a job's progress at which the controls are chosen.
_MATCHING = 0.7


def find_places(request: SearchRequest, progress: Progress = SILENT) -> Answers:
    """The places most like each query, in a layer or an atlas."""
    with _opened(request, progress) as searched:
        check_results(len(searched.outlines) * request.search.count)
        return searched.answers(searched.answer)


@contextmanager
def _opened(request: SearchRequest, progress: Progress) -> Iterator[Searched]:
    if isinstance(request.source, AtlasFile):
        with searched_atlas(request.source, request, progress) as atlas:
            yield atlas
    else:
        yield SearchedLayer(request, progress, request.area.read(progress))


def rank_candidates(
    request: SearchRequest, candidates: Snapshot, choice: Choice, progress: Progress = SILENT
) -> Answers:
    """The features of `candidates` that each query gets, the most alike first."""
    outlines = read_outlines(candidates, progress, candidates.copying(progress), small=True)
    if not outlines:
        raise InputError(
            tr("“{}” has no candidates. Choose polygons or points.").format(candidates.name)
        )
    corners = np.array([outline.shape.bounds[:2] for outline in outlines])
    counted = count_features(candidates, [each.feature for each in outlines], corners, progress)
    outlines = [outlines[row] for row in counted.kept]
    check_radius(outlines, request.queries.radius, candidates)
    shapes = [outline.shape for outline in outlines]
    searched = SearchedLayer(request, progress, candidates=shapes)
    choice.check_size(len(searched.outlines), len(outlines))
    rows = searched.reading.same_continent(middles(shapes)).nonzero()[0].tolist()
    far = len(outlines) - len(rows)
    if not rows:
        raise InputError(
            tr(
                "The candidates in “{}” lie on another continent than the points. Check the "
                "CRS of both layers."
            ).format(candidates.name)
        )
    if far:
        progress.warn(
            tr("{:,} candidates on another continent than the points are left out.").format(far)
        )
    transform = QgsCoordinateTransform(candidates.crs, searched.crs, searched.context)
    names = own_names(candidates, [outlines[row].feature for row in rows])
    done = _MATCHING if choice.matches else READING
    choosing = progress.part(READING, done)
    ranking = CandidateRanking(searched, rows, outlines, names, transform, choice, choosing)
    neighbours = [District(name, shapes[row]) for name, row in zip(names, rows) if name]
    results = searched.answers(ranking.answer, done, neighbours)
    named = [each.named for each in results]
    results.controls = ranking.ranker.controls(named, len(results.unanswered), progress)
    if not any(match.place.tally.count for each in results for match in each.answer.matches):
        progress.warn(
            tr(
                "None of the ranked candidates holds a point of “{}”. Check that they lie on "
                "its points, and the CRS of both layers."
            ).format(request.layer.name)
        )
    return results


class CandidateRanking:
    """Ranks some `rows` of the candidates, called `names`. `transform` leads to the layer's CRS."""

    def __init__(
        self,
        searched: SearchedLayer,
        rows: list[int],
        outlines: list[OutlinedFeature],
        names: list[str],
        transform: QgsCoordinateTransform,
        choice: Choice,
        progress: Progress,
    ) -> None:
        self._searched, self._frame = searched, searched.frame
        self._transform = transform
        self._rows, self._names = rows, names
        self._outlines = [outlines[row] for row in self._rows]
        shapes, radius = [each.shape for each in self._outlines], searched.request.queries.radius
        self._shapes = searched.frame.place(shapes, radius, searched.progress)
        queries = [each.outline for each in searched.outlines]
        self.ranker = Ranker(
            searched.finder, searched.queries, queries, self._shapes, choice, progress
        )
        self._places: dict[int, QgsGeometry] = {}

    def answer(self, query: NamedQuery, progress: Progress) -> MappedAnswer:
        searched = self._searched
        asked = searched.queries.query(query.outline)
        answer = self.ranker.rank(asked, progress)
        chosen = [match.candidate or 0 for match in answer.matches]
        matches = [
            match if self._rows[at] == at else replace(match, candidate=self._rows[at])
            for match, at in zip(answer.matches, chosen)
        ]
        self._places.update({at: self._place(at) for at in chosen if at not in self._places})
        return replace(
            searched.mapped(query, replace(answer, matches=[])),
            answer=replace(answer, matches=matches),
            places=[self._places[at] for at in chosen],
            names=[self._names[at] for at in chosen],
            candidates=[self._outlines[at].feature for at in chosen],
        )

    def _place(self, at: int) -> QgsGeometry:
        """A polygon keeps its own vertices. A point or line becomes the ground around it."""
        outline, searched = self._outlines[at], self._searched
        geometry = outline.feature.geometry()
        if geometry.constGet().dimension() < 2 or not outline.shape.area:
            return to_geometry(self._shapes[at], self._frame, searched.crs, searched.context)
        geometry = moved(geometry, self._transform)
        if QgsWkbTypes.flatType(geometry.wkbType()) == QgsWkbTypes.Type.GeometryCollection:
            geometry.convertGeometryCollectionToSubclass(QgsWkbTypes.GeometryType.PolygonGeometry)
        return geometry


class MappedProvisional(NamedTuple):
    """Provisional places, and rough `scores` [column, row] with NaN for empty land.

    `corners` are those of the scores in degrees, anticlockwise from the south-west.
    """

    result: MappedAnswer
    corners: Coordinates
    scores: NDArray[np.float32]


class LiveSearch(SearchedLayer):
    """A request's layers, read once for all the positions that its query passes through."""

    def __init__(self, request: SearchRequest, progress: Progress) -> None:
        super().__init__(request, progress, request.area.read(progress))
        if not isinstance(self.frame, MetricFrame):
            raise LimitError(tr("Let go of the query to search this area."))
        self._preview: Preview | None = None
        self._provisional: Provisional
        self._namer: Callable[[Sequence[QgsGeometry]], list[str]] | None = None

    def at(self, geometry: QgsGeometry, crs: QgsCoordinateReferenceSystem) -> MappedProvisional:
        """The places for the query with this geometry."""
        outline = in_degrees(geometry, to_degrees(crs, self.context, "map"), small=True)
        result = self.answer(self.outlines[0]._replace(outline=outline), self.progress)
        (west, south, east, north), naming = self._provisional.bounds, self.request.naming
        if naming and not self._namer:
            ground = to_geometry(box(*self._provisional.bounds), self.frame, self.crs, self.context)
            self._namer = naming.namer(ground, self.crs, self.context, self.progress)
        if self._namer:
            result = replace(result, names=self._namer(result.places))
        corners = np.array([[west, south], [east, south], [east, north], [west, north]])
        return MappedProvisional(result, self.frame.unproject(corners), self._provisional.scores)

    def find(self, query: Query, where: Where, progress: Progress) -> Answer:
        if self._preview is None:
            self._preview = self.finder.preview(query, where, self.request.search, progress)
        self._provisional = self._preview.at(query, where, progress)
        return self._provisional.answer
