"""The blocks of a report, and the one file that holds them."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from ..storage import atomic_path
from .markup import Markup, escaped, tag

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2933; background: #fff;
       max-width: 980px; margin: 0 auto; padding: 24px; overflow-wrap: break-word }
h1 { font-size: 26px; margin: 0 0 12px }
h2 { font-size: 19px; margin: 32px 0 8px; padding-bottom: 4px; border-bottom: 1px solid #dde3ea }
h3 { font-size: 16px; margin: 20px 0 6px }
p, ul { margin: 8px 0 }
table { border-collapse: collapse; margin: 10px 0; font-size: 14px }
th, td { padding: 5px 12px; border-bottom: 1px solid #dde3ea; text-align: left;
         vertical-align: top }
th { background: #f3f5f8; vertical-align: bottom }
.number { text-align: right; font-variant-numeric: tabular-nums }
td.number { white-space: nowrap }
.wide { overflow-x: auto }
figure { margin: 10px 0; break-inside: avoid }
figcaption { color: #52606d; font-size: 13px; width: 0; min-width: 100% }
svg, img { max-width: 100%; height: auto }
img { display: block; outline: 1px solid #dde3ea }
section { break-inside: avoid }
.row { display: flex; flex-wrap: wrap; gap: 0 20px; align-items: flex-start }
.callout { padding: 8px 16px; margin: 14px 0; border-left: 5px solid #0072b2; background: #eef6fb }
.good { border-color: #00875a; background: #eaf7f1 }
.fair { border-color: #d98c00; background: #fdf5e4 }
.bad { border-color: #c2410c; background: #fdeee7 }
"""
# Even if markup slipped through, it could run no script and fetch nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def heading(text: str, level: Literal[2, 3] = 2) -> Markup:
    """The title of a section or of a part of one."""
    return tag(f"h{level}", text)


def paragraph(*parts: object) -> Markup:
    """Running text."""
    return tag("p", *parts)


def strong(text: object) -> Markup:
    """Bold text, within a paragraph or a table's cell."""
    return tag("strong", text)


def bullets(items: Iterable[object]) -> Markup:
    """A list."""
    return tag("ul", *(tag("li", item) for item in items))


def callout(*blocks: object, tone: Literal["note", "good", "fair", "bad"] = "note") -> Markup:
    """A coloured box for a verdict or a warning."""
    return tag("div", *blocks, class_=f"callout {tone}")


def table(
    header: Sequence[object], rows: Iterable[Sequence[object]], numeric: Iterable[int] = ()
) -> Markup:
    """A table, with no header row if `header` is empty. Columns in `numeric` align right."""
    right = set(numeric)

    def line(name: str, cells: Sequence[object]) -> Markup:
        styles = ("number" if column in right else None for column in range(len(cells)))
        return tag("tr", *(tag(name, cell, class_=style) for cell, style in zip(cells, styles)))

    head = [line("th", header)] if header else []
    return tag("div", tag("table", *head, *(line("td", cells) for cells in rows)), class_="wide")


def figure(plot: Markup, caption: object = "") -> Markup:
    """A plot or a map above its caption."""
    return tag("figure", plot, tag("figcaption", caption))


def picture(png: bytes, width: int, text: str) -> Markup:
    """An image that is part of the page. `text` stands in for it."""
    source = "data:image/png;base64," + base64.b64encode(png).decode()
    return tag("img", src=source, width=width, alt=text)


def section(*blocks: object) -> Markup:
    """Blocks that stay on one printed page if they fit."""
    return tag("section", *blocks)


def side_by_side(*blocks: object) -> Markup:
    """Blocks in a row that wraps on a narrow page."""
    return tag("div", *(tag("div", block) for block in blocks), class_="row")


def write_page(path: str | Path, title: str, blocks: Iterable[object]) -> None:
    """Write a page that needs no other file and no network."""
    body = "\n".join(map(escaped, blocks))
    page = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"{tag('title', title)}\n<style>{_STYLE}</style></head>\n"
        f"<body>{tag('h1', title)}\n{body}\n</body></html>\n"
    )
    with atomic_path(path, "web page") as draft:
        draft.write_bytes(page.encode())
