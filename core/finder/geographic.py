"""Queries and searched areas in degrees, as the plugin and the Python API have them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
from shapely import ops
from shapely.geometry import MultiPolygon, Polygon, box
from shapely.geometry.base import BaseGeometry

from ..errors import InputError, LimitError
from ..explain.matches import Answer
from ..further import FurtherLayer
from ..language import tr
from ..limits import MAX_RESULTS, MAX_SIZE_RATIO
from ..progress import SILENT, Progress
from ..regions.located import LocatedPoints, hulls_of, length_of
from ..regions.metric import Coordinates, MetricFrame, middles, padded
from ..regions.points import Bounds
from ..regions.rings import polygons
from ..regions.zones import (
    Frame,
    WorldFrame,
    fits,
    onto_plane,
    strip,
    zones_at,
)
from .finder import Finder
from .options import Query, Search, Similarity, Where

Shapes = Sequence[BaseGeometry]
Outcome = TypeVar("Outcome")
Named = TypeVar("Named", bound="HasName")

# In metres, round a point or a line.
DEFAULT_RADIUS = 500.0

# An extent with a longer outline is cut to the points, since the outline is drawn cell by cell.
_LONG_OUTLINE = 1_000_000
# On the world's plane, a longer distance from a shape could end in the next zone.
_LONG_DISTANCE = 500_000
# A usual query is this many cells long.
_CELLS = 12


class HasName(Protocol):
    """A query among several, with what the user calls it."""

    @property
    def name(self) -> Any: ...


@dataclass(frozen=True, eq=False)
class AreaInDegrees:
    """The shapes of a `Where` in degrees, and its other `rules`."""

    extent: Shapes = ()
    within: Shapes = ()
    exclude: Shapes = ()
    rules: Where = field(default_factory=Where)

    def where(
        self, frame: Frame, progress: Progress = SILENT, hulls: Sequence[Bounds] = ()
    ) -> Where:
        """The area in a frame. It may be cut to `hulls`, which hold every possible result."""
        rules = self.rules
        if isinstance(frame, WorldFrame):
            extents, within, exclude = self._in_zones(frame, hulls, progress)
            extent = MultiPolygon(extents)
            if rules.exclude_distance > _LONG_DISTANCE:
                rules = replace(rules, exclude_distance=0)
        else:
            extents, within, exclude = self._in_frame(frame, progress)
            extent = ops.unary_union(extents)
            if hulls and extent.length > _LONG_OUTLINE:
                near = polygons(extent.intersection(box(*hulls[0])))
                extent = MultiPolygon(near) if near else extent
        if (self.extent and not extents) or (self.within and not within):
            raise _far_area()
        return replace(rules, extent=extent if extents else None, within=within, exclude=exclude)

    def _in_frame(self, frame: MetricFrame, progress: Progress) -> list[list[BaseGeometry]]:
        return [
            [shape for shape in frame.place(part, 0, progress) if not shape.is_empty]
            for part in (self.extent, self.within, self.exclude)
        ]

    def _in_zones(
        self, world: WorldFrame, hulls: Sequence[Bounds], progress: Progress
    ) -> list[list[BaseGeometry]]:
        """Each shape in every zone that it reaches, cut to that zone's hull."""
        found: list[list[BaseGeometry]] = [[], [], []]
        distance = self.rules.exclude_distance
        for hull in hulls or [onto_plane(strip(), zone).bounds for zone in world.zones]:
            zone = int(zones_at(np.mean(hull[::2]))[0])
            hull = box(*hull).intersection(onto_plane(strip(), zone)).bounds
            extent, within, exclude = self._in_frame(world.frame(zone), progress)
            if distance > _LONG_DISTANCE:
                exclude = [shape.buffer(distance, 64) for shape in exclude]
            extent = [ops.unary_union(extent)] if extent else []
            for parts, shapes in zip(found, (extent, within)):
                parts += [part for each in _clipped(shapes, zone, hull) for part in polygons(each)]
            found[2] += _clipped(
                exclude, zone, padded(hull, distance * (distance <= _LONG_DISTANCE))
            )
        return found


@dataclass(frozen=True, eq=False)
class QueriesInDegrees:
    """What some queries share. Their points and lines are widened by `radius` metres.

    They are read from `source`, or else from a searched atlas. `own_layer` says that this is the
    layer that is searched. `layers_in` gives the further layers under a query in a frame, and these
    are `counterparts` if they are other layers than the searched ones.
    """

    source: LocatedPoints | None
    radius: float
    like: Shapes = ()
    unlike: Shapes = ()
    like_any: bool = False
    own_layer: bool = True
    layers_in: Callable[[Frame], Sequence[FurtherLayer]] = lambda frame: ()
    counterparts: bool = False
    # Whether there is no query but the hub that meets the wishes best.
    is_hub: bool = False

    def length(self, outlines: Shapes, cell_size: float) -> float:
        """About how many metres the longest of some places, or of the examples, spans."""
        longest = length_of([*outlines, *self.like, *self.unlike], self.radius)
        return max(longest, _CELLS * cell_size)

    def frame_in(
        self, searched: LocatedPoints, area: AreaInDegrees, candidates: Coordinates, length: float
    ) -> Frame:
        """The frame for the examples, and for results in an area or at some candidates' middles."""
        if len(candidates):
            positions = candidates[searched.same_continent(candidates)]
        else:
            positions = searched.positions_in(area.extent, area.within)
        examples = middles([*self.like, *self.unlike])
        if len(examples) and not searched.same_continent(examples).all():
            raise _far_example()
        frame = searched.frame_for(positions, length)
        if isinstance(frame, MetricFrame) and not fits(frame, examples):
            return searched.frame_for(np.vstack([positions, examples]), length)
        return frame


class FramedQueries:
    """Some queries as the engine takes them, for a search of `searched` or an atlas in `frame`."""

    def __init__(
        self, queries: QueriesInDegrees, frame: Frame, searched: LocatedPoints | None
    ) -> None:
        self._queries, self.frame, self.is_hub = queries, frame, queries.is_hub
        self._on_searched = queries.source is searched
        self._examples = [
            frame.place(each, queries.radius) for each in (queries.like, queries.unlike)
        ]
        if any(shape.is_empty for shapes in self._examples for shape in shapes):
            raise _far_example()
        self._layers: dict[Frame, Sequence[FurtherLayer]] = {}

    def frame_of(self, outline: BaseGeometry) -> Frame:
        """The frame that a query is measured in: its layer's if that is true there, or its own."""
        source, middle = self._queries.source, middles([outline])
        frame = self.frame if source is None or self._on_searched else source.frame
        if source is None or isinstance(frame, WorldFrame) or fits(frame, middle):
            return frame
        return MetricFrame.around(middle[:, 0], middle[:, 1])

    def grounds(self, outlines: Shapes) -> list[BaseGeometry]:
        """Where some queries lie in the searched frame. Those beyond its reach are empty."""
        return self.frame.place(outlines, self._queries.radius)

    def query(self, outline: BaseGeometry, frame: Frame | None = None) -> Query:
        """The engine's query, measured in `frame` or else in the `frame_of` its outline."""
        queries, frame = self._queries, frame or self.frame_of(outline)
        (shape,) = frame.place([outline], queries.radius)
        if shape.is_empty:
            raise InputError(
                tr("The query lies far from all points. Draw it round some, and check its CRS.")
            )
        elsewhere = frame != self.frame
        if (elsewhere or queries.counterparts) and frame not in self._layers:
            self._layers[frame] = queries.layers_in(frame)
        return Query(
            shape,
            queries.source.view(frame) if queries.source else None,
            like=self._examples[0],
            unlike=self._examples[1],
            footprint=self.grounds([outline])[0] if elsewhere else shape,
            same_layer=queries.own_layer,
            reference_layers=self._layers.get(frame, ()),
            like_any=queries.like_any,
            is_hub=queries.is_hub,
        )

    def rules(self, where: Where, query: Query, frame: Frame) -> Where:
        """The engine cannot tell the user's own layer in another `frame` from another layer."""
        leaves_out = where.leaves_out(self._queries.own_layer) and not query.ground.is_empty
        as_seen = frame == self.frame and self._on_searched
        return where if as_seen and leaves_out else replace(where, exclude_query=leaves_out)


class FramedFinder(Finder):
    """Searches a layer in a frame. On the world's plane, ground on a seam is found only once."""

    def __init__(self, layer: LocatedPoints, frame: Frame, similarity: Similarity) -> None:
        super().__init__(layer.view(frame), similarity)
        self.frame = frame

    def where(self, area: AreaInDegrees, length: float, progress: Progress = SILENT) -> Where:
        """The rules for places like one of `length` metres."""
        frame, hulls = self.frame, []
        world = frame if isinstance(frame, WorldFrame) else None
        if area.extent or world:
            margin = min(2 * MAX_SIZE_RATIO * length, world.margin if world else np.inf)
            hulls = [padded(hull, margin) for hull in hulls_of(self.points.xy, frame)]
        where = area.where(frame, progress, hulls)
        return off_the_margins(where, self._seams) if self._seams else where

    def hub_outline(self, size: float, where: Where, progress: Progress) -> BaseGeometry:
        """The `hub` in degrees."""
        corners = np.array(self.hub(size, where, progress).shape.exterior.coords)
        return Polygon(self.frame.unproject(corners))

    def find_once(self, query: Query, where: Where, search: Search, progress: Progress) -> Answer:
        """As `find`. Where a result repeats a better one across a seam, it searches again."""
        world = self._seams
        if not world:
            return self.find(query, where, search, progress)
        kept_off = list(query.unlike)
        leaves_out = where.leaves_out(query.reference is self.points) and not query.is_hub
        if leaves_out and not query.ground.is_empty:
            kept_off += [query.ground, *query.like]
        gap, settled = search.gap or 0, 0
        taken = [copy for shape in kept_off for copy in world.copies(shape, gap)]
        while True:
            warnings: list[str] = []
            quiet = replace(progress, warn=warnings.append)
            answer = self.find(query, replace(where, taken=taken), search, quiet)
            shapes = [match.place.shape for match in answer.matches]
            repeated = (
                at for at in range(settled, len(shapes)) if _repeats(world, shapes[at:], gap)
            )
            first = next(repeated, None)
            if first is None:
                for warning in warnings:
                    progress.warn(warning)
                return answer
            # The results up to that one are final, so their ground is taken in every zone.
            taken += [
                copy for shape in shapes[settled : first + 1] for copy in world.copies(shape, gap)
            ]
            settled, progress = first + 1, progress.part(1, 1)

    @cached_property
    def _seams(self) -> WorldFrame | None:
        """The frame, if any of its zones holds copies of another's points."""
        frame = self.frame
        if isinstance(frame, WorldFrame) and not frame.within_zone(self.points.xy).all():
            return frame
        return None


def off_the_margins(where: Where, world: WorldFrame) -> Where:
    """A place in a margin is cut off at its rim, and is whole in its own zone."""
    within = world.ground(where.within)
    if not within:
        raise _far_area()
    return replace(where, within=within)


def check_results(total: int) -> None:
    """Refuse a run whose results would fill the memory."""
    if total > MAX_RESULTS:
        raise LimitError(
            tr(
                "The queries would have {:,} results, and the limit is {:,}. Set COUNT to keep "
                "fewer for each, or give fewer features as QUERY."
            ).format(total, MAX_RESULTS)
        )


def each_query(
    queries: Sequence[Named],
    run: Callable[[Named, Progress], Outcome],
    progress: Progress,
) -> tuple[list[Outcome], list[tuple[Named, str]]]:
    """Run a job for each query, and give the outcomes, and the failed queries with their reasons.

    One that fails on its input is a warning, unless all of them do.
    """
    outcomes: list[Outcome] = []
    failures: list[tuple[Named, InputError]] = []
    logged: set[str] = set()
    warned: dict[str, list[Any]] = {}

    def info(text: str) -> None:
        if text not in logged:
            logged.add(text)
            progress.info(text)

    for number, query in enumerate(queries):
        part = progress.part(number / len(queries), (number + 1) / len(queries))

        def warn(text: str, name: Any = query.name) -> None:
            if text not in warned:
                progress.warn(text if len(queries) == 1 else f"Query {name}: {text}")
            warned.setdefault(text, []).append(name)

        part.check()
        try:
            outcomes.append(run(query, replace(part, info=info, warn=warn)))
        except InputError as error:
            failures.append((query, error))
    if not outcomes:
        raise failures[0][1]
    for text, names in warned.items():
        others = list(dict.fromkeys(map(str, names)))[1:]
        # What holds for every query is about the layers, and has been said.
        if 0 < len(others) < len(outcomes) - 1:
            first = text.partition(". ")[0].rstrip(".")
            progress.warn(tr("{}. That also holds for: {}.").format(first, ", ".join(others)))
    for query, failure in failures:
        progress.warn(tr("Query {} has no results. {}").format(query.name, failure))
    return outcomes, [(query, str(failure)) for query, failure in failures]


def _repeats(world: WorldFrame, results: Shapes, gap: float) -> bool:
    """Whether a later result may be too near the first one, across a seam.

    A side's length covers the gap that the measure chooses by itself.
    """
    copies = world.copies(results[0], gap)
    reach = results[0].length / 4 + 1.5 * gap
    return any(copy.distance(each) < reach for copy in copies for each in results[1:])


def _clipped(shapes: Shapes, zone: int, hull: Bounds) -> list[BaseGeometry]:
    """Shapes in a zone's own frame, moved onto the plane and cut to a rectangle there."""
    rectangle, moved = box(*hull), (onto_plane(shape, zone) for shape in shapes)
    cut = (s if rectangle.contains(s.envelope) else s.intersection(rectangle) for s in moved)
    return [shape for shape in cut if not shape.is_empty]


def _far_area() -> InputError:
    return InputError(
        tr(
            "The searched area lies far from the layer's points. Move it onto them, and check "
            "the CRS of both."
        )
    )


def _far_example() -> InputError:
    return InputError(
        tr("An example lies on another continent than the points. Check the CRS of its layer.")
    )
