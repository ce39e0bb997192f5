"""The report on matched controls: whether the groups can be compared, and who goes with whom."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ...attributes.labels import label_text
from ...explain.document import grade_text
from ...explain.names import NamedAnswer
from ...language import tr
from ...report.document import (
    Block,
    Callout,
    Chart,
    Document,
    Heading,
    Table,
    Text,
    Tone,
    without_advice,
)
from ...report.drawing import MUTED, WIDTH, Key
from ...report.maps import QUERY_COLOUR, RESULT_COLOUR, Label, Map, area_map, middle
from ...report.plots import bar_plot
from ..wording import figure_text
from .balance import LARGE, SMALL
from .matching import Controls

# Past so many treated places, the map has no numbers. Past so many controls, the table ends.
_NUMBERED, _LISTED = 40, 300
_BARS = 12


def controls_document(controls: Controls, unanswered: Sequence[tuple[Any, str]] = ()) -> Document:
    """`unanswered` are the treated places that have no control, with the reasons."""
    doubtful = controls.unmatched or controls.unbalanced or unanswered
    tone: Tone = "fair" if doubtful else "good"
    verdict = tr("No variable still differs much.")
    if controls.unbalanced:
        verdict = tr("Variables that still differ much: {:,} of {:,}.")
        verdict = verdict.format(len(controls.unbalanced), len(controls.balance))
    text = f"{controls.balance_text} {verdict}" if controls.balance_text else ""
    blocks = [Callout(controls.headline, text, tone), _map(controls), *_pairs(controls)]
    reasons = [[_label(each), tr("All its controls are weak.")] for each in controls.unmatched]
    reasons += [[label_text(name), without_advice(why)] for name, why in unanswered]
    if reasons:
        blocks.append(Heading(tr("Places without a fair match")))
        blocks.append(Table([tr("Treated place"), tr("Reason")], reasons))
    if controls.balance:
        blocks += _balance(controls)
    limit = tr(
        "The controls look like the treated places in this data. They may still differ in what the "
        "data lacks, so also compare how both groups did before the treatment."
    )
    document = Document(tr("Matched controls"), blocks, [_method(controls)], [limit])
    return document.in_frame(controls.frame)


def _label(answer: NamedAnswer) -> str:
    name, title = label_text(answer.name), answer.query_title
    return title if name in ("", title) else f"{name}: {title}"


def _map(controls: Controls) -> Map:
    """Treated places that were measured in another frame lie far away, and are not shown."""
    places = [
        (number, place.shape, colour)
        for number, each in enumerate(controls.answers, 1)
        for colour, own in (
            (QUERY_COLOUR, [each.answer.query] * (each.ground.query_frame == controls.frame)),
            (RESULT_COLOUR, [match.place for match in each.answer.matches]),
        )
        for place in own
    ]
    labels, caption = [], ""
    if len(places) <= 2 * _NUMBERED:
        labels = [Label(middle(shape), "", str(number), fill) for number, shape, fill in places]
        caption = tr("Each control has the number of its treated place.")
    key = [Key(tr("Treated places"), QUERY_COLOUR), Key(tr("Controls"), RESULT_COLOUR)]
    _, shapes, fills = zip(*places)
    return area_map(shapes, fills, labels, key, caption)


def _pairs(controls: Controls) -> Iterator[Block]:
    rows = [
        [
            number,
            _label(each),
            name,
            str(round(match.score)).replace("-", "−"),
            grade_text(match),
            f"{abs(way) / 1000:,.1f}",
        ]
        for number, each in enumerate(controls.answers, 1)
        for match, name, way in zip(each.answer.matches, each.names, each.ways.tolist())
    ]
    header = ["", tr("Treated place"), tr("Control"), tr("Score"), tr("Match"), tr("Km away")]
    yield Table(header, rows[:_LISTED], (3, 5), [QUERY_COLOUR] * len(rows[:_LISTED]))
    text = tr("A typical place scores 0, and an exact copy of the treated place would score 100.")
    if len(rows) > _LISTED:
        text += " " + tr("The table lists {:,} of the {:,} places.").format(_LISTED, len(rows))
    yield Text(text, "small")


def _balance(controls: Controls) -> Iterator[Block]:
    yield Heading(tr("Balance"))
    yield Text(
        tr(
            "A standardised difference is the treated places' mean less the other mean, in "
            "standard deviations. “Before” compares them with all candidates, and “after” with "
            "their controls. Up to {} is small, and over {} is large."
        ).format(SMALL, LARGE)
    )
    largest = sorted(controls.balance, key=lambda it: -max(abs(it.before), abs(it.after)))[:_BARS]
    series = {
        tr("Before"): [abs(each.before) for each in largest],
        tr("After"): [abs(each.after) for each in largest],
    }
    names, colours = [each.variable for each in largest], [MUTED, RESULT_COLOUR]
    plot = bar_plot(names, series, colours=colours, number_format=".2f", width=WIDTH)
    yield Chart(plot, tr("The largest standardised differences, without their signs."))
    header = [tr("Variable"), tr("Unit"), tr("Treated"), tr("Candidates"), tr("Controls")]
    rows = [
        [
            each.variable,
            each.unit,
            *("" if math.isnan(mean) else figure_text(mean) for mean in each[2:5]),
            *("" if math.isnan(size) else f"{size:+.2f}".replace("-", "−") for size in each[5:]),
        ]
        for each in controls.balance
    ]
    yield Table([*header, tr("Before"), tr("After")], rows, range(2, 7))


def _method(controls: Controls) -> str:
    text = tr(
        "Each treated place was compared with {:,} candidates, by what kinds of points it has, how "
        "many, and how they lie. The controls were chosen together, so that their total difference "
        "is the least and none is used twice."
    ).format(controls.pool)
    if distance := controls.choice.exclude_distance:
        rule = tr("No control comes within {:,.10g} m of a treated place.").format(distance)
    else:
        rule = tr("No control touches a treated place.")
    return f"{text} {rule}"
