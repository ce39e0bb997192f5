"""A request in, places out: the call behind `find`, `searchatlas` and the dock. For a worker."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ...finder.geographic import check_results
from ...progress import SILENT, Progress
from ..outputs.results import Answers
from .atlas import searched_atlas
from .request import AtlasFile, SearchRequest
from .searched import Searched, SearchedLayer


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
