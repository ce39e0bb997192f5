"""What the algorithms that answer a query share: the places, their counts and the report."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing, nullcontext
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback

from ...core.gis.jobs.search import find_places
from ...core.gis.outputs.results import MappedAnswer, gaps_output, matches_output
from ...core.gis.outputs.styles import style_gaps, style_matches
from ...core.progress import Progress
from ..parameters.request import read_request
from ..report.backdrop import Backdrop
from ..report.page import write_report
from ..report.rendering import MapRenderer
from ..report.story import Story
from .algorithm import Algorithm
from .values import Values


class SearchAlgorithm(Algorithm):
    """Finds rectangles, unless a subclass has a `search` and `write_places` of its own."""

    def search(self, values: Values, progress: Progress) -> Sequence[MappedAnswer]:
        return find_places(read_request(values.arguments(), progress), progress)

    def write_places(self, values: Values, results: Sequence[MappedAnswer]) -> None:
        values.write("OUTPUT", matches_output(results), style_matches)

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> bool:
        super().prepareAlgorithm(parameters, context, feedback)
        values, self._maps = self._values, None
        searched, every = values.map_layers("INPUT", "REFERENCE"), values.map_layers()
        if values.given("REPORT"):
            backdrop = Backdrop.of(context.project(), context.transformContext(), searched, every)
            self._maps = MapRenderer(backdrop)
        return True

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        report, maps = values.destination("REPORT"), self._maps
        with closing(maps) if maps else nullcontext():
            results = self.search(values, progress.part(0, 0.5 if report else 1))
            self.write_places(values, results)
            values.write("GAPS", gaps_output(results), style_gaps)
            if report and maps:
                story = Story.of(self.PARAMETERS, values.arguments()).warned(values.warned)
                write_report(report, story, results, maps, progress.part(0.5, 1))
        return {}
