"""`similarregions:typology`: what types of district exist."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...core.analysis.typology import find_types
from ...core.analysis.typology.document import typology_document
from ...core.attributes.labels import label_text
from ...core.errors import InputError
from ...core.gis.jobs.areas import OpenedAreas
from ...core.gis.outputs.areas import style_types, types_output
from ...core.progress import Progress
from ..parameters.areas import TYPOLOGY
from ..parameters.request import read_areas_request
from .algorithm import Algorithm, tr
from .values import Values


class SortIntoTypes(Algorithm):
    ID = "typology"
    TITLE = "Sort areas into types"
    GROUP = "Analysis"
    TAGS = ("typology", "clusters", "classification", "segmentation", "districts", "zones")
    HELP = (
        "Sorts the squares of a city, or your own areas, into a few types. It compares what kinds "
        "of points each has, how they are arranged and what surrounds them.\n"
        "<b>type</b> counts from the densest, and is 0 for an area with too few points. "
        "<b>name</b> is a first guess at what to call the type, which you can replace with your "
        "own. <b>typical</b> marks its most typical area. The report has a profile of each type, "
        "and lists its members."
    )
    PARAMETERS = TYPOLOGY

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        given = values.arguments()
        reading = progress.part(0, 0.2)
        own_names = _type_names(given["TYPE_NAMES"])
        opened = OpenedAreas(read_areas_request(given, reading), reading)
        typology = find_types(
            opened.points,
            opened.shapes,
            given["TYPES"],
            given["REGION_SIZE"],
            opened.similarity,
            given["SEED"],
            given["MIN_POINTS"],
            progress.part(0.2, 0.95),
        ).renamed(own_names)
        for each in typology.types:
            progress.info(f"{each.number}. {each.name}: {each.count:,}")
        style = partial(style_types, names=[each.name for each in typology.types])
        values.write("OUTPUT", types_output(opened, typology), style)
        if values.wants_report:
            document = typology_document(typology, opened.names, opened.points)
            values.report(opened.located(document, typology.areas), progress.part(0.95, 1))
        return {}


def _type_names(cells: Sequence[Any]) -> dict[int, str]:
    """Rows of number and name, flat as the dialog gives them or nested as a script may."""
    flat = [label_text(it) for row in cells for it in (row if isinstance(row, tuple) else [row])]
    rows = [row for row in zip(flat[::2], [*flat[1::2], ""]) if any(row)]
    if not all(number.isdecimal() and name for number, name in rows):
        raise InputError(tr("TYPE_NAMES needs a name after each type's number, as in 1,Old town."))
    return {int(number): name for number, name in rows}
