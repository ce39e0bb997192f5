"""The report of a study of sites."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from shapely.geometry import Point

from ...language import tr
from ...report.drawing import COLOURS
from ...report.maps import Outline, map_plot
from ...report.markup import Markup
from ...report.page import (
    bullets,
    callout,
    figure,
    heading,
    paragraph,
    side_by_side,
    strong,
    table,
    write_page,
)
from ...report.plots import bar_plot, scatter_plot
from .backtest import Skill
from .drivers import change_text, distance_text, number_text
from .network import Prospect
from .study import SiteStudy

_LISTED, _DRIVERS, _SURPRISES = 25, 6, 5
_TONES: dict[Skill, Literal["good", "fair", "bad"]] = {
    Skill.ABOVE_COUNTING: "good",
    Skill.LIKE_COUNTING: "fair",
    Skill.ONLY_COUNTING: "fair",
}
_PLACES, _SITES, _POINTS = COLOURS[5], COLOURS[0], "#c9d0d8"


def write_site_report(
    path: str | Path,
    study: SiteStudy,
    prospects: Sequence[Prospect],
    names: Sequence[str] = (),
    performance: str = "performance",
    settings: Mapping[str, str] | None = None,
    warnings: Sequence[str] = (),
) -> None:
    """One HTML file. `names` are those of the `prospects`. `performance` names what is learned.

    It shows the study's own warnings, and any other `warnings` of the run.
    """
    warned = list(dict.fromkeys([*warnings, *study.warnings]))
    verdict, tested = study.verdict, bool(study.backtest.fold.any())
    named = zip(prospects, names or [""] * len(prospects))
    best = sorted(named, key=lambda pair: pair[0].rank)[:_LISTED]
    judged = callout(
        paragraph(strong(verdict.headline)),
        paragraph(f"{verdict.evidence} {verdict.advice}"),
        tone=_TONES.get(verdict.skill, "bad"),
    )
    blocks = [
        judged,
        *([callout(paragraph(strong(tr("Warnings"))), bullets(warned))] if warned else []),
        *_places(study, best, len(prospects), performance),
        *_drivers(study, performance),
        *(_test(study, performance) + _surprises(study, performance) if tested else []),
        heading(tr("Data and settings")),
        table([], list((settings or {}).items())),
        bullets([*study.setting.notes, tr("The model knows nothing of rents, sizes or managers.")]),
    ]
    write_page(path, tr("Where to open next"), blocks)


def _places(
    study: SiteStudy, best: Sequence[tuple[Prospect, str]], count: int, performance: str
) -> list[Markup]:
    sites = study.sites
    meaning = (
        tr("Each value says how many times as likely as a usual place this one is to have a site.")
        if sites.performance is None
        else tr("For four sites in five, {} lies within the range.").format(performance)
    )
    rows = [
        [
            place.rank,
            name,
            number_text(place.predicted),
            _between(number_text(place.low), number_text(place.high)),
            (tr("Yes (rank {})") if place.stable else tr("No (rank {})")).format(place.worst_rank),
            ", ".join(sites.names[row] for row in place.like),
            bullets(
                [*place.drivers.split("; "), *[tr("Breaks a rule on where")] * (not place.allowed)]
            ),
        ]
        for place, name in best
    ]
    header = [
        tr("Rank"),
        tr("Place"),
        tr("Predicted"),
        tr("80% range"),
        tr("Stays near the top"),
        tr("Most like"),
        tr("Why"),
    ]
    shown = [column for column in range(len(header)) if column != 1 or any(row[1] for row in rows)]
    return [
        heading(
            tr("The best places")
            if count == len(best)
            else tr("The best {} of {:,}").format(len(best), count)
        ),
        _map(study, [place for place, _ in best]),
        table(
            [header[column] for column in shown],
            [[row[column] for column in shown] for row in rows],
            [shown.index(column) for column in (0, 2, 3)],
        ),
        paragraph(
            tr(
                "{} A place stays near the top if it still ranks well with a radius that is a "
                "fifth smaller or larger. The table gives its worst rank. Each place is judged as "
                "if it were the only new one."
            ).format(meaning)
        ),
    ]


def _map(study: SiteStudy, places: Sequence[Prospect]) -> Markup:
    sites, points = study.sites.xy[study.rows], study.setting.neighbours.points.xy
    xy = np.vstack([sites, [place.xy for place in places]])
    span = float(np.ptp(xy, axis=0).max()) + 4 * study.radius
    (west, south), (east, north) = xy.min(axis=0) - span / 12, xy.max(axis=0) + span / 12
    size = max(study.radius, span / 60)
    outlines = [Outline(each.circle(size), str(each.rank), _PLACES) for each in places]
    dots = [Outline(Point(each).buffer(span / 300, 3), "", _SITES) for each in sites.tolist()]
    key = [
        (tr("Ranked places"), _PLACES),
        (tr("Existing sites"), _SITES),
        (tr("The layer's points"), _POINTS),
    ]
    bounds = (west, south, east, north)
    return figure(
        map_plot(bounds, {_POINTS: points}, dots + outlines[::-1], key=key, dot_size=2, size=640)
    )


def _drivers(study: SiteStudy, performance: str) -> list[Markup]:
    drivers = study.drivers[:_DRIVERS]
    if not drivers:
        return []
    relative = drivers[0].relative
    scale, axis = (100, tr("Effect on {}, in %")) if relative else (1, tr("Effect on {}"))
    what = tr("the chance of a site") if study.sites.performance is None else performance
    plot = bar_plot(
        [each.subject for each in drivers],
        {what: [scale * each.effect for each in drivers]},
        intervals=[(scale * each.low, scale * each.high) for each in drivers],
        highlight=[each.subject for each in drivers if each.clear],
        x_label=axis.format(what),
        number_format="+,.0f" if relative else "+,.4g",
        width=560,
    )
    rows = [
        [
            each.subject,
            distance_text(each.reach),
            f"{each.little} → {each.much}",
            change_text(each.effect, relative),
            _between(change_text(each.low, relative), change_text(each.high, relative)),
            tr("Yes") if each.clear else tr("No"),
        ]
        for each in drivers
    ]
    doubt = tr(" The back-test did not confirm them.") * (not study.verdict.has_skill)
    return [
        heading(tr("What matters")),
        paragraph(
            tr(
                "Each row compares a place that has little of something with one that has much, "
                "when all else is equal. These are links in your data, and not proven causes."
            ),
            doubt,
        ),
        figure(plot, tr("The lines are 80% ranges. A grey bar may as well have the other sign.")),
        table(
            [
                tr("What"),
                tr("Mostly within"),
                tr("Little → much"),
                tr("Effect"),
                tr("80% range"),
                tr("Clear"),
            ],
            rows,
            (3, 4),
        ),
    ]


def _test(study: SiteStudy, performance: str) -> list[Markup]:
    test, radius = study.backtest, distance_text(study.radius)
    scores = {tr("The model"): test.model, tr("Points within {}").format(radius): test.counting}
    bars = bar_plot(
        list(scores),
        {"score": [score.value for score in scores.values()]},
        intervals=[score.interval for score in scores.values()],
        x_label=tr("Chance to outscore another place")
        if test.actual is None
        else tr("Rank correlation"),
        number_format=".2f",
    )
    figures = [figure(bars, tr("The lines are 95% confidence intervals."))]
    if test.actual is not None:
        inside = (test.low <= test.actual) & (test.actual <= test.high)
        pairs = np.column_stack([test.predicted, test.actual])
        plot = scatter_plot(
            {tr("In its range"): pairs[inside], tr("Outside its range"): pairs[~inside]},
            x_label=tr("Predicted"),
            y_label=tr("Actual {}").format(performance),
            log=bool(pairs.min() > 0 and pairs.max() > 20 * pairs.min()),
        )
        figures.insert(
            0, figure(plot, tr("Each dot is a site. On the line, the prediction is right."))
        )
    return [
        heading(tr("How well it predicts")),
        paragraph(
            tr(
                "The map was cut into squares of {}, and the squares were dealt into {} groups. "
                "The sites of each group were predicted by a model that learned only from the "
                "other groups."
            ).format(distance_text(test.side), len(np.unique(test.fold)))
        ),
        side_by_side(*figures),
    ]


def _surprises(study: SiteStudy, performance: str) -> list[Markup]:
    test, names = study.backtest, [study.sites.names[row] for row in study.rows]
    if test.actual is None:
        rows = [
            [names[row], number_text(test.predicted[row]), f"{test.baseline[row]:,.0f}"]
            for row in np.argsort(test.predicted, kind="stable")[:_SURPRISES]
        ]
        header = [tr("Site"), tr("Times as likely as a usual place"), tr("Points nearby")]
        return [heading(tr("The least typical sites")), table(header, rows, (1, 2))]
    blocks, surprise = [heading(tr("Sites that differ from their surroundings"))], test.surprise
    for title, side in ((tr("Much better than expected"), 1), (tr("Much worse than expected"), -1)):
        order = np.argsort(-side * surprise, kind="stable")[:_SURPRISES]
        rows = [
            [
                names[row],
                number_text(test.actual[row]),
                number_text(test.predicted[row]),
                _between(number_text(test.low[row]), number_text(test.high[row])),
            ]
            for row in order[side * surprise[order] > 1]
        ]
        header = [tr("Site"), tr("Actual {}").format(performance), tr("Expected"), tr("80% range")]
        found = table(header, rows, (1, 2, 3)) if rows else paragraph(tr("There are none."))
        blocks += [heading(title, 3), found]
    return [
        *blocks,
        paragraph(tr("By chance alone, one site in ten lies on each side of its range.")),
    ]


def _between(low: str, high: str) -> str:
    return tr("{} to {}").format(low, high)
