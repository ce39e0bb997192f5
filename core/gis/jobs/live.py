"""Provisional places for a query that is being moved. For a worker."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsGeometry
from shapely.geometry import box

from ...arrays import NDArray
from ...errors import LimitError
from ...finder import Answer, Query, Where
from ...finder.preview import Preview, Provisional
from ...language import tr
from ...progress import Progress
from ...regions.metric import Coordinates, MetricFrame
from ..outputs.results import MappedAnswer
from ..projection import in_degrees, to_degrees, to_geometry
from .request import SearchRequest
from .searched import SearchedLayer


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
