"""`similarregions:suggestcategories`: what one would expect at a site."""

from __future__ import annotations

from typing import Any

from ...core.attributes.embeddings import load_embeddings
from ...core.gis.jobs.suggestions import style_suggestions, suggest_categories
from ...core.progress import Progress
from ..parameters.categories import SUGGEST_CATEGORIES
from ..parameters.request import read_attributes
from .algorithm import Algorithm
from .values import Values


class SuggestCategories(Algorithm):
    ID = "suggestcategories"
    TITLE = "Suggest categories for sites"
    GROUP = "Attributes"
    ICON = "categories"
    TAGS = ("space2vec", "vacant", "premises", "predict", "missing", "site selection")
    HELP = (
        "Answers “what would one expect at this site?”, for vacant premises or for points that "
        "lack a category. It looks at the points around each site, with the embeddings from Learn "
        "Category Embeddings. Those may come from another city, and torch is not needed.\n"
        "The output has a row for each site and suggestion. <b>site</b> is the feature id. "
        "<b>score</b> is the chance that a point there is of that category, so it takes account "
        "of how common the category is. It says what is typical, not what is missing."
    )
    PARAMETERS = SUGGEST_CATEGORIES

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        suggestions = suggest_categories(
            values.source(),
            read_attributes(values.arguments()),
            load_embeddings(values.file("EMBEDDINGS")),
            values.source("SITES"),
            values.integer("COUNT"),
            progress,
        )
        return {"OUTPUT": values.write("OUTPUT", suggestions, style_suggestions)}
