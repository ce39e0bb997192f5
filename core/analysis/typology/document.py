"""The report on a typology: a map, and a profile of each type."""

from __future__ import annotations

import colorsys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...attributes.wording import label_words
from ...explain.names import map_name
from ...language import tr
from ...regions.points import Points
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
)
from ...report.drawing import MUTED, Key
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
from ..wording import Namer, figure_text, numbered
from .profiles import PER_CENT, AreaType, Trait
from .sorting import Typology

# The densest types come first, and get the warm, strong colours.
_COLOURS = (
    *("#b2182b", "#ee7733", "#7b3294", "#f2c80f", "#0077bb", "#ee8fb5"),
    *("#66c5e8", "#3f9b5c", "#a6761d", "#b5d97a", "#332288", "#44bba4"),
)
UNTYPED = "#e4e7eb"
# Below this clarity, an area is nearly as like another type.
_UNCLEAR = 0.1
# So many of a type's members are named. Squares have no names of their own, so the places that
# a few of them lie in or near must do.
_MEMBERS, _SQUARES, _NEARBY = 300, 60, 18
_BARS, _LAYERS = 6, 3
# A share of the ground is worth a line if it differs by so many per cent.
_SEEN = 3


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
    typology: Typology, namer: Namer | None = None, points: Points | None = None
) -> Document:
    """`namer` says what to call some of the areas. The close-ups show `points`."""
    types, scenery = typology.types, Scenery(points) if points else None
    squares = _are_squares(typology)
    rows = [row for it in types for row in it.members[: _SQUARES if squares else _MEMBERS]]
    names = dict(zip(rows, (namer or numbered)(typology.areas, rows)))
    header = ["", tr("Type"), tr("Areas"), tr("Median points per km²"), tr("Most typical area")]
    lines = [
        [it.number, it.name, f"{it.count:,}", _density(it.density.value), names[it.typical]]
        for it in types
    ]
    colours = [type_colour(each.number) for each in types]
    blocks: list[Block] = [
        _answer(typology, squares),
        _map(typology),
        Table(header, lines, (2, 3), colours),
    ]
    blocks += [_profile(each, names, typology, scenery, squares) for each in types]
    return Document(tr("Types of area"), blocks, _method(typology), _limits(typology))


def _answer(typology: Typology, squares: bool) -> Callout:
    count, types = int((typology.type > 0).sum()), typology.types
    largest, densest = max(types, key=lambda kind: kind.count), types[0]
    sentences = [
        tr("The commonest type is “{}”, with {:.0%} of the areas.").format(
            largest.name, largest.count / count
        )
    ]
    if densest is not largest and densest.density.value > 1.5 * densest.density.usual > 0:
        text = tr("The busiest is “{}”, which is {:.3g} times as dense as the median area.")
        ratio = float(f"{densest.density.value / densest.density.usual:.2g}")
        sentences.append(text.format(densest.name, ratio))
    headline = tr("{:,} areas fall into {} types.").format(count, len(types))
    if squares:
        text = tr("Each area is a square of {:,.0f} m.")
        sentences.insert(0, text.format(typology.areas[0].area ** 0.5))
    return Callout(headline, " ".join(sentences))


def _are_squares(typology: Typology) -> bool:
    """Whether all areas have the size and the perimeter of one square."""
    side = typology.areas[0].area ** 0.5
    return all(abs(it.area - side**2) + abs(it.length - 4 * side) < 1 for it in typology.areas)


def _method(typology: Typology) -> list[str]:
    return [
        tr(
            "A point is one entry in the data, such as a shop or a tree. Areas were grouped by the "
            "kinds of points that they hold, by how dense and how clustered those are, by their "
            "surroundings, and by any further layers. The types account for {:.0%} of the "
            "differences between the areas. Type 1 is the densest."
        ).format(typology.explained),
        tr("The names of the types sum up this data. They are not official land uses."),
    ]


def _limits(typology: Typology) -> list[str]:
    typed = typology.type > 0
    limits = [
        tr(
            "A city has no sharp borders between its types. {:.0%} of the areas are nearly as "
            "like a second type."
        ).format(np.mean(typology.clarity[typed] < _UNCLEAR)),
        tr("The types describe what the data holds. What nobody has mapped does not count."),
    ]
    if not typed.all():
        limits.append(tr("{:,} more areas have too few points for a type.").format((~typed).sum()))
    return limits


def _density(value: float) -> str:
    return figure_text(round(value, 0 if value >= 10 else 1 if value >= 1 else 3))


def _map(typology: Typology) -> Map:
    fills = [type_colour(number) for number in typology.type.tolist()]
    marks = [
        Label(middle(typology.areas[each.typical]), "", str(each.number), type_colour(each.number))
        for each in typology.types
    ]
    caption = tr("The number of each type stands on its most typical area.")
    key = [] if typology.type.all() else [Key(tr("Too few points"), UNTYPED)]
    return area_map(typology.areas, fills, marks, key, caption)


def _profile(
    kind: AreaType,
    names: Mapping[int, str],
    typology: Typology,
    scenery: Scenery | None,
    squares: bool,
) -> Section:
    colour, typical = type_colour(kind.number), typology.areas[kind.typical]
    heading = Heading(kind.name, 2, str(kind.number), colour)
    figures: list[Chart | Map] = []
    if scenery:
        density = _density(typology.points[kind.typical] / typical.area * 1e6)
        text = tr("Most typical: {}, with {} points per km².")
        close_up = Map(
            around([typical], 1.4),
            text.format(names[kind.typical], density),
            scenery=scenery,
            outlines=[Outline(typical, colour)],
            aspect=1.6,
            close_up=True,
            has_legend=kind.number == 1,
        )
        figures.append(close_up)
    if traits := sorted(kind.more[:_BARS], key=lambda trait: -trait.value):
        shares = {
            tr("This type"): [100 * trait.value for trait in traits],
            tr("All types"): [100 * trait.usual for trait in traits],
        }
        subjects = [label_words(trait.subject, capital=True) for trait in traits]
        axis = tr("Mean share of an area's points (%)")
        plot = bar_plot(
            subjects, shares, colours=[colour, MUTED], x_label=axis, number_format=".1f"
        )
        figures.append(Chart(plot))
    second = int(np.bincount(typology.second[typology.type == kind.number]).argmax())
    facts = [
        (tr("More than usual"), _subjects(kind.more[:3])),
        (tr("Less than usual"), _subjects(kind.less[:3])),
        (tr("Further layers"), _further(kind)),
        (
            tr("Most similar type"),
            f"{typology.types[second - 1].name} ({second})" if second else "",
        ),
        _members(kind, names, squares),
    ]
    return Section([heading, Text(" ".join(_outline(kind))), Facts(facts), Row(figures)])


def _outline(kind: AreaType) -> Iterator[str]:
    yield tr("Its {:,} areas have a median of {} points per km², against {} overall.").format(
        kind.count, _density(kind.density.value), _density(kind.density.usual)
    )
    if kind.clustering.strength > 0.5:
        yield tr("The points cluster.")
    if kind.surroundings.strength > 0.5:
        yield tr("The surroundings are busy.")
    elif kind.surroundings.strength < -0.5:
        yield tr("The surroundings are quiet.")


def _subjects(traits: Sequence[Trait]) -> str:
    return ", ".join(label_words(each.subject, capital=not at) for at, each in enumerate(traits))


def _further(kind: AreaType) -> str:
    """The medians that differ from those of all types, the clearest first."""
    clear = [it for it in kind.further if it.unit != PER_CENT or abs(it.value - it.usual) >= _SEEN]
    lines = []
    for trait in clear:
        own, usual = (_figure(value, trait.unit) for value in (trait.value, trait.usual))
        text = tr("{}: {}, against {} in the median area")
        if trait.unit == PER_CENT:
            text = tr("{}: {} of the ground, against {} in the median area")
        if own != usual:
            lines.append(text.format(trait.subject[:1].upper() + trait.subject[1:], own, usual))
    return "\n".join(lines[:_LAYERS])


def _figure(value: float, unit: str) -> str:
    return f"{value:.0f}%" if unit == PER_CENT else figure_text(value) + unit


def _members(kind: AreaType, names: Mapping[int, str], squares: bool) -> tuple[str, str]:
    """A title, and the members with the most typical first."""
    named = [names[row] for row in kind.members if row in names]
    nearby = list(dict.fromkeys(filter(None, map(map_name, named))))
    if squares and len(nearby) > 1 and set(nearby) != set(named):
        more = len(nearby) > _NEARBY or len(named) < kind.count
        text = "; ".join(nearby[:_NEARBY])
        return tr("Found in or near"), tr("{}; and more on the map").format(text) if more else text
    named = named[:_NEARBY] if squares else named
    text, rest = "; ".join(named), kind.count - len(named)
    return tr("Members"), tr("{}; and {:,} more on the map").format(text, rest) if rest else text
