"""`similarregions:matchcategories`: which labels a search counts as one category."""

from __future__ import annotations

from typing import Any

from ...core.gis.jobs.labels import match_categories
from ...core.progress import Progress
from ..parameters.labels import MATCH_CATEGORIES
from ..parameters.request import read_attributes, read_similarity
from .algorithm import Algorithm
from .values import Values


class MatchCategories(Algorithm):
    ID = "matchcategories"
    TITLE = "Match categories"
    GROUP = "Attributes"
    ICON = "categories"
    TAGS = ("crosswalk", "labels", "lexicon", "synonyms", "translate", "vocabulary", "harmonise")
    HELP = (
        "Shows which labels a search counts as one category. In one layer, these are labels that "
        "mean the same, such as cafe and Coffee Shop. Between two layers, labels meet at the "
        "finest level that both have.\n"
        "The output has a row for each <b>label</b>, with its <b>group</b>, the <b>confidence</b> "
        "in its meaning from 0 to 1, and its <b>points</b>. To correct a match, edit the group, "
        "and give the table to a search as its crosswalk."
    )
    PARAMETERS = MATCH_CATEGORIES

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        given = values.arguments()
        similarity = read_similarity(given)
        table = match_categories(
            values.source(),
            given["REFERENCE"],
            read_attributes(given),
            similarity,
            progress,
        )
        progress.info(table.summary())
        return {"OUTPUT": values.write("OUTPUT", table.output())}
