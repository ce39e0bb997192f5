"""What the algorithms that answer a query share: the places, their counts and the report."""

from __future__ import annotations

from typing import Any

from ...core.gis.jobs.search import find_places
from ...core.gis.outputs.results import Answers, gaps_output, matches_output, summary_output
from ...core.gis.outputs.styles import style_gaps, style_matches, style_summary
from ...core.progress import Progress
from ..parameters.request import read_request
from ..report.story import Story
from .algorithm import Algorithm
from .values import Values


class SearchAlgorithm(Algorithm):
    """Finds rectangles, unless a subclass has a `search` and `write_places` of its own."""

    def search(self, values: Values, progress: Progress) -> Answers:
        return find_places(read_request(values.arguments(), progress), progress)

    def write_places(self, values: Values, results: Answers) -> None:
        values.write("OUTPUT", matches_output(results), style_matches)

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        results = self.search(values, progress.part(0, 0.5 if values.wants_report else 1))
        self.write_places(values, results)
        values.write("GAPS", gaps_output(results), style_gaps)
        if values.given("SUMMARY"):
            values.write("SUMMARY", summary_output(results), style_summary)
        if values.wants_report:
            story, writing = Story.of(self.PARAMETERS, values.arguments()), progress.part(0.5, 1)
            unanswered = [(each.title or each.name, each.problem) for each in results.unanswered]
            # The report has a table of those, in place of their warnings.
            values.warned[:] = [
                it for it in values.warned if not any(it.endswith(why) for _, why in unanswered)
            ]
            values.report(story.document(results, unanswered, writing), writing)
        return {}
