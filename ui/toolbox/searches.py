"""The algorithms that answer a query, on a layer or an atlas, and the one that builds an atlas."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback

from ...core.analysis.controls import Choice
from ...core.analysis.controls.document import controls_document
from ...core.errors import InputError
from ...core.gis.jobs.atlas import atlas_file, build_atlas
from ...core.gis.jobs.heatmap import write_heatmap
from ...core.gis.jobs.search import find_places, rank_candidates
from ...core.gis.outputs.controls import balance_output, style_balance
from ...core.gis.outputs.raster import style_heatmap
from ...core.gis.outputs.results import (
    Answers,
    gaps_output,
    matches_output,
    ranking_output,
    summary_output,
)
from ...core.gis.outputs.styles import style_gaps, style_matches, style_ranking, style_summary
from ...core.language import tr
from ...core.progress import Progress
from ..parameters.atlas import BUILD_ATLAS, SEARCH_ATLAS
from ..parameters.request import read_attributes, read_further, read_request, read_similarity
from ..parameters.search import FIND, HEATMAP, RANK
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
            if results.controls:
                document = controls_document(results.controls, unanswered)
                document = replace(document, settings=story.settings)
            else:
                document = story.document(results, unanswered, writing)
            values.report(document, writing)
        return {}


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


class Rank(SearchAlgorithm):
    ID = "rank"
    TITLE = "Rank candidate regions"
    GROUP = "Search"
    TAGS = ("similarity", "search", "districts", "catchments", "hexagons", "sites", "controls")
    HELP = (
        "Ranks your own places by how like a query area they are: districts, catchments or "
        "hexagons of any shape and size, or sites with a radius around each. It compares what "
        "kinds of points a place has, how they are arranged and what surrounds them. Similar "
        "character compares places of unequal size by their density. For Same pattern, totals "
        "count: a place of twice the size is not a copy.\n"
        "The output has the candidates' shapes and fields in their input order, once for each "
        "query. <b>candidate</b> is the feature id. <b>score</b> is 0 for a typical place and 100 "
        "for a copy of the query. <b>match</b> is close, fair or weak, and "
        "<b>distinct</b> and <b>differs</b> say why.\n"
        "For an experiment, give the treated places as the queries, and set the number of "
        "controls. Each then gets its own untreated places, and the optional table shows how "
        "alike the two groups are."
    )
    PARAMETERS = RANK

    def search(self, values: Values, progress: Progress) -> Answers:
        arguments, candidates = values.arguments(), values.source("CANDIDATES")
        # These are about the candidates, and not about places to find.
        choice = Choice(*map(arguments.pop, ("COUNT", "MATCHES", "EXCLUDE_DISTANCE")))
        if values.given("BALANCE_TABLE") and not choice.matches:
            raise InputError(tr("BALANCE_TABLE compares queries with their controls. Set MATCHES."))
        return rank_candidates(read_request(arguments, progress), candidates, choice, progress)

    def write_places(self, values: Values, results: Answers) -> None:
        ranking = ranking_output(results, values.source("CANDIDATES").fields)
        values.write("OUTPUT", ranking, style_matches if results.controls else style_ranking)
        if results.controls:
            values.write("BALANCE_TABLE", balance_output(results.controls.balance), style_balance)


class Heatmap(Algorithm):
    ID = "heatmap"
    TITLE = "Similarity heat map"
    GROUP = "Search"
    TAGS = ("similarity", "surface", "raster", "suitability")
    HELP = (
        "Maps how like a query area every spot is. Each cell holds the similarity of the "
        "query-sized window centred on it: 1 for the query itself, 0.5 for empty land, and less "
        "for places that have much that the query lacks.\n"
        "The output is a GeoTIFF with a band for each query. Its style shows the first band in "
        "classes of the score, from a typical place at 0 to a copy of the query at 100. "
        "Empty land is clear."
    )
    PARAMETERS = HEATMAP

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        path = values.destination("OUTPUT", style_heatmap)
        request = read_request(values.arguments(), progress)
        write_heatmap(request, path, progress, values.flag("SCORES"))
        return {"OUTPUT": path}


class SearchAtlas(SearchAlgorithm):
    ID = "searchatlas"
    TITLE = "Search an atlas"
    GROUP = "Atlas"
    ICON = "atlas"
    TAGS = ("index", "hash", "country", "similarity", "search", "look-alike")
    HELP = (
        "Finds the places most like a query in a file from “Build an atlas”, without the layer "
        "that it was built from. The output is that of “Find similar regions”.\n"
        "The query's points are read from the atlas, or else from a layer that you name, which "
        "may be in another country and needs the atlas's field names.\n"
        "The result is <b>approximate</b>. Hash codes choose a shortlist of places, and only those "
        "are searched exactly: every score is true, but a better place may be missed. A longer "
        "shortlist is slower and misses less."
    )
    PARAMETERS = SEARCH_ATLAS

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> bool:
        self._atlas = atlas_file(self.parameterAsFile(parameters, "ATLAS", context))
        return super().prepareAlgorithm(parameters, context, feedback)

    def search(self, values: Values, progress: Progress) -> Answers:
        request = read_request({**values.arguments(), "ATLAS": self._atlas}, progress)
        return find_places(request, progress)


class BuildAtlas(Algorithm):
    ID = "buildatlas"
    TITLE = "Build an atlas"
    GROUP = "Atlas"
    ICON = "atlas"
    TAGS = ("index", "hash", "country", "large", "similarity")
    HELP = (
        "Indexes a large layer once, so that “Search an atlas” answers without reading the layer. "
        "The one file holds the points, their categories, the model and the settings, so a "
        "colleague can search it without the layer.\n"
        "Set the region size to the side of your usual query. The atlas takes queries from half "
        "to twice that size.\n"
        "The atlas does not follow later edits: build it again when the layer changes. If you "
        "cancel, an earlier file of the same name stays as it was."
    )
    PARAMETERS = BUILD_ATLAS

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        path, size = values.destination("OUTPUT"), values.number("REGION_SIZE")
        arguments = values.arguments()
        fields, similarity = read_attributes(arguments), read_similarity(arguments)
        further = read_further(arguments)
        info = build_atlas(values.source(), fields, path, similarity, size, progress, further)
        progress.info(info.summary())
        return {"OUTPUT": path}
