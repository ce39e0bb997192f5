"""Texts for users, in their language. The engine has no Qt, so the plugin lends it a translator."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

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


# Advice that names a control of QGIS, and the same in terms of a parameter.
CONTROLS = {
    "“Count all rows and numbers as they are stored”": "AS_STORED",
    "“Read labels exactly as they are stored”": "RAW_LABELS",
    "“How labels are matched…” in the dock, or the algorithm Match categories": "CROSSWALK",
    "Choose among them under “Members”": "Name one in CATEGORY_FIELDS, as in taxonomy.primary",
    "Under “Members”, you": "In CATEGORY_FIELDS, you",
    "Correct it, or make a numeric field with the field calculator": "Correct it",
    "Set the data source encoding under Layer Properties, Source": "Check the file's encoding",
    "“Find similar regions”": "`find`",
}


def outside_qgis(text: str, arguments: Mapping[str, str]) -> str:
    """A message with the caller's own `arguments` in place of the parameters of the algorithms.

    >>> outside_qgis("Set COUNT for “COUNT”.", {"COUNT": "--count"})
    'Set --count for “COUNT”.'
    """
    for control, parameter in CONTROLS.items():
        text = text.replace(control, parameter)
    return re.sub(r"“[^”]*”|\b[A-Z][A-Z_]+\b", lambda word: arguments.get(word[0], word[0]), text)
