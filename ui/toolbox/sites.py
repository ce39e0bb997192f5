"""`similarregions:sites`: where to open next."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingOutputString

from ...core.gis.jobs.sites import study_sites
from ...core.gis.outputs.sites import (
    backtest_output,
    prospects_output,
    style_backtest,
    style_predictions,
    style_prospects,
)
from ...core.progress import Progress
from ..parameters.request import read_sites_request
from ..parameters.sites import SITE_SELECTION
from .algorithm import Algorithm, tr
from .values import Values


class SiteSelection(Algorithm):
    ID = "sites"
    TITLE = "Find the best new sites"
    GROUP = "Analysis"
    TAGS = ("site selection", "stores", "retail", "sales", "predict", "expansion", "location")
    HELP = (
        "Learns from your existing sites and their performance which surroundings matter. It then "
        "scores your candidates, or proposes new places. It tests itself on sites that it leaves "
        "out, and says whether it does better than simply counting the points nearby.\n"
        "<b>predicted</b> is in the units of your field, and four sites in five lie between "
        "<b>low</b> and <b>high</b>. Without a performance field, it says how many times as likely "
        "as a usual place this one is to have one of your sites. <b>like</b> names the most "
        "similar existing sites, and <b>drivers</b> gives the reasons. <b>stable</b> says whether "
        "the place stays near the top when the radius changes by a fifth."
    )
    PARAMETERS = SITE_SELECTION

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputString("VERDICT", tr("Verdict")))

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        surface = values.destination("SURFACE", style_predictions)
        studying = progress.part(0, 0.6 if surface else 1)
        answer = study_sites(read_sites_request(values.arguments(), studying), studying)
        if values.wants_report:  # before the verdict is a warning, since the report leads with it
            values.report(answer.document(), studying.part(1, 1))
        verdict = answer.study.verdict
        (progress.info if verdict.has_skill else progress.warn)(str(verdict))
        values.write("OUTPUT", prospects_output(answer), style_prospects)
        values.write("BACKTEST", backtest_output(answer), style_backtest)
        if surface:
            answer.write_surface(surface, progress.part(0.6, 1))
        return {"VERDICT": str(verdict)}
