"""The report of a study of sites."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from shapely.geometry import MultiPoint

from ...language import tr
from ...report.document import (
    Block,
    Bullets,
    Callout,
    Chart,
    Document,
    Heading,
    Row,
    Section,
    Table,
    Text,
    Tone,
)
from ...report.drawing import INK
from ...report.maps import (
    RESULT_COLOUR,
    Dots,
    Label,
    Map,
    Outline,
    Scenery,
    around,
)
from ...report.page import write_page
from ...report.plots import bar_plot, scatter_plot
from .backtest import Skill
from .drivers import change_text, distance_text, number_text
from .network import Prospect
from .study import SiteStudy

_LISTED, _DRIVERS, _SURPRISES, _CLOSE_UPS = 25, 6, 5, 10
_TONES: dict[Skill, Tone] = {
    Skill.ABOVE_COUNTING: "good",
    Skill.LIKE_COUNTING: "fair",
    Skill.ONLY_COUNTING: "fair",
}


def write_site_report(
    path: str | Path,
    study: SiteStudy,
    prospects: Sequence[Prospect],
    names: Sequence[str] = (),
    performance: str = "performance",
    warnings: Sequence[str] = (),
) -> None:
    """The `site_document` as a web page, with any other `warnings` of the run."""
    write_page(path, site_document(study, prospects, names, performance).warned(warnings))


def site_document(
    study: SiteStudy,
    prospects: Sequence[Prospect],
    names: Sequence[str] = (),
    performance: str = "performance",
) -> Document:
    """`names` are those of the `prospects`, and `performance` says what is learned."""
    verdict, tested = study.verdict, bool(study.backtest.fold.any())
    names = names or [tr("Place {}").format(each.rank) for each in prospects]
    best = sorted(zip(prospects, names), key=lambda pair: pair[0].rank)[:_LISTED]
    scenery = Scenery(study.setting.neighbours.points)
    blocks = [
        _answer(study, best, performance),
        _map(study, best),
        *_ranking(study, best, len(prospects), performance),
        *(_place(study, place, name, scenery) for place, name in best[:_CLOSE_UPS]),
        *_drivers(study, performance),
        *(_test(study, performance) + _surprises(study, performance) if tested else []),
    ]
    method = [f"{verdict.headline} {verdict.evidence} {verdict.advice}", *study.setting.notes]
    limits = [
        tr("Each place is judged as if it were the only new one."),
        tr("The model knows nothing of rents, sizes or managers."),
    ]
    return Document(tr("Where to open next"), blocks, method, limits).warned(study.warnings)


def _answer(study: SiteStudy, best: Sequence[tuple[Prospect, str]], performance: str) -> Callout:
    verdict = study.verdict
    if not best:
        return Callout(verdict.headline, verdict.advice, "bad")
    (first, name), tone = best[0], _TONES.get(verdict.skill, "bad")
    text = tr("Its predicted {performance} is {value}, and probably between {low} and {high}.")
    if study.sites.performance is None:
        text = tr("It is {value} times as likely as a usual place to have a site.")
    value, low, high = map(number_text, (first.predicted, first.low, first.high))
    text = text.format(performance=performance, value=value, low=low, high=high)
    headline = tr("The best place is {}.").format(name)
    if not verdict.has_skill:
        return Callout(verdict.headline, f"{headline} {text} {verdict.advice}", tone)
    return Callout(headline, f"{text} {verdict.headline}", tone)


def _ranking(
    study: SiteStudy, best: Sequence[tuple[Prospect, str]], count: int, performance: str
) -> list[Block]:
    sites = study.sites
    meaning = (
        tr("Each value says how many times as likely as a usual place this one is to have a site.")
        if sites.performance is None
        else tr("For four sites in five, {} lies within the range.").format(performance)
    )
    rows = [
        [
            place.rank,
            name if place.allowed else tr("{} (breaks a rule on where)").format(name),
            number_text(place.predicted),
            _between(number_text(place.low), number_text(place.high)),
            (tr("Yes (rank {})") if place.stable else tr("No (rank {})")).format(place.worst_rank),
            ", ".join(sites.names[row] for row in place.like),
        ]
        for place, name in best
    ]
    header = [
        "",
        tr("Place"),
        tr("Predicted"),
        tr("80% range"),
        tr("Stays near the top"),
        tr("Most like"),
    ]
    note = tr(
        "{} A place stays near the top if it still ranks well with a radius that is a fifth "
        "smaller or larger. The table gives its worst rank."
    ).format(meaning)
    if count > len(best):
        note += " " + tr("The table lists {:,} of the {:,} places.").format(len(best), count)
    return [Table(header, rows, (2, 3), [RESULT_COLOUR] * len(rows)), Text(note, "small")]


def _map(study: SiteStudy, best: Sequence[tuple[Prospect, str]]) -> Map:
    sites = study.sites.xy[study.rows]
    bounds = around(
        [MultiPoint([*sites.tolist(), *(place.xy for place, _ in best)])], 1.12, 8 * study.radius
    )
    labels = [Label(place.xy, "", str(place.rank), RESULT_COLOUR) for place, _ in best]
    return Map(
        bounds,
        scenery=Scenery(study.setting.neighbours.points),
        dots=[Dots(sites, INK, 6, tr("Existing sites"))],
        labels=labels,
    )


def _place(study: SiteStudy, place: Prospect, name: str, scenery: Scenery) -> Section:
    circle = place.circle(study.radius)
    close_up = Map(
        around([circle], 1.1),
        tr("The circle has a radius of {}.").format(distance_text(study.radius)),
        scenery=scenery,
        dots=[Dots(study.sites.xy[study.rows], INK, 7, tr("Existing sites"))],
        outlines=[Outline(circle, RESULT_COLOUR)],
        labels=[Label(place.xy, "", str(place.rank), RESULT_COLOUR)],
        aspect=2.4,
        close_up=True,
    )
    reasons = [text[:1].upper() + text[1:] for text in place.drivers.split("; ") if text]
    return Section([Heading(name, 2, str(place.rank)), Bullets(reasons), close_up])


def _drivers(study: SiteStudy, performance: str) -> list[Block]:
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
        Heading(tr("What matters")),
        Text(
            tr(
                "Each row compares a place that has little of something with one that has much, "
                "when all else is equal. These are links in your data, and not proven causes."
            )
            + doubt,
        ),
        Chart(plot, tr("The lines are 80% ranges. A grey bar may as well have the other sign.")),
        Table(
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


def _test(study: SiteStudy, performance: str) -> list[Block]:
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
    figures = [Chart(bars, tr("The lines are 95% confidence intervals."))]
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
            0, Chart(plot, tr("Each dot is a site. On the line, the prediction is right."))
        )
    return [
        Heading(tr("How well it predicts")),
        Text(
            tr(
                "The map was cut into squares of {}, and the squares were dealt into {} groups. "
                "The sites of each group were predicted by a model that learned only from the "
                "other groups."
            ).format(distance_text(test.side), len(np.unique(test.fold)))
        ),
        Row(figures),
    ]


def _surprises(study: SiteStudy, performance: str) -> list[Block]:
    test, names = study.backtest, [study.sites.names[row] for row in study.rows]
    if test.actual is None:
        rows = [
            [names[row], number_text(test.predicted[row]), f"{test.baseline[row]:,.0f}"]
            for row in np.argsort(test.predicted, kind="stable")[:_SURPRISES]
        ]
        header = [tr("Site"), tr("Times as likely as a usual place"), tr("Points nearby")]
        return [Heading(tr("The least typical sites")), Table(header, rows, (1, 2))]
    blocks: list[Block] = [Heading(tr("Sites that differ from their surroundings"))]
    surprise = test.surprise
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
        found = Table(header, rows, (1, 2, 3)) if rows else Text(tr("There are none."))
        blocks += [Heading(title, 3), found]
    return [
        *blocks,
        Text(tr("By chance alone, one site in ten lies on each side of its range.")),
    ]


def _between(low: str, high: str) -> str:
    return tr("{} to {}").format(low, high)
