"""`similarregions:sites`: where to open next."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingOutputString

from ...core.errors import InputError
from ...core.gis.jobs.sites import study_sites
from ...core.gis.outputs.sites import (
    backtest_output,
    impact_output,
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
    TAGS = (
        "site selection",
        "stores",
        "retail",
        "sales",
        "predict",
        "expansion",
        "location",
        "huff",
        "cannibalisation",
    )
    HELP = (
        "Learns from your existing sites and their performance which surroundings matter. It then "
        "scores your candidates, or proposes new places. It tests itself on sites that it leaves "
        "out, and says whether it does better than simply counting the points nearby.\n"
        "<b>predicted</b> is in the units of your field, and four sites in five lie between "
        "<b>low</b> and <b>high</b>. <b>loss</b> is what your existing sites lose to the place, "
        "and <b>net</b> is what remains. The rank follows <b>net</b>, and proposals are chosen "
        "together. Without a performance field, <b>predicted</b> says how many times as likely as "
        "a usual place this one is to have one of your sites.\n"
        "<b>drivers</b> and <b>against</b> give the reasons, and <b>like</b> names the most "
        "similar existing sites. <b>stable</b> says whether the place stays near the top when the "
        "radius changes by a fifth."
    )
    PARAMETERS = SITE_SELECTION

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputString("VERDICT", tr("Verdict")))

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        paths = [values.destination(name, style_predictions) for name in ("SURFACE", "NET_SURFACE")]
        surfaces = [(path, bool(net)) for net, path in enumerate(paths) if path]
        if paths[1] and not values.given("PERFORMANCE_FIELD"):
            raise InputError(
                tr("A net gain needs PERFORMANCE_FIELD. Choose one, or leave NET_SURFACE empty.")
            )
        step = 1 / (1.5 + len(surfaces))
        studying = progress.part(0, 1.5 * step)
        answer = study_sites(read_sites_request(values.arguments(), studying), studying)
        if values.wants_report:  # before the verdict is a warning, since the report leads with it
            values.report(answer.document(), studying.part(1, 1))
        study = answer.study
        (progress.info if study.verdict.has_skill else progress.warn)(study.summary)
        values.write("OUTPUT", prospects_output(answer), style_prospects)
        values.write("BACKTEST", backtest_output(answer), style_backtest)
        values.write("IMPACT", impact_output(answer))
        for number, (path, net) in enumerate(surfaces):
            answer.write_surface(
                path, net, progress.part((number + 1.5) * step, (number + 2.5) * step)
            )
        return {"VERDICT": study.summary}
