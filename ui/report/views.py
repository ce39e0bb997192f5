"""What each map of a report shows, in a frame that is true to scale there."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from qgis.core import QgsCoordinateTransformContext, QgsGeometry, QgsRectangle

from ...core.explain.places import span
from ...core.gis.outputs.results import MappedAnswer
from ...core.gis.projection import in_degrees, to_degrees
from ...core.regions.metric import MetricFrame, middles

# How much wider than its places a map is.
_CLOSE_UP, _OVERVIEW = 1.5, 1.18


class MapView(NamedTuple):
    """The `middle` of a map in a `frame`, and the metres that it must show across and up.

    A close-up has the `rank` of the only place that it shows, or 0 to show none.
    """

    frame: MetricFrame
    middle: tuple[float, float]
    sides: tuple[float, float]
    rank: int | None = None

    def extent(self, aspect: float) -> QgsRectangle:
        """For a map that is `aspect` times as wide as it is high."""
        (x, y), width = self.middle, max(self.sides[0], self.sides[1] * aspect)
        return QgsRectangle(
            x - width / 2, y - width / aspect / 2, x + width / 2, y + width / aspect / 2
        )


def round_length(most: float) -> float:
    """The longest length for a scale bar, such as 200 m or 5 km, within this many metres."""
    power = 10.0 ** math.floor(math.log10(most))
    return power * max(step for step in (1, 2, 5) if step == 1 or step * power <= most)


class MapViews:
    """The views of one query's results."""

    def __init__(self, result: MappedAnswer, context: QgsCoordinateTransformContext) -> None:
        self._result, self._degrees = result, to_degrees(result.crs, context, "results")

    def position(self, row: int) -> tuple[float, float]:
        """The longitude and latitude of a place's middle."""
        lon, lat = middles([in_degrees(self._result.places[row], self._degrees, small=True)])[0]
        return (float(lon) + 180) % 360 - 180, float(lat)

    def overview(self, with_query: bool) -> MapView:
        result = self._result
        shapes = [*result.places, *(result.examples if with_query or not result.places else ())]
        return self._around(shapes, _OVERVIEW)

    def example(self, number: int) -> MapView:
        """The query, at 0, or a liked example."""
        result = self._result
        place = (result.answer.examples or [result.answer.query])[number]
        return self._close_up(result.examples[number], span([place]), 0)

    def place(self, row: int) -> MapView:
        match = self._result.answer.matches[row]
        return self._close_up(self._result.places[row], span([match.place]), match.rank)

    def _close_up(self, shape: QgsGeometry, side: float, rank: int) -> MapView:
        """Places of about the query's size all get its scale."""
        answer = self._result.answer
        own = span(answer.examples[:1] or [answer.query])
        metres = max(_CLOSE_UP * own, 1.1 * side)
        return self._around([shape], 1)._replace(sides=(metres, metres), rank=rank)

    def _around(self, geometries: Sequence[QgsGeometry], margin: float) -> MapView:
        """Shapes on another continent than the first are left out."""
        shapes = [in_degrees(geometry, self._degrees, small=True) for geometry in geometries]
        frame = MetricFrame.around(*middles(shapes[:1]).T)
        bounds = np.array([each.bounds for each in frame.place(shapes) if not each.is_empty])
        low, high = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
        (x, y), (width, height) = ((low + high) / 2).tolist(), (margin * (high - low)).tolist()
        return MapView(frame, (x, y), (width, height))
