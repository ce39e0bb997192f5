"""A request in, places out: the call behind `find`, `searchatlas` and the dock. For a worker."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...finder import Where
from ...progress import SILENT, Progress
from ...regions.metric import MetricFrame
from ..outputs.results import MappedAnswer
from .atlas import searched_atlas
from .queries import PlacedQuery, check_results, each_query
from .request import AreaInDegrees, AtlasFile, SearchRequest
from .searched import READING, Searched, SearchedLayer
from .zones import AreaInZone, across_zones, inhabited


def find_places(request: SearchRequest, progress: Progress = SILENT) -> list[MappedAnswer]:
    """The places most like each query, in a layer or an atlas."""
    with _opened(request, progress) as searched:
        area, search = request.area.read(progress), request.search
        check_results(len(searched.outlines) * search.count)
        zones = searched.zones(area)
        searches = [
            PlaceSearch(searched, zone.frame, AreaInZone(area, zone) if len(zones) > 1 else area)
            for zone in inhabited(zones, progress)
        ]
        job = across_zones(
            searches, progress, search.count, search.max_overlap, search.least_similar
        )
        queries = searched.place([each.frame for each in searches])
        return searched.named(each_query(queries, job.answer, progress.part(READING, 1)))


class PlaceSearch:
    """An ordinary search, in one frame."""

    def __init__(
        self, searched: Searched, frame: MetricFrame, area: AreaInDegrees | AreaInZone
    ) -> None:
        self._searched, self.frame, self._area = searched, frame, area
        self._where: Where | None = None

    def answer(self, query: PlacedQuery, progress: Progress) -> MappedAnswer:
        searched = self._searched
        asked, where = searched.asked(query, self.frame), self._rules()
        # The engine cannot tell the user's own layer in another frame from another layer.
        leaves_out = where.leaves_out(searched.own_layer) and not asked.ground.is_empty
        as_seen = query.frame == self.frame and searched.query_reading is searched.reading
        if not (as_seen and leaves_out):
            where = replace(where, exclude_query=leaves_out)
        return searched.mapped(query, searched.find(self.frame, asked, where, progress), self.frame)

    def _rules(self) -> Where:
        """Made on first use, where an area that misses this frame fails only this search."""
        if self._where is None:
            self._where = self._searched.where(self._area, self.frame)
        return self._where


@contextmanager
def _opened(request: SearchRequest, progress: Progress) -> Iterator[Searched]:
    if isinstance(request.source, AtlasFile):
        with searched_atlas(request.source, request, progress) as atlas:
            yield atlas
    else:
        yield SearchedLayer(request, progress)
