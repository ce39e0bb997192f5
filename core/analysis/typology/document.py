"""The report on a typology: a map, and a profile of each type."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...language import tr
from ...regions.points import Points
from ...report.document import (
    Block,
    Callout,
    Chart,
    Document,
    Heading,
    Row,
    Section,
    Table,
    Text,
)
from ...report.drawing import MUTED
from ...report.maps import (
    Label,
    Map,
    Outline,
    Scenery,
    area_map,
    around,
    middle,
)
from ...report.page import write_page
from ...report.plots import bar_plot
from ..wording import figure_text, listed
from .profiles import AreaType
from .sorting import Typology

# The densest types come first, and get the warm, strong colours.
_COLOURS = (
    *("#b2182b", "#ee7733", "#7b3294", "#f2c80f", "#0077bb", "#ee8fb5"),
    *("#66c5e8", "#3f9b5c", "#a6761d", "#b5d97a", "#332288", "#44bba4"),
)
UNTYPED = "#e4e7eb"
# Below this clarity, an area is nearly as like another type.
_UNCLEAR = 0.1


def type_colour(number: int) -> str:
    """The colour of a type, in the layer and in the report."""
    if number <= len(_COLOURS):
        return _COLOURS[number - 1] if number else UNTYPED
    rgb = colorsys.hls_to_rgb(number * 0.618 % 1, 0.35 + 0.15 * (number % 3), 0.55)
    return "#" + "".join(f"{round(255 * each):02x}" for each in rgb)


def write_typology_report(path: str | Path, typology: Typology) -> None:
    """The `typology_document` as a web page."""
    write_page(path, typology_document(typology))


def typology_document(
    typology: Typology, names: Sequence[str] = (), points: Points | None = None
) -> Document:
    """`names` say what to call the most typical area of each type. Its close-up shows `points`."""
    types, scenery = typology.types, Scenery(points) if points else None
    names = names or [tr("area {:,}").format(each.typical + 1) for each in types]
    header = ["", tr("Type"), tr("Areas"), tr("Points per km²"), tr("Most typical area")]
    rows = [
        [each.number, each.name, f"{each.count:,}", figure_text(each.density.value), name]
        for each, name in zip(types, names)
    ]
    colours = [type_colour(each.number) for each in types]
    blocks: list[Block] = [_summary(typology), _map(typology), Table(header, rows, (2, 3), colours)]
    blocks += [_profile(each, name, typology, scenery) for each, name in zip(types, names)]
    return Document(tr("Types of area"), blocks)


def _summary(typology: Typology) -> Callout:
    typed = typology.type > 0
    sentences = [
        tr(
            "{:,} areas were sorted into {} types, which account for {:.0%} of the differences "
            "between them. {:.0%} of the areas are nearly as like a second type."
        ).format(
            typed.sum(),
            len(typology.types),
            typology.explained,
            np.mean(typology.clarity[typed] < _UNCLEAR),
        )
    ]
    if not typed.all():
        sentences.append(tr("{:,} more areas have too few points.").format((~typed).sum()))
    return Callout("", " ".join(sentences))


def _map(typology: Typology) -> Map:
    fills = [type_colour(number) for number in typology.type.tolist()]
    marks = [
        Label(middle(typology.areas[each.typical]), "", str(each.number), type_colour(each.number))
        for each in typology.types
    ]
    caption = tr("The number of each type stands on its most typical area.")
    return area_map(typology.areas, fills, marks, caption=caption)


def _profile(kind: AreaType, example: str, typology: Typology, scenery: Scenery | None) -> Section:
    facts = [
        tr("The most typical of its {:,} areas is {}.").format(kind.count, example),
        tr("It has {} points per km², where the usual area has {}.").format(
            figure_text(kind.density.value), figure_text(kind.density.usual)
        ),
    ]
    if kind.clustering.strength > 0.5:
        facts.append(tr("Its points stand closer together than in most other areas."))
    elif kind.clustering.strength < -0.5:
        facts.append(tr("Its points are spread more evenly than in most other areas."))
    if kind.surroundings.strength > 0.5:
        facts.append(tr("Its surroundings are busier than those of most other areas."))
    elif kind.surroundings.strength < -0.5:
        facts.append(tr("Its surroundings are quieter than those of most other areas."))
    if kind.less:
        lacking = listed([trait.subject for trait in kind.less[:3]])
        facts.append(tr("These have a smaller share than usual: {}.").format(lacking))
    seconds = np.bincount(typology.second[typology.type == kind.number])
    if seconds.argmax():
        facts.append(tr("The type that is most like it is {}.").format(seconds.argmax()))
    colour, typical = type_colour(kind.number), typology.areas[kind.typical]
    blocks: list[Block] = [Heading(kind.name, 2, str(kind.number), colour), Text(" ".join(facts))]
    outlines = [Outline(typical, colour)]
    close_up = Map(
        around([typical], 1.4),
        example,
        scenery=scenery,
        outlines=outlines,
        aspect=1.3,
        close_up=True,
    )
    beside: list[Chart | Map] = [close_up] if scenery else []
    if kind.more:
        shares = {
            tr("This type"): [100 * trait.value for trait in kind.more],
            tr("All areas"): [100 * trait.usual for trait in kind.more],
        }
        subjects, axis = [trait.subject for trait in kind.more], tr("Share of the points (%)")
        plot = bar_plot(
            subjects, shares, colours=[colour, MUTED], x_label=axis, number_format=".1f"
        )
        beside.append(Chart(plot))
    blocks.append(Row(beside))
    if kind.further:
        rows = [
            [each.subject, *(figure_text(value) + each.unit for value in (each.value, each.usual))]
            for each in kind.further
        ]
        header = [tr("Further layer"), tr("This type"), tr("All areas")]
        blocks.append(Table(header, rows, (1, 2)))
    return Section(blocks)
