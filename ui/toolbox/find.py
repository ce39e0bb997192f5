"""`similarregions:find`: the places most like each query, at any position."""

from __future__ import annotations

from ..parameters.search import FIND
from .searches import SearchAlgorithm


class Find(SearchAlgorithm):
    ID = "find"
    TITLE = "Find similar regions"
    GROUP = "Search"
    TAGS = ("similarity", "search", "twin", "look-alike", "site selection", "neighbourhood")
    HELP = (
        "Finds the places most like a query area in a layer of points, such as shops, trees or "
        "crimes. It tries every position and size, and compares what kinds of points a place "
        "has, how they are arranged and what surrounds them.\n"
        "Choose the points, the field that says what kind each is, and the query: polygons, or "
        "points with a radius. Without a field, only the points' pattern counts.\n"
        "The output has a rectangle for each result. <b>score</b> is 0 for a typical place "
        "and 100 for a copy of the query. <b>match</b> is close, fair or weak: if "
        "all are weak, nothing here is really like the query. <b>distinct</b> and <b>differs</b> "
        "say why. The optional table sets each result's counts beside the query's. "
        "The optional report is a web page with maps, for a reader who has no QGIS."
    )
    PARAMETERS = FIND
