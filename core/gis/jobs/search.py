"""A request in, places out: the call behind `find`, `searchatlas` and the dock. For a worker."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ...progress import SILENT, Progress
from ..outputs.results import MappedAnswer
from .atlas import searched_atlas
from .request import AtlasFile, SearchRequest
from .searched import READING, Searched, SearchedLayer, check_results, each_query


def find_places(request: SearchRequest, progress: Progress = SILENT) -> list[MappedAnswer]:
    """The places most like each query, in a layer or an atlas."""
    with _opened(request, progress) as searched:
        check_results(len(searched.outlines) * request.search.count)
        results = each_query(searched.outlines, searched.answer, progress.part(READING, 1))
        return searched.named(results)


@contextmanager
def _opened(request: SearchRequest, progress: Progress) -> Iterator[Searched]:
    if isinstance(request.source, AtlasFile):
        with searched_atlas(request.source, request, progress) as atlas:
            yield atlas
    else:
        yield SearchedLayer(request, progress, request.area.read(progress))
