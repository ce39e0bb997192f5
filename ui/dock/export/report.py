"""A search as one HTML page, for a reader who has no QGIS."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from qgis.core import QgsProject
from qgis.PyQt.QtCore import QCoreApplication
from shapely.ops import unary_union

from ....core.finder import Answer, Match, Place
from ....core.gis.projection.frame import REACH, Frame, wgs84
from ....core.gis.projection.shapes import to_shape
from ....core.regions.points import Bounds
from ....core.report import page
from ....core.report.maps import Outline, map_plot
from ....core.report.markup import Markup
from ....core.report.plots import bar_plot
from .. import wording
from ..map.overlay import QUERY_COLOUR
from ..state.request import DockAnswer
from ..state.settings import Shape
from ..widgets.pictures import OTHER_COLOUR, Colours, span

translate = QCoreApplication.translate

# Later matches are only listed.
_DETAILED = 20
_BACKDROP = 200_000


def write_report(found: DockAnswer, path: Path, project: QgsProject) -> None:
    """Write the page, which needs no other file and no network."""
    answer, least = found.result.answer, found.least_similar
    title = translate("Report", "Places most like the query")
    if least:
        title = translate("Report", "Places least like the query")
    colours = Colours(answer.query)
    blocks = [*_summary(found), _overview_map(found, project), _ranking(found, project)]
    for match in answer.matches[:_DETAILED]:
        blocks += _details(answer, match, colours)
    page.write_page(path, title, [*blocks, *_method(found)])


def _summary(found: DockAnswer) -> list[Markup]:
    answer, described = found.result.answer, found.described
    text = translate(
        "Report", "The query is an area of {area} km² that holds {points} of “{layer}”."
    )
    text = text.format(
        area=f"{answer.query.shape.area / 1e6:,.2f}",
        points=wording.points(len(answer.query.points)),
        layer=described.get("REFERENCE", found.source.name),
    )
    if "REFERENCE" in described:
        text += " " + translate("Report", "The places are in “{}”.").format(found.source.name)
    blocks = [page.paragraph(text)]
    if found.all_weak:
        verdict = translate(
            "Report", "No place here is really like the query: every match is weak."
        )
        blocks.append(page.callout(page.paragraph(verdict), tone="fair"))
    if found.source.atlas:
        text = translate("Report", "An atlas was searched, so a better place may have been missed.")
        blocks.append(page.paragraph(text))
    return blocks


def _overview_map(found: DockAnswer, project: QgsProject) -> Markup:
    result, context = found.result, project.transformContext()
    frame = Frame.around(np.array([_position(found.places[0], project)]))
    outlines = [
        Outline(to_shape(place, result.crs, frame, context), str(rank))
        for rank, place in enumerate(result.places, 1)
    ]
    if "REFERENCE" not in found.described:
        query = to_shape(result.query, result.crs, frame, context)
        outlines.append(Outline(query, translate("Report", "Query"), QUERY_COLOUR))
    west, south, east, north = unary_union([outline.shape for outline in outlines]).bounds
    pad = 0.06 * max(east - west, north - south)
    bounds = (west - pad, south - pad, east + pad, north + pad)
    dots, reading = {}, found.source.reading
    if reading:
        near = reading.lonlat[frame.offset(reading.lonlat) <= REACH]
        dots["#c3c9d0"] = frame.project(near[:: len(near) // _BACKDROP + 1])
    return page.figure(map_plot(bounds, dots, outlines, dot_size=2, size=720))


def _position(place: Shape, project: QgsProject) -> tuple[float, float]:
    """The longitude and latitude of a place's middle."""
    degrees = place.geometry(wgs84(), project)
    middle = (degrees.pointOnSurface() if degrees.isMultipart() else degrees.centroid()).asPoint()
    return middle.x(), middle.y()


def _ranking(found: DockAnswer, project: QgsProject) -> Markup:
    header = [
        translate("Report", "Rank"),
        translate("Report", "Score"),
        translate("Report", "Match"),
        translate("Report", "Points"),
        translate("Report", "Latitude, longitude"),
        translate("Report", "Shares with the query"),
    ]
    rows = []
    for match, place in zip(found.result.answer.matches, found.places):
        position = "{1:.4f}, {0:.4f}".format(*_position(place, project))
        count = wording.amount(len(match.place.points))
        score, quality = wording.score(match), wording.quality(match)
        rows.append([match.rank, score, quality, count, position, match.shared])
    return page.table(header, rows, numeric=(0, 1, 3, 4))


def _details(answer: Answer, match: Match, colours: Colours) -> list[Markup]:
    query, place = translate("Report", "Query"), translate("Report", "This place")
    title = translate("Report", "{rank}. Score {similarity}, {quality}").format(
        rank=match.rank, similarity=wording.score(match), quality=wording.quality(match)
    )
    metres = 1.04 * span([answer.query, match.place])
    gaps, rest = wording.leading_gaps(match)
    key = [(wording.category(gap.label), colours.of(gap.label)) for gap in gaps]
    key = [entry for entry in key if entry[1] != OTHER_COLOUR]
    bars = bar_plot(
        [wording.category(gap.label) for gap in gaps],
        {query: [gap.query for gap in gaps], place: [gap.count for gap in gaps]},
        number_format=",.4g",
        width=400,
    )
    mix = round(100 * match.mix_share)
    split = translate("Report", "Of the difference, {mix}% is mix and {layout}% is layout.")
    return [
        page.heading(title),
        page.paragraph(
            page.strong(translate("Report", "The query has, and this place lacks: ")),
            wording.lacks(match),
        ),
        page.paragraph(split.format(mix=mix, layout=100 - mix)),
        page.side_by_side(
            page.figure(_map(answer.query, metres, colours, key), query),
            page.figure(_map(match.place, metres, colours, key), place),
            page.figure(bars, rest),
        ),
    ]


def _map(place: Place, metres: float, colours: Colours, key: list[tuple[str, str]]) -> Markup:
    west, south, east, north = place.shape.bounds
    x, y, half = (west + east) / 2, (south + north) / 2, metres / 2
    bounds: Bounds = (x - half, y - half, x + half, y + half)
    return map_plot(bounds, colours.dots(place), [Outline(place.shape)], key=key, size=260)


def _method(found: DockAnswer) -> list[Markup]:
    sentences = [
        translate("Report", "Mix compares how much two places have of each category."),
        translate("Report", "Layout compares how their points are arranged."),
        translate("Report", "The query itself scores 1, and empty land 0.5."),
        translate("Report", "Close, fair and weak are judged against noisy copies of the query."),
    ]
    # A client needs neither this computer's folders nor thousands of coordinates.
    files = ("MODEL", "EMBEDDINGS", "ATLAS")
    rows = [
        (name, Path(value).name if name in files else _short(value))
        for name, value in found.described.items()
    ]
    return [
        page.heading(translate("Report", "How the places were found")),
        page.paragraph(" ".join(sentences)),
        *map(page.paragraph, found.credits),
        page.table((), rows),
    ]


def _short(value: object) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= 300 else f"{text[:300]}…"
