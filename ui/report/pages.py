"""A document set on A4 pages, for the PDF and the print layout alike. Safe on a worker.

Lengths are the pixels of the web page, whose text is `WIDTH` wide, from a page's top left corner.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import NamedTuple, Union

from qgis.PyQt.QtCore import QRectF, Qt
from qgis.PyQt.QtGui import QFont, QFontInfo, QFontMetricsF, QImage, QTextLayout, QTextOption

from ...core.language import tr
from ...core.report.document import (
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
from ...core.report.drawing import (
    FONT,
    INK,
    RULE,
    WIDTH,
    canvas,
    ink_on,
    label,
    printable,
    size_of,
    tag,
)
from ...core.report.maps import Map

# Millimetres to a pixel, and the size of the page.
MILLIMETRES = 174 / WIDTH
PAGE_WIDTH, PAGE_HEIGHT = 210 / MILLIMETRES, 297 / MILLIMETRES
_LEFT, _TOP, _FOOT = (PAGE_WIDTH - WIDTH) / 2, 64, PAGE_HEIGHT - 80
# Text is measured and drawn this many times as large, since a font has whole pixels.
FINE = 8
# Round the text of a cell, and further to the right of a number.
CELL_MARGIN, NUMBER_MARGIN = 5, 8
HEADER_FILL = "#f3f5f8"
_GREY = "#52606d"
_FAMILIES = ("Segoe UI", "Helvetica Neue", "Open Sans", "Noto Sans", "Liberation Sans", "Ubuntu")
# A longer paragraph may run over two pages, and a longer cell is cut.
_LINES_TOGETHER, _CELL_LINES = 8, 40


class Style(NamedTuple):
    size: float
    bold: bool = False
    colour: str = INK

    @property
    def line(self) -> float:
        """The height of a line."""
        return round(1.42 * self.size, 1)

    def font(self) -> QFont:
        font = QFont(font_family())
        font.setPixelSize(round(self.size * FINE))
        font.setBold(self.bold)
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        return font


_BODY, _SMALL, CELL = Style(13.5), Style(11, colour=_GREY), Style(12.5)
_HEADINGS = {1: Style(28, True), 2: Style(19, True), 3: Style(15, True)}


@dataclass(frozen=True)
class Words:
    """The `lines` of a paragraph. One that was broken at a space ends in that space."""

    lines: Sequence[str]
    style: Style
    right: bool = False


@dataclass(frozen=True)
class Fill:
    colour: str


@dataclass(frozen=True)
class Picture:
    """An SVG or PNG image."""

    data: bytes


@dataclass(frozen=True)
class Cells:
    """A row of a table. Its first cell has the colour `badge`, if it has one."""

    cells: Sequence[Words]
    widths: Sequence[float]
    header: bool = False
    badge: str = ""


class Item(NamedTuple):
    content: Union[Words, Fill, Picture, Cells, Map]  # noqa: UP007
    left: float
    top: float
    width: float
    height: float

    @property
    def rectangle(self) -> QRectF:
        return QRectF(self.left, self.top, self.width, self.height)


@dataclass(frozen=True)
class _Strip:
    """Items that no page break parts, measured from the strip's own top left corner.

    The `gap` above it is dropped at the top of a page, where its `header` comes first.
    """

    items: Sequence[Item]
    height: float
    gap: float = 0
    keeps_next: bool = False
    header: _Strip | None = field(default=None, repr=False)


def typeset(document: Document) -> list[list[Item]]:
    """The items of each page."""
    strips = [_title(document), *chain.from_iterable(map(_strips, document.contents()))]
    pages: list[list[Item]] = [[]]
    top = float(_TOP)
    for at, strip in enumerate(strips):
        end = next((n for n in range(at, len(strips)) if not strips[n].keeps_next), len(strips) - 1)
        together = sum(each.gap + each.height for each in strips[at : end + 1])
        starts = at == 0 or not strips[at - 1].keeps_next
        needed = together if starts and together <= _FOOT - _TOP else strip.gap + strip.height
        placed = [strip]
        if pages[-1] and top + needed > _FOOT:
            pages.append([])
            placed, top = [each for each in (strip.header, strip) if each], _TOP
        for each in placed:
            top += each.gap if pages[-1] else 0
            pages[-1] += [it._replace(left=it.left + _LEFT, top=it.top + top) for it in each.items]
            top += each.height
    return [[*page, *_footer(document, at + 1, len(pages))] for at, page in enumerate(pages)]


@cache
def font_family() -> str:
    """A plain font for print. Qt takes the letters that it lacks from other fonts."""
    found = (name for name in _FAMILIES if QFontInfo(QFont(name)).family() == name)
    return str(next(found, QFont().family()))


def svg_picture(svg: str) -> Picture:
    """Qt knows no list of fonts."""
    return Picture(svg.replace(FONT, font_family()).encode())


def _wrapped(text: str, style: Style, width: float) -> list[str]:
    """Lines that add up to the text. Each paragraph of it but the last ends in a line break."""
    option = QTextOption()
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    option.setTextDirection(Qt.LayoutDirection.LeftToRight)
    lines = []
    for paragraph in printable(text).splitlines() or [""]:
        layout, units = QTextLayout(paragraph, style.font()), paragraph.encode("utf-16-le")
        layout.setTextOption(option)
        layout.beginLayout()
        while (line := layout.createLine()).isValid():
            # A label of a layout wraps its own lines, and must need no more of them.
            line.setLineWidth(0.985 * width * FINE)
            start, end = line.textStart(), line.textStart() + line.textLength()
            lines.append(units[2 * start : 2 * end].decode("utf-16-le"))
        layout.endLayout()
        lines[-1] += "\n"
    return [*lines[:-1], lines[-1][:-1]]


def _words(text: str, style: Style, left: float = 0, width: float = WIDTH, top: float = 0) -> Item:
    lines = _wrapped(text, style, width)
    return Item(Words(lines, style), left, top, width, style.line * len(lines))


def _paragraph(text: str, style: Style, left: float = 0, width: float = WIDTH) -> list[_Strip]:
    lines, strips = _wrapped(text, style, width), []
    for at in range(0, len(lines), _LINES_TOGETHER):
        part = lines[at : at + _LINES_TOGETHER]
        height = style.line * len(part)
        item = Item(Words(part, style), left, 0, width, height)
        strips.append(_Strip([item], height, 0 if at else 6))
    return strips


def _title(document: Document) -> _Strip:
    logo, width = [], float(WIDTH)
    if document.logo:
        image = QImage.fromData(document.logo)
        scale = min(170 / image.width(), 64 / image.height())
        wide, high = scale * image.width(), scale * image.height()
        logo, width = [Item(Picture(document.logo), WIDTH - wide, 0, wide, high)], WIDTH - wide - 24
    title = _words(document.title[:300], _HEADINGS[1], width=width)
    date = _words(document.date_text, _BODY._replace(colour=_GREY), 0, width, title.height)
    items = [title, date, *logo]
    return _Strip(items, max(each.top + each.height for each in items))


def _footer(document: Document, number: int, count: int) -> list[Item]:
    top, style = _FOOT + 22, _SMALL._replace(size=10)
    text = " · ".join(filter(None, [document.title, document.credits]))
    lines = _wrapped(text, style, WIDTH - 100)
    if len(lines) > 2:  # the credit matters more than the title
        lines = _wrapped(document.credits or document.title, style, WIDTH - 100)[:3]
    page = Words([tr("Page {} of {}").format(number, count)], style, right=True)
    return [
        Item(Fill(RULE), _LEFT, top - 6, WIDTH, 1),
        Item(Words(lines, style), _LEFT, top, WIDTH - 100, style.line * len(lines)),
        Item(page, _LEFT + WIDTH - 100, top, 100, style.line),
    ]


def _strips(block: Block) -> list[_Strip]:
    if isinstance(block, Heading):
        return [_heading(block)]
    if isinstance(block, Text):
        style = _SMALL if block.style == "small" else _BODY._replace(bold=block.style == "strong")
        return _paragraph(block.text, style)
    if isinstance(block, Bullets):
        strips = [strip for item in block.items for strip in _bullet(item)]
        return [*(replace(first, gap=6) for first in strips[:1]), *strips[1:]]
    if isinstance(block, Facts):
        return list(_facts(block))
    if isinstance(block, Callout):
        return _callout(block)
    if isinstance(block, Table):
        return list(_table(block))
    if isinstance(block, Section):
        strips = [strip for each in block.blocks for strip in _strips(each)]
        if sum(each.gap + each.height for each in strips) > 0.7 * (_FOOT - _TOP):
            return strips
        return [*(replace(each, keeps_next=True) for each in strips[:-1]), *strips[-1:]]
    return [_figures(figures, width) for figures, width in figure_lines(block)]


def _heading(heading: Heading) -> _Strip:
    style, left = _HEADINGS[heading.level], 32 if heading.badge else 0
    items = [_words(heading.text[:300], style, left, WIDTH - left)]
    height = items[0].height + 3
    if heading.badge:
        number = {"fill": ink_on(heading.colour), "font_weight": "bold"}
        disc = tag("circle", cx=12, cy=12, r=12, fill=heading.colour)
        badge = canvas(24, 24, [disc, label(heading.badge, 12, 12.3, "middle", **number)], "none")
        items.append(Item(svg_picture(badge), 0, (style.line - 24) / 2, 24, 24))
    if heading.level == 2:
        items.append(Item(Fill(RULE), 0, height, WIDTH, 1))
    return _Strip(items, height + 1, 20 if heading.level == 2 else 14, keeps_next=True)


def _bullet(text: str) -> list[_Strip]:
    first, *rest = _paragraph(text, _BODY, 16, WIDTH - 16)
    dot = Item(Words(["•"], _BODY), 3, 0, 12, _BODY.line)
    return [replace(first, items=[dot, *first.items], gap=2), *rest]


def _facts(facts: Facts) -> Iterator[_Strip]:
    metrics = QFontMetricsF(_BODY.font())
    longest = max((metrics.horizontalAdvance(title) for title, _ in facts.rows), default=0) / FINE
    left = min(max(1.02 * longest + 20, 150), 0.4 * WIDTH)
    for at, (title, text) in enumerate(facts.rows):
        first, *rest = _paragraph(text, _BODY, left, WIDTH - left)
        words = _words(title, _BODY._replace(colour=_GREY), width=left - 16)
        yield _Strip([words, *first.items], max(words.height, first.height), 2 if at else 6)
        yield from rest


def _callout(callout: Callout) -> list[_Strip]:
    (bar, ground), strips = TONES[callout.tone], []
    for text, style in ((callout.headline, Style(15.5, True)), (callout.text, _BODY)):
        strips += _paragraph(text, style, 18, WIDTH - 34) if text else []
    boxed = []
    for at, strip in enumerate(strips):
        above, last = 3 if at else 10, at == len(strips) - 1
        height = above + strip.height + 10 * last
        # Each reaches under the next, so that no hairline shows between them.
        fills = [Item(Fill(ground), 0, 0, WIDTH, height + (not last))]
        fills.append(Item(Fill(bar), 0, 0, 4, height + (not last)))
        words = [item._replace(top=above) for item in strip.items]
        boxed.append(
            _Strip([*fills, *words], height, 0 if at else 12, at < 2 and bool(callout.headline))
        )
    return boxed


def _figures(figures: Sequence[Chart | Map], width: float) -> _Strip:
    items: list[Item] = []
    for column, figure in enumerate(figures):
        left = column * (WIDTH - width)
        svg = figure.svg if isinstance(figure, Chart) else figure.legend(width)
        top = 0.0 if isinstance(figure, Chart) else figure.height(width)
        if isinstance(figure, Map):
            items.append(Item(figure, left, 0, width, top))
        if svg:
            wide, high = size_of(svg)
            scale = min(width / wide, (_FOOT - _TOP - 100) / high, 1)
            items.append(Item(svg_picture(svg), left, top, wide * scale, high * scale))
            top += high * scale
        if figure.caption:
            items.append(_words(figure.caption, _SMALL, left, width, top + 2))
    return _Strip(items, max(each.top + each.height for each in items), 10)


def _table(table: Table) -> Iterator[_Strip]:
    rows = [list(map(str, row)) for row in table.rows]
    if not rows:
        return
    widths = _column_widths(table, rows)

    def strip(texts: Sequence[str], header: bool = False, badge: str = "") -> _Strip:
        cells = []
        for column, (text, width) in enumerate(zip(texts, widths)):
            marked = bool(badge) and not column
            style = CELL._replace(bold=header or marked, colour=ink_on(badge) if marked else INK)
            lines = _wrapped(text, style, width - 2 * CELL_MARGIN)[:_CELL_LINES]
            cells.append(Words(lines, style, column in table.numeric))
        height = CELL.line * max(len(cell.lines) for cell in cells) + 2 * CELL_MARGIN
        item = Item(Cells(cells, widths, header, badge), 0, 0, WIDTH, height)
        return _Strip([item], height, keeps_next=header)

    header = strip(table.header, header=True) if table.header else None
    badges = table.colours or [""] * len(rows)
    body = [replace(strip(row, badge=fill), header=header) for row, fill in zip(rows, badges)]
    first, *rest = [header, *body] if header else body
    yield from (replace(first, gap=10), *rest)


def _column_widths(table: Table, rows: Sequence[Sequence[str]]) -> list[float]:
    """Short columns get all that they need, and the long ones share the rest."""
    plain, bold = (QFontMetricsF(CELL._replace(bold=it).font()) for it in (False, True))

    def needed(texts: Sequence[str], metrics: QFontMetricsF) -> float:
        longest = max(map(metrics.horizontalAdvance, texts), default=0.0)
        return float(longest / FINE / 0.98 + 2 * CELL_MARGIN + 4)

    def measured(column: int, cells: Sequence[str], whole_title: bool) -> float:
        lines = [line for cell in cells for line in cell.splitlines()]
        title = table.header[column] if table.header else ""
        titles = [title] if whole_title or len(title) < 12 else title.split()
        badge = bool(table.colours) and not column
        width = max(needed(lines, bold if badge else plain), needed(titles, bold), 26)
        return width + NUMBER_MARGIN * (column in table.numeric)

    # Long titles are the first to wrap.
    for whole_title in (True, False):
        wanted = [measured(at, cells, whole_title) for at, cells in enumerate(zip(*rows))]
        if sum(wanted) <= WIDTH:
            break
    if sum(wanted) <= WIDTH:
        spare = [0 if table.colours and not at else each for at, each in enumerate(wanted)]
        return [it + more * (WIDTH - sum(wanted)) / sum(spare) for it, more in zip(wanted, spare)]
    widths, left = list(wanted), float(WIDTH)
    order = sorted(range(len(wanted)), key=wanted.__getitem__)
    for done, column in enumerate(order):
        share = wanted[column] ** 0.5 / sum(wanted[at] ** 0.5 for at in order[done:])
        fits = wanted[column] <= left / (len(order) - done)
        widths[column] = wanted[column] if fits else min(wanted[column], left * share)
        left -= widths[column]
    return widths
