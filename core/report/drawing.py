"""HTML and SVG elements in which text always stays text, and what plots and maps share."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

# The width of a report's text, and that of two figures side by side, in pixels of a web page.
WIDTH, HALF_WIDTH = 760, 372
FONT = "system-ui, sans-serif"
# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#5b4b9a", "#8c6d1f")
MUTED = "#9aa5b1"
INK = "#1f2933"
RULE = "#dde3ea"
LINE_HEIGHT = 18
_LONGEST_LABEL = 32
# XML forbids these characters even when they are escaped.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Punctuation after Arabic or Hebrew would carry the numbers that follow it into that name.
_END_OF_RIGHT_TO_LEFT = re.compile("([\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc])(?= ?[][(,.:;·&])")


class Markup(str):
    """Finished HTML or SVG. Any other value is escaped where it enters a page."""


def escaped(value: object) -> Markup:
    """The value as markup: itself if it is markup already, else its text."""
    if isinstance(value, Markup):
        return value
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return Markup(html.escape(printable(text)))


def printable(text: str) -> str:
    """Text without control characters, in which a name in any script keeps to its place."""
    return _END_OF_RIGHT_TO_LEFT.sub("\\1\u200e", _FORBIDDEN.sub("\ufffd", text))


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. `font_size=` gives `font-size`, `class_=` gives `class`; None is left out."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escaped(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{''.join(map(escaped, children))}</{name}>")


class Key(NamedTuple):
    """An entry of a legend."""

    name: str
    colour: str
    symbol: Literal["area", "dot", "outline"] = "area"


def ink_on(fill: str) -> str:
    """The colour for text on a colour such as "#0072b2"."""
    red, green, blue = bytes.fromhex(fill[1:7])
    return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 160 else "#ffffff"


def colour(index: int) -> str:
    """The colour of a series."""
    return COLOURS[index % len(COLOURS)]


def canvas(width: float, height: float, parts: Iterable[Markup], ground: str = "#fff") -> Markup:
    """An SVG image that can stand in a page or in a file of its own.

    It keeps to what Qt can draw, which is neither a nested image nor a clipping path.
    """
    return tag(
        "svg",
        tag("rect", width=width, height=height, fill=ground),
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width:g} {height:g}",
        font_family=FONT,
        font_size=12,
        role="img",
        **{"xmlns:xlink": "http://www.w3.org/1999/xlink"},
    )


def size_of(svg: str) -> tuple[float, float]:
    """The width and the height of a `canvas`."""
    width, height = svg.partition('viewBox="0 0 ')[2].partition('"')[0].split()
    return float(width), float(height)


def label(text: object, x: float, y: float, anchor: str = "start", **style: object) -> Markup:
    """Text whose middle is at height `y`."""
    return tag("text", text, x=x, y=y + 4, text_anchor=anchor, **{"fill": INK, **style})


def segment(x1: float, y1: float, x2: float, y2: float, stroke: str, **style: object) -> Markup:
    """A straight line."""
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **style)


def shortened(text: str) -> str:
    """A label cut to a length that a plot has room for."""
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def text_width(text: str, size: float = 12) -> float:
    """About how many pixels a label takes in a font of this size, and seldom fewer."""
    return size * sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in "mwMW%" or unicodedata.east_asian_width(letter) in "WF":
        return 0.98
    return 0.33 if letter in " fijlrtI.,:;'()-" else 0.7 if letter.isupper() else 0.61


def legend(entries: Sequence[Key], top: float, width: float) -> tuple[list[Markup], float]:
    """The entries in rows from `top` down, and the height that they take."""
    parts = []
    x, y = 1.0, top + LINE_HEIGHT / 2
    for name, fill, symbol in entries:
        room = text_width(shortened(name), 11) + 26
        if x > 1 and x + room - 10 > width:
            x, y = 1.0, y + LINE_HEIGHT
        if symbol == "dot":
            parts.append(tag("circle", cx=x + 6, cy=y, r=3.5, fill=fill))
        else:
            paint = {"fill": fill} if symbol == "area" else {"fill": "none", "stroke": fill}
            parts.append(tag("rect", x=x, y=y - 5, width=10, height=10, stroke_width=2, **paint))
        parts.append(label(shortened(name), x + 14, y, font_size=11))
        x += room
    return parts, y + LINE_HEIGHT / 2 + 4 - top if entries else 0
