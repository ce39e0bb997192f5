"""What plots and maps share: the canvas, colours, labels and legends."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence

from .markup import Markup, tag

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#5b4b9a", "#8c6d1f")
MUTED = "#9aa5b1"
INK = "#1f2933"
RULE = "#dde3ea"
LINE_HEIGHT = 18
_LONGEST_LABEL = 32


def colour(index: int) -> str:
    """The colour of a series."""
    return COLOURS[index % len(COLOURS)]


def canvas(width: float, height: float, parts: Iterable[Markup]) -> Markup:
    """An SVG image that can stand in a page or in a file of its own."""
    return tag(
        "svg",
        tag("rect", width=width, height=height, fill="#fff"),
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width:g} {height:g}",
        font_family="system-ui, sans-serif",
        font_size=12,
        role="img",
    )


def label(text: object, x: float, y: float, anchor: str = "start", **style: object) -> Markup:
    """Text whose middle is at height `y`."""
    return tag("text", text, x=x, y=y + 4, text_anchor=anchor, **{"fill": INK, **style})


def segment(x1: float, y1: float, x2: float, y2: float, stroke: str, **style: object) -> Markup:
    """A straight line."""
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **style)


def shortened(text: str) -> str:
    """A label cut to a length that a plot has room for."""
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def text_width(text: str) -> float:
    """About how many pixels a label takes."""
    return sum(12 if unicodedata.east_asian_width(letter) in "WF" else 7.1 for letter in text)


def legend(
    entries: Sequence[tuple[str, str]], top: float, width: float
) -> tuple[list[Markup], float]:
    """Swatches for (name, colour) pairs in rows from `top` down, and the height that they take."""
    parts = []
    x, y = 4.0, top + LINE_HEIGHT / 2
    for name, fill in entries:
        room = text_width(shortened(name)) + 26
        if x > 4 and x + room > width:
            x, y = 4.0, y + LINE_HEIGHT
        parts.append(tag("rect", x=x, y=y - 5, width=10, height=10, rx=2, fill=fill))
        parts.append(label(shortened(name), x + 14, y))
        x += room
    return parts, y + LINE_HEIGHT / 2 + 4 - top if entries else 0
