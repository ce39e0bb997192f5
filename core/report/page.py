"""A document as one web page, which needs no other file and no network."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..drafts import kind_by_name
from ..errors import InputError
from ..language import tr
from ..storage import atomic_path
from .document import (
    TONES,
    Block,
    Bullets,
    Callout,
    Chart,
    Document,
    Facts,
    Heading,
    Section,
    Table,
    Text,
    figure_lines,
)
from .drawing import FONT, WIDTH, Markup, ink_on, tag
from .maps import Map

# Draws the ground of a map of some width as a PNG image.
MapPainter = Callable[[Map, float], bytes]

_STYLE = (
    f"body {{ font: 15px/1.5 {FONT}; max-width: {WIDTH}px }}"
    + """
body { color: #1f2933; background: #fff; margin: 0 auto; padding: 24px; overflow-wrap: break-word }
header { display: flex; justify-content: space-between; align-items: flex-start; gap: 24px }
header img { max-width: 170px; max-height: 64px }
h1 { font-size: 28px; line-height: 1.2; margin: 0 }
h2 { font-size: 20px; margin: 32px 0 8px; padding-bottom: 4px; border-bottom: 1px solid #dde3ea }
h3 { font-size: 16px; margin: 20px 0 6px }
h2, h3 { break-after: avoid }
p, ul { margin: 8px 0 }
p, td, li { white-space: pre-line }
table { border-collapse: collapse; margin: 10px 0; font-size: 13px; width: 100% }
th, td { padding: 5px 8px; border-bottom: 1px solid #dde3ea; text-align: left; vertical-align: top }
th { background: #f3f5f8; vertical-align: bottom }
.facts th, .facts td { padding: 1px 0; border: 0; background: none; font-size: 14px }
.facts th { width: 170px; padding-right: 16px; color: #52606d; font-weight: normal;
            vertical-align: top }
.number { text-align: right; font-variant-numeric: tabular-nums }
td.number { white-space: nowrap }
.wide { overflow-x: auto }
figure { margin: 10px 0; max-width: 100%; break-inside: avoid }
figcaption, .small { color: #52606d; font-size: 12.5px }
svg, figure img { display: block; max-width: 100%; height: auto }
.map { position: relative }
.map img + svg { position: absolute; top: 0 }
section { break-inside: avoid }
.row { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: flex-start }
.badge { display: inline-block; min-width: 14px; padding: 0 4px; border-radius: 11px;
         font: bold 12px/22px sans-serif; text-align: center; vertical-align: 2px }
h2 .badge, h3 .badge { margin-right: 8px }
.callout { padding: 6px 16px; margin: 14px 0; border-left: 4px solid }
@page { @bottom-right { content: counter(page) " / " counter(pages) } }
"""
)
# Even if markup slipped through, it could run no script and fetch nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def write_page(path: str | Path, document: Document, painter: MapPainter | None = None) -> None:
    """Write a document. Without a `painter`, its maps show only their own contents."""
    if kind_by_name(path) == "PDF":
        raise InputError(
            tr("Only QGIS can write a PDF. Give {} a name that ends in .html.").format(path)
        )
    date = " · ".join(filter(None, [document.date_text, document.credits]))
    logo = _image(document.logo, alt=tr("Logo")) if document.logo else ""
    head = tag(
        "header", tag("div", tag("h1", document.title), tag("p", date, class_="small")), logo
    )
    body = "\n".join(part for block in document.contents() for part in _markup(block, painter))
    page = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"{tag('title', document.title)}\n<style>{_STYLE}</style></head>\n"
        f"<body>{head}\n{body}\n</body></html>\n"
    )
    with atomic_path(path, "web page") as draft:
        draft.write_bytes(page.encode())


def _markup(block: Block, painter: MapPainter | None) -> Iterator[Markup]:
    if isinstance(block, Heading):
        badge = _badge(block.badge, block.colour) if block.badge else ""
        yield tag(f"h{block.level}", badge, block.text)
    elif isinstance(block, Text):
        text = tag("strong", block.text) if block.style == "strong" else block.text
        yield tag("p", text, class_="small" if block.style == "small" else None)
    elif isinstance(block, Bullets):
        yield tag("ul", *(tag("li", item) for item in block.items))
    elif isinstance(block, Facts):
        rows = (tag("tr", tag("th", title), tag("td", text)) for title, text in block.rows)
        yield tag("table", *rows, class_="facts")
    elif isinstance(block, Callout):
        texts = [block.headline and tag("strong", block.headline), block.text]
        colours = "border-color: {}; background: {}".format(*TONES[block.tone])
        yield tag("div", *(tag("p", it) for it in texts if it), class_="callout", style=colours)
    elif isinstance(block, Table):
        yield _table(block)
    elif isinstance(block, Section):
        yield tag("section", *(part for each in block.blocks for part in _markup(each, painter)))
    else:
        for figures, width in figure_lines(block):
            yield tag("div", *(_figure(each, width, painter) for each in figures), class_="row")


def _table(table: Table) -> Markup:
    def line(name: str, cells: Sequence[object]) -> Markup:
        styles = ("number" if column in table.numeric else None for column in range(len(cells)))
        return tag("tr", *(tag(name, cell, class_=style) for cell, style in zip(cells, styles)))

    rows = table.rows
    if table.colours:
        rows = [[_badge(row[0], fill), *row[1:]] for row, fill in zip(rows, table.colours)]
    head = [line("th", table.header)] if table.header else []
    return tag("div", tag("table", *head, *(line("td", cells) for cells in rows)), class_="wide")


def _figure(figure: Chart | Map, width: float, painter: MapPainter | None) -> Markup:
    if isinstance(figure, Chart):
        parts = [figure.svg]
    elif painter:
        ground = _image(painter(figure, width), width=width, alt=figure.caption or tr("Map"))
        parts = [tag("div", ground, figure.lettering(width), class_="map")]
    else:
        parts = [figure.picture(width)]
    if isinstance(figure, Map) and (legend := figure.legend(width)):
        parts.append(legend)
    return tag("figure", *parts, tag("figcaption", figure.caption), style=f"width: {width}px")


def _badge(text: object, fill: str) -> Markup:
    return tag("span", text, class_="badge", style=f"background: {fill}; color: {ink_on(fill)}")


def _image(png: bytes, **attributes: object) -> Markup:
    return tag("img", src="data:image/png;base64," + base64.b64encode(png).decode(), **attributes)
