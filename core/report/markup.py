"""HTML and SVG elements in which text always stays text."""

from __future__ import annotations

import html
import re

# XML forbids these characters even when they are escaped.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Markup(str):
    """Finished HTML or SVG. Any other value is escaped where it enters a page."""


def escaped(value: object) -> Markup:
    """The value as markup: itself if it is markup already, else its text."""
    if isinstance(value, Markup):
        return value
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return Markup(html.escape(_FORBIDDEN.sub("\ufffd", text)))


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. `font_size=` gives `font-size`, `class_=` gives `class`; None is left out."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escaped(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{''.join(map(escaped, children))}</{name}>")
