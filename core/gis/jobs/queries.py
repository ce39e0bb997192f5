"""The user's queries as the engine's: which points each is read from, and in which frame."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from shapely.geometry.base import BaseGeometry

from ...errors import InputError, LimitError
from ...finder import Query
from ...language import tr
from ...limits import MAX_RESULTS
from ...progress import Progress
from ...regions.metric import MetricFrame, middles
from ..sources.reading import Reading
from .request import Queries

# Degrees of arc on each side of a zone's meridian. Lengths at its edge are 1.5% too long.
HALF_WIDTH = 10.0

# The liked and the disliked shapes.
Examples = tuple[Sequence[BaseGeometry], Sequence[BaseGeometry]]
Outcome = TypeVar("Outcome")


@dataclass(frozen=True, eq=False)
class PlacedQuery:
    """A named query, whose shape is in degrees, and the frame that it is measured in."""

    name: Any
    outline: BaseGeometry
    radius: float
    frame: MetricFrame
    # None if the query is read from the points that are searched, as an atlas's is.
    source: Reading | None

    def seen_from(self, frame: MetricFrame, examples: Examples) -> Query:
        """The engine's query for a search in `frame`."""
        shape = self.frame.place([self.outline], self.radius)[0]
        if shape.is_empty:
            raise InputError(
                tr("The query lies far from all points. Draw it round some, and check its CRS.")
            )
        footprint = shape if frame == self.frame else frame.place([self.outline], self.radius)[0]
        reference = self.source.view(self.frame) if self.source else None
        return Query(shape, reference, *examples, footprint=footprint)


def place_queries(
    queries: Queries,
    outlines: Sequence[tuple[Any, BaseGeometry]],
    source: Reading | None,
    frames: Sequence[MetricFrame],
) -> list[PlacedQuery]:
    """Each query in the first of `frames` that is true to scale there, or else in its own."""
    placed = []
    for name, outline in outlines:
        centre = middles([outline])
        fitting = (frame for frame in frames if frame.offset(centre)[0] <= HALF_WIDTH)
        frame = next(fitting, MetricFrame.around(*centre.T)) if source else frames[0]
        placed.append(PlacedQuery(name, outline, queries.radius, frame, source))
    return placed


def check_results(total: int) -> None:
    """Refuse a run whose results would fill the memory."""
    if total > MAX_RESULTS:
        raise LimitError(
            tr(
                "The queries would have {:,} results, and the limit is {:,}. Set COUNT to keep "
                "fewer for each, or select fewer features for QUERY."
            ).format(total, MAX_RESULTS)
        )


def each_query(
    queries: Sequence[PlacedQuery],
    run: Callable[[PlacedQuery, Progress], Outcome],
    progress: Progress,
) -> list[Outcome]:
    """Run a job for each query. One that fails on its input is a warning, unless all of them do."""
    outcomes: list[Outcome] = []
    failures: list[tuple[Any, InputError]] = []
    said: set[str] = set()
    for number, query in enumerate(queries):
        part = progress.part(number / len(queries), (number + 1) / len(queries))

        def warn(text: str, name: Any = query.name) -> None:
            if text not in said:
                said.add(text)
                progress.warn(text if len(queries) == 1 else f"Query {name}: {text}")

        part.check()
        try:
            outcomes.append(run(query, replace(part, warn=warn)))
        except InputError as error:
            failures.append((query.name, error))
    if not outcomes:
        raise failures[0][1]
    for name, failure in failures:
        progress.warn(tr("Query {} has no results. {}").format(name, failure))
    return outcomes
