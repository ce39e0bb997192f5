"""Texts for users, in their language. The engine has no Qt, so the plugin lends it a translator."""

from __future__ import annotations

from collections.abc import Callable

# The context of these texts in a Qt translation file.
CONTEXT = "SimilarRegions"

_translators: list[Callable[[str], str]] = []


def tr(text: str) -> str:
    """A text in the user's language. Pass a literal, and fill it in afterwards with `format`."""
    return _translators[-1](text) if _translators else text


def tr_later(text: str) -> str:
    """Mark a text in a table for translation. Whoever shows it passes it through `tr`."""
    return text


def translate_with(translator: Callable[[str], str] | None) -> None:
    """Send every text through this function from now on, or through none."""
    _translators[:] = [translator] if translator else []
