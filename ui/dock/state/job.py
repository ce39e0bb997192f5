"""One search of the dock: the calls that the toolbox makes too, and what they find."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from qgis.core import QgsCoordinateTransformContext, QgsDateTimeRange, QgsVectorLayer
from qgis.PyQt.QtCore import QCoreApplication

from ....core.finder import Place
from ....core.gis.jobs.atlas import atlas_file
from ....core.gis.jobs.heatmap import write_heatmap
from ....core.gis.jobs.request import SearchRequest
from ....core.gis.jobs.search import find_places
from ....core.gis.outputs.results import MappedAnswer
from ....core.gis.projection import to_shape
from ....core.gis.sources.reading import Reading
from ....core.gis.sources.snapshot import drawn, snapshot
from ....core.progress import Progress
from ....core.regions.shapes import holds
from ...parameters.atlas import SEARCH_ATLAS
from ...parameters.request import read_request
from ...parameters.search import FIND
from ...report.story import Story
from ..map.view import CanvasView
from .parameters import Corrections, Drawing, described, further_arguments, to_parameters
from .query import QueryEditor
from .settings import Settings, Shape, Store
from .source import Source

translate = QCoreApplication.translate


@dataclass(frozen=True, eq=False)
class DockAnswer:
    """A search's result, and what was asked. `described` is `parameters` for people."""

    result: MappedAnswer
    source: Source
    settings: Settings
    parameters: dict[str, Any]
    described: dict[str, Any]
    story: Story
    period: QgsDateTimeRange | None
    query_counts: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def places(self) -> list[Shape]:
        return [Shape.of(place, self.result.crs) for place in self.result.places]

    @property
    def algorithm(self) -> str:
        """The Processing algorithm that takes `parameters`."""
        return "similarregions:searchatlas" if self.source.atlas else "similarregions:find"

    @property
    def least_similar(self) -> bool:
        return bool(self.parameters.get("LEAST_SIMILAR"))

    @property
    def in_view(self) -> bool:
        """Whether only the map view was searched."""
        return "EXTENT" in self.parameters or "INSIDE" in self.parameters

    @property
    def all_weak(self) -> bool:
        """Whether the search for similar places found nothing really like the query."""
        weak = all(match.quality == "weak" for match in self.result.answer.matches)
        return weak and not self.least_similar


class DockJob:
    """One job's inputs. Made on the main thread; `find` or `heatmap` then runs in a worker."""

    def __init__(self, store: Store, view: CanvasView, editor: QueryEditor, source: Source) -> None:
        self._settings = settings = store.settings
        self._source, self._context = source, store.project.transformContext()
        self._warning, self._period, self._editor = "", view.period(), editor
        if settings.atlas and view.canvas.mapSettings().isTemporal():
            self._warning = translate(
                "Request",
                "The map's time range does not limit a search in an atlas, so points of all times "
                "count. To search only this range, remove the atlas on the Where tab.",
            )
        extent = self._searched_view(store, view)
        self._parameters = self._chosen(store, editor, extent)
        filters = view.time_filters()
        if settings.atlas:
            filters.pop("FILTER", None)
        self._parameters |= filters
        self._described = described(self._parameters)
        given = {**self._parameters, "EXTENT": None, "INSIDE": extent}
        self._arguments = {name: self._argument(name, value) for name, value in given.items()}
        self._arguments |= further_arguments(self._parameters, store.project)
        if settings.atlas:
            self._arguments["ATLAS"] = atlas_file(settings.atlas)

    def find(self, progress: Progress) -> DockAnswer:
        if self._warning:
            progress.warn(self._warning)
        result = find_places(self._request(progress), progress)[0]
        return DockAnswer(
            result,
            self._source,
            self._settings,
            self._parameters,
            self._described,
            Story.of(SEARCH_ATLAS if self._settings.atlas else FIND, self._arguments),
            self._period,
            self._counts(result),
        )

    def heatmap(self, path: str, progress: Progress) -> str:
        write_heatmap(self._request(progress), path, progress, scores=True)
        return path

    def _counts(self, result: MappedAnswer) -> dict[str, float]:
        reading = self._source.reading
        if reading and self._settings.has_reference:
            return _matched_counts(result, reading)
        return _own_counts(result, reading, self._context) if reading else {}

    def _request(self, progress: Progress) -> SearchRequest:
        # Any topics were learned, and spoken of, when the layer was read.
        return read_request(self._arguments, Progress(cancelled=progress.cancelled))

    def _argument(self, name: str, value: Any) -> Any:
        """A layer or a drawing becomes a snapshot."""
        if isinstance(value, Drawing):
            return drawn(value.geometries, value.crs, self._context)
        if isinstance(value, Corrections):
            return dict(value.rows)
        if not isinstance(value, QgsVectorLayer):
            return value
        expression = self._parameters.get("FILTER" if name == "INPUT" else f"{name}_FILTER", "")
        return snapshot(
            value, self._context, expression=expression, as_stored=self._settings.as_stored
        )

    def _chosen(self, store: Store, editor: QueryEditor, view: Drawing | None) -> dict[str, Any]:
        return to_parameters(store, editor, self._source, view)

    def _searched_view(self, store: Store, view: CanvasView) -> Drawing | None:
        shape = self._settings.view
        if self._settings.area != "view" or shape is None:
            return None
        if not self._source.atlas and view.misses(shape, store.layer()):
            text = translate(
                "Request", "“{}” lies outside the map view, so all of it was searched."
            )
            self._warning = text.format(self._source.name)
            return None
        if self._editor.cramps(shape):
            self._warning = translate(
                "Request",
                "The map view had no room for results, so the whole layer was searched. To search "
                "a part of it, zoom to that part and press Search.",
            )
            return None
        return Drawing.of([shape], store.project)


def _own_counts(
    result: MappedAnswer, reading: Reading, context: QgsCoordinateTransformContext
) -> dict[str, float]:
    """The examples' mean count of each label, by key. Ignored and grouped labels count too."""
    sums, frame = np.zeros(len(reading.attributes.keys)), reading.whole_frame
    for example in result.examples:
        shape = to_shape(example, result.crs, frame, context)
        if not shape.is_empty:
            near = reading.view(frame).inside(shape.bounds)
            sums += near.take(np.flatnonzero(holds(shape, *near.xy.T))).sums()
    means = zip(reading.attributes.keys, (sums / len(result.examples)).tolist())
    return {key: mean for key, mean in means if mean}


def _matched_counts(result: MappedAnswer, reading: Reading) -> dict[str, float]:
    """The counts of a query from another layer. A group's count goes to its commonest label."""
    left, groups = dict(Place.mean(result.answer.examples).totals), result.answer.groups
    keys = (reading.points.attributes.keys[at] for at in np.argsort(-reading.points.sums()))
    return {
        key: left.pop(groups.get(key, key)).amount for key in keys if groups.get(key, key) in left
    }
