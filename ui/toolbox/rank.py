"""`similarregions:rank`: the user's own places, ranked against each query."""

from __future__ import annotations

from typing import Any

from ...core.gis.jobs.rank import rank_candidates
from ...core.gis.outputs.results import gaps_output, ranking_output
from ...core.gis.outputs.styles import style_gaps, style_ranking
from ...core.progress import Progress
from ..parameters.request import read_request
from ..parameters.search import RANK
from .algorithm import Algorithm
from .values import Values


class Rank(Algorithm):
    ID = "rank"
    TITLE = "Rank candidate regions"
    GROUP = "Search"
    TAGS = ("similarity", "search", "districts", "catchments", "hexagons", "sites")
    HELP = (
        "Ranks your own places by how like a query area they are: districts, catchments or "
        "hexagons of any shape and size, or sites with a radius around each. It compares what "
        "kinds of points a place has, how they are arranged and what surrounds them. Similar "
        "character compares places of unequal size by their density. For Same pattern, totals "
        "count: a place of twice the size is not a copy.\n"
        "The output has the candidates' shapes and fields in their input order, once for each "
        "query. <b>candidate</b> is the feature id. <b>score</b> is 0 for a typical place and 100 "
        "for a second survey of the query. <b>match</b> is close, fair or weak, and "
        "<b>distinct</b> and <b>differs</b> say why."
    )
    PARAMETERS = RANK

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        arguments, candidates = values.arguments(), values.source("CANDIDATES")
        count = arguments.pop("COUNT")  # of candidates, not of places to find
        results = rank_candidates(read_request(arguments, progress), candidates, count, progress)
        ranking = ranking_output(results, candidates.fields)
        return {
            "OUTPUT": values.write("OUTPUT", ranking, style_ranking),
            "GAPS": values.write("GAPS", gaps_output(results), style_gaps),
        }
