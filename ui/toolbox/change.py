"""`similarregions:change`: what has changed between two dates."""

from __future__ import annotations

from typing import Any

from ...core.analysis.change import compare_dates
from ...core.analysis.change.document import change_document
from ...core.gis.jobs.areas import OpenedAreas
from ...core.gis.outputs.areas import changes_output, style_changes
from ...core.progress import Progress
from ..parameters.areas import CHANGE
from ..parameters.request import read_areas_request
from .algorithm import Algorithm
from .values import Values


class CompareDates(Algorithm):
    ID = "change"
    TITLE = "Find the areas that have changed"
    GROUP = "Analysis"
    TAGS = ("change detection", "time", "years", "growth", "decline", "before", "after")
    HELP = (
        "Compares each square of a city, or each of your own areas, with itself at an earlier "
        "date. It tells change from chance, and from a layer that was mapped better everywhere.\n"
        "<b>change</b> is the share of an area that came, went or changed its kind. "
        "<b>changed</b> says whether that is more than chance explains. <b>gained</b> and "
        "<b>lost</b> name the categories, with their numbers at both dates."
    )
    PARAMETERS = CHANGE

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        given = values.arguments()
        reading = progress.part(0, 0.2)
        opened = OpenedAreas(read_areas_request(given, reading), reading)
        earlier = opened.read(values.source("REFERENCE"), progress.part(0.2, 0.3))
        further, reading = opened.request.further, progress.part(0.3, 0.4)
        changes = compare_dates(
            earlier,
            opened.points,
            opened.shapes,
            given["REGION_SIZE"],
            opened.similarity,
            further.reference_view(opened.frame, reading) if further.counterparts else (),
            given["ADJUST"],
            progress.part(0.4, 0.95),
        )
        progress.info(changes.summary)
        values.write("OUTPUT", changes_output(opened, changes), style_changes)
        if values.wants_report:
            document = change_document(changes, opened.names, opened.points)
            values.report(opened.located(document, changes.areas), progress.part(0.95, 1))
        return {}
