"""A search as one web page, which needs no other file and no network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from ...core.gis.outputs.results import MappedAnswer
from ...core.language import tr
from ...core.progress import Progress
from ...core.report import page
from ...core.report.markup import Markup
from .. import wording
from .rendering import MapRenderer
from .story import (
    Story,
    counts_plot,
    example_title,
    explanation,
    heading,
    map_key,
    scale_note,
    verdict,
)
from .views import MapView, MapViews

# Past these, queries and places are only listed, and past the last not even that.
_MAPPED_QUERIES, _CLOSE_UPS, _LISTED = 20, 100, 100
_EXAMPLES = 12
_OVERVIEW, _CLOSE_UP, _SMALL = (980, 560), (478, 390), (312, 260)


def write_report(
    path: str | Path,
    story: Story,
    results: Sequence[MappedAnswer],
    maps: MapRenderer,
    progress: Progress,
) -> None:
    """Write the page, without the places that are struck out. Safe on a worker."""
    results, single = [result.kept() for result in results], len(results) == 1
    mapped = min(len(results), _MAPPED_QUERIES)
    body: list[Markup] = []
    for number, result in enumerate(results):
        progress.check()
        section = _Section(story, result, maps)
        if not single:
            title = tr("Query {}: {}").format(result.name, story.title(result))
            body += [page.heading(title), page.paragraph(story.question(result))]
        if number < mapped:
            part = progress.part(number / mapped, (number + 1) / mapped)
            body += section.with_maps(_CLOSE_UPS // mapped, 2 if single else 3, part)
        else:
            body += section.ranking()
    if single:
        title, opening = story.title(results[0]), [page.paragraph(story.question(results[0]))]
    else:
        title, opening = tr("Similar places in “{}”").format(story.searched), []
    cautions = story.cautions(results)
    if maps.errors:
        cautions.append(tr("Some layers could not be drawn, so the maps may be incomplete."))
        progress.warn(f"{cautions[-1]} {maps.errors[0]}")
    if cautions:
        lines = page.strong(tr("Keep in mind")), page.bullets(cautions)
        opening.append(page.callout(*lines, tone="fair"))
    appendix = page.section(
        page.heading(tr("Appendix: how the places were found")),
        page.paragraph(story.method()),
        page.table((), story.settings),
        page.paragraph(maps.credits),
    )
    page.write_page(path, title, [*opening, *body, appendix])


class _Section:
    """One query's results."""

    def __init__(self, story: Story, result: MappedAnswer, maps: MapRenderer) -> None:
        self._story, self._whole, self._maps = story, result, maps
        self._result = result.only(range(min(len(result.places), _LISTED)))
        self._views = MapViews(self._result, maps.context)

    def with_maps(
        self, close_ups: int, level: Literal[2, 3], progress: Progress
    ) -> Iterator[Markup]:
        result, views = self._result, self._views

        def draw(view: MapView, size: tuple[int, int], caption: str = "") -> Markup:
            png = self._maps.png(result, view, size, progress)
            return page.figure(page.picture(png, size[0], caption or tr("Map")), caption)

        key = f"{map_key(result, self._story)} {self._maps.credits}"
        yield draw(views.overview(not self._story.reference), _OVERVIEW, key)
        yield from self.ranking()
        examples = range(min(len(result.examples), _EXAMPLES))
        size = _SMALL if len(examples) > 2 else _CLOSE_UP
        figures = [draw(views.example(at), size, example_title(result, at)) for at in examples]
        yield page.section(page.heading(tr("The query"), level), page.side_by_side(*figures))
        rows = range(min(len(result.places), close_ups))
        for row in rows:
            progress.step(row / len(rows))
            match, note = result.answer.matches[row], result.notes[row]
            yield page.section(
                page.heading(heading(result, row), level),
                page.paragraph(page.strong(verdict(match))),
                page.bullets(explanation(result, match)),
                page.callout(*map(page.paragraph, note.splitlines())) if note else "",
                page.side_by_side(
                    draw(views.place(row), _CLOSE_UP), page.figure(counts_plot(match, _CLOSE_UP[0]))
                ),
            )
        if len(rows) < len(self._whole.places):
            yield page.paragraph(tr("Only the first {:,} places have a map.").format(len(rows)))

    def ranking(self) -> Iterator[Markup]:
        """The first places, and any later one that has a note."""
        whole = self._whole
        result = whole.only([row for row, note in enumerate(whole.notes) if note or row < _LISTED])
        views, noted = MapViews(result, self._maps.context), any(result.notes)
        header = [tr("Place"), tr("Score"), tr("Match"), tr("Both stand out for")]
        header += [tr("Latitude, longitude"), *[tr("Note")] * noted]
        rows = [
            [
                heading(result, row),
                wording.score(match),
                wording.quality(match),
                match.caption.distinct,
                "{1:.4f}, {0:.4f}".format(*views.position(row)),
                *[result.notes[row]] * noted,
            ]
            for row, match in enumerate(result.answer.matches)
        ]
        yield page.table(header, rows, (1, 4))
        if len(rows) < len(whole.places):
            text = tr("The table lists {:,} of the {:,} places.")
            yield page.paragraph(text.format(len(rows), len(whole.places)))
        yield page.paragraph(scale_note())
