"""Cells of any type read as labels, so that spellings of one label agree."""

from __future__ import annotations

import unicodedata

# The key of points without a label, which are a category of their own.
UNLABELLED = ""


def label_key(label: object) -> str:
    """The normalised name of a label."""
    if label is None:
        return UNLABELLED
    return " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
