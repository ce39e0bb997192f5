"""The report of a study of sites."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from shapely.geometry import MultiPoint

from ...attributes.wording import label_words
from ...explain.names import map_name
from ...language import tr
from ...regions.zones import Frame
from ...report.document import (
    Block,
    Callout,
    Chart,
    Document,
    Facts,
    Heading,
    Row,
    Section,
    Table,
    Text,
    Tone,
)
from ...report.drawing import INK
from ...report.maps import (
    QUERY_COLOUR,
    RESULT_COLOUR,
    Dots,
    Label,
    Map,
    Outline,
    Scenery,
    around,
    position_text,
)
from ...report.page import write_page
from ...report.plots import bar_plot, scatter_plot
from .backtest import Skill
from .drivers import change_text, distance_text, gain_text, number_text
from .gains import Interaction
from .network import Prospect
from .study import SiteStudy

_LISTED, _DRIVERS, _SURPRISES, _CLOSE_UPS = 25, 6, 5, 10
# Beside an effect of more than this share, the bars of the others would be too short to see.
_LARGEST_BAR = 2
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
    site_names: Sequence[str] = (),
    frame: Frame | None = None,
) -> Document:
    """`names` are those of the `prospects`, and `performance` says what is learned.

    `site_names` stand in for the names that the existing sites have in the study. With the
    study's `frame`, each place gets its longitude and latitude.
    """
    sites = site_names or study.sites.names
    tested = bool(study.backtest.fold.any())
    names = names or [tr("Place {}").format(each.rank) for each in prospects]
    best = sorted(zip(prospects, names), key=lambda pair: pair[0].rank)[:_LISTED]
    scenery = Scenery(study.setting.neighbours.points)
    blocks = [
        _answer(study, best, performance),
        _map(study, best),
        *_ranking(study, best, len(prospects), performance, sites),
        *(
            _place(study, place, name, scenery, performance, sites, frame, not at)
            for at, (place, name) in enumerate(best[:_CLOSE_UPS])
        ),
        *_impact(study, prospects, performance, sites),
        *_drivers(study, performance),
        *(_test(study, performance) + _surprises(study, performance, sites) if tested else []),
    ]
    learned = tr(
        "A point is one entry in the data, such as a shop or a station. A statistical model "
        "learned from your existing sites which points around them matter. It then judged the new "
        "places by the same rules."
    )
    method = [" ".join([learned, *study.setting.notes]), study.summary]
    limits = [tr("The model knows nothing of rents, sizes or managers.")]
    if study.interaction is Interaction.COMPETE:
        judged = tr("Each candidate is judged as if it alone opens.")
        if all(each.together for each in prospects):
            judged = tr("The places are judged as if all of them open.")
        shared = tr(
            "The losses follow from Huff's model of how customers choose between nearby sites, "
            "fitted to your own."
        )
        method.append(f"{judged} {shared}")
        limits.append(tr("The test on your sites checks the forecasts, but not the losses."))
    return Document(tr("Where to open next"), blocks, method, limits).warned(study.warnings)


def _answer(study: SiteStudy, best: Sequence[tuple[Prospect, str]], performance: str) -> Callout:
    verdict = study.verdict
    if not best:
        return Callout(verdict.headline, verdict.advice, "bad")
    (first, name), tone = best[0], _TONES.get(verdict.skill, "bad")
    text = _forecast(first, performance)
    headline = tr("The best place is {}.").format(name)
    if len(best) > 1 and _about_equal(first, best[1][0]):
        headline = tr("The best places are {} and {}, which are about equal.").format(
            name, best[1][1]
        )
        text = _forecast(first, performance, name)
    if not verdict.has_skill:
        return Callout(verdict.headline, f"{headline} {text} {verdict.advice}", tone)
    tested = tr(
        "In a test on your own sites, such forecasts did about as well as counting nearby points."
    )
    if verdict.skill is Skill.ABOVE_COUNTING:
        tested = tr(
            "In a test on your own sites, such forecasts did better than counting nearby points."
        )
    return Callout(headline, f"{text} {tested}", tone)


def _about_equal(first: Prospect, second: Prospect) -> bool:
    """Whether the second's net gain is within a fiftieth of the first's."""
    return second.allowed and abs(first.net - second.net) < abs(first.net) / 50


def _forecast(place: Prospect, performance: str, name: str = "") -> str:
    if math.isnan(place.net):
        return gain_text(place)
    _, loss, shown = _sum_shown(place)
    net, low, high = map(number_text, (shown, place.net_low, place.net_high))
    text = tr("{} should raise your total {} by about {}, with a likely range of {} to {}.")
    text = text.format(name or tr("It"), performance, net, low, high)
    if loss:
        text += " " + tr("That is after the {} that it takes from your other sites.").format(
            number_text(loss)
        )
    return text


def _rounded(figure: float, place: Prospect) -> float:
    """A figure with no finer digits than the place's forecast."""
    return round(figure, 2 - math.floor(math.log10(abs(place.predicted) or 1)))


def _sum_shown(place: Prospect) -> tuple[float, float, float]:
    """The forecast, the loss and the net gain, rounded so that they still add up."""
    predicted, net = (_rounded(each, place) for each in (place.predicted, place.net))
    return predicted, _rounded(predicted - net, place), net


def _in_words(text: str) -> str:
    """A driver for a reader, who needs no label in quotes as the layer spells it."""
    text = re.sub("“([^”]*)”", lambda label: label_words(label[1]), text)
    return text[:1].upper() + text[1:]


def _ranking(
    study: SiteStudy,
    best: Sequence[tuple[Prospect, str]],
    count: int,
    performance: str,
    names: Sequence[str],
) -> list[Block]:
    sites = study.sites
    note = (
        tr("Each value says how many times as likely as a usual place this one is to have a site.")
        if sites.performance is None
        else tr(
            "The figures are {}. The loss is what a place takes from your other sites, and the net "
            "gain is what remains. For four places in five, it will lie within the likely range."
        ).format(performance)
    )
    rows = [
        [
            place.rank,
            name
            if place.allowed
            else (
                tr("{} (breaks a rule on where)") if place.tested else tr("{} (untested ground)")
            ).format(name),
            *_figures(study, place),
            "; ".join(names[row] for row in place.like[:1]),
        ]
        for place, name in best
    ]
    header = [
        "",
        tr("Place"),
        tr("Forecast"),
        *[tr("Loss"), tr("Net gain")] * bool(study.interaction),
        tr("Likely range"),
        tr("Most like your site"),
    ]
    if count > len(best):
        note += " " + tr("The table lists {:,} of the {:,} places.").format(len(best), count)
    numeric = range(2, len(header) - 1)
    blocks: list[Block] = [Table(header, rows, numeric, [RESULT_COLOUR] * len(rows))]
    total = sum(place.net for place, _ in best)
    if count == len(best) > 1 and all(place.together for place, _ in best) and total > 0:
        text = tr("If all {} open, they should raise your total {} by about {}.")
        blocks.append(Text(text.format(count, performance, number_text(total)), "strong"))
    return [*blocks, Text(note, "small")]


def _figures(study: SiteStudy, place: Prospect) -> list[str]:
    if study.interaction is None:
        *figures, low, high = map(number_text, (place.predicted, place.low, place.high))
    else:
        numbers = *_sum_shown(place), place.net_low, place.net_high
        *figures, low, high = map(number_text, numbers)
    return [*figures, _between(low, high)]


def _impact(
    study: SiteStudy, prospects: Sequence[Prospect], performance: str, names: Sequence[str]
) -> list[Block]:
    """The sites that lose most if all places open, which only proposals are judged for."""
    totals: Counter[int] = Counter()
    for place in prospects if all(each.together for each in prospects) else ():
        totals.update(place.losses)
    rows = []
    for row, total in totals.most_common(_CLOSE_UPS):
        if not (loss := _rounded(total, prospects[0])):
            continue
        now = math.nan if study.setting.performance is None else study.setting.performance[row]
        known = [number_text(now), f"{loss / now:.1%}"] if now > 0 else ["", ""]
        rows.append([names[row], known[0], number_text(loss), known[1]])
    header = [tr("Site"), tr("Actual {}").format(performance), tr("Loss"), tr("Share lost")]
    title = Heading(tr("The sites that lose most if all these places open"))
    return [Section([title, Table(header, rows, (1, 2, 3))])] if rows else []


def _shops(study: SiteStudy, size: int) -> list[Dots]:
    rivals = study.setting.competitors
    dots = [Dots(rivals, QUERY_COLOUR, size - 1.5, tr("Competitors"))] * bool(len(rivals))
    return [*dots, Dots(study.setting.xy, INK, size, tr("Your sites"))]


def _map(study: SiteStudy, best: Sequence[tuple[Prospect, str]]) -> Map:
    spots = [place.xy for place, _ in best] or study.sites.xy[study.rows].tolist()
    labels = [Label(it.xy, map_name(name), str(it.rank), RESULT_COLOUR) for it, name in best]
    return Map(
        around([MultiPoint(spots)], 1.3, 20 * study.radius),
        scenery=Scenery(study.setting.neighbours.points, grey=True),
        dots=_shops(study, 6),
        labels=labels,
    )


def _place(
    study: SiteStudy,
    place: Prospect,
    name: str,
    scenery: Scenery,
    performance: str,
    sites: Sequence[str],
    frame: Frame | None,
    first: bool,
) -> Section:
    area = study.trial_of(place).trade_area
    caption = tr("The circle has a radius of {}.").format(distance_text(study.radius))
    if study.interaction:
        caption = tr(
            "The line is its main catchment, where its pull is at least half that at its door."
        )
    if frame:
        position = position_text(*frame.to_degrees(np.array([place.xy]))[0])
        caption = " ".join([tr("It lies at {}.").format(position), caption])
    close_up = Map(
        around([area, place.circle(study.radius)], 1.2),
        caption,
        scenery=scenery,
        dots=_shops(study, 9),
        outlines=[Outline(area, RESULT_COLOUR)],
        labels=[Label(place.xy, "", str(place.rank), RESULT_COLOUR)],
        aspect=2.5,
        close_up=True,
        has_legend=first,
    )
    blocks: list[Block] = [Heading(name, 2, str(place.rank)), Text(_forecast(place, performance))]
    lost = ((row, _rounded(loss, place)) for row, loss in Counter(place.losses).most_common(3))
    losses = [tr("{} at {}").format(number_text(loss), sites[row]) for row, loss in lost if loss]
    if losses and len(place.losses) > len(losses):
        losses.append(tr("less at others"))
    doubt = tr("With a radius that is a fifth smaller or larger, it falls to rank {}.")
    facts = [
        (tr("For it"), _reasons(place.drivers)),
        (tr("Against it"), _reasons(place.against)),
        (tr("Takes from your sites"), "; ".join(losses)),
        (tr("Not firm"), "" if place.stable else doubt.format(place.worst_rank)),
    ]
    blocks.append(Facts(facts))
    if first:
        key = tr(
            "“Usually” means at your existing sites. The figure in brackets is the effect on the "
            "forecast."
        )
        blocks.append(Text(key, "small"))
    return Section([*blocks, close_up])


def _reasons(joined: str) -> str:
    return "\n".join(map(_in_words, filter(None, joined.split("; "))))


def _drivers(study: SiteStudy, performance: str) -> list[Block]:
    drivers = study.drivers[:_DRIVERS]
    if not drivers:
        return []
    relative = drivers[0].relative
    scale, axis = (100, tr("Effect on {}, in %")) if relative else (1, tr("Effect on {}"))
    what = tr("the chance of a site") if study.sites.performance is None else performance
    plot = bar_plot(
        [_in_words(each.subject) for each in drivers],
        {what: [scale * each.effect for each in drivers]},
        intervals=[(scale * each.low, scale * each.high) for each in drivers],
        highlight=[_in_words(each.subject) for each in drivers if each.clear],
        x_label=axis.format(what),
        number_format="+,.0f" if relative else "+,.4g",
        width=560,
    )

    def effect(change: float) -> str:
        return change_text(change, relative)

    rows = [
        [
            _in_words(each.subject),
            distance_text(each.reach),
            f"{each.little} → {each.much}",
            effect(each.effect),
            _between(effect(each.low), effect(each.high)),
            tr("Clear") if each.clear else tr("Uncertain"),
        ]
        for each in drivers
    ]
    header = [tr("What"), tr("Within"), tr("Little → much")]
    header += [tr("Effect"), tr("Likely range"), tr("Evidence")]
    text = tr(
        "Each row compares a place that has little of something with one that has much, when all "
        "else is equal. It gives the effect on {}. These are links in your data, and not proven "
        "causes."
    ).format(what)
    text += tr(" The test on your sites did not confirm them.") * (not study.verdict.has_skill)
    blocks: list[Block] = [Heading(tr("What matters")), Text(text), Table(header, rows, (3, 4))]
    if not relative or max(each.effect for each in drivers) < _LARGEST_BAR:
        blocks.append(Chart(plot, tr("The lines are the likely ranges. A grey bar is uncertain.")))
    return [Section(blocks)]


def _test(study: SiteStudy, performance: str) -> list[Block]:
    test, radius = study.backtest, distance_text(study.radius)
    scores = {
        tr("The model"): test.model,
        tr("Counting points in {}").format(radius): test.counting,
    }
    bars = bar_plot(
        list(scores),
        {"score": [score.value for score in scores.values()]},
        intervals=[score.interval for score in scores.values()],
        x_label=tr("Chance to outscore another place")
        if test.actual is None
        else tr("Rank correlation"),
        number_format=".2f",
    )
    scale = tr("Guessing gives 0.5, and a perfect model 1.")
    if test.actual is not None:
        scale = tr("How well the sites are put in order: guessing gives 0, and a perfect model 1.")
    figures = [Chart(bars, " ".join([scale, tr("The lines are 95% confidence intervals.")]))]
    if test.actual is not None:
        inside = (test.low <= test.actual) & (test.actual <= test.high)
        pairs = np.column_stack([test.predicted, test.actual])
        plot = scatter_plot(
            {tr("In its range"): pairs[inside], tr("Outside its range"): pairs[~inside]},
            x_label=tr("Forecast"),
            y_label=tr("Actual {}").format(performance),
            log=bool(pairs.min() > 0 and pairs.max() > 20 * pairs.min()),
        )
        figures.insert(
            0, Chart(plot, tr("Each dot is a site. On the line, the forecast is right."))
        )
    blocks: list[Block] = [
        Heading(tr("How well it predicts")),
        Text(
            tr(
                "Each of your sites was forecast as if it were new. For that, the map was cut into "
                "squares of {}, in {} groups, and the model learned only from the other groups."
            ).format(distance_text(test.side), len(np.unique(test.fold)))
        ),
        Row(figures),
    ]
    return [Section(blocks)]


def _surprises(study: SiteStudy, performance: str, sites: Sequence[str]) -> list[Block]:
    test, names = study.backtest, [sites[row] for row in study.rows]
    if test.actual is None:
        rows = [
            [names[row], number_text(test.predicted[row]), f"{test.baseline[row]:,.0f}"]
            for row in np.argsort(test.predicted, kind="stable")[:_SURPRISES]
        ]
        header = [tr("Site"), tr("Times as likely as a usual place"), tr("Points nearby")]
        return [Heading(tr("The least typical sites")), Table(header, rows, (1, 2))]
    blocks: list[Block] = [
        Heading(tr("Sites that do better or worse than their location suggests"))
    ]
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
        header = [
            tr("Site"),
            tr("Actual {}").format(performance),
            tr("Forecast"),
            tr("Likely range"),
        ]
        found = Table(header, rows, (1, 2, 3)) if rows else Text(tr("There are none."))
        blocks += [Heading(title, 3), found]
    chance = tr("By chance alone, one site in ten lies on each side of its range.")
    return [Section([*blocks, Text(chance, "small")])]


def _between(low: str, high: str) -> str:
    return tr("{} to {}").format(low, high)
