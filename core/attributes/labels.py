"""Cells of any type read as labels, so that spellings of one label agree."""

from __future__ import annotations

import math
import re
import unicodedata

import numpy as np

# The key of points without a label, which are a category of their own.
UNLABELLED = ""

# Soft hyphens, zero-width spaces and direction marks, which come along with pasted text.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
# Three digits after the mark may be a thousand: 1,000 is not 1.
_DECIMAL = re.compile(r"(-?\d+)[.,](\d{1,2}|\d{4,})")
# What R, pandas, databases and spreadsheets write for no value.
_NOTHING = {"n/a", "#n/a", "#na", "<na>", "null", "<null>", "(null)", "\\n", "-", "–", "—", "?"}
# In another letter case these are words: Na is sodium, Nan a province, and none an answer.
_NOTHING_AS_SPELLED = {"NA", "na", "nan", "NaN", "NAN", "NaT", "None", "NA_character_"}


def label_text(cell: object) -> str:
    """A cell as the user spelled it, without outer spaces. NULL and NaN are blank."""
    if cell is None:
        return UNLABELLED
    if isinstance(cell, (float, np.floating)):
        if math.isnan(cell):
            return UNLABELLED
        return str(int(cell)) if float(cell).is_integer() else str(cell)
    return str(cell).translate(_INVISIBLE).strip()


def label_key(label: object) -> str:
    """The normalised name of a label, the same whatever its case, spaces or Unicode form.

    >>> label_key(" Fast  FOOD"), label_key(12.0), label_key("12.0")
    ('fast food', '12', '12')
    """
    folded = unicodedata.normalize("NFKC", label_text(label)).casefold()
    key = " ".join(unicodedata.normalize("NFKC", folded).split())
    number = _DECIMAL.fullmatch(key)
    if number:
        return f"{number[1]}.{number[2]}" if number[2].strip("0") else number[1]
    return key


def means_nothing(text: str) -> bool:
    """Whether a text is a word that programs write where there is no value."""
    return text in _NOTHING_AS_SPELLED or text.lower() in _NOTHING


def cell_labels(cell: object, separator: str = "") -> list[str]:
    """A cell's labels as they are stored: a list's items, or a text's parts between separators."""
    if isinstance(cell, (list, tuple)):
        return [label for item in cell for label in cell_labels(item, separator)]
    parts = cell.split(separator) if separator and isinstance(cell, str) else [cell]
    return [text for text in map(label_text, parts) if text]
