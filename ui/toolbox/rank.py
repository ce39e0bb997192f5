"""`similarregions:rank`: the user's own places, ranked against each query."""

from __future__ import annotations

from ...core.gis.jobs.rank import rank_candidates
from ...core.gis.outputs.results import Answers, ranking_output
from ...core.gis.outputs.styles import style_ranking
from ...core.progress import Progress
from ..parameters.request import read_request
from ..parameters.search import RANK
from .searches import SearchAlgorithm
from .values import Values


class Rank(SearchAlgorithm):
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
        "for a copy of the query. <b>match</b> is close, fair or weak, and "
        "<b>distinct</b> and <b>differs</b> say why."
    )
    PARAMETERS = RANK

    def search(self, values: Values, progress: Progress) -> Answers:
        arguments, candidates = values.arguments(), values.source("CANDIDATES")
        count = arguments.pop("COUNT")  # of candidates, not of places to find
        return rank_candidates(read_request(arguments, progress), candidates, count, progress)

    def write_places(self, values: Values, results: Answers) -> None:
        ranking = ranking_output(results, values.source("CANDIDATES").fields)
        values.write("OUTPUT", ranking, style_ranking)
